"""Features without labels (section 4): a map is good for every task if x can be rebuilt from z."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from numbers import Number
from typing import Any

import numpy as np

from ...core.arrays import (
    Array,
    Labels,
    count_features,
    expect,
    expected_costs,
    groups_from_cuts,
    merge_rows,
    normalise_rows,
    number_by_first_row,
)
from ...core.errors import InputError, warn
from ...core.inputs import (
    Labelled,
    align,
    as_channel,
    as_joint,
    as_map,
    as_prior,
    as_weights,
    bad_entry,
)
from ...core.limits import check_size
from ...core.losses import TINIEST, LogLoss, as_loss, finite_risks
from ...core.results import Result, deferred
from ...core.settings import DEFAULT_TOL, Settings, as_count
from .one_loss.actions import best_action_runs, best_actions

_INPUTS = "entries of input_prior"


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(Result):
    """A feature map with the decoder that best rebuilds x from it.

    Attributes:
        error: The mean distance from x to its reconstruction; without a metric, the probability
            that they differ. No decoder does better.
        encoder: The channel `[x, z]`.
        decoder: The best decoder as a channel `[z, x]`, with a single 1 in each row.
        representatives: The x to which each feature decodes, by position.
        x_labels: The names of the values of x, if any.
        z_labels: The names of the features, if any.
        groups: Each x's feature, if the map was learnt or given as groups. Otherwise None.
    """

    error: float
    encoder: Array
    decoder: Array
    representatives: Array
    x_labels: Labels
    z_labels: Labels
    groups: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Chain(Result):
    """Maps applied one after another. `least_error <= error <= union_bound`.

    Attributes:
        least_error: The error of the best decoder of the last layer's features.
        error: The error of the layers' own decoders, applied in reverse.
        union_bound: The sum of the layers' errors.
        encoder: The whole chain as one channel `[x, z]`.
        decoder: The layers' decoders as one channel `[z, x]`.
        layers: Each layer's `Reconstruction` of the layer before it.
    """

    least_error: float
    error: float
    union_bound: float
    encoder: Array
    decoder: Array
    layers: tuple[Reconstruction, ...]


def reconstruction(input_prior: Any, encoder: Any, metric: Any = None) -> Reconstruction:
    """The least mean distance E d(x, x') from x to its reconstruction, and the decoder for it.

    Whatever the labels, the feature gap is at most `error * (max L - min L)` under the discrete
    metric (Theorem 5), and at most `error * c` if the reconstruction regret is at most `c * metric`
    (Theorem 7). Some task attains each bound.

    Args:
        input_prior: P(x), as probabilities or counts.
        encoder: A channel `[x, z]`, or one group for each x.
        metric: Distances `[x, x']`, non-negative with a zero diagonal. Neither symmetry nor the
            triangle inequality is needed. None is the discrete metric.

    >>> reconstruction([0.5, 0.25, 0.25], [0, 0, 1]).error
    0.25
    """
    prior, distances = _read(input_prior, metric)
    channel = as_map(encoder, len(prior.values), prior.rows, _INPUTS)
    return best_decoder(prior.values, channel, distances)


def learn_reconstruction(
    input_prior: Any,
    n_features: int,
    metric: Any = None,
    *,
    ordered: bool = False,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Reconstruction:
    """The feature map with the least reconstruction error, learnt from P(x) alone.

    Under the discrete metric it keeps the likeliest values apart, which is optimal. With a metric
    it is weighted k-medoids: exact if there are few sets of representatives, else a local search.

    Args:
        input_prior: P(x), as probabilities or counts.
        n_features: The most features to use.
        metric: As in `reconstruction`.
        ordered: Whether features must be runs of adjacent values, as in a scalar quantiser. The
            best runs are found exactly.
        time_limit: Seconds after which the best map so far is returned, with a warning.

    >>> x = np.array([0, 1, 2, 10, 11, 12])
    >>> learn_reconstruction([1] * 6, 2, abs(x[:, None] - x)).representatives.tolist()
    [1, 4]
    """
    settings = Settings.read("auto", DEFAULT_TOL, time_limit, random_state, n_jobs, progress)
    prior, distances = _read(input_prior, metric)
    channel = _learn(prior, as_count(n_features, "n_features"), distances, settings, ordered)
    return best_decoder(prior.values, channel, distances)


def learn_chain(
    input_prior: Any,
    layers: Any,
    metric: Any = None,
    *,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Chain:
    """A chain of maps, each learnt to rebuild the layer before it, with the union bound (4.3).

    Args:
        input_prior: P(x), as probabilities or counts.
        layers: For each layer, the number of features to learn, or an encoder to use as it is.
        metric: As in `reconstruction`, but the union bound needs the triangle inequality. Two
            features are as far apart as the values of x to which they decode.
        time_limit: Seconds for the whole chain. It and the rest are as in `learn_reconstruction`.

    >>> chain = learn_chain([8, 4, 2, 2], [3, 2])
    >>> chain.error, chain.union_bound
    (0.25, 0.25)
    """
    settings = Settings.read("auto", DEFAULT_TOL, time_limit, random_state, n_jobs, progress)
    prior, distances = _read(input_prior, metric)
    steps = list(layers) if isinstance(layers, Iterable) and not isinstance(layers, str) else []
    if not steps:
        raise InputError(f"layers must list sizes or encoders, such as [16, 4]; got {layers!r}.")
    found: list[Reconstruction] = []
    maps: list[Array] = []
    below, apart, origins = prior, distances, np.arange(len(prior.values))
    for depth, step in enumerate(steps):
        name = f"layers[{depth}]"
        if isinstance(step, Number):
            channel = _learn(below, as_count(step, name), apart, settings)
        else:
            inputs = f"features of layers[{depth - 1}]" if depth else _INPUTS
            channel = as_map(step, len(below.values), below.rows, inputs, name)
        maps.append(channel.values)
        found.append(best_decoder(below.values, channel, apart))
        origins = origins[found[-1].representatives]
        below = Labelled(merge_rows(below.values[:, None], channel.values)[:, 0], channel.columns)
        if distances is not None:
            check_size("The metric on features", len(origins), len(origins))
            apart = distances[np.ix_(origins, origins)]
    encoder = reduce(_compose, maps)
    error = _error(prior.values, encoder, origins, distances)
    union_bound = math.fsum(layer.error for layer in found)
    if error > union_bound * (1 + 1e-9):
        raise InputError(
            "metric breaks the triangle inequality, and the union bound fails with it: the layers' "
            f"errors sum to {union_bound:.6g} but the chain's is {error:.6g}. If it holds squared "
            "distances, pass their square roots."
        )
    least_error = min(best_decoder(prior.values, Labelled(encoder), distances).error, error)
    channels = _as_channel(encoder, len(origins)), _as_channel(origins, len(prior.values))
    return Chain(least_error, error, max(union_bound, error), *channels, tuple(found))


def hellman_raviv_bound(input_prior: Any, encoder: Any, decoder: Any = None) -> float:
    """Half of H(X|Z) in bits, which is at least the least probability of error (Theorem 8).

    Given a decoder, its cross-entropy E[-log2 decoder[z, x]] takes the place of H(X|Z). That is an
    autoencoder's training loss, and it is never smaller (section 4.1).

    Args:
        input_prior: P(x), as probabilities or counts.
        encoder: A channel `[x, z]`, or one group for each x.
        decoder: Any channel `[z, x]`. None is the best one, P(x | z).

    >>> hellman_raviv_bound([1, 1, 1, 1], [0, 0, 1, 1])
    0.5
    """
    prior = as_prior(input_prior, "input_prior")
    channel = as_map(encoder, len(prior.values), prior.rows, _INPUTS)
    weights, masses = prior.values, merge_rows(prior.values[:, None], channel.values)[:, 0]
    if channel.values.ndim == 1:
        x, z, joint = np.arange(len(weights)), channel.values, weights
    else:
        x, z = np.arange(len(weights))[:, None], np.arange(len(masses))[None]
        joint = weights[:, None] * channel.values
    if decoder is None:
        forecasts = joint / np.maximum(masses, TINIEST)[z]
    else:
        back = as_channel(decoder, "decoder")
        back = align(back, "decoder", len(masses), channel.columns, "features")
        forecasts = _align_columns(back, "decoder", len(weights), channel.rows, _INPUTS)[z, x]
    return max(float(expect(joint, LogLoss().costs(forecasts)).sum()), 0.0) / math.log(4)


def reconstruction_regret(joint: Any, loss: Any) -> Array:
    """The regret `[x, x']` of acting as if x' had been seen when x was (Definition 6).

    A row with no counts is given the prior as its posterior.

    Args:
        joint: Counts or probabilities `[x, y]`.
        loss: A matrix `[y, action]`, a name or a loss object.

    >>> reconstruction_regret([[3, 1], [1, 3]], "zero-one").tolist()
    [[0.0, 0.5], [0.5, 0.0]]
    """
    table = as_joint(joint)
    check_size("The reconstruction regret", len(table.values), len(table.values))
    prior = table.values.sum(axis=0)
    bound = as_loss(loss, prior, table.columns)
    posteriors = normalise_rows(table.values, prior)
    finite_risks(bound, table.values)
    regrets = expected_costs(posteriors, bound.costs(posteriors).T)
    # Only an empty row can be at an infinite loss under its own act.
    regrets -= np.nan_to_num(regrets.diagonal())[:, None]
    np.fill_diagonal(regrets, 0.0)
    return np.maximum(regrets, 0.0, out=regrets)


def best_decoder(prior: Array, encoder: Labelled, distances: Array | None) -> Reconstruction:
    """The Bayes decoder of a checked map, which is a channel or one group for each x."""
    values, k = encoder.values, count_features(encoder.values)
    if values.ndim == 2:
        joint = prior[:, None] * values
        chosen = joint.argmax(axis=0) if distances is None else (joint.T @ distances).argmin(axis=1)
    elif distances is None:
        likeliest, chosen = np.argsort(-prior, kind="stable"), np.zeros(k, dtype=int)
        used, firsts = np.unique(values[likeliest], return_index=True)
        chosen[used] = likeliest[firsts]
    else:
        chosen = merge_rows(prior[:, None] * distances, values).argmin(axis=1)
    channels = _as_channel(values, k), _as_channel(chosen, len(prior))
    error, groups = _error(prior, values, chosen, distances), values if values.ndim == 1 else None
    return Reconstruction(error, *channels, chosen, encoder.rows, encoder.columns, groups)


def as_metric(metric: Any, size: int, labels: Labels, other: str) -> Labelled:
    """Read distances `[x, x']`, with both axes in the order of `labels`."""
    given = as_weights(metric, "metric", 2)
    table = align(given, "metric", size, labels, other)
    if given.rows is not None and given.columns in (None, tuple(range(size))):
        # Columns without names follow the rows as they were given.
        table = table._replace(columns=given.rows)
    table = Labelled(_align_columns(table, "metric", size, table.rows, other), *[table.rows] * 2)
    if table.values.diagonal().any():
        remedy = "Every x is at distance 0 from itself: give distances, not similarities."
        raise bad_entry(table, np.diag(table.values.diagonal() > 0), "metric", "not 0", remedy)
    return table


def _align_columns(table: Labelled, name: str, size: int, labels: Labels, other: str) -> Array:
    columns = Labelled(table.values.T, table.columns)
    return align(columns, f"{name}, transposed,", size, labels, other).values.T


def _read(input_prior: Any, metric: Any) -> tuple[Labelled, Array | None]:
    prior = as_prior(input_prior, "input_prior")
    if metric is None:
        return prior, None
    distances = as_metric(metric, len(prior.values), prior.rows, _INPUTS)
    return prior._replace(rows=distances.rows), distances.values


def _as_channel(encoder: Array, k: int) -> Array:
    """A map for a field of a result. Groups become a matrix only if that field is read."""
    n = len(encoder)
    return encoder if encoder.ndim == 2 else deferred((n, k), np.arange(n), encoder, 1.0)


def _compose(first: Array, second: Array) -> Array:
    """One map after another. The result is groups if both are."""
    if second.ndim == 2:
        check_size("The chain's encoder", len(first), second.shape[1])
    return np.asarray(second[first] if first.ndim == 1 else merge_rows(first.T, second).T)


def _error(prior: Array, encoder: Array, chosen: Array, distances: Array | None) -> float:
    """The mean distance from x to `chosen[z]`, as a sum with no cancellation."""
    x = np.arange(len(prior))[:, None]
    rebuilt, chances = (chosen[encoder, None], 1.0) if encoder.ndim == 1 else (chosen, encoder)
    apart = x != rebuilt if distances is None else distances[x, rebuilt]
    return float((prior[:, None] * chances * apart).sum())


def _learn(
    prior: Labelled, k: int, distances: Array | None, settings: Settings, ordered: bool = False
) -> Labelled:
    size, k = len(prior.values), min(k, len(prior.values))
    if distances is None:
        likeliest = np.argsort(-prior.values, kind="stable")[:k]
        # The rest join the likeliest value, so that a later layer still sees the right ranking.
        groups = np.zeros(size, dtype=int)
        groups[likeliest] = np.arange(k)
        groups = groups_from_cuts(np.sort(likeliest)[1:], size) if ordered else groups
        return Labelled(number_by_first_row(groups), prior.rows)
    regrets = np.multiply(distances.T, prior.values, order="C")
    if ordered:
        groups = groups_from_cuts(best_action_runs(regrets, k, settings.deadline), size)
    else:
        groups = best_actions(regrets, k, settings)[0]
    if settings.deadline.cut_short:
        warn("The search reached time_limit. The error is exact, but a better map may exist.")
    # Values of probability 0 have no regret anywhere; they go to the nearest representative.
    seen = prior.values > 0
    if not seen.all():
        used = np.unique(groups[seen])
        centres = merge_rows(regrets.T, groups)[used].argmin(axis=1)
        nearest = used[distances[np.ix_(~seen, centres)].argmin(axis=1)]
        if ordered:  # but only between the runs of the seen values on either side
            low = np.maximum.accumulate(np.where(seen, groups, used[0]))
            high = np.minimum.accumulate(np.where(seen, groups, used[-1])[::-1])[::-1]
            nearest = np.maximum.accumulate(nearest.clip(low[~seen], high[~seen]))
        groups[~seen] = nearest
    return Labelled(number_by_first_row(groups), prior.rows)
