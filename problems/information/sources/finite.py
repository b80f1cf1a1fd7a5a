"""What every kind of source offers to the programs, and the source of a cost matrix."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ....core.arrays import Array, nonzero_columns, one_hot, row_blocks
from ....core.divergences import Divergence
from ....core.errors import InputError
from ....core.settings import Deadline
from ....core.units import Units, standardise
from ....solvers.forms import DISTORTION, RATE, Costs, Goal, SourceCoding, SourceDual
from ....solvers.pricing import price, safe_prices
from ....solvers.program import Solution
from ....solvers.run import Start

BLOCK = 65_536  # cells priced at once, to stay in the cache
_NEAR = 30  # the most by which two slopes may differ for their solutions to be blended


class Source(ABC):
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
    exact: Array = np.empty(0, dtype=bool)
    """Which of them must be met with equality."""
    pinned: Collection[int] = ()
    """The places of those limits that only the cheapest cells meet, whose multipliers are inf."""
    end_margin = 0.0
    """How far below the first of `ends` the least distortion may lie, in standard units."""
    is_finite = False
    """Whether its actions are listed. If not, they are generated as they are needed."""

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
    def highest_price(self, f: Divergence, dual: SourceDual, unit: float) -> float:
        """A number that the mean price of no allowed channel's actions exceeds.

        Overstating it by `unit` costs the bound 1.
        """

    @abstractmethod
    def export_channel(self, channel: Array) -> Array:
        """A channel on all the user's labels."""

    @abstractmethod
    def at_least(self, full_support: bool) -> list["FiniteSource"]:
        """The source whose channels are those of least distortion, or two that enclose it."""

    def from_least(self, channel: Array, potentials: Array) -> tuple[Array, Array]:
        """The exported points of such a source, as this one's."""
        return channel, potentials

    def present(self, channel: Array, potentials: Array) -> tuple[Array, Array, Array | None]:
        """Exported points as a result shows them, and the actions unless they are the user's."""
        return channel, potentials, None

    def fine_channel(self, distortion: float) -> Array:
        """A channel well within this distortion, which may be far smaller than the best one."""
        return self.best_channel()

    def information(self, f: Divergence, channel: Array) -> float:
        return f.information(self.prior[:, None] * channel[:, nonzero_columns(channel)])

    def check_size(self) -> None:  # noqa: B027
        """Refuse a source that is too large to solve for."""

    def start_between(self, left: Any, right: Any, slope: float, gap: float) -> Start | None:
        """Take what is of use from the nodes of a curve on either side of this slope."""
        return None

    def embed(self, values: Array) -> Array:
        """Give the labels of no mass their places back, on the last axis."""
        full = np.zeros((*values.shape[:-1], len(self.labels)))
        full[..., self.labels] = values
        return full

    def meet(self, channel: Array, most_distortion: float) -> Array | None:
        """A nearby channel within this distortion and any constraints, if one is known."""
        if most_distortion < np.inf and (distortion := self.distortion(channel)) > most_distortion:
            fine = self.fine_channel(most_distortion)
            least = min(self.distortion(fine), most_distortion)
            return self.mix(channel, fine, (most_distortion - least) / (distortion - least))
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
        weights, level = goal.weights.copy(), self.units.to_standard(goal.distortion)
        if goal.minimises_rate:
            weights[DISTORTION] *= self.units.scale
        limits = [goal.limits[RATE], level if level < self.largest else np.inf, *self.limits]
        exact = np.append(goal.exact, self.exact)
        return Goal(np.append(weights, np.zeros(len(self.limits))), np.array(limits), exact)

    @property
    def all_units(self) -> list[Units]:
        """Those of the loss, and of any further costs."""
        return [self.units]

    def export_dual(self, dual: SourceDual) -> SourceDual:
        """On all the user's labels, and in the user's units."""
        slopes = dual.slopes / [units.scale for units in self.all_units]
        offsets = slopes @ [units.minima for units in self.all_units]
        return SourceDual(self.embed(dual.potentials + offsets), slopes)


