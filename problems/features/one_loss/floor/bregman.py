"""Rows as points, under log loss or squared distance. Centres fill a continuum.

Both regrets are Bregman divergences. For a convex potential phi, a row at u has at the centre whose
natural parameter is t the regret `phi(u) + phi*(t) - u @ t`. By Fenchel's inequality, for any
anchor a, that is at least `phi(u) - phi(a) - (u - a) @ t`, which is affine in t.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .....core.arrays import TINY, Array, normalise_rows, sum_by_group
from .....core.losses import LogLoss, Loss
from .....core.settings import Settings
from ...spec import MapSpec
from ..methods import best_groups
from .spaces import ROUNDING, Space

_LEAST_RATIO = 1e-16
"""Forecasts go down to this times their largest entry. Lower ones gain a row under m times this."""

_SEEDS, _SHIFTS = 100, 3
"""Starts of each search for centres that save much, and steps from each."""

_CELLS, _SVD_WORK = 2_000_000, 1e9
"""Limits on the steps that cannot be cut short."""


class Tangents(NamedTuple):
    """Boxes `[box, axis]` of natural parameters, and the anchor of each."""

    lows: Array
    highs: Array
    anchors: Array


class Points(Space):
    """Rows at `points[x, axis]`. The best centre of a group is its mean."""

    def __init__(self, masses: Array, points: Array) -> None:
        self.masses, self.points, self.own = masses, points, self.potential(points)
        self.terms = np.vstack([points.T, np.ones(len(points)), self.own])

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of sides of a box."""

    @abstractmethod
    def potential(self, points: Array) -> Array:
        """phi of each point."""

    @abstractmethod
    def natural(self, centres: Array) -> Array:
        """The gradient of phi at each centre."""

    @abstractmethod
    def whole(self) -> tuple[Array, Array]:
        """The ends `[box, axis]` of boxes that hold every mean, in coordinates of even scale."""

    @abstractmethod
    def tangents(self, lows: Array, highs: Array) -> Tangents:
        """Such boxes in natural parameters."""

    @abstractmethod
    def closed_forms(self, k: int) -> Iterator[tuple[float, str]]:
        """Floors that need no search, with their names. They are not yet rounded down."""

    @abstractmethod
    def reduced(self, dimension: int, k: int, settings: Settings) -> "Points":
        """These rows in fewer dimensions, where no map has a higher gap."""

    def regrets(self, centres: Array) -> Array:
        natural = self.natural(centres)
        conjugates = (centres * natural).sum(axis=1) - self.potential(centres)
        return np.asarray(np.c_[-natural, conjugates, np.ones(len(centres))] @ self.terms)

    def best_centres(self, members: Array) -> Array:
        sums = members @ (self.terms[:-1] * self.masses).T
        sums = sums[sums[:, -1] > 0]
        return np.asarray(sums[:, :-1] / sums[:, -1:])

    def candidates(self, multipliers: Array, known: Array, rng: np.random.Generator) -> Array:
        """Climb from the best known centres, and from points between them and random rows."""
        n = len(self.masses)
        count = min(max(_SEEDS, len(known) // 2), 8 + _CELLS // n) // 2
        rows = self.points[np.r_[rng.choice(n, count, p=self.masses), rng.integers(n, size=count)]]
        others = known[rng.integers(len(known), size=len(rows))]
        between = rows + rng.random((len(rows), 1)) ** 2 * (others - rows)
        return self.climb(np.r_[between, known[:count]], multipliers)

    def climb(self, centres: Array, multipliers: Array) -> Array:
        """Mean shift: a centre moves to the mean of the rows whose multipliers it beats."""
        for _ in range(_SHIFTS):
            centres = self.best_centres(self.regrets(centres) < multipliers)
        return centres


class Simplex(Points):
    """Posteriors under log loss.

    There is a box for each label, of the forecasts c in which it is the likeliest. Its coordinates
    are `sqrt(c / max(c))`, in which relative entropy is nearly squared distance.
    """

    scale = -math.log(_LEAST_RATIO)

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1]) - 1

    def potential(self, points: Array) -> Array:
        return np.asarray((points * np.log(np.maximum(points, TINY))) @ np.ones(points.shape[1]))

    def natural(self, centres: Array) -> Array:
        return np.asarray(np.log(np.maximum(centres, _LEAST_RATIO)))

    def whole(self) -> tuple[Array, Array]:
        n_labels = self.points.shape[1]
        return np.eye(n_labels), np.ones((n_labels, n_labels))

    def tangents(self, lows: Array, highs: Array) -> Tangents:
        ends = self.natural(lows**2), self.natural(highs**2)
        # The logarithmic mean makes the tangent err equally at both ends of a side.
        widths = ends[1] - ends[0]
        means = np.where(widths > 0, (highs**2 - lows**2) / np.maximum(widths, TINY), highs**2)
        return Tangents(*ends, normalise_rows(means))

    def closed_forms(self, k: int) -> Iterator[tuple[float, str]]:
        # k features keep at most log k of the information.
        information = self.masses @ self.own - self.potential(self.masses @ self.points[None])[0]
        yield float(information) - math.log(k), "entropy"
        # Relative entropy is at least the squared distance between square roots.
        yield from Euclidean.on_principal_axes(self.masses, np.sqrt(self.points)).closed_forms(k)

    def reduced(self, dimension: int, k: int, settings: Settings) -> Points:
        """Merging labels raises no relative entropy. Those alike on the heavy rows go together."""
        heavy = np.argsort(-self.masses, kind="stable")[: 2 + _CELLS // (self.dimension + 1000)]
        labels = self.points[heavy].T * self.masses[heavy] + TINY
        groups = best_groups(labels, MapSpec(dimension + 1, LogLoss()), settings).primal
        merged = sum_by_group(self.points.T, groups, groups.max() + 1).T
        return Simplex(self.masses, normalise_rows(merged))


class Euclidean(Points):
    """Points under squared distance, on their principal axes, the longest first."""

    def __init__(self, masses: Array, points: Array, scale: float) -> None:
        super().__init__(masses, points)
        self.scale, self.variances = scale, masses @ points**2

    @classmethod
    def on_principal_axes(cls, masses: Array, points: Array) -> "Euclidean":
        """Any points. An axis may be left out, to save time or as mere rounding: no gap rises."""
        scale, points = 4 * float((points**2).sum(axis=1).max()), points - masses @ points
        width = int(max(_SVD_WORK / len(points) ** 2, math.sqrt(_SVD_WORK / len(points))))
        points = points[:, np.argsort(-masses @ points**2, kind="stable")[:width]]
        _, spreads, axes = np.linalg.svd(np.sqrt(masses)[:, None] * points, full_matrices=False)
        return cls(masses, points @ axes[spreads >= 1e-7 * spreads[0]].T, scale)

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    def potential(self, points: Array) -> Array:
        return np.asarray(points**2 @ np.ones(points.shape[1]))

    def natural(self, centres: Array) -> Array:
        return 2 * centres

    def whole(self) -> tuple[Array, Array]:
        return self.points.min(axis=0)[None], self.points.max(axis=0)[None]

    def tangents(self, lows: Array, highs: Array) -> Tangents:
        return Tangents(2 * lows, 2 * highs, (lows + highs) / 2)

    def closed_forms(self, k: int) -> Iterator[tuple[float, str]]:
        # k centres lie in a flat of k - 1 dimensions.
        yield float(self.variances[k - 1 :].sum()), "spectral"

    def reduced(self, dimension: int, k: int, settings: Settings) -> Points:
        """The first axes. The others have their own spectral floor."""
        part = Euclidean(self.masses, self.points[:, :dimension], self.scale)
        part.remainder = float(self.variances[dimension + k - 1 :].sum())
        return part


def as_points(rows: Array, loss: Loss) -> Points | None:
    """The rows as points, if the loss is of these kinds."""
    base, tilt = loss._untilted(rows.shape[1])
    rows, structure = rows * tilt, base.structure()
    masses, seen = rows.sum(axis=1), rows.any(axis=0)
    unit, posteriors = float(masses.sum()), normalise_rows(rows[:, seen])
    masses = np.maximum(masses / unit, TINY)
    if structure.entropy:
        space: Points = Simplex(masses, posteriors)
    elif structure.brier:
        space = Euclidean.on_principal_axes(masses, posteriors)
    elif structure.points is not None:
        space = Euclidean.on_principal_axes(masses, posteriors @ structure.points[seen])
    elif structure.distances is not None:
        distances = structure.distances[np.ix_(seen, seen)]
        space = _embed(masses, posteriors, distances / distances.max())
        unit *= distances.max()
    else:
        return None
    space.unit = unit
    return space


def _embed(masses: Array, posteriors: Array, distances: Array) -> Euclidean:
    """The kernel means, from squared distances of at most 1 between the labels."""
    values, vectors = np.linalg.eigh((distances[0] + distances[:, :1] - distances) / 2)
    space = Euclidean.on_principal_axes(masses, posteriors @ (vectors * np.sqrt(values.clip(0))))
    # A negative eigenvalue that is dropped adds at most twice its size to a squared distance.
    space.scale = max(space.scale, len(values)) + 2 * max(-values[0], 0.0) / ROUNDING
    return space
