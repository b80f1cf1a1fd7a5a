"""`lecam capacity`: the most information that a channel can carry, within any budgets."""

import argparse
from typing import Any

import numpy as np

from ..core.divergences import MUTUAL
from ..core.errors import InputError
from ..core.files import write_csv
from ..problems.information.capacity import capacity, capacity_curve
from .limits import add_budget_options, load_budgets
from .options import add_bits, add_solver_options, solver_settings, wants_progress
from .report import bracket_fields, format_table, print_json, round_outward, rounded
from .tables import add_table_options, load_matrix, load_vector, unit_of

MOST_INPUTS = 40
CURVE_HEADER = ("budget", "capacity", "lower", "upper", "unit")
SUMMARY = "find a channel's capacity and the input that attains it"
EXAMPLE = """
lecam capacity '1,0;0.25,0.75' --bits
lecam capacity '1,0;0.25,0.75' --cost 0,1 --budget 0.2
lecam capacity '1,0;0.25,0.75' --cost 0,1 --plot capacity.png"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("channel", metavar="CHANNEL", help="inputs by outputs: a file, or typed")
    add_bits(parser)
    add_budget_options(parser)
    add = parser.add_argument_group("the curve, for one --cost with no --budget").add_argument
    add("-n", "--points", type=int, default=50, help="how many (default: 50)")
    add("--out", metavar="FILE", help="write the points as CSV")
    add("--plot", metavar="FILE", help="draw the curve (.png, .svg or .pdf)")
    add_solver_options(parser)
    add_table_options(parser, observations=False)


def run(args: argparse.Namespace) -> None:
    channel = load_matrix(args, args.channel, "CHANNEL")
    if len(args.cost or ()) == 1 and args.budget is None:
        _trace(args, channel)
    elif args.out or args.plot:
        raise InputError("--out and --plot are for the curve. Give one --cost, and no --budget.")
    else:
        _solve(args, channel)


def _solve(args: argparse.Namespace, channel: Any) -> None:
    result = capacity(channel, **load_budgets(args), **solver_settings(args))
    unit, name = unit_of(MUTUAL, args)
    prior, multipliers = result.input_prior, result.multipliers / unit
    inputs = result.x_labels or range(len(prior))
    if args.json:
        fields = {
            "capacity": bracket_fields(result, unit),
            "unit": name,
            "multipliers": multipliers,
        }
        print_json({**fields, "input_prior": dict(zip(inputs, prior, strict=True))})
        return
    value, bracket = rounded(result, unit, 7)
    print(f"Capacity: {value} {name}, {bracket} (solver: {result.solver})")
    for budget, multiplier in zip(args.budget or (), multipliers, strict=True):
        print(f"At the budget of {budget:g}, it rises by {multiplier:.4f} {name} per unit of cost.")
    shown = np.sort(np.argsort(-prior, kind="stable")[:MOST_INPUTS])
    print()
    print(format_table(["input", "probability"], [(inputs[x], f"{prior[x]:.6f}") for x in shown]))
    if len(shown) < len(prior):
        print(f"These are the {MOST_INPUTS} likeliest of {len(prior)} inputs; --json has them all.")


def _trace(args: argparse.Namespace, channel: Any) -> None:
    cost, settings = load_vector(args, args.cost[0], "--cost"), solver_settings(args)
    curve = capacity_curve(
        channel, cost, n_points=args.points, progress=wants_progress(), **settings
    )
    unit, name = unit_of(MUTUAL, args)
    ends = {key: (getattr(curve, key) / unit).tolist() for key in ("capacities", "lower", "upper")}
    points = list(zip(curve.budgets.tolist(), *ends.values(), strict=True))
    if args.plot:
        from ..figures.canvas import new_figure, save_figure
        from ..figures.rate_distortion import plot_capacity_curve

        figure = new_figure()
        plot_capacity_curve(curve, figure.gca(), bits=args.bits)
        save_figure(figure, args.plot)
    if args.out:
        write_csv(args.out, CURVE_HEADER, [(*point, name) for point in points])
    if args.json:
        print_json({"budgets": curve.budgets, **ends, "unit": name, "converged": curve.converged})
    elif args.out:
        print(f"Wrote {len(points)} points to {args.out}.")
    else:
        cells = [
            (f"{budget:.9g}", f"{value:.6g}", *round_outward(lower, upper), name)
            for budget, value, lower, upper in points
        ]
        print(format_table(CURVE_HEADER, cells))
