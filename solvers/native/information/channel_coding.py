"""The native method for capacity."""

import numpy as np

from ....core.arrays import TINY, Array, normalise_rows
from ...forms import Centre, ChannelCoding
from ...program import Points
from ...run import Run
from ..interior_point import TO_BOUNDARY, PrimalDual, invert, invert_definite, longest_step

_LEAST_BUDGET = 1e-12
_LEAST_MARGIN = 1e-9
_LEAST_STEP = 1e-10  # steps shrink to nothing if the budgets conflict


def solve_channel_coding(form: ChannelCoding, run: Run) -> Points:
    point = _InputPrior(form)
    return run.follow(point.gaps(), point.points)


class _InputPrior(PrimalDual):
    """Solves the optimality conditions in x, which is the prior and then the budgets' slacks.

    They are gradient + slacks = rows' multipliers, rows x = totals, and x * slacks = mu. The first
    row sums the prior, and a budget's multiplier is the slack of its own slack.
    """

    least_centring = 0.02

    def __init__(self, form: ChannelCoding) -> None:
        self.form, self.size = form, len(form.channel)
        self.rows, self.totals = (
            np.vstack([np.ones(self.size), form.costs]),
            np.append(1.0, form.budgets),
        )
        # Start with costly inputs rare, and with every product of the same size.
        units = np.maximum(form.budgets, _LEAST_BUDGET)
        prior = normalise_rows(1 / (1 + (1 / units) @ form.costs))
        divergences = form.divergences(np.maximum(prior @ form.channel, TINY))
        margin = 0.1 * np.ptp(divergences) + _LEAST_MARGIN
        net = divergences - (margin / units) @ form.costs
        self.slacks = np.append(net.max() - net + margin, margin / units)
        self._move_to(np.append(prior, units / self.size))

    def _move_to(self, x: Array) -> None:
        form, self.x, prior = self.form, x, x[: self.size]
        self.output = np.maximum(prior @ form.channel, TINY)
        multipliers, divergences = self.slacks[self.size :], form.divergences(self.output)
        net = divergences - multipliers @ form.costs
        self.gradient = net - prior @ net
        self.width = float(
            self.gradient.max() + multipliers @ np.abs(form.budgets - form.costs @ prior)
        )

    def points(self) -> tuple[Centre, Array]:
        return Centre(self.output, self.slacks[self.size :]), self.x[: self.size]

    def factorise(self) -> bool:
        root_hessian, ratios = self.form.channel / np.sqrt(self.output), self.slacks / self.x
        self.solve = invert(ratios[: self.size], root_hessian, None, np.zeros(self.size))
        self.normals = np.array([self.solve(row) for row in self.rows])
        schur = self.normals @ self.rows.T + np.diag(np.append(0.0, 1 / ratios[self.size :]))
        self.solve_rows = invert_definite(schur, schur.diagonal().copy())
        return True

    def _direction(self, products: Array) -> tuple[Array, Array, float]:
        size, prior = self.size, self.x[: self.size]
        d_prior = self.solve(self.gradient + products[:size] / prior)
        spare = np.append(0.0, products[size:] / self.slacks[size:])
        d_multipliers = self.solve_rows(self.rows @ (prior + d_prior) + spare - self.totals)
        d_prior -= d_multipliers @ self.normals
        d_spare = spare[1:] - self.x[size:] * (1 + d_multipliers[1:] / self.slacks[size:])
        d_x = np.append(d_prior, d_spare)
        d_slacks = (products - self.slacks * d_x) / self.x - self.slacks
        longest = longest_step((self.x, d_x), (self.slacks, d_slacks))
        return d_x, d_slacks, min(TO_BOUNDARY * longest, 1.0)

    def predict(self) -> tuple[float, float]:
        d_x, d_slacks, length = self._direction(np.zeros(len(self.x)))
        self.second_order = length * d_x * d_slacks
        affine_gap = (self.x + length * d_x) @ (self.slacks + length * d_slacks)
        return float(self.x @ self.slacks), float(affine_gap)

    def correct(self, gap: float, centring: float) -> bool:
        # The gap must not outrun the error in the nonlinear equations.
        target = max(centring * gap, min(self.least_centring * self.width, gap))
        d_x, d_slacks, length = self._direction(target / len(self.x) - self.second_order)
        if not (np.isfinite(length * d_x).all() and length > _LEAST_STEP):
            return False
        self.slacks = self.slacks + length * d_slacks
        self._move_to(self.x + length * d_x)
        return True
