"""The choice of levels: the dual of the k-median problem on a finite pool of centres.

Give each row any level w. A centre's load is `sum_x mass_x * max(0, w_x - regret_x)`, and the gap
of any k centres is at least `masses @ w` less their loads. Good levels keep the loads even.
"""

import numpy as np
from scipy.optimize import minimize

from .....core.arrays import Array
from .effort import Effort
from .kernels import coverage, smooth_loads

STEPS = 25
"""Quasi-Newton steps between changes of the pool."""

_SOFTNESS = 0.1
"""How far the largest load is rounded, beside the hinges."""

_NEGLIGIBLE_OPENING = 1e-7
_WORK_PER_REGRET, _WORK_PER_ROW, _WORK_PER_STEP = 3, 1000, 500_000


def loads_at(regrets: Array, masses: Array, levels: Array) -> Array:
    """The load of each centre of `regrets[centre, x]`."""
    excess = levels - regrets
    return np.asarray(np.maximum(excess, 0.0, out=excess) @ masses)


def improve_levels(
    regrets: Array, masses: Array, levels: Array, k: int, blur: float, effort: Effort
) -> tuple[Array, Array]:
    """Raise a smooth form of the floor. Returns the levels, and how far each centre is open.

    Args:
        regrets: `[centre, x]`.
        masses: They sum to 1.
        levels: The start.
        k: The number of centres in a map. The openings sum to it.
        blur: The regret over which a hinge is rounded.
        effort: It is looked at after each step.
    """
    softness = _SOFTNESS * blur / k
    loads, covered = np.empty(len(regrets)), np.empty(len(masses))
    openings = np.empty(len(regrets))
    # The curvature in a row's level is about its mass over the blur.
    roots = np.sqrt(masses)

    def shortfall(moves: Array) -> tuple[float, Array]:
        effort.spend(_WORK_PER_REGRET * regrets.size + _WORK_PER_ROW * len(masses) + _WORK_PER_STEP)
        trial = levels + blur * moves / roots
        smooth_loads(regrets, masses, trial, blur, loads)
        weights = np.exp((loads - loads.max()) / softness)
        largest = loads.max() + softness * np.log(weights.sum())
        openings[:] = k * weights / weights.sum()
        openings[openings < _NEGLIGIBLE_OPENING] = 0.0
        coverage(regrets, openings, trial, blur, covered)
        return float(k * largest / blur - roots @ moves), roots * (covered - 1)

    def look_at_the_clock(_: Array) -> None:
        if effort.spent:
            raise StopIteration

    found = minimize(
        shortfall,
        np.zeros(len(masses)),
        jac=True,
        method="L-BFGS-B",
        callback=look_at_the_clock,
        options={"maxiter": STEPS, "maxfun": 2 * STEPS, "ftol": 0.0, "gtol": 1e-6},
    )
    return levels + blur * found.x / roots, openings
