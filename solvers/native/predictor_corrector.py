"""Mehrotra's predictor-corrector method, which drives every native solver."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from ...core.arrays import Array

TO_BOUNDARY = 0.95
"""The fraction of the way to the boundary that a step may go."""


def longest_step(*pairs: tuple[Array, Array]) -> float:
    """The longest step along which each pair's positive values, plus its changes, stay positive."""
    return 1 / max(float((-changes / values).max(initial=1e-9)) for values, changes in pairs)


class PrimalDual(ABC):
    """An interior point, with the linear algebra of its own form. Gaps sum the complementarity."""

    max_iterations = 200
    least_centring = 1e-4

    @abstractmethod
    def factorise(self) -> bool:
        """Linearise the optimality conditions here. False means that it is no use going on."""

    @abstractmethod
    def predict(self) -> tuple[float, float]:
        """Find the affine-scaling step. Returns the gap now, and the gap at its end."""

    @abstractmethod
    def correct(self, gap: float, centring: float) -> bool:
        """Step towards the central point whose gap is `centring * gap`, or say that it failed."""


def predictor_corrector(point: PrimalDual) -> Iterator[None]:
    """Move the point towards the optimum, pausing after each step."""
    for _ in range(point.max_iterations):
        if not point.factorise():
            return
        gap, affine_gap = point.predict()
        if not gap > 0:
            return
        centring = max(min(abs(affine_gap) / gap, 1.0) ** 2, point.least_centring)
        if not point.correct(gap, centring):
            return
        yield
