"""Finding the table among a file's cells: titles, the header, row names and totals."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError, warn
from ..core.inputs import Labelled
from ..core.rounding import ROUNDING
from .scales import as_numbers
from .sources import Grid, Rows, filled_columns
from .spelling import any_number, choose_decimal, parse_number

TOTAL = r"(grand |column |row )?(totals?|sum|all|overall)[:.]?"
SETTLE_TOTALS = "Give --totals drop to leave it out, or --totals keep if it is data."
NAME_SEPARATOR = "Name what separates its columns, as in --sep ';' or --sep space."
_OBSERVATIONS = " For one row per observation, give --x and --y."


def note_titles(titles: Rows, where: object) -> None:
    """Say which rows above the table were passed over."""
    if titles:
        count = "1 row" if len(titles) == 1 else f"{len(titles)} rows"
        first = " ".join(filter(None, titles[0]))[:60]
        warn(f"{where}: skipped {count} of titles above the table, from {first!r}.", UserWarning)


def without_titles(rows: Rows) -> tuple[Rows, Rows]:
    """The titles above a table, and the table less any row numbers that stand before its names."""
    start = _first_row(rows)
    titles, rows = rows[:start], filled_columns(rows[start:])
    # pandas and R number the rows under an empty heading.
    if len(rows) > 1 and len(rows[0]) > 2 and not rows[0][0] and rows[0][1]:
        numbers, names = zip(*(row[:2] for row in rows[1:]), strict=True)
        if all(map(str.isdecimal, numbers)) and all(names) and not _count_numbers(names):
            rows = [row[1:] for row in rows]
    return titles, rows


@np.errstate(all="ignore")  # cells may be huge or infinite
def find_table(grid: Grid, counts: bool) -> tuple[Labelled, str | None]:
    """The named numbers, and the heading of the rows' names. Only `counts` can have totals."""
    where, (titles, rows) = grid.path, without_titles(grid.rows)
    if len(rows[0]) == 1 and any_number(rows[-1][0]) is None:
        fault = f"has one column, with cells such as {rows[-1][0][:60]!r}"
        raise InputError(f"{where} {fault}. {NAME_SEPARATOR}")
    *head, last = rows[0]
    # R's write.table starts the header one cell early.
    if len(head) > 1 and all(head) and not last and rows[1:] and all(row[-1] for row in rows[1:]):
        over_names = _count_numbers(head[:1]) and not _count_numbers([row[0] for row in rows[1:]])
        if over_names or not _count_numbers(head[1:]):
            rows = without_titles([["", *head], *rows[1:]])[1]
    header, body = (rows[0], rows[1:]) if _has_header(rows, grid, counts) else (None, rows)
    if not body:
        raise InputError(f"{where} has a header, starting {rows[0][0]!r}, and no rows under it.")
    place = _names_column(header, body, grid, counts)
    names = None if place is None else tuple(row.pop(place) for row in body)
    corner = header.pop(place) if header and place is not None else None
    if header and len(header) > 1 and _holds_notes(header[-1], [row[-1] for row in body]):
        warn(f"{where}: left out the notes in the column {header.pop()!r}.", UserWarning)
        body = [row[:-1] for row in body]
    if not body[0]:
        raise InputError(f"{where} has names and no numbers. Check --sep, or give --no-row-names.")
    table = Labelled(np.array(body, dtype=object), names, tuple(header) if header else None)
    table = table._replace(values=_numbers(table, grid, counts))
    if counts:
        table = _settle_totals(table, grid.options.totals, where)
    for kind, labels in (("row", table.rows), ("column", table.columns)):
        for name, times in Counter(labels or ()).most_common(1):
            if times > 1:
                fault = f"{times} {kind}s are named {name!r}. Name each {kind} once."
                raise InputError(f"{where}: {fault}{_OBSERVATIONS if counts else ''}")
    note_titles(titles, where)
    return table, corner or None


def cell_error(table: Labelled, row: int, column: int, where: object, fault: str) -> InputError:
    """An error that points at one cell, by name or else by its place counted from 1."""
    down = row + 1 if table.rows is None else repr(table.rows[row])
    across = column + 1 if table.columns is None else repr(table.columns[column])
    return InputError(f"{where}: the cell in row {down}, column {across} {fault}")


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(any_number(cell) is not None for cell in cells)


def _holds_notes(heading: str, cells: Sequence[str]) -> bool:
    """Under any other heading, words may be the labels of a file of observations."""
    is_named = re.fullmatch("(note|remark|comment)s?", heading, re.IGNORECASE)
    return bool(is_named) and not _count_numbers(cells)


