"""Groups for a cost matrix. Each group takes one action, so the search is over sets of actions.

Moving one row seldom changes a group's action, and a search over rows stalls on those plateaus.
Once the actions are chosen, every row simply goes to the one that suits it best.
"""

import itertools
import math

import numpy as np

from ..core.arrays import Array
from ..core.losses import CostMatrix
from ..core.settings import Deadline
from .grouping_search import run_restarts

EXHAUSTIVE_WORK = 100_000_000
"""Every set of actions is tried if that reads no more than this many regrets."""

RESTARTS = 16


def action_regrets(rows: Array, loss: CostMatrix) -> Array:
    """Each row's weighted regret for each action, `[action, x]`, finite and at most 1."""
    regrets = np.ascontiguousarray(loss.expected(rows).T)
    regrets -= regrets.min(axis=0)
    # A regret above a whole solution's is never chosen, so capping it there changes nothing.
    finite = np.where(np.isinf(regrets), 0.0, regrets).max(axis=0).sum()
    cap = 2 * min(finite, regrets.sum(axis=1).min())
    return np.asarray(np.minimum(regrets, cap) / cap if cap > 0 else np.sign(regrets))


def best_action_runs(regrets: Array, n_groups: int, deadline: Deadline) -> tuple[Array, bool]:
    """The cuts between the best runs, in time proportional to rows x actions x groups."""
    totals = np.pad(np.cumsum(regrets, axis=1), ((0, 0), (1, 0)))
    best = [totals.min(axis=0)]
    while len(best) < n_groups and best[-1][-1] > 0 and not deadline.passed:
        best.append((totals + np.minimum.accumulate(best[-1] - totals, axis=1)).min(axis=0))
    finished = len(best) == n_groups or best[-1][-1] <= 0
    cuts = [regrets.shape[1]]
    for earlier in best[-2::-1]:
        stop = cuts[-1] + 1
        last_run = (totals[:, stop - 1, None] - totals[:, :stop]).min(axis=0)
        cuts.append(int((earlier[:stop] + last_run).argmin()))
    return np.array(cuts[:0:-1], dtype=int), bool(finished)


def best_actions(
    regrets: Array,
    n_groups: int,
    rng: np.random.Generator,
    deadline: Deadline,
    n_jobs: int | None,
    progress: bool,
) -> tuple[Array, bool]:
    """The groups of the best `n_groups` actions: exact if there are few sets, else by swaps."""
    favourites = regrets.argmin(axis=0)
    if len(np.unique(favourites)) <= n_groups:
        return favourites, True
    if math.comb(len(regrets), n_groups) * n_groups * (regrets.shape[1] + 50) <= EXHAUSTIVE_WORK:
        chosen, finished = _try_all(regrets, n_groups, deadline)
    else:
        chosen, _, finished = run_restarts(
            _swap_search, (regrets, n_groups), RESTARTS, rng, deadline, n_jobs, progress
        )
    return regrets[chosen].argmin(axis=0), finished


def _try_all(regrets: Array, n_groups: int, deadline: Deadline) -> tuple[Array, bool]:
    sets = itertools.combinations(range(len(regrets)), n_groups)
    batch_size = 1 + 1_000_000 // (n_groups * regrets.shape[1])
    least, chosen = np.inf, np.arange(0)
    while batch := list(itertools.islice(sets, batch_size)):
        if len(chosen) and deadline.passed:
            return chosen, False
        totals = regrets[np.array(batch)].min(axis=1).sum(axis=1)
        if totals.min() < least:
            least, chosen = totals.min(), np.array(batch[totals.argmin()])
    return chosen, True


def _swap_search(
    regrets: Array, n_groups: int, rng: np.random.Generator, deadline: Deadline
) -> tuple[Array, list[float], bool]:
    """Draw actions in proportion to what they save, then make the best swap until none helps."""
    chosen = np.full(n_groups, rng.integers(len(regrets)))
    nearest = regrets[chosen[0]]
    for place in range(1, n_groups):
        savings = np.maximum(nearest - regrets, 0.0).sum(axis=1)
        if not savings.any() or deadline.passed:
            break
        chosen[place] = rng.choice(len(regrets), p=savings / savings.sum())
        nearest = np.minimum(nearest, regrets[chosen[place]])
    totals = [float(nearest.sum())]
    while not deadline.passed:
        owners = regrets[chosen].argmin(axis=0)
        nearest, second = np.partition(regrets[chosen], 1, axis=0)[:2]
        with_new = np.minimum(regrets, nearest)
        orphaned = (np.minimum(regrets, second) - with_new) @ np.eye(n_groups)[owners]
        swaps = with_new.sum(axis=1)[:, None] + orphaned
        if not swaps.min() < totals[-1] * (1 - 1e-12):
            return chosen, totals, True
        action, place = divmod(int(swaps.argmin()), n_groups)
        chosen[place] = action
        totals.append(float(swaps.min()))
    return chosen, totals, False
