"""Local search for hard groups under a proper loss, using only its risk and its costs.

Three kinds of step, from cheap to dear: send every row to the group whose forecast suits it best;
move rows by their exact effect on the risk, which frees heavy rows and those held by a zero in a
forecast; and dissolve one group to found another. Large tables are searched in a coarse form first.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.arrays import EPS, TINY, Array, sum_by_group
from ....core.losses import Loss
from ....core.settings import Deadline, Settings
from ....solvers.run import Run
from ....solvers.search.seeding import (
    Choices,
    best_restart,
    choose_exchange,
    k_means_plus_plus,
    least_and_place,
)
from .shares import Shares

GENERATIONS, PATIENCE = 6, 2
"""How often members dissolve a group and found another: at most, and in a row without gain."""

FINALISTS = 3
"""How many members go on from the coarse table to the full one."""

_CHILDREN = 3  # of each parent
_COARSE_ROWS = 128
_BATCH_CELLS = 200_000


class Population(NamedTuple):
    """Hard maps `[member, x]`, their groups' rows of the joint `[member, z, y]`, and the risks."""

    maps: Array
    sums: Array
    risks: Array


def _diverse(maps: Array, risks: Array, mass: Array) -> Array:
    """The best few maps, leaving out those that nearly repeat a better one."""
    k, maps = int(maps.max()) + 1, maps[np.argsort(risks, kind="stable")]
    kept: list[Array] = []
    while len(maps) and len(kept) < FINALISTS:
        kept.append(maps[0])
        cells = (np.arange(len(maps))[:, None] * k + maps) + maps[0] * (len(maps) * k)
        overlaps = np.bincount(cells.ravel(), np.tile(mass, len(maps)), k * len(maps) * k)
        shared = overlaps.reshape(k, len(maps), k).max(axis=0).sum(axis=1)
        maps = maps[1:][shared[1:] < 0.85]
    return np.array(kept)


