"""The commands' inputs: files, or matrices and vectors typed in place."""

import argparse
import math
import os
import re
from contextlib import suppress
from dataclasses import asdict, fields
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.inputs import Labelled, as_array, as_channel
from ..core.losses import NAMED as LOSSES
from ..formats.options import DECIMALS, TOTALS, FileOptions
from ..formats.sparse import SPARSE_SUFFIXES, read_sparse

if TYPE_CHECKING:
    import pandas as pd

X_HELP = "the categories, by name or by number from 1; repeat it to cross columns"
_SPELT: dict[str, Any] = {
    "sep": {"tab": "\t", "\\t": "\t", "space": " "},
    "quote": {"none": "", "double": '"', "single": "'"},
}


def add_table_options(parser: argparse.ArgumentParser, *, observations: bool = True) -> None:
    """Add the flags that settle ambiguous files.

    With `observations`, the command has one main table: it gets --x, --y and --weight, and the
    flags describe that table alone. Without, they describe every matrix that the command reads.
    """
    parser.set_defaults(has_main_table=observations)
    if observations:
        add = parser.add_argument_group("a file with one row per observation").add_argument
        add("--x", action="append", metavar="COLUMN", help=X_HELP)
        add("--y", metavar="COLUMN", help="the label")
        add("--weight", metavar="COLUMN", help="each row's weight")
    add_file_options(parser, totals=observations)


def add_file_options(
    parser: argparse.ArgumentParser, *, numbers: bool = True, totals: bool = True
) -> None:
    """Add the flags about a file's form; `numbers` adds those that only a grid of them needs."""
    add = parser.add_argument_group("reading files (needed only when a message asks)").add_argument
    either = argparse.BooleanOptionalAction
    add("--header", action=either, help="whether the first row names the columns")
    if numbers:
        add("--row-names", action=either, help="whether the first column names the rows")
        if totals:
            add("--totals", choices=TOTALS, help="what to do with a totals row or column")
        add("--blank-is-zero", action="store_true", help="read empty cells as 0")
    add("--decimal", choices=DECIMALS, metavar="MARK", help="the decimal mark: . or ,")
    add("--skip", type=int, default=0, metavar="N", help="pass over the first N rows")
    add("--skip-footer", type=int, default=0, metavar="N", help="pass over the last N rows")
    add("--sep", metavar="MARK", help="the separator: a character, tab or space")
    add("--quote", choices=tuple(_SPELT["quote"]), help="the quotation mark")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first with a table)")


def file_options(args: argparse.Namespace) -> FileOptions:
    """What the flags of `add_file_options` say."""
    given = {field.name: getattr(args, field.name, field.default) for field in fields(FileOptions)}
    return FileOptions(**{name: _SPELT.get(name, {}).get(v, v) for name, v in given.items()})


def _matrix_options(args: argparse.Namespace) -> FileOptions:
    return FileOptions() if args.has_main_table else file_options(args)


def load_table(args: argparse.Namespace, path: str) -> "pd.DataFrame":
    """Counts or probabilities `[x, y]`, from a table or from one row per observation."""
    from ..formats.tables import read_table

    return read_table(path, x=args.x, y=args.y, weight=args.weight, **asdict(file_options(args)))


def load_matrix(args: argparse.Namespace, path: str, name: str) -> "pd.DataFrame":
    """A channel, experiment or cost matrix: a file, or typed as in `0,1;4,0`."""
    import pandas as pd

    if path.lower().endswith(SPARSE_SUFFIXES):
        return pd.DataFrame(as_array(read_sparse(path), name, 2).values)
    if _is_typed(path):
        return pd.DataFrame(_typed_rows(path, name))
    from ..formats.tables import read_matrix

    return read_matrix(path, _matrix_options(args))


def load_vector(args: argparse.Namespace, given: str | None, name: str, *words: str) -> Any:
    """A prior: a file, or typed as in `0.5,0.5`. None and any of the `words` stay as they are."""
    import pandas as pd

    if given is None or given in words:
        return given
    if not _is_typed(given):
        from ..formats.tables import read_vector

        return read_vector(given, _matrix_options(args))
    rows = _typed_rows(given, name)
    if len(rows) > 1 and len(rows[0]) > 1:
        raise InputError(
            f"{name} must be one list of numbers with decimal points, such as 0.5,0.5; "
            f"got {given!r}."
        )
    return pd.Series([number for row in rows for number in row])


def load_channel(args: argparse.Namespace, path: str, name: str) -> Labelled:
    return as_channel(load_matrix(args, path, name), name)


def load_loss(args: argparse.Namespace, name_or_path: str) -> Any:
    """A loss's name, or a cost matrix `[y, action]` as `load_matrix` reads it."""
    if name_or_path.lower() in LOSSES:
        return name_or_path.lower()
    if not os.path.exists(name_or_path) and re.fullmatch(r"[A-Za-z][\w-]*|0-1", name_or_path):
        raise InputError(
            f"The loss {name_or_path!r} is neither a file nor one of {', '.join(LOSSES)}. "
            "A cost matrix can also be typed, as in '0,1;4,0'."
        )
    return load_matrix(args, name_or_path, "loss")


def _is_typed(text: str) -> bool:
    if os.path.exists(text) or re.search(r"\.[A-Za-z]{2,}$", text):
        return False
    return bool(re.search(r"[,;]|^[-+.\d\s/\[\]]+$", text))


def _typed_rows(text: str, name: str) -> list[list[float]]:
    lines = re.split(r"\]\s*,?\s*\[|[;\n]", text.strip().strip("[]; "))
    cells = [re.split(r"\s*,\s*|\s+", line.strip()) for line in lines]
    rows = []
    for i, row in enumerate(cells, 1):
        if len(row) != len(cells[0]):
            raise InputError(
                f"{name} is ragged: row 1 has {len(cells[0])} entries and row {i} has {len(row)}. "
                "Put commas between entries and semicolons between rows, as in '0,1;4,0'."
            )
        rows.append([_typed_number(cell, name, i, j) for j, cell in enumerate(row, 1)])
    return rows


def _typed_number(cell: str, name: str, row: int, column: int) -> float:
    with suppress(ValueError, ArithmeticError):
        if not math.isnan(number := float(Fraction(cell) if "/" in cell else cell)):
            return number
    raise InputError(
        f"{name}: the entry in row {row}, column {column} is {cell!r}, not a number. "
        "Type numbers such as 0.25, 1/3 or inf, or give a file's name."
    )
