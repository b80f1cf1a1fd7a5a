"""Learning the feature map that loses least: for every loss at once, or for one."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import Array, merge_rows, nearest_prior, normalise_rows, one_hot
from ...core.inputs import Labelled, as_joint
from ...core.limits import FEWER_FEATURES, check_size
from ...core.parallel import track
from ...core.results import revised
from ...core.settings import DEFAULT_TOL, Deadline, Settings, as_count, as_flag
from ...solvers import Backend
from ...solvers.run import Run
from ..deficiency.measure import feature_deficiency, map_deficiency
from .one_loss.floor.floors import prove_floor
from .one_loss.methods import best_groups
from .results import DeficiencyFloor, FeatureMap, FeaturePath, as_channel_field
from .spec import MapSpec

_FLOOR_SHARE = 0.4
_GRACE = 0.3  # the least time for certifying a map, however late
_SECONDS_PER_ENTRY = 2e-6, 1e-5  # what that usually costs, and what a hard table or slow core may


def learn_features(
    joint: Any,
    n_features: int,
    *,
    hard: bool = True,
    loss: Any = None,
    ordered: bool = False,
    min_share: float = 0,
    monotone: str | None = None,
    method: str = "auto",
    floor: bool = False,
    prove: bool = False,
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> FeatureMap:
    """The map from rows to `n_features` features with the least deficiency, or the least gap.

    The returned map's deficiency is certified. That no better map exists is proved only where the
    search is exact; `floor` bounds how much better one could be, as `prove` does for a gap.

    Args:
        joint: Counts or probabilities `[x, y]`. An empty row joins the group nearest the prior.
        n_features: The number of features, k.
        hard: Whether each row goes to one feature. A soft map can have a lower deficiency.
        loss: Minimise this loss's gap in place of the deficiency. The best such map is hard.
        ordered: Whether groups must be runs of adjacent rows, as in a quantiser or a binning.
        min_share: With a loss, the least probability of a group. Fewer than k may then come back.
        monotone: With a loss and `ordered`, the trend from group to group in the rate of the second
            of two labels, or in the mean under `SquaredError`: `"increasing"`, `"decreasing"`, or
            `"auto"` for the better of the two.
        method: `"auto"`, or `"alternating"` for the pair of linear programs of section 7.3.
        floor: Whether to find a floor under the deficiency of every map with k features.
        prove: With a loss, whether to find `gap_floor`, a floor under the gap of every such map.
            The proof aims for 99.5% of the gap, within `time_limit` or else a fixed effort.
        solver: The back end that certifies the map, and that solves the alternating programs.

    >>> found = learn_features([[9, 1], [8, 2], [1, 9], [2, 8]], 2)
    >>> found.groups, round(found.deficiency.value, 6)
    (array([0, 0, 1, 1]), 0.05)
    """
    settings = Settings.read(solver, tol, time_limit, random_state, n_jobs, progress)
    table = as_joint(joint)
    spec = MapSpec(n_features, loss, hard, ordered, min_share, monotone, method, floor, prove)
    return learn_map(table, spec.checked(table, settings), settings)


def feature_path(
    joint: Any,
    max_features: int,
    *,
    hard: bool = True,
    loss: Any = None,
    ordered: bool = False,
    min_share: float = 0,
    monotone: str | None = None,
    method: str = "auto",
    solver: str | Backend = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> FeaturePath:
    """The best maps with 1 to `max_features` features, each at least as good as the one before.

    The other arguments are those of `learn_features`; `time_limit` is for the whole path.

    >>> feature_path([[9, 1], [8, 2], [1, 9], [2, 8]], 2).deficiencies.round(6)
    array([0.7 , 0.05])
    """
    settings = Settings.read(solver, tol, time_limit, random_state, n_jobs)
    size, table = as_count(max_features, "max_features"), as_joint(joint)
    columns = size if as_flag(hard, "hard") else size * (size + 1) // 2
    check_size("The path's maps", len(table.values), columns, remedy=FEWER_FEATURES)
    check_size(
        "The path's posteriors",
        table.values.shape[1],
        size * (size + 1) // 2,
        remedy=FEWER_FEATURES,
    )
    spec = MapSpec(size, loss, hard, ordered, min_share, monotone, method).checked(table, settings)
    maps = [learn_map(table, replace(spec, n_features=1), settings.share(1 / size))]
    for k in track(range(2, size + 1), "Features", progress):
        found = _with_spare_feature(maps[-1])
        if not settings.deadline.passed:
            start = found.groups if hard or loss is not None else found.encoder
            effort = settings.share(1 / (size + 1 - k))
            new = learn_map(table, replace(spec, n_features=k), effort, start)
            better = new.history[-1] <= found.history[-1]
            found = new if better else revised(found, finished=new.finished)
        maps.append(found)
    gaps = None if loss is None else np.array([found.gap for found in maps])
    return FeaturePath(n_features=np.arange(1, size + 1), maps=tuple(maps), gaps=gaps)


def learn_map(
    table: Labelled, spec: MapSpec, settings: Settings, start: Array | None = None
) -> FeatureMap:
    """`learn_features` of checked arguments. `start` is an encoder, or groups, to improve on."""
    bracket = Run(settings.share(_FLOOR_SHARE))  # on the least deficiency of any map
    if spec.floor:
        from .every_loss.floor import prove_floors  # SciPy is slow to load.

        prove_floors(table.values, spec.n_features, bracket)
    if spec.loss is None:
        found = _least_deficiency(table, spec, settings, start)
        bracket.attain(found.history[-1], found)
    else:
        found = _least_gap(table, spec, settings)
    return revised(found, floor=DeficiencyFloor.of(bracket)) if spec.floor else found


def _least_deficiency(
    table: Labelled, spec: MapSpec, settings: Settings, start: Array | None
) -> FeatureMap:
    """Search, and certify the map from the points of the search's last solve of it."""
    from .every_loss.search import search_map  # Numba is slow to load.

    used, seen = table.values.sum(axis=1) > 0, table.values.sum(axis=0) > 0
    rows = table.values[np.ix_(used, seen)]
    end = _search_deadline(settings.deadline, len(rows) * (spec.n_features + len(seen)))
    start = None if start is None else start[used]
    run = search_map(rows, spec, replace(settings, deadline=end), start)
    encoder, order = _number_by_first_row(_place_empty_rows(run.primal.encoder, rows, used, spec))
    known = None
    if run.primal.points is not None:
        from ...solvers.native.decoding import expand  # SciPy is slow to load

        (flows, scores), places = run.primal.points, run.primal.lifted(_places(used)).places
        known = expand(flows, scores, table.values, order, places, seen)
    late = replace(settings, deadline=Deadline(max(settings.deadline.remaining, _GRACE)))
    certified = map_deficiency(table, Labelled(encoder, table.rows), late, known)
    return _feature_map(table, spec, encoder, run, certified)


