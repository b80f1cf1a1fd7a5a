"""From a result, and the arguments of the call that gave it, to a statement.

The arguments are bound by the public function's own signature, which is all that is used of it.
"""

import importlib
import inspect
import math
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from flint import ctx

from ...core import divergences, inputs
from ...core.arrays import Array
from ...core.divergences import Alpha, Divergence, quiet
from ...core.errors import InputError
from ...core.inputs import Labelled, align
from ...core.losses import CostMatrix, Loss
from ...core.losses.squared_error import SquaredError
from ...core.rounding import ROUNDING
from ...core.settings import as_choice, the_one_given
from ..arguments import check_bound, check_budget, named_constraints
from . import rates
from .arithmetic import INFINITY, ONE, PRECISION, ZERO, Number, split_costs
from .points import capacity_points, source_points
from .polytope import Polytope
from .reading import entries_of, floats, rational, rationals, read_number, read_point, read_table
from .statements import KINDS, Fields, Statement

_channel = partial(read_table, check=inputs.as_channel)
_prior = partial(read_table, check=inputs.as_prior)


def state(result: Any, problem: tuple[Any, ...], options: Fields) -> Statement:
    """The statement that `verify` is asked to bound."""
    kind = type(result).__name__
    if kind not in _STATEMENTS:
        raise InputError(
            f"verify cannot prove a {kind}. It takes the results of deficiency, "
            "feature_deficiency, capacity, rate_distortion, distortion_bound and minimax_risk."
        )
    statement = _STATEMENTS[kind]
    if statement is deficiency and _is_of_a_map(result, problem, options):
        statement = feature_deficiency
    with quiet(), ctx.workprec(PRECISION):
        return statement(result, _bind(statement.__name__, problem, options))


def _bind(function: str, problem: tuple[Any, ...], options: Fields) -> SimpleNamespace:
    signature = inspect.signature(getattr(importlib.import_module("lecam"), function))
    try:
        call = signature.bind(*problem, **options)
    except TypeError as error:
        raise InputError(
            f"After the result, verify needs the arguments of {function}: {error}."
        ) from None
    if call.arguments.get("side_information") is not None:
        raise InputError("verify cannot prove a result with side_information.")
    call.apply_defaults()
    return SimpleNamespace(**call.arguments)


def _with_points(kind: str, result: Any, **problem: Array) -> Statement:
    """A statement whose points are the result's fields of the same names."""
    sizes: dict[str, int] = {}
    for name, axes in KINDS[kind].problem.items():
        sizes.update(zip(axes, problem[name].shape, strict=True))
    points = {
        name: rationals(read_point(result, name, *(sizes[axis] for axis in axes)))
        for name, axes in KINDS[kind].points.items()
    }
    return Statement(kind, problem, points)


def deficiency(result: Any, call: SimpleNamespace) -> Statement:
    have, prior = _channel(call.source, "source"), call.prior
    m = len(have.values)
    want = align(_channel(call.target, "target"), "target", m, have.rows, "rows of source")
    if isinstance(prior, str):
        as_choice(prior, "prior, if it is a word,", ["worst"])
        return _with_points("worst_deficiency", result, source=have.values, target=want.values)
    masses = _prior([1] * m if prior is None else prior, "prior")
    weights = align(masses, "prior", m, want.rows, "labels (rows of source)").values
    return _with_points("deficiency", result, source=have.values, target=want.values, prior=weights)


def feature_deficiency(result: Any, call: SimpleNamespace) -> Statement:
    table, encoder = read_table(call.joint, "joint", inputs.as_joint), call.encoder
    n = len(table.values)
    if entries_of(encoder).ndim == 2:
        channel = align(_channel(encoder, "encoder"), "encoder", n, table.rows, "rows of joint")[0]
    else:
        channel = np.where(inputs.as_encoder(encoder, n, table.rows).values > 0, ONE, ZERO)
    return _with_points("feature_deficiency", result, joint=table.values, encoder=channel)


def _is_of_a_map(result: Any, problem: tuple[Any, ...], options: Fields) -> bool:
    """Whether a deficiency's arguments are a joint and an encoder, and not two experiments."""
    if len(problem) != 2 or "prior" in options:
        return "joint" in options or "encoder" in options
    first, second = map(entries_of, problem)
    if second.ndim != 2:
        return True
    sums = floats(read_table(problem[0], "source", inputs.as_joint).values).sum(axis=1)
    if np.abs(sums - 1).max() > ROUNDING:
        return True
    # A joint's rows can sum to 1 too. It is taken for one only if that alone explains the result.
    fits = np.shape(result.witness) == first.shape[::-1]
    return fits and _explains(feature_deficiency, result, problem) > _explains(
        deficiency, result, problem
    )


def _explains(reading: Callable[..., Statement], result: Any, problem: tuple[Any, ...]) -> bool:
    ends = np.array(reading(result, _bind(reading.__name__, problem, {})).bracket(), dtype=float)
    return np.allclose(ends, (result.lower, result.upper))


def minimax_risk(result: Any, call: SimpleNamespace) -> Statement:
    table, loss = _channel(call.experiment, "experiment"), call.loss
    m, likelihoods = len(table.values), table.values
    if isinstance(loss, str) and loss in ("log", "brier"):
        return _with_points(f"minimax_{loss}_loss", result, experiment=likelihoods)
    if type(loss) is SquaredError:  # a proof cannot rest on what another class says of itself
        values = align(Labelled(loss.values, loss.labels), "values", m, table.rows, "labels").values
        kind = "minimax_squared_error"
        return _with_points(kind, result, experiment=likelihoods, values=rationals(values))
    costs = _loss(loss, table).values
    return _with_points("minimax_risk", result, experiment=likelihoods, loss=costs)


