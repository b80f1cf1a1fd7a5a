"""`lecam curve`: rate-distortion curves, as a table, a CSV file and a plot."""

import argparse

from ..core.files import write_csv
from ..problems.information.curve import rate_distortion_curve
from .limits import add_constraint_options, load_constraints
from .options import settings_in_turn, wants_progress
from .report import format_table, print_json, round_outward
from .tables import add_source_options, load_source, read_f, unit_of

HEADER = ("f", "distortion", "rate", "lower", "upper", "unit")
SUMMARY = "trace the least information that each expected loss requires"
EXAMPLE = "lecam curve --loss '0,1;4,0' --f mutual --f hellinger --out curve.csv --plot curve.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_options(parser, "mutual")
    parser.add_argument("-n", "--points", type=int, default=50, help="how many (default: 50)")
    parser.add_argument("--out", metavar="FILE", help="write the points as CSV")
    parser.add_argument("--plot", metavar="FILE", help="draw the curves (.png, .svg or .pdf)")
    add_constraint_options(parser)


def run(args: argparse.Namespace) -> None:
    prior, loss = load_source(args)
    divergences = read_f(args.f or ["mutual"])
    curves, fields, limits = [], {}, load_constraints(args)
    for f, settings in zip(divergences, settings_in_turn(args, len(divergences)), strict=True):
        settings |= limits | {"progress": wants_progress()}
        curve = rate_distortion_curve(prior, loss, f=f, n_points=args.points, **settings)
        curves.append(curve)
        unit, name = unit_of(curve.f, args)
        rates = {key: (getattr(curve, key) / unit).tolist() for key in ("rates", "lower", "upper")}
        status = {"unit": name or None, "converged": curve.converged, "solver": curve.solver}
        fields[f.name] = {"distortions": curve.distortions.tolist(), **rates, **status}
    rows = [
        (name, *point, one["unit"])
        for name, one in fields.items()
        for point in zip(one["distortions"], one["rates"], one["lower"], one["upper"], strict=True)
    ]
    if args.plot:
        from ..figures.canvas import new_figure, save_figure
        from ..figures.rate_distortion import plot_rate_distortion_curve

        figure = new_figure()
        for curve in curves:
            plot_rate_distortion_curve(curve, figure.gca(), bits=args.bits)
        save_figure(figure, args.plot)
    if args.out:
        write_csv(args.out, HEADER, rows)
    if args.json:
        print_json({"curves": fields})
    elif args.out:
        print(f"Wrote {len(rows)} points to {args.out}.")
    else:
        cells = [
            (name, f"{at:.9g}", f"{rate:.6g}", *round_outward(lower, upper), unit or "")
            for name, at, rate, lower, upper, unit in rows
        ]
        print(format_table(HEADER, cells))