def _least_gap(table: Labelled, spec: MapSpec, settings: Settings) -> FeatureMap:
    """Search, and prove if asked to. The deficiency waits until it is read."""
    used = table.values.sum(axis=1) > 0
    rows = table.values if used.all() else table.values[used]
    run = best_groups(rows, spec, settings)
    gap_floor = prove_floor(rows, spec, run) if spec.prove else None
    groups = _number_by_first_row(_place_empty_rows(run.primal, rows, used, spec))[0]
    effort = {"solver": settings.solver, "tol": settings.tol, "n_jobs": settings.n_jobs}
    certify = partial(feature_deficiency, table, groups, **effort)
    return revised(_feature_map(table, spec, groups, run, certify), gap_floor=gap_floor)


def _feature_map(
    table: Labelled, spec: MapSpec, encoder: Array, run: Run, deficiency: Any
) -> FeatureMap:
    """The result, without floors. With a loss, `deficiency` is a function that finds it."""
    groups = encoder if encoder.ndim == 1 else encoder.argmax(axis=1)
    merged = merge_rows(table.values, encoder, spec.n_features)
    last = deficiency.value if spec.loss is None else run.upper
    return FeatureMap(
        encoder=as_channel_field(encoder, spec.n_features),
        groups=groups,
        history=np.array([*(old for old in run.history[:-1] if old > last), last]),
        gap=None if spec.loss is None else last,
        masses=merged.sum(axis=1),
        posteriors=normalise_rows(merged, table.values.sum(axis=0)),
        cuts=np.flatnonzero(np.diff(groups)) + 1 if spec.ordered else None,
        floor=None,
        finished=not run.deadline.cut_short,
        x_labels=table.rows,
        y_labels=table.columns,
        _deficiency=deficiency,
        _x_masses=table.values.sum(axis=1),
    )


def _search_deadline(whole: Deadline, entries: int) -> Deadline:
    """Keep back time to certify the map: a third, within what that may need, and at most half."""
    least, most = (cost * entries for cost in _SECONDS_PER_ENTRY)
    reserve = min(max(whole.remaining / 3, least), most)
    return Deadline(max(whole.remaining - reserve, whole.remaining / 2), whole)


def _places(used: Array) -> Array:
    """Each row's place among those used. An empty one has that of the row before it."""
    return np.asarray(np.maximum(np.cumsum(used) - 1, 0))


def _place_empty_rows(encoder: Array, rows: Array, used: Array, spec: MapSpec) -> Array:
    full = np.asarray(encoder[_places(used)])
    if not (used.all() or spec.ordered):  # ordered groups must stay runs
        merged = merge_rows(rows, encoder)
        nearest = nearest_prior(normalise_rows(merged), merged.sum(axis=1), rows.sum(axis=0))
        full[~used] = nearest if encoder.ndim == 1 else one_hot(np.array([nearest]), len(merged))
    return full


def _number_by_first_row(encoder: Array) -> tuple[Array, Array]:
    """The encoder or the groups renumbered, and each new feature's old number."""
    n, hard = len(encoder), encoder.ndim == 1
    groups, rows = np.unique(encoder if hard else encoder.argmax(axis=1), return_index=True)
    first = np.full(groups[-1] + 1, n) if hard else np.where(encoder.any(axis=0), n, n + 1)
    first[groups] = rows
    order = np.argsort(first, kind="stable")
    if hard:
        return np.argsort(order)[encoder], order[: len(groups)]
    return encoder.take(order, axis=1), order


def _with_spare_feature(found: FeatureMap) -> FeatureMap:
    """The same map with one more feature, which it does not use, as an unfinished search."""
    held, masses = vars(found)["encoder"], np.append(found.masses, 0.0)
    encoder = np.pad(held, ((0, 0), (0, 1))) if isinstance(held, np.ndarray) else found.groups
    posteriors = np.vstack([found.posteriors, found.masses @ found.posteriors])
    encoder = as_channel_field(encoder, len(masses))
    return revised(found, encoder=encoder, masses=masses, posteriors=posteriors, finished=False)
