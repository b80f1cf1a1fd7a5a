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
from .sums import Sums
from .targets import Target

_CLEARLY = 0.01
"""The least share of the gain of intervals by which codes must beat them, however much data."""

_FEW_GROUPS, _OVER_INTERVALS, _OVER_TREND = 3, 0.5, 1.0
"""Under a trend, so many groups of codes must beat any intervals, and its own, by these shares."""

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
        codes, sample = sample.in_cells(codes, len(column.values))
        folds = sample.deal(spec.n_folds, settings.generator())

    def add_up(layout: Layout) -> tuple[Array, Sums]:
        return layout.places, Sums.of(layout, codes, sample, folds)

    if column.line is None:
        places, sums = add_up(column.as_categories())
    else:
        masses = np.bincount(codes, sample.weights, len(column.values))
        places, sums = add_up(
            column.as_runs(masses, len(masses) if sample.is_exact else spec.max_bins)
        )
        if column.may_be_codes:
            other = add_up(column.as_categories())
            if _are_codes(other[1], sums, spec, settings.share(_READING_TIME)):
                places, sums = other
    gain = None
    if spec.choices:
        sums = sums._replace(dependent=sums.dependent and independent)
        trials = Trials(sums, spec)
        size = trials.choose(trials.run(spec.choices, settings.share(_CHOOSING_TIME)))
        spec, gain = replace(spec, n_features=size), trials.gain(size)
    return ColumnFit(sums, spec, fit_table(sums, spec, settings), places, gain)


def _are_codes(codes: Sums, runs: Sums, spec: Spec, settings: Settings) -> bool:
    """Whether the order of whole numbers means nothing.

    Intervals are easier to read and place every new number, so codes must be clearly better. The
    intervals may be as many as it takes to follow the codes' groups down and up again.
    """
    assert runs.order is not None
    free, n_bins = replace(spec, monotone=None), int(runs.order.inside.sum())
    sizes = (_FEW_GROUPS,) if spec.monotone else spec.choices or (spec.n_features,)
    if not codes.dependent or n_bins <= max(sizes[0], _FEW_GROUPS):
        return False
    merged = Trials(codes, free)
    n_groups = merged.choose(merged.run(sizes, settings.share(0.5)))
    (gain, error), most = merged.gain(n_groups), min(2 * n_groups - 1, sizes[-1])

    def beats(rival: Spec, margin: float) -> bool:
        cut = Trials(runs, rival)
        tried = cut.run(sorted({most, *(size for size in sizes if size < most)}), settings)
        best = max(0.0, *(cut.gain(size).value for size in tried))
        return gain - best > max(CLOSE * error, margin * best)

    if spec.monotone:
        return beats(free, _OVER_INTERVALS) and beats(spec, _OVER_TREND)
    return most < n_bins and beats(spec, _CLEARLY)
