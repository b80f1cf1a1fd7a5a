"""Hard groups of rows with the least gap for one loss: the choice of method."""

import numpy as np

from ...core.arrays import (
    Array,
    groups_from_cuts,
    merge_equal_posteriors,
    number_by_first_row,
    number_runs,
    sum_by_group,
)
from ...core.limits import check_size
from ...core.losses import CostMatrix, Loss, finite_risks
from ...core.settings import Settings
from .actions import action_regrets, best_actions
from .runs import best_cuts
from .search import search_groups

EXHAUSTIVE_ROWS = 12
"""Up to this many distinct posteriors, every partition is considered."""


def best_groups(
    table: Array, n_groups: int, loss: Loss, settings: Settings, *, ordered: bool = False
) -> tuple[Array, list[float]]:
    """Put the rows of a joint distribution, none of them empty, in at most `n_groups` groups.

    Returns each row's group, numbered by first row, and the gap after each improvement.
    """
    base = float(finite_risks(loss, table).sum())
    # The risk is concave, so some best partition keeps proportional rows together.
    rows, places = merge_equal_posteriors(table)
    if ordered:
        places = number_runs(places)
        rows = sum_by_group(table, places, int(places[-1]) + 1)
    risks: list[float] = []
    if n_groups >= len(rows) or n_groups == 1:
        groups = np.minimum(np.arange(len(rows)), n_groups - 1)
    else:
        check_size("The table of rows by groups", len(rows), n_groups)
        odds = _log_odds(rows)
        if ordered or odds is not None:
            # With two labels, the best groups are runs of sorted odds.
            order = np.arange(len(rows)) if ordered or odds is None else odds.argsort(kind="stable")
            monotone = odds is not None and _is_monotone(odds[order])
            cuts = best_cuts(rows[order], n_groups, loss, settings, monotone=monotone)
            groups = groups_from_cuts(cuts, len(rows))[order.argsort()]
        elif len(rows) <= EXHAUSTIVE_ROWS:
            groups = _best_partition(rows, n_groups, loss)
        elif isinstance(loss, CostMatrix):
            groups = best_actions(action_regrets(rows, loss), n_groups, settings)
        else:
            run = search_groups(rows, n_groups, loss, settings)
            groups, risks = run.primal, run.history
    groups = number_by_first_row(groups[places])
    final = float(loss.risk(sum_by_group(table, groups, int(groups.max()) + 1)).sum())
    history = [risk for risk in risks[:-1] if risk > final] + [final]
    return groups, [max(risk - base, 0.0) for risk in history]


def _log_odds(rows: Array) -> Array | None:
    """Each row's log odds, if only two labels occur."""
    seen = np.flatnonzero(rows.any(axis=0))
    if len(seen) != 2:
        return None
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(rows[:, seen[1]]) - np.log(rows[:, seen[0]]))


def _is_monotone(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _best_partition(rows: Array, n_groups: int, loss: Loss) -> Array:
    """Dynamic programming over subsets of rows, which are the bits of an integer."""
    n = len(rows)
    check_size("The table of subsets by labels", 1 << n, rows.shape[1])
    members = (np.arange(1 << n)[:, None] >> np.arange(n)) & 1
    risks = np.append(0.0, loss.risk(members[1:] @ rows))
    # Every pair of disjoint subsets in which `part` holds the highest row of the two.
    parts, rests = [], []
    part = rest = np.zeros(1, dtype=int)
    for bit in 1 << np.arange(n):
        parts.append(part | bit)
        rests.append(rest)
        part, rest = np.r_[part, part | bit, part], np.r_[rest, rest, rest | bit]
    part, rest = np.concatenate(parts), np.concatenate(rests)
    whole, best = part | rest, [risks]
    for _ in range(n_groups - 2):
        best.append(best[-1].copy())
        np.minimum.at(best[-1], whole, risks[part] + best[-2][rest])
    groups, left = np.zeros(n, dtype=int), (1 << n) - 1
    for group in range(n_groups - 1, 0, -1):
        if left:
            pairs = np.flatnonzero(whole == left)
            pair = pairs[np.argmin(risks[part[pairs]] + best[group - 1][rest[pairs]])]
            groups[members[part[pair]] == 1], left = group, rest[pair]
    return groups
