"""The flags for budgets on a channel's input, and for constraints on a learner's actions."""

import argparse
from typing import Any

from ..core.errors import InputError
from .tables import load_matrix, load_vector


def add_budget_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("budgets (repeat both flags for several)").add_argument
    add("--cost", action="append", help="each input's cost: a file, or typed as 0,1,4")
    add("--budget", action="append", type=float, help="the most that the mean cost may be")


def load_budgets(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that `add_budget_options` collects."""
    costs, budgets = (
        [load_vector(args, one, "--cost") for one in args.cost or ()],
        args.budget or (),
    )
    if len(costs) != len(budgets):
        raise InputError(f"Give a --budget for each --cost; got {len(budgets)} for {len(costs)}.")
    return {"cost": costs, "budget": budgets} if costs else {}


def add_constraint_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("constraints on the actions").add_argument
    meaning = "keep a further expected cost, labels by actions, within a limit; may be repeated"
    add("--constraint", action="append", nargs=2, metavar=("MATRIX", "LIMIT"), help=meaning)
    add("--output-prior", help="the distribution that the actions must have: a file, or typed")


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
    given = args.output_prior
    output_prior = None if given is None else load_vector(args, given, "--output-prior")
    return {"constraints": constraints, "output_prior": output_prior}
