"""Bounds on capacities, rates and distortions, which hold for any points at all.

Arguments are rationals, or tables of them. A `source` turns the remaining fields into `Evidence`.
A point that its problem does not allow proves nothing, and leaves its end of the bracket trivial.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from ...core.arrays import Array
from ...core.errors import InputError
from .arithmetic import (
    INFINITY,
    ONE,
    ZERO,
    Ends,
    Number,
    as_distributions,
    balls,
    ceiling,
    check_weights,
    distributions,
    each,
    entropy,
    floor,
    x_log_x,
)
from .divergences import divergence
from .polytope import Polytope
from .sources import Evidence
from .sparse import Sparse, Table, dense

Source = Callable[..., Evidence]


def affordable_inputs(input_costs: Array, budgets: Array) -> Polytope:
    """The input priors within their budgets, as channels with one row."""
    return Polytope(np.array([ONE]), input_costs[:, None], budgets)


def capacity(
    channel: Table,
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
    weights, inputs = Sparse.of(channel), affordable_inputs(input_costs, budgets)
    check_weights(weights.values, sums := weights.row_sums())
    rows = weights.holding(balls(weights.values) / balls(sums)[weights.rows])
    noises = -rows.holding(each(x_log_x, rows.values)).row_sums()
    lower = arb(0)
    if inputs.contains(input_prior[None]):
        lower = max(lower, floor(entropy(rows.combined(input_prior)) - input_prior @ noises))
    charges = np.maximum(charges, ZERO)
    radii = -noises - rows.times(each(arb.log, as_distributions(centre)))
    radii = radii - inputs.costs.combined(charges)[0] + charges @ budgets
    return lower, max([arb(0), *map(ceiling, radii[inputs.allowed[0]])])


def information(channel: Table, input_prior: Array, f: str | Number = "mutual") -> Ends:
    rows = distributions(dense(channel, "channel"))
    rate = divergence(f).information(distributions(input_prior), rows)
    return max(floor(rate), arb(0)), ceiling(rate)


def rate_distortion(source: Source, **fields: Any) -> Ends:
    """The least rate of a channel that the problem allows."""
    found = source(**fields)
    return max(floor(found.floor - found.slope * found.limit), arb(0)), found.rate


def _least_distortion(source: Source, rate: Ends, **fields: Any) -> Ends:
    """The least distortion of a channel that the problem allows, at a rate between these ends."""
    if rate[1] == INFINITY:  # this rules out no channel, and nor do log(labels) nats
        rate = rate[0], arb(len(fields["prior"])).log()
        fields.pop("f", None)
    found = source(**fields)
    if found.limit < found.most:
        raise InputError(
            "A bound on distortion cannot limit the loss itself, but the first limit is below the "
            "largest loss."
        )
    lower = floor(found.least)
    if found.slope > 0:
        lower = max(lower, floor((found.floor - rate[1]) / found.slope))
    if lower > arb(found.most):  # no channel costs so much, so there is none
        return INFINITY, INFINITY
    return lower, found.distortion if found.rate <= rate[0] else INFINITY


def distortion_at_rate(source: Source, rate: Number, **fields: Any) -> Ends:
    return _least_distortion(source, (arb(rate), arb(rate)), **fields)


def distortion_through_channel(
    source: Source, channel: Table, input_prior: Array, **fields: Any
) -> Ends:
    rate = information(channel, input_prior, fields.get("f", "mutual"))
    return _least_distortion(source, rate, **fields)


def distortion_at_capacity(
    source: Source,
    channel: Table,
    input_costs: Array,
    budgets: Array,
    input_prior: Array,
    centre: Array,
    charges: Array,
    **fields: Any,
) -> Ends:
    rate = capacity(channel, input_costs, budgets, input_prior, centre, charges)
    return _least_distortion(source, rate, **fields)
