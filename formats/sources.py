"""Opening a file as rows of cells. DuckDB parses text and Parquet, and calamine workbooks."""

import csv
import glob
import gzip
import json
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.files import PathLike
from .categories import spell
from .options import FileOptions
from .spelling import SPACES, Typed, clean, without_nul
from .workbooks import sheet_values

PARQUET = (".parquet", ".pq")
Rows = list[list[str]]
_AS_TOLD = "skip = 0, auto_detect = false, hive_partitioning = false, nullstr = chr(1)"
_BLOCK = 2**20
_R_HEADER = re.compile(r'"[^"]*"( "[^"]*")+[\r\n]')
"""Quoted names with spaces between them, from R's write.table. DuckDB never tries a space."""
_WHOLE_CELLS = re.compile(r'(?:[^"]|(?<![^,;|\s])"(?:[^"]|"")*"(?![^,;|\s]))*')
"""A line whose quotation marks enclose cells, or are doubled within them."""
_BROKEN_GZIP = "it is not a whole gzip file. Copy or download it again"
_UNREAD = {
    "a Feather or Arrow file": (".feather", ".arrow", ".ipc"),
    "a Stata file": (".dta",),
    "an SPSS file": (".sav", ".zsav"),
    "a SAS file": (".sas7bdat", ".xpt"),
    "an R data file": (".rds", ".rda", ".rdata"),
    "a pickle": (".pkl", ".pickle"),
    "another kind of workbook": (".xls", ".xlsb", ".ods", ".numbers"),
    "compressed, but not by gzip": (".bz2", ".xz", ".7z"),
}
_CAUSES = {
    "^Out of Memory": "there is not enough memory",
    "^IO Error.*GZIP": _BROKEN_GZIP,
    "invalid unicode|not utf-8": "it is not UTF-8 text. Give --encoding, as in cp1252 or utf-16",
    "maximum line size": "a row is longer than 2 MB. Check its quotation marks, or use Parquet",
}


@dataclass
class Source:
    """An open file. `cells` is SQL for its columns c0, c1, ... and the row number `line`.

    Only Parquet has `names`. A workbook's columns have the type CELL, and t0, t1, ... beside them.
    """

    path: PathLike
    db: duckdb.DuckDBPyConnection
    cells: str = "cells"
    types: list[str] = field(default_factory=list)
    names: list[str] | None = None
    index: str | None = None
    """If the last column is a data frame's index, its name, which may be empty."""
    sep: str = ","
    """Also a hint of the decimal mark. A workbook gives none, since it may be from any country."""
    quotes_text: bool = False
    parsed: Rows | None = None
    """All the cleaned rows of a small file, if they did not have to pass through DuckDB."""
    faults: dict[str, str] = field(default_factory=dict)
    """SQL conditions that mark a row as wrongly split, each with what to tell the user."""

    def text(self, column: int) -> str:
        """SQL for a column as category names; the counterpart of `clean`."""
        cell = f"c{column}::VARCHAR"
        if self.types[column].startswith(("DOUBLE", "FLOAT", "TIMESTAMP")):
            cell = rf"regexp_replace({cell}, '\.0$|^-?nan$| 00:00:00$', '')"
        return f"coalesce(nfc_normalize(trim({cell}, {literal(SPACES)})), '')"

    def is_typed(self, column: int) -> str:
        """SQL for whether a cell was stored as something other than text."""
        return {"CELL": f"t{column}", "VARCHAR": "false"}.get(self.types[column], "true")

    def rows(self, limit: int | None = None) -> dict[int, list[str]]:
        """The cleaned cells of the rows that are not blank, by row number."""
        cells = ", ".join(map(self.text, range(len(self.types))))
        found = self.db.execute(f"SELECT line, {cells} FROM {self.cells} LIMIT ?", [limit])
        return {line: row for line, *row in found.fetchall() if any(row)}

    def cached(self, rows: str) -> str:
        """SQL for a copy of these rows on disk, from which one column is read without the rest."""
        folder = self.db.sql("SELECT current_setting('temp_directory')").fetchall()[0][0]
        copy = Path(folder, "rows.parquet")
        self.db.execute(f"COPY {rows} TO {literal(copy)} (FORMAT parquet, ROW_GROUP_SIZE 20000)")
        return f"read_parquet({_pattern(copy)})"

    def check_rows(self) -> None:
        """Refuse a file in which the parser would lose a row or part of one."""
        if self.faults:
            firsts = ", ".join(f"min(line) FILTER ({fault})" for fault in self.faults)
            lines = self.db.execute(f"SELECT {firsts} FROM {self.cells}").fetchall()[0]
            for line, message in zip(lines, self.faults.values(), strict=True):
                if line is not None:
                    raise InputError(f"{self.path}: row {line} {message}")


