"""Cross-validation of a column's sums, and the number of groups that it favours."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, expect, normalise_rows
from ..core.parallel import parallel_map
from ..core.settings import Settings
from .grouping import Spec, fit_table
from .sums import Split, Sums

AUTO_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16)
"""The numbers of groups that `"auto"` tries."""

SIGNIFICANT = 3.0
"""The standard errors by which a gain is clear. The folds share their training rows, so that under
no dependence the ratio spreads wider than 1."""

CLOSE = 1.5
"""The standard errors by which the simpler choice may fall short of the best, and still be made."""

_LEAST_GIVEN_UP, _MOST_GIVEN_UP = 0.001, 0.05
"""Bounds on that shortfall as a share of the best gain, whatever the size of the sample."""

_COARSE_GIVEN_UP = 0.01
"""The share of a coarse table's observed gain that fewer groups may give up."""

_PATIENCE = 3
"""The choice ends after this many numbers of groups that do no better."""

_ROUNDING = 1e-12


class Forecasts(NamedTuple):
    """What a fold learns: each row's group, or -1 for the prior; and their smoothed counts."""

    groups: Array
    merged: Array


class Paid(NamedTuple):
    """What some forecasts pay in all the folds.

    Attributes:
        cells: The loss in each cell of each fold's test table.
        slopes: For a numeric target, what "high" costs beyond "low", in each row of each fold.
        training: The mean loss on the observations that were learnt from.
        ruled_out: Whether a label occurred for which the forecast, as it stands, pays infinitely.
    """

    cells: Array
    slopes: Array
    training: float
    ruled_out: bool


class Gain(NamedTuple):
    """A fall in the mean loss on held-out observations, and its standard error."""

    value: float
    error: float

    @property
    def is_clear(self) -> bool:
        return self.value > SIGNIFICANT * self.error


