"""The one way from a column of a sample to its groups, for the estimator and the command alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.settings import Settings
from ..formats.grouping import Grouping
from .columns import Column, Layout
from .grouping import Fit, Spec, fit_table
from .held_out import CLOSE, Gain, Trials
from .sample import Fold, Sample
from .sums import FEW_RANGES, Sums
from .targets import Target

_CLEARLY = 0.01
"""The least share of the gain of intervals by which codes must beat them, however much data."""

_FEW_GROUPS, _FAR = 3, 0.5
"""A trend is dropped if, in this many groups, codes beat intervals by this share of their gain."""

_RECURRING = 10
"""It is kept if most values have fewer observations than this, as amounts do."""

_READING_TIME, _CHOOSING_TIME = 0.3, 0.6


class ColumnFit(NamedTuple):
    """A column's groups, and what they were learnt from.

    Attributes:
        spec: With the number of groups that was asked for, or chosen.
        fit: In terms of the two labels of `Target`, if the target is a number.
        places: Each of the column's values' row in the table.
        known_gain: The held-out gain, if the fit had to find it.
    """

    sums: Sums
    spec: Spec
    fit: Fit
    places: Array
    known_gain: Gain | None = None

    @property
    def grouping(self) -> Grouping:
        return in_own_terms(self.fit.grouping, self.sums.target)

    def costs(self, posteriors: Array) -> Array:
        """The loss of acting on each posterior, `[..., y]`. No label is quite ruled out."""
        return self.spec.scorer(self.sums).costs(posteriors + 1e-9 * (self.sums.prior - posteriors))

    def blind_risk(self, sample: Sample) -> float:
        """The observed mean loss with no feature. For a number, it is the deviance."""
        loss, u = self.spec.scorer(self.sums), sample.labels
        risk = float(loss.risk(self.sums.prior[None])[0])
        if sample.target.family:
            risk -= np.average(loss.risk(np.column_stack([1 - u, u])), weights=sample.weights)
        return max(risk * sample.target.unit, 0.0) if sample.target.family else risk

    def gain(self, settings: Settings | None = None) -> Gain:
        """The held-out gain over no feature: in nats if there is no loss, and in deviance."""
        found, size = self.known_gain, self.spec.n_features
        if found is None:
            trials = Trials(self.sums, self.spec)
            trials.run([size], settings or Settings())
            found = trials.gain(size)
        return Gain(*(part * self.sums.target.unit for part in found))


def in_own_terms(grouping: Grouping, target: Target) -> Grouping:
    """A grouping with means in place of posteriors, if the target is a number."""
    if target.family is None:
        return grouping
    prior = None if grouping.prior is None else grouping.prior[None] @ target.span
    means, ones = grouping.posteriors @ target.span, np.ones((len(grouping.masses), 1))
    return replace(grouping, means=means, posteriors=ones, prior=prior, y_labels=("mean",))


def fit_column(
    column: Column,
    sample: Sample,
    spec: Spec,
    settings: Settings,
    folds: Sequence[Fold] | None = None,
) -> ColumnFit:
    """Group a column, with held-out risk to choose what the specification leaves open.

    Args:
        folds: Those of a splitter, whose rows may not be independent. By default, the rows are
            added up for each value and label, and those sums are dealt. So the result is the same
            for rows in any order, and for a file that was counted without being held.
    """
    codes, independent = column.codes, folds is None
    if folds is None:
        firsts, places = column.distinct_values()
        cells, sample = sample.in_cells(places[codes], len(firsts))
        codes, folds = firsts[cells], sample.deal(spec.n_folds, settings.generator())

    masses = np.bincount(codes, sample.weights, len(column.values))

    def add_up(layout: Layout) -> Sums:
        return Sums.of(layout, codes, sample, folds)

    layout = column.as_categories()
    if column.line is not None:
        layout = column.as_runs(masses, len(masses) if sample.is_exact else spec.max_bins)
    sums, gain = add_up(layout), None
    if column.may_be_codes:
        other = add_up(column.as_categories())
        if _are_codes(other, sums, spec, settings.share(_READING_TIME)):
            layout, sums = column.as_categories(), other
    if spec.choices:
        sums = sums._replace(dependent=sums.dependent and independent)
        size, gain = _choose(sums, spec, choosing := settings.share(_CHOOSING_TIME))
        # A search for cuts follows the noise of a modest signal, which fixed ranges cannot do.
        if sums.order and sums.dependent and spec.smoothing and not gain.is_clear:
            ranges = column.as_runs(masses, min(FEW_RANGES, spec.max_bins))
            coarse = add_up(ranges)._replace(dependent=True)
            n_ranges, rival = _choose(coarse, spec, choosing)
            if size == 1 or rival.value + rival.error > gain.value:
                layout, sums, size, gain = ranges, coarse, n_ranges, rival
        spec = replace(spec, n_features=size)
    return ColumnFit(sums, spec, fit_table(sums, spec, settings), layout.places, gain)


def _choose(sums: Sums, spec: Spec, settings: Settings) -> tuple[int, Gain]:
    trials = Trials(sums, spec)
    size = trials.choose(trials.run(spec.choices, settings))
    return size, trials.gain(size)


def _are_codes(codes: Sums, runs: Sums, spec: Spec, settings: Settings) -> bool:
    """Whether the order of whole numbers means nothing, whatever constraints the groups will meet.

    Intervals are easier to read and place every new number, so codes must be clearly better. The
    intervals may be as many as it takes to follow the codes' groups down and up again.
    """
    assert runs.order is not None
    sizes, margin = spec.choices or (spec.n_features,), _CLEARLY
    if spec.monotone:
        sizes, margin = (_FEW_GROUPS,), _FAR
        if np.median(codes.table.values.sum(axis=1)) < _RECURRING:
            return False
    spec, n_bins = replace(spec, monotone=None, min_share=0.0), int(runs.order.inside.sum())
    if not codes.dependent or n_bins <= max(sizes[0], _FEW_GROUPS):
        return False
    merged, cut = Trials(codes, spec), Trials(runs, spec)
    n_groups = merged.choose(merged.run(sizes, settings.share(0.5)))
    most = min(2 * n_groups - 1, sizes[-1])
    tried = cut.run(sorted({most, *(size for size in sizes if size < most)}), settings)
    (gain, error), rival = merged.gain(n_groups), max(0.0, *(cut.gain(k).value for k in tried))
    return most < n_bins and gain - rival > max(CLOSE * error, margin * rival)
