"""A fitted grouper's columns, ranked by what they gain on data that they were not fitted to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..core.arrays import Array, normalise_rows
from ..core.errors import InputError, warn
from ..core.labels import number_crossings, number_labels
from ..formats.scales import positions_of
from .encoder import as_quantity
from .fitting import ColumnFit
from .held_out import difference
from .sample import Sample
from .smoothing import as_strength
from .targets import Target

CONFIDENCE = 0.95


def read_new_sample(target: Target, y: Array, weights: Array, weighting: str) -> Sample:
    """New observations of a target. Shares say nothing of their number, and so count as rows."""
    if (weights.sum() if weighting == "counts" else len(weights)) < 2:
        raise InputError("X has one observation, and an interval needs at least two.")
    if target.family:
        labels = target.fractions(as_quantity(y, target.family))
    else:
        codes, distinct = number_labels(y)
        places = {label: i for i, label in enumerate(target.classes)}
        for label in (label for label in distinct if label not in places):
            raise InputError(f"y holds {label!r}, which fit did not see. Leave those rows out.")
        labels = np.array([places[label] for label in distinct])[codes]
    return Sample.weighed(target, labels, weights, "counts" if weighting == "counts" else "rows")


def rank_columns(names: Sequence[str], fits: Sequence[ColumnFit], scores: Any) -> pd.DataFrame:
    """The frame of `FeatureGrouper.summary`, given the columns of numbers that include `gain`."""
    frame = pd.DataFrame(scores, pd.Index(names, name="column"))
    frame.insert(0, "groups", [len(fit.grouping.masses) for fit in fits])
    frame.insert(0, "kind", ["intervals" if fit.sums.order else "categories" for fit in fits])
    return frame.sort_values("gain", ascending=False, kind="stable")


def score_columns(
    fits: Sequence[ColumnFit], parts: Sequence[Sequence[pd.Series]], test: Sample
) -> list[dict[str, float]]:
    """Each column's gain and loss with their intervals, given the columns of X behind each."""
    scores, repeats = [], []
    for fit, own in zip(fits, parts, strict=True):
        rows, groups = _place(fit, own)
        found = _differences(fit, rows, groups, test.labels)
        every, labels = np.arange(len(fit.places))[:, None], np.arange(len(test.target.classes))
        possible = _differences(fit, every, fit.fit.grouping.groups[every], labels)
        score: dict[str, float] = {}
        for name in found:
            keys = name, f"{name}_lower", f"{name}_upper"
            score.update(zip(keys, _mean_interval(found[name], possible[name], test), strict=True))
        scores.append(score | {"unseen": float(np.average(groups < 0, weights=test.weights))})
        repeats.append(_is_training_data(fit, rows, test))
    if all(repeats):
        warn(
            "X and y are the data that the grouper was fitted to, so the gains are too high and "
            "the intervals do not hold. Give other rows, or call summary() with no data.",
            UserWarning,
        )
    return scores


def _place(fit: ColumnFit, parts: Sequence[pd.Series]) -> tuple[Array, Array]:
    """Each observation's row in the training table and its group, or -1 where it has none."""
    codes, distinct = number_crossings(parts)
    order, (rows, groups) = fit.sums.order, fit.fit.grouping.place(distinct)
    if order is not None and order.spans is not None and order.scale is not None:
        positions = positions_of(distinct, order.scale)
        between = order.spans[:-1, 1] / 2 + order.spans[1:, 0] / 2
        bins = np.flatnonzero(order.inside)[np.searchsorted(between, positions, "right")]
        rows = np.where((rows < 0) & ~np.isnan(positions), bins, rows)
    return rows[codes], groups[codes]


def _differences(fit: ColumnFit, rows: Array, groups: Array, labels: Array) -> dict[str, Array]:
    """What each observation's group saves beside no feature, and costs beside its own category."""
    sums, grouping, prior = fit.sums, fit.fit.grouping, fit.sums.prior
    strength = grouping.smoothing
    if sums.order is not None and not sums.exact:
        strength = as_strength(fit.spec.smoothing, sums.table.values, sums.target)
    apart = sums.table.values + strength * prior
    grouped = grouping.posteriors if len(grouping.masses) > 1 else prior[None]
    unseen = grouped[grouping.fallback] if grouping.prior is None else prior

    def losses(forecasts: Sequence[Array], places: Array) -> Array:
        costs = fit.costs(np.vstack(forecasts))
        if sums.target.family is None:
            return np.asarray(costs[places, labels])
        low, high = sums.target.unit * costs[places, 0], sums.target.unit * costs[places, 1]
        return np.asarray(low + labels * (high - low))

    blind, own = losses([prior], np.zeros_like(rows)), losses([grouped, unseen], groups)
    ungrouped = losses([normalise_rows(apart, prior), prior], rows)
    return {"gain": difference(blind, own), "loss": difference(own, ungrouped)}


def _is_training_data(fit: ColumnFit, rows: Array, test: Sample) -> bool:
    counts = fit.sums.table.values
    return bool((rows >= 0).all() and np.allclose(test.tabulate(rows, len(counts)), counts, 1e-9))


def _mean_interval(values: Array, possible: Array, test: Sample) -> tuple[float, float, float]:
    """The mean of independent values, and Student's interval for it.

    A rare class or a long tail leaves the variance to a few values. So the degrees of freedom are
    Satterthwaite's, from the kurtosis. If all values are equal, the rule of three says how often
    the other `possible` ones may occur.
    """
    if not np.isfinite(values).all():
        return np.inf if values.max() == np.inf else -np.inf, -np.inf, np.inf
    total = test.weights.sum()
    if not np.ptp(values):
        size = total / test.squares.sum() * total
        value, chance = float(values[0]), min(-np.log((1 - CONFIDENCE) / 2) / size, 1.0)
        below, above = (chance * (end - value) for end in (possible.min(), possible.max()))
        return value, value + min(below, 0.0), value + max(above, 0.0)
    mean, scale = test.weights / total @ values, np.ptp(values)
    # Each observation's part in the error of the mean, and how many observations have that part.
    parts, times = (values - mean) / scale / total * (test.weights / test.counts), test.counts
    size, variance = times.sum(), times @ parts**2
    unsteadiness = times @ (parts**2 / variance) ** 2 - 1 / size
    freedom = 2 / max(unsteadiness, 2 / (size - 1))
    radius = stdtrit(freedom, (1 + CONFIDENCE) / 2) * scale * np.sqrt(variance * size / (size - 1))
    return float(mean), float(mean - radius), float(mean + radius)
