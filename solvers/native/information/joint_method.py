"""The primal-dual method on the joint distribution J[y, a].

It minimises tau * rate(J) + costs . J, where each row of J sums to its label's mass and the limits
hold. The barrier keeps every cell positive, so the method does not mind a slope at which the
problem is all but a linear program, or limits that leave no room. The rate's Hessian has a block
for each action, which is inverted in closed form. That leaves one system in the labels and limits.
"""

from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import TINY, Array
from ....core.settings import DEFAULT_TOL
from ...forms import RATE, SourceCoding, SourceDual, dense
from ...program import Pair
from ...side_pricing import side_gradient
from ..interior_point import PrimalDual, invert, invert_definite, longest_step

_TO_BOUNDARY = 0.99
_LAG = 0.1  # the share of the error in the nonlinear equations below which the gap may not fall
_PROGRESS, _PATIENCE = 0.7, 25  # stop after this many steps that narrow nothing by this factor
_NEAR_END, _LAST_PATIENCE = 10, 5  # the same, within this multiple of the tolerance
_MOST_GROWTH, _MAX_HALVINGS = 30, 30  # of the error in one step
_LEAST_LIMIT = 1e-18
_LEAST_MASS = 1e-100  # of a label, so that its square is still a float
_PROXIMAL = 30.0  # curvature that is added to each cell, in tolerances
_DEAREST_AT_FIRST = 1e6  # a cost above this is a penalty, and does not set the first gap
_RATE_MARGIN = 0.1  # what it may cost, as a share of the tolerance
_OVERSTATEMENT = 5  # by which the estimate usually exceeds the certified width


class Unknowns(NamedTuple):
    """A point, or a step. `joint` pairs with `reduced_costs`, and `multipliers` with `slacks`."""

    joint: Array
    reduced_costs: Array
    multipliers: Array
    slacks: Array
    potentials: Array
    output_prices: Array

    def plus(self, step: "Unknowns", length: float) -> "Unknowns":
        return Unknowns(*(v + length * d for v, d in zip(self, step, strict=True)))


class _Blocks(NamedTuple):
    """The inverse of each action's block: a diagonal, plus outer products, less another."""

    diagonal: Array
    raised: list[Array]
    lowered: Array | None

    def respond(self, pulls: Array) -> Array:
        """Apply it to `[y, a]`."""
        d, is_centred = self.diagonal, self.lowered is not None
        moved = d * (pulls - (d * pulls).sum(axis=0) / d.sum(axis=0) if is_centred else pulls)
        for root in self.raised:
            moved += root * (root * pulls).sum(axis=0)
        return np.asarray(moved)


