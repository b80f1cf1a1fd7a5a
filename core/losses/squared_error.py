"""Squared error, for labels that stand for numbers or points."""

import copy
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..arrays import Array, Labels, normalise_rows, squared_distances
from ..errors import InputError
from ..inputs import Labelled, align, as_finite
from .base import Loss, LossStructure

_NARROWEST_RANGE, _WIDEST_RANGE = 1e-140, 1e150


class SquaredError(Loss):
    """The loss |values[y] - a|^2 of any number or point a. The Bayes act is the mean.

    The Bayes risk is the variance left unexplained, and a feature gap is the explained variance
    that is lost. Time and memory are linear in the number of labels.

    Args:
        values: The number for which each label stands, or its point `[y, d]`. A series, a frame
            or a mapping is matched to the labels by name.

    Attributes:
        values: Those, as an array.

    >>> from lecam import bayes_act
    >>> bayes_act([1, 1], SquaredError([0, 4]))
    BayesAct(action=2, costs=<2>, risk=4)
    """

    def __init__(self, values: Any) -> None:
        first = next(iter(values.values()), 0) if isinstance(values, Mapping) else values
        is_table = np.asarray(first, dtype=object).ndim > (not isinstance(values, Mapping))
        table = as_finite(values, "values", 2 if is_table else 1)
        self.values: Array = table.values.copy()
        self.labels = table.rows
        self.centre: Any = self.values[0]
        with np.errstate(over="ignore"):
            width = np.ptp(self.values, axis=0).max()
        if width and not _NARROWEST_RANGE <= width <= _WIDEST_RANGE:
            raise InputError(
                f"values run from {self.values.min():g} to {self.values.max():g}, so their squared "
                f"differences {'overflow' if width > 1 else 'underflow'}. Rescale them."
            )

    @property
    def deviations(self) -> Array:
        """The points `[y, d]` less a central one, so that a common offset costs no accuracy."""
        return np.asarray(self.values - self.centre).reshape(len(self.values), -1)

    def bind(self, prior: Array, labels: Labels) -> Loss:
        table = align(Labelled(self.values, self.labels), "values", len(prior), labels, "labels")
        bound, order = copy.copy(self), np.argsort(table.values, axis=0)
        medians = (np.cumsum(prior[order], axis=0) >= prior.sum() / 2).argmax(axis=0, keepdims=True)
        bound.values, bound.labels = table.values, table.rows
        bound.centre = np.take_along_axis(table.values, np.take_along_axis(order, medians, 0), 0)[0]
        return bound

    def structure(self) -> LossStructure:
        return LossStructure(points=self.deviations, origin=self.centre)

    def action(self, posterior: Array) -> Hashable:
        mean = self.structure().place(posterior @ self.deviations)
        return tuple(mean.tolist()) if mean.ndim else float(mean)

    def costs(self, posteriors: Array) -> Array:
        points = self.deviations
        return squared_distances(posteriors @ points, points)

    def risk(self, weights: Array) -> Array:
        return np.asarray((weights * self.costs(normalise_rows(weights))).sum(axis=-1))

    def span(self, n_labels: int) -> float:
        """Over the actions that are ever best, which lie among the values."""
        return float((np.ptp(self.values, axis=0) ** 2).sum())

    def certain_risks(self, n_labels: int) -> Array:
        return np.zeros(n_labels)
