"""Hard groups of rows with the least gap for one loss: the choice of method."""

import numpy as np

from ....core.arrays import (
    EPS,
    Array,
    expect,
    groups_from_cuts,
    merge_equal_posteriors,
    normalise_rows,
    number_by_first_row,
    number_runs,
    sum_by_group,
)
from ....core.errors import InputError
from ....core.limits import FEWER_FEATURES, MAX_SOLVER_CELLS, check_size
from ....core.losses import Loss, finite_risks
from ....core.settings import DEFAULT_TOL, Deadline, Settings
from ....solvers.run import Run
from ..spec import MapSpec
from .actions import action_regrets, best_actions
from .line import as_line
from .runs import best_cuts
from .search import Search
from .share_search import ShareSearch
from .shares import Shares

EXHAUSTIVE_ROWS = 12
"""Up to this many distinct posteriors, every partition is considered."""

EXACT = "exact"

_RISK_ROUNDING = 64 * EPS


def best_groups(table: Array, spec: MapSpec, settings: Settings) -> Run:
    """The least gap of a joint with no empty rows. `primal` holds groups, numbered by first row.

    If a proof is asked for and the method is exact, the run has a lower bound too.
    """
    problem = _Grouping(table, spec, settings)
    if (groups := problem.exact_groups()) is not None:
        problem.keep(groups, exact=True)
    elif problem.constrained:
        problem.search_with_shares()
    else:
        problem.search()
    return problem.run


def local_search(rows: Array, k: int, loss: Loss, deadline: Deadline) -> Search:
    """The search for unconstrained groups that suits this loss."""
    search = Search
    if loss.structure().entropy:
        from .entropy_search import EntropySearch as search  # Numba is slow to load.

    return search(rows, k, loss, Shares(rows.sum(axis=1)), deadline)


def _merge_equal(table: Array, ordered: bool) -> tuple[Array, Array]:
    """The table with proportional rows added up, or only adjacent ones, and each row's place."""
    rows, places = merge_equal_posteriors(table)
    if ordered and len(rows) < len(table):
        places = number_runs(places)
        rows = sum_by_group(table, places, int(places[-1]) + 1)
    return rows, places


