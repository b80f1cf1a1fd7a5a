"""The columns and the specification that the flags of `lecam features` ask for."""

import argparse
import sys
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.errors import InputError, warn
from ...core.settings import Settings
from ...formats.categories import respell_numbers, warn_of_lookalikes
from ...formats.grouping import Grouping
from ...formats.observations import list_cells
from ...formats.scales import NUMBER, as_numbers
from ...learn.columns import MAX_BINS, Column
from ...learn.fitting import ColumnFit
from ...learn.grouping import DEFAULT_GROUPS, Spec
from ...learn.held_out import AUTO_SIZES
from ...learn.ordering import find_line
from ...learn.sample import DEFAULT_FOLDS, SHARES, Sample, is_table, settle_weighting
from ...learn.smoothing import as_counts
from ...learn.targets import Target, warn_if_quantity
from ..options import wants_progress
from ..tables import file_options, load_loss, load_table


class Loaded(NamedTuple):
    """A file's column against its target, and the names of the columns that it crosses."""

    column: Column
    sample: Sample
    names: tuple[str, ...] | None

    def grouping(self, fit: ColumnFit) -> Grouping:
        """The fit's map, which knows that its categories came from this file."""
        grouping = replace(fit.grouping, columns=self.names, untyped=True)
        where = f"Column {self.names[0]!r}: the" if self.names else "The"
        warn_of_lookalikes(grouping.x_labels or (), f"{where} categories")
        return grouping


def read_settings(args: argparse.Namespace) -> Settings:
    """The effort that the flags allow. The clock starts here."""
    progress = wants_progress()
    return Settings.read(args.solver, args.tol, args.time_limit, args.seed, args.jobs, progress)


def read_spec(args: argparse.Namespace) -> Spec:
    """A floor is about the table as it is, so it goes without smoothing and bins."""
    as_it_is = args.floor or args.prove
    choices = AUTO_SIZES if args.k is None else tuple(range(1, args.k + 1))
    return Spec(
        args.k or DEFAULT_GROUPS,
        args.family or (args.loss and load_loss(args, args.loss)),
        hard=not args.soft,
        min_share=args.min_share,
        monotone=args.monotone,
        method=args.method or "auto",
        floor=args.floor,
        prove=args.prove,
        smoothing="auto" if args.smoothing is None and not as_it_is else args.smoothing,
        choices=choices if args.choose_k else (),
        scoring=args.score and load_loss(args, args.score),
        max_bins=sys.maxsize if as_it_is else args.max_bins or MAX_BINS,
        n_folds=args.folds or DEFAULT_FOLDS,
    )


def load_columns(args: argparse.Namespace) -> list[Loaded]:
    """A table, the columns that --x names, or else each of the others."""
    if "" in (args.y, args.weight, *(args.x or ())):
        raise InputError("--x, --y or --weight is empty. Give a column's name.")
    if args.y is None:
        found = [_load_table(args)]
    else:
        numeric, options = args.family is not None, file_options(args)
        listed = list_cells(args.table, args.x, args.y, args.weight, options, numeric)
        found = [_load_cells(cells, args) for cells in listed]
    if not found:
        raise InputError(f"{args.table} has no other column to set against --y {args.y}.")
    _check_order([one.column for one in found], args)
    if args.y is not None and args.family is None:
        labels = found[0].sample.target.classes
        warn_of_lookalikes(labels, f"{args.table}: the labels")
        numbers = as_numbers(labels)
        warn_if_quantity(numbers[~np.isnan(numbers)], f"--y {args.y}", "--loss squared")
    return [one._replace(column=one.column.under(args.monotone, len(found))) for one in found]


