"""The keyword settings that all entry points share, and their checks."""

import math
import sys
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from numbers import Integral, Rational, Real
from typing import Any

import numpy as np

from .arrays import TINY
from .errors import InputError

DEFAULT_TOL = 1e-8
_LARGEST = int(sys.float_info.max)


def as_count(value: Any, name: str, minimum: int = 1) -> int:
    """Check a whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)


def as_number(
    value: Any, name: str, minimum: float = -math.inf, *, allow_infinite: bool = False
) -> float:
    """Check a real number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, Rational) and abs(int(value.numerator)) > _LARGEST * int(
        value.denominator
    ):
        raise InputError(f"{name} is too large for a floating-point number. Rescale it.")
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise InputError(f"{name} must be a number; got {value!r}.")
    if float(value) < minimum:
        raise InputError(f"{name} must be at least {minimum:g}; got {value}.")
    if math.isinf(value) and not allow_infinite:
        raise InputError(f"{name} must be finite; got {value}.")
    return float(value)


def as_flag(value: Any, name: str) -> bool:
    """Check a switch. Text is refused, as "False" would switch it on."""
    if not (value is None or isinstance(value, np.bool_ | Integral)):
        raise InputError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Check a name against those on offer."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def the_one_given(**options: Any) -> str:
    """The name of the only option that is not None."""
    given = [name for name, value in options.items() if value is not None]
    if len(given) != 1:
        raise InputError(f"Give exactly one of {' and '.join(options)}; got {len(given)}.")
    return given[0]


def refuse_class(value: Any, name: str) -> None:
    """Catch the slip of passing a subclass without calling it."""
    if isinstance(value, type):
        raise InputError(f"{name} is the class {value.__name__}. Pass {value.__name__}().")


class Deadline:
    """The end of a `time_limit`, on the wall clock so that it can be sent to other processes."""

    def __init__(self, time_limit: float | None = None, parent: "Deadline | None" = None) -> None:
        seconds = math.inf if time_limit is None else time_limit
        self.end = time.time() + as_number(seconds, "time_limit", 0, allow_infinite=True)
        self.parent = parent
        self.cut_short = False
        """Whether any work has found this deadline, or a share of it, to have passed."""

    @property
    def remaining(self) -> float:
        """Seconds left, fit to pass on as a `time_limit`."""
        return max(self.end - time.time(), 0.0)

    @property
    def passed(self) -> bool:
        if time.time() < self.end:
            return False
        self.note_cut_short()
        return True

    def note_cut_short(self) -> None:
        self.cut_short = True
        if self.parent is not None:
            self.parent.note_cut_short()

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, after this fraction of the time that is left."""
        return Deadline(fraction * self.remaining, self)


@dataclass(frozen=True)
class Settings:
    """The effort to spend on a solve or a search. `solver` is a name or a `solvers.Backend`."""

    solver: Any = "auto"
    tol: float = DEFAULT_TOL
    deadline: Deadline = field(default_factory=Deadline)
    seed: int = 0
    n_jobs: int | None = None
    progress: bool = False
    rtol: float | None = None
    least_tol: float = TINY
    """The narrowest bracket that `rtol` may ask for."""

    @classmethod
    def read(
        cls,
        solver: Any = "auto",
        tol: Any = DEFAULT_TOL,
        time_limit: Any = None,
        random_state: Any = 0,
        n_jobs: Any = None,
        progress: bool = False,
        *,
        rtol: Any = None,
    ) -> "Settings":
        """Check a user's keywords, and start the clock."""
        tol, rtol = _positive(tol, "tol"), None if rtol is None else _positive(rtol, "rtol")
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(
                f"n_jobs must be a count of workers, or -1 for all cores; got {n_jobs!r}."
            )
        workers = None if n_jobs is None else int(n_jobs)
        seed, progress = _seed(random_state), as_flag(progress, "progress")
        return cls(solver, tol, Deadline(time_limit), seed, workers, progress, rtol)

    def share(self, fraction: float) -> "Settings":
        """The same, with this fraction of the time that is left."""
        return replace(self, deadline=self.deadline.share(fraction))

    def generator(self, *keys: int) -> np.random.Generator:
        """The random stream with these keys, which is the same in whichever worker it is made."""
        return np.random.default_rng([self.seed, *keys])


def _positive(value: Any, name: str) -> float:
    if as_number(value, name) <= 0:
        raise InputError(f"{name} must be positive, such as 1e-8; got {value}.")
    return float(value)


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    try:
        return int(np.random.default_rng(random_state).integers(1 << 63))
    except (TypeError, ValueError):
        raise InputError(
            "random_state must be a non-negative whole number, a NumPy generator or None; "
            f"got {random_state!r}."
        ) from None
