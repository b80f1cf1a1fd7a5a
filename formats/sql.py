"""Groupings as a SQL query. It is built as a tree, and sqlglot writes its syntax and quoting."""

import math
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import time, timedelta
from typing import Any, NamedTuple, TypeAlias

from sqlglot import exp

from ..core.errors import InputError
from .categories import MISSING, are_values, find_rows, is_text, precisions, split, value_of
from .dialects import Dialect, verbatim
from .grouping import Grouping
from .scales import CLOCK, DURATION, NUMBER, TIME, as_numbers
from .spelling import NO_NUMBER, SPACES, clean

_FLAG_WORDS = {"t": 1, "y": 1, "yes": 1, "on": 1, "f": 0, "n": 0, "no": 0, "off": 0}
"""What databases turn into flags on import."""
_FLAG_SPELLINGS = (("false", "0", "0.0"), ("true", "1", "1.0"))
_SHAPES = {TIME: "____-__-__%", CLOCK: "__:__%"}
_TRAILING_ZEROS = re.compile(r" 00:00:00$|:00$|0{1,5}$(?<=\.\d{6})")
"""What a cell may leave off the spelling of a time, and still not be earlier."""
_PER_LINE = 8
"""The values on a line of a list. A node for each value would be slow to lay out."""

Sql: TypeAlias = exp.Expr
When: TypeAlias = tuple[Sql, Sql]
"""A branch of a CASE: its condition and its result."""


class _Test(NamedTuple):
    """A way for a cell to be a category: an expression has this value or, for None, is true."""

    expression: str
    value: str | None = None


def select_sql(table: str | Sequence[str], added: Mapping[str, Sql], dialect: Dialect) -> str:
    """All of a table, and then these named expressions."""
    parts = [table] if isinstance(table, str) else table
    if not isinstance(parts, Sequence) or not parts or not all(p and is_text(p) for p in parts):
        raise InputError(f"table must be a name, or such as ('schema', 'table'); got {table!r}.")
    names = list(map(dialect.identifier, parts))
    source = exp.Table(this=exp.Dot.build(names) if names[1:] else names[0]).as_("t")
    columns = (exp.Alias(this=sql, alias=dialect.new_name(name)) for name, sql in added.items())
    return dialect.write(exp.select("t.*", *columns).from_(source, copy=False))


def group_sql(
    grouping: Grouping, columns: Sequence[str], values: Iterable[float], dialect: Dialect
) -> Sql:
    """An expression for `values[group]`, where the category is in these columns of the table.

    The last of the values is for an unseen category.
    """
    results = [verbatim(_number(value)) for value in values]
    fallback = results[-1]
    if grouping.edges is not None:
        cut = _intervals if grouping.scale == NUMBER else _periods
        return _case(cut(grouping, columns[0], results, dialect), fallback)
    pairs = zip(grouping._categories, grouping._known_groups.tolist(), strict=True)
    crossings = {split(name, len(columns)): results[group] for name, group in pairs}
    finders = [
        _Finder(column, list(dict.fromkeys(parts)), grouping.untyped, dialect)
        for column, parts in zip(columns, zip(*crossings, strict=True), strict=True)
    ]

    def branch(rows: Mapping[tuple[Any, ...], Sql], depth: int) -> Sql:
        found = {parts[depth]: result for parts, result in rows.items()}
        if depth + 1 < len(columns):
            by_part: dict[Hashable, dict[tuple[Any, ...], Sql]] = defaultdict(dict)
            for parts, result in rows.items():
                by_part[parts[depth]][parts] = result
            found = {part: branch(below, depth + 1) for part, below in by_part.items()}
        return _case(finders[depth].branches(found, fallback), fallback)

    return branch(crossings, 0)


def _intervals(
    grouping: Grouping, column: str, results: Sequence[Sql], dialect: Dialect
) -> list[When]:
    """Numbers are placed by the codes and the edges, and anything else as a category."""
    number, special = dialect.read(column, "double"), grouping._known_special
    codes, words = list[tuple[_Test, Sql]](), dict[Hashable, Sql]()
    for (name, group), code in zip(special.items(), as_numbers(list(special)), strict=True):
        if math.isnan(code):
            words[name] = results[group]
        else:
            codes += [(test, results[group]) for test in _number_tests(number, float(code))]
    edges = [] if grouping.edges is None else grouping.edges.tolist()
    whens = _whens(codes)
    for edge, result in zip(edges, results, strict=False):
        whens.append((verbatim(f"{number} < {_number(min(edge, sys.float_info.max))}"), result))
    is_number = verbatim(dialect.read(column, "is_number"))
    finder = _Finder(column, list(words), grouping.untyped, dialect)
    others = finder.branches(words, results[-1])
    return [(is_number, _case(whens, results[len(edges)])), *others]


