"""Two small experiments between which a large one on two labels lies, in the Blackwell order."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels, normalise_rows
from ...core.errors import InputError
from ...core.inputs import align, as_prior
from ...core.losses import TINIEST, Loss, as_loss, finite_risks
from ...core.results import Result
from ...core.settings import Deadline, Settings, as_count
from ...core.two_labels import as_two_labels, merge_ties, rank
from ...solvers.search.monge import RunCosts, cheapest_runs
from .one_loss.runs import best_cuts
from .one_loss.shares import Shares


@dataclass(frozen=True, eq=False, repr=False)
class Quantisation(Result):
    """A worse and a better experiment. Every Bayes risk of the original lies between theirs.

    The outputs of both are in order of the rising ratio of label 1's probability to label 0's.

    Attributes:
        groups: The output of `degraded` that each output joins. One that cannot occur joins 0.
        degraded: The merged experiment `[y, group]`, a garbling of the original.
        upgraded: An experiment `[y, output]` of which the original is a garbling.
        x_labels: The names of the original's outputs, if any.
        y_labels: The names of the labels.
    """

    groups: Array
    degraded: Array
    upgraded: Array
    x_labels: Labels
    y_labels: Labels


def quantise(
    experiment: Any, n_outputs: int, *, loss: Any = "log", prior: Any = None
) -> Quantisation:
    """Bound an experiment on two labels from both sides, by ones with at most `n_outputs` outputs.

    `degraded` is the merge with the least Bayes risk. `upgraded` keeps `n_outputs` of the
    likelihood ratios, those that leave the most Bayes risk, and splits every other output between
    the two nearest. Both are exact optima.

    Args:
        experiment: A channel `[2, x]`.
        n_outputs: At least 2, as one output tells nothing.
        loss: The loss whose Bayes risk is to be kept. The two bound the original for every loss.
        prior: Positive weights on the labels. None is uniform.

    >>> found = quantise([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]], 2)
    >>> found.groups.tolist(), found.degraded.round(6).tolist()
    ([0, 0, 1], [[0.9, 0.1], [0.3, 0.7]])
    """
    table, k = as_two_labels(experiment, "quantise"), as_count(n_outputs, "n_outputs", 2)
    weights, labels = np.full(2, 0.5), table.rows
    if prior is not None:
        weights, labels, _ = align(as_prior(prior), "prior", 2, labels, "rows of experiment")
        if not weights.all():
            raise InputError("prior rules out a label, so no output is worth keeping. Weigh both.")
    bound, ranked = as_loss(loss, weights, labels)._without_offsets(), rank(table.values)
    masses, ties = merge_ties(ranked)
    groups, degraded, upgraded = np.zeros(table.values.shape[1], dtype=int), masses, masses.copy()
    if masses.shape[1] > k:
        joint = masses * weights[:, None]
        upgraded = _split(masses, _ratios_to_keep(joint, k, bound))
        cuts = best_cuts(joint.T, k, bound, Shares(joint.sum(axis=0)), Settings(), monotone=True)
        degraded = np.add.reduceat(masses, np.append(0, cuts), axis=1)
        ties = cuts.searchsorted(ties, "right")
    groups[ranked.places] = ties
    return Quantisation(groups, degraded, upgraded, table.columns, labels)


def _ratios_to_keep(joint: Array, k: int, loss: Loss) -> Array:
    """The places of k outputs, among them the first and the last."""
    posteriors = normalise_rows(joint.T)
    costs = RunCosts.of_chords(joint, posteriors.T, finite_risks(loss, posteriors))
    return cheapest_runs(costs, k - 1, Deadline())


def _split(masses: Array, kept: Array) -> Array:
    """Write each run of outputs as a sum of multiples of the kept outputs at its two ends."""
    corners = masses[:, kept] / masses[:, kept].sum(axis=0)
    zeros, ones = np.add.reduceat(masses[:, :-1], kept[:-1], axis=1)
    low = np.maximum(zeros * corners[1, 1:] - ones * corners[0, 1:], TINIEST)
    high = np.maximum(ones * corners[0, :-1] - zeros * corners[1, :-1], 0.0)
    totals = np.append(low / (low + high) * (zeros + ones), masses[:, -1].sum())
    totals[1:] += high / (low + high) * (zeros + ones)
    return np.asarray(corners * totals)
