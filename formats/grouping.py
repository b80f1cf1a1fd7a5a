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
from .spelling import any_number, clean


@stored()
@dataclass(frozen=True, eq=False, repr=False)
class Grouping(Result):
    """A map from categories to groups, with a forecast of the label for each group.

    Attributes:
        groups: `[x]`, each category's group; for a soft map, its likeliest.
        fallback: The group of an unseen category: the one whose posterior is nearest the prior
            in relative entropy.
        posteriors: `[group, y]`, the distribution of the label in each group, after smoothing.
        masses: `[group]`, the share of the observations in each group.
        smoothing: The pseudo-counts per row that were used; 0 for none.
        edges: For intervals of a number, the increasing cut points: group i holds the values in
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

    def to_frame(self) -> pd.DataFrame:
        """A row for each group, indexed by its number.

        Ranges come in their own order. Other groups come by the rate of the second of two labels,
        by their mean, or along the line on which their rates differ most. The columns are:

        - `members`: the categories or the range, as text; for intervals also `at_least`, `below`.
        - `count` and `share` of the observations.
        - `rate_<label>` for each label, after smoothing; or the `mean` of a numeric target.
        - `woe`, the weight of evidence for the second of two labels; or `woe_<label>` for each.
        """
        return self._profiles().frame()

    @property
    def _categories(self) -> Sequence[Hashable]:
        return self.x_labels or range(len(self.groups))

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
            edges=self.edges,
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
        notes = [*sheet.notes, f"Anything else joins group {self.fallback}."]
        if self.smoothing:
            notes.append(f"Forecasts are smoothed with {self.smoothing:.3g} pseudo-counts.")
        return sheet._replace(notes=notes).html()

    @property
    def special(self) -> dict[Hashable, int]:
        """The group of each category that `edges` do not place: codes, text and missing values."""
        names = self._categories
        numbers, edges = as_numbers(names), self.edges
        apart = np.ones(len(names), dtype=bool)
        if edges is not None:
            apart = np.isnan(numbers) | (np.searchsorted(edges, numbers, "right") != self.groups)
        return {names[x]: int(self.groups[x]) for x in np.flatnonzero(apart).tolist()}

    def assign(self, categories: Iterable[Any]) -> Array:
        """The group of each category. None and NaN are the missing category."""
        refuse_masked(categories, "categories")
        kind = getattr(getattr(categories, "dtype", None), "kind", None)
        if self.edges is not None and kind in ("i", "u", "f"):  # measurements seldom repeat
            numbers = pd.Series(categories).to_numpy(float, na_value=np.nan)
            return np.where(np.isnan(numbers), self.assign([None]), self._place_numbers(numbers))
        codes, distinct = number_labels(pd.Series(categories, copy=False) if kind else categories)
        groups = self.place(distinct)[1]
        return np.asarray(np.where(groups < 0, self.fallback, groups)[codes])

    def place(self, distinct: Sequence[Hashable]) -> tuple[Array, Array]:
        """Each category's row in `groups` and its group, with -1 where it has none."""
        rows = find_rows(distinct, self._categories, self.untyped)
        groups = np.where(rows < 0, -1, self.groups[rows])
        if self.edges is not None:
            numbers = as_numbers(distinct)
            between = (rows < 0) & ~np.isnan(numbers)
            groups[between] = self._place_numbers(numbers[between])
        return rows, groups

    def _place_numbers(self, numbers: Array) -> Array:
        groups, special = np.searchsorted(np.asarray(self.edges), numbers, "right"), self.special
        for code, group in zip(as_numbers(list(special)), special.values(), strict=True):
            groups[np.isin(numbers, precisions(code))] = group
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


def as_numbers(names: Sequence[Hashable]) -> Array:
    """Each name as a number, or NaN if it is none."""
    found = [name if isinstance(name, float) else any_number(clean(name)) for name in names]
    return np.array(found, dtype=float)
