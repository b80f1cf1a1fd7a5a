"""Losses, each known through its Bayes risk and the costs of its Bayes acts (section 7.1)."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .arrays import Array, Labels, expect, expected_costs, normalise_rows
from .divergences import quiet
from .errors import InputError
from .inputs import Labelled, align, as_array, as_finite, as_weights, bad_entry
from .limits import check_size
from .pickles import stored
from .settings import as_choice, refuse_class
from .user_divergence import as_divergence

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
        labels = np.arange(n_labels)
        blocks = np.array_split(labels, min(1 + n_labels**2 // self.batch_cells, n_labels))
        return np.concatenate([self.risk(1.0 * (block[:, None] == labels)) for block in blocks])

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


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

    @property
    def matrix(self) -> Array:
        return self.table.values

    def bind(self, prior: Array, labels: Labels) -> Loss:
        bound = copy.copy(self)
        bound.table = align(self.table, "loss", len(prior), labels, "labels")
        return bound

    def expected(self, weights: Array) -> Array:
        """The weighted loss of every action, `[..., action]`."""
        check_size(
            "The table of rows by actions", weights.size // len(self.matrix), len(self.matrix.T)
        )
        return expected_costs(weights, self.matrix)

    def action(self, posterior: Array) -> Hashable:
        column = int(self.expected(posterior).argmin())
        return column if self.table.columns is None else self.table.columns[column]

    def costs(self, posteriors: Array) -> Array:
        return np.asarray(self.matrix.T[self.expected(posteriors).argmin(axis=-1)])

    def risk(self, weights: Array) -> Array:
        return np.asarray(self.expected(weights).min(axis=-1))

    def span(self, n_labels: int) -> float:
        return float(self.matrix.max() - self.matrix.min())


@stored
class ZeroOneLoss(Loss):
    """1 for a wrong label. It becomes a cost matrix once the labels are known."""

    def bind(self, prior: Array, labels: Labels) -> Loss:
        check_size("The zero-one loss", len(prior), len(prior))
        return CostMatrix(Labelled(1 - np.eye(len(prior)), labels, labels))

    def costs(self, posteriors: Array) -> Array:
        return np.asarray(
            np.arange(posteriors.shape[-1]) != posteriors.argmax(-1)[..., None], float
        )


@stored
class LogLoss(Loss):
    """-log of the probability forecast for the label, in nats."""

    def costs(self, posteriors: Array) -> Array:
        with quiet():
            return np.asarray(0.0 - np.log(posteriors))

    def risk(self, weights: Array) -> Array:
        # Searches spend most of their time here; products with ones are the quickest row sums.
        ones = np.ones(weights.shape[-1])
        logs = weights / np.maximum(weights @ ones, TINIEST)[..., None]
        np.log(np.maximum(logs, TINIEST, out=logs), out=logs)
        logs *= weights
        return np.asarray(0.0 - logs @ ones)


@stored
class BrierLoss(Loss):
    """The squared distance from the forecast to the label's corner of the simplex."""

    def costs(self, posteriors: Array) -> Array:
        return np.asarray(1 - 2 * posteriors + (posteriors**2).sum(axis=-1, keepdims=True))

    def risk(self, weights: Array) -> Array:
        ones = np.ones(weights.shape[-1])
        posteriors = weights / np.maximum(weights @ ones, TINIEST)[..., None]
        return np.asarray((weights * (1 - posteriors)) @ ones)

    def span(self, n_labels: int) -> float:
        return 2.0 if n_labels > 1 else 0.0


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
        self.distances = Labelled(np.add.outer(lengths, lengths) - values - values.T, table.rows)

    def bind(self, prior: Array, labels: Labels) -> Loss:
        places = Labelled(np.arange(len(self.distances.values)), self.distances.rows)
        order = align(places, "gram", len(prior), labels, "labels").values
        bound = copy.copy(self)
        bound.distances = Labelled(self.distances.values[np.ix_(order, order)], labels)
        return bound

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

    batch_cells = 20_000

    def __init__(self, bayes_risk: Callable[[Array], float]) -> None:
        if not callable(bayes_risk):
            raise InputError(
                f"bayes_risk must be a function of a distribution; got {bayes_risk!r}."
            )
        self.bayes_risk = bayes_risk

    def bind(self, prior: Array, labels: Labels) -> Loss:
        rng = np.random.default_rng(0)
        one, far = rng.dirichlet(np.full(len(prior), 0.5), (2, 200))
        other = one + np.geomspace(1, 0.01, 200)[:, None] * (far - one)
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
        axes, centre = np.eye(posteriors.shape[-1]), posteriors[..., None, :]
        rise = self.risk(centre + up[..., None] * axes) - self.risk(centre - down[..., None] * axes)
        gradient = rise / (up + down)
        # Euler's identity (Theorem 13) removes the differencing error in the mean.
        return np.asarray(
            gradient + (self.risk(posteriors) - expect(posteriors, gradient))[..., None]
        )


class InformationLoss(Loss):
    """The loss whose feature gap is the f-information lost, I_f(X;Y) - I_f(Z;Y) (section 4.2).

    Its Bayes risk is minus the divergence of the posterior from the problem's prior.

    >>> from lecam import feature_gap
    >>> round(feature_gap([[1, 0], [0, 1]], [0, 0], InformationLoss("chi2")), 12)
    1.0
    """

    def __init__(self, f: Any = "mutual") -> None:
        self.f = as_divergence(f)
        self.prior = np.empty(0)

    def bind(self, prior: Array, labels: Labels) -> Loss:
        bound = copy.copy(self)
        bound.prior = prior
        return bound

    def risk(self, weights: Array) -> Array:
        seen = self.prior > 0
        posteriors = normalise_rows(weights[..., seen], self.prior[seen])
        divergences = self.f.between(posteriors, self.prior[seen])
        if np.isinf(divergences).any():
            raise InputError(
                f"The {self.f} information is infinite where a row rules out a label, so no gap "
                "is defined. Smooth the table, or choose another f."
            )
        return np.asarray(-weights.sum(axis=-1) * divergences)

    def costs(self, posteriors: Array) -> Array:
        with quiet():
            slopes = self.f.slope(np.where(self.prior > 0, posteriors / self.prior, 1.0))
        return np.asarray((self.risk(posteriors) + expect(posteriors, slopes))[..., None] - slopes)


class TiltedLoss(Loss):
    """A loss in which label y counts `weights[y]` times (section 7.1).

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
            return CostMatrix(base.table._replace(values=weights.values[:, None] * base.matrix))
        return TiltedLoss(base, weights)

    def action(self, posterior: Array) -> Hashable | None:
        return self.base.action(normalise_rows(posterior * self.weights.values))

    def costs(self, posteriors: Array) -> Array:
        tilt = self.weights.values
        return np.asarray(tilt * self.base.costs(normalise_rows(posteriors * tilt)))

    def risk(self, weights: Array) -> Array:
        return self.base.risk(weights * self.weights.values)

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
