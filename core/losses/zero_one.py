"""The zero-one loss, whose matrix is not built for many labels unless it is read."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from ..arrays import Array, Labels
from ..inputs import Labelled
from ..limits import check_size
from ..pickles import stored
from .base import CostMatrix, Loss

_FEW_LABELS = 256


@stored("zero-one loss")
class ZeroOneLoss(Loss):
    """1 for a wrong label. It becomes a cost matrix once the labels are known."""

    def bind(self, prior: Array, labels: Labels) -> Loss:
        implicit = _ZeroOneMatrix(len(prior), labels)
        return CostMatrix(implicit.table) if len(prior) <= _FEW_LABELS else implicit

    def costs(self, posteriors: Array) -> Array:
        return np.asarray(
            np.arange(posteriors.shape[-1]) != posteriors.argmax(-1)[..., None], float
        )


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
