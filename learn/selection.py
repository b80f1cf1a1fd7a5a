"""Fitting one column of a sample, with held-out risk to choose what was left open."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.pickles import stored
from ..core.settings import Settings
from ..formats.grouping import Grouping
from .columns import Column
from .cross_fitting import Candidate, Gains, encode_rows, try_out
from .grouping import Recipe, fit_grouping, fit_ordered
from .sample import Fold, Sample, Split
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

_CHOOSING_TIME = 0.6


@stored
class ColumnFit(NamedTuple):
    """A column's grouping, and the evidence for it.

    Attributes:
        span: The range of a numeric target, of which `candidate` knows only fractions.
        evidence: The held-out gain and its standard error; or, as intervals must be cut anew in
            each fold, the counts from which to find them when they are wanted.
    """

    candidate: Candidate
    span: tuple[float, float] | None
    evidence: tuple[float, float] | list[Split]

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

    def gain(self, settings: Settings | None = None) -> tuple[float, float]:
        """The held-out gain per observation over no feature, and its standard error.

        It is in the units of the recipe's loss: nats if there is none, and squared units for a
        numeric target.
        """
        found = self.evidence
        if isinstance(found, list):
            found = _only(try_out([self.candidate], found, settings or Settings())[0])
        unit = 1.0 if self.span is None else (self.span[1] - self.span[0]) ** 2 / 2
        return found[0] * unit, found[1] * unit


def _only(gains: Gains) -> tuple[float, float]:
    return float(gains.values[0]), float(gains.errors()[0])


def _learn(column: Column, recipe: Recipe, settings: Settings) -> Candidate:
    if column.order is None:
        fit = fit_grouping(column.table, recipe, settings)
    else:
        fit = fit_ordered(column.table, column.order, recipe, settings)
    return Candidate(column.table, column.order, recipe, fit.grouping)


class Choice(NamedTuple):
    """The best number of groups for one reading of a column, and what it gains."""

    candidate: Candidate
    gain: float
    error: float


def choose_size(
    column: Column,
    recipe: Recipe,
    sizes: Sequence[int],
    sample: Sample,
    folds: Sequence[Fold],
    settings: Settings,
) -> Choice:
    """The fewest groups that do about as well as any. Log loss stands in for deficiency."""
    recipe = replace(recipe, loss="log" if recipe.loss is None else recipe.loss)
    if column.order is None:
        recipe = replace(recipe, smoothing=recipe.strength(column.table.values))
    candidates, searching = [], settings.share(0.2 if column.order else 0.8)
    for i, size in enumerate(sizes):
        share = searching.share(1 / (len(sizes) - i))
        candidates.append(_learn(column, replace(recipe, n_groups=size), share))
        if size >= len(column.table.values) or (size > 1 and settings.deadline.passed):
            break
    splits = sample.splits(column.codes, column.table.values, folds)
    gains = try_out(candidates, splits, settings)[0]
    best, errors = int(gains.values.argmax()), gains.errors()
    chosen = int(np.argmax(gains.values >= gains.values[best] - _CLOSE * gains.errors(best)))
    if not (gains.values > SIGNIFICANT * errors).any():
        chosen = 0
    return Choice(candidates[chosen], float(gains.values[chosen]), float(errors[chosen]))


def _codes_win(codes: Choice, runs: Choice) -> bool:
    """Intervals are easier to read and place every new number, so codes must be clearly better."""
    lead = codes.gain - max(runs.gain, 0.0)
    return lead > max(_CLOSE * codes.error, _CLEARLY * runs.gain)


def fit_column(
    readings: Sequence[Column],
    recipe: Recipe,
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
    column, recipe, candidate = readings[0], replace(recipe, n_groups=sizes[0]), None
    if len(readings) * len(sizes) > 1:
        choosing, choices = settings.share(_CHOOSING_TIME), []
        for i, reading in enumerate(readings):
            share = choosing.share(1 / (len(readings) - i))
            choices.append(choose_size(reading, recipe, sizes, sample, folds, share))
        best = 0 if len(choices) == 1 or _codes_win(*choices) else 1
        column, candidate = readings[best], choices[best].candidate
    if candidate is None or recipe.loss is None:
        size = sizes[0] if candidate is None else candidate.recipe.n_groups
        share = settings.share(1 / (1 + len(folds)) if cross_fit and column.order else 1.0)
        candidate = _learn(column, replace(recipe, n_groups=size), share)
    splits = sample.splits(column.codes, column.table.values, folds)
    if column.order is not None and not cross_fit:
        return ColumnFit(candidate, sample.span, list(splits)), None
    gains, suited = try_out([candidate], splits, settings)
    fit = ColumnFit(candidate, sample.span, _only(gains))
    if not cross_fit:
        return fit, None
    return fit, encode_rows(candidate, column.codes, folds, suited, settings.generator())
