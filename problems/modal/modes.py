"""The modal decomposition of a joint distribution (Xu, Huang, Zheng and Wornell, Lemma 1)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels
from ...core.errors import InputError, warn
from ...core.inputs import is_sparse
from ...core.limits import check_size
from ...core.results import Result
from ...core.settings import DEFAULT_TOL, Settings, as_choice, as_count
from .dependence import Dependence
from .dependence_svd import Triplets, alternating_svd, dense_svd, truncated_svd

METHODS = ("auto", "dense", "truncated", "ace")

ROUNDING_NOISE = 1e-13
"""Correlations and residuals below this cannot be told from 0."""

RARE = 1e-8
"""The squared length, over a squared correlation, below which a row of the matrix is rare."""


@dataclass(frozen=True, eq=False, repr=False)
class Modes(Result):
    """The most correlated pairs of functions of X and of Y.

    Attributes:
        correlations: `[k]`, the correlation of each pair, in [0, 1] and largest first.
        x_features: `[x, k]`, uncorrelated functions of X with mean 0 and variance 1; 0 on empty
            rows.
        y_features: `[y, k]`, the same for Y.
        x_masses: `[x]`, the distribution of X.
        y_masses: `[y]`, the distribution of Y.
        inertia: The sum of the squared correlations of all modes, returned or not. It equals the
            chi-squared information.
        residual: The largest root mean square of `E[f(X) | Y] - correlation * g(Y)`. Each
            correlation is within this of a true one, and is not above the true one of its rank.
        converged: Whether `residual` is at most `tol`.
        method: `"dense"`, `"truncated"` or `"ace"`.
    """

    correlations: Array
    x_features: Array
    y_features: Array
    x_masses: Array
    y_masses: Array
    inertia: float
    residual: float
    converged: bool
    method: str
    x_labels: Labels = None
    y_labels: Labels = None

    @property
    def maximal_correlation(self) -> float:
        """The Hirschfeld-Gebelein-Renyi maximal correlation: 0 only for independent X and Y."""
        return float(self.correlations.max(initial=0.0))

    @property
    def shares(self) -> Array:
        """`[k]`, each mode's part of `inertia`."""
        return np.asarray(self.correlations**2 / (self.inertia or 1.0))


def modes(
    joint: Any,
    n_modes: int | None = None,
    *,
    method: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    random_state: Any = 0,
    progress: bool = False,
) -> Modes:
    """The modal decomposition: pairs of features of X and Y, in order of their correlation.

    It is the singular value decomposition of the canonical dependence matrix
    `(P(x, y) - P(x) P(y)) / sqrt(P(x) P(y))` (Xu et al., Lemma 1), so that over all modes

        P(x, y) = P(x) P(y) (1 + sum_i correlations[i] x_features[x, i] y_features[y, i]).

    Signs are fixed: in each mode, the y that contributes most to the variance is positive. Modes
    of equal correlation are determined only up to a rotation among themselves.

    Args:
        joint: Counts or probabilities `[x, y]`. A large SciPy sparse table stays sparse.
        n_modes: How many modes. None gives all: one fewer than the non-empty rows or columns,
            whichever are fewer.
        method: `"dense"` (a full decomposition), `"truncated"` (Lanczos's method, from products
            with the table), `"ace"` (alternating conditional expectations) or `"auto"`.
        tol: The residual at which the iterative methods stop.
        time_limit: Seconds after which they return what they have, with a warning.
        random_state: The seed of their starting vectors.
        progress: Whether to count the rounds of `"ace"` on standard error.

    >>> found = modes([[9, 1], [1, 9]])
    >>> round(found.maximal_correlation, 6)
    0.8
    >>> found.x_features.round(6).tolist()
    [[1.0], [-1.0]]
    """
    count = None if n_modes is None else as_count(n_modes, "n_modes")
    method = as_choice(method, "method", METHODS)
    settings = Settings.read("auto", tol, time_limit, random_state, progress=progress)
    matrix = Dependence.read(joint, count)
    if count is not None and count > matrix.max_modes:
        rows, columns = matrix.scaled.shape
        raise InputError(
            f"n_modes is {count}, but a table with {rows} x {columns} non-empty rows and columns "
            f"has only {matrix.max_modes}. Ask for fewer, or leave n_modes out to get them all."
        )
    return decompose(matrix, count or matrix.max_modes, method, settings)


