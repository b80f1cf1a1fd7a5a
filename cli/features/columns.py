"""What the flags of `lecam features` ask of a column, and the column as a sample."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.errors import InputError, warn
from ...core.inputs import Counts
from ...core.settings import Settings
from ...formats.categories import find_rows, respell_numbers, warn_of_lookalikes
from ...formats.grouping import as_numbers
from ...formats.observations import count_observations
from ...learn.columns import MAX_BINS, Column, in_bins
from ...learn.grouping import Spec
from ...learn.ordering import Order, in_plain_numbers
from ...learn.sample import DEFAULT_FOLDS, Sample, read_weights, warn_if_quantity
from ...learn.selection import SIGNIFICANT, choose_size
from ...learn.smoothing import is_sample, round_counts
from ..options import wants_progress
from ..tables import file_options, load_table

ORDER_HINT = "These categories are numbers, and --ordered would do better on new data."

_WORTH_A_HINT = 0.01
"""The share of their held-out gain by which intervals must beat categories."""


def read_settings(args: argparse.Namespace) -> Settings:
    """The effort that the flags allow. The clock starts here."""
    progress = wants_progress()
    return Settings.read(args.solver, args.tol, args.time_limit, args.seed, args.jobs, progress)


def read_spec(args: argparse.Namespace, table: Counts, n_groups: int, loss: Any) -> Spec:
    """The grouping that the flags ask for. A trend or special codes put numbers in order."""
    special = tuple(args.special or ())
    if (args.monotone or special) and not args.ordered:
        if Order.of(table, special).spans is None:
            raise InputError(
                f"{'--monotone' if args.monotone else '--special'} is for categories that have an "
                "order, but these are not increasing numbers. To take them in the order of the "
                "table's rows, add --ordered."
            )
        args.ordered = True
    places = find_rows(special, table.rows or (), untyped=True)
    if 0 < len(set(places[places >= 0].tolist())) == len(table.values):
        raise InputError("--special names every category, which leaves none to put in order.")
    if absent := [repr(code) for code, row in zip(special, places, strict=True) if row < 0]:
        listed = ", ".join(absent)
        warn(
            f"{args.table} has no category {listed}, so --special has no effect on it.", UserWarning
        )
    return Spec(
        n_groups,
        loss,
        hard=not args.soft,
        ordered=args.ordered,
        min_share=args.min_share,
        monotone=args.monotone,
        smoothing=args.smoothing,
        special=special,
    )


def load_classes(args: argparse.Namespace) -> pd.DataFrame:
    """The table of categories by labels."""
    frame = load_table(args, args.table)
    if args.y is not None:
        numbers = as_numbers(frame.columns.tolist())
        warn_if_quantity(numbers[~np.isnan(numbers)], f"--y {args.y}", "--loss squared")
    return in_plain_numbers(frame, args.table) if _is_cut(args) else frame


def load_numbers(args: argparse.Namespace) -> pd.DataFrame:
    """The distinct cells x, y and mass of a numeric target: observations, or a table's labels."""
    if args.x and args.y is not None:
        options = file_options(args)
        (cells,) = count_observations(args.table, args.x, args.y, args.weight, options, True)
        warn_of_lookalikes(cells["x"].cat.categories, f"{args.table}: the categories")
        x, marks = cells["x"].cat, (args.decimal, cells.attrs["sep"])
        if _is_cut(args) and (plain := respell_numbers(x.categories.tolist(), *marks, args.table)):
            cells["x"] = pd.Categorical.from_codes(plain.places[x.codes], plain.names)
        return cells
    frame = load_table(args, args.table)
    frame = in_plain_numbers(frame, args.table) if _is_cut(args) else frame
    values, counts = as_numbers(frame.columns.tolist()), frame.to_numpy()
    for label in frame.columns[~np.isfinite(values)][:1]:
        raise InputError(
            f"--loss squared needs labels that are numbers, but {args.table} has {label!r}. For "
            "one row per observation, give --x and --y."
        )
    if not is_sample(round_counts(counts)):
        raise InputError(
            f"--loss squared needs whole counts of observations, but {args.table} holds fractions. "
            "For weighted rows, give --x, --y and --weight."
        )
    x, y = counts.nonzero()
    categories = pd.Categorical.from_codes(x, frame.index)
    cells = pd.DataFrame({"x": categories, "y": values[y], "mass": counts[x, y]})
    cells.attrs = {"columns": frame.index.names, **frame.attrs}
    return cells


def _is_cut(args: argparse.Namespace) -> bool:
    return bool(args.ordered or args.monotone or args.special)


def of_numbers(cells: pd.DataFrame) -> tuple[Column, Sample]:
    """The sample behind the cells of a numeric target."""
    if not cells["mass"].any():
        raise InputError("The weights are all zero. Some weight must be positive.")
    cells = cells[cells["mass"] > 0]
    places, weights = _as_rows(cells["mass"].to_numpy(float), cells.get("n"))
    sample, x = Sample.of_numbers(cells["y"].to_numpy(float)[places], weights), cells["x"].cat
    return Column.tabulate(x.codes.to_numpy(int)[places], x.categories.tolist(), sample), sample


def of_classes(table: Counts, n_rows: Array | None = None) -> tuple[Column, Sample]:
    """The sample behind a table of counts, or of the weights of `n_rows[x, y]` rows."""
    x, y = table.values.nonzero()
    places, weights = _as_rows(table.values[x, y], None if n_rows is None else n_rows[x, y])
    sample = Sample(y[places], weights, table.columns or tuple(range(table.values.shape[1])))
    counts = sample.tabulate(x[places], len(table.values))
    return Column(x[places], table._replace(values=counts)), sample


def _as_rows(masses: Array, n_rows: Any) -> tuple[Array, Array]:
    """Each row's cell and weight. Whole counts stay one row, which the folds divide.

    Other weights say nothing of how many observations there were, so a cell's rows share its mass.
    """
    places = np.arange(len(masses))
    if n_rows is not None and not is_sample(round_counts(masses)):
        sizes = np.asarray(n_rows, dtype=int)
        places, masses = np.repeat(places, sizes), np.repeat(masses / sizes, sizes)
    return places, read_weights(masses, len(masses))[0]


def order_helps(column: Column, sample: Sample, spec: Spec, settings: Settings) -> bool:
    """Whether these categories are numbers, and intervals of them do better on held-out data."""
    if spec.ordered:
        return False
    order = Order.of(column.table)
    if order.spans is None or len(order.spans) <= max(spec.n_features, 2):
        return False
    folds = sample.deal(DEFAULT_FOLDS, settings.generator())
    settings, sizes = replace(settings, progress=False), [spec.n_features]
    spec = replace(spec, hard=True)
    runs = in_bins(column._replace(order=order), sample, MAX_BINS)
    cut = choose_size(runs, spec, sizes, sample, folds, settings.share(0.5))
    if cut.gain <= SIGNIFICANT * cut.error:  # identifiers gain only by fitting less noise
        return False
    merged = choose_size(column, spec, sizes, sample, folds, settings)
    return merged.gain < (1 - _WORTH_A_HINT) * cut.gain and not settings.deadline.cut_short
