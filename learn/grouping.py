"""Learning a grouping from a sample: smooth the counts, search, and forecast for each group."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, Labels, nearest_prior, normalise_rows, sum_by_group
from ..core.errors import InputError
from ..core.inputs import Labelled, as_joint
from ..core.losses import as_loss
from ..core.pickles import public
from ..core.settings import DEFAULT_TOL, Settings, as_count
from ..formats.grouping import Grouping, as_numbers
from ..problems.maps.features import learn_map
from ..problems.maps.results import FeatureMap
from ..solvers import Backend
from .smoothing import as_counts, as_strength, calibrate, smooth

_SEARCH_OPTIONS = ("loss", "method", "hard", "ordered", "floor")


@dataclass(frozen=True)
class Recipe:
    """The grouping that is wanted, in the terms of `learn_grouping` and `learn_features`."""

    n_groups: int
    loss: Any = None
    smoothing: Any = None
    ordered: bool = False
    hard: bool = True
    method: str = "auto"
    floor: bool = False

    def search(self, table: Labelled, settings: Settings) -> FeatureMap:
        options = {name: getattr(self, name) for name in _SEARCH_OPTIONS}
        return learn_map(as_joint(table), self.n_groups, settings, **options)


class Fit(NamedTuple):
    """A grouping, and the search's own result if that describes the observed table."""

    grouping: Grouping
    feature_map: FeatureMap | None
    finished: bool

    @property
    def encoder(self) -> Array:
        """The channel of a soft map, or each row's group."""
        return self.grouping.groups if self.grouping.encoder is None else self.grouping.encoder


