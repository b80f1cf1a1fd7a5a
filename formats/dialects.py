"""What differs among databases: how to read a cell as text or a number, and how to write text."""

import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from ..core.errors import InputError, warn
from .spelling import SPACES, without_nul


class _Idioms(NamedTuple):
    """Functions of a cell `{0}`. The defaults mean the same in DuckDB, SQLite and PostgreSQL."""

    text: str = "CAST({0} AS TEXT)"
    trim: str = f"TRIM({{0}}, '{SPACES}')"
    lower: str = "LOWER({0})"
    exact: str = "{0}"
    """Text that equals only itself, whatever the column's collation."""
    double: str = "CAST({0} AS DOUBLE PRECISION)"
    is_number: str = (
        "TRIM(LOWER(CAST({0} AS TEXT)), ' +-.0123456789e') IN ('', 'inf', 'infinity') "
        "AND TRIM(LOWER(CAST({0} AS TEXT)), ' +-.e') <> ''"
    )
    number: str = "{0}"
    """The value where `is_number`. With a named dialect it compiles for a column of any type."""
    is_typed: str = ""
    """Whether the cell is stored as something other than text. Databases share no test."""
    instant: str = "{0}"
    """A time that is spelt with an offset, in a form to compare with a spelling in UTC."""


_NUMBER = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?"
_BLANKS = "[ \\t\\r\\n\xa0]+"  # if MySQL leaves these escapes alone, its regular expressions do not
_TRIED = {
    "duckdb": _Idioms(
        trim="TRIM({0}, E' \\t\\r\\n' || CHR(160))",
        exact='{0} COLLATE "C"',
        is_number="NOT ISNAN(TRY_CAST({0} AS DOUBLE))",
        number="TRY_CAST({0} AS DOUBLE)",
        is_typed="TYPEOF({0}) NOT SIMILAR TO '(?s)VARCHAR.*|ENUM.*'",
        instant="TRY_CAST(CAST({0} AS TEXT) AS TIMESTAMPTZ)",
    ),
    "sqlite": _Idioms(
        trim="TRIM({0}, CHAR(32, 9, 13, 10, 160))",
        exact="{0} COLLATE BINARY",
        is_number="CAST({0} AS NUMERIC) = {0}",
        number="CAST({0} AS REAL)",
        is_typed="TYPEOF({0}) <> 'text'",
        instant="STRFTIME('%Y-%m-%d %H:%M:%f', {0})",
    ),
    "postgres": _Idioms(
        trim="BTRIM({0}, E' \\t\\r\\n' || CHR(160))",
        exact='{0} COLLATE "C"',
        is_number='CAST({0} AS TEXT) COLLATE "C" ~* '
        f"E'^[ \\t\\r\\n]*({_NUMBER}|-?inf(inity)?)[ \\t\\r\\n]*$'",
        number="CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION)",  # a boolean has no cast to a double
        is_typed="CAST(PG_TYPEOF({0}) AS TEXT) IN ('boolean', 'smallint', 'integer', 'bigint', "
        "'numeric', 'real', 'double precision')",
        instant="CAST(CAST({0} AS TEXT) AS TIMESTAMPTZ)",
    ),
    # MySQL's TRIM takes one character, and even its binary collations ignore trailing spaces.
    "mysql": _Idioms(
        text="CONVERT({0} USING utf8mb4)",
        trim=f"REGEXP_REPLACE({{0}}, _utf8mb4'(?s)^{_BLANKS}|{_BLANKS}(?!.)', '')",
        exact="CAST({0} AS BINARY)",
        double="CAST({0} AS DOUBLE)",
        is_number=f"CONVERT({{0}} USING utf8mb4) REGEXP '^[ \\t]*{_NUMBER}[ \\t\\r\\n]*$'",
        number="CAST({0} AS DOUBLE)",
        is_typed="CHARSET({0}) = 'binary'",
        instant="CAST(CONCAT(CONVERT_TZ(LEFT({0}, CHAR_LENGTH({0}) - 6), RIGHT({0}, 6), '+00:00'), "
        "'+00:00') AS BINARY)",
    ),
}
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql"}
_NOT_SQL = {"", "dax", "prql", "solr", "tableau"}
_LONGEST_NAME = 63
"""In bytes. PostgreSQL cuts a longer name in silence, and MySQL cannot store it."""
_FRAGILE = re.compile(r"([\\\x01-\x1f])")
"""What a server's settings, or a change of line ends in the query's file, would alter."""
_LINE_BREAK = "\0"
"""What stands for a line break in a name or text while the query is laid out."""


