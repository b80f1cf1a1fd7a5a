"""The native solve of a deficiency: the choice of method, and when to certify its points."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ...core.arrays import Array, merge_equal_posteriors
from ...core.inputs import is_sparse
from ...core.limits import MAX_CELLS, check_size
from ...core.parallel import count_workers, track
from ..forms import Decoding
from ..program import Pair, Points
from ..run import Run
from . import garbling
from .decoding_method import DecodingMethod, MapBlocks
from .stretching import REACH, Stretched, spread

_MOST_DENSE_WORK = 40_000  # for each row; beyond it, working sets are faster
_FEWEST_THREADED_CELLS = 100_000
_NARROW = REACH / 4  # the spread of posteriors below which they are stretched
_NEARLY_ZERO = 1e-6


def method_for(
    target: Array, k: int, map_blocks: MapBlocks = map, *, worst: bool = False, sparse: bool = False
) -> DecodingMethod:
    """The faster method for sources with k features. `sparse` insists on a sparse decoder."""
    m = target.shape[1]
    if worst or sparse or k * k * (min(k, m) + 2) > _MOST_DENSE_WORK:
        from .working_sets import WorkingSets

        return WorkingSets(target, map_blocks, worst)
    from .all_features import AllFeatures

    return AllFeatures(target, map_blocks)


def solve_decoding(form: Decoding, run: Run) -> Points:
    if run.start is not None:  # an interior-point method cannot go on from it, but it may suffice
        yield run.start.primal, run.start.dual
    # The source's spread is far quicker to find, and nearly always settles it.
    if spread(form.source) < _NARROW and 0 < spread(form.source, form.target) < _NARROW:
        stretched = Stretched(form)
        yield from map(stretched.carry_back, _interior_points(stretched.form, run))
    yield from _interior_points(form, run)
    if run.lower < run.tol and run.upper < _NEARLY_ZERO and garbling.is_tractable(form):
        decoder = run.primal.toarray() if is_sparse(run.primal) else run.primal
        yield from ((nearer, None) for nearer in garbling.nearer_garblings(form, decoder))


def _interior_points(form: Decoding, run: Run) -> Points:
    # Proportional rows carry the same evidence, so merging them changes neither experiment.
    labels = form.source.sum(axis=0) > 0
    target, rows = merge_equal_posteriors(
        form.target if labels.all() else form.target.compress(labels, axis=1)
    )
    source, features = merge_equal_posteriors(form.source.compress(labels, axis=1))
    workers = count_workers(run.settings) if target.size > _FEWEST_THREADED_CELLS else 1
    # A step waits for its threads many times a second, which is too often for joblib's polling.
    with ThreadPoolExecutor(workers) as pool:
        map_blocks: MapBlocks = pool.map if workers > 1 else map
        huge = len(rows) * len(features) > MAX_CELLS
        method = method_for(target, len(source), map_blocks, worst=form.worst, sparse=huge)

        def points() -> Pair:
            return expand(method.flows(), method.scores(), form.target, features, rows, labels)

        for lenient in (True, False):
            gaps = method.iterate(source, run.deadline, lenient=lenient)
            shown = track(gaps, "Solving for the deficiency", run.settings.progress)
            yield from run.follow(shown, points)


def expand(
    flows: Any, scores: Array, target: Array, features: Array, rows: Array, labels: Array
) -> tuple[Any, Array]:
    """A method's points as points for the whole `target`, of which it saw the marked `labels`.

    `features` and `rows` give the place of each in the tables that the method solved.
    """
    if not np.array_equal(rows, np.arange(len(scores))):
        flows, scores = flows[:, rows], scores[rows]
    if not np.array_equal(features, np.arange(flows.shape[0])):
        if is_sparse(flows):
            check_size("The decoder", np.diff(flows.indptr)[features].sum())
        flows = flows[features]
    if not labels.all():
        scores, seen = np.zeros(target.shape), scores
        scores[:, labels] = seen
    return flows * (target @ np.ones(len(labels))), scores
