"""Moving a channel that meets its limits to rounding into their polytope, exactly.

As in the simplex method, a few large cells take up the whole correction: a spanning forest of them
restores the marginals, and one more cell restores each limit.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array, csgraph, csr_array, diags_array, eye_array, hstack, kron, vstack

from ....core.arrays import EPS, TINY, Array, normalise_rows
from ....core.limits import MAX_PROOF_NUMBERS
from ..arithmetic import ZERO, is_nonzero
from ..polytope import Polytope
from ..reading import floats, rationals
from ..sparse import Sparse

_BLENDS = (0.0, 2.0**-56, 2.0**-46, 2.0**-36, 2.0**-26)
"""Shares of a channel with no zeros to blend in, each tried if the last left too little room."""

_FEW_LIMITS = 8
_SLACK = 1e-4
"""The room that an inner point seeks within each limit, as a share of its largest cost."""


def repair(channels: Polytope, weights: Array, full_support: bool = False) -> Array | None:
    """A channel of the polytope near these floats, or None if none was found."""
    if channels.is_plainly_empty:
        return None
    spread = normalise_rows(1.0 * channels.allowed)
    near = normalise_rows(np.clip(weights, 0.0, 1.0) * channels.allowed)
    near = np.where((near * ~channels.allowed).any(axis=1, keepdims=True), spread, near)
    for blend in _blends(channels, near, spread):
        found = correct(channels, rationals(blend), channels.costs, channels.limits)
        if found is None:
            continue
        used = found > 0
        if not full_support or (used == used[0]).all():
            return found
    return None


def _blends(channels: Polytope, near: Array, spread: Array) -> Iterator[Array]:
    """Starts for `correct`. Many limits that bind at once would make it slow, and may defeat it."""
    if len(channels.limits) <= _FEW_LIMITS:
        yield from (near + blend * spread for blend in _BLENDS)
    if len(channels.limits) > 1:
        inner, least = _inner_point(channels, near)
        for blend in _BLENDS[1:]:
            yield near + min(least + blend, 1.0) * (inner - near)


def _inner_point(channels: Polytope, near: Array) -> tuple[Array, float]:
    """A channel well within each limit that leaves room, and the share of it that `near` needs."""
    from scipy.optimize import linprog

    (count, m, n), costs, prior = channels.costs.shape, channels.costs, floats(channels.prior)
    entries = floats(costs.values) * prior[costs.columns // n]
    rows = csr_array((entries, (costs.rows, costs.columns)), (count, m * n))
    sizes = np.maximum(abs(rows).max(axis=1).toarray().ravel(), TINY)
    rows, limits = (
        diags_array(1 / sizes) @ rows,
        np.clip(floats(channels.limits) / sizes, -1e9, 1e9),
    )
    sums, totals = [kron(eye_array(m), np.ones((1, n)))], [np.ones(m)]
    if channels.output is not None:
        sums, totals = [*sums, kron(prior[None], eye_array(n))], [*totals, floats(channels.output)]
    marginals, most = vstack(sums), np.append(channels.allowed, np.full(count, _SLACK))
    found = (
        linprog(
            np.append(np.zeros(m * n), -np.ones(count)),
            hstack([rows, eye_array(count)]),
            limits,
            hstack([marginals, csr_array((marginals.shape[0], count))]),
            np.concatenate(totals),
            np.c_[0 * most, most],
        )
        if np.isfinite(rows.data).all()
        else None
    )
    if found is None or found.x is None:
        return near, 0.0
    inner = np.maximum(found.x[: m * n], 0.0)
    room, excess = limits - rows @ inner, rows @ near.ravel() - limits + 8 * EPS
    shares = (excess / np.maximum(room + excess, TINY))[room > _SLACK / 100]
    return inner.reshape(m, n), 2 * float(shares.max(initial=0.0))


def correct(channels: Polytope, channel: Array, costs: Sparse, limits: Array) -> Array | None:
    """Restore the marginals and these limits. None means that the result left the polytope."""
    joint = start = channels.prior[:, None] * channel
    masses, allowed = floats(start), channels.allowed
    forest, rows = _Forest(channels, masses), dict[int, Array]()
    forest.balance(start)
    excesses = costs.times(start) - limits
    # Only the limits that some attempt has passed take part.
    while passed := set(np.flatnonzero(costs.times(joint) > limits).tolist()) - rows.keys():
        if (len(rows) + len(passed)) * allowed.sum() > MAX_PROOF_NUMBERS + 2 * allowed.size:
            return None
        rows |= {j: forest.reduce(costs.row(j))[allowed] for j in sorted(passed)}
        joint = start.copy()
        joint[allowed] += _steps(np.array([*rows.values()]), excesses[[*rows]], masses, allowed)
        forest.balance(joint)
    channel = joint / channels.prior[:, None]
    return channel if channels.contains(channel) else None


def _steps(rows: Array, excesses: Array, masses: Array, allowed: Array) -> Array:
    """Changes to a few cells, by Gaussian elimination, with `rows @ steps + excesses <= 0`."""
    held, rough, pivots = masses[allowed], floats(rows), []
    room = np.minimum.outer(masses.sum(axis=1), masses.sum(axis=0) + 1e-9)[allowed]
    while (over := np.flatnonzero(excesses > 0)).size:
        slopes, needs = rough[over], floats(excesses[over])
        reach = np.abs(slopes) * held
        worst = int((needs / np.maximum(reach.max(axis=1), TINY)).argmax())
        if reach[worst].max() <= 4 * needs[worst]:  # no cell holds enough, so fill an emptier one
            reach[worst] = np.maximum(reach[worst], -slopes[worst] * room)
        limit, cell = over[worst], int(reach[worst].argmax())
        if (pivot := rows[limit, cell]) == 0:
            break
        cells, others = (np.flatnonzero(is_nonzero(line)) for line in (rows[limit], rows[:, cell]))
        row, excess, factors = (
            rows[limit, cells] / pivot,
            excesses[limit] / pivot,
            rows[others, cell],
        )
        pivots.append((cell, cells, row, excess))
        rows[block := np.ix_(others, cells)] -= np.outer(factors, row)
        rough[block] = floats(rows[block])
        excesses[others] -= factors * excess
    steps = np.full(len(held), ZERO)
    for cell, cells, row, excess in reversed(pivots):
        steps[cell] = -(excess + row @ steps[cells])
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