class Grid(NamedTuple):
    """The cells of a small file, and the options with what its format settles."""

    path: PathLike
    rows: Rows
    options: FileOptions
    sep: str


def read_grid(path: PathLike, options: FileOptions) -> Grid:
    """The rows that are neither blank nor skipped, less the columns with nothing in them."""
    with open_source(path, options, small=True) as source:
        source.check_rows()
        rows = list(filter(any, source.parsed or source.rows().values()))
        if source.names is not None:
            kinds = [str if kind == "VARCHAR" else Typed for kind in source.types]
            rows = [[kind(cell) for kind, cell in zip(kinds, row, strict=True)] for row in rows]
            rows, options = [list(map(clean, source.names)), *rows], replace(options, header=True)
            if source.index is not None:
                rows[0][-1] = source.index
                rows = [[row[-1], *row[:-1]] for row in rows]
                options = replace(options, row_names=True)
    rows = rows[options.skip : max(len(rows) - options.skip_footer, 0)]
    if not rows:
        raise InputError(f"{path} is empty: it has no rows to read.")
    return Grid(path, filled_columns(rows), options, source.sep)


def filled_columns(rows: Rows) -> Rows:
    """Drop the columns with nothing in them."""
    return list(map(list, zip(*filter(any, zip(*rows, strict=True)), strict=True)))


def suffix_of(path: PathLike) -> str:
    return Path(path).suffix.lower()


def literal(text: object, mark: str = "'") -> str:
    """Text quoted for DuckDB, or with `"` a name. sqlglot takes longer to load than most files."""
    return mark + without_nul(str(text)).replace(mark, 2 * mark) + mark


def _pattern(path: PathLike) -> str:
    return literal(glob.escape(str(Path(path).absolute())))


def existing_file(path: PathLike) -> Path:
    """The path of a regular file that can be opened."""
    file = Path(path).absolute()
    try:
        if file.exists() and not file.is_file():
            raise InputError(f"Cannot read {path}: it is not a regular file. Give a file's name.")
        file.open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not file.stat().st_size:
        raise InputError(f"{path} is empty. Save or export it again.")
    return file


