"""Files with one row per observation. DuckDB counts them without holding them in memory."""

import difflib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError, warn
from ..core.files import PathLike
from ..core.limits import check_size
from .categories import CROSS, spell
from .layout import NAME_SEPARATOR, SETTLE_TOTALS, TOTAL, note_titles
from .options import FileOptions
from .sources import Rows, Source, literal, open_source, suffix_of
from .spelling import GROUPED, NO_NUMBER, choose_decimal, clean, natural_order

MISSING_LABEL = "(missing)"
_HEAD = 2000
_JUDGED_ROWS = 1_000_000
"""Whether a file is a table is judged on at most this many rows, to bound the memory."""


class Records(NamedTuple):
    """A file's column names, the places of those asked for, SQL for its rows, the header's row."""

    names: list[str]
    places: list[int]
    query: str
    header: int | None = None


def find_records(source: Source, wanted: Sequence[str], options: FileOptions) -> Records:
    """Find the header, and in it the columns wanted, by name or by number from 1."""
    wanted = [clean(name) for name in wanted]
    if source.names is not None:
        names = list(map(clean, source.names))
        places = [find_column(name, names, source.path) for name in wanted]
        return Records(names, places, source.cells)
    head = list(source.rows(_HEAD + options.skip).items())[options.skip :]
    if not head:
        raise InputError(f"{source.path} is empty: it has no rows to read.")
    lines, cells = map(list, zip(*head, strict=True))
    by_name = {name.casefold() for name in wanted if not name.isdecimal()}
    header = False if suffix_of(source.path) == ".npy" else options.header
    if header is None and not by_name:
        raise InputError(
            f"{source.path}: columns are given by number, so say what its first row "
            f"({', '.join(cells[0][:4])}) is: --header for names, or --no-header for data."
        )
    if header is False:
        widths = np.array([sum(map(bool, row)) for row in cells])
        top = start = int((2 * widths >= np.median(widths)).argmax())
        names = [str(i + 1) for i in range(len(source.types))]
    else:
        fit = [(len(by_name & {c.casefold() for c in row}), sum(map(bool, row))) for row in cells]
        most = max(found for found, _ in fit[:50])
        widest = max(filled for found, filled in fit[:50] if found == most)
        top = next(i for i, (n, filled) in enumerate(fit) if n == most and 2 * filled > widest)
        start, names = top + 1, cells[top]
        if _lacks_corner(names, cells[start:], source):
            names = ["", *names[:-1]]
    places = [find_column(name, names, source.path) for name in wanted]
    note_titles(cells[:top], source.path)
    lines.append(lines[-1] + 1)  # where the body of a file with only a header would start
    body, columns = f"line >= {lines[start]}", ", ".join(f"c{i}" for i in range(len(names)))
    # An unquoted separator pushes the rest of its row along, past the last named column.
    named = max(i for i, name in enumerate(names) if name)
    if beyond := [source.text(i) for i in range(named + 1, len(names)) if i not in places]:
        source.faults[f"concat({', '.join(beyond)}) <> '' AND {body}"] = (
            "has a cell beyond the header. Name its column, or put quotation marks around text "
            "that holds the separator."
        )
    if named and options.sep is None and not options.skip_footer:
        others = "".join(mark for mark in ",;\t|" if mark != source.sep)
        split = f"len(regexp_split_to_array(c0, '[{others}]')) > {named}"
        source.faults[f"CASE WHEN c1 IS NULL AND {body} THEN {split} END"] = (
            f"is not separated by {source.sep!r} as those above are. Mend it, or insist with --sep."
        )
    source.check_rows()
    filled = rf"regexp_matches(concat({columns}), '[^\s\xa0]')"
    # A lone empty cell is a missing category, not a blank row.
    query = f"(FROM {source.cells} WHERE {body} AND {filled if len(names) > 1 else 'true'})"
    if options.skip_footer:
        last = f"SELECT line FROM {query} ORDER BY line DESC LIMIT 1 OFFSET {options.skip_footer}"
        query = f"(FROM {query} WHERE line <= ({last}))"
    return Records(names, places, query, None if header is False else lines[top])


def _lacks_corner(header: list[str], body: Rows, source: Source) -> bool:
    """Whether rows have names that the header leaves out, as R's write.table does."""
    # An unquoted comma in every row would look the same, and so would a workbook's unnamed column.
    if (source.sep in ",;" and not source.quotes_text) or header[-1] or not all(header[:-1]):
        return False
    return len({row[0] for row in body}) == len(body) > 1 and all(row[-1] for row in body)


