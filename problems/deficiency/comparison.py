"""Comparing experiments: the Blackwell order, Le Cam's distance, and sufficiency."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels, merge_equal_posteriors, normalise_rows
from ...core.inputs import align, as_channel, as_joint
from ...core.pickles import held_fields
from ...core.results import Certified, Result
from ...core.settings import DEFAULT_TOL, Settings
from ...solvers import Backend
from .measure import Deficiency, experiment_deficiency

ROUNDING = 1e-13
"""A difference in Bayes risk below this could be rounding, and separates nothing."""

NEGLIGIBLE = 1e-12
"""The deficiency up to which the order holds, unless the user allows more."""

_FINER = 1e-4  # than `tol`, for a second solve when the first bracket holds `tol` itself


@dataclass(frozen=True, eq=False, repr=False)
class BlackwellOrder(Result, defers=True):
    """Whether the source is at least as good as the target for every prior and every loss.

    It is true in an `if` only when `holds` is True.

    Attributes:
        holds: True, False, or None if the bracket on the deficiency shows neither.
        garbling: If it holds, a channel `[z, x]` for which `source @ garbling` is the target, with
            a mean L1 error of at most 1e-12, or `tol` if that is given. Otherwise None. One that is
            too large to read is `deficiency.sparse_decoder`.
        separating_loss: If it fails, a loss `[y, action]` in [-1, 1] for which the source has the
            higher Bayes risk under a uniform prior, by at least `deficiency.lower`. Otherwise None.
        deficiency: The deficiency under a uniform prior, which carries the names of the axes.
    """

    holds: bool | None
    garbling: Array | None
    separating_loss: Array | None
    deficiency: Deficiency

    def __bool__(self) -> bool:
        return self.holds is True


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Certified):
    """The distance between two experiments: the larger of two deficiencies. `value` is `upper`.

    Attributes:
        relation: `"equivalent"`, `"first"` or `"second"` (that one is strictly better),
            `"incomparable"`, or `"undecided"` if an order is. No prior affects it.
        forward: The deficiency of the first with respect to the second, under the given prior.
        backward: That of the second with respect to the first.
        first_dominates: The Blackwell order from the first to the second, with its evidence.
        second_dominates: The same from the second to the first.
    """

    relation: str
    forward: Deficiency
    backward: Deficiency
    first_dominates: BlackwellOrder
    second_dominates: BlackwellOrder


@dataclass(frozen=True, eq=False, repr=False)
class SufficientStatistic(Result):
    """The coarsest grouping that costs no decision anything.

    Attributes:
        groups: Each row's group, numbered by first row. Rows with no counts join group 0.
        n_groups: How many groups there are.
        masses: P(z).
        posteriors: P(y | z), `[z, y]`, which is also P(y | x) for every x in the group.
        x_labels: The names of the joint's rows, if any.
        y_labels: The names of its columns, if any.
    """

    groups: Array
    n_groups: int
    masses: Array
    posteriors: Array
    x_labels: Labels
    y_labels: Labels


def blackwell_order(
    source: Any,
    target: Any,
    *,
    solver: str | Backend = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> BlackwellOrder:
    """Whether `target` is a garbling of `source`, with the evidence either way (Theorems 2 and 4).

    Args:
        source: An experiment `[y, z]`.
        target: An experiment `[y, x]` on the same labels.
        tol: The deficiency up to which the order counts as holding, for rounded inputs. By default
            it is 1e-12, and the solve goes only as far as the verdict needs.

    >>> order = blackwell_order([[0.9, 0.1], [0.1, 0.9]], [[0.7, 0.3], [0.3, 0.7]])
    >>> order.holds, order.garbling.round(6).tolist()
    (True, [[0.75, 0.25], [0.25, 0.75]])
    """
    width = DEFAULT_TOL if tol is None else tol
    return _order(
        source, target, tol, Settings.read(solver, width, time_limit, 0, n_jobs, progress)
    )


def _order(source: Any, target: Any, tol: float | None, settings: Settings) -> BlackwellOrder:
    if tol is None:  # a bracket within a factor of 2 excludes 0
        settings = replace(settings, rtol=1.0, least_tol=NEGLIGIBLE)
    found = experiment_deficiency(source, target, None, settings)
    if tol is not None and found.converged and found.lower <= tol < found.upper:
        finer = replace(settings, tol=max(tol * _FINER, ROUNDING))
        found = experiment_deficiency(source, target, None, finer)
    if found.upper <= (tol or NEGLIGIBLE):
        return BlackwellOrder(True, held_fields(found)["decoder"], None, found)
    if found.lower > max(tol or 0.0, ROUNDING):
        return BlackwellOrder(False, None, found.witness, found)
    return BlackwellOrder(None, None, None, found)


def compare_experiments(
    first: Any,
    second: Any,
    prior: Any = None,
    *,
    solver: str | Backend = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Comparison:
    """The symmetric distance max(deficiency(first, second), deficiency(second, first)).

    For any loss in [-1, 1], the two experiments' Bayes risks differ by at most this much.

    Args:
        first: An experiment `[y, z]`.
        second: An experiment `[y, x]` on the same labels.
        prior: Weights on the labels. None is uniform, and `"worst"` gives Le Cam's distance.
        tol: The width of each bracket, 1e-8 by default. If it is given, it is also the deficiency
            up to which an order counts as holding, as in `blackwell_order`.
        time_limit: Seconds for all the solves together.

    >>> erasure, symmetric = [[0.7, 0.3, 0], [0, 0.3, 0.7]], [[0.9, 0.1], [0.1, 0.9]]
    >>> result = compare_experiments(erasure, symmetric)
    >>> result.relation, round(result.forward.value, 7)
    ('incomparable', 0.1)
    """
    width = DEFAULT_TOL if tol is None else tol
    settings = Settings.read(solver, width, time_limit, 0, n_jobs, progress)
    one, other = as_channel(first, "first"), as_channel(second, "second")
    other = align(other, "second", len(one.values), one.rows, "rows of first")
    pairs = [(one, other), (other, one)]
    weighted = []
    if prior is not None:
        for pair, left in zip(pairs, (4, 3), strict=True):
            weighted.append(experiment_deficiency(*pair, prior, settings.share(1 / left)))
    # A prior can hide a label, so the order is always judged under the uniform one.
    ahead, behind = (
        _order(*pair, tol, settings.share(1 / left))
        for pair, left in zip(pairs, (2, 1), strict=True)
    )
    forward, backward = weighted or (ahead.deficiency, behind.deficiency)
    relations: dict[tuple[bool | None, bool | None], str] = {
        (True, True): "equivalent",
        (True, False): "first",
        (False, True): "second",
        (False, False): "incomparable",
    }
    larger = max(forward, backward, key=lambda found: found.upper)
    lower, converged = max(forward.lower, backward.lower), forward.converged and backward.converged
    bracket = larger.upper, lower, larger.upper, converged
    relation = relations.get((ahead.holds, behind.holds), "undecided")
    return Comparison(*bracket, larger.solver, relation, forward, backward, ahead, behind)


def sufficient_statistic(joint: Any) -> SufficientStatistic:
    """The minimal sufficient statistic: rows share a group when their posteriors are equal.

    Its feature gap is 0 for every loss, and no coarser grouping's is (Theorem 2). Posteriors count
    as equal when they agree to about 12 significant digits.

    Args:
        joint: Counts or probabilities `[x, y]`. The groups are the same for every positive prior,
            so for an experiment `[y, x]`, pass its transpose.

    >>> sufficient_statistic([[1, 2], [5, 5], [2, 4]]).groups.tolist()
    [0, 1, 0]
    """
    table = as_joint(joint)
    merged, places = merge_equal_posteriors(table.values)
    groups, masses, posteriors = np.maximum(places, 0), merged.sum(axis=1), normalise_rows(merged)
    return SufficientStatistic(groups, len(merged), masses, posteriors, table.rows, table.columns)
