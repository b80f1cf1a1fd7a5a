"""Blahut-Arimoto's iteration for mutual information at one slope."""

from collections.abc import Iterator

import numpy as np

from ....core.arrays import Array, normalise_rows
from ...forms import SourceCoding
from ...pricing import LEAST_EXPONENT
from ...run import Run

MAX_SWEEPS = 200_000
LEAST_MASS = 1e-100  # keeps products from being slow subnormals


class Sweeps:
    def __init__(self, form: SourceCoding, slope: float) -> None:
        self.prior, self.slopes = form.prior, np.pad([slope], (0, len(form.costs) - 1))
        self.kernel = form.scores(np.zeros(len(form.prior)), self.slopes)
        np.exp(np.maximum(self.kernel, LEAST_EXPONENT, out=self.kernel), out=self.kernel)
        self.output = normalise_rows(np.ones(self.kernel.shape[1]))

    def run(self) -> Iterator[float]:
        """Give Blahut's bound on the distance from the optimum before each sweep."""
        for _ in range(MAX_SWEEPS):
            gains = (self.prior / (self.kernel @ self.output)) @ self.kernel
            yield float(np.log(gains.max()))
            self.output = np.maximum(self.output * gains, LEAST_MASS)

    def until(self, tol: float, run: Run) -> tuple[Array, Array]:
        for gap in self.run():
            if gap < tol or run.deadline.passed:
                break
        return self.points()

    def points(self) -> tuple[Array, Array]:
        return self.kernel * self.output, np.append(-np.log(self.kernel @ self.output), self.slopes)
