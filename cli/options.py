"""The options that several commands share."""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import check_writable
from ..core.settings import DEFAULT_TOL, Deadline
from ..solvers.solving import solver_names


def check_outputs(args: argparse.Namespace) -> None:
    """Refuse an `--out` or `--plot` that cannot be written, before any work starts.

    A command sets `out_suffixes` to the formats that it writes, or to None if `--out` is a folder.
    """
    out = args.out if args.out_suffixes else None
    if out is not None and Path(out).suffix.lower() not in args.out_suffixes:
        raise InputError(f"Cannot write {out}. End its name with {' or '.join(args.out_suffixes)}.")
    if args.plot is not None:
        from ..figures.canvas import plot_format

        plot_format(args.plot)
    others = (value for name, value in vars(args).items() if name not in ("out", "plot"))
    inputs = list(filter(os.path.isfile, _texts(list(others))))
    for path in filter(None, (out, args.plot)):
        check_writable(path)
        if os.path.exists(path) and any(map(Path(path).samefile, inputs)):
            raise InputError(f"Cannot write {path}: it is one of the inputs. Give another name.")


def _texts(value: Any) -> list[str]:
    """The strings in an argument's value, which repeating a flag makes a list."""
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def add_solver_options(parser: argparse.ArgumentParser, tol: float | None = DEFAULT_TOL) -> None:
    add = parser.add_argument_group("solver").add_argument
    add("--solver", default="auto", help=f"{', '.join(solver_names())} (default: auto)")
    add("--tol", type=float, default=tol, help="width of the bracket to aim for")
    add("--time-limit", type=float, metavar="SECONDS", help="stop early; the bracket still holds")


def solver_settings(args: argparse.Namespace, progress: bool = False) -> dict[str, Any]:
    """The keywords that `add_solver_options` collects, and `progress` for a function with a bar."""
    settings = {"solver": args.solver, "tol": args.tol, "time_limit": args.time_limit}
    return settings | {"progress": wants_progress()} if progress else settings


def settings_in_turn(args: argparse.Namespace, count: int) -> Iterator[dict[str, Any]]:
    """The settings for each of several solves, which share `--time-limit`."""
    deadline = Deadline(args.time_limit)
    for left in range(count, 0, -1):
        yield {**solver_settings(args), "time_limit": deadline.share(1 / left).remaining}


def add_outputs(parser: argparse._ActionsContainer, written: str, drawn: str | None = None) -> None:
    parser.add_argument("--out", metavar="FILE", help=f"write {written} as CSV")
    if drawn:
        parser.add_argument("--plot", metavar="FILE", help=f"draw {drawn} (.png, .svg or .pdf)")


def add_bits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bits", action="store_true", help="information in bits, not nats")


def wants_progress() -> bool:
    """Progress bars are for a person at a terminal."""
    return sys.stderr.isatty()
