"""How much of a grouping is real: its risk on held-out data, and the deficiency of pure noise."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import Array, expect, normalise_rows
from ..core.display.names import listing
from ..core.display.trials import draws_sheet, held_out_sheet
from ..core.errors import InputError, warn
from ..core.inputs import Counts, as_encoder
from ..core.losses import Loss, as_loss
from ..core.parallel import parallel_map
from ..core.pickles import stored
from ..core.results import Result
from ..core.settings import DEFAULT_TOL, Settings, as_count
from ..problems.deficiency.measure import Deficiency, map_deficiency
from ..solvers import Backend
from .estimate import Draw, whole_draws
from .grouping import Fit, Spec, fit_grouping
from .ordering import in_plain_numbers
from .smoothing import as_counts, is_sample, round_counts, smooth


@stored()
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
        skipped: The numbers of groups that `time_limit` left no time to try.
        finished: False if `time_limit` skipped any of them, or cut a search short.
    """

    n_groups: Array
    risks: Array
    errors: Array
    training_risks: Array
    prior_risk: float
    ungrouped_risk: float
    chosen: int
    n_folds: int
    skipped: tuple[int, ...] = ()
    finished: bool = True

    def __repr__(self) -> str:
        pairs = zip(self.n_groups, self.risks, strict=True)
        risks = listing([f"{k}: {risk:.6g}" for k, risk in pairs], 200)
        return (
            f"HeldOutRisk(chosen={self.chosen}, risks={{{risks}}}, prior_risk={self.prior_risk:.6g}"
            f", ungrouped_risk={self.ungrouped_risk:.6g}, finished={self.finished})"
        )

    def _repr_html_(self) -> str:
        return held_out_sheet(self).html()


@stored()
@dataclass(frozen=True, eq=False, repr=False)
class NoiseFloor(Result):
    """The deficiency that the same search leaves when the labels are shuffled.

    Shuffled labels are independent of the categories, so every map's true deficiency is 0, and
    what is measured is sampling noise.

    Attributes:
        value: The mean over the shuffles.
        deficiencies: `[shuffle]`, each on its own shuffled table.
        n_skipped: The shuffles that `time_limit` left no time for.
        finished: False if `time_limit` skipped any, or cut the only one short, which raises it.
    """

    value: float
    deficiencies: Array
    n_skipped: int = 0
    finished: bool = True

    def _repr_html_(self) -> str:
        title = f"Noise alone leaves a deficiency of {self.value:.3g}"
        return draws_sheet(title, "shuffle", self.deficiencies, self.finished).html()


