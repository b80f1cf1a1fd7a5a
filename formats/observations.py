"""Files with one row per observation. DuckDB counts them without holding them in memory."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError, warn
from ..core.files import PathLike
from ..core.limits import check_size
from .layout import TOTAL, note_titles
from .options import FileOptions
from .sources import Source, literal, open_source, suffix_of
from .spelling import GROUPED, choose_decimal, clean, natural_order

MISSING_LABEL = "(missing)"
CROSS = " | "
"""What joins the parts of a crossed category."""

_HEAD = 2000


class Records(NamedTuple):
    """Where a file's observations are."""

    names: list[str]
    places: list[int]
    """The position of each column that was asked for."""
    query: str
    """What to select the rows from."""
    head: list[list[str]]


def find_records(source: Source, wanted: Sequence[str], options: FileOptions) -> Records:
    """Find the header, and in it the columns wanted, by name or by number from 1."""
    wanted = [clean(name) for name in wanted]
    if source.names is not None:
        places = [_place(name, source.names, source) for name in wanted]
        return Records(source.names, places, "unnumbered", [])
    rows = source.rows(_HEAD + options.skip)[options.skip :]
    if not rows:
        raise InputError(f"{source.path} is empty: it has no rows to read.")
    cells = [row for _, row in rows]
    by_name = {name.casefold() for name in wanted if not name.isdecimal()}
    header = False if suffix_of(source.path) == ".npy" else options.header
    if header is None and not by_name:
        raise InputError(
            f"{source.path}: columns are given by number, so say what its first row "
            f"({', '.join(cells[0][:4])}) is: --header for names, or --no-header for data."
        )
    if header is False:
        usual = np.median([sum(map(bool, row)) for row in cells])
        top = start = next(i for i, row in enumerate(cells) if 2 * sum(map(bool, row)) >= usual)
        names = [str(i + 1) for i in range(len(source.types))]
    else:
        fit = [(len(by_name & {c.casefold() for c in row}), sum(map(bool, row))) for row in cells]
        most = max(found for found, _ in fit[:50])
        widest = max(filled for found, filled in fit[:50] if found == most)
        top = next(i for i, (n, filled) in enumerate(fit) if n == most and 2 * filled > widest)
        start, names = top + 1, cells[top]
    places = [_place(name, names, source) for name in wanted]
    note_titles(cells[:top], source.path)
    # An unquoted separator pushes the rest of its row along, past the last named column.
    named = max(i for i, name in enumerate(names) if name)
    beyond = [i for i in range(named + 1, len(names)) if i not in places]
    if beyond and start < len(rows):
        spill = f"concat({', '.join(map(source.text, beyond))}) <> '' AND line >= {rows[start][0]}"
        source.faults[spill] = (
            "has a cell beyond the header. Name its column, or put quotation marks around text "
            f"that holds {source.sep!r}."
        )
    source.check_rows()
    if start == len(rows):
        raise InputError(f"{source.path} has a header and no rows under it.")
    joined = ", ".join(f"c{i}" for i in range(len(names)))
    filled = rf"regexp_matches(concat({joined}), '[^\s\xa0]')"
    if len(names) == 1:
        filled = "true"  # a lone empty cell is a missing category, not a blank row
    query = f"(FROM cells WHERE line >= {rows[start][0]} AND {filled})"
    if options.skip_footer:
        last = f"SELECT line FROM {query} ORDER BY line DESC LIMIT 1 OFFSET {options.skip_footer}"
        query = f"(FROM {query} WHERE line <= ({last}))"
    return Records(names, places, query, cells[start:])


def _place(name: str, names: list[str], source: Source) -> int:
    exact = [i for i, other in enumerate(names) if other == name]
    found = exact or [i for i, other in enumerate(names) if other.casefold() == name.casefold()]
    if len(found) > 1:
        numbers = " and ".join(str(i + 1) for i in found)
        raise InputError(f"{source.path}: columns {numbers} are named {name!r}. Give a number.")
    if found:
        return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    if close := difflib.get_close_matches(name, names, 1):
        remedy = f"Did you mean {close[0]!r}?"
    elif len(names) == 1:
        remedy = "Name what separates its columns, as in --sep ';' or --sep space."
    else:
        remedy = "If the file has no header, give --no-header and number the columns from 1."
    listed = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
    raise InputError(f"{source.path} has no column {name!r}; it has {listed}. {remedy}")


def category_sql(source: Source, places: Sequence[int]) -> str:
    """SQL for the category of a row. Escapes keep different crossings apart."""
    parts = [source.text(place) for place in places]
    if len(parts) == 1:
        return parts[0]
    escaped = (rf"replace(replace({part}, '\', '\\'), '|', '\|')" for part in parts)
    return f"concat_ws({literal(CROSS)}, {', '.join(escaped)})"


