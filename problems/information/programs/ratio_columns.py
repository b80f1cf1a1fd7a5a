"""Rate-distortion as a linear program, for an f with corners or a user's own.

Each cell (y, a) splits q_a among a list of ratios t, and pays g(t) for each share. For a
piecewise-linear g the corners suffice. Otherwise ratios are added in rounds, where the last
solution's dual finds them cheap.
"""

from functools import cached_property, partial

import numpy as np

from ....core.arrays import TINY, Array
from ....core.divergences import PiecewiseLinear, quiet
from ....solvers.forms import (
    LEAST_MULTIPLIER,
    RATE,
    LinearProgram,
    SourceCoding,
    SourceDual,
    Transport,
    TransportDual,
)
from ....solvers.program import Master, Points, Program
from ....solvers.shares import FARTHEST, Shares

_LEAST_GAIN = 1e-13


def transport_at_knots(form: SourceCoding, f: PiecewiseLinear) -> Transport:
    # The last ratio stands for the ray beyond the last knot.
    ratios = np.unique(np.append(f.knots, max(FARTHEST, 1e3 / max(form.prior.min(), 1e-90))))
    return Transport(form, ratios, None, partial(_dual_point, form))


def _dual_point(form: SourceCoding, dual: TransportDual) -> SourceDual:
    tau = max(dual.multipliers[RATE], LEAST_MULTIPLIER)
    slopes = dual.multipliers[1:] / tau
    # A rare label's multiplier is mostly noise, so it is held to where its ratios are possible.
    reach = (form.scores(np.zeros(len(form.prior)), slopes) + dual.shifts / tau).max(axis=1)
    steepest = form.f.slope(1 / np.maximum(form.prior, 1 / FARTHEST))
    return SourceDual(np.minimum(dual.potentials / tau, steepest - reach), slopes)


class RatioColumns(Master, Program):
    """The linear program on the ratios so far, whose points the whole program certifies."""

    is_linear = True
    accuracy = 1e100  # its bracket is the whole program's, which only more ratios can narrow

    def __init__(self, whole: Program, form: SourceCoding) -> None:
        self.whole, self.form, self.f = whole, form, form.f
        self.gainful: tuple[Array, Array] | None = None

    @cached_property
    def shares(self) -> Shares:
        if isinstance(self.f, PiecewiseLinear):
            return Shares(self.form, [*np.unique(self.f.knots), FARTHEST])
        prior, feasible = self.form.prior, self._primal_bound(np.ones(self.form.costs.shape))[1]
        seeds = [0.0, 1e-6, 0.5, 1.0, 2.0, 1 / prior[:, None], feasible / (prior @ feasible + TINY)]
        return Shares(self.form, seeds)

    def restricted(self) -> Program:
        return self

    def extend(self) -> bool:
        gainful, self.gainful = self.gainful, None
        if gainful is not None and self.shares.add(*gainful):
            return True
        # No ratio is gainful, so let the back end go on to its slower and surer methods, once.
        hasty, self.accuracy = self.accuracy > 1, 1.0
        return hasty

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        return self.whole._primal_bound(primal)

    def _dual_bound(self, dual: SourceDual) -> tuple[float, SourceDual]:
        return self.whole._dual_bound(dual)

    def _trivial(self) -> Points:
        return self.whole._trivial()

    def to_linear(self) -> LinearProgram:
        return self.shares.to_linear()

    def from_linear(self, values: Array, multipliers: Array) -> tuple[Array, SourceDual]:
        form, prior = self.form, self.form.prior[:, None]
        channel, dual, of_cells = self.shares.from_linear(values, multipliers)
        point, tau = _dual_point(form, dual), max(dual.multipliers[RATE], LEAST_MULTIPLIER)
        if not isinstance(self.f, PiecewiseLinear):
            arguments = form.scores(point.potentials, point.slopes) + dual.shifts / tau
            ratios = np.minimum(self.f.maximiser(arguments), 1 / np.maximum(prior, 1 / FARTHEST))
            with quiet():
                gains = prior * (arguments * ratios - self.f.g(ratios)) * tau
            self.gainful = ratios, gains + of_cells > _LEAST_GAIN
        return channel, point
