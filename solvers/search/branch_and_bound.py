"""Branch and bound, on batches of cells."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np

from ...core.arrays import Array
from ..run import Run

Cells: TypeAlias = tuple[Array, ...]
"""Arrays with an entry for each cell on their first axis."""


class Partition(ABC):
    """A minimisation over a region that can be cut into cells."""

    max_open_cells = 300_000

    @abstractmethod
    def bound(self, cells: Cells, run: Run) -> Array:
        """A number under the objective on each cell. Points that it tries go to `run.attain`."""

    @abstractmethod
    def split(self, cells: Cells) -> Cells:
        """Smaller cells that cover these."""

    def is_open(self, cells: Cells, floors: Array, run: Run) -> Array:
        """Which cells are worth splitting."""
        return np.asarray(floors < run.upper - run.tol)


def branch_and_bound(problem: Partition, cells: Cells, run: Run) -> None:
    """Raise `run.lower` until no cell is open, or time or memory runs out."""
    closed = np.inf
    while True:
        floors = np.nan_to_num(problem.bound(cells, run), nan=-np.inf, neginf=-np.inf)
        live = problem.is_open(cells, floors, run)
        run.prove(min(closed, float(floors.min())))
        if not 0 < live.sum() <= problem.max_open_cells or run.deadline.passed:
            return
        closed = min(closed, float(floors[~live].min(initial=np.inf)))
        cells = problem.split(tuple(part[live] for part in cells))
