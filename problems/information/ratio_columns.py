"""Rate-distortion as a linear program, for an f with corners or a user's own.

Each cell (y, a) splits q_a among a list of ratios t, and pays g(t) for each share. For a
piecewise-linear g the corners suffice. Otherwise ratios are added in rounds, where the last
solution's dual finds them cheap.
"""

import numpy as np

from ...core.arrays import TINY, Array
from ...core.divergences import PiecewiseLinear, quiet
from ...core.limits import MAX_NONZEROS, check_size
from ...solvers.forms import RATE, LinearProgram, SourceCoding
from ...solvers.program import Master, Points, Program

_FARTHEST = 1e15
_LEAST_GAIN = 1e-13


class RatioColumns(Master, Program):
    """The linear program on the ratios so far, whose points the whole program certifies.

    The variables are q, then the shares. The rows are labels, actions, cells, then the limits.
    """

    is_linear = True
    accuracy = 1e100  # its bracket is the whole program's, which only more ratios can narrow

    def __init__(self, whole: Program, form: SourceCoding) -> None:
        self.whole, self.form, self.f = whole, form, form.f
        self.cells, self.ratios = np.empty(0, dtype=int), np.empty(0)
        self.gainful: tuple[Array, Array] | None = None

    def _seed(self) -> None:
        prior, shape = self.form.prior[:, None], self.form.costs.shape[1:]
        if isinstance(self.f, PiecewiseLinear):
            seeds = [*np.unique(self.f.knots), _FARTHEST]
        else:
            feasible = self._primal_bound(np.ones(shape))[1]
            seeds = [0.0, 1e-6, 0.5, 1.0, 2.0, 1 / prior, feasible / (prior.T @ feasible + TINY)]
        check_size("The linear program", *shape, len(seeds), 4, limit=MAX_NONZEROS)
        for ratios in seeds:
            self._add(np.broadcast_to(ratios, shape), np.ones(shape, dtype=bool))

    def _add(self, ratios: Array, wanted: Array) -> None:
        if self.form.forbidden is not None:
            wanted = wanted & (~self.form.forbidden | (ratios == 0))
        ratios = np.minimum(ratios, _FARTHEST)
        with quiet():
            wanted = wanted & (np.abs(self.f.g(ratios)) < 1e14 * np.maximum(ratios, 1.0))
        self.cells = np.append(self.cells, np.flatnonzero(wanted))
        self.ratios = np.append(self.ratios, ratios[wanted])

    def restricted(self) -> Program:
        return self

    def extend(self) -> bool:
        count = len(self.cells)
        if self.gainful is not None:
            self._add(*self.gainful)
        self.gainful = None
        if len(self.cells) > count:
            return True
        # No ratio is gainful, so let the back end go on to its slower and surer methods, once.
        hasty, self.accuracy = self.accuracy > 1, 1.0
        return hasty

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        return self.whole._primal_bound(primal)

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        return self.whole._dual_bound(dual)

    def _trivial(self) -> Points:
        return self.whole._trivial()

    def to_linear(self) -> LinearProgram:
        from scipy import sparse

        if not len(self.cells):
            self._seed()
        prior, costs, goal = self.form.prior, self.form.costs, self.form.goal
        m, n = costs.shape[1:]
        y, a = np.divmod(self.cells, n)
        count, share = len(y), 1 / np.maximum(self.ratios, 1.0)
        flow, index = self.ratios * share, np.arange(count)
        with quiet():
            measures = prior[y] * np.vstack([share * self.f.g(self.ratios), flow * costs[:, y, a]])
        blocks = [
            [None, sparse.coo_array((flow, (y, index)), (m, count))],
            [sparse.eye_array(n), sparse.coo_array((-prior[y] * flow, (a, index)), (n, count))],
            [
                sparse.kron(-np.ones((m, 1)), sparse.eye_array(n)),
                sparse.coo_array((share, (self.cells, index)), (m * n, count)),
            ],
            [None, sparse.coo_array(measures[goal.limited])],
        ]
        equal = np.append(np.ones(m), np.zeros(n + m * n))
        return LinearProgram(
            np.append(np.zeros(n), goal.weights @ measures),
            sparse.block_array(blocks, format="csc"),
            np.append(equal, np.full(len(goal.limited), -np.inf)),
            np.append(equal, goal.limits[goal.limited]),
            np.zeros(n + count),
            np.full(n + count, np.inf),
        )

    def from_linear(self, values: Array, multipliers: Array) -> tuple[Array, Array]:
        if not len(self.cells):
            self._seed()
        form, prior = self.form, self.form.prior
        m, n = form.costs.shape[1:]
        channel = np.bincount(self.cells, values[n:] * np.minimum(self.ratios, 1.0), m * n)
        labels, actions, cells, limits = np.split(multipliers, np.cumsum([m, n, m * n]))
        of_measures = form.goal.multipliers(-limits)
        tau = max(of_measures[RATE], 1e-14)
        slopes, shifts = of_measures[1:] / tau, -actions / tau
        # A rare label's multiplier is mostly noise, so it is held to where its ratios are possible.
        reach = (form.scores(np.zeros(m), slopes) + shifts).max(axis=1)
        largest = 1 / np.maximum(prior, 1 / _FARTHEST)
        potentials = np.minimum(labels / prior / tau, self.f.slope(largest) - reach)
        if not isinstance(self.f, PiecewiseLinear):
            arguments = form.scores(potentials, slopes) + shifts
            ratios = np.minimum(self.f.maximiser(arguments), largest[:, None])
            gains = prior[:, None] * (arguments * ratios - self.f.g(ratios)) * tau
            self.gainful = ratios, gains + cells.reshape(m, n) > _LEAST_GAIN
        return channel.reshape(m, n), np.append(potentials, slopes)
