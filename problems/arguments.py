"""Which arguments go together. The solves and `verify` share these rules, and no arithmetic."""

from typing import Any

import numpy as np

from ..core.errors import InputError


def check_budget(cost: Any, budget: Any) -> None:
    if (cost is None) != (budget is None):
        raise InputError("Give cost and budget together: the mean cost is kept within the budget.")


def check_bound(
    channel: Any, input_prior: Any, rate: Any, is_mutual: bool, cost: Any, budget: Any
) -> None:
    """The arguments of `distortion_bound` that say how much information the learner has."""
    if (channel is None) == (rate is None) or (channel is None and input_prior is not None):
        raise InputError("Give either a channel with its input_prior, or a rate.")
    if channel is not None and input_prior is None:
        raise InputError(
            "input_prior is missing. Give the distribution of the channel's input, or 'worst': "
            "assuming a uniform one could put the bound above the true risk."
        )
    if not isinstance(input_prior, str):
        if cost is not None or budget is not None:
            raise InputError("cost and budget limit the input, so need input_prior='worst'.")
    elif input_prior != "worst":
        raise InputError(f"input_prior must be a distribution or 'worst'; got {input_prior!r}.")
    elif not is_mutual:
        raise InputError(
            "input_prior='worst' uses the capacity, which is for f='mutual' only. For another f, "
            "give the distribution of the channel's input."
        )


def named_pairs(constraints: Any) -> list[tuple[str, Any, Any]]:
    """Each constraint's name in messages, its matrix and its limit."""
    try:
        pairs = [(matrix, limit) for matrix, limit in (() if constraints is None else constraints)]
    except (TypeError, ValueError):
        pairs = None
    if pairs is None or any(np.ndim(limit) for _, limit in pairs):
        raise InputError(
            "constraints must hold (matrix, limit) pairs. For one, write [(matrix, limit)]."
        )
    return [(f"constraints[{j}]", *pair) for j, pair in enumerate(pairs)]
