"""The native back end for rate-distortion with a smooth f."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, product
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import Array
from ..core.divergences import MUTUAL
from .blahut_arimoto import Sweeps
from .program import Points, Program, Run
from .rate_program import RateProgram

if TYPE_CHECKING:
    from .rate_steps import Dual, Point


def accepts(program: Program) -> bool:
    return isinstance(program, RateProgram) and program.f.smooth


def points(program: RateProgram, run: Run) -> Points:
    if program.f == MUTUAL and program.given == "slope" and run.start is None:
        yield from _while_sweeps_are_cheaper(program, run)
    from .rate_newton import bold, cautious, cold_start, warm_start
    from .rate_steps import RAREST, Dual

    dual, start = Dual(program), run.start
    if start is not None:
        # Actions far from being used at the neighbouring slopes are almost surely unused here.
        kept = start.primal > run.tol / len(start.primal)
        if 0 < kept.mean() < 0.8:
            part = Dual(replace(program, source=program.source.only_actions(kept)))
            point = warm_start(part, start._replace(primal=start.primal[kept]))
            for weights, prices in islice(_follow(part, point, bold, run), 1):
                channel = np.zeros(program.source.costs.shape)
                channel[:, kept] = weights
                shifts = np.zeros(len(kept))
                shifts[kept] = prices[len(channel) + 1 :]
                yield channel, np.append(prices[: len(channel) + 1], shifts)
        yield from _follow(dual, warm_start(dual, start), bold, run)
    # Most f cannot tell a very rare label from a rare one, but those that grow like a power can.
    duals = [dual] + [Dual(program, 1e-60)] * bool(program.source.prior.min() < RAREST)
    for dual, iteration in product(duals, (bold, cautious)):
        yield from _follow(dual, cold_start(dual), iteration, run)


def _follow(
    dual: "Dual", point: "Point", iteration: Callable[..., Iterator["Point"]], run: Run
) -> Iterator[tuple[Array, Array]]:
    """Give the points that look converged, and the last one."""
    # Row errors hardly widen the bracket, but they shift the distortion reached at a slope. A
    # curve's points may fall anywhere.
    allowed = np.inf if run.start else 10 * run.tol**0.75
    misses = 0
    for point in iteration(dual, point, run.tol):  # noqa: B020
        close = dual.gap(point) + max(point.heights.max(), 0.0) < run.tol
        if (close and dual.row_errors(point).sum() < allowed) or run.deadline.passed:
            yield dual.points(point)
            misses += 1
        if misses > 8:
            return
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
