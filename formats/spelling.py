"""How cells are spelt: names as text, and numbers with decimal commas or thousands marks."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.labels import is_missing

SPACES = " \t\r\n\xa0"

GROUPED = {
    ".": "[+-]?[1-9][0-9]{0,2}([, '\xa0\u202f\u2019][0-9]{3})+([.][0-9]*)?",
    ",": "[+-]?[1-9][0-9]{0,2}([. '\xa0\u202f\u2019][0-9]{3})+(,[0-9]*)?",
}
"""For each decimal mark, a number with marks between its thousands."""


class Typed(str):
    """The spelling of a number, flag or time that was stored as one. No option rereads it."""


def clean(value: Any) -> str:
    """A cell as text, spelt the same whichever format it came from."""
    if isinstance(value, str):
        return value if type(value) is Typed else unicodedata.normalize("NFC", value.strip(SPACES))
    if is_missing(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return Typed(str(value).lower())
    if isinstance(value, float):
        return Typed(repr(float(value)).removesuffix(".0"))
    return Typed(str(value).removesuffix(" 00:00:00"))


def parse_number(text: str, decimal: str = ".") -> float | None:
    """The number that a cell spells with this decimal mark, or None. NaN is not a number."""
    if text[:1].isalpha() and text[0] not in "iI":  # names are many, and exceptions slow
        return None
    if "_" not in text and (decimal == "." or "." not in text or type(text) is Typed):
        try:
            number = float(text.replace(decimal, "."))
            return number if number == number else None
        except ValueError:
            pass
    plain = text.replace("\u2212", "-").replace("\u221e", "inf")
    if plain.endswith("%"):
        share = parse_number(plain[:-1].rstrip(), decimal)
        return None if share is None else share / 100
    if re.fullmatch(GROUPED[decimal], plain):
        plain = re.sub(rf"[^\d+\-{decimal}]", "", plain)
    return None if plain == text else parse_number(plain, decimal)


def any_number(text: str) -> float | None:
    """The number that a cell spells with either decimal mark, or None."""
    number = parse_number(text)
    return parse_number(text, ",") if number is None else number


def choose_decimal(cells: Collection[str], sep: str, where: object) -> str:
    """The decimal mark under which most of these cells are numbers.

    Where both marks fit and disagree, as for 1.234, a comma-separated file has decimal points,
    and so has any file in which every number has a point. Otherwise the user must say.
    """
    marked = [cell for cell in cells if ("," in cell or "." in cell) and type(cell) is not Typed]
    if sep == "," and not any("," in cell for cell in marked):
        return "."
    readings = [(parse_number(cell, "."), parse_number(cell, ",")) for cell in marked]
    lead = sum((point is not None) - (comma is not None) for point, comma in readings)
    if lead or sep == "," or (sep != ";" and all("." in cell for cell in cells)):
        return "," if lead < 0 else "."
    for cell, (point, comma) in zip(marked, readings, strict=True):
        if point is not None and comma is not None and point != comma:
            raise InputError(
                f"{where}: {cell} could be {point:g} or {comma:g}. Name the decimal mark with "
                "--decimal . or --decimal ,"
            )
    return "."


def natural_order(name: str) -> tuple[int, float, str]:
    """A sort key: numbers by value, then other text, then the empty name."""
    number = any_number(name)
    return (0, number, name) if number is not None else (1 if name else 2, 0.0, name)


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
