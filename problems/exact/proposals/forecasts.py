"""Points for the Brier loss: boxes that bound the highest price, and a test channel."""

import heapq
import math
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import lambertw

from ....core.arrays import TINY, Array, normalise_rows
from ....core.limits import MAX_PROOF_NUMBERS
from ..arithmetic import INFINITY, ONE, ZERO, Number, ceiling, positive_prior
from ..divergences import NAMED
from ..forecasts import Prices, brier_risk
from ..reading import floats, rational, rationals, read_point
from ..sources import rate_of
from ..statements import Fields
from .points import share_within

_PRECISION = 1e-13  # of the highest price, in nats and in units of loss
_MOST_BOXES = 1000
_STEEP = 40.0  # with this much more slope than log(labels), each best forecast is all but certain
_LARGEST = 1e9  # of a potential or a slope


def brier_points(fields: Fields, kept: Array, result: Any, rate: Number) -> Fields:
    prior, slope = positive_prior(fields["prior"]), float(read_point(result, "slope"))
    slope = _STEEP + np.log(len(prior)) if slope > _LARGEST else max(slope, 0.0)
    given = np.clip(read_point(result, "potentials", len(kept))[kept], -_LARGEST, _LARGEST)
    dual = {"potentials": rationals(given), "slope": rational(slope)}
    guess = read_point(result, "test_channel", len(kept), None)[kept]
    channel = _test_channel(prior, guess, fields.get("distortion"), rate)
    return {"test_channel": channel, **dual, **_boxes(Prices(prior, **dual))}


def _test_channel(prior: Array, guess: Array, distortion: Number, rate: Number) -> Array:
    """The result's channel, with a chance of telling all or nothing if it is over its limit."""
    channel = rationals(normalise_rows(np.clip(guess, 0.0, 1.0)))
    channel[np.arange(len(prior)), floats(channel).argmax(axis=1)] += 1 - channel.sum(axis=1)
    if distortion is not None:
        share = share_within(distortion, brier_risk(prior, channel))
    else:
        share = (
            ONE
            if rate == INFINITY
            else share_within(rate, rate_of(NAMED["mutual"], prior, channel))
        )
    if share == 1:
        return channel
    anchor = np.ones((len(prior), 1)) if distortion is None else np.eye(len(prior))
    return np.hstack([share * channel, np.where(anchor, 1 - share, ZERO)])


def _boxes(prices: Prices) -> Fields:
    """Halve the box with the highest bound, until that is as low as some forecast's price."""
    others, slope = floats(np.array(prices.others)), float(prices.slope)
    boxes: list[tuple[Number, Number, Number, Number]] = []

    def add(low: Number, high: Number) -> Number:
        middle = (low + high) / 2
        charge = rational(_charge(others, slope, float(floats(1 - middle))))
        rest = prices.of_others(charge)
        heapq.heappush(
            boxes, (-ceiling(prices.of_first(low, high, charge) + rest), low, high, charge)
        )
        return ceiling(prices.of_first(middle, middle, charge) + rest)

    attained, most = add(ZERO, ONE), min(_MOST_BOXES, MAX_PROOF_NUMBERS // (len(others) + 1))
    while len(boxes) < most and -boxes[0][0] > attained + _PRECISION * min(slope or 1.0, 1.0):
        _, low, high, _ = heapq.heappop(boxes)
        attained = max(attained, add(low, (low + high) / 2), add((low + high) / 2, high))
    _, _, edges, charges = np.array(sorted(boxes, key=lambda box: box[1])).T
    return {"edges": edges, "edge_charges": charges}


def _charge(others: Array, slope: float, mass: float) -> float:
    """The charge at which the other labels take this much mass, or all that they can."""
    if not len(others):
        return -_LARGEST

    def excess(charge: float) -> float:
        unbent = np.exp(np.minimum(others - charge - 1, -np.log(max(2 * math.e * slope, 1e-3))))
        roots = lambertw(np.maximum(-2 * slope * unbent, -0.36787944117144)).real
        return float((unbent * np.exp(-roots)).sum() - mass)

    low = others.min() - 10.0
    high = others.max() + 1 + np.log(len(others) / max(mass, TINY))
    return float(low if excess(low) <= 0 else brentq(excess, low, high, xtol=1e-15, disp=False))
