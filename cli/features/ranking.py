"""`lecam features DATA --y COLUMN`: group every other column, and rank them by held-out gain."""

import argparse
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.errors import InputError, warn
from ...core.inputs import Counts
from ...core.parallel import parallel_map
from ...core.settings import Settings
from ...formats.categories import find_rows, respell_numbers, warn_of_lookalikes
from ...formats.grouper import Grouper, Output
from ...formats.grouping import Grouping, as_numbers
from ...formats.observations import count_observations
from ...learn.columns import MAX_BINS, Column, in_bins
from ...learn.grouping import Spec
from ...learn.ordering import Order
from ...learn.sample import DEFAULT_FOLDS, Sample, warn_if_quantity
from ...learn.selection import AUTO_SIZES, SIGNIFICANT, fit_column
from ...learn.smoothing import is_sample, round_counts
from ..tables import file_options, load_loss
from .columns import of_classes, of_numbers, read_settings

_CODE = re.compile(r"0\d+")
"""No amount is written with a leading zero."""


class Ranked(NamedTuple):
    """One column's groups, and their held-out gain over no feature.

    Attributes:
        n_values: The different values that the column has.
        blind_risk: The observed mean loss with no feature.
        error: The standard error of the gain, as if the folds were independent.
        least_gain: What a gain must exceed to matter, however small its error.
    """

    name: str
    grouping: Grouping
    n_values: int
    blind_risk: float
    gain: float
    error: float
    least_gain: float

    @property
    def kind(self) -> str:
        return "categories" if self.grouping.edges is None else "intervals"

    @property
    def helps(self) -> bool:
        return self.gain > max(SIGNIFICANT * self.error, self.least_gain)

    @property
    def share(self) -> float:
        """The part of the loss that the column removes."""
        return self.gain / self.blind_risk if self.blind_risk > 0 else 0.0


@dataclass(frozen=True)
class Ranking:
    """The columns as the file has them, and the loss by which they were judged."""

    args: argparse.Namespace
    columns: list[Ranked]
    loss: str
    finished: bool

    @property
    def best_first(self) -> list[Ranked]:
        return sorted(self.columns, key=lambda column: -column.gain)

    @property
    def grouper(self) -> Grouper:
        outputs = (Output((j,), c.grouping, (c.name,)) for j, c in enumerate(self.columns))
        return Grouper(tuple(column.name for column in self.columns), True, tuple(outputs))


def rank(args: argparse.Namespace, numeric: bool) -> Ranking:
    """Count each column against the target, and fit it alone. They share `--time-limit`."""
    loss = "brier" if numeric else load_loss(args, args.loss or "log")
    smoothing = "auto" if args.smoothing is None else args.smoothing
    spec = Spec(1, loss, min_share=args.min_share, monotone=args.monotone)
    spec = replace(spec, smoothing=smoothing, special=tuple(args.special or ()))
    tables, settings = _read(args, numeric), read_settings(args)
    task = partial(_fit, args, spec, numeric)
    jobs = list(zip(tables, _count_rows(args, tables, numeric), strict=True))
    found = parallel_map(task, jobs, settings, "columns", at_least=len(jobs), divide_time=True)
    if (args.monotone or args.special) and all(c.grouping.edges is None for c in found):
        flag = "--monotone" if args.monotone else "--special"
        raise InputError(f"{flag} is for columns of numbers, and {args.table} has none.")
    return Ranking(args, found, args.loss or "log", not settings.deadline.cut_short)


