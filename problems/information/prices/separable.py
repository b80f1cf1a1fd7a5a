"""The highest price of a forecast for the Brier and log losses, tilted or not, on many labels.

With the tilt tau and T = tau . w, the gain of a posterior w is a sum over the labels of

    potentials w + slope T c(tau w / T) - p g(w / p),    c(v) = v^2 - v or v log v.

Multipliers for sum(w) = 1 and for T bound it on a box by one maximisation for each label. That is
exact, as a term is concave on one interval and convex outside it, and the part in T is concave for
the log loss and convex for Brier's. A box in which the bound is loose is cut (Falk and Soland). The
first boxes say which label is likeliest: that caps all the others, whose terms are then nearly
concave, so that mostly one side is cut.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....core.arrays import EPS, TINY, Array, normalise_rows
from ....core.divergences import Divergence
from ....core.losses import Loss
from ....solvers.run import Run
from ....solvers.search.branch_and_bound import Cells
from .search import Market, PriceSearch

_BLOCK, _MOST_OPEN = 16_384, 4_000_000  # entries of boxes: bounded at once, and kept in memory
_LEAST_RATIO = 1e-30
_NEWTON_STEPS, _FLATTEST = 20, 1e-9
_ACCURACY = 0.02  # of the maximisations of a box's terms together, as a share of the tolerance
_MAX_TRIALS, _GROWTH = 40, 4.0  # of a multiplier, and of its steps until it is bracketed
_LOOSENESS = 0.25  # the share of an open box's excess that better multipliers might still remove
_CENTRAL = 0.3  # a cut is at least this share of a side from its ends


class Separable(NamedTuple):
    """A Bayes risk of -T sum c(tilt w / T), for the log loss or else the Brier loss."""

    is_log: bool
    tilt: Array

    @classmethod
    def of(cls, loss: Loss, n_labels: int) -> "Separable | None":
        base, tilt = loss._untilted(n_labels)
        structure = base.structure()
        return cls(structure.entropy, tilt) if structure.entropy or structure.brier else None

    def takes(self, f: Divergence) -> bool:
        return f.bends_between(np.ones(1), self.is_log) is not None

    def is_concave_at_0(self, f: Divergence) -> bool:
        """If not, the search must also choose which labels a posterior leaves out."""
        piece = f.bends_between(np.ones(1), self.is_log)
        return piece is not None and not piece[0].any()


class Boxes(NamedTuple):
    """`low` and `high` bound w and then T. The rest is left by a box's bound for its halves."""

    low: Array
    high: Array
    leaders: Array
    multipliers: Array
    steps: Array
    sides: Array
    cuts: Array


