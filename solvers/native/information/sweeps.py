"""Blahut-Arimoto's iterations, for a rate at one slope and for a capacity.

A sweep multiplies each mass of a distribution by a factor. The first sweeps raise the factors to a
power fitted to the curvature (Barzilai and Borwein), which soon shows which masses matter. Later
ones have Nesterov's momentum, which is surer.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from ....core.arrays import TINY, Array, row_blocks
from ....core.limits import MAX_CELLS
from ...forms import Centre, ChannelCoding, SourceCoding, SourceDual
from ...pricing import LEAST_EXPONENT
from ...run import Run

_FEWEST_SWEEPS, _FITTED_SWEEPS, _MAX_SWEEPS = 8, 32, 200_000
_MOST_GROWTH = 4.0  # of the power, from one sweep to the next
_SETBACK = 30.0  # a gap this many times the least ends the fitted sweeps
_LEAST_LOG = -60.0  # of a mass, so that it can come back, and no product is a slow subnormal

# Costs are in cells of the product of a dense matrix and a vector.
_CALL_COST, _SPARSE_ENTRY_COST = 40_000, 3
_NEWTON_STEPS, _PRODUCT_SPEEDUP = 30, 25
_STRAY_MASS = 0.002
_SLOWING = 2.0  # of the progress to come, against that so far
# Sweeps go on for this share of the cost of Newton's method, however slow they are. That cost is
# overstated if rows are alike, as they often are in a dense matrix, and understated if not.
_DENSE_TRIAL, _SPARSE_TRIAL = 0.02, 1.0

_LEAST_BUDGET, _BUDGET_ACCURACY, _MAX_BUDGET_STEPS = 1e-14, 1e-12, 30


class Sweeps(ABC):
    """Improves `masses`, one for each row of a matrix of this shape that has so many entries.

    Attributes:
        gains: The logarithms of the last sweep's factors.
        gap: Blahut's bound on how far the masses are from optimal.
    """

    def __init__(self, shape: tuple[int, ...], n_entries: int, masses: Array | None = None) -> None:
        self.shape, self.gap = shape, np.inf
        is_dense = n_entries == shape[0] * shape[1]
        self.sweep_cost = n_entries * (1 if is_dense else _SPARSE_ENTRY_COST) + _CALL_COST
        self.trial_share = _DENSE_TRIAL if is_dense else _SPARSE_TRIAL
        self.logs = np.zeros(shape[0]) if masses is None else np.log(masses)

    @abstractmethod
    def _evaluate(self) -> tuple[Array, float]:
        """The `gains` and the `gap` at these masses."""

    def _move_to(self, logs: Array) -> float:
        self.logs = np.maximum(logs - logs.max(), _LEAST_LOG)
        masses = np.exp(self.logs)
        self.masses = masses / masses.sum()
        self.gains, self.gap = self._evaluate()
        return self.gap

    def gaps(self) -> Iterator[float]:
        return islice(chain(self._fitted(), self._with_momentum()), _MAX_SWEEPS)

    def _fitted(self) -> Iterator[float]:
        yield (least := self._move_to(self.logs))
        power, best = 1.0, self.logs
        for _ in range(_FITTED_SWEEPS):
            logs, masses, gains = self.logs, self.masses, self.gains
            if not self._move_to(logs + power * gains) < _SETBACK * least:
                break
            yield self.gap
            if self.gap < least:
                least, best = self.gap, self.logs
            change = self.masses - masses
            fit = change @ (self.logs - logs) / max(change @ (gains - self.gains), TINY)
            power = max(min(fit, _MOST_GROWTH * power), 1.0)
        yield self._move_to(best)

    def _with_momentum(self) -> Iterator[float]:
        """It starts afresh whenever it runs against the gains (O'Donoghue and Candès)."""
        before, count = self.logs, 0
        while np.isfinite(self.gap):
            plain = self.logs + self.gains
            step, before = plain - before, plain
            step -= self.masses @ step
            count = count + 1 if self.masses @ (self.gains * step) > 0 else 0
            yield self._move_to(plain + count / (count + 3) * step)

    @property
    def merits(self) -> Array:
        """The logarithms that the masses are heading for."""
        return np.asarray(self.logs + _FEWEST_SWEEPS * self.gains)

    def can_factorise(self, n_rows: float) -> bool:
        return min(n_rows, self.shape[1]) ** 2 <= MAX_CELLS

    @property
    def n_in_use(self) -> int:
        """How many rows hold nearly all the mass."""
        return int(np.count_nonzero(np.cumsum(np.sort(self.masses)) > _STRAY_MASS))

    def _newton_cost(self) -> float:
        """In sweeps."""
        n_rows = self.n_in_use
        if not self.can_factorise(n_rows):
            return np.inf
        order, entries = min(n_rows, self.shape[1]), self.sweep_cost * n_rows / self.shape[0]
        step = 4 * (entries + _CALL_COST) + order * (entries + order**2 / 3) / _PRODUCT_SPEEDUP
        return float(_NEWTON_STEPS * step / self.sweep_cost)

    def go_on_while_cheaper(self, run: Run) -> bool:
        """Sweep while the progress promises to beat Newton's method. True if that may be all."""
        checked, before, least = 0, np.inf, np.inf
        for count, gap in enumerate(self.gaps(), start=1):
            if gap < 0.9 * run.tol or run.deadline.passed:
                return True
            least = min(least, gap)
            if count >= max(1.5 * checked, _FEWEST_SWEEPS // 2):
                speed, budget = np.log(before / least) / (count - checked), self._newton_cost()
                is_promising = np.log(least / run.tol) < speed * (budget - count) / _SLOWING
                if not is_promising and count >= self.trial_share * budget:
                    break
                checked, before = count, least
        return False


class OutputSweeps(Sweeps):
    """For mutual information at one slope. The masses are the actions'."""

    def __init__(self, form: SourceCoding, slope: float) -> None:
        self.prior, self.slopes = form.prior, np.zeros(form.costs.size)
        self.slopes[0] = slope
        self.kernel = np.empty(form.costs.shape)
        for rows in row_blocks(self.kernel):
            scores = np.multiply(form.costs.stack[0, rows], -slope, out=self.kernel[rows])
            np.exp(np.maximum(scores, LEAST_EXPONENT, out=scores), out=scores)
        if form.forbidden is not None:
            self.kernel[form.forbidden] = np.exp(LEAST_EXPONENT)
        super().__init__(self.kernel.T.shape, self.kernel.size)

    def _evaluate(self) -> tuple[Array, float]:
        self.fits, factors = np.empty(len(self.prior)), np.zeros(len(self.masses))
        for rows in row_blocks(self.kernel):  # so that memory is read once
            fits = np.matmul(self.kernel[rows], self.masses, out=self.fits[rows])
            factors += (self.prior[rows] / fits) @ self.kernel[rows]
        gains = np.log(factors)
        return gains, float(gains.max())

    def points(self) -> tuple[Array, SourceDual]:
        return self.kernel * self.masses, SourceDual(-np.log(self.fits), self.slopes)


class InputSweeps(Sweeps):
    """For a capacity. The masses are the inputs'."""

    def __init__(self, form: ChannelCoding, masses: Array | None = None) -> None:
        self.form, self.multipliers = form, np.zeros(len(form.budgets))
        super().__init__(form.channel.shape, form.channel.size, masses)

    def _evaluate(self) -> tuple[Array, float]:
        form, self.output = self.form, self.masses @ self.form.channel
        divergences = form.divergences(self.output)
        if len(form.budgets):
            self._meet_budgets(self.logs + divergences)
        return form.gains(self.masses, divergences, self.multipliers)

    def _meet_budgets(self, logs: Array) -> None:
        """Find the multipliers with which a plain sweep keeps the budgets, by Newton's method."""
        costs, budgets = self.form.costs, np.maximum(self.form.budgets, _LEAST_BUDGET)
        for _ in range(_MAX_BUDGET_STEPS):
            net = logs - self.multipliers @ costs
            masses = np.exp(np.maximum(net - net.max(), LEAST_EXPONENT))
            masses /= masses.sum()
            excess = (means := costs @ masses) - budgets
            free = (self.multipliers > 0) | (excess > 0)
            if not (np.abs(excess) > _BUDGET_ACCURACY * budgets)[free].any():
                return
            centred = costs[free] - means[free, None]
            step = np.linalg.lstsq((centred * masses) @ centred.T, excess[free])[0]
            rise = max(-(step @ centred).min(), TINY)  # the most in any logarithm
            damped = self.multipliers[free] + step * (np.log1p(rise) / rise)
            self.multipliers = np.zeros(len(free))
            self.multipliers[free] = np.maximum(damped, 0.0)

    def points(self) -> tuple[Centre, Array]:
        return Centre(self.output, self.multipliers), self.masses
