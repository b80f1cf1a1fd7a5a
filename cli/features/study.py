"""The work behind `lecam features`: the map, and each check that was asked for."""

import argparse
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.arrays import Array, merge_rows
from ...core.divergences import MUTUAL
from ...core.errors import InputError
from ...core.inputs import Counts, as_map
from ...core.losses import as_loss, gap_between
from ...core.settings import Settings
from ...formats.grouping import Grouping
from ...learn import validation
from ...learn.estimate import DRAW_TOL, DRAWS, DeficiencyEstimate, draw_deficiencies
from ...learn.grouping import Fit, fit_grouping, with_origin
from ...learn.ordering import Order
from ...learn.smoothing import as_counts, is_sample, round_counts
from ...problems.deficiency.measure import Deficiency
from ...problems.features.learning import feature_path
from ...problems.features.results import FeaturePath
from ..options import solver_settings
from ..tables import load_loss
from .columns import load_classes, of_classes, order_helps, read_settings, read_spec

QUICK_CELLS = 100_000
"""Tables up to this size get a noise floor unasked; it costs one more search."""

_SHUFFLES = 19
"""Information that beats this many shuffles is significant at 5%."""

_ESTIMATE_CELLS = 10_000
"""The cells of all the draws of an estimate that was not asked for. Large draws differ little."""


@dataclass(frozen=True)
class Findings:
    """All that the report says. `deficiency`, `gap` and `information` are the observed table's.

    Attributes:
        order: That of the table's rows, if the groups are runs.
        order_helps: Whether `--ordered` was left out, and would do better on new data.
        chance: The categories' information with the label in each of some shuffles of the labels.
    """

    args: argparse.Namespace
    table: Counts
    fit: Fit
    deficiency: Deficiency
    gap: float | None
    information: tuple[float, float]
    path: FeaturePath | None
    noise: validation.NoiseFloor | None
    held_out: validation.HeldOutRisk | None
    estimate: DeficiencyEstimate | None
    order: Order | None
    order_helps: bool
    chance: Array | None

    @property
    def grouping(self) -> Grouping:
        return self.fit.grouping


def study(args: argparse.Namespace, n_groups: int) -> Findings:
    """Run each stage in turn. They share `--time-limit`, in proportion to their searches."""
    table = as_counts(frame := load_classes(args))
    loss, scoring = (name and load_loss(args, name) for name in (args.loss, args.score))
    quick = table.values.size <= QUICK_CELLS and validation.can_resample(table.values)
    shuffles = int(quick and not args.method) if args.noise_floor is None else args.noise_floor
    draws = _count_draws(args, table, quick)
    spec, folds = read_spec(args, table, n_groups, loss), args.folds or 5
    sizes = range(1, min(n_groups, len(frame)) + 1) if args.choose_k else [n_groups]
    searches = {
        "held_out": folds * len(sizes) * (args.held_out or args.choose_k),
        "map": 20 if args.prove else 2,
        "deficiency": 0.5,
        "path": n_groups * args.path,
        "noise": shuffles,
        "estimate": draws / DRAWS,
        "order": 0.2,
    }
    overall = read_settings(args)

    def settings(stage: str) -> Settings:
        own = searches.pop(stage)
        return overall.share(own / (own + sum(searches.values())))

    method, held_out, path, noise, estimate = args.method or "auto", None, None, None, None
    if searches["held_out"]:
        specs = [replace(spec, n_features=size) for size in sizes]
        held_out = validation.cross_validate(table, specs, scoring, folds, settings("held_out"))
        spec = replace(spec, n_features=held_out.chosen)
    final = replace(spec, method=method, floor=args.floor, prove=args.prove)
    fit = fit_grouping(table, final, settings("map"))
    fit = fit._replace(grouping=with_origin(fit.grouping, frame))
    deficiency = validation.observed_deficiency(table, fit, settings("deficiency"))
    if args.path:
        wanted = {"hard": spec.hard, "loss": loss, "ordered": args.ordered, "method": method}
        effort = solver_settings(args)
        effort["time_limit"] = settings("path").deadline.remaining
        effort |= {"random_state": args.seed, "n_jobs": args.jobs, "progress": overall.progress}
        path = feature_path(table, n_groups, **wanted, **effort)
    if shuffles and (args.noise_floor or deficiency.upper > args.tol):
        noise = validation.shuffled_floor(table, spec, shuffles, settings("noise"))
    if draws:
        encoder = as_map(fit.encoder, len(frame), table.rows)
        rough = replace(settings("estimate"), tol=max(args.tol, DRAW_TOL))
        estimate = draw_deficiencies(table, encoder, args.smoothing or "auto", draws, rough)
    order = Order.of(table, spec.special) if spec.ordered else None
    hint = validation.can_resample(table.values) and order_helps(
        *of_classes(table), replace(spec, n_features=n_groups), settings("order")
    )
    gap = None if loss is None else _gap(table, fit.encoder, loss)
    whole = _information(table)
    kept = max(round(whole - _gap(table, fit.encoder, "log"), 12), 0.0)
    chance = _shuffled_information(table, overall) if quick else None
    return Findings(
        args=args,
        table=table,
        fit=fit,
        deficiency=deficiency,
        gap=gap,
        information=(kept, whole),
        path=path,
        noise=noise,
        held_out=held_out,
        estimate=estimate,
        order=order,
        order_helps=hint,
        chance=chance,
    )


def _gap(table: Counts, encoder: Array, loss: Any) -> float:
    joint = table.normalised().values
    bound = as_loss(loss, joint.sum(axis=0), table.columns)
    return gap_between(joint, merge_rows(joint, encoder), bound)


def _information(table: Counts) -> float:
    return MUTUAL.information(table.normalised().values)


def _shuffled_information(table: Counts, settings: Settings) -> Array:
    rng = settings.generator()
    shuffles = (validation.shuffle(table.values, rng) for _ in range(_SHUFFLES))
    return np.array([_information(Counts(counts)) for counts in shuffles])


def _count_draws(args: argparse.Namespace, table: Counts, quick: bool) -> int:
    if args.estimate is None:
        return min(DRAWS, 1 + _ESTIMATE_CELLS // table.values.size) if quick else 0
    if args.estimate and not is_sample(round_counts(table.values)):
        raise InputError(
            f"--estimate needs whole counts of observations, but {args.table} holds fractions."
        )
    return int(args.estimate)