class FiniteSource(Source):
    """The cost matrix `loss[y, action]`, in which infinity forbids a cell.

    With `full_support`, an action that is forbidden for one label is of no use for any.

    Attributes:
        costs: The standard loss, then any further costs.
        usable: False if that leaves no action, so that every channel has infinite information.
    """

    output: Array | None = None
    side: Array | None = None
    is_finite = True
    hides_unused = False
    """Whether a result lists only the actions in use."""

    def __init__(
        self,
        weights: Array,
        loss: Array,
        full_support: bool = False,
        deadline: Deadline | None = None,
    ) -> None:
        super().__init__(weights)
        self.deadline = deadline or Deadline()  # for what is solved on the way to a feasible point
        self.given_loss, self.actions = loss, np.ones(loss.shape[1], dtype=bool)
        self.forbidden: Array | None = None
        self.usable, self.full_support = True, False
        loss = loss if self.labels.all() else loss[self.labels]
        if np.isinf(loss.max()):
            finite = np.isfinite(loss)
            self.full_support = full_support
            self.usable = bool(finite.all(axis=0).any()) or not full_support
            self.actions = (np.all if full_support and self.usable else np.any)(finite, axis=0)
            loss = loss.compress(self.actions, axis=1)
            self.forbidden = np.isinf(loss) if np.isinf(loss.max()) else None
        stack, (self.units,) = standardise(
            self.weights, self.prior, loss[None], self.forbidden, "loss"
        )
        self.loss: Array = stack[0]
        self.costs, self.means = Costs.of(stack), self.prior @ stack[0]
        if self.forbidden is not None:
            self.means[self.forbidden.any(axis=0)] = np.inf
        self.blind_actions = np.full(len(self.prior), self.means.argmin())
        self.greatest, self.largest = float(self.means.min()), float(self.loss.max()) or 1.0

    def with_loss(self, loss: Array, full_support: bool) -> "FiniteSource":
        """The same labels and any constraints, with another cost matrix."""
        return FiniteSource(self.given_weights, loss, full_support)

    def allows(self, distortion: float) -> bool:
        if not self.full_support:
            return super().allows(distortion)
        self.with_loss(self.given_loss, False).allows(distortion)
        return self.usable and self.units.reaches(distortion)

    @property
    def is_constrained(self) -> bool:
        return len(self.limits) > 0 or self.output is not None

    def check_rate(self, rate: float, least: Solution) -> None:
        """Refuse a limit on the rate that constraints rule out, given the least that they allow."""

    def form(self, f: Divergence, goal: Goal) -> SourceCoding:
        return SourceCoding(self.prior, self.costs, self.forbidden, f, goal, self.output, self.side)

    @cached_property
    def best_cells(self) -> Array:
        """Where each label's loss is least."""
        best: Array = self.loss == 0
        return best if self.forbidden is None else best & ~self.forbidden

    def at_least(self, full_support: bool) -> list["FiniteSource"]:
        loss = np.full(self.given_loss.shape, np.inf)
        loss[np.ix_(self.labels, self.actions)] = np.where(self.best_cells, 0.0, np.inf)
        loss[~self.labels] = self.given_loss[~self.labels]
        return [self.with_loss(loss, full_support)]

    def distortion(self, channel: Array) -> float:
        return float(self.prior @ np.vecdot(channel, self.loss))

    def as_channel(self, weights: Array) -> Array:
        channel = np.empty(self.loss.shape)
        for rows in row_blocks(channel):
            block = np.maximum(weights[rows], 0.0, out=channel[rows])
            if self.forbidden is not None:
                block[self.forbidden[rows]] = 0.0
            if not (totals := block.sum(axis=1)).all():
                block[totals == 0] = self.best_cells[rows][totals == 0]
                totals = block.sum(axis=1)
            block /= totals[:, None]
        return channel

    def blind_channel(self) -> Array | None:
        if np.isinf(self.greatest):
            return None
        return one_hot(self.blind_actions, len(self.means))

    @property
    def blind_costs(self) -> Array:
        return np.asarray(self.loss[np.arange(len(self.loss)), self.blind_actions])

    def blind_dual(self, slope: float) -> SourceDual:
        """The dual point that proves the blind channel best at this slope, if it is gentle."""
        return SourceDual(slope * self.blind_costs, np.full(1, slope))

    def best_channel(self) -> Array:
        # Actions that are best for many labels give a lower rate.
        chosen = (self.best_cells * (1 + self.prior @ self.best_cells)).argmax(axis=1)
        return one_hot(chosen, len(self.means))

    def mix(self, channel: Array, other: Array, share: float) -> Array:
        return share * channel + (1 - share) * other

    def prices(self, f: Divergence, dual: SourceDual) -> Iterator[Array]:
        """Numbers that the actions' prices do not exceed, a block at a time."""
        form, width = self.form(f, Goal.at_slope(0.0)), max(BLOCK // len(self.prior), 64)
        width = width if len(dual.slopes) == 1 else len(self.means)  # the costs are summed whole
        for first in range(0, len(self.means), width):
            block = slice(first, first + width)
            scores = form.scores(dual.potentials, dual.slopes, block)
            start = None if dual.shifts is None else dual.shifts[block]
            yield safe_prices(price(f, scores, self.prior, start, safe=True), dual.potentials)

    def highest_price(self, f: Divergence, dual: SourceDual, unit: float) -> float:
        return float(np.max([block.max() for block in self.prices(f, dual)]))

    def start_between(self, left: Any, right: Any, slope: float, gap: float) -> Start | None:
        """Interpolate the neighbours' solutions. By convexity the blend is still dual feasible."""
        if self.is_constrained:
            return None
        if not 0 < right.slope < slope < left.slope < _NEAR * right.slope:
            return None
        share = (slope - right.slope) / (left.slope - right.slope)
        potentials = (share * left.potentials + (1 - share) * right.potentials)[self.labels]
        output = (share * left.output + (1 - share) * right.output)[self.actions]
        slopes = np.full(1, slope * self.units.scale)
        return Start(output, SourceDual(potentials - slope * self.units.minima, slopes), gap)

    def export_channel(self, channel: Array) -> Array:
        if channel.shape == self.given_loss.shape:
            return channel
        full = one_hot(self.given_loss.argmin(axis=1), len(self.actions))
        full[self.labels] = 0.0
        full[np.ix_(self.labels, self.actions)] = channel
        return full
