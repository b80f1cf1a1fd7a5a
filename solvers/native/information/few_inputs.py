"""The capacity of a channel so small that NumPy's calls would cost more than its arithmetic."""

import math

import numpy as np

from ....core.arrays import TINY, Array
from ...compiling import compiled_exactly, interpreted_while_small
from ...forms import Centre, ChannelCoding

_MOST_PRODUCTS = 1500  # in a Hessian
_MAX_STEPS, _USUAL_STEPS = 30, 7
_RIDGE = 0.1  # as a share of the gap, for rows that depend on each other
_MOST_KEPT = 0.1  # of a mass that a step would take below 0


def is_tiny(form: ChannelCoding) -> bool:
    n, m = form.channel.shape
    is_plain = isinstance(form.channel, np.ndarray) and not len(form.budgets)
    return is_plain and n * n * max(n, m) <= _MOST_PRODUCTS


def solve_tiny(form: ChannelCoding, tol: float) -> tuple[Centre, Array]:
    n, m = form.channel.shape
    prior, output = np.full(n, 1 / n), np.empty(m)
    _ascend(form.channel, form.entropies, tol / 2, prior, output, np.empty((n, n + 1)), np.empty(m))
    return Centre(output, form.budgets), prior


@interpreted_while_small(lambda channel, *_: _USUAL_STEPS * channel.size * (len(channel) + 8))
@compiled_exactly
def _ascend(
    channel: Array,
    entropies: Array,
    aim: float,
    prior: Array,
    output: Array,
    system: Array,
    logs: Array,
) -> None:
    """Newton's method, scaled so that an input that loses heads for 0 (Coleman and Li).

    The last column of `system` holds each input's gain, and then its step.
    """
    n, m = channel.shape
    for _ in range(_MAX_STEPS):
        for z in range(m):
            total = TINY
            for x in range(n):
                total += prior[x] * channel[x, z]
            output[z], logs[z] = total, math.log(total)
        value, gap = 0.0, 0.0
        for x in range(n):
            total = -entropies[x]
            for z in range(m):
                total -= channel[x, z] * logs[z]
            system[x, n] = total
            value += prior[x] * total
        for x in range(n):
            system[x, n] -= value
            gap = max(gap, system[x, n])
        if gap < aim:
            for x in range(n):
                if prior[x] < min(-system[x, n], aim):
                    prior[x] = 0.0
            return
        for x in range(n):
            for other in range(x, n):
                total = 0.0
                for z in range(m):
                    total += channel[x, z] * channel[other, z] / output[z]
                system[x, other] = total
            system[x, x] += (max(-system[x, n], 0.0) + _RIDGE * gap) / prior[x]
        _solve_in_place(system)
        total = 0.0
        for x in range(n):
            prior[x] = max(prior[x] + system[x, n], min(gap, _MOST_KEPT) * prior[x], TINY)
            total += prior[x]
        for x in range(n):
            prior[x] /= total


@compiled_exactly
def _solve_in_place(system: Array) -> None:
    """Eliminate a definite matrix, given by its upper triangle, from the column beside it."""
    n = len(system)
    for pivot in range(n):
        system[pivot, pivot] = max(system[pivot, pivot], TINY)
        for row in range(pivot + 1, n):
            factor = system[pivot, row] / system[pivot, pivot]
            for column in range(row, n + 1):
                system[row, column] -= factor * system[pivot, column]
    for row in range(n - 1, -1, -1):
        for column in range(row + 1, n):
            system[row, n] -= system[row, column] * system[column, n]
        system[row, n] /= system[row, row]
