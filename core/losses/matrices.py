"""Losses with finitely many actions."""

import copy
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Labels, expected_costs
from ..inputs import Labelled, align, as_array, bad_entry, within_range
from ..limits import check_size
from ..pickles import stored
from .base import Loss

_FEW_LABELS, _FEW_ROWS = 256, 256


@stored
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
        with within_range("The range of loss"):
            np.subtract(self.matrix.max(where=self.matrix < np.inf, initial=least[0]), least.min())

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

    def without_offsets(self) -> "CostMatrix":
        """Each label's costs less its least. The gaps are the same, and are rounded less."""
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


@stored
class ZeroOneLoss(Loss):
    """1 for a wrong label. It becomes a cost matrix once the labels are known."""

    def bind(self, prior: Array, labels: Labels) -> Loss:
        implicit = _ZeroOneMatrix(len(prior), labels)
        return CostMatrix(implicit.table) if len(prior) <= _FEW_LABELS else implicit

    def costs(self, posteriors: Array) -> Array:
        return np.asarray(
            np.arange(posteriors.shape[-1]) != posteriors.argmax(-1)[..., None], float
        )


@stored
class _ZeroOneMatrix(CostMatrix):
    """The zero-one loss on many labels. Its matrix is built only if it is read."""

    def __init__(self, n_labels: int, labels: Labels) -> None:
        self.n_labels, self.labels = n_labels, labels

    @cached_property
    def table(self) -> Labelled:  # type: ignore[override]
        check_size("The zero-one loss", self.n_labels, self.n_labels)
        return Labelled(1 - np.eye(self.n_labels), self.labels, self.labels)

    @property
    def n_actions(self) -> int:
        return self.n_labels

    def bind(self, prior: Array, labels: Labels) -> Loss:
        return ZeroOneLoss().bind(prior, labels)

    def without_offsets(self) -> CostMatrix:
        return self

    def costs(self, posteriors: Array) -> Array:
        return ZeroOneLoss().costs(posteriors)

    def expected(self, weights: Array) -> Array:
        # The weight before each label plus that after it. Total less own would lose small risks.
        others = np.zeros(weights.shape)
        others[..., 1:] = np.cumsum(weights[..., :-1], axis=-1)
        others[..., :-1] += np.cumsum(weights[..., :0:-1], axis=-1)[..., ::-1]
        return others

    def action(self, posterior: Array) -> Hashable:
        return (self.labels or range(self.n_labels))[int(posterior.argmax())]

    def span(self, n_labels: int) -> float:
        return 1.0

    def certain_risks(self, n_labels: int) -> Array:
        return np.zeros(n_labels)
