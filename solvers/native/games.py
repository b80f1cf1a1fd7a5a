"""The native methods for minimax risk. Both reduce each step to one system in the prior.

At the optimum, risks + slacks is the same for every label, and prior * slacks is 0. Steps are
found as relative changes of the prior, which keeps the system well scaled as masses vanish.
"""

from collections.abc import Iterable

import numpy as np

from ...core.arrays import EPS, TINY, Array, above_the_kept, evenly_spaced, normalise_rows
from ...core.limits import check_size
from ..forms import FiniteGame, SmoothGame
from ..program import Pair, Points
from ..run import Run, WorkingSet
from .interior_point import (
    Inverse,
    PrimalDual,
    invert_definite,
    invert_stacked,
    invert_tall,
    longest_step,
)

_TO_BOUNDARY = 0.99
_BLOCK_CELLS = 1 << 20
_CENTRING_ROUNDS = 4
_TIE = 1e-4  # a regret below this share of the costs in question may be a tie
_LEAST_STEP = 1e-10
_PATIENCE = 20  # steps that do not narrow the bracket, as at a corner of the Bayes risk
_ROUNDING = 16 * EPS
_MOST_STACKED = 600  # labels for which the most accurate factorisation is cheap
_LEAST_BATCH = 64  # labels that join the working set at once
_ROUND_GAIN = 1e-5  # by which one working set may narrow the bracket
_OVERSTATEMENT = 10  # by which the gap usually exceeds the width for the prior's Bayes rule
_LEAST_BATCHES = 8  # with fewer labels than this many batches, all are taken from the start


def solve_finite_game(form: FiniteGame, run: Run) -> Points:
    batch = max(form.allowed.size, _LEAST_BATCH)
    if len(form.costs) > _LEAST_BATCHES * batch:
        return run.work_through(_Labels(form, batch))
    point = _RuleAndPrior(form, run)
    gaps = (point.gap / _OVERSTATEMENT for _ in point.gaps())
    return run.follow(gaps, lambda: (_better_rule(form, point), point.prior))


def _better_rule(form: FiniteGame, point: "_RuleAndPrior") -> Array:
    return min(point.bayes_rule(), point.rule, key=lambda rule: form.risks(rule).max())


class _Labels(WorkingSet):
    """A least favourable prior needs no more labels than the rule has cells, and a crowd of nearly
    equal ones would keep the steps short. So a round adds only some whose risk is higher.
    """

    gap = 0.0  # the certificate costs no more than pricing, so it judges every round

    def __init__(self, form: FiniteGame, batch: int) -> None:
        self.form, self.batch = form, batch
        self.kept = evenly_spaced(np.arange(len(form.costs)), batch)

    def solve(self, aim: float, run: Run) -> bool:
        form, kept = self.form, self.kept
        self.point = _RuleAndPrior(
            FiniteGame(form.likelihoods[kept], form.costs[kept], form.allowed), run
        )
        # Steps beyond what is needed do harm: at tiny gaps, rounding spoils the rule's risks.
        needed, rough = _OVERSTATEMENT * aim, _ROUND_GAIN * min(run.width, 1.0)
        self.is_rough = rough > needed
        run.reach((self.point.gap for _ in self.point.gaps()), max(needed, rough))
        return True

    def points(self) -> Pair:
        prior = np.bincount(self.kept, self.point.prior, len(self.form.costs))
        return _better_rule(self.form, self.point), prior

    def extend(self) -> bool:
        higher = above_the_kept(self.form.risks(self.point.rule), self.kept, self.batch)
        self.kept = np.union1d(self.kept, higher)
        return bool(len(higher)) or self.is_rough


def solve_smooth_game(form: SmoothGame, run: Run) -> Points:
    point = _Prior(form, run)
    return run.follow(point.gaps(), lambda: (form.bayes_rule(point.best), point.best))


def _invert_roots(diagonal: Array, roots: Iterable[Array], width: int) -> Inverse:
    """A solver for diag(diagonal) + the sum of root root', whose roots have this width in all."""
    m = len(diagonal)
    if m > 2 * width:
        check_size("The Newton system", m, width)
        invert = invert_stacked if m <= _MOST_STACKED else invert_tall
        return invert(diagonal, np.hstack([*roots]))
    check_size("The Newton system", m, m)
    matrix = np.zeros((m, m))
    for root in roots:
        matrix += root @ root.T
    return invert_definite(matrix, diagonal + matrix.diagonal())


