"""Lowering the deficiency of given groups of a sample, as far as that is more than noise."""

import numpy as np

from ....core.arrays import Array, normalise_rows, number_runs, sum_by_group
from ....core.losses import LogLoss
from ....core.settings import Settings
from ....solvers.run import Run

_ROWS, _ROWS_PER_GROUP = 32, 3
"""The size of the coarse table that is searched. Finer rows would mostly add their noise."""

_SOLVES, _PRECISION = 4, 1e-3
"""The first few moves gain most, and more would take longer than the rest of the fit."""

_USUAL_GAIN = 0.02
"""About the share of their deficiency that groups of log loss can shed. If the sampling error is
more, there is no search."""

_LEAST_KEPT = 0.97
"""The share of their information that the groups must keep. The deficiency weighs a row by its
mass, and would give up a small group however much it tells."""


def lower_deficiency(
    counts: Array, groups: Array, total: float, ordered: bool, settings: Settings
) -> Array:
    """These groups, or others whose deficiency is lower by more than its sampling error.

    Args:
        counts: `[x, y]`, with no empty row or column.
        groups: Numbered without gaps.
        total: The number of observations behind the counts.
        ordered: Whether the groups are runs.
    """
    table, k = counts / counts.sum(), int(groups.max()) + 1
    prior, merged = table.sum(axis=0), sum_by_group(table, groups, k)
    error = np.sqrt(prior @ (1 - prior) / total)
    # Decoding each group as its own members bounds the deficiency, and needs no solve.
    decoded = table.sum(axis=1, keepdims=True) * normalise_rows(merged)[groups]
    if k in (1, len(table)) or _USUAL_GAIN * np.abs(table - decoded).sum() <= error:
        return groups

    from .hard_maps import Incumbent, move_cuts, move_rows  # Numba is slow to load.

    places = _coarsen(table, groups, max(_ROWS, _ROWS_PER_GROUP * k), ordered, settings)
    coarse, start = sum_by_group(table, places, places.max() + 1), np.empty(places.max() + 1, int)
    start[places] = groups
    incumbent = Incumbent(coarse, k, Run(settings))
    incumbent.budget, incumbent.precision = _SOLVES, _PRECISION
    incumbent.start_from(start)
    first, least_information = incumbent.value, _LEAST_KEPT * _informations(merged[None])[0]
    incumbent.admits = lambda sources: _informations(sources) >= least_information
    if ordered:
        move_cuts(incumbent, np.flatnonzero(np.diff(start)) + 1, settings.generator())
    else:
        list(move_rows(incumbent))
    return np.asarray(incumbent.groups[places]) if incumbent.value < first - error else groups


def _coarsen(table: Array, groups: Array, size: int, ordered: bool, settings: Settings) -> Array:
    """Each row's place among about this many, none of which straddles two groups."""
    from .starts import subdivide

    if len(table) <= size:
        return np.arange(len(table))
    if ordered:
        return number_runs((size * table.sum(axis=1).cumsum()).astype(int) + groups)
    return subdivide(table, groups, [size], settings.deadline)[0]


def _informations(sources: Array) -> Array:
    """The mutual information of each joint `[candidate, z, y]`. All have one prior."""
    loss = LogLoss()
    return np.asarray(loss.risk(sources[0].sum(axis=0)[None]) - loss.risk(sources).sum(axis=1))