class _Grouping:
    """One problem. The methods see `rows`, in which the table's rows have their `places`."""

    def __init__(self, table: Array, spec: MapSpec, settings: Settings) -> None:
        self.table, self.spec, self.loss = table, spec, spec.loss._without_offsets()
        self.own = finite_risks(self.loss, table)
        self.settings = settings.share(1.0)  # to tell whether this work is cut short
        self.run, self.shares = Run(self.settings), Shares.of(table, spec.min_share)
        self.constrained = bool(spec.monotone or self.shares.least)
        self.rows, self.places = table, np.arange(len(table))
        if not self.constrained:
            # The risk is concave, so some best partition keeps proportional rows together.
            self.rows, self.places = _merge_equal(table, spec.ordered)
            self.shares = Shares(self.rows.sum(axis=1))
        self.k, self.line = self.shares.most_groups(spec.n_features), as_line(self.rows, self.loss)

    def exact_groups(self) -> Array | None:
        """The best groups, if the problem has the structure or the size for an exact method."""
        n, k, trend = len(self.rows), self.k, self.spec.monotone
        n_seen = int(self.rows.any(axis=0).sum())
        if trend and self.line is None and n_seen > 1:
            raise InputError(
                f"monotone needs two labels or a numeric target, as {n_seen} labels have no one "
                "rate to rise or fall. Merge the labels into two, or leave out monotone."
            )
        if k <= 1 or n_seen == 1:
            return np.zeros(n, dtype=int)
        if k == n and not self.constrained:
            return np.arange(n)
        # A method keeps up to four numbers for each row and group.
        check_size("The search's state", n, k, 4, limit=MAX_SOLVER_CELLS, remedy=FEWER_FEATURES)
        if trend and self.line is not None:
            from .monotone import monotone_groups  # SciPy is slow to load.

            return monotone_groups(self.line, k, self.shares, trend, self.settings)
        if self.spec.ordered or (self.line is not None and not self.constrained):
            return self.best_runs(self.settings)
        return self.best_partition() if n <= EXHAUSTIVE_ROWS else None

    def search(self) -> None:
        if self.loss._finite is not None:
            regrets = action_regrets(self.rows, self.loss._finite)
            groups, exact = best_actions(regrets, self.k, self.settings)
            self.keep(groups, exact=exact)
        else:
            search = local_search(self.rows, self.k, self.loss, self.run.deadline)
            found = search.solve(self.settings)
            self.run.history += map(self.gap, found.history[:-1])
            self.keep(found.primal, exact=False)

    def search_with_shares(self) -> None:
        """The best groups without the constraint may meet it. If not, they are a start."""
        relaxed = MapSpec(self.k, self.loss, prove=self.spec.prove)
        free = best_groups(self.rows, relaxed, self.settings.share(0.4))
        if self.shares.allow(free.primal):
            self.keep(free.primal, exact=free.dual == EXACT)
            return
        starts, rows, loss = [free.primal], self.rows, self.loss
        if self.line is not None:
            starts.append(self.best_runs(self.settings.share(0.5)))
            rows, loss = self.line.as_table()
        search = ShareSearch(rows, self.k, loss, self.shares, self.run.deadline)
        self.keep(search.solve(self.settings, starts).primal, exact=False)

    def gap(self, risk: float) -> float:
        return max(risk - float(self.own.sum()), 0.0)

    def keep(self, groups: Array, *, exact: bool) -> None:
        """Give the run these groups of `rows`."""
        if self.constrained:
            merged = sum_by_group(self.rows, groups, groups.max() + 1)
            groups = _merge_equal(merged, self.spec.ordered)[1][groups]
        groups = number_by_first_row(groups[self.places])
        merged = sum_by_group(self.table, groups, groups.max() + 1)
        self.run.attain(self.gap(float(self.loss.risk(merged).sum())), groups)
        if exact and self.spec.prove and not self.run.deadline.cut_short:
            self.run.prove(self.rounded_down(self.run.upper, merged), EXACT)

    def rounded_down(self, gap: float, merged: Array) -> float:
        """A gap less its rounding error, if that passes `tol`: it is a difference of risks."""
        if np.isinf(gap):
            return gap
        terms = expect(merged, np.abs(self.loss.costs(normalise_rows(merged))))
        error = _RISK_ROUNDING * float(terms.sum() + np.abs(self.own).sum())
        return gap if error <= min(self.settings.tol, DEFAULT_TOL) * gap else max(gap - error, 0.0)

    def best_runs(self, settings: Settings) -> Array:
        """The best runs of adjacent rows. On a line, the best groups are runs in order of mean."""
        rows, loss, order, monotone = self.rows, self.loss, np.arange(len(self.rows)), False
        if (line := self.line) is not None:
            order = order if self.spec.ordered else line.keys.argsort(kind="stable")
            rows, loss, keys = line.rows[order], line.loss, line.keys[order]
            monotone = bool((keys[1:] >= keys[:-1]).all() or (keys[1:] <= keys[:-1]).all())
        cuts = best_cuts(rows, self.k, loss, self.shares.take(order), settings, monotone=monotone)
        return np.asarray(groups_from_cuts(cuts, len(rows))[order.argsort()])

    def best_partition(self) -> Array | None:
        """Dynamic programming over subsets, as bits of an integer. None if time runs out."""
        rows, loss, shares, n = self.rows, self.loss, self.shares, len(self.rows)
        members, risks = (np.arange(1 << n)[:, None] >> np.arange(n)) & 1, np.zeros(1 << n)
        step = 1 + loss.batch_cells // rows.shape[1]
        for first in range(1, 1 << n, step):
            if first > 1 and self.run.deadline.passed:
                return None
            risks[first : first + step] = loss.risk(members[first : first + step] @ rows)
        risks[1:][members[1:] @ shares.masses < shares.least] = np.inf
        # Every pair of disjoint subsets in which `part` holds the highest row of the two.
        parts, rests = [], []
        part = rest = np.zeros(1, dtype=int)
        for bit in 1 << np.arange(n):
            parts.append(part | bit)
            rests.append(rest)
            part, rest = np.r_[part, part | bit, part], np.r_[rest, rest, rest | bit]
        part, rest = np.concatenate(parts), np.concatenate(rests)
        whole, best = part | rest, [risks]
        for _ in range(self.k - 2):
            best.append(best[-1].copy())
            np.minimum.at(best[-1], whole, risks[part] + best[-2][rest])
        groups, left = np.zeros(n, dtype=int), (1 << n) - 1
        for group in range(self.k - 1, 0, -1):
            if left:
                pairs = np.flatnonzero(whole == left)
                pair = pairs[np.argmin(risks[part[pairs]] + best[group - 1][rest[pairs]])]
                groups[members[part[pair]] == 1], left = group, rest[pair]
        return groups
