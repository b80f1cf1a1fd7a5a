"""The best runs whose means rise or fall, each with a least mass, exactly.

Under rising forecasts, a cut's part in the risk is linear in the sums before it, so its best place
in any range is a vertex of their lower convex hull: a boundary of the isotonic regression. With no
least mass, that settles the problem. With one, the places are divided into cells. Cuts are kept to
the cells' hulls, and a run is allowed if it is heavy enough between the far ends of its two cells.
That is a relaxation, and its cells are divided until its optimum is feasible.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from ....core.arrays import EPS, TINY, Array, groups_from_cuts
from ....core.limits import check_size
from ....core.settings import Deadline, Settings
from .line import Line
from .runs import best_cuts
from .shares import Shares

DIRECT_PLACES = 80
"""With no more places than this for a cut, each is a cell from the start."""

HULL_EDGES = 16
"""A cell's hull with more edges is replaced by its first and last, extended until they meet."""

_FEW_ROWS = 512
"""On more rows, it pays to see first whether the least mass binds at all."""

_REMEDY = "Ask for fewer groups or a larger min_share, or merge adjacent rows first."

_OUTSIDE = -1
"""The place of the point where they meet, which is no cut."""


def monotone_groups(line: Line, k: int, shares: Shares, trend: str, settings: Settings) -> Array:
    """Each row's run, among at most k. A falling trend is a rising one from the last row."""
    steps = {"increasing": [1], "decreasing": [-1], "auto": [1, -1]}[trend]
    orders = [slice(None, None, step) for step in steps]
    if not shares.least or len(line.rows) > _FEW_ROWS:
        solved = [(*_pooled_cuts(line.take(order), k, settings), order) for order in orders]
        _, cuts, order = min(solved, key=lambda found: found[0])
        groups = groups_from_cuts(cuts, len(line.rows))[order]
        if shares.allow(groups):
            return groups
    rivals = [(_Relaxation(line.take(order), k, shares.take(order)), order) for order in orders]
    while True:
        best, order = min(rivals, key=lambda rival: rival[0].risk)
        if not best.refine(settings.deadline):
            return groups_from_cuts(best.feasible_cuts(), len(line.rows))[order]


def _pool(line: Line, rows: Array) -> Array:
    """The first rows of the blocks of the isotonic regression of the rows' means."""
    return np.asarray(isotonic_regression(line.means(rows), weights=rows @ line.weight).blocks[:-1])


def _pooled_cuts(line: Line, k: int, settings: Settings) -> tuple[float, Array]:
    """The least risk with no least mass, and its cuts."""
    starts = _pool(line, line.rows)
    if len(starts) > k:
        blocks = np.add.reduceat(line.rows, starts)
        cuts = best_cuts(
            blocks, k, line.loss, Shares(blocks @ line.weight), settings, monotone=True
        )
        starts = np.union1d(0, np.append(starts, 0)[cuts])
    return _risk(line, starts), starts[1:]


def _risk(line: Line, starts: Array) -> float:
    return float(line.loss.risk(np.add.reduceat(line.rows, starts)).sum())


def _tangents(line: Line, edges: Array) -> Array:
    """Multiples of the first and last edges of a hull that add up to all of its edges."""
    means, masses = line.means(edges), edges @ line.weight
    upper = np.clip((means - means[0]) / max(means[-1] - means[0], TINY), 0, 1)
    tangents = edges[[0, -1]] / masses[[0, -1], None] * [[masses @ (1 - upper)], [masses @ upper]]
    # Any other column is a second moment, which enters the risk linearly.
    other = (line.weight == 0) & (line.total == 0)
    tangents[0] += other * (edges.sum(axis=0) - tangents.sum(axis=0))
    return np.asarray(tangents)


