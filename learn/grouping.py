"""A grouping fit to deploy: it has a place for every category, seen or not."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, Labels, nearest_prior, normalise_rows, sum_by_group
from ..core.errors import InputError
from ..core.inputs import Labelled
from ..core.losses import as_loss
from ..core.results import Result
from ..core.settings import DEFAULT_TOL, Deadline, as_count
from ..problems.feature_maps import FeatureMap
from ..problems.features import learn_features
from .smoothing import as_counts, as_strength, calibrate, smooth
from .spelling import any_number, clean


@dataclass(frozen=True, eq=False, repr=False)
class Grouping(Result):
    """A map from categories to groups, with a forecast of the label for each group.

    Attributes:
        groups: `[x]`, each category's group; for a soft map, its likeliest.
        fallback: The group of an unseen category: the one whose posterior is nearest the prior
            in relative entropy.
        posteriors: `[group, y]`, the distribution of the label in each group, after smoothing.
        masses: `[group]`, the share of the observations in each group.
        smoothing: The pseudo-counts per row that were used; 0 for none.
        edges: For intervals of a number, the increasing cut points: group i holds the values in
            `[edges[i - 1], edges[i])`. Otherwise None.
        encoder: For a soft map, the channel `[x, group]`. Otherwise None.
        columns: The names of the columns that the categories came from, if known.
        x_labels: The categories, or None if they are the row numbers.
        y_labels: The labels, or None if they are the column numbers.
    """

    groups: Array
    fallback: int
    posteriors: Array
    masses: Array
    smoothing: float
    edges: Array | None = None
    encoder: Array | None = None
    columns: tuple[str, ...] | None = None
    x_labels: Labels = None
    y_labels: Labels = None

    def assign(self, categories: Iterable[Any]) -> Array:
        """The group of each category. None and NaN are the missing category."""
        kind = getattr(getattr(categories, "dtype", None), "kind", None)
        if self.edges is not None and kind in ("i", "u", "f"):  # measurements seldom repeat
            numbers = pd.Series(categories).to_numpy(float, na_value=np.nan)
            intervals = np.searchsorted(self.edges, numbers, side="right")
            return np.where(np.isnan(numbers), self.assign([None]), intervals)
        codes, distinct = factorize(categories)
        groups = self.place(distinct)[1]
        return np.asarray(np.where(groups < 0, self.fallback, groups)[codes])

    def place(self, distinct: Sequence[Hashable]) -> tuple[Array, Array]:
        """Each category's row in `groups` and its group, with -1 where it has none."""
        rows = find_rows(distinct, self.x_labels or range(len(self.groups)))
        groups = np.where(rows < 0, -1, self.groups[rows])
        if self.edges is not None:
            numbers = as_numbers(distinct)
            between = (rows < 0) & ~np.isnan(numbers)
            groups[between] = np.searchsorted(self.edges, numbers[between], side="right")
        return rows, groups


def factorize(values: Iterable[Any]) -> tuple[Array, list[Hashable]]:
    """Number the distinct values. Every kind of missing value becomes one last value, None."""
    if not isinstance(values, pd.Series | pd.Index | np.ndarray):
        values = pd.Series(list(values), dtype=object)
    codes, found = pd.factorize(pd.Series(values, copy=False))
    distinct = [item.item() if isinstance(item, np.number) else item for item in found.tolist()]
    if (codes < 0).any():
        return np.where(codes < 0, len(distinct), codes), [*distinct, None]
    return codes, distinct


def find_rows(wanted: Sequence[Hashable], known: Iterable[Hashable]) -> Array:
    """The place of each name among those known, or -1. A file's "7" is a frame's 7."""
    places = {name: i for i, name in enumerate(known)}
    rows = np.array([places.get(name, -1) for name in wanted], dtype=int)
    if (rows < 0).any():
        spelt = {clean(name): i for name, i in places.items()}
        rows[rows < 0] = [
            spelt.get(clean(wanted[i]), -1) for i in np.flatnonzero(rows < 0).tolist()
        ]
    return rows


def as_numbers(names: Sequence[Hashable]) -> Array:
    """Each name as a number, or NaN if it is none."""
    found = [name if isinstance(name, float) else any_number(clean(name)) for name in names]
    return np.array(found, dtype=float)


class Fit(NamedTuple):
    """A grouping, and the search's own result if that describes the observed table."""

    grouping: Grouping
    feature_map: FeatureMap | None
    finished: bool


