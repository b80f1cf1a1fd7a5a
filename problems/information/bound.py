"""How well any learner could do through a given channel (sections 4.2, 7.5 and 7.6)."""

from dataclasses import dataclass, replace
from typing import Any

from ...core.arrays import Array, Labels
from ...core.divergences import MUTUAL, Divergence
from ...core.errors import InputError
from ...core.inputs import Labelled, align, as_channel, as_prior
from ...core.results import Certified, warn_if_wide
from ...core.user_divergence import as_divergence
from ...solvers import Backend
from ...solvers.forms import Goal
from ...solvers.registry import refine
from ...solvers.run import ordered
from .answers import Answer, answer, answer_tightest
from .capacity import CapacityProgram
from .rate_distortion import Question, read_goal


@dataclass(frozen=True, eq=False, repr=False)
class DistortionBound(Certified):
    """A floor under the risk of every learner, in the units of the loss. `value` is `lower`.

    The bracket is on the floor itself: `upper` says how much a longer solve could raise it, and is
    no ceiling on any learner's risk.

    Attributes:
        rate: The f-information of the channel, or the rate that was given.
        slope: Minus the slope of the rate-distortion curve here.
        test_channel: A channel `[y, action]` with distortion `upper` and at most this rate.
        potentials: The dual point alpha. With `slope` it proves `lower`.
        f: The divergence. Call it to evaluate f, or pass it on as `f`.
        actions: For a proper loss, the forecast `[action, y]` of each column of `test_channel`.
        y_labels: The names of the labels, if the inputs had names.
        action_labels: The names of the actions.
    """

    rate: float
    slope: float
    test_channel: Array
    potentials: Array
    f: Divergence
    actions: Array | None = None
    y_labels: Labels = None
    action_labels: Labels = None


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
        solver: As for `rate_distortion`. `"best"` is a linear program, for `"highs"` or `"scs"`.
        tol: The width of bracket to aim for, as a share of the loss's range: 1e-8, or 1e-4 for a
            continuum of actions.

    >>> loss, channel = [[0, 1], [4, 0]], [[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]]
    >>> for f in ("mutual", "hellinger", "best"):
    ...     print(round(distortion_bound([0.5, 0.5], loss, channel, [0.5, 0.5], f=f).value, 5))
    0.19767
    0.22597
    0.3
    """
    divergence = None if isinstance(f, str) and f == "best" else as_divergence(f)
    question = Question(prior, loss, divergence, solver, tol, time_limit)
    source, settings = question.source, question.settings
    if (channel is None) == (rate is None) or (channel is None and input_prior is not None):
        raise InputError("Give either a channel with its input_prior, or a rate.")
    if channel is None:
        if divergence is None:
            raise InputError("f='best' needs the channel and its input_prior, not a rate.")
        a = answer(source, divergence, read_goal(rate=rate), settings)
    elif isinstance(input_prior, str):
        a = _at_capacity(question, as_channel(channel).values, input_prior, divergence)
    else:
        joint = _joint(as_channel(channel), input_prior)
        if divergence is None:
            a = answer_tightest(source, joint, settings)
        else:
            a = answer(source, divergence, Goal.at_rate(divergence.information(joint)), settings)
    result = DistortionBound(value=a.lower, rate=a.rate, f=a.f, **question.fields(a))
    warn_if_wide(result, "The distortion bound")
    return result


def _joint(channel: Labelled, input_prior: Any) -> Array:
    if input_prior is None:
        raise InputError(
            "input_prior is missing. Give the distribution of the channel's input, or 'worst': "
            "assuming a uniform one could put the bound above the true risk."
        )
    weights = as_prior(input_prior, "input_prior")
    weights = align(weights, "input_prior", len(channel.values), channel.rows, "rows of channel")
    return weights.values[:, None] * channel.values


def _at_capacity(question: Question, channel: Array, word: str, f: Divergence | None) -> Answer:
    if word != "worst":
        raise InputError(f"input_prior must be a distribution or 'worst'; got {word!r}.")
    if f != MUTUAL:
        raise InputError(
            "input_prior='worst' uses the capacity, which is for f='mutual' only. For another f, "
            "give the distribution of the channel's input."
        )
    source, settings = question.source, question.settings
    closely = replace(settings.share(0.5), solver="auto", tol=max(1e-5 * settings.tol, 1e-14))
    found = refine(CapacityProgram(channel), closely)
    # The floor falls as the rate rises, so each end of its bracket comes from the capacity's other.
    each = replace(settings, tol=settings.tol / 2.5)
    below, above = (
        answer(source, MUTUAL, Goal.at_rate(r), each) for r in (found.upper, found.lower)
    )
    lower, upper = ordered(below.lower, above.upper, source.scale)
    narrow = upper == lower or upper - lower <= settings.tol * source.scale
    return below._replace(
        upper=upper, channel=above.channel, forecasts=above.forecasts, converged=narrow
    )
