"""The native back end for capacity: a predictor-corrector on the input prior."""

import numpy as np

from ..core.arrays import Array
from .capacity_program import CapacityProgram
from .program import Points, Program, Run


def accepts(program: Program) -> bool:
    return isinstance(program, CapacityProgram)


def points(program: CapacityProgram, run: Run) -> Points:
    """Solve divergences(p @ channel) + z = constant, p * z = mu, sum(p) = 1 as mu falls."""
    from .normal_equations import invert

    channel, n = program.channel, len(program.channel)
    p = np.full(n, 1 / n)
    divergences = program.divergences(p @ channel)
    z = divergences.max() - divergences + 0.1 * np.ptp(divergences) + run.tol

    def direction(products: Array | float) -> tuple[Array, Array, float]:
        dp = solve(divergences - p @ divergences + products / p)
        dp -= level * (dp.sum() / level.sum())
        dz = (products - z * dp) / p - z
        return dp, dz, 1 / max(-(dp / p).min() / 0.95, -(dz / z).min() / 0.95, 1.0)

    for _ in range(200):
        output = np.maximum(p @ channel, 1e-300)
        divergences = program.divergences(output)
        width = divergences.max() - p @ divergences
        if width < run.tol or run.deadline.passed:
            yield output, p
        solve = invert(z / p, channel / np.sqrt(output), None, np.zeros(n))
        level, gap = solve(np.ones(n)), p @ z
        dp, dz, length = direction(0.0)
        share = max(((p + length * dp) @ (z + length * dz) / gap) ** 2, 0.02)
        mu = max(share * gap, min(0.02 * width, gap), 0.01 * run.tol) / n
        dp, dz, length = direction(mu - length * dp * dz)
        if not np.isfinite(length * dp).all():
            break
        p, z = p + length * dp, z + length * dz
    yield p @ channel, p
