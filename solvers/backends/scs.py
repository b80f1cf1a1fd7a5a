"""The SCS back end, for conic programs.

SCS prints whatever it is told, and while it sets up heeds neither its time limit nor Ctrl-C. So it
runs in a worker process, which is silenced and can be killed.
"""

import atexit
import io
import multiprocessing
import os
import sys
from collections import defaultdict
from multiprocessing.util import Finalize
from typing import Any

import numpy as np

from ...core.errors import SolverError
from ..program import Points, Program
from ..run import Backend, Run

_STRETCHES = (500, 1000, 2000, 4000, 8000, 16000, 32000)  # iterations between certificates
_SOLVED, _INTERRUPTED = 1, -5
_GRACE = 2.0  # seconds for a worker to start and to answer
_IDLE_SECONDS = 60
_BEFORE_QUEUES_CLOSE = 20  # multiprocessing closes them at priority 10

_idle_workers: defaultdict[int, list[Any]] = defaultdict(list)
"""By process id, as a forked process lacks the threads that talk to its parent's workers."""

atexit.register(_idle_workers.clear)  # while loky can still hear of it


class Scs(Backend):
    name = "scs"

    def accepts(self, program: Program) -> bool:
        return program._is_conic

    def worth_trying(self, program: Program) -> bool:
        return program._size() <= 50_000

    def points(self, program: Program, run: Run) -> Points:
        """Solve in ever longer stretches. SCS's own tolerance bounds residuals and not the error,
        so it is set far below `tol`, and the certificate decides when to stop.
        """
        import cvxpy as cp
        from cvxpy.reductions.solvers.conic_solvers.scs_conif import dims_to_solver_dict

        conic = program._checked_conic()
        data, chain, inverse = conic.problem.get_problem_data(cp.SCS)
        matrices, cones = {name: data[name] for name in "Abc"}, dims_to_solver_dict(data["dims"])
        eps = min(max(1e-3 * run.tol, 1e-13), 1e-11 if program.is_linear else 1.0)
        options: dict[str, Any] = {"eps_abs": eps, "eps_rel": eps, "scale": 0.1, "verbose": False}
        start: dict[str, Any] = {}
        for iterations in _STRETCHES:
            seconds = min(max(run.deadline.remaining, 1e-3), 1e6)  # a limit of 0 would mean none
            options |= {"max_iters": iterations, "time_limit_secs": seconds}
            answer = _in_worker((matrices, cones, options, start), seconds + _GRACE)
            if answer is None:
                return
            status = answer["info"]["status_val"]
            if status == _INTERRUPTED:
                raise KeyboardInterrupt
            start, options["scale"] = {v: answer[v] for v in "xys"}, answer["info"]["scale"]
            if not all(np.isfinite(vector).all() for vector in start.values()):
                return
            answer["info"]["status_val"] = _SOLVED  # so that cvxpy hands over even a rough point
            conic.problem.unpack(chain.invert(answer, inverse))
            yield conic.read()
            if status == _SOLVED:
                return


def _solve(matrices: Any, cones: Any, options: dict[str, Any], start: dict[str, Any]) -> Any:
    import scs

    return scs.SCS(matrices, cones, **options).solve(warm_start=bool(start), **start)


def _silence() -> None:
    sys.stdout = io.StringIO()


def _dismiss(workers: list[Any]) -> None:
    while workers:
        workers.pop().shutdown()


def _in_worker(job: tuple[Any, ...], seconds: float) -> Any:
    """SCS's answer, or None if it gave none in time."""
    if multiprocessing.current_process().daemon:  # already a worker, which may have no children
        return _solve(*job)
    from joblib.externals import loky

    idle = _idle_workers[os.getpid()]
    try:
        worker = idle.pop()
    except IndexError:
        worker = loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_silence)
        # A child of multiprocessing skips atexit, and would wait for its idle workers to time out.
        Finalize(None, _dismiss, (idle,), exitpriority=_BEFORE_QUEUES_CLOSE)
    answer = None
    try:
        answer = worker.submit(_solve, *job).result(seconds)
    except TimeoutError:
        pass
    except loky.BrokenProcessPool:
        raise SolverError("SCS's process died, perhaps of memory. Try another solver.") from None
    finally:
        if answer is None:
            worker.shutdown(kill_workers=True)
        else:
            idle.append(worker)
    return answer
