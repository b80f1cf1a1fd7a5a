"""Plots of feature maps."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..problems.feature_maps import FeatureMap, FeaturePath
from .canvas import axes_or_new, plain

_MOST_LABELS = 20
_MOST_NAMED_GROUPS = 24


def plot_features(result: FeatureMap, ax: Axes | None = None) -> Axes:
    """Draw each group's distribution of the label as a stacked bar, with the group's size."""
    ax = axes_or_new(ax)
    used = np.flatnonzero(result.masses)
    masses, shares = result.masses[used], result.posteriors[used]
    names = [plain(name) for name in result.y_labels or range(shares.shape[1])]
    if len(names) > _MOST_LABELS:
        common = np.sort(np.argsort(-masses @ shares)[: _MOST_LABELS - 1])
        names = [names[y] for y in common] + ["all others"]
        shares = np.column_stack([shares[:, common], 1 - shares[:, common].sum(axis=1)])
    colours = colormaps["tab10" if len(names) <= 10 else "tab20"]
    starts = np.cumsum(shares, axis=1) - shares
    bars = [
        ax.barh(used, shares[:, y], left=starts[:, y], color=colours(y)) for y in range(len(names))
    ]
    if len(used) <= _MOST_NAMED_GROUPS:
        ax.set_yticks(used, [f"{z} ({mass:.1%})" for z, mass in zip(used, masses, strict=True)])
    ax.set(xlim=(0, 1), ylim=(used[-1] + 0.6, -0.6))
    ax.set(xlabel="Probability of the label, given the group", ylabel="Group (share of the mass)")
    ax.legend(bars, names, title="Label", loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return ax


def plot_feature_path(result: FeaturePath, ax: Axes | None = None) -> Axes:
    """Draw the deficiency, or with a loss the gap, against the number of features."""
    ax = axes_or_new(ax)
    values = result.deficiencies if result.gaps is None else result.gaps
    ax.plot(result.n_features, values, marker="o", label="best map found")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(bottom=0)
    measure = (
        "Deficiency (L1, 0 to 2)" if result.gaps is None else "Feature gap (units of the loss)"
    )
    ax.set(xlabel="Number of features", ylabel=measure)
    ax.legend()
    return ax
