"""The price of an action when the rate is I(Y; A | S).

For scores u, it is the most that w.u - D(w) can be, where D(w) is the mean over s of the relative
entropy from the posterior w given s to the prior given s. D is convex and homogeneous, so its
gradient at any w0 has D(w) >= gradient . w, and the price is at most the largest u - gradient.
Blahut-Arimoto's step on w0 closes the distance from both sides.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import EPS, Array
from ..core.settings import Deadline
from .forms import SourceCoding, SourceDual
from .pricing import LEAST_EXPONENT

_MAX_SWEEPS = 2000
_BLOCK_CELLS = 1 << 16


class SidePrices(NamedTuple):
    """For each action, a gain that some posterior attains, and one that none exceeds."""

    lower: Array
    upper: Array


def side_gradient(prior: Array, side: Array, posteriors: Array, logs: Array) -> Array:
    """The gradient of D at each column of `posteriors`, whose logarithms are given too."""
    ratios = np.maximum(side.T @ posteriors, np.exp(2 * LEAST_EXPONENT)) / (prior @ side)[:, None]
    return np.asarray(logs - np.log(prior)[:, None] - side @ np.log(ratios))


def side_prices(
    form: SourceCoding, dual: SourceDual, precision: float, deadline: Deadline
) -> SidePrices:
    """Only the actions that may have the highest price get it to this precision.

    `dual.shifts`, if given, are posteriors to start from, with zeros where none is known.
    """
    (m, n), prior, side = form.costs.shape, form.prior, form.side
    assert side is not None
    found, highest = SidePrices(np.empty(n), np.full(n, np.inf)), -np.inf
    known: Any = np.zeros(n, bool) if dual.shifts is None else dual.shifts.any(axis=0)
    sizes = np.abs(dual.potentials) - 2 * np.log(prior) - side @ np.log(prior @ side)
    # The actions in use go first, as they set the price that the others must be shown to be below.
    for live in np.array_split(np.argsort(~known, kind="stable"), 1 + m * n // _BLOCK_CELLS):
        scores = form.scores(dual.potentials, dual.slopes, live)
        logs = scores + np.log(prior)[:, None]
        if dual.shifts is not None:
            logs[:, known[live]] = np.log(dual.shifts[:, live[known[live]]])
        for _ in range(_MAX_SWEEPS if len(live) else 0):
            logs = np.maximum(logs - logs.max(axis=0), LEAST_EXPONENT)
            posteriors = np.exp(logs)
            gains = scores - side_gradient(prior, side, posteriors, logs)
            # The sizes of the terms bound their rounding, and the gains are the scores' own.
            safe = gains * (1 + 8 * EPS * np.sign(gains)) + 16 * EPS * (sizes[:, None] - logs)
            upper = found.upper[live] = np.fmin(found.upper[live], safe.max(axis=0))
            attained = (posteriors * np.where(logs > LEAST_EXPONENT, gains, 0.0)).sum(axis=0)
            lower = found.lower[live] = attained / posteriors.sum(axis=0)
            highest = max(highest, lower.max())
            is_open = upper > highest + precision * max(1.0, sizes @ prior / 100)
            if not is_open.any() or deadline.passed:
                break
            live, scores, logs = live[is_open], scores[:, is_open], (logs + gains)[:, is_open]
    return found
