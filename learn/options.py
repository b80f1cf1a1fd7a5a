"""The estimators' arguments that name columns, or that may differ from column to column."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import pandas as pd

from ..core.errors import InputError
from ..core.settings import as_count
from ..problems.features.spec import as_constraints
from .columns import Column, read_column
from .grouping import DEFAULT_GROUPS, Spec
from .held_out import AUTO_SIZES

Sources = tuple[int, ...]
"""The positions in X of the columns behind an output: one, or several that are crossed."""


class Plan(NamedTuple):
    """What to fit to a column or a crossing."""

    column: Column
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
            if _is_measurement(columns[place]):
                raise InputError(
                    f"cross names {key!r}, which holds measurements. Only categories are crossed: "
                    "cut it into intervals in an earlier step, or make it a Categorical."
                )
        crossings.append(places)
    return [*sources, *crossings]


def _is_measurement(column: pd.Series) -> bool:
    """Whether a column holds only numbers, not all whole. Whole numbers may well be codes."""
    kinds = "floating", "mixed-integer-float", "decimal"
    return pd.api.types.infer_dtype(column) in kinds and bool((column.dropna() % 1).any())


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


def _with_size(spec: Spec, n_groups: Any) -> Spec:
    if not isinstance(n_groups, str):
        return replace(spec, n_features=as_count(n_groups, "n_groups"))
    if n_groups != "auto":
        raise InputError(f"n_groups must be a whole number or 'auto'; got {n_groups!r}.")
    return replace(spec, choices=AUTO_SIZES)


def _as_codes(special: Any) -> tuple[Hashable, ...]:
    codes = tuple(special) if _is_list(special) else () if special is None else (special,)
    if any(map(_is_list, codes)):
        raise InputError(f"special must list single values, as in [-9, -8]; got {special!r}.")
    return codes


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


def make_plans(
    grouper: Any, spec: Spec, columns: Sequence[pd.Series], sources: Sequence[Sources]
) -> list[Plan]:
    """Read a `FeatureGrouper`'s arguments for each of its outputs.

    A trend or special codes given for all columns go to those that have an order. Given for one
    column, they say that it has.
    """
    defaults = {"n_groups": DEFAULT_GROUPS, "min_share": 0, "monotone": None, "special": ()}
    given = {name: getattr(grouper, name) for name in defaults}
    values = [_by_column(given[name], name, defaults[name], columns, sources) for name in given]
    wanted, plans = _read_intervals(grouper.intervals, columns), []
    unused: dict[str, bool] = {}
    for places, size, share, trend, codes in zip(sources, *values, strict=True):
        parts, cut = [columns[j] for j in places], len(places) == 1 and wanted[places[0]]
        (share, trend), codes = as_constraints(share, trend), _as_codes(codes)
        asked = [name for name, value in (("monotone", trend), ("special", codes)) if value]
        named = [name for name in asked if isinstance(given[name], Mapping)]
        insist = cut is None and bool(named) and isinstance(parts[0].dtype, pd.CategoricalDtype)
        column = read_column(parts, codes, insist or cut).under(trend, len(columns))
        # A column of only codes and gaps has no order to break.
        is_bare = cut is not False and all(v is None or v in codes for v in column.values)
        lacks_order = column.line is None and not is_bare
        unused |= {name: unused.get(name, True) and lacks_order for name in asked}
        if named and lacks_order:
            key = tuple(columns[j].name or j for j in places)
            raise _not_ordered(named[0], f"{key if key[1:] else key[0]!r} is not one")
        column = column._replace(may_be_codes=column.may_be_codes and not named)
        plans.append(Plan(column, _with_size(replace(spec, min_share=share, monotone=trend), size)))
    for name in filter(unused.get, unused):
        raise _not_ordered(name, "X has none")
    return plans


def _not_ordered(name: str, cause: str) -> InputError:
    return InputError(
        f"{name} is for a column that is cut into intervals, and {cause}. That takes numbers, "
        "times or an ordered Categorical, which intervals must not leave out."
    )
