"""What a minimax risk needs to know of a loss with a continuum of actions.

A joint is `[x, y]`, and a rule has an action for each x. The curvature is minus the Hessian of
the Bayes risk in relative changes of the prior, so its rows sum to 0.
"""

from typing import Any

import numpy as np

from ....core.arrays import EPS, TINY, Array, normalise_rows
from ....core.limits import check_size
from ....core.losses import Loss
from ....core.settings import DEFAULT_TOL

_LOG_STEP = 1e-4
_LEAST_NUMERICAL_FORECAST = 1e-9


class Forecasts:
    """Any loss. An action is the Bayes act of a forecast, and the curvature is differenced.

    Attributes:
        factored: Whether `curvature` gives a matrix B that stands for B B'.
        error: The relative error of a cost, beyond rounding.
    """

    factored, has_cone, default_tol, error = True, False, DEFAULT_TOL, 0.0

    def __init__(self, loss: Loss, n_labels: int) -> None:
        self.loss, self.n_labels = loss, n_labels

    def bayes_rule(self, joint: Array) -> Array:
        return self.feasible(normalise_rows(joint))

    def feasible(self, rule: Array) -> Array:
        return normalise_rows(np.maximum(rule, TINY))

    def export(self, rule: Array, tilt: Array) -> Array:
        """The rule for the loss as it was given, of which this loss is the base."""
        return normalise_rows(rule / tilt)

    def costs(self, rule: Array) -> Array:
        return np.asarray(self.loss.costs(rule))

    def safe_costs(self, rule: Array) -> Array:
        """At least the costs of the rule's actions."""
        return self.costs(rule)

    def curvature(self, joint: Array) -> Array:
        m, masses = self.n_labels, joint.sum(axis=0)
        check_size("The Newton system", m, m)
        costs, columns = self.costs(self.bayes_rule(joint)), np.empty((m, m))
        for y in range(m):
            moved = joint.copy()
            moved[:, y] *= 1 + _LOG_STEP
            columns[:, y] = (joint * (costs - self.costs(self.bayes_rule(moved)))).sum(axis=0)
        # Of two entries that should be equal, that in the lighter label's row has less noise.
        matrix = np.where(masses[:, None] < masses, columns, columns.T) / _LOG_STEP
        roots = np.sqrt(np.maximum(masses, TINY))[:, None]
        values, vectors = np.linalg.eigh(_balanced(matrix + matrix.T) / 2 / roots / roots.T)
        return np.asarray(roots * vectors * np.sqrt(np.maximum(values, 0.0)))

    def cone(self, likelihoods: Array) -> tuple[Any, Any, dict[str, Any]]:
        """In cvxpy: the rule, each label's risk under it, and its constraints by name."""
        raise NotImplementedError


class NumericalForecasts(Forecasts):
    """A `ProperLoss`, whose costs are differences of its Bayes risk."""

    default_tol, error = 1e-6, 1e-8

    def safe_costs(self, rule: Array) -> Array:
        """By concavity a backward difference is at least the slope, even at a corner."""
        rule = np.maximum(rule, _LEAST_NUMERICAL_FORECAST)
        here, costs = self.loss.risk(rule), np.empty(rule.shape)
        noise = 4 * EPS * (np.abs(here) + abs(self.loss.risk(rule.mean(axis=0))))
        for y in range(self.n_labels):
            behind = rule.copy()
            behind[:, y] -= np.sqrt(8 * EPS * rule[:, y])
            costs[:, y] = (here - self.loss.risk(behind) + noise) / (rule[:, y] - behind[:, y])
        return costs


class LogForecasts(Forecasts):
    factored, has_cone = False, True

    def curvature(self, joint: Array) -> Array:
        check_size("The Newton system", self.n_labels, self.n_labels)
        return _balanced(-joint.T @ normalise_rows(joint))

    def cone(self, likelihoods: Array) -> tuple[Any, Any, dict[str, Any]]:
        import cvxpy as cp

        rule = cp.Variable(likelihoods.T.shape, nonneg=True, name="rule")
        certain = np.where(likelihoods.T > 0, 0.0, 1.0)  # a label that cannot occur costs nothing
        risks = -cp.sum(cp.multiply(likelihoods.T, cp.log(rule + certain)), axis=0)
        return rule, risks, {"rows": cp.sum(rule, axis=1) == 1}


