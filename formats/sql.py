"""Groupings as a SQL query. It is built as a tree, and sqlglot writes its syntax and quoting."""

import math
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import time, timedelta
from typing import Any, TypeAlias

from sqlglot import Generator, exp

from ..core.errors import InputError
from .categories import MISSING, are_values, find_rows, is_text, split, value_of
from .grouping import Grouping, as_numbers
from .spelling import clean, without_nul

_DIALECT = "postgres"
"""It follows the standard. sqlglot's own dialect does not: it has no DOUBLE PRECISION."""

_LONGEST_TEXT = 4000
_FLAGS: dict[float, list[str]] = {0: ["false", "False", "FALSE"], 1: ["true", "True", "TRUE"]}

Sql: TypeAlias = exp.Expr
Test: TypeAlias = tuple[Sql, Sql | None]
"""A way for a cell to be one category: an expression and its value, or a condition and None."""
When: TypeAlias = tuple[Sql, Sql]
"""A branch of a CASE: its condition and its result."""


def select_sql(table: str | Sequence[str], added: Mapping[str, Sql]) -> str:
    """All of a table, and then these named expressions."""
    parts = [table] if isinstance(table, str) else table
    if not isinstance(parts, Sequence) or not parts or not all(p and is_text(p) for p in parts):
        raise InputError(f"table must be a name, or such as ('schema', 'table'); got {table!r}.")
    names = list(map(_identifier, parts))
    source = exp.Table(this=exp.Dot.build(names) if names[1:] else names[0]).as_("t")
    columns = (exp.Alias(this=sql, alias=_identifier(name)) for name, sql in added.items())
    query = exp.select("t.*", *columns).from_(source, copy=False)
    # In laying a query out, sqlglot would turn this text into a line break wherever it stood.
    safe = not any(Generator.SENTINEL_LINE_BREAK in node.name for node in query.walk())
    return query.sql(_DIALECT, pretty=safe, copy=False)


def group_sql(grouping: Grouping, columns: Sequence[str], values: Iterable[float]) -> Sql:
    """An expression for `values[group]`, where the category is in these columns of the table."""
    cells = [exp.column(_identifier(name), "t") for name in columns]
    results = list(map(_number, values))
    if grouping.edges is not None:
        return _intervals_sql(grouping, cells[0], results)
    pairs = zip(grouping._categories, grouping.groups.tolist(), strict=True)
    crossings = {split(name, len(cells)): results[group] for name, group in pairs}
    finders = [
        _finder(cell, list(dict.fromkeys(parts)), grouping.untyped)
        for cell, parts in zip(cells, zip(*crossings, strict=True), strict=True)
    ]

    def branch(rows: Mapping[tuple[Any, ...], Sql], depth: int) -> Sql:
        if depth == len(cells):
            return next(iter(rows.values()))
        by_part: dict[Hashable, dict[tuple[Any, ...], Sql]] = defaultdict(dict)
        for parts, result in rows.items():
            by_part[parts[depth]][parts] = result
        found = {part: branch(below, depth + 1) for part, below in by_part.items()}
        fallback = results[grouping.fallback]
        return _case(finders[depth](found, fallback), fallback)

    return branch(crossings, 0)


def _identifier(name: str) -> exp.Identifier:
    return exp.to_identifier(without_nul(name), quoted=True)


def _string(text: str) -> Sql:
    return exp.Literal.string(without_nul(text))


def _number(number: float) -> Sql:
    """A float has an exponent, without which a database reads it as a decimal and may round it."""
    if number < 0:  # sqlglot would drop the exponent with the sign
        return exp.Neg(this=_number(-number))
    if isinstance(number, float) and not math.isfinite(number):
        raise InputError(f"Standard SQL has no {number}. Fit with smoothing, or output groups.")
    digits = repr(abs(number)).upper()
    return exp.Literal.number(digits if isinstance(number, int) or "E" in digits else f"{digits}E0")


def _text(cell: Sql, longest: int = 0) -> Sql:
    return exp.cast(cell, f"VARCHAR({max(_LONGEST_TEXT, longest + 1)})")


def _is_blank(text: Sql) -> Sql:
    """Some databases have a NaN that is not NULL."""
    return exp.Lower(this=text).isin("", "nan", "-nan")


