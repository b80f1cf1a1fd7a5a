"""The commands' inputs: files, and matrices or vectors typed in place."""

import argparse
import os
import re
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.losses import NAMED

if TYPE_CHECKING:
    import pandas as pd

    from ..learn.sources import FileOptions

_SPELT = {
    "sep": {"tab": "\t", "\\t": "\t", "space": " "},
    "quote": {"none": "", "double": '"', "single": "'"},
}
_SETTINGS = (
    *("header", "row_names", "totals", "skip", "skip_footer", "blank_is_zero", "decimal"),
    *("sep", "quote", "encoding", "sheet"),
)


def add_table_options(parser: argparse.ArgumentParser, *, observations: bool = True) -> None:
    """Add the flags that settle ambiguous files.

    With `observations`, the command has one main table: it gets --x, --y and --weight, and the
    flags describe that table alone. Without, they describe every matrix that the command reads.
    """
    parser.set_defaults(has_main_table=observations)
    if observations:
        group = parser.add_argument_group("a file with one row per observation")
        group.add_argument(
            "--x",
            action="append",
            metavar="COLUMN",
            help="the categories, by name or by number from 1; repeat it to cross columns",
        )
        group.add_argument("--y", metavar="COLUMN", help="the label")
        group.add_argument("--weight", metavar="COLUMN", help="how many times each row counts")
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
            add("--totals", choices=("drop", "keep"), help="what to do with a totals row or column")
        add("--blank-is-zero", action="store_true", help="read empty cells as 0")
        add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--skip", type=int, default=0, metavar="N", help="pass over the first N rows")
    add("--skip-footer", type=int, default=0, metavar="N", help="pass over the last N rows")
    add("--sep", metavar="MARK", help="the separator: a character, tab or space")
    add("--quote", choices=tuple(_SPELT["quote"]), help="the quotation mark")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first with a table)")


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in _SETTINGS if hasattr(args, name)}
    return {name: _SPELT.get(name, {}).get(value, value) for name, value in given.items()}


def file_options(args: argparse.Namespace) -> "FileOptions":
    """What the flags of `add_file_options` say."""
    from ..learn.sources import FileOptions

    return FileOptions(**_settings(args))


def _matrix_options(args: argparse.Namespace) -> "FileOptions":
    return file_options(argparse.Namespace() if getattr(args, "has_main_table", False) else args)


def load_table(args: argparse.Namespace, path: str) -> "pd.DataFrame":
    """Counts or probabilities `[x, y]`, from a table or from one row per observation."""
    from ..learn.tables import read_table

    columns: dict[str, Any] = {name: getattr(args, name, None) for name in ("x", "y", "weight")}
    return read_table(path, **columns, **_settings(args))


def load_matrix(args: argparse.Namespace, path: str, name: str) -> "pd.DataFrame":
    """A channel, experiment or cost matrix: a file, or typed as in `0,1;4,0`."""
    import pandas as pd

    if _is_typed(path):
        return pd.DataFrame(_typed_rows(path, name))
    from ..learn.tables import read_matrix

    return read_matrix(path, _matrix_options(args))


def load_vector(args: argparse.Namespace, text_or_path: str, name: str) -> "pd.Series":
    """A prior: a file, or typed as in `0.5,0.5`."""
    import pandas as pd

    if not _is_typed(text_or_path):
        from ..learn.tables import read_vector

        return read_vector(text_or_path, _matrix_options(args))
    rows = _typed_rows(text_or_path, name)
    if len(rows) > 1 and len(rows[0]) > 1:
        raise InputError(
            f"{name} must be one list of numbers with decimal points, such as 0.5,0.5; "
            f"got {text_or_path!r}."
        )
    return pd.Series([number for row in rows for number in row])


def load_loss(args: argparse.Namespace, name_or_path: str) -> Any:
    """A loss's name, or a cost matrix `[y, action]` as `load_matrix` reads it."""
    if name_or_path.lower() in NAMED:
        return name_or_path.lower()
    if not os.path.exists(name_or_path) and re.fullmatch(r"[A-Za-z][\w-]*|0-1", name_or_path):
        raise InputError(
            f"The loss {name_or_path!r} is neither a file nor one of {', '.join(NAMED)}. "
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
    try:
        number = float(Fraction(cell) if "/" in cell else cell)
    except (ValueError, ArithmeticError):
        number = float("nan")
    if number != number:
        raise InputError(
            f"{name}: the entry in row {row}, column {column} is {cell!r}, not a number. "
            "Type numbers such as 0.25, 1/3 or inf, or give a file's name."
        )
    return number
