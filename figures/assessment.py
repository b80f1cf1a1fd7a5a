"""The plot of one feature map's risk among its bounds."""

import math

from matplotlib.axes import Axes

from ..problems.assessment import Assessment
from .canvas import axes_or_new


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
    kinds = [
        ("lower bound", ">", "tab:blue", {f"{result.floor_method} floor": result.floor}),
        (
            "exact",
            "o",
            "black",
            {"with all of x": result.raw_risk, "with the features": result.risk},
        ),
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
    ax.set_xlabel(f"Bayes risk ({result.risk_unit})")
    ax.set_ylabel("bound or risk")
    ax.legend(loc="upper right")
    return ax
