"""Files of features with one row per sample, and the file of their labels."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError, warn
from ..core.files import PathLike
from .layout import trim
from .sources import FileOptions, existing_file, load_array, open_source
from .spelling import clean
from .tables import read_matrix


def read_features(path: PathLike, options: FileOptions) -> Any:
    """`[sample, feature]`: a memory-mapped `.npy` file, or any other as a data frame."""
    if Path(path).suffix.lower() == ".npy":
        try:
            return np.atleast_1d(np.lib.format.open_memmap(existing_file(path), mode="r"))
        except InputError:
            raise
        except (ValueError, EOFError) as error:
            raise InputError(f"Cannot read {path} as a NumPy array: {error}") from None
    # Unlike a cost matrix, features are not in doubt for having a first column of numbers.
    frame = read_matrix(path, dataclasses.replace(options, row_names=bool(options.row_names)))
    if frame.columns[0] == "":
        frame = frame.iloc[:, 1:].set_axis([clean(name) for name in frame.iloc[:, 0]])
    numbered = isinstance(frame.columns, pd.RangeIndex)
    if options.header is None and numbered and (frame.iloc[0] == frame.columns).all():
        if frame.shape[1] < 3:
            raise InputError(
                f"{path}: its first row may number the columns. Give --header if it does, and "
                "--no-header if it is a sample."
            )
        frame = frame.iloc[1:].reset_index(drop=True)  # how pandas heads unnamed columns
    counts_up = len(frame) > 3 and (np.diff(frame.iloc[:, 0]) == 1).all()
    if options.row_names is None and counts_up and isinstance(frame.index, pd.RangeIndex):
        raise InputError(
            f"{path}: its first column counts up by 1. Give --row-names if it numbers the samples, "
            "and --no-row-names if it is a feature."
        )
    return frame


def read_labels(path: PathLike, column: str | None, options: FileOptions, features: Any) -> Any:
    """One label for each row of `features`: by name if both files name the samples, else in order.

    The first row is a header if the file has one row too many, since a label can be any text.
    """
    if Path(path).suffix.lower() == ".npy":
        return load_array(path)
    with open_source(path, options, small=True) as source:
        source.check_rows()
        rows = [row for _, row in source.rows()]
    rows = trim(rows if source.names is None else [source.names, *rows], options, path)
    if len(rows) == 1:
        rows = [[cell] for cell in rows[0]]
    size = features.shape[0]
    if len(rows) not in (size, size + 1):
        raise InputError(
            f"{path} has {len(rows):,} rows that are not blank, but the features have {size:,}. "
            "Give one label for each sample."
        )
    columns = list(zip(*rows[-size:], strict=True))
    place = _label_column(rows[0], column, path)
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
        raise InputError(
            f"{path}: the label of sample {labels.index('') + 1} is empty. Fill it in."
        )
    names = list(getattr(features, "index", ()))
    for keys in columns[:place] + columns[place + 1 :]:
        if names and set(keys) == set(names):
            by_name = dict(zip(keys, labels, strict=True))
            return [by_name[name] for name in names]
    return labels


def _label_column(first_row: list[str], column: str | None, path: PathLike) -> int:
    if column is None and len(first_row) == (1 if first_row[0] else 2):
        return len(first_row) - 1
    if column is not None and clean(column) in first_row and not column.isdecimal():
        return first_row.index(clean(column))
    if column is not None and column.isdecimal() and 1 <= int(column) <= len(first_row):
        return int(column) - 1
    found = "several columns" if column is None else f"no column {column!r}"
    raise InputError(
        f"{path} has {found}; it starts {', '.join(map(repr, first_row[:8]))}. Give --column, by "
        "name or by number from 1, or --sep tab if each whole line is a label."
    )
