"""The Newton step for rate-distortion with any smooth f.

With a multiplier tau for the rate and s for the costs C, the dual maximises

    p.alpha - (free multipliers) . (their limits)   subject to   tau h_a((alpha - s.C) / tau) <= 0

for each action a. That is jointly convex, so one method serves every goal. The multipliers of these
constraints are the output distribution.
"""

from typing import NamedTuple

import numpy as np

from ....core.arrays import TINY, Array
from ....core.divergences import MUTUAL
from ...forms import RATE, SourceCoding, SourceDual
from ...pricing import Prices, price
from ..interior_point import invert, longest_step

_RAREST = 1e-14  # the least mass that a label is given
_MOST_GROWTH = 20.0  # of a free multiplier in one step
_DAMPING = 0.1  # Levenberg-Marquardt's, as a multiple of each row's error
_LEAST_RIDGE = 1e-14
_LEAST_PIVOT = 1e-13
_LINEAR_BELOW = -0.7  # a relative step in exp(alpha) below this is continued in alpha
_RATIO_HEADROOM = 4.0  # over the largest ratio that a channel can have
_SLACK_HEADROOM = 0.3  # of an action's slack, which can absorb some overshoot


class Iterate(NamedTuple):
    """The unknowns, or a change in them. `multipliers` are those of the goal's limits.

    Complementarity pairs `output` with `slacks`, and `limit_slacks` with `multipliers`.
    """

    potentials: Array
    multipliers: Array
    slacks: Array
    output: Array
    limit_slacks: Array

    @property
    def gap(self) -> float:
        return float(self.output @ self.slacks + self.limit_slacks @ self.multipliers)

    def longest_dual_step(self, step: "Iterate") -> float:
        growth = self.multipliers, -step.multipliers / _MOST_GROWTH
        return longest_step(
            (self.slacks, step.slacks), (self.multipliers, step.multipliers), growth
        )

    def longest_primal_step(self, step: "Iterate") -> float:
        return longest_step((self.output, step.output), (self.limit_slacks, step.limit_slacks))

    def plus(self, step: "Iterate", dual: float, primal: float) -> "Iterate":
        lengths = dual, dual, dual, primal, primal
        return Iterate(*(v + t * d for v, t, d in zip(self, lengths, step, strict=True)))


class Constraints(NamedTuple):
    """The dual's constraints at a point: their values tau h, and the arguments of g* in them."""

    values: Array
    prices: Prices
    arguments: Array
    tau: float
    slopes: Array


class Dual:
    """The dual of one form."""

    def __init__(self, form: SourceCoding) -> None:
        self.form, self.f = form, form.f
        self.prior = np.maximum(form.prior, _RAREST)
        self.prior /= self.prior.sum()
        self.limited = form.goal.limited
        self.limits = form.goal.limits[self.limited]
        self.n_pairs = form.costs.shape[1] + len(self.limited)

    def evaluate(
        self, potentials: Array, free: Array, shifts: Array | None, gap: float
    ) -> Constraints:
        """Price the actions, well within `gap`."""
        multipliers = self.form.goal.weights.copy()
        multipliers[self.limited] = free
        tau, slopes = float(multipliers[RATE]), multipliers[1:] / multipliers[RATE]
        scores = self.form.scores(potentials / tau, slopes)
        precision = min(max(0.03 * gap / tau, 1e-14), 1e-3)
        prices = price(self.f, scores, self.prior, shifts, precision=precision, safe=tau > 1e3)
        scores += prices.shifts
        return Constraints(tau * prices.values, prices, scores, tau, slopes)

    def centre(
        self, potentials: Array, free: Array, at: Constraints, mu: float
    ) -> tuple[Iterate, Constraints]:
        """Add to the potentials the constant that is best for the barrier of weight mu."""
        highest = at.values.max()
        gaps, least = highest - at.values, mu
        for _ in range(30):  # Newton's method on a concave form of sum(mu / slack) = 1
            shares = mu / (gaps + least)
            total = shares.sum()
            if not total > 1.01:
                break
            least += mu * total * (total - 1) / (shares @ shares)
        drop, slacks = highest + least, gaps + least
        prices = at.prices._replace(shifts=at.prices.shifts + drop / at.tau)
        point = Iterate(potentials - drop, free, slacks, mu / slacks, mu / free)
        return point, at._replace(values=-slacks, prices=prices)

    def row_errors(self, point: Iterate, at: Constraints) -> Array:
        """How far the joint's rows are from summing to the prior."""
        return np.asarray(np.abs(at.prices.posteriors @ point.output - self.prior))

    def points(self, point: Iterate, at: Constraints) -> tuple[Array, SourceDual]:
        dual = SourceDual(point.potentials / at.tau, at.slopes, at.prices.shifts)
        return at.prices.posteriors * point.output, dual


