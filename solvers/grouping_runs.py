"""The best runs of adjacent rows for a loss, exactly. A cut c falls between rows c - 1 and c."""

import numpy as np

from ..core.arrays import EPS, Array
from ..core.limits import check_size
from ..core.losses import Loss, ProperLoss
from ..core.settings import Deadline, track

_REFINEMENT = 4


class _RunRisks:
    """The risk of any run of rows, from one addition of two stored sums.

    Differences of cumulative sums would round the far tails of a distribution to zero. Here level
    l holds, for each block of 2^(l + 1) rows, the sums outward from the block's middle.
    """

    def __init__(self, rows: Array, loss: Loss) -> None:
        n, width = rows.shape
        levels = n.bit_length()
        check_size("The table of sums of runs", levels, n + 1, width)
        padded = np.pad(rows, ((0, (1 << levels) - n), (0, 0)))
        sums = np.empty((levels, n + 1, width))
        for level in range(levels):
            blocks = padded.reshape(-1, 2, 1 << level, width)
            outward = np.zeros_like(blocks)
            outward[:, 0] = np.cumsum(blocks[:, 0, ::-1], axis=1)[:, ::-1]
            outward[:, 1, 1:] = np.cumsum(blocks[:, 1, :-1], axis=1)
            sums[level] = outward.reshape(-1, width)[: n + 1]
        self.sums, self.stride, self.loss = sums.reshape(-1, width), n + 1, loss
        self.batch = 1 + (20_000 if isinstance(loss, ProperLoss) else 100_000) // width

    def __call__(self, starts: Array, stops: Array, deadline: Deadline) -> Array | None:
        """The risks of the non-empty runs `starts:stops`, or None if time runs out."""
        risks = np.empty(len(starts))
        for first in range(0, len(starts), self.batch):
            if deadline.passed:
                return None
            part = slice(first, first + self.batch)
            offsets = (np.frexp(starts[part] ^ stops[part])[1] - 1) * self.stride
            sums = self.sums.take(offsets + starts[part], axis=0)
            sums += self.sums.take(offsets + stops[part], axis=0)
            risks[part] = self.loss.risk(sums)
        return risks


def _equal_masses(rows: Array, n_groups: int) -> Array:
    """Quantiles: the answer until a better one is known."""
    mass = np.cumsum(rows.sum(axis=1))
    cuts = np.searchsorted(mass, mass[-1] * np.arange(1, n_groups) / n_groups, side="right")
    return np.asarray(np.clip(cuts, 1, len(rows) - 1))


def best_sorted_runs(
    rows: Array, n_groups: int, loss: Loss, deadline: Deadline, progress: bool
) -> tuple[Array, bool]:
    """The cuts for two labels with monotone odds, from about groups x n log n risks.

    The risks of runs then satisfy the quadrangle inequality, so the best start of the last run
    never falls as its end rises. Each pass solves the ends midway between those already solved.
    """
    n = len(rows)
    run_risks = _RunRisks(rows, loss)
    best = np.append(np.inf, loss.risk(np.cumsum(rows, axis=0)))
    choices = [np.zeros(n + 1, dtype=np.int32)]
    for n_cuts in track(range(1, n_groups), "cuts", progress):
        choice, improved = np.full(n + 2, n, dtype=np.int32), np.full(n + 1, np.inf)
        choice[: n_cuts + 1] = n_cuts
        steps = [n - n_cuts] if n_cuts == n_groups - 1 else 1 << np.arange(n.bit_length())[::-1]
        for step in steps:
            stops = np.arange(n_cuts + step, n + 1, 2 * step)
            if not len(stops):
                continue
            low = choice[stops - step]
            counts = np.minimum(choice[np.minimum(stops + step, n + 1)], stops - 1) - low + 1
            firsts = np.cumsum(counts) - counts
            starts = np.arange(counts.sum()) + np.repeat(low - firsts, counts)
            totals = run_risks(starts, np.repeat(stops, counts), deadline)
            if totals is None:
                return _equal_masses(rows, n_groups), False
            totals += best[starts]
            improved[stops] = np.minimum.reduceat(totals, firsts)
            attained = totals == np.repeat(improved[stops], counts)
            choice[stops] = np.minimum.reduceat(np.where(attained, starts, n), firsts)
        best = improved
        choices.append(choice)
    cuts = [n]
    for choice in choices[:0:-1]:
        cuts.append(int(choice[cuts[-1]]))
    return np.array(cuts[:0:-1]), True


