"""The deficiency between two experiments on two labels, exactly, from one sort of each.

A decoder that misplaces masses e[0] and e[1] of the labels has error 2 (e[0] + e[1]). One exists
just if, in the test that costs t for each mistake on label 0 and 1 - t on label 1, the source's
Bayes risk exceeds the target's by at most t e[0] + (1 - t) e[1], for every t. So the best errors
are the ends of a line above that excess, and where the line touches it are the witness's tests.

The decoder takes two steps. Moving the errors' worth of mass clips the target's likelihood ratios
at both ends, and leaves a garbling of the source. Each output of that is then mixed from the
source's nearest unspent outputs on either side, which is the shadow coupling.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.two_labels import Ranked, rank, running_sums
from ..compiling import compiled_exactly, interpreted_while_small
from ..forms import MOST_DENSE_DECODER, Decoding
from ..program import Pair

_LEAST_ERROR = 1e-100  # keeps a tangent from being vertical
_MAX_TANGENTS = 100


class _Curve(NamedTuple):
    """An experiment's ranked outputs, their posteriors of label 1, and the masses before each."""

    ranked: Ranked
    posteriors: Array
    before: Array

    @classmethod
    def of(cls, table: Array) -> "_Curve":
        ranked = rank(table.T)
        zeros, ones = ranked.masses
        posteriors = np.maximum.accumulate(ones / (zeros + ones))  # in order despite rounding
        return cls(ranked, posteriors, running_sums(ranked.masses))


class _Support(NamedTuple):
    """The labels' errors, and the tests that prove them least, with their weights."""

    errors: Array
    tests: Array
    weights: Array


def solve_pair(form: Decoding) -> Pair:
    target, source = _Curve.of(form.target), _Curve.of(form.source)
    tests, excess = _excess_risks(target, source)
    support = (_level_support if form.worst else _tilted_support)(tests, excess)
    shape = len(form.source), len(form.target)
    return _decoder(target, source, support.errors, shape), _scores(form.target, support)


def _excess_risks(target: _Curve, source: _Curve) -> tuple[Array, Array]:
    """Each t at which the excess can peak, which are the source's posteriors, and its height."""
    tests = np.concatenate([[0.0], source.posteriors, [1.0]])
    # Under test t, outputs with posteriors below t are put down to label 0.
    below = target.posteriors.searchsorted(source.posteriors)
    zeros, ones = source.before[:, 1:] - target.before.take(below, axis=1)
    excess = np.zeros(len(tests))
    excess[1:-1] = ones - source.posteriors * (zeros + ones)
    return tests, excess


def _level_support(tests: Array, excess: Array) -> _Support:
    """The lowest level line above the excess, which gives both labels the same error."""
    peak = excess.argmax()
    return _Support(np.full(2, excess[peak]), tests[[peak]], np.ones(1))


def _tilted_support(tests: Array, excess: Array) -> _Support:
    """The line above the excess that is lowest at t = 1/2, by tangents from each side in turn."""
    is_left = tests <= 0.5
    left, right = ((tests[side], excess[side]) for side in (is_left, ~is_left))
    i, seen = int(left[1].argmax()), set()
    for _ in range(_MAX_TANGENTS):
        seen.add(i)
        j = ((right[1] - left[1][i]) / (right[0] - left[0][i])).argmax()
        slopes = (right[1][j] - left[1]) / (right[0][j] - left[0])
        if (i := int(slopes.argmin())) in seen:
            break
    low, high, slope = left[0][i], right[0][j], slopes[i]
    at_zero = (excess - slope * tests).max()
    weights = np.array([high - 0.5, 0.5 - low]) * (2 / (high - low))
    return _Support(np.array([at_zero + slope, at_zero]), np.array([low, high]), weights)


def _scores(target: Array, support: _Support) -> Array:
    """The dual point: each output's gain from the better answer in each test."""
    scores = np.zeros((2, len(target)))
    for test, weight in zip(support.tests, support.weights, strict=True):
        answers = np.where((1 - test) * target[:, 1] > test * target[:, 0], weight, -weight)
        scores[0] -= test * answers
        scores[1] += (1 - test) * answers
    return scores.T


