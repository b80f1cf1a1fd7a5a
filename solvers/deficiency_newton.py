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
from .deficiency_kernel import CORRECT, FACTOR, FRACTION, LANES, PREDICT, sweep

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


def _step_lengths(
    blocks: Array, totals: Array, spared: int, fraction: float
) -> tuple[Array, float]:
    """The primal and dual lengths that fit all rows but the `spared` worst, and the gap there."""
    if spared:
        worst = np.partition(blocks.swapaxes(0, 1).reshape(2, -1), -1 - spared)[:, -1 - spared]
    else:
        worst = blocks.max(axis=(0, 2))
    lengths = fraction / np.maximum(worst, fraction)
    (primal, dual), (gap, by_primal, by_dual, by_both) = lengths.tolist(), totals.tolist()
    return lengths, gap + primal * by_primal + dual * (by_dual + primal * by_both)


class DeficiencyNewton:
    """Solves for one target table, which has no empty rows, and any number of sources."""

    def __init__(self, target: Array) -> None:
        self.target = target
        self.mass = target.sum(axis=1)
        self.posteriors = to_lanes(target / self.mass[:, None])
        self.masses = np.append(self.mass, np.zeros(-len(target) % LANES)).reshape(-1, LANES)

    def iterate(self, source: Array, deadline: Deadline, *, lenient: bool) -> Iterator[float]:
        """Step towards the optimum, giving the duality gap after each step.

        The worst of many rows would hold every step back, and more so the larger the table. If
        `lenient`, the few worst take shorter steps of their own, and catch up later.
        """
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

        multipliers, lengths = 1 / (k * mass), np.ones(2)
        states = self._start(mass, centres)
        # Large tables are bound by memory, and the next step corrects a step's rounding.
        steps, blocks = np.zeros(states.shape, np.float32), np.zeros((chunks, 2, LANES))
        factors, schur = np.empty((chunks, packed, LANES)), np.empty((k, k))
        work = np.empty((k, size, LANES)), np.empty((5, k + 2 * m, LANES))
        stride = max(1, _WORK_PER_CALL // (LANES * size * (k + m) ** 2))

        def run(
            stage: int, terms: list[tuple[float, ...]], shift: Array | float
        ) -> tuple[Array, Array]:
            flows, shifts, totals = np.zeros((2, k)), np.zeros((2, k)), np.zeros(4)
            shifts[0] = shift
            sides = multipliers, np.array(terms, dtype=float), shifts
            for first in range(0, chunks, stride):  # short calls let Ctrl-C through
                if deadline.passed:
                    break
                part = slice(first, first + stride)
                rows = self.masses[part], self.posteriors[part], centres, coupling, small
                stored = states[part], steps[part], factors[part], blocks[part], lengths
                sweep(stage, *rows, *stored, *sides, schur, flows, totals, *work)
            return flows, totals

        gap = np.inf
        for count in range(_MAX_ITERATIONS):
            schur[:] = 0.0
            (reached, per_mu), _ = run(FACTOR, [(1, 0, 0), (0, 1, 0)], 0.0)
            if deadline.passed:
                return
            if count:
                yield gap
            diagonal = np.abs(schur.diagonal())
            schur += schur.T
            schur.flat[:: k + 1] = diagonal * (1 + 1e-14)
            scale = diagonal**-0.5
            lu, pivots, _ = lapack.dgetrf(schur * scale * scale[:, None])
            shift = scale * lapack.dgetrs(lu, pivots, scale * (reached - mass))[0]
            (_, corrected), totals = run(PREDICT, [(1, 0, 0), (1, 0, 1)], shift)
            if deadline.passed:
                return
            # Rows that lag disturb the features' masses, which costs the square of their share.
            spared = int(lenient * len(self.target) * min(0.05, 0.1 * abs(totals[0]) ** 0.5))
            predicted = _step_lengths(blocks, totals, spared, 1.0)[1]
            mu = totals[0] * min(max(predicted / totals[0], 0.01), 1.0) ** 2 / (k + 2 * m)
            shift = scale * lapack.dgetrs(lu, pivots, scale * (corrected + mu * per_mu - mass))[0]
            totals = run(CORRECT, [(1, mu, 1)], shift)[1]
            lengths, gap = _step_lengths(blocks, totals, spared, FRACTION)
            if not (
                np.isfinite(shift).all() and gap > 0 and lengths.max() > (1e-2 if spared else 1e-6)
            ):
                return
            multipliers += lengths[1] * shift

    def _start(self, mass: Array, centres: Array) -> Array:
        """A feasible, well centred point: every feature decodes to the marginal of x."""
        k, m = centres.shape
        excess = self.posteriors - (mass @ centres)[:, None]
        self.states = states = np.zeros((len(self.masses), 2 * k + 3 * m, LANES))
        self.errors = states[:, k : k + 2 * m]
        states[:, :k] = mass[:, None]
        states[:, k : k + m] = np.maximum(excess, 0) + 1 / k
        states[:, k + m : k + 2 * m] = np.maximum(-excess, 0) + 1 / k
        states[:, k + 2 * m : -m] = 1 / (k * mass[:, None])
        return states

    def solve(self, source: Array, precision: float, cutoff: float, deadline: Deadline) -> float:
        """The deficiency to a relative precision, or infinity once it is known to pass `cutoff`.

        It is infinity too if time runs out. This ranks maps, and certifies nothing.
        """
        value = np.inf
        for gap in self.iterate(source, deadline, lenient=precision > 1e-6):
            value = float(np.einsum("cix,cx->", self.errors, self.masses))
            if value - gap > cutoff:
                return np.inf
            if gap < precision * value + 1e-10:
                break
        return np.inf if deadline.passed else value

    def scores(self) -> Array:
        """The current dual point W[x, y]."""
        return from_lanes(self.states[:, -self.target.shape[1] :], len(self.target))

    def flows(self) -> Array:
        """The current decoder `[z, x]`, divided by each x's mass, with rows yet to be scaled."""
        flows = np.ones((len(self.used), len(self.target)))
        flows[self.used] = from_lanes(self.states[:, : self.used.sum()], len(self.target)).T
        return flows