def _periods(
    grouping: Grouping, column: str, results: Sequence[Sql], dialect: Dialect
) -> list[When]:
    """Times are placed by their ISO spelling, which sorts as they do whatever the column's type.

    A spelling with an offset from UTC does not, so such a cell is compared as an instant.
    """
    if grouping.scale == DURATION:
        raise _no_durations(column)
    text = dialect.read(column, "text", "trim", "exact")
    edges = [edge.isoformat().replace("T", " ") for edge in grouping._edge_values]

    def place(cell: str, spelt: Iterable[str]) -> Sql:
        whens = [(verbatim(f"{cell} < '{edge}'"), results[z]) for z, edge in enumerate(spelt)]
        return _case(whens, results[len(edges)])

    special = {name: results[group] for name, group in grouping._known_special.items()}
    whens = _Finder(column, list(special), grouping.untyped, dialect).branches(special, exp.null())
    shape = _SHAPES[grouping.scale]
    if grouping.scale == TIME:
        has_offset = verbatim(f"REPLACE({text}, '+', '-') LIKE '{shape}:__%-__%'")
        instants = [f"{edge.rstrip('0') if '.' in edge else edge}+00:00" for edge in edges]
        whens.append((has_offset, place(dialect.read(column, "instant"), instants)))
    shortest = [_TRAILING_ZEROS.sub("", edge) for edge in edges]
    plain = place(f"REPLACE(REPLACE({text}, 'T', ' '), 'Z', '')", shortest)
    return [*whens, (verbatim(f"{text} LIKE '{shape}'"), plain)]


def _no_durations(column: str) -> InputError:
    return InputError(f"Databases share no spelling of the durations in {column!r}. Give seconds.")


class _Finder:
    """The tests that find each known category in a column, as `find_rows` does.

    The column's type is not known, so a cell is compared as text, and then by its value.
    """

    def __init__(self, column: str, known: list[Any], untyped: bool, dialect: Dialect) -> None:
        if any(isinstance(name, timedelta) for name in known):
            raise _no_durations(column)
        self._column, self._dialect = column, dialect
        self._known, self._untyped = known, untyped
        self._trimmed = dialect.read(column, "text", "trim", "exact")
        self._lowered = dialect.read(column, "text", "trim", "lower", "exact")
        self._first: list[tuple[_Test, Any]] = []
        """Tests that must come before the others, each with its category."""
        self._tests: dict[Any, list[_Test]] = defaultdict(list)
        self._has_text = any(map(is_text, known)) and not (untyped and are_values(known))
        values = {name: value for name in known if (value := value_of(name)) is not None}
        # With no dialect, only a column that is known to hold numbers can be read as numbers.
        by_value = not self._has_text and len(values) == len(known)
        by_value &= dialect.is_tried or not untyped
        self._add_spellings([n for n in known if not by_value or _is_long(values[n])])
        if not self._has_text:
            self._add_times(values)
        if flags := _as_flags(known, values):
            self._add_flags(flags)
        elif by_value or dialect.is_tried:
            self._add_numbers(values.values())
        if MISSING in values.values():
            self._add_missing()

    def branches(self, results: Mapping[Any, Sql], fallback: Sql) -> list[When]:
        """The branches of a CASE that gives these results for some of the known categories."""
        first = _whens((test, results.get(name, fallback)) for test, name in self._first)
        wanted = ((name, result) for name, result in results.items() if result != fallback)
        return first + _whens((test, to) for name, to in wanted for test in self._tests[name])

    def _find(self, cells: Sequence[Any]) -> dict[Any, Any]:
        """The category that Python gives each of these cells, where it gives one."""
        rows = find_rows(cells, self._known, self._untyped).tolist()
        return {cell: self._known[row] for cell, row in zip(cells, rows, strict=True) if row >= 0}

    def _add_spellings(self, names: list[Any]) -> None:
        literal = self._dialect.literal
        spelt = {text: name for name in names for text in _spellings(name, self._has_text)}
        for text, name in spelt.items():
            self._tests[name].append(_Test(self._trimmed, literal(text)))
        whole = self._dialect.read(self._column, "text", "exact")
        for name in filter(is_text, names):
            if spelt[name.strip(SPACES)] is not name:  # as when both "a" and "a " are known
                self._first.append((_Test(whole, literal(name)), name))

    def _add_times(self, values: Mapping[Any, Hashable]) -> None:
        """A string takes the column's type, and SQLite has only strings."""
        cell = self._dialect.read(self._column)
        for name in (name for name, value in values.items() if isinstance(value, tuple)):
            forms = [str(name), clean(name)]
            forms += [name.isoformat("microseconds")] if isinstance(name, time) else []
            self._tests[name] += [_Test(cell, self._dialect.literal(form)) for form in forms]

    def _add_numbers(self, values: Iterable[Hashable]) -> None:
        numbers = [v for v in values if isinstance(v, int | float) and not _is_long(v)]
        number = self._dialect.read(self._column, "number")
        number = self._only_if(number, "is_typed" if self._has_text else None, "is_number")
        for value, name in self._find(numbers).items():
            self._tests[name] += _number_tests(number, value)

    def _add_flags(self, flags: Mapping[int, Any]) -> None:
        text = self._only_if(self._trimmed, "is_typed") if self._has_text else self._lowered
        for flag, name in flags.items():
            self._tests[name] += [_Test(text, f"'{word}'") for word in _FLAG_SPELLINGS[flag]]

    def _only_if(self, expression: str, *idioms: str | None) -> str:
        """An expression, or NULL where a dialect can tell that the cell fails a condition."""
        if not self._dialect.is_tried:
            return expression
        conditions = (self._dialect.read(self._column, idiom) for idiom in idioms if idiom)
        return f"CASE WHEN {' AND '.join(conditions)} THEN {expression} END"

    def _add_missing(self) -> None:
        words = [word for word in NO_NUMBER if self._dialect.name or "\\" not in word]
        for cell, name in self._find([None] if self._has_text else [None, *words]).items():
            if cell is None:
                self._tests[name].append(_Test(f"{self._dialect.read(self._column)} IS NULL"))
            else:
                self._tests[name].append(_Test(self._lowered, self._dialect.literal(cell)))


