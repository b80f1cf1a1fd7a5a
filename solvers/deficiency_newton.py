"""The structured interior-point method for the weighted deficiency.

With row masses p, posteriors q and the features' posteriors C, it solves

    min sum_x p_x 1'(u_x + v_x),  C's_x + u_x - v_x = q_x,  sum_x p_x s_x = mass,  s, u, v >= 0.

Only the k mass constraints join the rows, so a Newton step is one small Cholesky factorisation for
each row, of order min(k, m), and one k x k system. docs/methods.md has the derivation.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from ..core.arrays import Array
from ..core.limits import MAX_SOLVER_CELLS, check_size
from ..core.settings import Deadline
from .deficiency_kernel import CORRECT, FACTOR, LANES, PREDICT, WEIGH, advance, sweep

_MAX_ITERATIONS = 150
_NEGLIGIBLE = 1e-15
_WORK_PER_CALL = 200_000_000


def to_lanes(rows: Array, dtype: type = np.float64) -> Array:
    """Lay out `[x, i]` as `[chunk, i, lane]`, repeating the last row to fill the last chunk."""
    padded = np.concatenate([rows, np.repeat(rows[-1:], -len(rows) % LANES, axis=0)])
    return np.ascontiguousarray(padded.reshape(-1, LANES, rows.shape[1]).swapaxes(1, 2), dtype)


def from_lanes(lanes: Array, n: int) -> Array:
    """The inverse of `to_lanes`."""
    return lanes.swapaxes(1, 2).reshape(-1, lanes.shape[1])[:n].copy()


class DeficiencyNewton:
    """Solves for one target table, which has no empty rows, and any number of sources."""

    def __init__(self, target: Array) -> None:
        self.target = target
        self.mass = target.sum(axis=1)
        self.posteriors = to_lanes(target / self.mass[:, None])
        self.masses = np.append(self.mass, np.zeros(-len(target) % LANES)).reshape(-1, LANES)

    def iterate(self, source: Array) -> Iterator[float]:
        """Step towards the optimum, giving the duality gap after each step."""
        masses = source.sum(axis=1)
        self.used = masses > _NEGLIGIBLE
        mass = masses[self.used]
        centres = source[self.used] / mass[:, None]
        k, m = centres.shape
        # Eliminating w leaves k x k blocks, and eliminating s leaves m x m ones.
        small = k <= 2 * m
        coupling = centres if small else np.ascontiguousarray(-centres.T)
        size, chunks = len(coupling), len(self.masses)
        depth, packed = 2 * k + 3 * m, size * (size + 1) // 2
        check_size("The solver", chunks * LANES, 2 * depth + packed, limit=MAX_SOLVER_CELLS)
        check_size("The solver's Schur complement", k, max(k, size * LANES))

        excess = self.posteriors - (mass @ centres)[:, None]
        self.states = states = np.zeros((chunks, depth, LANES))
        self.errors = states[:, k : k + 2 * m]
        states[:, :k] = mass[:, None]
        states[:, k : k + m] = np.maximum(excess, 0) + 1 / k
        states[:, k + m : k + 2 * m] = np.maximum(-excess, 0) + 1 / k
        states[:, k + 2 * m : -m] = 1 / (k * mass[:, None])
        steps, factors = np.zeros(states.shape), np.empty((chunks, packed, LANES))
        work, scratch = np.empty((k, size, LANES)), np.empty((3, k + 4 * m, LANES))
        stride = max(1, _WORK_PER_CALL // (LANES * size * (k + m) ** 2))
        still = np.zeros(k)

        def run(stage: int, mu: float, shift: Array) -> tuple[Array, Array]:
            flow, totals = -mass, np.zeros((3, LANES))
            for first in range(0, chunks, stride):  # short calls let Ctrl-C through
                part = slice(first, first + stride)
                rows = self.masses[part], self.posteriors[part], centres, coupling, small
                stored = states[part], steps[part], factors[part]
                sweep(stage, *rows, *stored, mu, shift, schur, flow, totals, work, scratch)
            return flow, totals

        for _ in range(_MAX_ITERATIONS):
            schur = np.zeros((k, k))
            flow, _ = run(FACTOR, 0.0, still)
            diagonal = np.abs(schur.diagonal())
            schur += schur.T
            schur.flat[:: k + 1] = diagonal * (1 + 1e-14)
            scale = diagonal**-0.5
            lu, pivots, _ = lapack.dgetrf(schur * scale * scale[:, None])
            _, totals = run(PREDICT, 0.0, scale * lapack.dgetrs(lu, pivots, scale * flow)[0])
            gap, predicted = totals[2, 0], self._gap_after(totals, 1.0)[2]
            mu = gap * min(max(predicted / gap, 0.01), 1.0) ** 2 / (k + 2 * m)
            shift = scale * lapack.dgetrs(lu, pivots, scale * run(WEIGH, mu, still)[0])[0]
            primal, dual, gap = self._gap_after(run(CORRECT, mu, shift)[1], 0.95)
            if not (np.isfinite(shift).all() and gap > 0 and max(primal, dual) > 1e-6):
                return
            advance(states, steps, k + 2 * m, primal, dual)
            yield float(gap)

    @staticmethod
    def _gap_after(totals: Array, fraction: float) -> tuple[float, float, float]:
        """The step lengths that go this fraction of the way to the boundary, and the gap there."""
        primal, dual = (
            fraction / max(worst, fraction) for worst in totals[:2].max(axis=1).tolist()
        )
        gap, by_primal, by_dual, by_both = totals[2, :4].tolist()
        return primal, dual, gap + primal * by_primal + dual * (by_dual + primal * by_both)

    def solve(self, source: Array, precision: float, cutoff: float, deadline: Deadline) -> float:
        """The deficiency to a relative precision, or infinity once it is known to pass `cutoff`.

        This is an estimate for ranking maps, and no certificate.
        """
        value = np.inf
        for gap in self.iterate(source):
            value = float(np.einsum("cix,cx->", self.errors, self.masses))
            if value - gap > cutoff:
                return np.inf
            if gap < precision * value + 1e-10 or deadline.passed:
                break
        return value

    def scores(self) -> Array:
        """The current dual point W[x, y]."""
        return from_lanes(self.states[:, -self.target.shape[1] :], len(self.target))

    def flows(self) -> Array:
        """The current decoder `[z, x]`, divided by each x's mass, with rows yet to be scaled."""
        flows = np.ones((len(self.used), len(self.target)))
        flows[self.used] = from_lanes(self.states[:, : self.used.sum()], len(self.target)).T
        return flows
