"""The report of `lecam features`. Every figure says which distribution it refers to."""

import argparse
import dataclasses
import math
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.display.names import counted
from ...core.display.sheet import format_table
from ...core.display.trials import held_out_sheet
from ...formats.categories import spell
from ...formats.grouping import Grouping
from ...learn.validation import can_resample
from ...problems.features.results import FeatureMap, log_likelihood_ratios
from ..report import bracket_fields, round_down, round_up, rounded
from .study import Findings
from .wording import CUT_SHORT, groups_keep, groups_table, loss_name, loss_unit, names_in, paragraph

CLOSE = 0.5
"""A noise floor above this share of the deficiency is close to it."""

_WORTH_SAYING = 0.05
"""The share of the observed information from which the part due to chance is reported."""

_DUST = 1e-12

_WELL_OBSERVED = 100
"""With this many observations for each label, a category's rates are not noisy."""


def as_fields(findings: Findings, unit: float) -> dict[str, Any]:
    """The findings as JSON fields. `unit` is 1 for nats or log 2 for bits."""
    grouping, args, groups = findings.grouping, findings.args, findings.groups
    found, (kept, whole) = findings.fit.feature_map, findings.information
    fields: dict[str, Any] = {
        "n_groups": len(grouping.masses),
        "deficiency": bracket_fields(findings.deficiency),
        "finished": findings.fit.finished,
        "loss": args.loss,
        "gap": None if findings.gap is None else findings.gap / loss_unit(args.loss, unit)[0],
        "information": {"groups": kept / unit, "rows": whole / unit},
        "unit": loss_unit("log", unit)[1].strip(),
        "total": grouping.total,
        "smoothing": grouping.smoothing,
        "labels": list(map(str, findings.sums.table.columns or ())),
        "masses": grouping.masses,
        "posteriors": grouping.posteriors,
        "fallback": grouping.fallback,
    }
    if (order := findings.sums.order) is not None:
        fields["cuts"] = _cuts(findings, np.flatnonzero(order.inside))
        fields["edges"] = grouping.edges
        fields["log_likelihood_ratios"] = _log_ratios(grouping) / unit
    if found is not None and found.floor is not None:
        fields["floor"] = dataclasses.asdict(found.floor)
    if found is not None and (proved := found.gap_floor) is not None:
        value = proved.value / loss_unit(args.loss, unit)[0]
        fields["gap_floor"] = {"value": value, "method": proved.method}
    if (path := findings.path) is not None:
        fields["path"] = {"n_groups": path.n_features, "deficiencies": path.deficiencies}
        if path.gaps is not None:
            fields["path"]["gaps"] = path.gaps / loss_unit(args.loss, unit)[0]
    if findings.noise is not None:
        fields["noise_floor"] = {**dataclasses.asdict(findings.noise), "close": _is_noisy(findings)}
    if findings.estimate is not None:
        fields["estimate"] = dataclasses.asdict(findings.estimate)
    if findings.chance is not None:
        fields["information"]["shuffled"] = findings.chance.mean() / unit
    if findings.held_out is not None:
        scale = loss_unit(_scoring(findings), unit)[0]
        fields["held_out"] = {"loss": _scoring(findings)} | {
            key: value / scale if key.endswith(("risk", "risks", "errors")) else value
            for key, value in dataclasses.asdict(findings.held_out).items()
        }
    fields["groups"] = groups
    if grouping.encoder is not None:
        fields["encoder"] = dict(zip(groups, grouping.encoder, strict=True))
    return fields


def as_text(findings: Findings, unit: float) -> str:
    """The findings for a person: the answer in a sentence, the groups, and then the evidence."""
    sections = [_answer(findings), groups_table(findings.grouping, unit), _setting(findings, unit)]
    sections += [_certificate(findings, unit), _estimate(findings), _noise(findings)]
    sections += [_path(findings, unit), _held_out(findings, unit)]
    return "\n\n".join(filter(None, sections))


def _scoring(findings: Findings) -> str:
    return str(findings.args.score or findings.args.loss or "log")


def _answer(findings: Findings) -> str:
    (kept, whole), chance = findings.information, findings.chance
    column, target = names_in(findings.grouping, findings.args)
    if whole <= _DUST:
        return paragraph(f"On this table, {column} says nothing about {target}.")
    share = groups_keep(len(findings.grouping.masses), kept / whole)
    sentences = [f"{share} of the information that {column} has about {target}."]
    # A shuffle of rare numbers loses their order, and so cannot tell what intervals are worth.
    unordered = findings.sums.order is None
    if chance is not None and unordered and whole <= chance.max() + _DUST:
        sentences.append("But that information is no more than chance gives a table of this size.")
    elif chance is not None and chance.mean() > CLOSE * whole:
        sentences.append(
            f"That share is rough: the categories are so rare that shuffled labels show "
            f"{min(chance.mean() / whole, 1):.0%} as much information."
        )
    return paragraph(*sentences)


def _setting(findings: Findings, unit: float) -> str:
    grouping, args = findings.grouping, findings.args
    size = counted(grouping.total or 0, "observation")
    if findings.sums.exact:
        size = f"a total weight of {grouping.total:.6g}"
    aim = "deficiency" if args.loss is None else f"gap in {loss_name(args.loss)}"
    rates = "as observed"
    if grouping.smoothing:
        each = "category" if findings.sums.order is None else "group"
        rates = f"smoothed with {grouping.smoothing:.3g} pseudo-counts per {each}"
    kept, whole = (value / unit for value in findings.information)
    name, chance = loss_unit("log", unit)[1], ""
    if findings.chance is not None and findings.chance.mean() > _WORTH_SAYING * whole * unit:
        chance = f"; with shuffled labels, {findings.chance.mean() / unit:.3g}"
    return paragraph(
        f"{args.table} has {counted(len(findings.groups), 'category')} and {size}.",
        f"The groups aim at the least {aim}, and their rates are {rates}.",
        f"The groups' mutual information with the label is {kept:.4g}{name}.",
        f"That of the categories is {whole:.4g}{chance}.",
    )


