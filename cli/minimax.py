"""`lecam minimax`: the least risk that a rule can guarantee for every label."""

import argparse
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.display.sheet import format_table
from ..core.errors import InputError
from ..core.files import write_csv
from ..core.losses import NAMED, SquaredError
from ..problems.decisions.minimax.measure import minimax_risk
from ..problems.decisions.repetition import repeated
from .options import add_outputs, add_solver_options, solver_settings
from .report import MOST_ROWS, Report, bracket_fields, likeliest_table, rounded
from .tables import add_table_options, load_loss, load_matrix, load_vector

MOST_ACTIONS = 4
SUMMARY = "find the minimax risk, with its rule and the least favourable prior"
EXAMPLE = """
lecam minimax '0.8,0.1,0.1;0.1,0.4,0.5' --loss '0,1;4,0'
lecam minimax '0.9,0.1;0.5,0.5;0.1,0.9' --values 0.1,0.5,0.9 --repeat 10 --out rule.csv"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, either = parser.add_argument, parser.add_mutually_exclusive_group(required=True)
    add("experiment", metavar="EXPERIMENT", help="labels by outputs: a file, or typed")
    matrix = "labels by actions: a file, or as '0,1;4,0'"
    either.add_argument("--loss", help=f"{', '.join(NAMED)}, or {matrix}")
    either.add_argument("--values", help="for squared error, each label's number: a file, or typed")
    add("--repeat", type=int, metavar="N", help="see N independent outputs, and not one")
    add_outputs(parser, "the rule")
    add_solver_options(parser, tol=None)
    add_table_options(parser, observations=False)


def run(args: argparse.Namespace) -> Report:
    experiment = load_matrix(args, args.experiment, "EXPERIMENT")
    if args.values is None:
        loss = load_loss(args, args.loss)
    else:
        loss = SquaredError(load_vector(args, args.values, "--values"))
    if args.repeat is not None:
        if args.repeat < 1:
            raise InputError(f"--repeat must be at least 1; got {args.repeat}.")
        experiment = repeated(experiment, args.repeat)
    result = minimax_risk(experiment, loss, **solver_settings(args))
    labels, outputs = result.y_labels or range(len(result.prior)), list(experiment.columns)
    if args.repeat is not None:
        outputs = [_type_name(experiment.columns.names, counts) for counts in outputs]
    actions = ["estimate"] if result.rule.ndim == 1 else result.action_labels or labels
    names = {"labels": list(labels), "outputs": outputs, "actions": list(actions)}
    points = {"prior": result.prior, "risks": result.risks, "rule": result.rule}
    risks = [f"{risk:.7g}" for risk in result.risks]
    choices = [_describe(entry, actions) for entry in result.rule[:MOST_ROWS]]
    heading = "forecast" if isinstance(loss, str) and not result.action_labels else "action"
    parts = [
        f"Minimax risk: {rounded(result)} (solver: {result.solver})",
        likeliest_table("label", labels, result.prior, "least favourable prior", risk=risks),
        format_table(["output", heading], zip(outputs, choices, strict=False)),
    ]
    text = "\n\n".join(parts)
    if (count := len(outputs)) > MOST_ROWS:
        text += f"\nThese are the first {MOST_ROWS} of {count:,} outputs; --out has them all."
    rule = zip(outputs, result.rule.reshape(count, -1), strict=True)
    rows = ([x, *row.tolist()] for x, row in rule)
    save = partial(write_csv, header=["output", *actions], rows=rows)
    return Report({"risk": bracket_fields(result), **names, **points}, text, save)


def _type_name(outputs: Sequence[Hashable], counts: tuple[int, ...]) -> str:
    return " + ".join(f"{count} of {x}" for x, count in zip(outputs, counts, strict=True) if count)


def _describe(entry: Any, actions: Sequence[Hashable]) -> str:
    """An estimate, a sure choice, or the likeliest choices with their probabilities."""
    if np.ndim(entry) == 0:
        return f"{entry:.7g}"
    likely = [a for a in np.argsort(-entry, kind="stable") if entry[a].round(6)]
    if len(likely) == 1:
        return str(actions[likely[0]])
    parts = [f"{actions[a]} ({entry[a]:.6f})" for a in likely[:MOST_ACTIONS]]
    return ", ".join(parts + ["..."] * (len(likely) > MOST_ACTIONS))
