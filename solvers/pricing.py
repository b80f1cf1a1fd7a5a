"""The price of an action, h_a: the function on which every rate-distortion certificate rests.

For scores u[y, a] and a prior p,

    h_a = max over posteriors w of  w.u_a - D_g(w, p)
        = min over lambda of  sum_y p_y g*(u_ya + lambda) - lambda.

Any lambda gives an upper estimate, so an inexact root weakens a bound but never falsifies it.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import EPS, TINY, Array
from ..core.divergences import MUTUAL, Divergence

LEAST_EXPONENT = -230.0
"""Exponentials are floored here, so that their products are not slow subnormals."""


class Prices(NamedTuple):
    """For each action: h, its maximiser w (the gradient), and k, where the Hessian of h is
    diag(k) - k k' / sum(k). `shifts` holds lambda, and `size` the scale of the rounding in h.
    """

    values: Array
    posteriors: Array
    curvatures: Array
    shifts: Array
    size: Array


def price(
    f: Divergence,
    scores: Array,
    prior: Array,
    start: Array | None = None,
    *,
    precision: float = 1e-13,
    safe: bool = False,
) -> Prices:
    """Price every column of `scores`, where -inf forbids a cell. `start` guesses lambda.

    With `safe`, h never errs downward by more than rounding, in proportion to `size`.
    """
    if f == MUTUAL:
        return _softmax(scores, prior, safe)
    top = scores.max(axis=0)
    below = scores - top
    level, t, dt = _root(f, below, prior, None if start is None else start + top, precision)
    below += level
    conjugates = f.conjugate(below) if safe else f.quick_conjugate(below, t)
    values = prior @ conjugates - level + top
    size = np.abs(level) + np.abs(top) + (prior @ np.abs(conjugates) if safe else 0.0)
    t *= prior[:, None]
    dt *= prior[:, None]
    # One linearised step more makes each posterior sum to 1, even where a pole blurs the root.
    missing = 1 - t.sum(axis=0)
    step = missing / np.maximum(dt.sum(axis=0), TINY)
    t += dt * step
    if not safe:
        values -= np.minimum(missing * step / 2, precision)
    return Prices(values, np.maximum(t, 0.0, out=t), dt, level - top, size)


def safe_prices(prices: Prices, potentials: Array) -> Array:
    """Prices raised by the most that rounding can have taken from them."""
    size = prices.size + np.abs(potentials) @ prices.posteriors + np.abs(prices.values)
    return np.where(prices.values == -np.inf, -np.inf, prices.values + 8 * EPS * size)


def _softmax(scores: Array, prior: Array, safe: bool) -> Prices:
    w = scores + np.log(prior)[:, None]
    top = w.max(axis=0)
    w -= top
    # The floor errs upward.
    np.exp(np.maximum(w, LEAST_EXPONENT, out=w), out=w)
    totals = w.sum(axis=0)
    w *= 1 / totals
    values = top + np.log(totals)
    size = 1 + np.abs(top) - np.log(prior) @ w if safe else np.zeros_like(top)
    if safe and max(scores[0].max(), -scores[0].min()) < 0.1 and np.abs(scores).max() < 0.1:
        values, size = np.log1p(prior @ np.expm1(scores)), prior @ np.abs(scores)
    return Prices(values, w, w, -values, size)


def _root(
    f: Divergence, below: Array, prior: Array, start: Array | None, precision: float
) -> tuple[Array, Array, Array]:
    """The level at which the ratios t = ratio(below + level) have mean 1, with t and dt.

    Newton's method runs on slope(mean of t), which is linear in the level for mutual information
    and nearly so otherwise, inside a bracket. As t_y <= 1 / p_y, the bracket avoids any pole.
    """
    caps = f.slope(1 / np.maximum(prior, 1e-150))
    high = ((caps - 4 * EPS * np.abs(caps))[:, None] - below).min(axis=0)
    neutral = float(f.slope(np.ones(1))[0])
    low = np.minimum(neutral, high)
    if not f.smooth:
        # Halving the floats between the ends, not the distance, is exact for any range.
        near, far = np.zeros(len(low), dtype=np.int64), (high - low).view(np.int64) + 1
        for _ in range(63):
            middle = near + (far - near) // 2
            over = prior @ f.ratio(below + (low + middle.view(float)))[0] > 1
            near, far = np.where(over, near, middle), np.where(over, middle, far)
        level = np.minimum(low + near.view(float), high)
        return level, *f.ratio(below + level)
    if start is None:  # the root for the exponential that matches the ratio near t = 1
        rate = max(float(f.ratio(np.full(1, neutral))[1][0]), TINY)
        start = neutral - np.log(prior @ np.exp(np.maximum(rate * below, LEAST_EXPONENT))) / rate
    level = np.clip(start, low, high)
    t, dt = f.ratio(below + level)
    live, mean, rise = np.arange(len(level)), prior @ t, prior @ dt
    for attempt in range(120):
        at, error = level[live], mean - 1
        low, high = np.where(error < 0, at, low), np.where(error < 0, high, at)
        slope = f.slope(mean)
        step = (neutral - slope) * f.ratio(slope)[1] / rise
        # The first test bounds the error in h, and the second that in the posterior.
        settled = np.abs(error * step) <= precision * np.minimum(np.abs(at), 1.0)
        settled &= error * error <= max(precision, 1e-11)
        settled |= np.abs(error) <= 1e-14
        settled |= np.fmin(np.abs(step), high - low) <= 2 * EPS * np.abs(at)
        if settled.all():
            break
        # The first upper end is often the root itself, so early steps may land on it.
        ahead = np.minimum(at + step, high) if attempt < 2 else at + step
        inside = (ahead > low) & (ahead <= high) & (attempt < 12 or attempt % 2 == 0)
        ahead = np.where(settled, at, np.where(inside, ahead, (low + high) / 2))
        if len(live) == len(level) and 2 * settled.sum() < len(level):
            level = ahead
            new_t, new_dt = t, dt = f.ratio(below + level)
        else:
            live, low, high = live[~settled], low[~settled], high[~settled]
            level[live] = ahead[~settled]
            new_t, new_dt = f.ratio(below[:, live] + level[live])
            t[:, live], dt[:, live] = new_t, new_dt
        mean, rise = prior @ new_t, prior @ new_dt
    return level, t, dt
