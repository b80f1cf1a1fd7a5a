"""Exact points for capacities and rates, made from a result's floats. None of this is trusted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.arrays import EPS, TINY, Array, normalise_rows
from ...core.divergences import MUTUAL, Divergence
from . import rates
from .arithmetic import INFINITY, ONE, ZERO, Number, ceiling, floor, round_down
from .divergences import divergence
from .polytope import Polytope
from .reading import floats, rational, rationals, read_point
from .repair import correct, repair
from .statements import Fields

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
    f: Divergence, name: str | Number, source: Fields, kept: Array, result: Any, rate: Number = None
) -> Fields:
    """Points for the least rate or, if a rate is given, for the least distortion.

    `kept` marks the result's labels that the source has.
    """
    if rate == INFINITY:  # the bound is then priced in mutual information, whatever f is
        f, name = MUTUAL, "mutual"
    measure = divergence(name)
    full_support = measure.needs_full_support
    channels = Polytope(**source, full_support=full_support)
    (count, _, n), m = channels.costs.shape, len(kept)
    guess = read_point(result, "test_channel", m, n)[kept]
    found = repair(channels, guess, full_support)
    if found is None:
        costs = np.where(channels.allowed, floats(channels.costs[0]), np.inf)
        cheapest = 1.0 * (costs == costs.min(axis=1, keepdims=True))
        found = repair(channels, cheapest, full_support)
    if found is not None and rate is not None:
        found = _within_rate(f, name, channels, found, rate)

    others = read_point(result, "multipliers", count - 1)
    given = np.append(read_point(result, "slope"), others)
    base, trials = rationals(read_point(result, "potentials", m)[kept]), []
    for multipliers in _finite_multipliers(channels, given):
        # Under an infinite multiplier, a result's potentials leave out the cheapest cells' costs.
        steep = np.flatnonzero(given == np.inf)
        potentials = sum((multipliers[j] * channels.least(channels.costs[j]) for j in steep), base)
        shifts = _shifts(f, channels, rates.scores(channels, potentials, multipliers))
        trials.append({"potentials": potentials, "multipliers": multipliers, "shifts": shifts})

    def worth(dual: Fields) -> Number:
        least = rates.lagrangian_floor(measure, channels, **dual)
        return floor(least - dual["multipliers"] @ channels.limits)

    dual = max(trials, key=worth) if trials[1:] else trials[0]
    return {"test_channel": np.full((kept.sum(), n), ZERO) if found is None else found, **dual}


def _finite_multipliers(channels: Polytope, given: Array) -> Iterator[Array]:
    """The multipliers, with a range of stand-ins for any that is infinite.

    Such a limit is the least possible to rounding, and in exact terms may leave a little slack.
    """
    ranges: dict[Any, Array] = {}
    for j in () if channels.is_plainly_empty else np.flatnonzero(given == np.inf):
        least = channels.least(channels.costs[j])
        slack = float(floats(channels.limits[j] - channels.prior @ least))
        extras = floats(channels.costs[j] - least[:, None])[channels.allowed]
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
    measure, prior, rate = divergence(name), channels.prior, floor(rate)
    reached = ceiling(rates.rate_of(measure, prior, channel))
    if reached <= rate:
        return channel
    near, masses = floats(channel), floats(prior)
    if rate > 0 and reached < INFINITY:
        ratios = np.maximum(near / np.maximum(masses @ near, TINY), 1e-30)
        slopes = f.slope(ratios)
        gradient = rationals(slopes + masses @ (f.g(ratios) - ratios * slopes))
        costs, level = np.array([*channels.costs, gradient]), prior @ (gradient * channel).sum(1)
        for overshoot in _OVERSHOOTS:
            cut = rational(overshoot * min(max(float(reached - rate), 1e-30 * float(rate)), 1.0))
            found = correct(channels, channel, costs, np.append(channels.limits, level - cut))
            if found is not None and rates.rate_of(measure, prior, found) <= rate:
                return found
    # Information is convex, and is 0 for a channel that ignores the label.
    means = np.where(channels.allowed.all(axis=0), prior @ channels.costs, np.inf)
    blind = Polytope(np.array([ONE]), means[:, None], channels.limits, channels.output)
    anchor = repair(blind, normalise_rows(masses @ near)[None])
    if anchor is None:
        return None
    share = rational(round_down(rate / reached * (1 - ONE / 10**30) if reached < INFINITY else 0))
    return np.asarray(share * channel + (1 - share) * anchor)
