"""The most mutual information that a channel can carry."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels
from ...core.errors import InputError
from ...core.inputs import Labelled, align, as_array, as_finite, count_axes
from ...core.limits import MAX_CURVE_POINTS, check_size
from ...core.parallel import track
from ...core.results import Certified, Result
from ...core.settings import DEFAULT_TOL, Settings, as_count, as_number
from ...core.sparse_inputs import as_any_channel
from ...solvers import Backend
from ...solvers.forms import ChannelCoding
from ...solvers.run import Run, Start, judge_curve, warn_if_wide
from ...solvers.solving import refine
from ..arguments import check_budget
from .programs.capacity import BudgetedCapacity, CapacityProgram, channel_coding
from .sources.constraints import Constraints

_NEAR_END = 0.98  # how closely a curve's last budget is placed


@dataclass(frozen=True, eq=False, repr=False)
class Capacity(Certified):
    """A channel's capacity in nats. `value` is `upper`.

    Attributes:
        input_prior: A distribution of the input whose mutual information is `lower`. Once
            converged, it is exactly 0 for the inputs that are not used.
        output_prior: A distribution of the output within KL divergence `upper` of every row,
            once `multipliers @ (cost[:, x] - budget)` is taken from that of row x.
        x_labels: The names of the inputs, if the channel had names.
        z_labels: The names of the outputs.
        multipliers: For each budget, the capacity gained per unit of it.
    """

    input_prior: Array
    output_prior: Array
    x_labels: Labels = None
    z_labels: Labels = None
    multipliers: Array = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True, eq=False, repr=False)
class CapacityCurve(Result):
    """The capacity-cost function, from the cheapest input's cost to where it stops rising.

    Attributes:
        budgets: In increasing order.
        capacities: The same as `upper`, in nats.
        lower: The capacity at each budget is at least this.
        upper: The capacity at each budget is at most this.
        multipliers: The curve's derivative at each budget.
        converged: Whether every bracket is within `tol`.
    """

    budgets: Array
    capacities: Array
    lower: Array
    upper: Array
    multipliers: Array
    converged: bool


def _read_costs(channel: Labelled, cost: Any) -> Labelled:
    """As `[j, x]`, with the costs' names."""

    def by_input(table: Labelled, name: str) -> Array:
        return align(table, name, channel.values.shape[0], channel.rows, "inputs").values.T

    if not _is_vector(cost) and not isinstance(cost, list | tuple):
        table = as_finite(cost, "cost", 2)
        values = by_input(Labelled(table.values.T, table.columns), "each row of cost")
        return Labelled(values, table.rows)
    rows = {"cost": cost} if _is_vector(cost) else {f"cost[{j}]": c for j, c in enumerate(cost)}
    return Labelled(np.array([by_input(as_finite(c, name, 1), name) for name, c in rows.items()]))


def _is_vector(cost: Any) -> bool:
    if isinstance(cost, list | tuple):
        return all(np.isscalar(one) or one is None for one in cost)
    return isinstance(cost, Mapping) or np.ndim(cost) < 2


def _program(channel: Labelled, free: ChannelCoding, cost: Any, budget: Any) -> CapacityProgram:
    if cost is None:
        return CapacityProgram(free)
    costs = _read_costs(channel, cost)
    several, count = isinstance(budget, Mapping) or count_axes(budget, "budget"), len(costs.values)
    given = as_array(budget if several else [budget], "budget", 1)
    limits = align(given, "budget", count, costs.rows, "costs").values
    names = [f"budget[{j!r}]" for j in costs.rows or range(count)] if count > 1 else ["budget"]
    levels = [as_number(*pair, allow_infinite=True) for pair in zip(limits, names, strict=True)]
    budgets = Constraints.at_most(costs.values[:, None], np.array(levels), names)
    return BudgetedCapacity(free, budgets)


def solve_capacity(channel: Labelled, cost: Any, budget: Any, settings: Settings) -> Capacity:
    check_budget(cost, budget)
    program = _program(channel, channel_coding(channel.values), cost, budget)
    return _solve(channel, program, settings)


