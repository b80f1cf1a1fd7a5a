"""Losses as users give them: by name, as a matrix, as an object, or tilted."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..arrays import Array, Labels, normalise_rows
from ..errors import InputError
from ..inputs import align, as_finite, as_weights, bad_entry, within_range
from ..settings import as_choice, refuse_class
from .base import CostMatrix, Loss
from .forecasts import BrierLoss, LogLoss
from .zero_one import ZeroOneLoss

_SAMPLE_POINTS = 16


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
        if base._finite is None:
            return TiltedLoss(base, weights)
        table = base._finite.table
        with within_range("loss times weights"):
            return CostMatrix(table._replace(values=weights.values[:, None] * table.values))

    def _untilted(self, n_labels: int) -> tuple[Loss, Array]:
        base, tilt = self.base._untilted(n_labels)
        return base, tilt * self.weights.values

    def _without_offsets(self) -> Loss:
        return TiltedLoss(self.base._without_offsets(), self.weights)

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
    bound = _unbound(loss).bind(prior, labels)
    if bound._finite is None:
        _check_structure(bound._untilted(len(prior))[0], len(prior))
    return bound


def _check_structure(loss: Loss, n_labels: int) -> None:
    """Bounds rest on the structure that a user's loss claims."""
    if type(loss).__module__.startswith("lecam."):
        return
    claim = loss.structure()
    posteriors = np.random.default_rng(0).dirichlet(np.full(n_labels, 0.5), _SAMPLE_POINTS)
    claimed = [NAMED["log"].risk(posteriors)] * claim.entropy
    claimed += [NAMED["brier"].risk(posteriors)] * claim.brier
    if claim.points is not None:
        points = align(as_finite(claim.points, "points", 2), "points", n_labels, None, "labels")[0]
        claimed.append(np.array([w @ ((points - w @ points) ** 2).sum(axis=1) for w in posteriors]))
    if claim.distances is not None:
        claimed.append(((posteriors @ claim.distances) * posteriors).sum(axis=1) / 2)
    if not all(np.allclose(loss.risk(posteriors), risks, 1e-9, 0) for risks in claimed):
        raise InputError(f"The structure of loss={loss!r} does not give its Bayes risk.")
