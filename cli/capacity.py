"""`lecam capacity`: the most information that a channel can carry."""

import argparse

import numpy as np

from ..core.divergences import MUTUAL
from ..problems.information.capacity import capacity
from .options import add_bits, add_solver_options, solver_settings
from .report import bracket_fields, format_table, print_json, rounded
from .tables import add_table_options, load_matrix, unit_of

MOST_INPUTS = 40
SUMMARY = "find a channel's capacity and the input that attains it"
EXAMPLE = "lecam capacity '1,0;0.25,0.75' --bits"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("channel", metavar="CHANNEL", help="inputs by outputs: a file, or typed")
    add_bits(parser)
    add_solver_options(parser)
    add_table_options(parser, observations=False)


def run(args: argparse.Namespace) -> None:
    result = capacity(load_matrix(args, args.channel, "CHANNEL"), **solver_settings(args))
    unit, name = unit_of(MUTUAL, args)
    prior = result.input_prior
    inputs = result.x_labels or range(len(prior))
    if args.json:
        fields = {"capacity": bracket_fields(result, unit), "unit": name}
        print_json({**fields, "input_prior": dict(zip(inputs, prior, strict=True))})
        return
    value, bracket = rounded(result, unit, 7)
    print(f"Capacity: {value} {name}, {bracket} (solver: {result.solver})\n")
    shown = np.sort(np.argsort(-prior, kind="stable")[:MOST_INPUTS])
    print(format_table(["input", "probability"], [(inputs[x], f"{prior[x]:.6f}") for x in shown]))
    if len(shown) < len(prior):
        print(f"These are the {MOST_INPUTS} likeliest of {len(prior)} inputs; --json has them all.")
