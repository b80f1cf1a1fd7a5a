"""The structured interior-point method for the weighted deficiency.

With row masses p, posteriors q and the features' posteriors C, it solves

    min sum_x p_x 1'(u_x + v_x),  C's_x + u_x - v_x = q_x,  sum_x p_x s_x = mass,  s, u, v >= 0,

whose duals are w_x in [-1, 1] and the masses' multipliers, with slacks t_x = multipliers - C w_x.
Only the k mass constraints join the rows, so a Newton step is one small Cholesky factorisation for
each row, of order min(k, m), and one k x k system. docs/methods.md has the derivation.
"""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array, merge_equal_posteriors
from ...core.limits import MAX_SOLVER_CELLS, check_size
from ...core.settings import Deadline
from ..forms import Decoding
from ..lanes import LANES, from_lanes, masses_to_lanes, to_lanes
from ..program import Points
from ..run import Run
from . import decoding_kernel as kernel
from .decoding_kernel import Features, RightSide, Rows, Scratch, Sums, Variables
from .normal_equations import invert_scaled
from .predictor_corrector import TO_BOUNDARY, PrimalDual, predictor_corrector

_NEGLIGIBLE_MASS = 1e-15
_WORK_PER_CALL = 200_000_000  # short calls let Ctrl-C through
_MOST_LAGGING = 0.05  # the share of the rows that may take shorter steps than the rest


def solve_decoding(form: Decoding, run: Run) -> Points:
    # Proportional rows carry the same evidence, so merging them changes neither experiment.
    labels = form.target.any(axis=0)
    target, rows = merge_equal_posteriors(form.target.compress(labels, axis=1))
    source, features = merge_equal_posteriors(form.source.compress(labels, axis=1))
    newton, mass = DecodingNewton(target), form.target.sum(axis=1)

    def expand() -> tuple[Array, Array]:
        scores = np.zeros(form.target.shape)
        scores[:, labels] = newton.scores()[rows]
        return newton.flows()[features][:, rows] * mass, scores

    for lenient in (True, False):
        for gap in newton.iterate(source, run.deadline, lenient=lenient):
            if gap < max(2 * run.tol, 1e-10):
                yield expand()
            if gap < max(1e-5 * run.tol, 1e-16):
                break
        yield expand()


