"""The compiled loops of the proof."""

from .....core.arrays import Array
from .....solvers.compiling import compiled_for_finite
from .....solvers.lanes import LANES

INNER_AXES = 3
"""The corners of this many axes of a box are visited in one pass over the rows."""


@compiled_for_finite
def smooth_loads(regrets: Array, masses: Array, levels: Array, blur: float, loads: Array) -> None:
    """Each centre's load, with the hinge rounded within `blur` of its corner."""
    for centre in range(len(regrets)):
        total = 0.0
        for x in range(len(masses)):
            excess = levels[x] - regrets[centre, x]
            ramp = max(excess + blur, 0.0)
            ramp = min(ramp, 2 * blur)
            total += masses[x] * (ramp * ramp / (4 * blur) + max(excess - blur, 0.0))
        loads[centre] = total


@compiled_for_finite
def coverage(regrets: Array, openings: Array, levels: Array, blur: float, covered: Array) -> None:
    """The slope of each row's rounded hinge, summed over the centres with these weights."""
    for x in range(len(levels)):
        covered[x] = 0.0
    for centre in range(len(regrets)):
        if openings[centre] > 0:
            weight = openings[centre] / (2 * blur)
            for x in range(len(levels)):
                ramp = max(levels[x] - regrets[centre, x] + blur, 0.0)
                covered[x] += weight * min(ramp, 2 * blur)


@compiled_for_finite
def corner_loads(
    rows: Array,
    anchors: Array,
    offsets: Array,
    lows: Array,
    highs: Array,
    steps: Array,
    gains: Array,
    sums: Array,
    loads: Array,
) -> None:
    """For each box, the most that `sum_x max(0, gain_x)` reaches at a corner, where

        gain_x(corner) = intercept_x + mass_x * offset + (moments_x - mass_x * anchor) @ corner.

    Args:
        rows: In lanes: each row's moments, then its mass and its intercept.
        anchors: `[box, axis]`, as are `lows` and `highs`.
        offsets: `[box]`, as is the result `loads`.
        steps: Room for `[axis, lane]`, with at least `INNER_AXES` axes.
        gains: Room for `[2, lane]`.
        sums: Room for a number for each corner.
    """
    n_axes = anchors.shape[1]
    for box in range(len(loads)):
        for corner in range(len(sums)):
            sums[corner] = 0.0
        for chunk in range(len(rows)):
            offset = offsets[box]
            for lane in range(LANES):
                gain = rows[chunk, n_axes + 1, lane] + rows[chunk, n_axes, lane] * offset
                gains[0, lane], gains[1, lane] = gain, 0.0
            n_free = 0
            for axis in range(n_axes):
                anchor, low = anchors[box, axis], lows[box, axis]
                width = highs[box, axis] - low
                if width == 0 and low == 0:
                    continue
                for lane in range(LANES):
                    slope = rows[chunk, axis, lane] - rows[chunk, n_axes, lane] * anchor
                    steps[n_free, lane] = slope * width
                    gains[0, lane] += slope * low
                    gains[1, lane] += max(slope * width, 0.0)
                n_free += 1
            n_gaining = 0
            for lane in range(LANES):
                n_gaining += gains[0, lane] + gains[1, lane] > 0
            if n_gaining:
                for axis in range(n_free, INNER_AXES):
                    for lane in range(LANES):
                        steps[axis, lane] = 0.0
                _add_corners(steps, max(n_free - INNER_AXES, 0), gains, sums)
        most = 0.0
        for corner in range(len(sums)):
            most = max(most, sums[corner])
        loads[box] = most


@compiled_for_finite
def _add_corners(steps: Array, n_outer: int, gains: Array, sums: Array) -> None:
    """Walk the outer axes in the order of a Gray code, in which each move is along one axis."""
    for move in range(1 << n_outer):
        if move:
            bit = 0
            while not move >> bit & 1:
                bit += 1
            sign = -1.0 if move >> (bit + 1) & 1 else 1.0
            for lane in range(LANES):
                gains[0, lane] += sign * steps[INNER_AXES + bit, lane]
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
        for lane in range(LANES):
            g0, across, up = gains[0, lane], steps[1, lane], steps[2, lane]
            g1 = g0 + steps[0, lane]
            g2, g3 = g0 + across, g1 + across
            s0 += max(g0, 0.0)
            s1 += max(g1, 0.0)
            s2 += max(g2, 0.0)
            s3 += max(g3, 0.0)
            s4 += max(g0 + up, 0.0)
            s5 += max(g1 + up, 0.0)
            s6 += max(g2 + up, 0.0)
            s7 += max(g3 + up, 0.0)
        for corner, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
            sums[8 * move + corner] += total
