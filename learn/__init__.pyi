from .estimate import DeficiencyEstimate, estimate_deficiency
from .feature_grouper import FeatureGrouper
from .files import Grouper, Grouping, load_grouping, read_table, save_grouping
from .grouping import learn_grouping
from .modal_features import ModalFeatures
from .smoothing import smoothing_strength
from .validation import HeldOutRisk, NoiseFloor, held_out_risk, noise_floor

__all__ = [
    "DeficiencyEstimate",
    "FeatureGrouper",
    "Grouper",
    "Grouping",
    "HeldOutRisk",
    "ModalFeatures",
    "NoiseFloor",
    "estimate_deficiency",
    "held_out_risk",
    "learn_grouping",
    "load_grouping",
    "noise_floor",
    "read_table",
    "save_grouping",
    "smoothing_strength",
]
