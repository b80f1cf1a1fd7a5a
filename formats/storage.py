"""Groupings and groupers on disk: a versioned JSON file, a CSV lookup table, or SQL."""

import json
import math
from collections import Counter
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.files import PathLike, atomic_path, write_csv
from ..core.inputs import as_channel, as_weights
from .categories import CROSS, is_text, spell, value_of
from .grouper import Grouper, Output
from .grouping import Grouping
from .sources import existing_file, suffix_of
from .spelling import clean
from .sql import group_sql, identifier, select_sql

FORMAT, ONE_MAP, GROUPER = "lecam-grouping", 1, 2
RANGES = ["at_least", "below"]
SQL_TABLE = "data"

_TAGS: dict[str, tuple[type, Callable[[str], Any]]] = {
    "datetime": (datetime, pd.Timestamp),
    "date": (date, date.fromisoformat),
    "time": (time, time.fromisoformat),
    "duration": (timedelta, pd.Timedelta),
    "decimal": (Decimal, Decimal),
    "float": (float, float),
}
"""The types that JSON lacks, with what reads each back from its text."""


def category_names(grouping: Grouping) -> list[str]:
    """The categories as a file spells them; missing is the empty name."""
    names = [spell(name) for name in grouping.x_labels or range(len(grouping.groups))]
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise InputError(
                f"Two categories are both spelt {name!r} in a file, as 7 and '7' are. Convert the "
                "column to stripped text before fitting."
            )
    return names


def save_grouping(grouping: Any, path: PathLike) -> None:
    """Write a grouping or a whole fitted grouper, atomically.

    Args:
        grouping: A `Grouping`, a fitted `FeatureGrouper`, or what `load_grouping` returned.
        path: The file. `.json` holds everything, for `load_grouping` and `lecam apply`. `.csv` is
            a lookup table of one grouping. `.sql` is a SELECT from the table `data`.
    """
    fitted = grouping._grouper() if hasattr(grouping, "_grouper") else grouping
    suffix = suffix_of(path)
    if not isinstance(fitted, Grouping | Grouper):
        kind = type(grouping).__name__
        raise InputError(f"grouping must be a Grouping or a fitted FeatureGrouper; got a {kind}.")
    if suffix == ".csv" and isinstance(fitted, Grouping):
        write_csv(path, *_lookup_table(fitted))
        return
    if suffix == ".json":
        record = _map_record(fitted) if isinstance(fitted, Grouping) else _grouper_record(fitted)
        text = json.dumps(
            {"format": FORMAT, **record}, indent=1, ensure_ascii=False, allow_nan=False
        )
    elif suffix == ".sql":
        text = _map_sql(fitted) if isinstance(fitted, Grouping) else fitted.to_sql(SQL_TABLE)
    else:
        raise InputError(
            f"Cannot write a grouping to {path}. End its name with .json for the whole map, .sql "
            "for a query or, for one column, .csv for a lookup table."
        )
    with atomic_path(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8", newline="")


def _lookup_table(grouping: Grouping) -> tuple[list[str], list[list[Any]]]:
    header = [CROSS.join(grouping.columns or ["category"]), "group"]
    groups = grouping.groups.tolist()
    added: list[Any] = [[]] * len(groups)
    if grouping.encoder is not None:
        header += [f"group_{z}" for z in range(grouping.encoder.shape[1])]
        added = grouping.encoder.tolist()
    elif grouping.edges is not None:
        header += RANGES
        ends, special = [-math.inf, *grouping.edges.tolist(), math.inf], grouping.special
        pairs = zip(grouping.x_labels or range(len(groups)), groups, strict=True)
        added = [["", ""] if name in special else ends[z : z + 2] for name, z in pairs]
    rows = zip(category_names(grouping), groups, added, strict=True)
    return header, [[name, group, *more] for name, group, more in rows]


def _map_sql(grouping: Grouping) -> str:
    if not grouping.columns and any(isinstance(name, tuple) for name in grouping.x_labels or ()):
        raise InputError("SQL needs the names of the crossed columns. Name them before fitting.")
    cells = [f"t.{identifier(name)}" for name in grouping.columns or ["category"]]
    numbers = list(map(str, range(len(grouping.masses))))
    return select_sql(SQL_TABLE, [("group", group_sql(grouping, cells, numbers))])


def _listed(values: Array | None) -> Any:
    return None if values is None else np.nan_to_num(values).tolist()


def _fields(grouping: Grouping) -> dict[str, Any]:
    """What both versions store of a grouping, apart from its categories."""
    labels = grouping.y_labels or range(grouping.posteriors.shape[1])
    optional = {"means": _listed(grouping.means), "total": grouping.total}
    if grouping.edges is None and grouping.in_order is not None:
        optional["unordered"] = np.flatnonzero(~grouping.in_order).tolist()
    return {
        "columns": grouping.columns,
        "labels": [clean(label) for label in labels],
        "smoothing": grouping.smoothing,
        "fallback": int(grouping.fallback),
        **{key: _listed(getattr(grouping, key)) for key in ("masses", "posteriors", "edges")},
        **{key: value for key, value in optional.items() if value is not None},
        "encoder": _listed(grouping.encoder),
    }


def _map_record(grouping: Grouping) -> dict[str, Any]:
    groups = dict(zip(category_names(grouping), grouping.groups.tolist(), strict=True))
    record = {"version": ONE_MAP, **_fields(grouping), "groups": groups}
    names = grouping.x_labels or [0]
    parts = [p for n in names for p in (n if isinstance(n, tuple) else [n]) if p is not None]
    only_text = not grouping.untyped and all(map(is_text, parts))
    if only_text and any(value_of(part) is not None for part in parts):
        record["text"] = True  # or else "7" would be read back as the number
    return record


def _grouper_record(grouper: Grouper) -> dict[str, Any]:
    outputs = []
    for sources, grouping, names, values in grouper.outputs:
        categories = grouping.x_labels or range(len(grouping.groups))
        output = {"sources": list(map(int, sources)), "names": names, "values": _typed(values)}
        listed = {"categories": _typed(tuple(categories)), "groups": grouping.groups.tolist()}
        outputs.append({**output, **_fields(grouping), **listed, "text": not grouping.untyped})
    return {
        "version": GROUPER,
        "columns": grouper.columns,
        "named": grouper.named,
        "output": grouper.output,
        "outputs": outputs,
    }


def _typed(value: Any) -> Any:
    """A value in JSON that keeps its type. One of any other type is kept as its spelling."""
    value = value.tolist() if isinstance(value, np.ndarray | np.number | np.bool_) else value
    if isinstance(value, tuple | list):
        return list(map(_typed, value))
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    tags = (tag for tag, (kind, _) in _TAGS.items() if isinstance(value, kind))
    return next(({tag: str(value)} for tag in tags), str(clean(value)))


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        ((tag, text),) = value.items()
        return _TAGS[tag][1](text)
    return tuple(map(_restored, value)) if isinstance(value, list) else value


def read_json(path: PathLike) -> Any:
    """The contents of a JSON file."""
    data = existing_file(path).read_bytes()
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def load_grouping(path: PathLike) -> Any:
    """Read the JSON file that `save_grouping` or `lecam features --out` wrote.

    Returns:
        A `Grouping`, or for a whole grouper a `Grouper`, which can `transform`. A lone grouping's
        categories and labels come back as text; `assign` still finds the number 7 under "7".
    """
    record = read_json(path)
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{path} is not a stored grouping. Write one with --out MAP.json.")
    if record.get("version") not in (ONE_MAP, GROUPER):
        raise InputError(
            f"{path} has format version {record.get('version')!r}, and this lecam reads versions "
            f"{ONE_MAP} and {GROUPER}. Upgrade lecam, or learn the map again."
        )
    try:
        if record["version"] == GROUPER:
            return _read_grouper(record)
        return _read_grouping(record, tuple(record["groups"]), list(record["groups"].values()))
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}. Write it again.") from None
    except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _read_grouper(record: dict[str, Any]) -> Grouper:
    columns, outputs = tuple(map(str, record["columns"])), []
    for part in record["outputs"]:
        categories, sources = _restored(part["categories"]), tuple(part["sources"])
        grouping = _read_grouping(part, categories, part["groups"])
        names, values = tuple(map(str, part["names"])), _restored(part["values"])
        if not sources or not all(type(j) is int and 0 <= j < len(columns) for j in sources):
            raise ValueError(f"{list(sources)} are not among its {len(columns)} columns.")
        values = None if values is None else np.array(values, dtype=float)
        shape = (len(grouping.masses), 1) if values is None else values.shape
        if shape != (len(grouping.masses), len(names)):
            raise ValueError("its values must have a row per group and a column per name.")
        outputs.append(Output(sources, grouping, names, values))
    if not outputs:
        raise ValueError("it has no outputs.")
    return Grouper(columns, bool(record["named"]), tuple(outputs), str(record["output"]))


