"""The canonical dependence matrix of a joint distribution, as an operator.

Xu et al. write it `[y, x]`; here it is `[x, y]`, like the table:

    B[x, y] = (P(x, y) - P(x) P(y)) / sqrt(P(x) P(y)).

Only the first term is stored, which is as sparse as the table. The second has rank 1, and is
applied as a projection. Empty rows and columns are left out, and put back by `Side.spread`.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array, Labels
from ...core.inputs import Labelled, align, as_joint, is_sparse
from ...core.limits import check_size
from ...core.sparse_inputs import as_sparse_joint


def check_features_size(shape: tuple[int, ...], count: int) -> None:
    """Refuse `count` features of the rows and columns of a table, if they are too many to hold."""
    remedy = "Ask for fewer, or merge rare rows and columns."
    check_size("The features of joint", max(shape), max(count, 1), remedy=remedy)


class Side(NamedTuple):
    """One variable: its marginal, which values occur, and the root of the marginal on those."""

    masses: Array
    used: Array
    root: Array
    labels: Labels
    axis: str

    @classmethod
    def of(cls, masses: Array, labels: Labels, axis: str) -> "Side":
        used = np.flatnonzero(masses > 0)
        return cls(masses, used, np.sqrt(masses[used]), labels, axis)

    def aligned(self, table: Labelled, name: str) -> Labelled:
        """Match a user's input with a row for each value."""
        return align(table, name, len(self.masses), self.labels, f"{self.axis} of joint")

    def centre(self, vectors: Array) -> Array:
        """Remove the constant function's part from information vectors (one, or columns)."""
        return np.asarray(vectors - np.multiply.outer(self.root, self.root @ vectors))

    def spread(self, values: Array, fill: float = 0.0) -> Array:
        """Extend rows for the values that occur to the whole alphabet."""
        whole = np.full((len(self.masses), *values.shape[1:]), fill)
        whole[self.used] = values
        return whole

    def features(self, vectors: Array) -> Array:
        """The functions whose information vectors are these columns; 0 on empty values."""
        return self.spread(vectors / self.root[:, None])


class Dependence(NamedTuple):
    """The matrix `scaled - outer(x.root, y.root)`, where `scaled` is dense or sparse."""

    scaled: Any
    x: Side
    y: Side

    @classmethod
    def read(cls, joint: Any, n_modes: int | None = 1) -> "Dependence":
        """Check a user's table, if there is room for these modes or all. It may stay sparse."""
        if len(shape := getattr(joint, "shape", ())) == 2:
            check_features_size(shape, min(n_modes or min(shape), min(shape) - 1))
        if is_sparse(joint):
            table, x_labels, y_labels = as_sparse_joint(joint), None, None
        else:
            table, x_labels, y_labels = as_joint(joint)
        x = Side.of(table @ np.ones(table.shape[1]), x_labels, "rows")
        y = Side.of(table.T @ np.ones(table.shape[0]), y_labels, "columns")
        if table.shape != (len(x.used), len(y.used)):
            table = table[x.used][:, y.used]
        if is_sparse(table):
            table.data /= np.repeat(x.root, np.diff(table.indptr))
            table.data /= y.root[table.indices]
        else:
            table /= x.root[:, None]
            table /= y.root
        return cls(table, x, y)

    @property
    def max_modes(self) -> int:
        return int(min(self.scaled.shape)) - 1

    def transposed(self) -> "Dependence":
        return Dependence(self.scaled.T, self.y, self.x)

    def to_x(self, vectors: Array) -> Array:
        """`B @ vectors`: the conditional expectation given X, of information vectors on Y."""
        return self.x.centre(self.scaled @ vectors)

    def to_y(self, vectors: Array) -> Array:
        """`B.T @ vectors`: the conditional expectation given Y, of information vectors on X."""
        return self.y.centre(self.scaled.T @ vectors)

    def squared_norms(self) -> tuple[Array, Array]:
        """The squared lengths of the rows, and of the columns, of `scaled`."""
        if not is_sparse(self.scaled):
            rows, columns = (np.einsum(f"xy,xy->{axis}", *[self.scaled] * 2) for axis in "xy")
            return rows, columns
        squares = self.scaled * self.scaled
        return squares.sum(axis=1), squares.sum(axis=0)
