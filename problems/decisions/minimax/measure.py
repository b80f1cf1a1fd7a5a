"""The least risk that a rule can guarantee for every label."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....core.arrays import Array, Labels
from ....core.errors import InputError
from ....core.inputs import Labelled, as_array, as_channel
from ....core.losses import Loss, as_loss
from ....core.results import Certified
from ....core.settings import Settings
from ....solvers import Backend, Program
from ....solvers.run import warn_if_wide
from ....solvers.solving import refine
from .program import ContinuumProgram, MatrixProgram, MinimaxProgram


@dataclass(frozen=True, eq=False, repr=False)
class MinimaxRisk(Certified):
    """A minimax risk, in the units of the loss. `value` is `upper`.

    Attributes:
        prior: The least favourable prior. Its Bayes risk is `lower`.
        rule: What to do on seeing x. For a cost matrix it is a channel `[x, action]`, for
            `SquaredError` an estimate `[x]`, and for a proper loss a forecast `[x, y]`.
        risks: Each label's risk under the rule. The largest is `upper`.
        x_labels: The names of the experiment's outputs, if it had names.
        y_labels: The names of the labels.
        action_labels: The names of a cost matrix's actions.
    """

    prior: Array
    rule: Array
    risks: Array
    x_labels: Labels = None
    y_labels: Labels = None
    action_labels: Labels = None


def _state(experiment: Labelled, loss: Any) -> tuple[MinimaxProgram, Labels, Labels]:
    """The program, with the names of its labels and actions."""
    m = len(experiment.values)
    bound = as_loss(loss, np.full(m, 1 / m), experiment.rows)
    if bound._finite is not None:
        costs, labels, actions = bound._finite.table
        return MatrixProgram(experiment.values, costs), labels, actions
    if bound._untilted(m)[0]._needs_prior:
        raise InputError(
            "loss is an InformationLoss, which changes with the prior, so it has no minimax risk. "
            "For the most information over all priors, use capacity."
        )
    return ContinuumProgram(experiment.values, bound), experiment.rows, None


def minimax_risk(
    experiment: Any,
    loss: Any,
    *,
    solver: str | Backend = "auto",
    tol: float | None = None,
    rtol: float | None = None,
    time_limit: float | None = None,
) -> MinimaxRisk:
    """The least, over rules that see x, of the largest expected loss of any label.

    By the minimax theorem it is also the largest Bayes risk of any prior.

    Args:
        experiment: The distribution of x for each label, `[y, x]`.
        loss: A matrix `[y, action]`, in which infinity forbids a cell; a name; or a loss object.
        tol: The width of bracket to aim for, as a share of the range from the risk when the label
            is known to that of a blind action: 1e-8, or 1e-6 for a `ProperLoss`.
        rtol: Also go on until the width is at most this share of the value.

    >>> found = minimax_risk([[0.8, 0.1, 0.1], [0.1, 0.4, 0.5]], [[0, 1], [4, 0]])
    >>> round(found.value, 6), found.prior.round(6)
    (0.333333, array([0.333333, 0.666667]))
    """
    table = as_channel(experiment, "experiment")
    program, y_labels, action_labels = _state(table, loss)
    tol = program.default_tol if tol is None else tol
    inner = refine(program, Settings.read(solver, tol, time_limit, rtol=rtol))
    s = program._export(inner)
    risks = np.minimum(program._export_value(program.risks(inner.primal)), s.upper)
    result = MinimaxRisk(
        **s._bracket(),
        prior=s.dual,
        rule=s.primal,
        risks=risks,
        x_labels=table.columns,
        y_labels=y_labels,
        action_labels=action_labels,
    )
    warn_if_wide(result, "The minimax risk")
    return result


def minimax_program(experiment: Any, loss: Any) -> Program:
    """The convex program behind `minimax_risk`.

    A solution's `primal` is the rule, and its `dual` is the least favourable prior.
    """
    table = as_channel(experiment, "experiment")
    program = _state(table, loss)[0]
    if isinstance(program, MatrixProgram) and program.stranded.any():
        raise InputError(
            "loss forbids every action for some of the labels that can give the same output, so "
            "the minimax risk is infinite and there is no program to solve."
        )
    loss = loss if isinstance(loss, str | Loss) else as_array(loss, "loss", 2)
    return program._stored_as("minimax_program", experiment=table, loss=loss)
