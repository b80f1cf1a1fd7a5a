"""Groups for a cost matrix. Each group takes one action, so the search is over sets of actions.

Moving one row seldom changes a group's action, and a search over rows stalls on those plateaus.
Once the actions are chosen, every row simply goes to the one that suits it best.
"""

import itertools
import math
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from ....core.arrays import Array, one_hot
from ....core.limits import check_size
from ....core.losses import CostMatrix
from ....core.settings import Deadline, Settings
from ....solvers.run import Run
from ....solvers.search.seeding import best_restart, k_means_plus_plus

EXHAUSTIVE_WORK = 100_000_000
"""Every set of actions is tried if that reads no more than this many regrets."""

RESTARTS = 16

_BLOCK_CELLS = 100_000


def action_regrets(rows: Array, loss: CostMatrix) -> Array:
    """Each row's weighted regret for each action, `[action, x]`, finite and at most 1."""
    check_size("The table of rows by actions", len(rows), loss.n_actions)
    regrets, finite = np.empty((loss.n_actions, len(rows))), 0.0
    for part, costs in loss.expected_by_blocks(rows):
        block = regrets[:, part]
        block[:] = costs.T
        block -= block.min(axis=0)
        finite += block.max(axis=0, where=block < np.inf, initial=0.0).sum()
    # A regret above a whole solution's is never chosen, so capping it there changes nothing.
    cap = 2 * min(finite, regrets.sum(axis=1).min())
    if cap == 0:
        return np.asarray(np.sign(regrets, out=regrets))
    return np.asarray(np.divide(np.minimum(regrets, cap, out=regrets), cap, out=regrets))


def _blocks(regrets: Array, deadline: Deadline) -> Iterator[Array]:
    """The actions in blocks that fit the cache: the first, and others while there is time."""
    step = 1 + _BLOCK_CELLS // regrets.shape[1]
    for first in range(0, len(regrets), step):
        if first and deadline.passed:
            return
        yield regrets[first : first + step]


def best_action_runs(regrets: Array, n_groups: int, deadline: Deadline) -> Array:
    """The cuts between the best runs, in time proportional to rows x actions x groups."""
    totals = np.pad(np.cumsum(regrets, axis=1), ((0, 0), (1, 0)))
    best = [totals.min(axis=0)]
    while len(best) < n_groups and best[-1][-1] > 0 and not deadline.passed:
        layers = (
            (block + np.minimum.accumulate(best[-1] - block, axis=1)).min(axis=0)
            for block in _blocks(totals, deadline)
        )
        best.append(reduce(np.minimum, layers, best[-1]))
    cuts = [regrets.shape[1]]
    for earlier in best[-2::-1]:
        stop = cuts[-1] + 1
        last_run = (totals[:, stop - 1, None] - totals[:, :stop]).min(axis=0)
        cuts.append(int((earlier[:stop] + last_run).argmin()))
    starts: Array = np.unique([0, *cuts[1:]])
    starts = starts[starts < regrets.shape[1]]
    total = np.add.reduceat(regrets, starts, axis=1).min(axis=0).sum()
    # Regrets far above a solution's swamp the cumulative sums, and are never chosen.
    if 0 < total < 1e-6 * regrets.max() and not deadline.passed:
        finer = best_action_runs(np.minimum(regrets, 2 * total), n_groups, deadline)
        if not deadline.cut_short:
            return finer
    return np.asarray(starts[1:])


def best_actions(regrets: Array, n_groups: int, settings: Settings) -> tuple[Array, bool]:
    """The groups of the best `n_groups` actions, and whether the method is exact or local."""
    # In blocks, as argmin would otherwise transpose the whole table.
    blocks = np.array_split(regrets, min(1 + regrets.size // _BLOCK_CELLS, len(regrets.T)), axis=1)
    favourites = np.concatenate([block.argmin(axis=0) for block in blocks])
    if len(np.unique(favourites)) <= n_groups:
        return favourites, True
    work = math.comb(len(regrets), n_groups) * n_groups * (regrets.shape[1] + 50)
    if exact := n_groups == 1 or work <= EXHAUSTIVE_WORK:
        run = _try_all(regrets, n_groups, Run(settings))
    else:
        run = best_restart(partial(_swap_search, regrets, favourites, n_groups), RESTARTS, settings)
    return regrets[run.primal].argmin(axis=0), exact


def _try_all(regrets: Array, n_groups: int, run: Run) -> Run:
    sets = itertools.combinations(range(len(regrets)), n_groups)
    batch_size = 1 + 1_000_000 // (n_groups * regrets.shape[1])
    while batch := list(itertools.islice(sets, batch_size)):
        if run.history and run.deadline.passed:
            break
        totals = regrets[np.array(batch)].min(axis=1).sum(axis=1)
        run.attain(totals.min(), np.array(batch[totals.argmin()]))
    return run


def _swap_search(regrets: Array, favourites: Array, k: int, index: int, settings: Settings) -> Run:
    """Swap actions, starting from the favourites of unlike rows."""

    def nearest(seeds: Array) -> tuple[Array, Array]:
        return regrets[favourites[seeds]].argmin(axis=1), regrets[favourites[seeds]].min(axis=1)

    rng = settings.generator(index)
    seeds = k_means_plus_plus(nearest, regrets.mean(axis=0)[None], k, rng, Deadline())[0]
    return swap_actions(regrets, favourites[seeds[0]], settings)


def swap_actions(regrets: Array, chosen: Array, settings: Settings) -> Run:
    """Make the best swap of one of the chosen actions for another, until none helps."""
    run, chosen, k = Run(settings), chosen.copy(), len(chosen)
    # Rounding can leave a total just under 0, which must not count as a gain over itself.
    while (total := max(regrets[chosen].min(axis=0).sum(), 0.0)) < run.upper * (1 - 1e-12):
        run.attain(total, chosen.copy())
        if run.deadline.passed:
            break
        least, second = np.partition(regrets[chosen], 1, axis=0)[:2]
        owners, swaps = one_hot(regrets[chosen].argmin(axis=0), k), []
        for block in _blocks(regrets, run.deadline):
            with_new = np.minimum(block, least)
            orphaned = (np.minimum(block, second) - with_new) @ owners
            swaps.append(with_new.sum(axis=1)[:, None] + orphaned)
        action, place = divmod(int(np.vstack(swaps).argmin()), k)
        chosen[place] = action
    return run
