"""The capacity of a channel, as the radius of the smallest KL ball that holds its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import EPS, Array, normalise_rows
from ..core.divergences import MUTUAL
from .program import Points, Program


@dataclass(frozen=True, eq=False, repr=False)
class CapacityProgram(Program):
    """Minimise max_x KL(channel[x], r) over output distributions r. The dual is the input prior."""

    channel: Array

    def __repr__(self) -> str:
        return "a capacity program"

    @cached_property
    def entropies(self) -> Array:
        return np.asarray(-(self.channel * np.log(np.maximum(self.channel, 1e-300))).sum(axis=1))

    def divergences(self, output: Array) -> Array:
        return np.asarray(-self.entropies - self.channel @ np.log(np.maximum(output, 1e-300)))

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        output = normalise_rows(np.maximum(primal, 1e-300))
        radii = self.divergences(output)
        if radii.max() < 1e-3:  # entropies cancel here, and a small rate must not be understated
            return max(float(MUTUAL.between(self.channel, output).max()), 0.0), output
        return float((radii + 4 * EPS * (radii + 2 * self.entropies)).max()), output

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        prior = normalise_rows(np.maximum(dual, 0.0))
        return MUTUAL.information(prior[:, None] * self.channel), prior

    def _trivial(self) -> Points:
        yield self.channel.mean(axis=0), np.ones(len(self.channel))

    def _guesses(self) -> Points:
        return self._trivial()

    def _size(self) -> int:
        return 10 * self.channel.size
