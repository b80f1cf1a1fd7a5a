"""The native method for mutual information at one slope.

With the kernel K = exp(-slope * loss), the best output q maximises sum(p log(K q)) - sum(q): the
likelihood of a mixture. So no step needs an exponential. Blahut-Arimoto's sweeps go first, as they
settle steep slopes at once, and otherwise show which actions matter.
"""

import numpy as np

from ....core.arrays import TINY, Array
from ...forms import DISTORTION, SourceCoding, SourceDual
from ...program import Pair, Points
from ...run import Run, WorkingSet
from ..interior_point import PrimalDual, invert
from .action_sets import first_actions, next_actions
from .sweeps import OutputSweeps

_START_MARGIN = 0.3  # from the boundary, as a share of the gap
_TO_BOUNDARY = 0.99


def solve_mixture(form: SourceCoding, run: Run) -> Points:
    sweeps = OutputSweeps(form, form.goal.weights[DISTORTION])
    if sweeps.go_on_while_cheaper(run):
        yield sweeps.points()
    yield from run.work_through(_Actions(sweeps))


class _Actions(WorkingSet):
    def __init__(self, sweeps: OutputSweeps) -> None:
        self.sweeps, self.gap, self.output = sweeps, sweeps.gap, sweeps.masses
        self.scaled_prior = sweeps.prior / sweeps.fits
        self.kept = first_actions(sweeps.merits, len(sweeps.prior), sweeps.n_in_use)

    def solve(self, aim: float, run: Run) -> bool:
        kernel, kept = self.sweeps.kernel, self.kept
        is_whole = len(kept) == len(self.output)
        part = kernel if is_whole else kernel.take(kept, axis=1)
        start = np.maximum(self.output[kept], TINY)
        point = _Mixture(self.sweeps.prior, part, self.scaled_prior, start, self.gap)
        run.reach(point.gaps(), run.tol / 10 if is_whole else aim)
        self.output = np.zeros(len(self.output))
        self.output[kept], self.scaled_prior = point.output, point.scaled_prior
        self.prices = np.log(self.scaled_prior @ kernel)
        self.used = kept[point.output * len(kept) > point.slacks]
        self.gap = point.gap + max(float(self.prices.max()), 0.0)
        return bool(np.isfinite(self.gap))

    def points(self) -> Pair:
        potentials = np.log(self.scaled_prior / self.sweeps.prior)
        return self.sweeps.kernel * self.output, SourceDual(potentials, self.sweeps.slopes)

    def extend(self) -> bool:
        before, self.kept = self.kept, next_actions(self.used, self.prices)
        return len(before) < len(self.output) and self.prices.max() > 0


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
        # Errors in the rows count squared in the value, but shift the distortion that is reached.
        row_error = float(np.abs(self.scaled_prior * self.fits - self.prior).sum())
        self.width = max(self.gap, row_error ** (4 / 3))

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
