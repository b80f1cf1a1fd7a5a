"""Choosing among many hard maps with few solves.

A map's deficiency depends only on its merged table, and the dual point of any one solve bounds it
from below for every map at once: a Benders cut. So each solve rules out most of the candidates.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np

from ....core.arrays import TINY, Array, groups_from_cuts, sum_by_group
from ....solvers.native.decoding import method_for
from ....solvers.run import Run
from .descent import Candidate

PRECISION = 1e-9
_GAIN = 2e-9
_MAX_CANDIDATES = 60_000
_MAX_CELLS = 20_000_000
_CELLS_PER_BLOCK = 500_000
_MOVES = 150
_REMEMBERED = 8


class Incumbent:
    """The best map so far of one local search, and the dual points that screen other maps.

    Each new best is offered to `run`, whose table's rows have these `places` in `table`.
    """

    def __init__(self, table: Array, k: int, run: Run, places: Array | None = None) -> None:
        self.table, self.k, self.run = table, k, run
        self.places = np.arange(len(table)) if places is None else places
        self.budget = np.inf
        """The number of solves that may still be spent."""
        self.precision = PRECISION
        self.admits: Callable[[Array], Array] | None = None
        """If not every map may be tried, what tells which merged tables may."""
        self.newton = method_for(table, k)
        self.value = np.inf
        self.duals: list[Array] = []
        self.points: tuple[Any, Array] | None = None
        """The flows and scores that the best map's solve ended with."""

    def _bounds(self, sources: Array, scores: Array) -> Array:
        """Candidates are often alike, so only features that differ from the first are priced."""
        differs = (sources != sources[0]).any(axis=2)
        differs[0] = True
        features, best = sources[differs], np.empty(differs.shape)
        parts = np.array_split(features, 1 + len(features) * len(scores) // _CELLS_PER_BLOCK)
        best[differs] = np.concatenate([(part @ scores.T).max(axis=1) for part in parts])
        return np.asarray(
            np.vdot(scores, self.table) - np.where(differs, best, best[0]).sum(axis=1)
        )

    def improvements(self, sources: Array) -> Iterator[int]:
        """Give the index of each merged table `[candidate, z, y]` that becomes the best."""
        alive = np.flatnonzero(self.admits(sources)) if self.admits else np.arange(len(sources))
        bounds, unapplied = np.zeros(len(alive)), self.duals[-_REMEMBERED:]
        while self.budget > 0 and not self.run.deadline.passed:
            for scores in reversed(unapplied):
                if len(alive):
                    bounds = np.maximum(bounds, self._bounds(sources[alive], scores))
                    hopeful = bounds < self.value - _GAIN
                    alive, bounds = alive[hopeful], bounds[hopeful]
            if not len(alive):
                return
            first = int(bounds.argmin())
            index, bounds[first] = int(alive[first]), np.inf
            value = self.newton.estimate(
                sources[index], self.precision, self.value, self.run.deadline
            )
            self.budget -= 1
            unapplied = [self.newton.scores()]
            self.duals = self.duals[-_REMEMBERED:] + unapplied
            if value < self.value - _GAIN:
                self.value, self.points = value, (self.newton.flows(), unapplied[0])
                yield index
            elif self.points is None:  # time ran out, but these still bracket the only map so far
                self.points = self.newton.flows(), unapplied[0]

    def keep(self, groups: Array) -> None:
        """Note the groups of the best map."""
        self.groups, found = groups, Candidate(groups, self.value, self.points)
        self.run.attain(self.value, found.lifted(self.places), PRECISION)

    def start_from(self, groups: Array) -> None:
        next(self.improvements(sum_by_group(self.table, groups, self.k)[None]), None)
        self.keep(groups)

    def try_cuts(self, choices: Array) -> Array | None:
        """The best of these cuts `[choice, cut]`, if it becomes the best map."""
        sums, best = np.vstack([np.zeros(self.table.shape[1]), np.cumsum(self.table, axis=0)]), None
        edges = np.pad(choices, ((0, 0), (1, 1)), constant_values=((0, 0), (0, len(self.table))))
        for index in self.improvements(np.diff(sums[edges], axis=1)):
            self.keep(groups_from_cuts(best := choices[index], len(self.table)))
        return best


def move_rows(incumbent: Incumbent) -> Iterator[None]:
    """Improve the incumbent by moving one or two rows at a time, pausing after each gain.

    Moves are taken in the order of the dual gradient, which is exact for a very light row.
    """
    table, k, rows, paired = incumbent.table, incumbent.k, np.arange(len(incumbent.table)), False
    while incumbent.points is not None and incumbent.budget > 0:
        groups, (flows, scores), mass = incumbent.groups, incumbent.points, incumbent.newton.mass
        # R W: how much each feature would like each label's mass.
        gradient = flows @ (mass[:, None] * scores) / np.maximum(flows @ mass, TINY)[:, None]
        fit = table @ gradient.T
        gains = fit - fit[rows, groups, None]
        gains[rows, groups] = -np.inf
        # A gain relative to the row's mass finds the rows on a border, however light they are.
        closeness = np.where(gains > 0, 1 + gains, gains / mass[:, None])
        count, keys = min(_MOVES, len(rows) * (k - 1)), -closeness.ravel()
        order = np.argpartition(keys, count - 1)[:count]
        x, z = np.divmod(order[np.argsort(keys[order])], k)
        changes = np.zeros((len(x), k, table.shape[1]))
        changes[np.arange(len(x)), z] = table[x]
        changes[np.arange(len(x)), groups[x]] = -table[x]
        if paired:
            moves = np.column_stack(np.triu_indices(min(len(x), _MOVES // 5), 1))
            moves = moves[x[moves[:, 0]] != x[moves[:, 1]]]
        else:
            moves = np.arange(len(x))[:, None]
        sources = np.maximum(sum_by_group(table, groups, k) + changes[moves].sum(axis=1), 0.0)
        better = next(incumbent.improvements(sources), None)
        if better is None and paired:
            return
        paired = better is None
        if better is not None:
            groups = groups.copy()
            groups[x[moves[better]]] = z[moves[better]]
            incumbent.keep(groups)
            yield


def _most_candidates(table: Array, k: int) -> int:
    return min(_MAX_CANDIDATES, _MAX_CELLS // (k * int(max(table.shape))))


def try_all_partitions(table: Array, k: int, run: Run, places: Array | None = None) -> bool:
    """Try every way to make k groups, unless there are too many."""
    groups, used = np.zeros((1, 1), dtype=np.int16), np.ones(1, dtype=int)
    for left in range(len(table) - 2, -1, -1):
        choices = np.arange(k)
        counts = np.maximum(used[:, None], choices + 1)
        parents, chosen = np.nonzero((choices <= used[:, None]) & (counts + left >= k))
        if len(parents) > _most_candidates(table, k):
            return False
        groups, used = np.column_stack([groups[parents], chosen]), counts[parents, chosen]
    sources = np.stack([(groups == z) @ table for z in range(k)], axis=1)
    incumbent = Incumbent(table, k, run, places)
    for index in incumbent.improvements(sources):
        incumbent.keep(groups[index])
    return True


def try_all_cuts(table: Array, k: int, run: Run) -> bool:
    """Try every way to cut the rows into k runs, unless there are too many."""
    if few := comb(len(table) - 1, k - 1) <= _most_candidates(table, k):
        Incumbent(table, k, run).try_cuts(np.array(list(combinations(range(1, len(table)), k - 1))))
    return few


def move_cuts(incumbent: Incumbent, cuts: Array, rng: np.random.Generator) -> None:
    """Start the incumbent from these cuts, and make ever smaller moves of several at once.

    The deficiency has creases along which no single cut can move alone.
    """
    n, count = len(incumbent.table), len(cuts)
    incumbent.keep(groups_from_cuts(cuts, n))  # in case there is no time to solve it
    incumbent.try_cuts(cuts[None])
    most = int(np.clip(_MAX_CELLS // (10 * n * (count + 1)), 30, 729))
    step = max(n // (4 * count + 4), 1)
    while step and incumbent.budget > 0 and not incumbent.run.deadline.passed:
        if 3**count <= most:
            shifts = np.array(list(product((-1, 0, 1), repeat=count)))
        else:
            density = rng.random((most, 1)) * min(1.0, 8 / count)
            shifts = rng.choice([-1, 1], (most, count)) * (rng.random((most, count)) < density)
            shifts = np.vstack([shifts, np.eye(count, dtype=int), -np.eye(count, dtype=int)])
        choices = np.sort(np.clip(cuts + step * shifts[shifts.any(axis=1)], 1, n - 1), axis=1)
        better = incumbent.try_cuts(choices)
        cuts, step = (cuts, step // 2) if better is None else (better, step)
