"""`lecam modes`: the most correlated features of a table's rows and columns."""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.files import write_csv
from ..core.settings import DEFAULT_TOL, as_count
from ..problems.modal.modes import METHODS, Modes, modes
from .options import wants_progress
from .report import format_table, print_json
from .tables import add_table_options, load_table

DEFAULT_MODES = 5
SHOWN_ROWS = 20
_FIELDS = ("correlations", "maximal_correlation", "inertia", "residual", "converged", "method")
SUMMARY = "find the most correlated features of a table's rows and columns"
EXAMPLE = "lecam modes examples/flights_route_delay.csv -k 2 --plot biplot.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help="counts, or with --x and --y one row per observation")
    add("-k", "--n-modes", type=int, metavar="K", help=f"how many (default: up to {DEFAULT_MODES})")
    add("--method", choices=METHODS, default="auto", help="ace alternates conditional expectations")
    add("--tol", type=float, default=DEFAULT_TOL, help="the residual at which iterations stop")
    add("--time-limit", type=float, metavar="SECONDS", help="stop iterating early")
    add("--out", metavar="FILE", help="write every row's and column's features as CSV")
    add("--plot", metavar="FILE", help="draw the first two modes (.png, .svg or .pdf)")
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    table = load_table(args, args.table)
    filled = table.to_numpy() > 0
    available = int(min(filled.any(axis=0).sum(), filled.any(axis=1).sum())) - 1
    count = min(DEFAULT_MODES, available) if args.n_modes is None else as_count(args.n_modes, "-k")
    if count > available:
        raise InputError(
            f"-k is {count}, but {args.table} has only {available}: one mode fewer than its "
            "non-empty rows or columns. Ask for fewer, or leave -k out."
        )
    settings = {"tol": args.tol, "time_limit": args.time_limit, "progress": wants_progress()}
    found = modes(table, count or None, method=args.method, **settings)
    sides = {
        "x": (list(table.index), found.x_masses, found.x_features),
        "y": (list(table.columns), found.y_masses, found.y_features),
    }
    titles = [f"mode {i + 1}" for i in range(len(found.correlations))]
    if args.plot:
        from ..figures.canvas import new_figure, save_figure
        from ..figures.modes import plot_modes

        figure = new_figure(8.0, 6.0)
        plot_modes(found, figure.add_subplot())
        save_figure(figure, args.plot)
    if args.out:
        rows = (
            [side, name, float(mass), *features.tolist()]
            for side, columns in sides.items()
            for name, mass, features in zip(*columns, strict=True)
        )
        write_csv(args.out, ["variable", "value", "mass", *titles], rows)
    if args.json:
        report = {name: getattr(found, name) for name in _FIELDS}
        for side, (names, _, features) in sides.items():
            report[f"{side}_features"] = dict(zip(names, features, strict=True))
        print_json(report)
        return
    print(f"maximal correlation {found.maximal_correlation:.7f}")
    if found.maximal_correlation > 1 - 1e-12:
        print("The table falls into blocks that share no row or column.")
    if titles:
        print(f"\n{_correlations(found)}")
        print(f"\n{_features('row', titles, *sides['x'])}")
        print(f"\n{_features('column', titles, *sides['y'])}")


def _correlations(found: Modes) -> str:
    ceilings = np.cumsum(found.correlations**2) / 2
    rows = [
        [i + 1, f"{value:.7f}", f"{found.shares[i]:.1%}", f"{ceilings[i]:.6g}"]
        for i, value in enumerate(found.correlations)
    ]
    return format_table(["mode", "correlation", "of chi2", "H-score so far"], rows)


def _features(
    kind: str, titles: list[str], names: Sequence[Any], masses: Array, features: Array
) -> str:
    shown = np.sort(np.argsort(-masses, kind="stable")[:SHOWN_ROWS])
    rows = [[names[i], f"{masses[i]:.1%}", *map("{:z.4f}".format, features[i])] for i in shown]
    text = format_table([kind, "mass", *titles], rows)
    if len(shown) < len(names):
        text += f"\n(the {len(shown)} commonest of {len(names):,}; --out FILE writes them all)"
    return text
