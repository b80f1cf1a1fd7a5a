"""Users' names and numbers as short text, in which different things stay different."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any

from ..labels import is_missing

ROOM = 24
"""The characters to which a name is cut."""

_HEAD, _LEAD = 8, 3
_SHORT_DECIMAL, _DIGITS = 10, 5


def information_unit(bits: bool, in_nats: bool = True) -> tuple[float, str]:
    """What to divide an information by, and the name of its unit. Only one in nats has any."""
    if not in_nats:
        return 1.0, ""
    return (math.log(2), "bits") if bits else (1.0, "nats")


def counted(number: float, noun: str) -> str:
    """As in "1 group" and "1,200 categories"."""
    if number != 1:
        noun = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,.0f} {noun}"


def name_of(value: Hashable) -> str:
    """A category or label on one line."""
    if isinstance(value, tuple):
        return " | ".join(map(name_of, value))
    if is_missing(value) or (isinstance(value, str) and not value):
        return "(missing)"
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return text if text.isprintable() and text == text.strip() else repr(text)


def names_of(values: Iterable[Hashable]) -> list[str]:
    """Each value's name, or its `repr` where two would look alike, as 7 and "7" do."""
    pairs = [(name_of(value), value) for value in values]
    times = Counter(name for name, _ in pairs)
    return [name if times[name] == 1 else repr(value) for name, value in pairs]


def shorten(names: Sequence[str], room: int = ROOM) -> list[str]:
    """Cut long names, keeping the part of each that tells it from the names most like it."""
    if all(len(name) <= room for name in names):
        return list(names)
    shared = dict.fromkeys(names, 0)
    for pair in pairwise(sorted(shared)):
        differences = (i for i, (a, b) in enumerate(zip(*pair, strict=False)) if a != b)
        length = next(differences, len(pair[0]))
        shared |= {name: max(shared[name], length) for name in pair}
    cut = {name: _cut(name, length, room) for name, length in shared.items()}
    times = Counter(cut.values())
    return [cut[name] if times[cut[name]] == 1 else name for name in names]


def _cut(name: str, n_shared: int, room: int) -> str:
    if len(name) <= room:
        return name
    if n_shared < room - 3:
        return f"{name[: room - 3]}..."
    left = room - _HEAD - 3
    start = min(n_shared - _LEAD, len(name) - left)
    return f"{name[:_HEAD]}...{_cut(name[start:], 0, left)}"


def listing(names: Sequence[str], room: float) -> str:
    """As many names as fit, and at least one, with the number of the rest."""
    shown: list[str] = []
    for name in names:
        room -= len(name) + 2
        if room < -2 and shown:
            break
        shown.append(repr(name) if ", " in name else name)
    rest = len(names) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def ranges_between(edges: Sequence[Any]) -> list[str]:
    """`(-inf, a)`, `[a, b)`, ..., with short decimals exact, and others as long as tells apart."""
    texts = [str(edge).removesuffix(" 00:00:00") for edge in edges]
    for digits in range(_DIGITS, 18) if all(isinstance(edge, Real) for edge in edges) else ():
        texts = [_decimal(edge, digits) for edge in edges]
        if all(float(low) < float(high) for low, high in pairwise(texts)):
            break
    ends = pairwise(["-inf", *texts, "inf"])
    return [f"{'[' if i else '('}{low}, {high})" for i, (low, high) in enumerate(ends)]


def _decimal(number: float, digits: int) -> str:
    exact = max(digits, 15)
    if float(f"{number:.{_SHORT_DECIMAL}g}") == float(f"{number:.{exact}g}"):
        return f"{number:z.{exact}g}"
    whole = len(f"{abs(number):.0f}")
    return f"{number:z.{max(digits, whole + 1) if whole < exact else digits}g}"
