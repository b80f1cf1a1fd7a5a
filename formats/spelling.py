"""How cells are spelt: names as text, and numbers with decimal commas or thousands marks."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.labels import is_missing

SPACES = " \t\r\n\xa0"

NO_NUMBER = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", ".", "\\n")
"""In lower case, how R, SAS, spreadsheets and databases write that a number is missing."""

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


def without_nul(text: str) -> str:
    """Text that is to stand in a query."""
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}. Remove it first.")
    return str(text)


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
            remedy = "Name the decimal mark with --decimal . or --decimal ,"
            raise InputError(f"{where}: {cell} could be {point:g} or {comma:g}. {remedy}")
    return "."


def natural_order(name: str) -> tuple[int, float, str]:
    """A sort key: numbers by value, then other text, then the empty name."""
    number = any_number(name)
    return (0, number, name) if number is not None else (1 if name else 2, 0.0, name)
