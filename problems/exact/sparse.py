"""Tables of rationals that are mostly 0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.arrays import Array
from .arithmetic import ZERO, check_exact_size, is_nonzero


def sum_at(places: Array, values: Array, size: int) -> Array:
    """For each place below `size`, the sum of the values that are at it."""
    sums = np.full(size, ZERO)
    np.add.at(sums, places, values)
    return sums


@dataclass(frozen=True, eq=False)
class Sparse:
    """A table with `values` at these `places` when it is flattened, and 0 elsewhere.

    The places rise strictly. A row is all that shares the first index, flattened.
    """

    shape: tuple[int, ...]
    places: Array
    values: Array

    @classmethod
    def of(cls, table: "Table") -> "Sparse":
        if isinstance(table, Sparse):
            return table
        places = np.flatnonzero(is_nonzero(table))
        return cls(table.shape, places, table.ravel()[places])

    @classmethod
    def summed(cls, shape: tuple[int, ...], places: Array, values: Array) -> "Sparse":
        """From finite entries in any order, of which those at one place add up."""
        distinct, owners = np.unique(places, return_inverse=True)
        return cls(shape, distinct, sum_at(owners, values, len(distinct)))

    @classmethod
    def stacked(cls, parts: Sequence["Sparse"]) -> "Sparse":
        """The rows of each part in turn, shaped as those of the first."""
        starts, first = np.cumsum([0, *(part.shape[0] for part in parts)]).tolist(), parts[0]
        places = [p.places + start * first.width for p, start in zip(parts, starts, strict=False)]
        values = np.concatenate([part.values for part in parts])
        return cls((starts[-1], *first.shape[1:]), np.concatenate(places), values)

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    @cached_property
    def rows(self) -> Array:
        return self.places // self.width

    @cached_property
    def columns(self) -> Array:
        return self.places % self.width

    def holding(self, values: Array) -> "Sparse":
        return replace(self, values=values)

    def select(self, marked: Array, axis: int = 0) -> "Sparse":
        """The table without the places on an axis that are not marked."""
        index, shape = list(np.unravel_index(self.places, self.shape)), list(self.shape)
        kept = marked[index[axis]]
        index[axis], shape[axis] = (np.cumsum(marked) - 1)[index[axis]], int(marked.sum())
        places = np.ravel_multi_index([part[kept] for part in index], shape)
        return Sparse(tuple(shape), np.asarray(places), self.values[kept])

    def row(self, i: int) -> Array:
        """`table[i]`, dense."""
        part, row = slice(*self.rows.searchsorted([i, i + 1])), np.full(self.width, ZERO)
        row[self.columns[part]] = self.values[part]
        return row.reshape(self.shape[1:])

    def row_sums(self) -> Array:
        return sum_at(self.rows, self.values, self.shape[0])

    def times(self, weights: Array) -> Array:
        """The inner product of each row with these weights."""
        return sum_at(self.rows, self.values * weights.ravel()[self.columns], self.shape[0])

    def combined(self, weights: Array) -> Array:
        """The weighted sum of the rows."""
        sums = sum_at(self.columns, self.values * weights[self.rows], self.width)
        return sums.reshape(self.shape[1:])


Table = Array | Sparse


def dense(table: Table, name: str) -> Array:
    if not isinstance(table, Sparse):
        return table
    check_exact_size(name, *table.shape)
    whole = np.full(table.shape, ZERO)
    whole.flat[table.places] = table.values
    return whole
