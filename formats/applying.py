"""Copying a data file with a stored map's groups added. The rows never leave DuckDB."""

import math
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import InputError, warn
from ..core.files import FORMULA, SIGNED, PathLike, atomic_path, original_cell
from .categories import precisions, spell
from .grouper import Grouper, Output, added_names
from .grouping import Grouping
from .lookup import Lookup, look_up
from .observations import Records, find_records, numbers_sql
from .options import FileOptions
from .scales import NUMBER, as_numbers
from .sources import PARQUET, Source, literal, open_source, suffix_of
from .spelling import Typed


class _Matched(NamedTuple):
    """A map's answer for each distinct key in a file."""

    keys: pd.DataFrame
    """The keys k0, k1, ..., with their number of rows `n`, and the `first` and `last` of those."""
    categories: list[Any]
    added: dict[str, Any]
    unseen: Array


def apply_map(
    stored: Grouping | Grouper,
    data: PathLike,
    out: PathLike | None,
    x: Sequence[str] | None,
    name: str | None,
    posteriors: bool,
    options: FileOptions,
) -> dict[str, int]:
    """Copy a file's rows with their groups, in order, to `out` or standard output. Count them."""
    wanted, outputs = _plan(stored, x, name)
    with open_source(data, options, small=False) as source:
        records = find_records(source, wanted, options)
        copy = "c{}" if source.names else "nullif(c{}::VARCHAR, '')"
        header, cells = _header(source, records), list(map(copy.format, range(len(source.types))))
        rows, joins, matches = records.query, "", []
        for j, output in enumerate(outputs):
            places, number = [records.places[i] for i in output.sources], f"n{j}"
            numbers = _numbers(source, places[0], records.query, output.grouping, options)
            rows = f"(SELECT *, {numbers} AS {number} FROM {rows})"
            key = _key(source, places, number, output.grouping)
            keys, categories = _distinct(source, rows, places, key, number)
            _unescape(categories, output)
            matches.append(
                match := _Matched(keys, categories, *_add(output, categories, posteriors))
            )
            for column in match.added:
                if column.casefold() in (other.strip().casefold() for other in header):
                    remedy = "Give another --name."
                    raise InputError(f"{data} already has a column {column!r}. {remedy}")
                header.append(column)
            added = {f"a{i}": column for i, column in enumerate(match.added.values())}
            cells += [f"map{j}.{alias}" for alias in added]
            source.db.register(f"map{j}", keys.assign(**added, unseen=match.unseen))
            same = (f"{k} IS NOT DISTINCT FROM map{j}.k{i}::VARCHAR" for i, k in enumerate(key))
            joins += f" LEFT JOIN map{j} ON {' AND '.join(same)}"
        rows = f"FROM {rows} source{joins}"
        _write(source, cells, rows, header, out)
        total, absent = int(keys["n"].sum()), sum(m.keys["n"][m.unseen].sum() for m in matches)
        if sum(match.unseen.any() for match in matches) > 1:  # a row may be unseen by several
            either = " OR ".join(f"map{j}.unseen" for j in range(len(outputs)))
            absent = source.db.execute(f"SELECT count(*) {rows} WHERE {either}").fetchall()[0][0]
    if total and (blank := keys["last"].max() - keys["first"].min() + 1 - total):
        warn(f"{data}: left out {blank:,} of the rows, in which every cell is empty.", UserWarning)
    for output, match in zip(outputs, matches, strict=True):
        _warn_of_unseen(
            output, match, f"the map for {output.names[0]!r}" if len(outputs) > 1 else "the map"
        )
    kinds = sum(int(match.unseen.sum()) for match in matches)
    return {"rows": total, "unseen_rows": int(absent), "unseen_categories": kinds}


def _warn_of_unseen(output: Output, match: _Matched, which: str) -> None:
    if match.unseen.any():
        fate = f"They join the fallback group, {output.grouping.fallback}."
        if output.unseen is not None:
            fate = "They get the value for no evidence."
        if isinstance(output.grouping, Lookup):
            fate = "Their group is left empty: only a .json map has a fallback."
        counts = match.keys["n"]
        example = min(spell(match.categories[i]) for i in match.unseen.nonzero()[0])
        absent, total = counts[match.unseen].sum(), counts.sum()
        warn(
            f"{absent:,} of {total:,} rows ({100 * absent / total:.3g}%) have a category that "
            f"{which} has not seen, such as {example!r}. {fate}",
            UserWarning,
        )


