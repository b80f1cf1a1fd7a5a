"""Blahut-Arimoto's iteration for mutual information at one slope."""

from collections.abc import Iterator

import numpy as np

from ....core.arrays import Array, normalise_rows
from ...forms import SourceCoding, SourceDual
from ...pricing import LEAST_EXPONENT

MAX_SWEEPS = 200_000
LEAST_MASS = 1e-100  # keeps products from being slow subnormals


class Sweeps:
    def __init__(self, form: SourceCoding, slope: float) -> None:
        self.prior, self.slopes = form.prior, np.pad([slope], (0, form.costs.size - 1))
        self.kernel = form.scores(np.zeros(len(form.prior)), self.slopes)
        np.exp(np.maximum(self.kernel, LEAST_EXPONENT, out=self.kernel), out=self.kernel)
        self.output = normalise_rows(np.ones(self.kernel.shape[1]))

    def gaps(self) -> Iterator[float]:
        """Give Blahut's bound on the distance from the optimum before each sweep."""
        for _ in range(MAX_SWEEPS):
            gains = (self.prior / (self.kernel @ self.output)) @ self.kernel
            yield float(np.log(gains.max()))
            self.output = np.maximum(self.output * gains, LEAST_MASS)

    def points(self) -> tuple[Array, SourceDual]:
        return self.kernel * self.output, SourceDual(
            -np.log(self.kernel @ self.output), self.slopes
        )
