"""Proofs as versioned JSON. Every number is text, so that no reader rounds it."""

import json
import math
from decimal import Context
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpz

from ...core.errors import InputError
from ...core.files import PathLike, atomic_path
from ...core.limits import MAX_PROOF_BYTES, MAX_PROOF_DIGITS, MAX_PROOF_NUMBERS, MAX_PROOF_WORK
from .arithmetic import DIGITS, Number, each
from .divergences import NAMED
from .reading import rational
from .statements import KINDS, Fields, Statement

FORMAT, VERSION = "lecam-proof", 1

Claim = tuple[Fraction | float, Fraction | float]

_MAY_BE_INFINITE = ("loss", "costs", "input_costs", "rate")
_REMEDY = "Save the proof again."


def decimal_text(end: Fraction | float) -> str:
    """An end of a bracket, written out exactly."""
    if isinstance(end, float):
        return str(end)
    decimal = Context(DIGITS).divide(end.numerator, end.denominator)
    return str(decimal if Fraction(decimal) == end else end).lower()


def spell(fields: Fields) -> Fields:
    """A statement's problem or points, as nested lists of text."""
    return {name: v if v is None else each(str, v).tolist() for name, v in fields.items()}


def write_proof(path: PathLike, kind: str, problem: Fields, points: Fields, claim: Claim) -> None:
    ends = dict(zip(("lower", "upper"), map(decimal_text, claim), strict=True))
    record = {"format": FORMAT, "version": VERSION, "kind": kind, "claim": ends}
    record |= {"problem": problem, "points": points}
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in record.items())
    data = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    try:
        _parse(data)
    except InputError as error:
        raise InputError(f"Cannot write {path}, which could not be rechecked: {error}") from None
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)


def read_proof(path: PathLike) -> tuple[Statement, Claim]:
    """A file's statement, and the bracket that it claims. Nothing is proved yet."""
    try:
        with Path(path).open("rb") as file:
            return _parse(file.read(MAX_PROOF_BYTES + 1))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from None


def _parse(data: bytes) -> tuple[Statement, Claim]:
    if len(data) > MAX_PROOF_BYTES:
        raise InputError(f"it is over the limit of {MAX_PROOF_BYTES:,} bytes.")
    if (count := max(1, *map(data.count, (b",", b"[", b"{")))) > MAX_PROOF_NUMBERS:
        raise InputError(f"it is over the limit of {MAX_PROOF_NUMBERS:,} numbers.")
    try:
        record = json.loads(data, parse_float=str, parse_int=str, object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON ({error}). {_REMEDY}") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError("it is not a proof. Write one with verify(result, ...).save(path).")
    if record.get("version") != str(VERSION):
        raise InputError(
            f"it has format version {_brief(record.get('version'))}, and this lecam reads version "
            f"{VERSION}. Upgrade lecam."
        )
    name = record.get("kind")
    if not isinstance(name, str) or name not in KINDS:
        raise InputError(f"its kind is {_brief(name)}, and not one of {', '.join(KINDS)}.")
    kind, tables = KINDS[name], _Tables(min(MAX_PROOF_DIGITS, MAX_PROOF_WORK // count))
    problem = tables.read(_section(record, "problem", kind.problem), kind.problem)
    points = tables.read(_section(record, "points", kind.points), kind.points)
    claim = _section(record, "claim", ("lower", "upper"))
    return Statement(name, problem, points), (_end(claim["lower"]), _end(claim["upper"]))


def _unique(pairs: list[tuple[str, Any]]) -> Fields:
    """A repeated name could show a person one claim, and the check another."""
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a name is repeated")
    return record


def _brief(value: Any) -> str:
    return ascii(value[:40]) if isinstance(value, str) else f"a {type(value).__name__}"


def _section(record: Fields, part: str, names: Any) -> Fields:
    section = record.get(part)
    if not isinstance(section, dict) or set(section) != set(names):
        raise InputError(f"its {part} must hold just {', '.join(names)}. {_REMEDY}")
    return section


def _number(text: Any, name: str, may_be_infinite: bool) -> Number:
    if isinstance(text, str) and len(text) > 2 * MAX_PROOF_DIGITS:
        raise InputError(f"a number in {name} is over the limit of {MAX_PROOF_DIGITS:,} digits.")
    number = rational(text) if isinstance(text, str) else None
    if number is None or (number is math.inf and not may_be_infinite):
        raise InputError(f"{name} holds {_brief(text)} where a number belongs. {_REMEDY}")
    return number


def _end(text: Any) -> Fraction | float:
    number = -math.inf if text == "-inf" else _number(text, "the claim", True)
    return number if isinstance(number, float) else Fraction(int(number.p), int(number.q))


class _Tables:
    """Reads a file's arrays of rationals. Axes with the same letter must have the same size."""

    def __init__(self, most_digits: int) -> None:
        self.most_digits, self.sizes = most_digits, dict[str, int]()

    def read(self, section: Fields, axes: dict[str, str]) -> Fields:
        return {name: self._field(section[name], name, axes[name]) for name in axes}

    def _field(self, value: Any, name: str, axes: str) -> Any:
        if (name == "output_prior" and value is None) or (name == "f" and value in tuple(NAMED)):
            return value
        level = [value]
        for axis in axes:
            for row in level:
                size = len(row) if isinstance(row, list) else 0
                if not size or size != self.sizes.setdefault(axis, size):
                    raise InputError(f"the shape of {name} does not fit the rest. {_REMEDY}")
            level = [entry for row in level for entry in row]
        numbers = [_number(text, name, name in _MAY_BE_INFINITE) for text in level]
        self._check_digits([number for number in numbers if number is not math.inf], name)
        return np.array(numbers, dtype=object).reshape([self.sizes[axis] for axis in axes])[()]

    def _check_digits(self, numbers: list[Number], name: str) -> None:
        """Exact sums take time and memory with the size of their common denominator."""
        longest, common = max((number.height_bits() for number in numbers), default=0), fmpz(1)
        for denominator in {number.q for number in numbers}:
            common = common.lcm(denominator)
            if max(longest, common.bit_length()) * math.log10(2) > self.most_digits:
                raise InputError(
                    f"the numbers in {name}, over their common denominator, are over the limit of "
                    f"{self.most_digits:,} digits. Give counts or short decimals."
                )
