"""The rate-distortion program for any f, in its three forms, and its certificate.

For every slope s >= 0 and potentials alpha, and every channel with rate R and distortion D,

    R + s D >= p.alpha - max_a h_a(alpha - s L).

All three forms read their lower bound from this inequality.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..core.arrays import EPS, Array, normalise_rows
from ..core.divergences import Divergence, PiecewiseLinear
from ..core.errors import InputError
from ..core.user_divergence import UserDivergence
from .pricing import Prices, price
from .program import LinearProgram, Points, Program, Relaxation, Solution
from .ratio_columns import RatioColumns
from .source import Source

Given = Literal["slope", "distortion", "rate"]

_STEEPEST = 1e100
_BLOCK = 65_536  # cells priced at once, to stay in the cache


def steep_slope(rate: float) -> float:
    """A slope at which the dual bound for this rate is the least distortion, to rounding."""
    return min(1e14 * max(rate, 1.0), _STEEPEST)


def safe_prices(prices: Prices, potentials: Array) -> Array:
    """Prices raised by the most that rounding can have taken from them."""
    size = prices.size + np.abs(potentials) @ prices.posteriors + np.abs(prices.values)
    return np.where(prices.values == -np.inf, -np.inf, prices.values + 8 * EPS * size)


@dataclass(frozen=True, eq=False, repr=False)
class RateProgram(Program):
    """Given a slope, minimise R + s D; given a distortion, R; given a rate, D.

    `level` is the given number, in the source's standard form. The primal point is the channel
    `[y, action]`. The dual point is the potentials followed by the slope.
    """

    source: Source
    f: Divergence
    given: Given
    level: float

    def __repr__(self) -> str:
        return f"a rate-distortion program with f={self.f.name!r}"

    def rate(self, channel: Array) -> float:
        return self.f.information(self.source.prior[:, None] * channel)

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        source = self.source
        channel = source.as_channel(primal)
        distortion = source.distortion(channel)
        if self.given == "slope":
            return self.rate(channel) + self.level * distortion, channel
        if self.given == "distortion":
            if distortion > self.level:
                share = self.level / distortion
                channel = share * channel + (1 - share) * source.best_channel()
            return self.rate(channel), channel
        rate = self.rate(channel)
        if rate > self.level:
            if np.isinf(source.greatest):
                return np.inf, channel
            # The rate is convex in the channel, and the blind channel has none.
            share = self.level / rate
            channel = share * channel + (1 - share) * source.blind_channel()
        return source.distortion(channel), channel

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        # A back end may append its lambda, which saves most of the work of pricing.
        prior = self.source.prior
        potentials, (slope, *shifts) = dual[: len(prior)], dual[len(prior) :].tolist()
        slope = self.level if self.given == "slope" else max(slope, 0.0)
        highest, width = -np.inf, max(_BLOCK // len(prior), 64)
        for first in range(0, len(self.source.means), width):
            block = slice(first, first + width)
            scores = self.source.scores(potentials, slope, block)
            prices = price(
                self.f, scores, prior, np.array(shifts[block]) if shifts else None, safe=True
            )
            highest = float(safe_prices(prices, potentials).max(initial=highest))
        potentials = potentials - highest
        value = float(prior @ potentials - 4 * EPS * (prior @ np.abs(potentials)))
        if self.given == "distortion":
            value -= slope * self.level * (1 + 4 * EPS)
        elif self.given == "rate":
            value = (
                (value - self.level * (1 + 4 * EPS) - self.f.rounding) / slope if slope else -np.inf
            )
            # No finite loss exceeds 1, so a bound above it proves that the risk is infinite.
            value = np.inf if value > 1 + 1e-9 else value
            value = max(value, 0.0) if slope == _STEEPEST else value
        return value if np.isfinite(highest) else -np.inf, np.append(potentials, slope)

    def _trivial(self) -> Points:
        source, zeros = self.source, np.zeros(len(self.source.prior))
        slope = steep_slope(self.level) if self.given == "rate" else 0.0
        yield source.best_channel(), np.append(zeros, slope)
        yield source.blind_channel(), None
        yield np.ones(source.costs.shape), None

    def _guesses(self) -> Points:
        source, prior = self.source, self.source.prior
        blind = source.costs[:, source.blind_action]
        if self.given == "rate" and self.level > 1e3:
            yield from self._trivial()
        if np.isfinite(source.greatest):
            if self.given == "distortion" and self.level >= source.greatest:
                yield source.blind_channel(), np.zeros(len(prior) + 1)
            elif self.given == "slope" and self._may_be_blind():
                yield source.blind_channel(), np.append(self.level * blind, self.level)
            elif self.given == "rate" and (self.level < 1e-12 or source.greatest == 0):
                for slope in (max(np.sqrt(self.level), 1e-10), 1e-4, steep_slope(self.level)):
                    yield source.blind_channel(), np.append(slope * blind, slope)
        if (
            source.forbidden is not None
            and (source.forbidden.sum(axis=1) == len(source.means) - 1).all()
        ):
            # One action for each label: the only channel, priced so that every h is 0.
            channel = source.best_channel()
            spent = self.f.between(normalise_rows(channel.T * prior), prior)
            yield channel, np.append(channel @ spent, 1e14 if self.given == "rate" else 0.0)

    def _may_be_blind(self) -> bool:
        """A cheap test, against a few rivals, of whether the optimum has rate 0."""
        source = self.source
        rivals = np.argsort(source.means)[:4]
        scores = self.level * (source.costs[:, [source.blind_action]] - source.costs[:, rivals])
        if source.forbidden is not None:
            scores[source.forbidden[:, rivals]] = -np.inf
        return bool(price(self.f, scores, source.prior).values.max() < 1e-9)

    def _narrow(self, lower: float, upper: float, tol: float) -> bool:
        # Rates are unbounded, and a large one cannot be had to a fixed number of decimals.
        return lower == upper or upper - lower <= tol * max(1.0, lower / 100)

    def _export_value(self, value: Any) -> Any:
        source = self.source
        if self.given == "rate":
            return source.offset + source.scale * value
        return value + self.level / source.scale * source.offset if self.given == "slope" else value

    def _export(self, solution: Solution) -> Solution:
        return replace(
            solution,
            primal=self.source.export_channel(solution.primal),
            dual=self.source.export_dual(solution.dual),
            lower=self._export_value(max(solution.lower, 0.0)),
            upper=self._export_value(solution.upper),
        )

    def _size(self) -> int:
        return 100 * self.source.costs.size

    def _is_linear(self) -> bool:
        return isinstance(self.f, PiecewiseLinear | UserDivergence)

    def to_linear(self) -> LinearProgram:
        if not isinstance(self.f, PiecewiseLinear):
            return super().to_linear()
        return RatioColumns(self).linear_program()

    def _relaxations(self) -> Iterator[Relaxation]:
        return RatioColumns(self).relaxations()

    def to_cvxpy(self) -> Any:
        if isinstance(self.f, UserDivergence):
            raise InputError("cvxpy cannot state a function's divergence. Use a named f or Alpha.")
        return super().to_cvxpy()
