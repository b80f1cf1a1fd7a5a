"""What `lecam features --prove` says."""

import argparse
import math

from ...problems.features.results import FeatureMap
from ..report import round_down


def proof_sentence(found: FeatureMap, args: argparse.Namespace, scale: float, name: str) -> str:
    """The line that follows the gap's, rounded down. The gap's unit is `scale`, called `name`."""
    floor, gap = found.gap_floor, found.gap
    assert floor is not None and gap is not None
    rivals = f"no grouping into {len(found.masses)}{' runs' * args.ordered}"
    rivals += " that meets the constraints" * bool(args.min_share or args.monotone)
    if floor.method == "exact" or floor.value == gap:
        return f"Proved: {rivals} loses less than this."
    percent = math.floor(1000 * floor.value / gap) / 10
    if not percent:
        return "Next to nothing was proved about how much less another grouping could lose."
    least = f"{round_down(floor.value / scale, 6)}{name}"
    return f"Proved: {rivals} loses less than {percent:g}% of this. The floor is {least}."
