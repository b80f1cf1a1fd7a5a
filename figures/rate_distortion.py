"""Plots of rate-distortion curves, bounds, capacities and divergences."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..core.arrays import Array
from ..core.display.names import information_unit
from ..core.inputs import as_divergence
from ..problems.information.bound import DistortionBound
from ..problems.information.capacity import CapacityCurve
from ..problems.information.curve import RateDistortionCurve
from .canvas import axes_or_new, plain

DISTORTION = "Distortion: expected loss (units of the loss)"
_SIDE: dict[str | None, str] = {
    "decoder": "side information at the decoder",
    "both": "side information at both ends",
}


def plot_rate_distortion_curve(
    result: RateDistortionCurve,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: Any = None,
    bits: bool = False,
) -> Axes:
    """Draw a curve, over its shaded envelope. `bits` converts an information that is in nats."""
    ax, (unit, _) = axes_or_new(ax), information_unit(bits, result.f.in_nats)
    distortions, name = (
        result.distortions,
        plain(label or _SIDE.get(result.known_to, f"{result.f} information")),
    )
    at = np.union1d(distortions, np.linspace(distortions[0], distortions[-1], 400))
    band = at, *(end / unit for end in result.envelope(at))
    _draw_curve(ax, distortions, result.rates / unit, band, color=color, label=name)
    logarithmic = information_unit(bits)[1]
    rate = f"Rate ({logarithmic if result.f.in_nats else 'no unit'})"
    if ax.get_ylabel() not in ("", rate):
        rate = f"Rate ({logarithmic}, where the information is logarithmic)"
    ax.set(xlabel=DISTORTION, ylabel=rate)
    ax.legend()
    return ax


def _draw_curve(ax: Axes, x: Array, y: Array, band: Any, **style: Any) -> None:
    """A line from a height of 0, over a band that is given as places, lower ends and upper ends."""
    (line,) = ax.plot(x, y, marker="o" if len(x) == 1 else None, **style)
    at, lower, upper = band
    ax.fill_between(at, lower, upper, color=line.get_color(), alpha=0.25, lw=0)
    ax.set_ylim(0, 1.05 * max(ax.dataLim.ymax, 1e-12))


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
    ax, (unit, name) = axes_or_new(ax), information_unit(bits)
    band, label = (result.budgets, result.lower / unit, result.upper / unit), label and plain(label)
    _draw_curve(ax, result.budgets, result.capacities / unit, band, color=color, label=label)
    ax.set(xlabel="Budget: mean cost of the input (units of the cost)", ylabel=f"Capacity ({name})")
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
