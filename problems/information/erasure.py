"""For log loss and mutual information, R = H(Y) - D, by revealing the label or nothing."""

import numpy as np

from ...core.arrays import Array
from ...core.divergences import MUTUAL
from ...core.results import deferred
from ...solvers.forms import Goal
from .curve_points import CurvePoint
from .programs.rate import steep_slope
from .sources.finite import Source


def erasure_point(source: Source, goal: Goal) -> CurvePoint:
    prior, (rate, distortion) = source.prior, goal.limits.tolist()
    source.allows(distortion)
    surprises, likeliest = -np.log(prior), prior.argmax()
    surprises[likeliest] = -np.log1p(-np.delete(prior, likeliest).sum())  # it may round to 1
    entropy = float(prior @ surprises)
    if not goal.minimises_rate:
        wanted, slope = entropy - rate, 1.0 if rate <= entropy else steep_slope(rate)
    elif distortion < np.inf:
        wanted, slope = distortion, 1.0 if distortion <= entropy else 0.0
    else:
        slope = goal.slope
        wanted = entropy if slope <= 1 else 0.0
    reached = min(max(wanted, 0.0), entropy)
    channel, actions = _channel_and_forecasts(source, reached / entropy if entropy else 1.0)
    value = entropy - reached if goal.minimises_rate else reached
    return CurvePoint(
        lower=value,
        upper=value,
        converged=True,
        solver="exact",
        f=MUTUAL,
        distortion=distortion if distortion < np.inf else reached,
        rate=value if goal.minimises_rate else rate,
        slope=slope,
        test_channel=channel,
        potentials=source.embed(min(slope, 1.0) * surprises),
        tangent=value,
        actions=actions,
    )


def _channel_and_forecasts(source: Source, hidden: float) -> tuple[Array, Array]:
    """Both are labels by labels, and so are built only if they are read."""
    seen, size = np.flatnonzero(source.labels), len(source.labels)
    revealed = seen if hidden < 1 else seen[:0]
    blind = np.arange(size) if hidden > 0 else seen[:0]
    own, last, width = np.arange(len(revealed)), len(revealed), len(revealed) + (hidden > 0)
    unseen = np.flatnonzero(~source.labels) if not hidden else seen[:0]
    rows = np.concatenate([revealed, blind, unseen])
    columns = np.concatenate([own, np.full(len(blind), last), np.zeros_like(unseen)])
    shares = np.where(source.labels[rows], np.where(columns < last, 1 - hidden, hidden), 1.0)
    count = len(revealed) + len(blind)
    forecasts = np.append(np.ones(len(revealed)), source.given_prior[blind])
    channel = deferred((size, width), rows, columns, shares)
    return channel, deferred((width, size), columns[:count], rows[:count], forecasts)
