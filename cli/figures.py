"""`lecam figures`: the figures of both papers."""

import argparse

from .. import figures
from .options import wants_progress
from .report import Report

SUMMARY = "compute the papers' figures, with their numbers as CSV"
EXAMPLE = "lecam figures --out paper-figures --format pdf"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="FOLDER", help="where to write them")
    parser.add_argument(
        "--format", choices=("png", "pdf", "svg"), default="png", help="(default: png)"
    )
    parser.set_defaults(out_suffixes=None)


def run(args: argparse.Namespace) -> Report:
    paths = figures.write_paper_figures(args.out, progress=wants_progress(), format=args.format)
    return Report({"files": list(map(str, paths))}, "\n".join(map(str, paths)))
