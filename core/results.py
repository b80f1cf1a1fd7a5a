"""The base classes of results. Subclass with `@dataclass(frozen=True, eq=False, repr=False)`."""

from dataclasses import MISSING, dataclass, fields
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from .arrays import Array
from .limits import check_size
from .pickles import held_fields, stored


@stored("sparse matrix")
class Entries(NamedTuple):
    """The entries of a matrix that are not 0."""

    shape: tuple[int, int]
    rows: Array
    columns: Array
    values: Array | float


def deferred(shape: tuple[int, int], rows: Array, columns: Array, values: Array | float) -> Array:
    """A matrix for a field of a `Result`, which builds it only if the field is read."""
    return cast(Array, Entries(shape, rows, columns, values))


def _built_when_read(result: Any, name: str) -> Any:
    value = object.__getattribute__(result, name)
    if type(value) is not Entries:
        return value
    remedy = "The result's other fields can still be read."
    check_size(f"The field {name}", *value.shape, remedy=remedy)
    vars(result)[name] = matrix = np.zeros(value.shape)
    matrix[value.rows, value.columns] = value.values
    return matrix


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A frozen record whose `repr` shows its scalars, and only the shapes of its arrays."""

    def __init_subclass__(cls, defers: bool = False) -> None:
        """A class that `defers` may hold `deferred` matrices in its fields."""
        if defers:
            cls.__getattribute__ = _built_when_read  # type: ignore[method-assign]

    def __repr__(self) -> str:
        parts = []
        for field in fields(self):
            value = object.__getattribute__(self, field.name)
            if not field.repr or value is None or field.name.endswith("_labels"):
                continue
            if (
                isinstance(value, np.ndarray)
                and not value.size
                and field.default_factory is not MISSING
            ):
                continue
            if isinstance(value, float):
                text = f"{value:.9g}"
            elif isinstance(value, np.ndarray | Entries):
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


R = TypeVar("R", bound=Result)


def revised(result: R, **changes: Any) -> R:
    """`dataclasses.replace`, without building the deferred fields."""
    return type(result)(**held_fields(result) | changes)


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
