"""Two labels' masses in order of likelihood ratio, which is all that a decision can use of them."""

from typing import Any, NamedTuple

import numpy as np

from .arrays import EPS, Array
from .errors import InputError
from .inputs import Labelled, as_channel

_TIE = 4 * EPS
"""Ratios this close, relatively, differ only by the rounding of their terms."""


class Ranked(NamedTuple):
    """The outputs that can occur, in order of the rising ratio of label 1's mass to label 0's.

    Attributes:
        places: Where each was in the table that was given.
        masses: `[label, output]`.
    """

    places: Array
    masses: Array


def as_two_labels(experiment: Any, function: str) -> Labelled:
    """Read an experiment `[y, x]` that must have two labels."""
    table = as_channel(experiment, "experiment")
    if len(table.values) != 2:
        raise InputError(
            f"{function} needs an experiment with two labels (rows); got shape "
            f"{table.values.shape}. Pass the two rows to tell apart, as experiment[[i, j]]."
        )
    return table


def _ratios(masses: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(masses[1] / masses[0]))  # a mass may be -0.0


def rank(masses: Array) -> Ranked:
    """Sort the columns of `[label, output]`, and drop the empty ones."""
    ratios = _ratios(masses)
    # Sorting numbers is several times faster than argsort, and stays in the cache. So each ratio
    # carries its place in its last bits, and a second sort mends the few that this misplaces.
    place_bits = np.int64((1 << len(ratios).bit_length()) - 1)
    keys = ratios.view(np.int64) & ~place_bits
    keys |= np.arange(len(ratios))
    keys.sort()
    places = keys[: len(keys) - np.count_nonzero(np.isnan(ratios))] & place_bits
    ranked = np.ascontiguousarray(masses.T).take(places, axis=0).T.copy()
    ratios = _ratios(ranked)
    if (ratios[1:] >= ratios[:-1]).all():
        return Ranked(places, ranked)
    order = ratios.argsort(kind="stable")
    return Ranked(places[order], ranked.take(order, axis=1))


def merge_ties(ranked: Ranked) -> tuple[Array, Array]:
    """The masses of each distinct ratio, and which of those each of the ranked outputs has."""
    ratios = _ratios(ranked.masses)
    is_new = np.concatenate([[True], ratios[1:] * (1 - _TIE) > ratios[:-1]])
    if is_new.all():
        return ranked.masses, np.arange(len(ratios))
    return np.add.reduceat(ranked.masses, np.flatnonzero(is_new), axis=1), is_new.cumsum() - 1


def split_sums(terms: Array) -> Array:
    """The sums of the first 0, 1, ... terms of the last axis, and then what rounding took."""
    parts = np.zeros((2, *terms.shape[:-1], terms.shape[-1] + 1))
    sums, lost = parts[..., 1:]
    np.cumsum(terms, axis=-1, out=sums)
    np.subtract(parts[0, ..., :-1], sums, out=lost)
    lost += terms
    np.cumsum(lost, axis=-1, out=lost)
    return parts


def running_sums(terms: Array) -> Array:
    """The sums of the first 0, 1, ... terms, whose error does not grow with their number."""
    sums, lost = split_sums(terms)
    return np.asarray(sums + lost)
