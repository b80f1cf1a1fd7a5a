"""The information bottleneck for any loss (section 7.2): one beta, or the whole trade-off."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ...core.arrays import Array, Labels, merge_equal_posteriors, normalise_rows, sum_by_group
from ...core.divergences import MUTUAL
from ...core.errors import InputError, warn
from ...core.inputs import as_joint, as_weights
from ...core.limits import FEWER_FEATURES, check_size
from ...core.losses import as_loss, gap_between
from ...core.parallel import parallel_map, track
from ...core.results import Result
from ...core.settings import DEFAULT_TOL, Settings, as_count, as_number
from ...solvers.search.seeding import draw_rows
from .bottleneck_growth import grow
from .bottleneck_iteration import Iterate, Iteration
from .one_loss.methods import best_groups
from .spec import MapSpec

MAX_ITER = 2000
RANDOM_STARTS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Bottleneck(Result):
    """A randomised feature map that trades its rate against its gap.

    Attributes:
        encoder: The channel `[x, z]`. Features are sorted by falling mass, and unused ones are
            columns of zeros. A row with no counts gets `masses`.
        rate: I(X;Z) in nats, recomputed from `encoder`.
        gap: The feature gap of `encoder`, in the loss's units.
        beta: The price of a unit of gap, in nats.
        masses: P(z).
        posteriors: P(y | z), `[z, y]`; the prior for an unused feature.
        converged: Whether the iteration reached a fixed point, to within `tol`.
    """

    encoder: Array
    rate: float
    gap: float
    beta: float
    masses: Array
    posteriors: Array
    converged: bool
    x_labels: Labels
    y_labels: Labels


@dataclass(frozen=True, eq=False, repr=False)
class BottleneckCurve(Result):
    """The trade-off between rate and gap, in order of rising beta.

    Attributes:
        betas: The values of beta.
        rates: I(X;Z) at each, in nats.
        gaps: The feature gap at each.
        n_used: How many distinct features each map uses.
        maps: The `Bottleneck` at each beta.
        hard_gap: The gap of the best hard groups found, which large beta approaches.
        gap_unit: `"nats"` for log loss, otherwise `"loss units"`.
        converged: Whether every point converged.
    """

    betas: Array
    rates: Array
    gaps: Array
    n_used: Array
    maps: tuple[Bottleneck, ...]
    hard_gap: float
    gap_unit: str
    converged: bool


def bottleneck(
    joint: Any,
    n_features: int,
    beta: float,
    *,
    loss: Any = "log",
    tol: float = DEFAULT_TOL,
    max_iter: int = MAX_ITER,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Bottleneck:
    """The feature map that minimises I(X;Z) + beta * gap (Theorem 16).

    With log loss this is the information bottleneck of Tishby, Pereira and Bialek. Features are
    added for as long as one is found that gains. If `n_features` stops that, the problem is not
    convex: the result is then the best fixed point reached from several starts, among them the
    best hard groups.

    Args:
        n_features: The most features to use.
        beta: The price of a unit of gap, in nats; 0 or more.
        tol: The estimated L1 distance of P(z, y) from the fixed point at which to stop. Where a
            continuum of maps tie, it stops once 100 steps have gained under a tenth of this.
        max_iter: The most quasi-Newton steps from any one start.
        time_limit: Seconds after which the best map so far is returned, with a warning.

    >>> round(bottleneck([[0.45, 0.05], [0.05, 0.45]], 2, 1.6).rate, 6)
    0.089224
    """
    settings = Settings.read("auto", tol, time_limit, random_state, n_jobs, progress)
    beta = as_number(beta, "beta", 0)
    problem = _Problem(joint, n_features, loss, max_iter, settings)
    problem.deadline = settings.deadline.share(0.5)
    best, is_complete = grow(problem, beta, settings.generator())
    problem.deadline = settings.deadline
    if not is_complete:
        jobs = [(i, start, [beta]) for i, start in enumerate([*problem.starts(), best.state])]
        found = parallel_map(problem.anneal, jobs, settings, "starts", at_least=2)
        state = problem.best_of([path[0] for path in found], beta).state
        best = problem.settle(state, beta, problem.tol)
    result = problem.finish(best, beta)
    _warn_if_unsettled([result])
    return result


def bottleneck_curve(
    joint: Any,
    n_features: int,
    betas: Any = None,
    *,
    loss: Any = "log",
    n_points: int = 30,
    tol: float = DEFAULT_TOL,
    max_iter: int = MAX_ITER,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> BottleneckCurve:
    """The bottleneck's trade-off between I(X;Z) and the gap, by annealing in both directions.

    One sweep lowers beta from the best hard groups, and merges features. Another raises it from a
    single feature, and splits them. Each beta then starts from the best map of either sweep.
    Arguments not listed here are those of `bottleneck`.

    Args:
        betas: The values of beta, which are sorted. If None, `n_points` of them run from where the
            rate is about 0 to where the map is about hard.
        n_points: How many betas to choose.
        time_limit: Seconds after which each beta that is left takes the best of the maps so far,
            with a warning.

    >>> bottleneck_curve([[45, 5], [5, 45]], 2, [1, 1.6, 100]).rates.round(4).tolist()
    [0.0, 0.0892, 0.6931]
    """
    settings = Settings.read("auto", tol, time_limit, random_state, n_jobs, progress)
    n_points = as_count(n_points, "n_points", 2)
    grid = None if betas is None else np.sort(as_weights(betas, "betas", 1).values)
    n_maps = n_points if grid is None else len(grid)
    problem = _Problem(joint, n_features, loss, max_iter, settings, n_maps)
    hard = problem.hard
    problem.deadline = settings.deadline.share(0.3)
    grid = problem.choose_betas(n_points) if grid is None else grid
    problem.deadline = settings.deadline.share(0.7)
    sweeps = [(0, hard, grid[::-1].tolist()), (1, problem.prior[None], grid.tolist())]
    down, up = parallel_map(problem.anneal, sweeps, settings, "sweeps", at_least=2)
    maps = problem.finish_curve(grid.tolist(), down[::-1], up)
    _warn_if_unsettled(maps)
    return BottleneckCurve(
        betas=grid,
        rates=np.array([point.rate for point in maps]),
        gaps=np.array([point.gap for point in maps]),
        n_used=np.array([np.count_nonzero(point.masses) for point in maps]),
        maps=tuple(maps),
        hard_gap=problem.hard_gap,
        gap_unit="nats" if problem.loss.structure().entropy else "loss units",
        converged=all(point.converged for point in maps),
    )


def _warn_if_unsettled(maps: list[Bottleneck]) -> None:
    betas = [f"{point.beta:.6g}" for point in maps if not point.converged]
    if len(betas) > 4:
        betas = [betas[0], "...", f"{betas[-1]} ({len(betas)} values)"]
    if betas:
        warn(
            f"The bottleneck did not converge at beta = {', '.join(betas)}. The rate and gap are "
            "those of the map returned, but a better map may exist. "
            "Raise max_iter, time_limit or tol."
        )


class _Problem(Iteration):
    """Checked inputs, the best hard groups, and the way back from a state to a result."""

    def __init__(
        self, joint: Any, size: int, loss: Any, max_iter: int, settings: Settings, n_maps: int = 1
    ) -> None:
        self.n_features, self.settings = as_count(size, "n_features"), settings
        self.table = table = as_joint(joint)
        check_size(
            "The encoders", n_maps, max(table.values.shape), self.n_features, remedy=FEWER_FEATURES
        )
        bound = as_loss(loss, table.values.sum(axis=0), table.columns)
        rows, self.places = merge_equal_posteriors(table.values)
        k = min(self.n_features, len(rows))
        super().__init__(rows, bound, k, as_count(max_iter, "max_iter"), settings)

    @cached_property
    def hard(self) -> Array:
        """The state of the best hard groups."""
        run = best_groups(self.rows, MapSpec(self.k, self.loss), self.settings.share(0.3))
        if np.isinf(run.upper):
            raise InputError(
                f"With n_features={self.n_features}, some feature mixes labels for which loss "
                "forbids every action. Allow more features, or add an action that is finite for "
                "all labels."
            )
        self.hard_gap = run.upper
        return sum_by_group(self.rows, run.primal, run.primal.max() + 1)

    def starts(self) -> list[Array]:
        """One feature; the hard groups, sharp and smoothed; and features at random rows."""
        smoothed = self.hard + self.smoothing * np.outer(self.hard.sum(axis=1), self.prior)
        starts = [self.prior[None], self.hard, *([smoothed] if self.smoothing else [])]
        seeds = draw_rows(np.tile(self.mass, (RANDOM_STARTS, 1)), self.k, self.settings.generator())
        starts.extend(self.posteriors.T[seeds] + self.smoothing * self.prior)
        return [start / start.sum() for start in starts]

    def anneal(self, job: tuple[int, Array, list[float]], settings: Settings) -> list[Iterate]:
        """Carry a start along a path of betas. A job is its number, the start and the path."""
        index, state, betas = job
        rng, path = settings.generator(index, 1), [Iterate(state, np.inf, False)]
        for beta in betas:
            late = len(path) > 1 and self.deadline.passed
            path.append(path[-1] if late else self.explore(path[-1].state, beta, rng))
        return path[1:]

    def measure(self, encoder: Array) -> tuple[float, float]:
        """The rate and gap of an encoder `[z, x]` of the merged rows."""
        rate = MUTUAL.information(encoder * self.mass) if len(encoder) > 1 else 0.0
        return rate, gap_between(self.rows, self.mend(encoder @ self.rows), self.loss)

    def choose_betas(self, n_points: int) -> Array:
        """Widen a range from the beta at which the hard groups tie with a single feature."""
        hard_rate = MUTUAL.information(np.diag(self.hard.sum(axis=1)))
        saving = gap_between(self.hard, self.prior[None], self.loss)
        if not 1e-14 * self.scale < saving < np.inf:
            return np.geomspace(1, 1000, n_points)
        low = high = max(hard_rate, 1e-12) / max(saving, 1e-280)
        state, rng = self.hard, self.settings.generator()
        for _ in self.in_time(range(20)):
            low /= 1.3
            state = self.explore(state, low, rng).state
            if self.measure(self.encode(state, low)[0])[0] <= 1e-3 * hard_rate:
                break
        for _ in self.in_time(range(12)):
            high *= 2
            if self.measure(self.encode(self.hard, high)[0])[1] <= self.hard_gap + saving / 500:
                break
        return np.geomspace(low, max(high, 2 * low), n_points)

    def finish_curve(self, betas: list[float], *sweeps: list[Iterate]) -> list[Bottleneck]:
        """Each beta's map, the ends first and then ever more finely, while time lasts."""
        last, annealed = len(betas) - 1, not self.deadline.passed
        others = [found.state for sweep in sweeps for found in sweep if annealed]
        maps: dict[int, Bottleneck] = {}
        order = sorted(range(last + 1), key=lambda i: (0 < i < last, -(i & -i)))
        for i in track(order, "betas", self.settings.progress):
            beta = betas[i]
            if 0 < i < last and self.settings.deadline.passed:
                best = min(maps.values(), key=lambda point: point.rate + beta * point.gap)
                maps[i] = replace(best, beta=beta, converged=False)
                continue
            self.deadline = self.settings.deadline.share(0.25)
            states = [self.prior[None], self.hard, *(sweep[i].state for sweep in sweeps)]
            tried = chain(states, self.in_time(others))
            scored = [Iterate(state, self.encode(state, beta)[1], False) for state in tried]
            point = self.finish(self.settle(self.best_of(scored, beta).state, beta, self.tol), beta)
            maps[i] = replace(point, converged=point.converged and annealed)
        return [maps[i] for i in range(last + 1)]

    def finish(self, solution: Iterate, beta: float) -> Bottleneck:
        merged = self.encode(solution.state, beta)[0]
        rate, gap = self.measure(merged)
        padded = np.zeros((self.n_features, merged.shape[1]))
        padded[: len(merged)] = merged[np.argsort(-merged @ self.mass, kind="stable")]
        masses = padded @ self.mass
        return Bottleneck(
            encoder=np.vstack([padded.T, masses])[self.places],  # an empty row's place is -1
            rate=rate,
            gap=gap,
            beta=beta,
            masses=masses,
            posteriors=normalise_rows(padded @ self.rows, self.prior),
            converged=solution.converged and not self.deadline.passed,
            x_labels=self.table.rows,
            y_labels=self.table.columns,
        )