def _loss(loss: Any, labels: Labelled) -> Labelled:
    """A cost matrix, with its rows in the order of these."""
    m = len(labels.values)
    if isinstance(loss, str) and loss == "zero-one":
        return Labelled(np.where(np.eye(m), ZERO, ONE), labels.rows, labels.rows)
    if isinstance(loss, str | Loss):
        raise InputError(
            f"verify cannot prove this result for the loss {loss!r}. It takes cost matrices and "
            "'zero-one', and for a minimax risk also 'log', 'brier' and SquaredError."
        )
    matrix = read_table(loss, "loss", lambda table, _: CostMatrix(table))
    return align(matrix, "loss", m, labels.rows, "labels")


def _limit(value: Any, name: str, costs: Array) -> Number:
    """A limit on these costs. An infinite one becomes the largest cost, which cannot bind."""
    limit = read_number(value, name)
    return split_costs(costs)[0].max() if limit is math.inf else limit


def _budgeted(call: SimpleNamespace) -> Fields:
    table, cost, budget = _channel(call.channel, "channel"), call.cost, call.budget
    n = len(table.values)
    check_budget(cost, budget)
    if cost is None:
        cost, budget = [0] * n, 0
    ndim = min(max(entries_of(cost).ndim, 1), 2)
    costs = read_table(cost, "cost", partial(inputs.as_array, ndim=ndim))
    names = (costs.rows, None) if ndim == 1 else (costs.columns, costs.rows)
    by_input = Labelled(np.atleast_2d(costs.values).T, *names)
    rows = align(by_input, "cost", n, table.rows, "rows of channel").values.T
    given = Labelled(entries_of(budget).reshape(-1), inputs.labels_of(budget)[0])
    limits = align(given, "budget", len(rows), by_input.columns, "rows of cost").values
    budgets = [_limit(limit, "budget", row) for limit, row in zip(limits, rows, strict=True)]
    return {"channel": table.values, "input_costs": rows, "budgets": np.array(budgets)}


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


def _source(call: SimpleNamespace, distortion: Any) -> tuple[Fields, Array]:
    """The fields of a polytope on the labels that have mass, and which labels those are."""
    masses, output_prior = _prior(call.prior, "prior"), call.output_prior
    first = _loss(call.loss, masses)
    n, kept = first.values.shape[1], masses.values > 0
    costs, limits = [first.values], [_limit(distortion, "distortion", first.values)]
    for name, (matrix, limit) in named_constraints(call.constraints):
        rows = _loss(matrix, Labelled(masses.values, first.rows))
        columns = align(Labelled(rows.values.T, rows.columns), name, n, first.columns, "actions")
        costs.append(columns.values.T)
        limits.append(_limit(limit, f"The limit of {name}", costs[-1]))
    if output_prior is not None:
        output = _prior(output_prior, "output_prior")
        output_prior = align(output, "output_prior", n, first.columns, "actions").values
    fields = {"prior": masses.values[kept], "costs": np.array(costs)[:, kept]}
    return {**fields, "limits": np.array(limits), "output_prior": output_prior}, kept


def rate_distortion(result: Any, call: SimpleNamespace) -> Statement:
    at_slope = the_one_given(distortion=call.distortion, slope=call.slope) == "slope"
    measure, name = _divergence(call.f)
    source, kept = _source(call, result.distortion if at_slope else call.distortion)
    if at_slope:  # rounding may have put the result's distortion below the least possible
        channels = Polytope(**source)
        least = channels.prior @ channels.least(channels.costs[0])
        source["limits"][0] = max(source["limits"][0], least)
    points = source_points(measure, name, source, kept, result)
    return Statement("rate_distortion", {"f": name, **source}, points)


def distortion_bound(result: Any, call: SimpleNamespace) -> Statement:
    (measure, name), points = _divergence(call.f), Fields()
    check_bound(call.channel, call.input_prior, call.rate, name == "mutual", call.cost, call.budget)
    source, kept = _source(call, math.inf)
    if isinstance(call.input_prior, str):
        kind, through = "distortion_at_capacity", _budgeted(call)
        points = capacity_points(through, result.capacity)
        least_rate = rates.capacity(**through, **points)[0]
    elif call.channel is None:
        kind, through = "distortion_at_rate", {"f": name, "rate": read_number(call.rate, "rate")}
        least_rate = INFINITY if through["rate"] is math.inf else through["rate"]
        if least_rate < 0:
            raise InputError(f"rate must be at least 0; got {call.rate}.")
    else:
        table, weights = _channel(call.channel, "channel"), _prior(call.input_prior, "input_prior")
        weights = align(weights, "input_prior", len(table.values), table.rows, "rows of channel")
        kind = "distortion_through_channel"
        through = {"f": name, "channel": table.values, "input_prior": weights.values}
        least_rate = rates.information(**through)[0]
    points |= source_points(measure, name, source, kept, result, least_rate)
    return Statement(kind, through | source, points)


_STATEMENTS: dict[str, Callable[..., Statement]] = {
    "Deficiency": deficiency,
    "Capacity": capacity,
    "RateDistortion": rate_distortion,
    "DistortionBound": distortion_bound,
    "MinimaxRisk": minimax_risk,
}
"""By the name of the result's class, as importing the class would import the solvers."""
