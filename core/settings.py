"""The keyword settings that all entry points share, and their checks."""

import math
import sys
import time
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from .errors import InputError

T = TypeVar("T")

DEFAULT_TOL = 1e-8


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
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise InputError(f"{name} must be a number; got {value!r}.")
    if float(value) < minimum:
        raise InputError(f"{name} must be at least {minimum:g}; got {value}.")
    if math.isinf(value) and not allow_infinite:
        raise InputError(f"{name} must be finite; got {value}.")
    return float(value)


def as_tol(tol: Any) -> float:
    """Check a tolerance."""
    if as_number(tol, "tol") <= 0:
        raise InputError(f"tol must be positive, such as 1e-8; got {tol}.")
    return float(tol)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Check a name against those on offer."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def as_jobs(n_jobs: Any) -> int | None:
    """Check a joblib worker count. None defers to `joblib.parallel_config`."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a count of workers, or -1 for all cores; got {n_jobs!r}.")
    return None if n_jobs is None else int(n_jobs)


def as_rng(random_state: Any) -> np.random.Generator:
    """A generator from a seed, another generator, or None for fresh entropy."""
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            "random_state must be a non-negative whole number, a NumPy generator or None; "
            f"got {random_state!r}."
        ) from None


class Deadline:
    """The end of a `time_limit`, on the wall clock so that it can be sent to other processes."""

    def __init__(self, time_limit: float | None = None) -> None:
        seconds = math.inf if time_limit is None else time_limit
        self.end = time.time() + as_number(seconds, "time_limit", 0, allow_infinite=True)
        self.shares: list[Deadline] = []
        self.noticed = False

    @property
    def remaining(self) -> float:
        """Seconds left, fit to pass on as a `time_limit`."""
        return max(self.end - time.time(), 0.0)

    @property
    def passed(self) -> bool:
        self.noticed = time.time() >= self.end
        return self.noticed

    @property
    def cut_short(self) -> bool:
        """Whether any work has found this deadline, or a share of it, to have passed."""
        return self.noticed or any(share.cut_short for share in self.shares)

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, after this fraction of the time that is left."""
        self.shares.append(Deadline(fraction * self.remaining))
        return self.shares[-1]


def track(items: Iterable[T], label: str, progress: bool, total: int | None = None) -> Iterable[T]:
    """Show a progress bar on standard error while `items` are consumed, if asked to."""
    if not progress:
        return items
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(items, desc=label, total=total, file=sys.stderr, leave=False)
    return bar
