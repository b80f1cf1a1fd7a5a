"""`lecam features`: group a table's rows, or assess a grouping that the user already has."""

import argparse
import os
from contextlib import suppress
from functools import partial
from typing import Any

from ...core.display.names import information_unit
from ...core.errors import InputError
from ...core.losses import NAMED
from ..options import add_bits, add_solver_options
from ..report import Report
from ..tables import add_table_options

_NUMERIC = ("squared", "poisson", "gamma")
SUMMARY = "merge categories into a few groups and certify the cost, or rank a file's columns"
EXAMPLE = """
lecam features examples/flights_route_delay.csv -k 4 --out map.json
lecam features visits.csv --y outcome --out groups.sql --plot ranking.png
lecam features visits.csv --x shop --y outcome --loss log --choose-k
lecam features examples/flights_route_delay.csv --evaluate map.json --loss zero-one
lecam features loans.csv --x age --y default --monotone auto --min-share 0.05 --special -9
lecam features policies.csv --x zone --y frequency --weight exposure --loss poisson"""

_CONSTRAINTS = ("min_share", "monotone", "special")
_FOR_CLASSES = (
    *("soft", "method", "floor", "prove", "path"),
    *("noise_floor", "estimate", "score", "evaluate"),
)
_FOR_ONE_COLUMN = (*_FOR_CLASSES, "ordered")
_LEARNING = (
    *("k", "soft", "ordered", "method", "floor", "path", "smoothing", "noise_floor", "held_out"),
    *("choose_k", "score", "folds", "out", "estimate", "prove", "max_bins", *_CONSTRAINTS),
)
_CLASHES = (
    ("soft", "ordered", "runs of adjacent rows are hard groups"),
    ("soft", "held_out", "held-out risk is for hard groups"),
    ("soft", "choose_k", "held-out risk is for hard groups"),
    ("floor", "smoothing", "the floor would be that of the smoothed table"),
    ("prove", "smoothing", "the proof would be about the smoothed table"),
    ("method", "held_out", "the folds use the default search"),
    ("method", "choose_k", "the folds use the default search"),
    *(("soft", name, "constraints are for hard groups") for name in _CONSTRAINTS),
    *(("method", name, "constraints need the default search") for name in _CONSTRAINTS),
    *(("path", name, "the path takes no constraints") for name in _CONSTRAINTS),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    table = "counts or probabilities with a row per category and a column per label"
    formats = "CSV, TSV, Excel, Parquet or .npy"
    parser.add_argument("table", metavar="TABLE", help=f"{table}, or observations; {formats}")
    parser.set_defaults(out_suffixes=(".json", ".csv", ".sql"))
    add_bits(parser)
    from_zero = partial(_count, least=0)
    add = parser.add_argument_group("the map").add_argument
    most = "the most groups (default: 8; with --y and no --x, held-out risk chooses)"
    add("-k", "--groups", dest="k", type=_count, help=most)
    costs = "a file of costs [label, action], or costs typed as in '0,1;4,0'"
    losses = f"{', '.join(NAMED)}, for a numeric label {', '.join(_NUMERIC)}, {costs}"
    add("--loss", help=f"minimise this loss's gap, not the deficiency: {losses}")
    add("--soft", action="store_true", help="let a row be shared among groups")
    runs = "whether groups are runs of adjacent rows (default: for numbers and times, unless codes)"
    add("--ordered", action=argparse.BooleanOptionalAction, help=runs)
    bins = "cuts fall between at most this many bins (default: 256)"
    add("--max-bins", type=partial(_count, least=2), metavar="N", help=bins)
    meaning = "a weight is that of one observation, or their number (default: rows, unless a table)"
    add("--weighting", choices=("auto", "rows", "counts"), default="auto", help=meaning)
    add("--method", choices=("auto", "alternating"), help="alternating is the paper's pair of LPs")
    shrink = "shrink rare categories: auto, none or pseudo-counts (default: auto, for a sample)"
    add("--smoothing", type=_smoothing, nargs="?", const="auto", metavar="STRENGTH", help=shrink)
    add("--evaluate", metavar="MAP", help="assess this grouping (.json or .csv); learn nothing")
    add = parser.add_argument_group("constraints").add_argument
    share = "the least share of the observations in a group, such as 0.05"
    add("--min-share", type=_share, default=0.0, metavar="FRACTION", help=share)
    trend = "the trend over intervals in the rate of the second of two labels, or in the mean"
    add("--monotone", choices=("increasing", "decreasing", "auto"), help=trend)
    codes = "codes that stand outside the order of intervals, such as -9 -8"
    add("--special", action="extend", nargs="+", metavar="CODE", help=codes)
    add = parser.add_argument_group("checks").add_argument
    add("--floor", action="store_true", help="also bound what any map with k groups can reach")
    add("--prove", action="store_true", help="with --loss, prove how little any k groups can lose")
    add("--path", action="store_true", help="also give the deficiency for 1 to k groups")
    noise = "the deficiency with shuffled labels (default: one shuffle if that is quick; 0: none)"
    add("--noise-floor", type=from_zero, nargs="?", const=3, metavar="SHUFFLES", help=noise)
    draws = "estimate the deficiency in the population (default: if that is quick; 0: do not)"
    add("--estimate", type=from_zero, nargs="?", const=20, metavar="DRAWS", help=draws)
    add("--held-out", action="store_true", help="the cross-validated risk of the groups")
    add("--choose-k", action="store_true", help="choose k by held-out risk, up to -k or 16")
    add("--score", metavar="LOSS", help="the loss paid on held-out data (default: --loss, or log)")
    add("--folds", type=partial(_count, least=2), metavar="N", help="(default: 5)")
    add = parser.add_argument_group("output and effort").add_argument
    add("--out", metavar="FILE", help="store the map: .json, .csv for a lookup table, or .sql")
    add("--dialect", help="the database for a .sql map: duckdb, sqlite, postgres or mysql")
    add("--plot", metavar="FILE", help="draw the results: .png, .svg or .pdf")
    add("--seed", type=from_zero, default=0, help="(default: 0)")
    add("--jobs", type=int, metavar="N", help="workers; -1 for all cores (default: 1)")
    add_solver_options(parser)
    add_table_options(parser)


def _count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least {least}: {text!r}")
    return int(text)


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text.removesuffix("%")) / (100 if "%" in text else 1)) <= 1:
            return share
    raise argparse.ArgumentTypeError(f"must be a fraction, such as 0.05 or 5%: {text!r}")


