"""What the rate-distortion functions share: their checked arguments, and the solve of one goal."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.arrays import EPS, Array, Labels
from ...core.divergences import MUTUAL, NAMED, Divergence
from ...core.errors import InputError
from ...core.inputs import align, as_array, as_channel, as_prior
from ...core.losses import as_loss
from ...core.results import Entries
from ...core.settings import DEFAULT_TOL, Settings, as_number, the_one_given
from ...solvers.forms import RATE, Goal
from ...solvers.program import Solution
from ...solvers.run import Run, Start
from ...solvers.solving import able, as_backends, refine
from ..arguments import check_side, named_constraints
from .constraint_reader import ConstraintReader
from .curve_points import CurvePoint, between
from .erasure import erasure_point
from .programs.forecasts import ForecastProgram
from .programs.rate import GoalProgram, RateProgram
from .sources.constrained import ConstrainedSource
from .sources.finite import FiniteSource, Source
from .sources.points import PointSource
from .sources.proper import ProperSource
from .sources.side import DecoderSideSource, SharedSideSource

_INFINITE_SLOPE = 1e200
_CANCELS = 100.0  # slope * distortion beyond which the rate is not read off their sum


class RateProblem:
    """The checked arguments of a rate-distortion function, with the settings to solve with."""

    def __init__(
        self,
        prior: Any,
        loss: Any,
        f: Divergence | None,
        constraints: Any = (),
        output_prior: Any = None,
        side_information: Any = None,
        known_to: str = "decoder",
        *,
        tol: float | None = None,
        **effort: Any,
    ) -> None:
        self.prior, self.y_labels, _ = as_prior(prior)
        self.weights = as_array(prior, "prior", 1).values
        self.loss = as_loss(loss, self.prior, self.y_labels)
        self.action_labels: Labels = None
        self.finite, points = self.loss._finite, self.loss.structure().points
        self.continuum = ProperSource if points is None else PointSource
        default = (
            self.continuum.default_tol(self.loss, len(self.prior), f)
            if self.finite is None
            else DEFAULT_TOL
        )
        self.settings = Settings.read(tol=default if tol is None else tol, **effort)
        as_backends(self.settings.solver)
        if self.finite is not None:
            _, self.y_labels, self.action_labels = self.finite.table
        self.limits: ConstraintReader | None = None
        if named_constraints(constraints) or output_prior is not None:
            self.limits = ConstraintReader(self.finite, constraints, output_prior)
            self.y_labels, self.action_labels = self.limits.y_labels, self.limits.action_labels
        check_side(side_information, known_to, f == MUTUAL, self.limits is not None)
        self.side, self.known_to = self._read_side(side_information), known_to
        self._sources: dict[bool, Source] = {}

    def _read_side(self, given: Any) -> Array | None:
        if given is None:
            return None
        if self.finite is None:
            raise InputError(
                "side_information needs a loss with a list of actions, but this one has a "
                "continuum. Give the cost matrix of the actions that may be used."
            )
        side = as_channel(given, "side_information")
        return align(side, "side_information", len(self.prior), self.y_labels, "labels").values

    def source(self, full_support: bool) -> Source:
        """In standard form. With `full_support`, for an f that no empty cell may meet."""
        if full_support not in self._sources:
            self._sources[full_support] = self._new_source(full_support)
        return self._sources[full_support]

    def _new_source(self, full_support: bool) -> Source:
        if self.finite is None:
            return self.continuum(self.weights, self.loss, self.settings)
        weights, loss, deadline = self.weights, self.finite.matrix, self.settings.deadline
        if self.side is not None:
            kind = SharedSideSource if self.known_to == "both" else DecoderSideSource
            return kind(weights, loss, self.side, deadline)
        if self.limits is None:
            return FiniteSource(weights, loss, full_support, deadline)
        limits = self.limits.constraints, self.limits.output_prior
        return ConstrainedSource(weights, loss, full_support, deadline, *limits)

    def program(self, source: Any, f: Divergence, goal: Goal) -> GoalProgram[Any]:
        """For a goal in the user's units."""
        kind = RateProgram if source.is_finite else ForecastProgram
        return kind(source, f, source.standardise(goal))

    def solve(
        self,
        f: Divergence,
        goal: Goal,
        settings: Settings | None = None,
        start: Start | None = None,
    ) -> CurvePoint:
        """Meet a goal, with the ends of the curve settled."""
        settings, source = settings or self.settings, self.source(f.needs_full_support)
        if f == MUTUAL and self.loss.structure().entropy and settings.solver in ("auto", "native"):
            return erasure_point(source, goal)
        source.check_size()
        if not goal.minimises_rate and np.isinf(goal.limits[RATE]):
            return self._at_any_rate(f, settings)
        if goal.minimises_rate and goal.slope * source.units.scale > _INFINITE_SLOPE:
            goal = Goal.at_distortion(source.ends()[0])
        if not source.allows(goal.distortion):
            return _at_infinite_rate(source, f, goal)
        if source.units.to_standard(goal.distortion) <= 0:
            return self._at_least_distortion(source, f, goal, settings)
        program = self.program(source, f, goal)
        solution = program.tidy(refine(program, settings, start), settings)
        point = read_point(program, solution, settings)
        if goal.distortion < np.inf:
            return point._replace(distortion=goal.distortion)
        if solution.status == "optimal" and not point.converged:
            # The slope has found its point, but rounding that distortion to a float cost accuracy.
            again = self.solve(f, Goal.at_distortion(point.distortion), settings)
            return again if again.converged else point
        return point

    def _at_any_rate(self, f: Divergence, settings: Settings) -> CurvePoint:
        """The least distortion, which does not depend on f."""
        if self.limits is None:
            return _with_the_label_known(self.source(False), f)
        # No channel has this much mutual information, or variational, which a linear solver takes.
        ample = Goal.at_rate(2 + np.log(len(self.prior)))
        is_taken = any(
            able(as_backends(settings.solver), self.program(self.source(False), MUTUAL, ample))
        )
        point = self.solve(MUTUAL if is_taken else NAMED["variational"], ample, settings)
        return point._replace(rate=np.inf, f=f)

    def _at_least_distortion(
        self, source: Source, f: Divergence, goal: Goal, settings: Settings
    ) -> CurvePoint:
        """Only each label's best actions can be used, and the slope may be infinite."""
        closely, points = replace(settings, tol=min(settings.tol, DEFAULT_TOL)), []
        for best in source.at_least(f.needs_full_support):
            if not best.allows(np.inf):
                points.append(_at_infinite_rate(source, f, goal))
                continue
            program = self.program(best, f, Goal.at_slope(0.0))
            point = read_point(program, refine(program, closely), closely)
            channel, potentials = source.from_least(point.test_channel, point.potentials)
            points.append(point._replace(test_channel=channel, potentials=potentials))
        point = between(points[0], points[-1], settings, 1.0)
        return point._replace(distortion=goal.distortion, slope=np.inf)

    def present(self, point: CurvePoint) -> CurvePoint:
        """With its evidence as a result shows it."""
        if self.limits is not None:
            point = point._replace(multipliers=self.limits.multipliers(point.multipliers))
        if point.actions is not None:
            return point
        source = next(iter(self._sources.values()))
        channel, potentials, actions = source.present(point.test_channel, point.potentials)
        return point._replace(test_channel=channel, potentials=potentials, actions=actions)

    def fields(self, point: CurvePoint) -> dict[str, Any]:
        """What every kind of result takes from a point."""
        own = "f", "distortion", "rate", "tangent"
        point = self.present(point)
        shared = {name: value for name, value in point._asdict().items() if name not in own}
        names = {"y_labels": self.y_labels, "action_labels": self.action_labels}
        weights = next(iter(self._sources.values())).given_prior
        return shared | names | {"output_prior": _mean_row(weights, point.test_channel)}