def _on_simplex(solve: Inverse, prior: Array) -> Inverse:
    """From each label's pull to the change in the prior, whose sum stays at 1."""
    normal = solve(prior)

    def change(pulls: Array) -> Array:
        relative = solve(prior * (pulls - prior @ pulls))
        return np.asarray(prior * (relative - normal * (prior @ relative) / (prior @ normal)))

    return change


class _RuleAndPrior(PrimalDual):
    """The linear program of a cost matrix.

    `regrets[x, a]` is the dual slack of `rule[x, a]`. Where a is not allowed, both are 0.
    """

    def __init__(self, form: FiniteGame, run: Run) -> None:
        self.form, self.run = form, run
        m, allowed = len(form.costs), form.allowed
        self.prior, self.outputs = np.full(m, 1 / m), np.arange(len(allowed))
        # Start on the central path of the uniform prior's own problem, near its Bayes rule.
        expected = form.expected(self.prior, np.inf)
        above = expected - expected.min(axis=1, keepdims=True)
        reach = np.abs(form.risks(normalise_rows(1.0 * (above == 0)))).max()
        product = (min(reach, 1.0) + run.tol) / np.count_nonzero(allowed)
        least = np.full((len(allowed), 1), product)
        for _ in range(_CENTRING_ROUNDS):
            least *= (product / (above + least)).sum(axis=1, keepdims=True)
        self.rule = normalise_rows(product / (above + least))
        self.regrets = np.where(allowed, above + least, 0.0)
        risks = form.risks(self.rule)
        self.slacks = risks.max() - risks + np.ptp(risks) / 10 + m * product

    @property
    def gap(self) -> float:
        return float(np.vdot(self.rule, self.regrets) + self.prior @ self.slacks)

    def bayes_rule(self) -> Array:
        """The rule without the actions that the prior rules out, however rare their output."""
        form = self.form
        expected = form.expected(self.prior, np.inf)
        best = expected.argmin(axis=1)
        sizes = (form.likelihoods.T * self.prior) @ np.abs(form.costs)
        ties = expected[self.outputs, best, None] + _TIE * (sizes + sizes[self.outputs, best, None])
        return np.asarray(self.rule * (expected <= ties))

    def _roots(self) -> Iterable[Array]:
        """For each output, the costs about their mean under `weights`, times its likelihoods."""
        form = self.form
        step = 1 + _BLOCK_CELLS // form.costs.size
        for first in range(0, len(self.rule), step):
            if self.run.deadline.passed and first:
                return
            part = slice(first, first + step)
            root = form.costs[:, None] - (form.costs @ self.shares[part].T)[..., None]
            root *= (self.prior[:, None] * form.likelihoods[:, part])[..., None]
            root *= np.sqrt(self.weights[part])
            yield root.reshape(len(root), -1)

    def factorise(self) -> bool:
        if self.gap < 1e-4 * self.run.tol:
            return False
        form, prior = self.form, self.prior
        self.divisors = np.where(form.allowed, self.rule, 1.0)
        self.weights = self.rule / np.where(form.allowed, self.regrets, 1.0)
        self.shares, self.heaviest = normalise_rows(self.weights), self.weights.argmax(axis=1)
        self.drift = self._from_heaviest(form.expected(prior) - self.regrets)
        self.levels = form.risks(self.rule) + self.slacks
        solve = _invert_roots(prior * self.slacks, self._roots(), self.rule.size)
        self.solve = _on_simplex(solve, prior)
        return not self.run.deadline.passed

    def _from_heaviest(self, table: Array) -> Array:
        """Less each row's entry of most weight, whose rounding that weight would magnify."""
        return np.asarray(table - table[self.outputs, self.heaviest, None])

    def _centred(self, table: Array) -> Array:
        table = self._from_heaviest(table)
        return np.asarray(table - (table * self.shares).sum(axis=1, keepdims=True))

    def _direction(self, cells: Array | float, labels: Array | float, rounds: int) -> list[Array]:
        """The changes in rule, slacks, regrets and prior that aim at these products.

        The weights magnify the rounding of the prior's change, and a second round takes that out.
        """
        form, d_prior = self.form, np.zeros(len(self.prior))
        to_regrets, d_slacks = (
            cells / self.divisors - self.regrets,
            labels / self.prior - self.slacks,
        )
        push = self._centred(to_regrets - self.drift)
        for _ in range(rounds):
            change = self.solve(form.risks(self.weights * push) + d_slacks + self.levels)
            push -= self._centred(form.expected(change))
            d_slacks -= self.slacks * change / self.prior
            d_prior += change
        return [self.weights * push, d_slacks, (to_regrets - push) * form.allowed, d_prior]

    def _lengths(self, d_rule: Array, d_slacks: Array, d_regrets: Array, d_prior: Array) -> Array:
        primal = longest_step((self.divisors, d_rule), (self.slacks, d_slacks))
        dual = longest_step((np.maximum(self.regrets, TINY), d_regrets), (self.prior, d_prior))
        return np.asarray(np.minimum(_TO_BOUNDARY * np.array([primal, dual]), 1.0))

    def predict(self) -> tuple[float, float]:
        d_rule, d_slacks, d_regrets, d_prior = step = self._direction(0.0, 0.0, rounds=1)
        primal, dual = self._lengths(*step)
        length = min(primal, dual)
        self.second_order = length * d_rule * d_regrets, length * d_slacks * d_prior
        cells = np.vdot(self.rule + primal * d_rule, self.regrets + dual * d_regrets)
        labels = (self.slacks + primal * d_slacks) @ (self.prior + dual * d_prior)
        return self.gap, float(cells + labels)

    def correct(self, gap: float, centring: float) -> bool:
        product = centring * gap / (np.count_nonzero(self.form.allowed) + len(self.prior))
        step = self._direction(
            product - self.second_order[0], product - self.second_order[1], rounds=2
        )
        primal, dual = self._lengths(*step)
        if not (max(primal, dual) > _LEAST_STEP and all(np.isfinite(d).all() for d in step)):
            return False
        d_rule, d_slacks, d_regrets, d_prior = step
        self.rule = normalise_rows(self.rule + primal * d_rule)
        self.prior = normalise_rows(self.prior + dual * d_prior)
        self.slacks = self.slacks + primal * d_slacks
        self.regrets = self.regrets + dual * d_regrets
        return True