@public("lecam.learn")
def learn_grouping(
    joint: Any,
    n_groups: int,
    *,
    loss: Any = None,
    smoothing: Any = "auto",
    ordered: bool = False,
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Grouping:
    """Groups of categories, learnt from a sample so that they hold on new data.

    Row x's label distribution becomes `(joint[x] + smoothing * prior) / (n_x + smoothing)`.
    `learn_features` groups the smoothed rows, and each group's posterior is the mean of its
    smoothed rows, weighted by n_x. That shrinks a group of rare categories more than a group of
    common ones, as it must: they were grouped partly on noise. Last, each label's odds are scaled
    alike in all groups so that the posteriors average to the prior.

    With `ordered`, the order already restrains the map, so the observed rows are cut and the
    groups themselves are smoothed.

    Args:
        joint: Counts `[x, y]`.
        n_groups: The most groups to use.
        loss: The loss whose gap to minimise. None minimises the deficiency.
        smoothing: Pseudo-counts per row, `"auto"` for `smoothing_strength`, or None for none.
        ordered: Whether groups are runs of adjacent rows. If the rows are named by increasing
            numbers the result has `edges`, and any other rows, such as `NA`, stand outside
            the order.

    The other arguments are those of `learn_features`.

    >>> counts = pd.DataFrame([[90, 10], [8, 2], [10, 90], [50, 50]], index=list("abcd"))
    >>> learn_grouping(counts, 3, loss="log").assign(["a", "c", "d", "unseen"]).tolist()
    [0, 1, 2, 2]
    """
    settings = Settings.read(solver, tol, time_limit, random_state, n_jobs, progress)
    recipe = Recipe(as_count(n_groups, "n_groups"), loss, smoothing, ordered)
    return fit_grouping(as_counts(joint), recipe, settings, columns_of(joint)).grouping


def columns_of(joint: Any) -> tuple[str, ...] | None:
    """The names of the columns that a frame's rows were counted from."""
    if not isinstance(joint, pd.DataFrame):
        return None
    names = joint.attrs.get("columns", joint.index.names)
    return None if None in names else tuple(map(str, names))


def fit_grouping(
    table: Labelled, recipe: Recipe, settings: Settings, columns: tuple[str, ...] | None = None
) -> Fit:
    """`learn_grouping` of checked arguments."""
    counts, ordered = table.values, recipe.ordered
    numbers = _scale(table.rows) if ordered else None
    strength = 0.0 if ordered else as_strength(recipe.smoothing, counts)
    smoothed, found, encoder, edges = smooth(counts, strength), None, None, None
    if numbers is not None and np.isnan(numbers).any():
        groups = _cut_with_strays(table, ~np.isnan(numbers), recipe, settings)
    else:
        found = recipe.search(table._replace(values=smoothed), settings)
        groups = found.groups
        encoder = None if recipe.hard else found.encoder[:, found.encoder.any(axis=0)]
    if encoder is None:
        groups = np.unique(groups, return_inverse=True)[1]
        merged = sum_by_group(smoothed, groups, int(groups.max()) + 1)
    else:
        merged = encoder.T @ smoothed
    if ordered:
        strength = as_strength(recipe.smoothing, merged)
        merged = smooth(merged, strength)
    prior, masses = normalise_rows(counts.sum(axis=0)), normalise_rows(merged.sum(axis=1))
    posteriors = calibrate(normalise_rows(merged, prior), masses, prior)
    fallback = nearest_prior(posteriors, masses, prior)
    if not ordered and encoder is None:
        groups = np.where(counts.any(axis=1), groups, fallback)
    if numbers is not None:
        values, runs = numbers[~np.isnan(numbers)], groups[~np.isnan(numbers)]
        starts = np.flatnonzero(np.diff(runs)) + 1
        edges = midpoints(values[starts - 1], values[starts])
    fitted = posteriors, masses, strength, edges, encoder
    grouping = Grouping(groups, fallback, *fitted, columns, table.rows, table.columns)
    finished = not settings.deadline.passed if found is None else found.finished
    return Fit(grouping, found if smoothed is counts else None, finished)


def _scale(names: Labels) -> Array | None:
    """The rows' numbers, NaN for the others, if the names are mostly increasing numbers."""
    numbers = as_numbers(names or ())
    known = numbers[~np.isnan(numbers)]
    increasing = len(known) and 2 * len(known) >= len(numbers) and (known[1:] > known[:-1]).all()
    return numbers if increasing else None


def midpoints(below: Array, above: Array) -> Array:
    """Finite points in `(below, above]`."""
    largest = np.finfo(float).max
    middle = np.clip(below, -largest, largest) / 2 + np.clip(above, -largest, largest) / 2
    return np.asarray(np.where(middle > below, middle, above))


def _cut_with_strays(table: Labelled, on_scale: Array, recipe: Recipe, settings: Settings) -> Array:
    """Cut the rows that are numbers. The rest join the nearest interval, or share a last group."""
    counts, strays = table.values, table.values[~on_scale]
    prior = normalise_rows(counts.sum(axis=0))
    judge = as_loss("log" if recipe.loss is None else recipe.loss, prior, table.columns)
    if recipe.floor:
        raise InputError("A floor needs every row in the order, but some rows are not numbers.")
    best, least = np.zeros(len(counts), dtype=int), np.inf
    for apart in (False, True) if recipe.n_groups > 1 and strays.any() else (False,):
        runs = np.zeros(on_scale.sum(), dtype=int)
        if counts[on_scale].any():
            cutting = replace(recipe, n_groups=recipe.n_groups - apart)
            numeric = Labelled(counts[on_scale], None, table.columns)
            runs = cutting.search(numeric, settings.share(1.0 if apart else 0.5)).groups
        runs = np.unique(runs, return_inverse=True)[1]
        merged = sum_by_group(counts[on_scale], runs, int(runs.max()) + 1)
        rows = normalise_rows(merged, prior)
        if apart:
            rows = np.vstack([rows, normalise_rows(strays.sum(axis=0))])
        groups = np.empty(len(counts), dtype=int)
        groups[on_scale] = runs
        distances = np.abs(normalise_rows(strays, prior)[:, None] - rows).sum(axis=2)
        groups[~on_scale] = distances.round(14).argmin(axis=1)
        risk = judge.risk(sum_by_group(counts / counts.sum(), groups, len(rows))).sum()
        if not apart or risk < least - 1e-12 * abs(least):
            best, least = groups, risk
    return best
