"""What `bound`, `curve` and `capacity` share: a source, its f, limits, and a curve's report."""

import argparse
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ..core.display.sheet import format_table
from ..core.divergences import NAMED, Alpha
from ..core.errors import InputError
from ..core.files import write_csv
from ..core.losses import NAMED as LOSSES
from .options import add_bits, add_outputs, add_solver_options
from .report import Report, round_outward
from .tables import add_table_options, load_channel, load_loss, load_matrix, load_vector


def add_source_options(parser: argparse.ArgumentParser, default_f: str) -> None:
    """Add the source's flags, with those of the solver and of files."""
    add, losses, divergences = parser.add_argument, ", ".join(LOSSES), ", ".join(NAMED)
    add("--loss", required=True, help=f"{losses}, or labels by actions: a file, or as '0,1;4,0'")
    add("--prior", help="the labels' distribution: a file, or typed as 0.3,0.7 (default: uniform)")
    several = f"repeat it for several (default: {default_f})"
    add("--f", action="append", metavar="NAME", help=f"{divergences} or alpha=B; {several}")
    add_bits(parser)
    add_solver_options(parser, tol=None)
    add_table_options(parser, observations=False)


def load_source(args: argparse.Namespace, n_labels: int | None = None) -> tuple[Any, Any]:
    """The prior and the loss."""
    loss = load_loss(args, args.loss)
    if args.prior is not None:
        return load_vector(args, args.prior, "--prior"), loss
    if n_labels is None and isinstance(loss, str):
        raise InputError(f"The loss {loss!r} does not say how many labels there are. Give --prior.")
    return [1] * (n_labels or len(loss)), loss


def read_f(names: list[str], extra: tuple[str, ...] = ()) -> list[Any]:
    """The divergences that `--f` names. Those in `extra` stay as names."""
    chosen: list[Any] = []
    for name in dict.fromkeys(part.strip().lower() for text in names for part in text.split(",")):
        power = re.fullmatch(r"alpha[=:(]([-+]?(?:\d+\.?\d*|\.\d+))\)?", name)
        if not (power or name in NAMED or name in extra):
            choices = ", ".join([*NAMED, *extra])
            raise InputError(f"--f must be one of {choices}, or such as alpha=0.3; got {name!r}.")
        chosen.append(Alpha(float(power[1])) if power else NAMED.get(name, name))
    return chosen


def add_budget_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("budgets (repeat both flags for several)").add_argument
    add("--cost", action="append", help="each input's cost: a file, or typed as 0,1,4")
    add("--budget", action="append", type=float, help="the most that the mean cost may be")


def load_budgets(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that `add_budget_options` collects."""
    costs = [load_vector(args, one, "--cost") for one in args.cost or ()]
    budgets = args.budget or ()
    if len(costs) != len(budgets):
        raise InputError(f"Give a --budget for each --cost; got {len(budgets)} for {len(costs)}.")
    return {"cost": costs, "budget": budgets} if costs else {}


def add_constraint_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("constraints on the actions").add_argument
    meaning = "keep a further expected cost, labels by actions, within a limit; may be repeated"
    add("--constraint", action="append", nargs=2, metavar=("MATRIX", "LIMIT"), help=meaning)
    add("--output-prior", help="the distribution that the actions must have: a file, or typed")
    add = parser.add_argument_group("side information (for mutual information)").add_argument
    meaning = "what the learner knows already, labels by its values: a file, or typed"
    add("--side-information", metavar="CHANNEL", help=meaning)
    meaning = "who sees it (default: decoder)"
    add("--known-to", choices=("decoder", "both"), help=meaning)


def load_constraints(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that `add_constraint_options` collects."""
    constraints = []
    for matrix, limit in args.constraint or ():
        try:
            level = float(limit)
        except ValueError:
            raise InputError(
                f"--constraint takes a matrix, then a number; got {limit!r}."
            ) from None
        constraints.append((load_matrix(args, matrix, "--constraint"), level))
    output_prior = load_vector(args, args.output_prior, "--output-prior")
    limits = {"constraints": constraints, "output_prior": output_prior}
    if args.side_information is None:
        if args.known_to is not None:
            raise InputError("--known-to says who sees the --side-information. Give that too.")
        return limits
    side = load_channel(args, args.side_information, "--side-information")
    return limits | {"side_information": side, "known_to": args.known_to or "decoder"}


def add_curve_options(parser: argparse._ActionsContainer, drawn: str) -> None:
    parser.add_argument("-n", "--points", type=int, default=50, help="how many (default: 50)")
    add_outputs(parser, "the points", drawn)


def curve_report(
    args: argparse.Namespace,
    header: tuple[str, ...],
    rows: list[tuple[Any, ...]],
    fields: dict[str, Any],
    draw: Callable[[Any], Any],
) -> Report:
    """Each row ends with a point's place, its value, the two ends of its bracket and its unit."""
    cells = [
        (*names, f"{at:.9g}", f"{value:.6g}", *round_outward(lower, upper), unit or "")
        for *names, at, value, lower, upper, unit in rows
    ]
    text = f"Wrote {len(rows)} points to {args.out}." if args.out else format_table(header, cells)
    return Report(fields, text, partial(write_csv, header=header, rows=rows), draw)
