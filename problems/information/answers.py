"""Rate-distortion in the user's units, with the ends of the curve settled."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.arrays import Array, normalise_rows, one_hot
from ...core.divergences import MUTUAL, Divergence
from ...core.errors import InputError
from ...core.losses import LogLoss
from ...core.settings import DEFAULT_TOL, Settings
from ...solvers.forms import DISTORTION, RATE, Goal
from ...solvers.program import Solution
from ...solvers.registry import refine
from ...solvers.run import Start, ordered
from .continuum import ForecastProgram, ForecastTightest, ProperSource
from .rate_program import GoalProgram, RateProgram, steep_slope
from .source import Source
from .tightest import FiniteTightest

AnySource: TypeAlias = Source | ProperSource

_INFINITE_SLOPE = 1e200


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


def state(source: AnySource, f: Divergence, goal: Goal) -> GoalProgram[Any] | None:
    """The program for a goal in the user's units.

    None means that every channel that would do has an empty cell in a used column, under an f
    for which that makes the rate infinite.
    """
    distortion = goal.limits[DISTORTION]
    _check_attainable(source, distortion)
    if not source.usable or distortion < source.offset - source.blur:
        return None
    if distortion <= source.offset + source.blur:
        # Only each label's best actions can be used, and the slope may be infinite.
        best = source.only_best_cells(f.needs_full_support)
        return RateProgram(best, f, Goal.at_slope(0.0)) if best.usable else None
    if isinstance(source, Source):
        return RateProgram(source, f, source.standardise(goal))
    return ForecastProgram(source, f, source.standardise(goal))


def _check_attainable(source: AnySource, distortion: float) -> None:
    if distortion < source.least - source.blur:
        raise InputError(
            f"distortion is {distortion:.12g}, but even with the label known the expected loss is "
            f"{source.least:.12g}. Ask for at least that."
        )


def answer(
    source: AnySource, f: Divergence, goal: Goal, settings: Settings, start: Start | None = None
) -> Answer:
    """Meet a goal, for a source that was built with `f.needs_full_support`."""
    if isinstance(source, ProperSource):
        if (
            f == MUTUAL
            and isinstance(source.loss, LogLoss)
            and settings.solver in ("auto", "native")
        ):
            return _erasure(source, goal)
        source.check_size()
    if goal.minimises_rate and goal.weights[DISTORTION] * source.scale > _INFINITE_SLOPE:
        goal = Goal.at_distortion(source.offset)
    rate, distortion = goal.limits.tolist()
    if not goal.minimises_rate and np.isinf(rate):
        return _known_label(source, f, source.least, source.least, rate)
    program = state(source, f, goal)
    if program is None:
        return _known_label(
            source, f, np.inf, distortion if distortion < np.inf else source.least, rate
        )
    at_least = program.source is not source
    if at_least and isinstance(source, ProperSource):
        settings = replace(settings, tol=min(settings.tol, DEFAULT_TOL))
    found = _export(program, refine(program, settings, start))
    if distortion < np.inf:
        found = found._replace(distortion=distortion, slope=np.inf if at_least else found.slope)
    if at_least and isinstance(source, ProperSource):
        channel = source.export_channel(source.as_channel(found.channel))
        found = found._replace(channel=channel, potentials=source.embed(found.potentials))
    return _with_forecasts(source, found)


def answer_tightest(source: AnySource, joint: Array, settings: Settings) -> Answer:
    """The bound for the best f, through a channel with this joint distribution."""
    if isinstance(source, ProperSource):
        source.check_size()
    kind: Any = FiniteTightest if isinstance(source, Source) else ForecastTightest
    tightest = kind(source, joint)
    inner = refine(tightest, settings)
    program, dual = tightest.for_best_f(inner.dual)
    return _with_forecasts(source, _export(program, replace(inner, dual=dual)))


def _export(program: GoalProgram[Any], inner: Solution) -> Answer:
    source, solution = program.source, program._export(inner)
    standard = source.distortion(inner.primal)
    lower, upper, rate = solution.lower, solution.upper, float(program.goal.limits[RATE])
    if program.goal.minimises_rate:
        spent = float(program.goal.weights[DISTORTION]) * standard
        upper = max(inner.upper - spent, 0.0) if spent < 100 else program.rate(inner.primal)
        lower, upper = ordered(max(inner.lower - spent, 0.0), upper, max(spent, 1.0))
        rate = upper
    distortion, converged = source.offset + source.scale * standard, solution.status == "optimal"
    point = distortion, rate, float(solution.dual[-1]), solution.primal, solution.dual[:-1]
    return Answer(lower, upper, converged, solution.solver, *point, program.f)


def _with_forecasts(source: AnySource, found: Answer) -> Answer:
    if isinstance(source, Source):
        return found
    return found._replace(forecasts=normalise_rows(found.channel.T * source.given_prior))


def _known_label(
    source: AnySource, f: Divergence, value: float, distortion: float, rate: float
) -> Answer:
    if isinstance(source, Source):
        channel = one_hot(source.given_loss.argmin(axis=1), len(source.actions))
    else:
        channel = source.export_channel(source.best_channel())
    rest = distortion, rate, np.inf, channel, np.zeros(len(channel)), f
    return _with_forecasts(source, Answer(value, value, True, "exact", *rest))


def _erasure(source: ProperSource, goal: Goal) -> Answer:
    """For log loss and mutual information, R = H(Y) - D, by revealing the label or nothing."""
    (rate, distortion), entropy = goal.limits.tolist(), source.scale * source.greatest
    _check_attainable(source, distortion)
    if not goal.minimises_rate:
        wanted, slope = entropy - rate, 1.0 if rate <= entropy else steep_slope(rate)
    elif distortion < np.inf:
        wanted, slope = distortion, 1.0 if distortion <= entropy else 0.0
    else:
        slope = float(goal.weights[DISTORTION])
        wanted = entropy if slope <= 1 else 0.0
    reached = min(max(wanted, 0.0), entropy)
    channel = source.mix(
        source.blind_channel(), source.best_channel(), reached / entropy if entropy else 1.0
    )
    potentials = source.embed(-min(slope, 1.0) * np.log(source.prior))
    value = entropy - reached if goal.minimises_rate else reached
    point = (
        distortion if distortion < np.inf else reached,
        value if goal.minimises_rate else rate,
        slope,
    )
    found = Answer(
        value, value, True, "exact", *point, source.export_channel(channel), potentials, MUTUAL
    )
    return _with_forecasts(source, found)