def _first_row(rows: Rows) -> int:
    """Titles are the leading rows of text that stop short of the table's width."""
    widths = sorted(sum(map(bool, row)) for row in rows[-1000:])
    width = max(widths[len(widths) * 3 // 4 - (len(widths) > 3)], min(widths[-1], 2))
    for i, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        numbers = _count_numbers(filled)
        below = rows[i + 1] if i + 1 < len(rows) else []
        # A header may lack its corner; it then stands directly above numbers.
        above_numbers = any(below[1:]) and _count_numbers(below) >= width - 1
        nearly = len(filled) == width - 1 and (width > 2 or not row[0])
        is_data = numbers > 1 or (numbers == len(filled) and width < 3)
        if len(filled) >= width or is_data or (nearly and (above_numbers or not row[0])):
            return i
    return 0


def _has_header(rows: Rows, grid: Grid, counts: bool) -> bool:
    """Judge the first row by the flag, then by its words, and last by its numbers."""
    corner, rest = rows[0][0], [cell for cell in rows[0][1:] if cell] or rows[0][:1]
    numbers, corner_is_name = _count_numbers(rest), any_number(corner) is None
    if not numbers and not counts:
        return corner_is_name  # before the flag, which all of a command's matrices share
    if grid.options.header is not None:
        return grid.options.header
    if not numbers or not corner:
        return True
    if numbers < len(rest):
        return corner_is_name  # names such as 1, 2, 3+
    return _numbers_are_header(rows, as_numbers(rest), grid.path, counts)


def _numbers_are_header(rows: Rows, first: Array, where: object, counts: bool) -> bool:
    """Whether `first`, the numbers beside the top left cell, are codes that name the columns."""
    corner_is_name, shown = any_number(rows[0][0]) is None, ", ".join(rows[0][:5])
    whole = (first == np.round(first)).all()
    like_codes = corner_is_name and whole and len(set(first)) == len(first)
    if corner_is_name and 0 < _count_numbers([row[0] for row in rows[1:]]) == len(rows) - 1:
        return True  # a name above a column of numbers
    if not like_codes and not (counts and (whole or corner_is_name)):
        return False
    if like_codes and len(rows) > 1:
        below = np.array([as_numbers(row[1:]) for row in rows[1:]])
        if _sums_to_one(below, counts, ROUNDING) and (counts or first.sum() != 1):
            return True
        in_a_run = (np.diff(first) == 1).all() and (first[0] in (0, 1) or 1800 < first[0] < 2200)
        if counts and len(first) > 1 and (in_a_run or first.tolist() == [-1, 1]):
            flags = "--header confirms that, and --no-header reads it as counts."
            warn(f"{where}: took the first row ({shown}) for the header. {flags}", UserWarning)
            return True
    raise InputError(
        f"{where} may have no header: its first row ({shown}) holds numbers. Give --no-header if "
        "they are data. If they name the columns, give --header or leave the top left cell empty."
    )


def _sums_to_one(values: Array, counts: bool, slack: float) -> bool:
    """Whether this is a joint distribution or, for a matrix that is not of counts, a channel."""
    return bool((abs(values.sum(axis=None if counts else 1) - 1) < slack).all())


def _names_column(header: list[str] | None, body: Rows, grid: Grid, counts: bool) -> int | None:
    """Find the rows' names by the flag, then by where the words are, and last by the numbers."""
    columns = list(zip(*body, strict=True))
    numbers = _count_numbers(columns[0])
    if grid.options.row_names is not None and (counts or numbers == len(body)):
        return 0 if grid.options.row_names else None
    if numbers < len(body):
        is_bad_cell = header is None and 2 * numbers >= len(body)  # a stray word in a bare grid
        return None if is_bad_cell else 0
    if (header and not header[0]) or any(re.match(r"0\d", cell) for cell in columns[0]):
        return 0
    worded = [i for i, cells in enumerate(columns) if not any(map(_count_numbers, zip(cells)))]
    if worded == [len(columns) - 1] and len(set(columns[-1])) == len(body) > 1:
        return worded[0]
    if header is None or len(header) == 1:
        return None
    return 0 if worded or _numbers_are_names(header[0], body, grid.path, counts) else None


def _numbers_are_names(heading: str, body: Rows, where: object, counts: bool) -> bool:
    """Whether the first column of a table that is all numbers names its rows."""
    values = np.array([as_numbers(row) for row in body])
    for are_names, data in ((True, values[:, 1:]), (False, values)):
        if _sums_to_one(data, counts, 1e-3):
            return are_names
    steps = np.diff(values[:, 0])
    regular = (steps == 1).all() or (len(body) > 2 and np.allclose(steps, steps[0]))
    square = len(body) == values.shape[1] - 1
    if (steps > 0).all() and (counts or square) and (regular or len(body) > 4):
        return True
    if not counts and len({row[0] for row in body}) < len(body):
        return False  # names do not repeat
    raise InputError(
        f"{where}: the first column, {heading!r}, holds numbers. Give --no-row-names if they "
        "are data. If they name the rows, give --row-names or leave the top left cell empty."
        + (_OBSERVATIONS if counts else "")
    )


def _numbers(table: Labelled, grid: Grid, counts: bool) -> Array:
    where, _, options, sep = grid
    cells = table.values.ravel().tolist()
    decimal = options.decimal or choose_decimal(cells, sep, where)
    blank = 0.0 if options.blank_is_zero else None
    numbers = [parse_number(cell, decimal) if cell else blank for cell in cells]
    values = np.array(numbers, dtype=float).reshape(table.values.shape)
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
        remedy = f"If the column holds notes, delete it.{_OBSERVATIONS if counts else ''}"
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
        if (place := _totals_row(values, names)) is not None:
            if totals is None:
                name = place + 1 if names is None else repr(names[place])
                fault = f"{kind} {name} looks like a totals {kind}, the sum of the others"
                raise InputError(f"{where}: {fault}. {SETTLE_TOTALS}")
            values = np.delete(values, place, axis=0)
            names = names and names[:place] + names[place + 1 :]
        table = Labelled(values.T, across, names)
    return table
