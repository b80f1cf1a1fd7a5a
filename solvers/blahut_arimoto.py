"""The Blahut-Arimoto back end, for mutual information. Its own dual bound is the stopping rule."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.divergences import MUTUAL
from .capacity_program import CapacityProgram
from .program import Points, Program, Run
from .rate_program import RateProgram
from .source import Source

_MAX_SWEEPS = 200_000
_TINY = 1e-100


def accepts(program: Program) -> bool:
    mutual = isinstance(program, RateProgram) and program.f == MUTUAL
    return mutual or isinstance(program, CapacityProgram)


def worth_trying(program: Program) -> bool:
    return program._size() <= 500_000


def points(program: RateProgram | CapacityProgram, run: Run) -> Points:
    if isinstance(program, CapacityProgram):
        yield from _capacity(program, run)
    elif program.given == "slope":
        yield Sweeps(program.source, program.level).until(0.9 * run.tol, run)
    else:
        yield from _search_slopes(program, run)


class Sweeps:
    """The iteration at one slope."""

    def __init__(self, source: Source, slope: float) -> None:
        self.prior, self.slope = source.prior, slope
        self.kernel = source.scores(np.zeros(len(source.prior)), slope)
        np.exp(np.maximum(self.kernel, -230.0, out=self.kernel), out=self.kernel)
        self.q = np.full(len(source.means), 1 / len(source.means))

    def run(self) -> Iterator[float]:
        """Give Blahut's bound on the distance from the optimum before each sweep."""
        for _ in range(_MAX_SWEEPS):
            gains = (self.prior / (self.kernel @ self.q)) @ self.kernel
            yield float(np.log(gains.max()))
            self.q = np.maximum(self.q * gains, _TINY)

    def until(self, tol: float, run: Run) -> tuple[Array, Array]:
        for gap in self.run():
            if gap < tol or run.deadline.passed:
                break
        return self.points()

    def points(self) -> tuple[Array, Array]:
        return self.kernel * self.q, np.append(-np.log(self.kernel @ self.q), self.slope)


class _End(NamedTuple):
    channel: Array
    distortion: float
    rate: float


def _search_slopes(program: RateProgram, run: Run) -> Points:
    """Close in on the given level from both sides, always solving at the slope of the chord.

    Mixing the two ends meets the level exactly, on a straight segment too.
    """
    source = program.source
    tol = run.tol / 4

    def end_of(weights: Array) -> _End:
        channel = source.as_channel(weights)
        return _End(channel, source.distortion(channel), program.rate(channel))

    def beyond(end: _End) -> float:
        """Positive on the side of larger distortions."""
        if program.given == "rate":
            return program.level - end.rate
        return end.distortion - program.level

    weights, dual = source.blind_channel(), None
    if np.isinf(source.greatest):
        weights, dual = Sweeps(source, 0.0).until(tol, run)
    flat, steep = end_of(weights), None
    slope = 2 / max(flat.distortion, 1e-300)
    if beyond(flat) <= 0:
        yield flat.channel, None if dual is None else np.append(dual[:-1], 1e-14)
        return
    for _ in range(100):
        unit = slope if program.given == "rate" else 1.0
        weights, dual = Sweeps(source, slope).until(
            unit * max(tol, 1e-3 * min(run.width, 0.1)), run
        )
        end = end_of(weights)
        flat, steep = (end, steep) if beyond(end) > 0 else (flat, end)
        if steep is None:
            yield end.channel, dual
            slope *= 4
            continue
        share = beyond(flat) / (beyond(flat) - beyond(steep))
        yield share * steep.channel + (1 - share) * flat.channel, dual
        chord = (steep.rate - flat.rate) / max(flat.distortion - steep.distortion, 1e-300)
        if chord == slope or chord <= 0:
            return
        slope = chord


def _capacity(program: CapacityProgram, run: Run) -> Points:
    prior = np.full(len(program.channel), 1 / len(program.channel))
    for _ in range(_MAX_SWEEPS):
        divergences = program.divergences(prior @ program.channel)
        highest = divergences.max()
        if highest - prior @ divergences < 0.9 * run.tol or run.deadline.passed:
            break
        prior = np.maximum(prior * np.exp(divergences - highest), _TINY)
        prior /= prior.sum()
    yield prior @ program.channel, prior
