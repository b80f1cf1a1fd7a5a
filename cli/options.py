"""The options that several commands share."""

import argparse
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..core.settings import DEFAULT_TOL, Deadline


def add_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], None], summary: str, example: str
) -> argparse.ArgumentParser:
    """Add a command with its example and `--json`."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog="example:\n" + "\n".join(f"  {line}" for line in example.splitlines()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--json", action="store_true", help="print JSON for scripts")
    parser.set_defaults(run=run)
    return parser


def add_solver_options(parser: argparse.ArgumentParser, tol: float | None = DEFAULT_TOL) -> None:
    group = parser.add_argument_group("solver")
    group.add_argument(
        "--solver", default="auto", help="auto (default), native, highs, scs or blahut-arimoto"
    )
    group.add_argument("--tol", type=float, default=tol, help="width of the bracket to aim for")
    group.add_argument(
        "--time-limit", type=float, metavar="SECONDS", help="stop early; the bracket still holds"
    )


def solver_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that `add_solver_options` collects."""
    return {"solver": args.solver, "tol": args.tol, "time_limit": args.time_limit}


def settings_in_turn(args: argparse.Namespace, count: int) -> Iterator[dict[str, Any]]:
    """The settings for each of several solves, which share `--time-limit`."""
    deadline = Deadline(args.time_limit)
    for left in range(count, 0, -1):
        yield {**solver_settings(args), "time_limit": deadline.share(1 / left).remaining}


def add_bits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bits", action="store_true", help="information in bits, not nats")


def wants_progress() -> bool:
    """Progress bars are for a person at a terminal."""
    return sys.stderr.isatty()
