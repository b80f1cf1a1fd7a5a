"""What all plots share: axes, saving, and the form of a paper's figure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from ..core.errors import InputError
from ..core.files import PathLike, atomic_path

BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
"""Colours that readers with any common colour blindness can tell apart."""


class PaperFigure(NamedTuple):
    """A drawn figure, and the numbers in it as the rows of a table."""

    figure: Figure
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


def new_figure(width: float = 7.0, height: float = 4.5) -> Figure:
    """A figure that needs no screen and leaves pyplot's state alone."""
    return Figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None, width: float = 7.0, height: float = 4.5) -> Axes:
    """The given axes, or those of a new pyplot figure, so that `plt.show()` shows it."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained").add_subplot()


def legend_beside(ax: Axes, *entries: Any, title: str | None = None) -> None:
    """A legend to the right of the axes, where it hides nothing."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    ax.legend(*entries, title=title, fontsize="small", frameon=False, **place)


def plain(text: Any) -> str:
    """A user's text, escaped so that matplotlib does not read it as mathematics."""
    return str(text).replace("$", r"\$")


def plot_format(path: PathLike) -> str:
    """The image format that a file's suffix names. PGF is left out, as it needs LaTeX."""
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix == "pgf" or suffix not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot write a plot to {path}. End its name with .png, .svg or .pdf.")
    return suffix


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure atomically, in the format that the suffix names."""
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with atomic_path(path) as scratch, rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        figure.savefig(scratch, dpi=150, format=plot_format(path))
