"""The native method for rate-distortion with a smooth f: which iteration to try when."""

from collections.abc import Callable, Iterator
from itertools import islice, product

import numpy as np

from ...core.arrays import Array
from ...core.divergences import MUTUAL
from ..forms import DISTORTION, SourceCoding
from ..program import Points
from ..run import Run
from .fixed_output import solve_fixed_output
from .source_iterations import State, barrier_method, cold_start, infeasible_method, warm_start
from .source_newton import RAREST, Dual
from .sweeps import Sweeps

_MAX_REJECTIONS = 8  # of points that looked converged


def solve_source_coding(form: SourceCoding, run: Run) -> Points:
    if form.output is not None:
        yield from solve_fixed_output(form, run)
        return
    if form.f == MUTUAL and not len(form.goal.limited) and run.start is None:
        yield from _while_sweeps_are_cheaper(form, run)
    dual, start = Dual(form), run.start
    if start is not None:
        # Actions far from being used at the neighbouring slopes are almost surely unused here.
        kept = np.flatnonzero(start.primal > run.tol / len(start.primal))
        if 0 < len(kept) < 0.8 * len(start.primal):
            part = Dual(form.only(kept))
            state = warm_start(part, start._replace(primal=start.primal[kept]))
            for weights, prices in islice(_follow(part, state, infeasible_method, run), 1):
                channel, shifts = np.zeros(form.costs.shape[1:]), np.zeros(len(start.primal))
                channel[:, kept], shifts[kept] = weights, prices[-len(kept) :]
                yield channel, np.append(prices[: -len(kept)], shifts)
        yield from _follow(dual, warm_start(dual, start), infeasible_method, run)
    # Most f cannot tell a very rare label from a rare one, but those that grow like a power can.
    duals = [dual, Dual(form, 1e-60)] if form.prior.min() < RAREST else [dual]
    for dual, method in product(duals, (infeasible_method, barrier_method)):
        yield from _follow(dual, cold_start(dual), method, run)


def _follow(
    dual: Dual, state: State, method: Callable[[Dual, State, Run], Iterator[State]], run: Run
) -> Iterator[tuple[Array, Array]]:
    """Give the points that look converged, and the last one."""
    # Row errors hardly widen the bracket, but they shift the distortion reached at a slope. A
    # curve's points may fall anywhere.
    allowed = np.inf if run.start else 10 * run.tol**0.75
    (point, at), rejections = state, 0
    for point, at in method(dual, state, run):
        close = point.gap + max(at.values.max(), 0.0) < run.tol
        if (close and dual.row_errors(point, at).sum() < allowed) or run.deadline.passed:
            yield dual.points(point, at)
            rejections += 1
        if rejections > _MAX_REJECTIONS:
            return
    yield dual.points(point, at)


def _while_sweeps_are_cheaper(form: SourceCoding, run: Run) -> Points:
    """Run Blahut-Arimoto for as long as its rate of progress promises to beat Newton's method."""
    m, n = form.costs.shape[1:]
    # The cost of a Newton solve, in sweeps: both in units of one cell of a matrix-vector product.
    budget = 12 * (m * n * (15 + min(m, n) / 8) + 800_000) / (m * n + 20_000)
    sweeps = Sweeps(form, form.goal.weights[DISTORTION])
    checked, before = 0, np.inf
    for count, gap in enumerate(sweeps.run(), start=1):
        if gap < 0.9 * run.tol or run.deadline.passed:
            yield sweeps.points()
            return
        if count >= 2 * checked + 4:
            speed = np.log(before / gap) / (count - checked)
            if not np.log(gap / run.tol) < speed * (budget - count):
                return
            checked, before = count, gap
