"""The best runs of adjacent rows for a loss, exactly. A cut c falls between rows c - 1 and c."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ....core.arrays import EPS, Array
from ....core.limits import FEWER_FEATURES, check_size
from ....core.losses import Loss
from ....core.parallel import track
from ....core.settings import Deadline, Settings
from .actions import action_regrets, best_action_runs
from .line import line_cuts
from .shares import Shares

_REFINEMENT = 4


class _OutOfTime(Exception):
    """The deadline passed while the risks of runs were being computed."""


def best_cuts(
    rows: Array, k: int, loss: Loss, shares: Shares, settings: Settings, *, monotone: bool
) -> Array:
    """The cuts between the best runs, or between quantiles if time allows nothing better."""
    if loss._finite is not None and not shares.least:
        return best_action_runs(action_regrets(rows, loss._finite), k, settings.deadline)
    if monotone and not shares.least:
        cuts = line_cuts(rows, k, loss, settings)
        if cuts is not None and not settings.deadline.passed:
            return cuts
    before = shares.before()
    quantiles = before[1:].searchsorted(before[-1] * np.arange(1, k) / k, "right")
    found = [shares.thin(quantiles.clip(1, len(rows) - 1))]
    with suppress(_OutOfTime):
        found.extend(_coarse_to_fine(_Rows(rows, loss.risk(rows), shares), k, loss, settings))
    return found[-1]


class _Rows(NamedTuple):
    """A table, each row's own risk, and the least mass of a run."""

    table: Array
    own: Array
    shares: Shares

    def mirror(self) -> "_Rows":
        return _Rows(self.table[::-1], self.own[::-1], self.shares.take(slice(None, None, -1)))


class _RunRisks:
    """The risk of any run of rows, from one addition of two stored sums.

    Differences of cumulative sums would round the far tails of a distribution to zero. Here level
    l holds, for each block of 2^(l + 1) rows, the sums outward from the block's middle.
    """

    def __init__(self, rows: Array, loss: Loss, deadline: Deadline) -> None:
        n, width = rows.shape
        levels = n.bit_length()
        check_size("The table of sums of runs", levels, n + 1, width, remedy=FEWER_FEATURES)
        padded = np.pad(rows, ((0, (1 << levels) - n), (0, 0)))
        sums = np.empty((levels, n + 1, width))
        for level in range(levels):
            blocks = padded.reshape(-1, 2, 1 << level, width)
            outward = np.zeros_like(blocks)
            outward[:, 0] = np.cumsum(blocks[:, 0, ::-1], axis=1)[:, ::-1]
            outward[:, 1, 1:] = np.cumsum(blocks[:, 1, :-1], axis=1)
            sums[level] = outward.reshape(-1, width)[: n + 1]
        self.sums, self.stride, self.loss = sums.reshape(-1, width), n + 1, loss
        self.batch, self.deadline = 1 + loss.batch_cells // (2 * width), deadline

    def __call__(self, starts: Array, stops: Array) -> Array:
        """The risks of the non-empty runs `starts:stops`."""
        risks = np.empty(len(starts))
        for first in range(0, len(starts), self.batch):
            if self.deadline.passed:
                raise _OutOfTime
            part = slice(first, first + self.batch)
            offsets = (np.frexp(starts[part] ^ stops[part])[1] - 1) * self.stride
            sums = self.sums.take(offsets + starts[part], axis=0)
            sums += self.sums.take(offsets + stops[part], axis=0)
            risks[part] = self.loss.risk(sums)
        return risks


def _coarse_to_fine(rows: _Rows, k: int, loss: Loss, settings: Settings) -> Iterator[Array]:
    """Ever better cuts for any rows in a fixed order, by dynamic programming from coarse to fine.

    Each cut is confined to some cells of consecutive places. A run's gap can only grow with the
    run, so leaving out the rows inside the cells bounds the gap from below. A cell whose bound is
    no better than the best cuts so far is dropped, and the rest are divided. If nothing can be
    dropped this is the plain quadratic program; on smooth tables it is about linear.
    """
    n, slack = len(rows.own), 16 * EPS * float(np.abs(rows.own).sum())
    width, least = 1, np.inf
    while n > width * max(256, 32 * k):
        width *= _REFINEMENT
    low = np.arange(0, n + 1, width)
    alive = np.ones((k - 1, len(low)), dtype=bool)
    while alive.any(axis=1).all():
        high = np.minimum(low + width - 1, n)
        gaps, links = _least_gaps(rows, loss, settings, low, low, alive)
        if gaps[-1, -1] < least:
            least, path = gaps[-1, -1], [len(low) + 1]
            for link in links[:1:-1]:
                path.append(link[path[-1]])
            yield low[np.array(path[:0:-1]) - 1]
        if width == 1:
            break
        ahead = _least_gaps(rows, loss, settings, low, high, alive)[0]
        mirror = (n - high[::-1], n - low[::-1], alive[::-1, ::-1])
        behind = _least_gaps(rows.mirror(), loss, settings, *mirror)[0]
        alive = (ahead + behind[::-1, ::-1])[1:-1, 1:-1] < least - slack
        width //= _REFINEMENT
        kept = alive.any(axis=0)
        low = (low[kept, None] + width * np.arange(_REFINEMENT)).ravel()
        alive = np.repeat(alive[:, kept], _REFINEMENT, axis=1)[:, low <= n]
        low = low[low <= n]


def _least_gaps(
    rows: _Rows, loss: Loss, settings: Settings, low: Array, high: Array, alive: Array
) -> tuple[Array, Array]:
    """The least gap before each cut in each cell, `[cut, cell]`, and the cell of the cut before.

    The table's two ends are added as the first and last cut and cell. A run between two cells
    counts only the rows from `high` of the one to `low` of the other, and is ruled out if it is
    too light even between their far ends.
    """
    table, own, shares = rows
    low, high = np.r_[0, low, len(own)], np.r_[0, high, len(own)]
    earliest, latest = shares.before()[np.stack([low, high])]
    alive = np.pad(alive, 1)
    alive[-1, -1] = True
    places = np.union1d(low, high)
    run_risks = _RunRisks(np.add.reduceat(table, places[:-1], axis=0), loss, settings.deadline)
    before = np.append(0.0, np.cumsum(np.add.reduceat(own, places[:-1])))
    low, high = places.searchsorted(np.stack([low, high]))
    gaps, links = np.full(alive.shape, np.inf), np.zeros(alive.shape, dtype=np.int32)
    alive[0, 0], gaps[0, 0] = True, 0.0
    size = int(np.clip(500_000 // len(low), 4, 64))
    for first in track(range(1, len(low), size), "cuts", settings.progress):
        ends = np.arange(first, min(first + size, len(low)))
        layers = np.flatnonzero(alive[:, ends].any(axis=1))
        cells = np.flatnonzero(alive[layers - 1, : ends[-1] + 1].any(axis=0))
        if not len(cells):
            continue
        starts, stops = np.broadcast_arrays(high[cells], low[ends, None])
        filled = starts < stops
        runs = np.where((cells <= ends[:, None]) & ~filled, 0.0, np.inf)
        filled &= latest[ends, None] - earliest[cells] >= shares.least
        starts, stops = starts[filled], stops[filled]
        runs[filled] = run_risks(starts, stops) - (before[stops] - before[starts])
        for layer in layers:
            totals = runs + gaps[layer - 1, cells]
            gaps[layer, ends] = np.where(alive[layer, ends], totals.min(axis=1), np.inf)
            links[layer, ends] = cells[totals.argmin(axis=1)]
    return gaps, links
