"""Rate-distortion in the user's units, with the ends of the curve settled."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.arrays import EPS, Array, one_hot
from ...core.divergences import MUTUAL, Divergence
from ...core.settings import DEFAULT_TOL, Settings
from ...solvers.forms import DISTORTION, RATE, Goal
from ...solvers.program import Solution
from ...solvers.run import Start, ordered
from ...solvers.solving import refine
from .programs.forecasts import ForecastProgram
from .programs.rate import GoalProgram, RateProgram
from .sources.constrained import ConstrainedSource
from .sources.finite import Source
from .sources.proper import ProperSource

AnySource: TypeAlias = Source | ProperSource

_INFINITE_SLOPE = 1e200
_CANCELS = 100.0  # slope * distortion beyond which the rate is not read off their sum


class Answer(NamedTuple):
    """A certified point of the curve.

    The bracket is on the distortion if the rate was given, and otherwise on the rate at
    `distortion`. The whole curve then lies above the line of this `slope` through `tangent`, which
    is `lower` unless it is negative. `rate` is the given one, or that of the channel. `actions` are
    those of a proper loss.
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
    tangent: float
    multipliers: Array = np.empty(0)
    actions: Array | None = None


def between(below: Answer, above: Answer, tol: float, rtol: float | None, unit: float) -> Answer:
    """The lower end of one answer, with its dual point, and the upper end of another."""
    lower, upper = ordered(below.lower, above.upper, unit)
    width = 0.0 if lower == upper else upper - lower
    narrow = width <= tol * unit + 2 * np.spacing(abs(lower)) and width <= (rtol or np.inf) * abs(
        lower
    )
    ends = {"lower": lower, "upper": upper, "converged": bool(narrow or not width)}
    return below._replace(channel=above.channel, actions=above.actions, **ends)  # type: ignore[arg-type]


def state(source: AnySource, f: Divergence, goal: Goal) -> list[GoalProgram[Any] | None]:
    """The program for a goal in the user's units, or two whose optima enclose the goal's.

    None means that every channel that would do has an empty cell in a used column, under an f
    for which that makes the rate infinite.
    """
    distortion = float(goal.limits[DISTORTION])
    if not source.allows(distortion):
        return [None]
    if source.units.to_standard(distortion) <= 0:
        # Only each label's best actions can be used, and the slope may be infinite.
        anything = Goal.at_slope(0.0)
        return [state(best, f, anything)[0] for best in source.at_least(f.needs_full_support)]
    if isinstance(source, Source):
        return [RateProgram(source, f, source.standardise(goal))]
    return [ForecastProgram(source, f, source.standardise(goal))]


def answer(
    source: AnySource, f: Divergence, goal: Goal, settings: Settings, start: Start | None = None
) -> Answer:
    """Meet a goal, for a source that was built with `f.needs_full_support`."""
    if (
        goal.minimises_rate
        and float(goal.weights[DISTORTION]) * source.units.scale > _INFINITE_SLOPE
    ):
        goal = Goal.at_distortion(source.ends()[0])
    if not goal.minimises_rate and np.isinf(goal.limits[RATE]):
        return _at_any_rate(source, f, settings)
    found = [
        _solve(source, f, goal, program, settings, start) for program in state(source, f, goal)
    ]
    if len(found) > 1:
        return between(found[0], found[1], settings.tol, settings.rtol, 1.0)
    if len(goal.limited) or found[0].converged or settings.deadline.passed or start is not None:
        return found[0]
    # At a slope, the distortion reached may have been rounded, or the rate be small for `rtol`.
    again = answer(source, f, Goal.at_distortion(found[0].distortion), settings)
    narrower = again.upper - again.lower < found[0].upper - found[0].lower
    return again if again.converged or narrower else found[0]


def _solve(
    source: AnySource,
    f: Divergence,
    goal: Goal,
    program: GoalProgram[Any] | None,
    settings: Settings,
    start: Start | None,
) -> Answer:
    distortion = float(goal.limits[DISTORTION])
    if program is None:
        infinite = _known_label(source, f)._replace(lower=np.inf, upper=np.inf, tangent=np.inf)
        reached = distortion if distortion < np.inf else infinite.distortion
        return infinite._replace(distortion=reached, rate=float(goal.limits[RATE]))
    if program.source is source:
        found = export(program, refine(program, settings, start), settings)
        return found._replace(distortion=distortion) if distortion < np.inf else found
    if isinstance(source, Source):
        found = export(program, refine(program, settings), settings)
    else:
        closely = replace(settings, tol=min(settings.tol, DEFAULT_TOL))
        found = export(program, refine(program, closely), closely)
        channel = source.export_channel(source.as_channel(found.channel))
        potentials, actions = source.embed(found.potentials), source.export_acts(channel)
        found = found._replace(channel=channel, potentials=potentials, actions=actions)
    return found._replace(distortion=distortion, slope=np.inf)


def export(program: GoalProgram[Any], inner: Solution, settings: Settings) -> Answer:
    source, solution, goal = program.source, program._export(inner), program.goal
    standard, converged = source.distortion(inner.primal), inner.status == "optimal"
    distortion = source.units.to_user(standard, np.inf)
    lower, upper, rate, tangent = solution.lower, solution.upper, float(goal.limits[RATE]), np.nan
    if goal.minimises_rate:
        slope = float(goal.weights[DISTORTION])
        spent, rounding = (
            slope * standard,
            slope * (source.units.to_standard(distortion) - standard),
        )
        upper = max(inner.upper - spent, 0.0) if spent < _CANCELS else program.rate(inner.primal)
        tangent = inner.lower - spent - rounding
        lower, upper = ordered(max(tangent, 0.0), upper, max(spent, 1.0))
        converged &= bool(rounding <= max(settings.tol / 10, 4 * EPS * spent))
        converged &= lower == upper or upper - lower <= (settings.rtol or np.inf) * upper
        rate = upper
    potentials, (slope, *multipliers) = np.split(solution.dual, [len(source.labels)])
    if isinstance(source, ConstrainedSource):
        multipliers = [np.inf if j in source.pinned else one for j, one in enumerate(multipliers)]
    actions = source.export_acts(solution.primal) if isinstance(source, ProperSource) else None
    point = distortion, rate, float(slope), solution.primal, potentials, program.f, tangent
    return Answer(lower, upper, converged, solution.solver, *point, np.array(multipliers), actions)


def _at_any_rate(source: AnySource, f: Divergence, settings: Settings) -> Answer:
    """The least distortion, which does not depend on f."""
    if isinstance(source, Source) and source.full_support:
        source = source.with_loss(source.given_loss, False)
    if not isinstance(source, ConstrainedSource):
        return _known_label(source, f)
    ample = Goal.at_rate(1 + np.log(len(source.prior)))
    return answer(source, MUTUAL, ample, settings)._replace(rate=np.inf, f=f)


def _known_label(source: AnySource, f: Divergence) -> Answer:
    if isinstance(source, Source):
        channel, actions = one_hot(source.given_loss.argmin(axis=1), len(source.actions)), None
    else:
        channel = source.export_channel(source.best_channel())
        actions = source.export_acts(channel)
    lower, upper = (source.units.to_user(0.0, towards) for towards in (-np.inf, np.inf))
    point = upper, np.inf, np.inf, channel, np.zeros(len(channel)), f, np.nan
    return Answer(lower, upper, True, "exact", *point, np.zeros(len(source.limits)), actions)
