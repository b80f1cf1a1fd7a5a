"""Which arguments go together. The solves and `verify` share these rules, and no arithmetic."""

import sys
from typing import Any

from ..core.errors import InputError
from ..core.inputs import count_axes
from ..core.settings import as_choice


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


def named_constraints(constraints: Any) -> list[tuple[str, Any]]:
    """Each one's name in messages, with its `(matrix, limit)` or its SciPy `LinearConstraint`."""
    if _is_linear(constraints):
        return [("constraints", constraints)]
    try:
        given = [
            one if _is_linear(one) else (*one,)
            for one in (() if constraints is None else constraints)
        ]
    except TypeError:
        given = [()]
    if any(
        isinstance(one, tuple) and (len(one) != 2 or count_axes(one[1], "A limit")) for one in given
    ):
        raise InputError(
            "constraints must hold (matrix, limit) pairs, or a scipy.optimize.LinearConstraint. "
            "For one pair, write [(matrix, limit)]."
        )
    return [(f"constraints[{j}]", one) for j, one in enumerate(given)]


def _is_linear(constraint: Any) -> bool:
    """Without importing SciPy's optimisers to find out."""
    optimize = sys.modules.get("scipy.optimize")
    return optimize is not None and isinstance(constraint, optimize.LinearConstraint)


def check_side(side: Any, known_to: Any, is_mutual: bool, is_constrained: bool) -> None:
    as_choice(known_to, "known_to", ("decoder", "both"))
    if side is not None and not is_mutual:
        raise InputError(
            "side_information is for f='mutual' only: no other f-information has a chain rule, on "
            "which a rate given the side information rests."
        )
    if side is not None and is_constrained:
        raise InputError("side_information cannot be combined with constraints or output_prior.")
