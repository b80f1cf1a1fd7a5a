"""The linear programs of section 7.3, and Le Cam's worst case.

`to_linear` states each as its dual, a maximisation over W[x, y] in [-1, 1], which HiGHS solves
faster and far more accurately than the primal. The witness loss is -W transposed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.arrays import (
    EPS,
    TINY,
    Array,
    above_the_kept,
    evenly_spaced,
    normalise_rows,
    safe_dual_value,
)
from ...core.inputs import is_sparse
from ...core.limits import MAX_CELLS, MAX_NONZEROS, check_size
from ...solvers.forms import Decoding, LinearProgram
from ...solvers.program import Master, Points, Program, Solution

_CELLS_PER_BLOCK = 1 << 17
_FEW_ACTIONS = 4
_MOST_LABELS_AT_ONCE, _FIRST_LABELS = 400, 32  # for the worst case


def dual_value(target: Array, source: Array, scores: Array) -> float:
    """<W, target> - sum over z of the largest <W_x, source_z>: at most the deficiency."""
    if not scores.any():
        return 0.0
    step, best = max(_CELLS_PER_BLOCK // len(source), 1), np.full(len(source), -np.inf)
    actions = _without_repeats(scores) if len(source) > _FEW_ACTIONS**2 else scores
    for first in range(0, len(actions), step):
        np.maximum(best, (actions[first : first + step] @ source.T).max(axis=0), out=best)
    # A product can cancel, so its rounding is in proportion to its terms and not to its value.
    reach = np.abs(actions).max(axis=0)
    rounding = EPS * np.count_nonzero(reach) * (source @ reach).sum()
    return safe_dual_value(scores * target, -best, -rounding)


def _or_nothing(bound: float, scores: Array) -> tuple[float, Array]:
    """Scores of zero prove 0, so no bracket need start below that."""
    return (0.0, np.zeros_like(scores)) if bound < 0 else (bound, scores)


def _without_repeats(scores: Array) -> Array:
    """The rows, with the first few distinct ones given once. Two labels need no more than that."""
    distinct, is_new = list[Array](), np.ones(len(scores), dtype=bool)
    while len(distinct) < _FEW_ACTIONS and is_new.any():
        distinct.append(scores[is_new.argmax()])
        is_new &= (scores != distinct[-1]).any(axis=1)
    return np.vstack([*distinct, scores[is_new]])


def _channel(weights: Any) -> Any:
    """The nearest thing to a channel, as sparse as the weights are."""
    if not is_sparse(weights):
        return normalise_rows(np.maximum(weights, 0.0))
    from scipy import sparse

    entries = weights.tocoo()
    values, (rows, columns) = np.maximum(entries.data, 0.0), entries.coords
    totals = np.bincount(rows, values, weights.shape[0])
    if len(empty := np.flatnonzero(totals == 0)):
        kept, totals[empty] = values > 0, 1.0
        rows, columns = np.append(rows[kept], empty), np.append(columns[kept], 0 * empty)
        values = np.append(values[kept], totals[empty])
    values /= totals.take(rows)
    return sparse.coo_array((values, (rows, columns)), weights.shape)


def as_dense(decoder: Any) -> Array:
    check_size("The decoder", *decoder.shape)
    return np.asarray(decoder.toarray() if is_sparse(decoder) else decoder)


def _envelope_blocks(source: Array, n: int) -> list[Any]:
    """The rows <W_x, source_z> - u_z, ordered by z and then x, as blocks over W and u."""
    from scipy import sparse

    k, m = source.shape
    check_size("The linear program", k, n, m + 1, limit=MAX_NONZEROS)
    columns = np.tile(np.arange(n * m), k)
    starts = np.arange(k * n + 1) * m
    over_w = sparse.csr_array((np.tile(source, n).ravel(), columns, starts), (k * n, n * m))
    return [over_w, sparse.kron(sparse.eye_array(k), -np.ones((n, 1)))]


def _maximise(
    cost: Sequence[Array], blocks: Sequence[Sequence[Any]], n_scores: int, equal_to: Array
) -> LinearProgram:
    """The first variables lie in [-1, 1]. The last rows equal `equal_to`; the rest are <= 0."""
    from scipy import sparse

    matrix = sparse.block_array(blocks, format="csc")
    matrix.eliminate_zeros()
    rows = matrix.shape[0] - len(equal_to)
    box = np.where(np.arange(matrix.shape[1]) < n_scores, 1.0, np.inf)
    objective = np.concatenate([part.ravel() for part in cost])
    low, high = np.append(np.full(rows, -np.inf), equal_to), np.append(np.zeros(rows), equal_to)
    return LinearProgram(objective, matrix, low, high, -box, box, maximise=True)


@dataclass(frozen=True, eq=False, repr=False)
class DecoderProgram(Program):
    """Minimise |target - R' source|_1 over channels R[z, x]. The dual point is W[x, y].

    R may be a SciPy sparse array. `guess` is one that is optimal if the deficiency is 0, and
    `known` holds points from earlier work, to fall back on if a solve stops early.
    """

    target: Array
    source: Array
    guess: Any = None
    known: tuple[Any, Array] | None = None
    is_linear = True

    def __repr__(self) -> str:
        return "a weighted deficiency program"

    def _errors(self, decoder: Array) -> Array:
        errors: Array = decoder.T @ self.source
        errors -= self.target
        return np.abs(errors, out=errors)

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        decoder = _channel(primal)
        return min(float(self._errors(decoder).sum()), 2.0), decoder

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        scores = np.clip(dual, -1.0, 1.0)
        return _or_nothing(dual_value(self.target, self.source, scores), scores)

    def _trivial(self) -> Points:
        yield self.known or (None, None)
        shape = len(self.source), len(self.target)
        if self.guess is None and shape[0] * shape[1] <= MAX_CELLS:
            yield np.broadcast_to(self.target.sum(axis=1), shape), None
        elif self.guess is None:
            from scipy import sparse

            yield sparse.csr_array(shape), None
        yield self.guess, np.zeros_like(self.target)

    def _guesses(self) -> Points:
        yield self.guess, np.zeros_like(self.target)

    def _export(self, solution: Solution) -> Solution:
        return replace(solution, primal=as_dense(solution.primal))

    def _size(self) -> int:
        return self.target.size * len(self.source)

    def _structured(self) -> Decoding | None:
        return Decoding(self.target, self.source)

    def to_linear(self) -> LinearProgram:
        blocks = _envelope_blocks(normalise_rows(self.source), len(self.target))
        cost = [self.target, -self.source.sum(axis=1)]
        return _maximise(cost, [blocks], self.target.size, np.empty(0))

    def from_linear(self, values: Array, multipliers: Array) -> tuple[Array, Array]:
        k, n = len(self.source), len(self.target)
        scores = values[: self.target.size].reshape(self.target.shape)
        return multipliers[: k * n].reshape(k, n), scores


@dataclass(frozen=True, eq=False, repr=False)
class WorstCaseProgram(DecoderProgram):
    """Minimise the largest L1 error of any label. Each column of both tables sums to 1.

    The dual point is prior[y] W[x, y], for the least favourable prior. Beyond `most_labels`, it
    is stated only for a working set of labels.
    """

    most_labels: float = _MOST_LABELS_AT_ONCE

    def __repr__(self) -> str:
        return "a worst-case deficiency program"

    @property
    def is_linear(self) -> bool:  # type: ignore[override]
        return bool(self.target.shape[1] <= self.most_labels)

    def _structured(self) -> Decoding | None:
        m = self.target.shape[1]
        return Decoding(self.target / m, self.source / m, worst=True) if self.is_linear else None

    def _size(self) -> int:
        n, m = self.target.shape
        return int(n * min(m, self.most_labels) * len(self.source))

    def _master(self) -> Master | None:
        return None if self.is_linear else _WorstLabels(self)

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        decoder = _channel(primal)
        return min(float(self._errors(decoder).sum(axis=0).max()), 2.0), decoder

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        # Shifting a label's scores changes nothing, and centring them needs least prior mass.
        scores = dual - (dual.max(axis=0) + dual.min(axis=0)) / 2
        scores /= max(np.abs(scores).max(axis=0).sum(), TINY)
        return _or_nothing(dual_value(self.target, self.source, scores), scores)

    def to_linear(self) -> LinearProgram:
        from scipy import sparse

        n, m = self.target.shape
        over_w, over_u = _envelope_blocks(normalise_rows(self.source), n)
        cells = sparse.eye_array(n * m)
        prior = sparse.kron(-np.ones((n, 1)), sparse.eye_array(m))
        blocks = [
            [over_w, over_u, None],
            [cells, None, prior],
            [-cells, None, prior],
            [None, None, sparse.csr_array(np.ones((1, m)))],
        ]
        cost = [self.target, -self.source.sum(axis=1), np.zeros(m)]
        return _maximise(cost, blocks, n * m, np.ones(1))


class _WorstLabels(Master):
    """Solve for a few labels, and add some of those whose error is then higher."""

    accuracy = 0.25

    def __init__(self, whole: WorstCaseProgram) -> None:
        self.whole = whole
        self.kept = evenly_spaced(np.arange(whole.target.shape[1]), _FIRST_LABELS)

    def restricted(self) -> Program:
        target, source = (t.take(self.kept, axis=1) for t in (self.whole.target, self.whole.source))
        return WorstCaseProgram(target, source, most_labels=np.inf)

    def lift(self, restricted: Program, solution: Solution, tol: float) -> tuple[Array, Array]:
        self.decoder, scores = solution.primal, np.zeros(self.whole.target.shape)
        scores[:, self.kept] = solution.dual
        return self.decoder, scores

    def extend(self) -> bool:
        errors = self.whole._errors(self.decoder).sum(axis=0)
        higher = above_the_kept(errors, self.kept, max(len(self.kept) // 2, _FIRST_LABELS))
        self.kept = np.union1d(self.kept, higher)
        return bool(len(higher))


@dataclass(frozen=True, eq=False, repr=False)
class EncoderProgram(Program):
    """Minimise |joint - R' F' joint|_1 over channels F[x, z]. The dual point is W[x, y]."""

    joint: Array
    decoder: Array
    is_linear = True

    def __repr__(self) -> str:
        return "an encoder program"

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        encoder = _channel(primal)
        return float(np.abs(self.joint - self.decoder.T @ (encoder.T @ self.joint)).sum()), encoder

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        scores = np.clip(dual, -1.0, 1.0)
        best = (self.joint @ (self.decoder @ scores).T).max(axis=1)
        return _or_nothing(safe_dual_value(scores * self.joint, -best), scores)

    def _trivial(self) -> Points:
        yield self.decoder.T, np.zeros_like(self.joint)

    def _size(self) -> int:
        return self.joint.size * len(self.decoder)

    def to_linear(self) -> LinearProgram:
        """With G = R W as a variable, the dual of making F' joint one: O(nmk) nonzeros."""
        from scipy import sparse

        k, m = len(self.decoder), self.joint.shape[1]
        over_g, over_v = _envelope_blocks(normalise_rows(self.joint), k)
        lift = sparse.kron(sparse.csr_array(self.decoder), sparse.eye_array(m))
        blocks = [[None, over_g, over_v], [lift, -sparse.eye_array(k * m), None]]
        cost = [self.joint, np.zeros(k * m), -self.joint.sum(axis=1)]
        return _maximise(cost, blocks, self.joint.size, np.zeros(k * m))

    def from_linear(self, values: Array, multipliers: Array) -> tuple[Array, Array]:
        k, n = self.decoder.shape
        scores = values[: self.joint.size].reshape(self.joint.shape)
        return multipliers[: n * k].reshape(n, k), scores
