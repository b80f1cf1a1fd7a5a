"""The output for each training row, as it would be had the row's fold been left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array, expected_costs, normalise_rows, sum_by_group
from ..core.settings import Settings
from ..formats.grouper import Output
from ..formats.grouping import Grouping
from .fitting import ColumnFit, in_own_terms
from .grouping import fit_table
from .sample import Fold, Sample
from .sums import Sums, split_table

WELL_KNOWN = 100
"""In a category with this many observations, one row's label has no sway over the group."""

LEAST_KEPT = 0.25
"""Cross-fitting leaves each group at least this share of its number of rows."""

_TIE = 1e-3
"""Two groups suit a category alike if they differ by this share of its gain over no feature."""

_BLOCK_CELLS = 1_000_000


def cross_fit(
    whole: ColumnFit,
    codes: Array,
    sample: Sample,
    folds: Sequence[Fold],
    output: str,
    settings: Settings,
) -> Array:
    """`[row, name]`, given each row's value. A row in no fold is like one of an unseen category.

    Posteriors and weights of evidence are those of the fold's own groups. A group's number must
    mean the same in every fold, so it is that of the whole fit's group that best suits the row.
    """
    rows, final = whole.places[codes], Output.of(whole.grouping, output)
    if whole.spec.choices and whole.sums.is_coarse:  # folds would add more noise than they remove
        return final.emit(whole.grouping.groups[rows])
    found, varies = final.emit(np.full(len(rows), -1)), len(whole.grouping.masses) > 1
    splits = split_table(whole.sums.table, rows, sample, folds)
    for i, (fold, split) in enumerate(zip(folds, splits, strict=True) if varies else ()):
        train = whole.sums.training(split)
        if not train.table.values.any():
            continue
        share, own = settings.share(1 / (len(folds) - i)), rows[fold.rows]
        if final.values is not None:
            grouping = in_own_terms(_refit(whole, train, share), train.target)
            found[fold.rows] = Output.of(grouping, output).emit(grouping._known_groups[own])
        elif train.order is None:
            found[fold.rows, 0] = _reassign(whole, train.table.values)[own]
        else:
            found[fold.rows, 0] = _match_runs(whole, train, share)[own]
    if final.values is None:
        _refill(found[:, 0], whole.fit.grouping, rows, settings.generator())
    return found


def _refit(whole: ColumnFit, train: Sums, settings: Settings) -> Grouping:
    spec = whole.spec.for_folds(whole.spec.n_features)
    return fit_table(train, spec, replace(settings, progress=False)).grouping


def _match_runs(whole: ColumnFit, train: Sums, settings: Settings) -> Array:
    """For each bin, the best group among those that its run in the fold overlaps."""
    own, grouping = _refit(whole, train, settings), whole.fit.grouping
    overlaps = np.zeros((len(own.masses), len(grouping.masses)), dtype=bool)
    overlaps[own.groups, grouping.groups] = True
    costs = whole.costs(np.vstack([grouping.posteriors, train.prior])).T
    risks = expected_costs(own.posteriors, costs)
    risks[:, :-1][~overlaps] = np.inf
    return _best_or_own(risks[own.groups], grouping.groups)


def _reassign(whole: ColumnFit, train: Array) -> Array:
    """The group whose Bayes act does best against each category's smoothed counts."""
    grouping, counts, prior = whole.fit.grouping, whole.sums.table.values, whole.sums.prior
    own, sizes, k = grouping.groups, train.sum(axis=1), len(grouping.masses)
    rates, part = (normalise_rows(n + grouping.smoothing * prior, prior) for n in (counts, train))
    centres = normalise_rows(sum_by_group(rates * counts.sum(1)[:, None], own, k), prior)
    costs = whole.costs(np.vstack([centres, prior])).T
    groups, seen = np.full(len(own), grouping.fallback), np.flatnonzero(sizes)
    for rows in np.array_split(seen, 1 + len(seen) * k // _BLOCK_CELLS):
        groups[rows] = _best_or_own(expected_costs(part[rows], costs), own[rows])
        # Under a constraint or the deficiency, a category's group need not be its nearest.
        known = rows[(sizes[rows] >= WELL_KNOWN) | whole.sums.exact]
        steady = known[groups[known] == expected_costs(rates[known], costs[:, :-1]).argmin(axis=1)]
        groups[steady] = own[steady]
    return groups


def _best_or_own(risks: Array, own: Array) -> Array:
    """Each row's group of least risk, or its own in a near tie. The last column is the prior's."""
    rows, best, blind = np.arange(len(own)), risks[:, :-1].argmin(axis=1), risks[:, -1]
    least = risks[rows, best]
    tied = least * (1 - _TIE) + np.maximum(blind, least) * _TIE
    return np.where(risks[rows, own] <= np.maximum(tied, least), own, best)


def _refill(groups: Array, grouping: Grouping, rows: Array, rng: np.random.Generator) -> None:
    """Move rows, in place, so that a later step meets every group that `transform` can give.

    A group that the folds have nearly emptied, as they do one that was fitted to noise, takes
    random rows from those like it.
    """
    k = len(grouping.masses)
    quotas = np.ceil(LEAST_KEPT * np.bincount(grouping.groups[rows], minlength=k)).astype(int)
    spare = np.bincount(groups, minlength=k) - quotas
    for group in np.flatnonzero(spare < 0):
        distances = np.abs(np.arange(k) - group)
        if grouping.in_order is None:
            distances = np.abs(grouping.posteriors - grouping.posteriors[group]).sum(axis=1)
        for donor in distances.argsort(kind="stable"):
            if (count := min(spare[donor], -spare[group])) > 0:
                groups[rng.choice(np.flatnonzero(groups == donor), count, replace=False)] = group
                spare[[donor, group]] += -count, count
