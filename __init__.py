"""Certified feature maps, deficiencies and rate-distortion bounds for finite alphabets."""

from lecam.core.divergences import Alpha
from lecam.core.errors import ConvergenceWarning, InputError, SolverError
from lecam.core.losses import InformationLoss, KernelLoss, ProperLoss, TiltedLoss

__all__ = [
    "Alpha",
    "ConvergenceWarning",
    "InformationLoss",
    "InputError",
    "KernelLoss",
    "ProperLoss",
    "SolverError",
    "TiltedLoss",
]
