"""How much of a grouping is real: its risk on held-out data, and the deficiency of pure noise."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from ..core.arrays import Array, expect, normalise_rows
from ..core.errors import InputError
from ..core.inputs import Labelled
from ..core.losses import Loss, as_loss
from ..core.results import Result
from ..core.settings import DEFAULT_TOL, Deadline, as_count, as_jobs, as_rng, track
from ..problems.deficiency import Deficiency, feature_deficiency
from .grouping import Fit, fit_grouping
from .smoothing import as_counts, as_strength, is_sample, smooth


@dataclass(frozen=True, eq=False, repr=False)
class HeldOutRisk(Result):
    """Mean losses on observations that played no part in the grouping or its posteriors.

    A log loss is infinite if an unsmoothed group rules out a label that then occurs.

    Attributes:
        n_groups: `[k]`, the numbers of groups that were tried, in increasing order.
        risks: `[k]`, the held-out risk of each.
        errors: `[k]`, the standard error, over folds, of the gain `prior_risk - risks`.
        training_risks: `[k]`, the risks on the observations that were learnt from.
        prior_risk: The held-out risk with no feature at all.
        ungrouped_risk: The held-out risk with every category kept apart, and smoothed alike.
        chosen: The fewest groups whose risk is within one standard error of the least.
        n_folds: The number of folds.
    """

    n_groups: Array
    risks: Array
    errors: Array
    training_risks: Array
    prior_risk: float
    ungrouped_risk: float
    chosen: int
    n_folds: int


@dataclass(frozen=True, eq=False, repr=False)
class NoiseFloor(Result):
    """The deficiency that the same search leaves when the labels are shuffled.

    Shuffled labels are independent of the categories, so every map's true deficiency is 0, and
    what is measured is sampling noise.

    Attributes:
        value: The mean over the shuffles.
        deficiencies: `[shuffle]`, each on its own shuffled table.
    """

    value: float
    deficiencies: Array


def held_out_risk(
    joint: Any,
    n_groups: int | Iterable[int],
    *,
    loss: Any = None,
    scoring: Any = None,
    smoothing: Any = "auto",
    ordered: bool = False,
    n_folds: int = 5,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> HeldOutRisk:
    """The cross-validated risk of `learn_grouping`, and the number of groups that it favours.

    The counts are dealt at random into folds. For each fold, the smoothing, the groups and their
    posteriors are learnt from the others; each group takes the Bayes act of its posterior, and
    pays the loss on the fold. A category that occurs only there joins the fallback group.

    Args:
        joint: Whole counts `[x, y]`, of independent observations.
        n_groups: A number of groups, or several to choose among, such as `range(1, 9)`.
        loss: The loss that the groups are learnt for. None minimises the deficiency.
        scoring: The loss that is paid, such as a cost matrix `[y, action]`. By default it is
            `loss`, or log loss in nats.
        smoothing: As for `learn_grouping`.
        ordered: As for `learn_grouping`.
        n_folds: At least 2.
        solver: The back end of each search.
        tol: The tolerance of each search.
        time_limit: Seconds for all the searches together. Each fold and number of groups still
            takes a few passes over the table.
        random_state: The seed of the folds and the searches.
        n_jobs: The number of joblib workers, over folds and numbers of groups.
        progress: Whether to show a progress bar.

    >>> counts = [[400, 100], [410, 90], [100, 400], [95, 405]]
    >>> held_out_risk(counts, range(1, 5), loss="log").chosen
    2
    """
    deadline, table = Deadline(time_limit), _as_sample(joint, "Held-out risk")
    sizes = n_groups if isinstance(n_groups, Iterable) else [n_groups]
    sizes = sorted({as_count(size, "n_groups") for size in sizes})
    n_folds, total = as_count(n_folds, "n_folds", 2), table.values.sum()
    if not sizes:
        raise InputError("n_groups is empty. Give at least one number of groups.")
    if total < n_folds:
        raise InputError(f"joint has {total:g} observations, too few for {n_folds} folds.")
    scoring = next(choice for choice in (scoring, loss, "log") if choice is not None)
    scorer = as_loss(scoring, table.values.sum(axis=0) / total, table.columns)
    rng = as_rng(random_state)
    folds = list(deal(table.values, n_folds, rng))
    search = {"solver": solver, "tol": tol, "random_state": int(rng.integers(2**31))}
    tasks, references = [], []
    for fold in folds:
        train = table._replace(values=table.values - fold)
        strength = as_strength(smoothing, train.values)
        references.append(_baselines(train.values, fold, scorer, strength))
        # Intervals are smoothed once they are cut, with a strength of their own.
        recipe = (loss, smoothing if ordered else strength, ordered)
        tasks += [(train, fold, size, scorer, *recipe) for size in sizes]
    scores = _run(_score_fold, tasks, search, "folds", deadline, n_jobs, progress)
    held, trained = np.array(scores).T.reshape(2, n_folds, len(sizes))
    baselines = np.array(references)
    weights = np.array([fold.sum() for fold in folds]) / total
    risks = expect(weights, held.T)
    best = int(risks.argmin())
    margins = _standard_error(held, held[:, [best]])
    close = (risks <= risks[best] + margins + 1e-12 * abs(risks[best])) & np.isfinite(margins)
    return HeldOutRisk(
        np.array(sizes),
        risks,
        _standard_error(held, baselines[:, :1]),
        trained.mean(axis=0),
        float(expect(weights, baselines[:, 0])),
        float(expect(weights, baselines[:, 1])),
        sizes[int(close.argmax())],
        n_folds,
    )


def noise_floor(
    joint: Any,
    n_groups: int,
    *,
    loss: Any = None,
    smoothing: Any = None,
    ordered: bool = False,
    hard: bool = True,
    n_shuffles: int = 3,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> NoiseFloor:
    """The deficiency that sampling noise alone gives a table with these margins.

    The labels are shuffled among the observations, which keeps every row and column total. A
    map is learnt for each shuffled table, and its deficiency is measured on that table. An
    observed deficiency near this floor is mostly noise, which more groups would only fit.

    Args:
        joint: Whole counts `[x, y]`.
        n_groups: The most groups to use.
        loss: As for `learn_grouping`.
        smoothing: As for `learn_grouping`, but none by default. `"auto"` is the strength of the
            observed table.
        ordered: As for `learn_grouping`.
        hard: As for `learn_features`.
        n_shuffles: How many shuffled tables. On a large table they differ little.
        solver: The back end of each search.
        tol: The tolerance of each search.
        time_limit: Seconds for all the searches together.
        random_state: The seed of the shuffles and the searches.
        n_jobs: The number of joblib workers, over shuffles.
        progress: Whether to show a progress bar.

    >>> noise_floor([[4000, 1000], [1000, 4000], [2500, 2500]], 2).value < 0.02
    True
    """
    deadline = Deadline(time_limit)
    table, rng = _as_sample(joint, "The noise floor"), as_rng(random_state)
    n_groups, n_shuffles = as_count(n_groups, "n_groups"), as_count(n_shuffles, "n_shuffles")
    strength = None if ordered else as_strength(smoothing, table.values)
    tasks = [
        (table, int(seed), n_groups, loss, strength, ordered)
        for seed in rng.integers(2**31, size=n_shuffles)
    ]
    search = {"solver": solver, "tol": tol, "hard": hard}
    found = _run(_score_shuffle, tasks, search, "shuffles", deadline, n_jobs, progress)
    return NoiseFloor(float(np.mean(found)), np.array(found))


def observed_deficiency(table: Labelled, fit: Fit, **settings: Any) -> Deficiency:
    """The deficiency of a fitted map on the table as it was observed, whatever the smoothing."""
    if fit.feature_map is not None and fit.feature_map.gap is None:
        return fit.feature_map.deficiency
    encoder = fit.grouping.encoder
    return feature_deficiency(
        table, fit.grouping.groups if encoder is None else encoder, **settings
    )


def can_resample(counts: Array) -> bool:
    """Whether `deal` and `shuffle` can take this table."""
    return is_sample(counts) and bool(counts.sum() < 1e9)  # NumPy's limit for hypergeometric draws


def deal(counts: Array, n_folds: int, rng: np.random.Generator) -> Iterator[Array]:
    """Deal the observations into folds whose sizes differ by at most one."""
    left = counts.astype(np.int64).ravel()
    for remaining in range(n_folds, 0, -1):
        fold = rng.multivariate_hypergeometric(left, left.sum() // remaining)
        left = left - fold
        yield fold.reshape(counts.shape).astype(float)


def shuffle(counts: Array, rng: np.random.Generator) -> Array:
    """The table after a random permutation of the labels among the observations."""
    left = counts.sum(axis=1).astype(np.int64)
    shuffled = np.empty(counts.shape)
    for y, total in enumerate(counts.sum(axis=0)):
        shuffled[:, y] = column = rng.multivariate_hypergeometric(left, int(total))
        left = left - column
    return shuffled


def _as_sample(joint: Any, what: str) -> Labelled:
    table = as_counts(joint)
    if not can_resample(table.values):
        found = "more" if is_sample(table.values) else "fractions"
        raise InputError(
            f"{what} needs whole counts of fewer than a billion observations, but the table holds "
            f"{found}. Give the counts, without weights."
        )
    return table


def _run(
    work: Any,
    tasks: Sequence[tuple[Any, ...]],
    search: dict[str, Any],
    label: str,
    deadline: Deadline,
    n_jobs: int | None,
    progress: bool,
) -> list[Any]:
    """Run tasks through joblib. Each gets its share of the time that is left, and one core."""
    from joblib import effective_n_jobs

    n_jobs = as_jobs(n_jobs)
    workers = effective_n_jobs(n_jobs)
    # The bar follows dispatch, since not every back end can yield results as they finish.
    calls = (
        delayed(work)(*task, **search, time_limit=deadline.remaining / rounds, n_jobs=1)
        for i, task in enumerate(track(tasks, label, progress))
        for rounds in [-(-len(tasks) // workers) - i // workers]
    )
    return list(Parallel(n_jobs, pre_dispatch="n_jobs")(calls))


def _mean_loss(counts: Array, forecasts: Array, scorer: Loss) -> float:
    return float(expect(counts / counts.sum(), scorer.costs(forecasts)).sum())


def _allow_new_labels(forecasts: Array, train: Array, test: Array) -> Array:
    """Half a count for a label seen only in the test fold, which would make all log losses inf."""
    new = test.any(axis=0) & ~train.any(axis=0)
    return normalise_rows(forecasts + new * 0.5 / train.sum()) if new.any() else forecasts


def _score_fold(
    train: Labelled, test: Array, n_groups: int, scorer: Loss, *recipe: Any, **search: Any
) -> tuple[float, float]:
    grouping = fit_grouping(train, n_groups, *recipe, **search).grouping
    forecasts = _allow_new_labels(grouping.posteriors, train.values, test)[grouping.groups]
    return _mean_loss(test, forecasts, scorer), _mean_loss(train.values, forecasts, scorer)


def _baselines(train: Array, test: Array, scorer: Loss, strength: float) -> tuple[float, float]:
    prior = normalise_rows(train.sum(axis=0))
    apart = normalise_rows(smooth(train, strength), prior)
    return (
        _mean_loss(test.sum(axis=0)[None], _allow_new_labels(prior[None], train, test), scorer),
        _mean_loss(test, _allow_new_labels(apart, train, test), scorer),
    )


def _standard_error(risks: Array, reference: Array) -> Array:
    """Of the mean difference over folds, `[fold, k]`; infinite where either risk is."""
    finite = np.isfinite(risks) & np.isfinite(reference)
    differences = np.where(finite, risks, 0.0) - np.where(finite, reference, 0.0)
    unit = np.abs(differences).max() or 1.0
    errors = unit * (differences / unit).std(axis=0, ddof=1) / np.sqrt(len(risks))
    return np.asarray(np.where(finite.all(axis=0), errors, np.inf))


def _score_shuffle(table: Labelled, seed: int, *recipe: Any, **search: Any) -> float:
    shuffled = table._replace(values=shuffle(table.values, np.random.default_rng(seed)))
    deadline = Deadline(search["time_limit"])
    fit = fit_grouping(shuffled, *recipe, random_state=seed, **search)
    settings = {"solver": search["solver"], "tol": search["tol"], "time_limit": deadline.remaining}
    return observed_deficiency(shuffled, fit, **settings).value
