"""Inner loops with one source each, which run interpreted until their work has earned Numba.

Compiling a module's loops takes seconds, and even loading them from the cache takes most of one.
Work is counted and not timed, so a program switches at the same call in every run. The two forms
agree to rounding, and bit for bit under `compiled_exactly`.
"""

from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# A step is a line of a loop, of about a microsecond. Each allowance is about what it would cost to
# load a module's loops from the cache: first with Numba itself, and then without.
FIRST_ALLOWANCE, LATER_ALLOWANCE = 1_000_000, 250_000
MOST_PER_CALL = 50_000
"""A solve makes dozens of calls, so after a larger one the allowance would be spent in vain."""


class _Ledger:
    """The steps that each module has interpreted, and the modules that have gone over to Numba."""

    def __init__(self) -> None:
        self.spent: Counter[str] = Counter()
        self.compiled: set[str] = set()

    def affords(self, module: str, steps: float) -> bool:
        allowance = LATER_ALLOWANCE if self.compiled else FIRST_ALLOWANCE
        if steps > MOST_PER_CALL or self.spent[module] > allowance:
            self.compiled.add(module)
            return False
        self.spent[module] += int(steps)
        return True


_ledger = _Ledger()


class _TwoForms:
    """A global name that means one thing to an interpreted loop, and another to a compiled one."""

    in_python: Callable[..., Any]
    in_numba: Callable[..., Any]


class _Kernel(_TwoForms):
    def __init__(self, function: Callable[..., Any], fastmath: bool | set[str]) -> None:
        update_wrapper(self, function)
        self.function, self.fastmath = function, fastmath
        self.count_steps: Callable[..., float] = lambda *_: np.inf

    def __call__(self, *arguments: Any) -> Any:
        module = self.function.__module__
        if module in _ledger.compiled or not _ledger.affords(module, self.count_steps(*arguments)):
            return self.entry_point(*arguments)
        with np.errstate(all="ignore"):
            return self.in_python(*arguments)

    @cached_property
    def in_python(self) -> Callable[..., Any]:  # type: ignore[override]
        return self._with_globals("in_python")

    @cached_property
    def in_numba(self) -> Callable[..., Any]:  # type: ignore[override]
        """For other kernels to call. It is cached as part of them, and needs no wrapper."""
        return self._compile(no_cpython_wrapper=True)

    @cached_property
    def entry_point(self) -> Callable[..., Any]:
        try:
            return self._compile(cache=True)
        except RuntimeError:  # Numba found no folder that it may write to
            return self._compile()

    def _compile(self, **options: bool) -> Callable[..., Any]:
        from numba import njit

        # The kernels allocate nothing, so they do without reference counting. That nearly halves
        # the time to compile them, and takes an atomic operation out of every slice.
        jit = partial(njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
        source = self._with_globals("in_numba")
        return cast(Callable[..., Any], jit(fastmath=self.fastmath, **options)(source))

    def _with_globals(self, form: str) -> Callable[..., Any]:
        """A copy of the function that calls this form of each kernel that it names."""
        code, names = self.function.__code__, dict(self.function.__globals__)
        for name in code.co_names:
            if isinstance(names.get(name), _TwoForms):
                names[name] = getattr(names[name], form)
        return FunctionType(code, names, argdefs=self.function.__defaults__)


def compiled_exactly(function: F) -> F:
    """Compile with IEEE arithmetic."""
    return cast(F, _Kernel(function, False))


def compiled(function: F) -> F:
    """Compile with sums free to be reordered, which SIMD needs."""
    return cast(F, _Kernel(function, {"reassoc", "contract", "arcp", "nsz"}))


def compiled_for_finite(function: F) -> F:
    """Compile as if no infinity or NaN could occur, which makes min and max single instructions."""
    return cast(F, _Kernel(function, True))


def interpreted_while_small(count_steps: Callable[..., float]) -> Callable[[F], F]:
    """Put above a kernel that Python calls, which would otherwise be compiled at its first call.

    `count_steps` takes the kernel's arguments, and estimates the lines that a call will run. The
    kernel must not rely on NumPy's arithmetic for Python's floats: `1 / 0.0` and `math.log(0)`
    raise in the interpreter.
    """

    def mark(kernel: F) -> F:
        cast(_Kernel, kernel).count_steps = count_steps
        return kernel

    return mark


def two_forms(in_numba: F, in_python: Callable[..., Any]) -> F:
    """A function for kernels to call, which the interpreter replaces by another."""
    both = _TwoForms()
    both.in_numba, both.in_python = in_numba, in_python
    return cast(F, both)
