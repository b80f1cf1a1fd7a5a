"""Local search for hard groups under a proper loss, using only its risk and its costs.

Three kinds of step, from cheap to dear: send every row to the group whose forecast suits it best;
move rows by their exact effect on the risk, which frees heavy rows and those held by a zero in a
forecast; and dissolve one group to found another. Large tables are searched in a coarse form first.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arrays import EPS, Array, sum_by_group
from ..core.losses import TINIEST, Loss, ProperLoss
from ..core.settings import Deadline, track

TEAM = 8
"""Partitions that one restart improves side by side, to share the cost of each NumPy call."""

ROUNDS = 4
"""How often each of them dissolves a group and founds another."""

FINALISTS = 3
"""How many of them go on from the coarse table to the full one."""

_COARSE_ROWS = 128
_BATCH_CELLS = 200_000

Outcome = tuple[Array, list[float], bool]


def run_restarts(
    search: Callable[..., Outcome],
    arguments: tuple[Any, ...],
    count: int,
    rng: np.random.Generator,
    deadline: Deadline,
    n_jobs: int | None,
    progress: bool,
) -> Outcome:
    """The best of `count` searches, each with its own seed so that `n_jobs` changes nothing."""
    from joblib import Parallel, delayed

    seeds = rng.integers(1 << 63, size=count)
    calls = (
        delayed(search)(*arguments, np.random.default_rng(seed), deadline)
        for index, seed in enumerate(seeds)
        if index == 0 or not deadline.passed
    )
    running = Parallel(n_jobs=n_jobs, return_as="generator")(calls)
    outcomes: list[Outcome] = list(track(running, "restarts", progress, count))
    best, history, _ = min(outcomes, key=lambda outcome: outcome[1][-1])
    return best, history, len(outcomes) == count and all(outcome[2] for outcome in outcomes)


def search_groups(
    rows: Array,
    n_groups: int,
    loss: Loss,
    rng: np.random.Generator,
    deadline: Deadline,
    n_jobs: int | None,
    progress: bool,
) -> Outcome:
    """The best groups found, the Bayes risk after each improvement, and whether time sufficed."""
    # Restarts are cheap on small tables, and most needed where a coarse row stands for many.
    per_cell = len(rows) / _COARSE_ROWS
    count = 4 if per_cell <= 4 else 2 if per_cell <= 16 else 3
    return run_restarts(_restart, (rows, n_groups, loss), count, rng, deadline, n_jobs, progress)


def _restart(
    rows: Array, n_groups: int, loss: Loss, rng: np.random.Generator, deadline: Deadline
) -> Outcome:
    fine = coarse = _Search(rows, n_groups, loss, rng, deadline)
    n_cells = max(_COARSE_ROWS, 8 * n_groups)
    cells = np.arange(len(rows))
    if len(rows) > 2 * n_cells:
        cells = np.unique(fine.seed(1, n_cells, 6)[0], return_inverse=True)[1]
        merged = sum_by_group(rows, cells, int(cells.max()) + 1)
        coarse = _Search(merged, min(n_groups, len(merged)), loss, rng, deadline)
    size = int(
        np.clip(10 * _BATCH_CELLS // (len(coarse.rows) * max(n_groups, len(rows.T))), 1, TEAM)
    )
    team, risks = coarse.descend(coarse.seed(size, coarse.k, 32))
    history = [float(risks.min())]
    for _ in range(ROUNDS if coarse.k > 1 else 0):
        if deadline.passed:
            break
        parents = np.argsort(risks, kind="stable")[np.arange(size) // 3 % len(team)]
        trials, trial_risks = coarse.descend(coarse.kick(team[parents]))
        team, risks = np.r_[team, trials], np.r_[risks, trial_risks]
        risks, distinct = np.unique(risks, return_index=True)
        team = team[distinct]
        if risks[0] < history[-1] - coarse.slack:
            history.append(float(risks[0]))
    if fine is not coarse:
        # The coarse table can rank two basins wrongly, so the best few unlike ones are compared.
        team, risks = fine.descend(_unlike(team, risks, coarse.mass)[:, cells], 1e-4)
    team, risks = fine.descend(team[None, risks.argmin()], 1e-5, thorough=True)
    return team[0], [*history, min(float(risks[0]), history[-1])], not deadline.passed


def _unlike(team: Array, risks: Array, mass: Array) -> Array:
    """The best few members, leaving out those that nearly repeat a better one."""
    k = int(team.max()) + 1
    kept: list[Array] = []
    for groups in team[np.argsort(risks, kind="stable")]:
        overlaps = (np.bincount(groups * k + other, mass, k * k).reshape(k, k) for other in kept)
        if len(kept) < FINALISTS and all(table.max(axis=1).sum() < 0.85 for table in overlaps):
            kept.append(groups)
    return np.array(kept)


class _Search:
    """The steps of the search on one table. A team is an array of groups, `[member, x]`."""

    def __init__(
        self, rows: Array, k: int, loss: Loss, rng: np.random.Generator, deadline: Deadline
    ) -> None:
        self.rows, self.k, self.loss, self.rng, self.deadline = rows, k, loss, rng, deadline
        self.columns = np.ascontiguousarray(rows.T)
        self.mass, self.prior = self.columns.sum(axis=0), self.columns.sum(axis=1)
        self.floor = self.columns.min(axis=1)
        self.own = loss.risk(rows)
        self.slack = 64 * EPS * float(np.abs(self.own).sum() + abs(loss.risk(self.prior[None])[0]))
        self.batch = _BATCH_CELLS // (10 if isinstance(loss, ProperLoss) else 1)

    def measure(self, team: Array) -> tuple[Array, Array]:
        """Each group's row of the joint, `[member, group, y]`, and its risk."""
        if self.k <= 4 * len(self.columns) and self.k * team.size <= 10 * _BATCH_CELLS:
            sums = (team[:, None] == np.arange(self.k)[:, None]).astype(float) @ self.rows
        else:
            sums = np.stack([sum_by_group(self.columns.T, groups, self.k) for groups in team])
        return sums, self.loss.risk(sums)

    def costs(self, sums: Array, blur: float) -> Array:
        """The costs of each group's forecast, blurred towards the prior to keep them finite."""
        blurred = sums + (blur * sums.sum(axis=-1, keepdims=True) + 1e-300) * self.prior
        posteriors = blurred / blurred.sum(axis=-1, keepdims=True)
        return np.minimum(self.loss.costs(posteriors), 1e300)

    def nearest(self, costs: Array) -> tuple[Array, Array]:
        """Each row's best forecast among `[member, forecast, y]`, and its regret there."""
        best = np.empty((len(costs), len(self.rows)), dtype=int)
        least = np.empty(best.shape)
        step = 1 + _BATCH_CELLS // costs[..., 0].size
        places = np.arange(costs.shape[1], dtype=np.min_scalar_type(costs.shape[1]))[:, None]
        for first in range(0, len(self.rows), step):
            part = slice(first, first + step)
            table = costs @ self.columns[:, part]
            least[:, part] = table.min(axis=1)
            # Several times quicker than argmin along a short axis.
            best[:, part] = ((table == least[:, None, part]) * places).max(axis=1)
        return best, least - self.own

    def draw(self, regrets: Array, count: int) -> Array:
        """The costs of the forecasts of distinct rows, drawn in proportion to their regrets."""
        keys = np.log(np.maximum(regrets, TINIEST)) + self.rng.gumbel(size=regrets.shape)
        return self.costs(self.rows[np.argpartition(-keys, count - 1)[:, :count]], 0.01)

    def seed(self, size: int, n_groups: int, rounds: int) -> Array:
        """Groups around rows that earlier seeds serve badly, as in k-means++."""
        team, regrets = self.nearest(self.draw(np.tile(self.mass, (size, 1)), 1))
        for fresh in np.array_split(np.arange(1, n_groups), rounds):
            if not len(fresh):
                break
            choices, offers = self.nearest(self.draw(regrets, len(fresh)))
            team = np.where(offers < regrets, fresh[choices], team)
            regrets = np.minimum(offers, regrets)
            if self.deadline.passed:
                break
        return team

    def kick(self, team: Array) -> Array:
        """Dissolve a group, most likely one that is little missed, and found one elsewhere."""
        costs = self.costs(self.measure(team)[0], 0.01)
        table = np.sort(self.rows @ costs.transpose(0, 2, 1), axis=2)
        margins = table[..., 1] - table[..., 0]
        missed = np.array([np.bincount(*pair, self.k) for pair in zip(team, margins, strict=True)])
        dissolved = np.argmin(missed * self.rng.random(missed.shape), axis=1)
        costs[np.arange(len(team)), dissolved] = self.draw(table[..., 0] - self.own, 1)[:, 0]
        return self.nearest(costs)[0]

    def descend(
        self, team: Array, tol: float = 2e-3, thorough: bool = False
    ) -> tuple[Array, Array]:
        """Improve a team until steps gain under `tol` of the gap or, if thorough, nothing."""
        team = team.copy()
        sums, risks = self.measure(team)
        gap = max(float(risks.sum(axis=1).min() - self.own.sum()), 0.0)
        little = self.slack + tol * gap
        while not self.deadline.passed:
            trials = self.nearest(self.costs(sums, 1e-9))[0]
            if self.accept(np.arange(len(team)), trials, team, sums, risks).max() > little:
                continue
            if self.move(team, sums, risks, thorough) <= (0 if thorough else little):
                break
        return team, risks.sum(axis=1)

    def accept(
        self, members: Array, trials: Array, team: Array, sums: Array, risks: Array
    ) -> Array:
        """Adopt, in place, the trials that lower their members' risks. Returns the gains."""
        trial_sums, trial_risks = self.measure(trials)
        gains: Array = (risks[members] - trial_risks).sum(axis=1)
        won = gains > self.slack / 2
        winners = members[won]
        team[winners], sums[winners], risks[winners] = (
            trials[won],
            trial_sums[won],
            trial_risks[won],
        )
        return gains * won

    def move(self, team: Array, sums: Array, risks: Array, thorough: bool) -> float:
        """Move rows by their exact effect. If thorough, go on with those that nearly moved."""
        watched, total = np.arange(len(self.rows)), 0.0
        while not self.deadline.passed:
            targets, gains = self.offers(watched, team, sums, risks, thorough)
            ranks = np.argsort(np.argsort(-gains, axis=1), axis=1)
            counts, gain = (gains > self.slack).sum(axis=1), 0.0
            wanted = int(counts.max())
            # Moves that help one by one may clash, but the best one alone is sure to help.
            while len(members := np.flatnonzero(counts)):
                trials = team[members]
                moving = ranks[members] < counts[members, None]
                trials[:, watched] = np.where(moving, targets[members], trials[:, watched])
                won = self.accept(members, trials, team, sums, risks)
                counts[members] = np.where(won > 0, 0, counts[members] // 2)
                gain = max(gain, float(won.max()))
            total += gain
            if not (gain and thorough):
                break
            if len(watched) == len(self.rows):
                with np.errstate(over="ignore"):
                    closeness = gains.max(axis=0) / self.mass
                watched = np.argsort(-closeness)[: max(32, 2 * wanted, len(watched) // 12)]
        return total

    def offers(
        self, watched: Array, team: Array, sums: Array, risks: Array, thorough: bool
    ) -> tuple[Array, Array]:
        """The best other group for each watched row, and the fall in risk if it alone moved."""
        targets = team[:, watched]
        gains = np.zeros(targets.shape)
        costs = self.costs(sums, 0.01).transpose(0, 2, 1)
        members = np.arange(len(team))[:, None]
        step = 1 + self.batch // sums.size
        for first in range(0, len(watched), step):
            part = slice(first, first + step)
            rows, homes = self.rows[watched[part]], team[:, watched[part]]
            joining = rows @ costs
            if thorough:
                # A row much lighter than every group hardly shifts a forecast by joining it.
                heavy = np.flatnonzero(self.mass[watched[part]] > sums.sum(axis=2).min() / 100)
                joined = self.loss.risk(sums[:, None] + rows[heavy, None])
                joining[:, heavy] = joined - risks[:, None]
            joining[members, np.arange(len(rows)), homes] = np.inf
            target = targets[:, part] = joining.argmin(axis=2)
            # Rounding must not put a zero in a label that has none: some risks are infinite there.
            left = np.maximum(sums[members, homes] - rows, self.floor)
            after = self.loss.risk(left) + self.loss.risk(sums[members, target] + rows)
            gains[:, part] = risks[members, homes] + risks[members, target] - after
            if self.deadline.passed:
                break
        return targets, gains
