"""The work behind `lecam features`: the map, and each check that was asked for."""

import argparse
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..core.arrays import Array
from ..core.inputs import Labelled
from ..core.settings import Deadline
from ..learn.grouping import Fit, Grouping, columns_of, fit_grouping
from ..learn.smoothing import as_counts
from ..learn.validation import (
    HeldOutRisk,
    NoiseFloor,
    can_resample,
    held_out_risk,
    noise_floor,
    observed_deficiency,
)
from ..problems.deficiency import Deficiency
from ..problems.feature_maps import FeaturePath
from ..problems.features import feature_path
from ..problems.risk import feature_gap, information
from .options import wants_progress
from .tables import load_loss

QUICK_CELLS = 100_000
"""Tables up to this size get a noise floor unasked; it costs one more search."""


@dataclass(frozen=True)
class Findings:
    """All that the report says. `deficiency`, `gap` and `information` are the observed table's."""

    args: argparse.Namespace
    table: Labelled
    fit: Fit
    deficiency: Deficiency
    gap: float | None
    information: tuple[float, float]
    path: FeaturePath | None
    noise: NoiseFloor | None
    held_out: HeldOutRisk | None

    @property
    def grouping(self) -> Grouping:
        return self.fit.grouping


def study(args: argparse.Namespace, frame: pd.DataFrame, n_groups: int) -> Findings:
    """Run each stage in turn. They share `--time-limit`, in proportion to their searches."""
    table = as_counts(frame)
    loss, scoring = (name and load_loss(args, name) for name in (args.loss, args.score))
    shuffles, folds = _shuffles(args, table.values), args.folds or 5
    sizes = range(1, min(n_groups, len(frame)) + 1) if args.choose_k else [n_groups]
    searches = {
        "held_out": folds * len(sizes) * (args.held_out or args.choose_k),
        "map": 2,
        "deficiency": 0.5,
        "path": n_groups * args.path,
        "noise": shuffles,
    }
    deadline = Deadline(args.time_limit)

    def settings(stage: str, search: bool = True) -> dict[str, Any]:
        share = searches[stage] / sum(searches.values())
        searches[stage] = 0
        seconds = None if args.time_limit is None else deadline.share(share).remaining
        effort = {"random_state": args.seed, "n_jobs": args.jobs, "progress": wants_progress()}
        return {"solver": args.solver, "tol": args.tol, "time_limit": seconds} | (
            effort if search else {}
        )

    recipe: dict[str, Any] = {"loss": loss, "smoothing": args.smoothing, "ordered": args.ordered}
    kind: dict[str, Any] = {"hard": not args.soft, "method": args.method or "auto"}
    held_out, largest = None, n_groups
    if searches["held_out"]:
        held_out = held_out_risk(
            table, sizes, **recipe, scoring=scoring, n_folds=folds, **settings("held_out")
        )
        n_groups = held_out.chosen
    fit = fit_grouping(
        table, n_groups, **recipe, columns=columns_of(frame), floor=args.floor, **kind,
        **settings("map"),
    )  # fmt: skip
    deficiency = observed_deficiency(table, fit, **settings("deficiency", search=False))
    path = noise = None
    if args.path:
        path = feature_path(
            table, largest, loss=loss, ordered=args.ordered, **kind, **settings("path")
        )
    if shuffles and (args.noise_floor or deficiency.upper > args.tol):
        noise = noise_floor(
            table, n_groups, **recipe, hard=not args.soft, n_shuffles=shuffles, **settings("noise")
        )
    encoder = fit.grouping.groups if fit.grouping.encoder is None else fit.grouping.encoder
    gap = None if loss is None else feature_gap(table, encoder, loss)
    whole = information(table)
    kept = max(round(whole - feature_gap(table, encoder, "log"), 12), 0.0)
    return Findings(args, table, fit, deficiency, gap, (kept, whole), path, noise, held_out)


def _shuffles(args: argparse.Namespace, counts: Array) -> int:
    if args.noise_floor is not None:
        return int(args.noise_floor)
    return int(can_resample(counts) and counts.size <= QUICK_CELLS and not args.method)


def draw(findings: Findings, path: str) -> None:
    """One panel for the groups, and one for each check that is a curve."""
    from ..figures.canvas import new_figure, save_figure
    from ..figures.features import plot_feature_path, plot_features
    from ..figures.held_out import plot_held_out_risk

    profile = f"{'Smoothed' if findings.grouping.smoothing else 'Observed'} label profiles"
    panels: list[tuple[Any, Any, str]] = [(plot_features, findings.grouping, profile)]
    if findings.path is not None:
        panels.append((plot_feature_path, findings.path, "On the observed table"))
    if findings.held_out is not None:
        title = f"{findings.held_out.n_folds}-fold cross-validation"
        panels.append((plot_held_out_risk, findings.held_out, title))
    figure = new_figure(7.5, 4.2 * len(panels))
    for i, (plot, result, title) in enumerate(panels, 1):
        plot(result, figure.add_subplot(len(panels), 1, i)).set_title(title)
    save_figure(figure, path)
