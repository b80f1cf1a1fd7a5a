"""The channels that meet some linear limits, in rational arithmetic."""

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError
from .arithmetic import ZERO, split_costs, totals


class Polytope:
    """Channels `[y, action]` whose expected `costs[j, y, action]` are at most `limits[j]`.

    An infinite cost forbids its cell. `output_prior` fixes the actions' distribution. With
    `full_support`, an action that one label cannot use is of no use to any.

    Attributes:
        allowed: No channel of the polytope has mass outside these cells.
    """

    def __init__(
        self,
        prior: Array,
        costs: Array,
        limits: Array,
        output_prior: Array | None = None,
        full_support: bool = False,
    ) -> None:
        if not (prior > 0).all():
            raise InputError("The prior must be positive. Leave out the labels of no mass.")
        self.prior, self.limits = prior / totals(prior), limits
        self.output = None if output_prior is None else output_prior / totals(output_prior)
        self.costs, finite = split_costs(costs)
        self.allowed: Array = np.asarray(finite.all(axis=0))
        if self.output is not None:
            self.allowed &= self.output > 0
        before = None
        while before != (before := self.allowed.sum()):
            if full_support:
                self.allowed &= self.allowed.all(axis=0)
            for matrix, limit in zip(self.costs, limits, strict=True):
                least = self.least(matrix)
                if self.prior @ least >= limit:  # any dearer cell would pass the limit
                    self.allowed &= matrix == least[:, None]

    def least(self, matrix: Array) -> Array:
        """Each label's least entry among its allowed cells."""
        rows = zip(matrix, self.allowed, strict=True)
        return np.array([min(row[allowed], default=ZERO) for row, allowed in rows])

    @property
    def is_plainly_empty(self) -> bool:
        """Whether a label, or an action that must be used, has no allowed cell."""
        stranded = self.output is not None and (self.output[~self.allowed.any(axis=0)] > 0).any()
        return bool(stranded or not self.allowed.any(axis=1).all())

    def expected_costs(self, channel: Array) -> Array:
        return np.asarray((self.costs * channel).sum(axis=2) @ self.prior)

    def contains(self, channel: Array) -> bool:
        return bool(
            (channel >= 0).all()
            and (channel[~self.allowed] == 0).all()
            and (channel.sum(axis=1) == 1).all()
            and (self.output is None or (self.prior @ channel == self.output).all())
            and (self.expected_costs(channel) <= self.limits).all()
        )
