"""One solve or search in progress, and the back ends that feed it."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import TINY, Array
from ..core.errors import SolverError
from ..core.inputs import is_sparse
from ..core.settings import Settings
from .program import Points, Program, Solution, Status

CROSSING = 1e-12
"""How far rounding can put a lower bound above an upper one, relative to the larger of it and 1."""


def ordered(lower: float, upper: float, unit: float = 1.0) -> tuple[float, float]:
    """A bracket from two bounds. If they cross by more than rounding, one of them is false."""
    if lower > upper + CROSSING * max(abs(upper), unit):
        raise SolverError(
            f"The lower bound {lower:.17g} is above the upper bound {upper:.17g}, so one of them "
            "is false. If the loss or f is your own, check that it is what it claims to be."
        )
    return float(min(lower, upper)), float(max(lower, upper))


class Start(NamedTuple):
    """A guess for a back end that can use one, and about how far it is from optimal."""

    primal: Array
    dual: Array
    gap: float


class Run:
    """The best bracket so far on a least value, with the points that attain and prove it.

    `rtol` is relative to the value plus `origin`.
    """

    def __init__(self, settings: Settings, start: Start | None = None, origin: float = 0.0) -> None:
        self.settings, self.start, self.origin = settings, start, origin
        self.deadline = settings.deadline
        self.lower, self.upper = -np.inf, np.inf
        self.primal: Any = None
        self.dual: Any = None
        self.history: list[float] = []
        """Each finite value that `upper` has had."""

    @property
    def tol(self) -> float:
        """The width to aim for. With `rtol` it shrinks as the value turns out to be small."""
        tol, rtol = self.settings.tol, self.settings.rtol
        if rtol is None:
            return tol
        size = max(abs(end + self.origin) for end in (max(self.lower, 0.0), self.upper))
        return min(tol, max(rtol / (1 + rtol) * size, TINY))

    @property
    def width(self) -> float:
        return 0.0 if self.lower == self.upper else self.upper - self.lower

    @property
    def done(self) -> bool:
        return self.width <= self.tol

    def ends(self, unit: float = 1.0) -> tuple[float, float]:
        """The bracket. `unit` is the size of the terms whose rounding may have crossed its ends."""
        return ordered(self.lower, self.upper, unit)

    def attain(self, value: float, primal: Any, margin: float = 0.0) -> None:
        """Keep a feasible point if it is better by this margin, or if no finite one is known."""
        if value < self.upper - margin or (value == self.upper == np.inf):
            self.upper, self.primal = value, primal
            if value < np.inf:
                self.history.append(value)

    def prove(self, value: float, dual: Any = None) -> None:
        """Keep a lower bound if it is higher."""
        if value > self.lower or (self.dual is None and value == self.lower):
            self.lower, self.dual = value, dual

    def offer(self, program: Program, points: Points) -> None:
        """Certify points in turn, until the bracket is narrow or the time is up."""
        for primal, dual in points:
            self._certify(program, primal, dual)
            if self.done or self.deadline.passed:
                break

    def _certify(self, program: Program, primal: Array | None, dual: Array | None) -> None:
        if primal is not None and np.isfinite(primal.data if is_sparse(primal) else primal).all():
            self.attain(*program._primal_bound(primal))
        if dual is not None and np.isfinite(dual).all():
            self.prove(*program._dual_bound(dual))

    def finish(self, program: Program, solver: str) -> Solution:
        for points in () if self.done else program._trivial():
            self._certify(program, *points)
        lower, upper = ordered(self.lower, self.upper)
        status: Status = "optimal"
        if not program._narrow(lower, upper, self.tol):
            status = "time-limit" if self.deadline.passed else "stalled"
        return Solution(self.primal, self.dual, status, solver, lower, upper)


class Backend(ABC):
    """A source of points. An instance of a subclass is taken wherever a solver's name is.

    The program certifies each point, so a back end cannot make a bracket wrong.

    Attributes:
        name: What results give as their `solver`. By default it is the name of the class.
    """

    name: str

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __repr__(self) -> str:
        return repr(self.name)

    @abstractmethod
    def accepts(self, program: Program) -> bool:
        """Whether the program has a form that this back end takes."""

    @abstractmethod
    def points(self, program: Program, run: Run) -> Points:
        """Yield ever better `(primal, dual)` guesses, heeding `run.tol` and `run.deadline`."""

    def worth_trying(self, program: Program) -> bool:
        """Whether `"auto"` should turn to this back end after a faster one has stalled."""
        return True
