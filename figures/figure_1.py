"""Figure 1 of van Rooyen and Williamson: features for every loss, and features for one.

The paper gives no parameters. Those below are our fit to its four numbers.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy.special import ndtr

from ..core.arrays import Array
from ..core.losses import TiltedLoss
from ..problems.decisions.risk import feature_gap
from ..problems.deficiency.measure import feature_deficiency
from ..problems.features.bottleneck import bottleneck
from ..problems.features.learning import learn_features
from .canvas import PaperFigure, new_figure

MEANS, DEVIATIONS, TILT, BETA = (-3.0, 0.0, 3.0), (1.0, 0.4, 1.0), (1, 10, 1), 5.0
EDGES = np.linspace(-6, 6, 121)
COLOURS = ("#fdf0d5", "#9ecae1")
"""One is much the lighter, so that they differ in black and white."""


def figure_1() -> PaperFigure:
    """Learn both maps, and draw each over the three class densities."""
    reach = np.r_[-np.inf, EDGES[1:-1], np.inf]
    joint = np.diff(ndtr((reach[:, None] - MEANS) / DEVIATIONS), axis=0)
    loss = TiltedLoss("brier", TILT)
    # Each map's name and encoder, and the deficiency and gap that the paper prints for it.
    maps = [
        ("Least deficiency", learn_features(joint, 2).encoder, (0.629, 1.075)),
        ("Tilted Brier bottleneck", bottleneck(joint, 2, BETA, loss=loss).encoder, (0.698, 0.325)),
    ]
    figure = new_figure(7.5, 5.0)
    rows = []
    for ax, (name, encoder, printed) in zip(figure.subplots(len(maps)), maps, strict=True):
        numbers = feature_deficiency(joint, encoder).value, feature_gap(joint, encoder, loss)
        groups = encoder.argmax(axis=1)
        _draw(ax, groups != groups[0])
        title = f"{name}: deficiency {numbers[0]:.3f}, gap {numbers[1]:.3f}"
        ax.set_title(f"{title} (paper: {printed[0]}, {printed[1]})", size=10)
        cuts = " ".join(f"{edge:.1f}" for edge in EDGES[1:-1][np.diff(groups) != 0])
        rows.append((name, *numbers, *printed, f"x = {cuts}"))
    patches = [Patch(color=c, label=f"feature {z}") for z, c in enumerate(COLOURS, 1)]
    keys = [*figure.axes[0].lines, *patches]
    figure.legend(handles=keys, loc="outside lower center", ncols=5, frameon=False)
    header = ("map", "deficiency", "gap", "paper's deficiency", "paper's gap", "boundaries")
    return PaperFigure(figure, header, rows)


def _draw(ax: Axes, second: Array) -> None:
    x = np.linspace(EDGES[0], EDGES[-1], 600)
    for y, (mean, deviation) in enumerate(zip(MEANS, DEVIATIONS, strict=True)):
        density = np.exp(-(((x - mean) / deviation) ** 2) / 2) / (deviation * np.sqrt(2 * np.pi))
        ax.plot(x, density, ("--", "-", ":")[y], color="black", label=f"class {y + 1}")
    for members, colour in zip((~second, second), COLOURS, strict=True):
        ax.stairs(1.1 * members, EDGES, fill=True, color=colour)
    ax.set(xlim=(EDGES[0], EDGES[-1]), ylim=(0, 1.1), xlabel="x", ylabel="density")
