"""Opening a file as rows of cells. DuckDB parses text and Parquet, and openpyxl workbooks."""

import glob
import json
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection as Connection

from ..core.errors import InputError, warn
from ..core.files import PathLike
from .options import FileOptions
from .spelling import SPACES, clean

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")


@dataclass
class Source:
    """An open file: the view `cells`, with columns c0, c1, ... and the row number `line`.

    Only Parquet has `names`, and columns that are not text.
    """

    path: PathLike
    db: Connection
    types: list[str]
    names: list[str] | None = None
    sep: str = ","
    faults: dict[str, str] = field(default_factory=dict)
    """SQL conditions that mark a row as wrongly split, each with what to tell the user."""

    def text(self, column: int) -> str:
        """SQL for a column as category names; the counterpart of `clean`."""
        cell = f"c{column}::VARCHAR"
        if self.types[column] in ("DOUBLE", "FLOAT"):
            cell = rf"regexp_replace({cell}, '\.0$|^-?nan$', '')"
        elif self.types[column].startswith("TIMESTAMP"):
            cell = f"regexp_replace({cell}, ' 00:00:00$', '')"
        return f"coalesce(nfc_normalize(trim({cell}, {literal(SPACES)})), '')"

    def rows(self, limit: int | None = None) -> list[tuple[int, list[str]]]:
        """The numbers and cleaned cells of the rows that are not blank."""
        cells = ", ".join(map(self.text, range(len(self.types))))
        query = f"SELECT line, {cells} FROM cells" + (f" LIMIT {limit}" if limit else "")
        return [(row[0], list(row[1:])) for row in self.db.sql(query).fetchall() if any(row[1:])]

    def check_rows(self) -> None:
        """Refuse a file in which the parser would lose a row or part of one."""
        if self.faults:
            firsts = ", ".join(f"min(line) FILTER ({fault})" for fault in self.faults)
            lines = self.db.sql(f"SELECT {firsts} FROM cells").fetchall()[0]
            for line, message in zip(lines, self.faults.values(), strict=True):
                if line is not None:
                    raise InputError(f"{self.path}: row {line} {message}")


class Grid(NamedTuple):
    """Cells of a small file, and the options with what its format settles."""

    path: PathLike
    rows: list[list[str]]
    options: FileOptions
    sep: str


def read_grid(path: PathLike, options: FileOptions, index_first: bool = False) -> Grid:
    """The rows that are neither blank nor skipped, less the columns with nothing in them."""
    with open_source(path, options, small=True) as source:
        source.check_rows()
        rows = [row for _, row in source.rows()]
        if source.names is not None:
            rows, options = [source.names, *rows], replace(options, header=True)
            # pandas stores a frame's index after its columns, and says so in the file's metadata.
            query = f"SELECT value FROM parquet_kv_metadata({_pattern(path)}) WHERE key = 'pandas'"
            for (metadata,) in source.db.sql(query).fetchall():
                if index_first and json.loads(metadata).get("index_columns") == source.names[-1:]:
                    rows = [[row[-1], *row[:-1]] for row in rows]
                    options = replace(options, row_names=True)
    rows = rows[options.skip : max(len(rows) - options.skip_footer, 0)]
    if not rows:
        raise InputError(f"{path} is empty: it has no rows to read.")
    return Grid(path, filled_columns(rows), options, source.sep)


def filled_columns(rows: list[list[str]]) -> list[list[str]]:
    """Drop the columns with nothing in them."""
    return list(map(list, zip(*filter(any, zip(*rows, strict=True)), strict=True)))


def suffix_of(path: PathLike) -> str:
    return Path(path).suffix.lower()


def _pattern(path: PathLike) -> str:
    return literal(glob.escape(str(Path(path).absolute())))