def _load_cells(cells: pd.DataFrame, args: argparse.Namespace) -> Loaded:
    weighting, names = "counts", tuple(cells.attrs["columns"])
    if args.weight:
        tabular = any(is_table(*repeats) for repeats in cells.attrs["repeats"])
        weighting = settle_weighting(args.weighting, cells["mass"].to_numpy(), tabular)
    if (cells := cells[cells["mass"] > 0]).empty:
        raise InputError(f"{args.table}: the weights are all zero. Some must be positive.")
    if args.family:
        target = Target.of_numbers(cells["y"].to_numpy(), args.family)
        labels = target.fractions(cells["y"].to_numpy())
    else:
        classes = cells["y"].cat
        target, labels = Target(tuple(classes.categories)), classes.codes.to_numpy(int)
    weights, squares, counts = (cells[name].to_numpy(float) for name in ("mass", "squares", "used"))
    sample = Sample.weighed(target, labels, weights, weighting, (squares, counts))
    codes, values = pd.factorize(cells["x"])
    column = Column.of_categories(codes, values.tolist(), len(names))
    if len(names) == 1 or args.ordered:
        column = _in_order(column, args, cells.attrs["sep"])
    return Loaded(column, sample, names)


def _load_table(args: argparse.Namespace) -> Loaded:
    """Its rows keep their places if those are their order, or if it is a distribution."""
    if args.weighting == "rows":
        raise InputError(f"--weighting rows needs --weight, and {args.table} is a table.")
    table = as_counts(frame := load_table(args, args.table))
    weighting = settle_weighting(args.weighting, table.values, tabular=True)
    rows, sample = Sample.of_table(table, weighting)
    if args.family:
        numbers = as_numbers(frame.columns.tolist())
        for label in frame.columns[np.isnan(numbers)][:1]:
            raise InputError(
                f"--loss {args.family} needs labels that are numbers, but {args.table} has "
                f"{label!r}. For one row per observation, give --x and --y."
            )
        target = Target.of_numbers(numbers[sample.labels], args.family)
        sample = sample._replace(target=target, labels=target.fractions(numbers[sample.labels]))
    column, is_sample = Column(rows, frame.index.tolist()), weighting != SHARES
    if is_sample and not args.ordered:
        column = Column.of_categories(rows, column.values, 1)
    has_names = not isinstance(frame.index, pd.RangeIndex)
    if (is_sample and has_names) or args.ordered or args.monotone or args.special:
        column = _in_order(column, args, frame.attrs.get("sep", ","))
    return Loaded(column, sample, None if frame.index.name is None else (str(frame.index.name),))


def _in_order(column: Column, args: argparse.Namespace, sep: str) -> Column:
    """The column along its line, if it has one and the flags allow that."""
    is_asked = args.ordered or args.monotone or args.special
    needs_categories = args.soft or args.method or args.floor or args.prove
    if args.ordered is False or (needs_categories and not is_asked):
        return column
    special, insist = tuple(args.special or ()), bool(args.ordered)
    texts = list(map(str, column.values))
    line_of = partial(find_line, special=special, insist=insist, as_listed=insist and not args.y)
    line, has_marks = line_of(texts), args.decimal or sep != "," or "," in "".join(texts)
    needs_mark = has_marks and (insist or (line and line.scale == NUMBER))
    if needs_mark and (plain := respell_numbers(texts, args.decimal, sep, args.table)):
        texts = [plain.names[place] for place in plain.places]
        line = (line := line_of(texts)) and line._replace(names=texts)
    if line is None and insist:
        line = line_of(texts, as_listed=True)
    return column.in_order(line, special, args.ordered)


def _check_order(columns: list[Column], args: argparse.Namespace) -> None:
    ordered = [column for column in columns if column.line is not None]
    if not ordered and args.ordered and args.special:
        raise InputError("--special names every category, which leaves none to put in order.")
    if not ordered and (args.monotone or args.special):
        remedy = " To take the categories in the order of the table's rows, add --ordered."
        raise InputError(
            f"{'--monotone' if args.monotone else '--special'} is for categories that have an "
            f"order, and {args.table} has no columns of numbers or times.{remedy * (not args.y)}"
        )
    for code in args.special or ():
        if all(code in column.absent for column in ordered):
            warn(f"--special names {code!r}, which {args.table} does not hold.", UserWarning)
