"""Maps on disk, by suffix: a versioned JSON file, a CSV lookup table, or SQL."""

import json
from typing import Any

from ..core.errors import InputError
from ..core.files import PathLike, atomic_path
from .grouper import Grouper
from .grouping import Grouping
from .lookup import lookup_from_json, read_lookup, write_lookup
from .records import GROUPER, from_record, to_record
from .sources import existing_file, suffix_of
from .upgrades import ONE_MAP

FORMAT = "lecam-grouping"
SQL_TABLE = "data"


def save_grouping(grouping: Any, path: PathLike, *, dialect: str | None = None) -> None:
    """Write a grouping or a whole fitted grouper, atomically.

    Args:
        grouping: A `Grouping`, a fitted `FeatureGrouper`, or what `load_grouping` returned.
        path: The file. `.json` holds everything, for `load_grouping` and `lecam apply`. `.csv` is
            a lookup table of one grouping. `.sql` is a SELECT from the table `data`.
        dialect: For `.sql`, the database, as in `FeatureGrouper.to_sql`.
    """
    fitted = grouping._grouper() if hasattr(grouping, "_grouper") else grouping
    suffix = suffix_of(path)
    if not isinstance(fitted, Grouping | Grouper):
        kind = type(grouping).__name__
        raise InputError(f"grouping must be a Grouping or a fitted FeatureGrouper; got a {kind}.")
    if dialect is not None and suffix != ".sql":
        raise InputError(f"A dialect is for a query, and {path} does not end in .sql.")
    if suffix == ".csv" and isinstance(fitted, Grouping):
        write_lookup(fitted, path)
        return
    if suffix == ".json":
        record = {"format": FORMAT, **to_record(fitted)}
        text = json.dumps(record, indent=1, ensure_ascii=False, allow_nan=False)
    elif suffix == ".sql":
        text = _as_sql(fitted, dialect)
    else:
        raise InputError(
            f"Cannot write a grouping to {path}. End its name with .json for the whole map, .sql "
            "for a query or, for one column, .csv for a lookup table."
        )
    with atomic_path(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8", newline="")


def _as_sql(grouping: Grouping | Grouper, dialect: str | None) -> str:
    from .dialects import Dialect
    from .sql import group_sql, select_sql

    if isinstance(grouping, Grouper):
        return grouping.to_sql(SQL_TABLE, dialect=dialect)
    if not grouping.columns and any(isinstance(name, tuple) for name in grouping._categories):
        raise InputError("SQL needs the names of the crossed columns. Name them before fitting.")
    columns, database = grouping.columns or ["category"], Dialect(dialect)
    group = group_sql(
        grouping, columns, [*range(len(grouping.masses)), grouping.fallback], database
    )
    return select_sql(SQL_TABLE, {"group": group}, database)


def load_grouping(path: PathLike) -> Any:
    """Read the JSON file that `save_grouping` or `lecam features --out` wrote.

    Returns:
        A `Grouping`, or for a whole grouper a `Grouper`, which can `transform`. A lone grouping's
        categories and labels come back as text; `assign` still finds the number 7 under "7".
    """
    return _stored_map(_read_json(path), path)


def read_map(path: PathLike) -> Grouping | Grouper:
    """A stored grouping or grouper, a JSON object from category to group, or a table of the two."""
    if suffix_of(path) != ".json":
        return read_lookup(path)
    record = _read_json(path)
    if isinstance(record, dict) and "format" not in record:
        return lookup_from_json(record, path)
    return _stored_map(record, path)


def _read_json(path: PathLike) -> Any:
    data = existing_file(path).read_bytes()
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def _stored_map(record: Any, path: PathLike) -> Grouping | Grouper:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{path} is not a stored grouping. Write one with --out MAP.json.")
    if record.get("version") not in (ONE_MAP, GROUPER):
        raise InputError(
            f"{path} has format version {record.get('version')!r}, and this lecam reads versions "
            f"{ONE_MAP} and {GROUPER}. Upgrade lecam, or learn the map again."
        )
    try:
        return from_record(record)
    except (ValueError, TypeError, ArithmeticError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
