"""The centres that are known to matter, and levels that suit them."""

import numpy as np

from .....core.arrays import Array
from .....core.settings import Settings
from ..actions import swap_actions
from .effort import Effort
from .levels import improve_levels, loads_at
from .spaces import ROUNDING, Space

_SIZE, _SIZE_PER_GROUP = 200, 10
_CELLS = 10_000_000
_WORK_PER_CANDIDATE = 40


class Pool:
    """Column generation for the levels, which also improves the map that it starts from.

    Attributes:
        groups: The best map known in this space.
        homes: Its centres.
        gap: Its gap.
        centres: Those with the highest loads.
        opened: Those that the levels were last fitted to, the most open first.
        heaviest: The highest load known at the present levels.
    """

    def __init__(
        self, space: Space, groups: Array, k: int, settings: Settings, effort: Effort
    ) -> None:
        self.space, self.k, self.settings, self.effort = space, k, settings, effort
        self.rng, self.gap = settings.generator(), np.inf
        self.size = max(min(max(_SIZE, _SIZE_PER_GROUP * k), _CELLS // len(groups)), 3 * k)
        self.adopt(groups)
        self.centres = self.opened = self.homes
        self.levels = space.regrets(self.homes).min(axis=0) + self.gap
        self.heaviest = 0.0
        self.refresh()

    def floors(self, loads: Array | float) -> Array:
        """The floors, rounded down, that would hold if no centre had more than these loads."""
        masses = self.space.masses
        rounding = (self.k + 1) * self.space.rounding(masses @ np.abs(self.levels))
        return np.asarray(masses @ self.levels - rounding - self.k * loads)

    @property
    def estimate(self) -> float:
        """The floor, if no centre is heavier than those known."""
        return float(self.floors(self.heaviest))

    def adopt(self, groups: Array) -> None:
        """Take the centres of these groups as the homes, if they are better."""
        homes = self.space.best_centres(groups == np.arange(self.k)[:, None])
        regrets = self.space.regrets(homes)
        gap = float(regrets.min(axis=0) @ self.space.masses)
        if gap < self.gap * (1 - ROUNDING):
            self.homes, self.gap, self.groups = homes, gap, regrets.argmin(axis=0)

    def add(self, centres: Array) -> None:
        """Keep those of these centres that are heavier than all the known ones."""
        loads = self._loads(centres)
        self.centres = np.r_[centres[loads > self.heaviest], self.centres]
        self.heaviest = float(loads.max(initial=self.heaviest))

    def refresh(self) -> None:
        """Look for heavy centres, and drop the light ones."""
        fresh = self.space.candidates(self.levels, self.centres, self.rng)
        centres = np.unique(np.r_[self.centres, fresh], axis=0)
        loads = self._loads(centres)
        self.centres = centres[np.argsort(-loads, kind="stable")[: self.size]]
        self.heaviest = float(loads.max())

    def tune(self, smoothing: float) -> None:
        """Fit the levels to the pool, with hinges rounded over this share of the gap."""
        centres, space = np.r_[self.homes, self.centres], self.space
        blur = smoothing * self.gap
        self.levels, openings = improve_levels(
            space.regrets(centres), space.masses, self.levels, self.k, blur, self.effort
        )
        self.centres = self.opened = centres[np.argsort(-openings, kind="stable")]
        self.refresh()

    def round_off(self) -> None:
        """Look for a better map, by swaps among the centres that the levels open most."""
        likely = self.opened[: 2 * self.k + len(self.opened) // 4]
        regrets = self.space.regrets(likely) * self.space.masses
        swaps = swap_actions(regrets, np.arange(self.k) % len(regrets), self.settings)
        self.effort.spend((_WORK_PER_CANDIDATE + self.k / 2) * regrets.size * len(swaps.history))
        self.adopt(regrets[swaps.primal].argmin(axis=0))

    def _loads(self, centres: Array) -> Array:
        space, n = self.space, len(self.levels)
        self.effort.spend(_WORK_PER_CANDIDATE * len(centres) * n)
        blocks = map(space.regrets, np.array_split(centres, 1 + len(centres) * n // _CELLS))
        return np.concatenate([loads_at(block, space.masses, self.levels) for block in blocks])
