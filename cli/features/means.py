"""`lecam features --loss squared`: groups by the mean of a numeric target."""

import argparse
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array, normalise_rows, sum_by_group
from ...core.display.names import counted
from ...formats.grouping import Grouping, groups_by_name
from ...learn.grouping import with_origin
from ...learn.ordering import Order
from ...learn.sample import DEFAULT_FOLDS
from ...learn.selection import fit_column
from .columns import ORDER_HINT, load_numbers, of_numbers, order_helps, read_settings, read_spec
from .wording import CUT_SHORT, groups_keep, groups_table, names_in, paragraph


class Explained(NamedTuple):
    """The target's observed variance, and the parts that the groups and the categories explain."""

    variance: float
    groups: float
    categories: float


@dataclass(frozen=True)
class MeanFindings:
    """All that the report on a numeric target says.

    Attributes:
        held_out: The fall in squared error on held-out observations, and its standard error.
    """

    args: argparse.Namespace
    grouping: Grouping
    explained: Explained
    held_out: tuple[float, float]
    order_helps: bool
    finished: bool


def study_means(args: argparse.Namespace, n_groups: int) -> MeanFindings:
    """Find the exact groups, and what they explain in the sample and out of it."""
    cells = load_numbers(args)
    column, sample = of_numbers(cells)
    settings, table = read_settings(args), column.table
    spec = replace(read_spec(args, table, n_groups, "brier"), variance=sample.variance)
    column = column._replace(order=Order.of(table, spec.special) if spec.ordered else None)
    folds = sample.deal(args.folds or DEFAULT_FOLDS, settings.generator())
    sizes = range(1 if args.choose_k else n_groups, n_groups + 1)
    fitting = settings.share(0.5)
    fit = fit_column([column], spec, sizes, sample, folds, fitting)[0]
    grouping, unit = with_origin(fit.grouping, cells), np.ptp(cells["y"][cells["mass"] > 0]) ** 2
    merged = sum_by_group(table.values, grouping.groups, len(grouping.masses))
    variances = sample.variance or 0.0, _between(merged), _between(table.values)
    explained = Explained(*(unit * variance for variance in variances))
    held_out = fit.gain(settings.share(0.7))
    finished = not settings.deadline.cut_short
    hint = order_helps(column, sample, replace(spec, n_features=max(sizes)), settings)
    return MeanFindings(args, grouping, explained, held_out, hint, finished)


def _between(counts: Array) -> float:
    """The variance of the rows' means."""
    masses, means = normalise_rows(counts.sum(axis=1)), normalise_rows(counts)[:, 1]
    return float(masses @ (means - masses @ means) ** 2)


def as_fields(findings: MeanFindings, _unit: float) -> dict[str, Any]:
    """The findings as JSON fields, in the target's units and their squares."""
    grouping, explained = findings.grouping, findings.explained
    return {
        "n_groups": len(grouping.masses),
        "finished": findings.finished,
        "loss": "squared",
        "gap": max(explained.categories - explained.groups, 0.0),
        "variance": explained.variance,
        "explained": {"groups": explained.groups, "rows": explained.categories},
        "held_out": dict(zip(("gain", "error"), findings.held_out, strict=True)),
        "order_helps": findings.order_helps,
        "total": grouping.total,
        "smoothing": grouping.smoothing,
        "masses": grouping.masses,
        "means": grouping.means,
        "fallback": grouping.fallback,
        **({"edges": grouping.edges} if findings.args.ordered else {}),
        "groups": groups_by_name(grouping),
    }


def as_text(findings: MeanFindings, _unit: float) -> str:
    """The findings for a person."""
    grouping, (variance, kept, whole) = findings.grouping, findings.explained
    gain, error = (value / (variance or 1.0) for value in findings.held_out)
    column, target = names_in(grouping, findings.args)
    answer = f"On this table, {column} says nothing about the mean of {target}."
    if whole > 1e-12 * variance:
        share = groups_keep(len(grouping.masses), kept / whole)
        answer = f"{share} of what {column} explains of the variance of {target}."
    evidence = paragraph(
        f"{findings.args.table} has {counted(len(grouping.groups), 'category')}.",
        f"In the sample, the groups explain {kept / (variance or 1.0):.1%} of the variance, and",
        f"the categories {whole / (variance or 1.0):.1%}.",
        f"On held-out observations, the groups explain {gain:.1%} (standard error {error:.1%}).",
    )
    remarks = ORDER_HINT * findings.order_helps, "" if findings.finished else CUT_SHORT
    sections = paragraph(answer), groups_table(grouping), evidence, *remarks
    return "\n\n".join(filter(None, sections))
