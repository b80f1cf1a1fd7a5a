"""The entry point: it builds the parser from the commands, and turns errors into exit codes."""

import argparse
import functools
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from ..core.errors import InputError, SolverError
from .options import check_outputs

# Each module has `register(commands)`, and imports anything slow only when it runs.
COMMANDS = (
    "features",
    "apply",
    "compare",
    "bound",
    "curve",
    "capacity",
    "modes",
    "hscore",
    "figures",
)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"lecam {version('lecam')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lecam",
        description="Certified feature maps, rate-distortion bounds and feature scores.",
        epilog="'lecam COMMAND --help' shows a command's options and an example.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        importlib.import_module(f"{__package__}.{name}").register(commands)
    return parser


@functools.cache  # a file that is read several times warns once
def _say(message: str) -> None:
    print(f"lecam: warning: {message}", file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say(str(message))


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, or 1 if a solver failed, 2 for bad input, 130 after Ctrl-C."""
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    _say.cache_clear()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            check_outputs(args)
            args.run(args)
        sys.stdout.flush()
    except (InputError, SolverError) as error:
        print(f"lecam: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("lecam: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does; keep the flush at exit from failing as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
