"""What a back end is given, and what comes back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.results import Result
from ..core.settings import Deadline

Points: TypeAlias = Iterator[tuple[Array | None, Array | None]]
"""Ever better guesses at a primal and a dual point. Neither need be feasible, or be there."""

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

    primal: Array
    dual: Array
    status: Status
    solver: str
    lower: float
    upper: float


@dataclass(frozen=True, eq=False, repr=False)
class LinearProgram(Result):
    """Optimise `cost @ x` with `row_lower <= matrix @ x <= row_upper`, `lower <= x <= upper`.

    `matrix` is a SciPy sparse array, and `maximise` gives the sense.
    """

    cost: Array
    matrix: Any = field(repr=False)
    row_lower: Array
    row_upper: Array
    lower: Array
    upper: Array
    maximise: bool = False


class Relaxation(NamedTuple):
    """A linear program, and how to get points from its values and row multipliers."""

    linear: LinearProgram
    read: Callable[[Array, Array], tuple[Array, Array]]


class Settings(NamedTuple):
    """The arguments of `refine` that users set."""

    solver: str
    tol: float
    deadline: Deadline


class Start(NamedTuple):
    """A guess for a back end that can use one, and about how far it is from optimal."""

    primal: Array
    dual: Array
    gap: float


class Program(ABC):
    """A convex minimisation that can certify any back end's answer."""

    @abstractmethod
    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        """Make a primal point feasible, and return its objective with it."""

    @abstractmethod
    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        """Make a dual point feasible, and return its objective with it."""

    @abstractmethod
    def _trivial(self) -> Points:
        """Points that need no solver, so that there is a bracket whatever happens."""

    def _guesses(self) -> Points:
        """Points that are optimal in special cases, to try before any back end."""
        return iter(())

    def _narrow(self, lower: float, upper: float, tol: float) -> bool:
        """Whether a bracket counts as converged."""
        return lower == upper or upper - lower <= tol

    def _export_value(self, value: Any) -> Any:
        """An objective value in the user's units, if the program is solved in others."""
        return value

    def _export(self, solution: Solution) -> Solution:
        """A solution in the user's terms, if the program is solved in others."""
        return solution

    @abstractmethod
    def _size(self) -> int:
        """About how many coefficients a general solver would be given."""

    def _is_linear(self) -> bool:
        return False

    def _relaxations(self) -> Iterator[Relaxation]:
        """Linear programs to solve in turn. Each may depend on the last one's solution."""
        yield Relaxation(self.to_linear(), self._from_linear)

    def to_linear(self) -> LinearProgram:
        """The program as sparse matrices, if it is linear."""
        raise InputError(f"{self!r} is not a linear program. Use to_cvxpy().")

    def _from_linear(self, values: Array, multipliers: Array) -> tuple[Array, Array]:
        """Points from a solution of `to_linear()`; multipliers are d(objective)/d(bound)."""
        raise NotImplementedError

    def to_cvxpy(self) -> Any:
        """The program as a `cvxpy.Problem` with the same optimal value."""
        from .conic import state

        problem = state(self).problem
        objective = type(problem.objective)(self._export_value(problem.objective.expr))
        return type(problem)(objective, problem.constraints)


class Run:
    """One solve: its settings, and the best certified points so far."""

    def __init__(
        self, program: Program, tol: float, deadline: Deadline, start: Start | None = None
    ) -> None:
        self.program, self.tol, self.deadline, self.start = program, tol, deadline, start
        self.lower, self.upper = -np.inf, np.inf
        self.primal: Array | None = None
        self.dual: Array | None = None

    @property
    def width(self) -> float:
        return 0.0 if self.lower == self.upper else self.upper - self.lower

    @property
    def done(self) -> bool:
        return self.width <= self.tol

    def offer(self, primal: Array | None, dual: Array | None) -> None:
        """Certify each point, and keep it if it narrows the bracket."""
        if primal is not None and np.isfinite(primal).all():
            upper, primal = self.program._primal_bound(primal)
            if upper < self.upper or (self.primal is None and upper == self.upper):
                self.upper, self.primal = upper, primal
        if dual is not None and np.isfinite(dual).all():
            lower, dual = self.program._dual_bound(dual)
            if lower > self.lower or (self.dual is None and lower == self.lower):
                self.lower, self.dual = lower, dual

    def finish(self, solver: str) -> Solution:
        if not self.done:
            for points in self.program._trivial():
                self.offer(*points)
        assert self.primal is not None and self.dual is not None
        status: Status = "time-limit" if self.deadline.passed else "stalled"
        if self.program._narrow(self.lower, self.upper, self.tol):
            status = "optimal"
        lower = min(self.lower, self.upper)
        return Solution(self.primal, self.dual, status, solver, float(lower), float(self.upper))
