"""A multilevel search for soft feature maps, by mirror descent on a smoothed deficiency.

Many short descents run on a coarse copy of the table, and the best few are carried up through
finer copies to the table itself.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array, normalise_rows, sum_by_group
from ....core.parallel import parallel_map, track
from ....core.settings import Settings
from ....solvers.lanes import LANES, from_lanes, masses_to_lanes, new_lanes, to_lanes
from ....solvers.native.decoding import method_for
from .descent_kernel import Rows, Scratch, State, descend
from .starts import mutate, random_start, subdivide


class Schedule(NamedTuple):
    """The smoothing narrows from `widest` to `narrowest`. `mixing` flattens the start."""

    iterations: int
    widest: float
    narrowest: float
    mixing: float


class Budget(NamedTuple):
    """How often to do something: as often as `work` pays for, within limits."""

    work: float
    least: int
    most: int

    def allows(self, rows: int, work_per_row: int) -> int:
        return int(np.clip(self.work / (max(rows, LANES) * work_per_row), self.least, self.most))


class Exploration(NamedTuple):
    """The effort on the coarsest level: fresh starts, and generations bred from the best."""

    starts: Budget
    iterations: Budget
    generations: int


class Candidate(NamedTuple):
    """An encoder, or each row's group, with its estimated deficiency.

    `points` are the flows and scores of any solve of it, on a table in which the map's rows have
    these `places`.
    """

    encoder: Array
    value: float = np.inf
    points: tuple[Any, Array] | None = None
    places: Array | None = None

    def lifted(self, places: Array) -> "Candidate":
        """The same map of a finer table, whose rows have these places in this map's."""
        inner = places if self.places is None else self.places[places]
        return self._replace(encoder=self.encoder[places], places=inner)


_EXPLORE, _REVISE = Schedule(800, 1.0, 0.05, 0.3), Schedule(800, 0.5, 0.05, 0.1)
# A copy's minima are only leads for the finer levels, so it gets more and shorter descents.
_ON_THE_TABLE = Exploration(Budget(2e6, 6, 39), Budget(1.5e10, 200, 800), generations=2)
_ON_A_COPY = Exploration(Budget(6e5, 6, 39), Budget(1.5e10, 200, 400), generations=6)
_MOST_STARTS = Budget(5e7, 3, 39)  # binds only with many features
_PARENTS = 3
_STARTS_PER_CHILD = 4
_LEVEL_ROWS = 256, 1024, 8192  # for each 32 features
# How many maps a level polishes, for how many iterations, in what share of the time that is left.
_MIDDLE_LEVEL = Budget(1.3e6, 2, 12), Budget(2e9, 200, 300), 0.3
_LAST_LEVEL = Budget(6e5, 1, 6), Budget(2e9, 200, 2000), 0.7
_COARSE_SHARE = 0.4
_RANKING_PRECISION = 1e-5
_SAME_MINIMUM = 2e-4  # the relative difference within which two values are one local minimum
_WORK_PER_CALL = 100_000_000
_FEWEST_ITERATIONS = 50  # a descent that is stopped sooner has not undone that mixing

_new = partial(new_lanes, dtype=np.float32)


