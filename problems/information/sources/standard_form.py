"""What every kind of source offers to the rate-distortion programs."""

from abc import ABC, abstractmethod

import numpy as np

from ....core.arrays import Array
from ....core.divergences import Divergence
from ....core.errors import InputError
from ....core.units import Units
from ....solvers.forms import DISTORTION, RATE, Goal


class StandardForm(ABC):
    """A prior without its labels of no mass, and a loss in standard `units`.

    Args:
        weights: The prior as it was given, which need not sum to 1.
    """

    units: Units
    greatest: float
    """The standard distortion from which the rate is 0, if there are no constraints."""
    largest: float
    """No finite standard distortion is above this."""
    limits: Array = np.empty(0)
    """The standard limits on any further costs."""

    def __init__(self, weights: Array) -> None:
        self.given_weights, shares = weights, weights / weights.max()
        self.given_prior = shares / shares.sum()
        self.labels = self.given_prior > 0
        self.prior, self.weights = self.given_prior[self.labels], weights[self.labels]

    @abstractmethod
    def distortion(self, channel: Array) -> float: ...

    @abstractmethod
    def as_channel(self, weights: Array) -> Array:
        """Make any matrix a channel that avoids the forbidden cells."""

    @abstractmethod
    def blind_channel(self) -> Array | None:
        """The best channel that ignores the label, if any is allowed."""

    @abstractmethod
    def best_channel(self) -> Array:
        """A channel of least distortion."""

    @abstractmethod
    def mix(self, channel: Array, other: Array, share: float) -> Array:
        """Use `channel` this share of the time. Rate and distortion are convex in the share."""

    @abstractmethod
    def highest_price(
        self, f: Divergence, potentials: Array, slopes: Array, shifts: Array, unit: float
    ) -> float:
        """A number that the mean price of no allowed channel's actions exceeds.

        Overstating it by `unit` costs the bound 1.
        """

    @abstractmethod
    def export_channel(self, channel: Array) -> Array:
        """A channel on all the user's labels."""

    def meet(self, channel: Array, most_distortion: float) -> Array | None:
        """A nearby channel within this distortion and any constraints, if one is known."""
        if most_distortion < np.inf and (distortion := self.distortion(channel)) > most_distortion:
            return self.mix(channel, self.best_channel(), most_distortion / distortion)
        return channel

    def allows(self, distortion: float) -> bool:
        """Whether a channel within this distortion may have finite information.

        Raises:
            InputError: If there is no channel within it at all.
        """
        if not self.units.reaches(distortion):
            raise InputError(
                f"distortion is {distortion:.17g}, but even with the label known the expected loss "
                f"is {float(self.units.origin):.17g}. Ask for at least that."
            )
        return True

    def ends(self) -> tuple[float, float]:
        """In the user's units, the least distortion and the one from which the rate is 0."""
        return self.units.to_user(0.0, -np.inf), self.units.to_user(self.greatest, np.inf)

    def standardise(self, goal: Goal) -> Goal:
        """A goal in the user's units, in these. A limit that cannot bind is dropped."""
        weights, level = goal.weights.copy(), self.units.to_standard(float(goal.limits[DISTORTION]))
        if goal.minimises_rate:
            weights[DISTORTION] *= self.units.scale
        limits = [goal.limits[RATE], level if level < self.largest else np.inf, *self.limits]
        return Goal(np.append(weights, np.zeros(len(self.limits))), np.array(limits))

    @property
    def all_units(self) -> list[Units]:
        """Those of the loss, and of any further costs."""
        return [self.units]

    def export_dual(self, dual: Array) -> Array:
        """The potentials on all the user's labels, then the slopes, in the user's units."""
        slopes = dual[len(self.prior) :] / [units.scale for units in self.all_units]
        potentials = np.zeros(len(self.labels))
        potentials[self.labels] = dual[: len(self.prior)] + slopes @ [
            u.minima for u in self.all_units
        ]
        return np.append(potentials, slopes)
