"""The back ends, and the one loop that runs them and certifies what they find."""

import importlib
from typing import Any

from ..core.divergences import quiet
from ..core.errors import InputError
from ..core.settings import DEFAULT_TOL, Deadline, as_choice, as_tol
from .program import Program, Run, Solution, Start

# A back end is a module with `accepts(program) -> bool` and `points(program, run) -> Points`.
# "auto" goes down this list, fastest first, until the bracket is narrow. A back end that can come
# second also has `worth_trying(program) -> bool`, which is false where it would take far too long.
BACKENDS = (
    ("native", "native_deficiency"),
    ("native", "native_rate"),
    ("native", "native_capacity"),
    ("highs", "highs"),
    ("scs", "scs"),
    ("blahut-arimoto", "blahut_arimoto"),
)

SOLVERS = ("auto", *dict.fromkeys(name for name, _ in BACKENDS))


def backends_for(program: Program, solver: str) -> list[tuple[str, Any]]:
    """The back ends to try in turn. Refuses a solver that cannot take the program."""
    as_choice(solver, "solver", SOLVERS)
    modules = [(name, importlib.import_module(f"{__package__}.{file}")) for name, file in BACKENDS]
    able = [(name, module) for name, module in modules if module.accepts(program)]
    chosen = [(name, module) for name, module in able if solver in ("auto", name)]
    if not chosen:
        others = " or ".join(repr(name) for name, _ in able)
        raise InputError(f"solver {solver!r} cannot take {program!r}. Use {others}, or 'auto'.")
    return chosen


def refine(
    program: Program, solver: str, tol: float, deadline: Deadline, start: Start | None = None
) -> Solution:
    """Solve in the program's own terms."""
    backends = backends_for(program, solver)
    run = Run(program, tol, deadline, start)
    used = "exact" if solver == "auto" else solver
    # Trial points may overflow. They are only ever judged by their certificates.
    with quiet():
        for primal, dual in program._guesses() if start is None else ():
            run.offer(primal, dual)
        for rank, (name, backend) in enumerate(backends):
            if run.done or deadline.passed:
                break
            if rank and (
                program._narrow(run.lower, run.upper, tol) or not backend.worth_trying(program)
            ):
                continue
            before = run.lower, run.upper
            for primal, dual in backend.points(program, run):
                run.offer(primal, dual)
                if run.done or deadline.passed:
                    break
            if not rank or (run.lower, run.upper) != before:
                used = name
        return run.finish(used)


def solve(
    program: Program,
    *,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
) -> Solution:
    """Solve a program from `lecam.problems`, and certify the answer.

    Args:
        program: What to solve.
        solver: `"native"`, `"highs"`, `"scs"` or `"blahut-arimoto"`. `"auto"` takes the fastest
            that applies, and if that stalls, tries the next and keeps the better of each bound.
        tol: The width of bracket to aim for.
        time_limit: Seconds after which to return the bracket so far.

    >>> from lecam.problems import decoder_program
    >>> solution = solve(decoder_program([[3, 1], [1, 3]], [0, 0]), solver="highs")
    >>> solution.status, round(solution.upper, 9)
    ('optimal', 0.5)
    """
    if not isinstance(program, Program):
        raise InputError(f"program must come from a builder in lecam.problems; got {program!r}.")
    return program._export(refine(program, solver, as_tol(tol), Deadline(time_limit)))
