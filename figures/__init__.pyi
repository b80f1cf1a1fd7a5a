from .atoms import plot_atoms
from .features import (
    plot_assessment,
    plot_bottleneck_curve,
    plot_feature_path,
    plot_held_out_risk,
)
from .groups import plot_features
from .modes import plot_modes
from .papers import write_paper_figures
from .rate_distortion import (
    plot_capacity_curve,
    plot_distortion_bound,
    plot_divergence,
    plot_rate_distortion_curve,
)
from .tradeoff import plot_tradeoff_curve

__all__ = [
    "plot_assessment",
    "plot_atoms",
    "plot_bottleneck_curve",
    "plot_capacity_curve",
    "plot_distortion_bound",
    "plot_divergence",
    "plot_feature_path",
    "plot_features",
    "plot_held_out_risk",
    "plot_modes",
    "plot_rate_distortion_curve",
    "plot_tradeoff_curve",
    "write_paper_figures",
]
