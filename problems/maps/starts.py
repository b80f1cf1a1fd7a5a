"""Coarse copies of a table, and the maps from which the feature search starts."""

import heapq
from collections.abc import Sequence

import numpy as np

from ...core.arrays import TINY, Array, normalise_rows, one_hot
from ...core.settings import Deadline
from ...solvers.search.seeding import k_means_plus_plus


def _offsets(rows: Array) -> tuple[Array, Array]:
    """The rows' masses, and their posteriors less the posterior of their sum."""
    mass = rows.sum(axis=1)
    return mass, rows / mass[:, None] - rows.sum(axis=0) / mass.sum()


def _halve(rows: Array) -> Array:
    """Mark one side of the mean along the posteriors' principal axis. Neither side is empty."""
    mass, offsets = _offsets(rows)
    mass /= mass.max()
    axis = offsets[(mass * np.einsum("xy,xy->x", offsets, offsets)).argmax()]
    for _ in range(3):
        axis = (mass * (offsets @ axis)) @ offsets
        axis /= max(np.abs(axis).max(), TINY)
    side: Array = offsets @ axis > 0
    return side if 0 < side.sum() < len(rows) else np.arange(len(rows)) % 2 == 0


def subdivide(table: Array, groups: Array, sizes: Sequence[int], deadline: Deadline) -> list[Array]:
    """Halve the most spread group until there are `sizes[i]` groups, for each i in turn.

    The groupings are nested, and have fewer groups only if rows or time run out.
    """
    heap: list[tuple[float, int, Array]] = []

    def push(members: Array) -> None:
        mass, offsets = _offsets(table[members])
        l1_spread = float(mass @ np.abs(offsets).sum(axis=1)) if len(members) > 1 else -1.0
        heapq.heappush(heap, (-l1_spread, int(members[0]), members))

    for group in np.unique(groups):
        push(np.flatnonzero(groups == group))
    levels = []
    for size in sizes:
        while len(heap) < min(size, len(table)) and not deadline.passed:
            members = heapq.heappop(heap)[2]
            side = _halve(table[members])
            push(members[side])
            push(members[~side])
        levels.append(np.empty(len(table), dtype=int))
        for group, (_, _, members) in enumerate(heap):
            levels[-1][members] = group
    return levels


def k_means(table: Array, k: int, rng: np.random.Generator, *, kl: bool = False) -> Array:
    """Ten rounds of weighted k-means on the posteriors, from a k-means++ start."""
    mass, posteriors = table.sum(axis=1), normalise_rows(table)
    points = np.sqrt(posteriors) if kl else posteriors

    def nearest(seeds: Array) -> tuple[Array, Array]:
        distances = ((points - points[seeds[0], None]) ** 2).sum(axis=2)
        return distances.argmin(axis=0)[None], mass * distances.min(axis=0)[None]

    centres = posteriors[k_means_plus_plus(nearest, mass[None], k, rng, Deadline(), k)[0][0]]
    for _ in range(10):
        if kl:
            fit = posteriors @ np.log(centres + 1e-3).T
        else:
            fit = 2 * posteriors @ centres.T - (centres**2).sum(axis=1)
        encoder = one_hot(fit.argmax(axis=1), k)
        centres = normalise_rows(encoder.T @ table)
    return encoder


def random_start(table: Array, k: int, kind: int, rng: np.random.Generator) -> Array:
    """By turns: Euclidean k-means, KL k-means, and a softmax of random projections."""
    if kind % 3 < 2:
        return k_means(table, k, rng, kl=kind % 3 == 1)
    mass, offsets = _offsets(table)
    logits = offsets @ rng.normal(size=(table.shape[1], k))
    logits *= 2 / np.sqrt(mass @ logits**2 + 1e-100)
    return normalise_rows(np.exp(logits - logits.max(axis=1, keepdims=True)))


def mutate(table: Array, encoder: Array, rng: np.random.Generator) -> Array:
    """Take one feature away, and use it to split another along a random direction."""
    mass, offsets = _offsets(table)
    freed, split = rng.choice(encoder.shape[1], 2, replace=False)
    result = encoder.copy()
    result[:, freed] = 0.0
    result = normalise_rows(result)
    weights = normalise_rows(mass * result[:, split])
    along = offsets @ rng.normal(size=table.shape[1])
    moved = result[:, split] * (along > weights @ along)
    result[:, freed] += moved
    result[:, split] -= moved
    return result
