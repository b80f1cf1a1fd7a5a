"""The primal-dual method on the joint distribution J[y, a].

It minimises tau * rate(J) + costs . J, where each row of J sums to its label's mass and the limits
hold. The barrier keeps every cell positive, so the method does not mind a slope at which the
problem is all but a linear program, or limits that leave no room. The rate's Hessian has a block
for each action, which is inverted in closed form. That leaves one system in the labels and limits.
"""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ...forms import RATE, SourceCoding, SourceDual
from ...program import Pair
from ..interior_point import PrimalDual, invert, invert_definite, longest_step

_TO_BOUNDARY = 0.99
_LAG = 0.1  # the share of the error in the nonlinear equations below which the gap may not fall
_PROGRESS, _PATIENCE = 0.7, 25  # stop after this many steps that narrow nothing by this factor
_MOST_GROWTH, _MAX_HALVINGS = 30, 30  # of the error in one step
_LEAST_LIMIT = 1e-18
_DEAREST_AT_FIRST = 1e6  # a cost above this is a penalty, and does not set the first gap
_OVERSTATEMENT = 5  # by which the estimate usually exceeds the certified width


class _Unknowns(NamedTuple):
    """A point, or a step. `joint` pairs with `reduced_costs`, and `multipliers` with `slacks`."""

    joint: Array
    reduced_costs: Array
    multipliers: Array
    slacks: Array
    potentials: Array
    output_prices: Array

    def plus(self, step: "_Unknowns", length: float) -> "_Unknowns":
        return _Unknowns(*(v + length * d for v, d in zip(self, step, strict=True)))

    def longest(self, step: "_Unknowns") -> float:
        return longest_step(*zip(self[:4], step[:4], strict=True))


