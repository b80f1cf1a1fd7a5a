"""A source whose channels must also keep limits on further costs, or have a given output."""

from functools import cached_property

import numpy as np

from ....core.arrays import EPS, Array
from ....core.divergences import Divergence
from ....core.errors import InputError
from ....core.settings import Deadline
from ....core.units import Units
from ....solvers.forms import Costs, SourceDual, dense
from ....solvers.polytope import ALLOWANCE, Polytope
from ....solvers.program import Solution
from .constraints import END_MARGIN, Constraints, Limits, check_feasible, unmet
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
        constraints: Constraints,
        output_prior: Array | None,
    ) -> None:
        self.constraints, self.output_prior, self.pinned = constraints, output_prior, set()
        super().__init__(weights, self._forbid(weights, loss), full_support, deadline)
        self.further = Limits.of(
            constraints, self.weights, self.labels, self.actions, self.forbidden
        )
        self.costs, self.limits = self.further.costs.after(self.loss), self.further.levels
        self.exact = constraints.exact
        self.polytopes: dict[float, Polytope] = {}
        if output_prior is not None:
            self.output = output_prior[self.actions]
            self.usable &= not output_prior[~self.actions].any()

    def _forbid(self, weights: Array, loss: Array) -> Array:
        seen, given, every = weights > 0, self.constraints, np.ones(loss.shape[1], bool)
        forbidden = np.isinf(loss) | np.isinf(given.costs.charge(np.ones(len(given.limits))))
        if self.output_prior is not None:
            forbidden |= self.output_prior == 0
        if forbidden[seen].all(axis=1).any():
            raise InputError(
                "Between them, loss, constraints and output_prior forbid every action for some "
                "label. Leave each label an action of finite cost that has a share of the output."
            )
        prior, n_forbidden = weights[seen] / weights.max() / (weights / weights.max()).sum(), -1
        while n_forbidden < (n_forbidden := forbidden.sum()):
            for part, stack in given.blocks(seen, every):
                least = stack.min(axis=2, where=~forbidden[seen], initial=np.inf)
                near = given.limits[part] <= least @ prior + 64 * EPS * np.abs(least) @ prior
                for j in np.flatnonzero(near):
                    costs = np.where(forbidden[seen], np.inf, stack[j])
                    units, limit = Units(weights[seen], costs.min(axis=1)), given.limits[part][j]
                    if units.reaches(limit) and units.to_standard(limit) <= 0:
                        forbidden[seen] |= costs > units.minima[:, None]
                        if (stack[j] > units.minima[:, None]).any():  # or else it rules out nothing
                            self.pinned.add(part.start + int(j))
        return np.where(forbidden & seen[:, None], np.inf, loss)

    def with_loss(self, loss: Array, full_support: bool) -> "ConstrainedSource":
        limits = self.deadline, self.constraints, self.output_prior
        source = ConstrainedSource(self.given_weights, loss, full_support, *limits)
        source.pinned |= self.pinned
        return source

    @property
    def all_units(self) -> list[Units]:
        return [self.units, *self.further.units]

    def polytope(self, most_distortion: float) -> Polytope:
        if most_distortion not in self.polytopes:
            limits = np.append(most_distortion, self.limits), np.append(False, self.exact)
            self.polytopes[most_distortion] = Polytope(
                self.prior, self.costs, *limits, self.forbidden, self.output, self.deadline
            )
        return self.polytopes[most_distortion]

    def check_feasible(self, most_distortion: float) -> None:
        given, units = self.constraints, self.all_units
        fixed = [given.names[j] for j in sorted(self.pinned)] + self._output_name
        named = given._replace(names=["distortion", *given.names], signs=np.append(1, given.signs))
        order = [*range(1, len(units)), 0]
        check_feasible(self.polytope(most_distortion), units, named, order, fixed)

    @property
    def _output_name(self) -> list[str]:
        return [] if self.output is None else ["output_prior"]

    def check_rate(self, rate: float, least: Solution) -> None:
        if least.lower > rate:
            names = [*self.constraints.names, *self._output_name]
            raise unmet(f"A rate of {rate:.9g}", names, least.upper, END_MARGIN)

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
            if self.usable and self.polytope(level).conflict([*range(self.costs.size)]) is None:
                return self.units.reaches(distortion)
            whole.check_feasible(max(whole.units.to_standard(distortion), 0.0))
            return False
        # Other conflicts are looked for only if the solver finds no feasible point.
        if level <= 0 or (self.limits < 0).any() or not self.usable:
            self.check_feasible(level)
        return super().allows(distortion)

    @cached_property
    def _blind(self) -> tuple[Array | None, Array]:
        """The best allowed output for a channel that ignores the label, and its multipliers."""
        unusable, slopes = np.isinf(self.means), np.eye(1, self.costs.size)[0]
        means = dense(self.costs.by_action(np.broadcast_to(self.prior[:, None], self.loss.shape)))
        limits = np.append(np.inf, self.limits), np.append(False, self.exact)
        blind = Polytope(
            np.ones(1), Costs.of(means[:, None]), *limits, unusable[None], None, self.deadline
        )
        if self.output is not None:
            is_allowed = blind.contains(self.output[None]) and not unusable.any()
            return self.output[None] if is_allowed else None, slopes
        output, multipliers = (None, 0.0) if unusable.all() else blind.cheapest(0)
        return output, slopes + multipliers

    def blind_channel(self) -> Array | None:
        output = self._blind[0]
        return None if output is None else np.tile(output, (len(self.prior), 1))

    def blind_dual(self, slope: float) -> SourceDual:
        output, slopes = self._blind
        assert output is not None
        return SourceDual(self.costs.charge(slopes) @ output[0], slopes).times(slope)

    def ends(self) -> tuple[float, float]:
        cheapest, blind = self.polytope(np.inf).cheapest(0)[0], self.blind_channel()
        if cheapest is None:
            self.check_feasible(np.inf)
        least = 0.0 if cheapest is None else self.distortion(cheapest)
        first = self.units.to_user(least + END_MARGIN, np.inf) if least else super().ends()[0]
        return first, self.units.to_user(
            np.inf if blind is None else self.distortion(blind), np.inf
        )

    def highest_price(self, f: Divergence, dual: SourceDual, unit: float) -> float:
        if self.output is None:
            return super().highest_price(f, dual, unit)
        prices = np.concatenate(list(self.prices(f, dual)))
        return float(self.output @ (prices + 2 * ALLOWANCE * np.abs(prices)))