class Search:
    """Iterated local search on one table."""

    population_size = 8
    """Partitions that one restart improves side by side, to share the cost of each NumPy call."""

    threads = False
    """Whether the descent releases the interpreter's lock."""

    def __init__(self, rows: Array, k: int, loss: Loss, shares: Shares, deadline: Deadline) -> None:
        self.rows, self.k, self.loss, self.shares, self.deadline = rows, k, loss, shares, deadline
        self.columns = np.ascontiguousarray(rows.T)
        self.mass, self.prior = self.columns.sum(axis=0), self.columns.sum(axis=1)
        self.least_entries, self.n_cells = self.columns.min(axis=1), max(_COARSE_ROWS, 8 * k)
        self.own = loss.risk(rows)
        self.slack = 64 * EPS * float(np.abs(self.own).sum() + abs(loss.risk(self.prior[None])[0]))

    def solve(self, settings: Settings, starts: Sequence[Array] = ()) -> Run:
        """The least Bayes risk from these starts, which need not be feasible, or any restart."""
        polished = [self.polish(groups, Run(settings)) for groups in starts]
        fresh = best_restart(self.restart, self.count_restarts(), settings, threads=self.threads)
        return min([*polished, fresh], key=lambda run: run.upper)

    def count_restarts(self) -> int:
        """They are cheap on small tables, and most needed where a coarse row stands for many."""
        per_cell = len(self.rows) / self.n_cells
        return 4 if per_cell <= 4 else 2 if per_cell <= 16 else 3

    def count_seeding_rounds(self) -> int:
        """The first groups are drawn in rounds, each away from those of earlier rounds."""
        return 32

    def restart(self, index: int, settings: Settings) -> Run:
        run, rng = Run(settings), settings.generator(index)
        coarse, cells = self.coarsen(rng)
        entries = len(coarse.rows) * max(self.k, len(self.prior))
        size = min(self.population_size, 1 + 10 * _BATCH_CELLS // entries)
        seeded = coarse.seed(size, coarse.k, self.count_seeding_rounds(), rng, self.deadline)
        maps, risks = coarse.descend(seeded, 2e-3)
        run.attain(risks.min(), maps[risks.argmin(), cells])
        records = [risks.min()]
        while len(records) <= GENERATIONS and coarse.k > 1 and not self.deadline.passed:
            if len(records) > PATIENCE and records[-1] > records[-1 - PATIENCE] - coarse.slack:
                break
            parents = maps[risks.argsort(kind="stable")[: math.ceil(size / _CHILDREN)]]
            trials, trial_risks = coarse.descend(coarse.perturb(parents, size, rng), 2e-3)
            risks, distinct = np.unique(np.append(risks, trial_risks), return_index=True)
            maps = np.concatenate([maps, trials])[distinct]
            run.attain(risks[0], maps[0, cells], coarse.slack)
            records.append(risks[0])
        if coarse is not self:
            # The coarse table can rank two basins wrongly, so a few unlike ones are compared.
            maps, risks = self.descend(_diverse(maps, risks, coarse.mass)[:, cells], 1e-4)
        return self.polish(maps[risks.argmin()], run)

    def polish(self, groups: Array, run: Run) -> Run:
        maps, risks = self.descend(groups[None], 1e-5, thorough=True)
        run.attain(risks[0], maps[0])
        return run

    def coarsen(self, rng: np.random.Generator) -> tuple["Search", Array]:
        """The same search on a table of few rows, and each row's place in that."""
        if len(self.rows) <= 2 * self.n_cells:
            return self, np.arange(len(self.rows))
        rounds = max(6, self.n_cells * len(self.rows) // (100 * _BATCH_CELLS))
        seeded = self.seed(1, self.n_cells, rounds, rng, self.deadline.share(0.5))
        used, cells = np.unique(seeded[0], return_inverse=True)
        merged, k = sum_by_group(self.rows, cells, len(used)), min(self.k, len(used))
        shares = self.shares._replace(masses=np.bincount(cells, self.shares.masses))
        return type(self)(merged, k, self.loss, shares, self.deadline), cells

    def repair(self, maps: Array) -> Array:
        """A copy of the maps that meets the constraints."""
        return maps.copy()

    def measure(self, maps: Array) -> Population:
        if self.k <= 4 * len(self.columns) and self.k * maps.size <= 10 * _BATCH_CELLS:
            sums = (maps[:, None] == np.arange(self.k)[:, None]).astype(float) @ self.rows
        else:
            sums = np.stack([sum_by_group(self.columns.T, groups, self.k) for groups in maps])
        return Population(maps, sums, self.loss.risk(sums))

    def costs(self, sums: Array, smoothing: float = 0.01) -> Array:
        """The costs of each group's forecast, smoothed towards the prior to keep them finite."""
        ones = np.ones((len(self.prior), 1))  # the quickest way to sum along a short axis
        smoothed = sums + (smoothing * (sums @ ones) + TINY) * self.prior
        posteriors = smoothed / (smoothed @ ones)
        return np.minimum(self.loss.costs(posteriors), 1 / TINY)

    def nearest(self, costs: Array) -> tuple[Array, Array]:
        """Each row's best forecast among `[member, forecast, y]`, and its regret there."""
        best = np.empty((len(costs), len(self.rows)), dtype=int)
        least = np.empty(best.shape)
        step = 1 + _BATCH_CELLS // costs[..., 0].size
        for first in range(0, len(self.rows), step):
            part = slice(first, first + step)
            least[:, part], best[:, part] = least_and_place(costs @ self.columns[:, part])
        return best, least - self.own

    def seed(
        self, size: int, n_groups: int, rounds: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """Maps whose groups lie around rows that are unlike each other."""

        def nearest(seeds: Array) -> tuple[Array, Array]:
            return self.nearest(self.costs(self.rows[seeds]))

        masses = np.tile(self.mass, (size, 1))
        return k_means_plus_plus(nearest, masses, n_groups, rng, deadline, rounds)[1]

    def perturb(self, parents: Array, size: int, rng: np.random.Generator) -> Array:
        """Children of these maps, each with one group dissolved and one founded elsewhere."""
        regrets = self.costs(self.measure(parents).sums) @ self.columns - self.own
        choices = Choices.of(regrets).take(np.arange(size) // _CHILDREN % len(parents))
        dissolved, seeds = choose_exchange(choices, self.k, rng)
        stays = choices.best != dissolved[:, None]
        offers = self.costs(self.rows[seeds]) @ self.columns - self.own
        joins = offers < np.where(stays, choices.least, choices.second_least)
        return np.where(
            joins, dissolved[:, None], np.where(stays, choices.best, choices.second_best)
        )

    def descend(self, maps: Array, tol: float, thorough: bool = False) -> tuple[Array, Array]:
        """Improve maps until steps gain under `tol` of the gap or, if thorough, nothing."""
        population = self.measure(self.repair(maps))
        gap = max(float(population.risks.sum(axis=1).min() - self.own.sum()), 0.0)
        little = self.slack + tol * gap
        while not self.deadline.passed:
            trials = self.nearest(self.costs(population.sums, 1e-9))[0]
            if self.accept(population, np.arange(len(maps)), trials).max() > little:
                continue
            if self.move(population, thorough) <= (0 if thorough else little):
                break
        return population.maps, population.risks.sum(axis=1)

    def accept(self, population: Population, members: Array, trials: Array) -> Array:
        """Adopt, in place, the trials that lower their members' risks. Returns the gains."""
        tried = self.measure(self.repair(trials))
        gains: Array = (population.risks[members] - tried.risks).sum(axis=1)
        won = gains > self.slack / 2
        winners = members[won]
        for held, new in zip(population, tried, strict=True):
            held[winners] = new[won]
        return gains * won

    def move(self, population: Population, thorough: bool) -> float:
        """Move rows by their exact effect. If thorough, go on with those that nearly moved."""
        active, total = np.arange(len(self.rows)), 0.0
        while not self.deadline.passed:
            targets, gains = self.best_moves(population, active, thorough)
            ranks = np.argsort(np.argsort(-gains, axis=1), axis=1)
            counts, gain = (gains > self.slack).sum(axis=1), 0.0
            wanted = int(counts.max())
            # Moves that help one by one may clash, but the best one alone is sure to help.
            while len(members := np.flatnonzero(counts)):
                trials = population.maps[members]
                moving = ranks[members] < counts[members, None]
                trials[:, active] = np.where(moving, targets[members], trials[:, active])
                won = self.accept(population, members, trials)
                counts[members] = np.where(won > 0, 0, counts[members] // 2)
                gain = max(gain, float(won.max()))
            total += gain
            if not (gain and thorough):
                break
            if len(active) == len(self.rows):
                with np.errstate(over="ignore"):
                    closeness = gains.max(axis=0) / self.mass
                active = np.argsort(-closeness)[: max(32, 2 * wanted, len(active) // 12)]
        return total

    def best_moves(
        self, population: Population, active: Array, thorough: bool
    ) -> tuple[Array, Array]:
        """The best other group for each active row, and the fall in risk if it alone moved."""
        maps, sums, risks = population
        targets = maps[:, active]
        gains = np.zeros(targets.shape)
        costs = self.costs(sums).transpose(0, 2, 1)
        members = np.arange(len(maps))[:, None]
        step = 1 + self.loss.batch_cells // sums.size
        for first in range(0, len(active), step):
            part = slice(first, first + step)
            rows, homes = self.rows[active[part]], maps[:, active[part]]
            joining = rows @ costs
            if thorough:
                # A row much lighter than every group hardly shifts a forecast by joining it.
                heavy = np.flatnonzero(self.mass[active[part]] > sums.sum(axis=2).min() / 100)
                joined = self.loss.risk(sums[:, None] + rows[heavy, None])
                joining[:, heavy] = joined - risks[:, None]
            joining[members, np.arange(len(rows)), homes] = np.inf
            target = targets[:, part] = joining.argmin(axis=2)
            # Rounding must not put a zero in a label that has none: some risks are infinite there.
            left = np.maximum(sums[members, homes] - rows, self.least_entries)
            after = self.loss.risk(left) + self.loss.risk(sums[members, target] + rows)
            gains[:, part] = risks[members, homes] + risks[members, target] - after
            if self.deadline.passed:
                break
        return targets, gains