def dialect_name(given: str) -> str:
    """sqlglot's name for a database."""
    name = _ALIASES.get(str(given).lower(), str(given).lower())
    others = sorted({dialect.value for dialect in sqlglot.Dialects} - _NOT_SQL - set(_TRIED))
    if name not in (*_TRIED, *others):
        choices = f"{', '.join(_TRIED)} or, untested, {', '.join(others)}"
        raise InputError(f"dialect must be one of {choices}; got {given!r}.")
    return name


class Dialect:
    """Writes SQL for one database or, for None, SQL that DuckDB, SQLite and PostgreSQL share."""

    def __init__(self, name: str | None) -> None:
        self.name = None if name is None else dialect_name(name)
        self.is_tried = self.name in _TRIED
        if self.name and not self.is_tried:
            warn(
                f"lecam's queries are not tested in {name}. This one needs a comparison of text "
                "that heeds case and accents. Check it against Python on a sample.",
                UserWarning,
            )
        self._idioms = _TRIED.get(self.name or "", _Idioms())
        self._syntax = sqlglot.Dialect.get_or_raise(self.name)
        generator = self._syntax.generator()
        self._write, self._escape = generator.sql, generator.escape_str

    def read(self, column: str, *idioms: str) -> str:
        """A column of the table `t`, after each of these fields of `_Idioms` in turn."""
        template = "{0}"
        for idiom in idioms:
            template = getattr(self._idioms, idiom).format(template)
        cell = exp.column(self.identifier(column), "t")
        if self.name and not self.is_tried:
            parsed = sqlglot.parse_one(template.format(":cell"))
            return self._write(exp.replace_placeholders(parsed, cell=cell))
        return template.format(self._write(cell))

    def identifier(self, name: str) -> exp.Identifier:
        return exp.to_identifier(self._checked(name), quoted=True)

    def check_distinct(self, columns: Sequence[str]) -> None:
        if len(set(map(str.casefold, columns))) < len(columns):
            raise InputError("SQL cannot tell apart columns that differ only in case. Rename one.")
        starts = {name.encode()[:_LONGEST_NAME] for name in columns}
        if len(starts) < len(columns) and self.name == "postgres":
            fault = f"PostgreSQL reads only the first {_LONGEST_NAME} bytes of a column's name"
            raise InputError(f"{fault}, and two columns share those. Rename one.")

    def new_name(self, name: str) -> exp.Identifier:
        """An added column's name. If it is too long, a checksum replaces its middle."""
        whole = name.encode()
        if len(whole) > _LONGEST_NAME and self.name in (None, "postgres", "mysql"):
            checksum = f"_{zlib.crc32(whole):08x}_".encode()
            kept = (_LONGEST_NAME - len(checksum)) // 2
            name = (whole[:kept] + checksum + whole[-kept:]).decode(errors="ignore")
        return self.identifier(name)

    def literal(self, text: str) -> str:
        if not (self.is_tried and _FRAGILE.search(text)):
            return f"'{self._escape(self._checked(text))}'"
        parts = [
            self._write(exp.Chr(expressions=[exp.convert(ord(part))]))
            if i % 2
            else self.literal(part)
            for i, part in enumerate(_FRAGILE.split(text))
            if part
        ]
        return f"CONCAT({', '.join(parts)})" if self.name == "mysql" else " || ".join(parts)

    def write(self, query: exp.Expr) -> str:
        # In laying a query out, sqlglot would turn this text into a line break wherever it stood.
        sentinel = sqlglot.Generator.SENTINEL_LINE_BREAK
        safe = not any(sentinel in node.name for node in query.walk())
        return query.sql(self._syntax, pretty=safe, copy=False).replace(_LINE_BREAK, "\n")

    def _checked(self, text: str) -> str:
        if self.name is None and "\\" in text:
            raise InputError(
                f"Databases read the backslash in {text!r} differently. Name yours with dialect= "
                f"or --dialect: {', '.join(_TRIED)}."
            )
        return without_nul(text)


def verbatim(sql: str) -> exp.Expr:
    """SQL that is already in the dialect, as a leaf of a query."""
    return exp.Var(this=sql.replace("\n", _LINE_BREAK))
