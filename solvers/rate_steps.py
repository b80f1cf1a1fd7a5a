"""The Newton step for rate-distortion with any smooth f.

The dual maximises p.alpha - s D - tau R subject to tau h_a((alpha - s L) / tau) <= 0 for each
action. That is jointly convex, so one method serves all three forms: a given slope fixes s and
tau, a given distortion frees s, and a given rate frees tau. The constraints' multipliers are the
action probabilities q.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.divergences import MUTUAL
from .normal_equations import invert
from .pricing import Prices, price
from .rate_program import RateProgram

RAREST = 1e-14


class Point(NamedTuple):
    """`free` is s or tau, and 1 if neither is free; `spare` is the multiplier of `free` >= 0.

    `heights` are the constraints' values, which equal `-slacks` at a feasible point. `arguments`
    are those of g*, alpha - s L + lambda.
    """

    alpha: Array
    free: float
    prices: Prices
    arguments: Array
    heights: Array
    slacks: Array
    q: Array
    spare: float


class Step(NamedTuple):
    """A change in each part of a point, and the longest lengths that keep them positive."""

    alpha: Array
    free: float
    slacks: Array
    q: Array
    spare: float
    dual_reach: float
    primal_reach: float


class Dual:
    """The dual of one program. No label is given less mass than `rarest`."""

    def __init__(self, program: RateProgram, rarest: float = RAREST) -> None:
        self.program, self.source, self.f = program, program.source, program.f
        self.prior = np.maximum(self.source.prior, rarest)
        self.prior /= self.prior.sum()
        self.has_free = program.given != "slope"
        self.target = program.level if self.has_free else 0.0
        self.count = len(self.source.means) + self.has_free

    def slope_and_unit(self, free: float) -> tuple[float, float]:
        """The slope s / tau, and tau."""
        if self.program.given == "rate":
            return 1 / free, free
        return free if self.has_free else self.program.level, 1.0

    def evaluate(self, alpha: Array, free: float, shifts: Array | None, gap: float) -> Point:
        """Price the actions, well within `gap`. The caller sets the slacks and the multipliers."""
        slope, unit = self.slope_and_unit(free)
        scores = self.source.scores(alpha / unit, slope)
        precision = min(max(0.03 * gap / unit, 1e-14), 1e-3)
        prices = price(self.f, scores, self.prior, shifts, precision=precision, safe=unit > 1e3)
        scores += prices.shifts
        heights = unit * prices.values
        return Point(alpha, free, prices, scores, heights, -heights, heights, 0.0)

    def centre(self, point: Point, mu: float) -> Point:
        """Add to alpha the constant that is best for the barrier, and take its multipliers."""
        highest = point.heights.max()
        gaps, least = highest - point.heights, mu
        for _ in range(30):  # Newton's method on a concave form of sum(mu / slack) = 1
            shares = mu / (gaps + least)
            total = shares.sum()
            if not total > 1.01:
                break
            least += mu * total * (total - 1) / (shares @ shares)
        drop, slacks = highest + least, gaps + least
        shifts = point.prices.shifts + drop / self.slope_and_unit(point.free)[1]
        prices = point.prices._replace(shifts=shifts)
        rest = point.arguments, -slacks, slacks, mu / slacks, mu / point.free
        return Point(point.alpha - drop, point.free, prices, *rest)

    def barrier(self, point: Point, mu: float) -> float:
        logs = np.log(point.slacks).sum() + np.log(point.free)
        return float(self.prior @ point.alpha - self.target * point.free + mu * logs)

    def gap(self, point: Point) -> float:
        return float(point.q @ point.slacks + self.has_free * point.spare * point.free)

    def row_errors(self, point: Point) -> Array:
        return np.asarray(np.abs(point.prices.posteriors @ point.q - self.prior))

    def points(self, point: Point) -> tuple[Array, Array]:
        """The channel, unscaled, and the potentials, slope and lambda."""
        slope, unit = self.slope_and_unit(point.free)
        return point.prices.posteriors * point.q, np.r_[
            point.alpha / unit, slope, point.prices.shifts
        ]


class Newton:
    """The optimality conditions, linearised at a point and factorised."""

    def __init__(self, dual: Dual, point: Point, damping: float) -> None:
        self.dual, self.point = dual, point
        w, k, q = point.prices.posteriors, point.prices.curvatures, point.q
        slope, self.unit = dual.slope_and_unit(point.free)
        bend, stiff = q / self.unit, q / point.slacks
        self.totals = np.maximum(k.sum(axis=0), 1e-300)
        ridge = np.maximum(damping * dual.row_errors(point), 1e-14 * dual.prior)
        ridge /= self.unit + np.abs(point.alpha)
        if dual.f == MUTUAL:  # here k = w, so the two rank-|A| terms are one
            self.solve = invert(k @ bend, w * np.sqrt(np.maximum(stiff - bend, 0.0)), None, ridge)
        else:
            self.solve = invert(
                k @ bend, w * np.sqrt(stiff), k * np.sqrt(bend / self.totals), ridge
            )
        if not dual.has_free:
            return
        # `pull` is how the free variable moves each score, and it borders the matrix.
        if dual.program.given == "distortion":
            self.pull = -dual.source.costs
            self.gradient = np.einsum("ya,ya->a", w, self.pull)
        else:
            self.pull = slope * dual.source.costs - (point.alpha / self.unit)[:, None]
            self.gradient = np.einsum("ya,ya->a", w, self.pull) + point.heights / self.unit
        self.mean_pull = np.einsum("ya,ya->a", k, self.pull) / self.totals
        self.pull -= self.mean_pull
        weighted = k * self.pull
        self.border = weighted @ bend + w @ (stiff * self.gradient)
        corner = np.einsum("ya,ya->a", weighted, self.pull) @ bend + stiff @ self.gradient**2
        corner += point.spare / point.free
        self.through = self.solve(self.border)
        self.pivot = max(corner - self.border @ self.through, 1e-13 * corner)

    def step(self, products: Array | float, spare_product: float) -> Step:
        """The step towards q * slacks = `products` and spare * free = `spare_product`."""
        point, w = self.point, self.point.prices.posteriors
        q, z = point.q, point.slacks
        excess = point.heights + z
        aim = (products + q * excess) / z
        alpha = self.solve(self.dual.prior - w @ aim)
        free = spare = 0.0
        if self.dual.has_free:
            rest = spare_product / point.free - self.dual.target - self.gradient @ aim
            free = (rest - self.border @ alpha) / self.pivot
            alpha -= free * self.through
            excess += free * self.gradient
            spare = (spare_product - point.spare * free) / point.free - point.spare
        dz = -excess - alpha @ w
        dq = (products - q * dz) / z - q
        growth = free / point.free
        dual_reach = 1 / max(-(dz / z).min(), -growth, growth / 20, 1e-9)
        primal_reach = 1 / max(-(dq / q).min(), -spare / point.spare, 1e-9)
        return Step(alpha, free, dz, dq, spare, dual_reach, primal_reach)

    def move(self, step: Step, length: float, gap: float, *, guard: bool = True) -> Point:
        """Evaluate the point this far along a step.

        Newton's model overshoots for rare labels, which have almost no curvature until their
        ratios are large. `guard` holds their potentials back, and changes no short step.
        """
        dual, point, scale = self.dual, self.point, length / self.unit
        drift = -(step.alpha @ point.prices.curvatures) / self.totals
        change = length * step.alpha
        if guard and dual.f == MUTUAL:
            change = self._bend(change, length * step.free)
        elif guard:
            change = np.minimum(change, self._room(scale * drift, scale * step.free))
        if dual.has_free:
            drift -= step.free * self.mean_pull
        shifts = point.prices.shifts + scale * drift
        return dual.evaluate(point.alpha + change, point.free + length * step.free, shifts, gap)

    def _bend(self, change: Array, free: float) -> Array:
        """For mutual information the constraints are linear in exp(alpha), so step in that."""
        offset: Array | float = 0.0
        if self.dual.has_free:  # the part of the change that only makes up for the free variable
            w, q = self.point.prices.posteriors, self.point.q
            pulled = (w * self.pull) @ q + w @ (q * self.mean_pull)
            offset = -free * pulled / np.maximum(w @ q, 1e-300)
        x = (change - offset) / self.unit
        return np.asarray(
            offset + self.unit * (np.log1p(np.maximum(x, -0.7)) + np.minimum(x + 0.7, 0))
        )

    def _room(self, drift: Array, free: float) -> Array:
        """No entry of a channel exceeds 1, so keep t_ya below about 4 / q_a, or where it is.

        An action with slack can absorb some excess.
        """
        point = self.point
        ceiling = self.dual.f.slope(4 / np.minimum(point.q, 1.0)) + 0.3 * point.slacks / self.unit
        over = point.arguments - ceiling
        np.minimum(over, 0.0, out=over)
        over += drift
        if self.dual.has_free:
            over += free * self.pull
        return np.asarray(-self.unit * over.max(axis=1))