def _read(args: argparse.Namespace, numeric: bool) -> list[pd.DataFrame]:
    if "" in (args.y, args.weight):
        raise InputError("--y or --weight is empty. Give a column's name.")
    options = file_options(args)
    tables = list(count_observations(args.table, None, args.y, args.weight, options, numeric))
    if not tables:
        raise InputError(f"{args.table} has no other column to set against --y {args.y}.")
    names = [table.attrs["columns"][0] for table in tables]
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise InputError(f"{args.table} has {times} columns named {name!r}. Rename them.")
    values = [table["x"].cat.categories if numeric else table.index for table in tables]
    for name, own in zip(names, values, strict=True):
        warn_of_lookalikes(own, f"Column {name!r}: the categories")
    for code in args.special or ():
        if all(find_rows([code], own, untyped=True)[0] < 0 for own in values):
            warn(f"--special names {code!r}, but no column holds it.", UserWarning)
    if not numeric:
        labels = as_numbers(tables[0].columns.tolist())
        warn_if_quantity(labels[~np.isnan(labels)].tolist(), f"--y {args.y}", "--loss squared")
        if np.count_nonzero(tables[0].to_numpy().sum(axis=0)) < 2:
            raise InputError(f"--y {args.y} has fewer than two labels: nothing to forecast.")
    return tables


def _count_rows(
    args: argparse.Namespace, tables: list[pd.DataFrame], numeric: bool
) -> list[Array | None]:
    """The number of rows in each cell, for tables of weights that are not whole counts."""
    if numeric or all(is_sample(round_counts(table.to_numpy())) for table in tables):
        return [None] * len(tables)
    unweighted = count_observations(args.table, None, args.y, None, file_options(args))
    by_name = {table.attrs["columns"][0]: table.to_numpy() for table in unweighted}
    return [by_name[table.attrs["columns"][0]] for table in tables]


def _fit(
    args: argparse.Namespace,
    spec: Spec,
    numeric: bool,
    job: tuple[pd.DataFrame, Array | None],
    settings: Settings,
) -> Ranked:
    frame, n_rows = job
    column, sample = of_numbers(frame) if numeric else of_classes(_as_table(frame), n_rows)
    sizes = AUTO_SIZES if args.k is None else range(1 if args.choose_k else args.k, args.k + 1)
    folds = sample.deal(args.folds or DEFAULT_FOLDS, settings.generator())
    spec, settings = replace(spec, variance=sample.variance), replace(settings, progress=False)
    runs = _as_runs(column, sample, args, frame.attrs["sep"])
    if runs is None:
        readings, spec = [column], replace(spec, monotone=None, special=())
    else:
        readings = [column, runs] if _may_be_codes(column, runs, spec) else [runs]
    fit = fit_column(readings, spec, sizes, sample, folds, settings.share(0.8))[0]
    (name,), prior = frame.attrs["columns"], fit.candidate.prior
    grouping = replace(fit.grouping, columns=(name,), untyped=True)
    if sample.span is None:
        blind_risk = float(spec.scorer(column.table).risk(prior[None])[0])
    else:
        blind_risk = (sample.variance or 0.0) * (sample.span[1] - sample.span[0]) ** 2
    evidence = *fit.gain(settings), fit.candidate.least_gain * fit.unit
    return Ranked(name, grouping, len(column.table.values), blind_risk, *evidence)


def _as_table(frame: pd.DataFrame) -> Counts:
    return Counts(frame.to_numpy(float), tuple(frame.index), tuple(frame.columns))


def _as_runs(column: Column, sample: Sample, args: argparse.Namespace, sep: str) -> Column | None:
    """The column in bins of its numbers, if it holds amounts."""
    names = list(map(str, column.table.rows or ()))
    if any(map(_CODE.fullmatch, names)):
        return None
    if plain := respell_numbers(names, args.decimal, sep, args.table):
        column = Column.tabulate(plain.places[column.codes], plain.names, sample)
    order = Order.of(column.table, args.special or ())
    return None if order.spans is None else in_bins(column._replace(order=order), sample, MAX_BINS)


def _may_be_codes(column: Column, runs: Column, spec: Spec) -> bool:
    """Whether these are whole numbers that no flag puts in order."""
    spans = np.asarray(runs.order and runs.order.spans)
    holds_special = (find_rows(spec.special, column.table.rows or (), untyped=True) >= 0).any()
    whole = (spans == spans.round()).all()
    return bool(whole and len(spans) > 2 and not spec.monotone and not holds_special)
