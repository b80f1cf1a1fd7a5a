"""Proofs as versioned JSON. Every number is text, so that no reader rounds it."""

import json
import math
import re
from decimal import Context
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpz

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.files import PathLike, atomic_path
from ...core.limits import MAX_PROOF_BYTES, MAX_PROOF_DIGITS, MAX_PROOF_NUMBERS, MAX_PROOF_WORK
from .arithmetic import DIGITS, Number, each
from .divergences import NAMED
from .reading import rational
from .sparse import Sparse, dense
from .statements import KINDS, Fields, Statement

FORMAT, VERSION = "lecam-proof", 1

Claim = tuple[Fraction | float, Fraction | float]

_MAY_BE_INFINITE = ("loss", "costs", "input_costs", "rate")
_KEPT_SPARSE = ("costs", "channel", "decoder")
_PARTS = {"format", "version", "kind", "claim", "problem", "points"}
_SPARSE_PARTS = ("shape", "places", "values")
_MOST_DENSE = 100_000  # entries of a table that is written out in full, however many are 0
_MOST_SHOWN, _SHOWN = 8, Context(9)
_INDEX = re.compile("[0-9]{1,18}")
_REMEDY = "Save the proof again."


def decimal_text(end: Fraction | float) -> str:
    """An end of a bracket, written out exactly."""
    if isinstance(end, float):
        return str(end)
    decimal = Context(DIGITS).divide(end.numerator, end.denominator)
    # Python refuses to print an integer of over 4,300 digits, and FLINT does not.
    return str(decimal if Fraction(decimal) == end else rational(end)).lower()


def spell(fields: Fields) -> Fields:
    """A statement's problem or points, as text in nested lists."""
    return {name: value if value is None else _spell(value) for name, value in fields.items()}


def _spell(table: Any) -> Any:
    if (size := math.prod(getattr(table, "shape", ()))) > _MOST_DENSE:
        held = Sparse.of(table)
        if len(held.values) < size / 3:
            parts = np.array(held.shape), held.places, held.values
            return {
                name: each(str, part).tolist()
                for name, part in zip(_SPARSE_PARTS, parts, strict=True)
            }
    return each(str, dense(table, "a table")).tolist()


def describe(problem: Fields) -> str:
    """Every field of a problem: its numbers if they are few, and otherwise its shape."""

    def brief(value: Any) -> str:
        if math.prod(shape := getattr(value, "shape", ())) > _MOST_SHOWN:
            return f"<{' x '.join(map(str, shape))}>"
        if shape:
            return f"[{', '.join(map(brief, dense(value, 'a table')))}]"
        if isinstance(value, str | float):
            return str(value)
        rounded = _SHOWN.divide(int(value.p), int(value.q))
        return format(rounded if rounded == int(rounded) else rounded.normalize(), "g")

    return ", ".join(f"{name} = {brief(v)}" for name, v in problem.items() if v is not None)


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
    if extra := record.keys() - _PARTS:  # a person could take it for part of the problem
        raise InputError(f"it holds {_brief(min(extra))}, which is no part of a proof. {_REMEDY}")
    name = record.get("kind")
    if not isinstance(name, str) or name not in KINDS:
        raise InputError(f"its kind is {_brief(name)}, which this lecam does not know.")
    kind, tables = KINDS[name], _Tables()
    problem = tables.read(_section(record.get("problem"), "problem", kind.problem), kind.problem)
    points = tables.read(_section(record.get("points"), "points", kind.points), kind.points)
    tables.check_digits(count)
    claim = _section(record.get("claim"), "claim", ("lower", "upper"))
    return Statement(name, problem, points), (_end(claim["lower"]), _end(claim["upper"]))


def _unique(pairs: list[tuple[str, Any]]) -> Fields:
    """A repeated name could show a person one claim, and the check another."""
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a name is repeated")
    return record


def _brief(value: Any) -> str:
    return ascii(value[:40]) if isinstance(value, str) else f"a {type(value).__name__}"


def _section(section: Any, part: str, names: Any) -> Fields:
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


def _misfit(name: str) -> InputError:
    return InputError(f"the shape of {name} does not fit the rest. {_REMEDY}")


def _indices(texts: Any, name: str) -> list[int]:
    if not (
        isinstance(texts, list) and all(isinstance(t, str) and _INDEX.fullmatch(t) for t in texts)
    ):
        raise InputError(f"the shape and places of {name} must be whole numbers. {_REMEDY}")
    return [int(text) for text in texts]


class _Tables:
    """Reads a file's arrays of rationals. Axes with the same letter must have the same size."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.numbers: list[tuple[str, list[Number]]] = []
        self.n_implied = 0
        """The entries of the sparse tables that were made dense."""

    def read(self, section: Fields, axes: dict[str, str]) -> Fields:
        return {name: self._field(section[name], name, axes[name]) for name in axes}

    def _field(self, value: Any, name: str, axes: str) -> Any:
        if (name == "output_prior" and value is None) or (name == "f" and value in tuple(NAMED)):
            return value
        if isinstance(value, dict) and axes:
            table = self._sparse(_section(value, name, _SPARSE_PARTS), name, axes)
            if name in _KEPT_SPARSE:
                return table
            self.n_implied += math.prod(table.shape)
            return dense(table, name)
        level = [value]
        for axis in axes:
            for row in level:
                self._check_size(len(row) if isinstance(row, list) else 0, axis, name)
            level = [entry for row in level for entry in row]
        return self._numbers(level, name).reshape([self.sizes[axis] for axis in axes])[()]

    def _sparse(self, parts: Fields, name: str, axes: str) -> Sparse:
        shape, places = (_indices(parts[part], name) for part in ("shape", "places"))
        values = parts["values"]
        if len(shape) != len(axes) or not isinstance(values, list) or len(values) != len(places):
            raise _misfit(name)
        for size, axis in zip(shape, axes, strict=True):
            self._check_size(size, axis, name)
        if any(low >= high for low, high in pairwise([*places, math.prod(shape)])):
            raise InputError(f"the places in {name} must rise, and lie within its shape. {_REMEDY}")
        return Sparse(tuple(shape), np.array(places, np.int64), self._numbers(values, name))

    def _check_size(self, size: int, axis: str, name: str) -> None:
        if not 0 < size <= MAX_PROOF_NUMBERS or size != self.sizes.setdefault(axis, size):
            raise _misfit(name)

    def _numbers(self, texts: list[Any], name: str) -> Array:
        numbers = [_number(text, name, name in _MAY_BE_INFINITE) for text in texts]
        self.numbers.append((name, [number for number in numbers if number is not math.inf]))
        return np.array(numbers, dtype=object)

    def check_digits(self, count: int) -> None:
        """Exact sums take time and memory with the size of their common denominator."""
        most = min(MAX_PROOF_DIGITS, MAX_PROOF_WORK // (count + self.n_implied))
        for name, numbers in self.numbers:
            longest, common = max((number.height_bits() for number in numbers), default=0), fmpz(1)
            for denominator in {number.q for number in numbers}:
                common = common.lcm(denominator)
                if max(longest, common.bit_length()) * math.log10(2) > most:
                    raise InputError(
                        f"the numbers in {name}, over their common denominator, are over the limit "
                        f"of {most:,} digits. Give counts or short decimals."
                    )
