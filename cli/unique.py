"""`lecam unique`: what each of two columns tells about a third, alone and together."""

import argparse
from dataclasses import asdict

import numpy as np

from ..core.display.names import information_unit
from ..core.display.sheet import format_table
from ..core.errors import InputError
from ..core.limits import check_size
from ..problems.information.unique import unique_information
from .options import add_bits, add_solver_options, solver_settings
from .report import Report, bracket_fields, rounded
from .tables import add_file_options, file_options

SUMMARY = "split what two features tell about a label: unique, shared and synergistic"
EXAMPLE = "lecam unique patients.csv --a scan --b blood_test --y diagnosis --bits"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="one row per observation")
    add("--a", required=True, metavar="COLUMN", help="a feature, by name or by number from 1")
    add("--b", required=True, metavar="COLUMN", help="the other feature")
    add("--y", required=True, metavar="COLUMN", help="the label")
    add("--weight", metavar="COLUMN", help="how many times each row counts")
    add_bits(parser)
    add_solver_options(parser)
    add_file_options(parser)


def run(args: argparse.Namespace) -> Report:
    from ..formats.categories import split
    from ..formats.tables import read_table

    options = asdict(file_options(args))
    table = read_table(args.file, x=[args.a, args.b], y=args.y, weight=args.weight, **options)
    a_name, b_name = table.attrs["columns"]
    if a_name == b_name:
        raise InputError(f"--a and --b both name {a_name!r}. Give two different columns.")
    values = zip(*(split(pair, 2) for pair in table.index), strict=True)
    a, b = (np.unique(column, return_inverse=True)[1] for column in values)
    shape = a.max() + 1, b.max() + 1, table.shape[1]
    check_size("The table of --a by --b by --y", *shape, remedy="Merge or drop rare values.")
    joint = np.zeros(shape)
    np.add.at(joint, (a, b), table.to_numpy())
    found, (unit, name) = (
        unique_information(joint, **solver_settings(args)),
        information_unit(args.bits),
    )
    parts = {part: getattr(found, part) / unit for part in ("value", "other", "shared", "synergy")}
    titles = f"only {a_name}", f"only {b_name}", "each alone (shared)", "only both (synergy)"
    rows = [(title, f"{part:.6f}") for title, part in zip(titles, parts.values(), strict=True)]
    text = format_table(["told by", name], [*rows, ("in all", f"{sum(parts.values()):.6f}")])
    text += f"\n\nThe first part is {rounded(found, unit)}, and the others are as close."
    return Report(bracket_fields(found, unit) | parts | {"unit": name}, text)
