"""The work behind `lecam features`: the map, and each check that was asked for."""

import argparse
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ...core.inputs import Labelled
from ...core.settings import Settings
from ...formats.grouping import Grouping
from ...learn import validation
from ...learn.grouping import Fit, Recipe, fit_grouping, with_origin
from ...learn.smoothing import as_counts
from ...problems.decisions.risk import feature_gap, information
from ...problems.deficiency.measure import Deficiency
from ...problems.maps.features import feature_path
from ...problems.maps.results import FeaturePath
from ..options import solver_settings, wants_progress
from ..tables import load_loss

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
    noise: validation.NoiseFloor | None
    held_out: validation.HeldOutRisk | None

    @property
    def grouping(self) -> Grouping:
        return self.fit.grouping


def study(args: argparse.Namespace, frame: pd.DataFrame, n_groups: int) -> Findings:
    """Run each stage in turn. They share `--time-limit`, in proportion to their searches."""
    table = as_counts(frame)
    loss, scoring = (name and load_loss(args, name) for name in (args.loss, args.score))
    quick = table.values.size <= QUICK_CELLS and validation.can_resample(table.values)
    shuffles = int(quick and not args.method) if args.noise_floor is None else args.noise_floor
    folds = args.folds or 5
    sizes = range(1, min(n_groups, len(frame)) + 1) if args.choose_k else [n_groups]
    searches = {
        "held_out": folds * len(sizes) * (args.held_out or args.choose_k),
        "map": 2,
        "deficiency": 0.5,
        "path": n_groups * args.path,
        "noise": shuffles,
    }
    progress = wants_progress()
    overall = Settings.read(args.solver, args.tol, args.time_limit, args.seed, args.jobs, progress)

    def settings(stage: str) -> Settings:
        own = searches.pop(stage)
        return overall.share(own / (own + sum(searches.values())))

    recipe = Recipe(n_groups, loss, args.smoothing, args.ordered, not args.soft)
    method, held_out, path, noise = args.method or "auto", None, None, None
    if searches["held_out"]:
        recipes = [replace(recipe, n_groups=size) for size in sizes]
        held_out = validation.cross_validate(table, recipes, scoring, folds, settings("held_out"))
        recipe = replace(recipe, n_groups=held_out.chosen)
    final = replace(recipe, method=method, floor=args.floor)
    fit = fit_grouping(table, final, settings("map"))
    fit = fit._replace(grouping=with_origin(fit.grouping, frame))
    deficiency = validation.observed_deficiency(table, fit, settings("deficiency"))
    if args.path:
        wanted = {"hard": recipe.hard, "loss": loss, "ordered": args.ordered, "method": method}
        effort = solver_settings(args)
        effort["time_limit"] = settings("path").deadline.remaining
        effort |= {"random_state": args.seed, "n_jobs": args.jobs, "progress": progress}
        path = feature_path(table, n_groups, **wanted, **effort)
    if shuffles and (args.noise_floor or deficiency.upper > args.tol):
        noise = validation.shuffled_floor(table, recipe, shuffles, settings("noise"))
    gap = None if loss is None else feature_gap(table, fit.encoder, loss)
    whole = information(table)
    kept = max(round(whole - feature_gap(table, fit.encoder, "log"), 12), 0.0)
    return Findings(args, table, fit, deficiency, gap, (kept, whole), path, noise, held_out)


def draw(findings: Findings, path: str) -> None:
    """One panel for the groups, and one for each check that is a curve."""
    from ...figures.canvas import new_figure, save_figure
    from ...figures.features import plot_feature_path, plot_features, plot_held_out_risk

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
