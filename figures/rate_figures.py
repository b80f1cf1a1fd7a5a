"""Figures 2 and 3 of van Rooyen and Williamson, and Figure 2 with the best f added."""

from typing import Any

from matplotlib.axes import Axes

from ..core.losses import TiltedLoss
from ..problems.information.bound import DistortionBound, distortion_bound
from ..problems.information.curve import RateDistortionCurve, rate_distortion_curve
from .canvas import BLUE, GREEN, ORANGE, PaperFigure, new_figure
from .rate_distortion import plot_divergence, plot_rate_distortion_curve

PRIOR, LOSS = (0.5, 0.5), ((0, 1), (4, 0))
CHANNEL = ((0.8, 0.1, 0.1), (0.1, 0.4, 0.5))
HEADER = ("series", "distortion", "rate", "lower", "upper")
STYLES = {
    "mutual": ("Mutual information", ORANGE, "-", "o"),
    "hellinger": ("Hellinger information", BLUE, "--", "s"),
    "best": ("Best f", GREEN, "-.", "D"),
}
"""Each f's name, colour, dashes and marker. The last two tell them apart in black and white."""


def _rows(name: str, curve: RateDistortionCurve) -> list[tuple[Any, ...]]:
    points = zip(curve.distortions, curve.rates, curve.lower, curve.upper, strict=True)
    return [(name, *map(float, point)) for point in points]


def _draw_example(ax: Axes, names: tuple[str, ...]) -> tuple[list[Any], list[DistortionBound]]:
    """Each curve, with the path from the channel's rate to the curve and down to the bound."""
    rows, bounds, keys = [], [], []
    for f in names:
        label, colour, dashes, marker = STYLES[f]
        bound = distortion_bound(PRIOR, LOSS, CHANNEL, PRIOR, f=f)
        curve = rate_distortion_curve(PRIOR, LOSS, f=bound.f)
        plot_rate_distortion_curve(curve, ax, label=label, color=colour)
        line, rate, value = ax.lines[-1], bound.rate, bound.value
        line.set(linestyle=dashes)
        ax.plot([0, value, value], [rate, rate, 0], color=colour, ls=":", lw=1)
        meeting = f"the channel's rate {rate:.4f} gives the bound {value:.4f}"
        keys += [line, *ax.plot(value, rate, marker, color=colour, label=meeting, clip_on=False)]
        rows += [*_rows(f, curve), (f"{f} bound", value, rate, bound.lower, bound.upper)]
        bounds.append(bound)
    ax.set(xlim=(0, 0.52), ylabel="Rate (nats for mutual information, else no unit)")
    ax.legend(handles=keys, loc="upper right", frameon=False)
    return rows, bounds


def figure_2() -> PaperFigure:
    """Two rate-distortion curves for one loss, and the bounds that they give for one channel."""
    figure = new_figure()
    rows, _ = _draw_example(figure.add_subplot(), ("mutual", "hellinger"))
    return PaperFigure(figure, HEADER, rows)


def figure_2_best_f() -> PaperFigure:
    """Figure 2 with the supremum over all f, beside the f that attains it."""
    figure = new_figure(10.5, 4.5)
    left, right = figure.subplots(1, 2, width_ratios=(2, 1))
    rows, bounds = _draw_example(left, tuple(STYLES))
    for bound, (_, colour, dashes, _) in zip(bounds, STYLES.values(), strict=True):
        plot_divergence(bound.f, right, color=colour).lines[-1].set(linestyle=dashes)
    right.legend().remove()  # the other panel's serves both
    right.set(ylim=(-0.05, 2), xlabel="t (likelihood ratio)")
    return PaperFigure(figure, HEADER, rows)


def figure_3() -> PaperFigure:
    """Mutual-information curves for the Brier loss and its tilt, on three equally likely labels."""
    figure, rows = new_figure(), []
    ax = figure.add_subplot()
    tilted = TiltedLoss("brier", (1, 10, 1))
    series = ("Brier", "brier", BLUE, "-"), ("Brier tilted by (1, 10, 1)", tilted, ORANGE, "--")
    for name, loss, colour, dashes in series:
        curve = rate_distortion_curve((1, 1, 1), loss, n_points=40)
        plot_rate_distortion_curve(curve, ax, label=name, color=colour)
        ax.lines[-1].set(linestyle=dashes)
        rows += _rows(name, curve)
    ax.set(xlim=(0, None), ylabel="Rate: mutual information (nats)")
    ax.legend(loc="upper right", frameon=False)
    return PaperFigure(figure, HEADER, rows)
