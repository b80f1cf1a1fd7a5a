"""The report of `lecam features`. Every figure says which distribution it refers to."""

import dataclasses
import textwrap
from typing import Any

import numpy as np

from ...core.arrays import Array, normalise_rows
from ...formats.grouping import Grouping
from ...formats.spelling import any_number
from ...formats.storage import category_names
from ...learn.smoothing import is_sample
from ...learn.validation import can_resample
from ...problems.maps.results import log_likelihood_ratios
from ..report import bracket_fields, format_bracket, format_table, round_down, round_up
from .columns import ORDER_HINT
from .proof import proof_sentence
from .study import Findings

CLOSE = 0.5
"""A noise floor above this share of the deficiency is close to it."""

MOST_LABELS = 20


def findings_fields(findings: Findings, unit: float) -> dict[str, Any]:
    """The findings as JSON fields. `unit` is 1 for nats or log 2 for bits."""
    grouping, args, names = findings.grouping, findings.args, category_names(findings.grouping)
    found, (kept, whole) = findings.fit.feature_map, findings.information
    fields: dict[str, Any] = {
        "n_groups": len(grouping.masses),
        "deficiency": bracket_fields(findings.deficiency),
        "finished": findings.fit.finished,
        "loss": args.loss,
        "gap": None if findings.gap is None else findings.gap / _loss_unit(args.loss, unit)[0],
        "information": {"groups": kept / unit, "rows": whole / unit},
        "unit": _loss_unit("log", unit)[1].strip(),
        "total": findings.table.values.sum(),
        "smoothing": grouping.smoothing,
        "labels": list(map(str, findings.table.columns or ())),
        "masses": grouping.masses,
        "posteriors": grouping.posteriors,
        "fallback": grouping.fallback,
    }
    if args.ordered:
        fields["cuts"] = [names[row] for row in _cuts(findings)]
        fields["edges"] = grouping.edges
        fields["log_likelihood_ratios"] = _log_ratios(grouping) / unit
    if found is not None and found.floor is not None:
        fields["floor"] = dataclasses.asdict(found.floor)
    if found is not None and (proved := found.gap_floor) is not None:
        value = proved.value / _loss_unit(args.loss, unit)[0]
        fields["gap_floor"] = {"value": value, "method": proved.method}
    if (path := findings.path) is not None:
        fields["path"] = {"n_groups": path.n_features, "deficiencies": path.deficiencies}
        if path.gaps is not None:
            fields["path"]["gaps"] = path.gaps / _loss_unit(args.loss, unit)[0]
    if findings.noise is not None:
        fields["noise_floor"] = {**dataclasses.asdict(findings.noise), "close": _is_noisy(findings)}
    if findings.estimate is not None:
        fields["estimate"] = dataclasses.asdict(findings.estimate)
    fields["order_helps"] = findings.order_helps
    if findings.held_out is not None:
        scale = _loss_unit(_scoring(findings), unit)[0]
        fields["held_out"] = {"loss": _scoring(findings)} | {
            key: value / scale if key.endswith(("risk", "risks", "errors")) else value
            for key, value in dataclasses.asdict(findings.held_out).items()
        }
    fields["groups"] = dict(zip(names, grouping.groups.tolist(), strict=True))
    if grouping.encoder is not None:
        fields["encoder"] = dict(zip(names, grouping.encoder, strict=True))
    return fields


def findings_text(findings: Findings, unit: float) -> str:
    """The findings for a person."""
    sections = [_heading(findings), _groups(findings, unit), _certificate(findings, unit)]
    sections += [_estimate(findings), _noise(findings), _path(findings, unit)]
    sections += [_held_out(findings, unit), ORDER_HINT * findings.order_helps]
    return "\n\n".join(filter(None, sections))


def _wrap(*sentences: str) -> str:
    return textwrap.fill(" ".join(sentences), 96, break_on_hyphens=False, break_long_words=False)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _loss_unit(loss: str | None, unit: float) -> tuple[float, str]:
    if (loss or "").lower() != "log":
        return 1.0, ""
    return unit, " nats" if unit == 1 else " bits"


def _scoring(findings: Findings) -> str:
    return str(findings.args.score or findings.args.loss or "log")


