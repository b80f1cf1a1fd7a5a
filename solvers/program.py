"""A program states its own forms, and certifies any point that a back end finds."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self, SupportsIndex, TypeAlias

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.limits import MAX_NONZEROS, check_size
from ..core.pickles import record
from ..core.results import Result
from .forms import Conic, LinearProgram, Structured

Pair: TypeAlias = tuple[Any, Any]
"""Guesses at a primal and a dual point. Neither need be feasible, and either may be None."""

Points: TypeAlias = Iterator[Pair]

Status: TypeAlias = Literal["optimal", "time-limit", "stalled"]


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Result):
    """A feasible primal and a feasible dual point, and the bracket that they prove.

    Attributes:
        primal: The point whose objective is `upper`. Its program says what it holds.
        dual: The point whose dual objective is `lower`.
        status: `"optimal"` if the bracket is within `tol`, or else `"time-limit"` or `"stalled"`.
        solver: The back end that ran last, or `"exact"` if none was needed.
        lower: The optimum is at least this.
        upper: The optimum is at most this.
    """

    primal: Any
    dual: Any
    status: Status
    solver: str
    lower: float
    upper: float

    def _bracket(self) -> dict[str, Any]:
        """The fields of a `Certified` result whose value is the upper end."""
        ends = {"value": self.upper, "lower": self.lower, "upper": self.upper}
        return ends | {"converged": self.status == "optimal", "solver": self.solver}


class Master(ABC):
    """The working set of a program that is too large to state whole, as a smaller program."""

    max_rounds = 60
    accuracy: float
    """How closely to solve each restricted program, as a multiple of the whole one's `tol`."""

    @abstractmethod
    def restricted(self) -> "Program":
        """The program on the columns so far."""

    def lift(self, restricted: "Program", solution: Solution, tol: float) -> Pair:
        """A restricted solution as points of the whole program, which is to be solved to `tol`."""
        return solution.primal, solution.dual

    @abstractmethod
    def extend(self) -> bool:
        """Add the columns that the last solution prices as gainful, and say if there were any."""


class Program(ABC):
    """A convex minimisation that can certify any back end's answer.

    Attributes:
        is_linear: Whether `to_linear` can state it.
    """

    is_linear = False

    def _stored_as(self, builder: str, **arguments: Any) -> Self:
        """Have pickles hold the call of a public builder that gives this program."""
        vars(self)["_record"] = record(builder, **arguments)
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return vars(self).get("_record") or super().__reduce_ex__(protocol)

    def _origin(self, primal: Any) -> float:
        """What the user's value exceeds the objective by here, in the objective's units."""
        return 0.0

    @abstractmethod
    def _primal_bound(self, primal: Any) -> tuple[float, Any]:
        """Make a primal point feasible, and return its objective with it."""

    @abstractmethod
    def _dual_bound(self, dual: Any) -> tuple[float, Any]:
        """Make a dual point feasible, and return its objective with it."""

    @abstractmethod
    def _trivial(self) -> Points:
        """Points that need no solver, so that there is a bracket whatever happens."""

    def _guesses(self) -> Points:
        """Points that are optimal in special cases, to try before any back end."""
        return iter(())

    def _export_value(self, value: Any) -> Any:
        """An objective value in the user's units, if the program is solved in others."""
        return value

    def _export(self, solution: Solution) -> Solution:
        """A solution in the user's terms, if the program is solved in others."""
        return solution

    def _size(self) -> int:
        """About how many coefficients a general solver would be given."""
        return 0

    def _structured(self) -> Structured | None:
        """The arrays that one of lecam's own methods takes."""
        return None

    def _master(self) -> Master | None:
        """A way to solve the program for back ends that cannot take it whole."""
        return None

    def to_linear(self) -> LinearProgram:
        """The program as sparse matrices, if it is linear."""
        raise InputError(f"{self!r} is not a linear program. Use to_cvxpy().")

    def from_linear(self, values: Array, multipliers: Array) -> Pair:
        """A primal and a dual point, from the variables and row multipliers of `to_linear()`.

        A multiplier is the derivative of the optimal objective by its row's bound.
        """
        raise NotImplementedError

    @property
    def _is_conic(self) -> bool:
        return self.is_linear

    def _conic(self) -> Conic:
        """Unless overridden, the linear form, whose inequality rows have upper bounds only."""
        import cvxpy as cp

        linear = self.to_linear()
        x = cp.Variable(len(linear.cost), name="x")
        matrix, equal = linear.matrix.tocsr(), linear.row_lower == linear.row_upper
        rows = [(~equal, matrix[~equal] @ x <= linear.row_upper[~equal])]
        if equal.any():
            rows.append((equal, matrix[equal] @ x == linear.row_upper[equal]))
        low, high = np.isfinite(linear.lower), np.isfinite(linear.upper)
        box = [x[low] >= linear.lower[low], x[high] <= linear.upper[high]]
        objective = (cp.Maximize if linear.maximise else cp.Minimize)(linear.cost @ x)

        def read() -> Pair:
            multipliers = np.zeros(len(equal))
            for which, constraint in rows:
                multipliers[which] = constraint.dual_value
            return self.from_linear(x.value, multipliers if linear.maximise else -multipliers)

        named = dict(zip(("inequalities", "equalities"), (row for _, row in rows), strict=False))
        return Conic.named(objective, named | {"lower": box[0], "upper": box[1]}, read)

    def _checked_conic(self) -> Conic:
        if not self._is_conic:
            raise InputError(f"cvxpy cannot state {self!r}. Use an f that has a cone.")
        check_size("The conic program", self._size(), limit=10 * MAX_NONZEROS)
        return self._conic()

    def to_cvxpy(self) -> Any:
        """The program as a `cvxpy.Problem` with the same optimal value."""
        problem = self._checked_conic().problem
        objective = type(problem.objective)(self._export_value(problem.objective.expr))
        return type(problem)(objective, problem.constraints)
