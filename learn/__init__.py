"""From raw data to a grouping fit to deploy: files, smoothing, validation and estimators."""

import lazy_loader

# The stub lists the names. Each loads on first use, so that reading a file does not wait for
# scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
