"""The records in a map's JSON file, with their checks. The manual describes each field."""

import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.inputs import as_channel, as_weights
from ..core.settings import as_choice
from .categories import is_text, value_of
from .grouper import Grouper, Output
from .grouping import Grouping, groups_by_name
from .scales import NUMBER, SCALES
from .spelling import clean
from .upgrades import ONE_MAP, map_record

GROUPER = 2
"""The version of a file that holds a whole grouper."""

_NOT_EMPTY = msgspec.Meta(min_length=1)

_TAGS: dict[str, tuple[type, Callable[[str], Any]]] = {
    "datetime": (datetime, pd.Timestamp),
    "date": (date, date.fromisoformat),
    "time": (time, time.fromisoformat),
    "duration": (timedelta, pd.Timedelta),
    "decimal": (Decimal, Decimal),
    "float": (float, float),
}
"""The types that JSON lacks, with what reads each back from its text."""


class _Forecasts(msgspec.Struct, omit_defaults=True, kw_only=True):
    """The fields that are stored just as a `Grouping` has them."""

    columns: tuple[str, ...] | None
    smoothing: float
    fallback: int
    masses: Array
    posteriors: Array
    edges: Array | None
    encoder: Array | None
    means: Array | None = None
    total: float | None = None
    scale: str = NUMBER
    prior: Array | None = None
    counts: Array | None = None


class _Map(_Forecasts, kw_only=True):
    labels: tuple[Any, ...]
    categories: Annotated[list[Any], _NOT_EMPTY]
    groups: list[int]
    unordered: list[int] | None = None
    unseen: list[int] | None = None
    text: bool = False


class _Output(_Map, kw_only=True):
    sources: Annotated[tuple[int, ...], _NOT_EMPTY]
    names: tuple[str, ...]
    values: list[Any] | None
    unseen_values: list[Any] | None = None


class _Grouper(msgspec.Struct):
    columns: tuple[str, ...]
    named: bool
    output: str
    outputs: Annotated[list[_Output], _NOT_EMPTY]


def to_record(fitted: Grouping | Grouper) -> dict[str, Any]:
    """A map in JSON's own types, with its version."""
    if isinstance(fitted, Grouping):
        listed = _plain(_Map(**_map_fields(fitted), categories=[], text=_needs_text_mark(fitted)))
        del listed["categories"]
        return {"version": ONE_MAP, **listed, "groups": groups_by_name(fitted)}
    outputs = [
        _Output(
            **_map_fields(output.grouping),
            categories=_tagged(tuple(output.grouping._categories)),
            text=not output.grouping.untyped,
            sources=output.sources,
            names=output.names,
            values=_tagged(output.values),
            unseen_values=_tagged(output.unseen),
        )
        for output in fitted.outputs
    ]
    record = _Grouper(fitted.columns, fitted.named, fitted.output, outputs)
    return {"version": GROUPER, **_plain(record)}


def _map_fields(grouping: Grouping) -> dict[str, Any]:
    fields = {name: getattr(grouping, name) for name in _Forecasts.__struct_fields__}
    if grouping.edges is None and grouping.in_order is not None:
        fields["unordered"] = np.flatnonzero(~grouping.in_order)
    labels = grouping.y_labels or range(grouping.posteriors.shape[1])
    return fields | {
        "labels": tuple(map(clean, labels)),
        "groups": grouping.groups,
        "unseen": grouping.unseen,
    }


def _needs_text_mark(grouping: Grouping) -> bool:
    """Whether the text "7" would otherwise be read back as the number."""
    crossings = (name if isinstance(name, tuple) else [name] for name in grouping._categories)
    parts = [part for crossing in crossings for part in crossing if part is not None]
    only_text = not grouping.untyped and all(map(is_text, parts))
    return only_text and any(value_of(part) is not None for part in parts)


def _plain(record: msgspec.Struct) -> Any:
    return msgspec.to_builtins(
        record, enc_hook=lambda v: str(v) if isinstance(v, str) else np.nan_to_num(v).tolist()
    )


