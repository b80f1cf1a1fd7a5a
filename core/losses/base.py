"""What every loss provides, and the risks and gaps that follow from it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator

import numpy as np

from ..arrays import Array, Labels, expect, normalise_rows
from ..errors import InputError

TINIEST = float(np.finfo(float).smallest_subnormal)


class Loss(ABC):
    """A loss on finitely many labels. An instance of a subclass is taken wherever a name is.

    Only `costs` is needed. Arrays of distributions have the label on their last axis.
    """

    batch_cells = 200_000
    """How many entries to hand to `risk` at once, between looks at the clock."""

    def bind(self, prior: Array, labels: Labels) -> "Loss":
        """This loss, checked against a problem's labels and put in their order."""
        return self

    @abstractmethod
    def costs(self, posteriors: Array) -> Array:
        """The loss for each label, `[..., y]`, of the Bayes act of each posterior."""

    def action(self, posterior: Array) -> Hashable | None:
        """The Bayes act of one posterior, or None if it is to forecast that posterior."""
        return None

    def risk(self, weights: Array) -> Array:
        """The Bayes risk of each row of weights, times that row's total."""
        return expect(weights, self.costs(normalise_rows(weights)))

    def span(self, n_labels: int) -> float:
        """The largest loss less the smallest, or a number above that."""
        return np.inf

    def certain_risks(self, n_labels: int) -> Array:
        """Each label's loss when it is known, which is the least that it can cost."""
        return np.concatenate([self.risk(axes) for _, axes in self._axes(n_labels, 1)])

    def _axes(self, n_labels: int, copies: int) -> Iterator[tuple[slice, Array]]:
        """Blocks of the identity matrix, of which this many copies fit in a batch."""
        step = 1 + self.batch_cells // max(n_labels * copies, 1)
        for first in range(0, n_labels, step):
            yield slice(first, first + step), np.eye(min(step, n_labels - first), n_labels, first)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


def finite_risks(loss: Loss, table: Array) -> Array:
    """Each row's risk. Gaps and regrets are measured from these, so they must be finite."""
    risks = loss.risk(table)
    if np.isinf(risks).any():
        raise InputError(
            "loss forbids every action for some of the labels that occur together, so the Bayes "
            "risk is infinite and no gap is defined. Add an action that is finite for all labels."
        )
    return risks


def gap_between(table: Array, coarse: Array, loss: Loss) -> float:
    """The Bayes risk of the joint `coarse` less that of the joint `table` from which it came."""
    before = float(finite_risks(loss, table).sum())
    return max(float(loss.risk(coarse).sum()) - before, 0.0)
