"""Branch and bound, on batches of cells."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np

from ...core.arrays import Array
from ..run import Run

Cells: TypeAlias = tuple[Array, ...]
"""Arrays with an entry for each cell on their first axis."""

_LEAST_BATCH = 1000


class Partition(ABC):
    """A minimisation over a region that can be cut into cells."""

    max_open_cells = 300_000

    breadth = 1.0
    """The share of the open cells that a round splits. Under 1, the lowest floors go first."""

    @abstractmethod
    def bound(self, cells: Cells, run: Run) -> Array:
        """A number under the objective on each cell. Points that it tries go to `run.attain`."""

    @abstractmethod
    def split(self, cells: Cells) -> Cells:
        """Smaller cells that cover these."""

    def is_open(self, cells: Cells, floors: Array, run: Run) -> Array:
        """Which cells are worth splitting."""
        return np.asarray(floors < run.upper - run.tol)

    def is_crowded(self, n_open: int) -> bool:
        """Whether to save memory, by turning to the cells that are nearest to being closed."""
        return 2 * n_open > self.max_open_cells


def branch_and_bound(problem: Partition, cells: Cells, run: Run) -> None:
    """Raise `run.lower` until no cell is open, or time or memory runs out."""

    def bound(cells: Cells) -> Array:
        return np.nan_to_num(problem.bound(cells, run), nan=-np.inf, neginf=-np.inf)

    closed, floors = np.inf, bound(cells)
    while True:
        live = problem.is_open(cells, floors, run)
        run.prove(min(closed, float(floors.min())))
        if not 0 < live.sum() <= problem.max_open_cells or run.deadline.passed:
            return
        closed = min(closed, float(floors[~live].min(initial=np.inf)))
        now, later = _next_batch(problem, floors, np.flatnonzero(live))
        pieces = problem.split(tuple(part.take(now, axis=0) for part in cells))
        floors = np.concatenate([floors[later], bound(pieces)])
        cells = tuple(
            np.concatenate([part.take(later, axis=0), new])
            for part, new in zip(cells, pieces, strict=True)
        )


def _next_batch(problem: Partition, floors: Array, live: Array) -> tuple[Array, Array]:
    """The open cells to split in this round, and those that wait."""
    size = max(int(problem.breadth * len(live)), _LEAST_BATCH)
    if size < len(live):
        keys = -floors[live] if problem.is_crowded(len(live)) else floors[live]
        live = live[np.argpartition(keys, size)]
    return live[:size], live[size:]