def decompose(
    matrix: Dependence, count: int, method: str = "auto", settings: Settings | None = None
) -> Modes:
    """The first `count` modes, for arguments that are already checked."""
    settings = settings or Settings()
    wide = matrix.scaled.shape[0] < matrix.scaled.shape[1]
    tall = matrix.transposed() if wide else matrix
    method = _fastest(tall, count) if method == "auto" else method
    found: Triplets | None = None
    if count == 0:
        found = Triplets(np.zeros(0), *(np.zeros((side, 0)) for side in tall.scaled.shape))
    elif method == "dense":
        check_size("The dense matrix", *matrix.scaled.shape, remedy='Use method="truncated".')
        found = dense_svd(tall, count)
    elif method == "truncated":
        # Lanczos's method has nothing to show if it is stopped, so leave time to alternate.
        found = truncated_svd(tall, count, settings.share(0.8))
    if found is None:
        method, found = "ace", alternating_svd(tall, count, settings)

    residual = found.residual(tall)
    converged = residual <= max(settings.tol, ROUNDING_NOISE)
    if not converged:
        warn(
            f"The modes have a residual of {residual:.3g}, over tol={settings.tol:g} (method "
            f"{method!r}), so their correlations may be too low. Allow more time, or raise tol to "
            "accept them."
        )
    correlations = np.where(found.values > ROUNDING_NOISE, np.minimum(found.values, 1.0), 0.0)
    x, y = (found.y, found.x) if wide else (found.x, found.y)
    x_norms, y_norms = matrix.squared_norms()
    if converged and min(x_norms.min(), y_norms.min()) < RARE:
        for _ in range(2):
            x = _refine_rare(x, matrix.to_x(y), correlations, x_norms)
            y = _refine_rare(y, matrix.to_y(x), correlations, y_norms)
    y_signs = _signs(y)
    x_signs = np.where(correlations > 0, y_signs, _signs(x))
    unseen = 0.0 if count == matrix.max_modes else float(x_norms.sum()) - 1
    return Modes(
        correlations=correlations,
        x_features=matrix.x.features(x * x_signs),
        y_features=matrix.y.features(y * y_signs),
        x_masses=matrix.x.masses,
        y_masses=matrix.y.masses,
        inertia=max(float(correlations @ correlations), unseen),
        residual=residual,
        converged=converged,
        method=method,
        x_labels=matrix.x.labels,
        y_labels=matrix.y.labels,
    )


def _fastest(tall: Dependence, count: int) -> str:
    rows, columns = tall.scaled.shape
    small = rows * columns <= 1_000_000 and columns <= 200
    most_modes = 4 * count >= columns and not is_sparse(tall.scaled)
    few_modes = rows * columns > 50_000 and 2 * count < columns
    return "dense" if (small and not few_modes) or (most_modes and not small) else "truncated"


def _refine_rare(vectors: Array, images: Array, correlations: Array, norms: Array) -> Array:
    """Recompute the entries of very rare values as conditional expectations.

    A decomposition gets each entry right to about 1e-16, which is no use once it is divided by
    the root of a mass of 1e-40. `B v / sigma` has that error times the row's length over sigma.
    """
    rare = norms[:, None] < RARE * correlations**2
    refined = np.divide(images, correlations, out=vectors.copy(), where=rare)
    # A rare value can carry a mode of its own, to which the others must stay orthogonal.
    harmless = np.abs(refined - vectors) * np.abs(vectors).max(axis=1, initial=0)[:, None] < 1e-12
    return np.where(harmless, refined, vectors)


def _signs(vectors: Array) -> Array:
    """The sign of each column's largest entry; of the first, among entries that nearly tie."""
    sizes = np.abs(vectors)
    largest = (sizes >= (1 - 1e-6) * sizes.max(axis=0)).argmax(axis=0)
    return np.asarray(np.sign(vectors[largest, np.arange(vectors.shape[1])]))
