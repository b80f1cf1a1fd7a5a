"""Plots of results. Each takes a result and, optionally, axes, and solves nothing."""

import lazy_loader

# The stub lists the names. Each loads on first use, so that only a plot waits for matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
