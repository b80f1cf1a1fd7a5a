"""The minimax programs. Any prior's Bayes risk is below the value, and any rule's worst risk above.

The primal point is the rule and the dual point the prior. Risks are measured from the largest of
the labels' least losses, which no rule can beat, in units of the range that matters.
"""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from ....core.arrays import EPS, Array, expect, normalise_rows, one_hot
from ....core.divergences import quiet
from ....core.errors import InputError
from ....core.limits import MAX_NONZEROS, check_size
from ....core.losses import Loss
from ....core.settings import DEFAULT_TOL
from ....core.units import Units
from ....solvers.forms import Conic, FiniteGame, LinearProgram, SmoothGame
from ....solvers.program import Points, Program, Solution
from .rules import actions_of

_GUESSES_PER_UNIT = 100  # so that neither a small risk nor a large penalty leaves tol too coarse
_LEAST_UNIT = 1e-100  # as a share of the largest cost
_LEAST_SIZE = 1e-290
_ROUNDING = 8 * EPS
_VANISHING_MASS = 1e-100


class MinimaxProgram(Program):
    default_tol = DEFAULT_TOL
    units: Units

    def __init__(self, least: Array) -> None:
        self.least, self.uniform = least, np.full(len(least), 1 / len(least))

    def __repr__(self) -> str:
        return "a minimax program"

    def _choose_units(self, blind: float, guess: float, error: float, largest: float) -> float:
        """From the worst risks of a blind action and of the uniform prior's Bayes rule.

        The default `tol` is kept above the `error` with which the second is computed.
        """
        with quiet():
            reach = min(blind, _GUESSES_PER_UNIT * max(guess, error / self.default_tol))
        scale = max(reach, _LEAST_UNIT * largest) if 0 < reach < np.inf else largest or 1.0
        self.units = Units(np.ones(1), self.least.max(keepdims=True), scale)
        return scale

    @abstractmethod
    def bayes_rule(self, prior: Array) -> Array: ...

    @abstractmethod
    def risks(self, rule: Array) -> Array:
        """Each label's risk under a feasible rule, rounded up."""

    @abstractmethod
    def _blind_rule(self) -> Array:
        """The same action for every output."""

    def _trivial(self) -> Points:
        rules = self.bayes_rule(self.uniform), self._blind_rule()
        hardest = np.eye(1, len(self.least), int(self.least.argmax()))[0]
        yield min(rules, key=lambda rule: self._primal_bound(rule)[0]), hardest
        yield None, self.uniform

    def _guesses(self) -> Points:
        return self._trivial()

    def _origin(self, primal: Array) -> float:
        return -self.units.to_standard(0.0)

    def _export_value(self, value: Any) -> Any:
        return float(self.units.origin) + self.units.scale * value

    def _export(self, solution: Solution) -> Solution:
        lower = self.units.to_user(max(solution.lower, 0.0), -np.inf)
        upper = self.units.to_user(max(solution.upper, 0.0), np.inf)
        return replace(solution, lower=lower, upper=upper)

    def _epigraph(self, rule: Any, risks: Any, constraints: dict[str, Any]) -> Conic:
        import cvxpy as cp

        worst = cp.Variable(name="worst_risk")
        named = {"risks": risks <= worst, **constraints}
        return Conic.named(
            cp.Minimize(worst), named, lambda: (rule.value, named["risks"].dual_value)
        )


