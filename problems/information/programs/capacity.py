"""The capacity of a channel, as the radius of the smallest KL ball that holds its rows.

With budgets, each row's distance is lowered by the multipliers times its costs over the budgets.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ....core.arrays import EPS, TINY, Array, normalise_rows, row_blocks
from ....core.divergences import MUTUAL
from ....core.inputs import is_sparse
from ....core.settings import Settings
from ....solvers.forms import Centre, ChannelCoding, Conic
from ....solvers.polytope import ALLOWANCE, Polytope
from ....solvers.program import Points, Program, Solution
from ....solvers.run import Run
from ..sources.constraints import Constraints, Limits, check_feasible

_FAINT = 1e-3  # below this radius the entropies cancel


class CapacityProgram(Program):
    """The primal point is a `Centre`, with multipliers for the budgets that can bind. The
    dual point is the input prior. The channel is dense or CSR, and a budget's matrix is `[1, x]`.
    """

    _is_conic = True

    def __init__(self, form: ChannelCoding) -> None:
        self.form, self.channel = form, form.channel
        self.names: list[str] = []

    def __repr__(self) -> str:
        return "a capacity program"

    def _distances(self, output: Array) -> tuple[Array, Array | float]:
        """Of each row from an output distribution, and the most that rounding can have moved it."""
        radii, n_sums = self.form.divergences(output), 4
        if is_sparse(self.channel):  # whose products are not summed in blocks
            n_sums += np.diff(self.channel.indptr)
        elif radii.max() < _FAINT:  # a small rate must keep its digits
            return np.maximum(MUTUAL.between(self.channel, output), 0.0), 0.0
        return radii, (radii + 2 * self.form.entropies) * (n_sums * EPS)

    def _radii(self, centre: Centre) -> Array:
        """What each row says that the capacity may be."""
        distances, rounding = self._distances(centre.output)
        return distances + rounding

    def _primal_bound(self, primal: Centre) -> tuple[float, Centre]:
        output = np.maximum(primal.output, TINY)
        centre = Centre(output / output.sum(), np.maximum(primal.multipliers, 0.0))
        return float(self._radii(centre).max()), centre

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        prior = normalise_rows(np.maximum(dual, 0.0))
        return self._information(prior), prior

    def _information(self, prior: Array) -> float:
        """As the mean distance from the output, in which that output's rounding counts squared."""
        output = np.maximum(prior @ self.channel, TINY)
        distances, rounding = self._distances(output / output.sum())
        return max(float(prior @ (distances - rounding)), 0.0)

    def _trivial(self) -> Points:
        uniform = np.full(self.channel.shape[0], 1 / self.channel.shape[0])
        yield Centre(uniform @ self.channel, np.zeros(len(self.names))), uniform

    def _guesses(self) -> Points:
        """A symmetric channel's rows have one entropy."""
        is_even = np.ptp(self.form.entropies) < _FAINT
        return self._trivial() if is_even and not self.names else iter(())

    def tidy(self, solution: Solution, settings: Settings) -> Solution:
        """With zeros for the inputs whose slack is above their mass, if the bracket can bear it."""
        prior, width = solution.dual, solution.upper - solution.lower
        if prior.min(where=prior > 0, initial=1.0) ** 2 > width or solution.status != "optimal":
            return solution  # as the mean slack is the width
        slacks = solution.upper - self._radii(solution.primal)
        for weight in (1, len(prior)):
            if not (unused := (prior > 0) & (weight * prior < slacks)).any():
                break
            lower, kept = self._dual_bound(np.where(unused, 0.0, prior))
            if (run := Run.between(lower, solution.upper, settings)).done:
                return replace(solution, dual=kept, lower=run.ends()[0])
        return solution

    def _size(self) -> int:
        return int(10 * self.channel.size)

    def _structured(self) -> ChannelCoding:
        return self.form

    def _conic(self) -> Conic:
        import cvxpy as cp

        form, used = self.form, self.channel.sum(axis=0) > 0
        prior = cp.Variable(self.channel.shape[0], nonneg=True, name="input_prior")
        output = cp.Variable(int(used.sum()), name="output_prior")
        mixing = output == prior @ self.channel[:, used]
        budgets = {
            name: costs @ prior <= level
            for name, costs, level in zip(self.names, form.costs, form.budgets, strict=True)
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


class BudgetedCapacity(CapacityProgram):
    """The form has the budgets that can bind, in standard units."""

    def __init__(self, free: ChannelCoding, budgets: Constraints) -> None:
        self.given, one, every = budgets, np.ones(1), np.ones(free.channel.shape[0], bool)
        costs, levels, self.units = Limits.of(budgets, one, every[:1], every, None)
        self.polytope = Polytope(one, costs, levels, budgets.exact)
        self.binding = binding = np.flatnonzero(levels < np.inf)
        super().__init__(free._replace(costs=costs.matrix[binding], budgets=levels[binding]))
        self.names = [budgets.names[j] for j in binding.tolist()]
        if (levels < 0).any():
            self._check_feasible()

    def _check_feasible(self) -> None:
        check_feasible(self.polytope, self.units, self.given, [*range(len(self.units))], [])

    def _trivial(self) -> Points:
        """The cheapest input meets one budget, however many decades the costs span."""
        yield from super()._trivial()
        for cheapest in self.form.costs.argmin(axis=1):
            yield None, np.eye(1, self.channel.shape[0], cheapest)[0]

    def _radii(self, centre: Centre) -> Array:
        charged = centre.multipliers @ self.form.costs * (1 - 4 * EPS)
        refund = centre.multipliers @ self.form.budgets * (1 + 2 * ALLOWANCE)
        return np.asarray(super()._radii(centre) - charged + refund)

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        proposed = normalise_rows(np.maximum(dual, 0.0))
        prior = self.polytope.repair(proposed[None])
        if prior is None:
            self._check_feasible()
            return -np.inf, proposed
        return self._information(prior[0]), prior[0]

    def _export(self, solution: Solution) -> Solution:
        output, found = solution.primal
        form, multipliers = self.form, np.zeros(len(self.units))
        # With nothing to spend, any large multiplier will do. The least is the derivative.
        for j in np.flatnonzero(form.budgets == 0):
            excess = form.divergences(output) + found @ form.budgets - solution.upper
            most, found[j], costly = found[j], 0.0, form.costs[j] > 0
            needed = (excess - found @ form.costs)[costly] / form.costs[j, costly]
            found[j] = min(needed.max(initial=0.0), most)
        multipliers[self.binding] = found / [self.units[j].scale for j in self.binding]
        return replace(solution, primal=Centre(output, multipliers), lower=max(solution.lower, 0.0))


def channel_coding(channel: Any) -> ChannelCoding:
    """The form without budgets."""
    if is_sparse(channel):  # every row has an entry
        terms = np.log(np.maximum(channel.data, TINY))
        terms *= channel.data
        entropies = -np.add.reduceat(terms, channel.indptr[:-1])
    else:
        blocks = (channel[rows] for rows in row_blocks(channel))
        entropies = -np.concatenate([np.vecdot(b, np.log(np.maximum(b, TINY))) for b in blocks])
    return ChannelCoding(channel, entropies, np.empty((0, len(entropies))), np.empty(0))
