"""`lecam curve`: rate-distortion curves, as a table, a CSV file and a plot."""

import argparse
from typing import Any

from .. import figures
from ..core.display.names import information_unit
from ..problems.information.curve import rate_distortion_curve
from . import information
from .options import settings_in_turn, solver_settings, wants_progress
from .report import Report

HEADER = ("f", "distortion", "rate", "lower", "upper", "unit")
SUMMARY = "trace the least information that each expected loss requires"
EXAMPLE = "lecam curve --loss '0,1;4,0' --f mutual --f hellinger --out curve.csv --plot curve.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    information.add_source_options(parser, "mutual")
    information.add_curve_options(parser, "the curves")
    information.add_constraint_options(parser)


def run(args: argparse.Namespace) -> Report:
    prior, loss = information.load_source(args)
    divergences = information.read_f(args.f or ["mutual"])
    curves, fields, rows, limits = [], {}, [], information.load_constraints(args)
    for f, settings in zip(divergences, settings_in_turn(args, len(divergences)), strict=True):
        settings |= limits | {"progress": wants_progress()}
        curve = rate_distortion_curve(prior, loss, f=f, n_points=args.points, **settings)
        curves.append(curve)
        unit, name = information_unit(args.bits, f.in_nats)
        rates = {key: (getattr(curve, key) / unit).tolist() for key in ("rates", "lower", "upper")}
        status = {"unit": name or None, "converged": curve.converged, "solver": curve.solver}
        fields[f.name] = {"distortions": curve.distortions.tolist(), **rates, **status}
        points = zip(curve.distortions.tolist(), *rates.values(), strict=True)
        rows += [(f.name, *point, name) for point in points]

    def draw(figure: Any) -> None:
        for curve in curves:
            figures.plot_rate_distortion_curve(curve, figure.gca(), bits=args.bits)
        if args.side_information is not None:
            alone = rate_distortion_curve(
                prior, loss, n_points=args.points, **solver_settings(args)
            )
            label = "no side information"
            figures.plot_rate_distortion_curve(alone, figure.gca(), label=label, bits=args.bits)

    return information.curve_report(args, HEADER, rows, {"curves": fields}, draw)
