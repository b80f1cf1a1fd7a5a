"""The channels that meet linear constraints: repairing a point, and explaining an empty set."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import EPS, TINY, Array, normalise_rows
from ..core.limits import MAX_NONZEROS, check_size
from ..core.settings import Deadline
from .backends.highs import solve_linear
from .forms import Costs, LinearProgram

ALLOWANCE = 16 * EPS
"""The relative excess with which a limit still counts as met. An equality can be met no closer."""

_PROJECTIONS, _HURRIED_PROJECTIONS = 10, 3
_MOST_HELD, _HURRIED_HELD = 10_000, 2000  # limits, whose linear system a projection solves
_LARGEST_COEFFICIENT = 1e12
_LEAST_EXCESS = 1e-13  # beyond the rounding of a vertex
_SURE_EXCESS = 1e-8  # beyond the tolerances of a linear solver
_BINDING = 1e-9  # the least multiplier of a limit that matters
_ROOM_WORTH = 1e-4  # beside an excess, so that none is taken on for the sake of room


class Conflict(NamedTuple):
    """A limit that cannot be met together with `others`, and the nearest that could be.

    `place` is None if the forbidden cells alone rule out the output distribution.
    """

    place: int | None
    others: list[int]
    nearest: float


class _Vertex(NamedTuple):
    """A linear program's channel, each limit's multiplier, and the most by which one is passed."""

    channel: Array
    multipliers: Array
    excess: float


@dataclass(frozen=True, eq=False)
class Polytope:
    """The channels `[y, a]` whose expected `costs`, all at least 0, are within their `limits`.

    They meet the limits marked `exact`, avoid the `forbidden` cells, and have the distribution
    `output` if that is given.
    """

    prior: Array
    costs: Costs
    limits: Array
    exact: Array
    forbidden: Array | None = None
    output: Array | None = None
    deadline: Deadline = field(default_factory=Deadline)

    def measures(self, channel: Array) -> Array:
        return self.costs.means(self.prior[:, None] * channel)

    def _unmet(self, channel: Array) -> Array:
        excess = self.measures(channel) - self.limits
        return np.where(self.exact, np.abs(excess), excess) > ALLOWANCE * np.abs(self.limits)

    def contains(self, channel: Array) -> bool:
        return not self._unmet(channel).any() and self._has_output(channel)

    def _has_output(self, channel: Array) -> bool:
        if self.output is None:
            return True
        return bool((np.abs(self.prior @ channel - self.output) <= ALLOWANCE * self.output).all())

    def repair(self, channel: Array) -> Array | None:
        """A nearby point of the polytope, or None if none is known."""
        channel = self._project(channel)
        if self.contains(channel):
            return channel
        if self.anchor is None or not self._has_output(channel):
            return self.anchor
        own, safe, over = self.measures(channel), self.measures(self.anchor), self._unmet(channel)
        shares = np.where(self.exact, 0.0, self.limits - safe)[over] / (own - safe)[over]
        share = max(shares.min(), 0.0)
        return share * channel + (1 - share) * self.anchor

    def _project(self, channel: Array) -> Array:
        """Affine scaling: the least relative changes that meet the violated limits exactly."""
        if (self.limits == 0).any():
            kept = np.where(self.costs.charge(1.0 * (self.limits == 0)) > 0, 0.0, channel)
            channel = normalise_rows(kept) if kept.any(axis=1).all() else channel
        held = self.exact.copy()
        for count in range(_PROJECTIONS):
            if count >= _HURRIED_PROJECTIONS:  # this is sure, but it may use costly cells
                channel = self._with_output(channel)
            if self.contains(channel) or (count >= _HURRIED_PROJECTIONS and self.deadline.passed):
                break
            held |= self._unmet(channel)
            if held.sum() > (_HURRIED_HELD if self.deadline.passed else _MOST_HELD):
                break
            factors = 1 + self._relative_change(channel, np.flatnonzero(held))
            if not np.isfinite(factors).all():
                break
            channel = normalise_rows(channel * np.maximum(factors, EPS))
        return channel

    def _with_output(self, channel: Array) -> Array:
        """Take from the actions that have too much, and share it among those that lack some."""
        if self.output is None or self.forbidden is not None or self._has_output(channel):
            return channel
        kept = channel * np.minimum(self.output / np.maximum(self.prior @ channel, TINY), 1.0)
        lacking = np.maximum(self.output - self.prior @ kept, 0.0)
        kept += np.outer(np.maximum(1 - kept.sum(axis=1), 0.0), normalise_rows(lacking))
        # Those lacks were differences, which round away a rare action's. These are relative.
        output = self.prior @ (kept := normalise_rows(kept))
        share = (self.output / np.maximum(output, TINY)).min(initial=1.0)
        return np.asarray(share * kept + np.maximum(self.output - share * output, 0.0))

    def _relative_change(self, channel: Array, held: Array) -> Array:
        """The least, under the joint, that gives the output and makes the held limits tight."""
        from .native.interior_point import invert, invert_definite

        costs, joint = self.costs.take(held), self.prior[:, None] * channel
        excess, means = costs.means(joint) - self.limits[held], costs.by_label(channel)
        gram = costs.gram(joint)
        pivots = 1e-15 * gram.diagonal() + TINY
        gram -= (means * self.prior) @ means.T
        if self.output is not None:  # each action's price moves mass along a graph's edges
            output, edges = np.maximum(self.prior @ channel, TINY), channel.T * np.sqrt(self.prior)
            solve = invert(output, np.zeros((len(output), 1)), edges, 1e-13 * output)
            prices = solve(self.output - output * (self.output.sum() / output.sum()))
            coupling = costs.by_action(joint) - means @ joint
            responses = solve(coupling.T).T if len(held) else coupling
            gram, excess = gram - coupling @ responses.T, excess + coupling @ prices
        multipliers = excess
        if len(held):
            multipliers = invert_definite(gram, np.maximum(gram.diagonal(), 0.0) + pivots)(excess)
        change = -costs.charge(multipliers)
        if self.output is not None:
            change += prices + multipliers @ responses
        return np.asarray(change - (channel * change).sum(axis=1, keepdims=True))

    @cached_property
    def _roomiest(self) -> _Vertex | None:
        return self._solve(np.flatnonzero(self.limits < np.inf))

    @cached_property
    def anchor(self) -> Array | None:
        """The point with the most slack in its tightest limit, if there is one."""
        return self._polish(self._roomiest)

    def cheapest(self, place: int) -> tuple[Array | None, Array]:
        """The point at which one cost is least, and its fall for each unit of each limit."""
        vertex = self._solve(np.flatnonzero(self.limits < np.inf), place)
        return self._polish(vertex), 0 * self.exact if vertex is None else vertex.multipliers

    def _polish(self, vertex: _Vertex | None) -> Array | None:
        channel = None if vertex is None else self._project(vertex.channel)
        return channel if channel is not None and self.contains(channel) else None

    def conflict(self, order: list[int]) -> Conflict | None:
        """A limit that cannot be met with those before it in this order, though they can be."""
        vertex = None if self.anchor is not None else self._roomiest
        order = [place for place in order if self.limits[place] < np.inf]
        while vertex is not None and vertex.excess > _LEAST_EXCESS:
            involved = np.flatnonzero(np.abs(vertex.multipliers[order]) > _BINDING)
            if not len(involved):
                is_sure = vertex.excess > _SURE_EXCESS and self.forbidden is not None
                return Conflict(None, [], np.nan) if is_sure else None
            place, order = order[involved[-1]], order[: involved[-1]]
            side, vertex = np.sign(vertex.multipliers[place]), self._solve(np.array(order, int))
            if vertex is not None and vertex.excess <= _LEAST_EXCESS:
                if (best := self._solve(np.array(order, int), place, side)) is None:
                    return None
                nearest = float(self.measures(best.channel)[place])
                others = [j for j in order if abs(best.multipliers[j]) > _BINDING]
                is_sure = side * (nearest - self.limits[place]) > _LEAST_EXCESS
                return Conflict(place, others, nearest) if is_sure else None
        return None

    def _solve(self, limited: Array, cost: int | None = None, sign: float = 1.0) -> _Vertex | None:
        """Under these limits, minimise one cost times `sign`, or else the largest excess."""
        from scipy import sparse

        (m, n), matrix = self.costs.shape, self.costs.matrix
        check_size("The linear program", matrix.size + 2 * m * n, limit=MAX_NONZEROS)
        if self.deadline.passed:
            return None
        rows: Any = sparse.csr_array(matrix * np.repeat(self.prior, n))
        rows.data = np.minimum(rows.data, _LARGEST_COEFFICIENT)
        mirrored = limited[self.exact[limited]]
        blocks, levels = (
            [rows[limited], -rows[mirrored]],
            [self.limits[limited], -self.limits[mirrored]],
        )
        if self.output is not None:  # as the rows sum to 1, limits from above suffice
            blocks.append(sparse.kron(self.prior[None], sparse.eye_array(n)))
            levels.append(self.output * (1 + _LEAST_EXCESS) + _LEAST_EXCESS / n)
        upper, free = np.concatenate(levels), float(cost is None)  # may the excess leave 0?
        # An equality leaves no room, and must not stop the others from having some.
        is_loose = np.pad(~self.exact[limited], (0, len(upper) - len(limited)))
        sums = sparse.kron(sparse.eye_array(m), np.ones((1, n)))
        allowed = np.ones(m * n) if self.forbidden is None else ~self.forbidden.ravel()
        spare = sparse.coo_array(np.c_[-np.ones(len(upper)), is_loose])
        linear = LinearProgram(
            np.append(
                np.zeros(m * n) if cost is None else sign * rows[[cost]].toarray(),
                [free, -_ROOM_WORTH * free],
            ),
            sparse.block_array([[sums, None], [sparse.vstack(blocks), spare]], format="csr"),
            np.append(np.ones(m), np.full(len(upper), -np.inf)),
            np.append(np.ones(m), upper),
            np.zeros(m * n + 2),
            np.append(allowed, [np.inf if free else 0.0, free]),
        )
        if (solved := solve_linear(linear, self.deadline)) is None:
            return None
        weights, duals = np.maximum(solved[0][:-2] * allowed, 0.0).reshape(m, n), -solved[1][m:]
        multipliers = np.bincount(limited, duals[: len(limited)], len(self.limits)).astype(float)
        multipliers[mirrored] -= duals[len(limited) :][: len(mirrored)]
        is_channel = np.abs(weights.sum(axis=1) - 1).max() < 1e-6
        return _Vertex(normalise_rows(weights), multipliers, solved[0][-2]) if is_channel else None
