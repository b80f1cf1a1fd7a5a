"""A column's sums for each value and fold, which are all that is learnt from."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..core.arrays import TINY, Array, normalise_rows
from ..core.inputs import Counts
from .columns import Layout
from .ordering import Order
from .sample import Fold, Part, Sample
from .targets import Target

_LEVEL, _LEVEL_OF_FEW = 0.05, 0.16
"""How often noise may pass the test of dependence. It is higher where there are few values, as
their groups cannot overfit much, and so cost less than a modest signal that is thrown away."""

_FEW_RATES = 4

FEW_RANGES = 4
"""Ordered values are tested in this many ranges. Finer structure must show on held-out rows."""


class Split(NamedTuple):
    """A fold's `train` and `test` sums, in the `cells` of the table `[x, y]` that it changes.

    Attributes:
        overlap: `[x]`, the test weight times u (1 - u) for a numeric target, from which follows
            the spread within each category. None for classes.
    """

    cells: Array
    train: Array
    test: Array
    overlap: Array | None


class Sums(NamedTuple):
    """One reading of a column: as categories, or in an `order`.

    Attributes:
        exact: Whether the table is a distribution, and not a sample of one.
        dependent: Whether a test on the whole table shows that the value bears on the target.
        observed: `[x, y]`, the number of observations; for a numeric target, in one column.
    """

    table: Counts
    order: Order | None
    target: Target
    splits: Sequence[Split] = ()
    exact: bool = False
    dependent: bool = False
    observed: Array | None = None

    @classmethod
    def of(cls, layout: Layout, codes: Array, sample: Sample, folds: Iterable[Fold]) -> "Sums":
        """Add up a sample, given each of its rows' value."""
        rows, size, target = layout.places[codes], len(layout.names or layout.places), sample.target
        table = Counts(sample.tabulate(rows, size), layout.names, target.classes)
        if target.family:
            target = target.with_spread(sample.labels, sample.weights, rows)
            observed = np.bincount(rows, sample.counts, size)[:, None]
        else:
            observed = sample.tabulate(rows, size, Part(np.arange(len(rows)), sample.counts))
        splits, exact = list(split_table(table, rows, sample, folds)), sample.is_exact
        tested = rows if layout.order is None else _in_ranges(table, layout.order)[rows]
        dependent = exact or _shows_dependence(tested, sample)
        counted = None if exact else observed
        return cls(table, layout.order, target, splits, exact, dependent, counted)

    def training(self, split: Split) -> "Sums":
        """What a fold learns from."""
        counts = self.table.values.copy()
        counts.ravel()[split.cells] = split.train
        return Sums(self.table._replace(values=counts), self.order, self.target, exact=self.exact)

    @property
    def prior(self) -> Array:
        return normalise_rows(self.table.values.sum(axis=0))

    @property
    def is_coarse(self) -> bool:
        """Whether it has so few rates to estimate that, once `dependent`, they cannot overfit."""
        n_rows, n_labels = self.table.values.shape
        return self.dependent and (n_rows - 1) * (n_labels - 1) <= _FEW_RATES


def split_table(
    table: Counts, rows: Array, sample: Sample, folds: Iterable[Fold]
) -> Iterator[Split]:
    """Divide a sample's table, given each of its rows' place there."""
    counts, size = table.values.ravel(), len(table.values)
    for fold in folds:
        test = unseen = sample.tabulate(rows, size, fold.test).ravel()
        if fold.unseen is not fold.test:
            unseen = sample.tabulate(rows, size, fold.unseen).ravel()
        cells, overlap = np.flatnonzero(test + unseen > 0), None
        train = counts[cells] - unseen[cells]
        train[train < 1e-9 * counts[cells]] = 0.0  # what rounding leaves of an emptied cell
        if sample.target.family:
            u = sample.labels[fold.test.rows]
            overlap = np.bincount(rows[fold.test.rows], fold.test.weights * u * (1 - u), size)
        yield Split(cells, train, test[cells], overlap)


def _in_ranges(table: Counts, order: Order) -> Array:
    """Each row's place among a few ranges of about equal weight, and the rows outside the order."""
    if order.inside.sum() <= FEW_RANGES:
        return np.arange(len(table.values))
    masses = table.values.sum(axis=1) * order.inside
    middles = (masses.cumsum() - masses / 2) / max(masses.sum(), TINY)
    ranges = np.minimum(FEW_RANGES * middles, FEW_RANGES - 1).astype(int)
    return np.asarray(np.where(order.inside, ranges, FEW_RANGES + np.cumsum(~order.inside)))


def _shows_dependence(rows: Array, sample: Sample) -> bool:
    """Pearson's test, in a form that holds for rare categories and uneven weights.

    It sums the products of the residuals of different observations in a category, which have mean
    0 if the category says nothing. Their sum is compared with a chi-squared of its variance.
    """
    size, weights = rows.max() + 1, sample.weights
    table, surprises = sample.tabulate(rows, size), sample.surprises()
    prior = normalise_rows(table.sum(axis=0))
    residuals = (table - table.sum(axis=1, keepdims=True) * prior)[:, prior > 0]
    n_contrasts, variances = residuals.shape[1] - 1, prior[prior > 0]
    if sample.target.family:
        variance = max(np.average(surprises, weights=weights), TINY)
        surprises, variances = surprises / variance, np.full(len(variances), 2 * variance)
    # A category is measured by its number of observations, as its weight may depend on the labels.
    counts, squares = np.bincount(rows, sample.counts), sample.squares * surprises
    sizes = np.maximum(counts, 1) * (weights.sum() / counts.sum())
    own, paired = np.bincount(rows, squares) / sizes, 1 - 1 / np.maximum(counts, 1)
    pairs = own**2 - np.bincount(rows, (squares / sizes[rows]) ** 2 / sample.effective_sizes())
    freedom = n_contrasts * (paired.sum() - 1)
    if freedom < 0.5 or pairs.sum() <= 0:
        return False
    products = (residuals / sizes[:, None] * residuals / variances).sum() - own.sum()
    centring = n_contrasts * np.average(paired, weights=counts)
    spread = np.sqrt(pairs.sum() / paired.sum()) / n_contrasts
    statistic = 1 + (products + centring) / spread / freedom
    # Two values need less than three: one contrast is the easiest to detect.
    level = _LEVEL + (_LEVEL_OF_FEW - _LEVEL) * min(2 / freedom, freedom / 2)
    # The cube root of a chi-squared is nearly normal (Wilson and Hilferty).
    skew = 2 / (9 * freedom)
    return bool(np.cbrt(statistic) > 1 - skew + NormalDist().inv_cdf(1 - level) * np.sqrt(skew))
