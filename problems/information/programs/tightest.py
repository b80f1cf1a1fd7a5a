"""The supremum, over all f, of the rate-distortion bound through one channel.

Every convex g is a mixture of hinges. So a test channel has no more information than the feature
channel, for every f, exactly if that holds for a hinge at each of the feature channel's own
likelihood ratios. Equally, its ratios are averages of those, which makes the least distortion a
transport problem. The multipliers of the ratios' masses are the values of the best g.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple

import numpy as np

from ....core.arrays import TINY, Array
from ....core.divergences import MUTUAL, PiecewiseLinear
from ....solvers.forms import Goal, LinearProgram, SourceDual, Transport, TransportDual
from ....solvers.program import Master, Pair, Points, Program, Solution
from ....solvers.shares import Shares
from ..sources.finite import FiniteSource
from .rate import STEEP, GoalProgram, S
from .ratios import BLUR, Ratios

_MIXING_SHARES = (0.0, *np.logspace(-14, 0, 29))
_LEAST_OUTPUTS = (0.0, 1e-18, 1e-14, 1e-11, 1e-8)
_MARGINS = (2e-10, 1e-13, 0.0)
"""By which the transport problem's ratios are shrunk, so that its errors do no harm. Each is tried
in turn, as a margin has a cost of its own where the loss is steep.
"""
_MARGIN = _MARGINS[0]
_AFFORDABLE_SHARES, _AFFORDABLE_BINS = 1_000_000, 400  # within these, no ratios are merged
_FIRST_BINS = 32
_LEAST_LOSS = 1e-3  # of a bin that is worth splitting, as a share of the worst one's
_MAX_SHARES = 40_000_000


class HingeDual(NamedTuple):
    """A g as hinges at `corners`, and a dual point for it in which the loss has the slope 1."""

    point: SourceDual
    corners: Array
    weights: Array

    @property
    def bend(self) -> float:
        """The whole rise in the slope of g, which the best f is scaled to make 1."""
        return max(float(np.abs(self.weights).sum()), 1 / STEEP)


@dataclass(frozen=True, eq=False, repr=False)
class TightestProgram(Program, Generic[S]):
    """The primal point is the test channel. The dual point is a `HingeDual`."""

    source: S
    ratios: Ratios

    def __repr__(self) -> str:
        return "the linear program for f='best'"

    @cached_property
    def budgets(self) -> Array:
        return self.ratios.tails(self.ratios.values) * (1 + BLUR)

    def excesses(self, channel: Array) -> Array:
        """For each corner, the share of the channel's hinge information that is over budget."""
        tails = Ratios.of(self.source.prior[:, None] * channel).tails(self.ratios.values, BLUR)
        return np.asarray(
            (np.maximum(tails - self.budgets, 0.0) / np.maximum(tails, TINY)).max(axis=0)
        )

    def for_best_f(self, dual: HingeDual) -> tuple[GoalProgram[S], SourceDual]:
        """The ordinary program for the f that a dual point names, and its dual point there."""
        corners, weights = np.abs(dual.corners), np.abs(dual.weights) / dual.bend
        f = PiecewiseLinear(corners[weights > 0], weights[weights > 0], "best")
        rate, error = self.ratios.information(f)
        goal = self.source.standardise(Goal.at_rate(rate))
        return GoalProgram(self.source, f, goal, error), dual.point.times(1 / dual.bend)

    def _dual_bound(self, dual: HingeDual) -> tuple[float, HingeDual]:
        program, point = self.for_best_f(dual)
        value, point = program._dual_bound(point)
        return value, dual._replace(point=point.times(dual.bend))

    def _loss_alone(self, potentials: Array) -> SourceDual:
        return SourceDual(potentials, np.eye(1, len(self.source.all_units))[0])

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        source = self.source
        whole = source.as_channel(primal)
        output = source.prior @ whole
        # The ratios of an action that is hardly used are mostly noise, so it may have to go.
        trials = {int((output >= least).sum()): least for least in _LEAST_OUTPUTS}
        found = []
        for least in trials.values():
            channel = source.as_channel(whole * (output >= least))
            found.append(self._mixed_until_allowed(channel))
        return min(found, key=lambda one: one[0])

    def _mixed_until_allowed(self, channel: Array) -> tuple[float, Array]:
        """Mixing with its own output distribution draws every ratio of a channel towards 1."""
        source, least_share = self.source, self.excesses(channel).max() * _MARGIN
        for share in (s for s in _MIXING_SHARES if s >= least_share or not s):
            blend = source.as_channel((1 - share) * channel + share * (source.prior @ channel))
            mixed = source.meet(blend, np.inf)
            if mixed is not None and not self.excesses(mixed).any():
                return source.distortion(mixed), mixed
        return np.inf, channel

    def _trivial(self) -> Points:
        nothing = HingeDual(self._loss_alone(0 * self.source.prior), np.empty(0), np.empty(0))
        yield self.source.blind_channel(), nothing
        yield self.source.fine_channel(np.inf), None

    def _origin(self, primal: Array) -> float:
        return -self.source.units.to_standard(0.0)


