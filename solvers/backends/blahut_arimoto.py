"""The Blahut-Arimoto back end, for mutual information. Its own dual bound is the stopping rule."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import TINY, Array, normalise_rows
from ...core.divergences import MUTUAL
from ..forms import DISTORTION, RATE, ChannelCoding, SourceCoding, SourceDual
from ..native.information.sweeps import InputSweeps, OutputSweeps
from ..program import Points, Program
from ..run import Backend, Run

_MAX_SLOPES = 100


class BlahutArimoto(Backend):
    name = "blahut-arimoto"

    def accepts(self, program: Program) -> bool:
        form = program._structured()
        if isinstance(form, SourceCoding):
            is_plain = form.costs.size == 1 and form.output is None and form.side is None
            return form.f == MUTUAL and is_plain
        return isinstance(form, ChannelCoding)

    def worth_trying(self, program: Program) -> bool:
        return self.accepts(program) and program._size() <= 500_000

    def points(self, program: Program, run: Run) -> Points:
        match program._structured():
            case ChannelCoding() as form:
                inputs = InputSweeps(form)
                yield from run.follow(inputs.gaps(), inputs.points)
            case SourceCoding() as form if len(form.goal.limited):
                yield from _search_slopes(form, run)
            case SourceCoding() as form:
                sweeps = OutputSweeps(form, form.goal.weights[DISTORTION])
                yield from run.follow(sweeps.gaps(), sweeps.points)


class _CurvePoint(NamedTuple):
    channel: Array
    measures: Array


def _search_slopes(form: SourceCoding, run: Run) -> Points:
    """Close in on the one limit from both sides, always solving at the slope of the chord.

    Mixing the two ends meets the limit exactly, on a straight segment too.
    """
    (limited,), tol = form.goal.limited, run.tol / 4

    def point_of(weights: Array) -> _CurvePoint:
        channel = normalise_rows(weights if form.forbidden is None else weights * ~form.forbidden)
        joint = form.prior[:, None] * channel
        return _CurvePoint(
            channel, np.array([MUTUAL.information(joint), form.costs.means(joint)[0]])
        )

    def beyond(point: _CurvePoint) -> float:
        """Positive on the side of larger distortions."""
        excess = float(point.measures[limited] - form.goal.limits[limited])
        return -excess if limited == RATE else excess

    def swept(slope: float, aim: float) -> tuple[Array, SourceDual]:
        sweeps = OutputSweeps(form, slope)
        run.reach(sweeps.gaps(), aim)
        return sweeps.points()

    weights, dual = swept(0.0, tol)
    flat, steep = point_of(weights), None
    slope = 2.0
    if beyond(flat) <= 0:
        yield flat.channel, dual._replace(slopes=np.full(1, 1e-14))
        return
    for _ in range(_MAX_SLOPES):
        unit = slope if limited == RATE else 1.0
        accuracy = unit * max(tol, 1e-3 * min(run.width, 0.1))
        weights, dual = swept(slope, accuracy)
        point = point_of(weights)
        flat, steep = (point, steep) if beyond(point) > 0 else (flat, point)
        if steep is None:
            yield point.channel, dual
            slope *= 4
            continue
        share = beyond(flat) / (beyond(flat) - beyond(steep))
        yield share * steep.channel + (1 - share) * flat.channel, dual
        rise, fall = steep.measures - flat.measures
        chord = rise / max(-fall, TINY)
        if chord == slope or chord <= 0:
            return
        slope = chord
