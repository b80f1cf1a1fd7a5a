"""`lecam capacity`: the most information that a channel can carry, within any budgets."""

import argparse
from typing import Any

from .. import figures
from ..core.display.names import information_unit
from ..core.errors import InputError
from ..formats.sparse import SPARSE_SUFFIXES, read_sparse
from ..problems.information.capacity import capacity, capacity_curve
from .information import add_budget_options, add_curve_options, curve_report, load_budgets
from .options import add_bits, add_solver_options, solver_settings
from .report import Report, bracket_fields, likeliest_table, rounded
from .tables import add_table_options, load_matrix, load_vector

CURVE_HEADER = ("budget", "capacity", "lower", "upper", "unit")
SUMMARY = "find a channel's capacity and the input that attains it"
EXAMPLE = """
lecam capacity '1,0;0.25,0.75' --bits
lecam capacity '1,0;0.25,0.75' --cost 0,1 --budget 0.2
lecam capacity '1,0;0.25,0.75' --cost 0,1 --plot capacity.png"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "inputs by outputs: a file, or typed; a .npz or .mtx file stays sparse"
    parser.add_argument("channel", metavar="CHANNEL", help=meaning)
    add_bits(parser)
    add_budget_options(parser)
    curve = parser.add_argument_group("the curve, for one --cost with no --budget")
    add_curve_options(curve, "the curve")
    add_solver_options(parser)
    add_table_options(parser, observations=False)


def run(args: argparse.Namespace) -> Report:
    is_sparse = args.channel.lower().endswith(SPARSE_SUFFIXES)
    channel = read_sparse(args.channel) if is_sparse else load_matrix(args, args.channel, "CHANNEL")
    if len(args.cost or ()) == 1 and args.budget is None:
        return _trace(args, channel)
    if args.out or args.plot:
        raise InputError("--out and --plot are for the curve. Give one --cost, and no --budget.")
    result = capacity(channel, **load_budgets(args), **solver_settings(args))
    unit, name = information_unit(args.bits)
    prior, multipliers = result.input_prior, result.multipliers / unit
    inputs = result.x_labels or range(len(prior))
    fields = {"capacity": bracket_fields(result, unit), "unit": name, "multipliers": multipliers}
    by_input = {"input_prior": dict(zip(inputs, prior, strict=True))}
    value, bracket = rounded(result, unit, 7)
    text = f"Capacity: {value} {name}, {bracket} (solver: {result.solver})\n"
    for budget, slope in zip(args.budget or (), multipliers, strict=True):
        text += f"At the budget of {budget:g}, it rises by {slope:.4f} {name} per unit of cost.\n"
    table = likeliest_table("input", inputs, prior, "probability")
    return Report(fields | by_input, text + "\n" + table)


def _trace(args: argparse.Namespace, channel: Any) -> Report:
    cost = load_vector(args, args.cost[0], "--cost")
    curve = capacity_curve(
        channel, cost, n_points=args.points, **solver_settings(args, progress=True)
    )
    unit, name = information_unit(args.bits)
    ends = {key: (getattr(curve, key) / unit).tolist() for key in ("capacities", "lower", "upper")}
    rows = [(*point, name) for point in zip(curve.budgets.tolist(), *ends.values(), strict=True)]
    fields = {"budgets": curve.budgets, **ends, "unit": name, "converged": curve.converged}

    def draw(figure: Any) -> None:
        figures.plot_capacity_curve(curve, figure.gca(), bits=args.bits)

    return curve_report(args, CURVE_HEADER, rows, fields, draw)
