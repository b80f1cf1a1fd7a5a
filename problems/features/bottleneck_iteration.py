"""The alternating iteration of Theorem 16, accelerated, with merging and splitting of features.

The state is the joint of features and labels, `[z, y]`. One step builds the best encoder for its
masses and posteriors, and then the joint that this encoder gives.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import EPS, Array, expected_costs, normalise_rows, sum_by_group
from ...core.divergences import quiet
from ...core.losses import TINIEST, Loss, finite_risks
from ...core.settings import Settings
from ...solvers.search.seeding import choose_exchange

_HUGE = 1e300
_SPLIT_ROUNDS = 8
_EXCHANGES = 2
_NEWTON_CELLS = 400


class Iterate(NamedTuple):
    """A state, its objective divided by 1 + beta, and whether it is a fixed point."""

    state: Array
    score: float
    converged: bool


class Iteration:
    """The bottleneck problem of one table with no empty rows, at any beta."""

    def __init__(self, rows: Array, loss: Loss, k: int, max_iter: int, settings: Settings) -> None:
        self.rows, self.loss, self.k, self.max_iter = rows, loss, k, max_iter
        self.tol, self.deadline = settings.tol, settings.deadline
        self.mass, self.prior = rows.sum(axis=1), rows.sum(axis=0)
        self.posteriors = np.ascontiguousarray(normalise_rows(rows).T)
        own = finite_risks(loss, rows)
        self.base, self.scale = float(own.sum()), float(np.abs(own).sum())
        self.own = loss.risk(self.posteriors.T)
        # How far a new feature is moved off its row. That could make it take a banned action.
        self.smoothing = 0.1 if loss._finite is None else 0.0

    def in_time(self, items: Iterable[Any]) -> Iterator[Any]:
        return takewhile(lambda _: not self.deadline.passed, items)

    def losses(self, state: Array) -> Array:
        """The expected loss `[z, x]` of feature z's Bayes act at x, capped to stay finite."""
        # A label that a feature has lost must be able to come back.
        forecasts = np.maximum(
            normalise_rows(state, self.prior), 1e-99 * self.smoothing * self.prior
        )
        with quiet():
            costs = self.loss.costs(forecasts)
        if np.abs(costs).max() < _HUGE:
            return np.asarray(costs @ self.posteriors)
        return np.minimum(expected_costs(self.posteriors.T, costs.T).T, _HUGE, order="C")

    def encode(self, state: Array, beta: float) -> tuple[Array, float]:
        """The best encoder `[z, x]` for a state, and the score that the pair attains."""
        masses, table = state.sum(axis=1), self.losses(state)
        table[masses <= 0] = _HUGE
        least = table.min(axis=0)
        table -= least
        with quiet():
            table *= -beta
        # Subnormal numbers would slow every later step.
        visible = table > -300
        np.exp(np.maximum(table, -300, out=table), out=table)
        table *= visible * (masses / masses.sum())[:, None]
        totals = table.sum(axis=0)
        if not totals.all():
            table[:, totals == 0] = masses[:, None]
            totals = table.sum(axis=0)
        table /= totals
        gap = float(self.mass @ least) - self.base
        return table, gap * (beta / (1 + beta)) - float(self.mass @ np.log(totals)) / (1 + beta)

    def step(self, state: Array, beta: float) -> tuple[Array, float]:
        encoder, score = self.encode(state, beta)
        return encoder @ self.rows, score

    def mend(self, state: Array) -> Array:
        """Undo underflow in labels that every row has, since some risks are infinite at a zero."""
        present = np.outer(state.any(axis=1), self.rows.all(axis=0))
        return np.asarray(np.maximum(state, TINIEST * present))

    def noise(self, beta: float) -> float:
        """The rounding error in a score."""
        return 8 * EPS * (self.scale * (beta / (1 + beta)) + 1 / (1 + beta))

    def converge(self, state: Array, beta: float, tol: float) -> Iterate:
        """Iterate to a fixed point, extrapolating from each pair of steps (SQUAREM).

        Near a critical beta, steps are tiny while the fixed point is still far. The ratio of first
        to second differences estimates how many steps' worth remain, and the test includes it.
        """
        max_length, step_lengths, noise = 4.0, [np.inf], self.noise(beta)
        first, score = self.step(state, beta)
        for _ in range(self.max_iter):
            change = first - state
            size = float(np.abs(change).sum())
            if size <= 8 * EPS or size * max(step_lengths[-8:]) <= tol:
                return Iterate(state, score, True)
            if self.deadline.passed:
                break
            second, first_score = self.step(first, beta)
            curvature = second - first - change
            step_lengths.append(max(size / max(float(np.abs(curvature).sum()), EPS / 4), 1.0))
            length = min(step_lengths[-1], max_length)
            max_length *= 4 if length == max_length else 1
            for _attempt in range(3):
                leap = np.maximum(state + 2 * length * change + length**2 * curvature, second / 100)
                landing = self.step(leap, beta)[0]
                after, landing_score = self.step(landing, beta)
                if landing_score <= first_score + noise:
                    state, first, score = landing, after, landing_score
                    break
                length = max(length / 4, 1.0)
                max_length = max(4.0, 2 * length)
            else:
                state, (first, score) = second, self.step(second, beta)
            fewer = self.merge(state, beta, score, 1e-3) if len(step_lengths) % 16 == 0 else state
            if len(step_lengths) % max(32, state.size) == 0 and state.size <= _NEWTON_CELLS:
                fewer = self.newton(fewer, beta)
            if fewer is not state:
                state, (first, score) = fewer, self.step(fewer, beta)
        return Iterate(state, score, False)

    def newton(self, state: Array, beta: float) -> Array:
        """Damped Newton steps on the fixed-point equation, for several slow modes at once."""
        image, score = self.step(state, beta)
        # Each column is the response to a relative change in one entry, which keeps zeros zero.
        response = np.zeros((state.size, state.size))
        for cell, nudge in enumerate(self.in_time(1e-5 * np.eye(state.size))):
            up, down = (state * (1 + sign * nudge.reshape(state.shape)) for sign in (1, -1))
            response[:, cell] = (self.step(up, beta)[0] - self.step(down, beta)[0]).ravel() / 2e-5
        sizes = np.maximum(np.maximum(state, image).ravel(), 1e-200)
        system = np.eye(state.size) - response / sizes[:, None]
        residual, best = (image - state).ravel() / sizes, state
        for damping in self.in_time(10.0 ** -np.arange(2, 8, 0.5)):
            change = np.linalg.solve(system + damping * np.eye(state.size), residual)
            trial = state * np.clip(1 + change, 0.01, 100).reshape(state.shape)
            for _ in range(8):
                trial, trial_score = self.step(trial, beta)
            if trial_score < score:
                best, score = trial, trial_score
        return best

    def merge(self, state: Array, beta: float, score: float, within: float) -> Array:
        """Join features this close, and drop ones this light, if that costs nothing."""
        from scipy.spatial.distance import cdist

        ceiling, state = score + self.noise(beta), state[state.any(axis=1)]
        while len(state) > 1 and not self.deadline.passed:
            masses, forecasts = state.sum(axis=1), normalise_rows(state)
            apart = cdist(forecasts, forecasts, "cityblock")
            np.fill_diagonal(apart, np.inf)
            trials = []
            if apart.min() <= within:
                keep, drop = divmod(int(apart.argmin()), len(state))
                trials.append(np.delete(state, drop, axis=0))
                trials[0][keep] += state[drop]
            if masses.min() <= within:
                trials.append(np.delete(state, masses.argmin(), axis=0))
            fewer = next((t for t in trials if self.encode(t, beta)[1] <= ceiling), None)
            if fewer is None:
                break
            state = fewer
        return state

    def split(self, state: Array, beta: float, rng: np.random.Generator) -> Array:
        """Fill spare features by halving those whose members disagree most."""
        regrets = np.maximum(self.losses(state) - self.own, 0.0) * self.mass
        halves, gains = [], np.zeros(len(state))
        for z, share in enumerate(self.in_time(self.encode(state, beta)[0])):
            members = self.rows * share[:, None]
            whole = members.sum(axis=0)
            seed = np.argmax(regrets[z] * share * rng.random(len(share)))
            pair = np.stack([whole, self.posteriors[:, seed]])
            pair[1] += 100 * self.smoothing * normalise_rows(whole, self.prior)
            for _ in range(3):
                pair = self.mend(sum_by_group(members, self.losses(pair).argmin(axis=0), 2))
            halves.append(pair)
            if pair.any(axis=1).all():
                with quiet():
                    gain = self.loss.risk(pair.sum(axis=0)[None])[0] - self.loss.risk(pair).sum()
                    gains[z] = np.nan_to_num(gain / np.sqrt(whole.sum()))
        chosen = [z for z in np.argsort(-gains)[: self.k - len(state)] if gains[z] > 0]
        return np.concatenate([np.delete(state, chosen, axis=0), *(halves[z] for z in chosen)])

    def settle(self, state: Array, beta: float, tol: float) -> Iterate:
        """Converge, and then remove the features that coincide or have died."""
        found = self.converge(state, beta, tol)
        fewer = self.merge(found.state, beta, found.score, 1e-2)
        return self.converge(fewer, beta, tol) if len(fewer) < len(found.state) else found

    def explore(self, state: Array, beta: float, rng: np.random.Generator) -> Iterate:
        """Roughly the best fixed point reached from a state, by splits and exchanges."""
        rough = max(self.tol, 1e-4)
        best = self.settle(state, beta, rough)
        for _ in self.in_time(range(_SPLIT_ROUNDS)):
            more = self.split(best.state, beta, rng) if len(best.state) < self.k else best.state
            if len(more) == len(best.state):
                break
            trial = self.settle(more, beta, rough)
            size, best = len(best.state), self.best_of([best, trial], beta)
            if len(best.state) <= size:
                break
        failures = 0
        while failures < _EXCHANGES and len(best.state) == self.k > 2 and not self.deadline.passed:
            regrets = (self.losses(best.state) - self.own) * self.mass
            fewer = np.delete(best.state, choose_exchange(regrets.T[None], rng)[0], axis=0)
            trial = self.settle(self.split(self.step(fewer, beta)[0], beta, rng), beta, rough)
            if trial.score < best.score - self.noise(beta) - 1e-6 * abs(best.score):
                best = trial
            else:
                failures += 1
        return best

    def best_of(self, solutions: list[Iterate], beta: float) -> Iterate:
        """The solution with the least score; of those that tie, one with the fewest features."""
        ceiling = min(solution.score for solution in solutions) + self.noise(beta)
        tied = (solution for solution in solutions if solution.score <= ceiling)
        return min(tied, key=lambda solution: len(solution.state))
