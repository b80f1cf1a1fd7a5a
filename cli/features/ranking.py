"""`lecam features DATA --y COLUMN`: group every other column, and rank them by held-out gain."""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from ...core.errors import InputError
from ...core.parallel import parallel_map
from ...core.settings import Settings
from ...formats.grouper import Grouper, Output
from ...formats.grouping import Grouping
from ...learn.fitting import ColumnFit, fit_column
from ...learn.grouping import Spec
from ...learn.held_out import Gain
from .columns import Loaded, load_columns, read_settings, read_spec

_FITTING_TIME = 0.8


class Ranked(NamedTuple):
    """One column's groups, and their held-out gain over no feature.

    Attributes:
        n_values: The different values that the column has.
        share: The part of the loss that the column removes.
    """

    name: str
    grouping: Grouping
    n_values: int
    gain: Gain
    share: float

    @property
    def kind(self) -> str:
        return "categories" if self.grouping.edges is None else "intervals"


@dataclass(frozen=True)
class Ranking:
    """The columns as the file has them, and the observed mean loss with no feature."""

    args: argparse.Namespace
    columns: list[Ranked]
    blind_risk: float
    finished: bool

    @property
    def best_first(self) -> list[Ranked]:
        return sorted(self.columns, key=lambda column: -column.gain.value)

    @property
    def grouper(self) -> Grouper:
        outputs = (Output((j,), c.grouping, (c.name,)) for j, c in enumerate(self.columns))
        return Grouper(tuple(column.name for column in self.columns), True, tuple(outputs))


def rank(args: argparse.Namespace) -> Ranking:
    """Count each column against the target, and fit it alone. They share `--time-limit`."""
    spec, loaded = read_spec(args), load_columns(args)
    names, sample = [str((one.names or ())[0]) for one in loaded], loaded[0].sample
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise InputError(f"{args.table} has {times} columns named {name!r}. Rename them.")
    if args.family is None and sample.labels.min() == sample.labels.max():
        raise InputError(f"--y {args.y} has fewer than two labels: nothing to forecast.")
    settings, task = read_settings(args), partial(_fit, spec)
    found = parallel_map(task, loaded, settings, "columns", at_least=len(names), divide_time=True)
    blind, columns = found[0][0].blind_risk(sample), []
    for name, one, (fit, gain) in zip(names, loaded, found, strict=True):
        share = gain.value / blind if blind > 0 else 0.0
        columns.append(Ranked(name, one.grouping(fit), len(one.column.values), gain, share))
    return Ranking(args, columns, blind, not settings.deadline.cut_short)


def _fit(spec: Spec, loaded: Loaded, settings: Settings) -> tuple[ColumnFit, Gain]:
    settings = replace(settings, progress=False)
    fit = fit_column(loaded.column, loaded.sample, spec, settings.share(_FITTING_TIME))
    return fit, fit.gain(settings)