class DecodingNewton(PrimalDual):
    """Solves for one target table, which has no empty rows, and any number of sources."""

    max_iterations = 150

    def __init__(self, target: Array) -> None:
        self.target, self.mass = target, target.sum(axis=1)
        self.posteriors = to_lanes(target / self.mass[:, None])
        self.masses = masses_to_lanes(self.mass)

    def iterate(self, source: Array, deadline: Deadline, *, lenient: bool) -> Iterator[float]:
        """Step towards the optimum, giving the duality gap after each step.

        The worst of many rows would hold every step back, and more so the larger the table. If
        `lenient`, the few worst take shorter steps of their own, and catch up later.
        """
        self.deadline, self.lenient = deadline, lenient
        self._start(source)
        if self._linearise():
            yield from (self.gap for _ in predictor_corrector(self))

    def _start(self, source: Array) -> None:
        """A feasible, well centred point: every feature decodes to the marginal of x."""
        self.used = source.sum(axis=1) > _NEGLIGIBLE_MASS
        self.feature_masses = mass = source[self.used].sum(axis=1)
        centres = source[self.used] / mass[:, None]
        (k, m), chunks = centres.shape, len(self.masses)
        keeps_s = k <= 2 * m
        coupling = centres if keeps_s else np.ascontiguousarray(-centres.T)
        order = len(coupling)
        packed = order * (order + 1) // 2
        check_size("The solver", chunks * LANES, 4 * k + 6 * m + packed, limit=MAX_SOLVER_CELLS)
        check_size("The solver's Schur complement", k, max(k, order * LANES))
        self.features = Features(centres, coupling, keeps_s, 1 / (k * mass), np.ones(2))

        excess = self.posteriors - (mass @ centres)[:, None]
        shares = np.broadcast_to(mass[:, None], (chunks, k, LANES)).copy()
        errors = (np.maximum(sign * excess, 0) + 1 / k for sign in (1, -1))
        point = Variables(shares, next(errors), next(errors), 1 / (k * shares), 0 * excess)
        # Large tables are bound by memory, and the next step corrects a step's rounding.
        step = Variables(*(np.zeros(part.shape, np.float32) for part in point))
        factors, limits = np.empty((chunks, packed, LANES)), np.zeros((chunks, 2, LANES))
        self.rows = Rows(self.masses, self.posteriors, point, step, factors, limits)
        vectors = np.empty((5, k + 2 * m, LANES))
        self.scratch = Scratch._make([*vectors, np.empty((k, order, LANES))])
        self.chunks_per_call = max(1, _WORK_PER_CALL // (LANES * order * (k + m) ** 2))

    def _sweep(self, stage: int, first: RightSide, second: RightSide) -> Sums:
        k, chunks = len(self.feature_masses), len(self.masses)
        sums = Sums(np.zeros((k, k)), np.zeros((2, k)), np.zeros((2, 2)))
        for start in range(0, chunks, self.chunks_per_call):
            if self.deadline.passed:
                break
            part = start, min(start + self.chunks_per_call, chunks)
            kernel.sweep(stage, part, self.rows, self.features, (first, second), sums, self.scratch)
        return sums

    def _linearise(self) -> bool:
        """Take the stored step and factorise the rows' blocks there, in one pass over memory."""
        unmoved = np.zeros(len(self.feature_masses))
        affine = RightSide(residuals=1.0, mu=0.0, second_order=0.0, d_multipliers=unmoved)
        barrier = RightSide(residuals=0.0, mu=1.0, second_order=0.0, d_multipliers=unmoved)
        self.affine, sums = affine, self._sweep(kernel.FACTORISE, affine, barrier)
        self.schur, (self.affine_masses, self.masses_per_mu) = sums.schur, sums.masses
        return not self.deadline.passed

    def factorise(self) -> bool:
        self.solve = invert_scaled(self.schur + np.tril(self.schur, -1).T)
        return True

    def predict(self) -> tuple[float, float]:
        d_multipliers = self.solve(self.affine_masses - self.feature_masses)
        predictor = self.affine._replace(d_multipliers=d_multipliers)
        sums = self._sweep(kernel.PREDICT, predictor, self.affine._replace(second_order=1.0))
        self.corrected_masses, gap = sums.masses[1], float(sums.gap[0, 0])
        # Rows that lag disturb the features' masses, which costs the square of their share.
        share = min(_MOST_LAGGING, 0.1 * abs(gap) ** 0.5) if self.lenient and gap > 0 else 0.0
        self.n_lagging = int(share * len(self.target))
        return gap, max(self._step_lengths(sums.gap, 1.0)[1], 0.0)

    def correct(self, gap: float, centring: float) -> bool:
        k, m = self.features.centres.shape
        mu = gap * centring / (k + 2 * m)
        masses = self.corrected_masses + mu * self.masses_per_mu
        d_multipliers = self.solve(masses - self.feature_masses)
        corrector = RightSide(residuals=1.0, mu=mu, second_order=1.0, d_multipliers=d_multipliers)
        sums = self._sweep(kernel.CORRECT, corrector, corrector)
        lengths, self.gap = self._step_lengths(sums.gap, TO_BOUNDARY)
        shortest = 1e-2 if self.n_lagging else 1e-6
        if not (np.isfinite(d_multipliers).all() and self.gap > 0 and lengths.max() > shortest):
            return False
        self.features.lengths[:] = lengths
        self.features.multipliers[:] += lengths[kernel.DUAL] * d_multipliers
        return self._linearise()

    def _step_lengths(self, gap: Array, fraction: float) -> tuple[Array, float]:
        """The primal and dual lengths that fit all rows but those that lag, and the gap there."""
        limits, rank = self.rows.limits, -1 - self.n_lagging
        if self.n_lagging:
            worst = np.partition(limits.swapaxes(0, 1).reshape(2, -1), rank)[:, rank]
        else:
            worst = limits.max(axis=(0, 2))
        primal, dual = lengths = fraction / np.maximum(worst, fraction)
        return lengths, float(
            gap[0, 0] + primal * gap[1, 0] + dual * (gap[0, 1] + primal * gap[1, 1])
        )

    def estimate(self, source: Array, precision: float, cutoff: float, deadline: Deadline) -> float:
        """The deficiency to a relative precision, or infinity once it is known to pass `cutoff`.

        It is infinity too if time runs out. This ranks maps, and certifies nothing.
        """
        value = np.inf
        for gap in self.iterate(source, deadline, lenient=precision > 1e-6):
            errors = self.rows.point.u, self.rows.point.v
            value = sum(float(np.einsum("cix,cx->", part, self.masses)) for part in errors)
            if value - gap > cutoff:
                return np.inf
            if gap < precision * value + 1e-10:
                break
        return np.inf if deadline.passed else value

    def scores(self) -> Array:
        """The current dual point W[x, y]."""
        return from_lanes(self.rows.point.w, len(self.target))

    def flows(self) -> Array:
        """The current decoder `[z, x]`, divided by each x's mass, with rows yet to be scaled."""
        flows = np.ones((len(self.used), len(self.target)))
        flows[self.used] = from_lanes(self.rows.point.s, len(self.target)).T
        return flows
