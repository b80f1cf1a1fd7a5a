"""A fitted grouper's columns, ranked by what they gain on data that they were not fitted to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..core.arrays import Array, normalise_rows
from ..core.errors import InputError, warn
from ..core.inputs import as_finite
from ..core.labels import number_crossings, number_labels
from ..formats.grouping import as_numbers
from .selection import ColumnFit

CONFIDENCE = 0.95


class TestSample(NamedTuple):
    """New observations: each one's class number or numeric target, and its weight."""

    target: Array
    weights: Array
    counted: bool
    """Whether a weight is a number of observations, and not the importance of one."""

    @classmethod
    def read(cls, fit: ColumnFit, y: Array, weights: Array) -> "TestSample":
        counted = not (weights % 1).any()
        if (weights.sum() if counted else len(weights)) < 2:
            raise InputError("X has one observation, and an interval needs at least two.")
        if fit.span is not None:
            return cls(as_finite(y, "y", 1).values, weights, counted)
        codes, distinct = number_labels(y)
        places = {label: i for i, label in enumerate(fit.candidate.table.columns or ())}
        for label in (label for label in distinct if label not in places):
            raise InputError(f"y holds {label!r}, which fit did not see. Leave those rows out.")
        return cls(np.array([places[label] for label in distinct])[codes], weights, counted)


def rank_columns(names: Sequence[str], fits: Sequence[ColumnFit], scores: Any) -> pd.DataFrame:
    """The frame of `FeatureGrouper.summary`, given the columns of numbers that include `gain`."""
    frame = pd.DataFrame(scores, pd.Index(names, name="column"))
    frame.insert(0, "groups", [len(fit.grouping.masses) for fit in fits])
    frame.insert(0, "kind", ["intervals" if fit.candidate.order else "categories" for fit in fits])
    return frame.sort_values("gain", ascending=False, kind="stable")


def score_columns(
    fits: Sequence[ColumnFit], parts: Sequence[Sequence[pd.Series]], test: TestSample
) -> list[dict[str, float]]:
    """Each column's gain and loss with their intervals, given the columns of X behind each."""
    scores, repeats = [], []
    for fit, own in zip(fits, parts, strict=True):
        rows, groups = _place(fit, own)
        found = _differences(fit, rows, groups, test.target)
        every = np.arange(len(fit.grouping.groups))[:, None]
        targets = np.array(fit.span or range(fit.candidate.table.values.shape[1]))
        possible = _differences(fit, every, fit.grouping.groups[every], targets)
        score: dict[str, float] = {}
        for name in found:
            keys = name, f"{name}_lower", f"{name}_upper"
            score.update(zip(keys, _mean_interval(found[name], possible[name], test), strict=True))
        scores.append(score)
        repeats.append(_is_training_data(fit, rows, test))
    if all(repeats):
        warn(
            "X and y are the data that the grouper was fitted to, so the gains are too high and "
            "the intervals do not hold. Give other rows, or call summary() with no data.",
            UserWarning,
        )
    return scores


def _place(fit: ColumnFit, parts: Sequence[pd.Series]) -> tuple[Array, Array]:
    """Each observation's row in the training table, or -1 if it has none, and its group."""
    codes, distinct = number_crossings(parts)
    grouping, order = fit.grouping, fit.candidate.order
    if order is None or order.spans is None:
        rows, groups = grouping.place(distinct)
        return rows[codes], np.where(groups < 0, grouping.fallback, groups)[codes]
    numbers, names = as_numbers(distinct), grouping.x_labels or ()
    between = order.spans[:-1, 1] / 2 + order.spans[1:, 0] / 2
    rows = np.flatnonzero(order.inside)[np.searchsorted(between, numbers, "right")]
    rows[np.isnan(numbers)] = -1
    unordered = {names[row]: row for row in np.flatnonzero(~order.inside)}
    rows = np.array([unordered.get(*pair) for pair in zip(distinct, rows.tolist(), strict=True)])
    return rows[codes], grouping.assign(parts[0])


def _differences(fit: ColumnFit, rows: Array, groups: Array, target: Array) -> dict[str, Array]:
    """What each observation's group saves beside no feature, and costs beside its own category."""
    candidate, prior = fit.candidate, fit.candidate.prior
    counts, grouping = candidate.table.values, candidate.grouping
    apart = normalise_rows(counts + candidate.spec.strength(counts) * prior, prior)
    grouped = grouping.posteriors if len(grouping.masses) > 1 else prior[None]
    tables = prior[None], grouped, np.vstack([apart, prior])
    forecasts = zip(tables, (np.zeros_like(rows), groups, rows), strict=True)
    if fit.span is not None:
        losses = [((table @ fit.span)[row] - target) ** 2 for table, row in forecasts]
    else:
        losses = [candidate.costs(table)[row, target] for table, row in forecasts]
    return {"gain": _difference(*losses[:2]), "loss": _difference(*losses[1:])}


def _difference(first: Array, second: Array) -> Array:
    """Equal losses differ by nothing, even if they are infinite or were rounded differently."""
    differ = ~np.isclose(first, second, rtol=1e-12, atol=0)
    return np.subtract(first, second, out=np.zeros(differ.shape), where=differ)


def _is_training_data(fit: ColumnFit, rows: Array, test: TestSample) -> bool:
    counts = fit.candidate.table.values
    if (rows < 0).any():
        return False
    last = test.target == counts.shape[1] - 1
    if fit.span is not None:
        last = (test.target - fit.span[0]) / (fit.span[1] - fit.span[0] or 1.0)
    found = [np.bincount(rows, test.weights * u, len(counts)) for u in (1, last)]
    return bool(np.allclose(found, [counts.sum(axis=1), counts[:, -1]], rtol=1e-9))


def _mean_interval(values: Array, possible: Array, test: TestSample) -> tuple[float, float, float]:
    """The mean of independent values, and Student's interval for it.

    A rare class or a long tail leaves the variance to a few values. So the degrees of freedom are
    Satterthwaite's, from the kurtosis. If all values are equal, the rule of three says how often
    the other `possible` ones may occur.
    """
    if not np.isfinite(values).all():
        return np.inf if values.max() == np.inf else -np.inf, -np.inf, np.inf
    total = test.weights.sum()
    if not np.ptp(values):
        size = total if test.counted else total**2 / (test.weights @ test.weights)
        value, chance = float(values[0]), min(-np.log((1 - CONFIDENCE) / 2) / size, 1.0)
        below, above = (chance * (end - value) for end in (possible.min(), possible.max()))
        return value, value + min(below, 0.0), value + max(above, 0.0)
    mean, scale = test.weights / total @ values, np.ptp(values)
    # Each observation's part in the error of the mean, and how many observations have that part.
    parts, times = (values - mean) / scale / total, test.weights
    if not test.counted:
        parts, times = parts * test.weights, np.ones(len(parts))
    size, variance = times.sum(), times @ parts**2
    unsteadiness = times @ (parts**2 / variance) ** 2 - 1 / size
    freedom = 2 / max(unsteadiness, 2 / (size - 1))
    radius = stdtrit(freedom, (1 + CONFIDENCE) / 2) * scale * np.sqrt(variance * size / (size - 1))
    return float(mean), float(mean - radius), float(mean + radius)
