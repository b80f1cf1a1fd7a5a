"""The layout of the compiled loops: `[chunk, quantity, lane]`, with one row of a table in a lane.

A chunk fits the cache, and every innermost loop is one SIMD loop over rows.
"""

import math

import numpy as np

from ..core.arrays import Array
from .compiling import two_forms

LANES = 256
_CACHE_LINE = 64

# An interpreted `for x in across(LANES)` runs once, with x a slice, so that NumPy takes all the
# lanes together. A sum over that loop is then a vector, until `lane_total` adds it up.
across = two_forms(range, lambda _: [slice(None)])
larger = two_forms(max, np.maximum)
lane_total = two_forms(float, np.add.reduce)


def new_lanes(*shape: int, dtype: type = np.float64) -> Array:
    """Zeros `[*shape, lane]` that start on a cache line, so that no SIMD load straddles two."""
    size = math.prod(shape) * LANES * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    first = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return raw[first : first + size].view(dtype).reshape(*shape, LANES)


def to_lanes(rows: Array, dtype: type = np.float64) -> Array:
    """Lay out `[x, i]` as `[chunk, i, lane]`, repeating the last row to fill the last chunk."""
    (full, rest), width = divmod(len(rows), LANES), rows.shape[1]
    lanes = new_lanes(full + bool(rest), width, dtype=dtype)
    lanes[:full] = rows[: full * LANES].reshape(full, LANES, width).swapaxes(1, 2)
    if rest:
        lanes[full, :, :rest], lanes[full, :, rest:] = rows[-rest:].T, rows[-1, :, None]
    return lanes


def masses_to_lanes(masses: Array) -> Array:
    """Lay out `[x]` as `[chunk, lane]`, with no mass in the lanes that fill the last chunk."""
    return np.append(masses, np.zeros(-len(masses) % LANES)).reshape(-1, LANES)


def from_lanes(lanes: Array, n: int) -> Array:
    """The inverse of `to_lanes`."""
    return lanes.swapaxes(1, 2).copy().reshape(-1, lanes.shape[1])[:n]
