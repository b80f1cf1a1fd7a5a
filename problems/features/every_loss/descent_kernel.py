"""The compiled inner loop of the feature search, in single precision and laid out in lanes."""

from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....solvers.compiling import compiled_for_finite
from ....solvers.lanes import LANES

ZERO, ONE = np.float32(0), np.float32(1)
ENCODER_RATE, DECODER_RATE, MOMENTUM = np.float32(5), np.float32(0.5), np.float32(0.95)
MEMORY = np.float32(0.02)  # how fast the multipliers follow the scores
FLOOR = np.float32(1e-6)  # keeps every entry within reach of growing again


class Rows(NamedTuple):
    """The table. `sharpness` is the reciprocal of the scale on which each error is smoothed."""

    masses: Array
    posteriors: Array
    joint: Array
    sharpness: Array


class State(NamedTuple):
    """`decoder` is R[z, x] / p_x before it is divided by `totals`, and `gradient` is R W.

    `scores` are the multipliers W, and `merged` is the features' joint F' P.
    """

    encoder: Array
    decoder: Array
    velocities: Array
    scores: Array
    totals: Array
    gradient: Array
    merged: Array


class Scratch(NamedTuple):
    """Arrays `[z, lane]`, `[2, y, lane]`, `[2, lane]`, `[z, y]` and `[3, z]`."""

    gains: Array
    errors: Array
    lanes: Array
    flows: Array
    features: Array


@compiled_for_finite
def _three_terms(line: Array, j: int) -> tuple[Any, Any, Any]:
    """The entries from j on, with zeros past the end."""
    last = len(line) - 1
    return line[j], line[j + 1] if j < last else ZERO, line[j + 2] if j + 1 < last else ZERO


@compiled_for_finite
def _multiply(left: Array, right: Array, out: Array) -> None:
    """`left @ right`, by two rows and three terms to spare loads. BLAS is slower this small."""
    last = len(right) - 1
    for j in range(0, len(right), 3):
        u, v, w = right[j], right[min(j + 1, last)], right[min(j + 2, last)]
        for i in range(0, len(out), 2):
            (a, b, c), one = _three_terms(left[i], j), out[i]
            if i + 1 == len(out):
                for x in range(LANES):
                    one[x] = (one[x] if j else ZERO) + a * u[x] + b * v[x] + c * w[x]
                continue
            (d, e, f), two = _three_terms(left[i + 1], j), out[i + 1]
            for x in range(LANES):
                p, q, r = u[x], v[x], w[x]
                one[x] = (one[x] if j else ZERO) + a * p + b * q + c * r
                two[x] = (two[x] if j else ZERO) + d * p + e * q + f * r


@compiled_for_finite
def _step(share: Any, velocity: Any, push: Any) -> tuple[Any, Any]:
    """Nesterov's step in the logarithm, with about exp for a step cut to [-2, 2]."""
    velocity = MOMENTUM * velocity + push
    x: Any = min(max(MOMENTUM * velocity + push, np.float32(-2)), np.float32(2))
    root = ONE + x * (np.float32(1 / 4) + x * np.float32(1 / 32))
    square = root * root
    return max(share * square * square, FLOOR), velocity


@compiled_for_finite
def _accumulate(total: Array, left: Array, right: Array) -> None:
    """Add `left @ right.T`, three columns at a time."""
    size = len(right)
    for z in range(len(left)):
        for y in range(0, size, 3):
            second, third = min(y + 1, size - 1), min(y + 2, size - 1)
            a = b = c = ZERO
            for x in range(LANES):
                a += left[z, x] * right[y, x]
                b += left[z, x] * right[second, x]
                c += left[z, x] * right[third, x]
            total[z, y] += a
            if y + 1 < size:
                total[z, second] += b
            if y + 2 < size:
                total[z, third] += c


@compiled_for_finite
def _move_encoder(rows: Rows, state: State, rate: Any, scratch: Scratch) -> None:
    gains, mean, total = scratch.gains, scratch.lanes[0], scratch.lanes[1]
    state.merged.fill(ZERO)
    for c in range(len(rows.masses)):
        f, velocity = state.encoder[c], state.velocities[0, c]
        _multiply(state.gradient, rows.posteriors[c], gains)
        scratch.lanes.fill(ZERO)
        for z in range(len(f)):
            for x in range(LANES):
                mean[x] += f[z, x] * gains[z, x]
        for z in range(len(f)):
            for x in range(LANES):
                share, velocity[z, x] = _step(
                    f[z, x], velocity[z, x], rate * (gains[z, x] - mean[x])
                )
                f[z, x] = share
                total[x] += share
        for x in range(LANES):
            total[x] = ONE / total[x]
        for z in range(len(f)):
            for x in range(LANES):
                f[z, x] *= total[x]
        _accumulate(state.merged, f, rows.joint[c])


@compiled_for_finite
def _move_decoder(rows: Rows, state: State, width: Any, scratch: Scratch) -> float:
    merged, gradient, totals = state.merged, state.gradient, state.totals
    gains, flows = scratch.gains, scratch.flows
    errors, weighted = scratch.errors[0], scratch.errors[1]
    scales, rates, means = scratch.features[0], scratch.features[1], scratch.features[2]
    k, m = merged.shape
    for z in range(k):
        scales[z], size, mean = ONE / totals[z], ZERO, ZERO
        for y in range(m):
            size += merged[z, y]
            mean += merged[z, y] * gradient[z, y]
            flows[z, y], gradient[z, y] = merged[z, y] * scales[z], ZERO
        rates[z], means[z], totals[z] = DECODER_RATE * width / size, mean, ZERO
    value, sharpness = 0.0, ONE / width
    for c in range(len(rows.masses)):
        mass, scores = rows.masses[c], state.scores[c]
        r, velocity = state.decoder[c], state.velocities[1, c]
        _multiply(flows.T, r, errors)
        for y in range(m):
            part = ZERO
            for x in range(LANES):
                error, old = rows.posteriors[c, y, x] - errors[y, x], scores[y, x]
                new = min(max(old + error * rows.sharpness[c, y, x] * sharpness, -ONE), ONE)
                errors[y, x], weighted[y, x] = new, new * mass[x]
                scores[y, x] = old + MEMORY * (new - old)
                part += new * mass[x] * error
            value += float(part)
        _accumulate(gradient, r, weighted)
        _multiply(merged, errors, gains)
        for z in range(k):
            scale, rate, mean, held = scales[z], rates[z], means[z], ZERO
            for x in range(LANES):
                share, velocity[z, x] = _step(
                    r[z, x] * scale, velocity[z, x], rate * (gains[z, x] - mean)
                )
                r[z, x] = share
                held += mass[x] * share
            totals[z] += held
    for z in range(k):
        for y in range(m):
            gradient[z, y] *= scales[z]
    return value


@compiled_for_finite
def descend(rows: Rows, state: State, widths: Array, scratch: Scratch) -> float:
    """Mirror descent on the smoothed error |P - R' F' P|_1, with multipliers and momentum.

    The steps shrink with each iteration's width of smoothing. Returns the last value of the
    Lagrangian, which near a minimum is the deficiency to second order.
    """
    value = 0.0
    for width in widths:
        _move_encoder(rows, state, ENCODER_RATE * width, scratch)
        value = _move_decoder(rows, state, width, scratch)
    return value
