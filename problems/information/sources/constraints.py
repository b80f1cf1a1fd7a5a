"""Limits on expected costs, in standard form, and the message for those that cannot be met."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.errors import InputError
from ....core.pickles import stored
from ....solvers.polytope import Polytope
from .units import Units, standardise


@stored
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
        level = units.to_standard(given.limit)
        level = max(level, 0.0) if units.reaches(given.limit) else level
        return cls(costs, level if level < prior @ costs.max(axis=1) else np.inf, units, given.name)


def unmet(name: str, others: Sequence[str], nearest: float) -> InputError:
    company = f" together with {' and '.join(others)}" if others else ""
    return InputError(
        f"{name} cannot be met{company}. The nearest limit that can be is {nearest:.12g}."
    )


def check_feasible(
    polytope: Polytope, limits: Sequence[Limit], order: list[int], fixed: list[str]
) -> None:
    """Raise if the limits surely conflict. `fixed` names what else shapes the polytope."""
    for limit in limits:
        if limit.level < 0 and len(limits) == 1:
            raise unmet(limit.name, fixed, float(limit.units.origin))
    conflict = polytope.conflict(order)
    if conflict is None:
        return
    if conflict.place is None:
        raise InputError(
            "output_prior cannot be met without a forbidden cell. Give less of it to the actions "
            "that few labels allow."
        )
    limit, others = limits[conflict.place], [limits[j].name for j in conflict.others]
    raise unmet(limit.name, others + fixed, limit.units.to_user(conflict.nearest, np.inf))
