"""Choosing among many hard maps with few solves.

A map's deficiency depends only on its merged table, and the dual point of any one solve bounds it
from below for every map at once. So each solve rules out most of the candidates that are left.
"""

from collections.abc import Iterator
from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np

from ....core.arrays import TINY, Array, sum_by_group
from ....core.settings import Deadline
from ....solvers.native.decoding import method_for

PRECISION = 1e-9
_GAIN = 2e-9
_MAX_CANDIDATES = 60_000
_MAX_CELLS = 20_000_000
_CELLS_PER_BLOCK = 500_000
_MOVES = 150
_REMEMBERED = 8


class Tournament:
    """Holds the best value so far on one table, and the dual points that judge challengers.

    `budget` is the number of solves that may be spent.
    """

    def __init__(self, table: Array, k: int, deadline: Deadline, budget: float = np.inf) -> None:
        self.table, self.deadline, self.budget = table, deadline, budget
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

    def challengers(self, sources: Array) -> Iterator[int]:
        """Give the index of each merged table `[candidate, z, y]` that becomes the best."""
        alive, bounds = np.arange(len(sources)), np.zeros(len(sources))
        news = self.duals[-_REMEMBERED:]
        while self.budget > 0 and not self.deadline.passed:
            for scores in reversed(news):
                if len(alive):
                    bounds = np.maximum(bounds, self._bounds(sources[alive], scores))
                    hopeful = bounds < self.value - _GAIN
                    alive, bounds = alive[hopeful], bounds[hopeful]
            if not len(alive):
                return
            first = int(bounds.argmin())
            index, bounds[first] = int(alive[first]), np.inf
            value = self.newton.estimate(sources[index], PRECISION, self.value, self.deadline)
            self.budget -= 1
            news = [self.newton.scores()]
            self.duals = self.duals[-_REMEMBERED:] + news
            if value < self.value - _GAIN:
                self.value, self.points = value, (self.newton.flows(), news[0])
                yield index
            elif self.points is None:  # time ran out, but these still bracket the only map so far
                self.points = self.newton.flows(), news[0]

    def enter(self, groups: Array, k: int) -> None:
        """Let one map challenge the best."""
        next(self.challengers(sum_by_group(self.table, groups, k)[None]), None)

    def best_cuts(self, choices: Array) -> Iterator[Array]:
        """Give each choice of cuts that becomes the best."""
        sums = np.vstack([np.zeros(self.table.shape[1]), np.cumsum(self.table, axis=0)])
        edges = np.pad(choices, ((0, 0), (1, 1)), constant_values=((0, 0), (0, len(self.table))))
        return (choices[index] for index in self.challengers(np.diff(sums[edges], axis=1)))


def move_rows(tournament: Tournament, groups: Array, k: int) -> Iterator[Array]:
    """From the tournament's best map, give each better one that moving one or two rows finds.

    Moves are taken in the order of the dual gradient, which is exact for a very light row.
    """
    table, rows = tournament.table, np.arange(len(groups))
    paired = False
    while tournament.points is not None and tournament.budget > 0:
        (flows, scores), mass = tournament.points, tournament.newton.mass
        # R W: how much each feature would like each label's mass.
        pulls = flows @ (mass[:, None] * scores) / np.maximum(flows @ mass, TINY)[:, None]
        fit = table @ pulls.T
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
        winner = next(tournament.challengers(sources), None)
        if winner is None and paired:
            return
        paired = winner is None
        if winner is not None:
            groups = groups.copy()
            groups[x[moves[winner]]] = z[moves[winner]]
            yield groups


def _most_candidates(table: Array, k: int) -> int:
    return min(_MAX_CANDIDATES, _MAX_CELLS // (k * int(max(table.shape))))


def best_partition(tournament: Tournament, k: int) -> Iterator[Array] | None:
    """Of all ways to make k groups, give each that becomes the best; None if there are too many."""
    table = tournament.table
    groups, used = np.zeros((1, 1), dtype=np.int16), np.ones(1, dtype=int)
    for left in range(len(table) - 2, -1, -1):
        choices = np.arange(k)
        counts = np.maximum(used[:, None], choices + 1)
        parents, chosen = np.nonzero((choices <= used[:, None]) & (counts + left >= k))
        if len(parents) > _most_candidates(table, k):
            return None
        groups, used = np.column_stack([groups[parents], chosen]), counts[parents, chosen]
    sources = np.stack([(groups == z) @ table for z in range(k)], axis=1)
    return (groups[index] for index in tournament.challengers(sources))


def all_cuts(table: Array, k: int) -> Array | None:
    """Every way `[choice, cut]` to cut the rows into k runs, unless there are too many."""
    if comb(len(table) - 1, k - 1) > _most_candidates(table, k):
        return None
    return np.array(list(combinations(range(1, len(table)), k - 1)))


def move_cuts(tournament: Tournament, cuts: Array, rng: np.random.Generator) -> Iterator[Array]:
    """From the tournament's best cuts, give better ones, by ever smaller moves of several at once.

    The deficiency has creases along which no single cut can move alone.
    """
    n, count = len(tournament.table), len(cuts)
    most = int(np.clip(_MAX_CELLS // (10 * n * (count + 1)), 30, 729))
    step = max(n // (4 * count + 4), 1)
    while step and tournament.budget > 0 and not tournament.deadline.passed:
        if 3**count <= most:
            shifts = np.array(list(product((-1, 0, 1), repeat=count)))
        else:
            density = rng.random((most, 1)) * min(1.0, 8 / count)
            shifts = rng.choice([-1, 1], (most, count)) * (rng.random((most, count)) < density)
            shifts = np.vstack([shifts, np.eye(count, dtype=int), -np.eye(count, dtype=int)])
        choices = np.sort(np.clip(cuts + step * shifts[shifts.any(axis=1)], 1, n - 1), axis=1)
        before = cuts
        for cuts in tournament.best_cuts(choices):
            yield cuts
        if cuts is before:
            step //= 2
