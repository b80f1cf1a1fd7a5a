"""The H-score of labelled samples (Xu, Huang, Zheng and Wornell, Section 3.3)."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from ...core.arrays import Array, Labels
from ...core.errors import InputError, warn
from ...core.inputs import align
from ...core.results import Result
from ...core.settings import as_count, as_number
from .moments import MOST_GRADES, Moments, refuse_continuous, sample_blocks
from .whitening import as_columns, check_same_width, require_finite

NOISY = 0.2
"""The part of the ceiling that pure noise may be expected to score without a warning."""


class SmallSampleWarning(UserWarning):
    """There are so few samples for the dimension that pure noise would get a high H-score."""


@dataclass(frozen=True, eq=False, repr=False)
class HScore(Result):
    """An H-score, with what is needed to judge it.

    Attributes:
        value: The one-sided score H(s).
        ceiling: The most that it could be: `min(rank, classes - 1) / 2`.
        noise: The mean score of the same features under shuffled labels, at this shrinkage.
        shrinkage: The shrinkage used, in [0, 1].
        n_samples: The number of rows.
        n_features: The number of columns.
        rank: The rank of their covariance.
        weights: `[class, k]`, the softmax weights that attain `value` (Theorem 2).
        bias: `[class]`, the bias that goes with them.
        y_labels: The classes: sorted, or in order of appearance if they cannot be compared.
    """

    value: float
    ceiling: float
    noise: float
    shrinkage: float
    n_samples: int
    n_features: int
    rank: int
    weights: Array
    bias: Array
    y_labels: tuple[Hashable, ...]


class HScoreAccumulator:
    """The H-score of samples that arrive in batches, or lie on several machines.

    It holds only the covariance and the class means. Parts can be pickled and merged, and the
    score depends neither on how the samples were split nor on their order.

    >>> first = HScoreAccumulator().update([0, 1, 2], ["a", "a", "a"])
    >>> second = HScoreAccumulator().update([1, 2, 4], ["b", "b", "b"])
    >>> round(first.merge(second).result().value, 6)
    0.142857
    """

    def __init__(self) -> None:
        self._moments: Moments | None = None
        self._columns: Labels = None

    def __repr__(self) -> str:
        seen = 0 if self._moments is None else self._moments.n_samples
        return f"<HScoreAccumulator of {seen:,} samples>"

    def update(self, features: Any, labels: Any, *, progress: bool = False) -> Self:
        """Add samples, given as to `h_score`. A batch that is refused changes nothing."""
        columns = tuple(features.columns) if hasattr(features, "columns") else None
        moments = reduce(Moments.merged, sample_blocks(features, labels, progress))
        return self._add(moments, columns, "features")

    def merge(self, other: "HScoreAccumulator") -> Self:
        """Add the samples of another accumulator, which is left as it was."""
        if not isinstance(other, HScoreAccumulator):
            raise InputError(f"other must be an HScoreAccumulator; got a {type(other).__name__}.")
        if other._moments is None:
            return self
        return self._add(other._moments, other._columns, "other")

    def _add(self, moments: Moments, columns: Labels, name: str) -> Self:
        if self._moments is not None:
            width, expected = len(moments.origin), len(self._moments.origin)
            if width != expected:
                raise InputError(
                    f"{name} has {width} columns, but the earlier samples have {expected}. "
                    "Use one accumulator for each set of features."
                )
            if columns and self._columns and columns != self._columns:
                raise InputError(
                    f"The columns of {name} differ from those of the earlier samples in name or "
                    "order. Select the same columns in every batch."
                )
            moments = self._moments.merged(moments)
        self._moments, self._columns = moments, self._columns or columns
        return self

    def _sorted(self) -> Moments:
        moments = self._moments
        if moments is None:
            raise InputError("The accumulator has no samples. Call update(features, labels) first.")
        classes: Any = moments.classes
        if len(classes) > min(MOST_GRADES, moments.n_samples / 2):
            refuse_continuous(classes)
        order = list(range(len(classes)))
        with suppress(TypeError):
            order = sorted(order, key=classes.__getitem__)
        counts, sums = moments.counts[order], moments.sums[order]
        return moments._replace(classes=tuple(classes[i] for i in order), counts=counts, sums=sums)

    def result(self, *, shrinkage: float | str = 0.0) -> HScore:
        """`h_score` of the samples so far, with its ceiling, noise level and the best weights."""
        score, moments = self._fit(as_shrinkage(shrinkage)), self._sorted()
        with np.errstate(over="ignore", invalid="ignore"):
            weights = require_finite(np.ldexp(score.weights, -moments.exponents), "features")
            bias = require_finite(score.bias - weights @ moments.origin, "features")
        return replace(score, weights=weights, bias=bias)

    def _fit(self, shrinkage: float | None) -> HScore:
        """The result, with its weights and bias in the units of the moments."""
        moments = self._sorted()
        size, n_classes = moments.n_samples, len(moments.classes)
        variances, directions = moments.principal_axes()
        class_means = (moments.sums / moments.counts[:, None] - moments.mean) @ directions
        between = moments.counts @ class_means**2 / size
        if shrinkage is None:
            shrinkage = _cross_validate(variances, between, size, n_classes)
        gains = _gains(variances, shrinkage)
        ceiling = min(len(variances), n_classes - 1) / 2
        noise = float(gains @ variances) * (n_classes - 1) / (2 * max(size - 1, 1))
        if noise > NOISY * ceiling * (1 + 1e-9):
            remedy = "more shrinkage" if shrinkage else 'shrinkage="auto"'
            warn(
                f"{size:,} samples are too few for {len(variances):,} independent features and "
                f"{n_classes:,} classes: pure noise would score {noise:.3g} of a possible "
                f"{ceiling:g}. Use more samples, fewer features or classes, or {remedy}.",
                SmallSampleWarning,
            )
        weights = class_means * gains @ directions.T
        return HScore(
            value=min(float(gains @ between) / 2, ceiling),
            ceiling=ceiling,
            noise=min(noise, ceiling),
            shrinkage=shrinkage,
            n_samples=size,
            n_features=len(directions),
            rank=len(variances),
            weights=weights,
            bias=np.log(moments.counts / size) - weights @ moments.mean,
            y_labels=moments.classes,
        )

    def two_sided(self, weights: Any) -> float:
        """The two-sided score so far, for weights given as to `two_sided_h_score`."""
        moments = self._sorted()
        table, classes = as_columns(weights, "weights"), moments.classes
        v = align(table, "weights", len(classes), classes, "classes in labels").values
        check_same_width(len(moments.origin), v.shape[1])
        masses = moments.counts / moments.n_samples
        v = v - v[0]
        with np.errstate(over="ignore", invalid="ignore"):
            v = np.ldexp(v - masses @ v, moments.exponents)
            agreement = np.vdot(moments.sums - np.outer(moments.counts, moments.mean), v)
            spread = masses @ moments.scatter_along(v)
            score = (agreement - spread / 2) / moments.n_samples
        return float(require_finite(score, "features and weights"))


def as_shrinkage(shrinkage: Any) -> float | None:
    """A number in [0, 1], or None for "auto"."""
    if isinstance(shrinkage, str) and shrinkage == "auto":
        return None
    if isinstance(shrinkage, str) or not 0 <= as_number(shrinkage, "shrinkage") <= 1:
        raise InputError(f"shrinkage must be a number from 0 to 1, or 'auto'; got {shrinkage!r}.")
    return float(shrinkage)


def _gains(variances: Array, shrinkage: float) -> Array:
    """What takes the place of the inverse of each eigenvalue of the correlation matrix."""
    return (1 - shrinkage) / ((1 - shrinkage) * variances + shrinkage)


def _cross_validate(variances: Array, between: Array, size: int, n_classes: int) -> float:
    """The shrinkage of least generalised cross-validation error.

    Twice the score is the variance of the whitened class indicators that a ridge regression on
    the features explains, and the residuals of that regression follow from the moments.
    """
    explained = between / variances
    unexplained = max(n_classes - 1 - explained.sum(), 0.0)

    def error(shrinkage: float) -> float:
        kept = _gains(variances, shrinkage) * variances
        freedom = size - 1 - kept.sum()
        # With under one degree of freedom left, the criterion is a ratio of two roundings.
        residual = unexplained + explained @ (1 - kept) ** 2
        return float(residual / freedom**2) if freedom >= 1 else np.inf

    ridges = np.logspace(6, -6, 121)
    return float(min([1.0, *(ridges / (1 + ridges)), 0.0], key=error))


def h_score(
    features: Any, labels: Any, *, shrinkage: float | str = 0.0, progress: bool = False
) -> float:
    """The one-sided H-score: how well a softmax layer on these features could forecast the labels.

    `H(s) = trace(Cov(s)^-1 Cov(E[s | Y])) / 2` (Xu et al., equation 26), between 0 and
    `min(k, classes - 1) / 2`. Shifting or rescaling a column does not change it, and constant or
    repeated columns add nothing. Samples are read a block at a time, so they may be memory-mapped.

    Args:
        features: `[sample, k]`, or `[sample]` for one feature; an array, data frame or sparse
            matrix.
        labels: The class of each sample, of any hashable type. A continuous target is refused.
        shrinkage: A number a in [0, 1], which replaces the inverse of the correlation matrix R by
            `(1 - a) ((1 - a) R + a I)^-1` and so lowers the score. `"auto"` chooses it by
            generalised cross-validation.

    Warns:
        SmallSampleWarning: If pure noise would score more than a fifth of the ceiling.

    >>> round(h_score([0, 1, 2, 1, 2, 4], ["a", "a", "a", "b", "b", "b"]), 6)
    0.142857
    """
    amount = as_shrinkage(shrinkage)
    return HScoreAccumulator().update(features, labels, progress=progress)._fit(amount).value


def two_sided_h_score(features: Any, labels: Any, weights: Any, *, progress: bool = False) -> float:
    """The two-sided H-score of features with given softmax weights. It is at most `h_score`.

    `H(s, v) = E[(s - E s) @ (v - E v)] - trace(Cov(s) Cov(v)) / 2` (Xu et al., equation 23).
    `weights` is `[class, k]`, with the classes sorted; or a data frame or dict indexed by class.
    The other arguments are those of `h_score`.

    >>> two_sided_h_score([-1, -1, 1, 1], ["a", "a", "b", "b"], [-0.5, 0.5])
    0.375
    """
    return HScoreAccumulator().update(features, labels, progress=progress).two_sided(weights)


def aic_h_score(score: float, n_parameters: float, n_samples: float) -> float:
    """The H-score corrected for the size of the model: `score - n_parameters / n_samples`.

    This is equation 27 of Xu et al., for comparing models trained on the samples that are scored.

    Args:
        score: The one-sided H-score.
        n_parameters: The number of parameters of the model that made the features.
        n_samples: The number of training samples.

    >>> round(aic_h_score(45.9, 4.3e6, 1_300_000), 1)
    42.6
    """
    if isinstance(n_samples, float) and n_samples.is_integer():
        n_samples = int(n_samples)
    size = as_number(as_count(n_samples, "n_samples"), "n_samples")
    penalty = as_number(n_parameters, "n_parameters", 0) / size
    return as_number(score, "score") - penalty
