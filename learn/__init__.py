"""From raw data to a grouping fit to deploy: files, smoothing, validation and estimators."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..formats.grouper import Grouper as Grouper
    from ..formats.grouping import Grouping as Grouping
    from ..formats.storage import load_grouping as load_grouping
    from ..formats.storage import save_grouping as save_grouping
    from ..formats.tables import read_table as read_table
    from .estimate import DeficiencyEstimate as DeficiencyEstimate
    from .estimate import estimate_deficiency as estimate_deficiency
    from .feature_grouper import FeatureGrouper as FeatureGrouper
    from .grouping import learn_grouping as learn_grouping
    from .modal_features import ModalFeatures as ModalFeatures
    from .smoothing import smoothing_strength as smoothing_strength
    from .validation import HeldOutRisk as HeldOutRisk
    from .validation import NoiseFloor as NoiseFloor
    from .validation import held_out_risk as held_out_risk
    from .validation import noise_floor as noise_floor

# Each module loads on first use, so that reading a file does not wait for scikit-learn.
_MODULES = {
    "..formats.grouper": ("Grouper",),
    "..formats.grouping": ("Grouping",),
    "..formats.storage": ("load_grouping", "save_grouping"),
    "..formats.tables": ("read_table",),
    ".estimate": ("DeficiencyEstimate", "estimate_deficiency"),
    ".feature_grouper": ("FeatureGrouper",),
    ".grouping": ("learn_grouping",),
    ".modal_features": ("ModalFeatures",),
    ".smoothing": ("smoothing_strength",),
    ".validation": ("HeldOutRisk", "NoiseFloor", "held_out_risk", "noise_floor"),
}

# Spelt out, as the API reference is built without running this file.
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


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
