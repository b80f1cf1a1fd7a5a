"""Where a clustering starts, how often, and where it goes when it is stuck.

Both moves act on a population of clusterings at once, to share the cost of each NumPy call. Regrets
are weighted by the rows' masses.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core.arrays import EPS, TINY, Array
from ...core.parallel import parallel_map
from ...core.settings import Deadline, Settings
from ..run import Run

Nearest: TypeAlias = Callable[[Array], tuple[Array, Array]]
"""From centres at rows `[member, centre]`, each row's best and its regret there, `[member, x]`."""


def best_restart(
    restart: Callable[[int, Settings], Run], count: int, settings: Settings, threads: bool = False
) -> Run:
    """The best of the numbered restarts that there is time for."""
    runs = parallel_map(restart, range(count), settings, "restarts", threads=threads)
    return min(runs, key=lambda run: run.upper)


def draw_rows(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Distinct rows `[..., count]`, drawn in proportion to `weights[..., x]`."""
    # Each row rings after an exponential time with its weight as the rate, and the first ones win.
    keys = np.maximum(weights, TINY) / np.maximum(rng.standard_exponential(weights.shape), EPS)
    if count == 1:
        return np.asarray(keys.argmax(axis=-1, keepdims=True))
    return np.argpartition(-keys, count - 1)[..., :count]


def k_means_plus_plus(
    nearest: Nearest,
    masses: Array,
    k: int,
    rng: np.random.Generator,
    deadline: Deadline,
    rounds: int = 32,
) -> tuple[Array, Array]:
    """Up to k seeds `[member, seed]`, at rows that earlier seeds serve badly, and each row's seed.

    `masses` is `[member, x]`. With more seeds than rounds, several are drawn at once.
    """
    seeds = [draw_rows(masses, 1, rng)]
    groups, regrets = nearest(seeds[0])
    for fresh in np.array_split(np.arange(1, k), min(rounds, k)):
        if not len(fresh):
            break
        seeds.append(draw_rows(regrets, len(fresh), rng))
        choices, offers = nearest(seeds[-1])
        groups = np.where(offers < regrets, fresh[choices], groups)
        regrets = np.minimum(offers, regrets)
        if deadline.passed:
            break
    return np.hstack(seeds), groups


def least_and_place(table: Array) -> tuple[Array, Array]:
    """`min` and `argmin` over axis 1 of three, several times quicker if that axis is short."""
    least, count = table.min(axis=1), table.shape[1]
    places = np.arange(count, dtype=np.min_scalar_type(count))[:, None]
    return least, ((table == least[:, None]) * places).max(axis=1)


class Choices(NamedTuple):
    """Each row's best and second best group, and its regrets there, all `[member, x]`."""

    least: Array
    best: Array
    second_least: Array
    second_best: Array

    @classmethod
    def of(cls, regrets: Array) -> "Choices":
        """From `regrets[member, group, x]`."""
        least, best = least_and_place(regrets)
        is_best = best[:, None] == np.arange(regrets.shape[1], dtype=best.dtype)[:, None]
        return cls(least, best, *least_and_place(np.where(is_best, np.inf, regrets)))

    def take(self, members: Array) -> "Choices":
        return Choices(*(part[members] for part in self))


def choose_exchange(choices: Choices, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """For each member, one of its k groups to dissolve and a row at which to found another.

    The group is likely to be one whose rows have a good second choice, and the row one that is
    badly served.
    """
    size, shortfalls = len(choices.best), choices.second_least - choices.least
    cells = choices.best + k * np.arange(size)[:, None]
    missed = np.bincount(cells.ravel(), shortfalls.ravel(), size * k).reshape(size, k)
    dissolved = np.argmin(missed * rng.random(missed.shape), axis=1)
    return dissolved, draw_rows(choices.least, 1, rng)[:, 0]
