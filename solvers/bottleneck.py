"""The alternating iteration of Theorem 16, accelerated, with merging and splitting of features.

The state is the joint of features and labels, `[z, y]`. One step builds the best encoder for its
masses and posteriors, and then the joint that this encoder gives.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import EPS, Array, normalise_rows, sum_by_group
from ..core.divergences import quiet
from ..core.losses import TINIEST, CostMatrix, Loss
from ..core.settings import Deadline

_HUGE = 1e300
_SPLIT_ROUNDS = 8
_EXCHANGES = 2
_NEWTON_CELLS = 400


class Solution(NamedTuple):
    """A state, its objective divided by 1 + beta, and whether it is a fixed point."""

    state: Array
    score: float
    converged: bool


class Iteration:
    """The bottleneck problem of one table with no empty rows, at any beta."""

    def __init__(
        self,
        rows: Array,
        loss: Loss,
        n_features: int,
        tol: float,
        max_iter: int,
        deadline: Deadline,
    ) -> None:
        self.rows, self.loss, self.n_features = rows, loss, n_features
        self.tol, self.max_iter, self.deadline = tol, max_iter, deadline
        self.mass, self.prior = rows.sum(axis=1), rows.sum(axis=0)
        self.posteriors = np.ascontiguousarray(normalise_rows(rows).T)
        own = loss.risk(rows)
        self.base, self.scale = float(own.sum()), float(np.abs(own).sum())
        self.own = loss.risk(self.posteriors.T)

    def losses(self, state: Array) -> Array:
        """The expected loss `[z, x]` of feature z's Bayes act at x, capped to stay finite."""
        forecasts = normalise_rows(state, self.prior)
        with quiet():
            if isinstance(self.loss, CostMatrix):
                costs = self.loss.costs(forecasts)
                banned = np.isinf(costs)
                table = np.where(banned, 0.0, costs) @ self.posteriors
                return (
                    np.where(banned @ self.posteriors > 0, _HUGE, table) if banned.any() else table
                )
            # A label that a feature has lost must be able to come back.
            costs = self.loss.costs(np.maximum(forecasts, 1e-100 * self.prior))
        return np.asarray(np.clip(np.nan_to_num(costs, nan=_HUGE), -_HUGE, _HUGE) @ self.posteriors)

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

    def converge(self, state: Array, beta: float, tol: float) -> Solution:
        """Iterate to a fixed point, extrapolating from each pair of steps (SQUAREM).

        Near a critical beta, steps are tiny while the fixed point is still far. The ratio of first
        to second differences estimates how many steps' worth remain, and the test includes it.
        """
        reach, stretches, noise = 4.0, [np.inf], self.noise(beta)
        first, score = self.step(state, beta)
        for _ in range(self.max_iter):
            change = first - state
            size = float(np.abs(change).sum())
            if size <= 8 * EPS or size * max(stretches[-8:]) <= tol:
                return Solution(state, score, True)
            if self.deadline.passed:
                break
            second, first_score = self.step(first, beta)
            bend = second - first - change
            stretches.append(max(size / max(float(np.abs(bend).sum()), EPS / 4), 1.0))
            stretch = min(stretches[-1], reach)
            reach *= 4 if stretch == reach else 1
            for _attempt in range(3):
                leap = np.maximum(state + 2 * stretch * change + stretch**2 * bend, second / 100)
                landing = self.step(leap, beta)[0]
                after, landing_score = self.step(landing, beta)
                if landing_score <= first_score + noise:
                    state, first, score = landing, after, landing_score
                    break
                stretch = max(stretch / 4, 1.0)
                reach = max(4.0, 2 * stretch)
            else:
                state, (first, score) = second, self.step(second, beta)
            fewer = self.merge(state, beta, score, 1e-3) if len(stretches) % 16 == 0 else state
            if len(stretches) % max(32, state.size) == 0 and state.size <= _NEWTON_CELLS:
                fewer = self.newton(fewer, beta)
            if fewer is not state:
                state, (first, score) = fewer, self.step(fewer, beta)
        return Solution(state, score, False)

    def newton(self, state: Array, beta: float) -> Array:
        """Damped Newton steps on the fixed-point equation, for several slow modes at once."""
        image, score = self.step(state, beta)
        # Each column is the response to a relative change in one entry, which keeps zeros zero.
        response = np.empty((state.size, state.size))
        for cell, nudge in enumerate(1e-5 * np.eye(state.size).reshape(-1, *state.shape)):
            if self.deadline.passed:
                return state
            up, down = (self.step(state * (1 + sign * nudge), beta)[0] for sign in (1, -1))
            response[:, cell] = (up - down).ravel() / 2e-5
        sizes = np.maximum(np.maximum(state, image).ravel(), 1e-200)
        system = np.eye(state.size) - response / sizes[:, None]
        residual, best = (image - state).ravel() / sizes, state
        for damping in 10.0 ** -np.arange(2, 8, 0.5):
            if self.deadline.passed:
                break
            change = np.linalg.solve(system + damping * np.eye(state.size), residual)
            trial = state * np.clip(1 + change, 0.01, 100).reshape(state.shape)
            for _ in range(8):
                trial, trial_score = self.step(trial, beta)
            if trial_score < score:
                best, score = trial, trial_score
        return best

    def merge(self, state: Array, beta: float, score: float, within: float) -> Array:
        """Join features this close, and drop ones this light, if that costs nothing."""
        ceiling = score + self.noise(beta)
        state = state[state.any(axis=1)]
        while len(state) > 1 and not self.deadline.passed:
            masses, forecasts = state.sum(axis=1), normalise_rows(state)
            apart = np.array([np.abs(forecasts - forecast).sum(axis=1) for forecast in forecasts])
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
        encoder, losses = self.encode(state, beta)[0], self.losses(state)
        halves, gains = [], np.zeros(len(state))
        for z, share in enumerate(encoder):
            if self.deadline.passed:
                return state
            members = self.rows * share[:, None]
            whole = members.sum(axis=0)
            regrets = np.maximum(losses[z] - self.own, 0.0) * share * self.mass
            pair = np.stack(
                [whole, self.posteriors[:, np.argmax(regrets * rng.random(len(share)))]]
            )
            if not isinstance(self.loss, CostMatrix):
                pair[1] += 10 * normalise_rows(whole, self.prior)
            for _ in range(3):
                stay, leave = self.losses(pair)
                pair = sum_by_group(members, (leave < stay).astype(int), 2)
            pair = self.mend(pair)
            halves.append(pair)
            if pair.any(axis=1).all():
                with quiet():
                    gain = self.loss.risk(pair.sum(axis=0)[None])[0] - self.loss.risk(pair).sum()
                    gains[z] = np.nan_to_num(gain / np.sqrt(whole.sum()))
        chosen = [z for z in np.argsort(-gains)[: self.n_features - len(state)] if gains[z] > 0]
        return np.concatenate([np.delete(state, chosen, axis=0), *(halves[z] for z in chosen)])

    def settle(self, state: Array, beta: float, tol: float) -> Solution:
        """Converge, and then remove the features that coincide or have died."""
        found = self.converge(state, beta, tol)
        fewer = self.merge(found.state, beta, found.score, 1e-2)
        return self.converge(fewer, beta, tol) if len(fewer) < len(found.state) else found

    def explore(self, state: Array, beta: float, rng: np.random.Generator) -> Solution:
        """Roughly the best fixed point reached from a state, by splits and exchanges."""
        rough = max(self.tol, 1e-4)
        best = self.settle(state, beta, rough)
        for _ in range(_SPLIT_ROUNDS):
            if len(best.state) >= self.n_features or self.deadline.passed:
                break
            more = self.split(best.state, beta, rng)
            if len(more) == len(best.state):
                break
            trial = self.settle(more, beta, rough)
            if not trial.score < best.score - self.noise(beta):
                break
            grew, best = len(trial.state) > len(best.state), trial
            if not grew:
                break
        failures = 0
        while failures < _EXCHANGES and len(best.state) == self.n_features > 2:
            if self.deadline.passed:
                break
            trial = self.settle(self.exchange(best.state, beta, rng), beta, rough)
            if trial.score < best.score - self.noise(beta) - 1e-6 * abs(best.score):
                best = trial
            else:
                failures += 1
        return best

    def exchange(self, state: Array, beta: float, rng: np.random.Generator) -> Array:
        """Drop a feature, most likely one that is little missed, and split another."""
        others = np.maximum(1 - self.encode(state, beta)[0], EPS)
        missed = np.log1p(-np.minimum(state.sum(axis=1), 1 - EPS)) - np.log(others) @ self.mass
        fewer = np.delete(state, np.argmin(missed * rng.random(len(state))), axis=0)
        return self.split(self.step(fewer, beta)[0], beta, rng)

    def best_of(self, solutions: list[Solution], beta: float) -> Solution:
        """The solution with the least score; of those that tie, one with the fewest features."""
        ceiling = min(solution.score for solution in solutions) + self.noise(beta)
        tied = (solution for solution in solutions if solution.score <= ceiling)
        return min(tied, key=lambda solution: len(solution.state))
