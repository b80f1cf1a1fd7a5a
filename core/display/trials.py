"""The results of validation as tables for a notebook or a report."""

from typing import Any

import numpy as np

from ..arrays import Array
from .groups import aligned_decimals
from .names import counted
from .sheet import Sheet

_LATE = "The time limit cut this short."


def held_out_sheet(result: Any, unit: float = 1.0) -> Sheet:
    """A `HeldOutRisk`, with its risks divided by `unit`."""
    risks = np.r_[result.prior_risk, result.risks, result.ungrouped_risk] / unit
    errors = np.r_[np.nan, result.errors, np.nan] / unit
    with np.errstate(invalid="ignore"):
        gains = risks[0] - risks
    for values in (gains, errors):
        values[np.abs(values) < 1e-10 * np.abs(risks)] = 0.0
    columns = [
        ["no feature", *(counted(k, "group") for k in result.n_groups), "no grouping"],
        [f"{risk:.6g}" for risk in risks],
        np.where(np.isfinite(gains), aligned_decimals(gains, 3), ""),
        [f"{error:.2g}" if np.isfinite(error) else "" for error in errors],
    ]
    notes = [] if result.finished else [_LATE]
    if len(result.n_groups) > 1:
        notes.append(f"Chose {result.chosen}: the fewest within one standard error of the best.")
    title = f"Risk on held-out observations, in {result.n_folds} folds"
    rows = list(zip(*columns, strict=True))
    return Sheet(title, ["", "risk", "gain", "standard error"], rows, notes)


def draws_sheet(title: str, noun: str, values: Array, finished: bool) -> Sheet:
    """The spread of the random trials behind a mean."""
    spread = (f"{value:.3g}" for value in (values.min(), values.mean(), values.max()))
    header = [f"{noun}s", "least", "mean", "greatest"]
    return Sheet(title, header, [[len(values), *spread]], [] if finished else [_LATE], ())
