"""The highest price of any action in a continuum, by branch and bound."""
