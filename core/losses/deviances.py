"""The Poisson and gamma losses of a mean, on two labels that stand for the numbers 0 and 1.

A number u in [0, 1] counts as 1 - u of the first label and u of the second. Both losses are linear
in u, up to a term that no forecast changes, so their gaps are half those of the deviance.
"""

import numpy as np

from ..arrays import Array
from ..divergences import quiet
from .base import TINIEST, Loss


def _log_means(weights: Array) -> tuple[Array, Array]:
    """Each row's total and the logarithm of its mean, which is finite."""
    totals = weights[..., 0] + weights[..., 1]
    return totals, np.log(np.maximum(weights[..., 1] / np.maximum(totals, TINIEST), TINIEST))


class PoissonLoss(Loss):
    """m - u log m, for the forecast m of a frequency u."""

    def costs(self, posteriors: Array) -> Array:
        means = posteriors[..., 1]
        with quiet():
            return np.stack([means, means - np.log(means)], axis=-1)

    def risk(self, weights: Array) -> Array:
        return np.asarray(weights[..., 1] * (1 - _log_means(weights)[1]))


class GammaLoss(Loss):
    """u / m + log m, for the forecast m of a positive amount u."""

    def costs(self, posteriors: Array) -> Array:
        means = posteriors[..., 1]
        return np.stack([np.log(means), 1 / means + np.log(means)], axis=-1)

    def risk(self, weights: Array) -> Array:
        totals, logs = _log_means(weights)
        return np.asarray(totals * (1 + logs))
