"""A folder for each family of questions, and builders of programs for `lecam.solvers`."""

from ..core import pickles as _pickles
from .decisions.minimax.measure import minimax_program
from .deficiency.measure import decoder_program, encoder_program
from .information.rate_distortion import rate_distortion_program

__all__ = ["decoder_program", "encoder_program", "minimax_program", "rate_distortion_program"]
_pickles.publish(__name__)
