"""A grouping as it would be without a fold: the fold's groups, and the gain on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, expected_costs, normalise_rows, sum_by_group
from ..core.inputs import Counts
from ..core.settings import Settings
from ..formats.grouping import Grouping
from .grouping import Spec, fit_grouping, fit_ordered
from .ordering import Order
from .sample import Fold, PackedSplit

WELL_KNOWN = 100
"""In a category with this many observations, one row's label has no sway over the group."""

LEAST_KEPT = 0.25
"""Cross-fitting leaves each group at least this share of its number of rows."""

_TIE = 1e-3
"""Two groups suit a category alike if they differ by this share of its gain over no feature."""

_BLOCK_CELLS = 1_000_000


class Refit(NamedTuple):
    """What a fold learns: each category's group, and the groups' forecasts."""

    groups: Array
    forecasts: Array


class Candidate(NamedTuple):
    """A grouping of a whole table, with what it takes to learn it again from a part."""

    table: Counts
    order: Order | None
    spec: Spec
    grouping: Grouping

    @property
    def prior(self) -> Array:
        return normalise_rows(self.table.values.sum(axis=0))

    @property
    def is_free(self) -> bool:
        """Whether the groups lie on no line, as intervals and the rates of two labels do.

        Such groups can follow the noise of every row. A fold that started from them would know
        something of its own labels, so it must search anew to be scored.
        """
        return self.order is None and self.table.values.shape[1] > 2

    @property
    def least_gain(self) -> float:
        """The gain that knowing one observation's label would bring. Less is no help.

        Groups that smoothing has flattened gain next to nothing, but with as small an error.
        """
        total, prior = float(self.table.values.sum()), self.prior
        if self.spec.variance is not None:
            return 2 * self.spec.variance / total
        loss, seen = self.spec.scorer(self.table), prior > 0
        certain = prior[seen] @ loss.certain_risks(len(prior))[seen]
        worth = float(loss.risk(prior[None])[0] - certain)
        return worth / total if np.isfinite(worth) else 0.0  # a user's loss may be unbounded below

    def costs(self, posteriors: Array) -> Array:
        """The loss of acting on each posterior, `[..., y]`. No label is quite ruled out."""
        prior = self.prior
        loss = self.spec.scorer(self.table)
        return loss.costs(posteriors + 1e-9 * (prior - posteriors))

    def refit_folds(self, splits: Sequence[PackedSplit], settings: Settings) -> list[Refit]:
        """Learn from each fold's training rows alone. The folds share the time."""
        counts = self.table.values
        return [
            self._refit(split.unpack(counts).train, settings.share(1 / (len(splits) - i)))
            for i, split in enumerate(splits)
        ]

    def _refit(self, train: Array, settings: Settings) -> Refit:
        grouping, sizes = self.grouping, train.sum(axis=1)
        prior = normalise_rows(train.sum(axis=0), self.prior)
        if len(grouping.masses) == 1 or not sizes.any():
            return Refit(np.zeros(len(train), int), prior[None])
        if self.order is None:
            groups = self._search(train, settings).groups if self.is_free else self._reassign(train)
            rows = normalise_rows(train + grouping.smoothing * prior) * sizes[:, None]
            merged = sum_by_group(rows, groups, max(len(grouping.masses), groups.max() + 1))
        else:
            own = self._search(train, settings)
            groups, merged = own.groups, own.posteriors * own.masses[:, None] * sizes.sum()
        return Refit(groups, normalise_rows(merged + prior / 2))

    def suit(self, train: Array, settings: Settings) -> Array:
        """For each category, the group of the whole fit that best suits what `train` says of it."""
        grouping = self.grouping
        if len(grouping.masses) == 1 or not train.any():
            return np.full(len(train), grouping.fallback)
        if self.order is None:
            return self._reassign(train)
        own, prior = self._search(train, settings), normalise_rows(train.sum(axis=0))
        # Only among the intervals that it overlaps, so that a group stays a range.
        overlaps = np.zeros((len(own.masses), len(grouping.masses)), dtype=bool)
        overlaps[own.groups, grouping.groups] = True
        costs = self.costs(np.vstack([grouping.posteriors, prior])).T
        risks = expected_costs(own.posteriors, costs)
        risks[:, :-1][~overlaps] = np.inf
        return _best_or_own(risks[own.groups], grouping.groups)

    def _search(self, train: Array, settings: Settings) -> Grouping:
        """The groups of `train` alone. For categories, log loss stands in for deficiency."""
        table, quiet = self.table._replace(values=train), replace(settings, progress=False)
        if self.order is not None:
            return fit_ordered(table, self.order, self.spec, quiet).grouping
        loss = "log" if self.spec.loss is None else self.spec.loss
        spec = replace(self.spec, loss=loss, smoothing=self.grouping.smoothing)
        return fit_grouping(table, spec, quiet).grouping

    def _reassign(self, train: Array) -> Array:
        """The group whose Bayes act does best against each category's smoothed counts."""
        counts, own, prior = self.table.values, self.grouping.groups, self.prior
        whole, part = (
            normalise_rows(rows + self.grouping.smoothing * prior, prior)
            for rows in (counts, train)
        )
        sizes, k = train.sum(axis=1), len(self.grouping.masses)
        centres = normalise_rows(sum_by_group(whole * counts.sum(1)[:, None], own, k), prior)
        costs = self.costs(np.vstack([centres, prior])).T
        groups = np.full(len(own), self.grouping.fallback)
        seen = np.flatnonzero(sizes)
        for rows in np.array_split(seen, 1 + len(seen) * k // _BLOCK_CELLS):
            groups[rows] = _best_or_own(expected_costs(part[rows], costs), own[rows])
            # Under a constraint or the deficiency, a category's group need not be its nearest.
            known = rows[sizes[rows] >= WELL_KNOWN]
            steady = known[
                groups[known] == expected_costs(whole[known], costs[:, :-1]).argmin(axis=1)
            ]
            groups[steady] = own[steady]
        return groups


def _best_or_own(risks: Array, own: Array) -> Array:
    """Each row's group of least risk, or its own in a near tie. The last column is the prior's."""
    rows, best, blind = np.arange(len(own)), risks[:, :-1].argmin(axis=1), risks[:, -1]
    least = risks[rows, best]
    tied = least * (1 - _TIE) + np.maximum(blind, least) * _TIE
    return np.where(risks[rows, own] <= np.maximum(tied, least), own, best)


class Gains(NamedTuple):
    """Each candidate's held-out gain per observation over no feature, and their covariance."""

    values: Array
    covariance: Array

    def errors(self, reference: int | None = None) -> Array:
        """The standard error of each gain, or of its difference from that of one candidate."""
        variances = self.covariance.diagonal()
        if reference is not None:
            variances = variances + variances[reference] - 2 * self.covariance[reference]
        return np.asarray(np.sqrt(np.maximum(variances, 0.0)))


def try_out(
    judge: Candidate, refits: Sequence[Sequence[Refit]], splits: Sequence[PackedSplit]
) -> Gains:
    """Score groupings of the judge's table by its loss, given their refits `[grouping][fold]`."""
    total, sums, products = 0.0, np.zeros(len(refits)), np.zeros((len(refits),) * 2)
    for split, *learnt in zip(splits, *refits, strict=True):
        train, test, overlap = split.unpack(judge.table.values)
        x, y = test.nonzero()
        # A label that only the test rows have must surprise this forecast and the groups' alike.
        blind = judge.costs(normalise_rows(train.sum(axis=0), judge.prior)[None])
        gains, slopes = [], []
        for groups, forecasts in learnt:
            with np.errstate(invalid="ignore"):  # a label that neither forecast allows
                saved = np.nan_to_num(blind - judge.costs(forecasts), posinf=0.0, neginf=0.0)
            saved *= len(forecasts) > 1
            gains.append(saved[groups[x], y])
            slopes.append((saved[:, -1] - saved[:, 0])[groups])
        total += test.sum()
        sums += np.dot(gains, test[x, y])
        products += np.dot(gains * test[x, y], np.transpose(gains))
        if overlap is not None:  # a number gains a mixture of the gains of "low" and "high"
            products -= np.dot(slopes * overlap, np.transpose(slopes))
    total = total or 1.0
    means = sums / total
    return Gains(means, (products / total - np.outer(means, means)) / total)


def encode_rows(
    candidate: Candidate,
    codes: Array,
    folds: Sequence[Fold],
    suited: Sequence[Array],
    rng: np.random.Generator,
) -> Array:
    """Each row's group as its fold has it. A row in no fold is like one of an unseen category.

    A later step must meet every group that `transform` can give. So a group that the folds have
    nearly emptied, as they do one that was fitted to noise, takes random rows from those like it.
    """
    grouping, k = candidate.grouping, len(candidate.grouping.masses)
    groups = np.full(len(codes), grouping.fallback)
    for fold, by_category in zip(folds, suited, strict=True):
        groups[fold.rows] = by_category[codes[fold.rows]]
    quotas = np.ceil(LEAST_KEPT * np.bincount(grouping.groups[codes], minlength=k)).astype(int)
    spare = np.bincount(groups, minlength=k) - quotas
    for group in np.flatnonzero(spare < 0):
        distances = np.abs(np.arange(k) - group)
        if candidate.order is None:
            distances = np.abs(grouping.posteriors - grouping.posteriors[group]).sum(axis=1)
        for donor in distances.argsort(kind="stable"):
            if (count := min(spare[donor], -spare[group])) > 0:
                groups[rng.choice(np.flatnonzero(groups == donor), count, replace=False)] = group
                spare[[donor, group]] += -count, count
    return groups
