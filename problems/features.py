"""Learning the feature map that loses least: for every loss at once, or for one."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import (
    Array,
    merge_equal_posteriors,
    nearest_prior,
    normalise_rows,
    number_runs,
    one_hot,
)
from ..core.errors import InputError
from ..core.inputs import as_joint
from ..core.limits import check_size
from ..core.losses import as_loss
from ..core.settings import (
    DEFAULT_TOL,
    Deadline,
    as_choice,
    as_count,
    as_jobs,
    as_rng,
    as_tol,
    track,
)
from ..solvers.deficiency_programs import DecoderProgram
from ..solvers.program import Settings
from ..solvers.registry import backends_for
from .alternation import alternate
from .deficiency import Deficiency, feature_deficiency
from .feature_maps import DeficiencyFloor, FeatureMap, FeaturePath

# The least time for certifying a map, however late, and a high estimate of its cost for each entry.
_GRACE = 0.3
_SECONDS_PER_ENTRY = 1e-6


def learn_features(
    joint: Any,
    n_features: int,
    *,
    hard: bool = True,
    loss: Any = None,
    ordered: bool = False,
    method: str = "auto",
    floor: bool = False,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> FeatureMap:
    """The map from rows to `n_features` features with the least deficiency, or the least gap.

    The returned map's deficiency is certified. That no better map exists is proved only where the
    search is exact; `floor` bounds how much better one could be.

    Args:
        joint: Counts or probabilities `[x, y]`. An empty row joins the group nearest the prior.
        n_features: The number of features, k.
        hard: Whether each row goes to one feature. A soft map can have a lower deficiency.
        loss: Minimise this loss's gap in place of the deficiency. The best such map is hard.
        ordered: Whether groups must be runs of adjacent rows, as in a quantiser or a binning.
        method: `"auto"`, or `"alternating"` for the pair of linear programs of section 7.3.
        floor: Whether to find a floor under the deficiency of every map with k features.
        solver: The back end that certifies the map, and that solves the alternating programs.
        tol: The width of bracket to aim for.
        time_limit: Seconds after which to return the best map so far.
        random_state: The seed of the search.
        n_jobs: The number of joblib workers. It does not change the result.
        progress: Whether to show a progress bar.

    >>> found = learn_features([[9, 1], [8, 2], [1, 9], [2, 8]], 2)
    >>> found.groups, round(found.deficiency.value, 6)
    (array([0, 0, 1, 1]), 0.05)
    """
    settings = Settings(solver, as_tol(tol), Deadline(time_limit))
    learner = _Learner(joint, n_features, hard, loss, ordered, method, random_state, n_jobs)
    lowest = None
    if floor:
        from ..solvers.map_floor import best_floor

        found = best_floor(learner.table.values, n_features, settings.deadline.share(0.4))
        lowest = DeficiencyFloor(*found)
    return replace(learner.learn(n_features, settings, progress), floor=lowest)


def feature_path(
    joint: Any,
    max_features: int,
    *,
    hard: bool = True,
    loss: Any = None,
    ordered: bool = False,
    method: str = "auto",
    solver: str = "auto",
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
    settings = Settings(solver, as_tol(tol), Deadline(time_limit))
    size = as_count(max_features, "max_features")
    learner = _Learner(joint, size, hard, loss, ordered, method, random_state, n_jobs)
    check_size("The path's encoders", len(learner.table.values), size * (size + 1) // 2)
    maps: list[FeatureMap] = []
    for k in track(range(1, size + 1), "Features", progress):
        if maps and settings.deadline.passed:
            maps.append(_with_spare_feature(maps[-1], finished=False))
            continue
        share = settings._replace(deadline=settings.deadline.share(1 / (size + 1 - k)))
        start = np.pad(maps[-1].encoder, ((0, 0), (0, 1))) if maps else None
        found = learner.learn(k, share, False, start)
        if maps and found.history[-1] > maps[-1].history[-1]:
            found = _with_spare_feature(maps[-1], found.finished)
        maps.append(found)
    gaps = None if loss is None else np.array([found.gap for found in maps])
    return FeaturePath(np.arange(1, size + 1), tuple(maps), gaps)


class _Learner:
    """The checked arguments that do not change along a path."""

    def __init__(
        self,
        joint: Any,
        n_features: int,
        hard: bool,
        loss: Any,
        ordered: bool,
        method: str,
        random_state: Any,
        n_jobs: int | None,
    ) -> None:
        k = as_count(n_features, "n_features")
        self.method = as_choice(method, "method", ("auto", "alternating"))
        self.rng, self.n_jobs = as_rng(random_state), as_jobs(n_jobs)
        self.hard, self.ordered = hard, ordered
        if method == "alternating" and (loss is not None or ordered):
            raise InputError("method='alternating' takes neither a loss nor ordered=True.")
        if ordered and not hard:
            raise InputError("Ordered groups are hard. Leave out hard=False, or ordered=True.")
        self.table = as_joint(joint)
        values = self.table.values
        check_size("The encoder", max(values.shape), k)
        self.prior = values.sum(axis=0)
        self.loss = None if loss is None else as_loss(loss, self.prior, self.table.columns)
        self.used = values.sum(axis=1) > 0
        self.rows = values if self.used.all() else values[self.used]

    def learn(
        self, k: int, settings: Settings, progress: bool, start: Array | None = None
    ) -> FeatureMap:
        solver, tol, deadline = settings
        backends_for(DecoderProgram(self.rows, self.prior[None]), solver)
        if self.loss is None:
            reserve = _SECONDS_PER_ENTRY * len(self.rows) * (k + len(self.prior))
            end = Deadline(max(deadline.remaining - reserve, deadline.remaining / 2))
            encoder, history = self._search(k, settings._replace(deadline=end), progress, start)
            finished = not end.cut_short
        else:
            from ..solvers.grouping import best_groups

            groups, history, finished = best_groups(
                self.rows,
                k,
                self.loss,
                ordered=self.ordered,
                rng=self.rng,
                deadline=deadline,
                n_jobs=self.n_jobs,
                progress=progress,
            )
            encoder = one_hot(groups, k)
        encoder = _number_by_first_row(self._place_empty_rows(encoder))
        certify = partial(feature_deficiency, self.table, encoder, solver=solver, tol=tol)
        certificate = None
        if self.loss is None:
            certificate = certify(time_limit=max(deadline.remaining, _GRACE))
            history = [old for old in history[:-1] if old > certificate.value] + [certificate.value]
        groups, merged = encoder.argmax(axis=1), encoder.T @ self.table.values
        return FeatureMap(
            encoder=encoder,
            groups=groups,
            history=np.array(history),
            gap=None if self.loss is None else history[-1],
            masses=merged.sum(axis=1),
            posteriors=normalise_rows(merged, self.prior),
            cuts=np.flatnonzero(np.diff(groups)) + 1 if self.ordered else None,
            floor=None,
            finished=finished,
            x_labels=self.table.rows,
            y_labels=self.table.columns,
            _deficiency=certificate or certify,
        )

    def _search(
        self, k: int, settings: Settings, progress: bool, start: Array | None
    ) -> tuple[Array, list[float]]:
        table = self.rows.compress(self.prior > 0, axis=1)
        places = merge_equal_posteriors(table)[1]
        if self.ordered:
            places = number_runs(places)
        if k == 1 or places.max() < k:
            return one_hot(np.minimum(places, k - 1), k), []
        if self.method == "alternating":
            return alternate(table, k, self.hard, self.rng, settings, progress)
        from ..solvers.map_search import MapSearch

        search = MapSearch(table, k, self.rng, settings.deadline, self.n_jobs, progress)
        start = None if start is None else start[self.used]
        if self.ordered:
            search.ordered(start)
        else:
            search.unordered(self.hard, start)
        return search.encoder, search.history

    def _place_empty_rows(self, encoder: Array) -> Array:
        if self.used.all():
            return encoder
        if self.ordered:  # with the row before, so that groups stay runs
            return np.asarray(encoder[np.maximum(np.cumsum(self.used) - 1, 0)])
        merged = encoder.T @ self.rows
        nearest = nearest_prior(normalise_rows(merged), merged.sum(axis=1), self.prior)
        full = one_hot(np.full(len(self.used), nearest), encoder.shape[1])
        full[self.used] = encoder
        return full


def _number_by_first_row(encoder: Array) -> Array:
    n = len(encoder)
    first = np.where(encoder.any(axis=0), n, n + 1)
    groups, rows = np.unique(encoder.argmax(axis=1), return_index=True)
    first[groups] = rows
    return encoder.take(np.argsort(first, kind="stable"), axis=1)


def _with_spare_feature(found: FeatureMap, finished: bool) -> FeatureMap:
    """The same map, with one more feature that it does not use."""
    certificate = found._deficiency
    encoder = np.pad(found.encoder, ((0, 0), (0, 1)))
    if isinstance(certificate, Deficiency):
        decoder = certificate.decoder
        certificate = replace(certificate, decoder=np.vstack([decoder, decoder[-1]]))
    elif isinstance(certificate, partial):
        certificate = partial(
            certificate.func, certificate.args[0], encoder, **certificate.keywords
        )
    posteriors = np.vstack([found.posteriors, found.masses @ found.posteriors])
    spare: dict[str, Any] = {
        "encoder": encoder,
        "masses": np.append(found.masses, 0.0),
        "posteriors": posteriors,
    }
    return replace(found, **spare, finished=finished, _deficiency=certificate)
