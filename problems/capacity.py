"""The most mutual information that a channel can carry."""

from dataclasses import dataclass
from typing import Any

from ..core.arrays import Array, Labels
from ..core.inputs import as_channel
from ..core.results import Certified, warn_if_wide
from ..core.settings import DEFAULT_TOL
from ..solvers import solve
from ..solvers.capacity_program import CapacityProgram


@dataclass(frozen=True, eq=False, repr=False)
class Capacity(Certified):
    """A channel's capacity in nats. `value` is `upper`.

    Attributes:
        input_prior: A distribution of the input whose mutual information is `lower`.
        output_prior: A distribution of the output within KL divergence `upper` of every row.
        x_labels: The names of the inputs, if the channel had names.
        z_labels: The names of the outputs.
    """

    input_prior: Array
    output_prior: Array
    x_labels: Labels = None
    z_labels: Labels = None


def capacity(
    channel: Any, *, solver: str = "auto", tol: float = DEFAULT_TOL, time_limit: float | None = None
) -> Capacity:
    """The capacity of a channel: the largest I(X; Z) over distributions of X, in nats.

    Args:
        channel: A matrix `[x, z]` whose rows sum to 1.
        solver: `"auto"`, `"native"`, `"scs"` or `"blahut-arimoto"`.
        tol: The width of bracket to aim for.
        time_limit: Seconds after which to return the bracket so far.

    >>> round(capacity([[1, 0], [0.25, 0.75]]).value, 6)
    0.386942
    """
    values, inputs, outputs = as_channel(channel)
    s = solve(CapacityProgram(values), solver=solver, tol=tol, time_limit=time_limit)
    bracket = s.upper, s.lower, s.upper, s.status == "optimal", s.solver
    result = Capacity(*bracket, s.dual, s.primal, inputs, outputs)
    warn_if_wide(result, "The capacity")
    return result
