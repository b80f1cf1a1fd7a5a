"""The whole rate-distortion curve, with an envelope that holds between its points."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.divergences import Divergence
from ...core.errors import InputError
from ...core.inputs import as_divergence
from ...core.limits import MAX_CURVE_POINTS, check_size
from ...core.results import Result
from ...core.settings import Settings, as_count
from ...solvers import Backend
from ...solvers.run import Run, judge_curve
from .curve_tracing import trace
from .problem import RateProblem

_STRAIGHT_ALLOWANCE = 3  # times tol, for a point that is read off a chord and two tangents


@dataclass(frozen=True, eq=False, repr=False)
class RateDistortionCurve(Result):
    """Points of a rate-distortion function, from the least distortion to where the rate is least.

    Attributes:
        distortions: In increasing order.
        rates: The same as `upper`.
        lower: The rate at each distortion is at least this.
        upper: The rate at each distortion is at most this.
        converged: Whether every bracket is within `tol`, or three times that on a straight stretch.
        solver: The back end that solved most points.
        f: The divergence.
        known_to: Who sees the side information, if there is any.
    """

    distortions: Array
    rates: Array
    lower: Array
    upper: Array
    converged: bool
    solver: str
    f: Divergence
    _tangents: Array = field(repr=False)
    _margin: float = field(default=0.0, repr=False)
    known_to: str | None = None

    def envelope(self, distortions: Any) -> tuple[Array, Array]:
        """Lower and upper bounds on the rate at any distortions, from tangents and from chords.

        Both are infinite below the least distortion.
        """
        at = np.asarray(distortions, dtype=float)
        if np.isnan(at).any():
            raise InputError("distortions holds NaN. Give numbers.")
        return _envelope(self.distortions, self.upper, self._tangents, at, self._margin)


def _envelope(
    knots: Array, heights: Array, tangents: Array, at: Array, margin: float = 0.0
) -> tuple[Array, Array]:
    """The least distortion may lie up to `margin` below the first knot."""
    finite = np.isfinite(heights)
    upper = np.full(at.shape, np.inf)
    if finite.any():
        upper = np.interp(at, knots[finite], heights[finite], left=np.inf)
    lower = np.zeros(at.shape)
    for distortion, rate, slope in tangents:
        if np.isfinite(slope):
            with np.errstate(over="ignore"):
                lower = np.maximum(lower, rate - slope * (at - distortion) if slope else rate)
        else:
            lower = np.where(at <= distortion, np.maximum(lower, rate), lower)
    for crossed in zip(lower[lower > upper], upper[lower > upper], strict=True):
        Run.between(crossed[0], crossed[1], Settings()).ends()
    return np.where(at < knots[0] - margin, np.inf, np.minimum(lower, upper)), np.asarray(upper)


def rate_distortion_curve(
    prior: Any,
    loss: Any,
    *,
    f: Any = "mutual",
    n_points: int = 50,
    solver: str | Backend = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    progress: bool = False,
    constraints: Any = (),
    output_prior: Any = None,
    side_information: Any = None,
    known_to: str = "decoder",
) -> RateDistortionCurve:
    """The rate-distortion function at `n_points` distortions, placed where the curve bends.

    Both ends are included. If one action is best for every label, the curve is a single point.
    `progress` shows a bar, and the other arguments are those of `rate_distortion`.

    >>> curve = rate_distortion_curve([0.5, 0.5], "zero-one", n_points=3)
    >>> curve.distortions.round(3), curve.rates.round(3)
    (array([0. , 0.2, 0.5]), array([0.693, 0.193, 0.   ]))
    """
    divergence = as_divergence(f)
    count = as_count(n_points, "n_points", 2)
    check_size("The curve", count, limit=MAX_CURVE_POINTS, remedy="Ask for fewer.")
    given = prior, loss, divergence, constraints, output_prior, side_information, known_to
    problem = RateProblem(*given, tol=tol, solver=solver, time_limit=time_limit)
    source, settings = problem.source(divergence.needs_full_support), problem.settings
    nodes, solved = trace(
        lambda goal, start: problem.solve(divergence, goal, start=start),
        source,
        count,
        replace(settings, progress=progress),
    )
    knots, heights = np.array([(node.distortion, node.upper) for node in nodes]).T
    tangents = np.array([(node.distortion, node.lower, node.slope) for node in solved])
    distortions = knots
    while 1 < len(distortions) < n_points:  # the curve is straight, or time ran out
        i = int(np.diff(distortions).argmax())
        distortions = np.insert(distortions, i + 1, distortions[i : i + 2].mean())
    lower, upper = _envelope(knots, np.minimum.accumulate(heights), tangents, distortions)
    converged = judge_curve(lower, upper, replace(settings, tol=_STRAIGHT_ALLOWANCE * settings.tol))
    names = [node.solver for node in solved if node.solver != "exact"] or ["exact"]
    return RateDistortionCurve(
        distortions=distortions,
        rates=upper,
        lower=lower,
        upper=upper,
        converged=converged,
        solver=max(names, key=names.count),
        f=divergence,
        _tangents=tangents,
        _margin=source.end_margin * source.units.scale,
        known_to=None if side_information is None else known_to,
    )
