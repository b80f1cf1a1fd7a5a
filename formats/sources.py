"""Opening a file as rows of cells. DuckDB parses text and Parquet, and openpyxl workbooks."""

import csv
import glob
import gzip
import json
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd

from ..core.errors import InputError, warn
from ..core.files import PathLike
from .categories import spell
from .options import FileOptions
from .spelling import SPACES, Typed, clean, without_nul

PARQUET = (".parquet", ".pq")
Rows = list[list[str]]
_AS_TOLD = "skip = 0, auto_detect = false, hive_partitioning = false, nullstr = chr(1)"
_CAUSES = {
    "^Out of Memory": "there is not enough memory",
    "^IO Error.*GZIP": "it is not a whole gzip file. Copy or download it again",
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
    sep: str = ","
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


def read_grid(path: PathLike, options: FileOptions, index_first: bool = False) -> Grid:
    """The rows that are neither blank nor skipped, less the columns with nothing in them."""
    with open_source(path, options, small=True) as source:
        source.check_rows()
        rows = list(filter(any, source.parsed or source.rows().values()))
        if source.names is not None:
            kinds = [str if kind == "VARCHAR" else Typed for kind in source.types]
            rows = [[kind(cell) for kind, cell in zip(kinds, row, strict=True)] for row in rows]
            rows, options = [list(map(clean, source.names)), *rows], replace(options, header=True)
            # pandas stores a frame's index after its columns, and says so in the file's metadata.
            query = f"SELECT value FROM parquet_kv_metadata({_pattern(path)}) WHERE key = 'pandas'"
            for (metadata,) in source.db.sql(query).fetchall() if index_first else ():
                if json.loads(metadata).get("index_columns") == source.names[-1:]:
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
    if suffix in (".xls", ".xlsb", ".ods", ".numbers", ".bz2", ".xz", ".7z"):
        raise InputError(f"Cannot read {path}: save it as .xlsx, .csv or .csv.gz.")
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
                _open_parquet(source)
            elif suffix in (".xlsx", ".xlsm"):
                _open_values(source, sheet_values(path, options.sheet), small)
            elif suffix == ".npy":
                _open_values(source, np.atleast_2d(load_array(path).T).T.tolist(), small)
            elif zipfile.is_zipfile(file):
                raise InputError(f"{path} is a zip file. Unpack it, or name a workbook .xlsx.")
            else:
                if options.encoding:
                    file = _recode(path, options.encoding, Path(scratch, "recoded"))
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


def _recode(path: PathLike, encoding: str, copy: Path) -> Path:
    opener: Any = gzip.open if suffix_of(path) == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, newline="") as old, copy.open("wb") as new:
            new.writelines(line.encode() for line in old)
    except (UnicodeError, LookupError, EOFError, OSError) as error:
        raise InputError(f"Cannot read {path} with --encoding {encoding}: {error}.") from None
    return copy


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


def _open_parquet(source: Source) -> None:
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
    source.types = list(map(str, db.sql(f"FROM {scan}").types))
    source.cells = f"(SELECT row_number() OVER () AS line, * FROM {scan})"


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


def sheet_values(path: PathLike, wanted: str | None) -> list[list[Any]]:
    """The values in a workbook's sheet, in rows of one length."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(), open(path, "rb") as file:
            warnings.simplefilter("ignore")  # about styles and other things that are not read
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some writers record too small a range
            filled = {s.title: s for s in sheets if any(v is not None for r in s.values for v in r)}
            shown = [name for name, sheet in filled.items() if sheet.sheet_state == "visible"]
            # A cover sheet of notes has one cell to a row.
            wide = (n for n in shown if any(len(r) - r.count(None) > 1 for r in filled[n].values))
            name = next(wide, shown[0] if shown else None) if wanted is None else wanted
            cells = list(filled[name].rows) if name in filled else []
            width = max(map(len, cells), default=0)
            rows = [[cell.value for cell in row] + [None] * (width - len(row)) for row in cells]
            # Only a full load tells of merges and formulas, and they matter only where a gap is.
            whole = load_workbook(file)[name] if any(None in row for row in rows) else None
    except Exception as error:  # openpyxl lets the errors of zipfile and the XML parser through
        raise InputError(f"Cannot read {path} as an Excel workbook: {error!r}.") from None
    names = ", ".join(map(repr, filled))
    if wanted is not None and not rows:
        raise InputError(f"{path} has no sheet {wanted!r} with cells in it. It has {names}.")
    if wanted is None and len(filled) > 1:
        warn(f"{path}: read the sheet {name!r} of {names}. --sheet picks another.", UserWarning)
    if whole is not None:
        # A formula whose saved value is empty text has the type "str".
        gaps = (c for row in cells for c in row if c.value is None and c.data_type == "n")
        for place in (gap.coordinate for gap in gaps if hasattr(gap, "row")):
            if whole[place].data_type == "f":
                remedy = "Open the workbook in a spreadsheet program and save it."
                raise InputError(f"{path}: the formula in {place} has no saved value. {remedy}")
        for left, top, right, bottom in (merge.bounds for merge in whole.merged_cells.ranges):
            block = rows[top - 1 : bottom]
            # A merged cell with nothing beside it is a title, and stays one cell.
            if sum(value is not None for row in block for value in row) > 1:
                for row in block:
                    row[left - 1 : right] = [block[0][left - 1]] * len(row[left - 1 : right])
    return rows