class Level:
    """A copy of a table with rows merged. `groups` gives the place in it of each original row."""

    def __init__(self, table: Array, groups: Array | None = None) -> None:
        self.groups = np.arange(len(table)) if groups is None else groups
        self.original_mass = table.sum(axis=1)
        self.table = table = sum_by_group(table, self.groups, self.groups.max() + 1)
        self.mass, posteriors = table.sum(axis=1), normalise_rows(table)
        # Single precision is slow near its subnormals, and numbers this small change nothing.
        masses = masses_to_lanes(np.maximum(self.mass, 1e-14)).astype(np.float32)
        rounded = to_lanes(posteriors * (posteriors > 1e-9), np.float32)
        sharpness = to_lanes(2 / (posteriors + table.sum(axis=0) + 1e-9), np.float32)
        joint = np.multiply(rounded, masses[:, None], out=_new(*rounded.shape[:2]))
        self.rows = Rows(masses, rounded, joint, sharpness)

    def restrict(self, encoder: Array) -> Array:
        """The mean, in each of this level's rows, of an encoder of the original table."""
        flows = encoder * self.original_mass[:, None]
        return normalise_rows(sum_by_group(flows, self.groups, len(self.table)))

    def evaluate(self, precision: float, found: Candidate, settings: Settings) -> Candidate:
        """Replace a descent's rough value by that of a solve."""
        if settings.deadline.passed:
            return Candidate(found.encoder)
        source = found.encoder.T @ self.table
        method = method_for(self.table, len(source))
        value = method.estimate(source, precision, np.inf, settings.deadline)
        return Candidate(found.encoder, value, (method.flows(), method.scores()))

    def polish(self, schedule: Schedule, start: Array, settings: Settings) -> Candidate:
        (n, k), (chunks, m, _) = start.shape, self.rows.joint.shape
        mixed = (1 - schedule.mixing) * start + schedule.mixing / k
        maps = (to_lanes(part, np.float32) for part in (mixed, mixed / (self.mass @ mixed)))
        totals, (gradient, merged, flows) = np.ones(k, np.float32), np.zeros((3, k, m), np.float32)
        state = State._make([*maps, _new(2, chunks, k), _new(chunks, m), totals, gradient, merged])
        scratch = Scratch(_new(k), _new(2, m), _new(2), flows, np.zeros((3, k), np.float32))
        widths = np.geomspace(schedule.widest, schedule.narrowest, schedule.iterations)
        stride = max(1, _WORK_PER_CALL // (state.encoder.size * (m + 6)))
        value, done = np.inf, 0
        for first in _paced(range(0, len(widths), stride), settings):
            part = widths[first : first + stride].astype(np.float32)
            value, done = descend(self.rows, state, part, scratch), done + len(part)
        if done < _FEWEST_ITERATIONS:
            return Candidate(start)
        found = from_lanes(state.encoder, n).astype(float)
        return Candidate(normalise_rows(np.where(found > 1e-5, found, 0.0)), value)

    def explore(
        self, k: int, iterations: int, parents: list[Candidate], number: int, settings: Settings
    ) -> Candidate:
        """Descend from a change to one of the parents, or without any from a fresh start."""
        rng = settings.generator(k, number)
        if parents:
            parent = parents[number % len(parents)].encoder
            schedule, start = _REVISE, mutate(self.table, parent, rng)
        else:
            schedule, start = _EXPLORE, random_start(self.table, k, number, rng)
        return self.polish(schedule._replace(iterations=iterations), start, settings)


def _paced(steps: range, settings: Settings) -> Iterator[int]:
    """The steps of a schedule, thinned where that is the only way to reach its end in time."""
    deadline, allowed = settings.deadline, np.inf
    for i, step in enumerate(track(steps, "Polishing", settings.progress)):
        if deadline.passed:
            return
        if i == 1:  # the first step may have had to compile
            allowed = deadline.remaining
        if allowed < np.inf and deadline.remaining < allowed * (1 - (i + 1) / len(steps)):
            deadline.note_cut_short()
        else:
            yield step


def descend_levels(
    whole: Level, k: int, start: Array | None, settings: Settings
) -> list[Candidate]:
    """Good soft maps of `whole.table`. `start` is an encoder of the table from which that came."""
    (n, m), scale = whole.table.shape, -(-k // 32)
    sizes, work = [scale * size for size in _LEVEL_ROWS if 2 * scale * size < n], k * (m + 6)
    nested = subdivide(whole.table, np.zeros(n, int), sizes, settings.deadline.share(_COARSE_SHARE))
    levels = [Level(whole.table, groups) for groups in nested] + [Level(whole.table)]
    coarser, run_all = levels[0], partial(parallel_map, label="Searching for a map", threads=True)

    def rank(level: Level, found: list[Candidate], count: int) -> list[Candidate]:
        """The best few. On the table itself they are solved; on a copy, rough values do."""
        best, solve = best_distinct(found, count), partial(level.evaluate, _RANKING_PRECISION)
        return run_all(solve, best, settings) if level is levels[-1] else best

    effort = settings.share(_COARSE_SHARE if nested else 2 * _COARSE_SHARE)
    plan, rows = _ON_A_COPY if nested else _ON_THE_TABLE, len(coarser.table)
    count = min(plan.starts.allows(rows, work), _MOST_STARTS.allows(rows, work))
    explore = partial(coarser.explore, k, plan.iterations.allows(rows, work))
    found = run_all(partial(explore, []), range(count), effort)
    if start is not None:
        found.append(coarser.polish(_REVISE, coarser.restrict(whole.restrict(start)), effort))
    found = rank(coarser, found, max(count // 2, _PARENTS))
    for generation in range(1, plan.generations + 1):
        breed = partial(explore, best_distinct(found, _PARENTS))
        numbers = range(generation * count, generation * count + count // _STARTS_PER_CHILD)
        if numbers and not effort.deadline.passed:
            found += rank(coarser, run_all(breed, numbers, effort), _PARENTS)

    for level in levels[1:] or levels:
        maps, iterations, share = _LAST_LEVEL if level is levels[-1] else _MIDDLE_LEVEL
        finalists = best_distinct(found, maps.allows(len(level.table), work))
        narrowest = float(np.clip(finalists[0].value, 0.005, 0.02))
        schedule = Schedule(iterations.allows(len(level.table), work), 0.3, narrowest, 0.05)
        places = np.empty(len(level.table), dtype=int)
        places[level.groups] = coarser.groups
        lifted = [candidate.encoder[places] for candidate in finalists]
        found = run_all(partial(level.polish, schedule), lifted, settings.share(share))
        found, coarser = rank(level, found, len(found)), level
    return found if nested else found + finalists


def best_distinct(candidates: list[Candidate], count: int) -> list[Candidate]:
    """The best few local minima."""
    chosen: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.value):
        if not chosen or chosen[-1].value * (1 + _SAME_MINIMUM) < candidate.value < np.inf:
            chosen.append(candidate)
    return chosen[:count]
