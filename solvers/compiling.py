"""Numba's decorator, with the settings that lecam's inner loops share."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# The kernels allocate nothing, so they do without reference counting. That nearly halves the time
# to compile them, and takes an atomic operation out of every slice.
_njit = partial(njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)


def _compile(function: F, fastmath: bool | set[str] = False) -> F:
    try:
        return cast(F, _njit(cache=True, fastmath=fastmath)(function))
    except RuntimeError:  # Numba found no folder that it may write to
        return cast(F, _njit(fastmath=fastmath)(function))


def compiled_exactly(function: F) -> F:
    """Compile with IEEE arithmetic."""
    return _compile(function)


def compiled(function: F) -> F:
    """Compile with sums free to be reordered, which SIMD needs."""
    return _compile(function, {"reassoc", "contract", "arcp", "nsz"})


def compiled_for_finite(function: F) -> F:
    """Compile as if no infinity or NaN could occur, which makes min and max single instructions."""
    return _compile(function, True)
