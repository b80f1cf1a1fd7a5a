"""Points for capacities, and for the rates and distortions of a cost matrix."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ....core.arrays import EPS, TINY, Array
from ....core.divergences import MUTUAL, Divergence
from .. import rates
from ..arithmetic import INFINITY, ONE, ZERO, Number, ceiling, floor, round_down
from ..divergences import divergence
from ..polytope import Polytope
from ..reading import floats, rational, rationals, read_point
from ..sources import lagrangian_floor, rate_of
from ..sparse import Sparse
from ..statements import Fields
from .repair import correct, repair

_STEEP_TRIALS = 8
_OVERSHOOTS = (2, 64, 4096)
"""How many times its excess to take from a rate, along its tangent."""


def capacity_points(problem: Fields, result: Any) -> Fields:
    (n, k), budgets = problem["channel"].shape, problem["budgets"]
    inputs = rates.affordable_inputs(problem["input_costs"], budgets)
    found = repair(inputs, read_point(result, "input_prior", n)[None])
    points = {
        "input_prior": np.full(n, ZERO) if found is None else found[0],
        "centre": rationals(np.maximum(read_point(result, "output_prior", k), TINY)),
    }
    given = read_point(result, "multipliers", len(budgets))
    trials = [{**points, "charges": charges} for charges in _finite_multipliers(inputs, given)]
    return min(trials, key=lambda t: rates.capacity(**problem, **t)[1]) if trials[1:] else trials[0]


def source_points(
    f: Divergence,
    name: str | Number,
    source: Fields,
    kept: Array,
    result: Any,
    multipliers: Array,
    rate: Number,
) -> Fields:
    """Points for the least rate or, if a rate is given, for the least distortion.

    `kept` marks the result's labels that the source has.
    """
    if rate == INFINITY:  # the bound is then priced in mutual information, whatever f is
        f, name = MUTUAL, "mutual"
    measure = divergence(name)
    full_support = measure.needs_full_support
    channels = Polytope(**source, full_support=full_support)
    m, n = len(kept), channels.loss.shape[1]
    guess = read_point(result, "test_channel", m, n)[kept]
    found = repair(channels, guess, full_support)
    if found is None:
        costs = np.where(channels.allowed, floats(channels.loss), np.inf)
        cheapest = 1.0 * (costs == costs.min(axis=1, keepdims=True))
        found = repair(channels, cheapest, full_support)
    if found is not None and rate is not None:
        found = _within_rate(f, name, channels, found, rate)

    given, trials = read_point(result, "potentials", m)[kept], []
    for potentials, finite in duals(channels, given, multipliers):
        shifts = _shifts(f, channels, channels.scores(potentials, finite))
        trials.append({"potentials": potentials, "multipliers": finite, "shifts": shifts})

    def worth(dual: Fields) -> Number:
        least = lagrangian_floor(measure, channels, **dual)
        return floor(least - dual["multipliers"] @ channels.limits)

    dual = max(trials, key=worth) if trials[1:] else trials[0]
    return {"test_channel": np.full((kept.sum(), n), ZERO) if found is None else found, **dual}


def duals(channels: Polytope, potentials: Array, given: Array) -> Iterator[tuple[Array, Array]]:
    """Finite potentials and multipliers to try for a result's."""
    for multipliers in _finite_multipliers(channels, given):
        # Under an infinite multiplier, a result's potentials leave out the cheapest cells' costs.
        steep = np.flatnonzero(given == np.inf).tolist()
        left_out = (multipliers[j] * channels.least(channels.costs.row(j)) for j in steep)
        yield sum(left_out, rationals(potentials)), multipliers


def _finite_multipliers(channels: Polytope, given: Array) -> Iterator[Array]:
    """The multipliers, with a range of stand-ins for any that is infinite.

    Such a limit is the least possible to rounding, and in exact terms may leave a little slack.
    """
    ranges: dict[Any, Array] = {}
    for j in () if channels.is_plainly_empty else np.flatnonzero(given == np.inf).tolist():
        least = channels.least(costs := channels.costs.row(j))
        slack = float(floats(channels.limits[j] - channels.prior @ least))
        extras = floats(costs - least[:, None])[channels.allowed]
        if slack > 0 and extras.any():
            gentle, steep = np.clip([40 / extras[extras > 0].min(), 0.1 / slack], TINY, 1 / TINY)
            ranges[j] = np.geomspace(gentle, steep, _STEEP_TRIALS)
    for trial in range(_STEEP_TRIALS if ranges else 1):
        values = [ranges[j][trial] if j in ranges else value for j, value in enumerate(given)]
        yield rationals(np.maximum(values, 0.0))


