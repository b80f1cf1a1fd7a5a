"""The named divergences, each as g(t) = t f(1/t) and its conjugate, sup over t >= 0 of v t - g(t).

`g` takes a ball that is positive or exactly 0, and `conjugate` a rational. A multiple of t - 1 may
be added to g, as that changes no information.
"""

from collections.abc import Callable
from typing import NamedTuple

from flint import arb, fmpq

from ...core.arrays import Array
from .arithmetic import INFINITY, ONE, Number, each, x_log_x


class ExactDivergence(NamedTuple):
    g: Callable[[Number], Number]
    conjugate: Callable[[Number], Number]

    @property
    def needs_full_support(self) -> bool:
        """Whether an empty cell in a used column makes the information infinite."""
        return not self.g(arb(0)).is_finite()

    def information(self, prior: Array, channel: Array) -> Number:
        """The sum of p(y) q(a) g(channel[y, a] / q(a)), for balls."""
        channel, prior = channel[prior != 0], prior[prior != 0]
        output = prior @ channel
        used = ~(output == 0)
        if self.needs_full_support and (channel[:, used] == 0).any():
            return INFINITY
        return prior @ each(self.g, channel[:, used] / output[used]) @ output[used]


def power(b: Number, scale: Number = ONE) -> ExactDivergence:
    """g(t) = scale (t^b - b(t - 1) - 1) / (b(b - 1)), with its limits at b = 0 and b = 1."""

    def g(t: Number) -> Number:
        if t == 0:
            return arb(scale / b) if b > 0 else INFINITY
        if b in (0, 1):
            return scale * (t - 1 - t.log() if b == 0 else t * t.log() - t + 1)
        return (t**b - (t - 1) * b - 1) * (scale / (b * (b - 1)))

    def conjugate(v: Number) -> Number:
        if b == 1:
            return scale * arb(v / scale).expm1()
        base = 1 + (b - 1) * v / scale
        if base <= 0:
            return arb(-scale / b) if b > 1 else INFINITY
        return scale * (-arb(base).log() if b == 0 else (arb(base) ** (b / (b - 1)) - 1) / b)

    return ExactDivergence(g, conjugate)


def _triangular_conjugate(v: Number) -> Number:
    return INFINITY if v > 1 else arb(-1) if v < -3 else 4 - v - 4 * arb(1 - v).sqrt()


NAMED = {
    "mutual": power(ONE),
    "hellinger": power(fmpq(1, 2), fmpq(1, 2)),
    "chi2": power(fmpq(2), fmpq(2)),
    "reverse-chi2": power(fmpq(-1), fmpq(2)),
    "reverse-kl": power(fmpq(0)),
    "variational": ExactDivergence(
        lambda t: abs(t - 1) + (t - 1), lambda v: INFINITY if v > 2 else arb(max(v, 0))
    ),
    "jensen-shannon": ExactDivergence(
        lambda t: x_log_x(t) / 2 - x_log_x((t + 1) / 2),
        lambda v: -(2 - arb(2 * v).exp()).log() / 2,
    ),
    "triangular": ExactDivergence(lambda t: (t - 1) * (t - 1) / (t + 1), _triangular_conjugate),
}


def divergence(f: str | Number) -> ExactDivergence:
    """The divergence with this name, or the member of the power family with this exponent."""
    return NAMED[f] if isinstance(f, str) else power(f)
