"""Copying a data file with a stored map's groups added. The rows never leave DuckDB."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..core.arrays import Array
from ..core.errors import InputError, warn
from ..core.files import FORMULA, SIGNED, PathLike, atomic_path, original_cell
from .categories import spell
from .grouper import Grouper
from .grouping import Grouping
from .lookup import Lookup, look_up
from .observations import Records, find_records
from .options import FileOptions
from .sources import PARQUET, Source, open_source, suffix_of
from .spelling import Typed, choose_decimal, parse_number
from .sql import identifier, literal


class _Job(NamedTuple):
    """One map, the positions of its columns among those wanted, and the columns that it adds."""

    stored: Grouping | Lookup
    sources: Sequence[int]
    names: list[str]
    values: Array | None = None


def apply_map(
    stored: Grouping | Grouper | Lookup,
    data: PathLike,
    out: PathLike | None,
    x: Sequence[str] | None,
    name: str,
    posteriors: bool,
    options: FileOptions,
) -> dict[str, int]:
    """Copy a file's rows with their groups, in order, to `out` or standard output. Count them."""
    wanted, jobs = _plan(stored, x, name)
    with open_source(data, options, small=False) as source:
        records = find_records(source, wanted, options)
        header, cells, joins, misses = _header(source, records), [], "", []
        for j, job in enumerate(jobs):
            texts = [source.text(records.places[i]) for i in job.sources]
            keys, categories = _distinct(source, records, job, options)
            if keys.empty and source.names is None:
                raise InputError(f"{data} has a header and no rows under it.")
            added, unseen = _new_columns(job, categories, posteriors)
            for i, column in enumerate(added):
                if column.casefold() in (other.strip().casefold() for other in header):
                    raise InputError(
                        f"{data} already has a column {column!r}. Give another --name."
                    )
                header.append(column)
                cells.append(f"map{j}.a{i}")
                keys[f"a{i}"] = added[column]
            source.db.register(f"map{j}", keys.assign(unseen=unseen))
            matches = (f"{text} = map{j}.k{i}::VARCHAR" for i, text in enumerate(texts))
            joins += f" LEFT JOIN map{j} ON {' AND '.join(matches)}"
            misses.append((keys["n"], unseen, categories))
        copy = "c{}" if source.names else "nullif(c{}::VARCHAR, '')"
        cells = [*map(copy.format, range(len(source.types))), *cells]
        _write(source, cells, f"FROM {records.query} source{joins}", header, out)
        total, absent = int(keys["n"].sum()), int(keys["n"][unseen].sum())
        if len(jobs) > 1:
            either = " OR ".join(f"map{j}.unseen" for j in range(len(jobs)))
            query = f"SELECT count(*) FROM {records.query} source{joins} WHERE {either}"
            absent = source.db.execute(query).fetchall()[0][0]
    if total and (blank := keys["last"].max() - keys["first"].min() + 1 - total):
        warn(f"{data}: left out {blank:,} of the rows, in which every cell is empty.", UserWarning)
    for job, (counts, unseen, categories) in zip(jobs, misses, strict=True):
        if unseen.any():
            fate = "Their group is left empty: only a .json map has a fallback."
            if isinstance(job.stored, Grouping):
                fate = f"They join the fallback group, {job.stored.fallback}."
            example = min(spell(categories[i]) for i in unseen.nonzero()[0])
            where = f" for {job.names[0]!r}" if len(jobs) > 1 else ""
            fault = (
                f"{counts[unseen].sum():,} of {total:,} rows have a category that the map{where}"
            )
            warn(f"{fault} has not seen, such as {example!r}. {fate}", UserWarning)
    kinds = sum(int(unseen.sum()) for _, unseen, _ in misses)
    return {"rows": total, "unseen_rows": absent, "unseen_categories": kinds}