def _heading(findings: Findings) -> str:
    counts, grouping, args = findings.table.values, findings.grouping, findings.args
    size = _count(int(counts.sum()), "observation")
    if not is_sample(counts):
        size = f"total weight {counts.sum():.6g}"
    kind = "soft group" if args.soft else "ordered group" if args.ordered else "group"
    aim = "deficiency" if args.loss is None else f"gap in the loss {args.loss}"
    profile = "as observed"
    if grouping.smoothing:
        each = "group" if args.ordered else "row"
        profile = f"smoothed with {grouping.smoothing:.3g} pseudo-counts per {each}"
    return (
        f"{args.table}: {_count(len(counts), 'row')}, {_count(counts.shape[1], 'label')}, {size}\n"
        f"{_count(len(grouping.masses), kind)}, for least {aim}; label profiles {profile}"
    )


def _cuts(findings: Findings) -> Array:
    """The first row of each later run, leaving out rows that stand outside the order."""
    rows = np.flatnonzero(findings.order.inside if findings.order else [])
    return np.asarray(rows[1:][np.diff(findings.grouping.groups[rows]) != 0])


def _log_ratios(grouping: Grouping) -> Array:
    """log P(group | y) / P(group | first label), and 0 where neither can occur."""
    return log_likelihood_ratios(grouping.masses[:, None] * grouping.posteriors)


def _members(findings: Findings, shares: Array, group: int, names: list[str]) -> str:
    grouping, rows = findings.grouping, np.flatnonzero(findings.grouping.groups == group)
    if grouping.edges is not None:
        ends = [-np.inf, *grouping.edges, np.inf]
        span = [f"[{ends[group]:.6g}, {ends[group + 1]:.6g})"] if group + 1 < len(ends) else []
        strays = [_short(names[row]) for row in rows if any_number(names[row]) is None]
        return ", ".join(span + strays[:3])
    if findings.args.ordered:
        return " to ".join(dict.fromkeys(_short(names[row]) for row in rows[[0, -1]]))
    weights = shares * findings.table.values.sum(axis=1)
    heaviest = [row for row in np.argsort(-weights, kind="stable")[:3] if shares[row] > 0]
    return ", ".join(_short(names[row]) for row in heaviest)


def _short(name: str) -> str:
    name = (name or "(missing)") if name.isprintable() else repr(name)
    return name if len(name) <= 24 else f"{name[:21]}..."


def _groups(findings: Findings, unit: float) -> str:
    grouping, counts = findings.grouping, findings.table.values
    names, labels = category_names(grouping), list(map(str, findings.table.columns or ()))
    prior = normalise_rows(counts.sum(axis=0))
    shown = np.sort(np.argsort(-prior, kind="stable")[:MOST_LABELS])
    header = ["group", "rows", "share", *(_short(labels[y]) for y in shown)]
    ratios = _log_ratios(grouping) / unit if findings.args.ordered and len(labels) == 2 else None
    rows, members = [], ["range" if findings.args.ordered else "largest rows"]
    for z, (mass, posterior) in enumerate(zip(grouping.masses, grouping.posteriors, strict=True)):
        shares = grouping.groups == z if grouping.encoder is None else grouping.encoder[:, z]
        size = f"{shares.sum():,.{0 if grouping.encoder is None else 1}f}"
        rows.append([z, size, *(f"{p:.1%}" for p in (mass, *posterior[shown]))])
        rows[-1] += [] if ratios is None else [f"{ratios[z, 1]:+.4g}"]
        members.append(_members(findings, shares, z, names))
    rows.append(["all", f"{len(counts):,}", *(f"{p:.1%}" for p in (1, *prior[shown]))])
    notes = []
    if ratios is not None:
        header.append("LLR")
        rows[-1].append("")
        notes.append(
            f"LLR is log P(group | {labels[1]}) / P(group | {labels[0]}), "
            f"in{_loss_unit('log', unit)[1]}."
        )
    if len(shown) < len(labels):
        notes.append(f"These are the {len(shown)} commonest labels; --json has them all.")
    lines = format_table(header, rows).splitlines()
    table = (f"{line}  {text}".rstrip() for line, text in zip(lines, [*members, ""], strict=True))
    return "\n".join([*table, *notes])


