"""From one column of a sample to a table of counts, and from there to groups or modes."""

from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.inputs import Labelled
from ..core.labels import number_labels
from ..core.limits import check_size
from ..core.settings import Settings
from ..formats.grouping import Grouping
from ..problems.modal.modes import modes
from .grouping import Recipe, fit_grouping, midpoints
from .smoothing import as_strength, smooth


class Sample(NamedTuple):
    """The class number and positive weight of each row."""

    labels: Array
    weights: Array
    classes: tuple[Hashable, ...]


def is_measurement(column: pd.Series) -> bool:
    """Whether a column holds only numbers, not all whole. Whole numbers may well be codes."""
    if pd.api.types.infer_dtype(column) not in ("floating", "mixed-integer-float", "decimal"):
        return False
    values = column.dropna().to_numpy(float)
    return bool((values != np.round(values)).any())


def _order(name: Hashable) -> tuple[int, Any, str]:
    if isinstance(name, Real):
        return 0, name, ""
    return (2, "", "") if name is None else (1, str(name), type(name).__name__)


def count_column(column: pd.Series, sample: Sample) -> Labelled:
    """The weight of each category in each class. Sorted, so that row order plays no part."""
    try:
        codes, distinct = number_labels(column)
    except TypeError as error:
        raise TypeError(
            f"Each category in the X argument must be a string, a number or a date: {error}."
        ) from None
    counts = _count(codes, len(distinct), sample)
    order = sorted(range(len(distinct)), key=lambda i: _order(distinct[i]))
    return Labelled(counts[order], tuple(distinct[i] for i in order), sample.classes)


def _count(codes: Array, n_rows: int, sample: Sample) -> Array:
    width = len(sample.classes)
    check_size("The table of categories by classes", n_rows, width)
    cells = np.bincount(codes * width + sample.labels, sample.weights, n_rows * width)
    return cells.reshape(n_rows, width)


def group_column(
    sample: Sample, recipe: Recipe, max_bins: int, job: tuple[pd.Series, bool], settings: Settings
) -> Grouping:
    """The grouping of a column, given with whether to cut it into intervals."""
    (column, cut), name = job, job[0].name
    columns, present = None if name is None else (name,), column.notna().to_numpy()
    if not cut or not present.any():
        return fit_grouping(count_column(column, sample), recipe, settings, columns).grouping
    for value in () if column.dtype.kind in "biuf" else column[present]:
        if not isinstance(value, Real | Decimal):
            where = "A column" if name is None else f"Column {name!r}"
            raise InputError(f"{where} is to be cut into intervals, but holds {value!r}.")
    values, places = np.unique(column[present].to_numpy(float), return_inverse=True)
    starts = _bin_starts(np.bincount(places, sample.weights[present]), max_bins)
    codes = np.full(len(column), len(starts))
    codes[present] = np.searchsorted(starts, places, side="right") - 1
    names = (*values[starts].tolist(), *(() if present.all() else (None,)))
    binned = Labelled(_count(codes, len(names), sample), names, sample.classes)
    grouping = fit_grouping(binned, replace(recipe, ordered=True), settings, columns).grouping
    # A bin is named by its least value, so the cuts are placed again among the values themselves.
    cuts = starts[np.flatnonzero(np.diff(grouping.groups[: len(starts)])) + 1]
    return replace(grouping, edges=midpoints(values[cuts - 1], values[cuts]))


def _bin_starts(weights: Array, max_bins: int) -> Array:
    if len(weights) <= max_bins:
        return np.arange(len(weights))
    # By its middle, so that a heavy value such as 0 gets a bin to itself.
    bins = np.minimum((weights.cumsum() - weights / 2) / weights.sum() * max_bins, max_bins - 1)
    return np.asarray(np.unique(bins.astype(int), return_index=True)[1])


def column_modes(
    sample: Sample, n_modes: int, smoothing: Any, column: pd.Series, _: Settings
) -> tuple[tuple[Hashable, ...], Array, Array, float]:
    """One column's categories, features, correlations and smoothing, padded to `n_modes`."""
    table = count_column(column, sample)
    check_size("The modal features", len(table.values), n_modes)
    strength = as_strength(smoothing, table.values)
    found = modes(smooth(table.values, strength))
    count = min(n_modes, int((found.correlations > 1e-12).sum()))
    features, correlations = np.zeros((len(table.values), n_modes)), np.zeros(n_modes)
    features[:, :count] = found.x_features[:, :count]
    correlations[:count] = found.correlations[:count]
    return table.rows or (), features, correlations, strength
