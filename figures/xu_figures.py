"""Figures 4 and 6 of Xu, Huang, Zheng and Wornell: trained networks against their theorems.

The paper's distribution was random and is not given, so this is a seeded one of the same size.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from ..core.arrays import Array
from ..problems.modal.layers import hidden_layer, softmax_layer
from .canvas import BLUE, ORANGE, PaperFigure, new_figure

SHAPE = (8, 6)
N_SAMPLES = 100_000
STRENGTH = 0.3
"""The theorems are for weak dependence: this much of a uniformly random table's is kept."""


class Network(NamedTuple):
    """`softmax(sigmoid(inputs @ hidden_weights.T + hidden_bias) @ weights.T + bias)`."""

    hidden_weights: Array
    hidden_bias: Array
    weights: Array
    bias: Array

    def features(self, inputs: Array) -> Array:
        return np.asarray(expit(inputs @ self.hidden_weights.T + self.hidden_bias))


def sampled_joint(rng: np.random.Generator) -> Array:
    """The empirical distribution of the paper's number of samples from a weakly dependent table."""
    joint = rng.random(SHAPE)
    joint /= joint.sum()
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    weakened = independent + STRENGTH * (joint - independent)
    return rng.multinomial(N_SAMPLES, weakened.ravel()).reshape(SHAPE) / N_SAMPLES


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


def xu_figure_4() -> PaperFigure:
    """Theorem 4: one sigmoid unit on one-hot inputs, with every parameter trained.

    The forecasts fix the feature only up to an affine map, and the weights and bias only up to
    constants. Both sides are brought to the same gauge: s has mean 0 and variance 1, v has mean
    0, and b has the mean of log P(y).
    """
    rng = np.random.default_rng(0)
    joint, (n_x, n_y) = sampled_joint(rng), SHAPE
    x_masses, y_masses, inputs = joint.sum(axis=1), joint.sum(axis=0), np.eye(n_x)
    shapes = ((1, n_x), (1,), (n_y, 1), (n_y,))
    start = Network(*(rng.normal(0, 0.3, shape) for shape in shapes))
    network = train(start, joint, inputs, output_layer=True)
    theory = softmax_layer(joint, 1)

    s, v = network.features(inputs)[:, 0], network.weights[:, 0]
    mean = x_masses @ s
    scale = np.sqrt(x_masses @ (s - mean) ** 2) * np.sign(x_masses @ (s * theory.features[:, 0]))
    b = network.bias + mean * v
    panels = [
        ("x", "feature s(x)", "s", (s - mean) / scale, theory.features[:, 0]),
        ("y", "weight v(y)", "v", (v - y_masses @ v) * scale, theory.weights[:, 0]),
        ("y", "bias b(y)", "b", b - y_masses @ (b - theory.bias), theory.bias),
    ]
    return _draw(panels, "Theorem 4")


def xu_figure_6() -> PaperFigure:
    """Theorem 5: three sigmoid units on four random inputs, under a fixed softmax layer."""
    rng = np.random.default_rng(0)
    joint, (n_x, n_y) = sampled_joint(rng), SHAPE
    inputs = rng.standard_normal((n_x, 4))
    inputs -= joint.sum(axis=1) @ inputs
    weights = rng.normal(0, 2, (n_y, 3))
    # The theorem's condition (16) needs a bias that some mean output of the units cancels.
    bias = np.log(joint.sum(axis=0)) - weights @ rng.uniform(0.25, 0.75, 3)
    start = Network(rng.normal(0, 0.1, (3, 4)), np.zeros(3), weights, bias)
    network = train(start, joint, inputs, output_layer=False)
    theory = hidden_layer(joint, inputs, weights, bias)
    units = enumerate(zip(network.hidden_weights, theory.weights, strict=True), 1)
    panels = [("input", f"weights w({z})", f"w({z})", *unit) for z, unit in units]
    panels.append(("unit z", "bias c(z)", "c", network.hidden_bias, theory.bias))
    return _draw(panels, "Theorem 5")


def _draw(panels: list[tuple[str, str, str, Array, Array]], theorem: str) -> PaperFigure:
    """Each panel has its axes' titles, a parameter's name, and its values trained and in theory."""
    figure, rows = new_figure(10.0, 3.4), []
    for column, (across, up, name, trained, theory) in enumerate(panels, 1):
        ax, places = figure.add_subplot(1, len(panels), column), range(1, len(theory) + 1)
        ax.plot(places, theory, "o-", color=BLUE, fillstyle="none", ms=9, label=theorem)
        ax.plot(places, trained, "x", color=ORANGE, label="trained")
        ax.set(xlabel=across, ylabel=up, xticks=places)
        ax.margins(0.1)
        rows += [(name, i, float(trained[i - 1]), float(theory[i - 1])) for i in places]
    figure.legend(handles=ax.lines, loc="outside upper center", ncols=2, frameon=False)
    return PaperFigure(figure, ("parameter", "index", "trained", "theory"), rows)
