"""Fitting one column of a sample, with held-out risk to choose what was left open."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.settings import Settings
from ..formats.grouping import Grouping
from .columns import Column
from .cross_fitting import Candidate, encode_rows, try_out
from .grouping import Spec, fit_grouping, fit_ordered
from .sample import Fold, PackedSplit, Sample
from .smoothing import is_flattened

AUTO_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16)
"""The numbers of groups that `"auto"` tries."""

SIGNIFICANT = 3.0
"""The standard errors by which a column must beat no feature, to get more than one group. The
folds share their training rows, so that under no dependence the ratio spreads wider than 1."""

_CLOSE = 1.5
"""The standard errors by which the simpler choice may fall short of the best, and still be made."""

_CLEARLY = 0.01
"""The least share of the gain of intervals by which codes must beat them, however much data."""

_PATIENCE = 2
"""Where each fold needs a full search, `"auto"` stops after this many numbers that do no better."""

_CHOOSING_TIME = 0.6


class ColumnFit(NamedTuple):
    """A column's grouping, and the evidence for it.

    Attributes:
        span: The range of a numeric target, of which `candidate` knows only fractions.
        evidence: The held-out gain and its standard error; or, if the fit had no need of them,
            the counts from which to find them when they are wanted.
    """

    candidate: Candidate
    span: tuple[float, float] | None
    evidence: tuple[float, float] | list[PackedSplit]

    @property
    def grouping(self) -> Grouping:
        """The grouping in the target's own terms."""
        grouping = self.candidate.grouping
        if self.span is None:
            return grouping
        means, ones = grouping.posteriors @ self.span, np.ones((len(grouping.masses), 1))
        return replace(grouping, means=means, posteriors=ones, y_labels=("mean",))

    @property
    def flattened(self) -> bool:
        table, order, _, grouping = self.candidate
        sizes = table.values.sum(axis=1)
        sizes = sizes if order is None else np.bincount(grouping.groups, sizes)
        return is_flattened(sizes, grouping.smoothing)

    @property
    def unit(self) -> float:
        """What turns the candidate's losses into the target's own."""
        return 1.0 if self.span is None else (self.span[1] - self.span[0]) ** 2 / 2

    def gain(self, settings: Settings | None = None) -> tuple[float, float]:
        """The held-out gain per observation over no feature, and its standard error.

        It is in the units of the specified loss: nats if there is none, and squared units for a
        numeric target.
        """
        found = self.evidence
        if isinstance(found, list):
            refits = self.candidate.refit_folds(found, settings or Settings())
            gains = try_out(self.candidate, [refits], found)
            found = float(gains.values[0]), float(gains.errors()[0])
        return found[0] * self.unit, found[1] * self.unit


def _learn(column: Column, spec: Spec, settings: Settings) -> Candidate:
    if column.order is None:
        fit = fit_grouping(column.table, spec, settings)
    else:
        fit = fit_ordered(column.table, column.order, spec, settings)
    return Candidate(column.table, column.order, spec, fit.grouping)


def _packed_splits(column: Column, sample: Sample, folds: Sequence[Fold]) -> list[PackedSplit]:
    counts = column.table.values
    return [split.pack(counts) for split in sample.splits(column.codes, counts, folds)]


class Choice(NamedTuple):
    """The best number of groups for one reading of a column, and what it gains."""

    candidate: Candidate
    gain: float
    error: float


def choose_size(
    column: Column,
    spec: Spec,
    sizes: Sequence[int],
    sample: Sample,
    folds: Sequence[Fold],
    settings: Settings,
) -> Choice:
    """The fewest groups that do about as well as any. Log loss stands in for deficiency."""
    spec = replace(spec, loss="log" if spec.loss is None else spec.loss)
    if column.order is None:
        spec = replace(spec, smoothing=spec.strength(column.table.values))
    splits = _packed_splits(column, sample, folds)
    candidates, refits = [], []
    for i, size in enumerate(sizes):
        share = settings.share(1 / (len(sizes) - i))
        own = _learn(column, replace(spec, n_features=size), share.share(1 / (1 + len(folds))))
        candidates.append(own)
        refits.append(own.refit_folds(splits, share))
        if size >= len(column.table.values) or (size > 1 and settings.deadline.passed):
            break
        if own.is_free and try_out(own, refits, splits).values.argmax() <= i - _PATIENCE:
            break
    gains = try_out(candidates[0], refits, splits)
    best, errors = int(gains.values.argmax()), gains.errors()
    chosen = int(np.argmax(gains.values >= gains.values[best] - _CLOSE * gains.errors(best)))
    if not (gains.values > np.maximum(SIGNIFICANT * errors, candidates[0].least_gain)).any():
        chosen = 0
    return Choice(candidates[chosen], float(gains.values[chosen]), float(errors[chosen]))


def _codes_win(codes: Choice, runs: Choice) -> bool:
    """Intervals are easier to read and place every new number, so codes must be clearly better."""
    lead = codes.gain - max(runs.gain, 0.0)
    return lead > max(_CLOSE * codes.error, _CLEARLY * runs.gain)


def fit_column(
    readings: Sequence[Column],
    spec: Spec,
    sizes: Sequence[int],
    sample: Sample,
    folds: Sequence[Fold],
    settings: Settings,
    cross_fit: bool = False,
) -> tuple[ColumnFit, Array | None]:
    """Group the best reading of a column into the best of these numbers of groups.

    `readings` holds one, or the column as codes and then as intervals.

    Returns the fit, and with `cross_fit` each row's group as learnt without its fold.
    """
    column, choice = readings[0], None
    if len(column.table.values) <= sizes[0]:  # each value may have a group, so order adds nothing
        readings = [column]
    if len(readings) * len(sizes) > 1:
        choosing, choices = settings.share(_CHOOSING_TIME), []
        for i, reading in enumerate(readings):
            share = choosing.share(1 / (len(readings) - i))
            choices.append(choose_size(reading, spec, sizes, sample, folds, share))
        best = 0 if len(choices) == 1 or _codes_win(*choices) else 1
        column, choice = readings[best], choices[best]
    evidence: tuple[float, float] | list[PackedSplit]
    if choice is not None and spec.loss is not None:
        candidate, evidence = choice.candidate, (choice.gain, choice.error)
    else:
        size = sizes[0] if choice is None else choice.candidate.spec.n_features
        share = settings.share(1 / (1 + len(folds)) if cross_fit and column.order else 1.0)
        candidate = _learn(column, replace(spec, n_features=size), share)
        evidence = _packed_splits(column, sample, folds)
    fit = ColumnFit(candidate, sample.span, evidence)
    if not cross_fit:
        return fit, None
    splits = sample.splits(column.codes, column.table.values, folds)
    suited = [candidate.suit(split.train, settings) for split in splits]
    return fit, encode_rows(candidate, column.codes, folds, suited, settings.generator())
