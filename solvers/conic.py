"""The programs, stated in cvxpy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from ..core.arrays import Array
from ..core.divergences import Alpha, Divergence, JensenShannon, PiecewiseLinear
from ..core.limits import MAX_NONZEROS, check_size
from .capacity_program import CapacityProgram
from .pricing import price
from .program import Program, Relaxation
from .rate_program import RateProgram


class Conic(NamedTuple):
    """A cvxpy problem, and how to read primal and dual points from it once it is solved."""

    problem: Any
    read: Callable[[], tuple[Array, Array]]


def state(program: RateProgram | CapacityProgram | Program) -> Conic:
    check_size("The conic program", program._size(), limit=10 * MAX_NONZEROS)
    if isinstance(program, RateProgram):
        return _rate(program)
    if isinstance(program, CapacityProgram):
        return _capacity(program)
    return from_linear(Relaxation(program.to_linear(), program._from_linear))


def from_linear(relaxation: Relaxation) -> Conic:
    """Every inequality row here has an upper bound only."""
    linear = relaxation.linear
    x = cp.Variable(len(linear.cost))
    matrix, equal = linear.matrix.tocsr(), linear.row_lower == linear.row_upper
    rows = [(~equal, matrix[~equal] @ x <= linear.row_upper[~equal])]
    if equal.any():
        rows.append((equal, matrix[equal] @ x == linear.row_upper[equal]))
    low, high = np.isfinite(linear.lower), np.isfinite(linear.upper)
    box = [x[low] >= linear.lower[low], x[high] <= linear.upper[high]]
    objective = (cp.Maximize if linear.maximise else cp.Minimize)(linear.cost @ x)

    def read() -> tuple[Array, Array]:
        multipliers = np.zeros(len(equal))
        for which, constraint in rows:
            multipliers[which] = constraint.dual_value
        return relaxation.read(x.value, multipliers if linear.maximise else -multipliers)

    return Conic(cp.Problem(objective, [constraint for _, constraint in rows] + box), read)


def _rotated(x: Any, y: Any, z: Any) -> Any:
    """x y >= z^2, entry by entry."""
    return cp.SOC(x + y, cp.vstack([2 * z, x - y]), axis=0)


def _divergence(f: Divergence, joint: Any, product: Any) -> tuple[Any, list[Any]]:
    """The divergence of two flattened distributions, and the cones that it needs."""
    t = cp.Variable(joint.size)
    if isinstance(f, PiecewiseLinear):
        pieces = zip(f.slopes, f.heights - f.slopes * f.knots, strict=True)
        return cp.sum(t), [t >= slope * joint + height * product for slope, height in pieces]
    if isinstance(f, JensenShannon):
        middle = (joint + product) / 2
        return cp.sum(cp.rel_entr(joint, middle) + cp.rel_entr(product, middle)) / 2, []
    if not isinstance(f, Alpha):
        return cp.sum(t), [_rotated(t, joint + product, product - joint)]
    # Alpha(b) of (P, N) is Alpha(1 - b) of (N, P).
    b, first, second = (f.b, joint, product) if f.b >= 0.5 else (1 - f.b, product, joint)
    if b == 1:
        return f.scale * cp.sum(cp.rel_entr(first, second)), []
    if b == 2:
        return f.scale * cp.sum(t) / 2, [_rotated(t, second, first - second)]
    if b == 0.5:
        cone = _rotated(first, second, t)
    else:
        cone = cp.PowCone3D(first, second, t, b) if b < 1 else cp.PowCone3D(t, second, first, 1 / b)
    return f.scale * (cp.sum(t) - 1) / (b * (b - 1)), [cone]


def _rate(program: RateProgram) -> Conic:
    source = program.source
    joint = cp.Variable(source.costs.shape, nonneg=True)
    q = cp.Variable((1, joint.shape[1]))
    flat = cp.vec(joint, order="C")
    rate, constraints = _divergence(program.f, flat, cp.vec(source.prior[:, None] @ q, order="C"))
    distortion = source.costs.ravel() @ flat
    rows = cp.sum(joint, axis=1) == source.prior
    constraints += [rows, q == cp.sum(joint, axis=0, keepdims=True)]
    if source.forbidden is not None:
        constraints.append(flat[source.forbidden.ravel()] == 0)
    objective, limited = (distortion, rate) if program.given == "rate" else (rate, distortion)
    limit = limited <= program.level
    if program.given == "slope":
        objective = rate + program.level * distortion
    else:
        constraints.append(limit)

    def read() -> tuple[Array, Array]:
        alpha, slope = -rows.dual_value, program.level
        if program.given == "distortion":
            slope = float(limit.dual_value)
        elif program.given == "rate":
            slope = 1 / max(float(limit.dual_value), 1e-14)
            alpha = slope * alpha
        channel = joint.value
        if program.f.needs_full_support:
            # Noise leaves zeros in the unused columns, which would make the rate infinite.
            posteriors = price(program.f, source.scores(alpha, slope), source.prior).posteriors
            channel = posteriors * np.maximum(channel.sum(axis=0), 1e-11)
        return channel, np.append(alpha, slope)

    return Conic(cp.Problem(cp.Minimize(objective), constraints), read)


def _capacity(program: CapacityProgram) -> Conic:
    prior = cp.Variable(len(program.channel), nonneg=True)
    used = program.channel.sum(axis=0) > 0
    output = cp.Variable(int(used.sum()))
    mixing = output == prior @ program.channel[:, used]
    objective = cp.Maximize(cp.sum(cp.entr(output)) - program.entropies @ prior)

    def read() -> tuple[Array, Array]:
        # The multipliers give log r, which is far more accurate than r where r is small.
        centre = np.zeros(len(used))
        centre[used] = np.exp(mixing.dual_value.min() - mixing.dual_value)
        return centre, prior.value

    return Conic(cp.Problem(objective, [mixing, cp.sum(prior) == 1]), read)
