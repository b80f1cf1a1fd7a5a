"""Features without labels (section 4): a map is good for every task if x can be rebuilt from z."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import (
    Array,
    Labels,
    count_features,
    expect,
    expected_costs,
    merge_rows,
    normalise_rows,
)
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
from ...core.losses import TINIEST, LogLoss, Loss, as_loss, finite_risks
from ...core.results import Result
from .results import as_channel_field

INPUTS = "entries of input_prior"


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(Result, defers=True):
    """A feature map with the decoder that best rebuilds x from it.

    Attributes:
        error: The mean distance from x to its reconstruction; without a metric, the probability
            that they differ. No decoder does better.
        encoder: The channel `[x, z]`.
        decoder: The best decoder as a channel `[z, x]`, with a single 1 in each row.
        representatives: The x to which each feature decodes, by position.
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
class Chain(Result, defers=True):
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
        metric: Distances `[x, x']`, non-negative with a zero diagonal. Neither symmetry nor the
            triangle inequality is needed. None is the discrete metric.

    >>> reconstruction([0.5, 0.25, 0.25], [0, 0, 1]).error
    0.25
    """
    prior, distances = as_prior_and_metric(input_prior, metric)
    channel = as_map(encoder, len(prior.values), prior.rows, INPUTS)
    return best_decoder(prior.values, channel, distances)


def hellman_raviv_bound(input_prior: Any, encoder: Any, decoder: Any = None) -> float:
    """Half of H(X|Z) in bits, which is at least the least probability of error (Theorem 8).

    Given a decoder, its cross-entropy E[-log2 decoder[z, x]] takes the place of H(X|Z). That is an
    autoencoder's training loss, and it is never smaller (section 4.1).

    Args:
        decoder: Any channel `[z, x]`. None is the best one, P(x | z).

    >>> hellman_raviv_bound([1, 1, 1, 1], [0, 0, 1, 1])
    0.5
    """
    prior = as_prior(input_prior, "input_prior")
    channel = as_map(encoder, len(prior.values), prior.rows, INPUTS)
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
        forecasts = _align_columns(back, "decoder", len(weights), channel.rows, INPUTS)[z, x]
    return max(float(expect(joint, LogLoss().costs(forecasts)).sum()), 0.0) / math.log(4)


def reconstruction_regret(joint: Any, loss: Any) -> Array:
    """The regret `[x, x']` of acting as if x' had been seen when x was (Definition 6).

    A row with no counts is given the prior as its posterior.

    >>> reconstruction_regret([[3, 1], [1, 3]], "zero-one").tolist()
    [[0.0, 0.5], [0.5, 0.0]]
    """
    table = as_joint(joint)
    return pairwise_regrets(table.values, as_loss(loss, table.values.sum(axis=0), table.columns))


def pairwise_regrets(joint: Array, loss: Loss) -> Array:
    check_size("The reconstruction regret", len(joint), len(joint))
    posteriors = normalise_rows(joint, joint.sum(axis=0))
    finite_risks(loss, joint)
    regrets = expected_costs(posteriors, loss.costs(posteriors).T)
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
    return Reconstruction(
        error=mean_distance(prior, values, chosen, distances),
        encoder=as_channel_field(values, k),
        decoder=as_channel_field(chosen, len(prior)),
        representatives=chosen,
        x_labels=encoder.rows,
        z_labels=encoder.columns,
        groups=values if values.ndim == 1 else None,
    )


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


def as_prior_and_metric(input_prior: Any, metric: Any) -> tuple[Labelled, Array | None]:
    prior = as_prior(input_prior, "input_prior")
    if metric is None:
        return prior, None
    distances = as_metric(metric, len(prior.values), prior.rows, INPUTS)
    return prior._replace(rows=distances.rows), distances.values


def mean_distance(prior: Array, encoder: Array, chosen: Array, distances: Array | None) -> float:
    """The mean distance from x to `chosen[z]`, as a sum with no cancellation."""
    x = np.arange(len(prior))[:, None]
    rebuilt, chances = (chosen[encoder, None], 1.0) if encoder.ndim == 1 else (chosen, encoder)
    apart = x != rebuilt if distances is None else distances[x, rebuilt]
    return float((prior[:, None] * chances * apart).sum())