def _plan(
    stored: Grouping | Grouper | Lookup, x: Sequence[str] | None, name: str
) -> tuple[Sequence[str], list[_Job]]:
    """The columns to read, and the maps to apply to them."""
    own = (stored.grouping if isinstance(stored, Lookup) else stored).columns
    wanted = x or (None if isinstance(stored, Grouper) and not stored.named else own)
    if not wanted:
        raise InputError("The map does not name its columns. Give each with --x.")
    if not name.strip() or "" in (x or ()):
        raise InputError(f"{'--x' if name.strip() else '--name'} is empty. Give a column's name.")
    if own and len(wanted) != len(own):
        raise InputError(
            f"The map was learnt on {', '.join(map(repr, own))}. Give --x once for each."
        )
    if not isinstance(stored, Grouper):
        return wanted, [_Job(stored, range(len(wanted)), [name])]
    return wanted, [
        _Job(o.grouping, o.sources, stored._added(o, name), o.values) for o in stored.outputs
    ]


def _header(source: Source, records: Records) -> list[str]:
    """The columns' names as the file has them."""
    if records.header is None:
        return list(source.names or records.names)
    cells = ", ".join(f"coalesce(c{i}::VARCHAR, '')" for i in range(len(source.types)))
    query = f"SELECT {cells} FROM {source.cells} WHERE line = {records.header} LIMIT 1"
    return list(source.db.execute(query).fetchall()[0])


def _distinct(
    source: Source, records: Records, job: _Job, options: FileOptions
) -> tuple[pd.DataFrame, list[Any]]:
    """The distinct cells k0, k1, ... with their counts n, and the category that each stands for."""
    places = list(enumerate(records.places[i] for i in job.sources))
    fields = (f"{source.text(p)} AS k{i}, bool_or({source.is_typed(p)}) AS b{i}" for i, p in places)
    counts = "count(*) AS n, min(line) AS first, max(line) AS last"
    query = f"SELECT {', '.join(fields)}, {counts} FROM {records.query} GROUP BY ALL"
    keys, columns = source.db.execute(query).df(), []
    for i, _ in places:
        pairs = zip(keys[f"k{i}"].tolist(), keys[f"b{i}"].tolist(), strict=True)
        columns.append([Typed(text) if typed else text for text, typed in pairs])
    grouping = job.stored.grouping if isinstance(job.stored, Lookup) else job.stored
    if grouping.edges is not None:
        decimal = options.decimal or choose_decimal(columns[0], source.sep, source.path)
        numbers = (parse_number(cell, decimal) for cell in columns[0])
        columns[0] = [c if n is None else n for c, n in zip(columns[0], numbers, strict=True)]
    categories = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    # A file that lecam wrote has an apostrophe before what a spreadsheet would run.
    escaped = [i for i, c in enumerate(categories) if "'" in str(c)]
    unseen = look_up(job.stored, [categories[i] for i in escaped])[2] if escaped else []
    for i in (i for i, lacking in zip(escaped, unseen, strict=True) if lacking):
        parts = tuple(original_cell(column[i]) for column in columns)
        categories[i] = parts if len(parts) > 1 else parts[0]
    return keys, categories


def _new_columns(job: _Job, categories: list[Any], posteriors: bool) -> tuple[dict[str, Any], Any]:
    stored, _, (name, *_), values = job
    groups, encoder, unseen = look_up(stored, categories)
    added: dict[str, Any] = {name: pd.Series(groups).convert_dtypes()}
    if values is not None:
        added = dict(zip(job.names, values[groups].T, strict=True))
    if encoder is not None:
        added |= {f"{name}_{z}": column for z, column in enumerate(encoder.T)}
    if posteriors:
        if isinstance(stored, Lookup):
            raise InputError("A lookup table holds no posteriors. Use the map's .json file.")
        if stored.means is not None:
            return added | {f"{name}_mean": stored.means[groups]}, unseen
        rows = stored.posteriors[groups] if encoder is None else encoder @ stored.posteriors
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
        names = (identifier(name or f"column{i}") for i, name in enumerate(header, 1))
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
