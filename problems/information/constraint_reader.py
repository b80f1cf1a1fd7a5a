"""The arguments `constraints` and `output_prior`, checked and aligned by their labels."""

from typing import Any

import numpy as np

from ...core.arrays import Array, Labels
from ...core.errors import InputError
from ...core.inputs import Labelled, align, as_array, as_finite, as_prior, bad_entry, is_sparse
from ...core.limits import MAX_CONSTRAINT_CELLS, check_size
from ...core.losses import CostMatrix
from ...core.settings import as_number
from ...solvers.forms import Costs, dense
from ..arguments import named_constraints
from .sources.constraints import Constraints


class ConstraintReader:
    """Reads `constraints` and `output_prior`. The first names that are given serve for the rest.

    Attributes:
        aligned: The constraints as they were given, in the order of the labels and actions.
        owners: For each constraint, the place of its multiplier among those that a result shows.
    """

    def __init__(self, loss: CostMatrix | None, constraints: Any, output_prior: Any) -> None:
        if loss is None:
            raise InputError(
                "constraints and output_prior need a loss with a list of actions, but this one has "
                "a continuum. Give the cost matrix of the actions that may be used."
            )
        matrix, self.y_labels, self.action_labels = loss.table
        self.shape, self.size = matrix.shape, matrix.size
        rows, names = [np.empty((0, matrix.size))], list[str]()
        lows, highs = list[float](), list[float]()
        self.aligned: list[Any] = []
        for name, given in named_constraints(constraints):
            if isinstance(given, tuple):
                limit = as_number(given[1], f"The limit of {name}", allow_infinite=True)
                self.aligned.append((self._matrix(given[0], name), limit))
                rows.append(self.aligned[-1][0].reshape(1, -1))
                lows, highs, names = [*lows, -np.inf], [*highs, limit], [*names, name]
            else:
                self.aligned.append(given)
                rows.append(self._linear(given, name))
                lows, highs = [*lows, *given.lb], [*highs, *given.ub]
                names += [f"row {i} of {name}" for i in range(len(given.lb))]
        check_size("The constraints", len(names), *self.shape, limit=MAX_CONSTRAINT_CELLS)
        self.n_rows = len(names)
        self.constraints = self._one_sided(rows, np.array(lows), np.array(highs), names)
        self.output_prior: Array | None = None
        if output_prior is not None:
            self.output_prior = self._by_action(
                as_prior(output_prior, "output_prior"), "output_prior"
            )

    def _by_action(self, table: Labelled, name: str) -> Array:
        self.action_labels = self.action_labels or _if_fitting(table, self.shape[1])
        return align(table, name, self.shape[1], self.action_labels, "actions").values

    def _matrix(self, matrix: Any, name: str) -> Array:
        table = as_array(matrix, name, 2)
        self.y_labels = self.y_labels or _if_fitting(table, self.shape[0])
        table = align(table, name, self.shape[0], self.y_labels, "labels")
        if (bad := ~(table.values > -np.inf)).any():
            raise bad_entry(table, bad, name, "not a cost", "Give a number, or +inf to forbid it.")
        columns = Labelled(table.values.T, table.columns)
        return self._by_action(columns, f"{name}'s columns").T

    def _linear(self, given: Any, name: str) -> Any:
        from scipy import sparse

        if given.A.shape[1] != self.size:
            raise InputError(
                f"{name} has {given.A.shape[1]} columns, but must have one for each of the "
                f"{self.shape[0]} x {self.shape[1]} cells of joint[y, action], flattened by rows."
            )
        matrix = sparse.csr_array(given.A, dtype=float) if is_sparse(given.A) else given.A
        as_finite(
            np.append(0, matrix.data if is_sparse(matrix) else matrix), f"{name}.A, flattened,", 1
        )
        if (bad := ~((given.lb <= given.ub) & (given.lb < np.inf) & (given.ub > -np.inf))).any():
            i = bad.argmax()
            raise InputError(
                f"No number lies from {given.lb[i]} to {given.ub[i]}, in row {i} of {name}."
            )
        return matrix

    def _one_sided(
        self, rows: list[Any], lows: Array, highs: Array, names: list[str]
    ) -> Constraints:
        """Each upper limit and equality as it is, and each lower limit negated."""
        from scipy import sparse

        below = np.flatnonzero((lows > -np.inf) & (lows < highs))
        self.owners = np.append(np.flatnonzero((highs < np.inf) | (lows == -np.inf)), below)
        signs = np.where(np.arange(len(self.owners)) < len(self.owners) - len(below), 1.0, -1.0)
        if len(names) and any(map(is_sparse, rows)):
            whole = sparse.vstack([*map(sparse.csr_array, rows)], format="csr")
            matrix = sparse.csr_array(whole[self.owners] * signs[:, None])
        else:
            matrix = np.concatenate([*map(dense, rows)])[self.owners] * signs[:, None]
        limits = np.where(signs > 0, highs[self.owners], -lows[self.owners])
        exact = (lows == highs)[self.owners] & np.isfinite(limits)
        return Constraints(
            Costs(matrix, self.shape), limits, exact, signs, [names[j] for j in self.owners]
        )

    def multipliers(self, own: Array) -> Array:
        """One for each row that was given: negative if it is a lower limit that binds."""
        return np.bincount(self.owners, own * self.constraints.signs, self.n_rows).astype(float)


def _if_fitting(table: Labelled, size: int) -> Labels:
    return table.rows if len(table.values) == size else None
