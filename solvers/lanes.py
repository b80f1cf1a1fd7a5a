"""The layout of the compiled loops: `[chunk, quantity, lane]`, with one row of a table in a lane.

A chunk fits the cache, and every innermost loop is one SIMD loop over rows.
"""

import numpy as np

from ..core.arrays import Array

LANES = 256


def to_lanes(rows: Array, dtype: type = np.float64) -> Array:
    """Lay out `[x, i]` as `[chunk, i, lane]`, repeating the last row to fill the last chunk."""
    padded = np.concatenate([rows, np.repeat(rows[-1:], -len(rows) % LANES, axis=0)])
    return np.ascontiguousarray(padded.reshape(-1, LANES, rows.shape[1]).swapaxes(1, 2), dtype)


def masses_to_lanes(masses: Array) -> Array:
    """Lay out `[x]` as `[chunk, lane]`, with no mass in the lanes that fill the last chunk."""
    return np.append(masses, np.zeros(-len(masses) % LANES)).reshape(-1, LANES)


def from_lanes(lanes: Array, n: int) -> Array:
    """The inverse of `to_lanes`."""
    return lanes.swapaxes(1, 2).reshape(-1, lanes.shape[1])[:n].copy()
