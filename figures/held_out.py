"""Held-out risk against the number of groups."""

from typing import Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..core.arrays import Array
from .canvas import axes_or_new


class _HeldOut(Protocol):
    """The fields of `lecam.learn.HeldOutRisk`, which belongs to a higher layer."""

    @property
    def n_groups(self) -> Array: ...
    @property
    def risks(self) -> Array: ...
    @property
    def errors(self) -> Array: ...
    @property
    def training_risks(self) -> Array: ...
    @property
    def prior_risk(self) -> float: ...
    @property
    def ungrouped_risk(self) -> float: ...
    @property
    def chosen(self) -> int: ...


def plot_held_out_risk(result: _HeldOut, ax: Axes | None = None) -> Axes:
    """Plot held-out and training risks against the number of groups. Infinite risks are left out.

    Args:
        result: From `lecam.learn.held_out_risk`.
        ax: The axes to draw on; by default, new ones.
    """
    ax = axes_or_new(ax)
    finite = np.isfinite(result.risks)
    errors = np.where(np.isfinite(result.errors), result.errors, 0.0)
    label = "held out, with standard error" + ("" if finite.all() else " (where finite)")
    ax.errorbar(
        result.n_groups[finite], result.risks[finite], errors[finite], fmt="o-", label=label
    )
    ax.plot(result.n_groups, result.training_risks, "s--", markersize=4, label="training folds")
    for risk, style, name in (
        (result.prior_risk, "-", "no feature"),
        (result.ungrouped_risk, ":", "no grouping"),
    ):
        if np.isfinite(risk):
            ax.axhline(risk, color="0.45", linestyle=style, linewidth=1, label=f"{name}, held out")
    if len(result.n_groups) > 1:
        ax.axvline(result.chosen, color="C2", alpha=0.6, label=f"chosen: {result.chosen}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="number of groups", ylabel="mean loss per observation (nats for log loss)")
    ax.legend(loc="lower left", fontsize="small")
    return ax