def _cuts(findings: Findings, inside: Array) -> list[str]:
    """The first value of each later run, given the rows that are in the order."""
    firsts = inside[1:][np.diff(findings.fit.grouping.groups[inside]) != 0]
    return [spell((findings.sums.table.rows or ())[row]) for row in firsts]


def _log_ratios(grouping: Grouping) -> Array:
    """log P(group | y) / P(group | first label), and 0 where neither can occur."""
    return log_likelihood_ratios(grouping.masses[:, None] * grouping.posteriors)


def _certificate(findings: Findings, unit: float) -> str:
    result, found, args = findings.deficiency, findings.fit.feature_map, findings.args
    scale, name = loss_unit(args.loss, unit)
    lines = [
        f"Deficiency on the observed table: {rounded(result, digits=6)} (solver: {result.solver})",
        paragraph(
            "So on this table, deciding from the group instead of the category raises the mean of",
            f"any bounded loss by at most {round_up(result.upper / 2, 4)} times that loss's range.",
        ),
    ]
    if findings.gap is not None:
        gap = f"{findings.gap / scale:.6g}{name}"
        lines.append(f"Gap in {loss_name(args.loss)}, on the observed table: {gap}")
    if found is not None and found.gap_floor is not None:
        lines.append(_proof(found, args, scale, name))
    if found is not None and found.floor is not None:
        lines.append(
            "Floor: no map of this size has a deficiency below "
            f"{round_down(found.floor.value, 6)} on this table (method: {found.floor.method})"
        )
    if not findings.fit.finished:
        lines.append(CUT_SHORT)
    return "\n".join(lines)


def _proof(found: FeatureMap, args: argparse.Namespace, scale: float, name: str) -> str:
    """The line that follows the gap's, rounded down. The gap's unit is `scale`, called `name`."""
    floor, gap = found.gap_floor, found.gap
    assert floor is not None and gap is not None
    rivals = f"no grouping into {len(found.masses)}{' runs' * (found.cuts is not None)}"
    rivals += " that meets the constraints" * bool(args.min_share or args.monotone)
    if floor.method == "exact" or floor.value == gap:
        return f"Proved: {rivals} loses less than this."
    percent = math.floor(1000 * floor.value / gap) / 10
    if not percent:
        return "Next to nothing was proved about how much less another grouping could lose."
    least = f"{round_down(floor.value / scale, 6)}{name}"
    return f"Proved: {rivals} loses less than {percent:g}% of this. The floor is {least}."


def _estimate(findings: Findings) -> str:
    if (estimate := findings.estimate) is None:
        return ""
    late = "" if estimate.finished else " The time limit cut it short, so it may be too high."
    return f"Estimated deficiency in the population: {estimate.value:.3g}\n" + paragraph(
        "This is an estimate, not a bound. The bracket of the observed deficiency covers the",
        f"solver's error and not the sample's.{late}",
    )


def _is_noisy(findings: Findings) -> bool:
    noise, value = findings.noise, findings.deficiency.value
    return noise is not None and value > findings.args.tol and noise.value >= CLOSE * value


def _noise(findings: Findings) -> str:
    args, counts, noise = findings.args, findings.sums.table.values, findings.noise
    if noise is None:
        rare = np.median(counts.sum(axis=1)) < _WELL_OBSERVED * counts.shape[1]
        unasked = args.noise_floor is None and findings.deficiency.upper > args.tol
        if rare and unasked and can_resample(counts):
            return "Many categories are rare: --noise-floor shows the deficiency that chance gives."
        return ""
    shuffles = counted(len(noise.deficiencies), "shuffle")
    line = f"Noise floor: {noise.value:.3g}, the deficiency with shuffled labels ({shuffles})"
    if not _is_noisy(findings):
        return line
    advice = "Judge by the held-out risk" + ("." if findings.held_out else ": give --held-out.")
    return f"{line}\n" + paragraph("Much of what the groups leave out may thus be chance.", advice)


def _path(findings: Findings, unit: float) -> str:
    if (path := findings.path) is None:
        return ""
    columns = {"groups": path.n_features, "deficiency": [round_up(d, 6) for d in path.deficiencies]}
    if path.gaps is not None:
        scale, name = loss_unit(findings.args.loss, unit)
        columns[f"gap{name and f' in{name}'}"] = [f"{gap / scale:.6g}" for gap in path.gaps]
    table = format_table(list(columns), zip(*columns.values(), strict=True))
    return f"By number of groups, learnt and measured on the observed table, unsmoothed:\n{table}"


def _held_out(findings: Findings, unit: float) -> str:
    if (result := findings.held_out) is None:
        return ""
    scale, name = loss_unit(_scoring(findings), unit)

    lines = [
        f"On held-out observations ({result.n_folds} folds), with {loss_name(_scoring(findings))}"
        f"{name and f', in{name}'}:",
        held_out_sheet(result, scale).text(),
    ]
    if np.isinf([*result.risks, result.ungrouped_risk]).any() and not findings.grouping.smoothing:
        lines.append("inf: a label occurred where training had none. --smoothing auto mends that.")
    elif result.risks.min() > result.prior_risk + 1e-10 * abs(result.prior_risk):
        lines.append("The groups do worse on new data than no feature at all.")
    return "\n".join(lines)