def held_out_risk(
    joint: Any,
    n_groups: int | Iterable[int],
    *,
    loss: Any = None,
    scoring: Any = None,
    smoothing: Any = "auto",
    ordered: bool = False,
    n_folds: int = 5,
    solver: str | Backend = "auto",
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
        n_folds: At least 2.
        time_limit: Seconds for the whole call. The fewest groups are tried however late it is,
            and those that there is no time for are `skipped`, with a warning.
        n_jobs: The number of joblib workers, over folds and numbers of groups.

    The other arguments are those of `learn_grouping`.

    >>> counts = [[400, 100], [410, 90], [100, 400], [95, 405]]
    >>> held_out_risk(counts, range(1, 5), loss="log").chosen
    2
    """
    settings = Settings.read(solver, tol, time_limit, random_state, n_jobs, progress)
    sizes = n_groups if isinstance(n_groups, Iterable) else [n_groups]
    sizes = sorted({as_count(size, "n_groups") for size in sizes})
    specs = [Spec(size, loss, ordered=ordered, smoothing=smoothing) for size in sizes]
    if not sizes:
        raise InputError("n_groups is empty. Give at least one number of groups.")
    n_folds = as_count(n_folds, "n_folds", 2)
    joint = in_plain_numbers(joint) if ordered else joint
    return cross_validate(as_counts(joint), specs, scoring, n_folds, settings)


def cross_validate(
    table: Counts, specs: list[Spec], scoring: Any, n_folds: int, settings: Settings
) -> HeldOutRisk:
    """`held_out_risk` for specifications that differ only in their increasing numbers of groups."""
    table = _as_sample(table, "Held-out risk")
    first, total, sizes = specs[0], table.values.sum(), [spec.n_features for spec in specs]
    if total < n_folds:
        raise InputError(f"joint has {total:g} observations, too few for {n_folds} folds.")
    scoring = next(choice for choice in (scoring, first.loss, "log") if choice is not None)
    scorer = as_loss(scoring, table.values.sum(axis=0) / total, table.columns)
    folds = list(deal(table.values, n_folds, settings.generator()))
    trials, references = [], []
    for fold in folds:
        train = table._replace(values=table.values - fold)
        strength = first.strength(train.values)
        prior = normalise_rows(train.values.sum(axis=0))
        plain = prior[None], normalise_rows(smooth(train.values, strength), prior)
        references.append([_mean_losses(rows, train.values, fold, scorer)[0] for rows in plain])
        # Intervals are smoothed once they are cut, with a strength of their own.
        own = first.smoothing if first.ordered else strength
        trials.append((train, fold, own))
    tasks = [(*data, replace(spec, smoothing=own)) for spec in specs for *data, own in trials]
    score = partial(_score_fold, scorer)
    scores = parallel_map(score, tasks, settings, "folds", at_least=n_folds, divide_time=True)
    count = len(scores) // n_folds
    sizes, skipped = sizes[:count], tuple(sizes[count:])
    if skipped:
        warn(
            f"time_limit left no time to try {len(skipped)} of the numbers of groups, from "
            f"{skipped[0]} up. Allow more time, or try fewer."
        )
    held, trained = np.reshape(scores[: count * n_folds], (count, n_folds, 2)).T
    blind, apart = np.array(references).T
    weights = np.array([fold.sum() for fold in folds]) / total
    risks = expect(weights, held.T)
    best = int(risks.argmin())
    margins = _standard_error(held, held[:, [best]])
    close = (risks <= risks[best] + margins + 1e-12 * abs(risks[best])) & np.isfinite(margins)
    return HeldOutRisk(
        n_groups=np.array(sizes),
        risks=risks,
        errors=_standard_error(held, blind[:, None]),
        training_risks=trained.mean(axis=0),
        prior_risk=float(expect(weights, blind)),
        ungrouped_risk=float(expect(weights, apart)),
        chosen=sizes[int(close.argmax())],
        n_folds=n_folds,
        skipped=skipped,
        finished=not settings.deadline.cut_short,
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
    solver: str | Backend = "auto",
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
        smoothing: As for `learn_grouping`, but none by default. `"auto"` is the strength of the
            observed table.
        n_shuffles: How many shuffled tables. On a large table they differ little.
        time_limit: Seconds for the whole call. One shuffle is made however late it is. Those
            that there is no time to finish are skipped, with a warning.
        n_jobs: The number of joblib workers, over shuffles.

    The other arguments are those of `learn_features`.

    >>> noise_floor([[4000, 1000], [1000, 4000], [2500, 2500]], 2).value < 0.02
    True
    """
    settings = Settings.read(solver, tol, time_limit, random_state, n_jobs, progress)
    spec = Spec(
        as_count(n_groups, "n_groups"), loss, hard=hard, ordered=ordered, smoothing=smoothing
    )
    joint = in_plain_numbers(joint) if ordered else joint
    return shuffled_floor(as_counts(joint), spec, as_count(n_shuffles, "n_shuffles"), settings)


def shuffled_floor(table: Counts, spec: Spec, count: int, settings: Settings) -> NoiseFloor:
    """`noise_floor` of checked arguments, over `count` shuffles."""
    table = _as_sample(table, "The noise floor")
    strength = None if spec.ordered else spec.strength(table.values)
    score = partial(_score_shuffle, table, replace(spec, smoothing=strength))
    found = whole_draws(parallel_map(score, range(count), settings, "shuffles"))
    if skipped := count - len(found):
        warn(f"time_limit left no time for {skipped} of the {count} shuffles.")
    return NoiseFloor(float(found.mean()), found, skipped, not settings.deadline.cut_short)


def observed_deficiency(table: Counts, fit: Fit, settings: Settings) -> Deficiency:
    """The deficiency of a fitted map on the table as it was observed, whatever the smoothing."""
    if fit.feature_map is not None and fit.feature_map.gap is None:
        return fit.feature_map.deficiency
    encoder = as_encoder(fit.encoder, len(table.values), table.rows)
    return map_deficiency(table.normalised(), encoder, settings)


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
    """The table after a random permutation of the labels among the observations.

    `scipy.stats.random_table` does this too, but takes as long to load as a command does to run.
    """
    left = counts.sum(axis=1).astype(np.int64)
    shuffled = np.empty(counts.shape)
    for y, total in enumerate(counts.sum(axis=0)):
        shuffled[:, y] = column = rng.multivariate_hypergeometric(left, int(total))
        left = left - column
    return shuffled


def _as_sample(table: Counts, what: str) -> Counts:
    counts = round_counts(table.values)
    if not can_resample(counts):
        found = "more" if is_sample(counts) else "fractions"
        raise InputError(
            f"{what} needs whole counts of fewer than a billion observations, but the table holds "
            f"{found}. Give the counts, without weights."
        )
    return table._replace(values=counts)


def _mean_losses(forecasts: Array, train: Array, test: Array, scorer: Loss) -> list[float]:
    """What these forecasts of the label pay on the test fold, and on the training folds."""
    # Half a count for a label seen only in the test fold, which would make all log losses inf.
    new = test.any(axis=0) & ~train.any(axis=0)
    costs = scorer.costs(normalise_rows(forecasts + new * 0.5 / train.sum()))
    return [float(expect(counts / counts.sum(), costs).sum()) for counts in (test, train)]


def _score_fold(scorer: Loss, task: tuple[Counts, Array, Spec], settings: Settings) -> list[float]:
    train, test, spec = task
    grouping = fit_grouping(train, spec, settings).grouping
    return _mean_losses(grouping.posteriors[grouping.groups], train.values, test, scorer)


def _standard_error(risks: Array, reference: Array) -> Array:
    """Of the mean difference over folds, `[fold, k]`; infinite where either risk is."""
    finite = np.isfinite(risks) & np.isfinite(reference)
    differences = np.where(finite, risks, 0.0) - np.where(finite, reference, 0.0)
    unit = np.abs(differences).max() or 1.0
    errors = unit * (differences / unit).std(axis=0, ddof=1) / np.sqrt(len(risks))
    return np.asarray(np.where(finite.all(axis=0), errors, np.inf))


def _score_shuffle(table: Counts, spec: Spec, turn: int, settings: Settings) -> Draw:
    settings = settings.share(1.0)
    shuffled = table._replace(values=shuffle(table.values, settings.generator(turn)))
    # A search for a loss, or on smoothed rows, leaves the deficiency still to be found.
    certifies = spec.loss is None and not spec.smoothing
    fit = fit_grouping(shuffled, spec, settings.share(1.0 if certifies else 0.5))
    return Draw(observed_deficiency(shuffled, fit, settings).value, not settings.deadline.cut_short)
