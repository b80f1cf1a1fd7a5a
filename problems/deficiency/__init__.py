"""One deficiency, comparisons of experiments, and the programs behind them."""
