"""Hard groups of rows with the least gap for one loss: the choice of method."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import (
    Array,
    groups_from_cuts,
    merge_equal_posteriors,
    number_by_first_row,
    number_runs,
    sum_by_group,
)
from ....core.errors import InputError
from ....core.limits import MAX_SOLVER_CELLS, check_size
from ....core.losses import Loss, finite_risks
from ....core.settings import Deadline, Settings
from .actions import action_regrets, best_actions
from .constraints import UNCONSTRAINED, Constraints, Shares
from .line import Line, as_line
from .runs import best_cuts
from .search import Search
from .share_search import ShareSearch

EXHAUSTIVE_ROWS = 12
"""Up to this many distinct posteriors, every partition is considered."""


class Grouped(NamedTuple):
    """Each row's group, the score after each improvement, and whether no groups are better."""

    groups: Array
    history: list[float]
    exact: bool


def best_groups(
    table: Array,
    n_groups: int,
    loss: Loss,
    settings: Settings,
    *,
    ordered: bool = False,
    constraints: Constraints = UNCONSTRAINED,
) -> Grouped:
    """Put the rows of a joint distribution, none of them empty, in at most `n_groups` groups.

    The groups are numbered by their first rows, and the history is of the gap.
    """
    loss = loss._without_offsets()
    base, shares = float(finite_risks(loss, table).sum()), constraints.shares(table)
    settings = settings.share(1.0)  # to tell whether this work is cut short
    if constraints.monotone or shares.least:
        groups, risks, exact = _constrained(
            table, n_groups, loss, shares, constraints.monotone, ordered, settings
        )
        groups = _merge_equal(sum_by_group(table, groups, groups.max() + 1), ordered)[1][groups]
    else:
        groups, risks, exact = _unconstrained(table, n_groups, loss, ordered, settings)
    groups = number_by_first_row(groups)
    final = float(loss.risk(sum_by_group(table, groups, int(groups.max()) + 1)).sum())
    history = [risk for risk in risks[:-1] if risk > final] + [final]
    gaps = [max(risk - base, 0.0) for risk in history]
    return Grouped(groups, gaps, exact and not settings.deadline.cut_short)


def local_search(rows: Array, k: int, loss: Loss, deadline: Deadline) -> Search:
    """The search for unconstrained groups that suits this loss."""
    search = Search
    if loss.structure().entropy:
        from .entropy_search import EntropySearch as search  # Numba is slow to load.

    return search(rows, k, loss, Shares(rows.sum(axis=1)), deadline)


def _merge_equal(table: Array, ordered: bool) -> tuple[Array, Array]:
    """The table with proportional rows added up, or only adjacent ones, and each row's place."""
    rows, places = merge_equal_posteriors(table)
    if ordered and len(rows) < len(table):
        places = number_runs(places)
        rows = sum_by_group(table, places, int(places[-1]) + 1)
    return rows, places


def _unconstrained(table: Array, k: int, loss: Loss, ordered: bool, settings: Settings) -> Grouped:
    # The risk is concave, so some best partition keeps proportional rows together.
    rows, places = _merge_equal(table, ordered)
    if k >= len(rows) or k == 1:
        return Grouped(np.minimum(places, k - 1), [], True)
    _check_size(rows, k)
    line, shares = as_line(rows, loss), Shares(rows.sum(axis=1))
    if ordered or line is not None:
        return Grouped(_runs(rows, k, loss, line, shares, ordered, settings)[places], [], True)
    if (exact := _best_partition(rows, k, loss, shares, settings)) is not None:
        return Grouped(exact[places], [], True)
    if loss._finite is not None:
        groups, is_exact = best_actions(action_regrets(rows, loss._finite), k, settings)
        return Grouped(groups[places], [], is_exact)
    run = local_search(rows, k, loss, settings.deadline).solve(settings)
    return Grouped(run.primal[places], run.history, False)


def _constrained(
    table: Array,
    k: int,
    loss: Loss,
    shares: Shares,
    trend: str | None,
    ordered: bool,
    settings: Settings,
) -> Grouped:
    line, n_seen = as_line(table, loss), int(table.any(axis=0).sum())
    if trend and line is None and n_seen > 1:
        raise InputError(
            f"monotone needs two labels or a numeric target, as {n_seen} labels have no one "
            "rate to rise or fall. Merge the labels into two, or leave out monotone."
        )
    k = shares.most_groups(k)
    if k <= 1 or n_seen == 1:
        return Grouped(np.zeros(len(table), dtype=int), [], True)
    _check_size(table, k)
    if trend and line is not None:
        from .monotone import monotone_groups  # SciPy is slow to load.

        return Grouped(monotone_groups(line, k, shares, trend, settings), [], True)
    if ordered:
        return Grouped(_runs(table, k, loss, line, shares, ordered, settings), [], True)
    if (exact := _best_partition(table, k, loss, shares, settings)) is not None:
        return Grouped(exact, [], True)
    free = _unconstrained(table, k, loss, ordered, settings.share(0.4))
    starts = [number_by_first_row(free.groups)]
    if shares.allow(starts[0]):
        return Grouped(starts[0], [], free.exact)
    if line is not None:
        starts.append(_runs(table, k, loss, line, shares, ordered, settings.share(0.5)))
        table, loss = line.as_table()
    search = ShareSearch(table, k, loss, shares, settings.deadline)
    return Grouped(search.solve_from(starts, settings), [], False)


def _runs(
    rows: Array,
    k: int,
    loss: Loss,
    line: Line | None,
    shares: Shares,
    ordered: bool,
    settings: Settings,
) -> Array:
    """The best runs of adjacent rows. On a line, the best groups are runs in order of mean."""
    order, monotone = np.arange(len(rows)), False
    if line is not None:
        order = order if ordered else line.keys.argsort(kind="stable")
        rows, loss, monotone = line.rows[order], line.loss, _is_monotone(line.keys[order])
    cuts = best_cuts(rows, k, loss, shares.take(order), settings, monotone=monotone)
    return np.asarray(groups_from_cuts(cuts, len(rows))[order.argsort()])


def _check_size(rows: Array, k: int) -> None:
    """A method keeps up to four numbers for each row and group."""
    check_size("The search's state", len(rows), k, 4, limit=MAX_SOLVER_CELLS)


def _is_monotone(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _best_partition(
    rows: Array, n_groups: int, loss: Loss, shares: Shares, settings: Settings
) -> Array | None:
    """Dynamic programming over subsets, as bits of an integer. None if too large, or too late."""
    n = len(rows)
    if n > EXHAUSTIVE_ROWS:
        return None
    members, risks = (np.arange(1 << n)[:, None] >> np.arange(n)) & 1, np.zeros(1 << n)
    step = 1 + loss.batch_cells // rows.shape[1]
    for first in range(1, 1 << n, step):
        if first > 1 and settings.deadline.passed:
            return None
        risks[first : first + step] = loss.risk(members[first : first + step] @ rows)
    risks[1:][members[1:] @ shares.masses < shares.least] = np.inf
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
