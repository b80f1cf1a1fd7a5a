"""What can be proved: each kind of statement, its fields, and the function that bounds it."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from . import conditional, forecasts, rates, risks, sources
from .arithmetic import round_down, round_up, working_precision

Fields: TypeAlias = dict[str, Any]


class Kind(NamedTuple):
    """`problem` and `points` give each field's axes, as one letter for each."""

    bounds: Callable[..., Any]
    problem: dict[str, str]
    points: dict[str, str]


_EXPERIMENTS = {"source": "yz", "target": "yx"}
_IMITATION = {"decoder": "zx", "witness": "yx"}
_FORECASTS = {"prior": "y", "rule": "xy"}
_CHANNEL = {"channel": "xz", "input_costs": "ix", "budgets": "i"}
_INPUT = {"input_prior": "x", "centre": "z", "charges": "i"}
_SIDE = {"prior": "y", "loss": "ya", "side_information": "ys"}
_STRATEGIES = {"test_channel": "uv", "potentials": "u", "slope": "", "log_posteriors": "uv"}

_GOALS = (
    Kind(rates.rate_distortion, {"distortion": ""}, {}),
    Kind(rates.distortion_at_rate, {"rate": ""}, {}),
    Kind(rates.distortion_through_channel, {"channel": "xz", "input_prior": "x"}, {}),
    Kind(rates.distortion_at_capacity, _CHANNEL, _INPUT),
)
_SOURCES = {
    "": Kind(
        sources.cost_matrix,
        {"f": "", "prior": "y", "costs": "jya", "limits": "j", "output_prior": "a"},
        {"test_channel": "ya", "potentials": "y", "multipliers": "j", "shifts": "a"},
    ),
    "_decoder_side": Kind(
        partial(conditional.given_side, conditional.at_decoder), _SIDE, _STRATEGIES
    ),
    "_shared_side": Kind(
        partial(conditional.given_side, conditional.at_both_ends), _SIDE, _STRATEGIES
    ),
    "_brier": Kind(
        forecasts.brier,
        {"prior": "y"},
        {"test_channel": "ya", "potentials": "y", "slope": "", "edges": "b", "edge_charges": "b"},
    ),
}
"""By the suffix that each adds to the name of a goal."""


def _for_source(goal: Kind, source: Kind) -> Kind:
    problem = source.problem | goal.problem
    if "limits" in problem:  # the first of them is the distortion
        problem.pop("distortion", None)
    if "budgets" in problem:  # a capacity is of mutual information
        problem.pop("f", None)
    return Kind(partial(goal.bounds, source.bounds), problem, source.points | goal.points)


KINDS = {
    kind.bounds.__name__: kind
    for kind in (
        Kind(risks.deficiency, {**_EXPERIMENTS, "prior": "y"}, _IMITATION),
        Kind(risks.worst_deficiency, _EXPERIMENTS, {**_IMITATION, "prior": "y"}),
        Kind(risks.feature_deficiency, {"joint": "xy", "encoder": "xz"}, _IMITATION),
        Kind(risks.minimax_risk, {"experiment": "yx", "loss": "ya"}, {"prior": "y", "rule": "xa"}),
        Kind(risks.minimax_log_loss, {"experiment": "yx"}, _FORECASTS),
        Kind(risks.minimax_brier_loss, {"experiment": "yx"}, _FORECASTS),
        Kind(
            risks.minimax_squared_error,
            {"experiment": "yx", "values": "y"},
            {"prior": "y", "rule": "x"},
        ),
        Kind(
            risks.minimax_squared_distance,
            {"experiment": "yx", "values": "yd"},
            {"prior": "y", "rule": "xd"},
        ),
        Kind(rates.capacity, _CHANNEL, _INPUT),
        Kind(
            conditional.unique_information,
            {"joint": "aby"},
            {"coupling": "aby", "a_potentials": "ay", "b_potentials": "by"},
        ),
    )
} | {
    goal.bounds.__name__ + suffix: _for_source(goal, source)
    for suffix, source in _SOURCES.items()
    for goal in _GOALS
}


class Statement(NamedTuple):
    """A problem of one of the `KINDS`, and points with which to bound its value."""

    kind: str
    problem: Fields
    points: Fields

    def bracket(self) -> tuple[Fraction | float, Fraction | float]:
        with working_precision():
            lower, upper = KINDS[self.kind].bounds(**self.problem, **self.points)
            return round_down(lower), round_up(upper)
