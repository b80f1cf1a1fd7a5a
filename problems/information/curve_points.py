"""A certified point of a rate-distortion curve, in the user's units."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.divergences import Divergence
from ...core.settings import Settings
from ...solvers.run import Run


class CurvePoint(NamedTuple):
    """The bracket is on the distortion if the rate was given, and otherwise on the rate.

    Attributes:
        rate: The one that was given, or else the test channel's.
        tangent: The whole curve lies above the line of this `slope` through this rate at
            `distortion`. It is `lower`, unless that was raised to 0.
        actions: For a continuum of actions, that of each column of the test channel.
    """

    lower: float
    upper: float
    converged: bool
    solver: str
    f: Divergence
    distortion: float
    rate: float
    slope: float
    test_channel: Array
    potentials: Array
    tangent: float = np.nan
    multipliers: Array = np.empty(0)
    actions: Array | None = None


def between(below: CurvePoint, above: CurvePoint, settings: Settings, unit: float) -> CurvePoint:
    """The lower end of one point, with its dual, and the upper end of another."""
    run = Run.between(below.lower, above.upper, settings, unit)
    (lower, upper), primal = run.ends(), above.test_channel
    return below._replace(
        lower=lower, upper=upper, converged=run.done, test_channel=primal, actions=above.actions
    )
