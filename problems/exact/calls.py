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

from ...core import inputs
from ...core.arrays import Array
from ...core.divergences import quiet
from ...core.errors import InputError
from ...core.inputs import Labelled, align
from ...core.losses.squared_error import SquaredError
from ...core.settings import as_choice
from .arithmetic import ONE, ZERO, check_exact_size, totals, working_precision
from .proposals.side import coupling_points
from .rate_calls import capacity, distortion_bound, rate_distortion
from .reading import (
    entries_of,
    floats,
    rationals,
    read_channel,
    read_loss,
    read_point,
    read_prior,
    read_sparse,
    read_table,
)
from .sparse import Table
from .statements import KINDS, Fields, Statement

_SPARSE_SHARE = 0.1


def state(result: Any, problem: tuple[Any, ...], options: Fields) -> Statement:
    """The statement that `verify` is asked to bound."""
    kind = type(result).__name__
    if kind not in _STATEMENTS:
        raise InputError(
            f"verify cannot prove a {kind}. It takes the results of deficiency, "
            "feature_deficiency, capacity, rate_distortion, distortion_bound, minimax_risk and "
            "unique_information."
        )
    statement = _STATEMENTS[kind]
    if statement is deficiency and _is_of_a_map(result, problem, options):
        statement = feature_deficiency
    with quiet(), working_precision():
        return statement(result, _bind(statement.__name__, problem, options))


def _bind(function: str, problem: tuple[Any, ...], options: Fields) -> SimpleNamespace:
    signature = inspect.signature(getattr(importlib.import_module("lecam"), function))
    try:
        call = signature.bind(*problem, **options)
    except TypeError as error:
        raise InputError(
            f"After the result, verify needs the arguments of {function}: {error}."
        ) from None
    call.apply_defaults()
    return SimpleNamespace(**call.arguments)


def _with_points(kind: str, result: Any, **problem: Array) -> Statement:
    """A statement whose points are the result's fields of the same names."""
    sizes: dict[str, int] = {}
    for name, axes in KINDS[kind].problem.items():
        sizes.update(zip(axes, problem[name].shape, strict=True))
    points = {
        name: _point(result, name, *(sizes[axis] for axis in axes))
        for name, axes in KINDS[kind].points.items()
    }
    return Statement(kind, problem, points)


def _point(result: Any, name: str, *shape: int) -> Table:
    """A decoder that is mostly 0 stays sparse, as it may be far too large to write out."""
    if name == "decoder" and getattr(vars(result).get(name), "shape", ()) == shape:
        decoder = result.sparse_decoder
        if decoder.nnz < _SPARSE_SHARE * math.prod(shape):
            return read_sparse(decoder, name)
    return rationals(read_point(result, name, *shape))


def deficiency(result: Any, call: SimpleNamespace) -> Statement:
    have, prior = read_channel(call.source, "source"), call.prior
    m = len(have.values)
    want = align(read_channel(call.target, "target"), "target", m, have.rows, "rows of source")
    if isinstance(prior, str):
        as_choice(prior, "prior, if it is a word,", ["worst"])
        return _with_points("worst_deficiency", result, source=have.values, target=want.values)
    masses = read_prior([1] * m if prior is None else prior, "prior")
    weights = align(masses, "prior", m, want.rows, "labels (rows of source)").values
    return _with_points("deficiency", result, source=have.values, target=want.values, prior=weights)


def feature_deficiency(result: Any, call: SimpleNamespace) -> Statement:
    table, encoder = read_table(call.joint, "joint", inputs.as_joint), call.encoder
    n = len(table.values)
    if entries_of(encoder, "encoder").ndim == 2:
        channel = align(
            read_channel(encoder, "encoder"), "encoder", n, table.rows, "rows of joint"
        )[0]
    else:
        groups = inputs.as_map(encoder, n, table.rows).values
        check_exact_size("encoder", n, k := int(groups.max()) + 1)
        channel = np.where(groups[:, None] == np.arange(k), ONE, ZERO)
    return _with_points("feature_deficiency", result, joint=table.values, encoder=channel)


def _is_of_a_map(result: Any, problem: tuple[Any, ...], options: Fields) -> bool:
    """Whether a deficiency's arguments are a joint and an encoder, and not two experiments."""
    if len(problem) != 2 or "prior" in options:
        return "joint" in options or "encoder" in options
    first, second = entries_of(problem[0], "source"), entries_of(problem[1], "target")
    if second.ndim != 2:
        return True
    table = floats(read_table(problem[0], "source", inputs.as_joint).values)
    try:
        inputs.as_channel(table)
    except InputError:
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
    table, loss = read_channel(call.experiment, "experiment"), call.loss
    m, likelihoods = len(table.values), table.values
    if isinstance(loss, str) and loss in ("log", "brier"):
        return _with_points(f"minimax_{loss}_loss", result, experiment=likelihoods)
    if type(loss) is SquaredError:  # a proof cannot rest on what another class says of itself
        values = align(Labelled(loss.values, loss.labels), "values", m, table.rows, "labels").values
        check_exact_size("values", *values.shape)
        kind = "minimax_squared_error" if values.ndim == 1 else "minimax_squared_distance"
        return _with_points(kind, result, experiment=likelihoods, values=rationals(values))
    costs = read_loss(loss, table).values
    return _with_points("minimax_risk", result, experiment=likelihoods, loss=costs)


def unique_information(result: Any, call: SimpleNamespace) -> Statement:
    joint = read_table(call.joint, "joint", partial(inputs.as_weights, ndim=3)).values
    totals(joint.ravel())
    return Statement("unique_information", {"joint": joint}, coupling_points(joint, result))


_STATEMENTS: dict[str, Callable[..., Statement]] = {
    "Deficiency": deficiency,
    "Capacity": capacity,
    "RateDistortion": rate_distortion,
    "DistortionBound": distortion_bound,
    "MinimaxRisk": minimax_risk,
    "UniqueInformation": unique_information,
}
"""By the name of the result's class, as importing the class would import the solvers."""
