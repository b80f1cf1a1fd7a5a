"""What can be proved: each kind of statement, its fields, and the function that bounds it."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from flint import ctx

from . import rates, risks
from .arithmetic import PRECISION, Ends, round_down, round_up

Fields: TypeAlias = dict[str, Any]


class Kind(NamedTuple):
    """`problem` and `points` give each field's axes, as one letter for each."""

    bounds: Callable[..., Ends]
    problem: dict[str, str]
    points: dict[str, str]


_EXPERIMENTS = {"source": "yz", "target": "yx"}
_IMITATION = {"decoder": "zx", "witness": "yx"}
_FORECASTS = {"prior": "y", "rule": "xy"}
_CHANNEL = {"channel": "xz", "input_costs": "ix", "budgets": "i"}
_INPUT = {"input_prior": "x", "centre": "z", "charges": "i"}
_SOURCE = {"prior": "y", "costs": "jya", "limits": "j", "output_prior": "a"}
_CODE = {"test_channel": "ya", "potentials": "y", "multipliers": "j", "shifts": "a"}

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
        Kind(rates.capacity, _CHANNEL, _INPUT),
        Kind(rates.rate_distortion, {"f": "", **_SOURCE}, _CODE),
        Kind(rates.distortion_at_rate, {"f": "", **_SOURCE, "rate": ""}, _CODE),
        Kind(
            rates.distortion_through_channel,
            {"f": "", **_SOURCE, "channel": "xz", "input_prior": "x"},
            _CODE,
        ),
        Kind(rates.distortion_at_capacity, _SOURCE | _CHANNEL, _CODE | _INPUT),
    )
}


class Statement(NamedTuple):
    """A problem of one of the `KINDS`, and points with which to bound its value."""

    kind: str
    problem: Fields
    points: Fields

    def bracket(self) -> tuple[Fraction | float, Fraction | float]:
        with ctx.workprec(PRECISION):
            lower, upper = KINDS[self.kind].bounds(**self.problem, **self.points)
            return round_down(lower), round_up(upper)
