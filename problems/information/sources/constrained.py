"""A source whose channels must also keep limits on further costs, or have a given output."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ....core.arrays import Array
from ....core.divergences import Divergence
from ....core.errors import InputError
from ....core.settings import Deadline
from ....core.units import Units
from ....solvers.forms import SourceDual
from ....solvers.polytope import ALLOWANCE, Polytope
from ....solvers.program import Solution
from .constraints import END_MARGIN, Constraint, Limit, check_feasible, unmet
from .finite import FiniteSource


class ConstrainedSource(FiniteSource):
    """A constraint that only each label's cheapest actions can meet forbids all other cells."""

    pinned: set[int]
    end_margin = 2 * END_MARGIN

    def __init__(
        self,
        weights: Array,
        loss: Array,
        full_support: bool,
        deadline: Deadline,
        constraints: Sequence[Constraint],
        output_prior: Array | None,
    ) -> None:
        self.constraints, self.output_prior, self.pinned = constraints, output_prior, set[int]()
        super().__init__(weights, self._forbid(weights, loss), full_support, deadline)
        cells = np.ix_(self.labels, self.actions)
        self.further = [
            Limit.of(
                one._replace(matrix=one.matrix[cells]), self.weights, self.prior, self.forbidden
            )
            for one in constraints
        ]
        self.costs = np.stack([self.loss, *(limit.costs for limit in self.further)])
        self.limits = np.array([limit.level for limit in self.further])
        self.polytopes: dict[float, Polytope] = {}
        if output_prior is not None:
            self.output = output_prior[self.actions]
            self.usable &= not output_prior[~self.actions].any()

    def _forbid(self, weights: Array, loss: Array) -> Array:
        seen, forbidden = weights > 0, np.isinf(loss)
        if self.output_prior is not None:
            forbidden |= self.output_prior == 0
        for one in self.constraints:
            forbidden |= np.isinf(one.matrix)
        if forbidden[seen].all(axis=1).any():
            raise InputError(
                "Between them, loss, constraints and output_prior forbid every action for some "
                "label. Leave each label an action of finite cost that has a share of the output."
            )
        for place, one in [*enumerate(self.constraints)] * len(self.constraints):
            costs = np.where(forbidden, np.inf, one.matrix)[seen]
            units = Units(weights[seen], costs.min(axis=1))
            if units.reaches(one.limit) and units.to_standard(one.limit) <= 0:
                forbidden[seen] |= costs > units.minima[:, None]
                self.pinned.add(place)
        return np.where(forbidden & seen[:, None], np.inf, loss)

    def with_loss(self, loss: Array, full_support: bool) -> "ConstrainedSource":
        limits = self.deadline, self.constraints, self.output_prior
        source = ConstrainedSource(self.given_weights, loss, full_support, *limits)
        source.pinned |= self.pinned
        return source

    @property
    def all_units(self) -> list[Units]:
        return [self.units, *(limit.units for limit in self.further)]

    def polytope(self, most_distortion: float) -> Polytope:
        if most_distortion not in self.polytopes:
            limits = np.append(most_distortion, self.limits)
            parts = self.prior, self.costs, limits, self.forbidden, self.output, self.deadline
            self.polytopes[most_distortion] = Polytope(*parts)
        return self.polytopes[most_distortion]

    @property
    def names(self) -> list[str]:
        """Of all the constraints, for messages."""
        return [one.name for one in self.constraints] + ["output_prior"] * (self.output is not None)

    def check_feasible(self, most_distortion: float) -> None:
        limits = [Limit(self.loss, most_distortion, self.units, "distortion"), *self.further]
        fixed = [
            name for j, name in enumerate(self.names) if j in self.pinned or j == len(self.limits)
        ]
        check_feasible(self.polytope(most_distortion), limits, [*range(1, len(limits)), 0], fixed)

    def meet(self, channel: Array, most_distortion: float) -> Array | None:
        repaired = self.polytope(most_distortion).repair(channel)
        if repaired is None:
            self.check_feasible(most_distortion)
        return repaired

    def allows(self, distortion: float) -> bool:
        level = self.units.to_limit(distortion)
        if self.full_support:
            whole = self.with_loss(self.given_loss, False)
            whole.allows(distortion)
            if self.usable and self.polytope(level).conflict([*range(len(self.costs))]) is None:
                return self.units.reaches(distortion)
            whole.check_feasible(max(whole.units.to_standard(distortion), 0.0))
            return False
        # Other conflicts are looked for only if the solver finds no feasible point.
        if level <= 0 or (self.limits < 0).any() or not self.usable:
            self.check_feasible(level)
        return super().allows(distortion)

    @cached_property
    def _blind_outputs(self) -> Polytope:
        means, unusable = (self.prior @ self.costs)[:, None], np.isinf(self.means)[None]
        limits = np.append(np.inf, self.limits)
        return Polytope(np.ones(1), means, limits, unusable, None, self.deadline)

    @cached_property
    def _blind_output(self) -> Array | None:
        blind, unusable = self._blind_outputs, np.isinf(self.means)
        if self.output is None:
            return None if unusable.all() else blind.cheapest(0)
        return (
            self.output[None] if blind.contains(self.output[None]) and not unusable.any() else None
        )

    def blind_channel(self) -> Array | None:
        output = self._blind_output
        return None if output is None else np.tile(output, (len(self.prior), 1))

    def blind_dual(self, slope: float) -> SourceDual:
        output, slopes = self._blind_output, np.eye(len(self.costs))[0]
        assert output is not None
        if self.output is None:
            slopes += self._blind_outputs.multipliers(0)
        return SourceDual(slope * slopes @ (self.costs @ output[0]), slope * slopes)

    def ends(self) -> tuple[float, float]:
        cheapest, blind = self.polytope(np.inf).cheapest(0), self.blind_channel()
        if cheapest is None:
            self.check_feasible(np.inf)
        least = 0.0 if cheapest is None else self.distortion(cheapest)
        first = self.units.to_user(least + END_MARGIN, np.inf) if least else super().ends()[0]
        return first, np.inf if blind is None else self.units.to_user(
            self.distortion(blind), np.inf
        )

    def check_rate(self, rate: float, least: Solution) -> None:
        if least.lower > rate:
            raise unmet(f"A rate of {rate:.9g}", self.names, least.upper, END_MARGIN)

    def highest_price(self, f: Divergence, dual: SourceDual, unit: float) -> float:
        if self.output is None:
            return super().highest_price(f, dual, unit)
        prices = np.concatenate(list(self.prices(f, dual)))
        return float(self.output @ (prices + 2 * ALLOWANCE * np.abs(prices)))
