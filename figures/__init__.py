"""Plots of results. Each takes a result and, optionally, axes, and solves nothing."""

from .assessment import plot_assessment
from .bottleneck import plot_bottleneck_curve
from .features import plot_feature_path, plot_features
from .modes import plot_modes

__all__ = [
    "plot_assessment",
    "plot_bottleneck_curve",
    "plot_feature_path",
    "plot_features",
    "plot_modes",
]
