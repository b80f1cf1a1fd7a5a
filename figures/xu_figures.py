"""Figures 4 and 6 of Xu, Huang, Zheng and Wornell: trained networks against their theorems.

The paper's distribution was random and is not given, so this is a seeded one of the same size.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .canvas import PaperFigure, new_figure
from .xu_networks import Comparison, ideal_network, random_joint, restricted_network, sampled

STRENGTH = 0.3
"""The theorems are for weak dependence: this much of a uniformly random table's is kept."""


class Panel(NamedTuple):
    name: str
    axis: str
    meaning: str
    values: Comparison


def _trained(
    experiment: Callable[[Array, np.random.Generator], dict[str, Comparison]],
) -> dict[str, Comparison]:
    rng = np.random.default_rng(0)
    return experiment(sampled(random_joint(STRENGTH, rng), rng), rng)


def xu_figure_4() -> PaperFigure:
    """The feature, weights and bias of a network of ideal expressive power, and Theorem 4."""
    found = _trained(ideal_network)
    panels = [
        Panel("s", "x", "feature s(x)", found["s"]),
        Panel("v", "y", "weight v(y)", found["v"]),
        Panel("b", "y", "bias b(y)", found["b"]),
    ]
    return _draw(panels, "Theorem 4")


def xu_figure_6() -> PaperFigure:
    """The weights and bias of a hidden layer under a fixed softmax layer, and Theorem 5."""
    found = _trained(restricted_network)
    panels = [
        Panel(f"w({z})", "input", f"weights w({z})", Comparison(*unit))
        for z, unit in enumerate(zip(*found["w"], strict=True), 1)
    ]
    return _draw([*panels, Panel("c", "unit z", "bias c(z)", found["c"])], "Theorem 5")


def _draw(panels: list[Panel], theorem: str) -> PaperFigure:
    figure = new_figure(10.0, 3.4)
    rows = []
    for column, (name, axis, meaning, (trained, theory)) in enumerate(panels, 1):
        ax = figure.add_subplot(1, len(panels), column)
        places = np.arange(1, len(theory) + 1)
        ax.plot(places, theory, "o-", color="tab:blue", fillstyle="none", ms=9, label=theorem)
        ax.plot(places, trained, "x", color="tab:red", label="trained")
        ax.set(xlabel=axis, ylabel=meaning, xticks=places)
        ax.margins(0.1)
        rows += [
            (name, int(i), float(a), float(b))
            for i, a, b in zip(places, trained, theory, strict=True)
        ]
    figure.legend(handles=ax.lines, loc="outside upper center", ncols=2, frameon=False)
    return PaperFigure(figure, ("parameter", "index", "trained", "theory"), rows)
