"""f-divergences, in the convention I_f = E_P f(P_X P_Y / P) of van Rooyen and Williamson.

The solvers work with g(t) = t f(1/t), for which I_f = E_N g(P / N) with N the product of the
marginals. Every named g is shifted by a multiple of t - 1 so that g(1) = g'(1) = 0. That changes
no information, and keeps weak dependence from drowning in rounding.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .arrays import EPS, TINY, Array, row_blocks
from .pickles import stored
from .settings import as_number


def quiet() -> np.errstate:
    """Poles and logarithms of 0 have the right infinite limits here."""
    return np.errstate(divide="ignore", over="ignore", invalid="ignore")


class Divergence(ABC):
    """A convex f with f(1) = 0. An instance of a subclass is taken wherever a name is.

    A subclass describes g(t) = t f(1/t) by `g`, `slope`, `ratio` and `conjugate`, each acting on
    arrays entry by entry. With `cone` too, SCS and `to_cvxpy` take it. Calling it evaluates f.
    """

    name: str
    smooth = True
    """Whether g is strictly convex with a continuous slope, as Newton's method needs."""
    rounding = 0.0
    """The error of a computed information that does not shrink with it. A bound allows for it."""

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __call__(self, t: Any) -> Array:
        with quiet():
            return self.f(np.asarray(t, dtype=float))

    def __repr__(self) -> str:
        return self.name

    def f(self, t: Array) -> Array:
        """t g(1/t)."""
        return np.asarray(np.maximum(t, TINY) * self.g(1 / np.maximum(t, TINY)))

    @abstractmethod
    def g(self, t: Array) -> Array:
        """t f(1/t), with its limit at 0."""

    @abstractmethod
    def slope(self, t: Array) -> Array:
        """A subgradient of g."""

    @abstractmethod
    def ratio(self, v: Array) -> tuple[Array, Array]:
        """The t >= 0 at which g has slope v, and dt/dv."""

    @abstractmethod
    def conjugate(self, v: Array) -> Array:
        """The supremum of v t - g(t) over t >= 0. If inexact, it must err upward."""

    def curvature(self, t: Array) -> Array:
        """The second derivative of g. It steers solvers, and certifies nothing."""
        return 1 / np.maximum(self.ratio(self.slope(np.clip(t, 1e-12, 1e12)))[1], 1e-100)

    def bends_between(self, level: Array, power: int) -> tuple[Array, Array] | None:
        """The ends of the one interval of t on which `t ** power * curvature(t) >= level`.

        `power` is 0 or 1. None if that set may not be an interval. An empty one has equal ends.
        """
        return None

    def quick_conjugate(self, v: Array, t: Array) -> Array:
        """The conjugate, given `t = ratio(v)`. It steers solvers, and certifies nothing."""
        return self.conjugate(v)

    def maximiser(self, v: Array) -> Array:
        """The t that attains the conjugate."""
        return self.ratio(v)[0]

    def cone(self, joint: Any, product: Any) -> tuple[Any, list[Any]]:
        """In cvxpy, the sum of `product * g(joint / product)`, and any constraints that it needs.

        Both arguments are affine vectors that sum to 1.
        """
        raise NotImplementedError

    @property
    def has_cone(self) -> bool:
        return type(self).cone is not Divergence.cone

    @property
    def in_nats(self) -> bool:
        """Whether the information is logarithmic, and so has a unit."""
        return self.name in ("mutual", "reverse-kl", "jensen-shannon", "Alpha(0)", "Alpha(1)")

    @property
    def needs_full_support(self) -> bool:
        """Whether one empty cell in a used column makes the information infinite."""
        with quiet():
            return bool(np.isinf(self.g(np.zeros(1))[0]))

    def between(self, posteriors: Array, prior: Array) -> Array:
        """The divergence of each posterior `[..., y]` from a prior with no zeros."""
        with quiet():
            # Taking whichever ratio is below 1 cannot overflow, however rare a label is.
            below = posteriors <= prior
            larger = np.maximum(posteriors, prior)
            small = np.minimum(posteriors, prior) / larger
            total: Array = (larger * np.where(below, self.g(small), self.f(small))).sum(axis=-1)
        return total

    def information(self, joint: Array) -> float:
        """The f-information of a joint distribution."""
        rows, columns = joint.sum(axis=1), joint.sum(axis=0)
        if not (rows.all() and columns.all()):
            joint = joint[np.ix_(rows > 0, columns > 0)]
            rows, columns = rows[rows > 0], columns[columns > 0]
        return max(float(rows @ self.between(joint / rows[:, None], columns / rows.sum())), 0.0)


