"""`lecam modes`: the most correlated features of a table's rows and columns."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import figures
from ..core.arrays import Array
from ..core.display.sheet import format_table, heaviest
from ..core.errors import InputError
from ..core.files import write_csv
from ..core.settings import DEFAULT_TOL, as_count
from ..problems.modal.modes import METHODS, Modes, modes
from .options import add_outputs, wants_progress
from .report import Report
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
    add_outputs(parser, "every row's and column's features", "the first two modes")
    add_table_options(parser)


def run(args: argparse.Namespace) -> Report:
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
    fields = {name: getattr(found, name) for name in _FIELDS}
    for side, (names, _, features) in sides.items():
        fields[f"{side}_features"] = dict(zip(names, features, strict=True))
    parts = [f"maximal correlation {found.maximal_correlation:.7f}"]
    if found.maximal_correlation > 1 - 1e-12:
        parts[0] += "\nThe table falls into blocks that share no row or column."
    if titles:
        parts.append(_correlations(found))
        parts += _features("row", titles, *sides["x"]), _features("column", titles, *sides["y"])
    rows = (
        [side, name, float(mass), *features.tolist()]
        for side, columns in sides.items()
        for name, mass, features in zip(*columns, strict=True)
    )
    save = partial(write_csv, header=["variable", "value", "mass", *titles], rows=rows)
    return Report(fields, "\n\n".join(parts), save, partial(_draw, found))


def _draw(found: Modes, figure: Any) -> None:
    figure.set_size_inches(8.0, 6.0)
    figures.plot_modes(found, figure.gca())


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
    shown = heaviest(masses, SHOWN_ROWS)
    rows = [[names[i], f"{masses[i]:.1%}", *map("{:z.4f}".format, features[i])] for i in shown]
    text = format_table([kind, "mass", *titles], rows)
    if len(shown) < len(names):
        text += f"\n(the {len(shown)} commonest of {len(names):,}; --out FILE writes them all)"
    return text
