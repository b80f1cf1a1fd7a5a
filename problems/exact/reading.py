"""Users' numbers and results' points, read as rationals without rounding."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpz

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.inputs import Labelled, bad_entry, is_sparse, labels_of, rectangular
from ...core.limits import MAX_PROOF_NUMBERS, check_size
from .arithmetic import Number, each

_RATIO = re.compile(r"(-?[0-9]+)(?:/(0*[1-9][0-9]*))?")
# A long exponent would take all memory to write out.
_DECIMAL = re.compile(r"[-+]?([0-9]{1,2000}(\.[0-9]{0,2000})?|\.[0-9]{1,2000})(e[-+]?[0-9]{1,3})?")


def rational(entry: Any) -> Number:
    """A number or its text as a rational. Plus infinity stays a float, and all else gives None."""
    if isinstance(entry, float | np.floating):
        if math.isfinite(entry):
            return fmpq(*entry.as_integer_ratio())
        return math.inf if entry > 0 else None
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


def entries_of(data: Any) -> Array:
    """A table's entries as they were given."""
    if isinstance(data, Labelled):
        data = data.values
    check_size("The table to verify", *getattr(data, "shape", ()), limit=MAX_PROOF_NUMBERS)
    if is_sparse(data):
        data = data.toarray()
    elif isinstance(data, Mapping):
        data = list(data.values())
    data = np.ma.filled(data.astype(object), np.nan) if np.ma.is_masked(data) else data
    return rectangular(data, "A table", object)


def read_table(data: Any, name: str, check: Callable[[Labelled, str], Any]) -> Labelled:
    """A table of rationals, with its labels. `check` is the reader that a solve puts it through."""
    given = Labelled(entries_of(data), *labels_of(data))
    numbers = each(rational, given.values)
    unread = each(lambda number: number is None, numbers).astype(bool)
    if unread.any():
        if given.values.ndim not in (1, 2) or np.ndim(given.values[unread][0]):
            check(data, name)
        remedy = "Give numbers, Fractions, or text such as '0.1' or '1/3'."
        raise bad_entry(given, unread, name, "not a number that can be used", remedy)
    check(given._replace(values=floats(numbers)), name)
    return given._replace(values=numbers)


def read_point(result: Any, name: str, *shape: int) -> Array:
    """A result's field as floats, or zeros if it does not fit the problem."""
    check_size(f"The {name} to verify", *shape, limit=MAX_PROOF_NUMBERS)
    try:
        values = np.array(getattr(result, name, None), dtype=float)
    except (TypeError, ValueError):
        return np.zeros(shape)
    return np.where(np.isnan(values), 0.0, values) if values.shape == shape else np.zeros(shape)


def rationals(values: Array) -> Array:
    """Floats as rationals, with 0 for those that are not finite."""
    return each(rational, np.where(np.isfinite(values), values, 0.0))
