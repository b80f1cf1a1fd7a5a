"""Moving a channel that meets its limits to rounding into their polytope, exactly.

As in the simplex method, a few large cells take up the whole correction: a spanning forest of them
restores the marginals, and one more cell restores each limit.
"""

import numpy as np
from scipy.sparse import coo_array, csgraph

from ...core.arrays import TINY, Array, normalise_rows
from .arithmetic import ZERO
from .polytope import Polytope
from .reading import floats, rationals

_BLENDS = (0.0, 2.0**-56, 2.0**-46, 2.0**-36, 2.0**-26)
"""Shares of a channel with no zeros to blend in, each tried if the last left too little room."""


def repair(channels: Polytope, weights: Array, full_support: bool = False) -> Array | None:
    """A channel of the polytope near these floats, or None if none was found."""
    if channels.is_plainly_empty:
        return None
    spread = normalise_rows(1.0 * channels.allowed)
    near = normalise_rows(np.clip(weights, 0.0, 1.0) * channels.allowed)
    near = np.where((near * ~channels.allowed).any(axis=1, keepdims=True), spread, near)
    for blend in _BLENDS:
        found = correct(channels, rationals(near + blend * spread), channels.costs, channels.limits)
        if found is None:
            continue
        used = found > 0
        if not full_support or (used == used[0]).all():
            return found
    return None


def correct(channels: Polytope, channel: Array, costs: Array, limits: Array) -> Array | None:
    """Restore the marginals and these limits. None means that the result left the polytope."""
    joint = channels.prior[:, None] * channel
    masses = floats(joint)
    forest = _Forest(channels, masses)
    forest.balance(joint)
    excesses = (costs * joint).sum(axis=(1, 2)) - limits
    if (excesses > 0).any():
        rows = np.array([forest.reduce(matrix)[channels.allowed] for matrix in costs])
        joint[channels.allowed] += _steps(rows, excesses, masses, channels.allowed)
        forest.balance(joint)
    channel = joint / channels.prior[:, None]
    return channel if channels.contains(channel) else None


def _steps(rows: Array, excesses: Array, masses: Array, allowed: Array) -> Array:
    """Changes to a few cells, by Gaussian elimination, with `rows @ steps + excesses <= 0`."""
    held, pivots = masses[allowed], []
    room = np.minimum.outer(masses.sum(axis=1), masses.sum(axis=0) + 1e-9)[allowed]
    while (over := np.flatnonzero(excesses > 0)).size:
        slopes, needs = floats(rows[over]), floats(excesses[over])
        reach = np.abs(slopes) * held
        worst = int((needs / np.maximum(reach.max(axis=1), TINY)).argmax())
        if reach[worst].max() <= 4 * needs[worst]:  # no cell holds enough, so fill an emptier one
            reach[worst] = np.maximum(reach[worst], -slopes[worst] * room)
        limit, cell = over[worst], int(reach[worst].argmax())
        row, excess = rows[limit], excesses[limit]
        if row[cell] == 0:
            break
        pivots.append((cell, row, excess))
        factors = rows[:, cell] / row[cell]
        rows, excesses = rows - np.outer(factors, row), excesses - factors * excess
    steps = np.full(len(held), ZERO)
    for cell, row, excess in reversed(pivots):
        steps[cell] = -(excess + row @ steps) / row[cell]
    return steps


class _Forest:
    """The heaviest cells that join labels to actions, with one for each marginal to be met.

    Attributes:
        cells: `(y, action, whether it serves the label)`, from the roots outward.
    """

    def __init__(self, channels: Polytope, masses: Array) -> None:
        self.channels, (m, n) = channels, masses.shape
        labels, actions = np.nonzero(channels.allowed)
        lengths = 2 - np.log(np.maximum(masses[labels, actions], TINY))
        # Every free action is a root. Otherwise each tree takes one, when nothing else joins it.
        to_ground = np.full(n, 0.5) if channels.output is None else 1e4 - masses.sum(axis=0)
        ground = m + n
        ends = np.append(labels, np.full(n, ground)), m + np.append(actions, np.arange(n))
        edges = np.append(lengths, to_ground), np.array(ends, dtype=np.int32)
        tree = csgraph.minimum_spanning_tree(coo_array(edges, (ground + 1, ground + 1)))
        order, parents = csgraph.breadth_first_order(tree, ground, directed=False)
        self.cells = [
            (min(node, parent), max(node, parent) - m, node < m)
            for node, parent in zip(order[1:], parents[order[1:]], strict=True)
            if parent != ground
        ]

    def balance(self, joint: Array) -> None:
        """Give a joint its marginals, in place."""
        prior, output = self.channels.prior, self.channels.output
        for y, action, for_label in reversed(self.cells):
            if for_label:
                joint[y, action] += prior[y] - joint[y].sum()
            elif output is not None:
                joint[y, action] += output[action] - joint[:, action].sum()

    def reduce(self, costs: Array) -> Array:
        """What a unit of mass in each cell costs, once the forest has balanced it."""
        of_labels, of_actions = (np.full(size, ZERO) for size in costs.shape)
        for y, action, for_label in self.cells:
            if for_label:
                of_labels[y] = costs[y, action] - of_actions[action]
            else:
                of_actions[action] = costs[y, action] - of_labels[y]
        return np.asarray(costs - of_labels[:, None] - of_actions)
