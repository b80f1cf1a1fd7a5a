"""The information bottleneck for any loss (section 7.2): one beta, or the whole trade-off."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import Array, Labels, merge_equal_posteriors, normalise_rows, sum_by_group
from ..core.divergences import MUTUAL
from ..core.errors import InputError, warn
from ..core.inputs import as_joint, as_weights
from ..core.limits import check_size
from ..core.losses import CostMatrix, LogLoss, as_loss, finite_risks
from ..core.results import Result
from ..core.settings import (
    DEFAULT_TOL,
    Deadline,
    as_count,
    as_jobs,
    as_number,
    as_rng,
    as_tol,
    track,
)
from ..solvers.bottleneck import Iteration, Solution
from ..solvers.grouping import best_groups
from .risk import gap_between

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
        x_labels: The names of the joint's rows, if any.
        y_labels: The names of its columns, if any.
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

    With log loss this is the information bottleneck of Tishby, Pereira and Bialek. The problem is
    not convex: the result is the best fixed point reached from several starts, and is no worse
    than the best hard groups or than a single feature.

    Args:
        joint: Counts or probabilities `[x, y]`.
        n_features: The most features to use.
        beta: The price of a unit of gap, in nats; 0 or more.
        loss: A matrix `[y, action]`, a name or a loss object.
        tol: The estimated L1 distance of P(z, y) from the fixed point at which to stop.
        max_iter: The most extrapolated steps from any one start.
        time_limit: Seconds after which the best map so far is returned, with a warning.
        random_state: Seeds the starts.
        n_jobs: joblib workers for the starts. The result does not depend on it.
        progress: Whether to show a bar on standard error.

    >>> round(bottleneck([[0.45, 0.05], [0.05, 0.45]], 2, 1.6).rate, 6)
    0.089224
    """
    from joblib import Parallel, delayed

    beta = as_number(beta, "beta", 0)
    problem = _Problem(joint, n_features, loss, tol, max_iter, time_limit, random_state, n_jobs)
    iteration, starts = problem.iteration, problem.starts()
    seeds = problem.rng.integers(1 << 63, size=len(starts))
    running = Parallel(n_jobs=problem.n_jobs, return_as="generator")(
        delayed(iteration.explore)(start, beta, np.random.default_rng(seed))
        for start, seed in zip(starts, seeds, strict=True)
    )
    found = list(track(running, "starts", progress, len(starts)))
    result = problem.finish(iteration.best_of(found, beta).state, beta)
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

    Args:
        joint: Counts or probabilities `[x, y]`.
        n_features: The most features to use.
        betas: The values of beta, which are sorted. If None, `n_points` of them run from where the
            rate is about 0 to where the map is about hard.
        loss: A matrix `[y, action]`, a name or a loss object.
        n_points: How many betas to choose.
        tol: As in `bottleneck`.
        max_iter: As in `bottleneck`.
        time_limit: Seconds after which each beta that is left takes the best of the maps so far,
            with a warning.
        random_state: Seeds the hard groups and the splits.
        n_jobs: joblib workers for the two sweeps. The result does not depend on it.
        progress: Whether to show a bar on standard error.

    >>> bottleneck_curve([[45, 5], [5, 45]], 2, [1, 1.6, 100]).rates.round(4).tolist()
    [0.0, 0.0892, 0.6931]
    """
    from joblib import Parallel, delayed

    n_points = as_count(n_points, "n_points", 2)
    grid = None if betas is None else np.sort(as_weights(betas, "betas", 1).values)
    problem = _Problem(
        *(joint, n_features, loss, tol, max_iter, time_limit, random_state, n_jobs),
        n_maps=n_points if grid is None else len(grid),
    )
    iteration, deadline = problem.iteration, problem.deadline
    iteration.deadline = deadline.share(0.3)
    grid = problem.choose_betas(n_points) if grid is None else grid
    iteration.deadline = deadline.share(0.7)
    down, up = Parallel(n_jobs=problem.n_jobs)(
        delayed(_sweep)(iteration, start, path, problem.rng.integers(1 << 63), progress)
        for start, path in ((problem.hard, grid[::-1]), (iteration.prior[None], grid))
    )
    maps = _finish_curve(problem, grid.tolist(), down[::-1], up, progress)
    _warn_if_unsettled(maps)
    return BottleneckCurve(
        betas=grid,
        rates=np.array([point.rate for point in maps]),
        gaps=np.array([point.gap for point in maps]),
        n_used=np.array([np.count_nonzero(point.masses) for point in maps]),
        maps=tuple(maps),
        hard_gap=problem.hard_gap,
        gap_unit="nats" if isinstance(iteration.loss, LogLoss) else "loss units",
        converged=all(point.converged for point in maps),
    )


def _sweep(
    iteration: Iteration, state: Array, betas: Array, seed: int, progress: bool
) -> list[Array]:
    rng, states = np.random.default_rng(seed), []
    for beta in track(betas.tolist(), "annealing", progress):
        if not iteration.deadline.passed:
            state = iteration.explore(state, beta, rng).state
        states.append(state)
    return states


def _finish_curve(
    problem: "_Problem", betas: list[float], down: list[Array], up: list[Array], progress: bool
) -> list[Bottleneck]:
    """Each beta's map, the ends first and then ever more finely, while time lasts."""
    iteration, last = problem.iteration, len(betas) - 1
    annealed = not iteration.deadline.passed
    maps: dict[int, Bottleneck] = {}
    order = sorted(range(last + 1), key=lambda i: (0 < i < last, -(i & -i)))
    for i in track(order, "betas", progress):
        beta = betas[i]
        if 0 < i < last and problem.deadline.passed:
            best = min(maps.values(), key=lambda point: point.rate + beta * point.gap)
            maps[i] = replace(best, beta=beta, converged=False)
            continue
        iteration.deadline = problem.deadline.share(0.25)
        states = [iteration.prior[None], problem.hard, down[i], up[i]]
        scored: list[Solution] = []
        for state in states + (down + up if annealed else []):
            if len(scored) >= len(states) and iteration.deadline.passed:
                break
            scored.append(Solution(state, iteration.encode(state, beta)[1], False))
        point = problem.finish(iteration.best_of(scored, beta).state, beta)
        maps[i] = replace(point, converged=point.converged and annealed)
    return [maps[i] for i in range(last + 1)]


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


