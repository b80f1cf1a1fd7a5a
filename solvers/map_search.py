"""The search for the feature map of least deficiency.

Many short descents run on a coarse copy of the table. The best few are carried up to finer copies,
and on the table itself are polished, rounded and improved by moving rows. Every descent has its own
seed and budgets count work, not time, so the result does not depend on `n_jobs` or the machine.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from ..core.arrays import Array, groups_from_cuts, merge_equal_posteriors, one_hot, sum_by_group
from ..core.losses import BrierLoss, InformationLoss, LogLoss
from ..core.settings import Deadline, track
from .deficiency_newton import DeficiencyNewton
from .descent import Descent, Schedule
from .grouping import best_groups
from .hard_maps import (
    Tournament,
    all_cuts,
    all_partitions,
    best_cuts,
    best_partition,
    move_cuts,
    move_rows,
)
from .map_starts import mutate, random_start, subdivide

_COARSE_ROWS = 256
_EXPLORE = Schedule(800, 1.0, 0.05, 0.3)
_REVISE = Schedule(800, 0.5, 0.05, 0.1)


class Candidate(NamedTuple):
    value: float
    encoder: Array


class Level:
    """A copy of the table with rows merged. `groups` gives the place in it of each original row."""

    def __init__(self, table: Array, groups: Array | None = None) -> None:
        self.groups = np.arange(len(table)) if groups is None else groups
        self.table = table if groups is None else sum_by_group(table, groups, groups.max() + 1)
        self.descent = Descent(self.table)

    def judge(self, encoder: Array, precision: float, deadline: Deadline) -> Candidate:
        if deadline.passed:
            return Candidate(np.inf, encoder)
        newton = DeficiencyNewton(self.table)
        return Candidate(newton.solve(encoder.T @ self.table, precision, np.inf, deadline), encoder)

    def polish(self, start: Array, schedule: Schedule, deadline: Deadline) -> Candidate:
        return self.judge(self.descent.improve(start, schedule, deadline), 1e-5, deadline)

    def explore(
        self, k: int, parent: Array | None, kind: int, seed: int, deadline: Deadline
    ) -> Candidate:
        rng = np.random.default_rng(seed)
        if parent is None:
            return self.polish(random_start(self.table, k, kind, rng), _EXPLORE, deadline)
        return self.polish(mutate(self.table, parent, rng), _REVISE, deadline)

    def inherit(self, coarser: "Level", encoder: Array) -> Array:
        places = np.empty(len(self.table), dtype=int)
        places[self.groups] = coarser.groups
        return np.asarray(encoder[places])


class MapSearch:
    """One search. `encoder` is always the best map so far, and `history` its values in turn.

    The table has no empty rows or columns, and more than k distinct posteriors.
    """

    def __init__(
        self,
        table: Array,
        k: int,
        rng: np.random.Generator,
        deadline: Deadline,
        n_jobs: int | None,
        progress: bool,
    ) -> None:
        self.table, self.k, self.rng, self.deadline = table, k, rng, deadline
        self.n_jobs, self.progress = n_jobs, progress
        self.encoder = one_hot(np.arange(len(table)) * k // len(table), k)
        self.history: list[float] = []

    def _keep(self, value: float, encoder: Array) -> None:
        """Until some map has been judged, the latest one stands."""
        if not self.history or value < self.history[-1] - 1e-9:
            self.encoder = encoder
            self.history += [value] * bool(np.isfinite(value))

    def _solves(self, rows: int) -> float:
        """How many deficiency solves the moves may use."""
        return min(2.5e6 / (max(rows, 256) * (self.k + 2 * self.table.shape[1])), 400)

    def ordered(self, start: Array | None) -> None:
        """Find the best runs of adjacent rows."""
        table, k, rows = self.table, self.k, np.arange(len(self.table))

        def keep_all(tournament: Tournament, improvements: Iterable[Array]) -> None:
            for cuts in improvements:
                self._keep(tournament.value, one_hot(groups_from_cuts(cuts, len(table)), k))

        every = all_cuts(table, k)
        if every is not None:
            tournament = Tournament(table, self.deadline)
            keep_all(tournament, best_cuts(tournament, every))
            return
        cells = np.unique(np.r_[0, np.linspace(0, len(table), 1500, endpoint=False).astype(int)])
        coarse, prior = np.add.reduceat(table, cells), table.sum(axis=0)
        starts = [] if start is None else [np.flatnonzero(np.diff(start.argmax(axis=1))) + 1]
        for loss in (LogLoss(), BrierLoss(), InformationLoss("hellinger").bind(prior, None)):
            share = self.deadline.share(0.15)
            runs = best_groups(coarse, k, loss, ordered=True, rng=self.rng, deadline=share)[0]
            starts.append(cells[np.flatnonzero(np.diff(runs)) + 1])
        for cuts in track(starts, "Moving the cuts", self.progress):
            spare = self.rng.permutation(np.setdiff1d(rows[1:], cuts))[: k - 1 - len(cuts)]
            cuts = np.sort(np.append(cuts, spare))
            self._keep(np.inf, one_hot(groups_from_cuts(cuts, len(table)), k))
            tournament = Tournament(table, self.deadline, max(2 * self._solves(len(table)), 40))
            keep_all(tournament, best_cuts(tournament, cuts[None]))
            keep_all(tournament, move_cuts(tournament, cuts, self.rng))

    def unordered(self, hard: bool, start: Array | None) -> None:
        """Find the best map. `start` is one to improve on, with k columns."""
        merged, places = merge_equal_posteriors(self.table)
        whole = Level(merged)
        if start is not None:
            self._keep(Level(self.table).judge(start, 1e-9, self.deadline).value, start)
            start = sum_by_group(start * self.table.sum(axis=1)[:, None], places, len(merged))
            start /= start.sum(axis=1, keepdims=True)
        if self._enumerate(merged, places) and hard:
            # Splitting rows with one posterior imitates a soft map, and can gain a little.
            if len(merged) < len(self.table):
                self._enumerate(self.table, np.arange(len(self.table)))
            return
        finalists = []
        if merged.shape[1] == 2:
            from .two_labels import best_two_label_map

            optimum = best_two_label_map(merged, self.k, self.deadline.share(0.5))[0]
            finalists = [whole.judge(optimum, 1e-9, self.deadline)]
        if hard or not finalists:
            finalists += self._descend(whole, places, hard, start)
        finalists.sort(key=lambda candidate: candidate.value)
        if not hard:
            self._keep(finalists[0].value, finalists[0].encoder[places])
        self._round(merged, places, finalists, move=hard)

    def _enumerate(self, table: Array, places: Array) -> bool:
        partitions = all_partitions(table, self.k)
        if partitions is not None:
            tournament = Tournament(table, self.deadline)
            for groups in best_partition(tournament, partitions, self.k):
                self._keep(tournament.value, one_hot(groups[places], self.k))
        return partitions is not None

    def _map(
        self, task: Callable[..., Candidate], jobs: Sequence[tuple[Any, ...]], end: Deadline
    ) -> list[Candidate]:
        """Run the jobs for which there is time, and at least one."""
        calls = (delayed(task)(*job, end) for i, job in enumerate(jobs) if not (i and end.passed))
        results = Parallel(n_jobs=self.n_jobs, prefer="threads", return_as="generator")(calls)
        found = list(track(results, "Searching for a map", self.progress, len(jobs)))
        end.noticed |= any(np.isinf(one.value) for one in found)  # workers have their own copies
        return found

    def _descend(
        self, whole: Level, places: Array, hard: bool, start: Array | None
    ) -> list[Candidate]:
        table, k, deadline = whole.table, self.k, self.deadline
        n, m = table.shape
        coarsest = _COARSE_ROWS * -(-k // 32)
        sizes = [size for size in (coarsest, 4 * coarsest, 32 * coarsest) if 2 * size < n]
        nested = subdivide(table, np.zeros(n, dtype=int), sizes, deadline.share(0.4))
        levels = [*(Level(table, groups) for groups in nested), whole]
        first = levels[0]
        count = int(np.clip(2e6 / (max(len(first.table), 256) * k * (m + 6)), 6, 39))
        end = deadline.share(0.8 if first is whole else 0.4)

        def explore(parents: Sequence[Array | None]) -> list[Candidate]:
            seeds = self.rng.integers(1 << 63, size=len(parents))
            jobs = [(k, parent, i, seeds[i]) for i, parent in enumerate(parents)]
            return self._map(first.explore, jobs, end)

        found = explore([None] * count)
        if start is not None:
            coarse = sum_by_group(
                start * whole.descent.mass[:, None], first.groups, len(first.table)
            )
            found.append(first.polish(coarse / first.descent.mass[:, None], _REVISE, end))
        for _ in range(2):
            parents = _distinct(found, 3)
            found += explore([parents[i % len(parents)].encoder for i in range(count // 4)])
        coarser = first
        for level in levels[1:] or levels:
            work = len(level.table) * k * (m + 6)
            last = level is whole
            finalists = _distinct(
                found,
                int(np.clip((1.5e6 if last else 1e6) / work, 1 + (not last), 6 if last else 8)),
            )
            iterations = int(np.clip(2e9 / work, 200, 2000 if last else 800))
            narrowest = float(np.clip(finalists[0].value, 0.005, 0.02))
            schedule = Schedule(iterations, 0.3, narrowest, 0.05)
            lifted = [level.inherit(coarser, candidate.encoder) for candidate in finalists]
            end = deadline.share(0.7 if last else 0.3)
            found = self._map(level.polish, [(encoder, schedule) for encoder in lifted], end)
            if level is first:
                found += finalists
            coarser = level
        return found

    def _round(self, table: Array, places: Array, finalists: list[Candidate], move: bool) -> None:
        """Harden the soft maps, then spend the budget of solves on the most promising first."""
        k, tournaments = self.k, []
        for candidate in _distinct(finalists, 6 if move else 1):
            # Splitting a group never loses, so put every feature to use.
            groups = subdivide(table, candidate.encoder.argmax(axis=1), [k], Deadline())[0]
            tournament = Tournament(table, self.deadline)
            tournament.enter(groups, k)
            self._keep(tournament.value, one_hot(groups[places], k))
            tournaments.append((tournament, groups))
            if self.deadline.passed:
                return
        budget = self._solves(len(table)) * move
        for tournament, groups in sorted(tournaments, key=lambda pair: pair[0].value):
            if budget < 2 or self.history[-1] < finalists[0].value * (1 + 1e-4):
                return
            tournament.budget = budget
            for better in move_rows(tournament, groups, k):
                self._keep(tournament.value, one_hot(better[places], k))
            budget = tournament.budget


def _distinct(candidates: list[Candidate], count: int) -> list[Candidate]:
    """The best few, taking values within 0.02% of each other to be the same local minimum."""
    chosen: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.value):
        if not chosen or chosen[-1].value * (1 + 2e-4) < candidate.value < np.inf:
            chosen.append(candidate)
    return chosen[:count]
