"""The compiled inner loop of the feature search, in single precision and laid out in lanes."""

from typing import Any

import numpy as np

from ...core.arrays import Array
from ...solvers.compiling import compiled_for_finite
from ...solvers.lanes import LANES

ZERO, ONE = np.float32(0), np.float32(1)
ENCODER_RATE, DECODER_RATE, MOMENTUM = np.float32(5), np.float32(0.5), np.float32(0.95)
MEMORY = np.float32(0.02)  # how fast the multipliers follow the scores
FLOOR = np.float32(1e-6)  # keeps every entry within reach of growing again


@compiled_for_finite
def _growth(step: Any) -> Any:
    """About exp(step), for a step cut to [-2, 2]."""
    x: Any = min(max(step, np.float32(-2)), np.float32(2))
    root = ONE + x * (np.float32(1 / 4) + x * np.float32(1 / 32))
    square = root * root
    return square * square


@compiled_for_finite
def descend(
    masses: Array,
    posteriors: Array,
    weights: Array,
    encoder: Array,
    decoder: Array,
    speeds: Array,
    scores: Array,
    pulls: Array,
    schedule: Array,
    work: Array,
    tables: Array,
) -> None:
    """Mirror descent on the smoothed error |P - R' F' P|_1, with multipliers and momentum.

    `decoder` is R[z, x] / p_x, `scores` the multipliers and `pulls` R W. `schedule` holds the
    width of the smoothing for each iteration, and the steps shrink with it.
    """
    chunks, k, m = len(masses), encoder.shape[1], posteriors.shape[1]
    merged, totals = tables[0], tables[1, :, 0]
    row, total, live = work[0], work[1], work[2:]
    for width in schedule:
        for z in range(k):
            totals[z] = ZERO
            for y in range(m):
                merged[z, y] = ZERO
        rate = ENCODER_RATE * width
        for c in range(chunks):
            mass, q, f, speed = masses[c], posteriors[c], encoder[c], speeds[0, c]
            for x in range(LANES):
                row[x] = total[x] = ZERO
            for z in range(k):
                for x in range(LANES):
                    live[z, x] = ZERO
                for y in range(m):
                    pull = rate * pulls[z, y]
                    for x in range(LANES):
                        live[z, x] += pull * q[y, x]
                for x in range(LANES):
                    row[x] += f[z, x] * live[z, x]
            for z in range(k):
                for x in range(LANES):
                    push = live[z, x] - row[x]
                    velocity = MOMENTUM * speed[z, x] + push
                    speed[z, x] = velocity
                    share = max(f[z, x] * _growth(MOMENTUM * velocity + push), FLOOR)
                    f[z, x] = share
                    total[x] += share
            for x in range(LANES):
                total[x] = ONE / total[x]
            for z in range(k):
                held = ZERO
                for x in range(LANES):
                    f[z, x] *= total[x]
                    row[x] = mass[x] * f[z, x]
                    held += mass[x] * decoder[c, z, x]
                totals[z] += held
                for y in range(m):
                    part = ZERO
                    for x in range(LANES):
                        part += row[x] * q[y, x]
                    merged[z, y] += part
        for z in range(k):
            size = mean = ZERO
            for y in range(m):
                size += merged[z, y]
                mean += merged[z, y] * pulls[z, y]
                pulls[z, y] = ZERO
            totals[z] = ONE / totals[z]
            tables[2, z, 0] = DECODER_RATE * width / size
            tables[3, z, 0] = mean
        sharpness = ONE / width
        for c in range(chunks):
            mass, q, r, speed = masses[c], posteriors[c], decoder[c], speeds[1, c]
            for y in range(m):
                for x in range(LANES):
                    row[x] = q[y, x]
                for z in range(k):
                    flow = merged[z, y] * totals[z]
                    for x in range(LANES):
                        row[x] -= flow * r[z, x]
                for x in range(LANES):
                    old = scores[c, y, x]
                    new = min(max(old + row[x] * weights[c, y, x] * sharpness, -ONE), ONE)
                    live[y, x] = new
                    scores[c, y, x] = old + MEMORY * (new - old)
            for z in range(k):
                scale, rate, mean = totals[z], tables[2, z, 0], tables[3, z, 0]
                for x in range(LANES):
                    total[x] = mass[x] * r[z, x] * scale
                    row[x] = -mean
                for y in range(m):
                    part, centre = ZERO, merged[z, y]
                    for x in range(LANES):
                        part += total[x] * live[y, x]
                        row[x] += centre * live[y, x]
                    pulls[z, y] += part
                for x in range(LANES):
                    push = rate * row[x]
                    velocity = MOMENTUM * speed[z, x] + push
                    speed[z, x] = velocity
                    r[z, x] = max(r[z, x] * scale * _growth(MOMENTUM * velocity + push), FLOOR)