def _weight_sql(source: Source, records: Records, options: FileOptions) -> str:
    place = records.places[-1]
    if source.types[place] != "VARCHAR":
        return f"try_cast(c{place} AS DOUBLE)"
    sample = {row[place]: None for row in records.head}
    decimal = options.decimal or choose_decimal(sample, source.sep, source.path)
    text = source.text(place)
    pattern = GROUPED[decimal].replace(r"\u202f\u2019", "\u202f\u2019")
    digits = (
        f"CASE WHEN regexp_full_match({text}, {literal(pattern)}) "
        f"THEN regexp_replace({text}, '[^0-9+{decimal}-]', '', 'g') "
        f"WHEN {text} = '' AND {options.blank_is_zero} THEN '0' ELSE {text} END"
    )
    if decimal == ",":
        digits = f"translate({digits}, ',.', '.?')"
    return f"try_cast({digits} AS DOUBLE)"


def count_observations(
    path: PathLike, x: Sequence[str], y: str, weight: str | None, options: FileOptions
) -> pd.DataFrame:
    """The table of the crossed columns `x` against `y`, with both axes in natural order."""
    with open_source(path, options, small=False) as source:
        records = find_records(source, [*x, y, *([] if weight is None else [weight])], options)
        places, label = records.places[: len(x)], records.places[len(x)]
        if label in places:
            raise InputError(f"--x and --y both name {y!r}. The label must be another column.")
        mass, fault, total = "1", "NULL", "false"
        if weight is not None:
            mass = _weight_sql(source, records, options)
            valid = f"coalesce(isfinite({mass}) AND {mass} >= 0, false)"
            cell = source.text(records.places[-1])
            found = f"CASE WHEN {cell} = '' THEN 'empty' ELSE concat(chr(39), {cell}, chr(39)) END"
            if source.names is None:
                found = f"concat({found}, ' (row ', line, ')')"
            fault = f"CASE WHEN NOT {valid} THEN {found} END"
        if source.names is None and options.totals != "keep":
            total = (
                f"CASE WHEN {source.text(label)} = '' OR {label} = 0 "
                f"THEN regexp_full_match({source.text(0)}, {literal(TOTAL)}, 'i') "
                f"AND ({label} > 0 OR {source.text(places[0])} = '') ELSE false END"
            )
        # Group on the raw cells first, so that names are cleaned once each.
        raw = ", ".join(f"c{place}" for place in dict.fromkeys([*places, label]))
        cells = source.db.sql(
            f"SELECT {category_sql(source, places)} AS x, {source.text(label)} AS y, * FROM ("
            f"SELECT {raw}, {total} AS total, count(*) AS n, sum({mass})::DOUBLE AS mass, "
            f"min({fault}) AS fault FROM {records.query} GROUP BY ALL)"
        ).select("x, y, total, n, mass, fault").df()  # fmt: skip
    names = [records.names[place] for place in places]
    cells = _screen(cells, path, names, records.names[label], options)
    rows, columns = (pd.Index(sorted(cells[axis].unique(), key=natural_order)) for axis in "xy")
    remedy = "Check that --y names a column with few values."
    check_size("The table of --x by --y", len(rows), len(columns), remedy=remedy)
    counts = np.zeros((len(rows), len(columns)))
    at = rows.get_indexer(cells["x"]), columns.get_indexer(cells["y"])
    np.add.at(counts, at, cells["mass"].to_numpy(float))
    table = pd.DataFrame(counts, rows, [name or MISSING_LABEL for name in columns])
    table.attrs["columns"] = names
    return table.rename_axis(index=CROSS.join(names), columns=records.names[label])


def _screen(
    cells: pd.DataFrame, path: PathLike, x: list[str], y: str, options: FileOptions
) -> pd.DataFrame:
    """Stop at, or speak of, the rows that are not plain observations."""
    if cells["total"].any() and options.totals is None:
        raise InputError(
            f"{path} has what looks like a totals row. Give --totals drop to leave it out, or "
            "--totals keep if it is data."
        )
    cells = cells[~cells["total"]]
    if cells.empty:
        raise InputError(f"{path} has a header and no rows under it.")
    if ((cells["x"] == CROSS.join(x)) & (cells["y"] == y)).any() and not y.isdecimal():
        raise InputError(f"{path} repeats its header among the rows. Delete the repeats.")
    for row in cells[cells["fault"].notna()].head(1).itertuples():
        raise InputError(
            f"{path}: a weight in a row with {row.x!r} and {row.y!r} is {row.fault}. Weights are "
            "finite numbers, 0 or more; see --decimal and --blank-is-zero."
        )
    if unlabelled := int(cells["n"][cells["y"] == ""].sum()):
        fate = f"They count as the label {MISSING_LABEL}."
        warn(f"{path}: {y!r} is empty in {unlabelled:,} of the rows. {fate}", UserWarning)
    return cells
