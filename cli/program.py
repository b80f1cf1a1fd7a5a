"""The entry point: it builds the parser from the commands, and turns errors into exit codes."""

import argparse
import atexit
import functools
import gc
import importlib
import io
import os
import re
import sys
import textwrap
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from ..core.errors import InputError, SolverError
from .options import check_outputs
from .report import Report, as_json

# Each module has SUMMARY, EXAMPLE, `add_arguments` and `run`, and imports anything slow in `run`.
# `run` returns a `Report`.
COMMANDS = (
    *("features", "apply", "compare", "bound", "curve", "capacity", "minimax"),
    *("unique", "modes", "hscore", "verify", "figures"),
)

# argparse alone would take -1,0,1 or -1e-3 for a flag.
_NEGATIVE_VALUE = re.compile(r"-\.?\d")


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
        module = importlib.import_module(f"{__package__}.{name}")
        command = commands.add_parser(name, help=module.SUMMARY, allow_abbrev=False)
        command.description = f"{module.SUMMARY[0].upper()}{module.SUMMARY[1:]}."
        command.epilog = "example:\n" + textwrap.indent(module.EXAMPLE.strip(), "  ")
        command.formatter_class = argparse.RawDescriptionHelpFormatter
        command._negative_number_matcher = _NEGATIVE_VALUE
        command.add_argument("--json", action="store_true", help="print JSON for scripts")
        command.set_defaults(run=module.run, out=None, plot=None, out_suffixes=(".csv",))
        module.add_arguments(command)
    return parser


def _deliver(report: Report, args: argparse.Namespace) -> None:
    if args.out and report.save:
        report.save(args.out)
    if args.plot and report.draw:
        from ..figures.canvas import new_figure, save_figure

        report.draw(figure := new_figure())
        save_figure(figure, args.plot)
    if printed := as_json(report.fields) if args.json else report.text:
        print(printed)


def _spare_the_collector() -> None:
    """Libraries make many objects that last, and scanning them is a fifth of a short command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, or 1 if it failed, 2 for bad input, 130 after Ctrl-C."""
    if argv is None:  # the process is the command's own
        _spare_the_collector()
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # A file that is read several times warns once.
    say = functools.cache(lambda text: print(f"lecam: warning: {text}", file=sys.stderr))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(str(message))
            check_outputs(args)
            report: Report = args.run(args)
            _deliver(report, args)
        sys.stdout.flush()
    except (InputError, SolverError) as error:
        print(f"lecam: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except MemoryError:
        print("lecam: error: there is not enough memory. Try a smaller input.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("lecam: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does; keep the flush at exit from failing as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return report.status