def _smoothing(text: str) -> str | float:
    if text in ("auto", "none"):
        return 0.0 if text == "none" else text
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be auto, none or a number: {text!r}") from None


def _flag(name: str) -> str:
    return "-k" if name == "k" else f"--{name.replace('_', '-')}"


def _is_ranking(args: argparse.Namespace) -> bool:
    return args.y is not None and args.x is None


def _check_flags(args: argparse.Namespace) -> None:
    """Refuse what cannot be done before any slow work starts."""
    if args.method == "auto":
        args.method = None
    named = (args.loss or "").lower()
    args.family = named if named in _NUMERIC and not os.path.isfile(args.loss) else None
    for name in _LEARNING if args.evaluate else ():
        if getattr(args, name):
            raise InputError(f"--evaluate assesses a given map, so it takes no {_flag(name)}.")
    for name in _FOR_ONE_COLUMN if _is_ranking(args) else ():
        if getattr(args, name):
            raise InputError(f"{_flag(name)} is for one column. Name it with --x.")
    for one, other, reason in _CLASHES:
        if getattr(args, one) and getattr(args, other):
            raise InputError(f"Give {_flag(one)} or {_flag(other)}, not both: {reason}.")
    for name in _FOR_CLASSES if args.family else ():
        if getattr(args, name):
            raise InputError(f"{_flag(name)} is for labels that are classes, not --loss {named}.")
    if _is_ranking(args):
        args.loss, args.choose_k = args.loss or "log", args.choose_k or args.k is None
    if args.loss is None and (args.min_share or args.monotone):
        args.loss = "log"  # the search for least deficiency takes no constraints
    if args.prove and args.loss is None:
        raise InputError(
            "--prove needs a loss, such as --loss log. For the deficiency, give --floor."
        )
    if _is_ranking(args) and (args.out or "").lower().endswith(".csv"):
        raise InputError("A .csv map holds one column. Name it with --x, or write .json or .sql.")
    if args.dialect is not None:
        from ...formats.dialects import dialect_name

        if not (args.out or "").lower().endswith(".sql"):
            raise InputError("--dialect is for a query. Give --out with a name that ends in .sql.")
        dialect_name(args.dialect)
    if (args.score or args.folds) and not args.choose_k:
        args.held_out = True
        if args.soft or args.method:
            raise InputError("Held-out risk is for hard groups from the default search.")


def run(args: argparse.Namespace) -> Report:
    _check_flags(args)
    from ...formats.storage import save_grouping
    from . import assessment, means, ranking, ranking_report, report, study

    unit, _ = information_unit(args.bits)
    if args.evaluate:
        return assessment.evaluate(args, unit)
    found: Any
    wording: Any
    if _is_ranking(args):
        found, wording = ranking.rank(args), ranking_report
    elif args.family:
        found, wording = means.study_means(args), means
    else:
        found, wording = study.study(args), report
    fitted = found.grouper if _is_ranking(args) else found.grouping
    return Report(
        fields=wording.as_fields(found, unit) if args.json else {},  # either can be long to make
        text="" if args.json else wording.as_text(found, unit),
        save=partial(save_grouping, fitted, dialect=args.dialect),
        draw=partial(_draw, found),
    )


def _draw(found: Any, figure: Any) -> None:
    from .drawing import draw

    draw(found, figure)