def _read_grouping(
    record: dict[str, Any], categories: tuple[Any, ...], groups: list[int]
) -> Grouping:
    as_channel(record["posteriors"], "posteriors")
    posteriors = np.array(record["posteriors"], dtype=float)
    masses, count = as_weights(record["masses"], "masses", 1).values, len(posteriors)
    for group in (record["fallback"], *groups):
        if type(group) is not int or not 0 <= group < count:
            raise ValueError(f"{group!r} is not one of its {count} groups, numbered from 0.")
    if (
        not 0 < len(groups) == len(categories)
        or (len(masses), len(record["labels"])) != posteriors.shape
    ):
        raise ValueError("its groups, masses, labels and posteriors do not fit together.")
    edges, encoder, columns = record["edges"], record["encoder"], record["columns"]
    if edges is not None:
        edges = np.array(edges, dtype=float)
        if edges.ndim != 1 or len(edges) >= count or not (edges > np.r_[-np.inf, edges][:-1]).all():
            raise ValueError("its edges must increase, and be fewer than its groups.")
    if encoder is not None:
        encoder = as_channel(encoder, "encoder").values
        if encoder.shape != (len(groups), count):
            raise ValueError("its encoder must have a row per category and a column per group.")
    means, total, unordered = map(record.get, ("means", "total", "unordered"))
    return Grouping(
        np.array(groups),
        record["fallback"],
        posteriors,
        masses,
        float(record["smoothing"]),
        edges=edges,
        encoder=encoder,
        columns=None if columns is None else tuple(map(str, columns)),
        x_labels=categories,
        y_labels=tuple(record["labels"]),
        means=None if means is None else np.array(means, dtype=float).reshape(count),
        total=None if total is None else float(total),
        untyped=not record.get("text"),
        in_order=None if unordered is None else ~np.isin(np.arange(len(groups)), unordered),
    )