def find_column(name: str, names: list[str], path: PathLike) -> int:
    exact = [i for i, other in enumerate(names) if other == name]
    found = exact or [i for i, other in enumerate(names) if other.casefold() == name.casefold()]
    if len(found) > 1:
        numbers = " and ".join(str(i + 1) for i in found)
        raise InputError(f"{path}: columns {numbers} are named {name!r}. Give a number.")
    if found:
        return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    headless = "If the file has no header, give --no-header and number the columns from 1."
    remedy = NAME_SEPARATOR if len(names) == 1 else headless
    if close := difflib.get_close_matches(name, names, 1):
        remedy = f"Did you mean {close[0]!r}?"
    listed = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
    raise InputError(f"{path} has no column {name!r}; it has {listed}. {remedy}")


def numbers_sql(source: Source, place: int, rows: str, options: FileOptions) -> str:
    """SQL for a column as numbers, or NULL; the counterpart of `parse_number`."""
    typed, text, decimal = source.is_typed(place), source.text(place), options.decimal
    if decimal is None:  # one cell of every shape speaks for the whole file
        shape = f"translate(c{place}::VARCHAR, '023456789', '111111111'), {text}[1] = '0'"
        query = f"SELECT min({text}) FROM {rows} WHERE NOT {typed} GROUP BY {shape} LIMIT 10000"
        cells = [cell for (cell,) in source.db.execute(query).fetchall()]
        decimal = choose_decimal(cells, source.sep, source.path)
    number = f"rtrim({text}, '% \xa0\u202f')"
    digits = (
        f"CASE WHEN regexp_full_match({number}, {literal(GROUPED[decimal])}) "
        f"THEN regexp_replace({number}, '[^0-9+{decimal}-]', '', 'g') ELSE {number} END"
    )
    digits = digits if decimal == "." else f"translate({digits}, ',.', '.?')"
    plain = f"try_cast(c{place} AS DOUBLE)"
    return (
        f"CASE WHEN ({typed} OR {decimal == '.'}) AND {plain} IS NOT NULL THEN {plain} "
        f"WHEN {options.blank_is_zero} AND {text} = '' THEN 0 "
        f"ELSE try_cast({digits} AS DOUBLE) / if(ends_with({text}, '%'), 100, 1) END"
    )


def list_cells(
    path: PathLike,
    x: Sequence[str] | None,
    y: str,
    weight: str | None,
    options: FileOptions,
    numeric: bool = False,
) -> Iterator[pd.DataFrame]:
    """The cells of the crossed columns `x` against `y` or, for None, those of each other column.

    A cell has its `x`, its `y` as a Categorical or a number, the `mass` of its rows, the `squares`
    of their weights, and how many were `used`, having some weight. With weights, the attribute
    `repeats` counts the rows, cells, values and labels: of these columns, and of all in the file.
    """
    with open_source(path, options, small=False) as source:
        records = find_records(source, [y, *([weight] if weight else []), *(x or ())], options)
        label, *places = records.places
        if x is None and source.names is None:
            records = records._replace(query=source.cached(records.query))
        mass, fault, total = "1", "NULL", "false"
        if weight:
            mass = numbers_sql(source, places[0], records.query, options)
            cell = source.text(places.pop(0))
            found = f"if({cell} = '', 'empty', chr(39) || {cell} || chr(39)), ' (row ', line, ')'"
            fault = f"if(isfinite({mass}) AND {mass} >= 0, NULL, concat({found}))"
        if label in places:
            raise InputError(f"--y names {y!r}, which is also a feature. Give another column.")
        number = numbers_sql(source, label, records.query, options) if numeric else "NULL"
        others = [i for i, name in enumerate(records.names) if name and i not in records.places]
        choices = [places, [*places, *others]] if x else [others]
        repeats = [_repeats(source, records.query, own, label) for own in choices if weight and own]
        for crossed in [places] if x else [[i] for i in others]:
            if source.names is None and options.totals != "keep":
                total = (
                    f"CASE WHEN {source.text(label)} = '' OR {label} = 0 "
                    f"THEN regexp_full_match({source.text(0)}, {literal(TOTAL)}, 'i') "
                    f"AND ({label} > 0 OR {source.text(crossed[0])} = '') ELSE false END"
                )
            # Group on the raw cells first, so that names are cleaned once each.
            raw = ", ".join(f"c{place}" for place in dict.fromkeys([*crossed, label]))
            parts = ", ".join(f"{source.text(place)} AS x{i}" for i, place in enumerate(crossed))
            cells = source.db.execute(
                f"SELECT {parts}, {source.text(label)} AS y, * EXCLUDE ({raw}) FROM ("
                f"SELECT {raw}, {total} AS total, count(*) AS n, sum({mass})::DOUBLE AS mass, "
                f"sum(pow({mass}, 2)) AS squares, count(*) FILTER ({mass} > 0) AS used, "
                f"{number} AS number, min({fault}) AS fault FROM {records.query} GROUP BY ALL)"
            ).df()
            names = [records.names[place] for place in crossed]
            crossings = cells.iloc[:, : len(names)].itertuples(index=False, name=None)
            cells["x"] = cells["x0"] if len(names) == 1 else list(map(spell, crossings))
            if cells["total"].any() and options.totals is None:
                raise InputError(f"{path} has what looks like a totals row. {SETTLE_TOTALS}")
            _screen(cells := cells[~cells["total"]], path, names, records.names[label])
            if x and (empty := [n for i, n in enumerate(names) if (cells[f"x{i}"] == "").all()]):
                raise InputError(f"{path}: the column {empty[0]!r} is empty. Give another --x.")
            cells = _read_target(cells, path, records.names[label], numeric)
            cells.attrs.update(
                columns=names, label=records.names[label], sep=source.sep, repeats=repeats
            )
            yield cells


