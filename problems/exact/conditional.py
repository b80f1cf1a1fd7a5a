"""Bounds on conditional informations: rates with side information, and unique information."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.limits import MAX_PROOF_NUMBERS
from .arithmetic import (
    INFINITY,
    ONE,
    ZERO,
    Ends,
    Number,
    balls,
    ceiling,
    check_exact_size,
    each,
    entropy,
    floor,
    is_nonzero,
    product,
    split_costs,
    totals,
)
from .polytope import Polytope
from .sources import Evidence


class SideProblem(NamedTuple):
    """The least I(Y; A | S) of these channels, where S is drawn from `side[y, s]`."""

    channels: Polytope
    side: Array

    @classmethod
    def of(cls, prior: Array, loss: Array, side: Array, distortion: Number) -> "SideProblem":
        limit = split_costs(loss)[0].max() if distortion is None else distortion
        return cls(Polytope(prior, loss[None], np.array([limit])), side)

    def rate(self, channel: Array) -> Number:
        """No ball could show that it is exactly 0."""
        channel, prior = channel[:, is_nonzero(channel).any(axis=0)], self.channels.prior
        if all((channel[gives] == channel[gives][:1]).all() for gives in self.side.T > 0):
            return arb(0)
        joint = balls(prior)[:, None] * channel
        given_actions = entropy(joint) - entropy(product(self.side.T, joint))
        return entropy(prior) - entropy(prior @ self.side) - given_actions

    def highest_price(self, scores: Array, log_posteriors: Array) -> Number:
        """A number above w @ scores[:, a] - D(w), for each action a and each w that it allows.

        D(w) is the mean over s of KL(w given s, prior given s), whose mean over a channel's
        posteriors is its rate. Putting any other posterior under the logarithm lowers D, by Gibbs's
        inequality, and what is left is linear in w.
        """
        allowed, prior = self.channels.allowed, self.channels.prior
        logs = balls(log_posteriors)
        seen = product(self.side.T, np.where(allowed, each(arb.exp, logs), ZERO))
        before = each(_log, balls(prior @ self.side))
        explained = product(self.side, each(_log, seen) - before[:, None])
        gains = scores - logs + each(arb.log, balls(prior))[:, None] + explained
        return max(map(ceiling, gains[allowed]))


def _log(mass: Number) -> Number:
    """A value of S that has no mass is given no weight, so any number will do for it."""
    return mass if mass == 0 else mass.log()


def _check_shape(of_points: Any, n_labels: int, n_actions: int) -> None:
    if of_points not in (None, (n_labels, n_actions)):
        raise InputError(f"The points must be on {n_labels:,} labels by {n_actions:,} actions.")


def at_decoder(
    prior: Array, loss: Array, side_information: Array, distortion: Number = None, shape: Any = None
) -> SideProblem:
    """Wyner and Ziv's problem. Its actions are all the strategies from S to the loss's actions.

    They are in lexicographic order, over the values of S that can occur.
    """
    side = (side_information / totals(side_information))[:, (side_information > 0).any(axis=0)]
    (m, n), (costs, finite) = loss.shape, split_costs(loss)
    if side.shape[1] * np.log(n) > np.log(MAX_PROOF_NUMBERS / m):
        raise InputError(
            f"{m:,} labels by {n:,}^{side.shape[1]:,} strategies are over the limit of "
            f"{MAX_PROOF_NUMBERS:,} for a proof. Merge values of side_information, or actions."
        )
    _check_shape(shape, m, n ** side.shape[1])
    means, possible = np.full((m, 1), ZERO), np.ones((m, 1), bool)
    for chances in side.T[..., None]:
        means = (means[..., None] + (chances * costs)[:, None]).reshape(m, -1)
        possible = (possible[..., None] & (finite | (chances == 0))[:, None]).reshape(m, -1)
    return SideProblem.of(prior, np.where(possible, means, np.inf), side, distortion)


def at_both_ends(
    prior: Array, loss: Array, side_information: Array, distortion: Number = None, shape: Any = None
) -> SideProblem:
    """The encoder sees S too, so its labels are the pairs (y, s) that can occur, in order."""
    side = side_information / totals(side_information)
    labels, values = np.nonzero(side > 0)
    check_exact_size(
        "the pairs of a label and a side value", len(labels), max(side.shape[1], loss.shape[1])
    )
    _check_shape(shape, len(labels), loss.shape[1])
    shown = np.where(values[:, None] == np.arange(side.shape[1]), ONE, ZERO)
    return SideProblem.of(prior[labels] * side[labels, values], loss[labels], shown, distortion)


def given_side(
    form: Callable[..., SideProblem],
    test_channel: Array,
    potentials: Array,
    slope: Number,
    log_posteriors: Array,
    **fields: Array,
) -> Evidence:
    """The points are on the labels and actions of the problem that `form` makes of the fields."""
    problem, slope = form(**fields, shape=test_channel.shape), max(slope, ZERO)
    channels = problem.channels
    found = Evidence(channels.limits[0], channels.loss.max())
    if channels.is_plainly_empty:
        return found
    price = problem.highest_price(channels.scores(potentials, np.array([slope])), log_posteriors)
    least = channels.prior @ potentials - price
    found = found._replace(least=channels.least_loss, slope=slope, floor=least)
    if not channels.contains(test_channel):
        return found
    distortion = channels.expected_costs(test_channel)[0]
    return found._replace(rate=problem.rate(test_channel), distortion=distortion)


def unique_information(
    joint: Array, coupling: Array, a_potentials: Array, b_potentials: Array
) -> Ends:
    """H(Y | B) less the most that H(Y | A, B) can be, given the pairs (A, Y) and (B, Y).

    For any scores, Gibbs's inequality gives H(Y | a, b) <= log sum exp(scores) - E scores. With
    a_potentials[a] + b_potentials[b] for scores, the last term is the same for every coupling.
    """
    joint = joint / totals(joint.ravel())
    with_a, with_b = joint.sum(axis=1), joint.sum(axis=0)
    given_b, is_possible = _equivocation(with_b), (with_a > 0)[:, None] & (with_b > 0)
    weights = each(arb.exp, balls(a_potentials))[:, None] * each(arb.exp, balls(b_potentials))
    largest = max(map(ceiling, np.where(is_possible, weights, ZERO).sum(axis=2).ravel()))
    most = largest.log() - (with_a * a_potentials).sum() - (with_b * b_potentials).sum()
    lower = max(floor(given_b - most), floor(given_b - _equivocation(with_a)), arb(0))
    fits = (coupling.sum(axis=1) == with_a).all() and (coupling.sum(axis=0) == with_b).all()
    if not fits or (coupling < 0).any():
        return lower, INFINITY
    return lower, given_b - _equivocation(coupling)


def _equivocation(joint: Array) -> Number:
    """The entropy of the last axis, given the others."""
    return entropy(joint) - entropy(joint.sum(axis=-1))
