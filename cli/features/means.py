"""`lecam features` with a loss for a numeric target: groups by its mean."""

import argparse
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...core.arrays import merge_rows
from ...core.display.names import counted
from ...formats.grouping import Grouping
from ...learn.fitting import fit_column
from ...learn.held_out import Gain
from .columns import load_columns, read_settings, read_spec
from .wording import CUT_SHORT, groups_keep, groups_table, named_groups, names_in, paragraph


class Explained(NamedTuple):
    """The target's variance or deviance, and the parts that groups and categories explain."""

    variance: float
    groups: float
    categories: float


@dataclass(frozen=True)
class MeanFindings:
    """All that the report on a numeric target says.

    Attributes:
        groups: Each of the file's values, with its group.
    """

    args: argparse.Namespace
    grouping: Grouping
    groups: dict[str, int]
    explained: Explained
    held_out: Gain
    finished: bool


def study_means(args: argparse.Namespace) -> MeanFindings:
    """Find the groups, and what they explain in the sample and out of it."""
    spec, (loaded,) = read_spec(args), load_columns(args)
    (column, sample, _), settings = loaded, read_settings(args)
    fit = fit_column(column, sample, spec, settings.share(0.5))
    table, loss = sample.tabulate(column.codes, len(column.values)), spec.scorer(fit.sums)
    tables = table.sum(axis=0)[None], merge_rows(table, fit.grouping.groups[fit.places]), table
    blind, *risks = (loss.risk(rows).sum() / table.sum() * sample.target.unit for rows in tables)
    explained = Explained(fit.blind_risk(sample), *(max(blind - risk, 0.0) for risk in risks))
    held_out, groups = fit.gain(settings), named_groups(column, fit)
    finished = not settings.deadline.cut_short
    return MeanFindings(args, loaded.grouping(fit), groups, explained, held_out, finished)


def as_fields(findings: MeanFindings, _unit: float) -> dict[str, Any]:
    """The findings as JSON fields, in the units of the target and of its deviance."""
    grouping, explained = findings.grouping, findings.explained
    return {
        "n_groups": len(grouping.masses),
        "finished": findings.finished,
        "loss": findings.args.family,
        "gap": max(explained.categories - explained.groups, 0.0),
        "variance": explained.variance,
        "explained": {"groups": explained.groups, "rows": explained.categories},
        "held_out": dict(zip(("gain", "error"), findings.held_out, strict=True)),
        "total": grouping.total,
        "smoothing": grouping.smoothing,
        "masses": grouping.masses,
        "means": grouping.means,
        "fallback": grouping.fallback,
        **({"edges": grouping.edges} if grouping.in_order is not None else {}),
        "groups": findings.groups,
    }


def as_text(findings: MeanFindings, _unit: float) -> str:
    """The findings for a person."""
    grouping, (variance, kept, whole) = findings.grouping, findings.explained
    gain, error = (value / (variance or 1.0) for value in findings.held_out)
    column, target = names_in(grouping, findings.args)
    spread = "variance" if findings.args.family == "squared" else "deviance"
    answer = f"On this table, {column} says nothing about the mean of {target}."
    if whole > 1e-12 * variance:
        share = groups_keep(len(grouping.masses), kept / whole)
        answer = f"{share} of what {column} explains of the {spread} of {target}."
    evidence = paragraph(
        f"{findings.args.table} has {counted(len(findings.groups), 'category')}.",
        f"In the sample, the groups explain {kept / (variance or 1.0):.1%} of the {spread}, and",
        f"the categories {whole / (variance or 1.0):.1%}.",
        f"On held-out observations, the groups explain {gain:.1%} (standard error {error:.1%}).",
    )
    late = [] if findings.finished else [CUT_SHORT]
    return "\n\n".join([paragraph(answer), groups_table(grouping), evidence, *late])
