"""The native solve for rate-distortion with a smooth f: the fast method, and then the sure one."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from ....core.arrays import Array, normalise_rows
from ....core.divergences import MUTUAL
from ...forms import RATE, SourceCoding
from ...pricing import price
from ...program import Pair, Points
from ...run import Run, WorkingSet
from ..interior_point import PrimalDual
from .action_sets import first_actions, next_actions
from .dual_step import Constraints, Dual, Iterate, Newton
from .joint_sets import solve_joint
from .mixture import solve_mixture

State: TypeAlias = tuple[Iterate, Constraints]

_FEW_COSTS = 12
_MANY_ACTIONS = 500  # with fewer, pricing them all in each round costs what a working set saves
_CROWDED = 0.9  # the share of a working set in use that shows that all actions are needed
_OVERLAP = 5  # how many times over a working set's posteriors must be able to cover the prior
_PROGRESS, _PATIENCE = 0.7, 5  # stop after this many steps that shrink no error by this factor
_UNSETTLED_CHANGE, _SETTLING_STEPS = 0.3, 25  # in the logarithm of a free multiplier
_LEAST_LIMIT, _LEAST_CHARGE = 1e-18, 0.01  # the second is a limit times its first multiplier
_CHARGE_SHARE = 0.01  # of the limits' charges, which the first gap is at least
_TO_BOUNDARY = 0.98
_WARM_SHARE = 0.03  # of the gap at a given point, from which the central path is taken up


def solve_source_coding(form: SourceCoding, run: Run) -> Points:
    """Newton's method on the dual takes half the steps of the method on the joint, and can start
    from a neighbour. But at extreme slopes and priors it meets the poles and exponentials of g*,
    and it takes only a few limits, no equalities and no side information.
    """
    goal = form.goal
    if form.side is None and form.costs.size <= _FEW_COSTS and not goal.exact.any():
        if form.output is not None:
            given = _GivenOutput(Dual(form), run)
            yield from run.follow(given.gaps(), given.points)
        else:
            if form.f == MUTUAL and not len(goal.limited) and run.start is None:
                yield from solve_mixture(form, run)
            yield from _solve_dual(Dual(form), run)
    yield from solve_joint(form, run)


def _solve_dual(dual: Dual, run: Run) -> Points:
    m, n = dual.form.costs.shape
    if (start := run.start) is not None:
        # Actions far from being used at the neighbouring slopes are almost surely unused here.
        kept = np.flatnonzero(start.primal > run.tol / n)
        near = Iterate(start.dual.potentials, np.zeros(0), np.zeros(0), start.primal, np.zeros(0))
        yield from run.work_through(_Actions(dual, kept, start.gap, near))
    cold = _cold_start(dual)
    if n >= _MANY_ACTIONS:
        kept = first_actions(cold[1].values, m)
        # A posterior at a relative entropy I from the prior covers about exp(-I) of it.
        entropies = MUTUAL.between(cold[1].prices.posteriors[:, :: n // len(kept)].T, dual.prior)
        if _OVERLAP * np.exp(entropies.mean()) < len(kept):
            yield from run.work_through(_Actions(dual, kept, cold[0].gap))
    method = _DualMethod(dual, cold, run)
    yield from run.follow(method.gaps(), method.points)


class _Actions(WorkingSet):
    """`point` has an output for every action. Without one, the first round starts cold."""

    def __init__(self, whole: Dual, kept: Array, gap: float, point: Iterate | None = None) -> None:
        self.whole, self.kept, self.gap, self.point = whole, kept, gap, point
        self.priced: Constraints | None = None

    def solve(self, aim: float, run: Run) -> bool:
        kept, n, before = self.kept, self.whole.form.costs.shape[1], self.priced
        part, shifts = Dual(self.whole.form.only(kept)), before and before.prices.shifts
        if self.point is None:
            state = _cold_start(part)
        else:
            near = self.point._replace(output=self.point.output[kept])
            state = _warm_start(part, near, self.gap, None if shifts is None else shifts[kept])
        # A neighbour's set is likely to be the last one.
        is_last = len(kept) == n or (before is None and run.start is not None)
        method, aim = _DualMethod(part, state, run), max(0.0 if is_last else aim, run.tol / 2)
        if not run.reach(method.gaps(), aim):
            return False
        point, self.priced = method.point, method.at
        if len(kept) < n:
            self.priced = self.whole.evaluate(point.potentials, point.multipliers, shifts, aim)
        self.point = point._replace(output=np.bincount(kept, point.output, n))
        self.gap = point.gap + max(float(self.priced.values.max()), 0.0)
        self.used = kept[point.output * len(kept) > point.slacks]
        is_crowded = _CROWDED * len(kept) < len(self.used) < len(part.prior)
        return self.gap < run.tol or run.deadline.passed or not is_crowded or bool(run.start)

    def points(self) -> Pair:
        assert self.point is not None and self.priced is not None
        return self.whole.points(self.point, self.priced)

    def extend(self) -> bool:
        assert self.priced is not None
        before, self.kept = self.kept, next_actions(self.used, self.priced.values)
        return len(before) < len(self.priced.values) and self.priced.values.max() > 0


def _cold_start(dual: Dual) -> State:
    """Scale the columns and then the rows once, as if all actions were equally likely."""
    form, limits = dual.form, np.maximum(dual.limits, _LEAST_LIMIT)
    # Rough fits of the optimal multiplier of a limit on a cost, and of one on the rate.
    free = np.maximum(2 / limits**0.4, _LEAST_CHARGE / limits)
    if RATE in dual.limited:
        free[0] = 0.5 / min(np.sqrt(limits[0]), 1.0) / (1 + min(limits[0], 10) ** 2)
    multipliers = form.goal.multipliers(free)
    tau, slopes = multipliers[RATE], multipliers[1:] / multipliers[RATE]
    scores = form.scores(np.zeros(len(dual.prior)), slopes)
    uniform = normalise_rows(np.ones(scores.shape[1]))
    shifts = price(dual.f, scores, dual.prior, precision=1e-2).shifts
    potentials = tau * price(dual.f, (scores + shifts).T, uniform, precision=1e-2).shifts
    size = max(tau * min(max(slopes.sum(), 1e-6), 1.0), _CHARGE_SHARE * free @ dual.limits)
    mu = 0.3 * float(size) / dual.n_pairs
    point, at = dual.centre(potentials, free, dual.evaluate(potentials, free, shifts, mu), mu)
    return point._replace(output=(point.output + uniform) / 2), at


def _warm_start(dual: Dual, near: Iterate, gap: float, shifts: Array | None) -> State:
    """Start from a point that is about `gap` from optimal."""
    gap, free = gap * _WARM_SHARE, near.multipliers
    at, mu = dual.evaluate(near.potentials, free, shifts, gap), gap / dual.n_pairs
    # The old output knows which actions matter, so the slacks are fitted to it.
    slacks = np.maximum(-at.values, mu / np.maximum(near.output, 0.1 / dual.n_pairs))
    output = np.maximum(near.output, mu / slacks)
    return Iterate(near.potentials, free, slacks, output, mu / free), at


class _DualMethod(PrimalDual):
    """The predictor-corrector, through infeasible points, for as long as it gains."""

    max_iterations = 300
    least_centring = 1e-3

    def __init__(self, dual: Dual, state: State, run: Run) -> None:
        self.dual, (self.point, self.at), self.run = dual, state, run
        self.least_errors, self.idle_steps, self.n_steps = np.full(2, np.inf), 0, 0

    def points(self) -> Pair:
        return self.dual.points(self.point, self.at)

    def factorise(self) -> bool:
        point, at = self.point, self.at
        self.newton = Newton(self.dual, point, at)
        row_error = float(self.newton.row_errors.sum())
        infeasibility = float(point.output @ np.abs(at.values + point.slacks))
        self.residual = point.gap + infeasibility + at.tau * row_error * row_error
        # Rarely used actions settle last, so a fall in their violation counts as progress too.
        violation = max(at.values.max(), 0.0) if self.residual < self.run.tol else np.inf
        errors = np.array([self.residual + min(at.tau, 1.0) * row_error / 100, violation])
        progress = errors < _PROGRESS * self.least_errors
        self.least_errors[progress] = errors[progress]
        self.idle_steps = 0 if progress.any() else self.idle_steps + 1
        return self.idle_steps <= _PATIENCE and bool(np.isfinite(errors[0]))

    def predict(self) -> tuple[float, float]:
        point = self.point
        self.affine = step = self.newton.step(0.0, 0.0)
        lengths = min(point.longest_dual_step(step), 1.0), min(point.longest_primal_step(step), 1.0)
        self.affine_length = min(lengths)
        return point.gap, point.plus(step, *lengths).gap

    def correct(self, gap: float, centring: float) -> bool:
        point, affine = self.point, self.affine
        # The gap must not outrun the infeasibility.
        centring = max(centring, 0.1 * min(self.residual / gap - 1, 1.0))
        target = max(centring * gap, 0.1 * self.run.tol)
        mu = target / self.dual.n_pairs
        step = self.newton.step(
            mu - self.affine_length * affine.output * affine.slacks,
            mu - self.affine_length * affine.limit_slacks * affine.multipliers,
        )
        longest = min(point.longest_dual_step(step), point.longest_primal_step(step))
        length = min(1.0, max(_TO_BOUNDARY, 1 - centring) * longest)
        moved, self.at = self.newton.move(step, length, target)
        self.point = moved._replace(slacks=np.maximum(moved.slacks, -self.at.values))
        self.n_steps += 1
        self.width = self.point.gap + max(float(self.at.values.max()), 0.0)
        if self.run.start is None:  # a curve's points may fall anywhere
            # Row errors hardly widen the bracket, but they shift the distortion that is reached.
            row_error = float(self.dual.row_errors(self.point, self.at).sum())
            self.width = max(self.width, (row_error / 10) ** (4 / 3))
        changes = np.abs(np.log(moved.multipliers / point.multipliers))
        if (changes > _UNSETTLED_CHANGE).any() and self.n_steps <= _SETTLING_STEPS:
            self.least_errors[:] = np.inf  # errors mean little until the slopes find their scale
        return True


class _GivenOutput:
    """With the output given, the dual has no constraint for an action, and Newton's method on it
    needs a barrier for the limits alone. Infinite slacks make the steps leave the output as it is.
    """

    def __init__(self, dual: Dual, run: Run) -> None:
        self.dual, self.run, (point, self.at) = dual, run, _cold_start(dual)
        assert dual.form.output is not None
        self.slacks, self.output = np.full(len(point.output), np.inf), dual.form.output
        self.point = point._replace(limit_slacks=0.1 * min(self.at.tau, 1.0) / point.multipliers)

    def points(self) -> Pair:
        return self.dual.points(self.point._replace(output=self.output), self.at)

    def gaps(self) -> Iterator[float]:
        least, idle, width = np.inf, 0, 1.0
        while idle <= _PATIENCE:
            point = self.point._replace(slacks=self.slacks, output=self.output)
            newton = Newton(self.dual, point, self.at)
            gap = float(point.limit_slacks @ point.multipliers)
            target = max(0.1 * min(gap, width**2), min(0.01 * width, gap), self.run.tol / 100)
            step = newton.step(0.0, target / max(len(point.multipliers), 1))
            step = step._replace(slacks=np.zeros(len(self.output)), output=0 * self.output)
            longest = min(point.longest_dual_step(step), point.longest_primal_step(step))
            self.point, self.at = newton.move(step, min(1.0, _TO_BOUNDARY * longest), width / 100)
            row_error = float(self.dual.row_errors(self.point, self.at).sum())
            width = float(self.point.limit_slacks @ self.point.multipliers) + row_error ** (4 / 3)
            least, idle = (width, 0) if width < _PROGRESS * least else (least, idle + 1)
            yield width