class Newton:
    """The optimality conditions, linearised at a point and factorised.

    The system in the potentials is bordered by a row and a column for each free multiplier.
    """

    def __init__(self, dual: Dual, point: Iterate, at: Constraints) -> None:
        self.dual, self.point, self.at = dual, point, at
        w, k = at.prices.posteriors, at.prices.curvatures
        # The weights of the constraints' Hessians, and of their gradients' outer products.
        hessians, gradients = point.output / at.tau, point.output / point.slacks
        self.totals = np.maximum(k.sum(axis=0), TINY)
        self.row_errors = dual.row_errors(point, at)
        ridge = np.maximum(_DAMPING * self.row_errors, _LEAST_RIDGE * dual.prior)
        ridge /= at.tau + np.abs(point.potentials)
        if dual.f == MUTUAL and dual.form.output is None:  # k = w, so the two terms are one
            plus, minus = w * np.sqrt(np.maximum(gradients - hessians, 0.0)), None
        else:
            plus, minus = w * np.sqrt(gradients), k * np.sqrt(hessians / self.totals)
        self.solve = invert(k @ hessians, plus, minus, ridge)
        self.jacobian = self.mean_sensitivity = np.zeros((0, len(self.totals)))
        if len(dual.limited):
            self._border(hessians, gradients)

    def _border(self, hessians: Array, gradients: Array) -> None:
        dual, point, at = self.dual, self.point, self.at
        w, k = at.prices.posteriors, at.prices.curvatures
        # The derivative of tau * scores by each free multiplier, then centred on each action.
        self.sensitivity = -dual.form.costs.stack[dual.limited - 1]
        rate_is_limited = dual.limited[0] == RATE
        if rate_is_limited:
            self.sensitivity[0] = dual.form.costs.charge(at.slopes)
            self.sensitivity[0] -= (point.potentials / at.tau)[:, None]
        self.jacobian = np.einsum("ya,jya->ja", w, self.sensitivity)
        if rate_is_limited:
            self.jacobian[0] += at.values / at.tau
        self.mean_sensitivity = np.einsum("ya,jya->ja", k, self.sensitivity) / self.totals
        self.sensitivity -= self.mean_sensitivity[:, None]
        weighted = k * self.sensitivity
        self.border = weighted @ hessians + (gradients * self.jacobian) @ w.T
        corner = np.einsum("iya,jya->ija", weighted, self.sensitivity) @ hessians
        corner += (gradients * self.jacobian) @ self.jacobian.T
        corner += np.diag(point.limit_slacks / point.multipliers)
        self.solved_border = np.array([self.solve(row) for row in self.border])
        # Cancellation can leave the Schur complement of the border indefinite.
        scale = np.outer(*[corner.diagonal() ** -0.5] * 2)
        schur = np.nan_to_num((corner - self.border @ self.solved_border.T) * scale)
        pivots, axes = np.linalg.eigh(schur)
        self.inverse_schur = (axes / np.maximum(pivots, _LEAST_PIVOT)) @ axes.T * scale

    def step(self, products: Array | float, limit_products: Array | float) -> Iterate:
        """The step towards these products of the two complementary pairs."""
        point, w = self.point, self.at.prices.posteriors
        residuals = self.at.values + point.slacks
        outputs = point.output + (products + point.output * self.at.values) / point.slacks
        potentials = self.solve(self.dual.prior - w @ outputs)
        free = limit_slacks = point.multipliers
        if len(free):
            rhs = limit_products / point.multipliers - self.dual.limits - self.jacobian @ outputs
            free = self.inverse_schur @ (rhs - self.border @ potentials)
            potentials -= free @ self.solved_border
            residuals += free @ self.jacobian
            limit_slacks = (limit_products - point.limit_slacks * free) / point.multipliers
            limit_slacks -= point.limit_slacks
        slacks = -residuals - potentials @ w
        output = (products - point.output * slacks) / point.slacks - point.output
        return Iterate(potentials, free, slacks, output, limit_slacks)

    def move(self, step: Iterate, length: float, gap: float) -> tuple[Iterate, Constraints]:
        """The point this far along a step, and the constraints there.

        Newton's model overshoots for rare labels, which have almost no curvature until their
        ratios are large. So their potentials are held back, which changes no short step.
        """
        at, scale = self.at, length / self.at.tau
        d_shifts = -(step.potentials @ at.prices.curvatures) / self.totals
        change = length * step.potentials
        if self.dual.f == MUTUAL:
            change = self._step_in_exponentials(change, length * step.multipliers)
        else:
            change = np.minimum(change, self._headroom(scale * d_shifts, scale * step.multipliers))
        shifts = at.prices.shifts + scale * (d_shifts - step.multipliers @ self.mean_sensitivity)
        moved = self.point.plus(step, length, length)
        moved = moved._replace(potentials=self.point.potentials + change)
        return moved, self.dual.evaluate(moved.potentials, moved.multipliers, shifts, gap)

    def _step_in_exponentials(self, change: Array, d_multipliers: Array) -> Array:
        """For mutual information the constraints are linear in exp(alpha), so step in that."""
        offset: Array | float = 0.0
        if len(d_multipliers):  # the part of the change that only makes up for the multipliers'
            w, output = self.at.prices.posteriors, self.point.output
            moves = (w * self.sensitivity) @ output + (output * self.mean_sensitivity) @ w.T
            offset = -(d_multipliers @ moves) / np.maximum(w @ output, TINY)
        x = (change - offset) / self.at.tau
        bent = np.log1p(np.maximum(x, _LINEAR_BELOW)) + np.minimum(x - _LINEAR_BELOW, 0)
        return np.asarray(offset + self.at.tau * bent)

    def _headroom(self, d_shifts: Array, d_multipliers: Array) -> Array:
        """No entry of a channel exceeds 1, so keep each ratio near 1 / output, or where it is."""
        point, at = self.point, self.at
        ceilings = self.dual.f.slope(_RATIO_HEADROOM / np.minimum(point.output, 1.0))
        over = at.arguments - (ceilings + _SLACK_HEADROOM * point.slacks / at.tau)
        np.minimum(over, 0.0, out=over)
        over += d_shifts
        if len(d_multipliers):
            over += np.tensordot(d_multipliers, self.sensitivity, 1)
        return np.asarray(-at.tau * over.max(axis=1))
