"""The least information that a given expected loss requires, for any f (sections 4.2 and 7.6)."""

from dataclasses import dataclass
from typing import Any

from ...core.arrays import Array, Labels
from ...core.divergences import Divergence
from ...core.errors import InputError
from ...core.inputs import as_prior
from ...core.losses import CostMatrix, as_loss
from ...core.results import Certified, warn_if_wide
from ...core.settings import DEFAULT_TOL, Settings, as_number
from ...core.user_divergence import as_divergence
from ...solvers import Backend, Program
from ...solvers.forms import Goal
from ...solvers.registry import as_backends
from .answers import Answer, AnySource, answer, state
from .continuum import ProperSource
from .source import Source

PROPER_TOL = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class RateDistortion(Certified):
    """The least rate at one distortion, in nats for mutual information. `value` is `upper`.

    Attributes:
        distortion: The distortion asked for, or the one reached at the given slope.
        slope: The rate saved per unit of loss: minus the curve's derivative. At the least
            distortion it is infinite, and the potentials price only each label's best actions.
        test_channel: A channel `[y, action]` with rate `upper` and at most this distortion.
        potentials: The dual point alpha. With `slope` it proves `lower`.
        actions: For a proper loss, the forecast `[action, y]` of each column of `test_channel`.
        y_labels: The names of the labels, if the inputs had names.
        action_labels: The names of the actions.
    """

    distortion: float
    slope: float
    test_channel: Array
    potentials: Array
    actions: Array | None = None
    y_labels: Labels = None
    action_labels: Labels = None


class Question:
    """A checked prior and loss, and the settings to solve with. It hides the kind of loss."""

    def __init__(
        self,
        prior: Any,
        loss: Any,
        f: Divergence | None,
        solver: str | Backend = "auto",
        tol: float | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.prior, self.y_labels, _ = as_prior(prior)
        bound = as_loss(loss, self.prior, self.y_labels)
        if tol is None:
            tol = DEFAULT_TOL if isinstance(bound, CostMatrix) else PROPER_TOL
        as_backends(solver)
        self.settings = Settings.read(solver, tol, time_limit)
        self.action_labels: Labels = None
        self.source: AnySource
        if isinstance(bound, CostMatrix):
            _, self.y_labels, self.action_labels = bound.table
            self.source = Source(self.prior, bound.matrix, f is not None and f.needs_full_support)
        else:
            self.source = ProperSource(self.prior, bound, self.settings)

    def fields(self, answer: Answer) -> dict[str, Any]:
        """What every kind of result takes from an answer."""
        shared = "lower", "upper", "converged", "solver", "slope", "potentials"
        return {name: getattr(answer, name) for name in shared} | {
            "test_channel": answer.channel,
            "actions": answer.forecasts,
            "y_labels": self.y_labels,
            "action_labels": self.action_labels,
        }


def read_goal(allow_infinite: bool = True, **levels: Any) -> Goal:
    """The goal for the one of `distortion`, `slope` and `rate` that is given."""
    given = {name: level for name, level in levels.items() if level is not None}
    if len(given) != 1:
        raise InputError(f"Give exactly one of {' and '.join(levels)}; got {len(given)}.")
    name, level = given.popitem()
    least = -float("inf") if name == "distortion" else 0.0
    goals = {"distortion": Goal.at_distortion, "slope": Goal.at_slope, "rate": Goal.at_rate}
    return goals[name](as_number(level, name, least, allow_infinite=allow_infinite))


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
) -> RateDistortion:
    """The rate-distortion function: the least I_f(Y; A) with expected loss at most `distortion`.

    Args:
        prior: The distribution of the labels.
        loss: A matrix `[y, action]`, in which infinity forbids a cell; a name; or a loss object.
        distortion: The expected loss allowed.
        slope: In place of a distortion, find the point that minimises rate + slope * distortion.
        f: A name, an `Alpha`, or a convex function with f(1) = 0, as in Definition 9.
        solver: `"auto"`, `"native"` (smooth f), `"highs"` (f with corners, or a function),
            `"scs"` (any f but a function) or `"blahut-arimoto"` (mutual information).
        tol: The width of bracket to aim for: 1e-8, or 1e-4 for a continuum of actions.

    >>> round(rate_distortion([0.5, 0.5], "zero-one", 0.1).value, 6)  # log 2 - h(0.1)
    0.368064
    """
    divergence = as_divergence(f)
    question = Question(prior, loss, divergence, solver, tol, time_limit)
    a = answer(
        question.source,
        divergence,
        read_goal(distortion=distortion, slope=slope),
        question.settings,
    )
    reached = a.distortion if distortion is None else float(distortion)
    result = RateDistortion(value=a.upper, distortion=reached, **question.fields(a))
    warn_if_wide(result, "The rate")
    return result


def rate_distortion_program(
    prior: Any,
    loss: Any,
    distortion: float | None = None,
    *,
    slope: float | None = None,
    rate: float | None = None,
    f: Any = "mutual",
) -> Program:
    """The convex program behind `rate_distortion` and `distortion_bound`, for a cost matrix.

    Given a distortion it minimises the rate, given a rate the distortion, and given a slope,
    rate + slope * distortion. A solution's `primal` is the test channel, and its `dual` holds the
    potentials followed by the slope.
    """
    divergence = as_divergence(f)
    source = Question(prior, loss, divergence).source
    goal = read_goal(False, distortion=distortion, slope=slope, rate=rate)
    if not isinstance(source, Source):
        raise InputError("loss must be a cost matrix: a proper loss has no one finite program.")
    program = state(source, divergence, goal)
    if program is None:
        raise InputError(
            f"Every channel that would do has infinite {divergence} information, so there is no "
            "program to solve. Allow more distortion, or choose another f."
        )
    return program
