"""Reading tables of counts, matrices, vectors, and samples' features and labels from files."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError, warn
from ..core.files import PathLike
from ..core.inputs import Labelled, as_array
from .categories import warn_of_lookalikes
from .layout import cell_error, find_table
from .observations import count_observations, find_column
from .options import FileOptions
from .sources import load_array, read_grid, suffix_of
from .spelling import any_number, clean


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
    given = locals()
    options = FileOptions(**{field.name: given[field.name] for field in fields(FileOptions)})
    if x is None and y is None and weight is None:
        frame = read_matrix(path, options, counts=True)
    else:
        crossed = [x] if isinstance(x, str | int) else list(x or ())
        if not crossed or y is None or "" in (*crossed, weight):
            need = "give both --x (the categories) and --y (the label), and no empty name"
            raise InputError(f"For one row per observation, {need}.")
        weights = None if weight is None else str(weight)
        frame = count_observations(path, list(map(str, crossed)), str(y), weights, options)
    frame.attrs["untyped"] = True
    warn_of_lookalikes(frame.index, f"{path}: the categories")
    warn_of_lookalikes(frame.columns, f"{path}: the labels")
    if not frame.to_numpy().any():
        raise InputError(f"{path} is all zeros. It needs at least one positive count.")
    return frame


def read_matrix(path: PathLike, options: FileOptions, counts: bool = False) -> pd.DataFrame:
    """A table of `counts`, or a matrix, which has no totals and may be negative or infinite."""
    if suffix_of(path) == ".npy":
        table, corner, marks = _read_array(path), None, {}
    else:
        grid = read_grid(path, options)
        table, corner = find_table(grid, counts)
        marks = {"sep": grid.sep, "decimal": options.decimal}
    for bad, fault in ((np.isinf(table.values), "infinite"), (table.values < 0, "negative")):
        for row, column in np.argwhere(bad & counts)[:1].tolist():
            found = f"is {fault} ({table.values[row, column]:g})."
            raise cell_error(table, row, column, path, f"{found} Counts are finite, 0 or more.")
    frame = _frame(table).rename_axis(index=corner and str(corner))
    frame.attrs.update(marks)
    return frame


def read_vector(path: PathLike, options: FileOptions) -> pd.Series:
    """One row or one column of numbers, with or without names."""
    if suffix_of(path) == ".npy":
        table = _read_array(path, may_be_flat=True)
    else:
        _, rows, options, _ = grid = read_grid(path, options)
        numeric = [[any_number(cell) is not None for cell in row] for row in rows]
        if len(rows[0]) == 2 and len(rows) > 1 and not all(numeric[-1]):
            # Names beside values: a header cannot be a number.
            options = replace(options, header=not numeric[0][1] or not rows[0][0])
        elif len(rows) == 2 and not any(numeric[0]) and all(numeric[1]):
            options = replace(options, row_names=False)
        elif len(rows[0]) == 2 and len(rows) > 2 and not any(numeric[0]):
            options = replace(options, row_names=True)
        table, _ = find_table(grid._replace(options=options), counts=False)
    frame = _frame(table)
    if 1 not in frame.shape:
        raise InputError(
            f"{path} must hold one row or one column of numbers, but has {frame.shape[0]} rows "
            f"and {frame.shape[1]} columns. With decimal commas in one column, give --sep ';'."
        )
    return frame.iloc[:, 0] if frame.shape[1] == 1 else frame.iloc[0]


def _frame(table: Labelled) -> pd.DataFrame:
    return pd.DataFrame(table.values, *(names and list(map(str, names)) for names in table[1:]))


def _read_array(path: PathLike, may_be_flat: bool = False) -> Labelled:
    array = np.array(load_array(path), ndmin=2 if may_be_flat else 0)
    table = as_array(array, str(path), 2)
    for row, column in np.argwhere(np.isnan(table.values))[:1].tolist():
        raise cell_error(table, row, column, path, "is NaN, not a number. Fill it in.")
    return table


def read_features(path: PathLike, options: FileOptions) -> Any:
    """`[sample, feature]`: a memory-mapped `.npy` file, or any other as a data frame."""
    if suffix_of(path) == ".npy":
        return np.atleast_1d(load_array(path))
    # Unlike a cost matrix, features are not in doubt for having a first column of numbers.
    frame = read_matrix(path, replace(options, row_names=bool(options.row_names)))
    if frame.columns[0] == "":
        frame = frame.iloc[:, 1:].set_axis([clean(name) for name in frame.iloc[:, 0]])
    words = [name for name in frame.index if isinstance(name, str) and any_number(name) is None]
    if not options.row_names and 0 < 2 * len(words) <= len(frame):
        fault = f"its first column holds numbers and {words[0]!r}"
        raise InputError(f"{path}: {fault}. Correct it, or give --row-names if these are names.")
    numbered = isinstance(frame.columns, pd.RangeIndex)
    if options.header is None and numbered and (frame.iloc[0] == frame.columns).all():
        if frame.shape[1] < 3:
            remedy = "Give --header if it does, and --no-header if it is a sample."
            raise InputError(f"{path}: its first row may number the columns. {remedy}")
        frame = frame.iloc[1:].reset_index(drop=True)  # how pandas heads unnamed columns
    counts_up = len(frame) > 3 and (np.diff(frame.iloc[:, 0]) == 1).all()
    if options.row_names is None and counts_up and isinstance(frame.index, pd.RangeIndex):
        remedy = "Give --row-names if it numbers the samples, and --no-row-names for a feature."
        raise InputError(f"{path}: its first column counts up by 1. {remedy}")
    return frame


def read_labels(path: PathLike, column: str | None, options: FileOptions, features: Any) -> Any:
    """One label for each row of `features`: by name if both files name the samples, else in order.

    The first row is a header if the file has one row too many, since a label can be any text.
    """
    if suffix_of(path) == ".npy":
        return load_array(path)
    rows = read_grid(path, options).rows
    rows, size = rows if len(rows) > 1 else [[cell] for cell in rows[0]], features.shape[0]
    if len(rows) not in (size, size + 1):
        raise InputError(
            f"{path} has {len(rows):,} rows that are not blank, but the features have {size:,}. "
            "Give one label for each sample, under at most one row of headings."
        )
    columns = list(zip(*rows[-size:], strict=True))
    place = len(columns) - 1
    if column is not None:  # a number in the first row may be a label, and so is no name
        place = find_column(clean(column), ["" if c.isdecimal() else c for c in rows[0]], path)
    elif len(columns) != (1 if rows[0][0] else 2):
        raise InputError(
            f"{path} has several columns; it starts {', '.join(map(repr, rows[0][:8]))}. Give "
            "--column, by name or by number from 1, or --sep tab if each whole line is a label."
        )
    labels, first = columns[place], rows[0][place]
    if len(rows) == size and column == first and first not in labels[1:]:
        raise InputError(f"{path} has {size - 1:,} labels, but the features have {size:,} rows.")
    if len(rows) > size and first in labels and rows[0][0] and not options.header:
        if first != "0":
            raise InputError(
                f"{path} has {size + 1:,} labels, but the features have {size:,} rows. If its "
                f"first row, {first!r}, is a header, give --header."
            )
        warn(f"{path}: took the first row, 0, for a header, as there is a row over.", UserWarning)
    if "" in labels:
        raise InputError(f"{path}: sample {labels.index('') + 1} has an empty label. Fill it in.")
    warn_of_lookalikes(dict.fromkeys(labels), f"{path}: the labels")
    names = list(getattr(features, "index", ()))
    for keys in columns[:place] + columns[place + 1 :]:
        if names and set(keys) == set(names):
            by_name = dict(zip(keys, labels, strict=True))
            return [by_name[name] for name in names]
    return labels
