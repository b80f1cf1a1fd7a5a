"""The deficiency with many features, and under the worst prior.

At the optimum a row mixes few features. So each row has a working set, and after every step the
pairs of row and feature whose slack t is negative, or nearly so, join the sets.

For the worst prior, |w| <= prior takes the place of |w| <= 1, and every label's error must be the
same. The m weights of the prior, whose mean is 1, are then unknowns beside the k multipliers.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import Array, normalise_rows
from ...core.limits import MAX_SOLVER_CELLS, check_size
from . import working_sets_kernel as kernel
from .decoding_method import DUAL_RIDGE, PRIMAL_RIDGE, DecodingMethod, MapBlocks
from .interior_point import TO_BOUNDARY, invert_scaled
from .stretching import north_west_corner

_FIRST_SET, _MOST_ADDED = 8, 4
_NEARLY_VIOLATED = 0.3  # the slack below which a pair joins, in units of the square root of mu
_LEAST_GAP = 0.1  # mu waits at this share of the true gap, or pairs would join too late to move
_REFINE_BELOW = 1e-4  # the gap from which rounding in the Schur complement spoils a step
_PRICES_PER_CALL = 1 << 14  # few enough to stay in the cache
# Blocks of rows are the threads' tasks, and short ones let Ctrl-C through.
_WORK_PER_BLOCK, _FEWEST_BLOCKS = (1_000_000, 100_000_000), 8


class Parts(NamedTuple):
    """One number for each of s `[pair]`, u `[x, y]` and v `[x, y]`."""

    s: Array
    u: Array
    v: Array


class Point(NamedTuple):
    """The unknowns, or a step in them. The slacks stand for t, prior - w and prior + w."""

    primal: Parts
    slacks: Parts
    w: Array
    multipliers: Array
    prior: Array


class WorkingSets(DecodingMethod):
    """If `worst`, each column of the target and of a source must sum to 1 / m.

    Pricing bounds the optimum from both sides, and the points that are given out are the best seen.
    """

    lagging_precision = 0.0

    def __init__(self, target: Array, map_blocks: MapBlocks = map, worst: bool = False) -> None:
        super().__init__(target, map_blocks)
        self.posteriors, self.worst = normalise_rows(target), worst
        # A worst prior can put all its weight of m on one label, and w then ranges as widely.
        self.dual_ridge = DUAL_RIDGE / target.shape[1] if worst else DUAL_RIDGE

    def _start(self) -> None:
        """Each row takes its nearest features, and a monotone coupling makes the masses fit."""
        (n, m), centres, masses = self.target.shape, self.centres, self.feature_masses
        k, size = len(centres), min(_FIRST_SET, len(centres))
        check_size("The solver's Schur complement", k + m * self.worst, k + m * self.worst)
        self._set_pairs(np.empty(0, int))
        roots = np.sqrt(self.posteriors), np.sqrt(centres)
        nearest = self._price(*roots, np.zeros(k), np.full(n, np.inf), size)[0]
        axis = np.linalg.svd(centres - masses @ centres, full_matrices=False)[2][0]
        rows, features = np.argsort(self.posteriors @ axis), np.argsort(centres @ axis)
        x, z, _ = north_west_corner(self.mass[rows], masses[features])
        # np.union1d hashes, which is far slower.
        keys = np.sort(np.r_[nearest, rows[x] * k + features[z]])
        self._set_pairs(keys[np.diff(keys, prepend=-1) > 0])
        s = np.ones(len(self.rows))
        for _ in range(3):  # Sinkhorn's scaling, towards the masses of both rows and features
            s = self._fit_masses(s / np.bincount(self.rows, s)[self.rows])
        s, mu = np.clip(s, 0.1 / size, 1.0), 1 / size
        excess = self._unexplained(s)
        primal = Parts(s, np.maximum(excess, 0) + mu, np.maximum(-excess, 0) + mu)
        slacks = Parts(mu / s, np.ones((n, m)), np.ones((n, m)))
        self.point = Point(primal, slacks, np.zeros((n, m)), np.ones(k), np.ones(m))
        self.best_primal, self.best_scores, self.lower = (s, self.sets), self.point.w, 0.0
        self.last_gap = np.inf

    def _set_pairs(self, keys: Array) -> None:
        """`keys` holds row * k + feature for each pair, in order."""
        self.keys, (self.rows, features) = keys, np.divmod(keys, len(self.centres))
        sizes = np.bincount(self.rows, minlength=len(self.target))
        starts, offsets = (np.r_[0, np.cumsum(c)] for c in (sizes, sizes * (sizes + 1) // 2))
        check_size("The solver", 2, offsets[-1], limit=MAX_SOLVER_CELLS)
        self.sets = kernel.Sets(starts, offsets, features, self.centres)
        self.pair_masses = self.mass[self.rows]
        k, m = self.centres.shape
        self.n_products = self.mass @ sizes + 2 * m
        work = np.cumsum(k * m / 8 + sizes * (sizes + m * self.worst) * (sizes + m))
        numbers = work // np.clip(work[-1] / _FEWEST_BLOCKS, *_WORK_PER_BLOCK)
        firsts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        self.blocks = list(pairwise([*firsts, len(sizes)]))

    def _run(self, task: Callable[..., None], *arrays: Array, work: bool = False) -> None:
        """Run a kernel on every block of rows, with a vector to work in if it needs one."""

        def run_block(rows: tuple[int, int]) -> None:
            task(rows, self.sets, *arrays, *([np.empty(self.target.shape[1])] if work else []))

        list(self.map_blocks(run_block, self.blocks))

    def _price(
        self, scores: Array, centres: Array, multipliers: Array, cutoffs: Array, most: int
    ) -> tuple[Array, Array]:
        """Keys and slacks of the pairs to add: for each row and each feature, its lowest outside
        the sets, if they are below the rows' `cutoffs`.
        """
        k, step = len(centres), max(_PRICES_PER_CALL // len(centres), 1)
        slacks, chosen = np.repeat(cutoffs[:, None], most, axis=1), np.full((len(scores), most), -1)

        def price_block(rows: tuple[int, int]) -> tuple[Array, Array]:
            found = np.full(k, cutoffs.max()), np.full(k, -1)
            for first in range(*rows, step):
                gains = scores[first : min(first + step, rows[1])] @ centres.T
                kernel.choose(first, self.sets, gains, multipliers, (slacks, chosen), found)
            return found

        least, rows = map(np.array, zip(*self.map_blocks(price_block, self.blocks), strict=True))
        z, (x, j) = np.flatnonzero(rows.max(axis=0) >= 0), np.nonzero(chosen >= 0)
        block = least.argmin(axis=0)[z]
        keys, firsts = np.unique(np.r_[x * k + chosen[x, j], rows[block, z] * k + z], True)
        return keys, np.r_[slacks[x, j], least[block, z]][firsts]

    def _masses(self, s: Array) -> Array:
        return np.bincount(self.sets.features, self.pair_masses * s, len(self.centres))

    def _fit_masses(self, s: Array) -> Array:
        return np.asarray(s * (self.feature_masses / self._masses(s))[self.sets.features])

    def _unexplained(self, s: Array) -> Array:
        """q - C's."""
        errors = self.posteriors.copy()
        self._run(kernel.subtract_mixtures, s, errors)
        return errors

    def _slacks(self, w: Array, multipliers: Array, prior: Array) -> Parts:
        gains = np.empty(len(self.rows))
        self._run(kernel.gains, w, gains)
        return Parts(multipliers[self.sets.features] - gains, prior - w, prior + w)

    def _complementarity(self, primal: Parts, slacks: Parts) -> float:
        errors = np.einsum("xy,xy->x", primal.u, slacks.u)
        errors += np.einsum("xy,xy->x", primal.v, slacks.v)
        return float(self.pair_masses @ (primal.s * slacks.s) + self.mass @ errors)

    def factorise(self) -> bool:
        (s, u, v), slacks, w, multipliers, prior = self.point
        k, m = self.centres.shape
        self.ratios = Parts(s / slacks.s, u / slacks.u, v / slacks.v)
        self.row_residuals = self._unexplained(s) - u + v
        self.dual_residuals = _moved(self._slacks(w, multipliers, prior), slacks, -1.0)
        self.weights = 1 / (self.ratios.u + self.ratios.v + self.dual_ridge)
        self.factors, inverses = np.empty((2, self.sets.offsets[-1]))
        diagonal = 1 / self.ratios.s + PRIMAL_RIDGE

        def factorise_block(rows: tuple[int, int]) -> tuple[int, int]:
            if not self.deadline.passed:
                arrays = diagonal, self.weights, self.factors, inverses, np.empty(m)
                kernel.factorise(rows, self.sets, *arrays)
            return rows

        schur = np.zeros((k + m, k + m) if self.worst else (k, k))
        # The blocks are added in order, so the sum is the same however many threads ran.
        for rows in self.map_blocks(factorise_block, self.blocks):
            if self.deadline.passed:
                return False
            kernel.add_inverses(rows, self.sets, inverses, self.mass, schur)
            if self.worst:
                self._add_prior_terms(rows, schur)
        self.solve = invert_scaled(schur + schur.T - np.diag(schur.diagonal()))
        return not self.deadline.passed

    def _add_prior_terms(self, rows: tuple[int, int], schur: Array) -> None:
        """These rows' part of the Schur complement's last m columns."""
        (k, m), own = self.centres.shape, slice(*rows)
        a, b, weights = self.ratios.u[own], self.ratios.v[own], self.weights[own]
        work = np.empty((np.diff(self.sets.starts[rows[0] : rows[1] + 1]).max(), m))
        tilts = (a - b) * weights
        kernel.add_prior_terms(rows, self.sets, self.factors, tilts, self.mass, schur, work)
        diagonal, curvatures = np.arange(k, k + m), 4 * a * b + self.dual_ridge * (a + b)
        schur[diagonal, diagonal] += self.mass[own] @ (curvatures * weights)

    def _row_step(self, targets: Parts, residuals: Array | float) -> tuple[Parts, Array]:
        """The primal step and dw that each row takes alone, while the shared unknowns stay put."""
        ds, dw = targets.s, residuals - targets.u + targets.v
        self._run(kernel.solve, self.weights, self.factors, ds, dw, work=True)
        return Parts(ds, targets.u + self.ratios.u * dw, targets.v - self.ratios.v * dw), dw

    def _shared_step(self, primal: Parts) -> tuple[Array, Array]:
        """The step in the multipliers and the prior that mends the constraints joining the rows."""
        (k, m), excess = self.centres.shape, self._masses(primal.s) - self.feature_masses
        if not self.worst:
            return self.solve(excess), np.zeros(m)
        # The labels' common error is the multiplier that keeps the prior's sum.
        errors = self.mass @ (primal.u + primal.v)
        free = self.solve(np.r_[excess, errors - errors @ self.point.prior / m])
        unit = self.solve(np.r_[np.zeros(k), np.ones(m)])
        step = free - unit * free[k:].sum() / unit[k:].sum()
        return step[:k], step[k:]

    def _newton_step(self, products: Parts, passes: int) -> Point:
        """The step after which each variable times its slack is, to first order, `products`.

        Passes after the first are iterative refinement.
        """
        (primal, slacks, *_), residuals, ratios = self.point, self.dual_residuals, self.ratios
        targets = Parts(
            products.s / primal.s - slacks.s - residuals.s,
            products.u / slacks.u - primal.u - ratios.u * residuals.u,
            products.v / slacks.v - primal.v - ratios.v * residuals.v,
        )
        d_primal, dw = self._row_step(targets, self.row_residuals)
        d_multipliers, d_prior = map(np.zeros, self.centres.shape)
        for _ in range(passes):
            multipliers, prior = self._shared_step(_moved(primal, d_primal))
            changes = Parts(-multipliers[self.sets.features], ratios.u * -prior, ratios.v * -prior)
            more, more_w = self._row_step(changes, 0.0)
            d_primal, dw = _moved(d_primal, more), dw + more_w
            d_multipliers, d_prior = d_multipliers + multipliers, d_prior + prior
        d_slacks = _moved(self._slacks(dw, d_multipliers, d_prior), residuals)
        return Point(d_primal, d_slacks, dw, d_multipliers, d_prior)

    def _lengths(self, values: Parts, changes: Parts, fraction: float) -> tuple[float, Array]:
        """The length that fits all rows but those that lag, and each row's own."""
        limits = -np.minimum(
            np.minimum.reduceat(changes.s / values.s, self.sets.starts[:-1]),
            np.minimum(changes.u / values.u, changes.v / values.v).min(axis=1),
        )
        common = max(np.partition(limits, -1 - self.n_lagging)[-1 - self.n_lagging], fraction)
        return fraction / common, fraction / np.maximum(limits, common)

    def predict(self) -> tuple[float, float]:
        primal, slacks = self.point[:2]
        self.affine = step = self._newton_step(Parts(*np.zeros(3)), 1)
        gap = self._complementarity(primal, slacks)
        self.n_lagging = self._count_lagging(gap)
        primal = _moved(primal, step.primal, self._lengths(primal, step.primal, 1.0)[0])
        slacks = _moved(slacks, step.slacks, self._lengths(slacks, step.slacks, 1.0)[0])
        return gap, max(self._complementarity(primal, slacks), 0.0)

    def correct(self, gap: float, centring: float) -> bool:
        mu = max(centring * gap, min(_LEAST_GAP * self.last_gap, gap)) / self.n_products
        products = Parts(*(mu - a * b for a, b in zip(*self.affine[:2], strict=True)))
        point, step = self.point, self._newton_step(products, 2 if gap < _REFINE_BELOW else 1)
        primal, primal_rows = self._lengths(point.primal, step.primal, TO_BOUNDARY)
        dual, dual_rows = self._lengths(point.slacks, step.slacks, TO_BOUNDARY)
        if not (primal + dual > 1e-6 and gap > 1e-18):
            return False
        self.point = Point(
            self._moved_by_row(point.primal, step.primal, primal_rows),
            self._moved_by_row(point.slacks, step.slacks, dual_rows),
            point.w + dual_rows[:, None] * step.w,
            point.multipliers + dual * step.multipliers,
            point.prior + dual * step.prior,
        )
        self._extend()
        return True

    def _moved_by_row(self, values: Parts, changes: Parts, lengths: Array) -> Parts:
        each = lengths[self.rows], lengths[:, None], lengths[:, None]
        return Parts(*(a + length * b for a, b, length in zip(values, changes, each, strict=True)))

    def _extend(self) -> None:
        """Price every pair, and let the best join on the central path."""
        primal, slacks, w, multipliers, prior = self.point
        mu, (k, m) = self._complementarity(primal, slacks) / self.n_products, self.centres.shape
        scores, near = np.clip(w, -np.abs(prior), np.abs(prior)), _NEARLY_VIOLATED * mu**0.5
        # Where many features tie, those that are only nearly violated would swell the sets.
        cutoffs = np.where(np.diff(self.sets.starts) < m + _FIRST_SET, near, 0.0)
        keys, entering = self._price(scores, self.centres, multipliers, cutoffs, _MOST_ADDED)
        least = np.full(k, cutoffs.max())
        np.minimum.at(least, keys % k, entering)
        np.minimum.at(least, self.sets.features, self._slacks(scores, multipliers, prior).s)
        self._keep_best(scores, multipliers - least)
        t, places = np.maximum(np.abs(entering), mu**0.5), np.searchsorted(self.keys, keys)
        self.point = self.point._replace(
            primal=primal._replace(s=np.insert(primal.s, places, mu / t)),
            slacks=slacks._replace(s=np.insert(slacks.s, places, t)),
        )
        self._set_pairs(np.insert(self.keys, places, keys))

    def _keep_best(self, scores: Array, multipliers: Array) -> None:
        """Judge this primal point, and a feasible dual one."""
        s = self._fit_masses(self.point.primal.s)
        errors = self.mass @ np.abs(self._unexplained(s))
        value = float(len(errors) * errors.max() if self.worst else errors.sum())
        lower = float(np.vdot(scores, self.target) - self.feature_masses @ multipliers)
        lower /= np.abs(self.point.prior).mean()
        if value < self.value:
            self.value, self.best_primal = value, (s, self.sets)
        if lower > self.lower:
            self.lower, self.best_scores = lower, scores
        self.gap, self.last_gap = self.value - self.lower, value - lower

    def scores(self) -> Array:
        return self.best_scores

    def flows(self) -> Any:
        s, sets = self.best_primal
        features, shape = np.flatnonzero(self.used)[sets.features], (len(self.used), len(self.mass))
        return sparse.csc_array((s, features, sets.starts), shape).tocsr()


def _moved(values: Parts, changes: Parts, length: float | None = None) -> Parts:
    pairs = zip(values, changes, strict=True)
    return Parts(*(a + (b if length is None else length * b) for a, b in pairs))
