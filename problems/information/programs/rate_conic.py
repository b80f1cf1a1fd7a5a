"""The rate-distortion program in cvxpy."""

import cvxpy as cp
import numpy as np

from ....core.arrays import Array
from ....solvers.forms import LEAST_MULTIPLIER, RATE, Conic, SourceCoding, SourceDual
from ....solvers.pricing import price

_LEAST_USAGE = 1e-11


def state_conic(form: SourceCoding) -> Conic:
    f, goal = form.f, form.goal
    joint = cp.Variable(form.costs.shape[1:], nonneg=True, name="joint")
    output = cp.Variable((1, joint.shape[1]), name="output_prior")
    flat = cp.vec(joint, order="C")
    rate, cones = f.cone(flat, cp.vec(form.prior[:, None] @ output, order="C"))
    measures = [rate, *(costs.ravel() @ flat for costs in form.costs)]
    names = ["rate", "distortion", *(f"constraints[{j}]" for j in range(len(measures)))]
    limits = {names[j]: measures[j] <= goal.limits[j] for j in goal.limited}
    constraints = {f"cone[{i}]": cone for i, cone in enumerate(cones)} | limits
    constraints["prior"] = cp.sum(joint, axis=1) == form.prior
    constraints["output"] = output == cp.sum(joint, axis=0, keepdims=True)
    if form.output is not None:
        constraints["output_prior"] = output == form.output[None]
    if form.forbidden is not None:
        constraints["forbidden"] = flat[form.forbidden.ravel()] == 0
    objective = sum(goal.weights[j] * measures[j] for j in np.flatnonzero(goal.weights))

    def read() -> tuple[Array, SourceDual]:
        multipliers = goal.multipliers(np.array([float(c.dual_value) for c in limits.values()]))
        tau, channel = max(multipliers[RATE], LEAST_MULTIPLIER), joint.value
        potentials, slopes = -constraints["prior"].dual_value / tau, multipliers[1:] / tau
        if f.needs_full_support:
            # Noise leaves zeros in the unused columns, which would make the rate infinite.
            posteriors = price(f, form.scores(potentials, slopes), form.prior).posteriors
            channel = posteriors * np.maximum(channel.sum(axis=0), _LEAST_USAGE)
        return channel, SourceDual(potentials, slopes)

    return Conic.named(cp.Minimize(objective), constraints, read)
