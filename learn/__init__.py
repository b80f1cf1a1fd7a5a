"""From raw data to a grouping fit to deploy: files, smoothing, validation and estimators."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimators import FeatureGrouper, ModalFeatures
    from .grouping import Grouping, learn_grouping
    from .smoothing import smoothing_strength
    from .storage import load_grouping, save_grouping
    from .tables import read_table
    from .validation import HeldOutRisk, NoiseFloor, held_out_risk, noise_floor

__all__ = [
    "FeatureGrouper",
    "Grouping",
    "HeldOutRisk",
    "ModalFeatures",
    "NoiseFloor",
    "held_out_risk",
    "learn_grouping",
    "load_grouping",
    "noise_floor",
    "read_table",
    "save_grouping",
    "smoothing_strength",
]

# Each module loads on first use, so that reading a file does not wait for scikit-learn.
_MODULES = {
    "estimators": ("FeatureGrouper", "ModalFeatures"),
    "grouping": ("Grouping", "learn_grouping"),
    "smoothing": ("smoothing_strength",),
    "storage": ("load_grouping", "save_grouping"),
    "tables": ("read_table",),
    "validation": ("HeldOutRisk", "NoiseFloor", "held_out_risk", "noise_floor"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
