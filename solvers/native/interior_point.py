"""What the native methods share: Mehrotra's predictor-corrector, and its linear systems."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import lapack

from ...core.arrays import TINY, Array
from ...core.limits import check_size

Inverse: TypeAlias = Callable[[Array], Array]

_LARGE = 200_000
_QR_BLOCK = 16
_FULL = 0.1  # the share of its entries from which a column counts as full
_LEAST_SINGLE = 1e-15  # so that no product is a slow subnormal

TO_BOUNDARY = 0.95
"""The fraction of the way to the boundary that a step may go."""


def longest_step(*pairs: tuple[Array, Array]) -> float:
    """The longest step along which each pair's positive values, plus its changes, stay positive."""
    return 1 / max(float((-changes / values).max(initial=1e-9)) for values, changes in pairs)


class PrimalDual(ABC):
    """An interior point, with the linear algebra of its own form. Gaps sum the complementarity."""

    max_iterations = 200
    least_centring = 1e-4

    width = np.inf
    """About how wide a bracket this point would give."""

    @abstractmethod
    def factorise(self) -> bool:
        """Linearise the optimality conditions here. False means that it is no use going on."""

    @abstractmethod
    def predict(self) -> tuple[float, float]:
        """Find the affine-scaling step. Returns the gap now, and the gap at its end."""

    @abstractmethod
    def correct(self, gap: float, centring: float) -> bool:
        """Step towards the central point whose gap is `centring * gap`, or say that it failed."""

    def gaps(self) -> Iterator[float]:
        """Move towards the optimum, pausing after each step with the `width`."""
        for _ in range(self.max_iterations):
            if not self.factorise():
                return
            gap, affine_gap = self.predict()
            if not gap > 0:
                return
            centring = max(min(abs(affine_gap) / gap, 1.0) ** 2, self.least_centring)
            if not self.correct(gap, centring):
                return
            yield self.width


def invert(diagonal: Array, plus: Array, minus: Array | None, damping: Array) -> Inverse:
    """A solver for diag(diagonal + damping) + plus plus' - minus minus'. `plus` may be sparse.

    If `minus` is given, it must form a graph Laplacian with `diagonal`: their rows sum to 0.
    """
    m, width = len(diagonal), plus.shape[1] * (1 if minus is None else 2)
    if m > 1.5 * width + 150:
        return _through_columns(diagonal + damping, plus, minus)
    check_size("The Newton system", m, m)
    matrix = _squared(plus)
    if minus is not None:
        # Summing the Laplacian's edges for its diagonal avoids cancelling near a pole.
        edges = _roughly_squared(minus) if minus.size > _LARGE else minus @ minus.T
        edges.flat[:: m + 1] = 0.0
        matrix -= edges
        diagonal = edges.sum(axis=1)
    return invert_definite(matrix, diagonal + damping + matrix.diagonal())


def _squared(root: Any) -> Array:
    """`root @ root.T`. The fuller columns of a sparse root are multiplied faster as dense ones."""
    if isinstance(root, np.ndarray):
        return np.asarray(root @ root.T)
    root = root.tocsc()
    is_full = np.diff(root.indptr) > _FULL * root.shape[0]
    full, rest = root[:, is_full].toarray(), root[:, ~is_full]
    square: Array = (rest @ rest.T).toarray(order="C")
    square += full @ full.T
    return square


def _roughly_squared(positive: Array) -> Array:
    """`positive @ positive.T` in single precision. A Laplacian's edges need no more."""
    scale = np.maximum(positive.max(axis=1), TINY)[:, None]
    single = (positive / scale).astype(np.float32)
    single[single < _LEAST_SINGLE] = 0.0
    square: Array = (single @ single.T) * scale
    square *= scale.T
    return square


def invert_definite(matrix: Array, diagonal: Array) -> Inverse:
    """A solver for a semidefinite matrix, whose diagonal is overwritten with this one."""
    for ridge in (1e-15, 1e-12, 1e-8, 1e-3):
        matrix.flat[:: len(matrix) + 1] = diagonal * (1 + ridge)
        factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False)
        if not failed:
            break
    return lambda rhs: np.asarray(lapack.dpotrs(factor, rhs, lower=True)[0])


def invert_stacked(diagonal: Array, root: Array) -> Inverse:
    """A solver for diag(diagonal) + root root', from the QR factors of the two roots stacked.

    Multiplying out, or Woodbury's identity, would round away what tells nearly equal rows apart.
    """
    block = min(len(diagonal), _QR_BLOCK)
    factor = lapack.dtpqrt(0, block, np.diag(np.sqrt(diagonal)).T, root.T, overwrite_a=True)[0]
    return lambda rhs: np.asarray(lapack.dpotrs(factor, rhs)[0])


def invert_tall(diagonal: Array, root: Array) -> Inverse:
    """A solver for diag(diagonal) + root root', for a root with many more rows than columns.

    Woodbury's identity loses the rows whose diagonal is tiny. So it eliminates only the others,
    through their QR factors, and the rows that are left get a factorisation of their own.
    """
    width = root.shape[1]
    order = np.argsort(np.einsum("ij,ij->i", root, root) / diagonal)
    light, heavy = order[:-width], order[-width:]
    scale = diagonal[light] ** -0.5
    basis = np.linalg.qr(np.vstack([root[light] * scale[:, None], np.eye(width)]))[0]
    thin, thick = basis[:-width], root[heavy] @ basis[-width:]
    schur = thick @ thick.T
    solve_heavy = invert_definite(schur, diagonal[heavy] + schur.diagonal())

    def apply(rhs: Array) -> Array:
        solution, scaled = np.empty(len(rhs)), scale * rhs[light]
        through = scaled @ thin
        solution[heavy] = solve_heavy(rhs[heavy] - thick @ through)
        solution[light] = scale * (scaled - thin @ (through + solution[heavy] @ thick))
        return solution

    return apply


def invert_scaled(matrix: Array) -> Inverse:
    """A solver for a symmetric matrix that rounding may have left indefinite."""
    diagonal = np.abs(matrix.diagonal())
    scale = diagonal**-0.5
    scaled = matrix * scale * scale[:, None]
    scaled.flat[:: len(scale) + 1] = 1 + 1e-14
    lu, pivots, _ = lapack.dgetrf(scaled)
    return lambda rhs: np.asarray(scale * lapack.dgetrs(lu, pivots, scale * rhs)[0])


def _through_columns(diagonal: Array, plus: Array, minus: Array | None) -> Inverse:
    """Woodbury's identity, for many rows and few columns, with one round of refinement."""
    scale = (diagonal * (1 + 1e-13)) ** -0.5
    thin = (plus if minus is None else np.hstack([plus, minus])) * scale[:, None]
    signs = np.where(np.arange(thin.shape[1]) < plus.shape[1], 1.0, -1.0)
    lu, pivots, _ = lapack.dgetrf(_squared(thin.T) + np.diag(signs))

    def apply(rhs: Array) -> Array:
        solution, residual = np.zeros(rhs.T.shape), scale * rhs.T
        for _ in range(2):
            solution += residual - (thin @ lapack.dgetrs(lu, pivots, (residual @ thin).T)[0]).T
            residual = scale * rhs.T - solution - (signs * (solution @ thin)) @ thin.T
        return np.asarray(scale * solution).T

    return apply
