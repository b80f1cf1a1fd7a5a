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
from ...learn.fitting import ColumnFit, fit_column
from ...learn.grouping import Fit
from ...learn.sums import Sums
from ...problems.deficiency.measure import Deficiency
from ...problems.features.learning import feature_path
from ...problems.features.results import FeaturePath
from ..options import solver_settings
from .columns import Loaded, load_columns, read_settings, read_spec
from .wording import named_groups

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
        sums: The observed table, with a row for each value however they were binned.
        fit: The map of that table's rows.
        grouping: The map to store.
        groups: Each of the file's values, with its group.
        chance: The categories' information with the label in each of some shuffles of the labels.
    """

    args: argparse.Namespace
    sums: Sums
    fit: Fit
    grouping: Grouping
    groups: dict[str, int]
    deficiency: Deficiency
    gap: float | None
    information: tuple[float, float]
    path: FeaturePath | None
    noise: validation.NoiseFloor | None
    held_out: validation.HeldOutRisk | None
    estimate: DeficiencyEstimate | None
    chance: Array | None


def study(args: argparse.Namespace) -> Findings:
    """Run each stage in turn. They share `--time-limit`, in proportion to their searches."""
    spec, (loaded,) = read_spec(args), load_columns(args)
    column, sample, _ = loaded
    cells = len(column.values) * len(sample.target.classes)
    quick = cells <= QUICK_CELLS and not sample.is_exact and validation.can_resample(sample.weights)
    shuffles = int(quick and not args.method) if args.noise_floor is None else args.noise_floor
    unasked = min(DRAWS, 1 + _ESTIMATE_CELLS // cells) if quick else 0
    draws = unasked if args.estimate is None else args.estimate
    sizes = [k for k in spec.choices if k <= len(column.values)] or [spec.n_features]
    _check_sampled(args, sample.is_exact)
    searches = {
        "map": (20 if args.prove else 2) + spec.n_folds * len(spec.choices),
        "held_out": spec.n_folds * len(sizes) * (args.held_out or args.choose_k),
        "deficiency": 0.5,
        "path": sizes[-1] * args.path,
        "noise": shuffles,
        "estimate": draws / DRAWS,
    }
    overall = read_settings(args)

    def settings(stage: str) -> Settings:
        own = searches.pop(stage)
        return overall.share(own / (own + sum(searches.values())))

    found = fit_column(column, sample, spec, settings("map"))
    sums, fit = _unbinned(loaded, found)
    table, held_out, path, noise, estimate = sums.table, None, None, None, None
    if searches["held_out"]:
        held_out = validation.cross_validate(found.sums, spec, sizes, settings("held_out"))
        held_out = replace(held_out, chosen=found.spec.n_features)  # even if time ran out
    deficiency = validation.observed_deficiency(table, fit, settings("deficiency"))
    if args.path:
        wanted = {"hard": spec.hard, "loss": spec.loss, "method": spec.method}
        effort = solver_settings(args)
        effort["time_limit"] = settings("path").deadline.remaining
        effort |= {"random_state": args.seed, "n_jobs": args.jobs, "progress": overall.progress}
        path = feature_path(table, sizes[-1], ordered=bool(sums.order), **wanted, **effort)
    if shuffles and (args.noise_floor or deficiency.upper > args.tol):
        plain = replace(found.spec, method="auto", floor=False, prove=False)
        noise = validation.shuffled_floor(sums, plain, shuffles, settings("noise"))
    if draws:
        encoder = as_map(fit.encoder, len(table.values), table.rows)
        rough = replace(settings("estimate"), tol=max(args.tol, DRAW_TOL))
        estimate = draw_deficiencies(table, encoder, args.smoothing or "auto", draws, rough)
    whole = _information(table)
    return Findings(
        args=args,
        sums=sums,
        fit=fit,
        grouping=loaded.grouping(found),
        groups=named_groups(column, found),
        deficiency=deficiency,
        gap=None if spec.loss is None else _gap(table, fit.encoder, spec.loss),
        information=(max(round(whole - _gap(table, fit.encoder, "log"), 12), 0.0), whole),
        path=path,
        noise=noise,
        held_out=held_out,
        estimate=estimate,
        chance=_shuffled_information(table, overall) if quick else None,
    )


def _check_sampled(args: argparse.Namespace, is_exact: bool) -> None:
    for name in ("estimate", "held_out", "choose_k", "noise_floor") if is_exact else ():
        if getattr(args, name):
            raise InputError(
                f"--{name.replace('_', '-')} needs whole counts of observations, but {args.table} "
                "holds shares."
            )


def _unbinned(loaded: Loaded, found: ColumnFit) -> tuple[Sums, Fit]:
    """The table and the map by value. A bound on a table of bins would not hold for the values."""
    column, sample, _ = loaded
    layout = found.sums.order and column.as_runs(np.ones(len(column.values)), len(column.values))
    if layout is None or layout.names == found.sums.table.rows:
        return found.sums, found.fit
    sums = Sums.of(layout, column.codes, sample, ())
    groups = np.zeros(len(sums.table.values), dtype=int)
    groups[layout.places] = found.grouping.groups[found.places]
    return sums, Fit(replace(found.grouping, groups=groups), None, found.fit.finished)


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
