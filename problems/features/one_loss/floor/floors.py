"""Groups with a floor under the gap of every other map: the choice of proof."""

import math
from dataclasses import replace

import numpy as np

from .....core.arrays import (
    EPS,
    Array,
    expect,
    merge_equal_posteriors,
    merge_rows,
    normalise_rows,
    number_by_first_row,
)
from .....core.losses import Loss
from .....core.settings import DEFAULT_TOL, Deadline, Settings
from ..constraints import UNCONSTRAINED, Constraints
from ..methods import EXHAUSTIVE_ROWS, Grouped, best_groups
from .effort import Effort
from .results import GapFloor

_RISK_ROUNDING = 64 * EPS

_BLOCKS_PER_TIER = 8
_WORK_PER_BLOCK_AND_GROUP = 5e7


def proved_groups(
    table: Array,
    k: int,
    loss: Loss,
    settings: Settings,
    *,
    ordered: bool = False,
    constraints: Constraints = UNCONSTRAINED,
) -> tuple[Grouped, GapFloor]:
    """`best_groups`, improved by the proof if it can be, and a floor for the maps asked for.

    The proof has the time that the search leaves, and may use it up without cutting anything short.
    """
    loss = loss._without_offsets()
    found = best_groups(table, k, loss, settings, ordered=ordered, constraints=constraints)
    gap, shares = found.history[-1], constraints.shares(table)
    if found.exact:
        return found, GapFloor(_exact_floor(table, found, loss, settings.tol), "exact")
    settings = replace(settings, deadline=Deadline(settings.deadline.remaining))
    if not (ordered or shares.least):
        return _prove(table, k, loss, found, settings)
    # Lifting the constraints can only lower the least gap.
    free, floor = proved_groups(table, shares.most_groups(k), loss, settings)
    if not ordered and shares.allow(free.groups) and free.history[-1] < gap:
        found = Grouped(free.groups, [*found.history, free.history[-1]], free.exact)
    method = "unconstrained" if floor.method == "exact" and not found.exact else floor.method
    return found, GapFloor(min(floor.value, found.history[-1]), method)


def _exact_floor(table: Array, best: Grouped, loss: Loss, tol: float) -> float:
    """The least gap, less its rounding error if that passes `tol`: it is a difference of risks."""
    gap, merged = best.history[-1], merge_rows(table, best.groups)
    if math.isinf(gap):
        return gap
    terms = expect(merged, np.abs(loss.costs(normalise_rows(merged)))), np.abs(loss.risk(table))
    error = _RISK_ROUNDING * sum(float(part.sum()) for part in terms)
    return gap if error <= min(tol, DEFAULT_TOL) * gap else max(gap - error, 0.0)


def _prove(
    table: Array, k: int, loss: Loss, found: Grouped, settings: Settings
) -> tuple[Grouped, GapFloor]:
    # Numba and SciPy are slow to load, and an exact search needs neither.
    from .bregman import as_points
    from .lagrangian import Lagrangian
    from .spaces import Actions

    gap, (rows, places) = found.history[-1], merge_equal_posteriors(table)
    if not 0 < gap < math.inf:
        return found, GapFloor(0.0, "trivial")
    if loss._finite is not None:
        proof = Lagrangian(rows, k, loss, Actions(rows, loss._finite, gap), gap, settings)
    elif (points := as_points(rows, loss)) is not None:
        proof = Lagrangian(rows, k, loss, *points, settings)
    else:
        floor = min(_by_blocks(rows, k, loss, settings), gap)
        return found, GapFloor(floor, "blocks" if floor else "trivial")
    groups = np.empty(len(rows), dtype=int)
    groups[places] = found.groups
    better, floor_found = proof.prove(found._replace(groups=groups))
    if better.history[-1] < gap:
        found = better._replace(groups=number_by_first_row(better.groups[places]))
    return found, floor_found


def _by_blocks(rows: Array, k: int, loss: Loss, settings: Settings) -> float:
    """For any loss: give each block of a few rows its own k groups, and add up the least gaps.

    The heaviest rows go first, and are shuffled so that a block holds unlike ones.
    """
    effort, rng, total = Effort(settings), settings.generator(), 0.0
    quiet = replace(settings, progress=False)
    order, size = np.argsort(-rows.sum(axis=1), kind="stable"), EXHAUSTIVE_ROWS
    for first in range(0, len(rows), size * _BLOCKS_PER_TIER):
        rng.shuffle(order[first : first + size * _BLOCKS_PER_TIER])
    for first in range(0, len(rows), size):
        if k >= size or effort.spent:
            break
        block = rows[order[first : first + size]]
        found = best_groups(block, k, loss, quiet)
        total += _exact_floor(block, found, loss, 0.0) if found.exact else 0.0
        effort.spend(_WORK_PER_BLOCK_AND_GROUP * (k + rows.shape[1] / 4))
    return total