def _tagged(value: Any) -> Any:
    """A value in JSON that keeps its type. One of any other type is kept as its spelling."""
    value = value.tolist() if isinstance(value, np.ndarray | np.number | np.bool_) else value
    if isinstance(value, tuple | list):
        return list(map(_tagged, value))
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    tags = (tag for tag, (kind, _) in _TAGS.items() if isinstance(value, kind))
    return next(({tag: str(value)} for tag in tags), str(clean(value)))


def _untagged(value: Any) -> Any:
    if isinstance(value, dict):
        ((tag, text),) = value.items()
        as_choice(tag, "a value's type", _TAGS)
        return _TAGS[tag][1](text)
    return tuple(map(_untagged, value)) if isinstance(value, list) else value


def from_record(record: dict[str, Any]) -> Grouping | Grouper:
    """The map in a record of a known version. Damage raises the first error that it causes."""
    if record["version"] == ONE_MAP:
        return _as_grouping(msgspec.convert(map_record(record), _Map, dec_hook=_as_floats))
    whole = msgspec.convert(record, _Grouper, dec_hook=_as_floats)
    outputs = tuple(_as_output(part, len(whole.columns)) for part in whole.outputs)
    return Grouper(whole.columns, whole.named, outputs, whole.output)


def _as_floats(_: type, numbers: Any) -> Array:
    return np.array(numbers, dtype=float)


def _as_output(record: _Output, n_columns: int) -> Output:
    grouping = _as_grouping(record)
    if not all(0 <= j < n_columns for j in record.sources):
        raise ValueError(f"{list(record.sources)} are not among its {n_columns} columns.")
    values, unseen = (
        None if part is None else np.array(_untagged(part), dtype=float)
        for part in (record.values, record.unseen_values)
    )
    if unseen is not None and (values is None or unseen.shape != (len(record.names),)):
        raise ValueError("its unseen_values must have one for each name, as its values do.")
    shape = (len(grouping.masses), 1) if values is None else values.shape
    if shape != (len(grouping.masses), len(record.names)):
        raise ValueError("its values must have a row per group and a column per name.")
    return Output(record.sources, grouping, record.names, values, unseen)


def _as_grouping(record: _Map) -> Grouping:
    count, size = len(as_channel(record.posteriors, "posteriors").values), len(record.groups)
    as_weights(record.masses, "masses", 1)
    for group in (record.fallback, *record.groups):
        if not 0 <= group < count:
            raise ValueError(f"{group!r} is not one of its {count} groups, numbered from 0.")
    shape, edges = (len(record.masses), len(record.labels)), record.edges
    if size != len(record.categories) or shape != record.posteriors.shape:
        raise ValueError("its groups, masses, labels and posteriors do not fit together.")
    if edges is not None and (
        edges.ndim != 1 or len(edges) >= count or not (edges > np.r_[-np.inf, edges][:-1]).all()
    ):
        raise ValueError("its edges must increase, and be fewer than its groups.")
    if record.encoder is not None:
        record.encoder = as_channel(record.encoder, "encoder").values
        if record.encoder.shape != (size, count):
            raise ValueError("its encoder must have a row per category and a column per group.")
    if record.means is not None and record.means.shape != (count,):
        raise ValueError("it must have one mean per group.")
    for name, wanted in ("prior", shape[1:]), ("counts", shape):
        if (part := getattr(record, name)) is not None and part.shape != wanted:
            raise ValueError(f"its {name} must have the shape {wanted}.")
    as_choice(record.scale, "its scale", SCALES)
    return Grouping(
        **{name: getattr(record, name) for name in _Forecasts.__struct_fields__},
        groups=np.array(record.groups),
        x_labels=_untagged(record.categories),
        y_labels=record.labels,
        untyped=not record.text,
        unseen=None if record.unseen is None else np.array(record.unseen),
        in_order=None if record.unordered is None else ~np.isin(np.arange(size), record.unordered),
    )
