"""Independent observations of one experiment, reduced to their types."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.divergences import quiet
from ...core.errors import InputError
from ...core.inputs import as_channel
from ...core.limits import MAX_CELLS, check_size
from ...core.settings import as_count

_MOST_PRINTED_DIGITS = 18
_STIRLING_FROM = 100
_BLOCK_CELLS = 1 << 18


def repeated(experiment: Any, n: int) -> Any:
    """The experiment `[y, type]` of n independent observations.

    A type is the count of each output. It is sufficient, so every risk, information and deficiency
    is that of the whole sequence. Types are in decreasing order of the first output's count, then
    of the second's, and so on: with two outputs, column j has j of the second.

    Args:
        experiment: The distribution of one observation for each label, `[y, x]`.
        n: How many observations there are.

    Returns:
        An array, or for a data frame, a frame whose columns are indexed by the counts.

    >>> repeated([[0.5, 0.5], [0.9, 0.1]], 2)
    array([[0.25, 0.5 , 0.25],
           [0.81, 0.18, 0.01]])
    """
    table, n = as_channel(experiment, "experiment"), as_count(n, "n", 0)
    m, k = table.values.shape
    count = _count_types(n, k, m)
    if table.columns is not None:
        remedy = "Pass the experiment as an array, whose types have no names."
        check_size("The names of the types", count, k, remedy=remedy)
    likelihoods = table.values if n == 1 or k == 1 else _multinomial(table.values, n)
    if table.columns is None:
        return likelihoods
    import pandas as pd

    if k == 1:
        columns = pd.MultiIndex.from_arrays([[n]], names=table.columns)
    else:
        counts = _sum_over_outputs(n, k, lambda x, c: (np.eye(k, 1, -x) * c).astype(np.int32))
        columns = pd.MultiIndex([range(n + 1)] * k, counts, names=table.columns)
    return pd.DataFrame(likelihoods, getattr(experiment, "index", table.rows), columns, copy=False)


def _count_types(n: int, k: int, n_labels: int) -> int:
    """Refuses too many, even if their exact number would be slow to find."""
    logs = np.log(np.arange(1, k))
    digits = (np.logaddexp(math.log(n), logs) - logs).sum() / math.log(10) if n else 0.0
    count = math.comb(n + k - 1, k - 1) if digits < _MOST_PRINTED_DIGITS else None
    if count is None or count * n_labels > MAX_CELLS:
        many = f"about 10^{digits:.0f}" if count is None else f"{count:,}"
        raise InputError(
            f"n observations of {k:,} outputs have {many} types, and with {n_labels:,} labels the "
            f"limit is {MAX_CELLS // n_labels:,}. Lower n, or merge outputs with learn_features."
        )
    return count


def _multinomial(likelihoods: Array, n: int) -> Array:
    """Each type's probability for each label.

    Its logarithm is a constant plus Poisson terms, each written about its mean so that no large
    logarithms cancel.
    """

    def terms(x: int, counts: Array) -> Array:
        mean = n * likelihoods[:, x, None]
        excess = counts - mean
        with quiet():
            near = np.abs(excess) < mean / 2
            logs = np.where(near, np.log1p(excess / mean), np.log(counts) - np.log(mean))
            return np.asarray(
                excess - np.where(counts > 0, counts * logs, 0.0) - _stirling_remainders(counts)
            )

    table = _sum_over_outputs(n, likelihoods.shape[1], terms)
    table -= table.max(axis=1, keepdims=True)
    np.exp(table, out=table)
    table /= table.sum(axis=1, keepdims=True)
    return table


def _stirling_remainders(counts: Array) -> Array:
    """log c! - c log c + c."""
    from scipy.special import gammaln, xlogy

    large, small = np.maximum(counts, float(_STIRLING_FROM)), counts[counts < _STIRLING_FROM]
    series = (1 / 12 - (1 / 360 - 1 / 1260 / large**2) / large**2) / large
    remainders: Array = np.log(2 * np.pi * large) / 2 + series
    remainders[counts < _STIRLING_FROM] = gammaln(small + 1) - xlogy(small, small) + small
    return remainders


class _Stems(NamedTuple):
    """Types whose counts are chosen for the outputs before x.

    Attributes:
        places: Where the types that grow from each begin.
        left: How many observations each has yet to share out.
        sums: `[row, stem]`, of the terms so far.
        done: How many of the choices of the next count, stem after stem, have been made.
    """

    x: int
    places: Array
    left: Array
    sums: Array
    done: int = 0


def _sum_over_outputs(n: int, k: int, terms: Callable[[int, Array], Array]) -> Array:
    """For each type in order, the sum over x of the column `terms(x, count of x)`.

    Types grow an output at a time, and one that has used all n observations is set aside. So the
    work is proportional to the number of types, however many outputs there are. They grow in
    blocks, depth first, so that little memory is needed beside the result.
    """

    def looked_up(x: int, counts: Array) -> Array:
        least = counts.min()
        return terms(x, np.arange(least, counts.max() + 1))[:, counts - least]

    # fewer[j][r] is the number of ways to share fewer than r observations among j + 2 outputs.
    fewer: list[Array] = []
    for _ in range(k - 2):
        fewer.append(np.cumsum(fewer[-1] if fewer else np.arange(n + 1)))
    zero = np.zeros(1, dtype=int)
    absent = np.hstack([terms(x, zero) for x in range(k)])
    absent_from = np.cumsum(absent[:, ::-1], axis=1)[:, ::-1]
    totals = np.empty((len(absent), math.comb(n + k - 1, n)), dtype=absent.dtype)
    pending = [_Stems(0, zero, zero + n, np.zeros_like(absent[:, :1]))]
    while pending:
        x, places, left, sums, done = stems = pending.pop()
        ends = np.cumsum(left + 1)
        choices = np.arange(done, min(done + 1 + _BLOCK_CELLS // len(totals), ends[-1]))
        if choices[-1] + 1 < ends[-1]:
            pending.append(stems._replace(done=done + len(choices)))
        parents = np.searchsorted(ends, choices, side="right")
        later = choices - (ends - left - 1)[parents]
        sums = sums[:, parents] + looked_up(x, left[parents] - later)
        if x == k - 2:
            totals[:, places[parents] + later] = sums + looked_up(k - 1, later)
            continue
        places, full = places[parents] + fewer[k - 3 - x][later], later == 0
        totals[:, places[full]] = sums[:, full] + absent_from[:, x + 1, None]
        if not full.all():
            pending.append(_Stems(x + 1, places[~full], later[~full], sums[:, ~full]))
    return totals
