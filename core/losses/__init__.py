"""Losses, each known through its Bayes risk and the costs of its Bayes acts (section 7.1)."""

from .base import TINIEST, CostMatrix, Loss, LossStructure, finite_risks, gap_between
from .deviances import GammaLoss, PoissonLoss
from .forecasts import BrierLoss, InformationLoss, KernelLoss, LogLoss, ProperLoss
from .reading import NAMED, TiltedLoss, as_loss
from .squared_error import SquaredError
from .zero_one import ZeroOneLoss

__all__ = [
    "NAMED",
    "TINIEST",
    "BrierLoss",
    "CostMatrix",
    "GammaLoss",
    "InformationLoss",
    "KernelLoss",
    "LogLoss",
    "Loss",
    "LossStructure",
    "PoissonLoss",
    "ProperLoss",
    "SquaredError",
    "TiltedLoss",
    "ZeroOneLoss",
    "as_loss",
    "finite_risks",
    "gap_between",
]
