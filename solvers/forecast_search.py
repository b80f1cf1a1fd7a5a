"""The highest price of any action of a proper loss, by branch and bound over the simplex.

On a cell of the simplex, the concave Bayes risk lies above the plane through its values at the
cell's corners. Priced as if it were an action, that plane costs at least as much as any posterior
in the cell can gain, so the highest such price over a partition bounds the whole continuum.
"""

import numpy as np

from ..core.arrays import EPS, Array
from ..core.divergences import Divergence
from ..core.losses import Loss
from ..core.settings import Deadline
from .pricing import price
from .rate_program import safe_prices

_MAX_OPEN_CELLS = 300_000
_SMALLEST_CELL = 2.0**-36
_PICKS_PER_LEVEL = 6


class Simplex:
    """A loss on the labels that have mass."""

    def __init__(self, loss: Loss, prior: Array) -> None:
        self.loss, self.labels = loss, prior > 0
        self.prior = prior[self.labels]

    def embed(self, posteriors: Array) -> Array:
        full = np.zeros((*posteriors.shape[:-1], len(self.labels)))
        full[..., self.labels] = posteriors
        return full

    def risk(self, posteriors: Array) -> Array:
        return self.loss.risk(self.embed(posteriors))

    def costs(self, posteriors: Array) -> Array:
        return self.loss.costs(self.embed(posteriors))[..., self.labels]


def highest_price(
    simplex: Simplex,
    f: Divergence,
    potentials: Array,
    slope: float,
    slack: float,
    deadline: Deadline,
) -> tuple[float, Array]:
    """A number that no action's price exceeds, and forecasts whose prices are positive.

    The number is at most `slack` plus 1.5 times the highest price found, time and memory allowing.
    """
    m = len(simplex.prior)
    corners, risks = np.eye(m)[None], simplex.risk(np.eye(m))[None]
    bound, best, found = -np.inf, 0.0, [np.empty((0, m))]
    while True:
        ceilings = _ceilings(simplex.prior, f, potentials, slope, corners, risks)
        live = ~(ceilings <= 1.5 * best + slack)
        if live.any():
            tried = np.flatnonzero(live)[:: 1 + int(live.sum()) // 2000]
            centres = corners[tried].mean(axis=1)
            scores = np.subtract(potentials[:, None], slope * simplex.costs(centres).T, order="C")
            prices = price(f, scores, simplex.prior).values
            gaining = np.flatnonzero(prices > 0.1 * slack)
            if len(gaining):
                spread = gaining[:: 1 + len(gaining) // _PICKS_PER_LEVEL]
                found.append(centres[np.append(spread, prices.argmax())])
                best = max(best, float(prices.max()))
                live &= ~(ceilings <= 1.5 * best + slack)
        finest = np.ptp(corners, axis=1).max(axis=1) < _SMALLEST_CELL
        live &= ~finest
        if live.sum() > _MAX_OPEN_CELLS or deadline.passed:
            live[:] = False
        bound = max(bound, np.nan_to_num(ceilings[~live], nan=np.inf).max(initial=-np.inf))
        if not live.any():
            break
        corners, risks = _bisect(simplex, corners[live], risks[live])
        while len(corners) < 64:  # small batches cost as much as large ones
            corners, risks = _bisect(simplex, corners, risks)
    return float(bound), np.concatenate(found)


def _ceilings(
    prior: Array, f: Divergence, potentials: Array, slope: float, corners: Array, risks: Array
) -> Array:
    """For each cell, the lesser of two bounds on the gain of its posteriors."""
    planes = np.linalg.solve(corners, risks[..., None])[..., 0]
    scores = np.subtract(potentials[:, None], slope * planes.T, order="C")
    by_plane = safe_prices(price(f, scores, prior, safe=True), potentials)
    # Any slopes v give D(w, p) >= v.w - p.g*(v). What is then left is convex, so peaks at a corner.
    slopes = f.slope(corners.mean(axis=1) / prior)
    gains = np.einsum("cvy,cy->cv", corners, potentials - slopes) - slope * risks
    conjugates = f.conjugate(slopes)
    size = np.einsum("cvy,cy->c", corners, np.abs(potentials) + np.abs(slopes))
    size += np.abs(conjugates) @ prior + slope * np.abs(risks).max(axis=1)
    return np.asarray(np.fmin(by_plane, gains.max(axis=1) + conjugates @ prior + 8 * EPS * size))


def _bisect(simplex: Simplex, corners: Array, risks: Array) -> tuple[Array, Array]:
    """Halve each cell across its longest edge."""
    first, second = np.triu_indices(corners.shape[1], 1)
    longest = ((corners[:, first] - corners[:, second]) ** 2).sum(axis=2).argmax(axis=1)
    cells, ends = np.arange(len(corners)), (first[longest], second[longest])
    middles = (corners[cells, ends[0]] + corners[cells, ends[1]]) / 2
    middle_risks = simplex.risk(middles)
    corners, risks = np.stack([corners, corners]), np.stack([risks, risks])
    for half, end in enumerate(ends):
        corners[half, cells, end], risks[half, cells, end] = middles, middle_risks
    return np.concatenate(corners), np.concatenate(risks)
