"""The channels that meet some linear limits, in rational arithmetic."""

import numpy as np

from ...core.arrays import Array
from ...core.limits import MAX_CONSTRAINT_CELLS, check_size
from .arithmetic import ZERO, Number, is_nonzero, positive_prior, split_costs, totals
from .sparse import Sparse, Table


class Polytope:
    """Channels `[y, action]` whose expected `costs[j, y, action]` are at most `limits[j]`.

    An infinite cost forbids its cell. `output_prior` fixes the actions' distribution. With
    `full_support`, an action that one label cannot use is of no use to any.

    Attributes:
        costs: With 0 for each infinity.
        loss: The first of them.
        allowed: No channel of the polytope has mass outside these cells.
    """

    def __init__(
        self,
        prior: Array,
        costs: Table,
        limits: Array,
        output_prior: Array | None = None,
        full_support: bool = False,
    ) -> None:
        check_size("The constraints", *costs.shape, limit=MAX_CONSTRAINT_CELLS)
        self.prior, self.limits, given = positive_prior(prior), limits, Sparse.of(costs)
        self.output = None if output_prior is None else output_prior / totals(output_prior)
        values, finite = split_costs(given.values)
        self.costs = given.holding(values)
        self.loss = self.costs.row(0)
        self.allowed = np.ones(self.loss.shape, bool)
        self.allowed.flat[given.columns[~finite]] = False
        if self.output is not None:
            self.allowed &= self.output > 0
        before = None
        while before != (before := self.allowed.sum()):
            if full_support:
                self.allowed &= self.allowed.all(axis=0)
            for j, limit in enumerate(limits):
                least = self.least(matrix := self.costs.row(j))
                if self.prior @ least >= limit:  # any dearer cell would pass the limit
                    self.allowed &= matrix == least[:, None]

    def least(self, matrix: Array) -> Array:
        """Each label's least entry among its allowed cells."""
        least = np.full(len(matrix), ZERO)
        for y in np.flatnonzero(is_nonzero(matrix).any(axis=1)):
            least[y] = min(matrix[y, self.allowed[y]], default=ZERO)
        return least

    @property
    def least_loss(self) -> Number:
        """No channel's expected loss is below this."""
        return self.prior @ self.least(self.loss)

    @property
    def is_plainly_empty(self) -> bool:
        """Whether a label, or an action that must be used, has no allowed cell."""
        stranded = self.output is not None and (self.output[~self.allowed.any(axis=0)] > 0).any()
        return bool(stranded or not self.allowed.any(axis=1).all())

    def expected_costs(self, channel: Array) -> Array:
        return self.costs.times(self.prior[:, None] * channel)

    def scores(self, potentials: Array, multipliers: Array) -> Array:
        """potentials[y] - multipliers @ costs[:, y, action]."""
        return np.asarray(potentials[:, None] - self.costs.combined(multipliers))

    def contains(self, channel: Array) -> bool:
        return bool(
            (channel >= 0).all()
            and (channel[~self.allowed] == 0).all()
            and (channel.sum(axis=1) == 1).all()
            and (self.output is None or (self.prior @ channel == self.output).all())
            and (self.expected_costs(channel) <= self.limits).all()
        )
