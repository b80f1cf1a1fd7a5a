"""`lecam compare`: the deficiency in both directions, and the Blackwell order."""

import argparse
import math
from functools import partial
from typing import Any

import numpy as np

from .. import figures
from ..core.display.sheet import format_table
from ..core.errors import InputError
from ..core.files import write_csv
from ..core.inputs import Labelled, align
from ..core.pickles import held_fields
from ..problems.deficiency.comparison import BlackwellOrder, compare_experiments
from ..problems.deficiency.measure import Deficiency
from ..problems.deficiency.tradeoff import tradeoff_curve
from .options import add_outputs, add_solver_options, solver_settings
from .report import Report, bracket_fields, round_down, rounded
from .tables import add_table_options, load_channel, load_vector

VERDICTS = {
    "equivalent": "A and B are equivalent: each is a garbling of the other.",
    "first": "A is better than B: B is a garbling of A, and A is not one of B.",
    "second": "B is better than A: A is a garbling of B, and B is not one of A.",
    "incomparable": "A and B are incomparable: each is better for some loss.",
    "undecided": "The order is undecided. Allow more time, or give a --tol up to which it holds.",
}
LARGEST_PRINTED, LARGEST_DENSE = 400, 1_000_000
ALPHAS = (0, 0.001, 0.01, 0.05, 0.1, 0.25, 0.5)
SUMMARY = "compare two experiments in both directions"
EXAMPLE = """
lecam compare '0.7,0.3,0;0,0.3,0.7' '0.9,0.1;0.1,0.9' --evidence
lecam compare old_sensor.csv new_sensor.csv --prior worst --plot curves.png"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="A", help="a row for each label that sums to 1: a file, or typed")
    add("second", metavar="B", help="another experiment on the same labels")
    add("--prior", help="label weights: a file, typed as 0.3,0.7, or 'worst' (default: uniform)")
    add("--evidence", action="store_true", help="print each garbling or separating loss")
    add_outputs(parser, "the vertices of two labels' trade-off curves", "those curves")
    add_solver_options(parser, tol=None)
    add_table_options(parser, observations=False)


def run(args: argparse.Namespace) -> Report:
    first, second = load_channel(args, args.first, "A"), load_channel(args, args.second, "B")
    second = align(second, "B", len(first.values), first.rows, "rows of A")
    prior = load_vector(args, args.prior, "--prior", "worst")
    if (args.out or args.plot) and len(first.values) != 2:
        raise InputError(
            f"--out and --plot give trade-off curves, which need two labels; A has "
            f"{len(first.values)}. Give only the two rows to tell apart."
        )
    result = compare_experiments(first, second, prior, **solver_settings(args, progress=True))
    fields = {"relation": result.relation, "distance": bracket_fields(result)}
    fields["forward"] = _fields(result.forward, result.first_dominates)
    fields["backward"] = _fields(result.backward, result.second_dominates)
    numbers = [
        ("using A in place of B", result.forward),
        ("using B in place of A", result.backward),
        ("distance (the larger)", result),
    ]
    rows = [(name, *rounded(n)) for name, n in numbers]
    parts = [format_table(["Deficiency", "value", "bracket"], rows), VERDICTS[result.relation]]
    if args.evidence:
        parts.append(_evidence(result.first_dominates, "A", "B"))
        parts.append(_evidence(result.second_dominates, "B", "A"))
    report = Report(fields | {"curves": None}, "\n\n".join(parts))
    return _with_curves(report, first, second) if len(first.values) == 2 else report


def _with_curves(report: Report, first: Labelled, second: Labelled) -> Report:
    curves = {"A": tradeoff_curve(first), "B": tradeoff_curve(second)}
    vertices = [{"alpha": curve.alpha, "beta": curve.beta} for curve in curves.values()]
    fields = report.fields | {"curves": dict(zip(("first", "second"), vertices, strict=True))}
    null, other = second.rows or range(2)
    header = [f"error under {null}", *(f"{name}'s least under {other}" for name in curves)]
    columns = [np.array(ALPHAS), *(np.interp(ALPHAS, c.alpha, c.beta) for c in curves.values())]
    table = format_table(header, [[f"{cell:.6g}" for cell in row] for row in np.transpose(columns)])
    rows = ((name, *row) for name, c in curves.items() for row in np.c_[c.alpha, c.beta].tolist())

    def draw(figure: Any) -> None:
        for name, curve in curves.items():
            figures.plot_tradeoff_curve(curve, figure.gca(), label=name)

    save = partial(write_csv, header=("experiment", "alpha", "beta"), rows=rows)
    return Report(fields, f"{report.text}\n\n{table}", save, draw)


def _garbling(order: BlackwellOrder) -> Any:
    """The matrix or, if it is large, its entries that are not 0."""
    if not order.holds or _size(order, "garbling") <= LARGEST_DENSE:
        return order.garbling
    entries = order.deficiency.sparse_decoder.tocoo()
    places = {"rows": entries.row, "columns": entries.col}
    return {"shape": entries.shape, **places, "values": entries.data}


def _size(order: BlackwellOrder, evidence: str) -> int:
    return int(math.prod(held_fields(order)[evidence].shape))


def _fields(found: Deficiency, order: BlackwellOrder) -> dict[str, Any]:
    return {
        "deficiency": bracket_fields(found),
        "prior": found.prior,
        "holds": order.holds,
        "garbling": _garbling(order),
        "separating_loss": order.separating_loss,
        "labels": found.y_labels,
        "source_outputs": found.z_labels,
        "target_outputs": found.x_labels,
    }


def _evidence(order: BlackwellOrder, source: str, target: str) -> str:
    found = order.deficiency
    if order.holds:
        title = f"This garbling turns {source}'s outputs (rows) into {target}'s (columns)."
        evidence, names = "garbling", found.z_labels
    elif order.separating_loss is not None:
        title = (
            f"With this loss (labels by actions) and a uniform prior, {source}'s Bayes risk "
            f"exceeds {target}'s by at least {round_down(found.lower, 6)}."
        )
        evidence, names = "separating_loss", found.y_labels
    else:
        return f"It is not yet known whether {target} is a garbling of {source}."
    if _size(order, evidence) > LARGEST_PRINTED:
        return f"{title}\nIt is too large to print here; --json has it."
    matrix = getattr(order, evidence)
    rows = [
        [name, *(f"{round(entry, 6) + 0.0:.6g}" for entry in row)]
        for name, row in zip(names or range(len(matrix)), matrix, strict=True)
    ]
    return f"{title}\n{format_table(['', *(found.x_labels or range(matrix.shape[1]))], rows)}"