class FiniteTightest(TightestProgram[FiniteSource]):
    """The program for a cost matrix."""

    def _guesses(self) -> Points:
        """Walls around the channel's ratios prove it useless, if one action is best within them."""
        source, (least, most) = self.source, self.ratios.values[[0, -1]]
        if np.isfinite(source.greatest):
            walls = (
                np.array([least * (1 - BLUR), most * (1 + BLUR)]),
                np.full(2, 4 * source.largest),
            )
            point = self._loss_alone(source.blind_costs)
            yield source.blind_channel(), HingeDual(point, *walls)

    def _size(self) -> int:
        return 100 * self.source.loss.size

    def _master(self) -> Master:
        return _Bins(self)

    def export_points(self, solution: Solution) -> tuple[Array, HingeDual]:
        """With the slope of the user's loss made 1."""
        source, scale, (point, corners, weights) = (
            self.source,
            self.source.units.scale,
            solution.dual,
        )
        dual = HingeDual(source.export_dual(point).times(scale), corners, weights * scale)
        return source.export_channel(solution.primal), dual


class _Bins(Master):
    """Merge neighbouring ratios, and split the bins within which the best g so far bends.

    The merged problem's test channel is allowed in the whole one, and its g gives a bound there.
    """

    accuracy = 0.5

    def __init__(self, whole: FiniteTightest) -> None:
        self.whole, (values, masses), self.margins = whole, whole.ratios, list(_MARGINS)
        # Ratios that are closer than the margin count as one.
        self.starts = np.unique(np.floor(np.log(values + TINY) / _MARGIN), return_index=True)[1]
        cells = whole.source.loss.size
        if len(self.starts) > min(_AFFORDABLE_SHARES / cells, _AFFORDABLE_BINS):
            # Merging costs a mass the square of its distance, so the bins follow a cube root.
            density = np.cumsum(np.cbrt(masses[1:] * np.diff(np.sqrt(values)) ** 2))
            self.starts = 1 + np.searchsorted(
                density, np.linspace(0, density[-1], _FIRST_BINS)[:-1]
            )
        ends = np.array([0, 1, len(values) - 1])  # the extremes stand alone
        self.starts = np.union1d(self.starts, ends[ends < len(values)])

    def restricted(self) -> Program:
        return _Merged(self.whole.source, self.whole.ratios.merged(self.starts), self.margins[0])

    def lift(self, restricted: Program, solution: Solution, tol: float) -> Pair:
        self.dual, self.tol = solution.dual, tol
        return solution.primal, solution.dual

    def extend(self) -> bool:
        (values, masses), starts = self.whole.ratios, self.starts
        program, point = self.whole.for_best_f(self.dual)
        mass, moment = (np.add.reduceat(masses * x, starts) for x in (1.0, values))
        means, ends = moment / np.maximum(mass, TINY), np.append(starts[1:], len(values))
        losses = np.add.reduceat(masses * program.f.g(values), starts) - mass * program.f.g(means)
        losses /= point.slopes[0]
        bent = (losses > max(self.tol / 4 / len(starts), _LEAST_LOSS * losses.max())) & (
            ends > starts + 1
        )
        middles = np.searchsorted(values, means[bent])
        cuts = [(starts[bent] + middles) // 2, middles, (middles + ends[bent] + 1) // 2]
        self.starts = np.union1d(starts, np.minimum(cuts, len(values) - 1))
        if len(self.starts) == len(starts):
            del self.margins[0]
        return bool(self.margins) and len(self.starts) * self.whole.source.loss.size <= _MAX_SHARES


@dataclass(frozen=True, eq=False, repr=False)
class _Merged(TightestProgram[FiniteSource]):
    """The transport problem for a distribution of few ratios."""

    margin: float
    is_linear = True

    @cached_property
    def form(self) -> Transport:
        coding = self.source.form(MUTUAL, self.source.standardise(Goal.at_rate(np.inf)))
        return Transport(coding, *self.ratios.shrunk(self.margin), self._dual_point)

    def _dual_point(self, dual: TransportDual) -> HingeDual:
        """The largest convex g under the heights, with walls just outside the channel's ratios."""
        form, (least, most) = self.form, self.ratios.values[[0, -1]]
        corners, slopes = _convex_minorant(form.ratios, dual.heights)
        arguments = form.coding.scores(dual.potentials, dual.multipliers[1:]) + dual.shifts
        arguments = arguments[np.isfinite(arguments)]
        low = min(2 * arguments.min() - slopes[0], slopes[0]) if least else slopes[0]
        high = max(2 * arguments.max() - slopes[-1], slopes[-1])
        weights = np.diff([low, *slopes, high])
        walled = np.array([least * (1 - BLUR), *corners, most * (1 + BLUR)])
        return HingeDual(SourceDual(dual.potentials, dual.multipliers[1:]), walled, weights)

    def _structured(self) -> Transport | None:
        return self.form.if_tractable()

    def _size(self) -> int:
        return 4 * self.source.loss.size * len(self.form.ratios)

    def to_linear(self) -> LinearProgram:
        return Shares(self.form.coding, list(self.form.ratios), self.form.masses).to_linear()

    def from_linear(self, values: Array, multipliers: Array) -> Pair:
        shares = Shares(self.form.coding, list(self.form.ratios), self.form.masses)
        channel, dual, _ = shares.from_linear(values, multipliers)
        return channel, self._dual_point(dual)


def _convex_minorant(points: Array, heights: Array) -> tuple[list[float], list[float]]:
    """The inner corners of the lower convex hull, and the slopes of its pieces."""
    hull, slopes = [(float(points[0]), float(heights[0]))], list[float]()
    for point, height in zip(points[1:].tolist(), heights[1:].tolist(), strict=True):
        while slopes and (height - hull[-1][1]) / (point - hull[-1][0]) <= slopes[-1]:
            hull.pop()
            slopes.pop()
        slopes.append((height - hull[-1][1]) / (point - hull[-1][0]))
        hull.append((point, height))
    return [point for point, _ in hull[1:-1]], slopes or [0.0]
