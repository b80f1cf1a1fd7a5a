"""The rate-distortion program in cvxpy."""

from typing import Any

import cvxpy as cp
import numpy as np

from ....core.arrays import Array
from ....solvers.forms import DISTORTION, LEAST_MULTIPLIER, RATE, Conic, SourceCoding, SourceDual
from ....solvers.pricing import price

_LEAST_USAGE = 1e-11
_MOST_NAMED = 20  # constraints that are stated one by one


def _conditional_information(form: SourceCoding, joint: Any) -> Any:
    """I(Y; A | S), as the sum over s of a mutual information."""
    assert form.side is not None
    terms = []
    for chances in form.side.T:
        seen = np.flatnonzero(chances)
        given = form.prior[seen] * chances[seen] / (form.prior @ chances)
        part = cp.multiply(chances[seen, None], joint[seen])
        terms.append(
            cp.sum(cp.rel_entr(part, given[:, None] @ cp.sum(part, axis=0, keepdims=True)))
        )
    return sum(terms)


def state_conic(form: SourceCoding) -> Conic:
    f, goal = form.f, form.goal
    joint = cp.Variable(form.costs.shape, nonneg=True, name="joint")
    output = cp.Variable((1, joint.shape[1]), name="output_prior")
    flat = cp.vec(joint, order="C")
    if form.side is None:
        rate, cones = f.cone(flat, cp.vec(form.prior[:, None] @ output, order="C"))
    else:
        rate, cones = _conditional_information(form, joint), []
    limited = np.flatnonzero((goal.limits < np.inf) & ~goal.exact)
    costs, limits = form.costs.matrix @ flat, dict[str, tuple[Any, Any]]()
    if RATE in limited:
        limits["rate"] = [RATE], rate <= goal.limits[RATE]
    if DISTORTION in limited:
        limits["distortion"] = [DISTORTION], costs[0] <= goal.distortion
    if len(further := limited[limited > DISTORTION]) <= _MOST_NAMED:
        limits |= {f"constraints[{j - 2}]": ([j], costs[j - 1] <= goal.limits[j]) for j in further}
    else:
        limits["constraints"] = further, costs[further - 1] <= goal.limits[further]
    if len(exact := np.flatnonzero(goal.exact)):
        limits["equalities"] = exact, costs[exact - 1] == goal.limits[exact]
    constraints = {f"cone[{i}]": cone for i, cone in enumerate(cones)}
    constraints |= {name: constraint for name, (_, constraint) in limits.items()}
    constraints["prior"] = cp.sum(joint, axis=1) == form.prior
    constraints["output"] = output == cp.sum(joint, axis=0, keepdims=True)
    if form.output is not None:
        constraints["output_prior"] = output == form.output[None]
    if form.forbidden is not None:
        constraints["forbidden"] = flat[form.forbidden.ravel()] == 0
    objective = rate + goal.slope * costs[0] if goal.minimises_rate else costs[0]

    def read() -> tuple[Array, SourceDual]:
        multipliers = goal.weights.copy()
        for places, constraint in limits.values():
            multipliers[places] = constraint.dual_value
        tau, channel = max(multipliers[RATE], LEAST_MULTIPLIER), joint.value
        potentials, slopes = -constraints["prior"].dual_value / tau, multipliers[1:] / tau
        if f.needs_full_support:
            # Noise leaves zeros in the unused columns, which would make the rate infinite.
            posteriors = price(f, form.scores(potentials, slopes), form.prior).posteriors
            channel = posteriors * np.maximum(channel.sum(axis=0), _LEAST_USAGE)
        return channel, SourceDual(potentials, slopes)

    return Conic.named(cp.Minimize(objective), constraints, read)