def _clip(masses: Array, before: Array, taken: float, added: float) -> tuple[float, Array]:
    """Level the lowest ratios of row 1 to row 0, by taking from row 0 and adding to row 1.

    Returns the posterior of row 1 at that level, and the change in the first outputs' masses.
    """
    last = int(((before[0, 1:] - taken) / (before[1, 1:] + added)).argmax()) + 1
    zeros, ones = max(before[0, last] - taken, 0.0), before[1, last] + added
    shortfalls = np.maximum(masses[0, :last] * ones - masses[1, :last] * zeros, 0.0)
    # The level can pass the prior only where it is given to no mass.
    level = min(ones / (zeros + ones), before[1, -1] / before[:, -1].sum())
    return level, shortfalls / (shortfalls.sum() or 1.0) * (added - taken)


def _decoder(target: _Curve, source: _Curve, errors: Array, shape: tuple[int, int]) -> Any:
    """The mass that goes from each of the source's outputs to each of the target's."""
    masses, posteriors = target.ranked.masses, target.posteriors
    needs = masses[0] + masses[1]
    if errors.any():
        errors, mirrored = np.maximum(errors, _LEAST_ERROR), masses[::-1, ::-1]
        low, first = _clip(masses, target.before, *errors)
        high, last = _clip(mirrored, running_sums(mirrored), *errors[::-1])
        needs[: len(first)] += first
        needs[::-1][: len(last)] += last
        posteriors = posteriors.clip(low, 1 - high)
    k, size = len(source.posteriors), len(source.posteriors) + 2 * len(needs)
    flows = _Flows(np.empty(size, np.int32), np.empty(size, np.int32), np.zeros(size))
    supply = _Outputs(source.ranked.places, source.posteriors, source.ranked.masses.sum(axis=0))
    demand = _Outputs(target.ranked.places, posteriors, needs)
    count = _couple(supply, demand, np.empty(k, np.int32), flows)
    rows, columns, amounts = (part[:count] for part in flows)
    if shape[0] * shape[1] <= MOST_DENSE_DECODER:
        dense = np.zeros(shape)
        dense[rows, columns] = amounts
        return dense
    from scipy import sparse

    return sparse.coo_array((amounts, (rows, columns)), shape)


class _Outputs(NamedTuple):
    places: Array
    posteriors: Array
    masses: Array


class _Flows(NamedTuple):
    sources: Array
    targets: Array
    amounts: Array


@interpreted_while_small(lambda supply, demand, stack, flows: 5 * len(flows.amounts))
@compiled_exactly
def _couple(supply: _Outputs, demand: _Outputs, stack: Array, flows: _Flows) -> int:
    """Fill in the shadow coupling, spending the supply's masses. Returns how many flows it has.

    `stack` holds the unspent outputs below the posterior in demand, and `ahead` is the first above.
    Only rounding can exhaust one side early, and the other then serves alone.
    """
    levels, left = supply.posteriors, supply.masses
    depth = ahead = count = 0
    for x in range(len(demand.masses)):
        level, need = demand.posteriors[x], demand.masses[x]
        while ahead < len(left) and levels[ahead] <= level:
            stack[depth] = ahead
            depth, ahead = depth + 1, ahead + 1
        low_flow = high_flow = -1
        while need > 0 and (depth > 0 or ahead < len(left)):
            below = stack[depth - 1] if depth > 0 else -1
            high_share = 1.0 if below < 0 else 0.0
            if below >= 0 and ahead < len(left) and levels[below] < level:
                high_share = (level - levels[below]) / (levels[ahead] - levels[below])
            low_share, amount = 1 - high_share, need
            low_ends = low_share > 0 and left[below] <= amount * low_share
            if low_ends:
                amount = left[below] / low_share
            high_ends = high_share > 0 and left[ahead] <= amount * high_share
            if high_ends:
                amount, low_ends = left[ahead] / high_share, False
            need -= amount
            if low_share > 0:
                if low_flow < 0:
                    low_flow, count = count, count + 1
                    flows.sources[low_flow] = supply.places[below]
                    flows.targets[low_flow] = demand.places[x]
                flows.amounts[low_flow] += amount * low_share
                left[below] = max(left[below] - amount * low_share, 0.0)
            if high_share > 0:
                if high_flow < 0:
                    high_flow, count = count, count + 1
                    flows.sources[high_flow] = supply.places[ahead]
                    flows.targets[high_flow] = demand.places[x]
                flows.amounts[high_flow] += amount * high_share
                left[ahead] = max(left[ahead] - amount * high_share, 0.0)
            if low_ends:
                depth, low_flow = depth - 1, -1
            if high_ends:
                ahead, high_flow = ahead + 1, -1
    return count