class SeparableSearch(PriceSearch):
    """`scale` is that of the standard risk, whose slope the market has."""

    def __init__(self, market: Market, loss: Separable, scale: float) -> None:
        super().__init__(market)
        self.is_log, self.tilt = loss.is_log, loss.tilt / loss.tilt.max()
        self.slope, self.is_tilted = market.slope * loss.tilt.max() / scale, self.tilt.min() < 1
        self.cuts_total = self.is_tilted and not self.is_log
        self.max_open_cells = _MOST_OPEN // len(self.tilt)

    def terms(self, w: Array, total: Array) -> Array:
        (f, prior, potentials, _), v = self.market, self.tilt * w / total
        convex = v * (np.log(np.maximum(v, TINY)) if self.is_log else v - 1)
        return np.asarray(potentials * w + self.slope * total * convex - prior * f.g(w / prior))

    def rises(self, w: Array, total: Array) -> tuple[Array, Array]:
        """The first two derivatives of the terms, but for g."""
        weight, v = self.slope * self.tilt, self.tilt * w / total
        if self.is_log:
            return self.market.potentials + weight * (np.log(v) + 1), weight / w
        return self.market.potentials + weight * (2 * v - 1), 2 * weight * self.tilt / total

    def whole(self) -> Cells:
        m = len(self.tilt)
        low, high = np.eye(m, m + 1) / m * (1 - EPS), np.ones((m, m + 1))
        steps, zeros = np.full(m, 1 + self.slope), np.zeros(m)
        return self._tightened(
            Boxes(low, high, np.arange(m), np.zeros((m, 2)), steps, zeros.astype(int), zeros)
        )

    def widths(self, cells: Cells) -> Array:
        boxes, every = Boxes(*cells), np.arange(len(cells[0]))
        return np.asarray(boxes.high[every, boxes.sides] - boxes.low[every, boxes.sides])

    def split(self, cells: Cells) -> Cells:
        boxes, count = Boxes(*(np.concatenate([part, part]) for part in cells)), len(cells[0])
        first, sides, cuts = np.arange(count), boxes.sides[:count], boxes.cuts[:count]
        boxes.high[first, sides] = boxes.low[first + count, sides] = cuts
        return self._tightened(boxes)

    def _tightened(self, boxes: Boxes) -> Boxes:
        """Without what the simplex and the order of the labels rule out."""
        low, high, every = boxes.low[:, :-1], boxes.high[:, :-1], np.arange(len(boxes.low))
        tilt, margin = self.tilt, 16 * EPS
        low[every, boxes.leaders] = low.max(axis=1)
        spare = 1 + margin - low.sum(axis=1, keepdims=True)
        np.minimum(high, np.minimum(low + spare, high[every, boxes.leaders, None]), out=high)
        least = (low @ tilt + (spare[:, 0] - 2 * margin) * tilt.min()) * (1 - margin)
        most = (low @ tilt + spare[:, 0]) * (1 + margin)
        boxes.low[:, -1] = np.maximum(np.maximum(boxes.low[:, -1], least), tilt.min())
        boxes.high[:, -1] = np.minimum(boxes.high[:, -1], most)
        kept = (boxes.low <= boxes.high).all(axis=1) & (high.sum(axis=1) >= 1 - margin)
        return Boxes(*(part[kept] for part in boxes))

    def bound(self, cells: Cells, run: Run) -> Array:
        floors, size = np.full(len(cells[0]), -np.inf), 1 + _BLOCK // len(self.tilt)
        for first in range(0, len(floors), size):
            if first and run.deadline.passed:
                break
            block = slice(first, first + size)
            floors[block] = -self._ceilings(Boxes(*(part[block] for part in cells)), run)
        return floors

    def _ceilings(self, boxes: Boxes, run: Run) -> Array:
        relaxed = _Relaxation(self, boxes, self.enough(run), _ACCURACY * run.tol)
        ceilings, moments = relaxed.least()
        w = normalise_rows(moments[:, 0, :-1], self.market.prior)
        self.offer(w, self.terms(w, (w @ self.tilt)[:, None]).sum(axis=1), run)
        excess = np.clip(np.nan_to_num(ceilings - relaxed.enough), run.tol, 1 + self.slope)
        boxes.steps[:] = np.sqrt(excess * (1 + self.slope)) / 2
        self._choose_cuts(boxes, moments[:, 0], moments[:, 1] - moments[:, 0] ** 2)
        return ceilings

    def _choose_cuts(self, boxes: Boxes, means: Array, variances: Array) -> None:
        """The bound mixes points of the box. Cut the side along which that gained most."""
        every, widths = np.arange(len(means)), boxes.high - boxes.low
        w, total = np.maximum(means[:, :-1], TINY), means[:, -1:]
        bends = np.broadcast_to(self.rises(w, total)[1], w.shape)
        bends = np.hstack([bends, (bends * (w / total) ** 2).sum(axis=1, keepdims=True)])
        gains = np.nan_to_num(bends * np.maximum(variances, 0.0)) + EPS * widths**2
        gains[:, -1] *= self.cuts_total
        sides, leaders = gains.argmax(axis=1), boxes.leaders
        # Cutting the likeliest label's side lowers the caps of all the others at once.
        is_capped = (sides < w.shape[1]) & (4 * widths[every, leaders] > widths[every, sides])
        boxes.sides[:] = sides = np.where(is_capped, leaders, sides)
        low, width = boxes.low[every, sides], widths[every, sides]
        share = np.nan_to_num((means[every, sides] - low) / width)
        boxes.cuts[:] = low + width * np.clip(share, _CENTRAL, 1 - _CENTRAL)


