"""The arguments that the rate-distortion functions share, checked."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels
from ...core.divergences import MUTUAL, Divergence
from ...core.errors import InputError
from ...core.inputs import Labelled, align, as_array, as_prior, as_weights, bad_entry
from ...core.losses import CostMatrix, LogLoss, SquaredError, as_loss
from ...core.settings import DEFAULT_TOL, Settings, as_number
from ...solvers import Backend
from ...solvers.forms import Goal
from ...solvers.run import Start
from ...solvers.solving import as_backends
from .answers import Answer, AnySource, answer
from .erasure import answer_erasure
from .sources.constrained import ConstrainedSource
from .sources.constraints import Constraint
from .sources.finite import Source
from .sources.line import LineSource
from .sources.proper import ProperSource


class Question:
    """A checked prior, loss and constraints, and the settings to solve with."""

    def __init__(
        self,
        prior: Any,
        loss: Any,
        constraints: Any = (),
        output_prior: Any = None,
        *,
        solver: str | Backend = "auto",
        tol: float | None = None,
        time_limit: float | None = None,
        rtol: float | None = None,
    ) -> None:
        self.prior, self.y_labels, _ = as_prior(prior)
        self.weights = as_weights(prior, "prior", 1).values
        self.loss = as_loss(loss, self.prior, self.y_labels)
        if tol is None:
            kind = LineSource if type(self.loss) is SquaredError else ProperSource
            tol = DEFAULT_TOL if isinstance(self.loss, CostMatrix) else kind.default_tol
        as_backends(solver)
        self.settings = Settings.read(solver, tol, time_limit, rtol=rtol)
        self.action_labels: Labels = None
        if isinstance(self.loss, CostMatrix):
            _, self.y_labels, self.action_labels = self.loss.table
        self.constraints = [self._constraint(*one) for one in _pairs(constraints)]
        self.output_prior: Array | None = None
        if output_prior is not None:
            self.output_prior = self._by_action(
                as_prior(output_prior, "output_prior"), "output_prior"
            )

    def _by_action(self, table: Labelled, name: str) -> Array:
        if not isinstance(self.loss, CostMatrix):
            raise InputError(
                f"{name} needs a loss with a list of actions, but this one has a continuum. Give "
                "the cost matrix of the actions that may be used."
            )
        self.action_labels = self.action_labels or _if_fitting(table, self.loss.matrix.shape[1])
        return align(table, name, self.loss.matrix.shape[1], self.action_labels, "actions").values

    def _constraint(self, name: str, matrix: Any, limit: Any) -> Constraint:
        table = as_array(matrix, name, 2)
        self.y_labels = self.y_labels or _if_fitting(table, len(self.prior))
        table = align(table, name, len(self.prior), self.y_labels, "labels")
        if (bad := ~(table.values > -np.inf)).any():
            raise bad_entry(table, bad, name, "not a cost", "Give a number, or +inf to forbid it.")
        values = self._by_action(Labelled(table.values.T, table.columns), f"{name}'s columns").T
        return Constraint(
            values, as_number(limit, f"The limit of {name}", allow_infinite=True), name
        )

    def source(self, full_support: bool) -> AnySource:
        weights, loss = self.weights, self.loss
        if type(loss) is SquaredError:  # a subclass may have other costs
            return LineSource(weights, loss, loss.values, self.settings)
        if not isinstance(loss, CostMatrix):
            return ProperSource(weights, loss, self.settings)
        source = Source(weights, loss.matrix, full_support)
        if self.constraints or self.output_prior is not None:
            limits = self.constraints, self.output_prior
            source = ConstrainedSource(weights, loss.matrix, full_support, *limits)
        source.deadline = self.settings.deadline
        return source

    def answer(
        self,
        source: AnySource,
        f: Divergence,
        goal: Goal,
        settings: Settings | None = None,
        start: Start | None = None,
    ) -> Answer:
        settings = settings or self.settings
        if isinstance(source, ProperSource):
            if f == MUTUAL and type(self.loss) is LogLoss and settings.solver in ("auto", "native"):
                return answer_erasure(source, goal)
            source.check_size()
        return answer(source, f, goal, settings, start)

    def fields(self, found: Answer) -> dict[str, Any]:
        """What every kind of result takes from an answer."""
        shared = "lower", "upper", "converged", "solver", "slope", "potentials", "actions"
        return {name: getattr(found, name) for name in shared} | {
            "test_channel": found.channel,
            "multipliers": found.multipliers,
            "y_labels": self.y_labels,
            "action_labels": self.action_labels,
        }


def _if_fitting(table: Labelled, size: int) -> Labels:
    """The first names that are given serve for all later tables."""
    return table.rows if len(table.values) == size else None


def _pairs(constraints: Any) -> Iterable[tuple[str, Any, Any]]:
    try:
        pairs = [(matrix, limit) for matrix, limit in (() if constraints is None else constraints)]
    except (TypeError, ValueError):
        pairs = None
    if pairs is None or any(np.ndim(limit) for _, limit in pairs):
        raise InputError(
            "constraints must hold (matrix, limit) pairs. For one, write [(matrix, limit)]."
        )
    return [(f"constraints[{j}]", *pair) for j, pair in enumerate(pairs)]


def read_goal(allow_infinite: bool = True, **levels: Any) -> Goal:
    """The goal for the one of `distortion`, `slope` and `rate` that is given."""
    given = {name: level for name, level in levels.items() if level is not None}
    if len(given) != 1:
        raise InputError(f"Give exactly one of {' and '.join(levels)}; got {len(given)}.")
    name, level = given.popitem()
    least = -np.inf if name == "distortion" else 0.0
    goals = {"distortion": Goal.at_distortion, "slope": Goal.at_slope, "rate": Goal.at_rate}
    return goals[name](as_number(level, name, least, allow_infinite=allow_infinite))
