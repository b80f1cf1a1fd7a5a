"""Groupings as standard SQL. Names and categories appear only inside quotation marks."""

import math
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import time, timedelta
from typing import Any

from ..core.errors import InputError
from .categories import MISSING, are_values, find_rows, is_text, split, value_of
from .grouping import Grouping, as_numbers
from .spelling import clean

_LONGEST_TEXT = 4000
_FLAGS: dict[float, list[str]] = {0: ["false", "False", "FALSE"], 1: ["true", "True", "TRUE"]}

Tests = list[tuple[str, str | None]]
"""Ways for a cell to be one category: an expression and a literal, or a condition and None."""


def _quoted(text: object, mark: str) -> str:
    if "\0" in str(text):
        raise InputError(f"SQL cannot hold the NUL character in {text!r}. Remove it first.")
    return mark + str(text).replace(mark, 2 * mark) + mark


def literal(text: object) -> str:
    return _quoted(text, "'")


def identifier(name: object) -> str:
    return _quoted(name, '"')


def number_sql(number: float) -> str:
    """A float has an exponent, without which a database reads it as a decimal and may round it."""
    if isinstance(number, int):
        return str(number)
    if not math.isfinite(number):
        raise InputError(f"Standard SQL has no {number}. Fit with smoothing, or output groups.")
    return repr(number).upper() if "e" in repr(number) else f"{number!r}E0"


def select_sql(table: str | Sequence[str], added: Iterable[tuple[str, str]]) -> str:
    """All of a table, which the expressions call `t`, and then these named expressions."""
    parts = [table] if isinstance(table, str) else table
    if not isinstance(parts, Sequence) or not parts or not all(p and is_text(p) for p in parts):
        raise InputError(f"table must be a name, or such as ('schema', 'table'); got {table!r}.")
    columns = "".join(f",\n{sql} AS {identifier(name)}" for name, sql in added)
    return f"SELECT t.*{columns}\nFROM {'.'.join(map(identifier, parts))} t"


def group_sql(grouping: Grouping, cells: Sequence[str], results: Sequence[str]) -> str:
    """An expression for `results[group]`, where `cells` are the columns of the category."""
    names = grouping.x_labels or range(len(grouping.groups))
    if grouping.edges is not None:
        return _intervals_sql(grouping, cells[0], results)
    pairs = zip(names, grouping.groups.tolist(), strict=True)
    crossings = {split(name, len(cells)): results[group] for name, group in pairs}
    finders = [
        _finder(cell, list(dict.fromkeys(parts)), grouping.untyped)
        for cell, parts in zip(cells, zip(*crossings, strict=True), strict=True)
    ]

    def branch(rows: Mapping[tuple[Any, ...], str], depth: int) -> str:
        if depth == len(cells):
            return next(iter(rows.values()))
        by_part: dict[Hashable, dict[tuple[Any, ...], str]] = defaultdict(dict)
        for parts, result in rows.items():
            by_part[parts[depth]][parts] = result
        found = {part: branch(below, depth + 1) for part, below in by_part.items()}
        fallback = results[grouping.fallback]
        return _case(finders[depth](found, fallback), fallback, depth + 1)

    return branch(crossings, 0)


def _intervals_sql(grouping: Grouping, cell: str, results: Sequence[str]) -> str:
    special, number = grouping.special, f"CAST({cell} AS DOUBLE PRECISION)"
    missing, text = results[grouping.assign([None])[0]], f"TRIM({_text(cell)})"
    codes = list(zip(special, as_numbers(list(special)).tolist(), special.values(), strict=True))
    whens = [(f"{cell} IS NULL OR LOWER({text}) IN ('', 'nan', '-nan')", missing)]
    words = [(clean(name), z) for name, code, z in codes if math.isnan(code) and clean(name)]
    whens += _whens(((text, literal(word)), results[group]) for word, group in words)
    if words:  # the column is text, and a cast would refuse a new word or make it 0
        numeric = " OR ".join(f"LOWER({text}) LIKE '%{sign}%'" for sign in (*range(10), "inf"))
        whens.append((f"NOT ({numeric})", results[grouping.fallback]))
    for _, code, group in codes:
        if not math.isnan(code):
            whens += _whens([(_number_test(number, code), results[group])])
    edges = [] if grouping.edges is None else grouping.edges.tolist()
    for edge, result in zip(edges, results, strict=False):
        whens.append((f"{number} < {number_sql(min(edge, sys.float_info.max))}", result))
    return _case(whens, results[len(edges)], 1)


