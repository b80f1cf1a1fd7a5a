"""The supremum, over all f, of the rate-distortion bound through one channel.

Every f-divergence is a mixture of the divergences E_c(P, N) = sum max(0, P - c N). So a test
channel passes the test of every f exactly if it passes that of E_c at each of the feature
channel's own likelihood ratios c, and the least distortion among such channels is a linear
program. Its multipliers are the weights of the best f.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic

import numpy as np

from ...core.arrays import Array
from ...core.divergences import PiecewiseLinear
from ...core.limits import MAX_NONZEROS, check_size
from ...solvers.forms import Goal, LinearProgram
from ...solvers.program import Master, Points, Program, Solution
from .rate_program import GoalProgram, S
from .source import Source

_LARGEST_CORNER = 1e12
_ROUNDING = 2e-15
_PENALTY = 1e5


def _ratios(joint: Array) -> tuple[Array, Array]:
    """The likelihood ratios of a joint's cells, in order, and the cells' masses."""
    rows, columns = np.nonzero(joint)
    masses = joint[rows, columns]
    ratios = masses / joint.sum(axis=1)[rows] / np.maximum(joint.sum(axis=0), 1e-300)[columns]
    order = np.argsort(ratios)
    return ratios[order], masses[order]


def _excesses(joint: Array, corners: Array) -> Array:
    """E_c for each corner c."""
    ratios, masses = _ratios(joint)
    first = np.searchsorted(ratios, corners, side="right")
    both = np.stack([masses, masses / np.maximum(ratios, 1e-300)]).astype(np.longdouble)
    tails = np.pad(np.cumsum(both[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
    return np.asarray(np.maximum(tails[0, first] - corners * tails[1, first], 0.0).astype(float))


@dataclass(frozen=True, eq=False, repr=False)
class TightestProgram(Program, Generic[S]):
    """The primal is the test channel. The dual is the potentials, then each corner's weight."""

    source: S
    joint: Array

    def __repr__(self) -> str:
        return "the linear program for f='best'"

    @cached_property
    def corners(self) -> Array:
        ratios = _ratios(self.joint)[0]
        return np.unique(np.append(np.clip(ratios, 1e-300, _LARGEST_CORNER), 1.0))

    @cached_property
    def budgets(self) -> Array:
        return _excesses(self.joint, self.corners)

    def _violations(self, channel: Array) -> Array:
        return _excesses(self.source.prior[:, None] * channel, self.corners) - self.budgets

    def for_best_f(self, dual: Array) -> tuple[GoalProgram[S], Array]:
        """The ordinary program for the f that a dual point names, and its dual point there."""
        alpha, weights = np.split(dual, [len(self.source.prior)])
        used = weights > 0
        total = max(float(weights[used].sum()), 1e-14)
        f = PiecewiseLinear(self.corners[used], weights[used] / total, "best")
        program = GoalProgram(self.source, f, Goal.at_rate(f.information(self.joint)))
        return program, np.append(alpha, 1.0) / total

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        program, point = self.for_best_f(dual)
        value, point = program._dual_bound(point)
        return value, np.append(point[:-1] / point[-1], dual[len(point) - 1 :])

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        source = self.source
        channel = source.as_channel(primal)
        # Mixing with its own output distribution draws every ratio of a channel towards 1.
        for share in (0.0, *np.logspace(-14, 0, 29)):
            mixed = source.as_channel((1 - share) * channel + share * (source.prior @ channel))
            if self._violations(mixed).max() <= _ROUNDING:
                return source.distortion(mixed), mixed
        return np.inf, channel

    def _trivial(self) -> Points:
        yield self.source.blind_channel(), np.zeros(len(self.source.prior) + len(self.corners))


