"""The errors that tests between two labels can have, and the privacy that follows from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array, Labels
from ...core.inputs import as_weights
from ...core.results import Result
from ...core.settings import as_number
from ...core.two_labels import as_two_labels, merge_ties, rank, running_sums


class _Profile(NamedTuple):
    """One direction's delta, which is linear in exp(epsilon) between the outputs' ratios.

    Attributes:
        growths: exp(epsilon) - 1 at each corner, falling to 0.
        deltas: delta there, rising from the mass of the outputs that give the label away.
    """

    growths: Array
    deltas: Array

    @classmethod
    def of(cls, likely: Array, unlikely: Array) -> "_Profile":
        """From two labels' masses, in order of falling ratio. No sum here can cancel."""
        with np.errstate(all="ignore"):
            growths = (likely - unlikely) / unlikely
        telling = (growths > 0) & (growths < np.inf)
        revealed = likely[growths == np.inf].sum()
        growths = np.append(np.minimum.accumulate(growths[telling]), 0.0)
        rises = -np.diff(growths) * running_sums(unlikely[telling])[1:]
        return cls(growths, revealed + running_sums(rises))

    def delta(self, epsilons: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(np.interp(-np.expm1(epsilons), -self.growths, self.deltas))

    def epsilon(self, deltas: Array) -> Array:
        return np.asarray(np.log1p(np.interp(deltas, self.deltas, self.growths, left=np.inf)))


@dataclass(frozen=True, eq=False, repr=False)
class TradeoffCurve(Result):
    """The least error under label 1 for each error under label 0. It is straight between vertices.

    Attributes:
        alpha: Each vertex's chance of answering 1 under label 0, rising from 0 to 1.
        beta: Its chance of answering 0 under label 1, falling to 0.
        masses: The experiment `[y, output]` with equal likelihood ratios merged, in the order in
            which the tests come to answer 1.
        y_labels: The names of the labels, if any.
    """

    alpha: Array
    beta: Array
    masses: Array
    y_labels: Labels

    @cached_property
    def _profiles(self) -> tuple[_Profile, _Profile]:
        return _Profile.of(*self.masses[::-1]), _Profile.of(*self.masses[:, ::-1])

    def delta(self, epsilon: Any) -> Any:
        """The least delta for which the labels are (epsilon, delta)-indistinguishable.

        It is the larger, over both orders of the labels, of `sum_x max(p - exp(epsilon) q, 0)`.
        `epsilon` is 0 or more: a number, or a vector of them.
        """
        epsilons = _as_levels(epsilon, "epsilon")
        return _as_given(np.maximum(*(side.delta(epsilons) for side in self._profiles)).clip(0, 1))

    def epsilon(self, delta: Any) -> Any:
        """The least epsilon, 0 or more, whose `delta` is at most this. It may be infinite."""
        deltas = _as_levels(delta, "delta")
        return _as_given(np.maximum(*(side.epsilon(deltas) for side in self._profiles)))


def _as_levels(levels: Any, name: str) -> Array:
    if isinstance(levels, list | tuple) or np.ndim(levels):
        return as_weights(levels, name, 1).values
    return np.array(as_number(levels, name, 0, allow_infinite=True))


def _as_given(values: Array) -> Any:
    return values if values.ndim else float(values)


def tradeoff_curve(experiment: Any) -> TradeoffCurve:
    """The errors of the best tests between two labels, by the Neyman-Pearson lemma.

    One experiment is a garbling of another just if its curve is nowhere below the other's. Small
    errors and small deltas keep their relative accuracy.

    Args:
        experiment: A channel `[2, x]`, such as a mechanism's outputs on two neighbouring inputs.

    >>> curve = tradeoff_curve([[0.75, 0.25], [0.25, 0.75]])
    >>> curve.alpha.tolist(), curve.beta.tolist()
    ([0.0, 0.25, 1.0], [1.0, 0.25, 0.0])
    >>> curve.delta(0), round(curve.epsilon(0), 6)  # log 3
    (0.5, 1.098612)
    """
    table = as_two_labels(experiment, "tradeoff_curve")
    rising = merge_ties(rank(table.values))[0]
    masses = rising[:, ::-1]
    alpha, beta = running_sums(masses[0]), running_sums(rising[1])[::-1]
    first = int(masses[0, 0] == 0)  # an output that only label 1 gives costs no error
    return TradeoffCurve(alpha[first:] / alpha[-1], beta[first:] / beta[0], masses, table.rows)
