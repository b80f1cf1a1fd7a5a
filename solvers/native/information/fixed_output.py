"""The native method for rate-distortion when the distribution q of the actions is given.

The dual then has no constraint for an action: it maximises p.alpha - q.h less the limits' charges.
That is smooth, so Newton's method with a line search serves, with a barrier on the multipliers.
"""

import numpy as np

from ...forms import SourceCoding
from ...program import Points
from ...run import Run
from .source_iterations import (
    ARMIJO,
    BACKTRACK,
    DAMPING,
    LIMIT_BAND,
    MAX_BACKTRACKS,
    MAX_STEPS,
    cold_start,
)
from .source_newton import MOST_GROWTH, RAREST, Constraints, Dual, Iterate, Newton

_MAX_REJECTIONS = 8  # of points that looked converged
_UNBOUNDED = 1e13  # a charge for the limits that shows that they conflict


def solve_fixed_output(form: SourceCoding, run: Run) -> Points:
    assert form.output is not None
    dual, output, damping, rejections = Dual(form, RAREST**4), form.output, DAMPING, 0
    point, at = cold_start(dual)
    mu = 0.1 * min(at.tau, 1.0)
    # With infinite slacks, the steps leave the output as it is.
    slacks = np.full(len(output), np.inf)
    point = point._replace(slacks=slacks, output=output, limit_slacks=mu / point.multipliers)

    def barrier(point: Iterate, at: Constraints) -> float:
        charges = dual.limits @ point.multipliers - mu * np.log(point.multipliers).sum()
        return float(dual.prior @ point.potentials - output @ at.values - charges)

    def ascent(newton: Newton) -> tuple[Iterate, float]:
        step = newton.step(0.0, mu)
        rise = (dual.prior - at.prices.posteriors @ output) @ step.potentials
        if len(dual.limited):
            rise += (
                mu / point.multipliers - dual.limits - newton.jacobian @ output
            ) @ step.multipliers
        return step, float(rise)

    for _ in range(MAX_STEPS):
        newton = Newton(dual, point, at, damping)
        step, decrement = ascent(newton)
        if decrement < 3 * mu and mu * len(dual.limited) > 0.05 * run.tol:  # centred
            mu /= 30
            step, decrement = ascent(newton)
        elif (
            decrement < 0.01 * run.tol and newton.row_errors.sum() < run.tol**0.75
        ) or run.deadline.passed:
            yield dual.points(point, at)
            rejections += 1
        if rejections > _MAX_REJECTIONS or not point.multipliers @ dual.limits < _UNBOUNDED:
            break
        growth = step.multipliers / point.multipliers
        length = 1 / np.maximum(-growth / 0.99, growth / MOST_GROWTH).max(initial=1.0)
        before = barrier(point, at) - 1e-14 * (
            np.abs(point.potentials) @ dual.prior + min(at.tau, 1.0)
        )
        for backtracks in range(MAX_BACKTRACKS):
            trial, there = newton.move(step, length, 0.0, guard=backtracks < 3)
            if barrier(trial, there) >= before + ARMIJO * length * decrement:
                break
            length *= BACKTRACK
        else:
            break
        damping = min(3 * damping, 10.0) if backtracks else max(0.3 * damping, 1e-6)
        central = mu / trial.multipliers
        limit_slacks = np.clip(
            point.limit_slacks + step.limit_slacks, central / LIMIT_BAND, central * LIMIT_BAND
        )
        point, at = trial._replace(slacks=slacks, output=output, limit_slacks=limit_slacks), there
    yield dual.points(point, at)
