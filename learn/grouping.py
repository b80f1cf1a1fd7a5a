"""Learning a grouping from a sample: smooth the counts, search, and forecast for each group."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, nearest_prior, normalise_rows, sum_by_group
from ..core.errors import InputError
from ..core.inputs import Counts
from ..core.losses import Loss, as_loss
from ..core.settings import DEFAULT_TOL, Settings, as_count
from ..formats.grouping import Grouping
from ..problems.features.learning import learn_map
from ..problems.features.results import FeatureMap
from ..problems.features.spec import MapSpec
from ..solvers import Backend
from .ordering import Order, in_plain_numbers, place_unordered
from .smoothing import WEAKEST, as_counts, as_strength, calibrate, smooth

DEFAULT_GROUPS = 8


@dataclass(frozen=True, kw_only=True)
class Spec(MapSpec):
    """The map that is wanted, with what only a sample needs, in the terms of `FeatureGrouper`.

    Attributes:
        variance: That of a numeric target, if the counts stand for one as in `Sample`.
    """

    smoothing: Any = None
    special: tuple[Hashable, ...] = ()
    variance: float | None = None

    def strength(self, counts: Array) -> float:
        return as_strength(self.smoothing, counts, self.variance)

    def scorer(self, table: Counts) -> Loss:
        """The loss by which to judge groups of this table. Log loss stands in for deficiency."""
        prior = normalise_rows(table.values.sum(axis=0))
        return as_loss("log" if self.loss is None else self.loss, prior, table.columns)

    def search(self, table: Counts, settings: Settings) -> FeatureMap:
        joint = table.normalised()
        return learn_map(joint, self.checked(joint, settings), settings)


class Fit(NamedTuple):
    """A grouping, and the search's own result if that describes the observed table."""

    grouping: Grouping
    feature_map: FeatureMap | None
    finished: bool

    @property
    def encoder(self) -> Array:
        """The channel of a soft map, or each row's group."""
        return self.grouping.groups if self.grouping.encoder is None else self.grouping.encoder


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
    spec = Spec(as_count(n_groups, "n_groups"), loss, ordered=ordered, smoothing=smoothing)
    joint = in_plain_numbers(joint) if ordered else joint
    return with_origin(fit_grouping(as_counts(joint), spec, settings).grouping, joint)


def with_origin(grouping: Grouping, joint: Any) -> Grouping:
    """Note the columns that a frame's rows were counted from, and whether they were a file's."""
    if not isinstance(joint, pd.DataFrame):
        return grouping
    names = joint.attrs.get("columns", joint.index.names)
    columns = None if None in names else tuple(map(str, names))
    return replace(grouping, columns=columns, untyped=joint.attrs.get("untyped", False))


def fit_grouping(table: Counts, spec: Spec, settings: Settings) -> Fit:
    """`learn_grouping` of checked arguments."""
    if spec.ordered:
        return fit_ordered(table, Order.of(table, spec.special), spec, settings)
    strength = spec.strength(table.values)
    smoothed = smooth(table.values, strength)
    found = spec.search(table._replace(values=smoothed), settings)
    if spec.hard:
        groups, merged = _merge(smoothed, found.groups)
        grouping = _forecast(table, groups, merged, strength)
        groups = np.where(table.values.any(axis=1), groups, grouping.fallback)
        grouping = replace(grouping, groups=groups)
    else:
        encoder = found.encoder[:, found.encoder.any(axis=0)]
        grouping = _forecast(table, found.groups, encoder.T @ smoothed, strength)
        grouping = replace(grouping, encoder=encoder)
    return Fit(grouping, None if strength else found, found.finished)


def fit_ordered(table: Counts, order: Order, spec: Spec, settings: Settings) -> Fit:
    """Cut the observed rows into runs, and smooth the runs."""
    spec, found, settings = replace(spec, ordered=True), None, settings.share(1.0)
    if order.inside.all():
        found = spec.search(table, settings)
    groups, merged = _merge(
        table.values, found.groups if found else _cut_partly_ordered(table, order, spec, settings)
    )
    strength, runs = spec.strength(merged), np.unique(groups[order.inside])
    # Small groups shrink further, which could take one past its neighbour.
    while spec.monotone and strength and _reorders(merged[runs], smooth(merged, strength)[runs]):
        strength = strength / 2 if strength > WEAKEST else 0.0
    grouping = _forecast(table, groups, smooth(merged, strength), strength)
    grouping = replace(grouping, edges=order.edges(groups), in_order=order.inside)
    return Fit(grouping, found, not settings.deadline.cut_short)


def _merge(counts: Array, groups: Array) -> tuple[Array, Array]:
    """The groups numbered without gaps, and their counts."""
    used, groups = np.unique(groups, return_inverse=True)
    return groups, sum_by_group(counts, groups, len(used))


def _reorders(before: Array, after: Array) -> bool:
    """Whether the rate of the last label takes a step against its former trend."""
    old, new = (normalise_rows(counts)[:, -1] for counts in (before, after))
    return bool((np.diff(new) * np.sign(old[-1] - old[0]) < 0).any())


def _forecast(table: Counts, groups: Array, merged: Array, strength: float) -> Grouping:
    """The grouping whose groups have these smoothed counts."""
    prior, masses = normalise_rows(table.values.sum(axis=0)), normalise_rows(merged.sum(axis=1))
    posteriors = calibrate(normalise_rows(merged, prior), masses, prior)
    return Grouping(
        groups=groups,
        fallback=nearest_prior(posteriors, masses, prior),
        posteriors=posteriors,
        masses=masses,
        smoothing=strength,
        x_labels=table.rows,
        y_labels=table.columns,
        total=float(table.values.sum()),
        sizes=table.values.sum(axis=1),
    )


def _cut_partly_ordered(table: Counts, order: Order, spec: Spec, settings: Settings) -> Array:
    """Cut the rows in the order, leaving 0, 1, ... groups to the rest while that pays."""
    if spec.floor or spec.prove:
        raise InputError("A floor needs every row in the order, but some rows stand outside it.")
    counts, judge = table.values / table.values.sum(), spec.scorer(table)
    inside, outside = counts[order.inside], counts[~order.inside]
    best, least = np.zeros(len(counts), dtype=int), np.inf
    most_apart = min(spec.n_features - 1, int(outside.any(axis=1).sum()))
    for apart in range(most_apart + 1):
        runs = np.zeros(len(inside), dtype=int)
        if inside.sum() > spec.min_share:
            share = spec.min_share / inside.sum()
            cutting = replace(spec, n_features=spec.n_features - apart, min_share=share)
            effort = settings.share(1.0 if apart == most_apart else 0.5)
            runs = cutting.search(Counts(inside, None, table.columns), effort).groups
        groups = np.empty(len(counts), dtype=int)
        groups[order.inside], merged = _merge(inside, runs)
        groups[~order.inside] = place_unordered(outside, merged, apart, spec.min_share)
        merged = _merge(counts, groups)[1]
        risk = judge.risk(merged).sum()
        if merged.sum(axis=1).min() < spec.min_share * (1 - 1e-12):
            continue
        if least < np.inf and risk >= least - 1e-12 * abs(least):
            break
        best, least = groups, risk
    return best
