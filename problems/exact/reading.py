"""Users' numbers and results' points, read as rationals without rounding."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial
from numbers import Rational
from operator import length_hint
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpz
from scipy.sparse import coo_array

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.inputs import (
    Labelled,
    align,
    as_channel,
    as_finite,
    as_prior,
    bad_entry,
    count_axes,
    is_sparse,
    labels_of,
    rectangular,
)
from ...core.losses import CostMatrix, Loss
from .arithmetic import ONE, ZERO, Number, check_exact_size, each
from .sparse import Sparse, dense

_RATIO = re.compile(r"(-?[0-9]+)(?:/(0*[1-9][0-9]*))?")
# A long exponent would take all memory to write out.
_DECIMAL = re.compile(r"[-+]?([0-9]{1,2000}(\.[0-9]{0,2000})?|\.[0-9]{1,2000})(e[-+]?[0-9]{1,3})?")


def rational(entry: Any) -> Number:
    """A number or its text as a rational. Plus infinity stays a float, and all else gives None."""
    if isinstance(entry, float | np.floating):
        if math.isfinite(entry):
            return fmpq(*entry.as_integer_ratio())
        return math.inf if entry > 0 else None
    if isinstance(entry, fmpq):
        return entry
    if isinstance(entry, Rational):
        return fmpq(int(entry.numerator), int(entry.denominator))
    if not isinstance(entry, str | Decimal):
        return fmpq(int(entry)) if isinstance(entry, np.bool_) else None
    text = str(entry).strip().lower()
    if ratio := _RATIO.fullmatch(text):
        return fmpq(fmpz(ratio[1]), fmpz(ratio[2] or 1))
    if text in ("inf", "infinity"):
        return math.inf
    return rational(Fraction(text)) if _DECIMAL.fullmatch(text) else None


def floats(numbers: Array) -> Array:
    return each(lambda number: float(arb(number)), numbers).astype(float)


def read_number(value: Any, name: str) -> Number:
    number = rational(value.item() if isinstance(value, np.ndarray) and not value.ndim else value)
    if number is None:
        raise InputError(f"{name} must be a number, or text such as '0.1' or '1/3'; got {value!r}.")
    return number


def entries_of(data: Any, name: str) -> Array:
    """A table's entries as they were given."""
    if isinstance(data, Labelled):
        data = data.values
    check_exact_size(name, *getattr(data, "shape", ()))
    if is_sparse(data):
        return dense(read_sparse(data, name, data.ndim), name)
    if isinstance(data, Mapping):
        data = list(data.values())
    elif isinstance(data, list | tuple) and data and isinstance(data[0], list | tuple | np.ndarray):
        check_exact_size(
            name, len(data), *getattr(data[0], "shape", None) or [length_hint(data[0])]
        )
    data = np.ma.filled(data.astype(object), np.nan) if np.ma.is_masked(data) else data
    entries = rectangular(data, name, object)
    check_exact_size(name, *entries.shape)
    return entries


def read_sparse(data: Any, name: str, ndim: int = 2) -> Sparse:
    """An array or a SciPy sparse one, of finite numbers. Repeated entries add up exactly."""
    check_exact_size(name, data.nnz if is_sparse(data) else int(np.count_nonzero(data)))
    entries = coo_array(data)
    if entries.ndim != ndim or 0 in entries.shape[1:] or entries.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a matrix of real numbers; got {data!r}.")
    check_exact_size(f"an axis of {name}", max(entries.shape))
    as_finite(np.append(0.0, entries.data), f"{name}, flattened,", 1)
    places = np.ravel_multi_index(entries.coords, entries.shape)
    return Sparse.summed(entries.shape, np.asarray(places), each(rational, entries.data))


def read_table(data: Any, name: str, check: Callable[[Labelled, str], Any]) -> Labelled:
    """A table of rationals, with its labels. `check` is the reader that a solve puts it through."""
    given = Labelled(entries_of(data, name), *labels_of(data))
    numbers = each(rational, given.values)
    unread = each(lambda number: number is None, numbers).astype(bool)
    if unread.any():
        if given.values.ndim not in (1, 2) or count_axes(given.values[unread][0], name):
            check(data, name)
        remedy = "Give numbers, Fractions, or text such as '0.1' or '1/3'."
        raise bad_entry(given, unread, name, "not a number that can be used", remedy)
    check(given._replace(values=floats(numbers)), name)
    return given._replace(values=numbers)


read_channel = partial(read_table, check=as_channel)
read_prior = partial(read_table, check=as_prior)


def read_loss(loss: Any, labels: Labelled) -> Labelled:
    """A cost matrix, with its rows in the order of these."""
    m = len(labels.values)
    if isinstance(loss, str) and loss == "zero-one":
        check_exact_size("the zero-one loss", m, m)
        return Labelled(np.where(np.eye(m), ZERO, ONE), labels.rows, labels.rows)
    if isinstance(loss, str | Loss):
        raise InputError(
            f"verify cannot prove this result for the loss {loss!r}. It takes cost matrices and "
            "'zero-one'; 'brier' with f='mutual' and no side information; and for a minimax risk "
            "also 'log' and SquaredError."
        )
    matrix = read_table(loss, "loss", lambda table, _: CostMatrix(table))
    return align(matrix, "loss", m, labels.rows, "labels")


def read_point(result: Any, name: str, *shape: int | None) -> Array:
    """A result's field as floats, or zeros if it does not fit. None stands for any size."""
    held = getattr(vars(result).get(name), "shape", ()) if result is not None else ()
    found = held if len(held) == len(shape) else [1] * len(shape)
    sizes = tuple(
        max(own, 1) if size is None else size for size, own in zip(shape, found, strict=True)
    )
    check_exact_size(name, *sizes)
    try:
        values = np.array(getattr(result, name, None), dtype=float)
    except (TypeError, ValueError):
        return np.zeros(sizes)
    return np.where(np.isnan(values), 0.0, values) if values.shape == sizes else np.zeros(sizes)


def rationals(values: Array) -> Array:
    """Floats as rationals, with 0 for those that are not finite."""
    return each(rational, np.where(np.isfinite(values), values, 0.0))
