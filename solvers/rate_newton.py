"""Two interior-point iterations for rate-distortion: a bold one, and a cautious one behind it."""

from collections.abc import Iterator

import numpy as np

from .pricing import price
from .program import Start
from .rate_steps import Dual, Newton, Point

_MAX_STEPS = 300


def cold_start(dual: Dual) -> Point:
    """Scale the columns and then the rows once, as if all actions were equally likely."""
    source, level = dual.source, dual.program.level
    spread = min(max(source.greatest, 1e-12), 1.0)
    free = {
        "slope": 1.0,
        "distortion": 2 / spread * (spread / max(level, 1e-12 * spread)) ** 0.4,
        "rate": spread / 2 / min(np.sqrt(max(level, 1e-20)), 1.0) / (1 + min(level, 10) ** 2),
    }[dual.program.given]
    slope, unit = dual.slope_and_unit(free)
    uniform = np.full(len(source.means), 1 / len(source.means))
    scores = source.scores(np.zeros(len(dual.prior)), slope)
    shifts = price(dual.f, scores, dual.prior, precision=1e-2).shifts
    alpha = price(dual.f, (scores + shifts).T, uniform, precision=1e-2).shifts
    mu = 0.3 * unit * min(max(slope * spread, 1e-6), 1.0) / dual.count
    point = dual.centre(dual.evaluate(alpha * unit, free, shifts, mu), mu)
    return point._replace(q=(point.q + uniform) / 2)


def warm_start(dual: Dual, start: Start) -> Point:
    """Start at a given slope from a point that is nearly optimal there."""
    mu = 0.03 * start.gap / dual.count
    point = dual.evaluate(start.dual[:-1], 1.0, None, mu * dual.count)
    # The old multipliers know which actions matter, so the slacks are fitted to them.
    slacks = np.maximum(-point.heights, mu / np.maximum(start.primal, 0.1 / dual.count))
    return point._replace(slacks=slacks, q=np.maximum(start.primal, mu / slacks), spare=1.0)


def bold(dual: Dual, point: Point, tol: float) -> Iterator[Point]:
    """Mehrotra's predictor-corrector, through infeasible points, for as long as it gains."""
    records, idle = np.full(2, np.inf), 0
    for count in range(_MAX_STEPS):
        gap, error = dual.gap(point), float(dual.row_errors(point).sum())
        newton = Newton(dual, point, damping=0.1)
        violation = float(point.q @ np.abs(point.heights + point.slacks))
        remaining = gap + violation + newton.unit * error * error
        # Rarely used actions settle last, so a falling violation counts as progress too.
        rest = max(point.heights.max(), 0.0) if remaining < tol else np.inf
        distances = np.array([remaining + min(newton.unit, 1.0) * error / 100, rest])
        idle = 0 if (distances < 0.7 * records).any() else idle + 1
        records = np.where(distances < 0.7 * records, distances, records)
        if idle > 5 or not np.isfinite(distances[0]):
            return
        step = newton.step(0.0, 0.0)
        ahead, behind = min(step.dual_reach, 1.0), min(step.primal_reach, 1.0)
        predicted = (point.q + behind * step.q) @ (point.slacks + ahead * step.slacks)
        if dual.has_free:
            predicted += (point.spare + behind * step.spare) * (point.free + ahead * step.free)
        share = max(
            min(abs(float(predicted / gap)), 1.0) ** 2, 1e-3, 0.1 * min(remaining / gap - 1, 1.0)
        )
        mu, trust = max(share * gap, 0.1 * tol) / dual.count, min(ahead, behind)
        step = newton.step(mu - trust * step.q * step.slacks, mu - trust * step.spare * step.free)
        length = min(1.0, max(0.98, 1 - share) * min(step.dual_reach, step.primal_reach))
        moved = newton.move(step, length, mu * dual.count)
        if abs(np.log(moved.free / point.free)) > 0.3 and count < 25:
            records[:] = np.inf  # distances mean little until the slope has found its scale
        point = moved._replace(
            slacks=np.maximum(point.slacks + length * step.slacks, moved.slacks),
            q=point.q + length * step.q,
            spare=point.spare + length * step.spare,
        )
        yield point


def cautious(dual: Dual, point: Point, tol: float) -> Iterator[Point]:
    """Follow the central path through feasible points, searching each step on the barrier."""
    mu, damping = dual.gap(point) / dual.count, 0.1
    for _ in range(_MAX_STEPS):
        newton = Newton(dual, point, damping)
        for may_shrink in (mu * dual.count > 0.05 * tol, False):
            step = newton.step(mu, mu)
            rise = dual.prior @ step.alpha - dual.target * step.free
            rise += mu * ((step.slacks / point.slacks).sum() + step.free / point.free)
            if not (may_shrink and rise < 3 * mu * dual.count):
                break
            mu /= 10
        growth = step.free / point.free
        length = 1 / max(1.0, -growth / 0.9, growth / 20)
        before = dual.barrier(point, mu)
        noise = 1e-14 * (np.abs(point.alpha) @ dual.prior + min(newton.unit, 1.0))
        for attempt in range(40):
            moved = dual.centre(newton.move(step, length, 0.0, guard=attempt < 3), mu)
            if dual.barrier(moved, mu) >= before + 1e-4 * length * rise - noise:
                break
            length *= 0.4
        else:
            return
        damping = min(3 * damping, 10.0) if attempt else max(0.3 * damping, 1e-6)
        reach = min(1.0, 0.99 * step.primal_reach)
        q = np.clip(point.q + reach * step.q, moved.q / 1e4, moved.q * 1e4)
        spare = min(max(point.spare + reach * step.spare, moved.spare / 30), moved.spare * 30)
        point = moved._replace(q=q / q.sum(), spare=spare)
        yield point
