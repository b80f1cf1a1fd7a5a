"""Scores of features of a table: Theorem 1's metric, and the chain of equation 28 of Xu et al."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.results import Result
from .dependence import Dependence, check_features_size
from .modes import decompose
from .whitening import Functions, check_same_width, require_finite


@dataclass(frozen=True, eq=False, repr=False)
class HScoreBounds(Result):
    """The terms of equation 28, each at most the next.

    Attributes:
        two_sided: H(s, v), or None if no weights were given. Its distance from `one_sided` is
            what better weights would gain.
        one_sided: H(s). Its distance from `modal_ceiling` is what better features would gain.
        modal_ceiling: Half the sum of the k largest squared correlations of the table.
        dimension_ceiling: k / 2.
    """

    two_sided: float | None
    one_sided: float
    modal_ceiling: float
    dimension_ceiling: float


def error_exponent_metric(joint: Any, features: Any) -> float:
    """How fast averages of these features of X tell apart the values of an unknown attribute of Y.

    It is `|B Xi (Xi' Xi)^(-1/2)|^2` in Theorem 1 of Xu et al., and twice the H-score. Over weak
    attributes with no preferred direction, the mean error exponent is proportional to it. The
    first k modes maximise it among k features.

    Args:
        features: `[x, k]`, or `[x]` for one feature.

    >>> round(error_exponent_metric([[9, 1], [1, 9]], [0, 1]), 6)
    0.64
    """
    matrix = Dependence.read(joint)
    return _metric(matrix, Functions.read(features, "features", matrix.x))


def _metric(matrix: Dependence, features: Functions) -> float:
    return float(sum(np.square(matrix.to_y(vector)).sum() for vector in features.basis.T))


def h_score_bounds(joint: Any, features: Any, weights: Any = None) -> HScoreBounds:
    """The H-scores of features of a table, beside the most that any k features could score.

    These are `H(s, v) <= H(s) <= sum_{i <= k} sigma_i^2 / 2 <= k / 2` (Xu et al., equation 28).

    Args:
        features: s, as `[x, k]`, or `[x]` for one feature.
        weights: v, as `[y, k]`, for the two-sided score.

    >>> h_score_bounds([[9, 1], [1, 9]], [0, 1], [0, 1])
    HScoreBounds(two_sided=0.16875, one_sided=0.32, modal_ceiling=0.32, dimension_ceiling=0.5)
    """
    matrix = Dependence.read(joint)
    s = Functions.read(features, "features", matrix.x)
    width = s.values.shape[1]
    count = min(width, matrix.max_modes)
    check_features_size(matrix.scaled.shape, count)
    ceiling = float(np.square(decompose(matrix, count).correlations).sum()) / 2
    one_sided = min(_metric(matrix, s) / 2, ceiling)  # only rounding can put it above
    two_sided = None
    if weights is not None:
        v = Functions.read(weights, "weights", matrix.y)
        check_same_width(width, v.values.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = v.vectors * (v.units * s.units)
            agreement = np.vdot(matrix.to_y(s.vectors), scaled)
            score = agreement - np.vdot(s.vectors.T @ s.vectors, scaled.T @ scaled) / 2
        two_sided = min(float(require_finite(score, "features and weights")), one_sided)
    return HScoreBounds(two_sided, one_sided, modal_ceiling=ceiling, dimension_ceiling=width / 2)
