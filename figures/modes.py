"""The biplot of a modal decomposition."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox

from ..core.arrays import Array, Labels
from ..core.display.names import names_of, shorten
from ..core.errors import InputError
from ..problems.modal.modes import Modes
from .canvas import axes_or_new, plain

MAX_NAMES = 40
"""How many values of each variable are tried for a name, commonest first."""

_NAME_ROOM = 30
_CORNERS = ((5, 3), (-5, 3), (5, -3), (-5, -3))
_HALO = withStroke(linewidth=2, foreground="white")


def plot_modes(result: Modes, ax: Axes | None = None) -> Axes:
    """Draw the rows and columns of a table in the plane of its first two modes.

    A point is a value's features times the correlations, and its area grows with its mass. Rows
    that lie together have similar posteriors, and a row and a column in the same direction from
    the origin occur together more than by chance. The commonest values are named, as far as there
    is room. Where a variable has many values, far-off ones with under 0.2% of the mass between
    them are left out, and counted in the legend. A single mode is drawn along a line.
    """
    if not len(result.correlations):
        raise InputError("A table with one non-empty row or column has no modes to plot.")
    ax = axes_or_new(ax)
    sides = (
        ("columns (Y)", "tab:red", "^", result.y_features, result.y_masses, result.y_labels),
        ("rows (X)", "tab:blue", "o", result.x_features, result.x_masses, result.x_labels),
    )
    flat = len(result.correlations) == 1
    drawn = []
    for height, (title, colour, marker, features, masses, labels) in enumerate(sides):
        points = features[:, :2] * result.correlations[:2]
        if (outliers := _outliers(points, masses)).any():
            title += f", without {outliers.sum():,} rare and far off"
            masses = np.where(outliers, 0.0, masses)
        if flat:
            points = np.column_stack([points, np.full(len(points), height)])
        used = masses > 0
        x, y = points[used].T
        sizes, count = 8 + 70 * masses[used] / masses.max(), len(x)
        dots = ax.scatter(x, y, sizes, color=colour, marker=marker, linewidths=0, label=title)
        dots.set(alpha=0.85 if count <= MAX_NAMES else 0.35, zorder=3 - height)
        dots.set_rasterized(count > 5000)
        drawn.append((points, masses, labels, colour))
    titles = [
        f"mode {i + 1} (correlation {value:.3f}, {result.shares[i]:.1%} of $\\chi^2$)"
        for i, value in enumerate(result.correlations[:2])
    ]
    ax.set_xlabel(titles[0])
    ax.axvline(0, color="0.85", linewidth=0.8, zorder=0)
    ax.margins(0.12)
    if flat:
        ax.set(ylabel="variable", yticks=[0, 1], yticklabels=["Y", "X"], ylim=(-0.7, 1.7))
    else:
        ax.set_ylabel(titles[1])
        ax.axhline(0, color="0.85", linewidth=0.8, zorder=0)
        ax.set_aspect("equal", adjustable="datalim")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1.0), ncols=2, frameon=False)
    ax.figure.canvas.figure.draw_without_rendering()  # names are measured in the final layout
    few = [points[masses > 0] for points, masses, _, _ in drawn if (masses > 0).sum() <= MAX_NAMES]
    taken = [Bbox([at - 2, at + 2]) for points in few for at in ax.transData.transform(points)]
    for side in drawn:
        _name_points(ax, *side, taken)
    return ax


def _outliers(points: Array, masses: Array) -> Array:
    """The rare values that lie so far out that the others would shrink to a blot."""
    distances = np.abs(points).max(axis=1)
    order = np.argsort(-distances)
    reach = distances[order[np.searchsorted(np.cumsum(masses[order]), 0.002)]]
    return np.asarray((distances > 1.25 * reach) & (np.count_nonzero(masses) > MAX_NAMES))


def _name_points(
    ax: Axes, points: Array, masses: Array, labels: Labels, colour: str, taken: list[Bbox]
) -> None:
    """Put each name at the first corner of its point where it covers nothing named."""
    names = shorten(names_of(labels or range(len(masses))), _NAME_ROOM)
    for i in np.argsort(-masses, kind="stable")[: min(MAX_NAMES, np.count_nonzero(masses))]:
        name = plain(names[i])
        for right, up in _CORNERS:
            text = ax.annotate(name, tuple(points[i]), (right, up), textcoords="offset points")
            text.set(ha="left" if right > 0 else "right", va="bottom" if up > 0 else "top")
            text.set(color=colour, fontsize=8, in_layout=False, path_effects=[_HALO])
            box = text.get_window_extent()
            if not box.count_overlaps(taken):
                taken.append(box)
                break
            text.remove()
