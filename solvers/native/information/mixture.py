"""The native method for mutual information at one slope.

With the kernel K = exp(-slope * loss), the best output q maximises sum(p log(K q)) - sum(q): the
likelihood of a mixture. So no step needs an exponential. Blahut-Arimoto's sweeps go first, as they
settle steep slopes at once, and otherwise show which actions matter.
"""

import numpy as np

from ....core.arrays import Array
from ...forms import DISTORTION, SourceCoding
from ...program import Points
from ...run import Run
from ..normal_equations import invert
from ..predictor_corrector import PrimalDual, predictor_corrector
from .action_sets import MAX_ROUNDS, ROUND_ACCURACY, first_actions, next_actions
from .sweeps import LEAST_MASS, Sweeps

_START_MARGIN = 0.3  # from the boundary, as a share of the gap
_TO_BOUNDARY = 0.99
_FIRST_SWEEPS = 8
_CALL_OVERHEAD = 20_000  # of a sweep, in cells of a product of a matrix and a vector


def solve_mixture(form: SourceCoding, run: Run) -> Points:
    sweeps = Sweeps(form, form.goal.weights[DISTORTION])
    gap = _sweep_while_cheaper(sweeps, run)
    if gap < run.tol or run.deadline.passed:
        yield sweeps.points()
    kernel, output = sweeps.kernel, sweeps.output
    scaled_prior = form.prior / (kernel @ output)
    gains = scaled_prior @ kernel
    kept = first_actions(np.log(output) + _FIRST_SWEEPS * np.log(gains), len(form.prior))
    for _ in range(MAX_ROUNDS):
        whole = len(kept) == len(output)
        point = _Mixture(
            form.prior, kernel if whole else kernel[:, kept], scaled_prior, output[kept], gap
        )
        aim = max(0.0 if whole else ROUND_ACCURACY * gap, 0.1 * run.tol)
        for _ in predictor_corrector(point):
            if point.is_within(aim) or run.deadline.passed:
                break
        output = np.full(len(output), LEAST_MASS)
        output[kept] = point.output
        scaled_prior = point.scaled_prior
        prices = np.log(scaled_prior @ kernel)
        gap = point.gap + max(float(prices.max()), 0.0)
        if not gap > 0.9 * run.tol or run.deadline.passed:
            break
        kept = next_actions(kept[point.output * len(kept) > point.slacks], prices)
    yield kernel * output, np.append(np.log(scaled_prior / form.prior), sweeps.slopes)


def _sweep_while_cheaper(sweeps: Sweeps, run: Run) -> float:
    """Sweep for as long as the rate of progress promises to beat Newton's method."""
    m, n = sweeps.kernel.shape
    budget = (m * n * (100 + min(m, n) / 4) + 100 * _CALL_OVERHEAD) / (m * n + _CALL_OVERHEAD)
    checked, before = 0, np.inf
    for count, gap in enumerate(sweeps.run(), start=1):
        if gap < 0.9 * run.tol or run.deadline.passed:
            break
        if count >= max(2 * checked, _FIRST_SWEEPS // 2):
            speed = np.log(before / gap) / (count - checked)
            if not np.log(gap / run.tol) < speed * (budget - count):
                break
            checked, before = count, gap
    return gap


class _Mixture(PrimalDual):
    """Solves v (K q) = p, v K + slacks = 1 and q * slacks = mu, where v is the `scaled_prior`.

    `x` joins v, q and the slacks, which all stay positive.
    """

    max_iterations = 40

    def __init__(
        self, prior: Array, kernel: Array, scaled_prior: Array, output: Array, gap: float
    ) -> None:
        self.prior, self.kernel, self.ridge = prior, kernel, np.zeros(len(output))
        # Start from a feasible point near the central one of this gap.
        gains, margin = scaled_prior @ kernel, _START_MARGIN * min(gap, 1.0)
        shrinking = 1 / (gains.max() * (1 + margin))
        slacks = 1 - shrinking * gains
        output = output / output.sum() + margin / len(output) / slacks
        self._move_to(np.concatenate([shrinking * scaled_prior, output, slacks]))

    def _move_to(self, x: Array) -> None:
        m, n = self.kernel.shape
        self.x, self.scaled_prior, self.output, self.slacks = x, x[:m], x[m : m + n], x[m + n :]
        self.fits, self.gap = self.kernel @ self.output, float(self.output @ self.slacks)

    def is_within(self, tol: float) -> bool:
        if self.gap > tol:
            return False
        # Errors in the rows count squared in the value, but shift the distortion that is reached.
        row_error = np.abs(self.scaled_prior * self.fits - self.prior).sum()
        return bool(row_error < tol**0.75)

    def factorise(self) -> bool:
        self.curvatures = self.scaled_prior / self.fits
        root = self.kernel.T * np.sqrt(self.curvatures)
        self.solve = invert(self.slacks / self.output, root, None, self.ridge)
        return True

    def _direction(self, rows: Array, products: Array) -> tuple[Array, Array, Array, Array, float]:
        """The step towards these values of v (K q) and of q * slacks, and how far it may go."""
        wanted, spare = rows / self.fits, products / self.output
        d_output = self.solve(wanted @ self.kernel + (spare - 1))
        d_fits = self.kernel @ d_output
        d_scaled = wanted - self.scaled_prior - self.curvatures * d_fits
        d_slacks = spare - self.slacks * (1 + d_output / self.output)
        step = np.concatenate([d_scaled, d_output, d_slacks])
        length = _TO_BOUNDARY / max(-float((step / self.x).min()), _TO_BOUNDARY)
        return step, d_scaled * d_fits, d_output, d_slacks, length

    def predict(self) -> tuple[float, float]:
        _, rows, d_output, d_slacks, length = self._direction(self.prior, self.ridge)
        self.second_order = length * rows, length * d_output * d_slacks
        return self.gap, (1 - length) * self.gap + length * float(self.second_order[1].sum())

    def correct(self, gap: float, centring: float) -> bool:
        rows, products = self.second_order
        rows = np.maximum(self.prior - rows, 0.1 * self.prior)
        step, *_, length = self._direction(rows, centring * gap / len(products) - products)
        self._move_to(self.x + length * step)
        return bool(np.isfinite(self.gap))
