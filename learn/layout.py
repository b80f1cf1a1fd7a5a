"""Finding the table among a file's cells: titles, the header, row names and totals."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError, warn
from ..core.inputs import ROUNDING, Labelled
from .sources import FileOptions
from .spelling import any_number, choose_decimal, parse_number

TOTAL = r"(grand |column |row )?(totals?|sum|all|overall)[:.]?"

Rows = list[list[str]]


def trim(rows: Rows, options: FileOptions, where: object) -> Rows:
    """Drop the rows that the user asked to skip, and the columns with nothing in them."""
    rows = rows[options.skip : max(len(rows) - options.skip_footer, 0)]
    if not rows:
        raise InputError(f"{where} is empty: it has no rows to read.")
    used = [i for i, column in enumerate(zip(*rows, strict=True)) if any(column)]
    return rows if len(used) == len(rows[0]) else [[row[i] for i in used] for row in rows]


def note_titles(titles: Rows, where: object) -> None:
    """Say which rows above the table were passed over."""
    if titles:
        count = "1 row" if len(titles) == 1 else f"{len(titles)} rows"
        first = " ".join(filter(None, titles[0]))[:60]
        warn(f"{where}: skipped {count} of titles above the table, from {first!r}.", UserWarning)


def without_titles(rows: Rows, where: object) -> tuple[Rows, Rows]:
    """The titles above a table, and the table less any row numbers that stand before its names."""
    start = _first_row(rows)
    titles, rows = rows[:start], trim(rows[start:], FileOptions(), where)
    # pandas and R number the rows under an empty heading.
    if len(rows) > 1 and len(rows[0]) > 2 and not rows[0][0] and rows[0][1]:
        numbers, names = zip(*(row[:2] for row in rows[1:]), strict=True)
        words = (bool(name) and any_number(name) is None for name in names)
        if all(map(str.isdecimal, numbers)) and all(words):
            rows = [row[1:] for row in rows]
    return titles, rows


def find_table(
    rows: Rows, options: FileOptions, sep: str, where: object, counts: bool
) -> tuple[Labelled, str | None]:
    """The numbers in these rows with their names, and the heading of the rows' names.

    Only `counts` can have totals.
    """
    titles, rows = without_titles(trim(rows, options, where), where)
    if len(rows[0]) == 1 and any_number(rows[-1][0]) is None:
        raise InputError(
            f"{where} has one column, with cells such as {rows[-1][0][:60]!r}. Name what "
            "separates its columns, as in --sep ';' or --sep space."
        )
    if _lacks_corner(rows):
        rows[0] = ["", *rows[0][:-1]]
    header = rows[0] if _has_header(rows, options, where, counts) else None
    body = rows if header is None else rows[1:]
    if not body:
        raise InputError(f"{where} has a header, starting {rows[0][0]!r}, and no rows under it.")
    place = _names_column(header, body, options, where, counts)
    names = None if place is None else tuple(row[place] for row in body)
    corner = header[place] if header and place is not None else ""
    if place is not None:
        body = [row[:place] + row[place + 1 :] for row in body]
        header = header and header[:place] + header[place + 1 :]
    if not body[0]:
        raise InputError(f"{where} has names and no numbers. Check --sep, or give --no-row-names.")
    table = Labelled(np.array(body, dtype=object), names, tuple(header) if header else None)
    table = table._replace(values=_numbers(table, options, sep, where, counts))
    if counts:
        table = _settle_totals(table, options.totals, where)
    for kind, labels in (("row", table.rows), ("column", table.columns)):
        for name, times in Counter(labels or ()).most_common(1):
            if times > 1:
                hint = " For one row per observation, give --x and --y." if counts else ""
                raise InputError(
                    f"{where}: {times} {kind}s are named {name!r}. Name each {kind} once.{hint}"
                )
    note_titles(titles, where)
    return table, corner or None


def cell_error(table: Labelled, row: int, column: int, where: object, fault: str) -> InputError:
    """An error that points at one cell, by name or else by its place counted from 1."""
    down = row + 1 if table.rows is None else repr(table.rows[row])
    across = column + 1 if table.columns is None else repr(table.columns[column])
    return InputError(f"{where}: the cell in row {down}, column {across} {fault}")


def _is_numeric(cells: Sequence[str]) -> bool:
    return all(any_number(cell) is not None for cell in cells)


def _values(cells: Sequence[str]) -> Array:
    return np.array([any_number(cell) for cell in cells], dtype=float)


def _first_row(rows: Rows) -> int:
    """Titles are the leading rows of text that stop short of the table's width."""
    widths = sorted(sum(map(bool, row)) for row in rows[-1000:])
    width = max(widths[len(widths) * 3 // 4 - (len(widths) > 3)], min(widths[-1], 2))
    for i, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        numbers = sum(any_number(cell) is not None for cell in filled)
        below = rows[i + 1] if i + 1 < len(rows) else []
        # A header may lack its corner; it then stands directly above numbers.
        above_numbers = any(below[1:]) and sum(map(_is_numeric, zip(below))) >= width - 1
        nearly = len(filled) == width - 1 and (width > 2 or not row[0])
        is_data = numbers > 1 or (numbers == len(filled) and width < 3)
        if len(filled) >= width or is_data or (nearly and (above_numbers or not row[0])):
            return i
    return 0


def _lacks_corner(rows: Rows) -> bool:
    """R's write.table starts the header one cell early."""
    head, below = rows[0], rows[1:]
    short = len(head) > 2 and all(head[:-1]) and not head[-1] and bool(below)
    return short and all(row[-1] for row in below) and not any(map(_is_numeric, zip(head[1:-1])))


def _has_header(rows: Rows, options: FileOptions, where: object, counts: bool) -> bool:
    corner, rest = rows[0][0], [cell for cell in rows[0][1:] if cell] or rows[0][:1]
    worded = not any(map(_is_numeric, zip(rest)))
    if worded and not counts:
        return any_number(corner) is None  # the flags are shared by all of a command's matrices
    if options.header is not None:
        return options.header
    if worded or not corner:
        return True
    if any_number(corner) is None and _is_numeric([row[0] for row in rows[1:]] or [""]):
        return True
    if not _is_numeric(rest):
        # Names such as 1, 2, 3+ stand under a corner that is a name too.
        return any_number(corner) is None
    first = _values(rest)
    whole, distinct = (first == np.round(first)).all(), len(set(rest)) == len(rest)
    if any_number(corner) is not None:
        if not counts or not whole:
            return False
    elif not counts and not (whole and distinct):
        return False
    elif whole and distinct and len(rows) > 1:
        below = np.array([_values(row[1:]) for row in rows[1:]])
        if counts and abs(below.sum() - 1) < ROUNDING:
            return True
        if not counts and (abs(below.sum(axis=1) - 1) < ROUNDING).all() and first.sum() != 1:
            return True
        run = (np.diff(first) == 1).all() and (first[0] in (0, 1) or 1800 < first[0] < 2200)
        if counts and len(first) > 1 and (run or first.tolist() == [-1, 1]):
            warn(
                f"{where}: took the first row ({', '.join(rows[0][:5])}) for the header. "
                "--header confirms that, and --no-header reads it as counts.",
                UserWarning,
            )
            return True
    raise InputError(
        f"{where} may have no header: its first row ({', '.join(rows[0][:5])}) holds numbers. "
        "Give --no-header if they are data. If they name the columns, give --header or leave "
        "the top left cell empty."
    )


def _names_column(
    header: list[str] | None, body: Rows, options: FileOptions, where: object, counts: bool
) -> int | None:
    first = [row[0] for row in body]
    if options.row_names is not None and (counts or _is_numeric(first)):
        return 0 if options.row_names else None
    if header is not None and not header[0]:
        return 0
    if not _is_numeric(first) or any(re.match(r"0\d", cell) for cell in first):
        # In a grid with no header, one stray word is a bad cell and not a column of names.
        mostly_numbers = 2 * sum(map(_is_numeric, zip(first))) >= len(first)
        return None if header is None and mostly_numbers and not _is_numeric(first) else 0
    columns = list(zip(*body, strict=True))
    text = [i for i, cells in enumerate(columns) if not any(map(_is_numeric, zip(cells)))]
    if text == [len(columns) - 1] and len(set(columns[-1])) == len(body) > 1:
        return text[0]
    if header is None or len(header) == 1:
        return None
    if text:
        return 0
    grid = np.array([_values(row) for row in body])
    with np.errstate(all="ignore"):
        for place, part in ((0, grid[:, 1:]), (None, grid)):
            if (abs(part.sum(axis=None if counts else 1) - 1) < 1e-3).all():
                return place
        steps = np.diff(grid[:, 0])
    regular = (steps == 1).all() or (len(body) > 2 and np.allclose(steps, steps[0]))
    if (steps > 0).all() and (counts or len(body) == len(header) - 1):
        if regular or len(body) > 4:
            return 0
    elif not counts and len(set(first)) < len(first):
        return None
    raise InputError(
        f"{where}: the first column, {header[0]!r}, holds numbers. Give --no-row-names if they "
        "are data. If they name the rows, give --row-names or leave the top left cell empty."
        + (" For one row per observation, give --x and --y." if counts else "")
    )


def _numbers(table: Labelled, options: FileOptions, sep: str, where: object, counts: bool) -> Array:
    cells = table.values.ravel().tolist()
    distinct = dict.fromkeys(cells)
    decimal = options.decimal or choose_decimal(distinct, sep, where)
    known = {cell: parse_number(cell, decimal) for cell in distinct}
    if options.blank_is_zero:
        known[""] = 0.0
    values = np.array([known[cell] for cell in cells], dtype=float).reshape(table.values.shape)
    bad = np.isnan(values)
    if not bad.any():
        return values
    row, column = (int(i) for i in np.argwhere(bad)[0])
    cell = table.values[row, column]
    remedy = "Correct it." if cell else "Fill it in, or give --blank-is-zero."
    if not cell and table.columns and not table.columns[column] and not bad[:, column].all():
        row = int(bad[:, column].argmin())
        fault = "lies beyond the header. Name its column, or delete it."
        raise cell_error(table, row, column, where, fault)
    if any_number(cell) is not None:
        remedy = f"The decimal mark here is {decimal!r}: use one mark throughout, or set --decimal."
    elif ";" in cell:
        remedy = "If semicolons separate the columns, give --sep ';'."
    elif cell and bad[:, column].all() and len(bad) > 1:
        remedy = "If the column holds notes, delete it."
        if counts:
            remedy += " If the file has one row per observation, name its columns with --x and --y."
    elif bad[row:].all() and row:
        remedy += f" If the table ends above it, give --skip-footer {len(bad) - row}."
    elif bad[row].all() and not row:
        remedy += " If the header takes two rows, keep one: --skip N passes over the first N."
    fault = f"is {cell[:60]!r}, not a number." if cell else "is empty."
    raise cell_error(table, row, column, where, f"{fault} {remedy}")


def _totals_row(values: Array, names: Sequence[object] | None) -> int | None:
    """The last or first row, if it is the sum of the others, or named and sized like one."""
    for place in (len(values) - 1, 0) if len(values) > 1 else ():
        row, others = values[place], np.delete(values, place, axis=0)
        named = names is not None and re.fullmatch(TOTAL, str(names[place]), re.IGNORECASE)
        whole = (values == np.round(values)).all()
        equal = np.allclose(row, others.sum(axis=0), rtol=0 if whole else 2e-3, atol=0)
        # Among a handful of small counts, one row is often the sum of two others by chance.
        telling = others.any(axis=1).sum() >= (2 if row.sum() >= 20 or not whole else 3)
        if (named and row.any() and (row >= others).all()) or (equal and telling):
            return place
    return None


def _settle_totals(table: Labelled, totals: str | None, where: object) -> Labelled:
    if totals == "keep" or not np.isfinite(table.values).all():
        return table
    for kind in ("row", "column"):
        values, names, across = table
        with np.errstate(over="ignore"):
            place = _totals_row(values, names)
        if place is not None:
            if totals is None:
                name = place + 1 if names is None else repr(names[place])
                raise InputError(
                    f"{where}: {kind} {name} looks like a totals {kind}, the sum of the others. "
                    "Give --totals drop to leave it out, or --totals keep if it is data."
                )
            values = np.delete(values, place, axis=0)
            names = names and names[:place] + names[place + 1 :]
        table = Labelled(values.T, across, names)
    return table
