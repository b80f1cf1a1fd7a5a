"""Points for rates with side information, and for unique information."""

from typing import Any

import numpy as np
from scipy.sparse import csgraph, csr_array

from ....core.arrays import TINY, Array
from ..arithmetic import INFINITY, ZERO, Number
from ..conditional import SideProblem
from ..polytope import Polytope
from ..reading import floats, rational, rationals, read_point
from ..statements import Fields
from .points import duals, towards, within_rate_by_tangent
from .repair import repair

_MAX_SWEEPS = 5000
_PRECISION = 1e-13  # of the highest price
_STILL = 1e-15  # a bound that moves less in a sweep is final
_LEAST_LOG = -600.0


def decoder_points(
    problem: SideProblem, fields: Fields, kept: Array, result: Any, rate: Number
) -> Fields:
    """A result lists only the strategies that it uses."""
    occurs, n = (fields["side_information"] > 0).any(axis=0), fields["loss"].shape[1]
    strategies = read_point(result, "actions", None, len(occurs))[:, occurs]
    places = np.clip(strategies, 0, n - 1).astype(int) @ n ** np.arange(occurs.sum())[::-1]
    guess = np.zeros(problem.channels.allowed.shape)
    guess[:, places] = read_point(result, "test_channel", len(kept), len(places))[kept]
    potentials = read_point(result, "potentials", len(kept))[kept]
    return _side_points(problem, guess, potentials, read_point(result, "slope"), rate)


def shared_points(
    problem: SideProblem, fields: Fields, kept: Array, result: Any, rate: Number
) -> Fields:
    occurs, n = fields["side_information"] > 0, fields["loss"].shape[1]
    guess = read_point(result, "test_channel", len(kept), occurs.shape[1], n)[kept][occurs]
    potentials = read_point(result, "potentials", len(kept), occurs.shape[1])[kept][occurs]
    return _side_points(problem, guess, potentials, read_point(result, "slope"), rate)


def _side_points(
    problem: SideProblem, guess: Array, potentials: Array, slope: Array, rate: Number
) -> Fields:
    channels, guess = problem.channels, np.clip(guess, 0.0, 1.0)
    trials = []
    for dual, slopes in duals(channels, potentials, slope[None]):
        scores = np.where(channels.allowed, floats(channels.scores(dual, slopes)), -np.inf)
        price, logs = _posteriors(floats(channels.prior), floats(problem.side), scores, guess)
        worth = float(floats(channels.prior @ dual - slopes @ channels.limits)) - price
        trials.append((worth, dual, slopes[0], logs))
    _, dual, slope, logs = max(trials, key=lambda trial: trial[0])
    channel = _test_channel(problem, guess, rate)
    return {
        "test_channel": channel,
        "potentials": dual,
        "slope": slope,
        "log_posteriors": rationals(logs),
    }


def _gradient(prior: Array, side: Array, logs: Array) -> Array:
    """That of the conditional relative entropy, at the posteriors with these logarithms."""
    ratios = np.maximum(side.T @ np.exp(logs), TINY) / np.maximum(prior @ side, TINY)[:, None]
    return np.asarray(logs - np.log(np.maximum(prior, TINY))[:, None] - side @ np.log(ratios))


def _posteriors(prior: Array, side: Array, scores: Array, guess: Array) -> tuple[float, Array]:
    """The highest price, and for each action a posterior that bounds its own, as logarithms.

    Blahut and Arimoto's step improves each posterior until its action is seen not to be the best.
    """
    best, bounds, attained = np.zeros(scores.shape), np.full(scores.shape[1], np.inf), -np.inf
    live, used = np.arange(scores.shape[1]), np.flatnonzero(guess.any(axis=0))
    logs = np.log(np.maximum(prior, TINY))[:, None] + scores
    last = bounds.copy()
    for sweep in range(_MAX_SWEEPS):
        allowed = scores[:, live] > -np.inf
        logs = np.where(allowed, np.fmax(logs - logs.max(axis=0), _LEAST_LOG), -np.inf)
        gains = np.where(allowed, scores[:, live] - _gradient(prior, side, logs), -np.inf)
        highest, weights = gains.max(axis=0), np.exp(logs)
        better, is_still = highest < bounds[live], np.abs(highest - last[live]) < _STILL
        last[live] = highest
        best[:, live[better]], bounds[live[better]] = logs[:, better], highest[better]
        means = (weights * np.where(allowed, gains, 0.0)).sum(axis=0) / weights.sum(axis=0)
        attained = np.fmax.reduce(means, initial=attained)
        logs = logs + gains
        if sweep == 0:  # the result's own posteriors are the better start, where it has them
            logs[:, used] = np.log(np.maximum(prior[:, None] * guess[:, used], TINY))
        is_open = (bounds[live] > attained + _PRECISION) & ~(is_still & (sweep > 1))
        if not is_open.any():
            break
        live, logs = live[is_open], logs[:, is_open]
    return float(bounds.max()), best


def _test_channel(problem: SideProblem, guess: Array, rate: Number) -> Array:
    """Only the result's actions take part, with the cheapest and the best blind ones."""
    whole, masses, side = problem.channels, floats(problem.channels.prior), floats(problem.side)
    costs = np.where(whole.allowed, floats(whole.loss), np.inf)
    # A channel has rate 0 if it is the same for all labels that share a value of S.
    links = csr_array(1.0 * (problem.side > 0))
    count, parts = csgraph.connected_components(links @ links.T)
    blind = np.array(
        [(masses @ np.where(parts[:, None] == i, costs, 0.0)).argmin() for i in range(count)]
    )
    cheapest = (whole.allowed & (whole.loss == whole.least(whole.loss)[:, None])).argmax(axis=1)
    used = np.unique(np.concatenate([np.flatnonzero(guess.any(axis=0)), cheapest, blind]))
    loss = np.where(whole.allowed[:, used], whole.loss[:, used], np.inf)
    channels, full = Polytope(whole.prior, loss[None], whole.limits), np.full(guess.shape, ZERO)
    found = repair(channels, guess[:, used])
    if found is not None and rate is not None and rate != INFINITY:
        near = np.log(np.maximum(masses[:, None] * floats(found), TINY))
        lower = within_rate_by_tangent(
            channels, found, rate, problem.rate, _gradient(masses, side, near)
        )
        anchor = rationals(1.0 * (blind[parts, None] == used))
        found = towards(anchor, found, rate, problem.rate(found)) if lower is None else lower
    full[:, used] = ZERO if found is None else found
    return full


def coupling_points(joint: Array, result: Any) -> Fields:
    """For each label, a coupling is a channel from A whose output is distributed as B."""
    guess, coupling = read_point(result, "coupling", *joint.shape), joint / joint.sum()
    for y in np.flatnonzero((joint > 0).any(axis=(0, 1))):
        of_a, of_b = coupling[..., y].sum(axis=1), coupling[..., y].sum(axis=0)
        seen, free = of_a > 0, np.full((1, (of_a > 0).sum(), len(of_b)), ZERO)
        found = repair(Polytope(of_a[seen], free, np.array([rational(1)]), of_b), guess[seen, :, y])
        if found is not None:
            coupling[seen, :, y] = of_a[seen, None] * found
    (n_a, n_b, m), points = joint.shape, {"coupling": coupling}
    for name, size in ("a_potentials", n_a), ("b_potentials", n_b):
        points[name] = rationals(np.maximum(read_point(result, name, size, m), -1e9))
    return points
