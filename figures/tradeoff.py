"""The plot of the errors of tests between two labels."""

from typing import Any

from matplotlib.axes import Axes

from ..problems.deficiency.tradeoff import TradeoffCurve
from .canvas import axes_or_new, plain

_GUESSING = "guessing"


def plot_tradeoff_curve(
    result: TradeoffCurve, ax: Axes | None = None, *, label: str | None = None, color: Any = None
) -> Axes:
    """Draw a curve. Of two on the same axes, the better experiment is nowhere higher."""
    ax = axes_or_new(ax, 5.0, 5.0)
    if all(line.get_label() != _GUESSING for line in ax.lines):
        ax.plot([0, 1], [1, 0], color="0.6", linestyle=":", label=_GUESSING)
    name = plain(label or "best tests")
    ax.plot(result.alpha, result.beta, color=color, label=name, clip_on=False, zorder=3)
    first, second = (plain(f"label {y}") for y in result.y_labels or range(2))
    ax.set(xlabel=f"Error under {first} (alpha)", ylabel=f"Least error under {second} (beta)")
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    ax.legend(loc="upper right")
    return ax