def _as_flags(known: list[Any], values: Mapping[Any, Any]) -> dict[int, Any]:
    """The category that each flag stands for, if a database could hold the column as flags."""
    flags = {}
    for name in (name for name in known if values.get(name) != MISSING):
        flag = values.get(name, _FLAG_WORDS.get(clean(name).lower()))
        if flag not in (0, 1) or flag in flags:
            return {}
        flags[int(flag)] = name
    return flags


def _is_long(value: Hashable) -> bool:
    """Whether this is an integer that a double would round."""
    return isinstance(value, int) and abs(value) >= 2**53


def _spellings(name: Any, among_text: bool) -> tuple[str, ...]:
    """How a category may read when a database turns the cell into text, and trims it."""
    text = str(clean(name))
    if is_text(name) and among_text:
        return text, unicodedata.normalize("NFD", text), name.strip(SPACES)
    value = value_of(name)
    if isinstance(value, int | float) and not _is_long(value):
        return text, str(name).strip(SPACES), str(clean(value + 0)), repr(float(value))
    return (text, name.strip(SPACES)) if is_text(name) else (text,)


def _number(number: float) -> str:
    """A float has an exponent, without which a database reads it as a decimal and may round it."""
    if isinstance(number, float) and not math.isfinite(number):
        raise InputError(f"Standard SQL has no {number}. Fit with smoothing, or output groups.")
    digits = repr(number).upper()
    return digits if isinstance(number, int) or "E" in digits else f"{digits}E0"


def _number_tests(expression: str, number: float) -> list[_Test]:
    if math.isinf(number):
        limit = _number(math.copysign(sys.float_info.max, number))
        return [_Test(f"{expression} {'>' if number > 0 else '<'} {limit}")]
    if number % 1 == 0 and not _is_long(int(number)):
        return [_Test(expression, str(int(number)))]
    return [_Test(expression, _number(same)) for same in precisions(number)]


def _case(whens: list[When], otherwise: Sql) -> Sql:
    branches = [exp.If(this=condition, true=result) for condition, result in whens]
    return exp.Case(ifs=branches, default=otherwise) if whens else otherwise


def _whens(pairs: Iterable[tuple[_Test, Sql]]) -> list[When]:
    """Gather the values that lead to one result into one list."""
    lists: dict[tuple[str, Sql], dict[str | None, None]] = defaultdict(dict)
    for test, result in pairs:
        lists[test.expression, result][test.value] = None
    whens = []
    for (expression, result), found in lists.items():
        condition, values = verbatim(expression), list(filter(None, found))
        lines = [", ".join(values[i : i + _PER_LINE]) for i in range(0, len(values), _PER_LINE)]
        if lines:
            condition = exp.In(this=condition, expressions=list(map(verbatim, lines)))
        whens.append((condition, result))
    return whens
