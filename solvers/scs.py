"""The SCS back end, for conic programs."""

import io
import pickle
import subprocess
import sys
import warnings
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.divergences import Alpha, JensenShannon, PiecewiseLinear, Triangular
from ..core.errors import SolverError
from .program import Points, Program, Run
from .rate_program import RateProgram

if TYPE_CHECKING:
    from .conic import Conic

_ITERATIONS = (500, 1000, 2000, 4000, 8000, 16000, 32000)
_SOLVED, _INTERRUPTED = 1, -5
_MOST_NONZEROS_IN_PROCESS = 100_000

_WORKER = """
import pickle, sys, scs
matrices, cones, settings, start = pickle.load(sys.stdin.buffer)
out, sys.stdout = sys.stdout.buffer, sys.stderr
pickle.dump(scs.SCS(matrices, cones, **settings).solve(warm_start=bool(start), **start), out)
"""


def accepts(program: Program) -> bool:
    if isinstance(program, RateProgram):
        return isinstance(program.f, Alpha | JensenShannon | Triangular | PiecewiseLinear)
    return True


def worth_trying(program: Program) -> bool:
    return program._size() <= 50_000


def points(program: Program, run: Run) -> Points:
    from .conic import from_linear, state

    if program._is_linear() and not isinstance(program, RateProgram):
        for relaxation in program._relaxations():
            yield from _solve(from_linear(relaxation), run)
    else:
        yield from _solve(state(program), run)


def _solve(conic: "Conic", run: Run) -> Points:
    """Solve in ever longer stretches. SCS's own tolerance bounds residuals and not the error, so
    it is set far below `tol`, and the certificate decides when to stop.
    """
    import cvxpy as cp
    from cvxpy.reductions.solvers.conic_solvers.scs_conif import dims_to_solver_dict

    data, chain, inverse = conic.problem.get_problem_data(cp.SCS)
    matrices, cones = {name: data[name] for name in "Abc"}, dims_to_solver_dict(data["dims"])
    eps, scale = max(1e-3 * run.tol, 1e-13), 0.1
    start: dict[str, Any] = {}
    for iterations in _ITERATIONS:
        # A limit of 0 would mean none.
        seconds = min(max(run.deadline.remaining, 1e-3), 1e9)
        settings: dict[str, Any] = {
            "eps_abs": eps,
            "eps_rel": eps,
            "max_iters": iterations,
            "scale": scale,
        }
        settings |= {"verbose": False, "time_limit_secs": seconds}
        answer = _call(matrices, cones, settings, start, seconds)
        if answer is None:
            return
        status = answer["info"]["status_val"]
        if status == _INTERRUPTED:
            raise KeyboardInterrupt
        start, scale = {name: answer[name] for name in "xys"}, answer["info"]["scale"]
        if not all(np.isfinite(vector).all() for vector in start.values()):
            return
        answer["info"]["status_val"] = _SOLVED  # so that cvxpy hands over the point, however rough
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            conic.problem.unpack_results(answer, chain, inverse)
        yield conic.read()
        if status == _SOLVED:
            return


def _call(
    matrices: dict[str, Any], cones: Any, settings: dict[str, Any], start: Any, seconds: float
) -> Any:
    """One SCS solve, or None if it gave no answer in time.

    SCS's set-up heeds neither its time limit nor Ctrl-C, so a large one goes to a process that can
    be killed.
    """
    if matrices["A"].nnz <= _MOST_NONZEROS_IN_PROCESS:
        import scs

        with redirect_stdout(io.StringIO()):  # some of SCS's warnings ignore `verbose`
            return scs.SCS(matrices, cones, **settings).solve(warm_start=bool(start), **start)
    job = pickle.dumps((matrices, cones, settings, start))
    try:
        command = [sys.executable, "-P", "-c", _WORKER]
        done = subprocess.run(
            command, input=job, capture_output=True, timeout=min(seconds + 1, 1e6)
        )
    except subprocess.TimeoutExpired:
        return None
    if done.returncode:
        raise SolverError(f"SCS failed with code {done.returncode}. Try another solver.")
    return pickle.loads(done.stdout)