class _Prior(PrimalDual):
    """Maximises a smooth Bayes risk. Each step must raise it, with its logarithmic barrier."""

    least_centring = 0.02

    def __init__(self, form: SmoothGame, run: Run) -> None:
        self.form, self.run = form, run
        self.prior = np.full(form.n_labels, 1 / form.n_labels)
        self.risks = form.risks(self.prior)
        self.slacks = self.risks.max() - self.risks + np.ptp(self.risks) / 10 + run.tol
        self.narrowest, self.best, self.idle_steps = np.inf, self.prior, 0
        self._measure()

    def _measure(self) -> None:
        self.width = float(self.risks.max() - self.prior @ self.risks)
        if self.width < self.narrowest:
            self.narrowest, self.best, self.idle_steps = self.width, self.prior, 0
        else:
            self.idle_steps += 1

    def factorise(self) -> bool:
        diagonal, curvature = self.prior * self.slacks, self.form.curvature(self.prior)
        if self.form.factored:
            solve = _invert_roots(diagonal, [curvature], curvature.shape[1])
        else:
            solve = invert_definite(curvature, diagonal + np.maximum(curvature.diagonal(), 0.0))
        self.solve = _on_simplex(solve, self.prior)
        return self.width > self.run.tol / 100 and self.idle_steps <= _PATIENCE

    def _direction(self, product: float) -> tuple[Array, Array]:
        d_prior = self.solve(self.risks + product / self.prior)
        return d_prior, (product - self.slacks * d_prior) / self.prior - self.slacks

    def predict(self) -> tuple[float, float]:
        d_prior, d_slacks = self._direction(0.0)
        length = min(longest_step((self.prior, d_prior), (self.slacks, d_slacks)), 1.0)
        affine_gap = (self.prior + length * d_prior) @ (self.slacks + length * d_slacks)
        return float(self.prior @ self.slacks), float(affine_gap)

    def correct(self, gap: float, centring: float) -> bool:
        # The gap must not outrun the error in the nonlinear equations.
        target = max(centring * gap, min(self.least_centring * self.width, gap), self.run.tol / 10)
        product = target / len(self.prior)
        d_prior, d_slacks = self._direction(product)
        length = min(_TO_BOUNDARY * longest_step((self.prior, d_prior)), 1.0)
        noise = self.form.rounding + _ROUNDING * (self.prior @ np.abs(self.risks))
        while length > _LEAST_STEP:
            prior = normalise_rows(self.prior + length * d_prior)
            risks = self.form.risks(prior)
            gain = prior @ risks - self.prior @ self.risks
            if gain + product * np.log(prior / self.prior).sum() >= -noise:
                reach = min(_TO_BOUNDARY * longest_step((self.slacks, d_slacks)), 1.0)
                self.prior, self.risks, self.slacks = prior, risks, self.slacks + reach * d_slacks
                self._measure()
                return True
            length /= 2
        return False
