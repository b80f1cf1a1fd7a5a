"""One column of a sample as numbered categories, bins of a number, or ordinal values."""

from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.inputs import Counts
from ..core.labels import number_crossings, number_labels
from .ordering import Order
from .sample import Sample

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")

MAX_BINS = 256


class Column(NamedTuple):
    """Each observation's row in the table of counts, and the rows' order if groups are runs."""

    codes: Array
    table: Counts
    order: Order | None = None

    @classmethod
    def tabulate(
        cls, codes: Array, names: Sequence[Hashable], sample: Sample, order: Order | None = None
    ) -> "Column":
        counts = sample.tabulate(codes, len(names))
        return cls(codes, Counts(counts, tuple(names), sample.classes), order)


def holds_numbers(column: pd.Series) -> bool:
    """Whether every value that is not missing is a number."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories
    return pd.api.types.infer_dtype(column) in _NUMBERS


def is_plain_numbers(column: pd.Series) -> bool:
    """Whether a column holds numbers, and is not declared to be categorical."""
    return not isinstance(column.dtype, pd.CategoricalDtype) and holds_numbers(column)


def is_measurement(column: pd.Series) -> bool:
    """Whether a column holds only numbers, not all whole. Whole numbers may well be codes."""
    if column.dtype.kind in "biu" or not is_plain_numbers(column):
        return False
    values = column.dropna().to_numpy(float)
    return bool((values != np.round(values)).any())


def is_ordinal(column: pd.Series) -> bool:
    """Whether this is an ordered Categorical, with an order other than that of numbers."""
    if not getattr(column.dtype, "ordered", False):
        return False
    return not (holds_numbers(column) and column.cat.categories.is_monotonic_increasing)


def _sort_key(name: Hashable) -> tuple[int, Any, str]:
    if isinstance(name, Real):
        return 0, name, ""
    return (2, "", "") if name is None else (1, str(name), type(name).__name__)


def _crossed_key(names: Any) -> tuple[Any, ...]:
    return tuple(map(_sort_key, names))


def as_categories(parts: Sequence[pd.Series], sample: Sample) -> Column:
    """A column, or several crossed. Categories are sorted, so that row order plays no part."""
    distinct: Sequence[Any]
    try:
        codes, distinct = number_crossings(parts)
    except TypeError as error:
        raise TypeError(
            f"Each category in the X argument must be a string, a number or a date: {error}."
        ) from None
    keys = list(map(_sort_key if len(parts) == 1 else _crossed_key, distinct))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return Column.tabulate(np.argsort(order)[codes], [distinct[i] for i in order], sample)


def as_runs(column: pd.Series, sample: Sample, max_bins: int, special: Sequence[Any]) -> Column:
    """A column in its own order, followed by its special and missing values, which have none."""
    missing = pd.isna(column.array)
    outside = missing | column.isin(special).to_numpy() if special else missing
    if outside.all():
        return as_categories([column], sample)
    inside, spans = column[~outside] if outside.any() else column, None
    if is_ordinal(column):
        names = [name for name in column.cat.categories.tolist() if name not in special]
        places = inside.cat.set_categories(names).cat.codes.to_numpy()
    else:
        for value in () if holds_numbers(inside) else inside:
            if not isinstance(value, Real | Decimal):
                where = "A column" if column.name is None else f"Column {column.name!r}"
                raise InputError(
                    f"{where} is to be cut into intervals, but holds {value!r}. Make it numbers or "
                    "an ordered Categorical, or name that value in special."
                )
        places, spans = bin_numbers(inside.to_numpy(float), sample.weights[~outside], max_bins)
        names = spans[:, 0].tolist()
    # A special code that the sample lacks is listed too, or it would fall in an interval.
    unordered = number_labels([*special, *[None] * int(missing.any())])[1]
    codes = np.empty(len(column), dtype=int)
    codes[~outside] = places
    if outside.any():
        found, distinct = number_labels(column[outside])
        codes[outside] = len(names) + np.array(list(map(unordered.index, distinct)))[found]
    order = Order(np.arange(len(names) + len(unordered)) < len(names), spans)
    return Column.tabulate(codes, [*names, *unordered], sample, order)


def in_bins(column: Column, sample: Sample, max_bins: int) -> Column:
    """A column whose rows are ordered numbers, with at most `max_bins` rows for those numbers."""
    codes, table, order = column
    if order is None or order.spans is None or len(order.spans) <= max_bins:
        return column
    sizes, unordered = table.values.sum(axis=1), np.flatnonzero(~order.inside)
    places = np.empty(len(sizes), dtype=int)
    places[order.inside], spans = bin_numbers(order.spans[:, 0], sizes[order.inside], max_bins)
    places[unordered] = len(spans) + np.arange(len(unordered))
    names = [*spans[:, 0].tolist(), *((table.rows or ())[row] for row in unordered)]
    binned = Order(np.arange(len(names)) < len(spans), spans)
    return Column.tabulate(places[codes], names, sample, binned)


def bin_numbers(numbers: Array, weights: Array, max_bins: int) -> tuple[Array, Array]:
    """Each number's bin, and the least and greatest number in each, `[bin, 2]`."""
    places, values = pd.factorize(numbers, sort=True)
    starts = _bin_starts(np.bincount(places, weights), max_bins)
    stops = np.append(starts[1:], len(values))
    bins = np.repeat(np.arange(len(starts)), stops - starts)
    return bins[places], np.stack([values[starts], values[stops - 1]], axis=1)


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