class _Problem:
    """Checked inputs, the best hard groups, and the way back from a state to a result."""

    def __init__(
        self,
        joint: Any,
        n_features: int,
        loss: Any,
        tol: float,
        max_iter: int,
        time_limit: float | None,
        random_state: Any,
        n_jobs: int | None,
        n_maps: int = 1,
    ) -> None:
        self.deadline = deadline = Deadline(time_limit)
        self.n_features = as_count(n_features, "n_features")
        self.rng, self.n_jobs = as_rng(random_state), as_jobs(n_jobs)
        self.table = table = as_joint(joint)
        check_size("The encoders", n_maps, max(table.values.shape), self.n_features)
        bound = as_loss(loss, table.values.sum(axis=0), table.columns)
        rows, self.places = merge_equal_posteriors(table.values)
        finite_risks(bound, rows)
        k = min(self.n_features, len(rows))
        self.iteration = Iteration(
            rows, bound, k, as_tol(tol), as_count(max_iter, "max_iter"), deadline
        )
        groups, history, _ = best_groups(
            rows, k, bound, rng=self.rng, deadline=deadline.share(0.3), n_jobs=self.n_jobs
        )
        self.hard, self.hard_gap = sum_by_group(rows, groups, int(groups.max()) + 1), history[-1]
        if np.isinf(self.hard_gap):
            raise InputError(
                f"With n_features={n_features}, some feature mixes labels for which loss forbids "
                "every action. Allow more features, or add an action that is finite for all labels."
            )

    def starts(self) -> list[Array]:
        """One feature; the hard groups, sharp and blurred; and features at random rows."""
        iteration = self.iteration
        starts = [iteration.prior[None], self.hard]
        blur = 0.0 if isinstance(iteration.loss, CostMatrix) else 0.1
        if blur:
            starts.append(self.hard + blur * np.outer(self.hard.sum(axis=1), iteration.prior))
        for _ in range(RANDOM_STARTS):
            keys = np.log(iteration.mass) + self.rng.gumbel(size=len(iteration.mass))
            forecasts = iteration.posteriors.T[np.argsort(-keys)[: iteration.n_features]]
            starts.append(forecasts + blur * iteration.prior)
        return [start / start.sum() for start in starts]

    def measure(self, encoder: Array) -> tuple[float, float]:
        """The rate and gap of an encoder `[z, x]` of the merged rows."""
        rows, loss = self.iteration.rows, self.iteration.loss
        rate = MUTUAL.information(encoder * self.iteration.mass) if len(encoder) > 1 else 0.0
        return rate, gap_between(rows, self.iteration.mend(encoder @ rows), loss)

    def choose_betas(self, n_points: int) -> Array:
        """Widen a range from the beta at which the hard groups tie with a single feature."""
        iteration = self.iteration
        hard_rate = MUTUAL.information(np.diag(self.hard.sum(axis=1)))
        saving = gap_between(self.hard, iteration.prior[None], iteration.loss)
        if not 1e-14 * iteration.scale < saving < np.inf:
            return np.geomspace(1, 1000, n_points)
        low = high = max(hard_rate, 1e-12) / max(saving, 1e-280)
        state = self.hard
        for _ in range(20):
            low /= 1.3
            if iteration.deadline.passed:
                break
            state = iteration.explore(state, low, self.rng).state
            if self.measure(iteration.encode(state, low)[0])[0] <= 1e-3 * hard_rate:
                break
        for _ in range(12):
            high *= 2
            if iteration.deadline.passed:
                break
            if (
                self.measure(iteration.encode(self.hard, high)[0])[1]
                <= self.hard_gap + saving / 500
            ):
                break
        return np.geomspace(low, high, n_points)

    def finish(self, state: Array, beta: float) -> Bottleneck:
        iteration = self.iteration
        solution = iteration.settle(state, beta, iteration.tol)
        merged = iteration.encode(solution.state, beta)[0]
        rate, gap = self.measure(merged)
        padded = np.zeros((self.n_features, merged.shape[1]))
        padded[: len(merged)] = merged[np.argsort(-merged @ iteration.mass, kind="stable")]
        masses = padded @ iteration.mass
        return Bottleneck(
            # An empty row's place is -1.
            encoder=np.vstack([padded.T, masses])[self.places],
            rate=rate,
            gap=gap,
            beta=beta,
            masses=masses,
            posteriors=normalise_rows(padded @ iteration.rows, iteration.prior),
            converged=solution.converged and not iteration.deadline.passed,
            x_labels=self.table.rows,
            y_labels=self.table.columns,
        )
