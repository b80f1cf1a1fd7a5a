"""From a table's sums to a grouping: smooth the counts, search, and forecast for each group."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, merge_rows, nearest_prior, normalise_rows, sum_by_group
from ..core.display.groups import order_by_risk
from ..core.errors import InputError
from ..core.inputs import Counts
from ..core.losses import Loss, as_loss
from ..core.settings import DEFAULT_TOL, Settings, as_count
from ..formats.grouping import Grouping
from ..formats.scales import NUMBER
from ..problems.features.every_loss.refining import lower_deficiency
from ..problems.features.learning import learn_map
from ..problems.features.results import FeatureMap
from ..problems.features.spec import MapSpec
from ..solvers import Backend
from .columns import MAX_BINS
from .ordering import Order, in_plain_numbers, place_unordered
from .sample import DEFAULT_FOLDS
from .smoothing import WEAKEST, as_counts, as_strength, calibrate, for_few_rows, is_sample, smooth
from .sums import Sums
from .targets import FAMILIES, Target

DEFAULT_GROUPS = 8

_SEARCH_INFLATION, _TREND_INFLATION = 1.4, 0.3
"""The best k runs of m bins of noise differ about 1 + this * log(m / k) times as much as k fixed
runs do: without a trend, and with one."""


@dataclass(frozen=True, kw_only=True)
class Spec(MapSpec):
    """The map that is wanted, with what only a sample needs, in the terms of `FeatureGrouper`.

    Attributes:
        choices: Numbers of groups for held-out risk to choose among, in place of `n_features`.
        scoring: The loss that held-out rows pay, if not `loss`.
    """

    smoothing: Any = None
    choices: tuple[int, ...] = ()
    scoring: Any = None
    max_bins: int = MAX_BINS
    n_folds: int = DEFAULT_FOLDS

    def strength(self, sums: Sums, counts: Array, inflation: float = 1.0) -> float:
        """The pseudo-counts for these rows of a table. Exact shares need none."""
        strength = as_strength(self.smoothing, counts, sums.target, inflation)
        if not isinstance(self.smoothing, str):
            return strength
        return 0.0 if sums.exact else strength if inflation > 1 else for_few_rows(strength, counts)

    def own_loss(self, target: Target) -> Any:
        """The loss on the target's labels. The search for least deficiency takes no constraints."""
        if target.family:
            return FAMILIES[target.family].loss
        return "log" if self.loss is None and (self.monotone or self.min_share) else self.loss

    def scorer(self, sums: Sums) -> Loss:
        """The loss by which to judge groups. Log loss stands in for the deficiency."""
        named = (self.scoring, self.own_loss(sums.target), "log")
        return as_loss(next(n for n in named if n is not None), sums.prior, sums.table.columns)

    def for_folds(self, n_groups: int) -> "Spec":
        """What a fold learns: hard groups from the default search, with log loss for deficiency."""
        loss = "log" if self.loss is None else self.loss
        plain = {"hard": True, "method": "auto", "floor": False, "prove": False}
        return replace(self, n_features=n_groups, loss=loss, **plain)  # type: ignore[arg-type]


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
        loss: The loss whose gap to minimise. None lowers the deficiency from that of the groups of
            log loss, as far as the sample shows; without smoothing, it minimises it.
        smoothing: Pseudo-counts per row, `"auto"` for `smoothing_strength`, or None for none.
        ordered: Whether groups are runs of adjacent rows. If the rows are named by increasing
            numbers the result has `edges`, and any other rows, such as `NA`, stand outside
            the order.

    The other arguments are those of `learn_features`.

    >>> counts = pd.DataFrame([[90, 10], [8, 2], [10, 90], [50, 50]], index=list("abcd"))
    >>> learn_grouping(counts, 3, loss="log").assign(["a", "c", "d", "unseen"]).tolist()
    [0, 2, 1, 1]
    """
    settings = Settings.read(solver, tol, time_limit, random_state, n_jobs, progress)
    spec = Spec(as_count(n_groups, "n_groups"), loss, smoothing=smoothing)
    sums = read_counts(joint, ordered, smoothing)
    return with_origin(fit_table(sums, spec, settings).grouping, joint)


def read_counts(joint: Any, ordered: bool, smoothing: Any) -> Sums:
    """A user's table of counts, with its rows as they come."""
    table = as_counts(in_plain_numbers(joint) if ordered else joint, smoothing)
    target = Target(table.columns or tuple(range(table.values.shape[1])))
    observed = table.values if is_sample(table.values) else None
    return Sums(table, Order.of(table) if ordered else None, target, observed=observed)