class KernelForecasts(Forecasts):
    """The squared distance between embeddings of the labels, as in the Brier loss."""

    factored, has_cone = False, True

    def __init__(self, loss: Loss, n_labels: int) -> None:
        super().__init__(loss, n_labels)
        check_size("The Newton system", n_labels, n_labels)
        self.distances = loss.costs(np.eye(n_labels))

    def curvature(self, joint: Array) -> Array:
        posteriors = normalise_rows(joint)
        means = posteriors @ self.distances
        mixed = joint.T @ (posteriors * (means - (means * posteriors).sum(axis=1)[:, None] / 2))
        return _balanced(mixed + mixed.T - self.distances * (joint.T @ posteriors))

    def cone(self, likelihoods: Array) -> tuple[Any, Any, dict[str, Any]]:
        import cvxpy as cp

        centring = np.eye(self.n_labels) - 1 / self.n_labels
        values, vectors = np.linalg.eigh(-centring @ self.distances @ centring / 2)
        points = vectors * np.sqrt(np.maximum(values, 0.0))
        rule = cp.Variable(likelihoods.T.shape, nonneg=True, name="rule")
        risks = _mean_squared_distances(likelihoods, points, rule @ points)
        return rule, risks, {"rows": cp.sum(rule, axis=1) == 1}


class Estimates(Forecasts):
    """Squared error. A rule is `[x, d]`, measured from the origin of the loss's points."""

    has_cone = True

    def __init__(self, loss: Loss, points: Array) -> None:
        super().__init__(loss, len(points))
        self.points = points

    def bayes_rule(self, joint: Array) -> Array:
        return np.asarray(normalise_rows(joint) @ self.points)

    def feasible(self, rule: Array) -> Array:
        return np.asarray(np.clip(rule, self.points.min(axis=0), self.points.max(axis=0)))

    def export(self, rule: Array, tilt: Array) -> Array:
        return self.loss.structure().place(rule)

    def costs(self, rule: Array) -> Array:
        return np.asarray(((self.points - rule[:, None]) ** 2).sum(axis=2))

    def curvature(self, joint: Array) -> Array:
        errors = self.points[:, None] - self.bayes_rule(joint)
        weights = np.sqrt(2 * joint.sum(axis=1)) * normalise_rows(joint).T
        return np.asarray(weights[..., None] * errors).reshape(self.n_labels, -1)

    def cone(self, likelihoods: Array) -> tuple[Any, Any, dict[str, Any]]:
        import cvxpy as cp

        rule = cp.Variable((likelihoods.shape[1], self.points.shape[1]), name="rule")
        return rule, _mean_squared_distances(likelihoods, self.points, rule), {}


def actions_of(loss: Loss, n_labels: int) -> Forecasts:
    structure = loss.structure()
    if structure.points is not None:
        return Estimates(loss, structure.points)
    if structure.brier or structure.distances is not None:
        return KernelForecasts(loss, n_labels)
    if structure.entropy:
        return LogForecasts(loss, n_labels)
    return (NumericalForecasts if loss._is_differenced else Forecasts)(loss, n_labels)


def _balanced(matrix: Array) -> Array:
    """With the diagonal that makes the rows sum to 0, which would cancel if it were computed."""
    np.fill_diagonal(matrix, 0.0)
    np.fill_diagonal(matrix, -matrix.sum(axis=1))
    return matrix


def _mean_squared_distances(likelihoods: Array, points: Array, estimates: Any) -> Any:
    """In cvxpy, for each y, the sum of likelihoods[y, x] |points[y] - estimates[x]|^2."""
    import cvxpy as cp

    size = np.abs(points).max() or 1.0
    points, estimates = points / size, estimates / size
    own = likelihoods.sum(axis=1) * (points**2).sum(axis=1)
    cross = cp.sum(cp.multiply(points, likelihoods @ estimates), axis=1)
    return size**2 * (own - 2 * cross + likelihoods @ cp.sum(cp.square(estimates), axis=1))
