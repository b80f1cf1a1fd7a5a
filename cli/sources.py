"""The prior, the loss and the choice of f, which `bound` and `curve` share."""

import argparse
import math
import re
from typing import Any

from ..core.divergences import NAMED, Alpha, Divergence
from ..core.errors import InputError
from .options import add_bits, add_solver_options
from .tables import add_table_options, load_loss, load_vector


def add_source_options(parser: argparse.ArgumentParser, default_f: str) -> None:
    parser.add_argument(
        "--loss",
        required=True,
        help="zero-one, log, brier, or labels by actions: a file, or typed as '0,1;4,0'",
    )
    parser.add_argument(
        "--prior", help="the labels' distribution: a file, or typed as 0.3,0.7 (default: uniform)"
    )
    parser.add_argument(
        "--f",
        action="append",
        metavar="NAME",
        help=f"{', '.join(NAMED)} or alpha=B; repeat it for several (default: {default_f})",
    )
    add_bits(parser)


def add_closing_options(parser: argparse.ArgumentParser) -> None:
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


def unit_of(f: Divergence, args: argparse.Namespace) -> tuple[float, str]:
    """What to divide this f's information by, and the name of the unit, if it has one."""
    if not f.in_nats:
        return 1.0, ""
    return (math.log(2), "bits") if args.bits else (1.0, "nats")
