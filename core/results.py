"""The base classes of results. Subclass with `@dataclass(frozen=True, eq=False, repr=False)`."""

from dataclasses import dataclass, fields

import numpy as np

from .errors import warn


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A frozen record whose `repr` shows its scalars, and only the shapes of its arrays."""

    def __repr__(self) -> str:
        parts = []
        for field in fields(self):
            value = getattr(self, field.name)
            if not field.repr or value is None or field.name.endswith("_labels"):
                continue
            if isinstance(value, float):
                text = f"{value:.9g}"
            elif isinstance(value, np.ndarray):
                text = f"<{' x '.join(map(str, value.shape))}>"
            elif isinstance(value, tuple):
                text = f"<{len(value)}>"
            elif isinstance(value, Certified):
                text = f"{value.value:.9g}"
            elif isinstance(value, Result):
                text = f"<{type(value).__name__}>"
            else:
                text = repr(value)
            parts.append(f"{field.name}={text}")
        return f"{type(self).__name__}({', '.join(parts)})"


@dataclass(frozen=True, eq=False, repr=False)
class Certified(Result):
    """An optimised number with a bracket that holds whether or not the solve converged.

    Attributes:
        value: The safe end of the bracket.
        lower: Recomputed from a feasible point; the true number is at least this.
        upper: Recomputed from a feasible point; the true number is at most this.
        converged: Whether the bracket is as narrow as `tol` asked.
        solver: The back end that found the points, or `"exact"` for a closed form.
    """

    value: float
    lower: float
    upper: float
    converged: bool
    solver: str


def warn_if_wide(result: Certified, what: str) -> None:
    """Give the warning that goes with `converged=False`."""
    if not result.converged:
        warn(
            f"{what} is only known to lie in [{result.lower:.9g}, {result.upper:.9g}] (solver "
            f"{result.solver!r}). The bracket holds; to narrow it, allow more time or try another "
            "solver, or raise tol to accept it."
        )
