"""Local search for soft feature maps, by mirror descent on a smoothed deficiency."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, normalise_rows
from ..core.settings import Deadline
from .deficiency_kernel import LANES
from .deficiency_newton import from_lanes, to_lanes
from .descent_kernel import descend

_WORK_PER_CALL = 100_000_000


class Schedule(NamedTuple):
    """The smoothing narrows from `widest` to `narrowest`, after `blur` is mixed into the start."""

    iterations: int
    widest: float
    narrowest: float
    blur: float


class Descent:
    """Improves maps of one table, which has no empty rows or columns."""

    def __init__(self, table: Array) -> None:
        self.mass = table.sum(axis=1)
        posteriors = table / self.mass[:, None]
        # Single precision is slow near its subnormals, and numbers this small change nothing.
        masses = np.append(np.maximum(self.mass, 1e-14), np.zeros(-len(table) % LANES))
        self.rows = (
            masses.reshape(-1, LANES).astype(np.float32),
            to_lanes(posteriors * (posteriors > 1e-9), np.float32),
            to_lanes(2 / (posteriors + table.sum(axis=0) + 1e-9), np.float32),
        )

    def improve(self, start: Array, schedule: Schedule, deadline: Deadline) -> Array:
        (n, k), m = start.shape, self.rows[1].shape[1]
        blurred = (1 - schedule.blur) * start + schedule.blur / k
        encoder = to_lanes(blurred, np.float32)
        state = (
            encoder,
            to_lanes(blurred / (self.mass @ blurred), np.float32),
            np.zeros((2, *encoder.shape), np.float32),
            np.zeros_like(self.rows[1]),
            np.zeros((k, m), np.float32),
        )
        work = np.zeros((2 + max(k, m), LANES), np.float32), np.zeros((4, k, m), np.float32)
        widths = np.geomspace(
            schedule.widest, schedule.narrowest, schedule.iterations, dtype=np.float32
        )
        stride = max(1, _WORK_PER_CALL // (encoder.size * (m + 6)))
        for first in range(0, len(widths), stride):
            if deadline.passed:
                return start
            descend(*self.rows, *state, widths[first : first + stride], *work)
        found = from_lanes(encoder, n).astype(float)
        return normalise_rows(np.where(found > 1e-5, found, 0.0))
