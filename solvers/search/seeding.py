"""Where a clustering starts, how often, and where it goes when it is stuck.

Both moves act on a population of clusterings at once, to share the cost of each NumPy call. Regrets
are weighted by the rows' masses.
"""

from collections.abc import Callable
from typing import TypeAlias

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
    for fresh in np.array_split(np.arange(1, k), rounds):
        if not len(fresh):
            break
        seeds.append(draw_rows(regrets, len(fresh), rng))
        choices, offers = nearest(seeds[-1])
        groups = np.where(offers < regrets, fresh[choices], groups)
        regrets = np.minimum(offers, regrets)
        if deadline.passed:
            break
    return np.hstack(seeds), groups


def choose_exchange(regrets: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """For each member, a group to dissolve and a row at which to found another.

    From `regrets[member, x, group]`, the group is likely to be one whose rows have a good second
    choice, and the row one that is badly served.
    """
    least, second = np.moveaxis(np.partition(regrets, 1)[..., :2], -1, 0)
    pairs = zip(regrets.argmin(axis=2), second - least, strict=True)
    missed = np.array([np.bincount(*pair, regrets.shape[2]) for pair in pairs])
    return np.argmin(missed * rng.random(missed.shape), axis=1), draw_rows(least, 1, rng)[:, 0]
