"""The channels that meet linear constraints: repairing a point, and explaining an empty set."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import EPS, TINY, Array, normalise_rows
from ..core.limits import MAX_NONZEROS, check_size
from ..core.settings import Deadline
from .backends.highs import solve_linear
from .forms import LinearProgram

ALLOWANCE = 16 * EPS
"""The relative excess with which a limit still counts as met. An equality can be met no closer."""

_PROJECTIONS, _HURRIED_PROJECTIONS = 8, 2
_LARGEST_COEFFICIENT = 1e12
_LEAST_EXCESS = 1e-13  # beyond the rounding of a vertex
_BINDING = 1e-9  # the least multiplier of a limit that matters


class Conflict(NamedTuple):
    """A limit that cannot be met together with `others`, and the least that could be.

    `place` is None if the forbidden cells alone rule out the output distribution.
    """

    place: int | None
    others: list[int]
    nearest: float


@dataclass(frozen=True, eq=False)
class Polytope:
    """The channels `[y, a]` whose expected `costs[j]`, all at least 0, are within `limits[j]`.

    They also avoid the `forbidden` cells, and have the distribution `output` if that is given.
    """

    prior: Array
    costs: Array
    limits: Array
    forbidden: Array | None = None
    output: Array | None = None
    deadline: Deadline = field(default_factory=Deadline)

    def measures(self, channel: Array) -> Array:
        return np.asarray(np.einsum("jya,ya->jy", self.costs, channel) @ self.prior)

    def contains(self, channel: Array) -> bool:
        met = (self.measures(channel) <= self.limits * (1 + ALLOWANCE)).all()
        return bool(met) and self._has_output(channel)

    def _has_output(self, channel: Array) -> bool:
        if self.output is None:
            return True
        return bool((np.abs(self.prior @ channel - self.output) <= ALLOWANCE * self.output).all())

    def repair(self, channel: Array) -> Array | None:
        """A nearby point of the polytope, or None if none is known."""
        channel, inside = self._project(channel)
        if inside:
            return channel
        if self.anchor is None or not self._has_output(channel):
            return self.anchor
        own, safe = self.measures(channel), self.measures(self.anchor)
        over = own > np.maximum(self.limits, safe)
        share = max(((self.limits - safe)[over] / (own - safe)[over]).min(initial=1.0), 0.0)
        return share * channel + (1 - share) * self.anchor

    def _project(self, channel: Array) -> tuple[Array, bool]:
        """Affine scaling: the least relative change that meets the violated limits exactly."""
        for ruled_out in self.costs[self.limits == 0] > 0:
            kept = np.where(ruled_out, 0.0, channel)
            channel = normalise_rows(kept) if kept.any(axis=1).all() else channel
        for count in range(_PROJECTIONS):
            if self.contains(channel):
                return channel, True
            if count >= _HURRIED_PROJECTIONS and self.deadline.passed:
                break
            joint = self.prior[:, None] * channel
            directions = self.costs - np.einsum("jya,ya->jy", self.costs, channel)[..., None]
            factors = np.ones(channel.shape)
            if self.output is not None:
                move_output = self._output_mover(channel)
                factors += move_output(self.output - self.prior @ channel)
                for direction in directions:
                    direction -= move_output((joint * direction).sum(axis=0))
            flat = directions.reshape(len(directions), -1)
            excess = self.measures(channel * factors) - self.limits
            factors -= np.tensordot(
                _multipliers((flat * joint.ravel()) @ flat.T, excess), directions, 1
            )
            if not np.isfinite(factors).all():
                break
            channel = normalise_rows(channel * np.maximum(factors, EPS))
        return channel, self.contains(channel)

    def _output_mover(self, channel: Array) -> Callable[[Array], Array]:
        """From a change in the output distribution to the least relative change that makes it."""
        from .native.interior_point import invert

        output, edges = np.maximum(self.prior @ channel, TINY), channel.T * np.sqrt(self.prior)
        solve = invert(output, np.zeros((len(output), 1)), edges, 1e-13 * output)

        def move(change: Array) -> Array:
            prices = solve(change - output * change.sum())
            return np.asarray(prices - (channel @ prices)[:, None])

        return move

    @cached_property
    def _roomiest(self) -> tuple[Array, Array] | None:
        return self._solve(None, np.flatnonzero(self.limits < np.inf))

    @cached_property
    def anchor(self) -> Array | None:
        """The point with the most slack in its tightest limit, if there is one."""
        return self._polish(self._roomiest)

    def cheapest(self, place: int) -> Array | None:
        """The point at which one cost is least, if there is one."""
        return self._polish(self._solve(place, np.flatnonzero(self.limits < np.inf)))

    def multipliers(self, place: int) -> Array:
        """By how much the least of one cost falls for each unit of each limit."""
        limited, multipliers = np.flatnonzero(self.limits < np.inf), np.zeros(len(self.limits))
        if (solved := self._solve(place, limited)) is not None:
            multipliers[limited] = np.abs(solved[1])
        return multipliers

    def _polish(self, solved: tuple[Array, Array] | None) -> Array | None:
        channel, inside = (None, False) if solved is None else self._project(solved[0])
        return channel if inside else None

    def conflict(self, order: list[int]) -> Conflict | None:
        """The first limit, in this order, that cannot be met with those before it."""
        if self.anchor is not None or self.deadline.passed:
            return None
        order = [place for place in order if self.limits[place] < np.inf]
        if self._roomiest is None:
            return None if self.output is None else Conflict(None, [], np.nan)
        for count, place in enumerate(order):
            solved = self._solve(place, np.array(order[:count], dtype=int))
            if solved is None:
                return None
            least, binding = (
                float(self.measures(solved[0])[place]),
                np.abs(solved[1]) > _BINDING,
            )
            if least > self.limits[place] + _LEAST_EXCESS:
                return Conflict(
                    place, [j for j, b in zip(order, binding, strict=False) if b], least
                )
        return None

    def _solve(self, objective: int | None, limited: Array) -> tuple[Array, Array] | None:
        """Minimise one cost, or else the largest excess. Gives the limits' multipliers too."""
        from scipy import sparse

        m, n = self.costs.shape[1:]
        check_size("The linear program", m, n, len(limited) + 2, limit=MAX_NONZEROS)
        rows = np.minimum(self.costs * self.prior[:, None], _LARGEST_COEFFICIENT).reshape(-1, m * n)
        sums, totals = [sparse.kron(sparse.eye_array(m), np.ones((1, n)))], np.ones(m)
        if self.output is not None:
            sums.append(sparse.kron(self.prior[None], sparse.eye_array(n)))
            totals = np.append(totals, self.output)
        excess = np.append(np.zeros(len(totals)), -np.ones(len(limited)))[:, None]
        free = float(objective is None)  # whether the excess, the last variable, may leave 0
        allowed = np.ones(m * n) if self.forbidden is None else ~self.forbidden.ravel()
        linear = LinearProgram(
            np.append(np.zeros(m * n) if objective is None else rows[objective], free),
            sparse.hstack([sparse.vstack([*sums, sparse.coo_array(rows[limited])]), excess], "csr"),
            np.append(totals, np.full(len(limited), -np.inf)),
            np.append(totals, self.limits[limited]),
            np.append(np.zeros(m * n), -free),
            np.append(allowed, np.inf if free else 0.0),
        )
        solved = solve_linear(linear, self.deadline)
        if (
            solved is None
            or np.abs((linear.matrix @ solved[0])[: len(totals)] - totals).max() > 1e-6
        ):
            return None
        channel = np.maximum(solved[0][:-1] * allowed, 0.0).reshape(m, n)
        return normalise_rows(channel), solved[1][len(totals) :]


def _multipliers(gram: Array, excess: Array) -> Array:
    """Hold the violated limits as equalities, and then any that this would violate."""
    multipliers, held = np.zeros(len(excess)), np.zeros(len(excess), dtype=bool)
    scale = np.maximum(gram.diagonal(), TINY) ** -0.5
    while (violated := ~held & (excess - gram @ multipliers > 0)).any():
        held |= violated
        scaled = (gram * scale * scale[:, None])[np.ix_(held, held)]
        if not np.isfinite(scaled).all():
            break
        multipliers[held] = (
            scale[held] * np.linalg.lstsq(scaled, scale[held] * excess[held], 1e-12)[0]
        )
    return multipliers
