"""Losses, each known through its Bayes risk and the costs of its Bayes acts (section 7.1)."""

from .base import TINIEST, Loss, finite_risks, gap_between
from .forecasts import BrierLoss, InformationLoss, KernelLoss, LogLoss, ProperLoss
from .matrices import CostMatrix, ZeroOneLoss
from .reading import NAMED, TiltedLoss, as_loss

__all__ = [
    "NAMED",
    "TINIEST",
    "BrierLoss",
    "CostMatrix",
    "InformationLoss",
    "KernelLoss",
    "LogLoss",
    "Loss",
    "ProperLoss",
    "TiltedLoss",
    "ZeroOneLoss",
    "as_loss",
    "finite_risks",
    "gap_between",
]