def _case(whens: list[tuple[str, str]], otherwise: str, depth: int) -> str:
    start = "\n" + "  " * depth
    lines = "".join(f"{start}WHEN {condition} THEN {result}" for condition, result in whens)
    return f"CASE{lines}{start}ELSE {otherwise} END" if whens else otherwise


def _text(cell: str, longest: int = 0) -> str:
    return f"CAST({cell} AS VARCHAR({max(_LONGEST_TEXT, longest + 1)}))"


def _finder(
    cell: str, known: list[Any], untyped: bool
) -> Callable[[Mapping[Any, str], str], list[tuple[str, str]]]:
    """What turns a result for each of some known categories into the branches of a CASE."""
    exact: dict[Any, Tests] = defaultdict(list)
    tests: dict[Any, Tests] = defaultdict(list)
    if any(isinstance(name, timedelta) for name in known):
        raise InputError(f"Databases share no spelling of the durations in {cell}. Give seconds.")
    values = list(map(value_of, known))
    typed = are_values(known) if untyped else not any(map(is_text, known)) and None not in values
    has_times = any(isinstance(value, tuple) for value in values)
    if typed and (has_times or not untyped):
        for name, value in zip(known, values, strict=True):
            tests[name] = _value_tests(cell, name, value)
    else:
        # Text is compared as text, whatever type the database gave its column. Python says which
        # category each likely spelling is, so that the two cannot differ.
        text = _text(cell, max(len(str(name)) for name in known))
        likely = [s for name in known for s in _spellings(name, typed or not is_text(name))]
        spellings = list(dict.fromkeys([*likely, *filter(is_text, known)]))
        rows = dict(zip(spellings, find_rows(spellings, known, untyped).tolist(), strict=True))
        for spelling, row in rows.items():
            trimmed = spelling.strip(" ")
            if row >= 0 and spelling == trimmed == spelling.strip():
                tests[known[row]].append((f"TRIM({text})", literal(spelling)))
            elif row >= 0 and (rows.get(trimmed) != row or trimmed != spelling.strip()):
                exact[known[row]].append((text, literal(spelling)))
    if (row := find_rows([None], known, untyped)[0]) >= 0:
        tests[known[row]].append((f"{cell} IS NULL", None))

    def branches(results: Mapping[Any, str], fallback: str) -> list[tuple[str, str]]:
        first = _whens(
            (test, results.get(name, fallback)) for name in exact for test in exact[name]
        )
        pairs = ((test, result) for name, result in results.items() for test in tests[name])
        return first + _whens(pair for pair in pairs if pair[1] != fallback)

    return branches


def _spellings(name: Any, by_value: bool) -> list[str]:
    """How a database may spell a category when it turns the cell into text."""
    text = str(clean(name))
    value = value_of(name) if by_value else None
    if value == MISSING:
        return ["", "nan", "NaN"]
    if isinstance(value, int | float):
        flags = _FLAGS.get(value, [])
        return [text, str(clean(value + 0)), repr(float(value)), *flags]
    return [text, unicodedata.normalize("NFD", text)]


def _value_tests(cell: str, name: Any, value: Any) -> Tests:
    if value == MISSING:  # some databases have a NaN that is not NULL
        return [(f"LOWER({_text(cell)}) IN ('', 'nan', '-nan')", None)]
    if isinstance(value, bool):
        return [(cell, str(value).upper())]
    if isinstance(value, tuple):  # a string takes the column's type, and SQLite has only strings
        forms = [str(name), clean(name)]
        forms += [name.isoformat("microseconds")] if isinstance(name, time) else []
        return [(cell, literal(form)) for form in dict.fromkeys(forms)]
    return [_number_test(cell, name if isinstance(name, float) else value)]


def _number_test(cell: str, number: float) -> tuple[str, str | None]:
    if isinstance(number, float) and math.isinf(number):
        limit = number_sql(math.copysign(sys.float_info.max, number))
        return f"{cell} {'>' if number > 0 else '<'} {limit}", None
    return cell, number_sql(int(number) if number % 1 == 0 and abs(number) < 2**53 else number)


def _whens(pairs: Iterable[tuple[tuple[str, str | None], str]]) -> list[tuple[str, str]]:
    """Gather the literals that lead to one result into one list."""
    lists: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (expression, item), result in pairs:
        lists[expression, result] += [] if item is None else [item]
    return [
        (f"{expression} IN ({', '.join(items)})" if items else expression, result)
        for (expression, result), items in lists.items()
    ]
