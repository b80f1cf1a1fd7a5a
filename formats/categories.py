"""The identity of a category, whichever library or file it came through.

Text is itself: `007`, `7` and `7.0` are three categories. A number, flag or time is its value, and
meets any text that spells the value as programs write it.
"""

import functools
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import warn
from .spelling import (
    NO_NUMBER,
    Typed,
    any_number,
    choose_decimal,
    clean,
    natural_order,
    parse_number,
)

CROSS = " | "
"""What joins the parts of a crossed category."""

MISSING = "missing"
"""The value of a missing category."""

_WORDS: dict[str, Hashable] = {**dict.fromkeys(NO_NUMBER, MISSING), "true": True, "false": False}
_WHOLE = r"-?(?:0|[1-9][0-9]{0,300})"
_NUMBER = re.compile(rf"({_WHOLE})(?:\.0+)?|{_WHOLE}(?:\.[0-9]+)?(?:e[+-]?[0-9]+)?|-?inf")
_CLOCK = r"\d\d:\d\d(?::\d\d(?:\.\d{1,6}(\d*))?)?"
_DAY = re.compile(rf"\d{{4}}-\d\d-\d\d(?:[T ]{_CLOCK}(?:Z|[+-][\d:]+)?)?")
_TIME = re.compile(_CLOCK)
_DURATION = re.compile(r"-?\d+ days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)?")


def value_of(name: Any) -> Hashable:
    """The number, flag, time or duration that a name is or spells; `MISSING`; or else None.

    A time is its instant, in UTC if it has no zone, with its digits beyond the microsecond.
    """
    text = clean(name)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if number := _NUMBER.fullmatch(text.lower()):
        return int(number[1]) if number[1] else _shortest(float(text))
    try:
        if day := _DAY.fullmatch(text):
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC), (day[1] or "").rstrip("0")
        if clock := _TIME.fullmatch(text):
            return time.fromisoformat(text), (clock[1] or "").rstrip("0")
        if _DURATION.fullmatch(text):
            duration: timedelta = pd.Timedelta(str(text))  # pandas 2 refuses a subclass
            return duration
    except (ValueError, OverflowError):
        pass
    return None


def _shortest(number: float) -> float:
    """A 32-bit 0.1 is 0.1 in a file and 0.10000000149 in memory. Both are one category."""
    if abs(number) < 2**23 and float(single := np.float32(number)) == number:
        return float(str(single))
    return number


def precisions(number: float) -> list[float]:
    """A number, and what it is in a column of the other precision, if that is the same category."""
    short = _shortest(number)
    single = float(np.float32(short)) if abs(short) < 2**23 else short
    return sorted({short, single}) if _shortest(single) == short else [number]


def is_text(name: Any) -> bool:
    return isinstance(name, str) and type(name) is not Typed


def are_values(names: Sequence[Hashable]) -> bool:
    """Whether a column of a text file with these cells holds numbers, flags or times."""
    values: set[Hashable] = {None}
    for name in names:
        if (value := value_of(name)) in values:
            return False
        values.add(value)
    return True


def spell(name: Any) -> str:
    """A category as a file spells it. Escapes keep different crossings apart."""
    if not isinstance(name, tuple):
        return str(clean(name))
    return CROSS.join(clean(part).replace("\\", "\\\\").replace("|", r"\|") for part in name)


def split(name: Any, n_parts: int) -> tuple[Any, ...]:
    """The parts of a crossed category, from a tuple or its spelling. Anything else is one part."""
    if not isinstance(name, str) or n_parts == 1:
        return name if isinstance(name, tuple) and n_parts > 1 else (name,)
    # A spelling that was stripped has lost the space beside a missing part.
    return tuple(re.sub(r"\\(.)", r"\1", part).strip(" ") for part in re.split(r"(?<!\S)\|", name))


