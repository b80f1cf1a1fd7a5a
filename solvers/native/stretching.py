"""A deficiency whose posteriors all nearly agree, solved with their differences magnified.

Newton's blocks have a condition number of one over the square of those differences. To first order
in them the deficiency is proportional to them, and each optimal point can be carried back.
"""

from typing import Any

import numpy as np

from ...core.arrays import TINY, Array
from ..forms import Decoding
from ..program import Pair

REACH = 1e-3
"""The spread after stretching. Carrying points back costs about this share of the deficiency."""


def spread(*tables: Array) -> float:
    """The most by which a posterior of these joints differs from the prior, as a share of it."""
    parts = (_deviations(table, tables[0].sum(axis=0)) for table in tables)
    return max(float(np.abs(moved / np.maximum(base, TINY)).max()) for base, moved in parts)


def _deviations(table: Array, prior: Array) -> tuple[Array, Array]:
    """The table with these rows' masses that tells nothing, and this one less that."""
    base = np.outer(table @ np.ones(len(prior)), prior)
    return base, table - base


class Stretched:
    """The same form, with its posteriors moved out from the prior until their spread is `REACH`."""

    def __init__(self, form: Decoding) -> None:
        self.factor, self.prior = REACH / spread(form.source, form.target), form.source.sum(axis=0)
        self.target_masses, self.source_masses = form.target.sum(axis=1), form.source.sum(axis=1)
        tables = (_deviations(table, self.prior) for table in (form.target, form.source))
        target, source = (base + self.factor * moved for base, moved in tables)
        self.form = form._replace(target=target, source=source)

    def carry_back(self, points: Pair) -> Pair:
        return self._flows(points[0]), self._scores(points[1])

    def _flows(self, weights: Any) -> Any:
        """A decoder may give an output the wrong mass to save error. That too must shrink."""
        from scipy import sparse

        flows = sparse.csr_array(weights)
        flows = flows * (self.source_masses / np.maximum(flows.sum(axis=1), TINY))[:, None]
        given = flows.sum(axis=0)
        wanted = self.target_masses + (given - self.target_masses) / self.factor
        flows = flows * np.minimum(wanted / np.maximum(given, TINY), 1.0)
        spare = np.maximum(self.source_masses - flows.sum(axis=1), 0.0)
        rows, columns, amounts = north_west_corner(spare, np.maximum(wanted - given, 0.0))
        return flows + sparse.coo_array((amounts, (rows, columns)), flows.shape)

    def _scores(self, scores: Array) -> Array:
        """The outputs' mean scores differ by about `REACH` at most. Those differences shrink."""
        means = scores @ self.prior
        shifts = np.clip(means - self.target_masses @ means, -2 * REACH, 2 * REACH)
        moved = scores - shifts[:, None] * (1 - 1 / self.factor)
        return np.asarray(moved / max(np.abs(moved).max(), 1.0))


def north_west_corner(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The monotone coupling of two lists of masses: each pair's two places, and its mass."""
    ends = np.cumsum(first), np.cumsum(second)
    starts = np.sort(np.concatenate([[0.0], ends[0][:-1], ends[1][:-1]]))
    rows, columns = (end[:-1].searchsorted(starts, side="right") for end in ends)
    return rows, columns, np.diff(starts, append=max(ends[0][-1], ends[1][-1]))