def _certificate(findings: Findings, unit: float) -> str:
    result, found, args = findings.deficiency, findings.fit.feature_map, findings.args
    kept, whole = (value / unit for value in findings.information)
    scale, name = _loss_unit(args.loss, unit)
    lines = [
        f"Deficiency on the observed table: {round_up(result.value, 6)}, in "
        f"{format_bracket(result)} (solver: {result.solver})",
        _wrap(
            "On this table, deciding from the group instead of the row raises the Bayes risk of",
            f"any bounded loss L by at most {round_up(result.upper / 2, 4)} x (max L - min L),",
            "half the deficiency times its range.",
        ),
        f"Mutual information with the label, on the observed table: {kept:.6g} of the rows' "
        f"{whole:.6g}{_loss_unit('log', unit)[1]}",
    ]
    if findings.gap is not None:
        gap = f"{findings.gap / scale:.6g}{name}"
        lines.append(f"Gap in the loss {args.loss}, on the observed table: {gap}")
    if found is not None and found.gap_floor is not None:
        lines.append(proof_sentence(found, args, scale, name))
    if found is not None and found.floor is not None:
        lines.append(
            "Floor: no map of this size has a deficiency below "
            f"{round_down(found.floor.value, 6)} on this table (method: {found.floor.method})"
        )
    if not findings.fit.finished:
        lines.append("The time limit cut the search short. This is the best map found by then.")
    return "\n".join(lines)


def _estimate(findings: Findings) -> str:
    if (estimate := findings.estimate) is None:
        return ""
    late = "" if estimate.finished else " The time limit cut it short, so it may be too high."
    return f"Estimated deficiency in the population: {estimate.value:.3g}\n" + _wrap(
        "This is an estimate, not a bound. The bracket of the observed deficiency covers the",
        f"solver's error and not the sample's.{late}",
    )


def _is_noisy(findings: Findings) -> bool:
    noise, value = findings.noise, findings.deficiency.value
    return noise is not None and value > findings.args.tol and noise.value >= CLOSE * value


def _noise(findings: Findings) -> str:
    args, counts, noise = findings.args, findings.table.values, findings.noise
    if noise is None:
        sparse = can_resample(counts) and np.median(counts.sum(axis=1)) < 100 * counts.shape[1]
        if sparse and args.noise_floor is None and findings.deficiency.upper > args.tol:
            return "Many rows have few observations: --noise-floor shows how much of this is noise."
        return ""
    shuffles = _count(len(noise.deficiencies), "shuffle")
    line = f"Noise floor: {noise.value:.3g}, the deficiency with shuffled labels ({shuffles})"
    if not _is_noisy(findings):
        return line
    remedies = [] if args.smoothing else ["--smoothing auto to resist it"]
    remedies += [] if findings.held_out else ["--held-out to measure the risk on new data"]
    advice = f"Give {', and '.join(remedies)}." if remedies else "Judge by the held-out risk."
    return f"{line}\n" + _wrap("Noise could account for much of the observed deficiency.", advice)


def _path(findings: Findings, unit: float) -> str:
    if (path := findings.path) is None:
        return ""
    columns = {"groups": path.n_features, "deficiency": [round_up(d, 6) for d in path.deficiencies]}
    if path.gaps is not None:
        scale, name = _loss_unit(findings.args.loss, unit)
        columns[f"gap{name and f' in{name}'}"] = [f"{gap / scale:.6g}" for gap in path.gaps]
    table = format_table(list(columns), zip(*columns.values(), strict=True))
    return f"By number of groups, learnt and measured on the observed table, unsmoothed:\n{table}"


def _held_out(findings: Findings, unit: float) -> str:
    if (result := findings.held_out) is None:
        return ""
    scale, name = _loss_unit(_scoring(findings), unit)

    def row(label: str, risk: float, error: float | None = None) -> list[str]:
        if not np.isfinite([risk, result.prior_risk]).all():
            return [label, f"{risk / scale:.6g}", "", ""]
        gain, dust = result.prior_risk - risk, 1e-10 * abs(risk)
        gain = gain if abs(gain) > dust else 0.0
        spread = "" if error is None else f"{error / scale if error > dust else 0:.2g}"
        return [label, f"{risk / scale:.6g}", f"{gain / scale:.4g}", spread]

    rows = [row("no feature", result.prior_risk)]
    for k, risk, error in zip(result.n_groups, result.risks, result.errors, strict=True):
        rows.append(row(_count(k, "group"), risk, error))
    rows.append(row("no grouping", result.ungrouped_risk))
    lines = [
        f"On held-out observations ({result.n_folds} folds), with the loss {_scoring(findings)}"
        f"{name and f', in{name}'}:",
        format_table(["", "risk", "gain", "standard error"], rows),
    ]
    if findings.args.choose_k:
        lines.append(f"Chose {result.chosen}: the fewest within one standard error of the best.")
    if np.isinf([*result.risks, result.ungrouped_risk]).any() and not findings.args.smoothing:
        lines.append("inf: a label occurred where training had none. --smoothing auto mends that.")
    elif result.risks.min() > result.prior_risk + 1e-10 * abs(result.prior_risk):
        lines.append("The groups do worse on new data than no feature at all.")
    return "\n".join(lines)
