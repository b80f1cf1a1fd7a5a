"""What the layers of a network learn when dependence is weak: Theorems 2 to 5 of Xu et al.

The network forecasts `softmax_y(features[x] @ weights[y] + bias[y])`. To second order in the
dependence its log loss is a least-squares fit of the canonical dependence matrix (Lemma 3), so
each optimum is a projection.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array, Labels
from ...core.inputs import as_array, as_finite
from ...core.results import Result
from ...core.settings import as_choice, as_count
from .dependence import Dependence, Side, check_features_size
from .modes import decompose
from .whitening import Functions, require_finite


@dataclass(frozen=True, eq=False, repr=False)
class SoftmaxLayer(Result):
    """The forecast `softmax_y(features[x] @ weights[y] + bias[y])`.

    Attributes:
        features: s, as `[x, k]`.
        weights: v, as `[y, k]`.
        bias: b, as `[y]`. A computed bias is minus infinity for a label that never occurs.
        h_score: H(s, v). When dependence is weak, the nats of log loss that the features save.
    """

    features: Array
    weights: Array
    bias: Array
    h_score: float
    x_labels: Labels = None
    y_labels: Labels = None


@dataclass(frozen=True, eq=False, repr=False)
class HiddenLayer(Result):
    """The units `activation(inputs[x] @ weights[z] + bias[z])`.

    Attributes:
        weights: w, as `[z, m]`; 0 for a saturated unit.
        bias: c, as `[z]`; infinite for a saturated unit, where training diverges.
        means: `[z]`, the best mean output of each unit within the range of the activation.
        saturated: `[z]`, whether that mean is at an end of the range.
        excess_loss: Equation 20: the nats of log loss above that of unrestricted features.
    """

    weights: Array
    bias: Array
    means: Array
    saturated: Array
    excess_loss: float


def forward_projection(joint: Any, features: Any) -> SoftmaxLayer:
    """The best weights and bias of a softmax layer on fixed features (Xu et al., Theorem 2).

    `v(y) = E[Cov(s)^-1 (s(X) - E s) | Y = y]` and `b(y) = log P(y) - v(y) @ E s`. They minimise
    log loss as dependence weakens. A singular covariance gets a generalised inverse.

    Args:
        features: `[x, k]`, or `[x]` for one feature.

    >>> forward_projection([[11, 9], [9, 11]], [1, -1]).weights.round(6).tolist()
    [[0.1], [-0.1]]
    """
    matrix = Dependence.read(joint)
    s = Functions.read(features, "features", matrix.x)
    with np.errstate(over="ignore", invalid="ignore"):
        weights, score = _project(matrix, s)
        offsets = require_finite(weights @ s.mean, "features")
    bias = _log_masses(matrix.y) - offsets
    return SoftmaxLayer(s.values.copy(), weights, bias, score, matrix.x.labels, matrix.y.labels)


def backward_projection(joint: Any, weights: Any, bias: Any = None) -> SoftmaxLayer:
    """The best features for a fixed softmax layer (Xu et al., Theorem 3).

    `s(x) = E[Cov(v)^-1 (v(Y) - E v) | X = x] - Cov(v)^-1 Cov(v, b - log P(Y))`. They minimise
    log loss as dependence weakens. An empty row gets the second term alone, which is the mean.

    Args:
        weights: `[y, k]`, or `[y]` for one feature.
        bias: `[y]`. None is `log P(y)`, which gives features of mean 0.

    >>> backward_projection([[11, 9], [9, 11]], [1, -1]).features.round(6).tolist()
    [[0.1], [-0.1]]
    """
    matrix = Dependence.read(joint)
    v = Functions.read(weights, "weights", matrix.y)
    bias, tilt = _read_bias(bias, matrix.y)
    with np.errstate(over="ignore", invalid="ignore"):
        centred, score = _project(matrix.transposed(), v)
        mean = -v.from_basis(v.basis.T @ tilt[:, None]).T
        features = require_finite(centred + mean, "weights and bias")
    return SoftmaxLayer(features, v.values.copy(), bias, score, matrix.x.labels, matrix.y.labels)


def softmax_layer(joint: Any, n_features: int) -> SoftmaxLayer:
    """The best features, weights and bias when all three are free (Xu et al., Theorem 4).

    The features are the first modes of X, the weights are those of Y times their correlations,
    and the bias is `log P(y)`. A trained network finds them up to an invertible affine map of
    the features. Features beyond the table's last mode are 0.

    Args:
        n_features: The number k of features.

    >>> round(softmax_layer([[11, 9], [9, 11]], 1).h_score, 6)
    0.005
    """
    width = as_count(n_features, "n_features")
    matrix = Dependence.read(joint, width)
    check_features_size((len(matrix.x.masses), len(matrix.y.masses)), width)
    found = decompose(matrix, min(width, matrix.max_modes))
    padding = ((0, 0), (0, width - len(found.correlations)))
    features = np.pad(found.x_features, padding)
    weights = np.pad(found.y_features * found.correlations, padding)
    bias, score = _log_masses(matrix.y), float(found.correlations @ found.correlations) / 2
    return SoftmaxLayer(features, weights, bias, score, found.x_labels, found.y_labels)


class Activation(NamedTuple):
    """An increasing function: its range, its value at 0, its inverse, and its slope by output."""

    low: float
    high: float
    rest: float
    inverse: Callable[[Array], Array]
    slope: Callable[[Array], Array]


ACTIVATIONS = {
    "sigmoid": Activation(0, 1, 0.5, lambda s: np.log(s) - np.log1p(-s), lambda s: s * (1 - s)),
    "tanh": Activation(-1, 1, 0, np.arctanh, lambda s: 1 - s * s),
    "softplus": Activation(
        0, np.inf, np.log(2), lambda s: s + np.log(-np.expm1(-s)), lambda s: -np.expm1(-s)
    ),
    "identity": Activation(-np.inf, np.inf, 0, np.positive, np.ones_like),
}


def hidden_layer(
    joint: Any, inputs: Any, weights: Any, bias: Any = None, *, activation: str = "sigmoid"
) -> HiddenLayer:
    """The best hidden layer under a fixed softmax layer (Xu et al., Theorem 5 and Appendix G).

    The units' means are those of `backward_projection`, brought within the range of the
    activation by the least squares of equation A59. A unit whose mean is at an end of the range
    is saturated, and so constant. The weights of the others project their backward projection on
    to the span of the inputs, and divide by the activation's slope.

    Args:
        inputs: t, as `[x, m]`: what the layer receives. Its mean need not be 0.
        weights: The softmax layer's weights `[y, z]`.
        bias: The softmax layer's bias `[y]`. None is `log P(y)`.
        activation: `"sigmoid"`, `"tanh"`, `"softplus"` or `"identity"`.

    >>> layer = hidden_layer([[11, 9], [9, 11]], [1, -1], [1, -1], [-0.5, 0.5])
    >>> layer.means.round(6).tolist(), layer.weights.round(6).tolist()
    ([0.5], [[0.4]])
    """
    unit = ACTIVATIONS[as_choice(activation, "activation", ACTIVATIONS)]
    matrix = Dependence.read(joint)
    t = Functions.read(inputs, "inputs", matrix.x)
    v = Functions.read(weights, "weights", matrix.y)
    check_features_size(matrix.scaled.shape, v.values.shape[1])
    tilt = _read_bias(bias, matrix.y)[1]
    names = "inputs, weights and bias"
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        means, mean_loss = _best_means(v, tilt, unit)
        free = (unit.low < means) & (means < unit.high)
        slopes = np.zeros((len(means), t.values.shape[1]))
        gain = 0.0
        if free.any():
            live = Functions.of(v.values[:, free], "weights", matrix.y)
            overlap = t.basis.T @ matrix.to_x(live.basis)
            slopes[free] = live.from_basis(t.from_basis(overlap).T)
            slopes[free] /= unit.slope(means[free])[:, None]
            gain = float(np.square(overlap).sum())
        offsets = unit.inverse(means) - require_finite(slopes @ t.mean, names)
        excess = np.square(matrix.to_x(v.basis)).sum() - gain + mean_loss
    excess = max(float(require_finite(excess, names)), 0.0)
    return HiddenLayer(slopes, offsets, means, saturated=~free, excess_loss=excess / 2)


def _best_means(v: Functions, tilt: Array, unit: Activation) -> tuple[Array, float]:
    """Solve equation A59, and return the means with the least value of its objective."""
    from scipy.optimize import lsq_linear

    # Solve for the move from the activation's value at 0, so that where the weights are linearly
    # dependent and many means are best, the shortest move is the one away from saturation.
    design = v.basis.T @ v.vectors
    target = require_finite(-v.basis.T @ tilt - design @ (v.units * unit.rest), "weights and bias")
    if not len(target):
        return np.full(len(v.units), float(unit.rest)), 0.0
    bounds = (unit.low - unit.rest) * v.units, (unit.high - unit.rest) * v.units
    scale = np.abs(target).max() or 1.0  # the solver's tolerance is absolute
    fit = lsq_linear(design, target / scale, np.divide(bounds, scale), method="bvls", tol=1e-14)
    inside = np.clip(unit.rest + fit.x * scale / v.units, unit.low, unit.high)
    means = np.select([fit.active_mask < 0, fit.active_mask > 0], [unit.low, unit.high], inside)
    return require_finite(means, "weights and bias"), float(np.square(fit.fun * scale).sum())


def _project(matrix: Dependence, given: Functions) -> tuple[Array, float]:
    """The functions of Y that best go with given functions of X, and the pair's H-score."""
    check_features_size((len(matrix.y.masses),), given.values.shape[1])
    images = matrix.to_y(given.basis)
    partners = given.from_basis(matrix.y.features(images).T).T
    return partners, float(np.square(images).sum()) / 2


def _log_masses(side: Side) -> Array:
    return side.spread(2 * np.log(side.root), -np.inf)


def _read_bias(bias: Any, side: Side) -> tuple[Array, Array]:
    """The bias, and the information vector of what it adds to `log P(y)`."""
    if bias is None:
        return _log_masses(side), np.zeros(len(side.used))
    given = side.aligned(as_array(bias, "bias", 1), "bias")
    ruled_out = (side.masses == 0) & (given.values == -np.inf)
    as_finite(given._replace(values=np.where(ruled_out, 0.0, given.values)), "bias", 1)
    tilt = given.values[side.used] - 2 * np.log(side.root)
    return given.values.copy(), side.centre(tilt * side.root)
