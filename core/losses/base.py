"""What every loss provides, the cost matrix, and the risks and gaps that follow from a loss."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Array, Labels, expect, expected_costs, normalise_rows
from ..errors import InputError
from ..inputs import align, as_array, bad_entry, within_range
from ..limits import check_size
from ..pickles import stored

TINIEST = float(np.finfo(float).smallest_subnormal)

_FEW_ROWS = 256


class LossStructure(NamedTuple):
    """What a loss is, which opens the faster and the exact methods to it. Set at most one field.

    Attributes:
        entropy: It is log loss.
        brier: It is the Brier loss.
        points: `[y, d]`. It is the squared distance from `origin + points[y]` to an action in R^d.
        distances: `[y, y]`. It is a kernel loss, with these squared distances between the labels.
        origin: Goes with `points`, so that a common offset costs them no accuracy.
    """

    entropy: bool = False
    brier: bool = False
    points: Array | None = None
    distances: Array | None = None
    origin: Array | float = 0.0

    def place(self, actions: Array) -> Array:
        """Actions `[..., d]` among the `points`, where the user has them: on a line, as numbers."""
        placed = np.asarray(actions + self.origin)
        return placed[..., 0] if placed.shape[-1] == 1 and not np.ndim(self.origin) else placed


class Loss(ABC):
    """A loss on finitely many labels. An instance of a subclass is taken wherever a name is.

    Only `costs` is needed. Arrays of distributions have the label on their last axis.
    """

    batch_cells = 200_000
    """How many entries to hand to `risk` at once, between looks at the clock."""

    _is_differenced = False
    """Whether `costs` are numerical derivatives of `risk`."""

    _needs_prior = False
    """Whether the loss itself changes with the prior that it is bound to."""

    def __init_subclass__(cls) -> None:
        """A subclass with other costs is another loss, whatever its parent says of itself."""
        if {"costs", "risk"} & vars(cls).keys():
            for name in {"structure", "_untilted", "_without_offsets"} - vars(cls).keys():
                setattr(cls, name, getattr(Loss, name))

    def __copy__(self) -> Self:
        """Every solve binds a copy, and the usual way is a slow round trip through its pickle."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def bind(self, prior: Array, labels: Labels) -> "Loss":
        """This loss, checked against a problem's labels and put in their order."""
        return self

    @abstractmethod
    def costs(self, posteriors: Array) -> Array:
        """The loss for each label, `[..., y]`, of the Bayes act of each posterior."""

    def structure(self) -> LossStructure:
        """What this loss is, once it is bound. It is checked against `risk` at sample points."""
        return LossStructure()

    @property
    def _finite(self) -> "CostMatrix | None":
        """Its table of costs, if it has finitely many actions."""
        return None

    def _untilted(self, n_labels: int) -> tuple["Loss", Array]:
        """A loss, and how many times each label counts in it, that together are this one."""
        return self, np.ones(n_labels)

    def _without_offsets(self) -> "Loss":
        """A loss with the same gaps, and with no cost that a label has whatever is done."""
        return self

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


@stored("cost matrix")
class CostMatrix(Loss):
    """Finitely many actions: `matrix[y, action]`, where infinity forbids an action for a label."""

    def __init__(self, matrix: Any) -> None:
        self.table = as_array(matrix, "loss", 2)
        least = self.matrix.min(axis=1)
        if not np.isfinite(least).all():
            if np.isnan(least).any():
                raise bad_entry(self.table, np.isnan(self.matrix), "loss", "NaN", "Fill it in.")
            remedy = "Each label needs an action of finite loss, and only +inf forbids one."
            bad = np.isinf(self.matrix) & np.isinf(least)[:, None]
            raise bad_entry(self.table, bad, "loss", "infinite", remedy)
        if (most := self.matrix.max()) == np.inf:
            most = self.matrix.max(where=self.matrix < np.inf, initial=least[0])
        with within_range("The range of loss"):
            np.subtract(most, least.min())

    @property
    def matrix(self) -> Array:
        return self.table.values

    @property
    def n_actions(self) -> int:
        return int(self.matrix.shape[1])

    def bind(self, prior: Array, labels: Labels) -> Loss:
        bound = copy.copy(self)
        bound.table = align(self.table, "loss", len(prior), labels, "labels")
        return bound

    @property
    def _finite(self) -> "CostMatrix":
        return self

    def _without_offsets(self) -> "CostMatrix":
        least = self.matrix.min(axis=1, keepdims=True)
        return CostMatrix(self.table._replace(values=self.matrix - least)) if least.any() else self

    def expected(self, weights: Array) -> Array:
        """The weighted loss of every action, `[..., action]`."""
        check_size("The table of rows by actions", weights.size // len(self.matrix), self.n_actions)
        return expected_costs(weights, self.matrix)

    def expected_by_blocks(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        """`expected`, for as many rows at a time as fit the cache."""
        step = max(self.batch_cells // self.n_actions, _FEW_ROWS)
        for first in range(0, len(rows), step):
            yield slice(first, first + step), self.expected(rows[first : first + step])

    def action(self, posterior: Array) -> Hashable:
        column = int(self.expected(posterior).argmin())
        return column if self.table.columns is None else self.table.columns[column]

    def costs(self, posteriors: Array) -> Array:
        return np.asarray(self.matrix.T[self.expected(posteriors).argmin(axis=-1)])

    def risk(self, weights: Array) -> Array:
        rows = weights.reshape(-1, weights.shape[-1])
        risks = np.empty(len(rows))
        for part, costs in self.expected_by_blocks(rows):
            risks[part] = costs.min(axis=1)
        return risks.reshape(weights.shape[:-1])

    def span(self, n_labels: int) -> float:
        return float(self.matrix.max() - self.matrix.min())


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
