"""`lecam figures`: the figures of both papers."""

import argparse

from .options import wants_progress
from .report import print_json

SUMMARY = "compute the papers' figures, with their numbers as CSV"
EXAMPLE = "lecam figures --out paper-figures"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="FOLDER", help="where to write them")
    parser.set_defaults(out_suffixes=None)


def run(args: argparse.Namespace) -> None:
    from ..figures.papers import write_paper_figures

    paths = [str(path) for path in write_paper_figures(args.out, progress=wants_progress())]
    if args.json:
        print_json({"files": paths})
    else:
        print("\n".join(paths))
