"""L-BFGS for an objective that a fixed-point iteration lowers, with that iteration's scaling.

The plain step is about -H g for some positive definite H. So H times a change in the gradient is
about the change in the plain step, and H itself is never needed.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array

_MOST_PAIRS, _FEWEST_PAIRS, _MOST_CELLS = 100, 8, 200_000
_MOST_TRIALS, _FACTOR = 8, 4.0
_FLATTENING = 0.9  # the share of the first slope that may be left at the end of a step


class Probe(NamedTuple):
    """What is known at a point, whose arrays are flat. `state` is the caller's own."""

    point: Array
    value: float
    gradient: Array
    plain_step: Array
    state: Array


class _Memory:
    """The latest changes in the point, the gradient and the plain step, in a ring.

    `inverse` is that of the products of each move with its own bend and later ones. It is
    triangular by age, so the oldest pair leaves with its row and column.
    """

    def __init__(self, size: int) -> None:
        self.length = max(min(_MOST_PAIRS, _MOST_CELLS // size), _FEWEST_PAIRS)
        self.moves, self.bends, self.turns = np.empty((3, self.length, size))
        self.inverse, self.count = np.zeros((self.length, self.length)), 0

    def add(self, old: Probe, new: Probe) -> None:
        move, bend = new.point - old.point, new.gradient - old.gradient
        if (curvature := move @ bend) > 0:
            i, self.count = self.count % self.length, self.count + 1
            self.moves[i], self.bends[i] = move, bend
            self.turns[i] = new.plain_step - old.plain_step
            inverse = self.inverse[: self.count, : self.count]
            inverse[i] = inverse[:, i] = 0.0
            inverse[:, i] = inverse @ (self.moves[: self.count] @ bend) / -curvature
            inverse[i, i] = 1 / curvature

    def direction(self, here: Probe) -> Array:
        """The two loops of the usual recursion, each as one product."""
        held = slice(self.count)
        inverse, moves = self.inverse[held, held], self.moves[held]
        weights = inverse @ (moves @ -here.gradient)
        step = here.plain_step + weights @ self.turns[held]
        shortfalls = weights / inverse.diagonal() - self.bends[held] @ step
        return np.asarray(step + shortfalls @ inverse @ moves)


def descend(
    probe: Callable[[Array], Probe],
    longest: Callable[[Probe, Array], float],
    start: Array,
    noise: float,
) -> Iterator[Probe]:
    """Ever lower points, until even the plain step fails.

    `longest` limits the length of a step along a direction, and `noise` is a value's rounding.
    """
    here, memory = probe(start), _Memory(len(start))
    while True:
        direction = memory.direction(here)
        found = _line_search(probe, here, direction, longest(here, direction), noise)
        if found is not None:
            memory.add(here, found)
            yield (here := found)
        elif memory.count:
            memory.count = 0
        else:
            return


def _line_search(
    probe: Callable[[Array], Probe], here: Probe, direction: Array, longest: float, noise: float
) -> Probe | None:
    """A point that is no higher, and flatter if possible. Slopes still guide when values cannot."""
    if not (slope := here.gradient @ direction) < 0:
        return None
    best, length, has_overshot = None, min(1.0, longest), False
    for _ in range(_MOST_TRIALS):
        trial = probe(here.point + length * direction)
        steepness = trial.gradient @ direction / slope
        fall = (best or here).value - trial.value
        if fall > noise or (fall >= -noise and steepness > -_FLATTENING):
            if has_overshot or length == longest or steepness < _FLATTENING:
                return trial
            best, length = trial, min(length * _FACTOR, longest)
        elif best is None:
            length, has_overshot = length / _FACTOR, True
        else:
            break
    return best
