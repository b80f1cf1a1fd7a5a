"""The barrier method for rate-distortion, which is slower and surer than the predictor-corrector.

It also serves when the distribution q of the actions is given. The dual then has no constraint
for an action: it maximises p.alpha - q.h less the limits' charges, which is smooth.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ....core.arrays import Array
from ...run import Run
from .source_iterations import DAMPING, MAX_STEPS, State
from .source_newton import MOST_GROWTH, Constraints, Dual, Iterate, Newton

_ARMIJO = 1e-4
_LENGTHS = 0.4 ** np.arange(40)
_LEAST_DAMPING, _MOST_DAMPING = 1e-6, 10.0
_OUTPUT_BAND, _LIMIT_BAND = 1e4, 30.0  # how far multipliers may stray from the central path
_MULTIPLIER_REACH = 10.0
_UNBOUNDED = 1e13  # a charge for the limits that shows that they conflict


def barrier_method(dual: Dual, state: State, run: Run) -> Iterator[State]:
    """Follow the central path through feasible points, with a line search on the barrier."""
    path = _Path(dual, state) if dual.form.output is None else _GivenOutput(dual, state)
    damping = DAMPING
    for _ in range(MAX_STEPS):
        newton = Newton(dual, path.point, path.at, damping)
        step, decrement = path.ascent(newton)
        gap = path.mu * path.n_pairs + dual.room @ path.point.multipliers
        if decrement < 3 * path.mu * path.n_pairs:  # centred
            if gap > 0.05 * run.tol:
                path.weigh(path.mu / 10)
            else:  # making up for even a little room may be costly
                dual.loosen(np.zeros_like(dual.room))
            step, decrement = path.ascent(newton)
        length = path.search(newton, step, decrement)
        conflicting = run.upper == np.inf and not path.point.multipliers @ dual.limits < _UNBOUNDED
        if not length or conflicting:
            return
        damping = np.clip(damping * (3 if length < 1 else 0.3), _LEAST_DAMPING, _MOST_DAMPING)
        yield path.point, path.at


class _Path:
    """A feasible point of the dual, near the central one of the barrier's weight `mu`."""

    def __init__(self, dual: Dual, state: State) -> None:
        self.dual, (self.point, self.at), self.n_pairs = dual, state, dual.n_pairs
        self.reach = _MULTIPLIER_REACH * self.point.multipliers
        self.weigh(self.point.gap / dual.n_pairs)

    def weigh(self, mu: float) -> None:
        # A central multiplier is mu over its limit's slack, and so without bound if the limits
        # leave no room. Loosening them in step with mu keeps it within reach, if that will do.
        self.mu = mu
        self.dual.loosen(mu / self.reach)

    def _charges(self, multipliers: Array) -> float:
        return float(self.dual.limits @ multipliers - self.mu * np.log(multipliers).sum())

    def _barrier(self, point: Iterate, at: Constraints) -> float:
        value = self.dual.prior @ point.potentials + self.mu * np.log(point.slacks).sum()
        return float(value) - self._charges(point.multipliers)

    def _rise(self, newton: Newton, step: Iterate) -> float:
        """The derivative along a step of the barrier's terms for the actions."""
        return self.mu * float((step.slacks / self.point.slacks).sum())

    def ascent(self, newton: Newton) -> tuple[Iterate, float]:
        """The step to the central point, and the barrier's derivative along it."""
        dual, step = self.dual, newton.step(self.mu, self.mu)
        charges = (dual.limits - self.mu / self.point.multipliers) @ step.multipliers
        return step, float(dual.prior @ step.potentials - charges) + self._rise(newton, step)

    def _settle(self, trial: Iterate, at: Constraints, primal: Iterate) -> State:
        """Make a trial point feasible, with an output that is near the central one."""
        central, at = self.dual.centre(trial.potentials, trial.multipliers, at, self.mu)
        output = _within(primal.output, central.output, _OUTPUT_BAND)
        return central._replace(output=output / output.sum()), at

    def search(self, newton: Newton, step: Iterate, decrement: float) -> float:
        """Move along a step as far as Armijo's rule allows. Gives the share of it, or else 0."""
        point, growth = self.point, step.multipliers / self.point.multipliers
        longest = 1 / np.maximum(-growth / 0.9, growth / MOST_GROWTH).max(initial=1.0)
        noise = 1e-14 * (np.abs(point.potentials) @ self.dual.prior + min(self.at.tau, 1.0))
        before = self._barrier(point, self.at) - noise
        primal = point.plus(step, 0.0, min(1.0, 0.99 * point.longest_primal_step(step)))
        for share, guard in product(_LENGTHS, (True, False)):
            trial, at = self._settle(*newton.move(step, share * longest, 0.0, guard=guard), primal)
            if self._barrier(trial, at) >= before + _ARMIJO * share * longest * decrement:
                slacks = _within(primal.limit_slacks, self.mu / trial.multipliers, _LIMIT_BAND)
                self.point, self.at = trial._replace(limit_slacks=slacks), at
                return float(share)
        return 0.0


class _GivenOutput(_Path):
    """With infinite slacks, the steps leave the output as it is."""

    def __init__(self, dual: Dual, state: State) -> None:
        super().__init__(dual, state)
        assert dual.form.output is not None
        self.n_pairs = len(dual.limited)
        self.weigh(0.1 * min(self.at.tau, 1.0))
        self.point = self.point._replace(
            slacks=np.full(len(dual.form.output), np.inf),
            output=dual.form.output,
            limit_slacks=self.mu / self.point.multipliers,
        )

    def _barrier(self, point: Iterate, at: Constraints) -> float:
        value = self.dual.prior @ point.potentials - point.output @ at.values
        return float(value) - self._charges(point.multipliers)

    def _rise(self, newton: Newton, step: Iterate) -> float:
        changes = step.potentials @ self.at.prices.posteriors + step.multipliers @ newton.jacobian
        return -float(self.point.output @ changes)

    def _settle(self, trial: Iterate, at: Constraints, primal: Iterate) -> State:
        return trial._replace(slacks=self.point.slacks, output=self.point.output), at


def _within(values: Array, central: Array, band: float) -> Array:
    return np.asarray(np.clip(values, central / band, central * band))
