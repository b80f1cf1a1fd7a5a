"""What a point shows about a source's rates and distortions, and that of a cost matrix."""

from typing import NamedTuple

import numpy as np
from flint import arb

from ...core.arrays import Array
from .arithmetic import INFINITY, ZERO, Number, balls, ceiling, each
from .divergences import ExactDivergence, divergence
from .polytope import Polytope
from .sparse import Table


class Evidence(NamedTuple):
    """Facts about the channels that a problem allows. The defaults say that there are none.

    Attributes:
        limit: The problem allows no distortion above this rational.
        most: No channel has a finite distortion above this rational, whatever the limit.
        least: No distortion is below this.
        slope: A rational that is not negative.
        floor: No channel's rate + slope * distortion is below this.
        rate: That of the test channel, or infinity if the problem does not allow it.
        distortion: Likewise.
    """

    limit: Number
    most: Number
    least: Number = INFINITY
    slope: Number = ZERO
    floor: Number = INFINITY
    rate: Number = INFINITY
    distortion: Number = INFINITY


def rate_of(f: ExactDivergence, prior: Array, channel: Array) -> Number:
    """The information of a rational channel. No ball could show that it is exactly 0."""
    return arb(0) if (channel == channel[0]).all() else f.information(balls(prior), balls(channel))


def lagrangian_floor(
    f: ExactDivergence, channels: Polytope, potentials: Array, multipliers: Array, shifts: Array
) -> Number:
    """A number below rate + multipliers @ expected costs, for every channel of the polytope.

    A channel's likelihood ratios t[y, a] have g(t) >= v t - g*(v) for any v. Take v to be the score
    plus the action's shift, and average over p(y) q(a). That leaves p @ potentials - q @ prices.
    """
    allowed, prior = channels.allowed, balls(channels.prior)
    gains = np.full(allowed.shape, -f.g(arb(0)))  # t is 0 in a forbidden cell
    gains[allowed] = each(f.conjugate, (channels.scores(potentials, multipliers) + shifts)[allowed])
    usable = allowed.any(axis=0)
    prices = prior @ gains[:, usable] - shifts[usable]
    if channels.output is None:
        return prior @ potentials - max(map(ceiling, prices))
    return prior @ potentials - prices @ channels.output[usable]


def cost_matrix(
    prior: Array,
    costs: Table,
    limits: Array,
    output_prior: Array | None,
    test_channel: Array,
    potentials: Array,
    multipliers: Array,
    shifts: Array,
    f: str | Number = "mutual",
) -> Evidence:
    """`costs[j]` has the limit `limits[j]`, and `costs[0]` is the loss.

    Channels of infinite information may be left out.
    """
    measure, multipliers = divergence(f), np.maximum(multipliers, ZERO)
    channels = Polytope(prior, costs, limits, output_prior, measure.needs_full_support)
    found = Evidence(limits[0], channels.loss.max())
    if channels.is_plainly_empty:
        return found
    floor = lagrangian_floor(measure, channels, potentials, multipliers, shifts)
    floor -= (multipliers[1:] * limits[1:]).sum()
    found = found._replace(least=channels.least_loss, slope=multipliers[0], floor=floor)
    if not channels.contains(test_channel):
        return found
    rate = rate_of(measure, channels.prior, test_channel)
    return found._replace(rate=rate, distortion=channels.expected_costs(test_channel)[0])