def _plan(
    stored: Grouping | Grouper, x: Sequence[str] | None, name: str | None
) -> tuple[Sequence[str], list[Output]]:
    """The columns to read, and the maps to apply to them."""
    own = stored.columns
    wanted = x or (None if isinstance(stored, Grouper) and not stored.named else own)
    if not wanted:
        raise InputError("The map does not name its columns. Give each with --x.")
    for flag, given in (("--name", name), *(("--x", column) for column in x or ())):
        if given is not None and not given.strip():
            raise InputError(f"{flag} is empty. Give a column's name.")
    if own and len(wanted) != len(own):
        raise InputError(
            f"The map was learnt on {', '.join(map(repr, own))}. Give --x once for each."
        )
    if not isinstance(stored, Grouper):
        return wanted, [Output(tuple(range(len(wanted))), stored, (name or "group",))]
    pairs = zip(stored.outputs, added_names(stored, name), strict=True)
    return wanted, [output._replace(names=tuple(names)) for output, names in pairs]


def _header(source: Source, records: Records) -> list[str]:
    """The columns' names as the file has them."""
    if records.header is None:
        return list(source.names or records.names)
    cells = ", ".join(f"coalesce(c{i}::VARCHAR, '')" for i in range(len(source.types)))
    query = f"SELECT {cells} FROM {source.cells} WHERE line = {records.header} LIMIT 1"
    header = list(source.db.execute(query).fetchall()[0])
    return ["", *header[:-1]] if records.names[-1] and not header[-1] else header  # R's short one


def _numbers(
    source: Source, place: int, rows: str, grouping: Grouping, options: FileOptions
) -> str:
    """SQL for the number that a map of intervals reads in a cell, or else NULL."""
    if grouping.edges is None or grouping.scale != NUMBER:
        return "NULL::DOUBLE"
    if source.types[place] == "FLOAT" and grouping.untyped:  # the map spells it as files do
        return f"nullif(c{place}::VARCHAR::DOUBLE, 'nan')"
    return f"nullif({numbers_sql(source, place, rows, options)}, 'nan')"


def _key(source: Source, places: list[int], number: str, grouping: Grouping) -> list[str]:
    """SQL for texts that agree only in rows of one group.

    They are the cells, as a frame would hold them. The numbers in one interval share a key, since
    measurements seldom repeat.
    """
    key = []
    for place in places:
        is_text = source.types[place] in ("VARCHAR", "CELL")
        cell = f"c{place}" if is_text else source.text(place)
        # Only Parquet tells empty text from a missing value.
        key.append(cell if is_text and source.names else f"nullif({cell}, '')")
    if grouping.edges is None or grouping.scale != NUMBER:
        return key
    codes = [same for n in as_numbers(list(grouping.special)).tolist() for same in precisions(n)]
    tests = [f"= '{code!r}'" for code in codes] + [f"< '{e!r}'" for e in grouping.edges.tolist()]
    whens = (f"WHEN {number} {test} THEN '{i}'" for i, test in enumerate([*tests, "IS NOT NULL"]))
    return [f"CASE WHEN {number} IS NULL THEN {key[0]} END", f"CASE {' '.join(whens)} END"]


def _distinct(
    source: Source, rows: str, places: list[int], key: list[str], number: str
) -> tuple[pd.DataFrame, list[Any]]:
    """The `keys` of `_Matched`, and a category that stands for each."""
    fields = [f"{part} AS k{i}" for i, part in enumerate(key)]
    fields += [f"bool_or({source.is_typed(place)}) AS typed{i}" for i, place in enumerate(places)]
    totals = f"min({number}) AS number, count(*) AS n, min(line) AS first, max(line) AS last"
    keys = source.db.execute(f"SELECT {', '.join(fields)}, {totals} FROM {rows} GROUP BY ALL").df()
    if keys.empty and source.names is None:
        raise InputError(f"{source.path} has a header and no rows under it.")
    columns = []
    for i in range(len(places)):
        cells = zip(keys[f"k{i}"].to_numpy(object, na_value=None), keys[f"typed{i}"], strict=True)
        columns.append([Typed(cell) if cell and typed else cell for cell, typed in cells])
    if len(columns) > 1:
        return keys, list(zip(*columns, strict=True))
    pairs = zip(columns[0], keys["number"].tolist(), strict=True)
    return keys, [cell if math.isnan(value) else value for cell, value in pairs]


