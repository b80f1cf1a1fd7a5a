"""The results of learning feature maps."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from ...core.arrays import Array, Labels, normalise_rows
from ...core.display.groups import GroupProfiles
from ...core.display.names import listing
from ...core.display.sheet import Sheet
from ...core.errors import InputError
from ...core.results import Result, deferred
from ...core.settings import Settings
from ...solvers.run import Run
from ..deficiency.measure import Deficiency, with_unused_features

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Floor(Result):
    """A `value` that no map with this many features can go below, and its `method`."""

    value: float
    method: str

    @classmethod
    def of(cls, run: Run, unit: float = 1.0) -> Self:
        """A run's lower bound. If a map is below it, it is false, and that is an error."""
        return cls(value=run.ends(unit)[0], method=run.dual)


class DeficiencyFloor(Floor):
    """A `value` that the deficiency of no map with this many features is below.

    `method` is `"two-label"` (the global optimum of soft maps), `"relaxation"`, `"zero-one"`,
    `"rank"`, or `"lossless"` if the floor is 0 and attained.
    """


class GapFloor(Floor):
    """A `value` that the gap of no map with this many features, hard or soft, is below.

    With `ordered`, `monotone` or `min_share`, it is for the hard maps that meet them. `method` is
    `"exact"` if the search has ruled out every better map; otherwise `"lagrangian"`, `"spectral"`,
    `"entropy"`, `"blocks"`, `"unconstrained"` or `"trivial"`.
    """


@dataclass(frozen=True, eq=False, repr=False)
class FeatureMap(Result, defers=True):
    """A learnt map from X to Z. Features are numbered in the order of their first rows.

    Attributes:
        encoder: The channel `[x, z]`. Columns that a lossless map does not need are zero. For a
            hard map it is built when first read.
        groups: Each row's feature; for a soft map, its likeliest.
        history: The deficiency, or with a loss the gap, of the best map as the search went on.
        gap: With a loss, the Bayes risk that the map adds. Otherwise None.
        masses: The probability of each feature.
        posteriors: The distribution of the label given each feature, `[z, y]`.
        cuts: For ordered groups, the first row of each group but the first. Otherwise None.
        floor: If asked for, a floor under the deficiency of every map.
        finished: False if `time_limit` cut the search short.
        gap_floor: With `prove=True`, a floor under the gap of every map. Otherwise None.
    """

    encoder: Array
    groups: Array
    history: Array
    gap: float | None
    masses: Array
    posteriors: Array
    cuts: Array | None
    floor: DeficiencyFloor | None
    finished: bool
    x_labels: Labels
    y_labels: Labels
    _deficiency: Deficiency | Callable[[], Deficiency] = field(repr=False)
    gap_floor: GapFloor | None = None
    _x_masses: Array | None = field(default=None, repr=False)

    @cached_property
    def deficiency(self) -> Deficiency:
        """The map's certified deficiency. With a loss, it is computed when first read."""
        found = self._deficiency() if callable(self._deficiency) else self._deficiency
        if self.floor is not None:  # with a loss, this is the first chance to check it
            Run.between(self.floor.value, found.upper, Settings()).ends()
        return with_unused_features(found, len(self.masses))

    @property
    def log_likelihood_ratios(self) -> Array:
        """log P(z | y) - log P(z | first label), `[z, y]`, in nats; 0 where both are impossible."""
        return log_likelihood_ratios(self.masses[:, None] * self.posteriors)

    @property
    def mapping(self) -> dict[Hashable, int]:
        """Each row's name, or its number, with its group."""
        names = self.x_labels or range(len(self.groups))
        mapping = dict(zip(names, self.groups.tolist(), strict=True))
        if len(mapping) < len(self.groups):
            repeated = Counter(names).most_common(1)[0][0]
            raise InputError(
                f"More than one row is named {repeated!r}, so a mapping would lose some. Read "
                "groups, which has an entry for each row, or add up the rows that share a name."
            )
        return mapping

    def to_frame(self) -> "pd.DataFrame":
        """A row for each feature in use, as from `Grouping.to_frame` but without counts."""
        return self._profiles().frame()

    def _profiles(self) -> GroupProfiles:
        held = vars(self)["encoder"]  # reading a hard map's would build it
        soft = isinstance(held, np.ndarray) and bool((held.max(axis=1) < 1).any())
        return GroupProfiles(
            groups=self.groups,
            masses=self.masses,
            posteriors=self.posteriors,
            x_labels=self.x_labels,
            y_labels=self.y_labels,
            sizes=self._x_masses,
            in_order=None if self.cuts is None else np.ones(len(self.groups), dtype=bool),
            encoder=held if soft else None,
        )

    def _score(self) -> tuple[str, float]:
        """What the search made least."""
        return ("deficiency", self.deficiency.value) if self.gap is None else ("gap", self.gap)

    def __repr__(self) -> str:
        (name, score), groups = self._score(), self._profiles().brief()
        floor = "" if self.gap_floor is None else f", gap_floor={self.gap_floor.value:.9g}"
        return f"FeatureMap({name}={score:.9g}{floor}, groups={groups}, finished={self.finished})"

    def _repr_html_(self) -> str:
        (name, score), profiles = self._score(), self._profiles()
        late = "" if self.finished else " when the time limit ended the search"
        return profiles.sheet(f"{profiles.title()}, with {name} {score:.6g}{late}").html()


def as_channel_field(encoder: Array, k: int) -> Array:
    """A map for a field of a result. Groups become a matrix only if that field is read."""
    n = len(encoder)
    return encoder if encoder.ndim == 2 else deferred((n, k), np.arange(n), encoder, 1.0)


def log_likelihood_ratios(merged: Array) -> Array:
    """Each label's log-likelihood less the first's, for a joint `[z, y]`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(normalise_rows(merged.T, np.zeros(len(merged))).T)
        ratios = logs - logs[:, :1]
    return np.where(np.isnan(ratios), 0.0, ratios)


@dataclass(frozen=True, eq=False, repr=False)
class FeaturePath(Result):
    """The best maps with 1, 2, ... features.

    Attributes:
        n_features: The number of features of each map.
        maps: The maps.
        gaps: With a loss, each map's gap, which never increases. Otherwise None.
    """

    n_features: Array
    maps: tuple[FeatureMap, ...]
    gaps: Array | None

    @property
    def deficiencies(self) -> Array:
        """Each map's deficiency. Without a loss, it never increases."""
        return np.array([found.deficiency.value for found in self.maps])

    def _scores(self) -> tuple[str, dict[int, str]]:
        pairs = zip(self.n_features.tolist(), self.maps, strict=True)
        return self.maps[0]._score()[0], {k: f"{found._score()[1]:.6g}" for k, found in pairs}

    def __repr__(self) -> str:
        name, scores = self._scores()
        return f"FeaturePath({name}={{{listing([f'{k}: {v}' for k, v in scores.items()], 200)}}})"

    def _repr_html_(self) -> str:
        name, scores = self._scores()
        return Sheet("The best maps found", ["features", name], list(scores.items())).html()
