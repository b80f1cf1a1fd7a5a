"""One solve or search in progress, which alone decides when to stop, and what feeds it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.arrays import Array
from ..core.errors import SolverError, warn
from ..core.inputs import is_sparse
from ..core.settings import Settings
from .program import Pair, Points, Program, Solution, Status

CROSSING = 1e-12
"""How far rounding can put a lower bound above an upper one, relative to the larger of it and 1."""

_LARGE = 100.0  # a value above this cannot be had to a fixed number of decimals
_ALWAYS_CERTIFIED = 1e-10  # so that a tolerance past reach loses none of the best points
_MAX_REJECTIONS = 16  # of points that looked converged
_HOPELESS = 1e-5  # a share of tol: a point that seems this good, and fails, has no better successor
_ROUND_ACCURACY = 1e-3  # the share of the last round's gap to which a working set is solved


class Start(NamedTuple):
    """A guess for a back end that can use one, and about how far it is from optimal."""

    primal: Any
    dual: Any
    gap: float


class WorkingSet(ABC):
    """The part of a large problem that matters: some of its actions, inputs, labels or limits.

    Attributes:
        gap: About how far the last solution is from optimal in the whole problem.
    """

    gap = math.inf
    max_rounds = 60

    @abstractmethod
    def solve(self, aim: float, run: "Run") -> bool:
        """Solve on the set to within `aim`, and price what is outside it. False if that failed."""

    @abstractmethod
    def points(self) -> Pair:
        """The last solution, as points of the whole problem. Extending the set leaves it."""

    @abstractmethod
    def extend(self) -> bool:
        """Take in what was priced as gainful, and say whether there was any."""


class Run:
    """The best bracket so far on a least value, with the points that attain and prove it.

    `tol` is in multiples of `unit`, and `rtol` is relative to the value plus `origin`.
    """

    def __init__(self, settings: Settings, start: Start | None = None, unit: float = 1.0) -> None:
        self.settings, self.start, self.unit, self.origin = settings, start, unit, 0.0
        self.deadline = settings.deadline
        self.lower, self.upper = -math.inf, math.inf
        self.primal: Any = None
        self.dual: Any = None
        self.history: list[float] = []
        """Each finite value that `upper` has had."""

    @classmethod
    def between(cls, lower: float, upper: float, settings: Settings, unit: float = 1.0) -> Self:
        """A run that has these bounds, to judge a bracket that was put together from others."""
        run = cls(settings, unit=unit)
        run.lower, run.upper = float(lower), float(upper)
        return run

    @property
    def tol(self) -> float:
        """The width to aim for. With `rtol` it shrinks as the value turns out to be small."""
        tol, rtol = self.settings.tol * self.unit, self.settings.rtol
        if _LARGE < (least := (self.lower + min(self.origin, 0.0)) / self.unit) < math.inf:
            tol *= least / _LARGE
        if rtol is None:
            return tol
        size = max(abs(end + self.origin) for end in (max(self.lower, 0.0), self.upper))
        return min(tol, max(rtol / (1 + rtol) * size, self.settings.least_tol))

    @property
    def width(self) -> float:
        return 0.0 if self.lower == self.upper else self.upper - self.lower

    @property
    def done(self) -> bool:
        """Whether the bracket is narrow enough, or as narrow as floats allow."""
        return self.width <= self.tol or math.nextafter(self.lower, math.inf) == self.upper

    def ends(self, unit: float = 1.0) -> tuple[float, float]:
        """The bracket. `unit` is the size of the terms whose rounding may have crossed its ends."""
        lower, upper = float(self.lower), float(self.upper)
        if lower > upper + CROSSING * max(abs(upper), unit * self.unit):
            raise SolverError(
                f"The lower bound {lower:.17g} is above the upper bound {upper:.17g}, so one of "
                "them is false. If the loss or f is your own, check that it is what it claims."
            )
        return min(lower, upper), max(lower, upper)

    def attain(self, value: float, primal: Any, margin: float = 0.0) -> None:
        """Keep a feasible point if it is better by this margin, or if no finite one is known."""
        if value < self.upper - margin or (value == self.upper == math.inf):
            self.upper, self.primal = value, primal
            if value < math.inf:
                self.history.append(value)

    def prove(self, value: float, dual: Any = None) -> None:
        """Keep a lower bound if it is higher."""
        if value > self.lower or (self.dual is None and value == self.lower):
            self.lower, self.dual = value, dual

    def reach(self, gaps: Iterable[float], aim: float) -> bool:
        """Step a method until its own estimate of its gap is within `aim`, or the time is up."""
        return any(gap < aim or self.deadline.passed for gap in gaps)

    def follow(self, gaps: Iterable[float], points: Callable[[], Pair]) -> Points:
        """Step a method, and give its points whenever they look converged, and at its end."""
        rejections, fresh = 0, True
        for gap in gaps:
            if fresh := not (gap < max(self.tol, _ALWAYS_CERTIFIED) or self.deadline.passed):
                continue
            yield points()
            rejections += gap < self.tol
            if rejections > _MAX_REJECTIONS or gap < _HOPELESS * self.tol:
                return
        if fresh:
            yield points()

    def work_through(self, working_set: WorkingSet) -> Points:
        """Solve on a working set, price the rest, take in what is gainful, and go round again."""
        for rounds_left in reversed(range(working_set.max_rounds)):
            aim = max(_ROUND_ACCURACY * min(working_set.gap, 1.0), self.tol / 10)
            if not working_set.solve(aim, self):
                return
            if due := working_set.gap < self.tol or self.deadline.passed:
                yield working_set.points()
            was_rough = not due and aim > self.tol / 10
            if not (rounds_left and (working_set.extend() or was_rough)):
                break
        if not due:
            yield working_set.points()

    def offer(self, program: Program, points: Points) -> None:
        """Certify points in turn, until the bracket is narrow or the time is up."""
        for primal, dual in points:
            self._certify(program, primal, dual)
            if self.done or self.deadline.passed:
                break

    def _certify(self, program: Program, primal: Any, dual: Any) -> None:
        if primal is not None and _is_finite(primal):
            before = self.upper
            self.attain(*program._primal_bound(primal))
            if self.upper < before and (self.settings.rtol or self.upper > _LARGE * self.unit):
                self.origin = program._origin(self.primal)
        if dual is not None and _is_finite(dual):
            self.prove(*program._dual_bound(dual))

    def finish(self, program: Program, solver: str) -> Solution:
        for points in () if self.done else program._trivial():
            self._certify(program, *points)
        lower, upper = self.ends()
        status: Status = "optimal"
        if not self.done:
            status = "time-limit" if self.deadline.passed else "stalled"
        return Solution(self.primal, self.dual, status, solver, lower, upper)


def _is_finite(point: Any) -> bool:
    if isinstance(point, tuple):
        return all(part is None or _is_finite(part) for part in point)
    return bool(np.isfinite(point.data if is_sparse(point) else point).all())


def warn_if_wide(result: Any, what: str) -> None:
    """Give the warning that goes with `converged=False`."""
    if not result.converged:
        warn(
            f"{what} is only known to lie in [{result.lower:.9g}, {result.upper:.9g}] (solver "
            f"{result.solver!r}). The bracket holds; to narrow it, allow more time or try another "
            "solver, or raise tol to accept it."
        )


def judge_curve(lower: Array, upper: Array, settings: Settings) -> bool:
    """Whether all the brackets of a curve are narrow. If not, give the warning."""
    runs = (Run.between(low, high, settings) for low, high in zip(lower, upper, strict=True))
    if widths := [run.width for run in runs if not run.done]:
        warn(
            f"Some brackets of the curve are up to {max(widths):.2g} wide. They hold; allow more "
            "time."
        )
    return not widths


class Backend(ABC):
    """A source of points. An instance of a subclass is taken wherever a solver's name is.

    The program certifies each point, so a back end cannot make a bracket wrong.

    Attributes:
        name: What results give as their `solver`. By default it is the name of the class.
        is_exact: Whether it solves a whole program to rounding error, so that none need follow it.
    """

    name: str
    is_exact = False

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