class _Relaxation:
    """A floor under the risk of rising runs, and the cuts that attain it.

    Cell i holds the places from `lows[i]` up to `lows[i + 1]`. Each end of the table is a cell.
    """

    def __init__(self, line: Line, k: int, shares: Shares) -> None:
        self.line, self.k, self.shares, self.before = line, k, shares, shares.before()
        n, means = len(line.rows), line.means(line.rows)
        self.scaled_means = (means - means.min()) / max(np.ptp(means), TINY)
        first, stop = self.reaches(np.array([0]), np.array([n]))
        inner = np.arange(first, stop + 1) if stop - first <= DIRECT_PLACES else [first, stop]
        self.lows = np.union1d([0, 1, n, n + 1], inner).astype(int)
        self.risk = _risk(line, _pool(line, line.rows))
        self.places = self.cells = np.arange(0)

    def reaches(self, starts: Array, stops: Array) -> Array:
        """The first place far enough after each start, and the first too near to each stop."""
        ahead = self.before.searchsorted(self.before[starts] + self.shares.least)
        behind = self.before.searchsorted(self.before[stops] - self.shares.least, "right")
        return np.append(ahead, behind)

    def hulls(self, lows: Array) -> tuple[Array, Array, Array]:
        """The place and cell of each vertex of the cells' hulls, and the sums between vertices."""
        line, n = self.line, len(self.scaled_means)
        # One regression serves all cells, if each is lifted above the row that leads to it.
        lifts = np.cumsum(np.bincount(np.append(lows, lows[1:] - 1))[:n])
        places = isotonic_regression(
            self.scaled_means + 2 * lifts, weights=line.rows @ line.weight
        ).blocks
        blocks, cells = (
            np.add.reduceat(line.rows, places[:-1]),
            lows.searchsorted(places, "right") - 1,
        )
        kept = np.ones(len(places), dtype=bool)
        for cell in np.flatnonzero(np.bincount(cells) > HULL_EDGES + 1):
            first, last = cells.searchsorted([cell, cell + 1]) - [0, 1]
            blocks[first : first + 2] = _tangents(line, blocks[first:last])
            places[first + 1], kept[first + 2 : last] = _OUTSIDE, False
        return places[kept], cells[kept], blocks[kept[:-1]]

    def solve(self, lows: Array, deadline: Deadline) -> bool:
        """Take these cells and their optimum, unless time runs out."""
        places, cells, blocks = self.hulls(lows)
        outer = self.before[lows[cells + 1] - 1] - self.before[lows[cells], None]
        allowed = np.triu(outer >= self.shares.least, 1)
        found = _best_rising_runs(self.line, blocks, allowed, self.k, deadline)
        if found is not None:
            self.lows, (self.risk, path) = lows, found
            self.places, self.cells = places[path], cells[path]
        return found is not None

    def refine(self, deadline: Deadline) -> bool:
        """Divide the cells at fault and solve again. False if there are none, or no time."""
        if not len(self.places):
            return self.solve(self.lows, Deadline())
        outside = self.places == _OUTSIDE
        starts, stops = self.places[:-1], self.places[1:]
        light = self.before[stops] - self.before[starts] < self.shares.least
        light &= ~outside[:-1] & ~outside[1:]
        faulty = self.cells[outside | np.append(light, False) | np.append(False, light)]
        if not len(faulty) or deadline.passed:
            return False
        quarters = np.linspace(self.lows[faulty], self.lows[faulty + 1], 5).astype(int)
        ends = np.r_[starts[light], stops[light] + 1, self.reaches(starts[light], stops[light])]
        return self.solve(np.union1d(self.lows, np.append(quarters, ends)), deadline)

    def feasible_cuts(self) -> Array:
        """The cuts, if they are feasible; if time ran out, those of them that can stay."""
        places = np.where(self.places == _OUTSIDE, self.lows[self.cells], self.places)
        places = np.unique(places)
        starts = np.append(0, self.shares.thin(places[1:-1]))
        return starts[_pool(self.line, np.add.reduceat(self.line.rows, starts))[1:]]


def _best_rising_runs(
    line: Line, blocks: Array, allowed: Array, k: int, deadline: Deadline
) -> tuple[float, list[int]] | None:
    """The least risk of at most k allowed runs `[start, stop]` of blocks, and their ends.

    The state is the last run. At each place, the runs that stop or start there are sorted by mean
    once, and a running minimum then gives each run the best that may come before it.
    """
    n = len(allowed)
    check_size("The table of monotone runs", k + 2 * len(blocks.T), n, n, remedy=_REMEDY)
    sums = np.triu(np.ones((n, n)), 1)[..., None] * np.vstack([blocks[0], blocks])
    sums = np.cumsum(sums, axis=1)
    risks, means = np.full((n, n), np.inf), line.means(sums)
    risks[allowed] = line.loss.risk(sums[allowed])
    order = np.argsort(means + means.T, axis=1, kind="stable")
    places = np.arange(n)[:, None]
    stopping, ranks = order * n + places, np.empty((n, n), dtype=int)
    ranks[places, order] = np.arange(n * n).reshape(n, n)
    layers = [np.where(places == 0, risks, np.inf)]
    while len(layers) < k and layers[-1].min() < np.inf:
        if deadline.passed:
            return None
        layers.append(np.minimum.accumulate(layers[-1].take(stopping), axis=1).take(ranks) + risks)
    totals = np.array([layer[:, -1].min() for layer in layers])
    last = int(np.argmax(totals <= totals.min() + 4 * EPS * abs(totals.min())))
    path = [n - 1, int(layers[last][:, -1].argmin())]
    for layer in layers[:last][::-1]:
        stop, start = path[-2:]
        path.append(
            int(np.where(ranks[start] < ranks[start, stop], layer[:, start], np.inf).argmin())
        )
    return float(totals[last]), path[::-1]
