"""The back ends by name, and the one loop that runs them and certifies what they find."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..core.divergences import quiet
from ..core.errors import InputError
from ..core.settings import DEFAULT_TOL, Settings, as_choice, refuse_class
from .backends.blahut_arimoto import BlahutArimoto
from .backends.highs import Highs
from .backends.native import Native
from .backends.scs import Scs
from .program import Master, Points, Program, Solution
from .run import Backend, Run, Start

BACKENDS: list[Backend] = [Native(), Highs(), Scs(), BlahutArimoto()]
"""`"auto"` goes down this list, fastest first, until the bracket is narrow."""

_MAX_ROUNDS = 60


def solver_names() -> list[str]:
    return ["auto", *(backend.name for backend in BACKENDS)]


def as_backends(solver: Any) -> list[Backend]:
    """Read the argument `solver`."""
    if isinstance(solver, Backend):
        return [solver]
    refuse_class(solver, "solver")
    as_choice(solver, "solver", solver_names())
    return [backend for backend in BACKENDS if solver in ("auto", backend.name)]


def able(backends: Sequence[Backend], program: Program) -> list[Backend]:
    """Those that take the program, whole or through its master problem."""
    master = program._master()
    through = [] if master is None else able(backends, master.restricted())
    return [backend for backend in backends if backend in through or backend.accepts(program)]


def backends_for(program: Program, solver: Any) -> list[Backend]:
    """The back ends to try in turn. Refuses a solver that cannot take the program."""
    chosen = able(as_backends(solver), program)
    if not chosen:
        others = " or ".join(map(repr, able(BACKENDS, program)))
        raise InputError(f"solver {solver!r} cannot take {program!r}. Use {others}, or 'auto'.")
    return chosen


def refine(program: Program, settings: Settings, start: Start | None = None) -> Solution:
    """Solve in the program's own terms."""
    backends, run = backends_for(program, settings.solver), Run(settings, start, program._origin)
    used = "exact" if settings.solver == "auto" else backends[0].name
    # Trial points may overflow. They are only ever judged by their certificates.
    with quiet():
        if start is None:
            run.offer(program, program._guesses())
        for rank, backend in enumerate(backends):
            if run.done or run.deadline.passed:
                break
            before = run.lower, run.upper
            if rank and (program._narrow(*before, run.tol) or not backend.worth_trying(program)):
                continue
            master = None if backend.accepts(program) else program._master()
            if master is None:
                run.offer(program, backend.points(program, run))
            else:
                run.offer(program, generate_columns(master, backend, run))
            if not rank or (run.lower, run.upper) != before:
                used = backend.name
        return run.finish(program, used)


def generate_columns(master: Master, backend: Backend, run: Run) -> Points:
    """Solve a restricted program, let the whole one price the answer, and add what it lacks."""
    for _ in range(_MAX_ROUNDS):
        restricted = master.restricted()
        settings = replace(run.settings, solver=backend, tol=master.accuracy * run.tol, rtol=None)
        yield master.lift(restricted, refine(restricted, settings), run.tol)
        if not master.extend():
            return


def solve(
    program: Program,
    *,
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
) -> Solution:
    """Solve a program from `lecam.problems`, and certify the answer.

    Args:
        program: What to solve.
        solver: A back end or its name. `"auto"` takes the fastest that applies, and if that
            stalls, tries the next and keeps the better of each bound.
        tol: The width of bracket to aim for.
        time_limit: Seconds after which to return the bracket so far.

    >>> from lecam.problems import decoder_program
    >>> solution = solve(decoder_program([[3, 1], [1, 3]], [0, 0]), solver="highs")
    >>> solution.status, round(solution.upper, 9)
    ('optimal', 0.5)
    """
    if not isinstance(program, Program):
        raise InputError(f"program must come from a builder in lecam.problems; got {program!r}.")
    return program._export(refine(program, Settings.read(solver, tol, time_limit)))
