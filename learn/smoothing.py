"""Dirichlet smoothing toward the prior, with its strength chosen by empirical Bayes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arrays import TINY, Array, expect, normalise_rows
from ..core.errors import InputError
from ..core.inputs import Counts
from ..core.settings import as_number
from .targets import Target

WEAKEST, STRONGEST = 1e-3, 1e6

_GRID = np.linspace(np.log(WEAKEST), np.log(STRONGEST), 28)
_REFINEMENTS = 7
_FEW_CONTRASTS = 20
_BLOCK_CELLS = 1_000_000


def as_counts(joint: Any, smoothing: Any = None) -> Counts:
    """Read a table whose scale matters: it is checked as a joint is, and left unscaled."""
    table = Counts.read(joint)
    if table.values.max() > 1e300:
        raise InputError("joint has counts above 1e300. Divide it by a constant.")
    if isinstance(smoothing, str) and table.values.sum() < 1.5 and not is_sample(table.values):
        raise InputError(
            "Smoothing 'auto' needs counts, but the table holds probabilities. Multiply it by the "
            "number of observations, or do not smooth."
        )
    return table


def is_sample(counts: Array) -> bool:
    """Whether these are whole counts, which can be shuffled and split."""
    return bool((counts == np.round(counts)).all() and counts.sum() < 2**53)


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
    return _dirichlet_strength(as_counts(joint, "auto").values)


def _dirichlet_strength(counts: Array) -> float:
    from scipy.special import betaln

    # Counts repeat a great deal, so the likelihood is summed over their distinct values.
    prior = counts.sum(axis=0) / counts.sum()
    labels = ((counts[:, y], prior[y], -1) for y in np.flatnonzero(prior > 1e-100))
    terms = []
    for column, share, sign in ((counts.sum(axis=1), 1.0, 1), *labels):
        values, repeats = np.unique(column[column > 1e-100], return_counts=True)
        terms.append([values, np.full(len(values), share), sign * repeats])
    size, share_of, weight = np.concatenate(terms, axis=1)

    def surprise(alphas: Array) -> Array:
        return np.asarray(-betaln(size, alphas[:, None] * share_of) @ weight)

    return _most_likely(surprise, len(size), 1e-7 * np.abs(weight).sum())


def _normal_strength(counts: Array, target: Target, inflation: float) -> float:
    """`smoothing_strength` when the rows' rates or means are taken to be normal about the prior.

    The pseudo-counts are the ratio of the variance within rows to that between them, by restricted
    maximum likelihood. Noise alone is taken to spread the rows `inflation` times as much as usual.
    """
    counts = counts[counts.any(axis=1)]
    total, prior, rates = counts.sum(), normalise_rows(counts.sum(axis=0)), normalise_rows(counts)
    sizes, places, repeats = np.unique(counts.sum(axis=1), return_inverse=True, return_counts=True)
    n_contrasts = max(np.count_nonzero(prior) - 1, 1)
    if target.family:
        between = sizes * np.bincount(places, target.discrepancy(rates[:, 1], prior[1]))
        within = max(total * target.variance - between.sum(), 0.0)
    else:  # the deviance of classes has no unknown scale
        deviances = 2 * expect(rates, np.log(np.maximum(rates, TINY) / np.maximum(prior, TINY)))
        between, within = sizes * np.bincount(places, deviances), 0.0
    noise = inflation * target.excess

    def surprise(alphas: Array) -> Array:
        spreads = 1 + sizes / alphas[:, None]
        explained = (between / noise / spreads).sum(axis=1)
        misfit = total * np.log(np.maximum(within + explained, TINY))
        misfit = misfit if target.family else explained / n_contrasts
        volume = np.log(spreads) @ repeats + np.log((sizes / spreads) @ repeats)
        return np.asarray(n_contrasts * (misfit + volume) / 2)

    return _most_likely(surprise, len(sizes), 1e-7 * len(counts))


def _most_likely(surprise: Callable[[Array], Array], n_terms: int, slack: float) -> float:
    """The strength of least surprise; the greatest, if that is within slack.

    A grid is refined round its best point, as SciPy's optimisers take longer than this to load.
    """
    blocks = np.array_split(np.exp(_GRID), 1 + len(_GRID) * n_terms // _BLOCK_CELLS)
    scores = np.concatenate(list(map(surprise, blocks)))
    if scores[-1] <= scores.min() + slack:
        return STRONGEST
    best, steps = _GRID[scores.argmin()], (_GRID[1] - _GRID[0]) * np.arange(-3, 4)
    for _ in range(_REFINEMENTS):
        steps /= 4
        near = np.maximum(best + steps, _GRID[0])
        best = near[surprise(np.exp(near)).argmin()]
    return float(np.exp(best))


def as_strength(
    smoothing: Any, counts: Array, target: Target | None = None, inflation: float = 1.0
) -> float:
    """Read the argument `smoothing`: `"auto"`, pseudo-counts per row, or None for none.

    Rows that a search has made to differ vary `inflation` times as much by chance as others.
    """
    if not isinstance(smoothing, str):
        return 0.0 if smoothing is None else as_number(smoothing, "smoothing", 0)
    if smoothing != "auto":
        raise InputError(f"smoothing must be 'auto', a number or None; got {smoothing!r}.")
    if target is None or (target.family is None and inflation == 1):
        return _dirichlet_strength(counts)
    return _normal_strength(counts, target, inflation)


def for_few_rows(strength: float, counts: Array) -> float:
    """The likeliest strength, weakened by the factor of James and Stein if the rows are few.

    Few rows say little about how much rows differ, and three rates gain nothing by shrinking. A
    strength that finds no difference at all is left as it is.
    """
    n_rows, n_labels = (int(np.count_nonzero(counts.sum(axis=axis))) for axis in (1, 0))
    freedom, size = (n_rows - 1) * (n_labels - 1), float(counts.sum()) / n_rows
    if strength == STRONGEST or not 0 < freedom <= _FEW_CONTRASTS:
        return strength
    shrinkage = strength / (size + strength) * max(freedom - 2, 0) / (freedom + n_labels - 1)
    return float(max(size * shrinkage / (1 - shrinkage), min(strength, n_labels)))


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
    usable = (masses @ posteriors > 1e-100) & (prior > 1e-100)
    scales = np.ones(len(prior))
    for _ in range(200):
        mean = scales * (masses / (posteriors @ scales) @ posteriors)
        if np.abs(mean - prior).max() < 1e-13:
            break
        scales[usable] *= prior[usable] / mean[usable]
    return posteriors if (scales == 1).all() else normalise_rows(posteriors * scales)
