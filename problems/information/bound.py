"""How well any learner could do through a given channel (sections 4.2, 7.5 and 7.6)."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels
from ...core.divergences import MUTUAL, Divergence
from ...core.errors import InputError
from ...core.inputs import Labelled, align, as_channel, as_divergence, as_prior
from ...core.results import Certified
from ...core.sparse_inputs import as_any_channel
from ...solvers import Backend
from ...solvers.forms import Goal
from ...solvers.run import warn_if_wide
from ..arguments import check_bound
from .best_f import best_f_point
from .capacity import Capacity, solve_capacity
from .curve_points import CurvePoint, between
from .problem import RateProblem, read_goal

_SHARE_OF_TOL = 0.4  # for each of the two bounds at the ends of a capacity's bracket


@dataclass(frozen=True, eq=False, repr=False)
class DistortionBound(Certified, defers=True):
    """A floor under the risk of every learner, in the units of the loss. `value` is `lower`.

    The bracket is on the floor itself: `upper` says how much a longer solve could raise it, and is
    no ceiling on any learner's risk.

    Attributes:
        rate: The f-information of the channel, or the rate that was given.
        slope: Minus the slope of the rate-distortion curve here.
        test_channel: A channel `[y, action]` with distortion `upper` and at most this rate.
        potentials: The dual point alpha. With `slope` it proves `lower`.
        f: The divergence. Call it to evaluate f, or pass it on as `f`.
        actions: What each column of `test_channel` does, as in `RateDistortion`.
        y_labels: The names of the labels, if the inputs had names.
        action_labels: The names of the actions.
        multipliers: For each constraint, the rate saved per unit of its limit. Divided by
            `slope`, it is the fall in the bound.
        capacity: With `input_prior="worst"`, the channel's capacity, whose upper end is `rate`.
        output_prior: The distribution of the columns of `test_channel`.
    """

    rate: float
    slope: float
    test_channel: Array
    potentials: Array
    f: Divergence
    actions: Array | None = None
    y_labels: Labels = None
    action_labels: Labels = None
    multipliers: Array = field(default_factory=lambda: np.empty(0))
    capacity: Capacity | None = field(default=None, repr=False)
    output_prior: Array | None = field(default=None, repr=False)


def distortion_bound(
    prior: Any,
    loss: Any,
    channel: Any = None,
    input_prior: Any = None,
    *,
    rate: float | None = None,
    f: Any = "mutual",
    solver: str | Backend = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    rtol: float | None = None,
    constraints: Any = (),
    output_prior: Any = None,
    cost: Any = None,
    budget: Any = None,
    side_information: Any = None,
    known_to: str = "decoder",
) -> DistortionBound:
    """A lower bound on the expected loss of any learner that sees only the output of a channel.

    In a chain Y -> X -> Z -> A, I_f(Y; A) <= I_f(X; Z). So the risk is at least the distortion at
    which the rate-distortion function falls to I_f(X; Z), whatever the experiment from Y to X.

    Args:
        prior: The distribution of the labels.
        loss: A matrix `[y, action]`, a name or a loss object.
        channel: The feature map `[x, z]`.
        input_prior: The distribution of X, which a channel needs. `"worst"` uses the capacity,
            which is safe for every distribution, and is for mutual information only.
        rate: In place of a channel, its f-information.
        f: As for `rate_distortion`, or `"best"` for the supremum over all f, which needs a channel.
        tol: The width of bracket to aim for, as a share of the range from the least distortion to
            the best blind action's.
        cost: With `"worst"`, the costs of the channel's inputs, as for `capacity`.
        budget: The limits on their means.

    The other arguments are those of `rate_distortion`. With `constraints` or `output_prior`, the
    bound is for the learners whose actions keep them. With `side_information`, it is for those
    that see S beside the channel's output, which must depend on X alone.

    >>> loss, channel = [[0, 1], [4, 0]], [[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]]
    >>> for f in ("mutual", "hellinger", "best"):
    ...     print(round(distortion_bound([0.5, 0.5], loss, channel, [0.5, 0.5], f=f).value, 5))
    0.19767
    0.22597
    0.3
    """
    divergence = None if isinstance(f, str) and f == "best" else as_divergence(f)
    given = prior, loss, divergence, constraints, output_prior, side_information, known_to
    problem = RateProblem(*given, tol=tol, solver=solver, time_limit=time_limit, rtol=rtol)
    check_bound(channel, input_prior, rate, divergence == MUTUAL, cost, budget)
    capacity = None
    if isinstance(input_prior, str):
        capacity, point = _at_capacity(problem, as_any_channel(channel), cost, budget)
    elif divergence is not None:
        if channel is not None:
            rate = divergence.information(_joint(as_channel(channel), input_prior))
        point = problem.solve(divergence, read_goal(rate=rate))
    elif channel is None:
        raise InputError("f='best' needs the channel and its input_prior, not a rate.")
    else:
        point = best_f_point(problem, _joint(as_channel(channel), input_prior))
    warn_if_wide(point, "The distortion bound")
    return DistortionBound(
        value=point.lower, rate=point.rate, f=point.f, capacity=capacity, **problem.fields(point)
    )


def _joint(channel: Labelled, input_prior: Any) -> Array:
    weights = as_prior(input_prior, "input_prior")
    weights = align(weights, "input_prior", len(channel.values), channel.rows, "rows of channel")
    return weights.values[:, None] * channel.values


def _at_capacity(
    problem: RateProblem, channel: Labelled, cost: Any, budget: Any
) -> tuple[Capacity, CurvePoint]:
    source, settings = problem.source(False), problem.settings
    tol = 1e-15 if settings.rtol else max(1e-5 * settings.tol, 1e-14)
    closely = replace(settings.share(0.5), solver="auto", tol=tol, rtol=None)
    found = solve_capacity(channel, cost, budget, closely)
    # The floor falls as the rate rises, so each end of its bracket comes from the capacity's other.
    rtol = settings.rtol and _SHARE_OF_TOL * settings.rtol
    each = replace(settings, tol=_SHARE_OF_TOL * settings.tol, rtol=rtol)
    rates = found.upper, max(found.lower, 0.0)
    below = problem.solve(MUTUAL, Goal.at_rate(rates[0]), each)
    try:
        above = problem.solve(MUTUAL, Goal.at_rate(rates[1]), each)
    except InputError:  # the constraints need a rate within the capacity's bracket
        above = below._replace(upper=np.inf)
    return found, between(below, above, settings, source.units.scale)
