"""Array types, and the small operations on tables that every layer uses."""

from collections.abc import Hashable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .limits import check_size

Array: TypeAlias = NDArray[Any]
Labels: TypeAlias = tuple[Hashable, ...] | None

EPS = float(np.finfo(float).eps)
TINY = 1e-300
"""Stands in for 0 under a logarithm or as a divisor."""

_CACHED_CELLS, _FEW_ROWS = 65_536, 16


def normalise_rows(weights: Array, empty: Array | None = None) -> Array:
    """Scale each row to sum to 1. A row of zeros becomes `empty`, or uniform."""
    totals = weights.sum(axis=-1, keepdims=True)
    rows: Array = weights / np.where(totals > 0, totals, 1.0)
    rows[totals[..., 0] <= 0] = 1 / weights.shape[-1] if empty is None else empty
    return rows


def row_blocks(matrix: Array) -> Iterator[slice]:
    """A few rows at a time, so that what is computed from them stays in the cache."""
    step = max(_CACHED_CELLS // matrix.shape[1], _FEW_ROWS)
    return (slice(first, first + step) for first in range(0, len(matrix), step))


def nonzero_columns(matrix: Array) -> Array | slice:
    """Their places, if the matrix is large and they are few enough to be worth taking out."""
    if matrix.size > _CACHED_CELLS and 4 * np.count_nonzero(matrix[0]) < matrix.shape[1]:
        places = np.flatnonzero(matrix.max(axis=0) > 0)
        if 0 < 4 * len(places) < matrix.shape[1]:
            return places
    return slice(None)


def expect(weights: Array, values: Array) -> Array:
    """Sum `weights * values` over the last axis, where 0 times infinity is 0."""
    total: Array = (weights * np.where(weights > 0, values, 0.0)).sum(axis=-1)
    return total


def squared_distances(places: Array, points: Array) -> Array:
    """From `places[..., d]` to `points[y, d]`, as `[..., y]`. Differences keep the accuracy."""
    total = (places[..., :1] - points[:, 0]) ** 2
    for axis in range(1, points.shape[1]):
        total += (places[..., axis, None] - points[:, axis]) ** 2
    return np.asarray(total)


def expected_costs(weights: Array, costs: Array) -> Array:
    """The matrix product `weights @ costs`, where 0 times an infinite cost is 0."""
    forbidden = ~np.isfinite(costs)
    if not forbidden.any():
        return np.asarray(weights @ costs)
    return np.where(weights @ forbidden > 0, np.inf, weights @ np.where(forbidden, 0.0, costs))


def safe_dual_value(*terms: Array | float) -> float:
    """The sum of a dual objective's terms, less the most that rounding can have added to it."""
    return float(sum(np.sum(term) - 4 * EPS * np.abs(term).sum() for term in terms))


def one_hot(groups: Array, n_groups: int) -> Array:
    """The channel that sends row x to `groups[x]`."""
    encoder = np.zeros((len(groups), n_groups))
    encoder[np.arange(len(groups)), groups] = 1.0
    return encoder


def sum_by_group(table: Array, groups: Array, n_groups: int) -> Array:
    """Add up the rows of each group: `one_hot(groups).T @ table` without the one-hot matrix."""
    width = table.shape[1]
    if width > 8:
        cells = (groups * np.intp(width))[:, None] + np.arange(width)
        return np.bincount(cells.ravel(), table.ravel(), n_groups * width).reshape(-1, width)
    return np.stack([np.bincount(groups, column, n_groups) for column in table.T], axis=1)


def merge_rows(table: Array, encoder: Array, n_groups: int = 0) -> Array:
    """The features' joint `[z, y]`, from a channel `[x, z]` or from each row's group.

    Groups are summed pairwise, so that rounding does not grow with their size.
    """
    k = count_features(encoder, n_groups)
    check_size("The table of features by labels", k, table.shape[1])
    if encoder.ndim == 2:
        return np.asarray(encoder.T @ table)
    order = np.argsort(encoder.astype(np.min_scalar_type(k)), kind="stable")
    sizes, merged = np.bincount(encoder, minlength=k), np.zeros((k, table.shape[1]))
    starts = (np.cumsum(sizes) - sizes)[sizes > 0]
    merged[sizes > 0] = np.add.reduceat(table.take(order, axis=0), starts)
    return merged


def count_features(encoder: Array, n_groups: int = 0) -> int:
    """The columns of a channel. Groups are as many as are numbered, and at least `n_groups`."""
    return int(encoder.shape[1]) if encoder.ndim == 2 else max(int(encoder.max()) + 1, n_groups)


def number_runs(places: Array) -> Array:
    """Number the runs of equal neighbours 0, 1, ..."""
    return np.asarray(np.cumsum(np.diff(places, prepend=places[0]) != 0))


def groups_from_cuts(cuts: Array, n_rows: int) -> Array:
    """Each row's run, given the first row of every run but the first."""
    return np.searchsorted(cuts, np.arange(n_rows), side="right")


def number_by_first_row(groups: Array) -> Array:
    """Renumber groups 0, 1, ... in the order in which they first appear."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    numbers: Array = np.argsort(np.argsort(first))[inverse]
    return numbers


def nearest_prior(posteriors: Array, masses: Array, prior: Array) -> int:
    """The used group whose posterior is nearest the prior.

    Nearness is relative entropy, as in L1 all nearly pure groups are about equally far.
    """
    log_ratios = np.log(np.maximum(posteriors, TINY)) - np.log(np.maximum(prior, TINY))
    divergences = (posteriors * log_ratios).sum(axis=1).round(14)
    return int(np.where(masses > 0, divergences, np.inf).argmin())


def merge_equal_posteriors(table: Array) -> tuple[Array, Array]:
    """Add up the rows that are proportional to each other, and drop the empty ones.

    Returns the merged table and each row's place in it, -1 for an empty row. Posteriors count as
    equal when each entry agrees to about 12 significant digits, and merged rows keep the order of
    their first members.
    """
    mass = table.sum(axis=1)
    used = np.flatnonzero(mass > 0)
    rows = table if len(used) == len(table) else table[used]
    # Round the mantissas, after a factor that keeps simple fractions away from rounding ties.
    keys = (rows / mass[used, None] * np.pi).view(np.uint64)
    keys += np.uint64(1 << 11)
    keys >>= np.uint64(12)
    mixers = np.random.default_rng(0).integers(1 << 62, size=table.shape[1], dtype=np.uint64)
    hashes = (keys ^ (keys >> np.uint64(26))) @ (2 * mixers + 1)
    places = np.full(len(table), -1)
    if np.diff(np.sort(hashes)).all():
        places[used] = np.arange(len(used))
        return rows, places
    numbers = number_by_first_row(hashes)
    members = np.empty(numbers.max() + 1, dtype=int)
    members[numbers] = np.arange(len(used))
    if (keys[members[numbers]] != keys).any():  # unlike rows with one hash
        numbers = number_by_first_row(
            np.ascontiguousarray(keys).view(f"V{8 * keys.shape[1]}").ravel()
        )
    places[used] = numbers
    return sum_by_group(rows, places[used], int(places.max()) + 1), places


def evenly_spaced(items: Array, most: int) -> Array:
    """No more than this many of the items, from the first on."""
    return items[:: 1 + len(items) // most]


def above_the_kept(values: Array, kept: Array, most: int) -> Array:
    """Some places whose value is above all those of a working set, the highest among them.

    They are spread over all such places, as the very highest may be nearly alike.
    """
    above = np.flatnonzero(values > values[kept].max())
    return evenly_spaced(above[np.argsort(-values[above])], most)
