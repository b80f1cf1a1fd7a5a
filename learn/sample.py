"""The target and weight of each observation, and their division into folds."""

from collections.abc import Hashable, Iterable, Iterator, Sized
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError, warn
from ..core.inputs import as_weights
from ..core.limits import check_size
from .smoothing import round_counts

SQUARED = "squared"
"""The name of the loss for a numeric target."""

DEFAULT_FOLDS = 5

MANY_VALUES = 100
"""A target with more numbers than this for its classes is probably a quantity."""

_MANY_ROWS = 100
_LARGE_COUNT = 1000
"""Among that many rows of real counts, the counts vary within a class, and some are below this."""


class Part(NamedTuple):
    """Some rows, and how much of the weight of each."""

    rows: Array
    weights: Array


class Fold(NamedTuple):
    """The rows that a fold encodes, what it is scored on, and what it may not learn from."""

    rows: Array
    test: Part
    unseen: Part


class Split(NamedTuple):
    """One column's counts `[x, y]` for a fold.

    Attributes:
        overlap: `[x]`, the test weight times u (1 - u) for a numeric target, from which follows
            the spread within each category. None for classes.
    """

    train: Array
    test: Array
    overlap: Array | None

    def pack(self, counts: Array) -> "PackedSplit":
        cells = np.flatnonzero((self.train != counts) | (self.test > 0))
        return PackedSplit(cells, self.train.flat[cells], self.test.flat[cells], self.overlap)


class PackedSplit(NamedTuple):
    """A `Split` to be kept: only the cells that the fold takes from the column's counts."""

    cells: Array
    train: Array
    test: Array
    overlap: Array | None

    def unpack(self, counts: Array) -> Split:
        train, test = counts.copy(), np.zeros(counts.shape)
        train.flat[self.cells], test.flat[self.cells] = self.train, self.test
        return Split(train, test, self.overlap)


class Sample(NamedTuple):
    """The target and the positive weight of each row.

    A number at the fraction u of the target's range counts as 1 - u of a label "low" and u of a
    label "high". A category's posterior is then its mean, and Brier loss is twice the squared
    error plus a constant, so that all that serves two classes serves a numeric target.

    Attributes:
        labels: Each row's class number, or its u.
        span: The least and greatest value of a numeric target. None for classes.
    """

    labels: Array
    weights: Array
    classes: tuple[Hashable, ...]
    span: tuple[float, float] | None = None

    @classmethod
    def of_numbers(cls, values: Array, weights: Array) -> "Sample":
        low, high = float(values.min()), float(values.max())
        if not high - low < 1e150:
            raise InputError("y spans more than 1e150, so its squares overflow. Scale it down.")
        return cls((values - low) / (high - low or 1.0), weights, ("low", "high"), (low, high))

    @property
    def variance(self) -> float | None:
        """That of u, for a numeric target."""
        if self.span is None:
            return None
        mean = np.average(self.labels, weights=self.weights)
        return float(np.average((self.labels - mean) ** 2, weights=self.weights))

    def tabulate(self, codes: Array, size: int, part: Part | None = None) -> Array:
        """The weight of each of `size` categories in each class, given each row's category."""
        labels, weights, width = self.labels, self.weights, len(self.classes)
        if part is not None:
            codes, labels, weights = codes[part.rows], labels[part.rows], part.weights
        if self.span is not None:
            return np.stack(
                [np.bincount(codes, weights * u, size) for u in (1 - labels, labels)], 1
            )
        check_size("The table of categories by classes", size, width)
        return np.bincount(codes * width + labels, weights, size * width).reshape(size, width)

    def splits(self, codes: Array, counts: Array, folds: Iterable[Fold]) -> Iterator[Split]:
        """Divide a column's `counts`, a fold at a time."""
        for fold in folds:
            test, overlap = self.tabulate(codes, len(counts), fold.test), None
            unseen = (
                test if fold.unseen is fold.test else self.tabulate(codes, len(test), fold.unseen)
            )
            train = counts - unseen
            train[train < 1e-12 * counts] = 0.0  # what rounding leaves of an emptied cell
            if self.span is not None:
                rows, weights = fold.test
                u = self.labels[rows]
                overlap = np.bincount(codes[rows], weights * u * (1 - u), len(counts))
            yield Split(train, test, overlap)

    def deal(self, n_folds: int, rng: np.random.Generator) -> list[Fold]:
        """Random folds with the same mix of targets. A row that is a count is spread over them."""
        order = rng.permutation(len(self.labels))
        keys = self.labels[order]
        # NumPy sorts narrow integers by radix.
        keys = keys if self.span else keys.astype(np.min_scalar_type(len(self.classes)))
        order = order[keys.argsort(kind="stable")]
        repeats = np.zeros(0, dtype=np.int64)
        if self._holds_repeats():
            repeats = self.weights.astype(np.int64) - 1
        folds = []
        for i in range(min(n_folds, len(order))):
            rows = order[i::n_folds]
            part = Part(rows, self.weights[rows])
            if len(repeats):
                dealt = rng.binomial(repeats, 1 / (min(n_folds, len(order)) - i))
                repeats -= dealt
                dealt[rows] += 1
                part = Part(np.flatnonzero(dealt), dealt[dealt > 0].astype(float))
            folds.append(Fold(rows, part, part))
        return folds

    def _holds_repeats(self) -> bool:
        """Whether rows stand for several observations. Whole class weights only look as if so."""
        weights = self.weights
        if not (1 < weights.max() < 2**53 and (weights == weights.round()).all()):
            return False
        if self.span or len(weights) < _MANY_ROWS or not np.ptp(weights):
            return True
        by_class = np.zeros(len(self.classes))
        by_class[self.labels] = weights
        return bool((by_class[self.labels] != weights).any())

    def folds_from(self, splits: Iterable[tuple[Any, Any]], used: Array) -> list[Fold]:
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


