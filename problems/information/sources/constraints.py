"""Limits on expected costs, in standard form, and the message for those that cannot be met."""

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import NamedTuple

import numpy as np

from ....core.arrays import EPS, Array
from ....core.errors import InputError
from ....core.inputs import is_sparse
from ....core.units import Units, standardise
from ....solvers.forms import Costs
from ....solvers.polytope import Polytope

END_MARGIN = 1e-6
"""The room, in standard units, that is left above a least cost which constraints decide. The slope
at the end itself may be infinite.
"""

_SHORT = 6  # digits
_BLUR = 1e-6  # as a share of the room: what the linear program's own slack can move a limit
_BLOCK_CELLS = 1 << 18
_MOST_NAMED = 4


class Constraints(NamedTuple):
    """The expectation of each cost is at most its limit or, if it is `exact`, equal to it.

    Messages call them by their `names`. A lower limit is held negated, with the `sign` -1.
    """

    costs: Costs
    limits: Array
    exact: Array
    signs: Array
    names: Sequence[str]

    @classmethod
    def at_most(cls, stack: Array, limits: Array, names: Sequence[str]) -> "Constraints":
        return cls(
            Costs.of(stack), limits, np.zeros(len(limits), bool), np.ones(len(limits)), names
        )

    def blocks(self, labels: Array, actions: Array) -> Iterator[tuple[slice, Array]]:
        """A few dense matrices at a time, on the marked labels and actions."""
        step = 1 + _BLOCK_CELLS // int(np.prod(self.costs.shape))
        for first in range(0, len(self.limits), step):
            stack = self.costs.take(part := slice(first, first + step)).stack
            yield part, stack if labels.all() and actions.all() else stack[:, labels][..., actions]


class Limits(NamedTuple):
    """Constraints in standard form, in which a limit that cannot bind is infinite."""

    costs: Costs
    levels: Array
    units: list[Units]

    @classmethod
    def of(
        cls,
        given: Constraints,
        weights: Array,
        labels: Array,
        actions: Array,
        forbidden: Array | None,
    ) -> "Limits":
        """On the marked labels and actions, for which `weights` and `forbidden` are given."""
        prior, shape = weights / weights.max(), (len(weights), int(actions.sum()))
        prior /= prior.sum()
        blocks, units, most = [np.empty((0, shape[0] * shape[1]))], [], np.empty(len(given.limits))
        for part, stack in given.blocks(labels, actions):
            costs, own = standardise(weights, prior, stack, forbidden, "a constraint")
            blocks.append(
                type(given.costs.matrix)(Costs.of(costs).matrix)
                if is_sparse(given.costs.matrix)
                else Costs.of(costs).matrix
            )
            units += own
            most[part] = costs.max(axis=2) @ prior
        levels = np.array(
            [one.to_limit(limit) for one, limit in zip(units, given.limits, strict=True)]
        )
        levels[(levels >= most) & ~given.exact] = np.inf
        if not is_sparse(given.costs.matrix):
            return cls(Costs(np.concatenate(blocks), shape), levels, units)
        from scipy import sparse

        return cls(Costs(sparse.vstack(blocks[1:], format="csr"), shape), levels, units)


def unmet(name: str, others: Sequence[str], nearest: float, room: float) -> InputError:
    """The limit that it names is `room` further on, unless it is exactly a short decimal."""
    text = f"{nearest + 0.0:.{_SHORT}g}"
    if abs(float(text) - nearest) > 4 * EPS * abs(nearest) + _BLUR * abs(room):
        roomy = Decimal(nearest) + Decimal(room)
        digits = min(max(roomy.adjusted() - Decimal(room).adjusted(), 0) + 1, 17) if room else 17
        text = repr(float(Context(digits, ROUND_FLOOR if room < 0 else ROUND_CEILING).plus(roomy)))
    if len(others) > _MOST_NAMED:
        others = [*others[: _MOST_NAMED - 1], f"{len(others) - _MOST_NAMED + 1} more"]
    company = f" together with {' and '.join(others)}" if others else ""
    return InputError(f"{name} cannot be met{company}. The nearest limit that can be is {text}.")


def check_feasible(
    polytope: Polytope,
    units: Sequence[Units],
    given: Constraints,
    order: list[int],
    fixed: list[str],
) -> None:
    """Raise if the limits surely conflict. `fixed` names what else shapes the polytope."""
    names, signs = given.names, given.signs
    conflict = polytope.conflict(order) if len(units) > 1 or fixed or given.exact.any() else None
    if conflict is None:
        for j in np.flatnonzero(polytope.limits < 0).tolist():
            raise unmet(names[j], fixed, signs[j] * units[j].to_user(0.0, np.inf), 0.0)
    elif conflict.place is None:
        raise InputError(
            "output_prior cannot be met without a forbidden cell. Give less of it to the actions "
            "that few labels allow."
        )
    else:
        j, others = conflict.place, [names[other] for other in conflict.others]
        side = np.sign(conflict.nearest - polytope.limits[j])
        nearest, room = (
            units[j].to_user(conflict.nearest, side * np.inf),
            END_MARGIN * units[j].scale,
        )
        raise unmet(names[j], others + fixed, signs[j] * nearest, signs[j] * side * room)
