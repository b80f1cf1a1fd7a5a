"""Limits on size. Each is checked from shapes alone, before the array in question exists."""

import math

from .errors import InputError

MAX_CELLS = 100_000_000
"""Entries in any one dense array: 800 MB."""

MAX_SOLVER_CELLS = 1_000_000_000
"""Numbers that a native solver keeps at once: 8 GB."""

MAX_NONZEROS = 50_000_000
"""Coefficients of a program handed to HiGHS or SCS."""

MAX_STRATEGY_CELLS = 20_000_000
"""Labels times the strategies of a decoder with side information."""

MAX_CONSTRAINT_CELLS = 1_000_000_000
"""Constraints times labels times actions, however sparse they are."""

MAX_MARGINALS = 10_000
"""Positive entries in the two tables of a feature by the label, for unique information."""

MAX_CURVE_POINTS = 10_000

MAX_PROOF_NUMBERS = 2_000_000
"""Exact numbers in a table that is verified, and in a whole saved proof."""

MAX_PROOF_BYTES = 100_000_000

MAX_PROOF_DIGITS = 20_000
"""Digits in a saved proof's numerators, and in the common denominator of each of its tables."""

MAX_PROOF_WORK = 1_000_000_000
"""Those digits times the count of numbers, which bounds the memory that checking takes."""

FEWER_FEATURES = "Ask for fewer features, or merge rare rows and columns."


def check_size(what: str, *shape: int, limit: int = MAX_CELLS, remedy: str = "") -> None:
    """Refuse an array of this shape if it has more than `limit` entries."""
    if math.prod(int(side) for side in shape) > limit:
        size = " x ".join(f"{side:,}" for side in shape)
        raise InputError(
            f"{what} would hold {size} entries, over the limit of {limit:,}. "
            + (remedy or "Merge or drop rare rows and columns.")
        )
