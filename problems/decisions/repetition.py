"""Independent observations of one experiment, reduced to their types."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arrays import Array, normalise_rows
from ...core.divergences import quiet
from ...core.errors import InputError
from ...core.inputs import as_channel
from ...core.limits import MAX_CELLS, check_size
from ...core.settings import as_count

_MOST_PRINTED_DIGITS = 18
_STIRLING_FROM = 100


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
    if n == 1 or k == 1:
        likelihoods = table.values
    else:
        likelihoods = normalise_rows(np.exp(_log_multinomial(table.values, n)))
    if table.columns is None:
        return likelihoods
    import pandas as pd

    counts = [[n]] if k == 1 else _sum_over_outputs(n, k, lambda x, c: np.eye(k, 1, -x, int) * c)
    columns = pd.MultiIndex.from_arrays(list(counts), names=table.columns)
    return pd.DataFrame(likelihoods, getattr(experiment, "index", table.rows), columns)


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


def _log_multinomial(likelihoods: Array, n: int) -> Array:
    """Each type's log probability, up to a constant for each label.

    It is a sum of Poisson terms, each written about its mean so that no large logarithms cancel.
    """
    from scipy.special import gammaln, xlogy

    sizes = np.arange(n + 1.0)
    small, large = sizes[:_STIRLING_FROM], sizes[_STIRLING_FROM:]
    remainders = np.append(  # log c! - c log c + c
        gammaln(small + 1) - xlogy(small, small) + small,
        np.log(2 * np.pi * large) / 2
        + (1 / 12 - (1 / 360 - 1 / 1260 / large**2) / large**2) / large,
    )

    def terms(x: int, counts: Array) -> Array:
        mean = n * likelihoods[:, x, None]
        excess = counts - mean
        with quiet():
            near = np.abs(excess) < mean / 2
            logs = np.where(near, np.log1p(excess / mean), np.log(counts) - np.log(mean))
            return np.asarray(
                excess - np.where(counts > 0, counts * logs, 0.0) - remainders[counts]
            )

    logs = _sum_over_outputs(n, likelihoods.shape[1], terms)
    return np.asarray(logs - logs.max(axis=1, keepdims=True))


def _sum_over_outputs(n: int, k: int, terms: Callable[[int, Array], Array]) -> Array:
    """For each type in order, the sum over x of the column `terms(x, count of x)`.

    Types grow an output at a time, and one that has used all n observations is set aside. So the
    work is proportional to the number of types, however many outputs there are.
    """
    counts = np.arange(n + 1)
    # fewer[j][r] is the number of ways to share fewer than r observations among j + 1 outputs.
    fewer = [np.arange(n + 2)]
    for _ in range(k - 2):
        fewer.append(np.cumsum(fewer[-1]))
    absent = np.hstack([terms(x, counts[:1]) for x in range(k)])
    absent_from = np.cumsum(absent[:, ::-1], axis=1)[:, ::-1]
    totals = np.empty((len(absent), fewer[-1][-1]), dtype=absent.dtype)
    places, left, sums = np.zeros(1, dtype=int), np.array([n]), np.zeros_like(absent[:, :1])
    for x in range(k - 1):
        parents = np.repeat(np.arange(len(left)), left + 1)
        later = np.arange(len(parents)) - (np.cumsum(left + 1) - left - 1)[parents]
        sums = sums[:, parents] + terms(x, counts)[:, left[parents] - later]
        places, full = places[parents] + fewer[k - 2 - x][later], later == 0
        totals[:, places[full]] = sums[:, full] + absent_from[:, x + 1, None]
        places, left, sums = places[~full], later[~full], sums[:, ~full]
    totals[:, places] = sums + terms(k - 1, counts)[:, left]
    return totals
