"""The target and weight of each observation, what the weights mean, and the folds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..core.arrays import TINY, Array
from ..core.errors import InputError
from ..core.inputs import Counts
from ..core.limits import check_size
from .targets import Target

DEFAULT_FOLDS = 5

WEIGHTINGS = "auto", "rows", "counts"
SHARES = "shares"
"""What `"auto"` makes of a table that is not of whole counts: a distribution, known exactly."""

_MOST_LISTED = 10_000
"""Up to this many observations are dealt one by one, so that the folds are of one size."""

_HALF_UP = 0.500001
"""Rounds a size that is a half, up to rounding, the same way every time."""

_STRATA = 64
_KEPT_BITS = 36
"""Sums are rounded to these, so that the order of their terms and their scale leave no trace."""


def is_whole(weights: Array) -> bool:
    """Whether all are whole numbers, within the rounding of single precision."""
    whole = np.round(weights)
    return bool(
        whole.any() and (np.abs(weights - whole) <= np.clip(1e-6 * whole, 1e-9, 1e-3)).all()
    )


def round_counts(weights: Array) -> Array:
    return np.round(weights) if is_whole(weights) else weights


def is_table(n_rows: int, n_cells: int, n_values: int, n_labels: int) -> bool:
    """Whether rows, of which `n_cells` differ in value or label, are evidently a table.

    None may repeat. They must also fill most of the grid of values by labels, or share their values
    so often that observations would have repeated, but for a chance of exp(-7).
    """
    fills_grid = n_rows > n_values and 3 * n_rows >= 2 * n_values * n_labels
    return n_rows == n_cells and (fills_grid or n_rows - n_values >= 7 * n_labels)


def settle_weighting(weighting: str, weights: Array, tabular: bool) -> str:
    """`"rows"`, `"counts"` or `SHARES`."""
    if weighting != "auto":
        return weighting
    return "rows" if not tabular else "counts" if is_whole(weights) else SHARES


class Part(NamedTuple):
    """Some rows, and how much of the weight of each."""

    rows: Array
    weights: Array


class Fold(NamedTuple):
    """The rows that a fold encodes, what it is scored on, and what it may not learn from."""

    rows: Array
    test: Part
    unseen: Part


class Sample(NamedTuple):
    """Rows of positive weight. Each stands for one or more observations with one value and label.

    Attributes:
        labels: Each row's class number, or its u.
        weights: On the scale of a number of unweighted observations that would tell as much.
        squares: The sum of the squares of its observations' weights; 0 for an exact share.
        counts: The number of its observations.
    """

    target: Target
    labels: Array
    weights: Array
    squares: Array
    counts: Array

    @classmethod
    def weighed(
        cls,
        target: Target,
        labels: Array,
        weights: Array,
        weighting: str,
        summed: tuple[Array, Array] | None = None,
    ) -> "Sample":
        """Read weights. Rows that were `summed` come with their weights' squares and number."""
        if weighting != "rows":
            if weights.max() > 1e150:
                raise InputError("sample_weight has counts above 1e150. Divide it by a constant.")
            weights = round_counts(weights)
            return cls(target, labels, weights, weights * (weighting != SHARES), weights)
        largest = weights.max()
        squares, counts = summed or (None, np.ones(len(weights)))
        weights = np.maximum(weights / largest, TINY)
        squares = weights**2 if squares is None else squares / largest / largest
        sample = cls(target, labels, weights, np.maximum(squares, TINY), counts)
        # The design effect of Rao and Scott. It is Kish's if the weights ignore the label.
        surprises = sample.surprises() + TINY**0.5
        scale = weights @ surprises / (sample.squares @ surprises)
        return sample._replace(weights=weights * scale, squares=sample.squares * scale**2)

    @classmethod
    def of_table(cls, table: Counts, weighting: str) -> tuple[Array, "Sample"]:
        """The row of each cell that is not empty, and those cells."""
        x, y = table.values.nonzero()
        target = Target(table.columns or tuple(range(table.values.shape[1])))
        return x, cls.weighed(target, y, table.values[x, y], weighting)

    @property
    def is_exact(self) -> bool:
        return not self.squares.any()

    def surprises(self) -> Array:
        """Each row's squared Pearson residual, when there is no feature."""
        if self.target.family:
            return np.asarray((self.labels - np.average(self.labels, weights=self.weights)) ** 2)
        shares = np.bincount(self.labels, self.weights)[self.labels] / self.weights.sum()
        return np.asarray(np.maximum(1 / np.maximum(shares, TINY**0.5) - 1, 0.0))

    def effective_sizes(self) -> Array:
        """How many observations of equal weight each row is worth."""
        return np.maximum(self.weights * (self.weights / np.maximum(self.squares, TINY)), 1.0)

    def in_cells(self, codes: Array, n_values: int) -> tuple[Array, "Sample"]:
        """One row for each label and value, in their order, whatever that of these rows was."""
        if self.target.family:
            labels, ranks = np.unique(self.labels, return_inverse=True)
            keys, places = np.unique(ranks * n_values + codes, return_inverse=True)
        else:
            labels, places = np.arange(len(self.target.classes)), self.labels * n_values + codes
            occurs = np.bincount(places) > 0 if len(labels) * n_values < 8 * len(codes) else None
            keys = np.unique(places) if occurs is None else np.flatnonzero(occurs)
            places = keys.searchsorted(places) if occurs is None else (occurs.cumsum() - 1)[places]
        weights, squares, counts = (np.bincount(places, part) for part in self[2:])
        if not (self.is_exact or np.array_equal(weights, counts)):
            weights, squares = _rounded(weights), _rounded(squares)
        ranks, codes = np.divmod(keys, n_values)
        return codes, Sample(self.target, labels[ranks], weights, squares, counts)

    def tabulate(self, codes: Array, size: int, part: Part | None = None) -> Array:
        """The weight of each of `size` categories in each class, given each row's category."""
        labels, weights, width = self.labels, self.weights, len(self.target.classes)
        if part is not None:
            codes, labels, weights = codes[part.rows], labels[part.rows], part.weights
        if self.target.family:
            shares = 1 - labels, labels
            return np.column_stack([np.bincount(codes, weights * u, size) for u in shares])
        check_size("The table of categories by classes", size, width)
        return np.bincount(codes * width + labels, weights, size * width).reshape(size, width)

    def deal(self, n_folds: int, rng: np.random.Generator) -> list[Fold]:
        """Random folds with the same mix of targets. A row's observations are spread over them.

        They count as their effective number, so that folds vary as much as the true ones would.
        Exact shares have nothing to hold out, and make one fold that learns from its own rows.
        """
        every = np.arange(len(self.labels))
        if self.is_exact:
            return [Fold(every, Part(every, self.weights), Part(every[:0], self.weights[:0]))]
        sizes = np.minimum(self.effective_sizes() + _HALF_UP, 2**53).astype(np.int64)
        listed = np.repeat(every, sizes) if sizes.sum(dtype=float) <= _MOST_LISTED else every
        listed = rng.permutation(listed)
        listed = listed[self._strata()[listed].argsort(kind="stable")]
        left, folds = sizes - np.bincount(listed), []
        repeated, n_folds = np.flatnonzero(left), min(n_folds, len(listed))
        for i in range(n_folds):
            dealt = np.bincount(listed[i::n_folds], minlength=len(sizes))
            more = rng.binomial(left[repeated], 1 / (n_folds - i))
            dealt[repeated] += more
            left[repeated] -= more
            rows = np.flatnonzero(dealt > 0)
            part = Part(rows, self.weights[rows] * (dealt[rows] / sizes[rows]))
            folds.append(Fold(listed[i::n_folds], part, part))
        return folds

    def _strata(self) -> Array:
        """The classes, or ranges of the number, as narrow integers: NumPy sorts those by radix."""
        if self.target.family is None:
            return self.labels.astype(np.min_scalar_type(len(self.target.classes)))
        ends = np.sort(self.labels)[:: 1 + len(self.labels) // _STRATA]
        return ends.searchsorted(self.labels).astype(np.uint8)

    def folds_from(self, splits: Iterable[tuple[Array, Array]], used: Array) -> list[Fold]:
        """The folds of a splitter, whose row numbers also count the rows that are not `used`."""
        folds, times = [], np.zeros(len(used), dtype=int)
        for train, test in splits:
            tested, unseen = np.zeros(len(used), dtype=bool), np.ones(len(used), dtype=bool)
            tested[test], unseen[train] = True, False
            if (tested & ~unseen).any():
                raise InputError("cv trains and tests on the same row. Keep each fold's apart.")
            times += tested
            parts = [Part(r, self.weights[r]) for m in (tested, unseen) for r in m[used].nonzero()]
            folds.append(Fold(parts[0].rows, *parts))
        if times.max() > 1 or 2 * times.sum() < len(times):
            raise InputError(
                "cv must test no row twice, and at least half of the rows once, as KFold, "
                "GroupKFold and TimeSeriesSplit do and ShuffleSplit does not."
            )
        return folds


def _rounded(sums: Array) -> Array:
    mantissas, exponents = np.frexp(sums)
    return np.asarray(np.ldexp(np.round(np.ldexp(mantissas, _KEPT_BITS)), exponents - _KEPT_BITS))
