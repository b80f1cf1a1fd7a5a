"""Column generation for the Lagrangian dual of the k-median problem.

Give each row any multiplier w. A centre's saving is `sum_x mass_x * max(0, w_x - regret_x)`, and
the gap of any k centres is at least `masses @ w` less their savings. Good multipliers keep the
savings even.
"""

import numpy as np
from scipy.optimize import minimize

from .....core.arrays import Array
from .....solvers.compiling import compiled_for_finite
from ..actions import swap_actions
from .spaces import ROUNDING, Space
from .work import WorkLimit

STEPS = 25
"""Quasi-Newton steps between changes of the pool."""

_SOFTNESS = 0.1
"""How far the largest saving is rounded, beside the hinges."""

_NEGLIGIBLE_OPENING = 1e-7
_SIZE, _SIZE_PER_GROUP = 200, 10
_CELLS = 10_000_000
_WORK_PER_CANDIDATE, _WORK_PER_REGRET, _WORK_PER_ROW, _WORK_PER_STEP = 40, 3, 1000, 500_000


class Pool:
    """The centres that are known to matter, multipliers that suit them, and the best map known.

    Attributes:
        groups: The best map known in this space.
        medians: Its centres.
        gap: Its gap.
        centres: Those with the largest savings.
        opened: Those that the multipliers were last fitted to, the most open first.
        largest: The largest saving known at the present multipliers.
    """

    def __init__(self, space: Space, groups: Array, k: int, limit: WorkLimit) -> None:
        self.space, self.k, self.limit = space, k, limit
        self.rng, self.gap = limit.settings.generator(), np.inf
        self.size = max(min(max(_SIZE, _SIZE_PER_GROUP * k), _CELLS // len(groups)), 3 * k)
        self.adopt(groups)
        self.centres = self.opened = self.medians
        self.multipliers = space.regrets(self.medians).min(axis=0) + self.gap
        self.largest = 0.0
        self.refresh()

    def floors(self, savings: Array | float) -> Array:
        """The floors, rounded down, that would hold if no centre saved more than these."""
        masses = self.space.masses
        rounding = (self.k + 1) * self.space.rounding(masses @ np.abs(self.multipliers))
        return np.asarray(masses @ self.multipliers - rounding - self.k * savings)

    @property
    def estimate(self) -> float:
        """The floor, if no centre saves more than those known."""
        return float(self.floors(self.largest))

    def adopt(self, groups: Array) -> None:
        """Take the centres of these groups as the medians, if they are better."""
        medians = self.space.best_centres(groups == np.arange(self.k)[:, None])
        regrets = self.space.regrets(medians)
        gap = float(regrets.min(axis=0) @ self.space.masses)
        if gap < self.gap * (1 - ROUNDING):
            self.medians, self.gap, self.groups = medians, gap, regrets.argmin(axis=0)

    def add(self, centres: Array) -> None:
        """Keep those of these centres that save more than all the known ones."""
        savings = self._savings(centres)
        self.centres = np.r_[centres[savings > self.largest], self.centres]
        self.largest = float(savings.max(initial=self.largest))

    def refresh(self) -> None:
        """Look for centres that save much, and drop those that save least."""
        fresh = self.space.candidates(self.multipliers, self.centres, self.rng)
        centres = np.unique(np.r_[self.centres, fresh], axis=0)
        savings = self._savings(centres)
        self.centres = centres[np.argsort(-savings, kind="stable")[: self.size]]
        self.largest = float(savings.max())

    def tune(self, smoothing: float) -> None:
        """Fit the multipliers to the pool, with hinges rounded over this share of the gap."""
        centres, masses, k = np.r_[self.medians, self.centres], self.space.masses, self.k
        regrets, width = self.space.regrets(centres), smoothing * self.gap
        (savings, openings), covered = np.empty((2, len(centres))), np.empty(len(masses))
        work = _WORK_PER_REGRET * regrets.size + _WORK_PER_ROW * len(masses) + _WORK_PER_STEP
        # The curvature in a row's multiplier is about its mass over the width.
        roots, softness = np.sqrt(masses), _SOFTNESS * width / k

        def shortfall(moves: Array) -> tuple[float, Array]:
            self.limit.spend(work)
            trial = self.multipliers + width * moves / roots
            _smooth_savings(regrets, masses, trial, width, savings)
            weights = np.exp((savings - savings.max()) / softness)
            largest = savings.max() + softness * np.log(weights.sum())
            openings[:] = k * weights / weights.sum()
            openings[openings < _NEGLIGIBLE_OPENING] = 0.0
            _coverage(regrets, openings, trial, width, covered)
            return float(k * largest / width - roots @ moves), roots * (covered - 1)

        def stop_at_the_limit(_: Array) -> None:
            if self.limit.reached:
                raise StopIteration

        found = minimize(
            shortfall,
            np.zeros(len(masses)),
            jac=True,
            method="L-BFGS-B",
            callback=stop_at_the_limit,
            options={"maxiter": STEPS, "maxfun": 2 * STEPS, "ftol": 0.0, "gtol": 1e-6},
        )
        self.multipliers = self.multipliers + width * found.x / roots
        self.centres = self.opened = centres[np.argsort(-openings, kind="stable")]
        self.refresh()

    def round_off(self) -> None:
        """Look for a better map, by swaps among the centres that the multipliers open most."""
        likely = self.opened[: 2 * self.k + len(self.opened) // 4]
        regrets = self.space.regrets(likely) * self.space.masses
        swaps = swap_actions(regrets, np.arange(self.k) % len(regrets), self.limit.settings)
        self.limit.spend((_WORK_PER_CANDIDATE + self.k / 2) * regrets.size * len(swaps.history))
        self.adopt(regrets[swaps.primal].argmin(axis=0))

    def _savings(self, centres: Array) -> Array:
        n, savings = len(self.multipliers), []
        self.limit.spend(_WORK_PER_CANDIDATE * len(centres) * n)
        for block in np.array_split(centres, 1 + len(centres) * n // _CELLS):
            excess = self.multipliers - self.space.regrets(block)
            savings.append(np.maximum(excess, 0.0, out=excess) @ self.space.masses)
        return np.concatenate(savings)


@compiled_for_finite
def _smooth_savings(regrets: Array, masses: Array, w: Array, width: float, savings: Array) -> None:
    """Each centre's saving at multipliers w, with the hinge rounded over twice `width`."""
    for centre in range(len(regrets)):
        total = 0.0
        for x in range(len(masses)):
            excess = w[x] - regrets[centre, x]
            ramp = max(excess + width, 0.0)
            ramp = min(ramp, 2 * width)
            total += masses[x] * (ramp * ramp / (4 * width) + max(excess - width, 0.0))
        savings[centre] = total


@compiled_for_finite
def _coverage(regrets: Array, openings: Array, w: Array, width: float, covered: Array) -> None:
    """The slope of each row's rounded hinge, summed over the centres with these weights."""
    for x in range(len(w)):
        covered[x] = 0.0
    for centre in range(len(regrets)):
        if openings[centre] > 0:
            weight = openings[centre] / (2 * width)
            for x in range(len(w)):
                ramp = max(w[x] - regrets[centre, x] + width, 0.0)
                covered[x] += weight * min(ramp, 2 * width)
