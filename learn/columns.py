"""A column's distinct values, and the rows of a table that they make as categories or in order."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, Labels
from ..core.errors import InputError
from ..core.labels import number_crossings
from ..formats.categories import split
from ..formats.scales import NUMBER, OF_DTYPE, as_numbers, typed_positions
from ..formats.spelling import clean, natural_order
from .ordering import Line, Order, find_line, find_special

MAX_BINS = 256


class Layout(NamedTuple):
    """Each value's row in a table, the rows' names, and their order if groups are runs."""

    places: Array
    names: Labels
    order: Order | None = None


class Column(NamedTuple):
    """Each observation's place among the distinct values.

    The values are sorted alike whether they are typed or are a file's text, so that neither the
    order of the rows nor their source plays a part.

    Attributes:
        line: Where the values lie, if they have an order and may be cut.
        absent: The special codes that are not among the values.
        may_be_codes: Whether they are whole numbers, whose order may mean nothing.
    """

    codes: Array
    values: Sequence[Hashable]
    line: Line | None = None
    absent: Sequence[Hashable] = ()
    may_be_codes: bool = False

    @classmethod
    def of_categories(cls, codes: Array, values: Sequence[Hashable], n_parts: int) -> "Column":
        """Sort values, or the crossings of this many columns."""
        order = _sort_names(values) if n_parts == 1 else _sort_crossings(values, n_parts)
        return cls(np.argsort(order)[codes], [values[i] for i in order])

    def in_order(
        self, line: Line | None, special: Sequence[Hashable], cut: bool | None
    ) -> "Column":
        """With this order, outside which the special codes stand. `cut` is None if that is open."""
        if line is None or cut is False:
            return self
        listed, absent = find_special(self.values, line, special)
        line = line._replace(positions=np.where(listed, np.nan, line.positions))
        numbers = line.positions[line.inside]
        if not len(numbers):
            return self
        whole = line.scale == NUMBER and bool((numbers == np.round(numbers)).all())
        return self._replace(line=line, absent=absent, may_be_codes=whole and not cut)

    def under(self, trend: str | None, n_columns: int) -> "Column":
        """A direction that can be meant for no other column says that this one has an order."""
        is_told = n_columns == 1 and trend not in (None, "auto")
        return self._replace(may_be_codes=self.may_be_codes and not is_told)

    def distinct_values(self) -> tuple[Array, Array]:
        """One spelling of each value, along the line if there is one; and each value's place there.

        So `1.5` and `1.50`, or one time in two zones, are counted together, as they are if typed.
        """
        if self.line is None or self.may_be_codes:
            return np.arange(len(self.values)), np.arange(len(self.values))
        return np.unique(self.line.positions, True, True, equal_nan=False)[1:]

    def as_categories(self) -> Layout:
        return Layout(np.arange(len(self.values)), tuple(self.values))

    def as_runs(self, masses: Array, max_bins: int) -> Layout:
        """Bins along the line, each named by its least value, and then the values outside it."""
        assert self.line is not None
        inside, outside = np.flatnonzero(self.line.inside), np.flatnonzero(~self.line.inside)
        positions, firsts, ranks = np.unique(self.line.positions[inside], True, True)
        most = max_bins if self.line.scale else len(positions)
        starts = _bin_starts(np.bincount(ranks, masses[inside]), most)
        stops, places = np.append(starts[1:], len(positions)), np.empty(len(self.values), dtype=int)
        places[inside] = np.repeat(np.arange(len(starts)), stops - starts)[ranks]
        places[outside] = len(starts) + np.arange(len(outside))
        # A special code that the sample lacks is listed too, or it would fall in an interval.
        values = self.line.names or self.values
        names = *(values[i] for i in (*inside[firsts[starts]], *outside)), *self.absent
        spans = np.stack([positions[starts], positions[stops - 1]], axis=1)
        order = Order(np.arange(len(names)) < len(starts), spans, self.line.scale)
        return Layout(places, names, order if order.scale else order._replace(spans=None))


def _sort_names(values: Sequence[Hashable]) -> list[int]:
    """Numbers by value, then other text, then what is missing."""
    texts = [name if type(name) is str else clean(name) for name in values]
    is_all_text = set(map(type, values)) == {str}  # otherwise 7 and "7" would tie
    keys = texts if is_all_text else [*zip(texts, map(repr, values), strict=True)]
    order = np.array(sorted(range(len(texts)), key=keys.__getitem__))
    is_blank = np.array([not text for text in texts])
    return list(order[np.lexsort((as_numbers(texts)[order], is_blank[order]))].tolist())


def _sort_crossings(values: Sequence[Hashable], n_parts: int) -> list[int]:
    keys = [[natural_order(clean(part)) for part in split(name, n_parts)] for name in values]
    return sorted(range(len(keys)), key=keys.__getitem__)


def read_column(
    parts: Sequence[pd.Series], special: Sequence[Hashable] = (), cut: bool | None = False
) -> Column:
    """A column of X, or several crossed. An unordered Categorical is cut only if asked to be."""
    cells, line = parts[0], None
    if len(parts) == 1 and (scale := OF_DTYPE.get(cells.dtype.kind)):
        if isinstance(cells.dtype, np.dtype):  # pandas counts only in the machine's byte order
            cells = cells.astype(cells.dtype.newbyteorder("="))
        codes, distinct = pd.factorize(cells, sort=True)
        column = _with_missing(codes, distinct.tolist())
        line = Line(np.append(typed_positions(distinct), np.nan)[: len(column.values)], scale)
    elif len(parts) == 1 and getattr(cells.dtype, "ordered", False) and cut is not False:
        column = _with_missing(cells.cat.codes.to_numpy(int), cells.cat.categories.tolist())
        line, cut = find_line(column.values, special, as_listed=True), True
    else:
        try:
            column = Column.of_categories(*number_crossings(parts), len(parts))
        except TypeError as error:
            raise TypeError(
                f"Each category in the X argument must be a string, a number or a date: {error}."
            ) from None
        if cut or (cut is None and not isinstance(cells.dtype, pd.CategoricalDtype)):
            line = find_line(column.values, special, insist=bool(cut))
        if cut and line is None:
            _refuse_text(column.values, special, cells.name)
    return column.in_order(line, special, cut)


def _with_missing(codes: Array, values: list[Hashable]) -> Column:
    """pandas numbers a missing value -1. It becomes the last value."""
    missing = codes < 0
    if not missing.any():
        return Column(codes, values)
    return Column(np.where(missing, len(values), codes), [*values, None])


def _refuse_text(values: Sequence[Hashable], special: Sequence[Hashable], name: Hashable) -> None:
    for value in reversed(values):
        if value is not None and value not in special:
            where = "A column" if name is None else f"Column {name!r}"
            raise InputError(
                f"{where} is to be cut into intervals, but holds {value!r}. Make it numbers, times "
                "or an ordered Categorical."
            )


def _bin_starts(weights: Array, max_bins: int) -> Array:
    """A heavy value takes one bin, and the other values share the rest about equally."""
    if len(weights) <= max_bins:
        return np.arange(len(weights))
    heaviest = np.flatnonzero(weights >= np.partition(weights, -max_bins)[-max_bins])
    heaviest = heaviest[np.argsort(-weights[heaviest], kind="stable")[:max_bins]]
    light, starts = weights.copy(), {0}
    mass = light.sum()
    for value in heaviest.tolist():
        around = {value, value + 1} - starts - {len(weights)}
        shared = max_bins - len(starts) + 1
        if light[value] * shared < mass or len(around) >= shared:
            break
        starts |= around
        mass, light[value] = mass - light[value], 0.0
    shared = max_bins - len(starts) + 1
    bins = np.minimum((light.cumsum() - light / 2) / light.sum() * shared, shared - 1)
    return np.union1d(sorted(starts), np.unique(bins.astype(int), return_index=True)[1])