def _unescape(categories: list[Any], output: Output) -> None:
    """Drop the apostrophe before a formula, unless the map knows the cell with it."""
    marked = np.flatnonzero(["'" in spell(category) for category in categories])
    for i in marked[look_up(output.grouping, [categories[i] for i in marked]).unseen]:
        parts = categories[i] if len(output.sources) > 1 else [categories[i]]
        parts = tuple(part and original_cell(part) for part in parts)
        categories[i] = parts if len(parts) > 1 else parts[0]


def _add(output: Output, categories: list[Any], posteriors: bool) -> tuple[dict[str, Any], Array]:
    """The new columns for these categories, and which of them the map lacks."""
    stored, name = output.grouping, output.names[0]
    groups, encoder, unseen = look_up(stored, categories)
    added: dict[str, Any] = {name: pd.Series(groups).convert_dtypes()}
    if output.values is not None:
        added = dict(zip(output.names, output.emit(np.where(unseen, -1, groups)).T, strict=True))
    if encoder is not None:
        added |= {f"{name}_{z}": column for z, column in enumerate(encoder.T)}
    if posteriors:
        if isinstance(stored, Lookup):
            raise InputError("A lookup table holds no posteriors. Use the map's .json file.")
        forecasts = stored.posteriors if stored.means is None else stored.means[:, None]
        rows = forecasts[groups] if encoder is None else encoder @ forecasts
        if stored.prior is not None:
            rows[unseen] = stored.prior
        if stored.means is not None:
            return added | {f"{name}_mean": rows[:, 0]}, unseen
        labels = stored.y_labels or range(rows.shape[1])
        added |= {f"{name}_p_{y}": column for y, column in zip(labels, rows.T, strict=True)}
    return added, unseen


def _write(source: Source, cells: list[str], rows: str, header: list[str], out: Any) -> None:
    suffix = suffix_of(out or "")
    if suffix in PARQUET:
        if len(set(map(str.casefold, header))) < len(set(header)):
            raise InputError(
                f"Cannot write {out}: DuckDB would rename columns that differ only in case. "
                "Write a .csv file, or rename one."
            )
        names = (literal(name or f"column{i}", '"') for i, name in enumerate(header, 1))
        named = ", ".join(f"{cell} AS {name}" for cell, name in zip(cells, names, strict=True))
        query, form = f"SELECT {named} {rows} ORDER BY source.line", "FORMAT parquet"
    else:
        texts = ", ".join(f"{cell}::VARCHAR" for cell in cells)
        top = f"SELECT 0, {', '.join(map(literal, header))}"
        table = f"{top} UNION ALL SELECT line, {texts} {rows}"
        aliases = [f"v{i}" for i in range(len(cells))]
        safe = ", ".join(map(_escaped, aliases))
        query = f"SELECT {safe} FROM ({table}) copied(line, {', '.join(aliases)}) ORDER BY line"
        form = f"FORMAT csv, HEADER false, DELIMITER {literal(chr(9) if suffix == '.tsv' else ',')}"
    with tempfile.TemporaryDirectory(prefix="lecam-") as folder:
        target = Path(folder, "rows.csv") if out is None else out
        with atomic_path(target) as scratch:
            source.db.execute(f"COPY ({query}) TO {literal(scratch)} ({form}, USE_TMP_FILE false)")
        if out is None:
            with target.open(encoding="utf-8", newline="") as file:
                shutil.copyfileobj(file, sys.stdout)


def _escaped(cell: str) -> str:
    """SQL for a cell that no spreadsheet will run. One that has its apostrophe gets no other."""
    risky = f"regexp_matches({cell}, {literal('^' + FORMULA)})"
    number = f"regexp_full_match({cell}, {literal(SIGNED)})"
    return f"CASE WHEN {risky} AND NOT {number} THEN chr(39) || {cell} ELSE nullif({cell}, '') END"
