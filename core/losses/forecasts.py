"""Proper losses, whose action is to forecast the label's distribution."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array, Labels, expect, normalise_rows
from ..divergences import MUTUAL, quiet
from ..errors import InputError
from ..inputs import Labelled, align, as_divergence, as_finite, within_range
from ..pickles import stored
from .base import TINIEST, Loss, LossStructure


@stored("log loss")
class LogLoss(Loss):
    """-log of the probability forecast for the label, in nats."""

    def structure(self) -> LossStructure:
        return LossStructure(entropy=True)

    def costs(self, posteriors: Array) -> Array:
        with quiet():
            return np.asarray(0.0 - np.log(posteriors))

    def risk(self, weights: Array) -> Array:
        # Searches spend most of their time here; products with ones are the quickest row sums.
        ones = np.ones(weights.shape[-1])
        logs = weights / np.maximum(weights @ ones, TINIEST)[..., None]
        logs += logs == 0  # the logarithm of 1 is much quicker than that of a subnormal number
        np.log(logs, out=logs)
        logs *= weights
        return np.asarray(0.0 - logs @ ones)

    def certain_risks(self, n_labels: int) -> Array:
        return np.zeros(n_labels)


@stored("Brier loss")
class BrierLoss(Loss):
    """The squared distance from the forecast to the label's corner of the simplex."""

    def structure(self) -> LossStructure:
        return LossStructure(brier=True)

    def costs(self, posteriors: Array) -> Array:
        return np.asarray(1 - 2 * posteriors + (posteriors**2).sum(axis=-1, keepdims=True))

    def risk(self, weights: Array) -> Array:
        ones = np.ones(weights.shape[-1])
        posteriors = weights / np.maximum(weights @ ones, TINIEST)[..., None]
        return np.asarray((weights * (1 - posteriors)) @ ones)

    def span(self, n_labels: int) -> float:
        return 2.0 if n_labels > 1 else 0.0

    def certain_risks(self, n_labels: int) -> Array:
        return np.zeros(n_labels)


class KernelLoss(Loss):
    """The squared distance from a label's embedding to the forecast's kernel mean.

    Args:
        gram: The positive semidefinite matrix of the labels' inner products. The identity gives
            the Brier loss, and `np.outer(v, v)` is `SquaredError(v)`.

    >>> from lecam import bayes_risk
    >>> bayes_risk([[1, 1]], KernelLoss(np.outer([0, 4], [0, 4])))
    4.0
    """

    def __init__(self, gram: Any) -> None:
        table = as_finite(gram, "gram", 2)
        if table.values.shape[0] != table.values.shape[1]:
            raise InputError(f"gram must be square, labels by labels; got {table.values.shape}.")
        columns = Labelled(table.values.T, table.columns)
        values = align(columns, "gram's columns", len(table.values), table.rows, "rows").values.T
        slack = 1e-9 * np.abs(values).max()
        if np.abs(values - values.T).max() > slack or np.linalg.eigvalsh(values)[0] < -slack:
            raise InputError(
                "gram must be symmetric and positive semidefinite. Give inner products between "
                "the labels, not distances."
            )
        # Squared distances between labels say all that matters, and ignore a common offset.
        lengths = np.diag(values)
        with within_range("A squared distance under gram"):
            distances = np.add.outer(lengths, lengths) - values - values.T
        self.distances = Labelled(distances, table.rows)

    def bind(self, prior: Array, labels: Labels) -> Loss:
        places = Labelled(np.arange(len(self.distances.values)), self.distances.rows)
        order = align(places, "gram", len(prior), labels, "labels").values
        bound = copy.copy(self)
        bound.distances = Labelled(self.distances.values[np.ix_(order, order)], labels)
        return bound

    def structure(self) -> LossStructure:
        return LossStructure(distances=self.distances.values)

    def costs(self, posteriors: Array) -> Array:
        mean = posteriors @ self.distances.values
        return np.asarray(mean - (mean * posteriors).sum(axis=-1, keepdims=True) / 2)

    def span(self, n_labels: int) -> float:
        return float(self.distances.values.max())


