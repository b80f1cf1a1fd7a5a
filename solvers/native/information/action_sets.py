"""Working sets of actions for a large rate-distortion problem, or of inputs for a capacity.

Either few actions are used, or neighbours are so alike that a few do nearly as well as all. So a
set takes some actions by merit, and others evenly spaced.
"""

import numpy as np

from ....core.arrays import Array, evenly_spaced

_FEWEST = 160  # actions for which a working set is worth its rounds
_LEAST_ROOM = 32
_BY_MERIT, _BY_SPACING = 5, 2  # times the root of the size, which is about how many are used


def first_actions(merits: Array, n_labels: int, n_in_use: float = np.inf) -> Array:
    """`n_in_use` is about the most that can matter, if that is known."""
    n = len(merits)
    if n < _FEWEST:
        return np.arange(n)
    root = min(np.sqrt(min(n, 4 * n_labels)), n_in_use / _BY_MERIT + 1)
    best = np.argsort(-merits)[: int(_BY_MERIT * root) + _LEAST_ROOM]
    return np.union1d(best, evenly_spaced(np.arange(n), int(_BY_SPACING * root)))


def next_actions(used: Array, prices: Array) -> Array:
    """Add to the used actions some of those whose prices are positive or nearly so."""
    if len(prices) < _FEWEST:
        return np.arange(len(prices))
    others, room = np.delete(np.arange(len(prices)), used), len(used) // 2 + _LEAST_ROOM
    gainful = evenly_spaced(others[prices[others] > 0], room // 2)
    best = others[np.argsort(-prices[others])[:room]]
    return np.unique(np.concatenate([used, gainful, best]))
