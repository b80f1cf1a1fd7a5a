"""The supremum, over all f, of the rate-distortion bound through one channel.

Every f-divergence is a mixture of the divergences E_c(P, N) = sum max(0, P - c N). So a test
channel passes the test of every f exactly if it passes that of E_c at each of the feature
channel's own likelihood ratios c, and the least distortion among such channels is a linear
program. Its multipliers are the weights of the best f.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..core.arrays import Array
from ..core.divergences import PiecewiseLinear
from ..core.limits import MAX_NONZEROS, check_size
from .program import LinearProgram, Points, Program, Relaxation
from .rate_program import RateProgram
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
class TightestProgram(Program):
    """The primal is the test channel. The dual is the potentials, then each corner's weight."""

    source: Source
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

    def for_best_f(self, dual: Array) -> tuple[RateProgram, Array]:
        """The ordinary program for the f that a dual point names, and its dual point there."""
        alpha, weights = np.split(dual, [len(self.source.prior)])
        used = weights > 0
        total = max(float(weights[used].sum()), 1e-14)
        f = PiecewiseLinear(self.corners[used], weights[used] / total, "best")
        program = RateProgram(self.source, f, "rate", f.information(self.joint))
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

    def _size(self) -> int:
        return 100 * self.source.costs.size

    def _is_linear(self) -> bool:
        return True

    def to_linear(self) -> LinearProgram:
        return self._state(np.arange(len(self.corners)))

    def _relaxations(self) -> Iterator[Relaxation]:
        """Start from a few corners, and add the most violated one between each pair of them."""
        chosen = set(np.linspace(0, len(self.corners) - 1, 5).astype(int).tolist())
        count = 0
        while count < len(chosen):
            count, active = len(chosen), np.array(sorted(chosen))
            yield Relaxation(self._state(active), partial(self._read, active, chosen))

    def _read(
        self, active: Array, chosen: set[int], values: Array, multipliers: Array
    ) -> tuple[Array, Array]:
        source = self.source
        m, n = source.costs.shape
        channel = source.as_channel(values[: m * n].reshape(m, n))
        violations = self._violations(channel)
        for stretch in np.split(np.arange(len(self.corners)), active[1:]):
            worst = int(stretch[violations[stretch].argmax()])
            if violations[worst] > max(_ROUNDING, 0.05 * violations.max()):
                chosen.add(worst)
        weights = np.zeros(len(self.corners))
        weights[active] = np.maximum(-multipliers[-len(active) :], 0.0)
        reach = (source.scores(np.zeros(m), 1.0) - multipliers[m : m + n]).max(axis=1)
        alpha = np.minimum(multipliers[:m] / source.prior, weights.sum() - reach)
        return channel, np.append(alpha, weights)

    def _state(self, active: Array) -> LinearProgram:
        """The variables are Q, q, each corner's excess in each cell, and each budget's overdraft.

        An overdraft is allowed, at a price, only if forbidden cells may leave no feasible channel.
        """
        from scipy import sparse

        source, eye = self.source, sparse.eye_array
        (m, n), count = source.costs.shape, len(active)
        check_size("The linear program", m, n, count, 4, limit=MAX_NONZEROS)
        mass, every = np.repeat(source.prior, n), np.ones((count, 1))
        blocks = [
            [sparse.kron(eye(m), np.ones((1, n))), None, None, None],
            [sparse.kron(-source.prior[None], eye(n)), eye(n), None, None],
            [
                sparse.kron(every, eye(m * n)),
                sparse.kron(-np.repeat(self.corners[active], m)[:, None], eye(n)),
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
        row_upper = np.concatenate([np.ones(m), free, self.budgets[active]])
        row_lower = np.where(np.arange(len(row_upper)) < m + n, row_upper, -np.inf)
        matrix = sparse.block_array(blocks, format="csc")
        return LinearProgram(cost, matrix, row_lower, row_upper, np.zeros(len(cost)), upper)
