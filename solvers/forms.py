"""The standard forms in which a program states itself to a back end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..core.arrays import TINY, Array
from ..core.divergences import Divergence
from ..core.inputs import is_sparse
from ..core.limits import MAX_SOLVER_CELLS, check_size
from ..core.results import Result

RATE, DISTORTION = 0, 1
"""The first two measures of a channel in a `Goal`."""

LEAST_MULTIPLIER = 1e-14
"""Stands in for a rate's multiplier of 0, as the other multipliers are divided by it."""

MOST_DENSE_DECODER = 1 << 17
"""A decoder with no more cells than this is not worth loading scipy.sparse for."""

_MAX_TRANSPORT_ROWS, _MAX_TRANSPORT_COSTS = 5000, 500
_NUMBERS_PER_SHARE = 16


@dataclass(frozen=True, eq=False, repr=False)
class LinearProgram(Result):
    """Optimise `cost @ x` with `row_lower <= matrix @ x <= row_upper`, `lower <= x <= upper`.

    `matrix` is a SciPy sparse array, and `maximise` gives the sense.
    """

    cost: Array
    matrix: Any = field(repr=False)
    row_lower: Array
    row_upper: Array
    lower: Array
    upper: Array
    maximise: bool = False


class Conic(NamedTuple):
    """A cvxpy problem, and how to read primal and dual points from it once it is solved."""

    problem: Any
    read: Callable[[], tuple[Any, Any]]

    @classmethod
    def named(
        cls, objective: Any, constraints: dict[str, Any], read: Callable[[], tuple[Any, Any]]
    ) -> "Conic":
        import cvxpy as cp

        labelled = [constraint.set_label(name) for name, constraint in constraints.items()]
        return cls(cp.Problem(objective, labelled), read)


class Decoding(NamedTuple):
    """Minimise |target - R' source|_1 over channels R[z, x]. The dual point is W[x, y].

    If `worst`, minimise the largest error of any label; each column of both tables sums to 1 / m.
    R may be a SciPy sparse array.
    """

    target: Array
    source: Array
    worst: bool = False


class Centre(NamedTuple):
    """An output distribution near every row of a channel, and the multipliers of its budgets."""

    output: Array
    multipliers: Array


class ChannelCoding(NamedTuple):
    """Maximise the mutual information of a channel over its input prior, the dual point.

    The prior must keep `costs @ prior <= budgets`. The primal point is a `Centre`.
    `entropies` are those of the rows of the channel, which is dense or CSR.
    """

    channel: Any
    entropies: Array
    costs: Array
    budgets: Array

    def divergences(self, output: Array) -> Array:
        """The relative entropy of each row from an output distribution."""
        return np.asarray(-self.entropies - self.channel @ np.log(np.maximum(output, TINY)))

    def gains(self, prior: Array, divergences: Array, multipliers: Array) -> tuple[Array, float]:
        """By how much each input beats the mean, net of its costs, and the width of the bracket."""
        gains = divergences - multipliers @ self.costs
        gains -= prior @ gains
        return gains, float(gains.max() + multipliers @ np.abs(self.budgets - self.costs @ prior))

    def only(self, inputs: Array) -> "ChannelCoding":
        """The same form on a working set of inputs."""
        rows = self.channel[inputs], self.entropies[inputs], self.costs[:, inputs]
        return ChannelCoding(*rows, self.budgets)


