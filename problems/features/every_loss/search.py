"""The search for the feature map of least deficiency.

A run's `primal` is the best map so far, as a `Candidate`. Budgets count work, not time, so the
result does not depend on `n_jobs` or the machine.
"""

from dataclasses import replace

import numpy as np

from ....core.arrays import (
    Array,
    merge_equal_posteriors,
    merge_rows,
    number_runs,
    one_hot,
)
from ....core.limits import FEWER_FEATURES, MAX_CELLS, check_size
from ....core.losses import BrierLoss, InformationLoss, LogLoss
from ....core.parallel import track
from ....core.settings import Deadline, Settings
from ....solvers.run import Run
from ....solvers.solving import able, as_backends, refine
from ...deficiency.measure import map_program
from ...deficiency.programs import EncoderProgram, as_dense
from ..one_loss.methods import best_groups
from ..spec import MapSpec
from .descent import Budget, Candidate, Level, best_distinct, descend_levels
from .hard_maps import PRECISION, Incumbent, move_cuts, move_rows, try_all_cuts, try_all_partitions
from .starts import k_means, subdivide
from .two_labels import best_two_label_map

_ROW_SOLVES, _CUT_SOLVES = Budget(2.5e6, 0, 400), Budget(5e6, 40, 800)
_ROUNDED_MAPS = 6
_COARSE_ROWS_PER_FEATURE = 8
_NEAR_SOFT = 1e-4  # moves stop when a hard map is relatively this near the best soft one
_CUT_PLACES = 1500  # how many places a start for ordered groups chooses among
_TWO_LABEL_SHARE, _CUT_START_SHARE = 0.5, 0.15
_MAX_ROUNDS, _LEAST_GAIN = 200, 1e-7  # of the alternating programs


def search_map(table: Array, spec: MapSpec, settings: Settings, start: Array | None = None) -> Run:
    """Search a table with no empty rows or columns."""
    run, k = Run(settings), spec.n_features
    merged, places = merge_equal_posteriors(table)
    if spec.ordered:
        places = number_runs(places)
    run.attain(np.inf, Candidate(np.arange(len(table)) * k // len(table)))
    if k == 1 or places.max() < k:
        run.attain(np.inf, Candidate(np.minimum(places, k - 1)))
    elif spec.method == "alternating":
        _alternate(table, k, spec.hard, run)
    elif len(table) * k > MAX_CELLS:
        _search_coarsely(table, spec, run)
    elif spec.ordered:
        if not try_all_cuts(table, k, run):
            _search_cuts(table, k, start, run)
    else:
        if start is not None:
            start = start if start.ndim == 2 else one_hot(start, k)
            found = Level(table).evaluate(PRECISION, Candidate(start), settings)
            run.attain(found.value, found)
        if not (try_all_partitions(merged, k, run, places) and spec.hard):
            _search_locally(Level(table, places), k, spec.hard, start, run)
        elif len(merged) < len(table):
            # Splitting rows with one posterior imitates a soft map, and can gain a little.
            try_all_partitions(table, k, run)
    return run


def _search_coarsely(table: Array, spec: MapSpec, run: Run) -> None:
    """When rows by features are too many to hold, search a copy with its rows merged."""
    n, size = len(table), _COARSE_ROWS_PER_FEATURE * spec.n_features
    check_size(
        "The search's table of rows by features",
        min(size, n),
        spec.n_features,
        remedy=FEWER_FEATURES,
    )
    places = np.arange(n) * size // n
    if not spec.ordered:
        places = subdivide(table, np.zeros(n, int), [size], run.deadline)[0]
    found = search_map(merge_rows(table, places), replace(spec, hard=True), run.settings).primal
    run.attain(np.inf, found.lifted(places))


def _alternate(table: Array, k: int, hard: bool, run: Run) -> None:
    """Section 7.3's two programs in turn, from k-means. The history has each round's best."""
    settings, encoder = run.settings, k_means(table, k, run.settings.generator())
    step = refine(map_program(table, encoder), settings)
    run.attain(step.upper, Candidate(encoder))
    # A back end that takes only the R-step leaves the F-step to the fastest that can.
    takes_both = any(
        able(as_backends(settings.solver), EncoderProgram(table, as_dense(step.primal)))
    )
    other = settings if takes_both else replace(settings, solver="auto")
    for _ in track(range(_MAX_ROUNDS), "Alternating", settings.progress):
        before = step.upper
        encoder = refine(EncoderProgram(table, as_dense(step.primal)), other).primal
        step = refine(map_program(table, encoder), settings)
        kept = one_hot(encoder.argmax(axis=1), k) if hard else encoder
        value = refine(map_program(table, kept), settings).upper if hard else step.upper
        if value >= run.upper:
            run.history.append(run.upper)
        run.attain(value, Candidate(kept))
        if before - step.upper < _LEAST_GAIN or run.deadline.passed:
            break


def _search_cuts(table: Array, k: int, start: Array | None, run: Run) -> None:
    """Move the cuts that are best for three losses."""
    (n, m), rng = table.shape, run.settings.generator()
    cells = np.unique(np.linspace(0, n, _CUT_PLACES, endpoint=False).astype(int))
    coarse, prior = np.add.reduceat(table, cells), table.sum(axis=0)
    starts = [] if start is None else [np.flatnonzero(np.diff(start)) + 1]
    for loss in (LogLoss(), BrierLoss(), InformationLoss("hellinger").bind(prior, None)):
        spec, effort = MapSpec(k, loss, ordered=True), run.settings.share(_CUT_START_SHARE)
        starts.append(cells[np.flatnonzero(np.diff(best_groups(coarse, spec, effort).primal)) + 1])
    for cuts in track(starts, "Moving the cuts", run.settings.progress):
        spare = rng.permutation(np.setdiff1d(np.arange(1, n), cuts))[: k - 1 - len(cuts)]
        incumbent = Incumbent(table, k, run)
        incumbent.budget = _CUT_SOLVES.allows(n, k + 2 * m)
        move_cuts(incumbent, np.sort(np.append(cuts, spare)), rng)


def _search_locally(whole: Level, k: int, hard: bool, start: Array | None, run: Run) -> None:
    """Find good soft maps, harden them, and move rows in the most promising first."""
    table, places, soft = whole.table, whole.groups, list[Candidate]()
    if table.shape[1] == 2:
        optimum = best_two_label_map(table, k, run.deadline.share(_TWO_LABEL_SHARE))[0]
        soft.append(whole.evaluate(PRECISION, Candidate(optimum), run.settings))
    if hard or not soft:
        soft += descend_levels(whole, k, start, run.settings)
    soft = best_distinct(soft, _ROUNDED_MAPS if hard else 1)
    if not hard:
        run.attain(soft[0].value, soft[0].lifted(places), PRECISION)
    rounded = []
    for candidate in soft:
        # Splitting a group never loses, so put every feature to use.
        rounded.append(incumbent := Incumbent(table, k, run, places))
        incumbent.start_from(subdivide(table, candidate.encoder.argmax(axis=1), [k], Deadline())[0])
        if run.deadline.passed or not hard:
            return
    solves: float = _ROW_SOLVES.allows(len(table), k + 2 * table.shape[1])
    for incumbent in sorted(rounded, key=lambda incumbent: incumbent.value):
        if solves < 2 or run.upper < soft[0].value * (1 + _NEAR_SOFT):
            return
        incumbent.budget = solves
        list(track(move_rows(incumbent), "Moving rows", run.settings.progress))
        solves = incumbent.budget