def _shifts(f: Divergence, channels: Polytope, scores: Array) -> Array:
    """For each action, nearly the shift at which its likelihood ratios have mean 1.

    Falling short by d raises the price by at most d, whereas going too far can pass a pole.
    """
    allowed, prior = channels.allowed, floats(channels.prior)
    top = np.where(allowed, scores, scores.min()).max(axis=0)
    below = np.where(allowed, floats(scores - top), -np.inf)
    caps = f.slope(1 / np.maximum(prior, 1e-150))
    highest = np.clip((caps[:, None] - below).min(axis=0), 0.0, 1 / TINY)
    # Bisecting on the bits of a float finds a root of any size in 63 steps.
    low, high = np.zeros(len(top), dtype=np.int64), (highest + 0.0).view(np.int64)
    while (high - low > 1).any():
        middle = low + (high - low) // 2
        short = prior @ np.where(allowed, f.ratio(below + middle.view(float))[0], 0.0) <= 1
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.asarray(rationals(low.view(float) * (1 - 4 * EPS)) - top)


def _within_rate(
    f: Divergence, name: str | Number, channels: Polytope, channel: Array, rate: Number
) -> Array | None:
    """A nearby channel of the polytope whose information is at most this."""
    exact, masses = partial(rate_of, divergence(name), channels.prior), floats(channels.prior)
    output = masses @ (near := floats(channel))
    ratios = np.maximum(near / np.maximum(output, TINY), 1e-30)
    slopes = f.slope(ratios)
    gradient = slopes + masses @ (f.g(ratios) - ratios * slopes)
    found = within_rate_by_tangent(channels, channel, rate, exact, gradient)
    if found is not None:
        return found
    anchor = repair(_blind_channels(channels), output[None])
    return None if anchor is None else towards(anchor, channel, rate, exact(channel))


def _blind_channels(channels: Polytope) -> Polytope:
    """Those that ignore the label, as channels with one row."""
    costs = channels.costs
    (j, y, action), (count, _, n) = np.unravel_index(costs.places, costs.shape), costs.shape
    means = Sparse.summed((count, 1, n), j * n + action, costs.values * channels.prior[y])
    barred = Sparse.of(np.where(channels.allowed.all(axis=0), ZERO, np.inf)[None])
    limits = np.append(channels.limits, ZERO)
    return Polytope(np.array([ONE]), Sparse.stacked([means, barred]), limits, channels.output)


def within_rate_by_tangent(
    channels: Polytope,
    channel: Array,
    rate: Number,
    exact: Callable[[Array], Number],
    gradient: Array,
) -> Array | None:
    """Meet a limit on the rate as if it were linear, with this gradient in the joint."""
    rate, reached = floor(rate), ceiling(exact(channel))
    if reached <= rate:
        return channel
    tangent = Sparse.of(rationals(gradient)[None])
    costs = Sparse.stacked([channels.costs, tangent])
    level = tangent.times(channels.prior[:, None] * channel)[0]
    for overshoot in _OVERSHOOTS if rate > 0 and reached < INFINITY else ():
        cut = rational(overshoot * min(max(float(reached - rate), 1e-30 * float(rate)), 1.0))
        found = correct(channels, channel, costs, np.append(channels.limits, level - cut))
        if found is not None and exact(found) <= rate:
            return found
    return None


def share_within(limit: Number, reached: Number) -> Number:
    """How much of a point to keep, when it is mixed with one at which a convex function is 0."""
    limit, reached = floor(limit), ceiling(reached)
    if reached <= limit:
        return ONE
    is_possible = limit > 0 and reached < INFINITY
    return rational(round_down(limit / reached * (1 - ONE / 10**30)) if is_possible else 0)


def towards(anchor: Array, channel: Array, rate: Number, reached: Number) -> Array:
    """A mixture with a channel of rate 0 that is within this rate."""
    share = share_within(rate, reached)
    return np.asarray(share * channel + (1 - share) * anchor)
