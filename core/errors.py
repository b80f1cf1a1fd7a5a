"""The exceptions and the warning that lecam raises."""

import sys
import warnings
from types import FrameType


class InputError(ValueError):
    """An argument or a file cannot be used. The message names it, the cause and the remedy."""


class SolverError(RuntimeError):
    """A back end failed without giving a point to certify."""


class ConvergenceWarning(UserWarning):
    """A solve stopped short of its tolerance. Its bracket still holds."""


def warn(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn at the first caller outside lecam."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("lecam."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
