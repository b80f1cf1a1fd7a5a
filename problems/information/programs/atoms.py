"""The distinct actions of a channel that column generation has split over near neighbours."""

import numpy as np

from ....core.arrays import Array, normalise_rows
from ....core.divergences import Divergence
from ..sources.proper import ProperSource

_BLOCK = 1000
_MOST_FALL = 0.003
"""The share of the rate that one merge may lose. On a straight stretch of the curve, more would
cost nothing, but would leave the point that was asked for.
"""


def merge_alike(
    source: ProperSource, f: Divergence, slope: float, joint: Array, allowance: float
) -> Array:
    """Merge rows of `joint[action, y]` for a rise of `allowance` in rate + slope * distortion.

    Two actions on either side of a peak of the price do better as one, and two peaks do not.
    """

    def measures(rows: Array) -> Array:
        """Each row's part of the rate, and of rate + slope * distortion."""
        rates = rows.sum(axis=1) * f.between(normalise_rows(rows), source.prior)
        return np.column_stack([rates, rates + slope * source.risk(rows)])

    most_fall = _MOST_FALL * measures(joint)[:, 0].sum()
    while len(joint) > 1:
        nearest, own = _nearest(normalise_rows(joint)), measures(joint)
        changes = measures(joint + joint[nearest]) - own - own[nearest]
        is_kept, has_grown = np.ones(len(joint), dtype=bool), np.zeros(len(joint), dtype=bool)
        for one in np.argsort(changes[:, 1]):
            other, (change, rise) = nearest[one], changes[one]
            if not rise <= allowance / 2:
                break
            if has_grown[one] or not is_kept[other]:
                continue
            if has_grown[other]:
                after, before = measures(np.array([joint[other] + joint[one], joint[other]]))
                change, rise = after - before - own[one]
            if rise <= allowance / 2 and -change <= most_fall:
                allowance -= max(rise, 0.0)
                joint[other] += joint[one]
                is_kept[one], has_grown[other] = False, True
        if is_kept.all():
            break
        joint = joint[is_kept]
    return joint


def _nearest(posteriors: Array) -> Array:
    """The place of each row's nearest other, in Hellinger distance."""
    roots, found = np.sqrt(posteriors), []
    for first in range(0, len(roots), _BLOCK):
        overlaps = roots[first : first + _BLOCK] @ roots.T
        np.fill_diagonal(overlaps[:, first:], -1.0)
        found.append(overlaps.argmax(axis=1))
    return np.concatenate(found)
