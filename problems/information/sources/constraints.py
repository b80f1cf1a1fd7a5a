"""Limits on expected costs, in standard form, and the message for those that cannot be met."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context, Decimal
from typing import NamedTuple

import numpy as np

from ....core.arrays import EPS, Array
from ....core.errors import InputError
from ....core.units import Units, standardise
from ....solvers.polytope import Polytope

END_MARGIN = 1e-6
"""The room, in standard units, that is left above a least cost which constraints decide. The slope
at the end itself may be infinite.
"""

_SHORT = 6  # digits


class Constraint(NamedTuple):
    """The expectation of `matrix[y, a]` is at most `limit`. Messages call it `name`."""

    matrix: Array
    limit: float
    name: str


class Limit(NamedTuple):
    """A constraint in standard form, in which a limit that cannot bind is infinite."""

    costs: Array
    level: float
    units: Units
    name: str

    @classmethod
    def of(
        cls, given: Constraint, weights: Array, prior: Array, forbidden: Array | None
    ) -> "Limit":
        costs, units = standardise(weights, prior, given.matrix, forbidden, given.name)
        level = units.to_limit(given.limit)
        return cls(costs, level if level < prior @ costs.max(axis=1) else np.inf, units, given.name)


def unmet(name: str, others: Sequence[str], nearest: float, room: float) -> InputError:
    """The limit that it names has `room` to spare, unless it is exactly a short decimal."""
    text = f"{nearest:.{_SHORT}g}"
    if abs(float(text) - nearest) > 4 * EPS * abs(nearest):
        roomy = Decimal(nearest) + Decimal(room)
        digits = min(max(roomy.adjusted() - Decimal(room).adjusted(), 0) + 1, 17) if room else 17
        text = repr(float(Context(digits, ROUND_CEILING).plus(roomy)))
    company = f" together with {' and '.join(others)}" if others else ""
    return InputError(f"{name} cannot be met{company}. The nearest limit that can be is {text}.")


def check_feasible(
    polytope: Polytope, limits: Sequence[Limit], order: list[int], fixed: list[str]
) -> None:
    """Raise if the limits surely conflict. `fixed` names what else shapes the polytope."""
    conflict = polytope.conflict(order) if len(limits) > 1 or fixed else None
    if conflict is None:
        for limit in limits:
            if limit.level < 0:
                raise unmet(limit.name, fixed, limit.units.to_user(0.0, np.inf), 0.0)
        return
    if conflict.place is None:
        raise InputError(
            "output_prior cannot be met without a forbidden cell. Give less of it to the actions "
            "that few labels allow."
        )
    limit, others = limits[conflict.place], [limits[j].name for j in conflict.others]
    nearest = limit.units.to_user(conflict.nearest, np.inf)
    raise unmet(limit.name, others + fixed, nearest, END_MARGIN * limit.units.scale)
