"""The plot of the bottleneck's trade-off."""

import numpy as np
from matplotlib.axes import Axes

from ..problems.bottleneck import BottleneckCurve
from .canvas import axes_or_new


def plot_bottleneck_curve(result: BottleneckCurve, ax: Axes | None = None) -> Axes:
    """Show the gap against the rate from `bottleneck_curve`, marking where features appear."""
    ax = axes_or_new(ax)
    rates, gaps = result.rates, result.gaps
    (line,) = ax.plot(rates, gaps, ".-", label="bottleneck maps")
    ax.axhline(result.hard_gap, color="grey", linestyle="--", label="best hard groups")
    records = np.diff(np.maximum.accumulate(result.n_used), prepend=0) > 0
    ax.plot(
        rates[records],
        gaps[records],
        "o",
        color=line.get_color(),
        fillstyle="none",
        ms=9,
        label="more features in use",
    )
    last = -np.inf
    for i in np.flatnonzero(records):
        if rates[i] - last > np.ptp(rates) / 12:
            text, last = rf"{result.n_used[i]} in use at $\beta$ = {result.betas[i]:.3g}", rates[i]
            ax.annotate(text, (rates[i], gaps[i]), (7, 5), textcoords="offset points", size="small")
    unsettled = np.array([not point.converged for point in result.maps])
    if unsettled.any():
        ax.plot(rates[unsettled], gaps[unsettled], "x", color="tab:red", label="not converged")
    ax.margins(0.1)
    ax.set_xlabel("rate I(X;Z) (nats)")
    ax.set_ylabel(f"feature gap ({result.gap_unit})")
    ax.legend(loc="upper right")
    return ax
