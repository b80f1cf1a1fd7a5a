"""The bottleneck by adding the features that gain, which needs no restarts while there is room.

With no limit on features, the objective is convex in the masses given to all possible forecasts.
A state is then the best if no forecast would draw more mass from the rows than it was given. Such
forecasts are sought by local ascents, so finding none is strong evidence but no proof.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import TINY, Array, normalise_rows
from ...core.divergences import quiet
from ...core.settings import DEFAULT_TOL
from ...solvers.search.seeding import draw_rows
from .bottleneck_iteration import HUGE, Iterate, Iteration, softmax

_FEWEST_SEEDS, _CHEAP_CELLS = 16, 100_000
_STEPS_BETWEEN_THINNING, _MOST_ROUNDS = 4, 40
_ALIKE, _SAME = 0.9, 0.999  # overlaps between the rows that two forecasts draw
_MOST_NOISE = 1e-8  # in nats, for gains to be seen
_NUDGE, _PARTING = 1e-4, 0.2  # relative changes in a forecast, to test it and to split it
_MOST_GROWTH = 1e-2  # of a forecast that is left out; it bounds the objective's excess, in nats
_STILL = 1e-6  # an ascent ends when no probability moves by more
_TRIAL_MASSES = 0.25 ** np.arange(1, 16)


class _Effort(NamedTuple):
    """How far states converge, the least gain in nats that earns a feature, and the search."""

    tol: float
    least_gain: float
    ascent_steps: int


_ROUGH, _FINE = _Effort(1e-3, 1e-8, 12), _Effort(DEFAULT_TOL, 1e-13, 24)


def grow(problem: Iteration, beta: float, rng: np.random.Generator) -> tuple[Iterate, bool]:
    """A fixed point reached from one feature, and whether no further feature seems to gain."""
    best, is_complete = Iterate(problem.prior[None], np.inf, False), False
    # The best state needs no more features than rows, though one on the way to it may.
    most = problem.k if problem.k < len(problem.mass) else 2 * problem.k
    for effort in _ROUGH, _FINE._replace(tol=problem.tol):
        best = problem.settle(best.state, beta, effort.tol)
        for _ in problem.in_time(range(_MOST_ROUNDS)):
            prices = _Prices(problem, best.state, beta)
            state = np.vstack([best.state, prices.gainful(effort, rng)])
            if len(state) == len(best.state) and effort is not _ROUGH:
                state = prices.with_the_unstable_split(effort, rng)
            # A very light row can draw every ascent to itself, and so hide features that gain.
            is_calm = prices.fastest_growth < _MOST_GROWTH
            if len(state) == len(best.state):
                is_complete = is_calm
                break
            if len(state := state[:most]) == len(best.state):
                return best, False
            trial = problem.settle(state / state.sum(), beta, effort.tol)
            if len(trial.state) > problem.k:
                is_complete = False
                break
            gain = (best.score - trial.score - problem.noise(beta)) * (1 + beta)
            best = trial if gain > 0 else best
            is_complete = is_calm and gain < problem.tol
            if is_complete or gain <= 0:
                break
    can_tell = (
        not problem.deadline.passed
        and problem.noise(beta) * (1 + beta) < _MOST_NOISE
        and problem.losses(best.state).min(axis=0).max() < HUGE
    )
    return best, is_complete and can_tell


class _Prices:
    """What any forecast would draw from the rows, if it joined a state with a little mass."""

    def __init__(self, problem: Iteration, state: Array, beta: float) -> None:
        self.problem, self.state, self.beta = problem, state, beta
        self.encoder, self.least, log_totals = problem.weigh(state, beta)
        self.offsets = np.log(problem.mass) - log_totals
        self.fastest_growth = 0.0

    def draw(self, forecasts: Array) -> tuple[Array, Array]:
        """Each row's share `[z, x]` in what each draws, and the log of the growth in its mass."""
        with quiet():
            exponents = self.beta * (self.least - self.problem.losses(forecasts))
        return softmax(self.offsets + exponents.clip(-HUGE, HUGE), axis=1)

    def gainful(self, effort: _Effort, rng: np.random.Generator) -> Array:
        """Unlike features `[z, y]` that would gain, if any are found, the best first."""
        problem, n = self.problem, len(self.least)
        count = min(max(2 * problem.k, _FEWEST_SEEDS, _CHEAP_CELLS // n), n)
        rows = draw_rows(problem.mass * np.minimum(self.least - problem.own, HUGE), count, rng)
        own, served = problem.posteriors.T[rows], self.encoder.T[rows] @ normalise_rows(self.state)
        least_gain = effort.least_gain + problem.noise(self.beta) * (1 + self.beta)
        for seeds in own, own + problem.smoothing * problem.prior, own + 2 * served:
            shares, growths = self.ascend(seeds, effort.ascent_steps)
            self.fastest_growth = float(growths.max(initial=self.fastest_growth))
            shares, growths = shares[growths > 0], growths[growths > 0]
            masses, gains = self.best_masses(shares, growths)
            if kept := [z for z in _unlike(shares, gains, _ALIKE) if gains[z] > least_gain]:
                break
        return np.asarray(masses[kept, None] * (shares[kept] @ problem.posteriors.T))

    def with_the_unstable_split(self, effort: _Effort, rng: np.random.Generator) -> Array:
        """The state, with two halves for each feature that is a saddle of the growth.

        Just past a critical beta, ascents are too slow to show that. Power iteration does.
        """
        posteriors, state = self.problem.posteriors.T, self.state
        centres = normalise_rows(state)
        images, scale = self.draw(centres)[0] @ posteriors, np.maximum(centres, TINY)
        ways = (self.encoder * rng.normal(size=self.encoder.shape)) @ self.problem.rows
        stretches = np.zeros(len(state))
        for _ in self.problem.in_time(range(effort.ascent_steps)):
            ways -= centres * ways.sum(axis=1, keepdims=True)
            ways /= np.maximum(np.abs(ways / scale).max(axis=1, keepdims=True), TINY)
            moved = (self.draw(centres + _NUDGE * ways)[0] @ posteriors - images) / _NUDGE
            sizes = np.maximum((ways**2 / scale).sum(axis=1), TINY)
            ways, stretches = moved * (centres > TINY), (moved * ways / scale).sum(axis=1) / sizes
        unstable = stretches > 1
        parts = _PARTING * (ways / scale)[unstable].clip(-1, 1)
        halves = [state[unstable] * (1 + sign * parts) / 2 for sign in (1, -1)]
        return np.vstack([state[~unstable], *halves])

    def ascend(self, forecasts: Array, n_steps: int) -> tuple[Array, Array]:
        """Move each forecast to the mean of what it draws, which raises its growth."""
        shares, growths = self.draw(forecasts)
        for step in self.problem.in_time(range(1, n_steps)):
            if step % _STEPS_BETWEEN_THINNING == 0:
                shares = shares[_unlike(shares, growths, _SAME)]
            forecasts, before = shares @ self.problem.posteriors.T, forecasts
            if forecasts.shape == before.shape and np.abs(forecasts - before).max() < _STILL:
                break
            shares, growths = self.draw(forecasts)
        return shares, growths

    def best_masses(self, shares: Array, growths: Array) -> tuple[Array, Array]:
        """Roughly the best mass for each forecast if it alone joined, and what that gains."""
        mass = self.problem.mass
        with quiet():
            excess = np.minimum(shares / mass * np.exp(growths.clip(max=100))[:, None], HUGE) - 1
        gains = np.array([np.log1p(trial * excess) @ mass for trial in _TRIAL_MASSES])
        return _TRIAL_MASSES[gains.argmax(axis=0)], gains.max(axis=0)


def _unlike(shares: Array, merits: Array, most_overlap: float) -> list[int]:
    """The forecasts by falling merit, without those that overlap one already taken."""
    roots = np.sqrt(shares)
    overlapping, kept = roots @ roots.T > most_overlap, []
    covered = np.zeros(len(shares), dtype=bool)
    for z in np.argsort(-merits).tolist():
        if not covered[z]:
            kept.append(z)
            covered |= overlapping[z]
    return kept
