"""The checks of `as_joint` for a SciPy sparse table, which stays sparse."""

from typing import Any

import numpy as np

from .errors import InputError
from .inputs import Labelled, as_joint, as_weights, widened


def as_sparse_joint(joint: Any, name: str = "joint") -> Any:
    """Read sparse counts or probabilities `[x, y]` as a new CSR array that sums to 1."""
    if joint.ndim != 2:
        raise InputError(f"{name} must be a matrix (2-D); got shape {joint.shape}.")
    if 0 in joint.shape:
        raise InputError(f"{name} is empty (shape {joint.shape}). Give at least one entry.")
    if joint.dtype.kind == "c":
        raise InputError(f"{name} must hold real numbers; got {joint.dtype}.")
    table = widened(joint)
    bad = np.flatnonzero(~np.isfinite(table.data) | (table.data < 0))
    if len(bad):
        # The dense check words the message, given the first bad cell under its own coordinates.
        row = int(np.searchsorted(table.indptr, bad[0], side="right")) - 1
        cell = Labelled(table.data[bad[:1], None], (row,), (int(table.indices[bad[0]]),))
        as_weights(cell, name, 2)
    table.data = as_joint(np.append(table.data, 0.0)[None], name).values[0, :-1]
    table.eliminate_zeros()
    return table
