"""Arrays of rationals (`fmpq`) and of balls (`arb`), as NumPy arrays of objects.

An operation on balls gives a ball that holds the true result, or one that is not finite. A
comparison of balls is true only if it holds for all their points.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.limits import MAX_PROOF_NUMBERS, check_size

Number: TypeAlias = Any
"""A rational or a ball."""

Ends: TypeAlias = tuple[Number, Number]
"""Two numbers between which the true value lies."""

PRECISION = 256
"""Bits in the centre of a ball."""

DIGITS = 40
"""Significant decimals in each end of a bracket."""

ZERO, ONE, INFINITY = fmpq(0), fmpq(1), arb.pos_inf()
_HUGE = 10**400
_PRECISION_LOCK = threading.RLock()


@contextmanager
def working_precision() -> Iterator[None]:
    """FLINT has one precision for the whole process, so threads take turns."""
    with _PRECISION_LOCK, ctx.workprec(PRECISION):
        yield


def check_exact_size(name: str, *shape: int) -> None:
    check_size(f"For a proof, {name}", *shape, limit=MAX_PROOF_NUMBERS)


def each(function: Any, *arrays: Any) -> Array:
    """Apply a function entry by entry."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype=object)


def is_nonzero(numbers: Array) -> Array:
    return numbers.astype(bool)


def balls(numbers: Array) -> Array:
    return each(arb, numbers)


def product(left: Array, right: Array) -> Array:
    """The product of two matrices, in balls."""
    check_exact_size("a product of two tables", len(left), right.shape[1])
    entries = (arb_mat(left.tolist()) * arb_mat(right.tolist())).entries()
    return np.array(entries, dtype=object).reshape(len(left), -1)


def ceiling(number: Number) -> Number:
    """A ball of no width that is at least the number. Such balls compare as numbers do."""
    top = arb(number).upper()
    return INFINITY if top.is_nan() else top


def floor(number: Number) -> Number:
    return -ceiling(-number)


def round_up(number: Number) -> Fraction | float:
    """A short decimal that is at least the number, or an infinity."""
    top = ceiling(number)
    if top > _HUGE or top == -INFINITY:
        return math.inf if top > 0 else -math.inf
    if abs(top) * _HUGE < 1:
        return Fraction(int(top > 0), _HUGE)
    mantissa, exponent = map(int, max(top, arb(-_HUGE).upper()).man_exp())
    value = mantissa * Fraction(2) ** exponent
    return Fraction(Context(DIGITS, ROUND_CEILING).divide(value.numerator, value.denominator))


def round_down(number: Number) -> Fraction | float:
    return -round_up(-number)


def split_costs(costs: Array) -> tuple[Array, Array]:
    """The costs with 0 for each infinity, and where they are finite."""
    finite = each(lambda cost: isinstance(cost, fmpq), costs).astype(bool)
    return np.where(finite, costs, ZERO), finite


def check_weights(weights: Array, sums: Array) -> None:
    if (weights < 0).any() or (sums == 0).any():
        raise InputError("A distribution has a negative entry, or none that is positive.")


def totals(weights: Array) -> Array:
    """The sum of each row of a problem's weights, which stand for a distribution."""
    sums = np.asarray(weights.sum(axis=-1, keepdims=True))
    check_weights(weights, sums)
    return sums


def positive_prior(weights: Array) -> Array:
    """Weights over their sum, as rationals."""
    if not (weights > 0).all():
        raise InputError("The prior must be positive. Leave out the labels of no mass.")
    return np.asarray(weights / weights.sum())


def distributions(weights: Array) -> Array:
    """Each row of a problem's weights over its sum, in balls."""
    return np.asarray(balls(weights) / balls(totals(weights)))


def as_distributions(weights: Array, allowed: Array | bool = True) -> Array:
    """Make each row of any point a distribution on its allowed cells, in balls."""
    kept = np.where(allowed & (weights > 0), weights, ZERO)
    empty = kept.sum(axis=-1, keepdims=True) == 0
    return distributions(np.where(empty & allowed, ONE, kept))


def x_log_x(number: Number) -> Number:
    return number if number == 0 else number * number.log()


def entropy(masses: Array) -> Number:
    return -each(x_log_x, balls(masses)).sum()