class Goal(NamedTuple):
    """Minimise `weights @ measures` subject to `measures <= limits`.

    A channel's measures are its rate, and then its expected cost under each of some matrices.
    Each has a multiplier in the Lagrangian: its weight, or a free one if it has a limit. A limit
    that is `exact` must be met with equality, and its multiplier may be negative.
    """

    weights: Array
    limits: Array
    exact: Array = np.zeros(2, dtype=bool)

    @classmethod
    def at_slope(cls, slope: float) -> "Goal":
        return cls(np.array([1.0, slope]), np.array([np.inf, np.inf]))

    @classmethod
    def at_distortion(cls, distortion: float) -> "Goal":
        return cls(np.array([1.0, 0.0]), np.array([np.inf, distortion]))

    @classmethod
    def at_rate(cls, rate: float) -> "Goal":
        return cls(np.array([0.0, 1.0]), np.array([rate, np.inf]))

    @property
    def limited(self) -> Array:
        """The places of the measures that have limits."""
        return np.flatnonzero(self.limits < np.inf)

    @property
    def slope(self) -> float:
        return float(self.weights[DISTORTION])

    @property
    def distortion(self) -> float:
        return float(self.limits[DISTORTION])

    @property
    def minimises_rate(self) -> bool:
        return bool(self.weights[RATE])

    def multipliers(self, free: Array) -> Array:
        """Every measure's multiplier, given those of the limited ones."""
        multipliers = self.weights.copy()
        multipliers[self.limited] = free
        return multipliers


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


class Costs(NamedTuple):
    """Row j of the dense or sparse `matrix` is a cost `[y, a]` of this `shape`, flattened."""

    matrix: Any
    shape: tuple[int, int]

    @classmethod
    def of(cls, stack: Array) -> "Costs":
        return cls(stack.reshape(len(stack), stack.shape[1] * stack.shape[2]), stack.shape[1:])

    @property
    def size(self) -> int:
        """How many costs there are."""
        return int(self.matrix.shape[0])

    @property
    def stack(self) -> Array:
        """As `[j, y, a]`."""
        check_size("The constraints, as dense matrices,", self.size, *self.shape)
        return dense(self.matrix).reshape(self.size, *self.shape)

    def take(self, places: Any) -> "Costs":
        return Costs(self.matrix[places], self.shape)

    def after(self, first: Array) -> "Costs":
        """With one more cost, put first."""
        if not is_sparse(self.matrix):
            return Costs(np.vstack([first.ravel(), self.matrix]), self.shape)
        from scipy import sparse

        rows = [sparse.csr_array(first.reshape(1, -1)), self.matrix]
        return Costs(sparse.vstack(rows, format="csr"), self.shape)

    def means(self, joint: Array) -> Array:
        return np.asarray(self.matrix @ joint.ravel())

    def charge(self, multipliers: Array) -> Array:
        """The sum of the costs with these weights, `[y, a]`."""
        return np.asarray(multipliers @ self.matrix).reshape(self.shape)

    def by_label(self, weights: Array) -> Array:
        """Each cost times the weights `[y, a]`, summed over the actions: `[j, y]`."""
        return dense(self._summed(weights, 0))

    def by_action(self, weights: Array) -> Any:
        """The same summed over the labels: `[j, a]`, as sparse as the costs."""
        return self._summed(weights, 1)

    def _summed(self, weights: Array, axis: int) -> Any:
        if not is_sparse(self.matrix):
            return np.einsum("jya,ya->j" + "ya"[axis], self.stack, weights)
        from scipy import sparse

        places, cells = np.indices(self.shape)[axis].ravel(), np.arange(weights.size + 1)
        size = weights.size, self.shape[axis]
        return self.matrix @ sparse.csr_array((weights.ravel(), places, cells), size)

    def gram(self, weights: Array) -> Array:
        """The inner products of the costs under weights `[y, a]`."""
        check_size("The Newton system", self.size, self.size)
        return dense((self.matrix * weights.ravel()) @ self.matrix.T)


class SourceDual(NamedTuple):
    """The multipliers of the labels' masses and of the costs, each over that of the rate.

    `shifts` are where the pricing of each action starts. If known, they save most of its work.
    """

    potentials: Array
    slopes: Array
    shifts: Array | None = None

    def times(self, factor: float) -> "SourceDual":
        return SourceDual(self.potentials * factor, self.slopes * factor)