def find_rows(
    wanted: Sequence[Hashable], known: Iterable[Hashable], untyped: bool = False
) -> Array:
    """The place of each name among those known, or -1.

    A name is looked for as it is, then by its spelling, and then by its value. Two texts never
    meet by value, unless the known names are `untyped`: they came from a file, so that they are
    values if all of them can be.
    """
    places = {name: i for i, name in enumerate(known)}
    rows = np.array([places.get(name, -1) for name in wanted], dtype=int)
    if (rows >= 0).all():
        return rows
    n_parts = max((len(n) for n in (*places, *wanted) if isinstance(n, tuple)), default=1)
    lost = np.flatnonzero(rows < 0)
    names = [wanted[i] for i in lost.tolist()]
    if n_parts > 1:
        found = _find_crossings(names, list(places), untyped, n_parts)
    else:
        found = _find_spellings(names, list(places), untyped)
    rows[lost] = np.array([*places.values(), -1])[found]
    return rows


def _find_spellings(wanted: list[Any], known: list[Any], untyped: bool) -> list[int]:
    spelt = {clean(name): i for i, name in enumerate(known)}
    rows = [spelt.get(clean(name), -1) for name in wanted]
    typed = untyped and are_values(known)
    among_text = not typed and any(map(is_text, known))

    @functools.cache
    def by_value(with_text: bool) -> dict[Hashable, int]:
        values = {value_of(n): i for i, n in enumerate(known) if with_text or not is_text(n)}
        # Among text, NaN is a name like any other.
        return {v: i for v, i in values.items() if v not in (None, MISSING if among_text else None)}

    for j, name in enumerate(wanted):
        if rows[j] < 0 and (values := by_value(typed or not is_text(name))):
            rows[j] = values.get(value_of(name), -1)
    return rows


def _find_crossings(wanted: list[Any], known: list[Any], untyped: bool, n_parts: int) -> list[int]:
    """Each part is found in its own column."""
    crossings = [split(name, n_parts) for name in (*known, *wanted)]
    fitting = [i for i, parts in enumerate(crossings) if len(parts) == n_parts]
    n_known, numbered = sum(i < len(known) for i in fitting), []
    for column in zip(*(crossings[i] for i in fitting), strict=True):
        numbered.append(find_rows(column, dict.fromkeys(column[:n_known]), untyped).tolist())
    keys = dict(zip(fitting, zip(*numbered, strict=True), strict=True))
    places = {keys[i]: i for i in fitting[:n_known]}
    return [places.get(keys.get(i, ()), -1) for i in range(len(known), len(crossings))]


class Respelt(NamedTuple):
    """Each old name's place among the new ones."""

    places: Array
    names: list[str]


def respell_numbers(
    names: Sequence[str], decimal: str | None, sep: str, where: object
) -> Respelt | None:
    """A column's numbers in order, with decimal points and one spelling each.

    Alone, a cell such as 1,234 does not say which number it is. None means that the cells are
    mostly not numbers, or need no change.
    """
    alone = [any_number(name) for name in names]
    if 2 * alone.count(None) > len(names):
        return None
    decimal = decimal or choose_decimal(names, sep, where)
    numbers = [parse_number(name, decimal) for name in names]
    if numbers == alone and len(set(numbers) - {None}) == len(names) - numbers.count(None):
        return None
    spelt = [
        name if n is None else str(clean(n + 0.0)) for name, n in zip(names, numbers, strict=True)
    ]
    places = {name: i for i, name in enumerate(sorted(set(spelt), key=natural_order))}
    return Respelt(np.array([places[name] for name in spelt]), list(places))


_TOKEN = re.compile(r"(?<!\w)[-.]+\d+|\d+|[^\s\0_.,;:!?'\"()/\u2018-\u201d\u2010-\u2015-]")


def warn_of_lookalikes(names: Iterable[Hashable], what: str) -> None:
    """Warn if two texts differ only in case, spacing or punctuation. 1.5 and 15 differ in more."""
    first: dict[tuple[str, ...], str] = {}
    pairs = []
    for name in names:
        if isinstance(name, str):
            key = tuple(_TOKEN.findall(unicodedata.normalize("NFKC", name).casefold()))
            if set(key) - {"|"} and first.setdefault(key, name) != name:
                pairs.append((first[key], name))
    if pairs:
        more = f", as do {len(pairs) - 1:,} more" if len(pairs) > 1 else ""
        fault = f"{pairs[0][0]!r} and {pairs[0][1]!r} differ only in case, spacing or punctuation"
        warn(f"{what} {fault}{more}. They are kept apart; respell one to merge them.", UserWarning)
