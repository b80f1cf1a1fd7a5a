"""Reading tables of counts, matrices and vectors from files."""

import dataclasses
import glob
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.files import PathLike
from ..core.inputs import Labelled, as_array
from .layout import cell_error, find_table, trim
from .observations import count_observations
from .sources import FileOptions, Source, literal, load_array, open_source
from .spelling import any_number


def read_table(
    path: PathLike,
    *,
    x: str | int | Sequence[str | int] | None = None,
    y: str | int | None = None,
    weight: str | int | None = None,
    header: bool | None = None,
    row_names: bool | None = None,
    totals: str | None = None,
    skip: int = 0,
    skip_footer: int = 0,
    blank_is_zero: bool = False,
    decimal: str | None = None,
    sep: str | None = None,
    quote: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """The table `joint[x, y]` in a CSV, TSV, Excel, Parquet or `.npy` file.

    The file holds counts or probabilities or, if `x` and `y` are given, one row per observation.
    An ambiguous file raises an error that names the command-line flag which settles it; each flag
    is the keyword of the same name here.

    Args:
        path: The file. Its suffix gives the format, and an unknown one means delimited text.
        x: The column of categories, by name or by number from 1. Several are crossed.
        y: The column of labels.
        weight: A column that says how many times each row counts.
        header: Whether the first row names the columns.
        row_names: Whether the first column names the rows.
        totals: `"drop"` or `"keep"` what looks like a totals row or column.
        skip: Rows to pass over at the top. Blank rows do not count.
        skip_footer: Rows to pass over at the bottom.
        blank_is_zero: Read an empty cell as 0, as in a pivot table.
        decimal: `"."` or `","`.
        sep: The separator of a text file.
        quote: Its quotation mark, or `""` for none.
        encoding: Its encoding, if not UTF-8.
        sheet: A workbook's sheet; by default the first with two columns.

    Returns:
        Floats, with names as text. An axis that the file does not name is numbered from 0.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "counts.csv")
    ...     _ = file.write_text("code;no;yes\\n007;1,5;2\\nNA;3;4\\n")
    ...     read_table(file).to_dict("index")
    {'007': {'no': 1.5, 'yes': 2.0}, 'NA': {'no': 3.0, 'yes': 4.0}}
    """
    options = FileOptions(
        header, row_names, totals, skip, skip_footer, blank_is_zero, decimal, sep, quote, encoding,
        sheet,
    )  # fmt: skip
    if x is None and y is None and weight is None:
        table, corner = _read_numbers(path, options, counts=True)
        for bad, fault in ((np.isinf(table.values), "infinite"), (table.values < 0, "negative")):
            for row, column in np.argwhere(bad)[:1].tolist():
                found = f"is {fault} ({table.values[row, column]:g})."
                raise cell_error(table, row, column, path, f"{found} Counts are finite, 0 or more.")
        frame = _frame(table).rename_axis(index=corner)
    else:
        crossed = [x] if isinstance(x, str | int) else list(x or ())
        if not crossed or y is None:
            raise InputError(
                "For one row per observation, give both --x (the categories) and --y (the label)."
            )
        weights = None if weight is None else str(weight)
        frame = count_observations(path, list(map(str, crossed)), str(y), weights, options)
    if not frame.to_numpy().any():
        raise InputError(f"{path} is all zeros. It needs at least one positive count.")
    return frame


def read_matrix(path: PathLike, options: FileOptions) -> pd.DataFrame:
    """A channel or a cost matrix. It has no totals, and may hold negative or infinite entries."""
    return _frame(_read_numbers(path, options, counts=False)[0])


def read_vector(path: PathLike, options: FileOptions) -> pd.Series:
    """One row or one column of numbers, with or without names."""
    if _is_array(path):
        array = load_array(path)
        table = _checked_array(array.reshape(-1, 1) if array.ndim < 2 else array, path)
    else:
        with open_source(path, options, small=True) as source:
            rows, options = _all_rows(source, options)
        rows = trim(rows, options, path)
        options = dataclasses.replace(options, skip=0, skip_footer=0)
        numeric = [[any_number(cell) is not None for cell in row] for row in rows]
        if len(rows[0]) == 2 and len(rows) > 1 and not all(numeric[-1]):
            # Names beside values: a header cannot be a number.
            options = dataclasses.replace(options, header=not numeric[0][1] or not rows[0][0])
        elif len(rows) == 2 and not any(numeric[0]) and all(numeric[1]):
            options = dataclasses.replace(options, row_names=False)
        elif len(rows[0]) == 2 and len(rows) > 2 and not any(numeric[0]):
            options = dataclasses.replace(options, row_names=True)
        table, _ = find_table(rows, options, source.sep, path, counts=False)
    frame = _frame(table)
    if 1 not in frame.shape:
        raise InputError(
            f"{path} must hold one row or one column of numbers, but has {frame.shape[0]} rows "
            f"and {frame.shape[1]} columns. With decimal commas in one column, give --sep ';'."
        )
    return frame.iloc[:, 0] if frame.shape[1] == 1 else frame.iloc[0]


def _is_array(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npy"


def _frame(table: Labelled) -> pd.DataFrame:
    rows, columns = (None if names is None else list(names) for names in table[1:])
    return pd.DataFrame(table.values, rows, columns)


def _checked_array(array: object, path: PathLike) -> Labelled:
    table = as_array(array, str(path), 2)
    for row, column in np.argwhere(np.isnan(table.values))[:1].tolist():
        raise cell_error(table, row, column, path, "is NaN, not a number. Fill it in.")
    return table


def _read_numbers(
    path: PathLike, options: FileOptions, counts: bool
) -> tuple[Labelled, str | None]:
    if _is_array(path):
        return _checked_array(load_array(path), path), None
    with open_source(path, options, small=True) as source:
        rows, options = _all_rows(source, options)
    return find_table(rows, options, source.sep, path, counts)


def _all_rows(source: Source, options: FileOptions) -> tuple[list[list[str]], FileOptions]:
    """Every row, and the options with what the format itself settles."""
    source.check_rows()
    rows = [row for _, row in source.rows()]
    if source.names is None:
        return rows, options
    rows.insert(0, source.names)
    # pandas stores a frame's index after its columns, and says so in the file's metadata.
    file = literal(glob.escape(str(Path(source.path).absolute())))
    query = f"SELECT value FROM parquet_kv_metadata({file}) WHERE key = 'pandas'"
    for (metadata,) in source.db.sql(query).fetchall():
        if json.loads(metadata).get("index_columns") == source.names[-1:]:
            rows = [[row[-1], *row[:-1]] for row in rows]
            options = dataclasses.replace(options, row_names=True)
    return rows, dataclasses.replace(options, header=True)