def _case(whens: list[When], otherwise: Sql) -> Sql:
    branches = [exp.If(this=condition.copy(), true=result.copy()) for condition, result in whens]
    return exp.Case(ifs=branches, default=otherwise.copy()) if whens else otherwise


def _intervals_sql(grouping: Grouping, cell: Sql, results: Sequence[Sql]) -> Sql:
    special, number, text = grouping.special, exp.cast(cell, "DOUBLE"), exp.Trim(this=_text(cell))
    codes = list(zip(special, as_numbers(list(special)).tolist(), special.values(), strict=True))
    is_missing = exp.or_(cell.is_(exp.null()), _is_blank(text), wrap=False)
    whens: list[When] = [(is_missing, results[grouping.assign([None])[0]])]
    words = [(clean(name), z) for name, code, z in codes if math.isnan(code) and clean(name)]
    whens += _whens(((text, _string(word)), results[group]) for word, group in words)
    if words:  # the column is text, and a cast would refuse a new word or make it 0
        signs = (exp.Lower(this=text).like(f"%{sign}%") for sign in (*range(10), "inf"))
        whens.append((~exp.or_(*signs), results[grouping.fallback]))
    for _, code, group in codes:
        if not math.isnan(code):
            whens += _whens([(_number_test(number, code), results[group])])
    edges = [] if grouping.edges is None else grouping.edges.tolist()
    for edge, result in zip(edges, results, strict=False):
        whens.append((number < _number(min(edge, sys.float_info.max)), result))
    return _case(whens, results[len(edges)])


def _finder(
    cell: Sql, known: list[Any], untyped: bool
) -> Callable[[Mapping[Any, Sql], Sql], list[When]]:
    """What turns a result for each of some known categories into the branches of a CASE."""
    exact: dict[Any, list[Test]] = defaultdict(list)
    tests: dict[Any, list[Test]] = defaultdict(list)
    if any(isinstance(name, timedelta) for name in known):
        fault = f"Databases share no spelling of the durations in {cell.name!r}"
        raise InputError(f"{fault}. Give seconds.")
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
        trimmed_text = exp.Trim(this=text.copy())
        likely = [s for name in known for s in _spellings(name, typed or not is_text(name))]
        spellings = list(dict.fromkeys([*likely, *filter(is_text, known)]))
        rows = dict(zip(spellings, find_rows(spellings, known, untyped).tolist(), strict=True))
        for spelling, row in rows.items():
            trimmed = spelling.strip(" ")
            if row >= 0 and spelling == trimmed == spelling.strip():
                tests[known[row]].append((trimmed_text, _string(spelling)))
            elif row >= 0 and (rows.get(trimmed) != row or trimmed != spelling.strip()):
                exact[known[row]].append((text, _string(spelling)))
    if (row := find_rows([None], known, untyped)[0]) >= 0:
        tests[known[row]].append((cell.is_(exp.null()), None))

    def branches(results: Mapping[Any, Sql], fallback: Sql) -> list[When]:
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


def _value_tests(cell: Sql, name: Any, value: Any) -> list[Test]:
    if value == MISSING:
        return [(_is_blank(_text(cell)), None)]
    if isinstance(value, bool):
        return [(cell, exp.convert(value))]
    if isinstance(value, tuple):  # a string takes the column's type, and SQLite has only strings
        forms = [str(name), clean(name)]
        forms += [name.isoformat("microseconds")] if isinstance(name, time) else []
        return [(cell, _string(form)) for form in dict.fromkeys(forms)]
    return [_number_test(cell, name if isinstance(name, float) else value)]


def _number_test(cell: Sql, number: float) -> Test:
    if isinstance(number, float) and math.isinf(number):
        limit = _number(math.copysign(sys.float_info.max, number))
        return cell > limit if number > 0 else cell < limit, None
    return cell, _number(int(number) if number % 1 == 0 and abs(number) < 2**53 else number)


def _whens(pairs: Iterable[tuple[Test, Sql]]) -> list[When]:
    """Gather the values that lead to one result into one list."""
    lists: dict[When, list[Sql]] = defaultdict(list)
    for (expression, value), result in pairs:
        lists[expression, result] += [] if value is None else [value]
    return [
        (expression.isin(*values) if values else expression, result)
        for (expression, result), values in lists.items()
    ]
