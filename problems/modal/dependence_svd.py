"""Three routes to the leading singular triplets of a canonical dependence matrix.

Each expects no more columns than rows, and returns vectors that are orthonormal and orthogonal to
the roots of the marginals, even where a singular value is 0 or an iteration stopped early.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.inputs import is_sparse
from ...core.parallel import track
from ...core.settings import Deadline, Settings
from .dependence import Dependence

MAX_SWEEPS = 20_000
"""Rounds of alternating conditional expectations, and restarts of Lanczos's method."""

SPARE_VECTORS = 4
"""Extra vectors that alternate along, so that a near tie at the last mode does not stall it."""


class Triplets(NamedTuple):
    """Singular values, largest first, with their information vectors as columns."""

    values: Array
    x: Array
    y: Array

    def first(self, count: int) -> "Triplets":
        return Triplets(self.values[:count], self.x[:, :count], self.y[:, :count])

    def residual(self, matrix: Dependence) -> float:
        """The longest `B.T u - sigma v`. The other equation, `B v = sigma u`, holds by design."""
        errors = matrix.to_y(self.x) - self.y * self.values
        return float(np.linalg.norm(errors, axis=0).max(initial=0.0))


def dense_svd(matrix: Dependence, count: int) -> Triplets:
    """LAPACK's decomposition of the whole matrix."""
    scaled = matrix.scaled.toarray() if is_sparse(matrix.scaled) else matrix.scaled
    # Adding the rank-1 term, not subtracting it, gives the constants the singular value 2. They
    # then mix neither with modes of correlation 0 nor with those of correlation 1.
    left, values, right = np.linalg.svd(
        scaled + np.outer(matrix.x.root, matrix.y.root), full_matrices=False
    )
    return Triplets(values[1:], left[:, 1:], right[1:].T).first(count)


def _best_within(matrix: Dependence, span: Array) -> Triplets:
    """The modes among functions of Y in the span of these columns (Rayleigh-Ritz)."""
    basis = np.linalg.qr(np.column_stack([matrix.y.root, span]))[0][:, 1:]
    images = np.column_stack([2 * matrix.x.root, matrix.to_x(basis)])
    left, values, right = np.linalg.svd(images, full_matrices=False)
    return Triplets(values[1:], left[:, 1:], basis @ right[1:, 1:].T)


def alternating_svd(matrix: Dependence, count: int, settings: Settings) -> Triplets:
    """Alternating conditional expectations, on a block of functions whitened at each round."""
    width = min(count + SPARE_VECTORS, matrix.max_modes)
    span = settings.generator().standard_normal((len(matrix.y.root), width))
    for _ in track(iter(range(MAX_SWEEPS)), "sweeps", settings.progress):
        found = _best_within(matrix, span)
        span = matrix.to_y(found.x)
        errors = np.linalg.norm(span - found.y * found.values, axis=0)
        # Relative to the first correlation, or any start would pass when dependence is weak.
        target = max(settings.tol * found.values[0] / 2, 1e-14)
        if errors[:count].max() <= target or settings.deadline.passed:
            break
    return found.first(count)


def truncated_svd(matrix: Dependence, count: int, settings: Settings) -> Triplets | None:
    """The leading eigenvectors of `B.T B`, from products with B. None if they were not found."""
    with suppress(TimeoutError):
        if len(matrix.y.root) <= 3 * count + 30:
            return _best_within(matrix, _gram_vectors(matrix, count, settings.deadline))
        return _lanczos(matrix, count, settings)
    return None


def _gram_product(matrix: Dependence, vector: Array, deadline: Deadline) -> Array:
    if deadline.passed:
        raise TimeoutError
    return matrix.to_y(matrix.to_x(vector))


def _gram_vectors(matrix: Dependence, count: int, deadline: Deadline) -> Array:
    """With few columns, `B.T B` is small enough to write out, even where B is not."""
    root = matrix.y.root
    if is_sparse(matrix.scaled) or matrix.scaled.size > 1_000_000:
        gram = np.array([_gram_product(matrix, unit, deadline) for unit in np.eye(len(root))])
    else:
        centred = matrix.scaled - np.outer(matrix.x.root, root)
        gram = centred.T @ centred
    gram -= max(np.trace(gram), 1e-30) * np.outer(root, root)  # the constants go last
    return np.asarray(np.linalg.eigh(gram)[1][:, -count:])


def _lanczos(matrix: Dependence, count: int, settings: Settings) -> Triplets | None:
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    size, tol, rng = len(matrix.y.root), settings.tol, settings.generator()

    def leading(number: int, known: Array) -> Array:
        """Leading eigenvectors among those orthogonal to the columns of `known`."""

        def product(vector: Array) -> Array:
            vector = vector - known @ (known.T @ vector)
            # The shift keeps modes of correlation 0 ahead of the directions projected out.
            image = _gram_product(matrix, vector, settings.deadline) + 1e-14 * vector
            return np.asarray(image - known @ (known.T @ image))

        gram, start = LinearOperator((size, size), product, dtype=float), rng.standard_normal(size)
        effort = {"ncv": 2 * number + 25, "tol": tol / 10, "maxiter": MAX_SWEEPS}
        return np.asarray(eigsh(gram, number, which="LA", v0=start, **effort)[1])

    with suppress(ArpackError):
        found = _best_within(matrix, leading(count, matrix.y.root[:, None]))
        # One Krylov sequence sees one vector of a repeated singular value, and a table in several
        # blocks repeats 1. Search the rest of the space until it holds nothing better.
        while found.values[0] > found.values[-1] + tol * found.values[0]:
            rival = leading(1, np.column_stack([matrix.y.root, found.y]))
            wider = _best_within(matrix, np.column_stack([found.y, rival])).first(count)
            if (wider.values - found.values).max() <= max(tol * found.values[0], 1e-14):
                break
            found = wider
        return found
    return None
