"""The search for the feature map of least deficiency.

A run's `primal` is the best map so far, as a `Found`. Budgets count work, not time, so the result
does not depend on `n_jobs` or the machine.
"""

from dataclasses import replace
from itertools import chain

import numpy as np

from ....core.arrays import (
    Array,
    groups_from_cuts,
    merge_equal_posteriors,
    merge_rows,
    number_runs,
    one_hot,
)
from ....core.limits import MAX_CELLS, check_size
from ....core.losses import BrierLoss, InformationLoss, LogLoss
from ....core.parallel import track
from ....core.settings import Deadline, Settings
from ....solvers.run import Run
from ....solvers.solving import able, as_backends, refine
from ...deficiency.measure import map_program
from ...deficiency.programs import EncoderProgram, as_dense
from ..one_loss.methods import best_groups
from ..results import Found
from .descent import Budget, Candidate, Level, best_distinct, descend_levels
from .hard_maps import PRECISION, Tournament, all_cuts, best_partition, move_cuts, move_rows
from .starts import k_means, subdivide
from .two_labels import best_two_label_map

_ROW_SOLVES, _CUT_SOLVES = Budget(2.5e6, 0, 400), Budget(5e6, 40, 800)
_ROUNDED_MAPS = 6
_COARSE_ROWS_PER_FEATURE = 8
_NEAR_SOFT = 1e-4  # moves stop when a hard map is relatively this near the best soft one
_CUT_PLACES = 1500  # how many places a start for ordered groups chooses among
_TWO_LABEL_SHARE, _CUT_START_SHARE = 0.5, 0.15
_MAX_ROUNDS, _LEAST_GAIN = 200, 1e-7  # of the alternating programs


