"""Numbering the distinct values of a column."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .arrays import Array


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas's NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def number_labels(values: Any) -> tuple[Array, list[Hashable]]:
    """Each value's number, and the distinct values as they first appear, missing ones as None.

    Raises:
        TypeError: If a value cannot be hashed.
    """
    if hasattr(values, "factorize"):  # pandas passes over a long column faster
        codes, found = values.factorize(use_na_sentinel=False)
    else:
        if isinstance(values, np.ndarray) and values.dtype.kind == "M":
            values = values.astype("M8[us]")  # finer units would be listed as integers
        elif hasattr(values, "to_list"):  # Polars, whose arrays make floats of integers with nulls
            values = values.to_list()
        elif hasattr(values, "shape") and not hasattr(values, "tolist"):
            values = np.asarray(values)
        codes, found = _number(values.tolist() if hasattr(values, "tolist") else values)
    plain = (value.item() if isinstance(value, np.number | np.bool_) else value for value in found)
    merged, distinct = _number(None if is_missing(value) else value for value in plain)
    return merged[codes], distinct


def _number(values: Any) -> tuple[Array, list[Hashable]]:
    places: dict[Hashable, int] = {}
    return np.array([places.setdefault(v, len(places)) for v in values], dtype=int), list(places)


def number_crossings(columns: Sequence[Any]) -> tuple[Array, list[Hashable]]:
    """`number_labels` of one column, or of the tuples that several form."""
    if len(columns) == 1:
        return number_labels(columns[0])
    codes, distinct = np.zeros(len(columns[0]), dtype=int), list[tuple[Hashable, ...]]([()])
    for column in columns:
        own, names = number_labels(column)
        pairs, codes = np.unique(codes * len(names) + own, return_inverse=True)
        distinct = [(*distinct[p // len(names)], names[p % len(names)]) for p in pairs.tolist()]
    return codes, list(distinct)