class JointMethod(PrimalDual):
    """A forbidden cell keeps its first value among the unknowns, and counts as 0."""

    least_centring = 1e-3

    def __init__(self, form: SourceCoding, tol: float, size: float = 1.0) -> None:
        """`size` is about that of the objective, if that is large."""
        form = form._replace(prior=np.maximum(form.prior, _LEAST_MASS))
        goal, (m, n) = form.goal, form.costs.shape
        self.form, self.prior, self.limits = form, form.prior[:, None], goal.limits[goal.limited]
        self.rate_is_limited = RATE in goal.limited  # its row is then the rate's gradient
        self.rows = self.given_rows = form.costs.take(goal.limited[goal.limited > RATE] - 1)
        self.costs, self.loose = form.costs.charge(goal.weights[1:]), ~goal.exact[goal.limited]
        self.allowed = np.ones((m, n)) if form.forbidden is None else 1.0 * ~form.forbidden
        self.n_pairs = self.allowed.sum() + self.loose.sum()
        self.narrowest, self.idle_steps, self.tol = np.inf, 0, tol
        self.best = self._first_point(size)
        self._move_to(self.best)

    def _first_point(self, gap: float) -> Unknowns:
        """Near the central path at about this gap, with the costly cells rare."""
        form, (m, n) = self.form, self.allowed.shape
        charge = gap / max(self.loose.sum() / 3, 1)
        multipliers = charge * self.loose / np.maximum(self.limits, _LEAST_LIMIT)
        prices = self.costs + self.given_rows.charge(multipliers[self.rate_is_limited :])
        if self.rate_is_limited:
            multipliers[0] = np.sqrt(multipliers[0])
        if form.output is not None:
            gap = max(form.prior @ np.minimum(self.costs, _DEAREST_AT_FIRST) @ form.output, gap)
        mu = gap / self.n_pairs
        prices += mu * self.allowed.sum(axis=1, keepdims=True) / self.prior
        joint = mu / (prices if form.output is None else prices + mu * m / form.output)
        if form.output is None:
            joint *= self.prior / (joint * self.allowed).sum(axis=1, keepdims=True)
        slacks = np.where(self.loose, np.maximum(mu / multipliers, self.limits / 2), 0.0)
        return Unknowns(joint, mu / joint, multipliers, slacks, np.zeros(m), np.zeros(n))

    def _move_to(self, x: Unknowns) -> None:
        self.x, self.joint = x, x.joint * self.allowed
        self.output = self.joint.sum(axis=0)
        self.posteriors = self.joint / self.output
        self.tau, gradient = x.multipliers[0] if self.rate_is_limited else 1.0, self._gradient()
        if self.rate_is_limited:  # the rate is homogeneous, so this row measures it
            self.rows = self.given_rows.after(gradient)
        self.room = self.limits - self.rows.means(self.joint)
        if self.rate_is_limited:  # steps approach a curved limit from outside, so aim inside it
            self.room[0] -= min(_RATE_MARGIN * self.tol / self.tau, self.limits[0] / 2)
        self.reduced = self.costs + self.rows.charge(x.multipliers)
        self.reduced += (0 if self.rate_is_limited else gradient) - x.potentials[:, None]
        self.reduced -= x.output_prices
        self.row_errors = self.form.prior - self.joint.sum(axis=1)
        # The linearised problem's gap, once each potential has made its row's reduced costs >= 0.
        least = np.minimum((self.reduced * self.allowed).min(axis=1), 0.0)
        gap = np.vdot(self.joint, self.reduced) - self.form.prior @ least
        self.error = abs(gap + np.abs(x.multipliers) @ np.abs(self.room))
        self.error += np.abs(self.row_errors).sum() + np.abs(self.room[~self.loose]).sum()
        self.width = self.error / _OVERSTATEMENT

    def _gradient(self) -> Array:
        form, w = self.form, self.posteriors
        if form.side is not None:
            return side_gradient(
                form.prior, form.side, w, np.log(np.where(self.allowed > 0, w, 1.0))
            )
        ratios = w / self.prior
        inside = np.where(self.allowed > 0, ratios, 1.0)
        slopes, self.elasticities = form.f.slope(inside), inside * form.f.curvature(inside)
        return np.asarray(slopes + (form.prior @ form.f.g(ratios) - (w * slopes).sum(axis=0)))

    def points(self) -> Pair:
        slopes = self.form.goal.multipliers(self.x.multipliers)[1:]
        near = None if self.form.side is None else self.joint
        return self.joint, SourceDual(self.x.potentials / self.tau, slopes / self.tau, near)

    def factorise(self) -> bool:
        self.idle_steps = 0 if self.error < _PROGRESS * self.narrowest else self.idle_steps + 1
        if not self.idle_steps:
            self.narrowest, self.best = self.error, self.x
        # Near the end, it is rounding that stops the progress, and further steps add to it.
        patience = _PATIENCE if self.narrowest > _NEAR_END * self.tol else _LAST_PATIENCE
        if self.idle_steps > patience or not np.isfinite(self.error):
            if not self.error < self.narrowest:
                self._move_to(self.best)
            return False
        self._linearise()
        return True

    def _linearise(self) -> None:
        self.blocks = blocks = self._blocks() if self.form.side is None else self._side_blocks()
        diagonal, roots = (
            blocks.diagonal.sum(axis=1),
            np.hstack([*blocks.raised, blocks.diagonal[:, :0]]),
        )
        self.solve = invert(diagonal, roots, blocks.lowered, 1e-14 * diagonal)
        if len(self.limits):
            self._border()

    def _border(self) -> None:
        """Eliminate the labels from the system in the limits."""
        x, rows, (diagonal, raised, lowered) = self.x, self.rows, self.blocks
        self.border, corner = rows.by_label(diagonal), rows.gram(diagonal)
        pivots = 1e-15 * corner.diagonal() + np.where(self.loose, x.slacks / x.multipliers, TINY)
        for sign, root in [(1, root) for root in raised] + (
            [] if lowered is None else [(-1, lowered)]
        ):
            sums = rows.by_action(root)
            self.border += sign * sums @ root.T
            corner += dense(sign * sums @ sums.T)
        self.solved_border = self.solve(self.border.T).T
        corner -= self.border @ self.solved_border.T
        self.solve_limits = invert_definite(corner, np.maximum(corner.diagonal(), 0.0) + pivots)

    def _blocks(self) -> _Blocks:
        """The lowered term moves mass among an action's labels, and the raised one adds to it."""
        x, w, bends = self.x, self.posteriors, self.tau * self.elasticities
        # Nothing else curves the scale of an action, and limits that repeat would drown in it.
        barrier = x.reduced_costs + _PROXIMAL * min(self.tol, DEFAULT_TOL)
        shares = self.allowed / (bends + barrier)
        diagonal, held = x.joint * shares, w * barrier * shares
        totals, spare = diagonal.sum(axis=0), held.sum(axis=0)
        self.growth = w * bends * shares + diagonal * (spare / totals)
        stiffness = (held * bends).sum(axis=0) / self.output + spare * spare / totals
        raised = [self.growth / np.sqrt(stiffness)] if self.form.output is None else []
        return _Blocks(diagonal, raised, diagonal / np.sqrt(totals))

    def _side_blocks(self) -> _Blocks:
        """By Woodbury's identity, as a block is a diagonal less a term for each value of S."""
        x, side = self.x, np.asarray(self.form.side)
        diagonal, values = self.joint / (self.tau + x.reduced_costs), np.arange(side.shape[1])
        # The small system is a graph's Laplacian plus a diagonal. Summing edges avoids cancelling.
        small = -self.tau * (side.T * diagonal.T[:, None]) @ side
        small[:, values, values] = 0.0
        own = (diagonal * x.reduced_costs).T @ side - (1 + 1e-14) * small.sum(axis=2)
        small[:, values, values] = own + TINY
        roots = np.linalg.solve(np.linalg.cholesky(small), side.T[None]).transpose(1, 2, 0)
        return _Blocks(diagonal, [*(np.sqrt(self.tau) * diagonal * roots)], None)

    def _direction(self, products: Any, limit_products: Any, rounds: int = 1) -> Unknowns:
        """The step towards these products of the pairs. Further rounds undo its rounding errors."""
        x = self.x
        pulls = products / x.joint - self.reduced
        d_joint, d_multipliers, d_potentials, d_prices = self._solve(pulls, limit_products, rounds)
        ratios = np.where(self.loose, 1 / x.multipliers, 0)
        d_slacks = ratios * (limit_products - x.slacks * d_multipliers) - x.slacks
        d_reduced = (products - x.reduced_costs * (x.joint + d_joint)) / x.joint * self.allowed
        return Unknowns(d_joint, d_reduced, d_multipliers, d_slacks, d_potentials, d_prices)

    def _solve(
        self, pulls: Array, limit_products: Any, rounds: int
    ) -> tuple[Array, Array, Array, Array]:
        """The changes in the joint, the multipliers, the potentials and the output's prices."""
        x, wanted = self.x, self.form.output
        ratios = np.where(self.loose, 1 / x.multipliers, 0)
        d_joint = self.blocks.respond(pulls)
        if wanted is not None:
            d_joint += self.growth * (wanted - self.output)
        d_potentials, d_multipliers = np.zeros(len(pulls)), np.zeros(len(self.limits))
        for _ in range(rounds):
            potentials, multipliers = self.solve(self.row_errors - d_joint.sum(axis=1)), ratios
            if len(self.limits):
                excess = self.rows.means(d_joint) - self.room + self.border @ potentials
                excess += ratios * (limit_products - x.slacks * d_multipliers)
                multipliers = self.solve_limits(excess)
                potentials += multipliers @ self.solved_border
            change = potentials[:, None] - self.rows.charge(multipliers)
            d_joint += self.blocks.respond(change)
            pulls += change
            d_potentials, d_multipliers = d_potentials + potentials, d_multipliers + multipliers
        pushed = x.reduced_costs * d_joint / x.joint
        d_prices = (self.posteriors * (pushed - pulls)).sum(axis=0) * (wanted is not None)
        return d_joint, d_multipliers, d_potentials, d_prices

    def _longest(self, step: Unknowns) -> float:
        x, loose = self.x, self.loose
        cells = (x.joint, step.joint), (x.reduced_costs, step.reduced_costs)
        limits = (
            (x.multipliers[loose], step.multipliers[loose]),
            (x.slacks[loose], step.slacks[loose]),
        )
        return longest_step(*cells, *limits)

    def _gap(self, x: Unknowns) -> float:
        return float(np.vdot(x.joint * self.allowed, x.reduced_costs) + x.multipliers @ x.slacks)

    def predict(self) -> tuple[float, float]:
        self.affine = self._direction(0.0, 0.0)
        self.affine_length = min(self._longest(self.affine), 1.0)
        return self._gap(self.x), self._gap(self.x.plus(self.affine, self.affine_length))

    def correct(self, gap: float, centring: float) -> bool:
        mu = max(centring * gap, min(_LAG * (self.error - gap), gap)) / self.n_pairs
        affine, weight = self.affine, self.affine_length
        step = self._direction(
            mu - weight * affine.joint * affine.reduced_costs,
            mu - weight * affine.multipliers * affine.slacks,
            rounds=2,
        )
        # Where g is a steep power, a step that empties a cell is far from its linear model.
        x, error, length = self.x, self.error, min(_TO_BOUNDARY * self._longest(step), 1.0)
        for _ in range(_MAX_HALVINGS):
            self._move_to(x.plus(step, length))
            if self.error < _MOST_GROWTH * max(error, gap):
                return True
            length /= 2
        self._move_to(x)
        return False
