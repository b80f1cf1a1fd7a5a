"""Whitening that ignores the units of the features, and drops directions with no variance."""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import EPS, Array
from ...core.errors import InputError
from ...core.inputs import Labelled, align, as_finite
from ...core.limits import check_size
from .dependence import Side

LARGEST = 1e307
"""The greatest size of a feature's entry: differences of such entries are still finite."""


def principal_axes(covariance: Array) -> tuple[Array, Array]:
    """The positive eigenvalues of the correlation matrix, and directions `[k, rank]` for them.

    `features @ directions` are uncorrelated, with those variances. The rank is judged on
    correlations, since on covariances a column in small units would be taken for a constant.
    """
    inverse = _inverse_deviations(covariance.diagonal())
    variances, axes = _positive_part(covariance * inverse * inverse[:, None], len(inverse))
    return variances, axes * inverse[:, None]


def principal_axes_of_rows(rows: Array) -> tuple[Array, Array]:
    """`principal_axes(rows.T @ rows)` for few rows, from their products with each other."""
    inverse = _inverse_deviations(np.einsum("ik,ik->k", rows, rows))
    rows = rows * inverse
    variances, mixtures = _positive_part(rows @ rows.T, len(inverse))
    return variances, rows.T @ (mixtures / np.sqrt(variances)) * inverse[:, None]


def _inverse_deviations(variances: Array) -> Array:
    deviations = np.sqrt(np.maximum(variances, 0.0))
    return np.asarray(
        np.divide(1.0, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    )


def _positive_part(matrix: Array, n_features: int) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > max(n_features, 100) * EPS * values[-1]
    return values[kept], vectors[:, kept]


def as_columns(data: Any, name: str) -> Labelled:
    """Read a finite matrix, or a vector as its one column."""
    if isinstance(data, dict) and any(np.ndim(row) for row in data.values()):
        data = Labelled(list(data.values()), tuple(data))  # type: ignore[arg-type]
    entries = data.values if isinstance(data, Labelled) else data
    if hasattr(entries, "shape"):
        vector = len(entries.shape) == 1
    else:
        vector = isinstance(entries, dict) or np.array(entries, dtype=object).ndim == 1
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
    def read(cls, data: Any, name: str, side: Side, axis: str) -> "Functions":
        """Check a user's functions of the rows or columns (`axis`) of the table."""
        table = as_columns(data, name)
        table = align(table, name, len(side.masses), side.labels, f"{axis} of joint")
        return cls.of(table.values, name, side)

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
