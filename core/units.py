"""Between a cost in the user's units and in standard form, with no loss to a large offset."""

import math
from fractions import Fraction

import numpy as np

from .arrays import EPS, Array
from .errors import InputError

_MANTISSA_BITS = 53
_HUGE = Fraction(10**300)
_LEAST_SCALE = 1e-100  # as a share of the largest cost


def _exact_dot(left: Array, right: Array) -> Fraction:
    (a, a_powers), (b, b_powers) = np.frexp(left), np.frexp(right)
    powers = (a_powers + b_powers).tolist()
    least = min(powers)
    mantissas = (np.ldexp(part, _MANTISSA_BITS).astype(np.int64).tolist() for part in (a, b))
    total = sum(x * y << (power - least) for x, y, power in zip(*mantissas, powers, strict=True))
    return Fraction(total) * Fraction(2) ** int(least - 2 * _MANTISSA_BITS)


class Units:
    """A standard cost is measured from each label's least cost, in units of `scale`.

    Attributes:
        origin: The least expected cost, exactly, under the prior's weights as they were given.
        blur: How far from it the user's own floating-point sum may fall.
    """

    def __init__(self, weights: Array, minima: Array, scale: float = 1.0) -> None:
        self.minima, self.scale, self.origin, self.blur = minima, scale, Fraction(0), 0.0
        if minima.any():
            self.origin = _exact_dot(weights, minima) / _exact_dot(weights, np.ones(len(weights)))
            shares = weights / weights.max()
            self.blur = 4 * EPS * float(shares / shares.sum() @ np.abs(minima))

    def to_standard(self, level: float) -> float:
        if math.isinf(level):
            return level
        return float(
            max(min((Fraction(level) - self.origin) / Fraction(self.scale), _HUGE), -_HUGE)
        )

    def to_limit(self, level: float) -> float:
        """A standard limit: 0 if only rounding leaves it short of that, and never below -1."""
        return max(self.to_standard(level), 0.0 if self.reaches(level) else -1.0)

    def to_user(self, value: float, towards: float) -> float:
        """Rounded towards plus or minus infinity."""
        if math.isinf(value):
            return value
        exact = self.origin + Fraction(self.scale) * Fraction(value)
        near = float(exact)
        short = near < exact if towards > 0 else near > exact
        return math.nextafter(near, towards) if short else near

    def reaches(self, level: float) -> bool:
        """Whether some channel meets this limit, if one short by rounding means the least."""
        return self.to_standard(level) >= -self.blur / self.scale


def standardise(
    weights: Array, prior: Array, costs: Array, forbidden: Array | None, name: str
) -> tuple[Array, list[Units]]:
    """Matrices `[j, y, a]` in standard form, with 0 in the forbidden cells, and their units.

    A scale is the range that matters: from the least expected cost to the best blind action's.
    """
    minima = (costs if forbidden is None else np.where(forbidden, np.inf, costs)).min(axis=2)
    with np.errstate(over="ignore"):
        standard = costs - minima[..., None]
    if forbidden is not None:
        standard[:, forbidden] = 0.0
    means = prior @ standard
    blind = means if forbidden is None else means[:, ~forbidden.any(axis=0)]
    spreads, units = blind.min(axis=1, initial=np.inf).tolist(), []
    for matrix, least, spread in zip(standard, minima, spreads, strict=True):
        if math.isinf(largest := float(matrix.max())):
            raise InputError(
                f"The entries of {name} differ by more than a float holds. Rescale it."
            )
        scale = max(spread, _LEAST_SCALE * largest) if 0 < spread < np.inf else largest or 1.0
        matrix /= scale
        units.append(Units(weights, least, scale))
    return standard, units