def _solve(
    channel: Labelled, program: CapacityProgram, settings: Settings, near: Capacity | None = None
) -> Capacity:
    start = None if near is None else Start(None, near.input_prior, np.inf)
    s = program._export(program.tidy(refine(program, settings, start), settings))
    return Capacity(
        **s._bracket(),
        input_prior=s.dual,
        output_prior=s.primal.output,
        multipliers=s.primal.multipliers,
        x_labels=channel.rows,
        z_labels=channel.columns,
    )


def capacity(
    channel: Any,
    *,
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    cost: Any = None,
    budget: Any = None,
    rtol: float | None = None,
) -> Capacity:
    """The capacity of a channel: the largest I(X; Z) over distributions of X, in nats.

    Args:
        channel: A matrix `[x, z]` whose rows sum to 1. A SciPy sparse one stays sparse.
        cost: Each input's cost, or a matrix `[j, x]` of several costs.
        budget: The most that the mean cost may be, or a limit for each of several.
        rtol: Also go on until the width is at most this share of the value.

    >>> round(capacity([[1, 0], [0.25, 0.75]]).value, 6)
    0.386942
    >>> round(capacity([[1, 0], [0, 1]], cost=[0, 1], budget=0.1).value, 6)  # h(0.1)
    0.325083
    """
    settings = Settings.read(solver, tol, time_limit, rtol=rtol)
    result = solve_capacity(as_any_channel(channel), cost, budget, settings)
    warn_if_wide(result, "The capacity")
    return result


class _CostFunction:
    """The capacity at any budget for one cost. Each solve starts from the last."""

    def __init__(self, channel: Labelled, free: ChannelCoding, costs: Array) -> None:
        self.channel, self.free, self.costs = channel, free, costs
        self.last: Capacity | None = None

    def at(self, budget: float, settings: Settings) -> Capacity:
        program = _program(self.channel, self.free, self.costs, budget)
        self.last = _solve(self.channel, program, settings, self.last)
        return self.last


def _useful_spending(function: _CostFunction, cheapest: Capacity, settings: Settings) -> float:
    """About the least budget, above the cheapest input's cost, that attains the whole capacity."""
    free = function.at(np.inf, settings)
    if free.upper <= cheapest.lower + 2 * Run.between(free.lower, free.upper, settings).tol:
        return 0.0
    # Several input distributions may attain it, and the one found need not be the cheapest.
    short, enough = 0.0, float(free.input_prior @ function.costs)
    trial = _NEAR_END * enough
    while short < _NEAR_END * enough and not settings.deadline.passed:
        if function.at(trial, settings).upper < free.lower:
            short = trial
        else:
            enough = trial
        trial = (short + enough) / 2
    return enough


def capacity_curve(
    channel: Any,
    cost: Any,
    *,
    n_points: int = 50,
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    progress: bool = False,
    rtol: float | None = None,
) -> CapacityCurve:
    """The capacity at `n_points` budgets for one cost, closer together where the curve is steep.

    If the cheapest inputs already attain the capacity, the curve is a single point.

    >>> curve = capacity_curve([[1, 0], [0, 1]], [0, 1], n_points=3)
    >>> curve.budgets.round(3), curve.capacities.round(3)
    (array([0.   , 0.125, 0.5  ]), array([0.   , 0.377, 0.693]))
    """
    settings, table = Settings.read(solver, tol, time_limit, rtol=rtol), as_any_channel(channel)
    count = as_count(n_points, "n_points", 2)
    check_size("The curve", count, limit=MAX_CURVE_POINTS, remedy="Ask for fewer.")
    costs, *others = _read_costs(table, cost).values
    if others:
        raise InputError("A curve is for one cost. Give cost as a vector, an entry for each input.")
    free = channel_coding(table.values)
    function = _CostFunction(table, free, costs)
    above_least = _CostFunction(table, free, costs - costs.min())
    cheapest = function.at(costs.min(), settings.share(1 / count))
    reach = _useful_spending(above_least, cheapest, settings.share(1 / 3))
    budgets = np.unique(costs.min() + reach * np.linspace(0, 1, count) ** 2)
    points = [cheapest] + [
        function.at(budgets[i], settings.share(1 / (len(budgets) - i)))
        for i in track(range(1, len(budgets)), "Tracing the curve", progress)
    ]
    lower, upper, multipliers = np.array([(p.lower, p.upper, *p.multipliers) for p in points]).T
    converged = judge_curve(lower, upper, settings)
    return CapacityCurve(budgets, upper, lower, upper, multipliers, converged)
