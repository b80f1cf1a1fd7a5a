"""The capacity of a channel, as the radius of the smallest KL ball that holds its rows.

With budgets, each row's distance is lowered by the multipliers times its costs over the budgets.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ....core.arrays import EPS, TINY, Array, normalise_rows
from ....core.divergences import MUTUAL
from ....solvers.forms import Centre, ChannelCoding, Conic
from ....solvers.polytope import ALLOWANCE, Polytope
from ....solvers.program import Points, Program, Solution
from ..sources.constraints import Constraints, Limits, check_feasible

_FAINT = 1e-3  # below this radius the entropies cancel


class CapacityProgram(Program):
    """The primal point is a `Centre`, with multipliers for the budgets that can bind. The
    dual point is the input prior. A budget's matrix is `[1, x]`.
    """

    _is_conic = True

    def __init__(self, channel: Array, budgets: Constraints | None = None) -> None:
        self.channel, one, every = channel, np.ones(1), np.ones(len(channel), bool)
        self.given = budgets or Constraints.at_most(np.empty((0, 1, len(channel))), one[:0], ())
        costs, levels, self.units = Limits.of(self.given, one, every[:1], every, None)
        self.polytope = Polytope(one, costs, levels, self.given.exact)
        self.binding = np.flatnonzero(levels < np.inf)
        if (levels < 0).any():
            self._check_feasible()

    def __repr__(self) -> str:
        return "a capacity program"

    def _check_feasible(self) -> None:
        check_feasible(self.polytope, self.units, self.given, [*range(len(self.units))], [])

    @cached_property
    def form(self) -> ChannelCoding:
        entropies = -(self.channel * np.log(np.maximum(self.channel, TINY))).sum(axis=1)
        costs, levels = self.polytope.costs.matrix, self.polytope.limits
        return ChannelCoding(self.channel, entropies, costs[self.binding], levels[self.binding])

    def _primal_bound(self, primal: Centre) -> tuple[float, Centre]:
        form, (output, multipliers) = self.form, primal
        output, multipliers = normalise_rows(np.maximum(output, TINY)), np.maximum(multipliers, 0.0)
        radii = form.divergences(output)
        if radii.max() < _FAINT:  # a small rate must not be understated
            radii = np.maximum(MUTUAL.between(self.channel, output), 0.0)
        else:
            radii += 4 * EPS * (radii + 2 * form.entropies)
        charged = multipliers @ form.costs * (1 - 4 * EPS)
        refund = multipliers @ form.budgets * (1 + 2 * ALLOWANCE)
        return float((radii - charged).max() + refund), Centre(output, multipliers)

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        proposed = normalise_rows(np.maximum(dual, 0.0))
        prior = self.polytope.repair(proposed[None])
        if prior is None:
            self._check_feasible()
            return -np.inf, proposed
        return MUTUAL.information(prior.T * self.channel), prior[0]

    def _trivial(self) -> Points:
        centre = Centre(self.channel.mean(axis=0), np.zeros(len(self.binding)))
        yield centre, np.ones(len(self.channel))

    def _guesses(self) -> Points:
        return iter(()) if len(self.binding) else self._trivial()

    def _export(self, solution: Solution) -> Solution:
        output, found = solution.primal
        form, multipliers = self.form, np.zeros(len(self.units))
        # With nothing to spend, any large multiplier will do. The least is the derivative.
        excess = form.divergences(output) + found @ form.budgets - solution.upper
        for j in np.flatnonzero(form.budgets == 0):
            most, found[j], costly = found[j], 0.0, form.costs[j] > 0
            needed = (excess - found @ form.costs)[costly] / form.costs[j, costly]
            found[j] = min(needed.max(initial=0.0), most)
        multipliers[self.binding] = found / [self.units[j].scale for j in self.binding]
        return replace(solution, primal=Centre(output, multipliers), lower=max(solution.lower, 0.0))

    def _size(self) -> int:
        return 10 * self.channel.size

    def _structured(self) -> ChannelCoding:
        return self.form

    def _conic(self) -> Conic:
        import cvxpy as cp

        form, used = self.form, self.channel.sum(axis=0) > 0
        prior = cp.Variable(len(self.channel), nonneg=True, name="input_prior")
        output = cp.Variable(int(used.sum()), name="output_prior")
        mixing = output == prior @ self.channel[:, used]
        budgets = {
            self.given.names[j]: costs @ prior <= level
            for j, costs, level in zip(self.binding.tolist(), form.costs, form.budgets, strict=True)
        }

        def read() -> tuple[Centre, Array]:
            # The multipliers give log r, which is far more accurate than r where r is small.
            centre = np.zeros(len(used))
            centre[used] = np.exp(mixing.dual_value.min() - mixing.dual_value)
            return Centre(
                centre, np.array([float(b.dual_value) for b in budgets.values()])
            ), prior.value

        objective = cp.Maximize(cp.sum(cp.entr(output)) - form.entropies @ prior)
        return Conic.named(
            objective, {"output": mixing, "total": cp.sum(prior) == 1} | budgets, read
        )
