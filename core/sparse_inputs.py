"""The checks of `as_joint` and `as_channel` for a SciPy sparse table, which stays sparse."""

from typing import Any

import numpy as np

from .errors import InputError
from .inputs import Labelled, as_channel, as_joint, as_weights, is_sparse, row_sums, widened
from .limits import check_size


def as_sparse_joint(joint: Any, name: str = "joint") -> Any:
    """Read sparse counts or probabilities `[x, y]` as a new CSR array that sums to 1."""
    table = _as_sparse_weights(joint, name)
    table.data = as_joint(np.append(table.data, 0.0)[None], name).values[0, :-1]
    table.eliminate_zeros()
    return table


def as_any_channel(channel: Any, name: str = "channel") -> Labelled:
    """As `as_channel`, but the values of a sparse one are a new CSR array."""
    if not is_sparse(channel):
        return as_channel(channel, name)
    table = _as_sparse_weights(channel, name)
    table.data /= np.repeat(row_sums(Labelled(table), name), np.diff(table.indptr))
    return Labelled(table)


def _as_sparse_weights(given: Any, name: str) -> Any:
    if given.ndim != 2:
        raise InputError(f"{name} must be a matrix (2-D); got shape {given.shape}.")
    if 0 in given.shape:
        raise InputError(f"{name} is empty (shape {given.shape}). Give at least one entry.")
    if given.dtype.kind == "c":
        raise InputError(f"{name} must hold real numbers; got {given.dtype}.")
    for count in (*given.shape, given.nnz):
        check_size(name, count)
    table = widened(given)
    bad = np.flatnonzero(~np.isfinite(table.data) | (table.data < 0))
    if len(bad):
        # The dense check words the message, given the first bad cell under its own coordinates.
        row = int(np.searchsorted(table.indptr, bad[0], side="right")) - 1
        cell = Labelled(table.data[bad[:1], None], (row,), (int(table.indices[bad[0]]),))
        as_weights(cell, name, 2)
    return table
