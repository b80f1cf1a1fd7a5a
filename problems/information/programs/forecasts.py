"""The programs for a continuum of actions, by column generation.

Finitely many actions give a real channel, and so the upper end of the bracket. Their dual point is
then priced against the whole continuum, which gives the lower end and new actions to add.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ....core.arrays import EPS, TINY, Array, expect
from ....solvers.forms import DISTORTION, Goal
from ....solvers.program import Master, Pair, Points, Program, Solution
from ..sources.finite import FiniteSource
from ..sources.proper import ProperSource
from .rate import GoalProgram, RateProgram
from .tightest import FiniteTightest, TightestProgram

_ACCURACY = 0.05
_LEAST_USAGE = 1e-3  # of an action that is worth moving, as a share of the tolerance
_MOVES_PER_LABEL = 3
_LEAST_SURCHARGE = 1e-7


class ForecastProgram(GoalProgram[ProperSource]):
    def _guesses(self) -> Points:
        if self._is_trivial():
            yield from self._trivial()

    def _master(self) -> Master:
        # Rounding must not put the finite program's channel over the limit.
        limits = self.goal.limits.copy()
        limits[DISTORTION] = max(
            limits[DISTORTION] * (1 - 1e3 * EPS) - 2 * self.source.noise, limits[DISTORTION] / 2
        )
        goal = self.goal._replace(limits=limits)

        def on(loss: Array) -> RateProgram:
            source = FiniteSource(self.source.prior, loss, self.f.needs_full_support)
            return RateProgram(source, self.f, source.standardise(goal))

        return _Actions(self.source, goal, on)


class ForecastTightest(TightestProgram[ProperSource]):
    def _master(self) -> Master:
        def on(loss: Array) -> FiniteTightest:
            return FiniteTightest(FiniteSource(self.source.prior, loss), self.ratios)

        return _Actions(self.source, Goal.at_rate(self.ratios.mutual_information), on)


class _Actions(Master):
    """`on` states the program for the cost matrix of finitely many actions."""

    def __init__(
        self, source: ProperSource, goal: Goal, on: Callable[[Array], RateProgram | FiniteTightest]
    ) -> None:
        self.source, self.goal, self.on = source, goal, on
        self.actions = source.seeds(goal)
        self.costs = source.costs(self.actions)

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
        return channel, dual

    def extend(self) -> bool:
        source, joint, usage = self.source, self.joint, self.joint.sum(axis=1)
        # A numerical gradient at a corner of a user's risk can be an action that does not exist.
        shortfalls = np.maximum(source.risk(joint) - expect(joint, self.costs), 0.0)
        if shortfalls.sum() > 4 * source.noise and self.actions.ndim == 2:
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
        new = np.concatenate([source.acts(joint[moved]), source.gainful])
        self.actions = np.concatenate([self.actions, new])
        self.costs = np.concatenate([self.costs, source.costs(new)])
        return True
