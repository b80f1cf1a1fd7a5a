"""The two small networks of Xu et al. (Figures 3 and 5), trained and set beside the theory."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from ..core.arrays import Array
from ..problems.layers import hidden_layer, softmax_layer

SHAPE = (8, 6)
N_SAMPLES = 100_000


class Network(NamedTuple):
    """`softmax(sigmoid(inputs @ hidden_weights.T + hidden_bias) @ weights.T + bias)`."""

    hidden_weights: Array
    hidden_bias: Array
    weights: Array
    bias: Array

    def features(self, inputs: Array) -> Array:
        outputs: Array = expit(inputs @ self.hidden_weights.T + self.hidden_bias)
        return outputs


class Comparison(NamedTuple):
    """One group of parameters, as training left them and as a theorem predicts."""

    trained: Array
    theory: Array


def random_joint(strength: float, rng: np.random.Generator) -> Array:
    """A table of uniform random entries, with its dependence multiplied by `strength`."""
    joint = rng.random(SHAPE)
    joint /= joint.sum()
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    weakened: Array = independent + strength * (joint - independent)
    return weakened


def sampled(joint: Array, rng: np.random.Generator) -> Array:
    """The empirical distribution of the paper's number of samples."""
    return rng.multinomial(N_SAMPLES, joint.ravel()).reshape(joint.shape) / N_SAMPLES


def excess_loss(network: Network, joint: Array, inputs: Array) -> tuple[float, Network]:
    """The divergence of equation 8, and its gradient by back-propagation."""
    masses = joint.sum(axis=1, keepdims=True)
    features = network.features(inputs)
    log_forecasts = log_softmax(features @ network.weights.T + network.bias, axis=1)
    errors = masses * np.exp(log_forecasts) - joint
    back = errors @ network.weights * features * (1 - features)
    gradient = Network(back.T @ inputs, back.sum(axis=0), errors.T @ features, errors.sum(axis=0))
    return float((joint * (np.log(joint / masses) - log_forecasts)).sum()), gradient


def train(start: Network, joint: Array, inputs: Array, *, output_layer: bool) -> Network:
    """Minimise log loss by full-batch BFGS, over the hidden layer or over both."""
    free = 4 if output_layer else 2
    ends = np.cumsum([part.size for part in start[:free]])[:-1]

    def pack(network: Network) -> Array:
        return np.concatenate([part.ravel() for part in network[:free]])

    def unpack(vector: Array) -> Network:
        parts = zip(np.split(vector, ends), start, strict=False)
        return Network(*(part.reshape(old.shape) for part, old in parts), *start[free:])

    def objective(vector: Array) -> tuple[float, Array]:
        loss, gradient = excess_loss(unpack(vector), joint, inputs)
        return loss, pack(gradient)

    options = {"gtol": 1e-12, "maxiter": 3000}
    return unpack(minimize(objective, pack(start), jac=True, method="BFGS", options=options).x)


def ideal_network(joint: Array, rng: np.random.Generator) -> dict[str, Comparison]:
    """Theorem 4: one sigmoid unit on one-hot inputs, with every parameter trained.

    The forecasts fix the feature only up to an affine map, and the weights and bias only up to
    constants. Both sides are brought to the same gauge: s has mean 0 and variance 1, v has mean
    0, and b has the mean of log P(y).
    """
    n_x, n_y = joint.shape
    x_masses, y_masses, inputs = joint.sum(axis=1), joint.sum(axis=0), np.eye(n_x)
    shapes = ((1, n_x), (1,), (n_y, 1), (n_y,))
    start = Network(*(rng.normal(0, 0.3, shape) for shape in shapes))
    network = train(start, joint, inputs, output_layer=True)
    theory = softmax_layer(joint, 1)

    s, v = network.features(inputs)[:, 0], network.weights[:, 0]
    mean = x_masses @ s
    scale = np.sqrt(x_masses @ (s - mean) ** 2) * np.sign(x_masses @ (s * theory.features[:, 0]))
    b = network.bias + mean * v
    return {
        "s": Comparison((s - mean) / scale, theory.features[:, 0]),
        "v": Comparison((v - y_masses @ v) * scale, theory.weights[:, 0]),
        "b": Comparison(b - y_masses @ (b - theory.bias), theory.bias),
    }


def restricted_network(joint: Array, rng: np.random.Generator) -> dict[str, Comparison]:
    """Theorem 5: three sigmoid units on four random inputs, under a fixed softmax layer."""
    n_x, n_y = joint.shape
    inputs = rng.standard_normal((n_x, 4))
    inputs -= joint.sum(axis=1) @ inputs
    weights = rng.normal(0, 2, (n_y, 3))
    # The theorem's condition (16) needs a bias that some mean output of the units cancels.
    bias = np.log(joint.sum(axis=0)) - weights @ rng.uniform(0.25, 0.75, 3)
    start = Network(rng.normal(0, 0.1, (3, 4)), np.zeros(3), weights, bias)
    network = train(start, joint, inputs, output_layer=False)
    theory = hidden_layer(joint, inputs, weights, bias)
    return {
        "w": Comparison(network.hidden_weights, theory.weights),
        "c": Comparison(network.hidden_bias, theory.bias),
    }
