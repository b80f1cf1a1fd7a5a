"""The working sets of the method on the joint: a decoder's strategies, and limits in bulk."""

import numpy as np

from ....core.arrays import Array
from ....core.limits import MAX_CELLS
from ...forms import DISTORTION, SourceCoding
from ...program import Pair, Points
from ...run import Run, WorkingSet
from ...side_pricing import side_prices
from .cell_method import CellMethod, suits_cells
from .joint_method import JointMethod

_MANY_STRATEGIES, _MANY_LIMITS = 300, 200
_LEAST_BATCH = 64
_MOST_SIDE_CELLS = 1_000_000  # for a solve on all the strategies


def solve_joint(form: SourceCoding, run: Run) -> Points:
    goal = form.goal
    if form.side is not None and form.costs.shape[1] > _MANY_STRATEGIES:
        yield from run.work_through(_Strategies(form))
    if not suits_cells(form) and np.count_nonzero(~goal.exact[goal.limited]) > _MANY_LIMITS:
        yield from run.work_through(_Limits(form))
    if _is_tractable(form) and (form.side is None or form.costs.matrix.size < _MOST_SIDE_CELLS):
        method = _method_for(form, run)
        yield from run.follow(method.gaps(), method.points)


def _is_tractable(form: SourceCoding) -> bool:
    return suits_cells(form) or len(form.goal.limited) ** 2 <= MAX_CELLS


def _method_for(form: SourceCoding, run: Run) -> JointMethod:
    return (CellMethod if suits_cells(form) else JointMethod)(form, run.tol, max(run.lower, 1.0))


class _Strategies(WorkingSet):
    """Each label's best action, and the best blind one, stay in it so that any goal can be met."""

    def __init__(self, form: SourceCoding) -> None:
        self.form, loss = form, -form.scores(np.zeros(len(form.prior)), np.ones(1))
        self.kept = np.union1d(loss.argmin(axis=1), (form.prior @ loss).argmin())

    def solve(self, aim: float, run: Run) -> bool:
        method = JointMethod(self.form.only(self.kept), run.tol)
        run.reach(method.gaps(), aim / 10)
        self.joint = np.zeros(self.form.costs.shape)
        self.joint[:, self.kept], dual = method.points()
        self.dual = dual._replace(shifts=self.joint)
        self.prices = side_prices(self.form, self.dual, aim / 10 / method.tau, run.deadline)
        self.gap = method.error + method.tau * max(float(self.prices.upper.max()), 0.0)
        return bool(np.isfinite(self.gap))

    def points(self) -> Pair:
        return self.joint, self.dual

    def extend(self) -> bool:
        lower, upper = self.prices
        merits = np.where(upper > 0, np.maximum(lower, 0.0), lower)
        merits[self.kept] = -np.inf
        best = np.argsort(-merits)[: max(_LEAST_BATCH, 2 * len(self.joint))]
        self.kept = np.union1d(self.kept, best)
        return bool(upper[best].max() > 0)


class _Limits(WorkingSet):
    """The equalities, the limits on the rate and the distortion, and those found to be passed."""

    def __init__(self, form: SourceCoding) -> None:
        self.form, self.kept = form, form.goal.exact.copy()
        self.kept[: DISTORTION + 1] = True

    def solve(self, aim: float, run: Run) -> bool:
        goal = self.form.goal
        limits = np.where(self.kept, goal.limits, np.inf)
        if not _is_tractable(part := self.form._replace(goal=goal._replace(limits=limits))):
            return False
        self.method = _method_for(part, run)
        run.reach(self.method.gaps(), aim)
        means = np.append(0.0, self.form.costs.means(self.method.joint))
        self.excess: Array = np.where(self.kept, -np.inf, means - goal.limits)
        self.gap = self.method.width + max(float(self.excess.max()), 0.0)
        return bool(np.isfinite(self.gap))

    def points(self) -> Pair:
        return self.method.points()

    def extend(self) -> bool:
        worst = np.argsort(-self.excess)[: max(_LEAST_BATCH, self.kept.sum())]
        self.kept[worst[self.excess[worst] > 0]] = True
        return bool(self.excess.max() > 0)
