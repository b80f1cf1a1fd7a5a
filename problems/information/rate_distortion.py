"""The least information that a given expected loss requires, for any f (sections 4.2 and 7.6)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels
from ...core.errors import InputError
from ...core.inputs import as_divergence
from ...core.results import Certified
from ...solvers import Backend, Program
from ...solvers.forms import Goal
from ...solvers.run import warn_if_wide
from .problem import RateProblem, read_goal


@dataclass(frozen=True, eq=False, repr=False)
class RateDistortion(Certified, defers=True):
    """The least rate at one distortion, in nats for mutual information. `value` is `upper`.

    Attributes:
        distortion: The distortion asked for, or the one reached at the given slope.
        slope: The rate saved per unit of loss: minus the curve's derivative. At the least
            distortion it is infinite, and the potentials price only each label's best actions.
        test_channel: A channel `[y, action]` with rate `upper` and at most this distortion. With
            side information at both ends, this and `potentials` have an axis for s after y.
        potentials: The dual point alpha. With `slope` it proves `lower`.
        actions: For a proper loss, the forecast `[action, y]` of each column of `test_channel`; for
            `SquaredError`, its point. With side information at the decoder, each column's strategy
            `[column, s]`: the place of the action that it takes for each value of S.
        y_labels: The names of the labels, if the inputs had names.
        action_labels: The names of the actions.
        multipliers: For each constraint, the rate saved per unit of its limit. It is negative if
            a lower limit binds.
        output_prior: The distribution of the columns of `test_channel`.
    """

    distortion: float
    slope: float
    test_channel: Array
    potentials: Array
    actions: Array | None = None
    y_labels: Labels = None
    action_labels: Labels = None
    multipliers: Array = field(default_factory=lambda: np.empty(0))
    output_prior: Array | None = field(default=None, repr=False)


def rate_distortion(
    prior: Any,
    loss: Any,
    distortion: float | None = None,
    *,
    slope: float | None = None,
    f: Any = "mutual",
    solver: str | Backend = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    rtol: float | None = None,
    constraints: Any = (),
    output_prior: Any = None,
    side_information: Any = None,
    known_to: str = "decoder",
) -> RateDistortion:
    """The rate-distortion function: the least I_f(Y; A) with expected loss at most `distortion`.

    Args:
        prior: The distribution of the labels.
        loss: A matrix `[y, action]`, in which infinity forbids a cell; a name; or a loss object.
        distortion: The expected loss allowed.
        slope: In place of a distortion, find the point that minimises rate + slope * distortion.
        f: A name, an `Alpha`, or a convex function with f(1) = 0, as in Definition 9.
        solver: A back end or its name. The manual says which take which f.
        tol: The width of bracket to aim for: 1e-8 for a cost matrix, and from 1e-6 to 1e-4
            for a continuum of actions.
        rtol: Also go on until the width is at most this share of the value.
        constraints: Pairs `(matrix[y, action], limit)`, each a limit on a further expected cost;
            or a SciPy `LinearConstraint` on `joint[y, action]` flattened by rows; or both.
        output_prior: The distribution that the actions must have.
        side_information: A channel `[y, s]` to what the learner knows already. The rate is then
            I(Y; A | S), and f must be `"mutual"`.
        known_to: Who sees S: the `"decoder"` alone (Wyner and Ziv), or `"both"` ends.

    >>> round(rate_distortion([0.5, 0.5], "zero-one", 0.1).value, 6)  # log 2 - h(0.1)
    0.368064
    """
    divergence = as_divergence(f)
    given = prior, loss, divergence, constraints, output_prior, side_information, known_to
    problem = RateProblem(*given, tol=tol, solver=solver, time_limit=time_limit, rtol=rtol)
    point = problem.solve(divergence, read_goal(distortion=distortion, slope=slope))
    warn_if_wide(point, "The rate")
    return RateDistortion(value=point.upper, distortion=point.distortion, **problem.fields(point))


def rate_distortion_program(
    prior: Any,
    loss: Any,
    distortion: float | None = None,
    *,
    slope: float | None = None,
    rate: float | None = None,
    f: Any = "mutual",
    constraints: Any = (),
    output_prior: Any = None,
    side_information: Any = None,
    known_to: str = "decoder",
) -> Program:
    """The convex program behind `rate_distortion` and `distortion_bound`, for a cost matrix.

    Given a distortion it minimises the rate, given a rate the distortion, and given a slope,
    rate + slope * distortion. A solution's `primal` is the test channel, and its `dual` holds the
    potentials followed by the slope and the constraints' multipliers.
    """
    divergence = as_divergence(f)
    limits = constraints, output_prior, side_information, known_to
    problem = RateProblem(prior, loss, divergence, *limits)
    goal = read_goal(False, distortion=distortion, slope=slope, rate=rate)
    if problem.finite is None:
        raise InputError("loss must be a cost matrix: a proper loss has no one finite program.")
    source = problem.source(divergence.needs_full_support)
    if source.allows(goal.distortion) and source.units.to_standard(goal.distortion) <= 0:
        (source,), goal = source.at_least(divergence.needs_full_support), Goal.at_slope(0.0)
    if not source.allows(goal.distortion):
        raise InputError(
            f"Every channel that would do has infinite {divergence} information, so there is no "
            "program to solve. Allow more distortion, or choose another f."
        )
    return problem.program(source, divergence, goal)._stored_as(
        "rate_distortion_program",
        prior=problem.weights,
        loss=problem.finite.matrix,
        f=divergence,
        constraints=() if problem.limits is None else problem.limits.aligned,
        output_prior=None if problem.limits is None else problem.limits.output_prior,
        side_information=problem.side,
        known_to=known_to,
        distortion=distortion,
        slope=slope,
        rate=rate,
    )