def load_array(path: PathLike) -> Any:
    """The array in a `.npy` file, mapped into memory."""
    file = existing_file(path)
    try:
        return np.lib.format.open_memmap(file, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as a NumPy array: {error}") from None


@contextmanager
def open_source(path: PathLike, options: FileOptions, *, small: bool) -> Iterator[Source]:
    """Open a file by its suffix. The dialect of a `small` one is judged from all of its rows."""
    file, suffix = existing_file(path), suffix_of(path)
    for kind in (kind for kind, suffixes in _UNREAD.items() if suffix in suffixes):
        remedy = "Save it as .csv, .csv.gz, .xlsx or .parquet."
        raise InputError(f"Cannot read {path}: it is {kind}. {remedy}")
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    # With more threads Ctrl-C waits for the query, and sums vary in their last digits.
    with (
        tempfile.TemporaryDirectory(prefix="lecam-") as scratch,
        closing(duckdb.connect(config={**offline, "temp_directory": scratch, "threads": 1})) as db,
    ):
        source = Source(path, db)
        try:
            db.execute("SET enable_progress_bar = false")
            if suffix in PARQUET:
                _open_parquet(source, small)
            elif suffix in (".xlsx", ".xlsm"):
                source.sep = ""
                _open_values(source, sheet_values(path, options.sheet), small)
            elif suffix == ".npy":
                _open_values(source, np.atleast_2d(load_array(path).T).T.tolist(), small)
            elif zipfile.is_zipfile(file):
                raise InputError(f"{path} is a zip file. Unpack it, or name a workbook .xlsx.")
            else:
                file, options = _as_plain_csv(source, options, Path(scratch, "plain"))
                _open_text(source, file, options, small)
            yield source
        except (duckdb.Error, RuntimeError) as error:
            if re.search("^INTERRUPT|Query interrupted", str(error)):  # how DuckDB passes on Ctrl-C
                raise KeyboardInterrupt from None
            raise (_unreadable(path, error) if isinstance(error, duckdb.Error) else error) from None


def _unreadable(path: PathLike, error: Exception) -> InputError:
    cause = str(error).splitlines()[0].split("Error: ", 1)[-1].rstrip(".")
    if isinstance(error, duckdb.InvalidInputException) and suffix_of(path) not in PARQUET:
        cause += ". Check its quotation marks, or give --sep and --quote"
    known = (plain for sign, plain in _CAUSES.items() if re.search(sign, str(error), re.IGNORECASE))
    return InputError(f"Cannot read {path}: {next(known, cause)}.")


def _as_plain_csv(source: Source, options: FileOptions, copy: Path) -> tuple[Path, FileOptions]:
    """The file, or a copy in UTF-8 with quotation marks doubled, and the options to read it by."""
    path = source.path
    opener: Any = gzip.open if suffix_of(path) == ".gz" else open
    encoding, errors = (options.encoding, "strict") if options.encoding else ("utf-8", "ignore")
    try:
        with opener(path, "rt", encoding=encoding, errors=errors, newline="") as old:
            head = block = (old.read(_BLOCK) + old.readline()).removeprefix("\ufeff")
            while block and '\\"' not in block:
                block = old.read(_BLOCK) + old.readline()
        source.quotes_text = head.startswith('"')
        if options.sep is None and _R_HEADER.match(head):
            options = replace(options, sep=" ")
        escaped = options.quote in (None, '"') and any(
            not _WHOLE_CELLS.fullmatch(line) and _WHOLE_CELLS.fullmatch(_undo_escapes(line))
            for line in block.splitlines()
            if '\\"' in line
        )
        if not escaped and not options.encoding:
            return Path(path), options
        with opener(path, "rt", encoding=encoding, newline="") as old, copy.open("wb") as new:
            new.writelines((_undo_escapes(line) if escaped else line).encode() for line in old)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"Cannot read {path}: {_BROKEN_GZIP}.") from None
    except (UnicodeError, LookupError, OSError) as error:
        raise InputError(f"Cannot read {path} with --encoding {encoding}: {error}.") from None
    return copy, options


def _undo_escapes(line: str) -> str:
    """R, MySQL and Spark put a backslash before a quotation mark, where CSV doubles it."""
    return re.sub(r'\\(["\\])', lambda found: '""' if found[1] == '"' else "\\", line)


def _open_text(source: Source, file: Path, options: FileOptions, small: bool) -> None:
    # Left to itself DuckDB skips what it takes for titles or comments. Padding short rows, which
    # needs the serial reader, hands every row over.
    common = f"{_pattern(file)}, header = false, comment = '', null_padding = 1, parallel = false"
    sep, quote, width = _sniff(source, f"{common}, sample_size = {-1 if small else 20480}", options)
    source.sep, source.types = sep, ["VARCHAR"] * width
    if small and quote == '"':  # DuckDB is slow on many columns; plain CSV does not need it
        with suppress(csv.Error, TypeError, ValueError), file.open(encoding="utf-8-sig") as text:
            reader = csv.reader(text, delimiter=sep, skipinitialspace=sep != " ", strict=True)
            rows = [[*map(clean, row), *[""] * (width - len(row))] for row in reader]
            if len(rows) == reader.line_num and max(map(len, rows)) == width:
                source.parsed = rows
                return
    # Two spare columns catch what would fall off the end of a long row. Only padding is NULL.
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(width + 2))
    dialect = f"delim = {literal(sep)}, quote = {literal(quote)}, escape = {literal(quote)}"
    scan = f"read_csv({common}, {dialect}, {_AS_TOLD}, columns = {{{columns}}}, strict_mode ="
    source.cells = f"(SELECT row_number() OVER () AS line, * FROM {scan} false))"
    cells, mark = ", ".join(f"c{i}" for i in range(width)), literal(sep)
    if options.quote is None and not quote:
        quoted = literal(f'(^|{re.escape(sep)}) *"[^"]*" *($|{re.escape(sep)})')
        source.faults[f"regexp_matches(concat_ws({mark}, {cells}), {quoted})"] = (
            "has a quoted cell, but the file also has a stray quotation mark. Double that one, or "
            "give --quote none if all the marks are plain text."
        )
    elif options.quote is None and width > 1:
        seps = f"len(string_split(concat({cells}), {mark})) >= {width}"
        source.faults[f"CASE WHEN contains(concat({cells}), chr(10)) THEN {seps} END"] = (
            "opens a quotation that runs over whole rows. If quotation marks are plain text in "
            "this file, give --quote none; if the cell really is that long, --quote double."
        )
    if quote:  # The lenient reader garbles a stray mark. The strict one fails, or stops before it.
        stray = "has a stray quotation mark. Double it, or give --quote none if it is plain text."
        try:
            whole = source.db.execute(f"SELECT count(*) FROM {scan} true)").fetchall()[0][0]
            source.faults[f"line > {whole}"] = stray
        except duckdb.InvalidInputException as error:  # it also refuses mixed line ends
            if line := re.search(r"Line: (\d+).*unterminated quote", str(error), re.DOTALL):
                raise InputError(f"{source.path}: line {line[1]} {stray}") from None
    source.faults[f"trim(concat(c{width}, c{width + 1})) <> ''"] = (
        f"has more than {width} cells. Put quotation marks around text that holds {sep!r}."
    )


