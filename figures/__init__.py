"""Plots of results. Each takes a result and, optionally, axes, and solves nothing."""

from .assessment import plot_assessment
from .bottleneck import plot_bottleneck_curve
from .modes import plot_modes

__all__ = ["plot_assessment", "plot_bottleneck_curve", "plot_modes"]
