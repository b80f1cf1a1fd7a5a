"""Learning a grouping from a sample: smooth the counts, search, and forecast for each group."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, nearest_prior, normalise_rows, sum_by_group
from ..core.errors import InputError
from ..core.inputs import Labelled, as_joint
from ..core.losses import Loss, as_loss
from ..core.pickles import stored
from ..core.settings import DEFAULT_TOL, Settings, as_count
from ..formats.grouping import Grouping
from ..problems.features.learning import learn_map
from ..problems.features.results import FeatureMap
from ..problems.features.spec import MapSpec
from ..solvers import Backend
from .ordering import Order, in_plain_numbers, place_strays
from .smoothing import WEAKEST, as_counts, as_strength, calibrate, smooth

DEFAULT_GROUPS = 8


@stored("recipe")
@dataclass(frozen=True)
class Recipe:
    """The grouping that is wanted, in the terms of `learn_features` and `FeatureGrouper`.

    Attributes:
        variance: That of a numeric target, if the counts stand for one as in `Sample`.
    """

    n_groups: int
    loss: Any = None
    smoothing: Any = None
    ordered: bool = False
    hard: bool = True
    method: str = "auto"
    floor: bool = False
    min_share: float = 0.0
    monotone: str | None = None
    special: tuple[Hashable, ...] = ()
    variance: float | None = None
    prove: bool = False

    def strength(self, counts: Array) -> float:
        return as_strength(self.smoothing, counts, self.variance)

    def scorer(self, table: Labelled) -> Loss:
        """The loss by which to judge groups of this table. Log loss stands in for deficiency."""
        prior = normalise_rows(table.values.sum(axis=0))
        return as_loss("log" if self.loss is None else self.loss, prior, table.columns)

    def search(self, table: Labelled, settings: Settings) -> FeatureMap:
        joint = as_joint(table)
        spec = MapSpec(
            self.n_groups,
            loss=self.loss,
            hard=self.hard,
            ordered=self.ordered,
            min_share=self.min_share,
            monotone=self.monotone,
            method=self.method,
            floor=self.floor,
            prove=self.prove,
        )
        return learn_map(joint, spec.checked(joint, settings), settings)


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
    recipe = Recipe(as_count(n_groups, "n_groups"), loss, smoothing, ordered)
    joint = in_plain_numbers(joint) if ordered else joint
    return with_origin(fit_grouping(as_counts(joint), recipe, settings).grouping, joint)


def with_origin(grouping: Grouping, joint: Any) -> Grouping:
    """Note the columns that a frame's rows were counted from, and whether they were a file's."""
    if not isinstance(joint, pd.DataFrame):
        return grouping
    names = joint.attrs.get("columns", joint.index.names)
    columns = None if None in names else tuple(map(str, names))
    return replace(grouping, columns=columns, untyped=joint.attrs.get("untyped", False))


def fit_grouping(table: Labelled, recipe: Recipe, settings: Settings) -> Fit:
    """`learn_grouping` of checked arguments."""
    if recipe.ordered:
        return fit_ordered(table, Order.of(table, recipe.special), recipe, settings)
    strength = recipe.strength(table.values)
    smoothed = smooth(table.values, strength)
    found = recipe.search(table._replace(values=smoothed), settings)
    if recipe.hard:
        groups, merged = _merge(smoothed, found.groups)
        grouping = _forecast(table, groups, merged, strength)
        groups = np.where(table.values.any(axis=1), groups, grouping.fallback)
        grouping = replace(grouping, groups=groups)
    else:
        encoder = found.encoder[:, found.encoder.any(axis=0)]
        grouping = _forecast(table, found.groups, encoder.T @ smoothed, strength)
        grouping = replace(grouping, encoder=encoder)
    return Fit(grouping, None if strength else found, found.finished)


def fit_ordered(table: Labelled, order: Order, recipe: Recipe, settings: Settings) -> Fit:
    """Cut the observed rows into runs, and smooth the runs."""
    recipe, found, settings = replace(recipe, ordered=True), None, settings.share(1.0)
    if order.inside.all():
        found = recipe.search(table, settings)
    groups, merged = _merge(
        table.values, found.groups if found else _cut_with_strays(table, order, recipe, settings)
    )
    strength, runs = recipe.strength(merged), np.unique(groups[order.inside])
    # Small groups shrink further, which could take one past its neighbour.
    while recipe.monotone and strength and _reorders(merged[runs], smooth(merged, strength)[runs]):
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


def _forecast(table: Labelled, groups: Array, merged: Array, strength: float) -> Grouping:
    """The grouping whose groups have these smoothed counts."""
    prior, masses = normalise_rows(table.values.sum(axis=0)), normalise_rows(merged.sum(axis=1))
    posteriors = calibrate(normalise_rows(merged, prior), masses, prior)
    fitted = groups, nearest_prior(posteriors, masses, prior), posteriors, masses, strength
    sizes, total = table.values.sum(axis=1), float(table.values.sum())
    return Grouping(*fitted, x_labels=table.rows, y_labels=table.columns, total=total, sizes=sizes)


def _cut_with_strays(table: Labelled, order: Order, recipe: Recipe, settings: Settings) -> Array:
    """Cut the rows in the order, leaving 0, 1, ... groups to the strays while that pays."""
    if recipe.floor or recipe.prove:
        raise InputError("A floor needs every row in the order, but some rows stand outside it.")
    counts, judge = table.values / table.values.sum(), recipe.scorer(table)
    inside, strays = counts[order.inside], counts[~order.inside]
    best, least = np.zeros(len(counts), dtype=int), np.inf
    most_apart = min(recipe.n_groups - 1, int(strays.any(axis=1).sum()))
    for apart in range(most_apart + 1):
        runs = np.zeros(len(inside), dtype=int)
        if inside.sum() > recipe.min_share:
            share = recipe.min_share / inside.sum()
            cutting = replace(recipe, n_groups=recipe.n_groups - apart, min_share=share)
            effort = settings.share(1.0 if apart == most_apart else 0.5)
            runs = cutting.search(Labelled(inside, None, table.columns), effort).groups
        groups = np.empty(len(counts), dtype=int)
        groups[order.inside], merged = _merge(inside, runs)
        groups[~order.inside] = place_strays(strays, merged, apart, recipe.min_share)
        merged = _merge(counts, groups)[1]
        risk = judge.risk(merged).sum()
        if merged.sum(axis=1).min() < recipe.min_share * (1 - 1e-12):
            continue
        if least < np.inf and risk >= least - 1e-12 * abs(least):
            break
        best, least = groups, risk
    return best
