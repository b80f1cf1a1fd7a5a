"""A grouping fit to deploy: it has a place for every category, seen or not."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, Labels
from ..core.display.groups import GroupProfiles
from ..core.errors import InputError
from ..core.inputs import refuse_masked
from ..core.labels import number_labels
from ..core.pickles import stored
from ..core.results import Result
from .categories import CROSS, find_rows, precisions, spell
from .scales import NUMBER, OF_DTYPE, positions_of, typed_positions, value_at


@stored()
@dataclass(frozen=True, eq=False, repr=False)
class Grouping(Result):
    """A map from categories to groups, with a forecast of the label for each group.

    Attributes:
        groups: `[x]`, each category's group; for a soft map, its likeliest.
        fallback: The group number for an unseen category: that of the posterior nearest the prior
            in relative entropy.
        posteriors: `[group, y]`, the distribution of the label in each group, after smoothing.
        masses: `[group]`, the share of the observations in each group.
        smoothing: The pseudo-counts per row that were used; 0 for none.
        edges: For intervals, the increasing cut points: group i holds the values in
            `[edges[i - 1], edges[i])`. Otherwise None.
        encoder: For a soft map, the channel `[x, group]`. Otherwise None.
        columns: The names of the columns that the categories came from, if known.
        x_labels: The categories, or None if they are the row numbers.
        y_labels: The labels, or None if they are the column numbers.
        means: `[group]`, the mean of a numeric target. Otherwise None.
        total: The number of observations that it was learnt from, if known.
        untyped: Whether the categories were read from a file, where "7.0" may be the number 7.
        sizes: `[x]`, each category's count, if known. A file does not store it.
        in_order: `[x]`, if groups are runs of categories, which of these lie in the order.
        scale: What `edges` cut: a `"number"` or, in seconds, a `"time"` since 1970 in UTC, a
            `"time of day"` or a `"duration"`.
        prior: The forecast for an unseen category: `[y]`, or the mean alone in an array. If it is
            None, as in the maps of earlier releases, such a category has that of `fallback`.
        unseen: The places of any categories that are listed, but were never observed.
        counts: `[group, y]`, the observations that it was learnt from, unweighted, if known.
    """

    groups: Array
    fallback: int
    posteriors: Array
    masses: Array
    smoothing: float
    edges: Array | None = None
    encoder: Array | None = None
    columns: tuple[str, ...] | None = None
    x_labels: Labels = None
    y_labels: Labels = None
    means: Array | None = None
    total: float | None = None
    untyped: bool = field(default=False, repr=False)
    sizes: Array | None = None
    in_order: Array | None = None
    scale: str = NUMBER
    prior: Array | None = None
    unseen: Array | None = None
    counts: Array | None = None

    def to_frame(self) -> pd.DataFrame:
        """A row for each group, indexed by its number.

        Ranges come in their own order. Other groups come by the rate of the second of two labels,
        by their mean, or along the line on which their rates differ most. The columns are:

        - `members`: the categories or the range, as text; for intervals also `at_least`, `below`.
        - `count` of the observations, and `count_<label>` of each label; `share` of their weight.
        - `rate_<label>` for each label, after smoothing; or the `mean` of a numeric target.
        - `woe`, the weight of evidence for the second of two labels; or `woe_<label>` for each.
        """
        return self._profiles().frame()

    @property
    def _categories(self) -> Sequence[Hashable]:
        return self.x_labels or range(len(self.groups))

    @property
    def _known_groups(self) -> Array:
        """`groups`, with -1 for a category that was never observed."""
        if self.unseen is None:
            return self.groups
        return np.where(np.isin(np.arange(len(self.groups)), self.unseen), -1, self.groups)

    @property
    def _edge_values(self) -> list[Any]:
        """`edges` as the numbers, times or durations that they stand for."""
        edges = [] if self.edges is None else self.edges.tolist()
        return [value_at(edge, self.scale) for edge in edges]

    def _profiles(self) -> GroupProfiles:
        in_order = self.in_order
        if self.edges is not None:
            special = self.special
            in_order = np.array([name not in special for name in self._categories])
        return GroupProfiles(
            self.groups,
            self.masses,
            self.posteriors,
            self.x_labels,
            self.y_labels,
            sizes=self.sizes,
            in_order=in_order,
            encoder=self.encoder,
            edges=None if self.edges is None else self._edge_values,
            counts=self.counts,
            means=self.means,
            total=self.total,
            column=CROSS.join(self.columns) if self.columns else None,
        )

    def __repr__(self) -> str:
        profiles = self._profiles()
        column = f"column={profiles.column!r}, " if self.columns else ""
        settings = f"fallback={self.fallback}, smoothing={self.smoothing:.3g}"
        return f"Grouping({column}groups={profiles.brief()}, {settings})"

    def _repr_html_(self) -> str:
        profiles = self._profiles()
        sheet = profiles.sheet(profiles.title())
        forecast = "" if self.prior is None else ", and is forecast as all are together"
        notes = [*sheet.notes, f"Anything else joins group {self.fallback}{forecast}."]
        if self.smoothing:
            notes.append(f"Forecasts are smoothed with {self.smoothing:.3g} pseudo-counts.")
        return sheet._replace(notes=notes).html()

    @property
    def special(self) -> dict[Hashable, int]:
        """The group of each category that `edges` do not place: codes, text and missing values."""
        return {name: self.fallback if z < 0 else z for name, z in self._known_special.items()}

    @property
    def _known_special(self) -> dict[Hashable, int]:
        names, groups = self._categories, self._known_groups
        apart = np.ones(len(names), dtype=bool)
        if self.edges is not None:
            positions = positions_of(names, self.scale)
            apart = np.isnan(positions) | (self.edges.searchsorted(positions, "right") != groups)
        return {names[x]: int(groups[x]) for x in np.flatnonzero(apart).tolist()}

    def assign(self, categories: Iterable[Any]) -> Array:
        """The group of each category. None and NaN are the missing category."""
        groups = self._find(categories)
        return np.where(groups < 0, self.fallback, groups)

    def _find(self, categories: Iterable[Any]) -> Array:
        """`assign`, with -1 for an unseen category."""
        refuse_masked(categories, "categories")
        kind = getattr(getattr(categories, "dtype", None), "kind", "")
        if self.edges is not None and OF_DTYPE.get(kind) == self.scale:  # they seldom repeat
            positions = typed_positions(categories)
            return np.where(np.isnan(positions), self._find([None]), self._place_along(positions))
        codes, distinct = number_labels(pd.Series(categories, copy=False) if kind else categories)
        return np.asarray(self.place(distinct)[1][codes])

    def place(self, distinct: Sequence[Hashable]) -> tuple[Array, Array]:
        """Each category's row in `groups` and its group, with -1 where it has none."""
        rows = find_rows(distinct, self._categories, self.untyped)
        groups = np.where(rows < 0, -1, self._known_groups[rows])
        if self.edges is not None:
            positions = positions_of(distinct, self.scale)
            between = (rows < 0) & ~np.isnan(positions)
            groups[between] = self._place_along(positions[between])
        return rows, groups

    def _place_along(self, positions: Array) -> Array:
        groups = np.searchsorted(np.asarray(self.edges), positions, "right")
        special = self._known_special
        codes = positions_of(list(special), self.scale)
        for code, group in zip(codes, special.values(), strict=True):
            groups[np.isin(positions, precisions(code))] = group
        return groups


def groups_by_name(grouping: Grouping) -> dict[str, int]:
    """Each category as a file spells it, with its group. Missing is the empty name."""
    names = list(map(spell, grouping._categories))
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"Two categories are both spelt {name!r} in a file, as 7 and '7' are. Convert the "
            "column to stripped text before fitting."
        )
    return dict(zip(names, grouping.groups.tolist(), strict=True))
