"""Numbers, times and durations as positions on a line, which is what a map's edges cut.

A time's position is its seconds since 1970 in UTC, a time of day's its seconds since midnight, and
a duration's its seconds.
"""

import re
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from .categories import value_of
from .spelling import any_number, clean

NUMBER, TIME, CLOCK, DURATION = SCALES = "number", "time", "time of day", "duration"

OF_DTYPE = {"i": NUMBER, "u": NUMBER, "f": NUMBER, "M": TIME, "m": DURATION}
"""The scale of each kind of dtype that has one."""

_PLAIN_OR_WORD = re.compile(r"(?P<number>-?[0-9]+(?:\.[0-9]+)?)|(?!inf)[a-z].*", re.IGNORECASE)
_DAY = 86_400
_ROUND_UNITS = _DAY, 3600, 60, 1
_EPOCH = datetime(1970, 1, 1)


def as_numbers(names: Sequence[Hashable]) -> Array:
    """Each name as a number, or NaN if it is none."""
    return np.array(list(map(_as_number, names)), dtype=float)


def _as_number(name: Hashable) -> float | None:
    if isinstance(name, float):
        return name
    if isinstance(name, str) and (quick := _PLAIN_OR_WORD.fullmatch(name)):  # as most cells are
        return float(name) if quick["number"] else None
    return any_number(clean(name))


def positions_of(names: Sequence[Hashable], scale: str) -> Array:
    """Where each name lies on a scale, or NaN."""
    if scale == NUMBER:
        return as_numbers(names)
    # A duration of less than a day is spelt like a time of day.
    kinds = (scale, CLOCK) if scale == DURATION else (scale,)
    return np.array([at if kind in kinds else np.nan for kind, at in map(in_seconds, names)])


def in_seconds(name: Any) -> tuple[str | None, float]:
    """The scale and position of a time or a duration, or of its spelling."""
    value = name if isinstance(name, timedelta) else value_of(name)
    if isinstance(value, timedelta):
        return DURATION, value.total_seconds()
    if not isinstance(value, tuple):
        return None, np.nan
    if isinstance(value[0], time):
        return CLOCK, datetime.combine(_EPOCH, value[0], UTC).timestamp()
    return TIME, value[0].timestamp()


def typed_positions(column: Any) -> Array:
    """`positions_of` for a whole column or index whose dtype has a scale."""
    cells = pd.Series(column)
    if (kind := cells.dtype.kind) not in "Mm":
        return np.asarray(cells.to_numpy(float, na_value=np.nan))
    ticks = cells.to_numpy(f"{kind}8[us]", na_value=np.array("NaT", f"{kind}8[us]")[()])
    return np.where(np.isnat(ticks), np.nan, ticks.astype(np.int64) / 1e6)


def value_at(position: float, scale: str) -> Any:
    """The number, time or duration at a position. A time is in UTC, and has no zone."""
    if scale == NUMBER:
        return position
    elapsed = timedelta(seconds=position)
    if scale == DURATION:
        return pd.Timedelta(elapsed)
    return _EPOCH + elapsed if scale == TIME else (_EPOCH + elapsed).time()


def edges_between(below: Array, above: Array, scale: str) -> Array:
    """Finite points in `(below, above]`, near the middle. Between days, it is a midnight."""
    largest = np.finfo(float).max
    middle = np.clip(below, -largest, largest) / 2 + np.clip(above, -largest, largest) / 2
    edges = np.where(middle > below, middle, above)
    for unit in () if scale == NUMBER else _ROUND_UNITS[::-1]:
        rounded = np.floor(middle / unit + 0.5) * unit
        edges = np.where((below < rounded) & (rounded <= above), rounded, edges)
    return np.asarray(edges)
