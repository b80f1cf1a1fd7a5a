"""The native back end for weighted deficiencies."""

import numpy as np

from ..core.arrays import Array, merge_equal_posteriors
from .deficiency_programs import DecoderProgram
from .program import Points, Program, Run


def accepts(program: Program) -> bool:
    return type(program) is DecoderProgram


def points(program: DecoderProgram, run: Run) -> Points:
    from .deficiency_newton import DeficiencyNewton

    # Proportional rows carry the same evidence, so merging them changes neither experiment.
    labels = program.target.any(axis=0)
    target, rows = merge_equal_posteriors(program.target.compress(labels, axis=1))
    source, features = merge_equal_posteriors(program.source.compress(labels, axis=1))
    newton = DeficiencyNewton(target)
    mass = program.target.sum(axis=1)

    def expand() -> tuple[Array, Array]:
        scores = np.zeros(program.target.shape)
        scores[:, labels] = newton.scores()[rows]
        return newton.flows()[features][:, rows] * mass, scores

    for lenient in (True, False):
        for gap in newton.iterate(source, run.deadline, lenient=lenient):
            if gap < max(2 * run.tol, 1e-10):
                yield expand()
            if gap < max(1e-5 * run.tol, 1e-16):
                break
        yield expand()
