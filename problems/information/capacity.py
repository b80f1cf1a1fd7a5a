"""The most mutual information that a channel can carry."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import EPS, TINY, Array, Labels, normalise_rows
from ...core.divergences import MUTUAL
from ...core.inputs import as_channel
from ...core.results import Certified, warn_if_wide
from ...core.settings import DEFAULT_TOL
from ...solvers import Backend, solve
from ...solvers.forms import ChannelCoding, Conic
from ...solvers.program import Points, Program


class CapacityProgram(Program):
    """Minimise max_x KL(channel[x], r) over output distributions r. The dual is the input prior."""

    _is_conic = True

    def __init__(self, channel: Array) -> None:
        self.channel = channel

    def __repr__(self) -> str:
        return "a capacity program"

    @cached_property
    def form(self) -> ChannelCoding:
        logs = np.log(np.maximum(self.channel, TINY))
        return ChannelCoding(self.channel, -(self.channel * logs).sum(axis=1))

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        output = normalise_rows(np.maximum(primal, TINY))
        radii = self.form.divergences(output)
        if radii.max() < 1e-3:  # entropies cancel here, and a small rate must not be understated
            return max(float(MUTUAL.between(self.channel, output).max()), 0.0), output
        return float((radii + 4 * EPS * (radii + 2 * self.form.entropies)).max()), output

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        prior = normalise_rows(np.maximum(dual, 0.0))
        return MUTUAL.information(prior[:, None] * self.channel), prior

    def _trivial(self) -> Points:
        yield self.channel.mean(axis=0), np.ones(len(self.channel))

    _guesses = _trivial

    def _size(self) -> int:
        return 10 * self.channel.size

    def _structured(self) -> ChannelCoding:
        return self.form

    def _conic(self) -> Conic:
        import cvxpy as cp

        prior = cp.Variable(len(self.channel), nonneg=True, name="input_prior")
        used = self.channel.sum(axis=0) > 0
        output = cp.Variable(int(used.sum()), name="output_prior")
        mixing = output == prior @ self.channel[:, used]
        objective = cp.Maximize(cp.sum(cp.entr(output)) - self.form.entropies @ prior)

        def read() -> tuple[Array, Array]:
            # The multipliers give log r, which is far more accurate than r where r is small.
            centre = np.zeros(len(used))
            centre[used] = np.exp(mixing.dual_value.min() - mixing.dual_value)
            return centre, prior.value

        return Conic(cp.Problem(objective, [mixing, cp.sum(prior) == 1]), read)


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
    channel: Any,
    *,
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
) -> Capacity:
    """The capacity of a channel: the largest I(X; Z) over distributions of X, in nats.

    Args:
        channel: A matrix `[x, z]` whose rows sum to 1.
        solver: `"auto"`, `"native"`, `"scs"` or `"blahut-arimoto"`.

    >>> round(capacity([[1, 0], [0.25, 0.75]]).value, 6)
    0.386942
    """
    values, inputs, outputs = as_channel(channel)
    s = solve(CapacityProgram(values), solver=solver, tol=tol, time_limit=time_limit)
    bracket = s.upper, s.lower, s.upper, s.status == "optimal", s.solver
    result = Capacity(*bracket, s.dual, s.primal, inputs, outputs)
    warn_if_wide(result, "The capacity")
    return result
