"""Figures 2 and 3 of van Rooyen and Williamson, and Figure 2 with the best f added."""

from typing import Any

from matplotlib.axes import Axes

from ..core.losses import TiltedLoss
from ..problems.information.bound import DistortionBound, distortion_bound
from ..problems.information.curve import RateDistortionCurve, rate_distortion_curve
from .canvas import PaperFigure, new_figure
from .rate_distortion import plot_divergence, plot_rate_distortion_curve

PRIOR, LOSS = (0.5, 0.5), ((0, 1), (4, 0))
CHANNEL = ((0.8, 0.1, 0.1), (0.1, 0.4, 0.5))
HEADER = ("series", "distortion", "rate", "lower", "upper")
STYLES = {
    "mutual": ("Mutual information", "red"),
    "hellinger": ("Hellinger information", "blue"),
    "best": ("Best f", "green"),
}


def _rows(name: str, curve: RateDistortionCurve) -> list[tuple[Any, ...]]:
    points = zip(curve.distortions, curve.rates, curve.lower, curve.upper, strict=True)
    return [(name, *map(float, point)) for point in points]


def _draw_example(ax: Axes, names: tuple[str, ...]) -> tuple[list[Any], list[DistortionBound]]:
    rows, bounds = [], []
    for f in names:
        label, colour = STYLES[f]
        bound = distortion_bound(PRIOR, LOSS, CHANNEL, PRIOR, f=f)
        curve = rate_distortion_curve(PRIOR, LOSS, f=bound.f)
        plot_rate_distortion_curve(curve, ax, label=label, color=colour)
        rate, value = bound.rate, bound.value
        ax.axhline(rate, color=colour, ls="--", lw=1, label=f"  of the channel: {rate:.4f}")
        ax.plot(value, rate, "o", color=colour, label=f"  its bound: {value:.4f}")
        rows += [*_rows(f, curve), (f"{f} bound", value, rate, bound.lower, bound.upper)]
        bounds.append(bound)
    best = max(bound.value for bound in bounds)
    ax.axvline(best, color="black", label="Tightest lower bound on the risk")
    ax.set(xlim=(0, 0.52), ylabel="Rate (nats for mutual information, else no unit)")
    ax.legend(loc="upper right", fontsize="small", framealpha=1)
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
    for bound, (_, colour) in zip(bounds, STYLES.values(), strict=True):
        plot_divergence(bound.f, right, color=colour)
    right.set(ylim=(-0.05, 2), xlabel="t (likelihood ratio)")
    return PaperFigure(figure, HEADER, rows)


def figure_3() -> PaperFigure:
    """Mutual-information curves for the Brier loss and its tilt, on three equally likely labels."""
    figure, rows = new_figure(), []
    ax = figure.add_subplot()
    tilted = TiltedLoss("brier", (1, 10, 1))
    for name, loss in (("Brier", "brier"), ("Brier tilted by (1, 10, 1)", tilted)):
        curve = rate_distortion_curve((1, 1, 1), loss, n_points=40)
        plot_rate_distortion_curve(curve, ax, label=name)
        rows += _rows(name, curve)
    ax.set(xlim=(0, None), ylabel="Rate: mutual information (nats)")
    return PaperFigure(figure, HEADER, rows)
