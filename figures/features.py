"""Plots of feature maps' risks and their trade-offs."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..problems.decisions.assessment import Assessment
from ..problems.features.bottleneck import BottleneckCurve
from ..problems.features.results import FeaturePath
from .canvas import axes_or_new, legend_beside


def plot_feature_path(result: FeaturePath, ax: Axes | None = None) -> Axes:
    """Draw the deficiency, or with a loss the gap, against the number of features."""
    ax = axes_or_new(ax)
    values, measure = result.deficiencies, "Deficiency (L1, 0 to 2)"
    if result.gaps is not None:
        values, measure = result.gaps, "Feature gap (units of the loss)"
    ax.plot(result.n_features, values, marker="o", label="best map found")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(ylim=(0, None), xlabel="Number of features", ylabel=measure)
    ax.legend()
    return ax


def plot_held_out_risk(result: Any, ax: Axes | None = None) -> Axes:
    """Plot held-out and training risks against the number of groups. Infinite risks are left out.

    `result` is a `lecam.learn.HeldOutRisk`, which belongs to a higher layer.
    """
    ax = axes_or_new(ax)
    finite = np.isfinite(result.risks)
    errors = np.where(np.isfinite(result.errors), result.errors, 0.0)
    label = "held out, with\nstandard error" + ("" if finite.all() else "\n(where finite)")
    counts, risks = result.n_groups[finite], result.risks[finite]
    ax.errorbar(counts, risks, errors[finite], fmt="o-", label=label)
    ax.plot(result.n_groups, result.training_risks, "s--", markersize=4, label="training folds")
    baselines = (result.prior_risk, "-", "no feature"), (result.ungrouped_risk, ":", "no grouping")
    for risk, style, name in baselines:
        if np.isfinite(risk):
            ax.axhline(risk, color="0.45", linestyle=style, linewidth=1, label=name)
    if len(result.n_groups) > 1:
        ax.axvline(result.chosen, color="C2", alpha=0.6, label=f"chosen: {result.chosen}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Number of groups", ylabel="Mean loss (nats for log loss)")
    legend_beside(ax)
    return ax


def plot_assessment(result: Assessment, ax: Axes | None = None) -> Axes:
    """Show the floor, the risks and the ceilings from `assess_features` on one scale."""
    ax = axes_or_new(ax)
    ceilings = {
        "deficiency ceiling": result.deficiency_ceiling,
        "reconstruction ceiling": result.reconstruction_ceiling,
        "entropy ceiling": result.entropy_ceiling,
    }
    if result.metric_ceiling is not None:
        ceilings["metric ceiling"] = result.metric_ceiling
    risks = {"with all of x": result.raw_risk, "with the features": result.risk}
    kinds = [
        ("lower bound", ">", "tab:blue", {f"{result.floor_method} floor": result.floor}),
        ("exact", "o", "black", risks),
        ("upper bound", "<", "tab:red", ceilings),
    ]
    names: list[str] = []
    for kind, marker, colour, values in kinds:
        shown = {}
        for name, value in values.items():
            if math.isfinite(value):
                shown[len(names)] = value
                ax.annotate(f"{value:.4g}", (value, len(names)), (8, 4), textcoords="offset points")
            else:
                place = ax.get_yaxis_transform()
                ax.text(0.98, len(names), "infinite", transform=place, ha="right", color=colour)
            names.append(name)
        if shown:
            ax.plot(list(shown.values()), list(shown), marker, color=colour, ms=8, label=kind)
    if math.isfinite(result.risk):
        ax.axvline(result.risk, color="black", linewidth=0.8, linestyle=":")
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.7)
    ax.margins(x=0.15)
    ax.grid(axis="y", alpha=0.3)
    ax.set(xlabel=f"Bayes risk ({result.risk_unit})", ylabel="bound or risk")
    ax.legend(loc="upper right")
    return ax


def plot_bottleneck_curve(result: BottleneckCurve, ax: Axes | None = None) -> Axes:
    """Show the gap against the rate from `bottleneck_curve`, marking where features appear."""
    ax = axes_or_new(ax)
    rates, gaps = result.rates, result.gaps
    (line,) = ax.plot(rates, gaps, ".-", label="bottleneck maps")
    ax.axhline(result.hard_gap, color="grey", linestyle="--", label="best hard groups")
    records = np.diff(np.maximum.accumulate(result.n_used), prepend=0) > 0
    rings: dict[str, Any] = {"color": line.get_color(), "fillstyle": "none", "ms": 9}
    ax.plot(rates[records], gaps[records], "o", label="more features in use", **rings)
    last = -np.inf
    for i in np.flatnonzero(records):
        if rates[i] - last > np.ptp(rates) / 12:
            text, last = rf"{result.n_used[i]} in use at $\beta$ = {result.betas[i]:.3g}", rates[i]
            ax.annotate(text, (rates[i], gaps[i]), (7, 5), textcoords="offset points", size="small")
    unsettled = np.array([not point.converged for point in result.maps])
    if unsettled.any():
        ax.plot(rates[unsettled], gaps[unsettled], "x", color="tab:red", label="not converged")
    ax.margins(0.1)
    ax.set(xlabel="rate I(X;Z) (nats)", ylabel=f"feature gap ({result.gap_unit})")
    ax.legend(loc="upper right")
    return ax
