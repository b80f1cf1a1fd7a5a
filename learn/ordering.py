"""The order of a table's rows, the rows that stand outside it, and the edges between runs."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, normalise_rows
from ..core.inputs import Labelled
from ..formats.categories import find_rows, respell_numbers
from ..formats.grouping import as_numbers

_MOST_SEEDS = 64


class Order(NamedTuple):
    """Groups are runs of the rows that are `inside`. The others may join any group.

    Attributes:
        spans: If the rows inside stand for numbers, the least and greatest of each, `[row, 2]`.
    """

    inside: Array
    spans: Array | None

    @classmethod
    def of(cls, table: Labelled, special: Collection[Hashable] = ()) -> "Order":
        """Rows as they come. If their names are mostly increasing numbers, the rest lie outside."""
        inside = np.ones(len(table.values), dtype=bool)
        if not table.rows:
            return cls(inside, None)
        rows = find_rows(list(special), table.rows, untyped=True)
        inside[rows[rows >= 0]] = False
        numbers = np.where(inside, as_numbers(table.rows), np.nan)
        known = numbers[~np.isnan(numbers)]
        if len(known) and 2 * len(known) >= inside.sum() and (known[1:] > known[:-1]).all():
            return cls(~np.isnan(numbers), np.stack([known, known], axis=1))
        return cls(inside, None)

    def edges(self, groups: Array) -> Array | None:
        """Finite points between each run's numbers and the next's."""
        if self.spans is None:
            return None
        starts, largest = np.flatnonzero(np.diff(groups[self.inside])) + 1, np.finfo(float).max
        below, above = self.spans[starts - 1, 1], self.spans[starts, 0]
        middle = np.clip(below, -largest, largest) / 2 + np.clip(above, -largest, largest) / 2
        return np.asarray(np.where(middle > below, middle, above))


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
