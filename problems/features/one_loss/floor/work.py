"""How long a proof may go on."""

import math
from collections import deque
from dataclasses import replace
from itertools import islice

from .....core.parallel import track
from .....core.settings import Settings

DEFAULT_WORK = 5e10
"""The visits of a row to a corner of a box that a proof may make if it has no time limit."""

_TICKS = 100


class WorkLimit:
    """The time limit or, without one, a count of work, which stops alike on every machine."""

    def __init__(self, settings: Settings) -> None:
        self.settings = replace(settings, progress=False)
        """For the steps of the proof, which have no progress bars of their own."""
        self.deadline, self.seconds = settings.deadline, settings.deadline.remaining
        self.work, self.most = 0.0, DEFAULT_WORK if math.isinf(self.seconds) else math.inf
        self._ticks, self._shown = iter(track(range(_TICKS), "proof", settings.progress)), 0

    @property
    def reached(self) -> bool:
        return self.work >= self.most or self.deadline.passed

    def spend(self, work: float) -> None:
        self.work += work
        share = self.work / self.most
        if 0 < self.seconds < math.inf:
            share = 1 - self.deadline.remaining / self.seconds
        due = max(int(_TICKS * share) - self._shown, 0)
        deque(islice(self._ticks, due), maxlen=0)
        self._shown += due