class Trials:
    """Groupings that each fold learns from the other folds alone, and what they pay on it.

    Attributes:
        blind: What no feature pays.
        paid: What each number of groups pays that has been tried.
    """

    def __init__(self, sums: Sums, spec: Spec) -> None:
        self.sums, self.spec, self._loss = sums, spec, spec.scorer(sums)
        self.weights = np.concatenate([split.test for split in sums.splits])
        self.folds = [_training_fold(sums, spec, split) for split in sums.splits]
        nothing = np.full(len(sums.table.values), -1), sums.table.values[:0]
        self.blind = self.pay([Forecasts(*nothing)] * len(self.folds))
        self.paid: dict[int, Paid] = {1: self.blind}

    def run(
        self, sizes: Sequence[int], settings: Settings, *, to_the_end: bool = False
    ) -> list[int]:
        """Try these increasing numbers of groups while they help and there is time. Give those."""
        tried: list[int] = []
        for size in sizes:
            if size not in self.paid:
                if tried and settings.deadline.passed:
                    break
                share = settings.share(1 / (len(sizes) - len(tried)))
                task, n_folds = partial(_learn, size), len(self.folds)
                learnt = parallel_map(
                    task, self.folds, share, "folds", at_least=n_folds, divide_time=True
                )
                self.paid[size] = self.pay(learnt)
            tried.append(size)
            if not to_the_end and self._is_enough(tried):
                break
        return tried

    def _is_enough(self, tried: Sequence[int]) -> bool:
        best = int(np.argmax([self.gain(size).value for size in tried]))
        return tried[-1] >= len(self.sums.table.values) or best < len(tried) - _PATIENCE

    def choose(self, tried: Sequence[int]) -> int:
        """The fewest groups that do about as well as any; one, unless the column bears on y."""
        ends = (n for n in range(1, len(tried)) if self._is_enough(tried[:n]))
        gains = {size: self.gain(size) for size in tried[: next(ends, None)] if size > 1}
        if not gains:
            return tried[0]
        if self.sums.is_coarse:  # folds are too noisy to tell which of so few rates differ
            kept = {size: self.blind.training - self.paid[size].training for size in gains}
            most = max(kept.values())
            return next(k for k in kept if most - kept[k] <= _COARSE_GIVEN_UP * abs(most))
        best = max(gains, key=lambda size: gains[size].value)
        value, error = gains[best]
        if not (gains[best].is_clear or (self.sums.dependent and value > -CLOSE * error)):
            return tried[0]

        def is_close(size: int) -> bool:
            lead, error = self.lead(self.paid[best], self.paid[size])
            least, most = _LEAST_GIVEN_UP * abs(value), _MOST_GIVEN_UP * abs(value)
            return bool(lead <= np.clip(CLOSE * error, least, most))

        return next(filter(is_close, gains))

    def gain(self, size: int) -> Gain:
        """What this many groups gain over no feature."""
        return self.lead(self.paid[size], self.blind)

    def lead(self, one: Paid, other: Paid) -> Gain:
        """How much less one pays than another."""
        total = self.weights.sum() or 1.0
        savings = difference(other.cells, one.cells)
        savings[np.isinf(savings)] = 0.0
        mean, square = self.weights @ savings / total, self.weights @ savings**2 / total
        if self.sums.target.family:  # a number saves a mixture of what "low" and "high" do
            overlaps = np.concatenate([split.overlap for split in self.sums.splits])
            square -= overlaps @ difference(other.slopes, one.slopes) ** 2 / total
        variance = 0.0 if self.sums.exact else max(square - mean**2, 0.0) / total
        return Gain(float(mean), float(np.sqrt(variance)))

    def risk(self, paid: Paid) -> float:
        """The mean loss on held-out observations."""
        mean = expect(self.weights, paid.cells) / self.weights.sum()
        return np.inf if paid.ruled_out else float(mean)

    def pay(self, learnt: Sequence[Forecasts]) -> Paid:
        """Score what each fold has learnt.

        Each group gets half an observation of the prior, so that one surprise cannot decide a
        comparison. A label that only the test rows have gets half an observation in all.
        """
        cells, slopes, training, ruled_out = [], [], [], False
        half, prior = 0.0 if self.sums.exact else 0.5, self.sums.prior
        tables = (fold.table.values for fold, _ in self.folds)
        for split, train, (groups, merged) in zip(self.sums.splits, tables, learnt, strict=True):
            own = normalise_rows(train.sum(axis=0), prior)
            new = half * ((own == 0) & (prior > 0)) / max(train.sum(), 1.0)
            costs, plain = (
                self._loss.costs(normalise_rows(normalise_rows(np.vstack([rows, own]), own) + new))
                for rows in (merged + half * own, merged)
            )
            x, y = np.divmod(split.cells, len(prior))
            cells.append(costs[groups[x], y])
            slopes.append(difference(costs[:, -1], costs[:, 0])[groups])
            training.append(expect(train, plain[groups]).sum() / (train.sum() or 1.0))
            ruled_out |= bool(np.isinf(plain[groups[x], y])[split.test > 0].any())
        mean = float(np.mean(training))
        return Paid(np.concatenate(cells), np.concatenate(slopes), mean, ruled_out)


def _training_fold(sums: Sums, spec: Spec, split: Split) -> tuple[Sums, Spec]:
    """What a fold learns from, and how. Categories are smoothed alike for any number of groups."""
    fold = sums.training(split)
    if sums.order is None and fold.table.values.any():
        spec = replace(spec, smoothing=spec.strength(fold, fold.table.values))
    return fold, spec


def _learn(n_groups: int, fold: tuple[Sums, Spec], settings: Settings) -> Forecasts:
    sums, spec = fold
    counts = sums.table.values
    if not counts.any():
        return Forecasts(np.full(len(counts), -1), counts[:0])
    grouping = fit_table(sums, spec.for_folds(n_groups), replace(settings, progress=False)).grouping
    merged = grouping.posteriors * grouping.masses[:, None] * counts.sum()
    return Forecasts(grouping._known_groups, merged)


def difference(first: Array, second: Array) -> Array:
    """Equal losses differ by nothing, even if they are infinite or were rounded differently."""
    differ = ~np.isclose(first, second, rtol=_ROUNDING, atol=0)
    return np.subtract(first, second, out=np.zeros(differ.shape), where=differ)
