"""Dirichlet smoothing toward the prior, with its strength chosen by empirical Bayes."""

from typing import Any

import numpy as np

from ..core.arrays import Array, normalise_rows
from ..core.errors import InputError
from ..core.inputs import Labelled, as_joint, as_weights
from ..core.pickles import public
from ..core.settings import as_number

WEAKEST, STRONGEST = 1e-3, 1e6


def as_counts(joint: Any) -> Labelled:
    """Read a table whose scale matters: it is checked as a joint is, and left unscaled."""
    table = as_weights(joint, "joint", 2)
    as_joint(table)
    if table.values.max() > 1e300:
        raise InputError("joint has counts above 1e300. Divide it by a constant.")
    return table


def is_sample(counts: Array) -> bool:
    """Whether these are whole counts, which can be shuffled and split."""
    return bool((counts == np.round(counts)).all() and counts.sum() < 2**53)


@public("lecam.learn")
def smoothing_strength(joint: Any) -> float:
    """The number of pseudo-counts per row that makes the observed counts most likely.

    Each row's label distribution is taken to be drawn from Dirichlet(alpha * prior), where the
    prior is the table's label marginal. The result is the alpha in [0.001, 1e6] with the greatest
    Dirichlet-multinomial likelihood. Where the counts cannot tell, as when each row was seen once,
    it is the largest.

    `joint` holds counts `[x, y]`. Probabilities do not say how much data there was.

    >>> round(smoothing_strength([[8, 2], [2, 8], [5, 5], [9, 1]]), 1)
    3.9
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import betaln

    counts = as_counts(joint).values
    if counts.sum() < 1.5 and not is_sample(counts):
        raise InputError(
            "Smoothing 'auto' needs counts, but the table holds probabilities. Multiply it by the "
            "number of observations, or do not smooth."
        )
    # Counts repeat a great deal, so the likelihood is summed over their distinct values.
    prior = counts.sum(axis=0) / counts.sum()
    labels = ((counts[:, y], prior[y], -1) for y in np.flatnonzero(prior > 1e-100))
    terms = []
    for column, share, sign in ((counts.sum(axis=1), 1.0, 1), *labels):
        values, repeats = np.unique(column[column > 1e-100], return_counts=True)
        terms.append([values, np.full(len(values), share), sign * repeats])
    size, share_of, weight = np.concatenate(terms, axis=1)

    def surprise(log_alpha: float) -> float:
        return -float(weight @ betaln(size, np.exp(log_alpha) * share_of))

    grid = np.linspace(np.log(WEAKEST), np.log(STRONGEST), 28)
    scores = np.array([surprise(point) for point in grid])
    best = int(scores.argmin())
    if scores[-1] <= scores[best] + 1e-7 * np.abs(weight).sum():
        return STRONGEST
    bounds = grid[max(best - 1, 0)], grid[best + 1]
    return float(np.exp(minimize_scalar(surprise, bounds=bounds, method="bounded").x))


def as_strength(smoothing: Any, counts: Array) -> float:
    """Read the argument `smoothing`: `"auto"`, pseudo-counts per row, or None for none."""
    if isinstance(smoothing, str):
        if smoothing != "auto":
            raise InputError(f"smoothing must be 'auto', a number or None; got {smoothing!r}.")
        return smoothing_strength(counts)
    return 0.0 if smoothing is None else as_number(smoothing, "smoothing", 0)


def smooth(counts: Array, strength: float) -> Array:
    """Move each row's label distribution toward the prior. Each row keeps its observed mass."""
    if not strength:
        return counts
    prior = counts.sum(axis=0) / counts.sum()
    return np.asarray(counts.sum(axis=1, keepdims=True) * normalise_rows(counts + strength * prior))


def calibrate(posteriors: Array, masses: Array, prior: Array) -> Array:
    """Scale the labels' odds, alike in every row, until the rows average to the prior.

    Smoothing shifts that average when the rare rows differ from the common ones. This is iterative
    proportional fitting, which makes the least change in relative entropy.
    """
    for _ in range(200):
        mean = masses @ posteriors
        if np.abs(mean - prior).max() < 1e-13:
            break
        usable = (mean > 1e-100) & (prior > 1e-100)
        scaled = posteriors * np.where(usable, prior, 1) / np.where(usable, mean, 1)
        posteriors = normalise_rows(scaled)
    return posteriors
