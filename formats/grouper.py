"""A fitted grouper as plain data, which the estimator, its file, `lecam apply` and SQL all use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.display.groups import weight_of_evidence
from ..core.display.names import listing
from ..core.errors import InputError
from ..core.inputs import refuse_masked
from ..core.labels import number_crossings
from ..core.pickles import stored
from ..core.results import Result
from .grouping import Grouping


@stored("grouper output")
class Output(NamedTuple):
    """One grouping of a grouper, and the columns that it gives."""

    sources: tuple[int, ...]
    """Positions in X. Several are crossed, and the grouping's categories are then tuples."""
    grouping: Grouping
    names: tuple[str, ...]
    values: Array | None = None
    """`[group, name]`, or None to give the group's number."""
    unseen: Array | None = None
    """`[name]`, the values for an unseen category, or None for those of the fallback group."""

    @classmethod
    def of(cls, grouping: Grouping, output: str) -> "Output":
        """A grouping's `output`, as yet without sources or names."""
        if output == "group":
            return cls((), grouping, ())
        values, unseen = grouping.posteriors, grouping.prior
        if grouping.means is not None:
            return cls((), grouping, (), grouping.means[:, None], unseen)
        if output == "woe":
            values = weight_of_evidence(grouping.masses, values, grouping.total)
            unseen = None if unseen is None else np.zeros(len(unseen))
        shown = slice(1 if values.shape[1] == 2 else 0, None)
        return cls((), grouping, (), values[:, shown], None if unseen is None else unseen[shown])

    def find(self, columns: Sequence[Any]) -> Array:
        """Each row's group, or -1 for an unseen category, given all the columns of X."""
        if len(self.sources) == 1:
            return self.grouping._find(columns[self.sources[0]])
        codes, distinct = number_crossings([columns[j] for j in self.sources])
        return np.asarray(self.grouping._find(distinct)[codes])

    def emit(self, groups: Array) -> Array:
        """What stands for each of these groups, or for -1, `[row, name]`."""
        numbers = np.arange(len(self.grouping.masses))[:, None]
        values = numbers if self.values is None else self.values
        unseen = values[self.grouping.fallback] if self.unseen is None else self.unseen
        return np.asarray(np.vstack([values, unseen])[groups])


@stored()
@dataclass(frozen=True, eq=False, repr=False)
class Grouper(Result):
    """A fitted `FeatureGrouper` as `load_grouping` returns it. It needs no scikit-learn.

    Attributes:
        columns: The names of the columns of X, or `x0`, `x1` and so on.
        named: Whether X had names. A frame's columns are then found by name.
        outputs: For each grouping, its `sources` in X, the `grouping` itself, the `names` of its
            output columns, and the `values` `[group, name]` that stand for its groups, if any,
            with those for an `unseen` category.
        output: What those columns hold: `"group"`, `"posterior"` or `"woe"`.
    """

    columns: tuple[str, ...]
    named: bool
    outputs: tuple[Output, ...]
    output: str = "group"

    def assign(self, columns: Sequence[Any]) -> Array:
        """The groups `[row, output]`, given each column of X."""
        found = self._find(columns)
        return np.where(found < 0, [output.grouping.fallback for output in self.outputs], found)

    def _find(self, columns: Sequence[Any]) -> Array:
        return np.column_stack([output.find(columns) for output in self.outputs])

    def emit(self, groups: Array) -> Array:
        """What `transform` gives for these groups, where -1 stands for an unseen category."""
        pairs = zip(self.outputs, groups.T, strict=True)
        return np.column_stack([output.emit(own) for output, own in pairs])

    def _encode(self, columns: Sequence[Any]) -> Array:
        return self.emit(self._find(columns))

    def transform(self, X: Any) -> Array:
        """The same array as `FeatureGrouper.transform`."""
        X = _from_arrow(X)
        if self.named and hasattr(X, "columns"):
            if absent := [name for name in self.columns if name not in X.columns]:
                raise InputError(f"X has no column {absent[0]!r}, which the grouper was fitted on.")
            X = X[list(self.columns)]
        columns = columns_of(X)
        if len(columns) != len(self.columns):
            raise InputError(f"X has {len(columns)} columns; the grouper has {len(self.columns)}.")
        return self._encode(columns)

    def get_feature_names_out(self) -> Array:
        """The names of the columns that `transform` gives."""
        return np.array([name for output in self.outputs for name in output.names], dtype=object)

    def to_sql(self, table: str | Sequence[str], *, dialect: str | None = None) -> str:
        """One SELECT of all the columns of a table, and then those that `transform` gives.

        Args:
            table: The table's name, or its parts as in `("schema", "table")`. They are quoted.
            dialect: `"duckdb"`, `"sqlite"`, `"postgres"` or `"mysql"`, which is also for MariaDB.
                None gives a query for any of the first three, under their default collations.
        """
        from .dialects import Dialect  # sqlglot is slow to load
        from .sql import group_sql, select_sql

        added, database = {}, Dialect(dialect)
        database.check_distinct(self.columns)
        for output, names in zip(self.outputs, added_names(self), strict=True):
            columns = [self.columns[j] for j in output.sources]
            values = output.emit(np.r_[: len(output.grouping.masses), -1])
            for name, column in zip(names, values.T.tolist(), strict=True):
                added[name] = group_sql(output.grouping, columns, column, database)
        return select_sql(table, added, database)

    def __repr__(self) -> str:
        parts = [f"{out.names[0]}: {len(out.grouping.masses)}" for out in self.outputs]
        return f"Grouper(n_groups={{{listing(parts, 200)}}})"

    def _repr_html_(self) -> str:
        return "\n".join(output.grouping._repr_html_() for output in self.outputs)


def added_names(grouper: Grouper, suffix: str | None = None) -> list[list[str]]:
    """The names of each output's columns where they stand beside those of X. No two are alike."""
    taken, added = {name.casefold() for name in grouper.columns}, list[list[str]]()
    for output in grouper.outputs:
        added.append([])
        for stem in output.names:
            name = f"{stem}_{suffix or grouper.output}"
            while name.casefold() in taken:
                name += "_"
            taken.add(name.casefold())
            added[-1].append(name)
    return added


def columns_of(X: Any) -> list[pd.Series]:
    """Each column of a frame or matrix with its own dtype, which one array for all would lose."""
    if isinstance(X := _from_arrow(X), pd.DataFrame):
        return [X.iloc[:, j] for j in range(X.shape[1])]
    if hasattr(X, "get_columns"):
        return list(map(_from_polars, X.get_columns()))
    refuse_masked(X, "X")
    cells = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if cells.ndim != 2:
        raise InputError(f"X must have rows and columns; got shape {cells.shape}.")
    return [
        pd.Series(column, dtype=object if cells.dtype == object else None) for column in cells.T
    ]


def _from_arrow(X: Any) -> Any:
    if hasattr(X, "column_names") and hasattr(X, "to_pandas"):
        return X.to_pandas(integer_object_nulls=True, ignore_metadata=True)
    return X


def _from_polars(column: Any) -> pd.Series:
    if column.dtype.is_integer() and column.null_count():  # an array would round them to floats
        return pd.Series(column.to_list(), dtype=object)
    series = pd.Series(column.to_numpy())
    if type(column.dtype).__name__ == "Enum":
        return series.astype(pd.CategoricalDtype(column.dtype.categories.to_list(), ordered=True))
    return series.dt.tz_localize("UTC") if getattr(column.dtype, "time_zone", None) else series
