"""Writing files so that a failure or Ctrl-C leaves no partial one, and text stays text."""

import csv
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from .errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

FORMULA = r"[=+@\t\r-]"
"""How the text that a spreadsheet would run begins."""
SIGNED = "[+-]([+-]*|inf|[.,$€£]?[0-9][0-9 .,'\xa0\u202f\u2019]*([eE][+-]?[0-9]+)?[%$€£]?)"
"""What begins in that way and is no formula: a number with its marks, or a dash."""


@contextmanager
def _scratch_for(path: PathLike) -> Iterator[Path]:
    target = Path(path).resolve()
    scratch = target.parent / f".{uuid.uuid4().hex}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Give a file name.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only. Give another name.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
        scratch.touch()
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def check_writable(path: PathLike) -> None:
    """Raise now, before any slow work, what `atomic_path` would raise on starting."""
    with _scratch_for(path):
        pass


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    with _scratch_for(path) as scratch:
        if os.path.exists(path):
            shutil.copymode(path, scratch)
        yield scratch
        scratch.replace(Path(path).resolve())


def as_text_cell(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and re.match(f"'*{FORMULA}", cell)
    return "'" + cell if risky and not re.fullmatch(SIGNED, cell) else cell


def original_cell(cell: str) -> str:
    """Undo `as_text_cell`."""
    return cell[1:] if re.match(f"'+{FORMULA}", cell) else cell


def write_csv(path: PathLike, header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
    """Write a UTF-8 CSV file atomically."""
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text_cell, header))
        writer.writerows(map(as_text_cell, row) for row in rows)
