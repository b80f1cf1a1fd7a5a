"""Using a stored map: looking categories up in it, and adding its groups to a data file."""

import csv
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError, warn
from ..core.files import PathLike, atomic_path
from .grouping import Grouping, find_rows
from .layout import Rows, note_titles, without_titles
from .observations import CROSS, category_sql, find_records
from .options import FileOptions
from .sources import PARQUET, Source, literal, open_source, read_grid, suffix_of
from .spelling import any_number, clean
from .storage import load_grouping, original_cell, read_json, spreadsheet_cell


class Lookup(NamedTuple):
    """A plain list of categories with a group each, or a row of group probabilities each."""

    columns: tuple[str, ...] | None
    categories: list[str]
    groups: list[str]
    encoder: Any = None


def read_map(path: PathLike) -> Grouping | Lookup:
    """A stored grouping, a JSON object from category to group, or a table of the two."""
    if suffix_of(path) == ".json":
        record = read_json(path)
        if not isinstance(record, dict) or "format" in record:
            return load_grouping(path)
        pairs = record["groups"] if isinstance(record.get("groups"), dict) else record
        header, rows = None, [[clean(name), clean(group)] for name, group in pairs.items()]
        if not rows or any(isinstance(group, list | dict) for group in pairs.values()):
            raise InputError(f"{path} must give one group for each category.")
    else:
        rows = read_grid(path, FileOptions()).rows
        header, rows = _split_lookup([list(map(original_cell, row)) for row in rows], path)
    places: dict[str, str] = {}
    for name, group, *_ in rows:
        if not group or places.setdefault(name, group) != group:
            raise InputError(f"{path} must give {name!r} exactly one group.")
    encoder = None
    if header and header[2:] == [f"group_{z}" for z in range(max(len(header) - 2, 1))]:
        encoder = np.array([list(map(any_number, row[2:])) for row in rows], dtype=float)
    columns = tuple(header[0].split(CROSS)) if header and header[0] else None
    return Lookup(columns, [row[0] for row in rows], [row[1] for row in rows], encoder)


def _split_lookup(rows: Rows, path: PathLike) -> tuple[list[str] | None, Rows]:
    """A lookup table's header, if it has one, and its rows."""
    titles, rows = without_titles(rows)
    if len(rows[0]) < 2 or len(rows) < 2:
        raise InputError(f"{path} must list a category and then its group on each row.")
    first, second = rows[0], rows[0][1]
    if len(first) > 2 and second.casefold() != "group":
        raise InputError(
            f"{path} has {len(first)} columns ({', '.join(first[:5])}), but a map has the category "
            "and then its group. Delete the others, or put them after a second column named "
            f"'group'. Crossed categories share one column, as in 'JFK{CROSS}LAX'."
        )
    note_titles(titles, path)
    # A first row whose group is a number, or is used again below, is no header.
    is_data = any_number(second) is not None or any(row[1] == second for row in rows[1:])
    return (None, rows) if is_data else (first, rows[1:])


def look_up(stored: Grouping | Lookup, categories: Sequence[Any]) -> tuple[Any, Any, Any]:
    """Each category's group, its row of a soft map's encoder, and whether the map lacks it.

    A `Lookup` has no fallback, and gives such a category the group None.
    """
    if isinstance(stored, Lookup):
        rows = find_rows(categories, stored.categories)
        unseen, names = rows < 0, stored.groups
        numbered = all(name.isdecimal() and name == str(int(name)) for name in names)
        groups = np.array([*(map(int, names) if numbered else names), None], dtype=object)[rows]
        default = np.nan
    else:
        rows, groups = stored.place(categories)
        unseen = groups < 0
        groups[unseen] = stored.fallback
        default = np.arange(len(stored.masses)) == stored.fallback
    if stored.encoder is None:
        return groups, None, unseen
    return groups, np.where(unseen[:, None], default, stored.encoder[rows]), unseen


def encoder_for(stored: Grouping | Lookup, categories: Sequence[Any], where: object) -> Any:
    """The map as an `encoder` for a table with these rows."""
    groups, encoder, unseen = look_up(stored, categories)
    if unseen.any():
        lacks = f"{where} lacks {unseen.sum():,} of the table's rows, such as "
        lacks += repr(categories[int(unseen.argmax())])
        if isinstance(stored, Lookup) or unseen.all():
            raise InputError(f"{lacks}. Give each row a group.")
        warn(f"{lacks}. They join its fallback group, {stored.fallback}.", UserWarning)
    return groups.tolist() if encoder is None else encoder


