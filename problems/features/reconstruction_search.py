"""Learning a map, or a chain of maps, from which x can best be rebuilt."""

import math
from functools import reduce
from numbers import Number
from typing import Any

import numpy as np

from ...core.arrays import (
    Array,
    groups_from_cuts,
    merge_rows,
    number_by_first_row,
)
from ...core.errors import InputError, warn
from ...core.inputs import (
    Labelled,
    as_map,
    is_sparse,
)
from ...core.limits import check_size
from ...core.settings import DEFAULT_TOL, Settings, as_count, as_flag
from .one_loss.actions import best_action_runs, best_actions
from .reconstruction import (
    INPUTS,
    Chain,
    Reconstruction,
    as_prior_and_metric,
    best_decoder,
    mean_distance,
)
from .results import as_channel_field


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
    prior, distances = as_prior_and_metric(input_prior, metric)
    k, ordered = as_count(n_features, "n_features"), as_flag(ordered, "ordered")
    channel = _learn(prior, k, distances, settings, ordered)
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
        layers: For each layer, the number of features to learn, or an encoder to use as it is.
        metric: As in `reconstruction`, but the union bound needs the triangle inequality. Two
            features are as far apart as the values of x to which they decode.
        time_limit: Seconds for the whole chain. It and the rest are as in `learn_reconstruction`.

    >>> chain = learn_chain([8, 4, 2, 2], [3, 2])
    >>> chain.error, chain.union_bound
    (0.25, 0.25)
    """
    settings = Settings.read("auto", DEFAULT_TOL, time_limit, random_state, n_jobs, progress)
    prior, distances = as_prior_and_metric(input_prior, metric)
    steps = (
        list(layers)
        if np.iterable(layers) and not (isinstance(layers, str) or is_sparse(layers))
        else []
    )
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
            inputs = f"features of layers[{depth - 1}]" if depth else INPUTS
            channel = as_map(step, len(below.values), below.rows, inputs, name)
        maps.append(channel.values)
        found.append(best_decoder(below.values, channel, apart))
        origins = origins[found[-1].representatives]
        below = Labelled(merge_rows(below.values[:, None], channel.values)[:, 0], channel.columns)
        if distances is not None:
            check_size("The metric on features", len(origins), len(origins))
            apart = distances[np.ix_(origins, origins)]
    encoder = reduce(_compose, maps)
    error = mean_distance(prior.values, encoder, origins, distances)
    union_bound = math.fsum(layer.error for layer in found)
    if error > union_bound * (1 + 1e-9):
        raise InputError(
            "metric breaks the triangle inequality, and the union bound fails with it: the layers' "
            f"errors sum to {union_bound:.6g} but the chain's is {error:.6g}. If it holds squared "
            "distances, pass their square roots."
        )
    return Chain(
        least_error=min(best_decoder(prior.values, Labelled(encoder), distances).error, error),
        error=error,
        union_bound=max(union_bound, error),
        encoder=as_channel_field(encoder, len(origins)),
        decoder=as_channel_field(origins, len(prior.values)),
        layers=tuple(found),
    )


def _compose(first: Array, second: Array) -> Array:
    """One map after another. The result is groups if both are."""
    if second.ndim == 2:
        check_size("The chain's encoder", len(first), second.shape[1])
    return np.asarray(second[first] if first.ndim == 1 else merge_rows(first.T, second).T)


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
