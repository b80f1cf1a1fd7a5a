"""The globally best soft map for two labels.

Sort the rows by likelihood ratio, so that their running sums trace a concave curve. A map's
deficiency is the least 2 (e0 + e1) for which its own polygon lies above that curve moved right by
e0 and down by e1. Whether k edges suffice is decided greedily, each edge being a tangent to the
moved curve. The least e1 falls as e0 grows, so an interval [a, b] of e0 holds nothing below
a + e1(b), which gives a branch and bound.
"""

import numpy as np

from ....core.arrays import Array, normalise_rows
from ....core.settings import Deadline, Settings
from ....solvers.compiling import compiled_exactly, interpreted_while_small
from ....solvers.run import Run
from ....solvers.search.branch_and_bound import Cells, Partition, branch_and_bound

_TOL = 2e-8
_ROUNDING = 1e-12
_HALVINGS = 15
"""About how many a bracket on e1 takes."""


def _fit_steps(rows: Array, stops: Array) -> int:
    return len(stops) * (4 + 2 * len(rows).bit_length())


@interpreted_while_small(lambda rows, curve, right, down, stops: _fit_steps(rows, stops))
@compiled_exactly
def _fits(rows: Array, curve: Array, right: float, down: float, stops: Array) -> bool:
    """Whether `len(stops)` edges suffice. Their ends, as fractional row numbers, go in `stops`."""
    n = len(rows)
    a = b = 0.0
    at = 0
    stops[:] = n
    for edge in range(len(stops)):
        # The tangent touches the first corner ahead whose next edge, extended, passes above us.
        low, high = 0, n
        while low < high:
            i = (low + high) // 2
            run, rise = curve[i, 0] + right - a, curve[i, 1] - down - b
            if run > 0 and rows[i, 1] * run <= rows[i, 0] * rise:
                high = i
            else:
                low = i + 1
        run, rise = curve[low, 0] + right - a, curve[low, 1] - down - b
        if (curve[n, 1] - b) * run >= (curve[n, 0] - a) * rise:
            return True
        low, high = max(low, at), n
        while high - low > 1:
            i = (low + high) // 2
            if (curve[i, 1] - b) * run >= (curve[i, 0] - a) * rise:
                low = i
            else:
                high = i
        above = (curve[low, 1] - b) * run - (curve[low, 0] - a) * rise
        share = min(max(above / max(rows[low, 0] * rise - rows[low, 1] * run, 1e-300), 0.0), 1.0)
        a, b, at = curve[low, 0] + share * rows[low, 0], curve[low, 1] + share * rows[low, 1], low
        stops[edge] = low + share
    return False


@interpreted_while_small(
    lambda rows, curve, stops, rights, *_: len(rights) * _HALVINGS * _fit_steps(rows, stops)
)
@compiled_exactly
def _bisect(
    rows: Array, curve: Array, stops: Array, rights: Array, lows: Array, highs: Array
) -> None:
    """Narrow each bracket on the least e1, in place."""
    for i in range(len(rights)):
        while highs[i] - lows[i] > _TOL / 16:
            middle = (lows[i] + highs[i]) / 2
            if _fits(rows, curve, rights[i], middle, stops):
                highs[i] = middle
            else:
                lows[i] = middle


class _Shifts(Partition):
    """A cell is an interval of e0, then a low and a high bound on the least e1 throughout it."""

    max_open_cells = 20_000

    def __init__(self, rows: Array, k: int) -> None:
        self.curve = rows, np.vstack([np.zeros(2), np.cumsum(rows, axis=0)])
        self.stops = np.empty(k)

    def least_down(self, rights: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
        lows, highs = lows.copy(), highs.copy()
        _bisect(*self.curve, self.stops, rights, lows, highs)
        return lows, highs

    def bound(self, cells: Cells, run: Run) -> Array:
        starts, _, lows, highs = cells
        best = (starts + highs).argmin()
        run.attain(starts[best] + highs[best], (starts[best], highs[best]))
        return np.asarray(starts + lows)

    def split(self, cells: Cells) -> Cells:
        starts, ends, lows, highs = cells
        middles = (starts + ends) / 2
        low, high = self.least_down(middles, lows, highs)
        return np.r_[starts, middles], np.r_[middles, ends], np.r_[low, lows], np.r_[highs, high]


def best_two_label_map(table: Array, k: int, deadline: Deadline) -> tuple[Array, float]:
    """The best encoder `[x, z]`, and a number that no map's deficiency is below."""
    order = np.argsort(-np.arctan2(table[:, 1], table[:, 0]), kind="stable")
    shifts, run = _Shifts(table[order], k), Run(Settings(tol=_TOL, deadline=deadline))
    first, zero, one, stops = np.array([1e-14]), np.zeros(1), np.ones(1), shifts.stops
    branch_and_bound(shifts, (first, one, zero, shifts.least_down(first, zero, one)[1]), run)
    _fits(*shifts.curve, run.primal[0], run.primal[1], stops)
    stops[-1] = len(table)
    shares = np.clip(stops - np.arange(len(table))[:, None], 0.0, 1.0)
    encoder = np.empty_like(shares)
    encoder[order] = normalise_rows(np.maximum(np.diff(shares, axis=1, prepend=0.0), 0.0))
    return encoder, max(2 * run.lower - _ROUNDING, 0.0)
