"""The back ends by name, and the one loop that runs them and certifies what they find."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, cast

from ..core.divergences import quiet
from ..core.errors import InputError
from ..core.settings import DEFAULT_TOL, Settings, as_choice, refuse_class
from .backends.blahut_arimoto import BlahutArimoto
from .backends.highs import Highs
from .backends.scs import Scs
from .forms import ChannelCoding, Decoding, FiniteGame, SmoothGame, SourceCoding, Transport
from .program import Master, Pair, Points, Program, Solution
from .run import Backend, Run, Start, WorkingSet


class Native(Backend):
    """lecam's own interior-point methods."""

    name = "native"

    def accepts(self, program: Program) -> bool:
        return program._structured() is not None

    def points(self, program: Program, run: Run) -> Points:
        # Each method is imported when it is needed, as Numba and SciPy are slow to load.
        match program._structured():
            case Decoding() as decoding:
                from .native.decoding import solve_decoding

                yield from solve_decoding(decoding, run)
            case SourceCoding() as source:
                from .native.information.source_coding import solve_source_coding

                yield from solve_source_coding(source, run)
            case Transport() as transport:
                from .native.information.transport import solve_transport

                yield from solve_transport(transport, run)
            case ChannelCoding() as channel:
                from .native.information.channel_coding import solve_channel_coding

                yield from solve_channel_coding(channel, run)
            case FiniteGame() as finite:
                from .native.games import solve_finite_game

                yield from solve_finite_game(finite, run)
            case SmoothGame() as smooth:
                from .native.games import solve_smooth_game

                yield from solve_smooth_game(smooth, run)


class TwoLabels(Backend):
    """The deficiency of experiments on two labels, by sorting their likelihood ratios."""

    name, is_exact = "two-labels", True

    def accepts(self, program: Program) -> bool:
        form = program._structured() if program.is_linear else None
        return isinstance(form, Decoding) and form.target.shape[1] == 2

    def points(self, program: Program, run: Run) -> Points:
        from .native.two_labels import solve_pair

        yield solve_pair(cast(Decoding, program._structured()))


BACKENDS: list[Backend] = [TwoLabels(), Native(), Highs(), Scs(), BlahutArimoto()]
"""`"auto"` goes down this list, fastest first, until the bracket is narrow."""


def solver_names() -> list[str]:
    return ["auto", *(backend.name for backend in BACKENDS)]


def as_backends(solver: Any) -> list[Backend]:
    """Read the argument `solver`."""
    if isinstance(solver, Backend):
        return [solver]
    refuse_class(solver, "solver")
    as_choice(solver, "solver", solver_names())
    return [backend for backend in BACKENDS if solver in ("auto", backend.name)]


def able(backends: Sequence[Backend], program: Program) -> Iterator[Backend]:
    """Those that take the program, whole or through its master problem."""
    for backend in backends:
        if backend.accepts(program) or (
            not backend.is_exact
            and (master := program._master()) is not None
            and any(able([backend], master.restricted()))
        ):
            yield backend


def backends_for(program: Program, solver: Any) -> tuple[Backend, Iterator[Backend]]:
    """The back end to try first, and the others. Refuses a solver that cannot take the program."""
    chosen = able(as_backends(solver), program)
    if (first := next(chosen, None)) is None:
        others = " or ".join(map(repr, able(BACKENDS, program)))
        raise InputError(f"solver {solver!r} cannot take {program!r}. Use {others}, or 'auto'.")
    return first, chosen


def refine(program: Program, settings: Settings, start: Start | None = None) -> Solution:
    """Solve in the program's own terms."""
    (first, others), run = backends_for(program, settings.solver), Run(settings, start)
    used = "exact" if settings.solver == "auto" else first.name
    # Trial points may overflow. They are only ever judged by their certificates.
    with quiet():
        if start is None:
            run.offer(program, program._guesses())
        rest = () if first.is_exact else (other for other in others if other.worth_trying(program))
        backends = chain([first], rest)
        while not (run.done or run.deadline.passed) and (backend := next(backends, None)):
            before, master = run.width, None if backend.accepts(program) else program._master()
            if master is None:
                run.offer(program, backend.points(program, run))
            else:
                run.offer(program, run.work_through(_Restricted(master, backend)))
            if backend is first or run.width < before:
                used = backend.name
        return run.finish(program, used)


class _Restricted(WorkingSet):
    """A master problem on one back end. It has no estimate of its gap but the certificate."""

    gap = 0.0

    def __init__(self, master: Master, backend: Backend) -> None:
        self.master, self.backend, self.max_rounds = master, backend, master.max_rounds

    def solve(self, aim: float, run: Run) -> bool:
        restricted, tol = self.master.restricted(), run.tol
        closely = replace(
            run.settings, solver=self.backend, tol=self.master.accuracy * tol, rtol=None
        )
        self.lifted = self.master.lift(restricted, refine(restricted, closely), tol)
        return True

    def points(self) -> Pair:
        return self.lifted

    def extend(self) -> bool:
        return self.master.extend()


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
