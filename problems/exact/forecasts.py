"""Rates and distortions for the Brier loss and mutual information, over all forecasts.

A channel's rate + s * distortion is at least p @ potentials + s - M, where M is the most that

    sum over y of  b[y] w[y] + s w[y]^2 - w[y] log w[y],      b = potentials + log p,

can be for a distribution w. Each term is concave up to the bend 1 / (2 s), and strictly convex
beyond. So where the sum is greatest, at most one w[y] is past the bend. Swapping entries of w shows
that it can be the one with the largest b. That leaves a search over this one entry.
"""

from itertools import pairwise

from flint import arb

from ...core.arrays import Array
from .arithmetic import (
    INFINITY,
    ONE,
    ZERO,
    Number,
    balls,
    ceiling,
    check_exact_size,
    each,
    positive_prior,
)
from .divergences import NAMED
from .sources import Evidence, rate_of


class Prices:
    """Bounds on M. `first` is the largest b, and `others` are the rest, all rounded up."""

    def __init__(self, prior: Array, potentials: Array, slope: Number) -> None:
        *self.others, self.first = sorted(map(ceiling, potentials + each(arb.log, balls(prior))))
        self.slope = arb(slope)

    def of_others(self, charge: Number) -> Number:
        """A number above the other terms, less the charge for each unit of their mass."""
        return sum(self._most_before_bend(b - charge) for b in self.others)

    def _most_before_bend(self, b: Number) -> Number:
        s, unbent = self.slope, (b - 1).exp()
        if 2 * s * b.exp() < 1:  # the term's derivative, b + 2 s w - log w - 1, has a root
            w = unbent / (-2 * s * unbent).lambertw().exp()
            return w - s * w * w
        bend = 1 / (2 * s)
        rise = b - bend.log()  # the derivative there, whose tangent lies above the term
        return bend * (rise + s * bend + max(ceiling(-rise), arb(0)))

    def of_first(self, low: Number, high: Number, charge: Number) -> Number:
        """A number above the first term plus the charge on the mass left, for w from low to high.

        The square lies below its chord, and -w log w below its tangent, so the sum peaks at an end.
        """
        middle = arb(low + high) / 2
        gain = self.first - middle.log() - 1
        ends = (w * gain + middle + self.slope * w * w + charge * (1 - w) for w in (low, high))
        return max(map(ceiling, ends))


def brier_risk(prior: Array, channel: Array) -> Number:
    """That of forecasting each column's posterior."""
    joint = prior[:, None] * channel[:, (channel > 0).any(axis=0)]
    masses = joint.sum(axis=0)
    return (balls((joint * (masses - joint)).sum(axis=0)) / balls(masses)).sum()


def brier(
    prior: Array,
    test_channel: Array,
    potentials: Array,
    slope: Number,
    edges: Array,
    edge_charges: Array,
    distortion: Number = ONE,
) -> Evidence:
    """The `edges` rise to 1, and cut the first entry's range into boxes, each with its charge.

    No posterior's own forecast has a risk above 1.
    """
    check_exact_size("the boxes by labels", len(edges), len(prior))
    prior, slope, boxes = positive_prior(prior), max(slope, ZERO), list(pairwise([ZERO, *edges]))
    prices, most = Prices(prior, potentials, slope), INFINITY
    if edges[-1] == 1 and all(low < high for low, high in boxes):
        most = max(
            ceiling(prices.of_first(*box, charge) + prices.of_others(charge))
            for box, charge in zip(boxes, edge_charges, strict=True)
        )
    found = Evidence(distortion, ONE, ZERO, slope, prior @ potentials + slope - most)
    if (test_channel < 0).any() or (test_channel.sum(axis=1) != 1).any():
        return found
    if not (risk := brier_risk(prior, test_channel)) <= arb(distortion):
        return found
    return found._replace(rate=rate_of(NAMED["mutual"], prior, test_channel), distortion=risk)