class JointMethod(PrimalDual):
    """A forbidden cell keeps its first value among the unknowns, and counts as 0."""

    least_centring = 1e-3

    def __init__(self, form: SourceCoding) -> None:
        goal, (m, n) = form.goal, form.costs.shape[1:]
        self.form, self.prior, self.limits = form, form.prior[:, None], goal.limits[goal.limited]
        self.rate_is_limited = RATE in goal.limited  # its row is then the rate's gradient
        self.rows = form.costs.reshape(-1, m * n)[goal.limited - 1]
        self.costs = np.tensordot(goal.weights[1:], form.costs, 1)
        self.allowed = np.ones((m, n)) if form.forbidden is None else 1.0 * ~form.forbidden
        self.n_pairs = self.allowed.sum() + len(self.limits)
        self.narrowest, self.idle_steps = np.inf, 0
        self._move_to(self._first_point())

    def _first_point(self) -> _Unknowns:
        """Near the central path at a gap of about 1, with the costly cells rare."""
        form, (m, n) = self.form, self.allowed.shape
        multipliers, gap = 1 / np.maximum(self.limits, _LEAST_LIMIT), 1.0
        if self.rate_is_limited:
            self.rows[0], multipliers[0] = 0.0, np.sqrt(multipliers[0])
        if form.output is not None:
            gap = max(form.prior @ np.minimum(self.costs, _DEAREST_AT_FIRST) @ form.output, gap)
        mu = gap / self.n_pairs
        prices = self.costs + (multipliers @ self.rows).reshape(m, n)
        prices += mu * self.allowed.sum(axis=1, keepdims=True) / self.prior
        joint = mu / (prices if form.output is None else prices + mu * m / form.output)
        if form.output is None:
            joint *= self.prior / (joint * self.allowed).sum(axis=1, keepdims=True)
        slacks = np.maximum(mu / multipliers, self.limits / 2)
        return _Unknowns(joint, mu / joint, multipliers, slacks, np.zeros(m), np.zeros(n))

    def _move_to(self, x: _Unknowns) -> None:
        f, self.x, self.joint = self.form.f, x, x.joint * self.allowed
        self.output = self.joint.sum(axis=0)
        self.posteriors = self.joint / self.output
        ratios = self.posteriors / self.prior
        inside = np.where(self.allowed > 0, ratios, 1.0)
        slopes, self.elasticities = f.slope(inside), inside * f.curvature(inside)
        gradient = slopes + (self.form.prior @ f.g(ratios) - (self.posteriors * slopes).sum(axis=0))
        self.tau = x.multipliers[0] if self.rate_is_limited else 1.0
        if self.rate_is_limited:  # the rate is homogeneous, so this row measures it
            self.rows[0] = gradient.ravel()
        self.room = self.limits - self.rows @ self.joint.ravel()
        self.reduced = self.costs + (x.multipliers @ self.rows).reshape(ratios.shape)
        self.reduced += (0 if self.rate_is_limited else gradient) - x.potentials[:, None]
        self.reduced -= x.output_prices
        self.row_errors = self.form.prior - self.joint.sum(axis=1)
        # The linearised problem's gap, once each potential has made its row's reduced costs >= 0.
        least = np.minimum((self.reduced * self.allowed).min(axis=1), 0.0)
        gap = np.vdot(self.joint, self.reduced) - self.form.prior @ least
        self.error = abs(gap + x.multipliers @ np.abs(self.room)) + np.abs(self.row_errors).sum()
        self.width = self.error / _OVERSTATEMENT

    def points(self) -> Pair:
        slopes = self.form.goal.multipliers(self.x.multipliers)[1:]
        return self.joint, SourceDual(self.x.potentials / self.tau, slopes / self.tau)

    def factorise(self) -> bool:
        self.idle_steps = 0 if self.error < _PROGRESS * self.narrowest else self.idle_steps + 1
        self.narrowest = self.narrowest if self.idle_steps else self.error
        if self.idle_steps > _PATIENCE or not np.isfinite(self.error):
            return False
        self._invert_blocks()
        x, diagonal = self.x, self.diagonal.sum(axis=1)
        edges = self.diagonal / np.sqrt(self.totals)
        self.solve = invert(diagonal, self.scaling, edges, 1e-14 * diagonal)
        if len(self.limits):
            moves = np.array([self._respond(row.reshape(edges.shape)) for row in self.rows])
            self.border, corner = moves.sum(axis=2), moves.reshape(len(moves), -1) @ self.rows.T
            self.solved_border = np.array([self.solve(row) for row in self.border])
            schur = corner - self.border @ self.solved_border.T
            pivots = np.maximum(schur.diagonal(), 0.0) + 1e-15 * corner.diagonal()
            self.solve_limits = invert_definite(schur, pivots + x.slacks / x.multipliers)
        return True

    def _invert_blocks(self) -> None:
        """An action's block has the inverse diag(d) - d d' / sum(d) + v v' / stiffness.

        The first two terms move mass among its labels, and v is the cheapest way to add to it.
        """
        x, w, bends = self.x, self.posteriors, self.tau * self.elasticities
        shares = self.allowed / (bends + x.reduced_costs)
        self.diagonal = x.joint * shares
        self.totals, held = self.diagonal.sum(axis=0), w * x.reduced_costs * shares
        spare = held.sum(axis=0)
        self.growth = w * bends * shares + self.diagonal * (spare / self.totals)
        stiffness = (held * bends).sum(axis=0) / self.output + spare * spare / self.totals
        self.scaling = self.growth / np.sqrt(stiffness) * (self.form.output is None)

    def _respond(self, pulls: Array) -> Array:
        """The inverse of the blocks, applied to `[y, a]`."""
        centred = pulls - (self.diagonal * pulls).sum(axis=0) / self.totals
        return np.asarray(self.diagonal * centred + self.scaling * (self.scaling * pulls).sum(0))

    def _direction(self, products: Array | float, limit_products: Array | float) -> _Unknowns:
        """The step towards these products of the two complementary pairs."""
        x, wanted = self.x, self.form.output
        pulls = products / x.joint - self.reduced
        d_joint = self._respond(pulls)
        if wanted is not None:
            d_joint += self.growth * (wanted - self.output)
        d_potentials = self.solve(self.row_errors - d_joint.sum(axis=1))
        d_multipliers = d_slacks = x.multipliers
        if len(self.limits):
            excess = self.rows @ d_joint.ravel() - self.room + limit_products / x.multipliers
            d_multipliers = self.solve_limits(excess + self.border @ d_potentials)
            d_potentials += d_multipliers @ self.solved_border
            d_slacks = (limit_products - x.slacks * d_multipliers) / x.multipliers - x.slacks
        change = d_potentials[:, None] - (d_multipliers @ self.rows).reshape(d_joint.shape)
        d_joint += self._respond(change)
        pushed = x.reduced_costs * d_joint / x.joint
        d_reduced = (products / x.joint - x.reduced_costs - pushed) * self.allowed
        d_prices = (self.posteriors * (pushed - pulls - change)).sum(axis=0) * (wanted is not None)
        return _Unknowns(d_joint, d_reduced, d_multipliers, d_slacks, d_potentials, d_prices)

    def _gap(self, x: _Unknowns) -> float:
        return float(np.vdot(x.joint * self.allowed, x.reduced_costs) + x.multipliers @ x.slacks)

    def predict(self) -> tuple[float, float]:
        self.affine = self._direction(0.0, 0.0)
        self.affine_length = min(self.x.longest(self.affine), 1.0)
        return self._gap(self.x), self._gap(self.x.plus(self.affine, self.affine_length))

    def correct(self, gap: float, centring: float) -> bool:
        mu = max(centring * gap, min(_LAG * (self.error - gap), gap)) / self.n_pairs
        affine, weight = self.affine, self.affine_length
        step = self._direction(
            mu - weight * affine.joint * affine.reduced_costs,
            mu - weight * affine.multipliers * affine.slacks,
        )
        # Where g is a steep power, a step that empties a cell is far from its linear model.
        x, error, length = self.x, self.error, min(_TO_BOUNDARY * self.x.longest(step), 1.0)
        for _ in range(_MAX_HALVINGS):
            self._move_to(x.plus(step, length))
            if self.error < _MOST_GROWTH * max(error, gap):
                return True
            length /= 2
        self._move_to(x)
        return False
