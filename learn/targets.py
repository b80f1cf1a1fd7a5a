"""What is forecast: one of some classes, or a number under one of three losses."""

from collections.abc import Hashable, Sized
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError, warn
from ..core.losses import BrierLoss, GammaLoss, Loss, PoissonLoss

MANY_VALUES = 100
"""A target with more numbers than this for its classes is probably a quantity."""


class Family(NamedTuple):
    """A loss for a numeric target.

    Attributes:
        loss: It, on the two labels of `Target`.
        factor: What turns differences of that loss into the deviance of u.
        power: The variance is taken to grow as this power of the mean.
        needs: The numbers that it takes.
    """

    loss: Loss
    factor: float
    power: int
    needs: str


FAMILIES = {
    "squared": Family(BrierLoss(), 0.5, 0, "finite numbers"),
    "poisson": Family(PoissonLoss(), 2.0, 1, "finite numbers of 0 or more"),
    "gamma": Family(GammaLoss(), 2.0, 2, "finite numbers above 0"),
}


class Target(NamedTuple):
    """The labels of a table's columns.

    A number at the fraction u of the `span` counts as 1 - u of a label "low" and u of a label
    "high". A category's posterior is then its mean, so all that serves two classes serves a number.

    Attributes:
        family: For a number, the name of its loss.
        variance: The mean `discrepancy` of u from its mean, once a column's sample is known.
        excess: How many times more a category's mean varies than that would suggest.
    """

    classes: tuple[Hashable, ...]
    family: str | None = None
    span: tuple[float, float] = (0.0, 1.0)
    variance: float = 0.0
    excess: float = 1.0

    @classmethod
    def of_numbers(cls, values: Array, family: str) -> "Target":
        """A variance that grows with the mean fixes the origin at 0."""
        check_numbers(values, family)
        low, high = 0.0 if FAMILIES[family].power else float(values.min()), float(values.max())
        if not high - low < 1e150:
            raise InputError("y spans more than 1e150, so its squares overflow. Scale it down.")
        return cls(("low", "high"), family, (low, high))

    def fractions(self, values: Array) -> Array:
        """Each number's u."""
        low, high = self.span
        return np.asarray((values - low) / (high - low or 1.0))

    @property
    def unit(self) -> float:
        """What turns a difference of losses on the two labels into one of deviances."""
        if self.family is None:
            return 1.0
        family = FAMILIES[self.family]
        return family.factor * (self.span[1] - self.span[0]) ** (2 - family.power)

    @property
    def is_relative(self) -> bool:
        """Whether errors count in proportion to the mean."""
        return self.family is not None and FAMILIES[self.family].power == 2

    def discrepancy(self, u: Array, mean: Array | float) -> Array:
        """The squared error, or a relative one's deviance, which one huge amount cannot swamp."""
        if self.is_relative:
            return np.asarray(2 * (u / mean - 1 - np.log(u / mean)))
        return np.asarray((u - mean) ** 2)

    def with_spread(self, u: Array, weights: Array, codes: Array) -> "Target":
        """With the spread of these numbers, which lie in these categories."""
        mean, excess = np.average(u, weights=weights), 1.0
        if self.is_relative:  # a long tail makes the variance exceed the deviance
            means = np.bincount(codes, weights * u)[codes] / np.bincount(codes, weights)[codes]
            if (within := weights @ self.discrepancy(u, means)) > 1e-9 * weights.sum():
                excess = max(weights @ (u / means - 1) ** 2 / within, 1.0)
        variance = np.average(self.discrepancy(u, mean), weights=weights)
        return self._replace(variance=float(variance), excess=float(excess))


def check_numbers(values: Array, family: str, shown: Array | None = None) -> None:
    """Refuse a number that the loss cannot take, naming its row if y is to be `shown`."""
    least = {0: -np.inf, 1: 0.0, 2: np.finfo(float).tiny}[FAMILIES[family].power]
    for row in np.flatnonzero(~(np.isfinite(values) & (values >= least)))[:1]:
        found = f"y holds {values[row]:g}" if shown is None else f"y[{row}] is {shown[row]}"
        raise InputError(
            f'The loss "{family}" needs {FAMILIES[family].needs}, but {found}. Drop such rows, or '
            "give another loss."
        )


def warn_if_quantity(classes: Sized, name: str, remedy: str) -> None:
    """Speak up if a target's classes are very many numbers."""
    if len(classes) > MANY_VALUES:
        warn(
            f"{name} has {len(classes):,} different numbers, and each is taken for a class. If it "
            f"is a quantity, give {remedy}.",
            UserWarning,
        )
