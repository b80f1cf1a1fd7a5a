"""`lecam apply`: add a stored map's groups to a data file."""

import argparse
import io
import sys

from ..core.errors import InputError
from .report import Report
from .tables import X_HELP, add_file_options, file_options

SUMMARY = "add the groups of a stored map to a file with one row per observation"
EXAMPLE = """
lecam features examples/flights_route_delay.csv -k 4 --out map.json
lecam apply map.json examples/flights_route_delay.csv --out grouped.csv"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("map", metavar="MAP", help="from 'lecam features --out' or save_grouping: .json or .csv")
    add("data", metavar="DATA", help="CSV, TSV, Excel or Parquet")
    add("--x", action="append", metavar="COLUMN", help=f"{X_HELP} (default: the map's own)")
    add("--name", help="the new column's name (default: group), or a whole grouper's suffix")
    add("--posteriors", action="store_true", help="also add the probability of each label")
    add("--out", metavar="FILE", help=".csv, .tsv or .parquet (default: CSV on standard output)")
    parser.set_defaults(out_suffixes=(".csv", ".tsv", ".parquet", ".pq"))
    add_file_options(parser, numbers=False)


def run(args: argparse.Namespace) -> Report:
    from ..formats.applying import apply_map
    from ..formats.storage import read_map

    if args.json and args.out is None:
        raise InputError("--json prints a summary, so the rows need a file. Give --out.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The rows are a file, whatever the locale, and have their line ends already.
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    stored, options = read_map(args.map), file_options(args)
    done = apply_map(stored, args.data, args.out, args.x, args.name, args.posteriors, options)
    if args.out is not None and not args.json:
        print(f"Wrote {done['rows']:,} rows to {args.out}.", file=sys.stderr)
    return Report(done, "")
