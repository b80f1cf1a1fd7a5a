"""The report on a given feature map, which `lecam features --evaluate` prints."""

import argparse
import math
from typing import Any

from ... import figures
from ...core.display.sheet import format_table
from ...formats.lookup import encoder_for
from ...formats.storage import read_map
from ...problems.decisions.assessment import Assessment, assess_features
from ..options import solver_settings
from ..report import Report, bracket_fields, round_down, round_up, rounded
from ..tables import load_loss, load_table

_CEILINGS = ("deficiency_ceiling", "reconstruction_ceiling", "entropy_ceiling")
_RISKS = ("floor", "raw_risk", "risk", "gap", *_CEILINGS, "loss_range")


def evaluate(args: argparse.Namespace, unit: float) -> Report:
    stored, table = read_map(args.evaluate), load_table(args, args.table)
    encoder = encoder_for(stored, table.index.tolist(), args.evaluate)
    name = args.loss or "zero-one"
    result = assess_features(table, encoder, load_loss(args, name), **solver_settings(args))
    title = f"{args.evaluate} on the observed table {args.table}, with the loss {name}"
    return Report(
        fields={"loss": name, **assessment_fields(result, unit)},
        text=f"{title}\n\n{assessment_text(result, unit)}",
        draw=lambda figure: figures.plot_assessment(result, figure.gca()),
    )


def assessment_fields(result: Assessment, unit: float) -> dict[str, Any]:
    """The assessment as JSON fields. `unit` is 1 for nats or log 2 for bits."""
    name = "nats" if unit == 1 else "bits"
    is_information = result.risk_unit == "nats"
    return {
        **{key: getattr(result, key) / (unit if is_information else 1) for key in _RISKS},
        "floor_method": result.floor_method,
        "risk_unit": name if is_information else result.risk_unit,
        "deficiency": bracket_fields(result.deficiency),
        "reconstruction_error": result.reconstruction_error,
        "rate": result.rate / unit,
        "conditional_entropy": result.conditional_entropy / unit,
        "unit": name,
        "converged": result.converged,
    }


def assessment_text(result: Assessment, unit: float) -> str:
    """The assessment for a person, with every bound rounded to its safe side."""
    fields = assessment_fields(result, unit)
    ceilings = [(key.replace("_", " "), round_up(fields[key], 6)) for key in _CEILINGS]
    risks = [
        (f"{result.floor_method} floor", round_down(fields["floor"], 6)),
        ("with all of x", f"{fields['raw_risk']:.6g}"),
        ("with the features", f"{fields['risk']:.6g}"),
    ]
    lines = [
        format_table(["Bayes risk", fields["risk_unit"]], risks + ceilings),
        "",
        f"Feature gap: {fields['gap']:.6g}",
        f"Deficiency: {rounded(result.deficiency, digits=6)}",
        f"Reconstruction error: {result.reconstruction_error:.6g}",
        f"I(X;Z): {fields['rate']:.6g} {fields['unit']}",
        f"H(X|Z): {fields['conditional_entropy']:.6g} {fields['unit']}",
    ]
    if result.floor_method == "known-label":
        lines.append("For a rate-distortion floor on this many labels, use log loss or costs.")
    if math.isinf(result.loss_range):
        lines.append("The ceilings are infinite because this loss is unbounded.")
    return "\n".join(lines)