def learn_grouping(
    joint: Any,
    n_groups: int,
    *,
    loss: Any = None,
    smoothing: Any = "auto",
    ordered: bool = False,
    solver: str = "auto",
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
        solver: As for `learn_features`, like the settings that follow.
        tol: The width of the brackets to aim for.
        time_limit: Seconds after which to return the best map so far.
        random_state: The seed of the search.
        n_jobs: The number of joblib workers.
        progress: Whether to show a progress bar.

    >>> counts = pd.DataFrame([[90, 10], [8, 2], [10, 90], [50, 50]], index=list("abcd"))
    >>> learn_grouping(counts, 3, loss="log").assign(["a", "c", "d", "unseen"]).tolist()
    [0, 1, 2, 2]
    """
    settings = {"solver": solver, "tol": tol, "time_limit": time_limit, "progress": progress}
    settings |= {"random_state": random_state, "n_jobs": n_jobs}
    table, columns = as_counts(joint), columns_of(joint)
    return fit_grouping(table, n_groups, loss, smoothing, ordered, columns, **settings).grouping


def columns_of(joint: Any) -> tuple[str, ...] | None:
    """The names of the columns that a frame's rows were counted from."""
    if not isinstance(joint, pd.DataFrame):
        return None
    names = joint.attrs.get("columns", joint.index.names)
    return None if None in names else tuple(map(str, names))


def fit_grouping(
    table: Labelled,
    n_groups: int,
    loss: Any = None,
    smoothing: Any = None,
    ordered: bool = False,
    columns: tuple[str, ...] | None = None,
    **search: Any,
) -> Fit:
    """`learn_grouping` on checked counts; `search` holds the settings of `learn_features`."""
    n_groups, counts = as_count(n_groups, "n_groups"), table.values
    numbers = _scale(table.rows) if ordered else None
    strength = 0.0 if ordered else as_strength(smoothing, counts)
    smoothed = smooth(counts, strength)
    found, encoder, deadline = None, None, Deadline(search.get("time_limit"))
    if numbers is not None and np.isnan(numbers).any():
        groups = _cut_with_strays(table, ~np.isnan(numbers), n_groups, loss, search)
    else:
        data = table._replace(values=smoothed)
        found = learn_features(data, n_groups, loss=loss, ordered=ordered, **search)
        groups = found.groups
        if not search.get("hard", True):
            encoder = found.encoder[:, found.encoder.any(axis=0)]
    if encoder is None:
        groups = np.unique(groups, return_inverse=True)[1]
        merged = sum_by_group(smoothed, groups, int(groups.max()) + 1)
    else:
        merged = encoder.T @ smoothed
    if ordered:
        strength = as_strength(smoothing, merged)
        merged = smooth(merged, strength)
    prior, masses = normalise_rows(counts.sum(axis=0)), normalise_rows(merged.sum(axis=1))
    posteriors = calibrate(normalise_rows(merged, prior), masses, prior)
    fallback = nearest_prior(posteriors, masses, prior)
    if not ordered and encoder is None:
        groups = np.where(counts.any(axis=1), groups, fallback)
    edges = None if numbers is None else _edges(numbers, groups)
    grouping = Grouping(
        groups, fallback, posteriors, masses, strength, edges, encoder, columns, *table[1:]
    )
    finished = not deadline.passed if found is None else found.finished
    return Fit(grouping, found if smoothed is counts else None, finished)


def _nearest(rows: Array, posteriors: Array) -> Array:
    """The posterior nearest to each row in L1 distance."""
    return np.asarray(np.abs(rows[:, None] - posteriors).sum(axis=2).round(14).argmin(axis=1))


def _scale(names: Labels) -> Array | None:
    """The rows' numbers, NaN for the others, if the names are mostly increasing numbers."""
    numbers = as_numbers(names or ())
    known = numbers[~np.isnan(numbers)]
    increasing = len(known) and 2 * len(known) >= len(numbers) and (known[1:] > known[:-1]).all()
    return numbers if increasing else None


def _edges(numbers: Array, groups: Array) -> Array:
    values, runs = numbers[~np.isnan(numbers)], groups[~np.isnan(numbers)]
    starts = np.flatnonzero(np.diff(runs)) + 1
    return midpoints(values[starts - 1], values[starts])


def midpoints(below: Array, above: Array) -> Array:
    """Finite points in `(below, above]`."""
    largest = np.finfo(float).max
    middle = np.clip(below, -largest, largest) / 2 + np.clip(above, -largest, largest) / 2
    return np.asarray(np.where(middle > below, middle, above))


def _cut_with_strays(
    table: Labelled, on_scale: Array, n_groups: int, loss: Any, search: dict[str, Any]
) -> Array:
    """Cut the rows that are numbers. The rest join the nearest interval, or share a last group."""
    counts, strays = table.values, table.values[~on_scale]
    prior = normalise_rows(counts.sum(axis=0))
    judge = as_loss("log" if loss is None else loss, prior, table.columns)
    deadline = Deadline(search.get("time_limit"))
    if search.get("floor"):
        raise InputError("A floor needs every row in the order, but some rows are not numbers.")
    best, least = np.zeros(len(counts), dtype=int), np.inf
    for apart in (False, True) if n_groups > 1 and strays.any() else (False,):
        runs = np.zeros(on_scale.sum(), dtype=int)
        if counts[on_scale].any():
            runs = learn_features(
                Labelled(counts[on_scale], None, table.columns),
                n_groups - apart,
                loss=loss,
                ordered=True,
                **{**search, "time_limit": deadline.share(1.0 if apart else 0.5).remaining},
            ).groups
        runs = np.unique(runs, return_inverse=True)[1]
        merged = sum_by_group(counts[on_scale], runs, int(runs.max()) + 1)
        rows = normalise_rows(merged, prior)
        if apart:
            rows = np.vstack([rows, normalise_rows(strays.sum(axis=0))])
        groups = np.empty(len(counts), dtype=int)
        groups[on_scale] = runs
        groups[~on_scale] = _nearest(normalise_rows(strays, prior), rows)
        risk = judge.risk(sum_by_group(counts / counts.sum(), groups, len(rows))).sum()
        if not apart or risk < least - 1e-12 * abs(least):
            best, least = groups, risk
    return best
