"""The native back end for rate-distortion with a smooth f."""

import numpy as np

from ..core.divergences import MUTUAL
from .blahut_arimoto import Sweeps
from .program import Points, Program, Run
from .rate_program import RateProgram


def accepts(program: Program) -> bool:
    return isinstance(program, RateProgram) and program.f.smooth


def points(program: RateProgram, run: Run) -> Points:
    if program.f == MUTUAL and program.given == "slope" and run.start is None:
        yield from _while_sweeps_are_cheaper(program, run)
    from .rate_newton import bold, cautious, cold_start, warm_start
    from .rate_steps import Dual

    dual = Dual(program)
    for iteration, start in [(bold, run.start)] * bool(run.start) + [
        (bold, None),
        (cautious, None),
    ]:
        point = cold_start(dual) if start is None else warm_start(dual, start)
        misses = 0
        for point in iteration(dual, point, run.tol):  # noqa: B020
            close = dual.gap(point) + max(point.heights.max(), 0.0) < run.tol
            # Small row errors hardly widen the bracket, but they do shift the distortion.
            if (close and dual.row_errors(point).sum() < 10 * run.tol**0.75) or run.deadline.passed:
                yield dual.points(point)
                misses += 1
            if misses > 8:
                break
        yield dual.points(point)


def _while_sweeps_are_cheaper(program: RateProgram, run: Run) -> Points:
    """Run Blahut-Arimoto for as long as its rate of progress promises to beat Newton's method."""
    m, n = program.source.costs.shape
    # The cost of a Newton solve, in sweeps: both in units of one cell of a matrix-vector product.
    budget = 12 * (m * n * (15 + min(m, n) / 8) + 800_000) / (m * n + 20_000)
    sweeps = Sweeps(program.source, program.level)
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
