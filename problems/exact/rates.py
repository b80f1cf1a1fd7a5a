"""Bounds on capacities, rates and distortions, which hold for any points at all.

Arguments are rationals, or arrays of them. `costs[j]` has the limit `limits[j]`, and `costs[0]` is
the loss. A point outside its polytope proves nothing, and leaves its end of the bracket trivial.
"""

from typing import Any

import numpy as np
from flint import arb

from ...core.arrays import Array
from .arithmetic import (
    INFINITY,
    ONE,
    ZERO,
    Ends,
    Number,
    as_distributions,
    balls,
    ceiling,
    distributions,
    each,
    floor,
    x_log_x,
)
from .divergences import NAMED, ExactDivergence, divergence
from .polytope import Polytope


def affordable_inputs(input_costs: Array, budgets: Array) -> Polytope:
    """The input priors within their budgets, as channels with one row."""
    return Polytope(np.array([ONE]), input_costs[:, None], budgets)


def capacity(
    channel: Array,
    input_costs: Array,
    budgets: Array,
    input_prior: Array,
    centre: Array,
    charges: Array,
) -> Ends:
    """For any output distribution r and charges >= 0, an affordable input prior has

    I(X; Z) <= E KL(channel[x], r) <= max_x KL(channel[x], r) - charges @ (costs[:, x] - budgets).

    If none is affordable, the capacity counts as 0.
    """
    rows, inputs = distributions(channel), affordable_inputs(input_costs, budgets)
    lower = arb(0)
    if inputs.contains(input_prior[None]):
        lower = max(lower, floor(NAMED["mutual"].information(balls(input_prior), rows)))
    logs = np.where(channel > 0, each(arb.log, as_distributions(centre)), ZERO)
    radii = (each(x_log_x, rows) - rows * logs).sum(axis=1)
    radii = radii - np.maximum(charges, ZERO) @ (inputs.costs[:, 0] - budgets[:, None])
    return lower, max([arb(0), *map(ceiling, radii[inputs.allowed[0]])])


def rate_of(f: ExactDivergence, prior: Array, channel: Array) -> Number:
    """The information of a rational channel. No ball could show that it is exactly 0."""
    return arb(0) if (channel == channel[0]).all() else f.information(balls(prior), balls(channel))


def scores(channels: Polytope, potentials: Array, multipliers: Array) -> Array:
    """potentials[y] - multipliers @ costs[:, y, action]."""
    return np.asarray(potentials[:, None] - np.tensordot(multipliers, channels.costs, 1))


def lagrangian_floor(
    f: ExactDivergence, channels: Polytope, potentials: Array, multipliers: Array, shifts: Array
) -> Number:
    """A number below rate + multipliers @ expected costs, for every channel of the polytope.

    A channel's likelihood ratios t[y, a] have g(t) >= v t - g*(v) for any v. Take v to be the score
    plus the action's shift, and average over p(y) q(a). That leaves p @ potentials - q @ prices.
    """
    allowed, prior = channels.allowed, balls(channels.prior)
    gains = np.full(allowed.shape, -f.g(arb(0)))  # t is 0 in a forbidden cell
    gains[allowed] = each(
        f.conjugate, (scores(channels, potentials, multipliers) + shifts)[allowed]
    )
    usable = allowed.any(axis=0)
    prices = prior @ gains[:, usable] - shifts[usable]
    if channels.output is None:
        return prior @ potentials - max(map(ceiling, prices))
    return prior @ potentials - prices @ channels.output[usable]


def rate_distortion(
    f: str | Number,
    prior: Array,
    costs: Array,
    limits: Array,
    output_prior: Array | None,
    test_channel: Array,
    potentials: Array,
    multipliers: Array,
    shifts: Array,
) -> Ends:
    """The least information of a channel in the polytope."""
    measure, multipliers = divergence(f), np.maximum(multipliers, ZERO)
    channels = Polytope(prior, costs, limits, output_prior, measure.needs_full_support)
    if channels.is_plainly_empty:
        return INFINITY, INFINITY
    least = lagrangian_floor(measure, channels, potentials, multipliers, shifts)
    lower = max(floor(least - multipliers @ limits), arb(0))
    if not channels.contains(test_channel):
        return lower, INFINITY
    return lower, rate_of(measure, channels.prior, test_channel)


def _least_distortion(
    rate: Ends,
    f: str | Number,
    prior: Array,
    costs: Array,
    limits: Array,
    output_prior: Array | None,
    test_channel: Array,
    potentials: Array,
    multipliers: Array,
    shifts: Array,
) -> Ends:
    """The least expected loss of a channel in the polytope, at a rate between these ends."""
    if rate[0] == INFINITY:  # this rules out no channel, and nor does log(labels) nats
        f, rate = "mutual", (INFINITY, arb(len(prior)).log())
    measure, multipliers = divergence(f), np.maximum(multipliers, ZERO)
    full_support = measure.needs_full_support and rate[1] < INFINITY
    channels = Polytope(prior, costs, limits, output_prior, full_support)
    if channels.is_plainly_empty:
        return INFINITY, INFINITY
    loss, slope = channels.costs[0], multipliers[0]
    lower = floor(channels.prior @ channels.least(loss))
    if slope > 0:
        least = lagrangian_floor(measure, channels, potentials, multipliers, shifts)
        lower = max(lower, floor((least - multipliers[1:] @ limits[1:] - rate[1]) / slope))
    if lower > arb(loss.max()):  # no channel costs so much, so there is none
        return INFINITY, INFINITY
    if (
        channels.contains(test_channel)
        and rate_of(measure, channels.prior, test_channel) <= rate[0]
    ):
        return lower, channels.expected_costs(test_channel)[0]
    return lower, INFINITY


def distortion_at_rate(rate: Number, **rest: Any) -> Ends:
    return _least_distortion((arb(rate), arb(rate)), **rest)


def information(f: str | Number, channel: Array, input_prior: Array) -> Ends:
    rate = divergence(f).information(distributions(input_prior), distributions(channel))
    return max(floor(rate), arb(0)), ceiling(rate)


def distortion_through_channel(channel: Array, input_prior: Array, **rest: Any) -> Ends:
    return _least_distortion(information(rest["f"], channel, input_prior), **rest)


def distortion_at_capacity(
    channel: Array,
    input_costs: Array,
    budgets: Array,
    input_prior: Array,
    centre: Array,
    charges: Array,
    **rest: Any,
) -> Ends:
    rate = capacity(channel, input_costs, budgets, input_prior, centre, charges)
    return _least_distortion(rate, "mutual", **rest)
