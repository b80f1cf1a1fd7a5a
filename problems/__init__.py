"""One module for each question, and the builders of the programs behind them."""