def _repeats(source: Source, rows: str, places: list[int], label: int) -> tuple[int, ...]:
    value = ", ".join(f"c{place}" for place in places)
    distinct = (
        f"count(DISTINCT hash({key}))" for key in (f"{value}, c{label}", value, f"c{label}")
    )
    query = f"SELECT count(*), {', '.join(distinct)} FROM (FROM {rows} LIMIT {_JUDGED_ROWS})"
    return source.db.execute(query).fetchall()[0]


def count_observations(
    path: PathLike, x: Sequence[str], y: str, weight: str | None, options: FileOptions
) -> pd.DataFrame:
    """The table of the crossed columns `x` against `y`."""
    (cells,) = list_cells(path, x, y, weight, options)
    names, labels = cells.attrs["columns"], cells["y"].cat
    # In pandas 2, `unique` would end each name at its first NUL.
    rows = pd.Index(sorted(set(cells["x"].tolist()), key=natural_order), name=CROSS.join(names))
    counts = np.zeros((len(rows), len(labels.categories)))
    np.add.at(counts, (rows.get_indexer(cells["x"]), labels.codes), cells["mass"].to_numpy(float))
    table = pd.DataFrame(counts, rows, labels.categories.rename(cells.attrs["label"]))
    table.attrs.update(columns=names, untyped=True, sep=cells.attrs["sep"], decimal=options.decimal)
    return table


def _screen(cells: pd.DataFrame, path: PathLike, x: list[str], y: str) -> None:
    """Stop at the rows that are not plain observations."""
    if cells.empty:
        raise InputError(f"{path} has a header and no rows under it.")
    if ((cells["x"] == CROSS.join(x)) & (cells["y"] == y)).any() and not y.isdecimal():
        raise InputError(f"{path} repeats its header among the rows. Delete the repeats.")
    for row in cells[cells["fault"].notna()].head(1).itertuples():
        raise InputError(
            f"{path}: a weight in a row with {row.x!r} and {row.y!r} is {row.fault}. Weights are "
            "finite numbers, 0 or more; see --decimal and --blank-is-zero."
        )


def _read_target(cells: pd.DataFrame, path: PathLike, y: str, numeric: bool) -> pd.DataFrame:
    missing = cells["y"].str.lower().isin(NO_NUMBER) if numeric else cells["y"] == ""
    if unlabelled := int(cells["n"][missing].sum()):
        fate = "They are left out." if numeric else f"They count as the label {MISSING_LABEL}."
        state = "has no number" if numeric else "is empty"
        warn(f"{path}: {y!r} {state} in {unlabelled:,} of the rows. {fate}", UserWarning)
    cells = cells[~missing] if numeric else cells
    if numeric:
        for cell in cells["y"][~np.isfinite(cells["number"])][:1] if len(cells) else [""]:
            raise InputError(f"{path}: {y!r} holds {cell!r}, not a finite number; see --decimal.")
        return cells.assign(y=cells["number"])
    labels = sorted(set(cells["y"].tolist()), key=natural_order)
    remedy = "Check that --y has few values. For a numeric target, give --loss squared."
    check_size("The table of --x by --y", cells["x"].nunique(), len(labels), remedy=remedy)
    return cells.assign(y=pd.Categorical(cells["y"], labels).rename_categories({"": MISSING_LABEL}))