def _sniff(source: Source, known: str, options: FileOptions) -> tuple[str, str, int]:
    """DuckDB's separator and width, under the first rule for quotation marks that the file obeys.

    Its strict mode judges far better, but refuses a file with two kinds of line end.
    """
    if sep := options.sep or ("\t" if suffix_of(source.path) == ".tsv" else None):
        known += f", delim = {literal(sep)}"
    quotes = ('"', "") if options.quote is None else (options.quote,)
    for quote, strict in [*((quote, True) for quote in quotes), (quotes[0], False)]:
        try:
            sep, width = source.db.execute(
                f"SELECT Delimiter, len(Columns) FROM sniff_csv({known}, all_varchar = true, "
                f"quote = {literal(quote)}, escape = {literal(quote)}, strict_mode = {strict})"
            ).fetchall()[0]
            return sep, quote, width
        except duckdb.InvalidInputException as error:
            refusal = error
    raise refusal


def _open_parquet(source: Source, small: bool) -> None:
    db, file = source.db, _pattern(source.path)
    db.execute("SET TimeZone = 'UTC'")
    # DuckDB renames columns that differ only in case, so the names come from the schema's tree.
    source.names, nested = [], 0
    schema = db.execute(f"SELECT name, num_children FROM parquet_schema({file})").fetchall()
    for name, children in schema[1:]:
        source.names += [] if nested else [name]
        nested += (children or 0) - bool(nested)
    aliases = ", ".join(f"c{i}" for i in range(len(source.names)))
    scan = f"read_parquet({file}, hive_partitioning = false) t({aliases})"
    source.cells = f"(SELECT row_number() OVER () AS line, * FROM {scan})"
    # pandas stores an index after the columns or, if it is a range, in the metadata alone.
    query = f"SELECT value FROM parquet_kv_metadata({file}) WHERE key = 'pandas'"
    for (metadata,) in db.sql(query).fetchall():
        match json.loads(metadata).get("index_columns"):
            case [str(name)] if name == source.names[-1]:
                source.index = name.removeprefix("__index_level_0__")
            case [{"name": name, "start": int(start), "step": int(step)}]:
                if name is not None or (small and (start, step) != (0, 1)):
                    index = f"{start} + {step} * (line - 1) AS c{len(source.names)}"
                    source.cells = f"(SELECT *, {index} FROM {source.cells})"
                    source.index = clean(name)
                    source.names.append(source.index)
    source.types = list(map(str, db.sql(f"FROM {source.cells}").types))[1:]


def _open_values(source: Source, rows: list[list[Any]], small: bool) -> None:
    if not rows or not rows[0]:
        raise InputError(f"{source.path} is empty. Save or export it again.")
    source.types = ["CELL"] * len(rows[0])
    if small:
        source.parsed = [list(map(clean, row)) for row in rows]
        return
    values = pd.DataFrame(rows, dtype=object)
    typed = ~values.map(lambda value: isinstance(value, str))
    cells = values.mask(typed, values.map(spell)).add_prefix("c").join(typed.add_prefix("t"))
    source.db.register("cells", cells.assign(line=cells.index + 1))
