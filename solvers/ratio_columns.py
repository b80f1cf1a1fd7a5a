"""Rate-distortion as a linear program, for an f with corners or a user's own.

Each cell (y, a) splits q_a among a list of ratios t, and pays g(t) for each share. For a
piecewise-linear g the corners suffice. Otherwise ratios are added in rounds, where the last
solution's dual finds them cheap.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import Array
from ..core.divergences import PiecewiseLinear, quiet
from ..core.limits import MAX_NONZEROS, check_size
from ..core.user_divergence import UserDivergence
from .program import LinearProgram, Relaxation

if TYPE_CHECKING:
    from .rate_program import RateProgram

_ROUNDS = 60
_FARTHEST = 1e15


class RatioColumns:
    """The variables are q, then the shares. The rows are labels, actions, cells, then the level."""

    def __init__(self, program: "RateProgram") -> None:
        self.program, self.source, self.f = program, program.source, program.f
        self.cells, self.ratios = np.empty(0, dtype=int), np.empty(0)
        prior, shape = self.source.prior[:, None], self.source.costs.shape
        if isinstance(self.f, PiecewiseLinear):
            seeds = [*np.unique(self.f.knots), _FARTHEST]
        else:
            feasible = program._primal_bound(np.ones(shape))[1]
            seeds = [0.0, 1e-6, 0.5, 1.0, 2.0, 1 / prior, feasible / (prior.T @ feasible + 1e-300)]
        check_size("The linear program", *shape, len(seeds), 4, limit=MAX_NONZEROS)
        for ratios in seeds:
            self._add(np.broadcast_to(ratios, shape), np.ones(shape, dtype=bool))

    def _add(self, ratios: Array, wanted: Array) -> None:
        if self.source.forbidden is not None:
            wanted = wanted & (~self.source.forbidden | (ratios == 0))
        ratios = np.minimum(ratios, _FARTHEST)
        with quiet():
            wanted = wanted & (np.abs(self.f.g(ratios)) < 1e14 * np.maximum(ratios, 1.0))
        self.cells = np.append(self.cells, np.flatnonzero(wanted))
        self.ratios = np.append(self.ratios, ratios[wanted])

    def linear_program(self) -> LinearProgram:
        from scipy import sparse

        source, program = self.source, self.program
        m, n = source.costs.shape
        y, a = np.divmod(self.cells, n)
        count, share = len(y), 1 / np.maximum(self.ratios, 1.0)
        flow, index = self.ratios * share, np.arange(count)
        with quiet():
            rate = source.prior[y] * share * self.f.g(self.ratios)
        distortion = source.prior[y] * flow * source.costs[y, a]
        cost, limited = (distortion, rate) if program.given == "rate" else (rate, distortion)
        level = program.level
        if program.given == "slope":
            cost, level = rate + level * distortion, np.inf
        blocks = [
            [None, sparse.coo_array((flow, (y, index)), (m, count))],
            [
                sparse.eye_array(n),
                sparse.coo_array((-source.prior[y] * flow, (a, index)), (n, count)),
            ],
            [
                sparse.kron(-np.ones((m, 1)), sparse.eye_array(n)),
                sparse.coo_array((share, (self.cells, index)), (m * n, count)),
            ],
            [None, sparse.coo_array(limited[None])],
        ]
        equal = np.append(np.ones(m), np.zeros(n + m * n))
        return LinearProgram(
            np.append(np.zeros(n), cost),
            sparse.block_array(blocks, format="csc"),
            np.append(equal, -np.inf),
            np.append(equal, level),
            np.zeros(n + count),
            np.full(n + count, np.inf),
        )

    def relaxations(self) -> Iterator[Relaxation]:
        for _ in range(_ROUNDS):
            count = len(self.cells)
            yield Relaxation(self.linear_program(), self._read)
            if len(self.cells) == count:
                return

    def _read(self, values: Array, multipliers: Array) -> tuple[Array, Array]:
        source, program, prior = self.source, self.program, self.source.prior
        m, n = source.costs.shape
        channel = np.bincount(self.cells, values[n:] * np.minimum(self.ratios, 1.0), m * n)
        unit, slope = 1.0, program.level if program.given == "slope" else -multipliers[-1]
        if program.given == "rate":
            unit = max(slope, 1e-14)
            slope = 1 / unit
        shifts = -multipliers[m : m + n] / unit
        # A rare label's multiplier is mostly noise, so it is held to where its ratios are possible.
        reach = (source.scores(np.zeros(m), slope) + shifts).max(axis=1)
        largest = 1 / np.maximum(prior, 1 / _FARTHEST)
        alpha = np.minimum(multipliers[:m] / prior / unit, self.f.slope(largest) - reach)
        if isinstance(self.f, UserDivergence):
            arguments = source.scores(alpha, slope) + shifts
            ratios = np.minimum(self.f.maximise(arguments)[0], largest[:, None])
            gains = prior[:, None] * (arguments * ratios - self.f.g(ratios)) * unit
            self._add(ratios, gains + multipliers[m + n : -1].reshape(m, n) > 1e-13)
        return channel.reshape(m, n), np.append(alpha, slope)
