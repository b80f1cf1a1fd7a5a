"""The native method for rate-distortion with a smooth f: which iteration to try when."""

from collections.abc import Callable, Iterator
from copy import copy

import numpy as np

from ....core.arrays import Array
from ....core.divergences import MUTUAL
from ...forms import SourceCoding
from ...program import Points
from ...run import Run
from .action_sets import MAX_ROUNDS, ROUND_ACCURACY, first_actions, next_actions
from .barrier import barrier_method
from .mixture import solve_mixture
from .source_iterations import State, cold_start, infeasible_method, other_multipliers, warm_start
from .source_newton import RAREST, Dual

_MANY_ACTIONS = 500  # with fewer, pricing them all in each round costs what a working set saves
_CROWDED = 0.9  # the share of a working set in use that shows that all actions are needed
_OVERLAP = 5  # how many times over a working set's posteriors must be able to cover the prior
_RAREST_OF_ALL = 1e-60
_MAX_REJECTIONS = 8  # of points that looked converged


def solve_source_coding(form: SourceCoding, run: Run) -> Points:
    if form.output is not None:
        dual = Dual(form, _RAREST_OF_ALL)
        yield from _follow(dual, cold_start(dual), barrier_method, run)
        return
    if form.f == MUTUAL and not len(form.goal.limited) and run.start is None:
        yield from solve_mixture(form, run)
    dual, start = Dual(form), run.start
    if start is not None:
        # Actions far from being used at the neighbouring slopes are almost surely unused here.
        kept = np.flatnonzero(start.primal > run.tol / len(start.primal))
        potentials, part = start.dual[: len(form.prior)], Dual(form.only(kept))
        state = warm_start(part, potentials, np.zeros(0), start.primal[kept], start.gap)
        yield from _on_working_sets(dual, kept, state, 0.0, run)
    cold = cold_start(dual)
    if form.costs.shape[2] >= _MANY_ACTIONS:
        kept = first_actions(cold[1].values, len(form.prior))
        # A posterior at a relative entropy I from the prior covers about exp(-I) of it.
        sample = cold[1].prices.posteriors[:, :: form.costs.shape[2] // len(kept)]
        entropies = MUTUAL.between(sample.T, dual.prior)
        if _OVERLAP * np.exp(entropies.mean()) < len(kept):
            state = cold_start(Dual(form.only(kept)))
            yield from _on_working_sets(dual, kept, state, cold[0].gap, run)
    yield from _follow(dual, cold, infeasible_method, run)
    for free in other_multipliers(dual, run):
        yield from _follow(dual, cold_start(dual, free), infeasible_method, run)
    yield from _follow(dual, cold, barrier_method, run)
    for free in other_multipliers(dual, run):
        yield from _follow(dual, cold_start(dual, free), barrier_method, run)
    # Most f cannot tell a very rare label from a rare one, but those that grow like a power can.
    if form.prior.min() < RAREST:
        dual = Dual(form, _RAREST_OF_ALL)
        cold = cold_start(dual)
        for method in (infeasible_method, barrier_method):
            yield from _follow(dual, cold, method, run)


def _on_working_sets(whole: Dual, kept: Array, state: State, gap: float, run: Run) -> Points:
    """Solve on the kept actions, price them all, and go on with those that matter."""
    n, shifts = whole.form.costs.shape[2], None
    part = Dual(whole.form.only(kept))
    for _ in range(MAX_ROUNDS):
        aim = max(ROUND_ACCURACY * gap if len(kept) < n else 0.0, 0.5 * run.tol)
        steps = infeasible_method(part, state, run)
        reached = next((one for one in steps if _is_within(part, one, aim, run)), None)
        if reached is None:
            return
        point, at = reached
        priced = (
            at
            if len(kept) == n
            else whole.evaluate(point.potentials, point.multipliers, shifts, aim)
        )
        output, shifts = np.zeros(n), priced.prices.shifts
        output[kept] = point.output
        gap = point.gap + max(float(priced.values.max()), 0.0)
        if gap < run.tol or run.deadline.passed:
            yield whole.points(point._replace(output=output), priced)
            return
        used = kept[point.output * len(kept) > point.slacks]
        if _CROWDED * len(kept) < len(used) < len(whole.prior) and run.start is None:
            return
        kept = next_actions(used, priced.values)
        part = Dual(whole.form.only(kept))
        state = warm_start(
            part, point.potentials, point.multipliers, output[kept], gap, shifts[kept]
        )


def _is_within(dual: Dual, state: State, tol: float, run: Run) -> bool:
    """Whether a point looks converged, or will have to do."""
    point, at = state
    if dual.gap(point, at) >= tol:
        return run.deadline.passed
    # Row errors hardly widen the bracket, but they shift the distortion reached at a slope. A
    # curve's points may fall anywhere.
    return bool(
        run.start or dual.row_errors(point, at).sum() < 10 * tol**0.75 or run.deadline.passed
    )


def _follow(
    dual: Dual, state: State, method: Callable[[Dual, State, Run], Iterator[State]], run: Run
) -> Points:
    """Give the points that look converged, and the last one."""
    dual = copy(dual)  # a method may loosen its limits
    rejections, steps = 0, method(dual, state, run)
    for state in steps:
        if _is_within(dual, state, run.tol, run):
            yield dual.points(*state)
            rejections += 1
        if rejections > _MAX_REJECTIONS:
            return
    yield dual.points(*state)
