"""Whitening that ignores the units of the features, and drops directions with no variance."""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import EPS, Array
from ...core.errors import InputError
from ...core.inputs import Labelled, as_finite, count_axes
from ...core.limits import check_size
from .dependence import Side

LARGEST = 1e307
"""The greatest size of a feature's entry: differences of such entries are still finite."""


def principal_axes(scatter: Array, factored: bool = False) -> tuple[Array, Array]:
    """The positive eigenvalues of the correlation matrix, and directions `[k, rank]` for them.

    `features @ directions` are uncorrelated, with those variances. The rank is judged on
    correlations, since on covariances a column in small units would be taken for a constant.
    If `factored`, the covariance is `scatter.T @ scatter`, and `scatter` has few rows.
    """
    squares = np.einsum("ik,ik->k", scatter, scatter) if factored else scatter.diagonal()
    deviations = np.sqrt(np.maximum(squares, 0.0))
    inverse = np.divide(1.0, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    rows = scatter * inverse
    variances, axes = np.linalg.eigh(rows @ rows.T if factored else rows * inverse[:, None])
    kept = variances > max(len(inverse), 100) * EPS * variances[-1]
    variances, axes = variances[kept], axes[:, kept]
    axes = rows.T @ (axes / np.sqrt(variances)) if factored else axes
    return variances, axes * inverse[:, None]


def as_columns(data: Any, name: str) -> Labelled:
    """Read a finite matrix, or a vector as its one column."""
    if isinstance(data, dict) and any(np.ndim(row) for row in data.values()):
        data = Labelled(list(data.values()), tuple(data))  # type: ignore[arg-type]
    entries = data.values if isinstance(data, Labelled) else data
    vector = isinstance(entries, dict) or count_axes(entries, name) == 1
    table = as_finite(data, name, 1 if vector else 2)
    if np.abs(table.values).max() > LARGEST:
        raise InputError(f"{name} has entries larger than {LARGEST:g}. Scale it down.")
    return table._replace(values=table.values.reshape(len(table.values), -1))


def check_same_width(n_features: int, n_weights: int) -> None:
    if n_features != n_weights:
        raise InputError(
            f"weights has {n_weights} columns, but must have one for each of the {n_features} "
            "features. Index it [label, feature]."
        )


def require_finite(values: Array, names: str) -> Array:
    """Refuse an answer that overflowed."""
    if not np.isfinite(values).all():
        raise InputError(f"The answer overflows at the scale of {names}. Bring them nearer to 1.")
    return values


class Functions(NamedTuple):
    """Functions of one variable, with `vectors @ whitener` an orthonormal basis of their span.

    Attributes:
        values: `[x, k]`, as given, in the order of the table.
        mean: `[k]`.
        units: `[k]`, the scale of each function.
        vectors: Information vectors of the centred functions, divided by `units`.
        whitener: `[k, rank]`.
    """

    values: Array
    mean: Array
    units: Array
    vectors: Array
    whitener: Array

    @classmethod
    def read(cls, data: Any, name: str, side: Side) -> "Functions":
        return cls.of(side.aligned(as_columns(data, name), name).values, name, side)

    @classmethod
    def of(cls, values: Array, name: str, side: Side) -> "Functions":
        width = values.shape[1]
        check_size(f"The covariance of {name}", width, width, remedy="Use fewer columns.")
        # Subtracting an entry first makes a constant column exactly 0, whatever its size.
        origin = values[side.masses.argmax()]
        offsets = values[side.used] - origin
        shift = side.masses[side.used] @ offsets
        vectors = (offsets - shift) * side.root[:, None]
        units = np.abs(vectors).max(axis=0)
        units[units == 0] = 1.0
        vectors /= units
        variances, directions = principal_axes(vectors.T @ vectors)
        whitener: Array = directions / np.sqrt(variances)
        # Nearly dependent functions come out only roughly white; a second pass completes it.
        rough = vectors @ whitener
        whitener = np.linalg.solve(np.linalg.cholesky(rough.T @ rough), whitener.T).T
        return cls(values, origin + shift, units, vectors, whitener)

    @property
    def basis(self) -> Array:
        return np.asarray(self.vectors @ self.whitener)

    def from_basis(self, coordinates: Array) -> Array:
        """Turn coefficients `[rank, m]` of `basis` into coefficients `[k, m]` of the functions."""
        return np.asarray(self.whitener @ coordinates / self.units[:, None])