def _rotated_cone(x: Any, y: Any, z: Any) -> Any:
    """x y >= z^2, entry by entry."""
    import cvxpy as cp

    return cp.SOC(x + y, cp.vstack([2 * z, x - y]), axis=0)


def _power(x: Array, exponent: float) -> Array:
    """`x ** exponent`, avoiding the slow general routine for the named divergences."""
    if exponent == -2:
        return np.asarray(1 / (x * x))
    if exponent == -0.5:
        return 1 / np.sqrt(x)
    return x**exponent


def _power_g(t: Array, b: float) -> Array:
    """(t^b - b(t - 1) - 1) / (b(b - 1)), accurate near t = 1 and near b = 0 or 1."""
    log = np.log(t)
    if b < 0.5:
        return np.asarray(((np.expm1(b * log) / b if b else log) - (t - 1)) / (b - 1))
    bent = np.expm1((b - 1) * log) / (b - 1) if b != 1 else log
    return np.asarray((np.where(t > 0, t * bent, 0.0) - (t - 1)) / b)


@dataclass(frozen=True, repr=False)
class Alpha(Divergence):
    """The power family, with t f(1/t) = (t^b - b(t - 1) - 1) / (b(b - 1)).

    `Alpha(1)` is mutual information and `Alpha(0)` reverse KL. `Alpha(0.5)` is twice
    `"hellinger"`, `Alpha(2)` half `"chi2"`, and `Alpha(-1)` half `"reverse-chi2"`.

    >>> from lecam import information
    >>> round(information([[1, 0], [0, 1]], Alpha(2)), 12)
    0.5
    """

    b: float
    scale: float = field(default=1.0, init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "b", as_number(self.b, "b"))
        object.__setattr__(self, "name", f"Alpha({self.b:g})")

    def f(self, t: Array) -> Array:
        return self.scale * _power_g(t, 1 - self.b)

    def g(self, t: Array) -> Array:
        return self.scale * _power_g(t, self.b)

    def slope(self, t: Array) -> Array:
        c = self.b - 1
        return self.scale * (np.expm1(c * np.log(t)) / c if c else np.log(t))

    def curvature(self, t: Array) -> Array:
        return self.scale * _power(t, self.b - 2)

    def bends_between(self, level: Array, power: int) -> tuple[Array, Array]:
        exponent, zeros = self.b - 2 + power, np.zeros_like(level)
        if not exponent:
            return zeros, np.where(level <= self.scale, np.inf, 0.0)
        edge = (level / self.scale) ** (1 / exponent)
        return (zeros, edge) if exponent < 0 else (edge, zeros + np.inf)

    def _log_ratio(self, v: Array) -> Array:
        c = self.b - 1
        return np.log1p(np.maximum(v * (c / self.scale), -1.0)) / c if c else v / self.scale

    def ratio(self, v: Array) -> tuple[Array, Array]:
        c = self.b - 1
        base = v * c + self.scale if c else np.asarray(self.scale)
        if abs(c) < 0.25:
            t = np.exp(self._log_ratio(v))
        elif c < 0:
            t = _power(base * (1 / self.scale), 1 / c)
        else:
            t = _power(np.maximum(base, 0.0) * (1 / self.scale), 1 / c)
        return t, t / (np.maximum(base, TINY) if c > 0 else base)

    def conjugate(self, v: Array) -> Array:
        log = self._log_ratio(v)
        return self.scale * (np.expm1(self.b * log) / self.b if self.b else log)

    def quick_conjugate(self, v: Array, t: Array) -> Array:
        if self.b == 0.5:
            return np.asarray((np.sqrt(t) - 1) * (2 * self.scale))
        return self.conjugate(v)

    def cone(self, joint: Any, product: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        # Alpha(b) of (P, N) is Alpha(1 - b) of (N, P).
        b, p, n = (self.b, joint, product) if self.b >= 0.5 else (1 - self.b, product, joint)
        t = cp.Variable(joint.size, name="terms")
        if b == 1:
            return self.scale * cp.sum(cp.rel_entr(p, n)), []
        if b == 2:
            return self.scale * cp.sum(t) / 2, [_rotated_cone(t, n, p - n)]
        if b == 0.5:
            cone = _rotated_cone(p, n, t)
        else:
            cone = cp.PowCone3D(p, n, t, b) if b < 1 else cp.PowCone3D(t, n, p, 1 / b)
        return self.scale * (cp.sum(t) - 1) / (b * (b - 1)), [cone]

    def between(self, posteriors: Array, prior: Array) -> Array:
        if self.b == 0.5:
            return np.asarray(
                2 * self.scale * ((np.sqrt(posteriors) - np.sqrt(prior)) ** 2).sum(axis=-1)
            )
        return super().between(posteriors, prior)

    def information(self, joint: Array) -> float:
        if self.b == 1:
            # One logarithm a cell. Its rounding is about 1e-16 nats, which matters only near 0.
            rows, columns = joint.sum(axis=1), joint.sum(axis=0)
            total = 0.0
            for part in (joint[block] for block in row_blocks(joint)):
                total += float(np.vdot(part, np.log(np.maximum(part, TINY))))
            for marginal in (rows, columns):
                total -= float(marginal @ np.log(np.maximum(marginal, TINY)))
            if total > 0.01:
                return total
        return super().information(joint)


def _named_power(name: str, b: float, scale: float = 1.0) -> Alpha:
    f = Alpha(b)
    object.__setattr__(f, "name", name)
    object.__setattr__(f, "scale", scale)
    return f


@stored("jensen-shannon")
class JensenShannon(Divergence):
    name = "jensen-shannon"

    def g(self, t: Array) -> Array:
        return np.asarray(np.where(t > 0, t * self.slope(t), 0.0) - np.log1p((t - 1) / 2) / 2)

    def slope(self, t: Array) -> Array:
        return np.asarray(
            np.where(t > 0.5, np.log1p((t - 1) / (t + 1)), np.log(2 * t / (t + 1))) / 2
        )

    def ratio(self, v: Array) -> tuple[Array, Array]:
        e = np.exp(2 * v)
        t = e / (2 - e)
        return t, 2 * t * (1 + t)

    def curvature(self, t: Array) -> Array:
        return np.asarray(0.5 / t / (1 + t))

    def bends_between(self, level: Array, power: int) -> tuple[Array, Array]:
        edge = 0.5 / level - 1 if power else np.sqrt(0.25 + 0.5 / level) - 0.5
        return np.zeros_like(level), np.maximum(edge, 0.0)

    def conjugate(self, v: Array) -> Array:
        return np.asarray(-np.log1p(-np.minimum(np.expm1(2 * v), 1.0)) / 2)

    def cone(self, joint: Any, product: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        middle = (joint + product) / 2
        return cp.sum(cp.rel_entr(joint, middle) + cp.rel_entr(product, middle)) / 2, []

    f = g


@stored("triangular")
class Triangular(Divergence):
    name = "triangular"

    def g(self, t: Array) -> Array:
        return np.asarray((t - 1) * ((t - 1) / (t + 1)))

    def slope(self, t: Array) -> Array:
        return np.asarray((t - 1) / (t + 1) * ((t + 3) / (t + 1)))

    def ratio(self, v: Array) -> tuple[Array, Array]:
        r = 2 / np.sqrt(1 - np.maximum(v, -3.0))
        return r - 1, (v > -3) * r * r * r / 8

    def curvature(self, t: Array) -> Array:
        return np.asarray((2 / (1 + t)) ** 3)

    def bends_between(self, level: Array, power: int) -> tuple[Array, Array]:
        if not power:
            return np.zeros_like(level), np.maximum(2 / np.cbrt(level) - 1, 0.0)
        # 1 + t is a root of level u^3 - 8 u + 8. The two that matter meet at the peak, 32 / 27.
        radius = np.sqrt(32 / 3 / np.clip(level, TINY, 32 / 27))
        angle = np.arcsin(np.minimum(3 / radius, 1.0)) / 3
        return radius * np.sin(angle) - 1, radius * np.sin(np.pi / 3 - angle) - 1

    def conjugate(self, v: Array) -> Array:
        v = np.maximum(v, -3.0)
        return np.where(v <= 1, v * (4 / (1 + np.sqrt(np.abs(1 - v))) - 1), np.inf)

    def cone(self, joint: Any, product: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        t = cp.Variable(joint.size, name="terms")
        return cp.sum(t), [_rotated_cone(t, joint + product, product - joint)]

    f = g


@stored("piecewise-linear f")
class PiecewiseLinear(Divergence):
    """g(t) = sum of weights * max(0, t - corners), shifted to be 0 and least at t = 1."""

    smooth = False

    def __init__(self, corners: Array, weights: Array, name: str) -> None:
        order = np.argsort(corners)
        self.name, self.corners, self.weights = name, corners[order], weights[order]
        # Sum outward from t = 1, so that large weights far from it cost no accuracy near it.
        middle = int(np.searchsorted(self.corners, 1.0))
        self.knots = np.concatenate([[0.0], self.corners[:middle], [1.0], self.corners[middle:]])
        left = -np.cumsum(self.weights[:middle][::-1])[::-1]
        right = np.cumsum(self.weights[middle:])
        self.slopes = np.concatenate([left, [0.0, 0.0], right])
        self.rounding = 8 * EPS * float(self.weights.sum())
        steps = self.slopes[:-1] * np.diff(self.knots)
        falling = -np.cumsum(steps[: middle + 1][::-1])[::-1]
        self.heights = np.concatenate([falling, [0.0], np.cumsum(steps[middle + 1 :])])

    def f(self, t: Array) -> Array:
        piece = np.searchsorted(self.knots, 1 / t, side="right") - 1
        return np.asarray(
            t * self.heights[piece] + self.slopes[piece] * (1 - t * self.knots[piece])
        )

    def g(self, t: Array) -> Array:
        beyond = self.slopes[-1] * np.maximum(t - self.knots[-1], 0.0)
        return np.asarray(np.interp(t, self.knots, self.heights) + beyond)

    def slope(self, t: Array) -> Array:
        return self.slopes[np.searchsorted(self.knots, t, side="right") - 1]

    def ratio(self, v: Array) -> tuple[Array, Array]:
        return self.knots[np.searchsorted(self.slopes[:-1], v)], np.zeros_like(v)

    def bends_between(self, level: Array, power: int) -> tuple[Array, Array] | None:
        corner = np.full_like(level, self.knots[1])
        return (corner, corner) if self.corners.tolist() == [1.0] else None

    def conjugate(self, v: Array) -> Array:
        knot = np.searchsorted(self.slopes[:-1], v)
        values = np.where(knot > 0, v * self.knots[knot], 0.0) - self.heights[knot]
        return np.where(v <= self.slopes[-1], values, np.inf)

    def cone(self, joint: Any, product: Any) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        t = cp.Variable(joint.size, name="terms")
        pieces = zip(self.slopes, self.heights - self.slopes * self.knots, strict=True)
        return cp.sum(t), [t >= slope * joint + height * product for slope, height in pieces]


MUTUAL = _named_power("mutual", 1)

NAMED: dict[str, Divergence] = {
    f.name: f
    for f in (
        MUTUAL,
        _named_power("hellinger", 0.5, 0.5),
        _named_power("chi2", 2, 2),
        _named_power("reverse-chi2", -1, 2),
        _named_power("reverse-kl", 0),
        PiecewiseLinear(np.ones(1), np.full(1, 2.0), "variational"),
        JensenShannon(),
        Triangular(),
    )
}