def with_origin(grouping: Grouping, joint: Any) -> Grouping:
    """Note the columns that a frame's rows were counted from, and whether they were a file's."""
    if not isinstance(joint, pd.DataFrame):
        return grouping
    names = joint.attrs.get("columns", joint.index.names)
    columns = None if None in names else tuple(map(str, names))
    return replace(grouping, columns=columns, untyped=joint.attrs.get("untyped", False))


def fit_table(sums: Sums, spec: Spec, settings: Settings) -> Fit:
    """The groups of a table, be it a whole sample's or a fold's."""
    order, settings = sums.order, settings.share(1.0)
    trend = None if order is None else spec.monotone
    spec = replace(spec, ordered=order is not None, monotone=trend)
    spec = replace(spec, loss=spec.own_loss(sums.target))
    if order is not None:
        grouping, found = _cut(sums, order, spec, settings)
    else:
        strength = spec.strength(sums, sums.table.values)
        smoothed = smooth(sums.table.values, strength)
        encoder, found = _search(sums, smoothed, spec, settings)
        grouping = _forecast(sums, encoder, merge_rows(smoothed, encoder), strength)
        found = None if strength else found
    return Fit(grouping, found, not settings.deadline.cut_short)


def _search(
    sums: Sums, counts: Array, spec: Spec, settings: Settings
) -> tuple[Array, FeatureMap | None]:
    """A soft map, or groups numbered without gaps; and the search's result if it is that map.

    Most of a sample's deficiency is noise, which a full search would chase. So unless the table is
    to be taken as it is, the search starts from the groups of log loss, and leaves them for cause.
    """
    is_sampled = bool(spec.smoothing) and not sums.exact
    refines = spec.loss is None and is_sampled and spec.hard and spec.method == "auto"
    joint = Counts(counts, None, sums.table.columns).normalised()
    first = replace(spec, loss="log") if refines else spec
    found = learn_map(joint, first.checked(joint, settings), settings)
    if not spec.hard:
        return found.encoder[:, found.encoder.any(axis=0)], found
    groups = _without_gaps(found.groups)
    if not refines:
        return groups, found
    used = counts.any(axis=1)
    rows, total = counts[used][:, counts.any(axis=0)], sums.table.values.sum()
    better = lower_deficiency(rows, groups[used], total, spec.ordered, settings)
    return _without_gaps(better[np.maximum(used.cumsum() - 1, 0)]), None


def _without_gaps(groups: Array) -> Array:
    return np.asarray((np.cumsum(np.bincount(groups) > 0) - 1)[groups])


def _cut(
    sums: Sums, order: Order, spec: Spec, settings: Settings
) -> tuple[Grouping, FeatureMap | None]:
    """Cut the observed rows into runs, and smooth the runs."""
    counts, found = sums.table.values, None
    if order.inside.all():
        groups, found = _search(sums, counts, spec, settings)
    else:
        groups = _without_gaps(_cut_partly_ordered(sums, order, spec, settings))
    merged, n_runs = merge_rows(counts, groups), groups[order.inside].max() + 1
    strength = spec.strength(sums, merged, _inflation(counts[order.inside], n_runs, spec))
    # Small groups shrink further, which could take one past its neighbour.
    while spec.monotone and strength and _reorders(merged, smooth(merged, strength), n_runs):
        strength = strength / 2 if strength > WEAKEST else 0.0
    grouping = _forecast(sums, groups, smooth(merged, strength), strength)
    scale = order.scale or NUMBER
    return replace(grouping, edges=order.edges(groups), in_order=order.inside, scale=scale), found


