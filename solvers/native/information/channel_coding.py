"""The native methods for capacity: sweeps, and then Newton's method on the inputs in use."""

import numpy as np

from ....core.arrays import TINY, Array, normalise_rows
from ...forms import Centre, ChannelCoding
from ...program import Pair, Points
from ...run import Run, WorkingSet
from ..interior_point import TO_BOUNDARY, PrimalDual, invert, invert_definite, longest_step
from .action_sets import first_actions, next_actions
from .few_inputs import is_tiny, solve_tiny
from .sweeps import InputSweeps

_MANY_INPUTS = 300  # with fewer, Newton's method on them all is as fast as anything
_LEAST_BUDGET = 1e-12
_LEAST_MARGIN = 1e-9
_LEAST_STEP = 1e-10  # steps shrink to nothing if the budgets conflict
_FRESH_SHARE = 0.01  # of the uniform distribution, in a start from a neighbour's prior


def solve_channel_coding(form: ChannelCoding, run: Run) -> Points:
    if is_tiny(form):
        yield solve_tiny(form, run.tol)
    if (n := form.channel.shape[0]) >= _MANY_INPUTS:
        sweeps = InputSweeps(form, run.start and run.start.dual + _FRESH_SHARE / n)
        if sweeps.go_on_while_cheaper(run):
            yield sweeps.points()
        yield from run.work_through(_Inputs(sweeps))
        if not sweeps.can_factorise(n):
            yield from run.follow(sweeps.gaps(), sweeps.points)
            return
    point = _InputPrior(form)
    yield from run.follow(point.gaps(), point.points)


class _Inputs(WorkingSet):
    """The cheapest inputs stay in the set, so that it can meet the budgets."""

    def __init__(self, sweeps: InputSweeps) -> None:
        self.sweeps, self.gap, self.cheapest = sweeps, sweeps.gap, sweeps.form.costs.argmin(axis=1)
        first = first_actions(sweeps.merits, sweeps.shape[1], sweeps.n_in_use)
        self.kept = np.union1d(first, self.cheapest)

    def solve(self, aim: float, run: Run) -> bool:
        form, kept = self.sweeps.form, self.kept
        point = _InputPrior(form.only(kept))
        if not run.reach(point.gaps(), aim):
            return False
        (output, multipliers), prior = point.points()
        # An output that the set does not reach would be infinitely far from the inputs that do.
        self.centre = Centre(output + aim * self.sweeps.output, multipliers)
        self.prior = np.bincount(kept, prior, self.sweeps.shape[0])
        divergences = form.divergences(self.centre.output)
        gains, self.gap = form.gains(self.prior, divergences, multipliers)
        self.gap, self.prices = self.gap + aim, gains - gains[kept].max()
        self.used = kept[prior * len(kept) > point.slacks[: len(kept)]]
        return True

    def points(self) -> Pair:
        return self.centre, self.prior

    def extend(self) -> bool:
        self.kept = np.union1d(next_actions(self.used, self.prices), self.cheapest)
        return bool(self.prices.max() > 0) and self.sweeps.can_factorise(len(self.kept))


class _InputPrior(PrimalDual):
    """Solves the optimality conditions in x, which is the prior and then the budgets' slacks.

    They are gradient + slacks = rows' multipliers, rows x = totals, and x * slacks = mu. The first
    row sums the prior, and a budget's multiplier is the slack of its own slack.
    """

    least_centring = 0.02

    def __init__(self, form: ChannelCoding) -> None:
        self.form, self.size = form, form.channel.shape[0]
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
        self.gradient, self.width = form.gains(prior, divergences, multipliers)

    def points(self) -> tuple[Centre, Array]:
        return Centre(self.output, self.slacks[self.size :]), self.x[: self.size]

    def factorise(self) -> bool:
        root_hessian, ratios = self.form.channel * self.output**-0.5, self.slacks / self.x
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
