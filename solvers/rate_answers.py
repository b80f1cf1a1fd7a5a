"""Rate-distortion for a cost matrix, in the user's units, with the ends of the curve settled."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, one_hot
from ..core.divergences import Divergence
from ..core.errors import InputError
from .program import Settings, Solution, Start
from .rate_program import Given, RateProgram
from .registry import refine
from .source import Source
from .tightest_program import TightestProgram


class Answer(NamedTuple):
    """A certified point of the curve.

    The bracket is on the distortion if the rate was given, and otherwise on the rate at
    `distortion`. `rate` is the given one, or that of the channel. `forecasts` are the actions of a
    proper loss.
    """

    lower: float
    upper: float
    converged: bool
    solver: str
    distortion: float
    rate: float
    slope: float
    channel: Array
    potentials: Array
    f: Divergence
    forecasts: Array | None = None


def state(source: Source, f: Divergence, given: Given, level: float) -> RateProgram | None:
    """The program for a level in the user's units.

    None means that every channel that would do has an empty cell in a used column, under an f
    for which that makes the rate infinite.
    """
    if given == "distortion":
        check_attainable(level, source.least, source.blur)
    if not source.usable or (given == "distortion" and level < source.offset - source.blur):
        return None
    if given == "distortion":
        if level <= source.offset + source.blur:
            # Only each label's best actions can be used, and the slope may be infinite.
            best = source.only_best_cells(f.needs_full_support)
            return RateProgram(best, f, "slope", 0.0) if best.usable else None
        level = min((level - source.offset) / source.scale, 1.0)
    return RateProgram(source, f, given, level * source.scale if given == "slope" else level)


def check_attainable(distortion: float, least: float, blur: float) -> None:
    if distortion < least - blur:
        raise InputError(
            f"distortion is {distortion:.12g}, but even with the label known the expected loss is "
            f"{least:.12g}. Ask for at least that."
        )


def answer_matrix(
    source: Source,
    f: Divergence,
    given: Given,
    level: float,
    settings: Settings,
    start: Start | None = None,
) -> Answer:
    """Solve for a source that was built with `f.needs_full_support`."""
    if given == "slope" and level * source.scale > 1e200:
        given, level = "distortion", source.offset
    if given == "rate" and np.isinf(level):
        return _known_label(source, f, source.least, source.least, level)
    program = state(source, f, given, level)
    if program is None:
        distortion = level if given == "distortion" else source.least
        return _known_label(source, f, np.inf, distortion, level if given == "rate" else np.inf)
    inner = refine(program, *settings, start)
    answer = _export(program, inner)
    if given != "distortion":
        return answer
    slope = answer.slope if program.given == "distortion" else np.inf
    return answer._replace(distortion=level, slope=slope)


def answer_tightest(source: Source, joint: Array, settings: Settings) -> Answer:
    """The bound for the best f, through a channel with this joint distribution."""
    tightest = TightestProgram(source, joint)
    inner = refine(tightest, *settings)
    program, dual = tightest.for_best_f(inner.dual)
    return _export(
        program, Solution(inner.primal, dual, inner.status, inner.solver, inner.lower, inner.upper)
    )


def _export(program: RateProgram, inner: Solution) -> Answer:
    source, solution = program.source, program._export(inner)
    standard = source.distortion(inner.primal)
    lower, upper, rate = solution.lower, solution.upper, program.level
    if program.given == "slope":
        spent = program.level * standard
        upper = max(inner.upper - spent, 0.0) if spent < 100 else program.rate(inner.primal)
        lower = min(max(inner.lower - spent, 0.0), upper)
    if program.given != "rate":
        rate = upper
    distortion, converged = source.offset + source.scale * standard, solution.status == "optimal"
    point = distortion, rate, float(solution.dual[-1]), solution.primal, solution.dual[:-1]
    return Answer(lower, upper, converged, solution.solver, *point, program.f)


def _known_label(
    source: Source, f: Divergence, value: float, distortion: float, rate: float
) -> Answer:
    loss = source.given_loss
    channel = one_hot(loss.argmin(axis=1), loss.shape[1])
    rest = distortion, rate, np.inf, channel, np.zeros(len(loss)), f
    return Answer(value, value, True, "exact", *rest)