def apply_map(
    stored: Grouping | Lookup,
    data: PathLike,
    out: PathLike | None,
    x: Sequence[str] | None,
    name: str,
    posteriors: bool,
    options: FileOptions,
) -> dict[str, int]:
    """Copy a file's rows with their groups, in order, to `out` or standard output. Count them."""
    wanted = x or stored.columns
    if not wanted:
        raise InputError("The map does not name its column. Give it with --x.")
    if not name.strip():
        raise InputError("--name is empty. Give the new column a name.")
    if x and stored.columns and len(x) != len(stored.columns):
        names = ", ".join(map(repr, stored.columns))
        raise InputError(f"The map was learnt on {names}. Give --x once for each.")
    with open_source(data, options, small=False) as source:
        records = find_records(source, wanted, options)
        rows = records.query if source.names is None else "cells"
        key = category_sql(source, records.places)
        keys = source.db.sql(f"SELECT {key} AS key, count(*) AS n FROM {rows} GROUP BY 1").df()
        added, unseen = _new_columns(stored, keys["key"].tolist(), name, posteriors)
        for column in added:
            if column.casefold() in map(str.casefold, records.names):
                raise InputError(f"{data} already has a column {column!r}. Give another --name.")
        header = [*records.names, *added]
        lookup = pd.DataFrame({f"a{i}": cells for i, cells in enumerate(added.values())})
        source.db.register("lookup", lookup.assign(key=keys["key"].astype(object)))
        # Text loses the spaces that follow separators, and is otherwise copied as it is.
        cell = "c{}" if source.names else "trim(c{}, ' ')"
        old = [cell.format(i) for i in range(len(source.types))]
        tail = f"FROM {rows} LEFT JOIN lookup ON {key} = lookup.key::VARCHAR ORDER BY line"
        _write(source, [*old, *lookup.columns], tail, header, out)
    total, absent = int(keys["n"].sum()), int(keys["n"][unseen].sum())
    if absent:
        fate = "Their group is left empty: only a .json map has a fallback."
        if isinstance(stored, Grouping):
            fate = f"They join the fallback group, {stored.fallback}."
        fault = f"{absent:,} of {total:,} rows have a category that the map has not seen"
        warn(f"{fault}, such as {min(keys['key'][unseen])!r}. {fate}", UserWarning)
    return {"rows": total, "unseen_rows": absent, "unseen_categories": int(unseen.sum())}


def _new_columns(
    stored: Grouping | Lookup, categories: list[str], name: str, posteriors: bool
) -> tuple[dict[str, Any], Any]:
    groups, encoder, unseen = look_up(stored, categories)
    added = {name: pd.Series(groups).convert_dtypes()}
    if encoder is not None:
        added |= {f"{name}_{z}": column for z, column in enumerate(encoder.T)}
    if posteriors:
        if isinstance(stored, Lookup):
            raise InputError("A lookup table holds no posteriors. Use the map's .json file.")
        rows = stored.posteriors[groups] if encoder is None else encoder @ stored.posteriors
        labels = stored.y_labels or range(rows.shape[1])
        added |= {f"{name}_p_{y}": column for y, column in zip(labels, rows.T, strict=True)}
    return added, unseen


def _write(source: Source, cells: list[str], tail: str, header: list[str], out: Any) -> None:
    suffix = suffix_of(out or "")
    with ExitStack() as stack:
        scratch = None if out is None else stack.enter_context(atomic_path(out))
        if suffix in PARQUET:
            names = ((name or f"column{i}").replace('"', '""') for i, name in enumerate(header, 1))
            named = ", ".join(f'{cell} AS "{n}"' for cell, n in zip(cells, names, strict=True))
            target = f"{literal(scratch)} (FORMAT parquet, USE_TMP_FILE false)"
            source.db.execute(f"COPY (SELECT {named} {tail}) TO {target}")
            return
        file: Any = sys.stdout
        if scratch is not None:
            file = stack.enter_context(scratch.open("w", newline="", encoding="utf-8"))
        writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
        writer.writerow(map(spreadsheet_cell, header))
        result = source.db.execute(f"SELECT {', '.join(f'{c}::VARCHAR' for c in cells)} {tail}")
        while batch := result.fetchmany(10_000):
            writer.writerows(
                [spreadsheet_cell(c) if c and c[0] in "=+-@'\t\r" else c for c in row]
                for row in batch
            )
