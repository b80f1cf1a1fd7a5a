"""Printing results: aligned tables and brackets for people, JSON for scripts."""

import json
import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

import numpy as np

from ..core.results import Certified


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def print_json(report: dict[str, Any]) -> None:
    """Print strict JSON, in which infinity is the string "inf"."""
    print(json.dumps(_plain(report), indent=2, allow_nan=False))


def bracket_fields(result: Certified, unit: float = 1.0) -> dict[str, Any]:
    """A certified number as JSON fields."""
    numbers = {name: getattr(result, name) / unit for name in ("value", "lower", "upper")}
    return {**numbers, "converged": result.converged, "solver": result.solver}


def round_down(value: float, digits: int = 9) -> str:
    """Print a lower bound so that the printed number is one too."""
    return f"{float(Context(digits, ROUND_FLOOR).plus(Decimal(repr(float(value))))):.{digits}g}"


def round_up(value: float, digits: int = 9) -> str:
    """Print an upper bound so that the printed number is one too."""
    return f"{float(Context(digits, ROUND_CEILING).plus(Decimal(repr(float(value))))):.{digits}g}"


def format_bracket(result: Certified, unit: float = 1.0) -> str:
    """`[lower, upper]`, rounded outward."""
    return f"[{round_down(result.lower / unit)}, {round_up(result.upper / unit)}]"


def format_table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """Align columns: the first to the left, the others to the right."""
    texts = (map(str, row) for row in (header, *rows))
    cells = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in texts]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    )
