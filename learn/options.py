"""The estimators' arguments that name columns, or that may differ from column to column."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.settings import as_count
from ..formats.categories import find_rows, value_of
from ..problems.features.spec import as_constraints
from .columns import holds_numbers, is_measurement, is_plain_numbers
from .grouping import DEFAULT_GROUPS, Spec
from .selection import AUTO_SIZES

Sources = tuple[int, ...]
"""The positions in X of the columns behind an output: one, or several that are crossed."""


class Plan(NamedTuple):
    """What to fit to a column or a crossing. `cuts` holds False, True or both, to choose among."""

    parts: list[pd.Series]
    cuts: tuple[bool, ...]
    sizes: Sequence[int]
    spec: Spec


def _is_list(value: Any) -> bool:
    return not isinstance(value, str | bytes) and hasattr(value, "__iter__")


def _place(key: Any, columns: Sequence[pd.Series], name: str) -> int:
    names = [column.name for column in columns]
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, Integral) and not isinstance(key, bool) and 0 <= int(key) < len(names):
        return int(key)
    positions = f" A number is a position, from 0 to {len(names) - 1}." * isinstance(key, Integral)
    raise InputError(f"{name} names {key!r}, which is not a column of X.{positions}")


def read_sources(cross: Any, columns: Sequence[pd.Series]) -> list[Sources]:
    """Each column alone, and then each crossing."""
    sources = [(j,) for j in range(len(columns))]
    crossings: list[Sources] = []
    for keys in cross if _is_list(cross) else [] if cross is None else [cross]:
        places = tuple(_place(key, columns, "cross") for key in keys) if _is_list(keys) else ()
        if len(set(places)) < max(len(places), 2) or places in crossings:
            raise InputError(
                "cross must list different tuples of two or more different columns, as in "
                f"[('a', 'b')]; found {keys!r}."
            )
        for key, place in zip(keys, places, strict=True):
            if is_measurement(columns[place]):
                raise InputError(
                    f"cross names {key!r}, which holds measurements. Only categories are crossed: "
                    "cut it into intervals in an earlier step, or make it a Categorical."
                )
        crossings.append(places)
    return [*sources, *crossings]


def _by_column(
    value: Any, name: str, default: Any, columns: Sequence[pd.Series], sources: Sequence[Sources]
) -> list[Any]:
    """One value for all, or `{column: value}`, as a value for each output."""
    if not isinstance(value, Mapping):
        return [value] * len(sources)
    values = [default] * len(sources)
    for key, own in value.items():
        parts = key if isinstance(key, tuple) else (key,)
        places = tuple(_place(part, columns, name) for part in parts)
        if places not in sources:
            raise InputError(f"{name} names {key!r}, which is not in cross.")
        values[sources.index(places)] = own
    return values


def _as_sizes(n_groups: Any) -> Sequence[int]:
    if isinstance(n_groups, str) and n_groups != "auto":
        raise InputError(f"n_groups must be a whole number or 'auto'; got {n_groups!r}.")
    return AUTO_SIZES if isinstance(n_groups, str) else [as_count(n_groups, "n_groups")]


def _as_codes(special: Any, column: pd.Series) -> tuple[Hashable, ...]:
    """The special codes as this column holds them, so that "-9" is -9 as it is in `transform`."""
    codes = tuple(special) if _is_list(special) else () if special is None else (special,)
    if any(map(_is_list, codes)):
        raise InputError(f"special must list single values, as in [-9, -8]; got {special!r}.")
    if codes and isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories.tolist()
        pairs = zip(codes, find_rows(codes, categories), strict=True)
        return tuple(code if row < 0 else categories[row] for code, row in pairs)
    if codes and holds_numbers(column):
        single = str(column.dtype).lower() == "float32"
        return tuple(_as_number(code, single) for code in codes)
    return codes


def _as_number(code: Hashable, single: bool) -> Hashable:
    value = value_of(code) if isinstance(code, str) else code
    if not isinstance(value, Real):
        return code
    return np.float32(value).item() if single and isinstance(value, float) else value


def _read_intervals(intervals: Any, columns: Sequence[pd.Series]) -> list[bool | None]:
    """Whether to cut each column, or None if that is left open."""
    if isinstance(intervals, bool):
        return [intervals] * len(columns)
    if isinstance(intervals, str) and intervals == "auto":
        return [None] * len(columns)
    if not _is_list(intervals):
        raise InputError(
            f"intervals must be 'auto', True, False or a list of columns; got {intervals!r}."
        )
    named = {_place(key, columns, "intervals") for key in intervals}
    return [j in named for j in range(len(columns))]


def _readings(column: pd.Series, spec: Spec, named: bool) -> tuple[bool, ...]:
    """`intervals="auto"`. A constraint on the order is a reason to cut, if there is an order."""
    listed = column.isin(spec.special) if spec.special else None
    rest = column if listed is None else column[~listed]
    if spec.monotone or (listed is not None and (named or listed.any())):
        numbers = holds_numbers(rest) if named else is_plain_numbers(rest)
        return (numbers or bool(getattr(rest.dtype, "ordered", False)),)
    if is_measurement(column):
        return (True,)
    amounts = is_plain_numbers(column) and column.nunique() > 2
    return (False, True) if amounts else (False,)


def make_plans(
    grouper: Any, spec: Spec, columns: Sequence[pd.Series], sources: Sequence[Sources]
) -> list[Plan]:
    """Read a `FeatureGrouper`'s arguments for each of its outputs.

    A trend or special codes given for all columns go to those that are cut into intervals.
    """
    defaults = {"n_groups": DEFAULT_GROUPS, "min_share": 0, "monotone": None, "special": ()}
    given = {name: getattr(grouper, name) for name in defaults}
    values = [_by_column(given[name], name, defaults[name], columns, sources) for name in given]
    wanted, plans = _read_intervals(grouper.intervals, columns), []
    unused: dict[str, bool] = {}
    for places, size, share, trend, codes in zip(sources, *values, strict=True):
        parts, cut = [columns[j] for j in places], len(places) == 1 and wanted[places[0]]
        share, trend = as_constraints(share, trend)
        own = replace(spec, min_share=share, monotone=trend, special=_as_codes(codes, parts[0]))
        asked = [name for name in ("monotone", "special") if getattr(own, name)]
        named = [name for name in asked if isinstance(given[name], Mapping)]
        cuts = _readings(parts[0], own, bool(named)) if cut is None else (cut,)
        unused |= {name: unused.get(name, True) and not any(cuts) for name in asked}
        if named and not any(cuts):
            key = tuple(columns[j].name or j for j in places)
            raise _not_ordered(named[0], f"{key if key[1:] else key[0]!r} is not one")
        if not any(cuts):
            own = replace(own, monotone=None, special=())
        if own.loss is None and (own.monotone or own.min_share):
            own = replace(own, loss="log")  # the search for least deficiency takes no constraints
        plans.append(Plan(parts, cuts, _as_sizes(size), own))
    for name in filter(unused.get, unused):
        raise _not_ordered(name, "X has none")
    return plans


def _not_ordered(name: str, cause: str) -> InputError:
    return InputError(
        f"{name} is for a column that is cut into intervals, and {cause}. That takes numbers or "
        "an ordered Categorical, which intervals must not leave out."
    )
