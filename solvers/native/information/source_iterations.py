"""Starting points for rate-distortion, and the predictor-corrector that runs from them."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from ....core.arrays import Array, normalise_rows
from ...forms import RATE
from ...pricing import LEAST_EXPONENT, price
from ...run import Run
from ..predictor_corrector import PrimalDual, predictor_corrector
from .source_newton import Constraints, Dual, Iterate, Newton

State: TypeAlias = tuple[Iterate, Constraints]

MAX_STEPS = 300
DAMPING = 0.1  # Levenberg-Marquardt's, as a multiple of each row's error
_PROGRESS, _PATIENCE = 0.7, 5  # stop after this many steps that shrink no error by this factor
_UNSETTLED_CHANGE, _SETTLING_STEPS = 0.3, 25  # in the logarithm of a free multiplier
_LEAST_LIMIT, _LEAST_CHARGE = 1e-18, 0.01  # the second is a limit times its first multiplier
_STEEPER, _MOST_STEEPENING = 4.0, 1e16
_GENTLE = 10.0  # a multiplier
_LEAST_SHARE = 1e-3  # of an upper bound, below which a rate is unlikely to lie
_CHARGE_SHARE = 0.01  # of the limits' charges, which the first gap is at least
_TO_BOUNDARY = 0.98
_WARM_SHARE = 0.03  # of the gap at a given point, from which the central path is taken up


def _usual_multipliers(dual: Dual) -> Array:
    """Rough fits of the optimal multiplier of a limit on a cost, and of one on the rate."""
    limits = np.maximum(dual.limits, _LEAST_LIMIT)
    free: Array = np.maximum(2 / limits**0.4, _LEAST_CHARGE / limits)
    if RATE in dual.limited:
        rate = dual.limits[0]
        free[0] = 0.5 / min(np.sqrt(max(rate, 1e-20)), 1.0) / (1 + min(rate, 10) ** 2)
    return free


def other_multipliers(dual: Dual, run: Run) -> Iterator[Array]:
    """Starts for problems whose multipliers are far from the usual ones."""
    usual, limits = _usual_multipliers(dual), np.maximum(dual.limits, _LEAST_LIMIT)
    if RATE in dual.limited:
        if (steepening := _needed_steepening(dual, usual[0])) > 1:
            yield np.append(usual[0] / steepening, usual[1:])
    elif len(limits):
        # If the rate grows like a power of the limit, the limit's charge is about the rate itself.
        if run.upper < np.inf:
            yield np.maximum(
                usual, np.sqrt(max(run.lower, _LEAST_SHARE * run.upper) * run.upper) / limits
            )
        # If it grows like a logarithm, the multiplier stays small however small the limit.
        if usual.max() > _GENTLE:
            yield np.minimum(usual, _GENTLE)


def cold_start(dual: Dual, free: Array | None = None) -> State:
    """Scale the columns and then the rows once, as if all actions were equally likely."""
    form, free = dual.form, _usual_multipliers(dual) if free is None else free
    multipliers = form.goal.multipliers(free)
    tau, slopes = multipliers[RATE], multipliers[1:] / multipliers[RATE]
    scores = form.scores(np.zeros(len(dual.prior)), slopes)
    uniform = normalise_rows(np.ones(scores.shape[1]))
    shifts = price(dual.f, scores, dual.prior, precision=1e-2).shifts
    potentials = tau * price(dual.f, (scores + shifts).T, uniform, precision=1e-2).shifts
    size = max(tau * min(max(slopes.sum(), 1e-6), 1.0), _CHARGE_SHARE * free @ dual.limits)
    mu = 0.3 * size / dual.n_pairs
    point, at = dual.centre(potentials, free, dual.evaluate(potentials, free, shifts, mu), mu)
    return point._replace(output=(point.output + uniform) / 2), at


def _needed_steepening(dual: Dual, tau: float) -> float:
    """By what factor a rate's multiplier must fall for a softmax of the loss to reach that rate.

    It is large if outliers set the scale of the loss, and the rate goes on telling the rest apart.
    """
    form, steepening = dual.form, 1.0
    while steepening < _MOST_STEEPENING:
        scores = form.scores(np.zeros(len(dual.prior)), form.goal.weights[1:] * steepening / tau)
        channel = normalise_rows(np.exp(np.maximum(scores, LEAST_EXPONENT)))
        if dual.f.information(dual.prior[:, None] * channel) >= dual.limits[0]:
            return steepening
        steepening *= _STEEPER
    return 1.0


def warm_start(
    dual: Dual,
    potentials: Array,
    free: Array,
    output: Array,
    gap: float,
    shifts: Array | None = None,
) -> State:
    """Start from a point that is about `gap` from optimal."""
    gap *= _WARM_SHARE
    at, mu = dual.evaluate(potentials, free, shifts, gap), gap / dual.n_pairs
    # The old output knows which actions matter, so the slacks are fitted to it.
    slacks = np.maximum(-at.values, mu / np.maximum(output, 0.1 / dual.n_pairs))
    return Iterate(potentials, free, slacks, np.maximum(output, mu / slacks), mu / free), at


def infeasible_method(dual: Dual, state: State, run: Run) -> Iterator[State]:
    """The predictor-corrector, through infeasible points, for as long as it gains."""
    method = _Infeasible(dual, state, run)
    return ((method.point, method.at) for _ in predictor_corrector(method))


class _Infeasible(PrimalDual):
    max_iterations = MAX_STEPS
    least_centring = 1e-3

    def __init__(self, dual: Dual, state: State, run: Run) -> None:
        self.dual, (self.point, self.at), self.run = dual, state, run
        self.least_errors, self.idle_steps, self.n_steps = np.full(2, np.inf), 0, 0

    def factorise(self) -> bool:
        point, at = self.point, self.at
        self.newton = Newton(self.dual, point, at, DAMPING)
        row_error = float(self.newton.row_errors.sum())
        infeasibility = float(point.output @ np.abs(at.values + point.slacks))
        self.residual = point.gap + infeasibility + at.tau * row_error * row_error
        # Rarely used actions settle last, so a fall in their violation counts as progress too.
        violation = max(at.values.max(), 0.0) if self.residual < self.run.tol else np.inf
        errors = np.array([self.residual + min(at.tau, 1.0) * row_error / 100, violation])
        progress = errors < _PROGRESS * self.least_errors
        self.least_errors[progress] = errors[progress]
        self.idle_steps = 0 if progress.any() else self.idle_steps + 1
        return self.idle_steps <= _PATIENCE and bool(np.isfinite(errors[0]))

    def predict(self) -> tuple[float, float]:
        point = self.point
        self.affine = step = self.newton.step(0.0, 0.0)
        lengths = min(point.longest_dual_step(step), 1.0), min(point.longest_primal_step(step), 1.0)
        self.affine_length = min(lengths)
        return point.gap, point.plus(step, *lengths).gap

    def correct(self, gap: float, centring: float) -> bool:
        point, affine = self.point, self.affine
        # The gap must not outrun the infeasibility.
        centring = max(centring, 0.1 * min(self.residual / gap - 1, 1.0))
        target = max(centring * gap, 0.1 * self.run.tol)
        mu = target / self.dual.n_pairs
        step = self.newton.step(
            mu - self.affine_length * affine.output * affine.slacks,
            mu - self.affine_length * affine.limit_slacks * affine.multipliers,
        )
        longest = min(point.longest_dual_step(step), point.longest_primal_step(step))
        length = min(1.0, max(_TO_BOUNDARY, 1 - centring) * longest)
        moved, self.at = self.newton.move(step, length, target)
        self.point = moved._replace(slacks=np.maximum(moved.slacks, -self.at.values))
        self.n_steps += 1
        changes = np.abs(np.log(moved.multipliers / point.multipliers))
        if (changes > _UNSETTLED_CHANGE).any() and self.n_steps <= _SETTLING_STEPS:
            self.least_errors[:] = np.inf  # errors mean little until the slopes find their scale
        return True
