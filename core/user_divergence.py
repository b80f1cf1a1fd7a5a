"""A divergence from a user's f alone: its slope and conjugate are derived numerically."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import EPS, Array
from .divergences import Divergence, quiet
from .errors import InputError
from .pickles import stored

_PER_UNIT = 512
_LOG_RANGE = 64
_ZOOMS = 36
_FAR = 10.0 ** np.arange(25, 301, 25)
_SETTLED = 1e-11


def checked(f: Divergence) -> Divergence:
    """A user's subclass, once sample points show that its methods describe one convex g."""
    t = 2.0 ** np.arange(-8, 8.1, 0.5)
    with quiet():
        g, slopes = f.g(t), f.slope(t)
        gains = np.outer(slopes, t) - g
        noise = 1e-9 * (1 + np.abs(slopes * t) + np.abs(g))
        faults = {
            "g(1) must be 0": abs(g[t == 1][0]) > 1e-12,
            "g must be convex, with the slope given": gains.max(axis=1) > gains.diagonal() + noise,
            "conjugate(v) must be at least v t - g(t)": f.conjugate(slopes)
            < gains.diagonal() - noise,
            "f(t) must be t g(1/t)": ~np.isclose(f.f(1 / t), g / t, 1e-9, 1e-12),
        }
    for rule, broken in faults.items():
        if np.any(broken):
            raise InputError(f"The methods of f={f!r} disagree: {rule}.")
    return f


def _overflow(t: float) -> InputError:
    return InputError(
        f"The formula of f overflows by t = {t:.3g}, where f itself need not, so its limit is "
        "unknown. Write it without huge terms, with np.logaddexp or np.hypot, say."
    )


