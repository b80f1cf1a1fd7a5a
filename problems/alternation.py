"""The feature search of section 7.3: a pair of linear programs, solved in turn."""

import numpy as np

from ..core.arrays import Array, one_hot
from ..core.settings import track
from ..solvers.deficiency_programs import EncoderProgram
from ..solvers.map_starts import k_means
from ..solvers.program import Settings
from ..solvers.registry import refine
from .deficiency import map_program

_MAX_ROUNDS = 200
_LEAST_GAIN = 1e-7


def alternate(
    table: Array, k: int, hard: bool, rng: np.random.Generator, settings: Settings, progress: bool
) -> tuple[Array, list[float]]:
    """The best encoder seen, from a k-means start, and the best deficiency after each round."""
    best = encoder = k_means(table, k, rng)
    # The native method takes only the R-step, so with it the F-step goes to the fastest that can.
    other = settings._replace(solver="auto") if settings.solver == "native" else settings
    step = refine(map_program(table, encoder), *settings)
    history = [step.upper]
    for _ in track(range(_MAX_ROUNDS), "Alternating", progress):
        before = step.upper
        encoder = refine(EncoderProgram(table, step.primal), *other).primal
        step = refine(map_program(table, encoder), *settings)
        candidate, value = encoder, step.upper
        if hard:
            candidate = one_hot(encoder.argmax(axis=1), k)
            value = refine(map_program(table, candidate), *settings).upper
        if value < history[-1]:
            best = candidate
        history.append(min(value, history[-1]))
        if before - step.upper < _LEAST_GAIN or settings.deadline.passed:
            break
    return best, history
