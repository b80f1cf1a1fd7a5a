"""`lecam apply`: add a stored map's groups to a data file."""

import argparse
import io
import sys
from typing import Any

from ..core.errors import InputError, warn
from .options import add_command
from .report import print_json
from .tables import add_file_options, file_options


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "apply",
        run,
        "add the groups of a stored map to a file with one row per observation",
        "lecam features examples/flights_route_delay.csv -k 4 --out map.json\n"
        "lecam apply map.json examples/flights_route_delay.csv --out grouped.csv",
    )
    parser.add_argument("map", metavar="MAP", help="from 'lecam features --out': .json or .csv")
    parser.add_argument("data", metavar="DATA", help="CSV, TSV, Excel or Parquet")
    parser.add_argument(
        "--x",
        action="append",
        metavar="COLUMN",
        help="the categories, by name or by number from 1 (default: the map's own columns)",
    )
    parser.add_argument("--name", default="group", help="the new column's name (default: group)")
    parser.add_argument(
        "--posteriors", action="store_true", help="also add the probability of each label"
    )
    parser.add_argument(
        "--out", metavar="FILE", help=".csv, .tsv or .parquet (default: CSV on standard output)"
    )
    parser.set_defaults(out_suffixes=(".csv", ".tsv", ".parquet", ".pq"))
    add_file_options(parser, numbers=False)


def run(args: argparse.Namespace) -> None:
    from ..learn.lookup import Lookup, apply_map, read_map

    if args.json and args.out is None:
        raise InputError("--json prints a summary, so the rows need a file. Give --out.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the rows are a file, whatever the locale
    stored, options = read_map(args.map), file_options(args)
    done = apply_map(stored, args.data, args.out, args.x, args.name, args.posteriors, options)
    if done.unseen_rows:
        fate = "Their group is left empty: only a .json map has a fallback."
        if not isinstance(stored, Lookup):
            fate = f"They join the fallback group, {stored.fallback}."
        warn(
            f"{done.unseen_rows:,} of {done.rows:,} rows have a category that the map has not "
            f"seen, such as {done.unseen_categories[0]!r}. {fate}",
            UserWarning,
        )
    if args.json:
        print_json({**done._asdict(), "unseen_categories": len(done.unseen_categories)})
    elif args.out is not None:
        print(f"Wrote {done.rows:,} rows to {args.out}.", file=sys.stderr)