def best_runs(
    rows: Array, n_groups: int, loss: Loss, deadline: Deadline, progress: bool
) -> tuple[Array, bool]:
    """The cuts for any rows in a fixed order, by dynamic programming from coarse to fine.

    Each cut is confined to some cells of consecutive places. A run's gap can only grow with the
    run, so leaving out the rows inside the cells bounds the gap from below. A cell whose bound is
    no better than the best cuts so far is dropped, and the rest are divided. If nothing can be
    dropped this is the plain quadratic program; on smooth tables it is about linear.
    """
    n = len(rows)
    own = loss.risk(rows)
    slack = 16 * EPS * float(np.abs(own).sum())
    width = 1
    while n > width * max(256, 32 * n_groups):
        width *= _REFINEMENT
    low = np.arange(0, n + 1, width)
    alive = np.ones((n_groups - 1, len(low)), dtype=bool)
    cuts, least = _equal_masses(rows, n_groups), np.inf
    while alive.any(axis=1).all():
        high = np.minimum(low + width - 1, n)
        found = _least_gaps(rows, own, loss, low, low, alive, deadline, progress)
        if found is None:
            return cuts, False
        gaps, links = found
        if gaps[-1, -1] < least:
            least, path = gaps[-1, -1], [len(low) + 1]
            for link in links[:1:-1]:
                path.append(link[path[-1]])
            cuts = low[np.array(path[:0:-1]) - 1]
        if width == 1:
            break
        ahead = _least_gaps(rows, own, loss, low, high, alive, deadline, progress)
        mirror = (n - high[::-1], n - low[::-1], alive[::-1, ::-1])
        behind = _least_gaps(rows[::-1], own[::-1], loss, *mirror, deadline, progress)
        if ahead is None or behind is None:
            return cuts, False
        alive = (ahead[0] + behind[0][::-1, ::-1])[1:-1, 1:-1] < least - slack
        width //= _REFINEMENT
        kept = alive.any(axis=0)
        low = (low[kept, None] + width * np.arange(_REFINEMENT)).ravel()
        alive = np.repeat(alive[:, kept], _REFINEMENT, axis=1)[:, low <= n]
        low = low[low <= n]
    return cuts, True


def _least_gaps(
    rows: Array,
    own: Array,
    loss: Loss,
    low: Array,
    high: Array,
    alive: Array,
    deadline: Deadline,
    progress: bool,
) -> tuple[Array, Array] | None:
    """The least gap before each cut in each cell, `[cut, cell]`, and the cell of the cut before.

    The table's two ends are added as the first and last cut and cell. A run between two cells
    counts only the rows from `high` of the one to `low` of the other.
    """
    low, high = np.r_[0, low, len(rows)], np.r_[0, high, len(rows)]
    alive = np.pad(alive, 1)
    alive[-1, -1] = True
    places = np.union1d(low, high)
    run_risks = _RunRisks(np.add.reduceat(rows, places[:-1], axis=0), loss)
    before = np.append(0.0, np.cumsum(np.add.reduceat(own, places[:-1])))
    low, high = places.searchsorted(np.stack([low, high]))
    gaps, links = np.full(alive.shape, np.inf), np.zeros(alive.shape, dtype=np.int32)
    alive[0, 0], gaps[0, 0] = True, 0.0
    size = int(np.clip(500_000 // len(low), 4, 64))
    for first in track(range(1, len(low), size), "cuts", progress):
        ends = np.arange(first, min(first + size, len(low)))
        layers = np.flatnonzero(alive[:, ends].any(axis=1))
        cells = np.flatnonzero(alive[layers - 1, : ends[-1] + 1].any(axis=0))
        if not len(cells):
            continue
        starts, stops = np.broadcast_arrays(high[cells], low[ends, None])
        filled = starts < stops
        starts, stops = starts[filled], stops[filled]
        risks = run_risks(starts, stops, deadline)
        if risks is None:
            return None
        runs = np.where(cells <= ends[:, None], 0.0, np.inf)
        runs[filled] = risks - (before[stops] - before[starts])
        for layer in layers:
            totals = runs + gaps[layer - 1, cells]
            chosen = totals.argmin(axis=1)
            least = totals[np.arange(len(ends)), chosen]
            gaps[layer, ends] = np.where(alive[layer, ends], least, np.inf)
            links[layer, ends] = cells[chosen]
    return gaps, links
