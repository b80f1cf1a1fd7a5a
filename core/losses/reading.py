"""Losses as users give them: by name, as a matrix, as an object, or tilted."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..arrays import Array, Labels, normalise_rows
from ..inputs import align, as_weights, bad_entry, within_range
from ..settings import as_choice, refuse_class
from .base import Loss
from .forecasts import BrierLoss, LogLoss
from .matrices import CostMatrix, ZeroOneLoss


class TiltedLoss(Loss):
    """A loss in which label y counts `weights[y]` times.

    Args:
        loss: Any loss: a matrix, a name or a loss object.
        weights: One positive number for each label.

    >>> from lecam import bayes_risk
    >>> round(bayes_risk([[1, 1, 1]], TiltedLoss("brier", [1, 10, 1])), 6)
    1.166667
    """

    def __init__(self, loss: Any, weights: Any) -> None:
        self.base = _unbound(loss)
        self.weights = as_weights(weights, "weights", 1)
        if not self.weights.values.all():
            zero = self.weights.values == 0
            raise bad_entry(self.weights, zero, "weights", "zero", "A tilt must be positive.")

    def bind(self, prior: Array, labels: Labels) -> Loss:
        weights = align(self.weights, "weights", len(prior), labels, "labels")
        base = self.base.bind(normalise_rows(prior * weights.values), weights.rows)
        if isinstance(base, CostMatrix):
            with within_range("loss times weights"):
                return CostMatrix(base.table._replace(values=weights.values[:, None] * base.matrix))
        return TiltedLoss(base, weights)

    def action(self, posterior: Array) -> Hashable | None:
        return self.base.action(normalise_rows(posterior * self.weights.values))

    def costs(self, posteriors: Array) -> Array:
        tilt = self.weights.values
        return np.asarray(tilt * self.base.costs(normalise_rows(posteriors * tilt)))

    def risk(self, weights: Array) -> Array:
        return self.base.risk(weights * self.weights.values)

    def certain_risks(self, n_labels: int) -> Array:
        return np.asarray(self.weights.values * self.base.certain_risks(n_labels))

    def span(self, n_labels: int) -> float:
        tilt, least = self.weights.values, self.base.certain_risks(n_labels)
        return float((tilt * (least.min() + self.base.span(n_labels))).max() - (tilt * least).min())


NAMED: dict[str, Loss] = {"zero-one": ZeroOneLoss(), "log": LogLoss(), "brier": BrierLoss()}


def _unbound(loss: Any) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str):
        return NAMED[as_choice(loss, "loss, if it is a name,", NAMED)]
    refuse_class(loss, "loss")
    return CostMatrix(loss)


def as_loss(loss: Any, prior: Array, labels: Labels) -> Loss:
    """Read the argument `loss` for a problem with this prior on these labels."""
    return _unbound(loss).bind(prior, labels)
