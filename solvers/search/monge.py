"""The cheapest k runs of a sequence, for costs that satisfy the quadrangle inequality.

The least cost is then convex in k, so some toll on each run makes k runs the best of any number.
One pass finds the best runs for a toll, in about 8 n costs whatever k is, and a few find the toll.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Array
from ...core.settings import Deadline
from ...core.two_labels import split_sums
from ..compiling import compiled_exactly, interpreted_while_small

ENTROPY, GINI, VARIANCE, CHORD = range(4)

_MOST_GUESSES = 4
_ROUNDING = 1e-11


class RunCosts(NamedTuple):
    """What the run from one place to another costs.

    Attributes:
        kind: The formula.
        sums: `[place, 2, column]`: running sums, and what rounding took from them.
        corners: For `CHORD`, each place's posterior, and the value of a unit of mass there.
    """

    kind: int
    sums: Array
    corners: Array = np.empty((0, 3))

    @classmethod
    def of_two_labels(cls, kind: int, masses: Array) -> Self:
        """The entropy or Gini index of runs of `[label, output]`, whose ratios must rise.

        Each label is summed from the end at which it is rare, so that neither tail is lost.
        """
        parts = split_sums(np.array([masses[0, ::-1], masses[1]]))
        sums = np.empty((masses.shape[1] + 1, 2, 2))
        sums[:, :, 0], sums[:, :, 1] = -parts[:, 0, ::-1].T, parts[:, 1].T
        return cls(kind, sums)

    @classmethod
    def of_moments(cls, moments: Array) -> Self:
        """The squared error of runs of `[order, point]`, for the orders 0, 1 and 2."""
        return cls(VARIANCE, split_sums(moments).transpose(2, 0, 1).copy())

    @classmethod
    def of_chords(cls, masses: Array, posteriors: Array, risks: Array) -> Self:
        """Places are outputs. Minus the risk left when those between two are split between them."""
        sums = cls.of_two_labels(CHORD, masses).sums[:-1]
        return cls(CHORD, sums, np.vstack([posteriors, -risks]).T.copy())

    def between(self, places: Array) -> Array:
        """The cost of the run from each place to the next."""
        costs = np.empty(len(places) - 1)
        _cost_each(*self, places, costs)
        return costs


class _Runs(NamedTuple):
    """The places at which runs meet, with both ends, and the cost of the runs."""

    places: Array
    cost: float

    @property
    def size(self) -> int:
        return len(self.places) - 1

    def beats(self, other: "_Runs", toll: float) -> bool:
        """Whether these cost less with their tolls, by more than rounding."""
        saving = other.cost - self.cost + toll * (other.size - self.size)
        return saving > _ROUNDING * (abs(other.cost) + abs(toll) * other.size)


def cheapest_runs(costs: RunCosts, k: int, deadline: Deadline) -> Array:
    """The k + 1 places at which the runs meet, with both ends. They are any k if time runs out."""
    n = len(costs.sums) - 1
    ends, singles = np.array([0, n]), costs.between(every := np.arange(n + 1))
    few, many = _Runs(ends, float(costs.between(ends)[0])), _Runs(every, float(singles.sum()))
    least, (links, queue, takeovers) = np.empty(n + 1), np.empty((3, n + 1), dtype=np.int64)
    toll, is_chord, stride = _likely_toll(costs, singles, k), False, 1
    for tries in range(1, _MOST_GUESSES + 2 * n):  # only rounding could need more than n chords
        if not few.size < k < many.size or deadline.passed:
            break
        first = _pay_tolls(*costs, toll, least, links, queue, takeovers)
        found = _Runs(queue[first:].copy(), float(costs.between(queue[first:]).sum()))
        is_between = few.size < found.size < many.size
        # Runs found at a far higher toll are only as good as that toll's rounding.
        if is_between or found.beats(few if found.size <= k else many, toll):
            few, many = (found, many) if found.size <= k else (few, found)
        elif is_chord:  # both are best at this toll, and so is any splice of them
            break
        # The cost of k runs falls about as 1 / k^2. The chord's slope is slower, but sure.
        stride = 1 if is_between else 2 * stride
        is_chord = tries >= _MOST_GUESSES or (few.size > 1 and many.size < n)
        chord = (few.cost - many.cost) / (many.size - few.size)
        toll = chord if is_chord else toll * (found.size / k) ** (3 * stride)
    return _splice(few.places, many.places, min(k, n))


def _likely_toll(costs: RunCosts, singles: Array, k: int) -> float:
    """What the k-th run saves, if a short run's excess cost grows as the cube of its length.

    The best k runs then have equal excess, and share the sum of any short runs' cube roots.
    """
    n = len(singles)
    places = np.append(np.arange(0, n, max(n // (2 * k), 2)), n)
    excess = costs.between(places) - np.add.reduceat(singles, places[:-1])
    return float(2 * (np.cbrt(np.maximum(excess, 0.0)).sum() / k) ** 3)


def _splice(few: Array, many: Array, k: int) -> Array:
    """k runs that start as `many` and end as `few`, joined where one run holds another."""
    if (extra := k + 1 - len(few)) == 0 or k + 1 == len(many):
        return many if extra else few
    join = int((many[extra + 1 : k + 1] <= few[1:]).argmax()) + 1
    return np.concatenate([many[: join + extra], few[join:]])


@compiled_exactly
def _cost(kind: int, sums: Array, corners: Array, start: int, stop: int) -> float:
    a = (sums[stop, 0, 0] - sums[start, 0, 0]) + (sums[stop, 1, 0] - sums[start, 1, 0])
    b = (sums[stop, 0, 1] - sums[start, 0, 1]) + (sums[stop, 1, 1] - sums[start, 1, 1])
    if kind == CHORD:
        low = max(a * corners[stop, 1] - b * corners[stop, 0], 0.0)
        high = max(b * corners[start, 0] - a * corners[start, 1], 0.0)
        if low + high == 0:
            return float((a + b) * corners[start, 2])
        scale = (a + b) / (low + high)
        return float(scale * low * corners[start, 2] + scale * high * corners[stop, 2])
    if kind == VARIANCE:
        c = (sums[stop, 0, 2] - sums[start, 0, 2]) + (sums[stop, 1, 2] - sums[start, 1, 2])
        return float(c - b / a * b) if a > 0 else 0.0
    rare, common = min(a, b), max(a, b)
    if rare <= 0:
        return 0.0
    odds = rare / common
    whole = 1 + odds
    if kind == GINI:
        return float(rare / whole)
    # The last term restores what rounding took from `whole`, in half the time of log1p.
    return float((a + b) * math.log(whole) - rare * math.log(odds) + common * (odds - (whole - 1)))


@interpreted_while_small(lambda *arguments: 8 * len(arguments[-1]))
@compiled_exactly
def _cost_each(kind: int, sums: Array, corners: Array, places: Array, costs: Array) -> None:
    for i in range(len(costs)):
        costs[i] = _cost(kind, sums, corners, places[i], places[i + 1])


@interpreted_while_small(lambda *arguments: 60 * len(arguments[-1]))
@compiled_exactly
def _pay_tolls(
    kind: int,
    sums: Array,
    corners: Array,
    toll: float,
    least: Array,
    links: Array,
    queue: Array,
    takeovers: Array,
) -> int:
    """Find the best runs at this toll. Their places are left in `queue`, from the index returned.

    A later start that beats an earlier one for some stop does so for all stops after it. So the
    starts still in play form a queue, in which each has the stop at which it takes over.
    """
    n, head, tail = len(sums) - 1, 0, 0
    least[0], queue[0], takeovers[0] = 0.0, 0, 1
    for place in range(1, n + 1):
        while head < tail and takeovers[head + 1] <= place:
            head += 1
        links[place] = queue[head]
        least[place] = least[queue[head]] + _cost(kind, sums, corners, queue[head], place) + toll
        while place < n:
            rival, first = queue[tail], max(takeovers[tail], place + 1)
            # Gallop and then bisect, between stops at which this start loses and wins.
            loses, wins, step = first - 1, n + 1, 1
            while wins - loses > 1:
                stop = min(loses + step, n) if wins > n else (loses + wins) // 2
                own = least[place] + _cost(kind, sums, corners, place, stop)
                if own < least[rival] + _cost(kind, sums, corners, rival, stop):
                    wins = stop
                else:
                    loses, step = stop, 2 * step
            if wins == first and tail > head:
                tail -= 1
                continue
            if wins <= n:
                tail += 1
                queue[tail], takeovers[tail] = place, wins
            break
    first, queue[n] = n, n
    while queue[first] > 0:
        queue[first - 1] = links[queue[first]]
        first -= 1
    return first