class SourceCoding(NamedTuple):
    """Meet a goal over channels `[y, action]`, whose rate is the f-information under `prior`.

    The `costs` are at least 0, and are 0 in the `forbidden` cells. A typical expected cost
    is about 1. `output`, if it is given, fixes the distribution of the actions. With `side[y, s]`,
    the rate is I(Y; A | S). The dual point is a `SourceDual`.
    """

    prior: Array
    costs: Costs
    forbidden: Array | None
    f: Divergence
    goal: Goal
    output: Array | None = None
    side: Array | None = None

    def scores(self, potentials: Array, slopes: Array, actions: Any = slice(None)) -> Array:
        """potentials[y] - slopes @ costs[:, y, a], with -inf where forbidden."""
        if len(slopes) == 1:
            scores = self.costs.stack[0][:, actions] * -slopes[0]
        else:
            scores = self.costs.charge(-slopes)[:, actions]
        scores += potentials[:, None]
        if self.forbidden is not None:
            scores[self.forbidden[:, actions]] = -np.inf
        return np.asarray(scores)

    def only(self, actions: Array) -> "SourceCoding":
        """The same form on a working set of actions."""
        forbidden = None if self.forbidden is None else self.forbidden.take(actions, axis=1)
        return self._replace(
            costs=Costs.of(self.costs.stack.take(actions, axis=2)), forbidden=forbidden
        )


class TransportDual(NamedTuple):
    """The multipliers of the labels, the actions, the goal's measures and the ratios' masses."""

    potentials: Array
    shifts: Array
    multipliers: Array
    heights: Array


class Transport(NamedTuple):
    """Source coding in which the likelihood ratio of each cell is an average of given `ratios`.

    If their `masses` under the product of the marginals are given, there is no rate. Otherwise each
    unit of mass adds g(ratio) to the rate. `read` makes the program's dual point.
    """

    coding: SourceCoding
    ratios: Array
    masses: Array | None
    read: Callable[[TransportDual], Any]

    def if_tractable(self) -> "Transport | None":
        """None if it is too large for a dense method."""
        m, n = self.coding.costs.shape
        fits = m * n * len(self.ratios) * _NUMBERS_PER_SHARE <= MAX_SOLVER_CELLS
        rows = len(self.ratios) + m + n + self.coding.costs.size
        is_plain = (
            not self.coding.goal.exact.any() and self.coding.costs.size <= _MAX_TRANSPORT_COSTS
        )
        return self if fits and is_plain and rows <= _MAX_TRANSPORT_ROWS else None


class FiniteGame(NamedTuple):
    """Minimise the largest risk over rules `[x, action]` that keep to the `allowed` cells.

    `likelihoods` is `[y, x]`, and `costs` is `[y, action]`. The dual point is the prior.
    """

    likelihoods: Array
    costs: Array
    allowed: Array

    def risks(self, rule: Array) -> Array:
        return np.asarray(((self.likelihoods @ rule) * self.costs).sum(axis=1))

    def expected(self, prior: Array, otherwise: float = 0.0) -> Array:
        """What each allowed cell of a rule adds to the mean risk."""
        return np.where(self.allowed, self.likelihoods.T @ (prior[:, None] * self.costs), otherwise)


class SmoothGame(NamedTuple):
    """Maximise a smooth Bayes risk over priors, the dual points. The primal point is the rule.

    The three functions take a prior. `risks` are those of its Bayes rule, so they are the gradient.
    `curvature` is minus the Hessian in relative changes of the prior or, if `factored`, a matrix B
    for which B B' is that. `rounding` is the error of a risk.
    """

    bayes_rule: Callable[[Array], Array]
    risks: Callable[[Array], Array]
    curvature: Callable[[Array], Array]
    n_labels: int
    factored: bool
    rounding: float


Structured: TypeAlias = (
    Transport | Decoding | ChannelCoding | SourceCoding | FiniteGame | SmoothGame
)
"""The forms for which lecam has methods of its own."""
