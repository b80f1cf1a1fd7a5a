"""Coarse copies of a table, and the maps from which the feature search starts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.arrays import TINY, Array, normalise_rows, one_hot
from ....core.settings import Deadline
from ....solvers.search.seeding import k_means_plus_plus

_SPLIT_AT_ONCE = 0.25  # the share of the groups that one round of `subdivide` halves


def _offsets(rows: Array, starts: Any = (0,)) -> tuple[Array, Array]:
    """The rows' masses, and their posteriors less the posterior of the run that they are in."""
    mass, sizes = rows @ np.ones(rows.shape[1]), np.diff(starts, append=len(rows))
    centres = normalise_rows(np.add.reduceat(rows, starts))
    return mass, rows / mass[:, None] - np.repeat(centres, sizes, axis=0)


def _spreads(rows: Array, starts: Array) -> Array:
    """The L1 error of treating each run of rows as one, or -1 if it is one."""
    mass, offsets = _offsets(rows, starts)
    errors = np.add.reduceat(mass * (np.abs(offsets) @ np.ones(rows.shape[1])), starts)
    return np.where(np.diff(starts, append=len(rows)) > 1, errors, -1.0)


def _halve(rows: Array, starts: Array, runs: Array) -> Array:
    """Mark one side of each run's mean along its posteriors' principal axis. No side is empty."""
    mass, offsets = _offsets(rows, starts)
    mass /= np.maximum.reduceat(mass, starts)[runs]
    inertia = mass * np.einsum("xy,xy->x", offsets, offsets)
    largest = inertia == np.maximum.reduceat(inertia, starts)[runs]
    along = (
        np.arange(len(rows)) == np.maximum.reduceat(largest * np.arange(len(rows)), starts)[runs]
    )
    for _ in range(4):  # power iteration, from the row that adds most to the spread
        axes = np.add.reduceat((mass * along)[:, None] * offsets, starts)
        axes /= np.maximum(np.abs(axes).max(axis=1, keepdims=True), TINY)
        along = np.einsum("xy,xy->x", offsets, axes.take(runs, axis=0))
    side = along > 0
    one_sided = np.bincount(runs, side) % np.bincount(runs) == 0
    return np.asarray(np.where(one_sided[runs], np.arange(len(rows)) % 2 == 0, side))


def _into_runs(table: Array, members: Array, groups: Array) -> tuple[Array, Array, Array, Array]:
    """These rows' numbers, contents and groups in order of group, and where each group starts."""
    order = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")
    members, groups = members[order], groups[order]
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    return members, table.take(members, axis=0), groups, starts


def subdivide(table: Array, groups: Array, sizes: Sequence[int], deadline: Deadline) -> list[Array]:
    """Halve the most spread groups until there are `sizes[i]` groups, for each i in turn.

    The groupings are nested, and have fewer groups only if rows or time run out.
    """
    if not sizes:
        return []
    groups = np.unique(groups, return_inverse=True)[1]
    _, rows, _, starts = _into_runs(table, np.arange(len(table)), groups)
    spreads, nested = _spreads(rows, starts), []
    for size in sizes:
        while (count := len(spreads)) < min(size, len(table)) and not deadline.passed:
            most = min(size - count, math.ceil(_SPLIT_AT_ONCE * count), (spreads >= 0).sum())
            chosen, ranks = np.argsort(-spreads, kind="stable")[:most], np.full(count, -1)
            ranks[chosen] = np.arange(most)
            members = np.flatnonzero(ranks[groups] >= 0)
            members, rows, runs, starts = _into_runs(table, members, ranks[groups[members]])
            side = _halve(rows, starts, runs)
            groups[members[side]] = count + runs[side]
            _, rows, _, starts = _into_runs(table, members, runs + most * side)
            halves = _spreads(rows, starts)
            spreads[chosen] = halves[:most]
            spreads = np.append(spreads, halves[most:])
        nested.append(groups.copy())
    return nested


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