class MatrixProgram(MinimaxProgram):
    """A cost matrix. The rule is a channel `[x, action]`.

    Attributes:
        stranded: The outputs at which every action is forbidden for some label that can occur.
    """

    is_linear = True

    def __init__(self, likelihoods: Array, loss: Array) -> None:
        super().__init__(loss.min(axis=1))
        check_size("The rule", likelihoods.shape[1], loss.shape[1])
        self.forbidden, above = np.isinf(loss), loss - self.least.max()
        allowed = (likelihoods.T @ self.forbidden) == 0
        self.stranded = ~allowed.any(axis=1)
        allowed[self.stranded] = True
        self.form = FiniteGame(likelihoods, np.where(self.forbidden, 0.0, above), allowed)
        self.blind_action = int(above.max(axis=0).argmin())
        rule, sizes = self.bayes_rule(self.uniform), np.abs(self.form.costs)
        error = _ROUNDING * self.form._replace(costs=sizes).risks(rule).max()
        blind, guess = above[:, self.blind_action].max(), self.form.risks(rule).max()
        scale = self._choose_units(blind, guess, error, sizes.max())
        self.form = self.form._replace(costs=self.form.costs / scale)

    def bayes_rule(self, prior: Array) -> Array:
        expected = self.form.expected(prior, np.inf)
        return normalise_rows(1.0 * (expected == expected.min(axis=1, keepdims=True)))

    def _blind_rule(self) -> Array:
        n, k = self.form.allowed.shape
        return one_hot(np.full(n, self.blind_action), k)

    def risks(self, rule: Array) -> Array:
        form = self.form
        chances = form.likelihoods @ rule
        risks = (chances * (form.costs + _ROUNDING * np.abs(form.costs))).sum(axis=1)
        if self.stranded.any():
            risks[((form.likelihoods > 0) @ (rule > 0) & self.forbidden).any(axis=1)] = np.inf
        return np.asarray(risks)

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        kept = np.maximum(primal, 0.0) * self.form.allowed
        empty = ~kept.any(axis=1, keepdims=True)
        rule = normalise_rows(np.where(empty, self.form.allowed, kept))
        return float(self.risks(rule).max()), rule

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        # A label must keep some mass, or its Bayes rule could take an action that it forbids.
        form, least = self.form, _VANISHING_MASS * self.forbidden.any(axis=1)
        prior = normalise_rows(np.maximum(dual, least))
        if self.stranded.any():
            return np.inf, prior
        lowered = form._replace(costs=form.costs - _ROUNDING * np.abs(form.costs))
        return float(lowered.expected(prior, np.inf).min(axis=1).sum()), prior

    def _size(self) -> int:
        return self.form.allowed.size * (len(self.least) + 1)

    def _structured(self) -> FiniteGame:
        return self.form

    def to_linear(self) -> LinearProgram:
        """The variables are the rule's allowed cells and the worst risk."""
        from scipy import sparse

        check_size("The linear program", self._size(), limit=MAX_NONZEROS)
        form, (outputs, actions) = self.form, np.nonzero(self.form.allowed)
        (m, n), count = form.likelihoods.shape, len(outputs)
        risks = sparse.csr_array(form.likelihoods[:, outputs] * form.costs[:, actions])
        rows = sparse.csr_array((np.ones(count), (outputs, np.arange(count))), (n, count))
        matrix = sparse.block_array([[risks, -np.ones((m, 1))], [rows, None]], format="csr")
        sides = np.repeat([-np.inf, 1.0], [m, n]), np.repeat([0.0, 1.0], [m, n])
        box = np.append(np.zeros(count), -np.inf), np.full(count + 1, np.inf)
        return LinearProgram(np.append(np.zeros(count), 1.0), matrix, *sides, *box)

    def from_linear(self, values: Array, multipliers: Array) -> tuple[Array, Array]:
        rule = np.zeros(self.form.allowed.shape)
        rule[self.form.allowed] = values[:-1]
        return rule, -multipliers[: len(self.least)]

    def _conic(self) -> Conic:
        import cvxpy as cp

        form = self.form
        rule = cp.Variable(form.allowed.shape, nonneg=True, name="rule")
        constraints = {"rows": cp.sum(rule, axis=1) == 1}
        if not form.allowed.all():
            constraints["forbidden"] = rule[~form.allowed] == 0
        risks = cp.sum(cp.multiply(form.likelihoods @ rule, form.costs), axis=1)
        return self._epigraph(rule, risks, constraints)


class ContinuumProgram(MinimaxProgram):
    """A loss with a continuum of actions. Its tilts are moved into the likelihoods."""

    def __init__(self, likelihoods: Array, loss: Loss) -> None:
        m = len(likelihoods)
        super().__init__(loss.certain_risks(m))
        self.floor, blind = float(self.least.max()), loss.costs(self.uniform[None])[0]
        loss, self.tilt = loss._untilted(m)
        self.actions, self.likelihoods = actions_of(loss, m), likelihoods.T * self.tilt
        self.default_tol = self.actions.default_tol
        # A cost such as 1 - 2p + |p|^2 has an error that does not shrink with it.
        typical = self.tilt * loss.costs(self.uniform[None])[0]
        size = float(np.abs([blind, typical, self.least]).max())
        if 0 < size < _LEAST_SIZE:
            raise InputError(f"loss is about {size:.1g}, so its risks underflow. Rescale it.")
        self.rounding = _ROUNDING * size
        guess = self._above_floor(self.actions.costs(self.bayes_rule(self.uniform))).max()
        error = max(self.rounding, self.actions.error * size)
        self.scale = self._choose_units(blind.max() - self.floor, guess, error, size)

    def _above_floor(self, costs: Array) -> Array:
        return expect(self.likelihoods.T, costs.T) - self.floor

    def bayes_rule(self, prior: Array) -> Array:
        return self.actions.bayes_rule(self.likelihoods * prior)

    def _blind_rule(self) -> Array:
        return self.actions.bayes_rule(np.broadcast_to(self.tilt, self.likelihoods.shape))

    def risks(self, rule: Array) -> Array:
        risks = self._above_floor(self.actions.safe_costs(rule))
        return (risks + _ROUNDING * np.abs(risks) + self.rounding) / self.scale

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        rule = self.actions.feasible(primal)
        return float(self.risks(rule).max()), rule

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        prior = normalise_rows(np.maximum(dual, 0.0))
        risk = float(self.actions.loss.risk(self.likelihoods * prior).sum()) - self.floor
        return (risk - _ROUNDING * abs(risk) - self.rounding) / self.scale, prior

    def _export(self, solution: Solution) -> Solution:
        rule = self.actions.export(solution.primal, self.tilt)
        return replace(super()._export(solution), primal=rule)

    def _size(self) -> int:
        return 10 * self.likelihoods.size

    def _structured(self) -> SmoothGame:
        actions, scale = self.actions, self.scale

        def risks(prior: Array) -> Array:
            return self._above_floor(actions.costs(self.bayes_rule(prior))) / scale

        def curvature(prior: Array) -> Array:
            return actions.curvature(self.likelihoods * (prior / scale))

        shape = len(self.least), actions.factored, self.rounding / scale
        return SmoothGame(self.bayes_rule, risks, curvature, *shape)

    @property
    def _is_conic(self) -> bool:
        return self.actions.has_cone

    def _conic(self) -> Conic:
        rule, risks, constraints = self.actions.cone(self.likelihoods.T)
        return self._epigraph(rule, (risks - self.floor) / self.scale, constraints)
