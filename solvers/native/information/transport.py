"""The native method for transport problems.

The shares are `[cell, ratio]`, as masses under the product of the marginals. The constraint that a
cell's shares add up involves that cell and its action's probability alone. So those rows, and then
the probabilities, are eliminated from the normal equations, which leaves a dense system in the
ratios, labels, actions and limits.
"""

from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import TINY, Array, normalise_rows
from ...forms import RATE, Transport, TransportDual
from ...program import Pair, Points
from ...run import Run
from ..interior_point import TO_BOUNDARY, PrimalDual, invert_definite

_OVERSTATEMENT = 5  # by which the gap usually exceeds the bracket's width
_LEAST_START = 1e-30
_WEIGHTING = 0.3
"""The central path weights each product by this power of its start, as masses vary widely."""


def solve_transport(form: Transport, run: Run) -> Points:
    point = _Shares(form)
    return run.follow(point.gaps(), point.points)


class _Step(NamedTuple):
    x: Array
    y: Array
    slacks: Array
    longest_primal: float
    longest_dual: float


class _Shares(PrimalDual):
    """Minimise c.x with A x = b and x >= 0.

    x holds the shares, then the `side` variables: the actions' probabilities, the limits' slacks
    and, if they are free, the ratios' masses. The rows are those of the ratios, labels, actions,
    measures and any fixed probabilities, and last those of the cells.
    """

    def __init__(self, form: Transport) -> None:
        coding, goal, ratios = form.coding, form.coding.goal, form.ratios
        self.form, self.ratios, self.prior = form, ratios, coding.prior
        self.m, self.n = m, n = coding.costs.shape
        k, limited = len(ratios), goal.limited[goal.limited != RATE]
        self.limited, self.costs = limited, coding.costs.take(limited - 1).stack
        self.n_shares = m * n * k
        self._state_sides()
        unit_costs = coding.costs.charge(goal.weights[1:])
        self.objective = np.append(np.outer(unit_costs, ratios), self.side_costs)
        # Start from independence, which is feasible, with costly actions rare.
        extra = np.maximum(ratios, 1.0)
        masses = 1 / k / extra if form.masses is None else form.masses
        masses, output = np.maximum(masses, _LEAST_START / extra), coding.output
        if output is None:
            output = normalise_rows(1 / (1 + self.prior @ unit_costs))
        sides = np.concatenate([output, np.full(len(goal.limited), 0.1), masses])
        extras = np.concatenate([np.tile(extra, m * n), np.ones(n + len(goal.limited)), extra])
        self.x = np.append(np.outer(np.outer(self.prior, output), masses), sides)
        self.x = self.x[: len(self.objective)]
        self.slacks = self.objective + extras[: len(self.objective)]
        self.y = np.zeros(len(self.totals))
        # A forbidden cell has only its share of the ratio 0. The others stay at 0 throughout.
        forbidden = np.zeros(0) if coding.forbidden is None else coding.forbidden
        self.absent = np.flatnonzero(np.outer(forbidden, ratios))
        self.x[self.absent] = 0.0
        self.weights = normalise_rows((self.x * self.slacks) ** _WEIGHTING)

    def _state_sides(self) -> None:
        """The side variables' columns outside the cells' rows, their costs, and the totals."""
        form, goal, m, n, k = self.form, self.form.coding.goal, self.m, self.n, len(self.ratios)
        output, free = form.coding.output, form.masses is None
        first_limit, count = k + m + n, len(goal.limited)
        order = [*self.limited, *goal.limited[goal.limited == RATE]]
        masses = np.zeros(k) if form.masses is None else form.masses
        totals: list[Any] = [
            masses,
            self.prior,
            np.zeros(n),
            goal.limits[order],
            [] if output is None else output,
        ]
        self.n_rows = sum(map(len, totals))
        self.totals, self.order = np.concatenate([*totals, np.zeros(m * n)]), order
        self.sides = np.zeros((self.n_rows, n + count + k * free))
        self.side_costs = np.zeros(self.sides.shape[1])
        self.sides[k + m : first_limit, :n] = -np.eye(n)
        self.sides[first_limit : first_limit + count, n : n + count] = np.eye(count)
        if output is not None:
            self.sides[-n:, :n] = np.eye(n)
        if free:
            heights = form.coding.f.g(self.ratios)
            self.sides[:k, -k:], self.side_costs[-k:] = -np.eye(k), goal.weights[RATE] * heights
            if RATE in goal.limited:
                self.sides[first_limit + count - 1, -k:] = heights

    def _split(self, vector: Array) -> tuple[Array, Array]:
        return vector[: self.n_shares].reshape(-1, len(self.ratios)), vector[self.n_shares :]

    def _gather(self, flows: Array) -> Array:
        """Sum `[cell, ...]` over each label, over each action, and against each limited cost."""
        grid = flows.reshape(self.m, self.n, *flows.shape[1:])
        return np.concatenate(
            [grid.sum(1), grid.sum(0), self.costs.reshape(-1, len(flows)) @ flows]
        )

    def _scatter(self, y: Array) -> Array:
        """The transpose of `_gather`, from all the rows' multipliers."""
        k, m, n = len(self.ratios), self.m, self.n
        grid = y[k : k + m, None] + y[k + m : k + m + n]
        of_limits = y[k + m + n : k + m + n + len(self.costs)]
        return np.asarray((grid + np.tensordot(of_limits, self.costs, 1)).ravel())

    def _rows(self, of_ratios: Array, flows: Array) -> Array:
        rows = np.append(of_ratios, self._gather(flows))
        return np.pad(rows, (0, self.n_rows - len(rows)))

    def _apply(self, x: Array) -> Array:
        """A x."""
        shares, sides = self._split(x)
        masses, flows = (shares @ np.vander(self.ratios, 2, True)).T
        rows = self._rows(np.ones(len(shares)) @ shares, flows) + self.sides @ sides
        return np.append(rows, masses - np.outer(self.prior, sides[: self.n]).ravel())

    def _apply_transpose(self, y: Array) -> Array:
        rows, cells, k = y[: self.n_rows], y[self.n_rows :], len(self.ratios)
        result = np.empty(len(self.x))
        shares, sides = self._split(result)
        by_cell = np.column_stack([cells, self._scatter(rows), np.ones(len(cells))])
        np.matmul(by_cell, np.stack([np.ones(k), self.ratios, rows[:k]]), out=shares)
        sides[:] = rows @ self.sides
        sides[: self.n] -= self.prior @ cells.reshape(self.m, self.n)
        return result

    def factorise(self) -> bool:
        k, m, n = len(self.ratios), self.m, self.n
        self.scaling = self.x / self.slacks
        scaling, side_scaling = self._split(self.scaling)
        self.pivots = scaling @ np.ones(k)
        self.mixtures = scaling / self.pivots[:, None]
        # Each cell adds the covariance of its ratios, from the heaviest to avoid cancelling.
        heaviest = self.ratios[scaling.argmax(axis=1)]
        offsets = self.ratios - heaviest[:, None]
        mean_offsets = np.einsum("cj,cj->c", self.mixtures, offsets)
        self.mean_ratios = heaviest + mean_offsets
        offsets -= mean_offsets[:, None]
        covariances = scaling * offsets
        variances = np.einsum("cj,cj->c", covariances, offsets).reshape(m, n)
        roots = self.mixtures * np.sqrt(self.pivots)[:, None]
        edges = roots.T @ roots
        np.fill_diagonal(edges, 0.0)
        cross = self._gather(covariances)
        of_costs = self._gather((variances * self.costs).reshape(-1, m * n).T)
        margins = np.block(
            [[np.diag(variances.sum(1)), variances], [variances.T, np.diag(variances.sum(0))]]
        )
        flows = np.hstack([np.vstack([margins, of_costs[: m + n].T]), of_costs])
        matrix = np.block([[np.diag(edges.sum(axis=1)) - edges, cross.T], [cross, flows]])
        matrix = np.pad(matrix, (0, self.n_rows - len(matrix)))
        # The columns of the probabilities gain what their cells pass on to them.
        passed = self.prior[:, None] * self.mean_ratios.reshape(m, n)
        of_ratios = np.tensordot(self.prior, self.mixtures.reshape(m, n, k), 1).T
        inherited = np.vstack(
            [of_ratios, passed, np.diag(passed.sum(0)), (passed * self.costs).sum(1)]
        )
        self.columns = self.sides.copy()
        self.columns[: len(inherited), :n] += inherited
        self.column_scaling = side_scaling.copy()
        stiffness = self.prior**2 @ (1 / self.pivots.reshape(m, n))
        self.column_scaling[:n] = 1 / (1 / side_scaling[:n] + stiffness)
        matrix += (self.columns * self.column_scaling) @ self.columns.T
        if not np.isfinite(matrix).all():
            return False
        self.solve = invert_definite(matrix, self._pinned(matrix.diagonal() + TINY))
        self.primal_residual = self.totals - self._apply(self.x)
        self.dual_residual = self.objective - self._apply_transpose(self.y) - self.slacks
        self.fixed = self.x + self.scaling * self.dual_residual
        return True

    def _pinned(self, diagonal: Array) -> Array:
        """Hold one multiplier still for each redundant row, or rounding would carry them all off.

        Given masses add up as the labels' do, and so do their moments. So does a given output.
        """
        k, m, n = len(self.ratios), self.m, self.n
        blocks = [] if self.form.masses is None else [diagonal[k : k + m], diagonal[k + m :][:n]]
        for block in blocks + ([] if self.form.coding.output is None else [diagonal[-n:]]):
            block[block.argmax()] *= 2
        return diagonal

    def _solve_normal(self, rhs: Array) -> Array:
        rows, cells, n = rhs[: self.n_rows], rhs[self.n_rows :], self.n
        rows = rows - self._rows(cells @ self.mixtures, cells * self.mean_ratios)
        pushed = -self.prior @ (cells / self.pivots).reshape(self.m, n)
        columns, scaling = self.columns[:, :n], self.column_scaling[:n]
        y = self.solve(rows - columns @ (scaling * pushed))
        d_output = scaling * (y @ columns + pushed)
        of_cells = (cells + np.outer(self.prior, d_output).ravel()) / self.pivots
        of_cells -= self.mixtures @ y[: len(self.ratios)] + self.mean_ratios * self._scatter(y)
        return np.append(y, of_cells)

    def _direction(self, products: Array | None) -> _Step:
        """The step towards these products of x and the slacks, or towards 0."""
        d_x = -self.fixed if products is None else products / self.slacks - self.fixed
        d_y = self._solve_normal(self.primal_residual - self._apply(d_x))
        moved = self._apply_transpose(d_y)
        d_slacks = self.dual_residual - moved
        moved *= self.scaling
        d_x += moved
        d_slacks[self.absent] = 0.0
        primal = -1 / min(np.fmin.reduce(d_x / self.x), -TINY)
        return _Step(d_x, d_y, d_slacks, primal, -1 / min((d_slacks / self.slacks).min(), -TINY))

    def predict(self) -> tuple[float, float]:
        d_x, _, d_slacks, primal, dual = self._direction(None)
        primal, dual, gap = min(primal, 1.0), min(dual, 1.0), float(self.x @ self.slacks)
        self.second_order = d_x * d_slacks
        change = primal * (d_x @ self.slacks) + dual * (self.x @ d_slacks)
        return gap, gap + change + primal * dual * self.second_order.sum()

    def correct(self, gap: float, centring: float) -> bool:
        d_x, d_y, d_slacks, *longest = self._direction(
            centring * gap * self.weights - self.second_order
        )
        primal, dual = (min(TO_BOUNDARY * length, 1.0) for length in longest)
        if not np.isfinite(d_y).all():
            return False
        self.x += primal * d_x
        self.slacks += dual * d_slacks
        self.y += dual * d_y
        self.width = float(self.x @ self.slacks) / _OVERSTATEMENT
        return True

    def points(self) -> Pair:
        k, m, n = len(self.ratios), self.m, self.n
        of_ratios, potentials, shifts, of_limits = np.split(self.y, np.cumsum([k, m, n]))
        multipliers = self.form.coding.goal.weights.copy()
        multipliers[self.order] = -of_limits[: len(self.order)]
        channel = (self._split(self.x)[0] @ self.ratios).reshape(m, n) / self.prior[:, None]
        return channel, self.form.read(TransportDual(potentials, shifts, multipliers, -of_ratios))