def read_weights(sample_weight: Any, n_rows: int) -> tuple[Array, float]:
    """Weights in observations, and their sum as they were given.

    Weights that are not counts do not say how much data there is; Kish's effective size does.
    """
    if sample_weight is None:
        return np.ones(n_rows), n_rows
    given = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = round_counts(as_weights(given, "sample_weight", 1).values)
    if len(weights) != n_rows:
        raise InputError(f"sample_weight has {len(weights)} entries for {n_rows} rows.")
    if not weights.any():
        raise InputError("sample_weight is all zero. Some weight must be positive.")
    if not (weights % 1).any():
        if weights.max() > 1e290:
            raise InputError("sample_weight has counts above 1e290. Divide it by a constant.")
        return weights, float(weights.sum())
    scaled = weights / weights.max()
    return scaled * (scaled.sum() / (scaled @ scaled)), float(weights.max()) * float(scaled.sum())


def warn_if_flattened(sample: Sample, given: float, flattened: dict[str, bool]) -> None:
    """Speak up if the reading of the weights, more than the data, is what flattened columns."""
    size, names = sample.weights.sum(), [repr(name) for name, flat in flattened.items() if flat]
    uneven, like_counts = 4 * size < len(sample.weights), 2 * size < given
    if (uneven and names) or (like_counts and all(flattened.values())):
        warn(
            f"sample_weight is not whole counts, so its {len(sample.weights):,} rows count as "
            f"{size:,.1f} observations, the effective sample size. Smoothing then flattens "
            f"{', '.join(names)} toward the prior. Round the weights if they are counts; otherwise "
            "cap the largest, or set smoothing to a number.",
            UserWarning,
        )


def warn_if_survey_weights(weights: Array) -> None:
    """Speak up if weights that are read as counts look like the people that each row stands for."""
    if len(weights) >= _MANY_ROWS and weights.min() >= _LARGE_COUNT:
        warn(
            f"sample_weight is whole, so its {len(weights):,} rows count as {weights.sum():,.0f} "
            "observations. If these are survey weights, divide them by their mean: as counts, they "
            "make noise look certain.",
            UserWarning,
        )


def warn_if_quantity(classes: Sized, name: str, remedy: str) -> None:
    """Speak up if a target's classes are very many numbers."""
    if len(classes) > MANY_VALUES:
        warn(
            f"{name} has {len(classes):,} different numbers, and each is taken for a class. If it "
            f"is a quantity, give {remedy}.",
            UserWarning,
        )
