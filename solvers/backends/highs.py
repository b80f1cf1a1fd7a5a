"""The HiGHS back end, for linear programs."""

from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.settings import Deadline
from ..forms import LinearProgram
from ..program import Points, Program
from ..run import Backend, Run

# HiGHS's tolerances are absolute, and probabilities are small. Scaling the objective up brings the
# gap from about 1e-6 to rounding level without touching the constraints.
_OBJECTIVE_SCALE = 1e6

_OPTIONS = {
    "output_flag": False,
    "small_matrix_value": 1e-12,
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-7,
    "ipm_iteration_limit": 300,
}


class Highs(Backend):
    name = "highs"

    def accepts(self, program: Program) -> bool:
        return program.is_linear

    def worth_trying(self, program: Program) -> bool:
        return program._size() <= 5_000_000

    def points(self, program: Program, run: Run) -> Points:
        linear = program.to_linear()
        for method in ("ipm", "simplex"):
            answer = None if run.deadline.passed else solve_linear(linear, run.deadline, method)
            if answer is not None:
                yield program.from_linear(*answer)


def solve_linear(
    linear: LinearProgram, deadline: Deadline, method: str = "ipm"
) -> tuple[Array, Array] | None:
    """Values and row multipliers, d(objective)/d(bound), or None if HiGHS found none."""
    import highspy

    highs = highspy.Highs()
    for option in {**_OPTIONS, "solver": method, "time_limit": deadline.remaining}.items():
        highs.setOptionValue(*option)
    scale = -_OBJECTIVE_SCALE if linear.maximise else _OBJECTIVE_SCALE
    matrix = linear.matrix.tocsc()
    status = highs.passModel(
        *matrix.shape[::-1],
        matrix.nnz,
        int(highspy.MatrixFormat.kColwise),
        int(highspy.ObjSense.kMinimize),
        0.0,
        *(scale * linear.cost, linear.lower, linear.upper, linear.row_lower, linear.row_upper),
        *(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data),
        np.zeros(matrix.shape[1], dtype=np.int32),
    )
    if status == highspy.HighsStatus.kError:  # numbers that span too wide a range
        return None
    _run_interruptibly(highs)
    solution = highs.getSolution()
    if not solution.value_valid:
        return None
    return np.array(solution.col_value), np.array(solution.row_dual) / scale


def _run_interruptibly(highs: Any) -> None:
    """HiGHS defers Ctrl-C until it returns, so wait here and let it run in another thread."""
    cancelled = Event()

    def poll(event: Any) -> None:
        if cancelled.is_set():
            event.interrupt()

    highs.cbSimplexInterrupt.subscribe(poll)
    highs.cbIpmInterrupt.subscribe(poll)
    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(highs.run)
        while wait([future], timeout=0.1).not_done:
            pass
        future.result()
    finally:
        cancelled.set()
        pool.shutdown(wait=False)
