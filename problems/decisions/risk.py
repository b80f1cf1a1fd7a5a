"""What a loss makes of a distribution: Bayes acts, risks, regrets and the feature gap."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels, expect, merge_rows
from ...core.inputs import Labelled, align, as_divergence, as_joint, as_map, as_prior
from ...core.losses import Loss, as_loss, finite_risks, gap_between
from ...core.results import Result


@dataclass(frozen=True, eq=False, repr=False)
class BayesAct(Result):
    """The best action against one distribution of the label.

    Attributes:
        action: A cost matrix's best column: its name if it has one, else its number. For
            `SquaredError`, the mean. None if the best action is to forecast the distribution.
        costs: The action's loss for each label, `[y]`.
        risk: Its expected loss, the Bayes risk.
    """

    action: Hashable | None
    costs: Array
    risk: float
    y_labels: Labels


def bayes_risk(joint: Any, loss: Any) -> float:
    """The least expected loss of any rule that sees x, for `joint[x, y]`.

    It is the sum over x of min_a E[L(y, a); x]. Log loss is in nats.

    >>> round(bayes_risk([[45, 5], [5, 45]], "zero-one"), 12)
    0.1
    """
    table = as_joint(joint)
    return float(as_loss(loss, table.values.sum(axis=0), table.columns).risk(table.values).sum())


def feature_gap(joint: Any, encoder: Any, loss: Any) -> float:
    """The Bayes risk from the features less that from x, for `joint[x, y]`, in the loss's units.

    It equals the mean regret of acting on P(y | z) in place of P(y | x) (Theorem 1), so it is
    never negative. For log loss it is the information lost, I(X;Y) - I(Z;Y).

    >>> round(feature_gap([[45, 5], [5, 45]], [0, 0], "zero-one"), 12)
    0.4
    """
    table = as_joint(joint)
    channel = as_map(encoder, len(table.values), table.rows).values
    bound = as_loss(loss, table.values.sum(axis=0), table.columns)
    return gap_between(table.values, merge_rows(table.values, channel), bound)


def information(joint: Any, f: Any = "mutual") -> float:
    """The f-information E_P f(P_X P_Y / P) of a joint distribution (Definition 9).

    Args:
        f: A name, an `Alpha` or a convex function with f(1) = 0. The default gives mutual
            information in nats. The ratio is the reverse of the textbook's, so `-log t` is mutual
            information and `t log t` is reverse KL.

    >>> round(information([[1, 0], [0, 1]]), 6)
    0.693147
    """
    return as_divergence(f).information(as_joint(joint).values)


def bayes_act(posterior: Any, loss: Any, *, prior: Any = None) -> BayesAct:
    """The action with the least expected loss against a distribution; the first, in a tie.

    Args:
        posterior: Probabilities or counts `[y]`.
        prior: The distribution from which an `InformationLoss` measures; uniform if None. No
            other loss depends on it.

    >>> bayes_act([0.7, 0.3], [[0, 1], [4, 0]])
    BayesAct(action=1, costs=<2>, risk=0.7)
    """
    belief = as_prior(posterior, "posterior")
    bound = _bind(loss, belief, prior)
    action, row = bound.action(belief.values), belief.values[None]
    costs, risk = bound.costs(row)[0], float(bound.risk(row)[0])
    return BayesAct(action=action, costs=costs, risk=risk, y_labels=belief.rows)


def regret(posterior: Any, forecast: Any, loss: Any, *, prior: Any = None) -> float:
    """The extra loss from acting on `forecast` when the label follows `posterior`.

    D(P, Q) = E_P L(y, a_Q) - E_P L(y, a_P), the Bregman divergence of the Bayes risk
    (Theorem 15): KL divergence in nats for log loss, and squared distance for Brier.

    Args:
        posterior: The true distribution P, as probabilities or counts `[y]`.
        forecast: The distribution Q that is acted on, `[y]`.
        prior: As in `bayes_act`.

    >>> regret([1, 0], [0.5, 0.5], "brier")
    0.5
    """
    truth = as_prior(posterior, "posterior")
    belief = as_prior(forecast, "forecast")
    belief = align(belief, "forecast", len(truth.values), truth.rows, "labels")
    bound = _bind(loss, belief, prior)
    least = float(finite_risks(bound, truth.values[None])[0])
    return max(float(expect(truth.values, bound.costs(belief.values[None])[0])) - least, 0.0)


def _bind(loss: Any, belief: Labelled, prior: Any) -> Loss:
    size = len(belief.values)
    if prior is None:
        return as_loss(loss, np.full(size, 1 / size), belief.rows)
    given = align(as_prior(prior), "prior", size, belief.rows, "labels")
    return as_loss(loss, given.values, given.rows)
