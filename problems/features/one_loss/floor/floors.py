"""A floor under the gap of every map: the choice of proof."""

from dataclasses import replace

import numpy as np

from .....core.arrays import Array, merge_equal_posteriors
from .....core.settings import Deadline, Settings
from .....solvers.run import Run
from ...results import GapFloor
from ...spec import MapSpec
from ..methods import EXACT, EXHAUSTIVE_ROWS, best_groups
from ..shares import Shares
from .bregman import as_points
from .spaces import Actions
from .work import WorkLimit

_BLOCKS_PER_TIER = 8
_WORK_PER_BLOCK_AND_GROUP = 5e7


def prove_floor(table: Array, spec: MapSpec, run: Run) -> GapFloor:
    """Go on with the run of `best_groups`, from below. Better groups that turn up go to it too.

    The proof has the time that the search leaves, and may use it up without cutting anything short.
    """
    spec = replace(spec, loss=spec.loss._without_offsets())
    settings = replace(run.settings, deadline=Deadline(run.deadline.remaining))
    shares = Shares.of(table, spec.min_share)
    if run.dual != EXACT:
        if spec.ordered or shares.least:
            _lift_constraints(table, spec, shares, run, settings)
        else:
            _bound_all_maps(table, spec, run, settings)
    # A gap is a difference of risks, and its rounding is in proportion to them.
    return GapFloor.of(run, float(np.abs(spec.loss.risk(table)).sum()))


def _lift_constraints(
    table: Array, spec: MapSpec, shares: Shares, run: Run, settings: Settings
) -> None:
    """Lifting them can only lower the least gap."""
    relaxed = MapSpec(shares.most_groups(spec.n_features), spec.loss, prove=True)
    free = best_groups(table, relaxed, settings)
    floor = prove_floor(table, relaxed, free)
    if not spec.ordered and shares.allow(free.primal):
        run.attain(free.upper, free.primal)
    loose = floor.method == EXACT and run.primal is not free.primal
    run.prove(floor.value, "unconstrained" if loose else floor.method)


def _bound_all_maps(table: Array, spec: MapSpec, run: Run, settings: Settings) -> None:
    from .lagrangian import Lagrangian  # Numba and SciPy are slow to load.

    run.prove(0.0, "trivial")
    if not 0 < run.upper < np.inf:
        return
    (rows, places), costs = merge_equal_posteriors(table), spec.loss._finite
    space = as_points(rows, spec.loss) if costs is None else Actions(rows, costs, run.upper)
    if space is None:
        run.prove(_by_blocks(rows, spec, settings), "blocks")
    else:
        Lagrangian(rows, places, spec, space, run, WorkLimit(settings)).prove()


def _by_blocks(rows: Array, spec: MapSpec, settings: Settings) -> float:
    """For any loss: give each block of a few rows its own k groups, and add up the least gaps.

    The heaviest rows go first, and are shuffled so that a block holds unlike ones.
    """
    limit, rng, total = WorkLimit(settings), settings.generator(), 0.0
    strict = replace(limit.settings, tol=0.0)  # takes off every block's rounding
    order, size = np.argsort(-rows.sum(axis=1), kind="stable"), EXHAUSTIVE_ROWS
    for first in range(0, len(rows), size * _BLOCKS_PER_TIER):
        rng.shuffle(order[first : first + size * _BLOCKS_PER_TIER])
    for first in range(0, len(rows), size):
        if spec.n_features >= size or limit.reached:
            break
        total += max(best_groups(rows[order[first : first + size]], spec, strict).lower, 0.0)
        limit.spend(_WORK_PER_BLOCK_AND_GROUP * (spec.n_features + rows.shape[1] / 4))
    return total
