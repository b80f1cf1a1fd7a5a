"""The programs for a continuum of actions, by column generation.

Finitely many actions give a real channel, and so the upper end of the bracket. Their dual point is
then priced against the whole continuum, which gives the lower end and new actions to add.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ....core.arrays import EPS, TINY, Array, expect
from ....core.limits import MAX_NONZEROS
from ....core.settings import Settings
from ....solvers.forms import DISTORTION, RATE, Goal, SourceDual
from ....solvers.program import Master, Pair, Points, Program, Solution
from ....solvers.run import Run
from ....solvers.solving import able, as_backends, refine
from ..sources.finite import FiniteSource, Source
from ..sources.proper import ProperSource
from .atoms import merge_alike
from .rate import GENTLE, NEARLY_FREE_RATE, GoalProgram, RateProgram
from .tightest import FiniteTightest, TightestProgram

_ACCURACY = 0.05
_COEFFICIENTS = 2000  # in a general solver's program, over the square of the labels
_LEAST_USAGE = 1e-3  # of an action that is worth moving or keeping, as a share of the tolerance
_MOVES_PER_LABEL = 3
_LEAST_SURCHARGE = 1e-7
_CROWDED = 300  # actions, beyond which those out of use are dropped
_MERGING_SHARE = 0.1  # of the tolerance, which merging actions may cost
_STRAY_SHARE = 0.01  # an action that no label takes more often than this may be left over
_RELAXED_SHARE = 0.2  # of the time


class ForecastProgram(GoalProgram[ProperSource]):
    def _guesses(self) -> Points:
        source = self.source
        if self._is_trivial():
            yield from self._trivial()
            yield source.best_channel(), None
        if self.goal.limits[RATE] < NEARLY_FREE_RATE:  # a gentler slope would be lost in rounding
            blind_costs = source.costs(source.acts(source.prior[None]))[0]
            yield source.blind_channel(), SourceDual(GENTLE * blind_costs, np.full(1, GENTLE))
        for other in () if source.is_searched_for(self.f) else source.relaxations:
            program = self._relaxed(other)
            found = refine(program, replace(source.settings, solver="auto").share(_RELAXED_SHARE))
            yield None, other.export_dual(found.dual)

    def _relaxed(self, source: Source) -> GoalProgram[Source]:
        kind: type = RateProgram if source.is_finite else ForecastProgram
        return kind(source, self.f, source.standardise(self.goal))  # type: ignore[no-any-return]

    def _on(self, loss: Array) -> RateProgram:
        # Rounding must not put the finite program's channel over the limit.
        limits = self.goal.limits.copy()
        limits[DISTORTION] = max(
            limits[DISTORTION] * (1 - 1e3 * EPS) - 2 * self.source.noise, limits[DISTORTION] / 2
        )
        source = FiniteSource(self.source.prior, loss, self.f.needs_full_support)
        return RateProgram(source, self.f, source.standardise(self.goal._replace(limits=limits)))

    def _size(self) -> int:
        """No other back end can narrow a bracket whose actions cannot be searched."""
        size = _COEFFICIENTS * len(self.source.prior) ** 2
        return size if self.source.is_searched_for(self.f) else MAX_NONZEROS

    def _master(self) -> Master:
        return _Actions(self.source, self.goal, self._on)

    def tidy(self, solution: Solution, settings: Settings) -> Solution:
        """With one column for each distinct action, if that does not cost the accuracy."""
        source, run = self.source, Run(settings)
        run.prove(solution.lower, solution.dual)
        if settings.deadline.passed or not np.isfinite(solution.upper):
            return solution
        run.origin, slope = self._origin(solution.primal), float(solution.dual.slopes[0])
        allowance = _MERGING_SHARE * run.tol * (1.0 if self.goal.minimises_rate else slope)
        joint = merge_alike(source, self.f, slope, solution.primal.T * source.prior, allowance)
        is_needed = (joint / source.prior).max(axis=1) > _STRAY_SHARE
        for kept in ([joint[is_needed]] if 0 < is_needed.sum() < len(joint) else []) + [joint]:
            if len(kept) < solution.primal.shape[1]:
                run.attain(*self._primal_bound(self._back_at_goal(kept, run)))
            if run.done or (solution.status != "optimal" and run.upper <= solution.upper + run.tol):
                return run.finish(self, solution.solver)
        return solution

    def _back_at_goal(self, joint: Array, run: Run) -> Array:
        """Merging and dropping actions moves a channel along the curve."""
        program = self._on(self.source.costs(self.source.acts(joint)).T.copy())
        is_met = program.source.usable and program.goal.distortion > 0
        backends = as_backends(run.settings.solver)
        if not (len(self.goal.limited) and is_met and any(able(backends, program))):
            return joint.T
        unit = 1.0 if self.goal.minimises_rate else program.source.units.scale
        found = refine(program, replace(run.settings, tol=_ACCURACY * run.tol / unit, rtol=None))
        return program.source.export_channel(found.primal)


class ForecastTightest(TightestProgram[ProperSource]):
    def _size(self) -> int:
        return _COEFFICIENTS * len(self.source.prior) ** 2

    def _master(self) -> Master:
        def on(loss: Array) -> FiniteTightest:
            return FiniteTightest(FiniteSource(self.source.prior, loss), self.ratios)

        return _Actions(self.source, Goal.at_rate(self.ratios.mutual_information), on)


class _Actions(Master):
    """`on` states the program for the cost matrix of finitely many actions."""

    max_rounds = 150

    def __init__(
        self, source: ProperSource, goal: Goal, on: Callable[[Array], RateProgram | FiniteTightest]
    ) -> None:
        self.source, self.goal, self.on = source, goal, on
        hints = [] if source.hints is None else [source.hints]
        self.actions, source.worth_proving = np.concatenate([source.seeds(goal), *hints]), np.inf
        self.costs, source.in_use = source.costs(self.actions), [self.actions[:1]]

    def restricted(self) -> Program:
        self.program = program = self.on(self.costs.T.copy())
        self.accuracy = _ACCURACY / (
            1.0 if self.goal.minimises_rate else program.source.units.scale
        )
        return program

    def lift(self, restricted: Program, solution: Solution, tol: float) -> Pair:
        self.source.settings = replace(self.source.settings, tol=tol)
        self.source.gainful = self.actions[:0]
        channel, dual = self.program.export_points(solution)
        self.joint = channel.T * self.source.prior
        self.is_used = self.joint.sum(axis=1) > _LEAST_USAGE * tol
        return channel, dual

    def extend(self) -> bool:
        source, joint, usage = self.source, self.joint, self.joint.sum(axis=1)
        # A numerical gradient at a corner of a user's risk can be an action that does not exist.
        shortfalls = np.maximum(source.risk(joint) - expect(joint, self.costs), 0.0)
        if shortfalls.sum() > 4 * source.noise and source.loss._is_differenced:
            doubts = 1 - self.actions  # a certain forecast's cost for its own label is exact
            doubted = np.maximum((joint * doubts).sum(axis=1), 1e-9 * usage + TINY)
            self.costs = (
                self.costs + doubts * (2 * shortfalls / doubted + _LEAST_SURCHARGE)[:, None]
            )
        elif not len(source.gainful):
            return False
        # Moving each used action to the Bayes act of its posterior can only lower the distortion.
        gains = expect(joint, self.costs) - source.risk(joint)
        moved = np.argsort(-gains)[: _MOVES_PER_LABEL * len(source.prior)]
        moved = moved[gains[moved] > _LEAST_USAGE * source.settings.tol]
        if source.priced is not None:
            f, _, _, slope = source.priced
            atoms = merge_alike(source, f, slope, joint[self.is_used], 0.0)
            source.in_use = [source.acts(atoms)]
        new = np.concatenate([source.acts(joint[moved]), *source.in_use, source.gainful])
        kept = self.is_used | (len(self.actions) <= _CROWDED)
        kept[self.costs.argmin(axis=0)] = kept[0] = True  # so that every goal stays within reach
        self.actions = np.concatenate([self.actions[kept], new])
        self.costs = np.concatenate([self.costs[kept], source.costs(new)])
        return True