def literal(text: object) -> str:
    """Text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def existing_file(path: PathLike) -> Path:
    """The path of a regular file that can be opened."""
    file = Path(path)
    try:
        if file.exists() and not file.is_file():
            raise InputError(f"Cannot read {path}: it is not a regular file. Give a file's name.")
        file.open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not file.stat().st_size:
        raise InputError(f"{path} is empty. Save or export it again.")
    return file.absolute()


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
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"Cannot read {path}: save it as .xlsx or .csv.")
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with (
        tempfile.TemporaryDirectory(prefix="lecam-") as scratch,
        closing(duckdb.connect(config={**offline, "temp_directory": scratch})) as db,
    ):
        try:
            db.execute("SET enable_progress_bar = false")
            # With more threads Ctrl-C waits for the query, and sums vary in their last digits.
            db.execute("SET threads = 1")
            if suffix in PARQUET:
                yield _open_parquet(path, db, file)
            elif suffix in WORKBOOKS:
                yield _open_rows(path, db, _sheet_rows(path, options.sheet))
            elif suffix == ".npy":
                yield _open_rows(path, db, np.atleast_2d(load_array(path).T).T.tolist())
            else:
                if options.encoding:
                    file = _recode(path, options.encoding, Path(scratch, f"recoded{suffix}"))
                yield _open_text(path, db, file, options, small)
        except (duckdb.Error, RuntimeError) as error:
            if re.search("^INTERRUPT|Query interrupted", str(error)):  # how DuckDB passes on Ctrl-C
                raise KeyboardInterrupt from None
            raise (_unreadable(path, error) if isinstance(error, duckdb.Error) else error) from None


def _unreadable(path: PathLike, error: Exception) -> InputError:
    if re.search("unicode|utf-8", str(error), re.IGNORECASE):
        return InputError(
            f"{path} is not UTF-8 text. Name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16, or save it as UTF-8."
        )
    cause = str(error).splitlines()[0].split("Error: ", 1)[-1].rstrip(".")
    if suffix_of(path) not in PARQUET:
        cause += ". Check its quotation marks, or give --sep and --quote"
    return InputError(f"Cannot read {path}: {cause}.")


def _recode(path: PathLike, encoding: str, copy: Path) -> Path:
    try:
        with open(path, encoding=encoding) as old, copy.open("w", encoding="utf-8") as new:
            shutil.copyfileobj(old, new)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {path} with --encoding {encoding}: {error}.") from None
    return copy


def _open_text(
    path: PathLike, db: Connection, file: Path, options: FileOptions, small: bool
) -> Source:
    # Left to itself DuckDB skips what it takes for titles or comments. Padding short rows, which
    # needs the serial reader, hands every row over.
    common = f"{_pattern(file)}, header = false, comment = '', null_padding = 1, parallel = false"
    sep = options.sep or ("\t" if file.suffix.lower() == ".tsv" else None)
    known = f"{common}, sample_size = {-1 if small else 20480}"
    sep, quote, width = _sniff(db, known + (f", delim = {literal(sep)}" if sep else ""), options)
    # Two spare columns catch what would fall off the end of a long row.
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(width + 2))
    db.execute(
        f"CREATE {'TABLE' if small else 'VIEW'} cells AS SELECT row_number() OVER () AS line, * "
        f"FROM read_csv({common}, skip = 0, auto_detect = false, strict_mode = false, "
        "hive_partitioning = false, "
        f"delim = {literal(sep)}, quote = {literal(quote)}, escape = {literal(quote)}, "
        f"columns = {{{columns}}})"
    )
    faults = {
        f"trim(concat(c{width}, c{width + 1})) <> ''": (
            f"has more than {width} cells. Put quotation marks around text that holds {sep!r}."
        )
    }
    if options.quote is None and width > 1:
        row = f"concat({', '.join(f'c{i}' for i in range(width))})"
        seps = f"len(string_split({row}, {literal(sep)})) >= {width}"
        faults[f"CASE WHEN contains({row}, chr(10)) THEN {seps} END"] = (
            "opens a quotation that runs over whole rows. If quotation marks are plain text in "
            "this file, give --quote none; if the cell really is that long, --quote double."
        )
    return Source(path, db, ["VARCHAR"] * width, sep=sep, faults=faults)


def _sniff(db: Connection, known: str, options: FileOptions) -> tuple[str, str, int]:
    """DuckDB's separator and width, under the first rule for quotation marks that the file obeys.

    Its strict mode judges far better, but refuses a file with two kinds of line end.
    """
    quotes = ('"', "") if options.quote is None else (options.quote,)
    rules = [*((quote, True) for quote in quotes), (quotes[0], False)]
    for quote, strict in rules:
        try:
            sep, width = db.sql(
                f"SELECT Delimiter, len(Columns) FROM sniff_csv({known}, all_varchar = true, "
                f"quote = {literal(quote)}, escape = {literal(quote)}, strict_mode = {strict})"
            ).fetchall()[0]
            return sep, quote, width
        except duckdb.InvalidInputException as error:
            refusal = error
    raise refusal


def _open_parquet(path: PathLike, db: Connection, file: Path) -> Source:
    scan = f"read_parquet({_pattern(file)}, hive_partitioning = false)"
    relation = db.sql(f"SELECT * FROM {scan}")
    aliases = ", ".join(f"c{i}" for i in range(len(relation.columns)))
    db.execute(f"CREATE VIEW unnumbered AS SELECT * FROM {scan} t({aliases})")
    db.execute("CREATE VIEW cells AS SELECT row_number() OVER () AS line, * FROM unnumbered")
    return Source(path, db, list(map(str, relation.types)), list(map(clean, relation.columns)))


def _open_rows(path: PathLike, db: Connection, rows: Sequence[Sequence[Any]]) -> Source:
    frame = pd.DataFrame([dict(enumerate(map(clean, r))) for r in rows], dtype=object).fillna("")
    if frame.empty:
        raise InputError(f"{path} is empty. Save or export it again.")
    db.register("cells", frame.add_prefix("c").assign(line=np.arange(1, len(frame) + 1)))
    return Source(path, db, ["VARCHAR"] * frame.shape[1])


def _sheet_rows(path: PathLike, wanted: str | None) -> list[Any]:
    import openpyxl

    try:
        with warnings.catch_warnings(), open(path, "rb") as file:
            warnings.simplefilter("ignore")  # about styles and other things that are not read
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some writers record too small a range
            filled = {s.title: s for s in sheets if any(v is not None for r in s.values for v in r)}
            shown = [name for name, sheet in filled.items() if sheet.sheet_state == "visible"]
            # A cover sheet of notes has one cell to a row.
            wide = (n for n in shown if any(len(r) - r.count(None) > 1 for r in filled[n].values))
            name = next(wide, shown[0] if shown else None) if wanted is None else wanted
            rows = list(filled[name].values) if name in filled else []
    except Exception as error:  # openpyxl lets the errors of zipfile and the XML parser through
        raise InputError(f"Cannot read {path} as an Excel workbook: {error}.") from None
    names = ", ".join(map(repr, filled))
    if wanted is not None and not rows:
        raise InputError(f"{path} has no sheet {wanted!r} with cells in it. It has {names}.")
    if wanted is None and len(filled) > 1:
        warn(f"{path}: read the sheet {name!r} of {names}. --sheet picks another.", UserWarning)
    return rows