def search_map(
    table: Array, k: int, settings: Settings, method: str, hard: bool, start: Array | None
) -> Run:
    """Search a table with no empty rows or columns. `method` can also be `"ordered"`."""
    run = Run(settings)
    merged, places = merge_equal_posteriors(table)
    if method == "ordered":
        places = number_runs(places)
    run.attain(np.inf, Found(np.arange(len(table)) * k // len(table)))
    if k == 1 or places.max() < k:
        run.attain(np.inf, Found(np.minimum(places, k - 1)))
    elif method == "alternating":
        _alternate(table, k, hard, run)
    elif len(table) * k > MAX_CELLS:
        _search_coarsely(table, k, method, run)
    elif method == "ordered":
        _search_cuts(table, k, start, run)
    else:
        if start is not None:
            start = start if start.ndim == 2 else one_hot(start, k)
            value, _, points = Level(table).judge(PRECISION, Candidate(np.inf, start), settings)
            run.attain(value, Found(start, points))
        if not (_enumerate(merged, places, k, run) and hard):
            _search_locally(Level(table, places), k, hard, start, run)
        elif len(merged) < len(table):
            # Splitting rows with one posterior imitates a soft map, and can gain a little.
            _enumerate(table, np.arange(len(table)), k, run)
    return run


def _search_coarsely(table: Array, k: int, method: str, run: Run) -> None:
    """When rows by features are too many to hold, search a copy with its rows merged."""
    n, size = len(table), _COARSE_ROWS_PER_FEATURE * k
    check_size("The search's table of rows by features", min(size, n), k)
    places = np.arange(n) * size // n
    if method != "ordered":
        places = subdivide(table, np.zeros(n, int), [size], run.deadline)[0]
    found = search_map(merge_rows(table, places), k, run.settings, method, True, None).primal
    inner = places if found.places is None else found.places[places]
    run.attain(np.inf, Found(found.encoder[places], found.points, inner))


def _alternate(table: Array, k: int, hard: bool, run: Run) -> None:
    """Section 7.3's two programs in turn, from k-means. The history has each round's best."""
    settings, encoder = run.settings, k_means(table, k, run.settings.generator())
    step = refine(map_program(table, encoder), settings)
    run.attain(step.upper, Found(encoder))
    # A back end that takes only the R-step leaves the F-step to the fastest that can.
    takes_both = able(as_backends(settings.solver), EncoderProgram(table, as_dense(step.primal)))
    other = settings if takes_both else replace(settings, solver="auto")
    for _ in track(range(_MAX_ROUNDS), "Alternating", settings.progress):
        before = step.upper
        encoder = refine(EncoderProgram(table, as_dense(step.primal)), other).primal
        step = refine(map_program(table, encoder), settings)
        kept = one_hot(encoder.argmax(axis=1), k) if hard else encoder
        value = refine(map_program(table, kept), settings).upper if hard else step.upper
        if value >= run.upper:
            run.history.append(run.upper)
        run.attain(value, Found(kept))
        if before - step.upper < _LEAST_GAIN or run.deadline.passed:
            break


def _keep(
    run: Run, judged: Tournament | Candidate, encoder: Array, places: Array | None = None
) -> None:
    """Offer a map of the table in which the search's rows have these places."""
    found = Found(encoder if places is None else encoder[places], judged.points, places)
    run.attain(judged.value, found, PRECISION)


def _enumerate(table: Array, places: Array, k: int, run: Run) -> bool:
    """Try every hard map, unless there are too many."""
    tournament = Tournament(table, k, run.deadline)
    winners = best_partition(tournament, k)
    for groups in winners or ():
        _keep(run, tournament, groups, places)
    return winners is not None


def _search_cuts(table: Array, k: int, start: Array | None, run: Run) -> None:
    """Try all runs of adjacent rows, or else move the cuts that are best for three losses."""
    (n, m), rng, every = table.shape, run.settings.generator(), all_cuts(table, k)
    if every is not None:
        tournament = Tournament(table, k, run.deadline)
        for cuts in tournament.best_cuts(every):
            _keep(run, tournament, groups_from_cuts(cuts, n))
        return
    cells = np.unique(np.linspace(0, n, _CUT_PLACES, endpoint=False).astype(int))
    coarse, prior = np.add.reduceat(table, cells), table.sum(axis=0)
    starts = [] if start is None else [np.flatnonzero(np.diff(start)) + 1]
    for loss in (LogLoss(), BrierLoss(), InformationLoss("hellinger").bind(prior, None)):
        runs = best_groups(coarse, k, loss, run.settings.share(_CUT_START_SHARE), ordered=True)
        starts.append(cells[np.flatnonzero(np.diff(runs[0])) + 1])
    for cuts in track(starts, "Moving the cuts", run.settings.progress):
        spare = rng.permutation(np.setdiff1d(np.arange(1, n), cuts))[: k - 1 - len(cuts)]
        cuts = np.sort(np.append(cuts, spare))
        tournament = Tournament(table, k, run.deadline, _CUT_SOLVES.allows(n, k + 2 * m))
        moves = chain([cuts], tournament.best_cuts(cuts[None]), move_cuts(tournament, cuts, rng))
        for better in moves:
            _keep(run, tournament, groups_from_cuts(better, n))


def _search_locally(whole: Level, k: int, hard: bool, start: Array | None, run: Run) -> None:
    """Find good soft maps, harden them, and move rows in the most promising first."""
    table, places, soft = whole.table, whole.groups, list[Candidate]()
    if table.shape[1] == 2:
        optimum = best_two_label_map(table, k, run.deadline.share(_TWO_LABEL_SHARE))[0]
        soft.append(whole.judge(PRECISION, Candidate(np.inf, optimum), run.settings))
    if hard or not soft:
        soft += descend_levels(whole, k, start, run.settings)
    soft = best_distinct(soft, _ROUNDED_MAPS if hard else 1)
    if not hard:
        _keep(run, soft[0], soft[0].encoder, places)
    rounded = []
    for candidate in soft:
        # Splitting a group never loses, so put every feature to use.
        groups = subdivide(table, candidate.encoder.argmax(axis=1), [k], Deadline())[0]
        tournament = Tournament(table, k, run.deadline)
        tournament.enter(groups, k)
        _keep(run, tournament, groups, places)
        rounded.append((tournament, groups))
        if run.deadline.passed or not hard:
            return
    solves: float = _ROW_SOLVES.allows(len(table), k + 2 * table.shape[1])
    for tournament, groups in sorted(rounded, key=lambda pair: pair[0].value):
        if solves < 2 or run.upper < soft[0].value * (1 + _NEAR_SOFT):
            return
        tournament.budget = solves
        for better in track(move_rows(tournament, groups, k), "Moving rows", run.settings.progress):
            _keep(run, tournament, better, places)
        solves = tournament.budget