def _inflation(bins: Array, n_runs: int, spec: Spec) -> float:
    """How many times as much as fixed runs the best runs of these bins would differ by chance."""
    shares = normalise_rows(bins.sum(axis=1))
    n_places = 1 / max(float(shares @ shares), spec.min_share / n_runs)
    slope = _TREND_INFLATION if spec.monotone else _SEARCH_INFLATION
    return float(1 + slope * np.log(max(n_places / n_runs, 1.0)))


def _reorders(before: Array, after: Array, n_runs: int) -> bool:
    """Whether the rate of the last label takes a step against its former trend."""
    old, new = (normalise_rows(counts[:n_runs])[:, -1] for counts in (before, after))
    return bool((np.diff(new) * np.sign(old[-1] - old[0]) < 0).any())


def _forecast(sums: Sums, encoder: Array, merged: Array, strength: float) -> Grouping:
    """The grouping whose groups have these smoothed counts. After any runs, they go by risk."""
    table, prior, masses = sums.table, sums.prior, normalise_rows(merged.sum(axis=1))
    posteriors = calibrate(normalise_rows(merged, prior), masses, prior)
    sizes = table.values.sum(axis=1)
    inside = np.zeros(len(sizes), dtype=bool) if sums.order is None else sums.order.inside
    n_runs, ranked = encoder[inside].max(initial=-1) + 1, order_by_risk(masses, posteriors)
    ranked = np.r_[np.arange(n_runs), ranked[ranked >= n_runs]].astype(int)
    masses, posteriors, soft = masses[ranked], posteriors[ranked], encoder.ndim == 2
    encoder = encoder[:, ranked] if soft else ranked.argsort()[encoder]
    fallback = nearest_prior(posteriors, masses, prior)
    unseen = np.flatnonzero(~inside & (sizes == 0))
    groups = encoder.argmax(axis=1) if soft else encoder
    groups[unseen] = fallback
    observed = None if soft else sums.observed
    return Grouping(
        groups=groups,
        fallback=fallback,
        posteriors=posteriors,
        masses=masses,
        smoothing=strength,
        encoder=encoder if soft else None,
        x_labels=table.rows,
        y_labels=table.columns,
        total=float((sizes if sums.observed is None else sums.observed).sum()),
        sizes=sizes,
        prior=prior,
        unseen=unseen if len(unseen) else None,
        counts=None if observed is None else sum_by_group(observed, groups, len(masses)),
    )


def _cut_partly_ordered(sums: Sums, order: Order, spec: Spec, settings: Settings) -> Array:
    """Cut the rows in the order, leaving 0, 1, ... groups to the rest while that pays."""
    if spec.floor or spec.prove:
        raise InputError("A floor needs every row in the order, but some rows stand outside it.")
    counts = sums.table.values / sums.table.values.sum()
    judge = replace(spec, scoring=None).scorer(sums)
    inside, outside = counts[order.inside], counts[~order.inside]
    best, least = np.zeros(len(counts), dtype=int), np.inf
    most_apart = min(spec.n_features - 1, int(outside.any(axis=1).sum()))
    for apart in range(most_apart + 1):
        runs = np.zeros(len(inside), dtype=int)
        if inside.sum() > spec.min_share:
            share = spec.min_share / inside.sum()
            cutting = replace(spec, n_features=spec.n_features - apart, min_share=share)
            effort = settings.share(1.0 if apart == most_apart else 0.5)
            runs = _search(sums, inside, cutting, effort)[0]
        groups = np.empty(len(counts), dtype=int)
        groups[order.inside], merged = runs, merge_rows(inside, runs)
        groups[~order.inside] = place_unordered(outside, merged, apart, spec.min_share)
        merged = merge_rows(counts, _without_gaps(groups))
        risk = judge.risk(merged).sum()
        if merged.sum(axis=1).min() < spec.min_share * (1 - 1e-12):
            continue
        if least < np.inf and risk >= least - 1e-12 * abs(least):
            break
        best, least = groups, risk
    return best