def _mean_row(weights: Array, matrix: Array | Entries) -> Array:
    """`weights @ matrix`, whether or not it is deferred, with all axes but the last as rows."""
    if isinstance(matrix, Entries):
        return np.bincount(matrix.columns, weights[matrix.rows] * matrix.values, matrix.shape[1])
    return np.asarray(weights @ matrix.reshape(len(weights), -1))


def read_point(program: GoalProgram[Any], inner: Solution, settings: Settings) -> CurvePoint:
    """The point of the curve that a solution in standard form stands for."""
    source, goal, standard = program.source, program.goal, program.source.distortion(inner.primal)
    channel, dual = source.export_channel(inner.primal), source.export_dual(inner.dual)
    distortion = source.units.to_user(standard, np.inf)
    if goal.minimises_rate:
        spent = goal.slope * standard
        rate = max(inner.upper - spent, 0.0) if spent < _CANCELS else program.rate(inner.primal)
        if spent > _CANCELS:  # such a slope magnifies the rounding in the channel's marginals
            rate += 4 * EPS * (spent + float(source.prior @ np.abs(inner.dual.potentials)))
        tangent = inner.lower - (goal.slope and goal.slope * source.units.to_standard(distortion))
        run = Run.between(max(tangent, 0.0), rate, settings)
        lower, upper = run.ends(max(spent, 1.0))
        converged, rate = run.done and inner.status == "optimal", upper
    else:
        lower, upper = program.export_ends(inner)
        rate, tangent = float(goal.limits[RATE]), np.nan
        # Each end was rounded outward, so under a large offset floats can show no narrower bracket.
        converged = inner.status == "optimal" or upper - lower <= 2 * math.ulp(lower) < np.inf
    multipliers = dual.slopes[1:]
    multipliers[[*source.pinned]] = np.inf
    return CurvePoint(
        lower=lower,
        upper=upper,
        converged=converged,
        solver=inner.solver,
        f=program.f,
        distortion=distortion,
        rate=rate,
        slope=float(dual.slopes[0]),
        test_channel=channel,
        potentials=dual.potentials,
        tangent=tangent,
        multipliers=multipliers,
    )


def _with_the_label_known(source: Source, f: Divergence) -> CurvePoint:
    channel = source.export_channel(source.best_channel())
    lower, upper = (source.units.to_user(0.0, towards) for towards in (-np.inf, np.inf))
    return CurvePoint(
        lower=lower,
        upper=upper,
        converged=True,
        solver="exact",
        f=f,
        distortion=upper,
        rate=np.inf,
        slope=np.inf,
        test_channel=channel,
        potentials=np.zeros(len(channel)),
        multipliers=np.zeros(len(source.limits)),
    )


def _at_infinite_rate(source: Source, f: Divergence, goal: Goal) -> CurvePoint:
    """Every channel that would do has an empty cell in a used column, which this f forbids."""
    point = _with_the_label_known(source, f)._replace(lower=np.inf, upper=np.inf, tangent=np.inf)
    reached = goal.distortion if goal.distortion < np.inf else point.distortion
    return point._replace(distortion=reached, rate=float(goal.limits[RATE]))


def read_goal(allow_infinite: bool = True, **levels: Any) -> Goal:
    """The goal for the one of `distortion`, `slope` and `rate` that is given."""
    name = the_one_given(**levels)
    least = -np.inf if name == "distortion" else 0.0
    goals = {"distortion": Goal.at_distortion, "slope": Goal.at_slope, "rate": Goal.at_rate}
    return goals[name](as_number(levels[name], name, least, allow_infinite=allow_infinite))
