"""Whether rounding explains why a distribution does not sum to 1."""

import math

import numpy as np

from .arrays import TINY, Array

ROUNDING = 0.011
"""The most that a distribution's sum may be from 1, and be rescaled: 0.33 three times passes."""

ARITHMETIC = 1e-6
"""What single precision or a solver may leave in a sum, however many digits are given."""

_SINGLE_EPS = float(np.finfo(np.float32).eps)


def is_rounded(row: Array, n_entries: int) -> bool:
    """Whether a distribution on so many entries could round to this row. Zeros may be left out.

    It may have been rounded to some decimal places, to some significant digits, or to a narrow
    type of float. Each way has a finest unit that could explain the sum, and the row must be made
    of such units.
    """
    entries, total = row[row > 0], float(row.sum())
    if not ARITHMETIC < (error := abs(total - 1)) <= ROUNDING:
        return error <= ARITHMETIC
    for narrow in (np.float32, np.float16):
        reach = math.sqrt(len(entries)) * float(np.finfo(narrow).eps)
        if error <= reach and (entries.astype(narrow) == entries).all():
            return True
    needed = 2 * error * (1 - 1e-4)  # an entry moves by half a unit at most, and may tie
    movable = n_entries if total < 1 else len(entries)  # nothing is rounded up to 0
    leading = 10.0 ** np.floor(np.log10(np.maximum(entries, TINY)))
    for scales, reach in ((1.0, movable), (leading, leading.sum())):
        units = entries / scales / 10.0 ** np.ceil(np.log10(needed / reach))
        if np.allclose(units, units.round(), rtol=_SINGLE_EPS, atol=1e-12):
            return True
    return False
