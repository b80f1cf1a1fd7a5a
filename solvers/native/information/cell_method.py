"""The method on the joint for more limits than cells, whose linear system is in the cells.

That system is the smaller one, and it stays accurate when the limits that bind repeat each other.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from ....core.arrays import Array
from ...forms import SourceCoding, dense
from .joint_method import JointMethod

_MOST_CELLS = 2500
_RIDGE = 1e-14  # for equalities that repeat each other


def suits_cells(form: SourceCoding) -> bool:
    goal, (m, n) = form.goal, form.costs.shape
    return m * n <= min(int((~goal.exact[goal.limited]).sum()), _MOST_CELLS)


class CellMethod(JointMethod):
    """The unknowns are the allowed cells and the multipliers of the equalities."""

    def _linearise(self) -> None:
        x, (m, n) = self.x, self.joint.shape
        self.weights = np.where(self.loose, x.multipliers / x.slacks, 0.0)
        matrix = self.rows.matrix
        curvature = dense((matrix.T * self.weights) @ matrix) + self._hessian()
        sums = [np.repeat(np.eye(m), n, axis=1)]
        sums += [] if self.form.output is None else [np.tile(np.eye(n), m)]
        self.equalities = np.vstack([*sums, dense(matrix[np.flatnonzero(~self.loose)])])
        # Scale the cells to a diagonal of 1, and then the equalities to a length of 1.
        self.cell_scales = self.allowed.ravel() / np.sqrt(curvature.diagonal())
        border = self.equalities * self.cell_scales
        self.scales = np.append(self.cell_scales, 1 / np.linalg.norm(border, axis=1).clip(1e-150))
        border *= self.scales[m * n :, None]
        curvature *= self.cell_scales * self.cell_scales[:, None]
        np.fill_diagonal(curvature, 1 + _RIDGE)
        system = np.block([[curvature, border.T], [border, -_RIDGE * np.eye(len(border))]])
        self.factors = lapack.dgetrf(system.T, overwrite_a=True)[:2]

    def _hessian(self) -> Array:
        """Of the rate and the barrier. The rate bends only with the actions' posteriors."""
        x, (m, n) = self.x, self.joint.shape
        centring = np.eye(m) - self.posteriors.T[:, :, None]
        bends = (self.tau * self.elasticities * self.allowed / x.joint).T[:, :, None]
        hessian = np.diag((x.reduced_costs / x.joint).ravel())
        blocks = centring.transpose(0, 2, 1) @ (bends * centring)
        hessian.reshape(m, n, m, n)[:, np.arange(n), :, np.arange(n)] += blocks
        return hessian

    def _solve(
        self, pulls: Array, limit_products: Any, rounds: int
    ) -> tuple[Array, Array, Array, Array]:
        x, (m, n), rows, wanted = self.x, self.joint.shape, self.rows, self.form.output
        fixed = np.where(self.loose, limit_products / x.slacks, 0.0) - self.weights * self.room
        errors = [self.row_errors, np.empty(0) if wanted is None else wanted - self.output]
        rhs = np.concatenate(
            [(pulls - rows.charge(fixed)).ravel(), *errors, self.room[~self.loose]]
        )
        solution = self.scales * lapack.dgetrs(*self.factors, self.scales * rhs)[0]
        d_joint, d_equalities = solution[: m * n].reshape(m, n), solution[m * n :]
        d_multipliers = fixed + self.weights * rows.means(d_joint)
        d_multipliers[~self.loose] = d_equalities[m + len(errors[1]) :]
        d_prices = np.zeros(n) if wanted is None else -d_equalities[m : m + n]
        return d_joint, d_multipliers, -d_equalities[:m], d_prices
