"""Squared error, for labels that stand for numbers."""

import copy
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..arrays import Array, Labels, normalise_rows
from ..errors import InputError
from ..inputs import Labelled, align, as_finite
from .base import Loss, LossStructure

_NARROWEST_RANGE, _WIDEST_RANGE = 1e-140, 1e150


class SquaredError(Loss):
    """The loss (values[y] - a)^2 of any real action a. The Bayes act is the mean.

    The Bayes risk is the variance left unexplained, and a feature gap is the explained variance
    that is lost. Time and memory are linear in the number of labels.

    Args:
        values: The number for which each label stands. A series or a mapping is matched to the
            labels by name.

    Attributes:
        values: Those numbers, as an array.

    >>> from lecam import bayes_act
    >>> bayes_act([1, 1], SquaredError([0, 4]))
    BayesAct(action=2, costs=<2>, risk=4)
    """

    def __init__(self, values: Any) -> None:
        table = as_finite(values, "values", 1)
        self.values: Array = table.values.copy()
        self.labels = table.rows
        self.centre = float(self.values[0])
        width = float(self.values.max()) - float(self.values.min())
        if width and not _NARROWEST_RANGE <= width <= _WIDEST_RANGE:
            raise InputError(
                f"values run from {self.values.min():g} to {self.values.max():g}, so their squared "
                f"differences {'overflow' if width > 1 else 'underflow'}. Rescale them."
            )

    @property
    def deviations(self) -> Array:
        """The values less a central one, so that a common offset costs no accuracy."""
        return self.values - self.centre

    def bind(self, prior: Array, labels: Labels) -> Loss:
        table = align(Labelled(self.values, self.labels), "values", len(prior), labels, "labels")
        bound, order = copy.copy(self), np.argsort(table.values)
        median = order[np.cumsum(prior[order]).searchsorted(prior.sum() / 2)]
        bound.values, bound.labels = table.values, table.rows
        bound.centre = float(table.values[median])
        return bound

    def structure(self) -> LossStructure:
        return LossStructure(points=self.deviations[:, None], origin=self.centre)

    def action(self, posterior: Array) -> Hashable:
        return self.centre + float(posterior @ self.deviations)

    def costs(self, posteriors: Array) -> Array:
        return np.asarray((self.deviations - (posteriors @ self.deviations)[..., None]) ** 2)

    def risk(self, weights: Array) -> Array:
        return np.asarray((weights * self.costs(normalise_rows(weights))).sum(axis=-1))

    def span(self, n_labels: int) -> float:
        """Over the actions that are ever best, which lie among the values."""
        return float(np.ptp(self.values) ** 2)

    def certain_risks(self, n_labels: int) -> Array:
        return np.zeros(n_labels)
