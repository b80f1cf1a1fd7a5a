"""One deficiency, comparisons of experiments, and the programs behind them."""

from .measure import Deficiency, decoder_program, deficiency, encoder_program, feature_deficiency

__all__ = ["Deficiency", "decoder_program", "deficiency", "encoder_program", "feature_deficiency"]
