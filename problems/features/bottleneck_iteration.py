"""The alternating iteration of Theorem 16, accelerated, with merging and splitting of features.

The state is the joint of features and labels, `[z, y]`. One step builds the best encoder for its
masses and posteriors, and then the joint that this encoder gives.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import EPS, Array, expected_costs, normalise_rows, sum_by_group
from ...core.divergences import quiet
from ...core.losses import TINIEST, Loss, finite_risks
from ...core.settings import Settings
from ...solvers.search.quasi_newton import Probe, descend
from ...solvers.search.seeding import Choices, choose_exchange

HUGE = 1e300
_SPLIT_ROUNDS = 8
_EXCHANGES = 2
_BANNED = -1e100  # a logit so low that no step changes it, and whose square is finite
_INVISIBLE = -300  # the log weight below which subnormal numbers would slow every later step
_REST, _DRIFT, _LITTLE = 5, 50, 0.1
_STEPS_BETWEEN_MERGES = 16
_CLOSE = 1e-3
_MOST_FALL = 2.0  # in a feature's mean logit, in one step


class Iterate(NamedTuple):
    """A state, its objective divided by 1 + beta, and whether it is a fixed point."""

    state: Array
    score: float
    converged: bool


class _Path:
    """The length of each quasi-Newton step and the objective after it, which tell when to stop.

    Attributes:
        at_rest: The last few steps were short. Near a critical beta plain steps are short while
            the fixed point is still far, but these steps learn that within a few tries.
        is_adrift: Many steps have neither gained nor shrunk, as on a table so smooth that a
            continuum of maps tie.
    """

    def __init__(self, tol: float) -> None:
        self.tol, self.at_rest, self.is_adrift = tol, False, False
        self.moves: list[float] = []
        self.values: list[float] = []

    def add(self, move: float, value: float) -> None:
        moves, values = self.moves, self.values
        moves.append(move)
        values.append(value)
        self.at_rest = len(moves) >= _REST and sum(moves[-_REST:]) <= self.tol
        self.is_adrift = (
            len(moves) >= 2 * _DRIFT
            and values[-2 * _DRIFT] - value < _LITTLE * self.tol
            and sum(moves[-_DRIFT:]) > _LITTLE * sum(moves[-2 * _DRIFT : -_DRIFT])
        )


def softmax(table: Array, axis: int) -> tuple[Array, Array]:
    """Normalise `exp(table)` along an axis, in place. Returns it and the logs of its sums."""
    peaks = table.max(axis=axis, keepdims=True)
    table -= peaks
    if table.min() > _INVISIBLE:
        np.exp(table, out=table)
    else:
        visible = table > _INVISIBLE
        np.exp(np.maximum(table, _INVISIBLE, out=table), out=table)
        table *= visible
    totals = table.sum(axis=axis, keepdims=True)
    table *= 1 / totals
    return table, (peaks + np.log(totals)).ravel()


def _longest_step(here: Probe, direction: Array) -> float:
    """A feature whose logits leapt down would have no gradient left to bring it back."""
    changes = np.einsum("zy,zy->z", here.state, direction.reshape(here.state.shape))
    fall = -(changes / np.maximum(here.state.sum(axis=1), TINIEST)).min()
    return _MOST_FALL / max(float(fall), EPS)


def _ever_fewer(sizes: Array, within: float) -> Iterator[Array]:
    """The places of the sizes that are this small, and then of ever fewer of the smallest."""
    order, count = sizes.argsort(), np.count_nonzero(sizes <= within)
    while count:
        yield order[:count]
        count = (count + 2) // 4


def _without_the_light(state: Array, within: float) -> Iterator[Array]:
    for light in _ever_fewer(state.sum(axis=1), within):
        if len(light) < len(state):
            yield np.delete(state, light, axis=0)


def _with_the_close_joined(state: Array, within: float) -> Iterator[Array]:
    """Each feature that is close to an earlier one joins the nearest such."""
    roots = np.sqrt(normalise_rows(state))
    apart = np.sqrt(np.maximum(8 - 8 * (roots @ roots.T), 0.0))  # at least the L1 distance
    apart[np.tri(len(state), dtype=bool)] = np.inf
    nearest = apart.argmin(axis=0)
    for close in _ever_fewer(apart.min(axis=0), within):
        joined = state.copy()
        for z in np.sort(close)[::-1]:
            joined[nearest[z]] += joined[z]
        yield np.delete(joined, close, axis=0)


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

    def costs(self, state: Array) -> Array:
        # A label that a feature has lost must be able to come back.
        forecasts = np.maximum(
            normalise_rows(state, self.prior), 1e-99 * self.smoothing * self.prior
        )
        with quiet():
            return self.loss.costs(forecasts)

    def losses(self, state: Array) -> Array:
        """The expected loss `[z, x]` of feature z's Bayes act at x, capped to stay finite."""
        costs = self.costs(state)
        if np.abs(costs).max() < HUGE:
            return np.asarray(costs @ self.posteriors)
        return np.minimum(expected_costs(self.posteriors.T, costs.T).T, HUGE, order="C")

    def weigh(self, state: Array, beta: float) -> tuple[Array, Array, Array]:
        """The best encoder `[z, x]`, each row's least loss, and the log of its total weight."""
        masses, table = state.sum(axis=1), self.losses(state)
        table[masses <= 0] = HUGE
        least = table.min(axis=0)
        table -= least
        with quiet():
            table *= -beta
            table += np.log(masses / masses.sum())[:, None]
        encoder, log_totals = softmax(table, axis=0)
        return encoder, least, log_totals

    def encode(self, state: Array, beta: float) -> tuple[Array, float]:
        """The best encoder for a state, and the score that the pair attains."""
        encoder, least, log_totals = self.weigh(state, beta)
        gap = float(self.mass @ least) - self.base
        return encoder, gap * (beta / (1 + beta)) - float(self.mass @ log_totals) / (1 + beta)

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
        """Iterate to a fixed point. Plain steps test what the quasi-Newton steps find."""
        path = _Path(tol)
        for _ in range(self.max_iter):
            image, score = self.step(state, beta)
            change = float(np.abs(image - state).sum())
            if change <= 8 * EPS or (path.at_rest and change <= tol) or path.is_adrift:
                return Iterate(state, score, True)
            if len(path.moves) >= self.max_iter or self.deadline.passed:
                break
            with quiet():
                trial = self.leap(image[image.any(axis=1)], beta, path)
            state = trial if self.encode(trial, beta)[1] <= score + self.noise(beta) else image
        return Iterate(state, self.encode(state, beta)[1], False)

    def leap(self, state: Array, beta: float, path: _Path) -> Array:
        """Quasi-Newton steps, until they end or features merge."""
        probe, noise = partial(self.probe, beta=beta), self.noise(beta) * (1 + beta)
        for found in descend(probe, _longest_step, self.logits(state, beta).ravel(), noise):
            path.add(float(np.abs(found.state - state).sum()), found.value)
            state, n_steps = found.state, len(path.moves)
            if n_steps % _STEPS_BETWEEN_MERGES == 0:
                state = self.merge(state, beta, self.encode(state, beta)[1], _CLOSE)
            is_over = path.at_rest or path.is_adrift or n_steps >= self.max_iter
            if is_over or len(state) < len(found.state) or self.deadline.passed:
                return state
        path.at_rest = True
        return state

    def logits(self, state: Array, beta: float) -> Array:
        """`[z, y]`. Their mean under a row's posterior is the log weight of z in its encoder."""
        masses = np.maximum(state.sum(axis=1, keepdims=True), TINIEST)
        return np.asarray(np.maximum(np.log(masses) - beta * self.costs(state), _BANNED))

    def probe(self, point: Array, beta: float) -> Probe:
        """The objective of the encoder with these logits, up to a constant, and its gradient."""
        logits = point.reshape(-1, len(self.prior))
        encoder, log_totals = softmax(logits @ self.posteriors, axis=0)
        state = encoder @ self.rows
        step = self.logits(state, beta) - logits
        pulls = step @ self.posteriors
        pulls -= np.einsum("zx,zx->x", encoder, pulls)
        pulls *= encoder
        value = -float(np.vdot(state, step) + self.mass @ log_totals)
        return Probe(point, value, -(pulls @ self.rows).ravel(), step.ravel(), state)

    def merge(self, state: Array, beta: float, score: float, within: float) -> Array:
        """Drop features this light, and join ones this close, as many as cost nothing."""
        ceiling, state = score + self.noise(beta), state[state.any(axis=1)]
        size = len(state) + 1
        while 1 < len(state) < size:
            size = len(state)
            for reductions in (_without_the_light, _with_the_close_joined):
                trials = self.in_time(reductions(state, within))
                state = next((t for t in trials if self.encode(t, beta)[1] <= ceiling), state)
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
            dissolved = choose_exchange(Choices.of(regrets[None]), self.k, rng)[0]
            fewer = np.delete(best.state, dissolved, axis=0)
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
