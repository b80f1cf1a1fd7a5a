"""The native method for capacity."""

import numpy as np

from ...core.arrays import TINY, Array, normalise_rows
from ..forms import ChannelCoding
from ..program import Points
from ..run import Run
from .normal_equations import invert
from .predictor_corrector import TO_BOUNDARY, PrimalDual, longest_step, predictor_corrector


def solve_channel_coding(form: ChannelCoding, run: Run) -> Points:
    point = _InputPrior(form, run)
    for _ in predictor_corrector(point):
        if point.width < run.tol or run.deadline.passed:
            yield point.output, point.prior
    yield point.output, point.prior


class _InputPrior(PrimalDual):
    """Solves divergences + slacks = constant, prior * slacks = mu and sum(prior) = 1."""

    least_centring = 0.02

    def __init__(self, form: ChannelCoding, run: Run) -> None:
        self.form, self.run = form, run
        self._move_to(normalise_rows(np.ones(len(form.channel))))
        spread = np.ptp(self.divergences)
        self.slacks = self.divergences.max() - self.divergences + 0.1 * spread + run.tol

    def _move_to(self, prior: Array) -> None:
        self.prior, self.output = prior, np.maximum(prior @ self.form.channel, TINY)
        divergences = self.form.divergences(self.output)
        self.divergences = divergences - prior @ divergences
        self.width = float(self.divergences.max())

    def factorise(self) -> bool:
        root_hessian = self.form.channel / np.sqrt(self.output)
        self.solve = invert(self.slacks / self.prior, root_hessian, None, 0 * self.prior)
        self.normal = self.solve(np.ones(len(self.prior)))
        return True

    def _direction(self, products: Array | float) -> tuple[Array, Array, float]:
        d_prior = self.solve(self.divergences + products / self.prior)
        d_prior -= self.normal * (d_prior.sum() / self.normal.sum())
        d_slacks = (products - self.slacks * d_prior) / self.prior - self.slacks
        longest = longest_step((self.prior, d_prior), (self.slacks, d_slacks))
        return d_prior, d_slacks, min(TO_BOUNDARY * longest, 1.0)

    def predict(self) -> tuple[float, float]:
        d_prior, d_slacks, length = self._direction(0.0)
        self.second_order = length * d_prior * d_slacks
        affine_gap = (self.prior + length * d_prior) @ (self.slacks + length * d_slacks)
        return float(self.prior @ self.slacks), float(affine_gap)

    def correct(self, gap: float, centring: float) -> bool:
        # The gap must not outrun the error in the nonlinear equations.
        target = max(centring * gap, min(self.least_centring * self.width, gap), self.run.tol / 100)
        d_prior, d_slacks, length = self._direction(target / len(self.prior) - self.second_order)
        if not np.isfinite(length * d_prior).all():
            return False
        self.slacks = self.slacks + length * d_slacks
        self._move_to(self.prior + length * d_prior)
        return True
