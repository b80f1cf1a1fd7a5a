"""What a command reports: aligned tables and brackets for people, JSON for scripts."""

import json
import math
from collections.abc import Callable, Hashable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.display.sheet import format_table, heaviest
from ..core.results import Certified

MOST_ROWS = 40

_NARROW_SHARE, _NARROW_WIDTH = 1e-4, 1e-6
"""A converged bracket prints as one number if it is this narrow, beside its value or outright."""


class Report(NamedTuple):
    """What a command found, in each form that its flags can ask for.

    Attributes:
        fields: For `--json`.
        text: For a person.
        save: What writes `--out`, given its name.
        draw: What draws `--plot`, given an empty figure.
        status: The exit code.
    """

    fields: dict[str, Any]
    text: str
    save: Callable[[str], None] | None = None
    draw: Callable[[Any], Any] | None = None
    status: int = 0


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def as_json(fields: dict[str, Any]) -> str:
    """Strict JSON, in which infinity is the string "inf"."""
    return json.dumps(_plain(fields), indent=2, allow_nan=False)


def likeliest_table(
    noun: str, names: Sequence[Hashable], prior: Array, title: str, **more: Sequence[str]
) -> str:
    """A distribution under this title, beside any further columns."""
    shown = heaviest(prior, MOST_ROWS)
    rows = [[names[i], f"{prior[i]:.6f}", *(cells[i] for cells in more.values())] for i in shown]
    text = format_table([noun, title, *more], rows)
    if len(shown) < len(prior):
        total = f"{len(prior):,} {noun}s"
        text += f"\nThese are the {MOST_ROWS} likeliest of {total}; --json has them all."
    return text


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


def _digits_down_to(place: int, value: float, most: int) -> int:
    """The significant digits of a value as far as that of 10^place."""
    return max(1, min(most, Decimal(value).adjusted() - place + 1))


def round_outward(lower: float, upper: float, digits: int = 9) -> tuple[str, str]:
    """The ends of a bracket, as far as the second digit of its width."""
    if not 0 < upper - lower < math.inf:
        return round_down(lower, digits), round_up(upper, digits)
    place = Decimal(upper - lower).adjusted() - 1
    low, high = (_digits_down_to(place, end, digits) for end in (lower, upper))
    return round_down(lower, low), round_up(upper, high)


class Rounded(NamedTuple):
    """A certified number as text, and a bracket that holds as printed: `+/- e` or `in [a, b]`."""

    value: str
    bracket: str

    def __str__(self) -> str:
        return f"{self.value} {self.bracket}"


def rounded(result: Certified, unit: float = 1.0, digits: int = 8) -> Rounded:
    """Round to the digits that the bracket supports. Of a wide one, the value is the safe end."""
    lower, upper = result.lower / unit, result.upper / unit
    width = upper - lower
    narrow = width <= max(_NARROW_SHARE * abs(lower), _NARROW_WIDTH) < math.inf
    if not (result.converged and narrow):
        low, high = round_outward(lower, upper, digits)
        return Rounded(low if result.value == result.lower else high, f"in [{low}, {high}]")
    middle = lower + width / 2
    if width:
        middle = round(middle, -Decimal(width).adjusted() - 1)
    value = f"{middle:z.{digits}g}"
    error = max(abs(Decimal(value) - Decimal(repr(float(end)))) for end in (lower, upper))
    return Rounded(value, f"+/- {round_up(float(error), 1)}")


def as_floor(result: Certified) -> str:
    """A lower bound for a sentence. If rounding raised it, its bracket goes with it."""
    text = rounded(result)
    return text.value if float(text.value) <= result.lower else f"{text.value} ({text.bracket})"