class ProperLoss(Loss):
    """The proper loss that has a given concave Bayes risk (Theorem 14).

    Args:
        bayes_risk: A function from one probability vector to a finite number. It is tested for
            concavity at random points, and differentiated numerically.

    >>> from lecam import bayes_risk
    >>> bayes_risk([[1, 1]], ProperLoss(lambda p: 1 - p @ p))
    0.5
    """

    batch_cells, _is_differenced = 20_000, True

    def __init__(self, bayes_risk: Callable[[Array], float]) -> None:
        if not callable(bayes_risk) or isinstance(bayes_risk, type):
            raise InputError(
                f"bayes_risk must be a function of a distribution; got {bayes_risk!r}."
            )
        self.bayes_risk = bayes_risk

    def bind(self, prior: Array, labels: Labels) -> Loss:
        rng = np.random.default_rng(0)
        count = int(np.clip(1_000_000 // len(prior), 8, 200))
        one, far = rng.dirichlet(np.full(len(prior), 0.5), (2, count))
        other = one + np.geomspace(1, 0.01, count)[:, None] * (far - one)
        ends = self.risk(one) + self.risk(other)
        if (self.risk(one + other) < ends - 1e-12 * np.abs(ends).max()).any():
            raise InputError(
                "bayes_risk must be concave, but a mixture of two distributions has less risk than "
                "they have apart. If it is convex, change its sign."
            )
        return self

    def risk(self, weights: Array) -> Array:
        rows = normalise_rows(weights).reshape(-1, weights.shape[-1])
        with quiet():
            values = np.array([self.bayes_risk(row) for row in rows])
        if values.shape != (len(rows),) or values.dtype.kind not in "fiu":
            raise InputError(
                f"bayes_risk must return one number for a distribution; got {values[0]!r}. "
                "Sum over the labels."
            )
        if not np.isfinite(values).all():
            bad = int(np.argmin(np.isfinite(values)))
            raise InputError(
                f"bayes_risk must be finite on the whole simplex, but gives {values[bad]} at "
                f"{rows[bad]}. Write 0 log 0 as 0, as scipy.special.entr does."
            )
        return np.asarray(values.reshape(weights.shape[:-1]) * weights.sum(axis=-1))

    def costs(self, posteriors: Array) -> Array:
        up = np.maximum(1e-5 * posteriors, 1e-8)
        down = np.minimum(up, posteriors)
        centre, gradient = posteriors[..., None, :], np.empty(posteriors.shape)
        for part, axes in self._axes(posteriors.shape[-1], posteriors[..., 0].size):
            above, below = (
                centre + up[..., part, None] * axes,
                centre - down[..., part, None] * axes,
            )
            gradient[..., part] = self.risk(above) - self.risk(below)
        gradient /= up + down
        # Euler's identity (Theorem 13) removes the differencing error in the mean.
        return np.asarray(
            gradient + (self.risk(posteriors) - expect(posteriors, gradient))[..., None]
        )


class InformationLoss(Loss):
    """The loss whose feature gap is the f-information lost, I_f(X;Y) - I_f(Z;Y).

    Its Bayes risk is minus the divergence of the posterior from the problem's prior.

    >>> from lecam import feature_gap
    >>> round(feature_gap([[1, 0], [0, 1]], [0, 0], InformationLoss("chi2")), 12)
    1.0
    """

    _needs_prior = True

    def __init__(self, f: Any = "mutual") -> None:
        self.f = as_divergence(f)
        self.prior = np.empty(0)

    def bind(self, prior: Array, labels: Labels) -> Loss:
        bound = copy.copy(self)
        bound.prior = prior
        return bound

    def _without_offsets(self) -> Loss:
        return LogLoss() if self.f == MUTUAL else self

    def risk(self, weights: Array) -> Array:
        seen = self.prior > 0
        posteriors = normalise_rows(weights[..., seen], self.prior[seen])
        return np.asarray(-weights.sum(axis=-1) * self._divergences(posteriors, self.prior[seen]))

    def certain_risks(self, n_labels: int) -> Array:
        # The labels that are ruled out all have one ratio to the prior, so they count as one.
        priors = np.maximum(np.c_[self.prior, 1 - self.prior], TINIEST)
        risks, unsure = np.zeros(n_labels), (self.prior > 0) & (np.count_nonzero(self.prior) > 1)
        risks[unsure] = -self._divergences(np.array([1.0, 0.0]), priors[unsure])
        return risks

    def _divergences(self, posteriors: Array, prior: Array) -> Array:
        divergences = self.f.between(posteriors, prior)
        if np.isinf(divergences).any():
            raise InputError(
                f"The {self.f} information is infinite where a row rules out a label, so no gap "
                "is defined. Smooth the table, or choose another f."
            )
        return divergences

    def costs(self, posteriors: Array) -> Array:
        with quiet():
            slopes = self.f.slope(np.where(self.prior > 0, posteriors / self.prior, 1.0))
        return np.asarray((self.risk(posteriors) + expect(posteriors, slopes))[..., None] - slopes)
