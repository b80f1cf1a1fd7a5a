"""`lecam compare`: the deficiency in both directions, and the Blackwell order."""

import argparse
from typing import Any

from ..core.display.sheet import format_table
from ..core.inputs import align
from ..problems.deficiency.comparison import BlackwellOrder, compare_experiments
from ..problems.deficiency.measure import Deficiency
from .options import add_solver_options, solver_settings
from .report import Report, bracket_fields, round_down, rounded
from .tables import add_table_options, load_channel, load_vector

VERDICTS = {
    "equivalent": "A and B are equivalent: each is a garbling of the other.",
    "first": "A is better than B: B is a garbling of A, and A is not one of B.",
    "second": "B is better than A: A is a garbling of B, and B is not one of A.",
    "incomparable": "A and B are incomparable: each is better for some loss.",
    "undecided": "The order is undecided. Allow more time, or raise --tol.",
}
LARGEST_PRINTED = 400
SUMMARY = "compare two experiments in both directions"
EXAMPLE = """
lecam compare '0.7,0.3,0;0,0.3,0.7' '0.9,0.1;0.1,0.9' --evidence
lecam compare old_sensor.csv new_sensor.csv --prior worst"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="A", help="a row for each label that sums to 1: a file, or typed")
    add("second", metavar="B", help="another experiment on the same labels")
    add("--prior", help="label weights: a file, typed as 0.3,0.7, or 'worst' (default: uniform)")
    add("--evidence", action="store_true", help="print each garbling or separating loss")
    add_solver_options(parser)
    add_table_options(parser, observations=False)


def run(args: argparse.Namespace) -> Report:
    first, second = load_channel(args, args.first, "A"), load_channel(args, args.second, "B")
    second = align(second, "B", len(first.values), first.rows, "rows of A")
    prior = load_vector(args, args.prior, "--prior", "worst")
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
    return Report(fields, "\n\n".join(parts))


def _fields(found: Deficiency, order: BlackwellOrder) -> dict[str, Any]:
    return {
        "deficiency": bracket_fields(found),
        "prior": found.prior,
        "holds": order.holds,
        "garbling": order.garbling,
        "separating_loss": order.separating_loss,
        "labels": found.y_labels,
        "source_outputs": found.z_labels,
        "target_outputs": found.x_labels,
    }


def _evidence(order: BlackwellOrder, source: str, target: str) -> str:
    found = order.deficiency
    if order.garbling is not None:
        title = f"This garbling turns {source}'s outputs (rows) into {target}'s (columns)."
        matrix, names = order.garbling, found.z_labels
    elif order.separating_loss is not None:
        title = (
            f"With this loss (labels by actions) and a uniform prior, {source}'s Bayes risk "
            f"exceeds {target}'s by at least {round_down(found.lower, 6)}."
        )
        matrix, names = order.separating_loss, found.y_labels
    else:
        return f"It is not yet known whether {target} is a garbling of {source}."
    if matrix.size > LARGEST_PRINTED:
        return f"{title}\nIt is too large to print here; --json has it."
    rows = [
        [name, *(f"{round(entry, 6) + 0.0:.6g}" for entry in row)]
        for name, row in zip(names or range(len(matrix)), matrix, strict=True)
    ]
    return f"{title}\n{format_table(['', *(found.x_labels or range(matrix.shape[1]))], rows)}"