class _Relaxation:
    """The Lagrangian on some boxes. It has a row for each box, or for each end of its T."""

    def __init__(self, search: SeparableSearch, boxes: Boxes, enough: float, tol: float) -> None:
        self.search, self.boxes, self.enough, self.tol = search, boxes, enough, tol
        ends = [boxes.high[:, -1:], boxes.low[:, -1:]]
        ends = ends if search.cuts_total else [np.ones_like(ends[0])]
        self.totals, (f, prior, _, _) = np.concatenate(ends), search.market
        self.low, self.high = (np.tile(end[:, :-1], (len(ends), 1)) for end in boxes[:2])
        self.shifts = np.tile(boxes.multipliers[:, 0], len(ends))
        self.at_low, self.at_high = (search.terms(w, self.totals) for w in (self.low, self.high))
        bends = search.rises(prior, self.totals)[1] * prior
        piece = f.bends_between(bends, search.is_log)
        assert piece is not None
        self.left, self.right = (np.clip(prior * t, self.low, self.high) for t in piece)
        self.concave = np.clip(prior, self.left, self.right)

    def least(self) -> tuple[Array, Array]:
        """For each box, a ceiling, and the first two moments of the points that it mixes."""
        boxes, tilt, count = self.boxes, self.search.tilt, len(self.boxes.low)

        def at_tilt_price(rows: Array, prices: Array) -> tuple[Array, Array, Array]:
            both = np.append(rows, rows + count) if self.search.cuts_total else rows
            prices, steps = np.resize(prices, len(both)), boxes.steps[both % count]
            values, self.shifts[both], moments = _minimise(
                lambda live, shifts: self._at(both[live], shifts, prices[live]),
                self.shifts[both],
                steps,
                self.enough,
            )
            worse = np.arange(len(rows)) + len(rows) * values.reshape(-1, len(rows)).argmax(axis=0)
            means = moments[worse, 0]
            return values[worse], means[:, -1] - means[:, :-1] @ tilt, moments[worse]

        if self.search.is_tilted:
            ceilings, boxes.multipliers[:, 1], moments = _minimise(
                at_tilt_price, boxes.multipliers[:, 1], boxes.steps, self.enough
            )
        else:
            ceilings, _, moments = at_tilt_price(np.arange(count), np.zeros(count))
        boxes.multipliers[:, 0] = self.shifts.reshape(-1, count).mean(axis=0)
        return ceilings, moments

    def _at(self, rows: Array, shifts: Array, tilt_prices: Array) -> tuple[Array, Array, Array]:
        """The Lagrangian's maximum, its derivative by the shift, and the maximiser's moments."""
        search, totals = self.search, self.totals[rows]
        charges = shifts[:, None] + tilt_prices[:, None] * search.tilt
        w, gains = self._on_concave_piece(rows, charges)
        for ends, terms in (self.low[rows], self.at_low), (self.high[rows], self.at_high):
            at_end = terms[rows] - charges * ends
            w, gains = np.where(at_end > gains, ends, w), np.maximum(at_end, gains)
        size = np.abs(gains).sum(axis=1) + w @ np.abs(search.market.potentials) + search.slope + 1
        size += 2 * (np.abs(shifts) + np.abs(tilt_prices))
        values, totals = gains.sum(axis=1) + shifts + 32 * EPS * size, totals[:, 0]
        if search.is_log and search.is_tilted:  # T parts from the terms, as -slope T log T
            totals = np.clip(np.exp(tilt_prices / search.slope - 1), search.tilt.min(), 1.0)
            values -= search.slope * totals * np.log(totals)
        values, point = values + tilt_prices * totals, np.column_stack([w, totals])
        return values, 1 - w.sum(axis=1), np.stack([point, point * point], axis=1)

    def _on_concave_piece(self, rows: Array, charges: Array) -> tuple[Array, Array]:
        """Newton's method on the slope of g. The last tangent bounds each term, however it went."""
        search, (f, prior, _, _) = self.search, self.search.market
        left, right, totals = self.left[rows], self.right[rows], self.totals[rows]
        inside = np.clip(_LEAST_RATIO * prior, left, right)
        w = np.maximum(self.concave[rows], inside)
        for steps_left in reversed(range(_NEWTON_STEPS)):
            (wanted, bends), slopes = search.rises(w, totals), f.slope(w / prior)
            errors = wanted - charges - slopes
            room = np.where(errors > 0, right, left) - w
            above = np.where(room == 0, 0.0, errors * room)
            if not (steps_left and above.sum(axis=1).max() > self.tol):
                break
            flatness = np.maximum(1 - bends * prior / f.curvature(w / prior), _FLATTEST)
            ahead = np.minimum(slopes + errors / flatness, f.slope(right / prior))
            w = np.fmin(np.fmax(prior * f.maximiser(ahead), inside), right)
        self.concave[rows] = w
        return w, search.terms(w, totals) - charges * w + above


def _minimise(
    evaluate: Callable[[Array, Array], tuple[Array, Array, Array]],
    start: Array,
    steps: Array,
    enough: float,
) -> tuple[Array, Array, Array]:
    """Cutting planes on convex functions of one number, until each is `enough` or never will be.

    `evaluate(rows, numbers)` gives values, derivatives and points. This gives the least values,
    their numbers, and the mixtures of points from either side whose derivatives are 0.
    """
    x, live, steps = start.copy(), np.arange(len(start)), steps.copy()
    least, best = np.full(len(x), np.inf), start.copy()
    places, heights, rises = np.full((3, 2, len(x)), np.nan)
    for trial in range(_MAX_TRIALS):
        values, derivatives, found = evaluate(live, x[live])
        if not trial:
            points = np.stack([found, found])
        at, lower = (1 * (derivatives > 0), live), values < least[live]
        places[at], heights[at], rises[at], points[at] = x[live], values, derivatives, found
        least[live[lower]], best[live[lower]] = values[lower], x[live[lower]]
        (a, b), (at_a, at_b), (falls, climbs) = places[:, live], heights[:, live], rises[:, live]
        crossing = (at_a - at_b + climbs * (b - a)) / (climbs - falls) / (b - a)
        floors = at_a + falls * crossing * (b - a)
        outward = x[live] - np.sign(derivatives) * steps[live]
        x[live] = np.where(np.isnan(floors), outward, a + (b - a) * np.clip(crossing, 0.01, 0.99))
        steps[live] *= _GROWTH
        is_settled = least[live] - floors <= _LOOSENESS * (least[live] - enough)
        live = live[~is_settled & (least[live] > enough) & (np.abs(derivatives) > 4 * EPS)]
        if not len(live):
            break
    shares = np.where(np.isnan(rises[0]), 1.0, np.nan_to_num(rises[0] / (rises[0] - rises[1])))
    return least, best, points[0] + shares[:, None, None] * (points[1] - points[0])
