"""Statements from the calls of `capacity`, `rate_distortion` and `distortion_bound`."""

import math
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ...core import divergences, inputs
from ...core.arrays import Array
from ...core.divergences import Alpha, Divergence
from ...core.errors import InputError
from ...core.inputs import Labelled, align
from ...core.settings import the_one_given
from ..arguments import check_bound, check_budget, check_side, named_constraints
from . import conditional, rates
from .arithmetic import INFINITY, Number, check_exact_size, split_costs
from .polytope import Polytope
from .proposals.forecasts import brier_points
from .proposals.points import capacity_points, source_points
from .proposals.side import decoder_points, shared_points
from .reading import (
    entries_of,
    rational,
    rationals,
    read_channel,
    read_loss,
    read_number,
    read_point,
    read_prior,
    read_sparse,
    read_table,
)
from .sparse import Sparse, Table
from .statements import Fields, Statement


def _limit(value: Any, name: str, costs: Array) -> Number:
    """A limit on these costs. An infinite one becomes the largest cost, which cannot bind."""
    limit = read_number(value, name)
    return split_costs(costs)[0].max() if limit is math.inf else limit


def _budgeted(call: SimpleNamespace) -> Fields:
    cost, budget, labels = call.cost, call.budget, None
    channel: Table
    if inputs.is_sparse(call.channel):
        channel = read_sparse(call.channel, "channel")
        inputs.row_sums(Labelled(inputs.widened(call.channel)), "channel")
    else:
        channel, labels, _ = read_channel(call.channel, "channel")
    n = channel.shape[0]
    check_budget(cost, budget)
    if cost is None:
        cost, budget = [0] * n, 0
    ndim = min(max(entries_of(cost, "cost").ndim, 1), 2)
    costs = read_table(cost, "cost", partial(inputs.as_array, ndim=ndim))
    names = (costs.rows, None) if ndim == 1 else (costs.columns, costs.rows)
    by_input = Labelled(np.atleast_2d(costs.values).T, *names)
    rows = align(by_input, "cost", n, labels, "rows of channel").values.T
    given = Labelled(entries_of(budget, "budget").reshape(-1), inputs.labels_of(budget)[0])
    limits = align(given, "budget", len(rows), by_input.columns, "rows of cost").values
    budgets = [_limit(limit, "budget", row) for limit, row in zip(limits, rows, strict=True)]
    return {"channel": channel, "input_costs": rows, "budgets": np.array(budgets)}


def capacity(result: Any, call: SimpleNamespace) -> Statement:
    problem = _budgeted(call)
    return Statement("capacity", problem, capacity_points(problem, result))


def _divergence(f: Any) -> tuple[Divergence, str | Number]:
    """The divergence, and its name or exponent."""
    for name, named in divergences.NAMED.items():
        if (isinstance(f, str) and f == name) or (type(f) is type(named) and f == named):
            return named, name
    if type(f) is not Alpha:
        raise InputError(
            f"verify cannot prove a result for f={f!r}. It takes an Alpha(b), or one of "
            f"{', '.join(map(repr, divergences.NAMED))}."
        )
    return f, rational(f.b)


class _Source(NamedTuple):
    """A source's part of a statement, on the labels that have mass.

    Attributes:
        suffix: That of its kinds.
        points: Gives them for the least distortion at a rate, or for None, the least rate.
    """

    suffix: str
    fields: Fields
    points: Callable[[Number], Fields]


def _source(
    result: Any, call: SimpleNamespace, distortion: Any = None, reached: bool = False
) -> _Source:
    """A distortion that the result `reached` may have been rounded to below the least possible."""
    masses, (measure, name) = read_prior(call.prior, "prior"), _divergence(call.f)
    is_constrained = bool(named_constraints(call.constraints)) or call.output_prior is not None
    check_side(call.side_information, call.known_to, name == "mutual", is_constrained)
    kept = masses.values > 0
    fields: Fields = {"prior": masses.values[kept]}
    is_plain = name == "mutual" and not is_constrained and call.side_information is None
    if is_plain and isinstance(call.loss, str) and call.loss == "brier":
        if distortion is not None:
            fields["distortion"] = _limit(distortion, "distortion", rationals(np.ones(1)))
        return _Source("_brier", fields, partial(brier_points, fields, kept, result))

    loss = read_loss(call.loss, masses)
    limit = _limit(math.inf if distortion is None else distortion, "distortion", loss.values)
    if call.side_information is None:
        further, multipliers = _constrained(result, call, loss, limit)
        fields |= {**further, "costs": further["costs"].select(kept, axis=1)}
        if reached:
            fields["limits"][0] = max(limit, Polytope(**fields).least_loss)
        points = partial(source_points, measure, name, fields, kept, result, multipliers)
        return _Source("", {"f": name, **fields}, points)

    side = read_channel(call.side_information, "side_information")
    side = align(side, "side_information", len(kept), loss.rows, "labels")
    fields |= {"loss": loss.values[kept], "side_information": side.values[kept]}
    suffix, form, propose = _SIDES[call.known_to]
    if distortion is not None:
        fields["distortion"] = max(limit, form(**fields).channels.least_loss) if reached else limit
    return _Source(suffix, fields, partial(propose, form(**fields), fields, kept, result))


