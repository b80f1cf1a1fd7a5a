"""The order of a column's values, those that stand outside it, and the edges between runs."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, normalise_rows
from ..core.inputs import Labelled
from ..formats.categories import find_rows, precisions, respell_numbers
from ..formats.scales import CLOCK, DURATION, NUMBER, edges_between, in_seconds, positions_of
from ..formats.spelling import any_number, clean

_MOST_SEEDS = 64
_MOST_PROBED = 200

_CODE = re.compile(r"0\d+")
"""No amount is written with a leading zero."""


class Line(NamedTuple):
    """Each value's position, or NaN if it has none. With no `scale`, they only rank levels.

    Attributes:
        names: The values as a map is to spell them, if their own spelling needs a file's marks.
    """

    positions: Array
    scale: str | None
    names: Sequence[Hashable] | None = None

    @property
    def inside(self) -> Array:
        return np.asarray(~np.isnan(self.positions))


def find_line(
    values: Sequence[Hashable],
    special: Sequence[Hashable] = (),
    *,
    insist: bool = False,
    as_listed: bool = False,
) -> Line | None:
    """The order of values of which most are, or spell, numbers, times or durations.

    Args:
        insist: Whether numbers with leading zeros are amounts too.
        as_listed: Whether the values are in their order already. They are then levels, unless they
            rise along a scale.
    """
    probed = values[:: 1 + len(values) // _MOST_PROBED]
    kinds = Counter(_scale_of(name) for name in probed if clean(name) and name not in special)
    if kinds[DURATION]:
        kinds[DURATION] += kinds.pop(CLOCK, 0)
    scale = next((kind for kind, count in kinds.items() if 2 * count > kinds.total()), None)
    if scale == NUMBER and not (insist or as_listed):
        scale = None if any(isinstance(v, str) and _CODE.fullmatch(v) for v in values) else scale
    line = None if scale is None else Line(positions_of(values, scale), scale)
    if not as_listed:
        return line
    if line is not None:
        rising = line.positions[line.inside & ~find_special(values, line, special)[0]]
        if (rising[1:] > rising[:-1]).all():
            return line
    missing = [not clean(name) for name in values]
    return Line(np.where(missing, np.nan, np.arange(len(values))), None)


def _scale_of(name: Hashable) -> str | None:
    return NUMBER if any_number(clean(name)) is not None else in_seconds(name)[0]


def find_special(
    values: Sequence[Hashable], line: Line, special: Sequence[Hashable]
) -> tuple[Array, list[Hashable]]:
    """Which values are special codes, however either is typed; and the codes that none is."""
    listed, absent = np.zeros(len(values), dtype=bool), list[Hashable]()
    for code in dict.fromkeys(special):
        position = positions_of([code], line.scale)[0] if line.scale else np.nan
        if np.isnan(position):
            others = np.flatnonzero(~line.inside) if line.scale else np.arange(len(values))
            found = others[
                find_rows([values[i] for i in others.tolist()], [code], untyped=True) >= 0
            ]
        else:
            found = np.flatnonzero(np.isin(line.positions, precisions(float(position))))
        listed[found] = True
        if not len(found) and find_rows([code], absent, untyped=True)[0] < 0:
            absent.append(code)
    return listed, absent


class Order(NamedTuple):
    """Groups are runs of the rows of a table that are `inside`. The others may join any group.

    Attributes:
        spans: If the rows inside lie on a `scale`, the least and greatest of each, `[row, 2]`.
    """

    inside: Array
    spans: Array | None
    scale: str | None

    @classmethod
    def of(cls, table: Labelled) -> "Order":
        """Rows as they come. If their names mostly rise along a scale, the rest lie outside."""
        line = find_line(table.rows, as_listed=True) if table.rows else None
        if line is None or line.scale is None:
            return cls(np.ones(len(table.values), dtype=bool), None, None)
        return cls(line.inside, np.repeat(line.positions[line.inside, None], 2, 1), line.scale)

    def edges(self, groups: Array) -> Array | None:
        """Finite points between each run's values and the next's."""
        if self.spans is None or self.scale is None:
            return None
        starts = np.flatnonzero(np.diff(groups[self.inside])) + 1
        return edges_between(self.spans[starts - 1, 1], self.spans[starts, 0], self.scale)


def in_plain_numbers(joint: Any, where: str = "joint") -> Any:
    """A table from a file, with numbers such as 1,125 read as the file means them."""
    if not isinstance(joint, pd.DataFrame) or "sep" not in joint.attrs:
        return joint
    marks = joint.attrs.get("decimal"), joint.attrs["sep"]
    if (plain := respell_numbers(list(map(str, joint.index)), *marks, where)) is None:
        return joint
    # Observations are sorted by value. A table of counts keeps the order that its author gave it.
    merged = joint.groupby(plain.places, sort="columns" in joint.attrs).sum()
    merged.index = pd.Index([plain.names[i] for i in merged.index], name=joint.index.name)
    merged.attrs = joint.attrs
    return merged


def place_unordered(rows: Array, runs: Array, n_apart: int, least_weight: float) -> Array:
    """Each row's group: the run nearest in L1, or one of up to `n_apart` groups after them.

    A row that joins the nearest run cannot carry its rate past another's, so a trend survives.
    Each group apart forms round the row that brings the rows nearest to their groups.
    """
    weights, prior = rows.sum(axis=1), normalise_rows(rows.sum(axis=0) + runs.sum(axis=0))
    posteriors = normalise_rows(rows, prior)

    def distances(centres: Array) -> Array:
        return np.array([np.abs(posteriors - centre).sum(axis=1) for centre in centres]).round(14)

    to_runs = distances(normalise_rows(runs, prior))
    groups, nearest = to_runs.argmin(axis=0), to_runs.min(axis=0)
    heaviest = np.argsort(-weights, kind="stable")[:_MOST_SEEDS]
    to_seeds = distances(np.vstack([normalise_rows(rows.sum(axis=0)), posteriors[heaviest]]))
    for group in range(len(runs), len(runs) + n_apart):
        drawn = to_seeds < nearest
        savings = (drawn * (nearest - to_seeds)) @ weights * (drawn @ weights >= least_weight)
        if savings[seed := savings.argmax()] > 0:
            groups[drawn[seed]], nearest = group, np.minimum(nearest, to_seeds[seed])
    return np.asarray(groups)