@stored("sampled f")
class UserDivergence(Divergence):
    """Samples g at 65,537 points, checks its convexity there, and keeps those that show a bend."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function
        self.name = str(getattr(function, "__name__", "f")).strip("<>")
        half, one, two = self._sample(np.array([0.5, 1.0, 2.0]))
        self.scale = float(max(abs(half), abs(two)))
        if not (np.isfinite(self.scale) and np.isfinite(one)):
            raise InputError(f"f must be finite at 1/2, 1 and 2; got {half}, {one} and {two}.")
        if abs(one) > 4 * EPS * self.scale:
            raise InputError(f"f must have f(1) = 0, but f(1) = {one:.6g}. Subtract that from it.")
        self.rounding = 16 * EPS * self.scale
        with quiet():
            self._tabulate()
            self.at_zero, self.unbounded_at_zero = self._limit(lambda r: self._sample(r) / r, 1)
            self.at_infinity = self._limit(lambda r: self._sample(1 / r), -1)[0]

    def _sample(self, t: Array) -> Array:
        """The user's f, which may take only one number at a time."""
        with quiet():
            try:
                values = np.asarray(self.function(t.copy()), dtype=float)
                if values.shape == t.shape:
                    return values
            except (TypeError, ValueError):
                pass
            return np.array([self._sample_one(float(x)) for x in t.flat]).reshape(t.shape)

    def _sample_one(self, t: float) -> float:
        try:
            return float(self.function(t))
        except OverflowError:
            return np.inf
        except (TypeError, ValueError, ZeroDivisionError) as error:
            raise InputError(f"f must give a number for every t > 0; f({t:g}): {error}") from error

    def _noise(self, t: Array, g: Array) -> Array:
        return np.asarray(8 * EPS * (np.abs(g) + self.scale * (t + 1)))

    def _tabulate(self) -> None:
        reach = _PER_UNIT * _LOG_RANGE
        t = np.exp(np.arange(-reach, reach + 1) / _PER_UNIT)
        g = t * self._sample(1 / t)
        usable = np.flatnonzero(np.abs(g) < 1e200)
        broken = np.flatnonzero(~(np.abs(g) < 1e200) & (np.abs(np.log(t)) < 3))
        if len(broken) or len(usable) <= usable[-1] - usable[0]:
            bad = broken[0] if len(broken) else usable[np.diff(usable).argmax()] + 1
            raise InputError(f"f must be finite for t > 0, but is not at t = {1 / t[bad]:.6g}.")
        noise = self._noise(t, g)
        keep = np.zeros(len(t), dtype=bool)
        keep[[usable[0], usable[-1]]] = True
        # Straight stretches keep a few knots too, so that neighbouring chords are alike in length.
        keep[usable[(usable % 256 == 0) & (t[usable] > 1e-3)]] = True
        for step in 2 ** np.arange(14):
            i = usable[step:-step]
            i = i[i % step == 0]
            share = (t[i] - t[i - step]) / (t[i + step] - t[i - step])
            bend = (1 - share) * g[i - step] + share * g[i + step] - g[i]
            blur = (1 - share) * noise[i - step] + share * noise[i + step] + noise[i]
            if (bend < -64 * blur).any():
                where = 1 / t[i[np.argmin(bend / blur)]]
                raise InputError(f"f must be convex, but bends downward near t = {where:.6g}.")
            keep[i[bend > 1e3 * blur]] = True
            if step == 1:
                central = np.maximum(bend, blur)[np.abs(i - reach) < 2 * _PER_UNIT]
                even = (np.abs(np.diff(np.log(central))) < 1).all()
                self.smooth = bool(even and keep[reach - _PER_UNIT : reach + _PER_UNIT].all())
        self.knots, self.heights = t[keep], g[keep]
        self.slopes = np.maximum.accumulate(np.diff(self.heights) / np.diff(self.knots))
        # The solver's stand-in for g' joins the chords' slopes at the chords' midpoints.
        rising = np.diff(self.slopes, prepend=-np.inf) > 0
        self.v, self.t = self.slopes[rising], ((self.knots[1:] + self.knots[:-1]) / 2)[rising]
        run = (self.v[1] - self.v[0]) / (self.t[1] - self.t[0]) if len(self.v) > 1 else 1.0
        start = min(self.v[0] - run * self.t[0], np.nextafter(self.v[0], -np.inf))
        self.v, self.t = np.append(start, self.v), np.append(0.0, self.t)
        self.rates = np.concatenate([[0.0], np.diff(self.t) / np.diff(self.v), [0.0]])

    def _limit(self, function: Callable[[Array], Array], side: int) -> tuple[float, bool]:
        """The limit at infinity of a function of f(r ** side), and whether it is surely infinite.

        A limit in doubt is given as infinite, which can only overstate an information.
        """
        values = function(_FAR)
        if not np.isfinite(values[:4]).all():
            return self._limit_before_overflow(function, side)
        far, values = _FAR[np.isfinite(values)], values[np.isfinite(values)]
        falls = np.diff(values) < -1e-6 * (self.scale + np.abs(values[:-1]))
        if falls.any():  # convexity allows none, so a divisor has overflowed
            raise _overflow(far[1 + falls.argmax()] ** side)
        rises = np.diff(values)[-3:]
        if abs(rises[-1]) <= _SETTLED * self.scale:
            return float(values[-2:].max()), False
        ratios = rises[1:] / rises[:-1]
        if ratios[1] > 1 - 1e-9:
            return np.inf, True
        if abs(ratios[1] - ratios[0]) < 1e-3 * ratios[1] * (1 - ratios[1]):  # it settles as a power
            return float(values[-1] + rises[-1] * ratios[1] / (1 - ratios[1])), False
        return np.inf, False

    def _limit_before_overflow(
        self, function: Callable[[Array], Array], side: int
    ) -> tuple[float, bool]:
        """Either f itself leaves the floats, as exp(t) does, or only a term of its formula does."""
        reach = np.geomspace(2, _FAR[3], 1000)
        values = function(reach)
        end = int(np.isfinite(values).argmin())
        earlier, last = values[[2 * end // 3, end - 1]]
        if last > _FAR[0] * self.scale:
            return np.inf, True
        if abs(last - earlier) <= _SETTLED * self.scale:
            return float(max(last, earlier)), False
        raise _overflow(reach[end] ** side)

    @property
    def needs_full_support(self) -> bool:
        return self.unbounded_at_zero

    def f(self, t: Array) -> Array:
        values = self._sample(np.maximum(t, 1e-300))
        return np.where((t > 1e-300) & np.isfinite(values) | (t > 1), values, self.at_infinity)

    def g(self, t: Array) -> Array:
        inside = np.maximum(t, 1e-300)
        values = inside * self.f(1 / inside)
        return np.where((t > 1e-300) & np.isfinite(values) | (t > 1), values, self.at_zero)

    def slope(self, t: Array) -> Array:
        if not self.smooth:  # interpolating would blur the corners
            return np.asarray(self.slopes[np.searchsorted(self.knots[1:-1], t, side="right")])
        return np.asarray(np.interp(t, self.t, self.v))

    def ratio(self, v: Array) -> tuple[Array, Array]:
        if not self.smooth:
            return self.knots[np.searchsorted(self.slopes, v)], np.zeros_like(v)
        return np.interp(v, self.v, self.t), self.rates[np.searchsorted(self.v, v)]

    def quick_conjugate(self, v: Array, t: Array) -> Array:
        return np.where(t > 0, v * t, 0.0) - self.g(np.maximum(t, self.knots[0]))

    def conjugate(self, v: Array) -> Array:
        return self.maximise(v)[1]

    def maximiser(self, v: Array) -> Array:
        return self.maximise(v)[0]

    def maximise(self, v: Array) -> tuple[Array, Array]:
        """The t that maximises v t - g(t), and a number that is not below that maximum.

        Three points with the highest in the middle hold the maximum of a concave function between
        them, and the function lies below each chord's extension.
        """
        knot = np.clip(np.searchsorted(self.slopes, v), 1, len(self.knots) - 2)
        inner = np.clip(v, self.slopes[0], self.slopes[-1])
        t = np.stack([self.knots[knot + i] for i in (-1, 0, 1)])
        y = inner * t - np.stack([self.heights[knot + i] for i in (-1, 0, 1)])
        best = np.full(v.shape, np.inf)
        for _ in range(_ZOOMS):
            left, right = t[1] - t[0], t[2] - t[1]
            noise = self._noise(t[1], np.abs(y[1]) + np.abs(inner * t[1]))
            rise = np.maximum(
                (y[1] - y[0] + noise) * (right / left), (y[1] - y[2] + noise) * (left / right)
            )
            best = np.fmin(best, y[1] + np.maximum(rise, 0.0) + noise)
            if (rise <= 1e-12 * (self.scale + np.abs(y[1])) + 8 * noise).all():
                break
            middles = (t[1:] + t[:-1]) / 2
            heights = inner * middles - self.g(middles)
            t = np.stack([t[0], middles[0], t[1], middles[1], t[2]])
            y = np.stack([y[0], heights[0], y[1], heights[1], y[2]])
            chosen = y[1:4].argmax(axis=0) + np.arange(3).reshape((3,) + (1,) * v.ndim)
            t, y = np.take_along_axis(t, chosen, 0), np.take_along_axis(y, chosen, 0)
        # Beyond the samples, g is replaced by its end chords' extensions, which lie below it.
        at_zero = self.slopes[0] * self.knots[0] - self.heights[0]
        best = np.where(v < self.slopes[0], at_zero + self._noise(self.knots[0], at_zero), best)
        return np.where(v < self.slopes[0], 0.0, t[1]), np.where(v > self.slopes[-1], np.inf, best)