_SIDES = {
    "decoder": ("_decoder_side", conditional.at_decoder, decoder_points),
    "both": ("_shared_side", conditional.at_both_ends, shared_points),
}


def _constrained(
    result: Any, call: SimpleNamespace, loss: Labelled, limit: Number
) -> tuple[Fields, Array]:
    """The loss and the constraints as upper limits, and the result's multiplier for each."""
    (m, n), (_, labels, actions) = loss.values.shape, loss
    parts, limits, owners, signs, count = [Sparse.of(loss.values[None])], [limit], [0], [1], 1
    for name, given in named_constraints(call.constraints):
        if isinstance(given, tuple):
            table = read_loss(given[0], Labelled(loss.values, labels))
            columns = align(Labelled(table.values.T, table.columns), name, n, actions, "actions")
            labels, actions = table.rows, columns.rows  # the first names serve for the rest
            rows, lows = Sparse.of(columns.values.T[None]), np.array([math.inf])
            highs = np.array([_limit(given[1], f"The limit of {name}", table.values)])
        else:
            rows = read_sparse(given.A, f"{name}.A")
            lows, highs = (
                np.array([read_number(end, f"A limit of {name}") for end in ends])
                for ends in (-given.lb, given.ub)
            )
            if rows.width != m * n:
                raise InputError(f"{name} must have a column for each of the {m} x {n} cells.")
        for sign, ends in (1, highs), (-1, lows):
            binds = split_costs(ends)[1]
            part = rows.select(binds)
            parts.append(part if sign > 0 else part.holding(-part.values))
            limits += list(ends[binds])
            owners += list(count + np.flatnonzero(binds))
            signs += [sign] * int(binds.sum())
        count += rows.shape[0]
        check_exact_size("the constraints", sum(len(part.values) for part in parts))
    output = call.output_prior
    if output is not None:
        output = align(read_prior(output, "output_prior"), "output_prior", n, actions, "actions")[0]
    own = np.append(read_point(result, "slope"), read_point(result, "multipliers", count - 1))
    fields = {"costs": Sparse.stacked(parts), "limits": np.array(limits), "output_prior": output}
    return fields, own[owners] * signs


def rate_distortion(result: Any, call: SimpleNamespace) -> Statement:
    at_slope = the_one_given(distortion=call.distortion, slope=call.slope) == "slope"
    source = _source(result, call, result.distortion if at_slope else call.distortion, at_slope)
    return Statement("rate_distortion" + source.suffix, source.fields, source.points(None))


def distortion_bound(result: Any, call: SimpleNamespace) -> Statement:
    name, points = _divergence(call.f)[1], Fields()
    check_bound(call.channel, call.input_prior, call.rate, name == "mutual", call.cost, call.budget)
    source = _source(result, call)
    if isinstance(call.input_prior, str):
        kind, through = "distortion_at_capacity", _budgeted(call)
        points = capacity_points(through, result.capacity)
        least_rate = rates.capacity(**through, **points)[0]
        source.fields.pop("f", None)
    elif call.channel is None:
        kind, through = "distortion_at_rate", {"rate": read_number(call.rate, "rate")}
        least_rate = INFINITY if through["rate"] is math.inf else through["rate"]
        if least_rate < 0:
            raise InputError(f"rate must be at least 0; got {call.rate}.")
    else:
        table = read_channel(call.channel, "channel")
        weights = read_prior(call.input_prior, "input_prior")
        weights = align(weights, "input_prior", len(table.values), table.rows, "rows of channel")
        kind = "distortion_through_channel"
        through = {"channel": table.values, "input_prior": weights.values}
        least_rate = rates.information(**through, f=name)[0]
    return Statement(
        kind + source.suffix, through | source.fields, points | source.points(least_rate)
    )
