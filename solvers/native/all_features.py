"""The weighted deficiency with few features: every row uses them all, and rows fill SIMD lanes.

A row's block has order k or m.
"""

from itertools import pairwise
from threading import local

import numpy as np

from ...core.arrays import Array
from ...core.limits import MAX_SOLVER_CELLS, check_size
from ..lanes import LANES, from_lanes, masses_to_lanes, new_lanes, to_lanes
from . import all_features_kernel as kernel
from .all_features_kernel import Features, RightSide, Rows, Scratch, Sums, Variables
from .decoding_method import DecodingMethod, MapBlocks
from .interior_point import invert_scaled

# Blocks of rows are the threads' tasks, and short ones let Ctrl-C through.
_WORK_PER_BLOCK, _CHUNKS_PER_BLOCK = 200_000_000, 64


class AllFeatures(DecodingMethod):
    def __init__(self, target: Array, map_blocks: MapBlocks = map) -> None:
        super().__init__(target, map_blocks)
        self.masses, self.posteriors = masses_to_lanes(self.mass), to_lanes(target)
        self.posteriors /= to_lanes(self.mass[:, None])

    def _start(self) -> None:
        """A feasible, well centred point: every feature decodes to the marginal of x."""
        mass, centres = self.feature_masses, self.centres
        (k, m), chunks = centres.shape, len(self.masses)
        # Blocks in w take less work from k = 1.5 m, and those in s are the more accurate.
        keeps_s = k <= (1.5 if self.lenient else 2) * m
        coupling = centres if keeps_s else np.ascontiguousarray(-centres.T)
        order = len(coupling)
        packed = order * (order + 1) // 2
        check_size("The solver", chunks * LANES, 4 * k + 6 * m + packed, limit=MAX_SOLVER_CELLS)
        self.features = Features(centres, coupling, keeps_s, 1 / (k * mass), np.ones(2))
        self.affine = RightSide(residuals=1.0, mu=0.0, second_order=0.0, d_multipliers=np.zeros(k))
        self.barrier = self.affine._replace(residuals=0.0, mu=1.0)
        self.corrected = self.affine._replace(second_order=1.0)
        point = Variables(*(new_lanes(chunks, size) for size in (k, m, m, k, m)))
        # Large tables are bound by memory, and the next step corrects a step's rounding.
        step = Variables(*(new_lanes(*part.shape[:2], dtype=np.float32) for part in point))
        factors, limits = new_lanes(chunks, packed), new_lanes(chunks, 2)
        self.rows = Rows(self.masses, self.posteriors, point, step, factors, limits)
        size = max(1, min(_WORK_PER_BLOCK // (LANES * order * (k + m) ** 2), _CHUNKS_PER_BLOCK))
        self.blocks, self.per_thread = list(pairwise([*range(0, chunks, size), chunks])), local()

        def start_block(block: tuple[int, int]) -> None:
            s, u, v, t, _ = (part[slice(*block)] for part in point)
            excess = self.posteriors[slice(*block)] - (mass @ centres)[:, None]
            s[:], t[:] = mass[:, None], self.features.multipliers[:, None]
            u[:] = np.maximum(excess, 0) + 1 / k
            v[:] = u - excess

        list(self.map_blocks(start_block, self.blocks))
        self._linearise()

    def _sweep(self, stage: int, sides: tuple[RightSide, RightSide]) -> Sums:
        """The blocks' sums are added in order, so they are the same however many threads ran."""
        (k, m), own = self.centres.shape, self.per_thread

        def sweep_block(block: tuple[int, int]) -> Sums:
            if not hasattr(own, "scratch"):
                inverse_factor = new_lanes(k, len(self.features.coupling))
                own.scratch = Scratch._make([*new_lanes(5, k + 2 * m), inverse_factor])
            sums = Sums(np.zeros((k, k)), np.zeros((2, k)), np.zeros((2, 2)), np.zeros(1))
            if not self.deadline.passed:
                kernel.sweep(stage, block, self.rows, self.features, sides, sums, own.scratch)
            return sums

        blocks = self.map_blocks(sweep_block, self.blocks)
        totals: Sums = next(blocks)
        for sums in blocks:
            for total, part in zip(totals, sums, strict=True):
                total += part
        return totals

    def _linearise(self) -> bool:
        """Take the stored step and factorise the rows' blocks there, in one pass over memory."""
        sums = self._sweep(kernel.FACTORISE, (self.affine, self.barrier))
        self.schur, (self.affine_masses, self.masses_per_mu) = sums.schur, sums.masses
        self.value = float(sums.objective[0])
        return not self.deadline.passed

    def factorise(self) -> bool:
        self.solve = invert_scaled(self.schur)
        return True

    def predict(self) -> tuple[float, float]:
        d_multipliers = self.solve(self.affine_masses - self.feature_masses)
        predictor = RightSide(residuals=1.0, mu=0.0, second_order=0.0, d_multipliers=d_multipliers)
        sums = self._sweep(kernel.PREDICT, (predictor, self.corrected))
        self.corrected_masses, gap = sums.masses[1], float(sums.gap[0, 0])
        self.n_lagging = self._count_lagging(gap)
        return gap, max(self._step_lengths(sums.gap, 1.0)[1], 0.0)

    def correct(self, gap: float, centring: float) -> bool:
        k, m = self.features.centres.shape
        mu = gap * centring / (k + 2 * m)
        masses = self.corrected_masses + mu * self.masses_per_mu
        d_multipliers = self.solve(masses - self.feature_masses)
        corrector = RightSide(residuals=1.0, mu=mu, second_order=1.0, d_multipliers=d_multipliers)
        sums = self._sweep(kernel.CORRECT, (corrector, corrector))
        lengths, self.gap = self._step_lengths(sums.gap, kernel.TO_BOUNDARY)
        shortest = 1e-2 if self.n_lagging else 1e-6
        if not (np.isfinite(d_multipliers).all() and self.gap > 0 and max(lengths) > shortest):
            return False
        self.features.lengths[:] = lengths
        self.features.multipliers[:] += lengths[kernel.DUAL] * d_multipliers
        return self._linearise()

    def _step_lengths(self, gap: Array, fraction: float) -> tuple[tuple[float, float], float]:
        """The primal and dual lengths that fit all rows but those that lag, and the gap there."""
        limits, rank = self.rows.limits, -1 - self.n_lagging

        def length(side: int) -> float:
            values = limits[:, side].flatten()
            if not self.n_lagging:
                return fraction / max(float(values[values.argmax()]), fraction)
            values.partition(rank)
            return fraction / max(float(values[rank]), fraction)

        primal, dual = self.map_blocks(length, (kernel.PRIMAL, kernel.DUAL))
        (now, by_dual), (by_primal, by_both) = gap.tolist()
        return (primal, dual), now + primal * by_primal + dual * (by_dual + primal * by_both)

    def scores(self) -> Array:
        return from_lanes(self.rows.point.w, len(self.target))

    def flows(self) -> Array:
        flows = np.ones((len(self.used), *self.masses.shape))
        flows[self.used] = self.rows.point.s.swapaxes(0, 1)
        return flows.reshape(len(flows), -1)[:, : len(self.target)]