class FiniteTightest(TightestProgram[Source]):
    """The program for a cost matrix."""

    def _size(self) -> int:
        return 100 * self.source.costs.size

    def _master(self) -> Master:
        return _Corners(self)

    def _export(self, solution: Solution) -> Solution:
        source, (potentials, weights) = (
            self.source,
            np.split(solution.dual, [len(self.source.prior)]),
        )
        dual = np.append(source.scale * potentials + source.minima, source.scale * weights)
        return replace(solution, primal=source.export_channel(solution.primal), dual=dual)


class _Corners(Master):
    """Start from a few corners, and add the most violated one between each pair of them."""

    accuracy = 0.1

    def __init__(self, whole: FiniteTightest) -> None:
        self.whole = whole
        self.active = np.unique(np.linspace(0, len(whole.corners) - 1, 5).astype(int))

    def restricted(self) -> Program:
        return _OnCorners(self.whole.source, self.whole.joint, self.whole.corners[self.active])

    def lift(self, restricted: Program, solution: Solution) -> tuple[Array, Array]:
        self.violations = self.whole._violations(solution.primal)
        potentials, weights = solution.dual[: -len(self.active)], np.zeros(len(self.violations))
        weights[self.active] = solution.dual[-len(self.active) :]
        return solution.primal, np.append(potentials, weights)

    def extend(self) -> bool:
        violations, count = self.violations, len(self.active)
        stretches = np.split(np.arange(len(violations)), self.active[1:])
        worst = np.array([stretch[violations[stretch].argmax()] for stretch in stretches])
        worst = worst[violations[worst] > max(_ROUNDING, 0.05 * violations.max())]
        self.active = np.union1d(self.active, worst)
        return len(self.active) > count


class _OnCorners(TightestProgram[Source]):
    """The linear program with the tests at only some corners."""

    is_linear = True

    def __init__(self, source: Source, joint: Array, corners: Array) -> None:
        super().__init__(source, joint)
        vars(self)["corners"] = corners

    def from_linear(self, values: Array, multipliers: Array) -> tuple[Array, Array]:
        source, (m, n) = self.source, self.source.costs.shape
        weights = np.maximum(-multipliers[-len(self.corners) :], 0.0)
        losses = (
            source.costs
            if source.forbidden is None
            else np.where(source.forbidden, np.inf, source.costs)
        )
        reach = (-losses - multipliers[m : m + n]).max(axis=1)
        potentials = np.minimum(multipliers[:m] / source.prior, weights.sum() - reach)
        return values[: m * n].reshape(m, n), np.append(potentials, weights)

    def to_linear(self) -> LinearProgram:
        """The variables are Q, q, each corner's excess in each cell, and each budget's overdraft.

        An overdraft is allowed, at a price, only if forbidden cells may leave no feasible channel.
        """
        from scipy import sparse

        source, eye = self.source, sparse.eye_array
        (m, n), count = source.costs.shape, len(self.corners)
        check_size("The linear program", m, n, count, 4, limit=MAX_NONZEROS)
        mass, every = np.repeat(source.prior, n), np.ones((count, 1))
        blocks = [
            [sparse.kron(eye(m), np.ones((1, n))), None, None, None],
            [sparse.kron(-source.prior[None], eye(n)), eye(n), None, None],
            [
                sparse.kron(every, eye(m * n)),
                sparse.kron(-np.repeat(self.corners, m)[:, None], eye(n)),
                -eye(count * m * n),
                None,
            ],
            [None, None, sparse.kron(eye(count), mass[None]), -eye(count)],
        ]
        free = np.zeros(n + count * m * n)
        cost = np.concatenate([mass * source.costs.ravel(), free, np.full(count, _PENALTY)])
        upper = np.full(len(cost), np.inf)
        if source.forbidden is None:
            upper[-count:] = 0.0
        else:
            upper[np.flatnonzero(source.forbidden)] = 0.0
        row_upper = np.concatenate([np.ones(m), free, self.budgets])
        row_lower = np.where(np.arange(len(row_upper)) < m + n, row_upper, -np.inf)
        matrix = sparse.block_array(blocks, format="csc")
        return LinearProgram(cost, matrix, row_lower, row_upper, np.zeros(len(cost)), upper)
