"""Plots of rate-distortion curves, bounds, capacities and divergences."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..core.inputs import as_divergence
from ..problems.information.bound import DistortionBound
from ..problems.information.capacity import CapacityCurve
from ..problems.information.curve import RateDistortionCurve
from .canvas import axes_or_new, plain

DISTORTION = "Distortion: expected loss (units of the loss)"


def plot_rate_distortion_curve(
    result: RateDistortionCurve,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: Any = None,
    bits: bool = False,
) -> Axes:
    """Draw a curve, over its shaded envelope. `bits` converts an information that is in nats."""
    ax = axes_or_new(ax)
    unit = math.log(2) if bits and result.f.in_nats else 1.0
    name = plain(label or f"{result.f} information")
    marker = "o" if len(result.rates) == 1 else None
    distortions = result.distortions
    (line,) = ax.plot(distortions, result.rates / unit, color=color, label=name, marker=marker)
    at = np.union1d(distortions, np.linspace(distortions[0], distortions[-1], 400))
    lower, upper = result.envelope(at)
    ax.fill_between(at, lower / unit, upper / unit, color=line.get_color(), alpha=0.25, lw=0)
    rate = f"Rate ({'bits' if bits else 'nats'})" if result.f.in_nats else "Rate (no unit)"
    if ax.get_ylabel() not in ("", rate):
        rate = f"Rate ({'bits' if bits else 'nats'}, where the information is logarithmic)"
    ax.set(xlabel=DISTORTION, ylabel=rate)
    ax.set_ylim(0, 1.05 * max(ax.dataLim.ymax, 1e-12))
    ax.legend()
    return ax


def plot_distortion_bound(
    result: DistortionBound, ax: Axes | None = None, *, color: Any = "black"
) -> Axes:
    """Draw the channel's rate, dashed, and the bound where it meets the curve of the same f."""
    ax = axes_or_new(ax)
    name = plain(result.f)
    ax.axhline(result.rate, color=color, ls="--", lw=1, label=f"channel's {name} rate")
    ax.axvline(result.value, color=color, lw=1, label=f"{name} bound, {result.value:.4g}")
    ax.set(xlabel=DISTORTION, ylabel=ax.get_ylabel() or "Rate")
    ax.legend()
    return ax


def plot_capacity_curve(
    result: CapacityCurve,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: Any = None,
    bits: bool = False,
) -> Axes:
    """Draw the capacity against the budget, over its shaded brackets."""
    ax, unit = axes_or_new(ax), math.log(2) if bits else 1.0
    budgets, name = result.budgets, label and plain(label)
    marker = "o" if len(budgets) == 1 else None
    (line,) = ax.plot(budgets, result.capacities / unit, color=color, label=name, marker=marker)
    ends = result.lower / unit, result.upper / unit
    ax.fill_between(budgets, *ends, color=line.get_color(), alpha=0.25, lw=0)
    ax.set(xlabel="Budget: mean cost of the input (units of the cost)")
    ax.set(ylabel=f"Capacity ({'bits' if bits else 'nats'})")
    ax.set_ylim(0, 1.05 * max(ax.dataLim.ymax, 1e-12))
    if label:
        ax.legend()
    return ax


def plot_divergence(f: Any, ax: Axes | None = None, *, color: Any = None) -> Axes:
    """Draw an f, such as the `f` of a bound, for ratios from 0.1 to 10."""
    ax = axes_or_new(ax)
    divergence, t = as_divergence(f), np.geomspace(0.1, 10, 1001)
    ax.semilogx(t, divergence(t), color=color, label=plain(divergence))
    ax.set(xlabel="t: product of the marginals over the joint (ratio)", ylabel="f(t)")
    ax.legend()
    return ax
