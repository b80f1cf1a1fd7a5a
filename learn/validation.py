"""How much of a grouping is real: its risk on held-out data, and the deficiency of pure noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.display.names import listing
from ..core.display.trials import draws_sheet, held_out_sheet
from ..core.errors import InputError, warn
from ..core.inputs import Counts, as_encoder
from ..core.parallel import parallel_map
from ..core.pickles import stored
from ..core.results import Result
from ..core.settings import DEFAULT_TOL, Settings, as_count
from ..problems.deficiency.measure import Deficiency, map_deficiency
from ..solvers import Backend
from .columns import Layout
from .estimate import Draw, whole_draws
from .grouping import Fit, Spec, fit_table, read_counts
from .held_out import Forecasts, Trials
from .sample import DEFAULT_FOLDS, Sample, round_counts
from .smoothing import is_sample, smooth
from .sums import Sums


@stored()
@dataclass(frozen=True, eq=False, repr=False)
class HeldOutRisk(Result):
    """Mean losses on observations that played no part in the grouping or its posteriors.

    A log loss is infinite if an unsmoothed group rules out a label that then occurs.

    Attributes:
        n_groups: `[k]`, the numbers of groups that were tried, in increasing order.
        risks: `[k]`, the held-out risk of each.
        errors: `[k]`, the standard error of the gain `prior_risk - risks`.
        training_risks: `[k]`, the risks on the observations that were learnt from.
        prior_risk: The held-out risk with no feature at all.
        ungrouped_risk: The held-out risk with every category kept apart, and smoothed alike.
        chosen: The fewest groups that do about as well as any, as `FeatureGrouper("auto")` finds.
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
    n_folds: int = DEFAULT_FOLDS,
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
    pays the loss on the fold. A category that occurs only there is forecast by the prior.

    Args:
        joint: Whole counts `[x, y]`, of independent observations.
        n_groups: A number of groups, or several to choose among, such as `range(1, 9)`.
        loss: The loss that the groups are learnt for. For None, log loss stands in.
        scoring: The loss that is paid, such as a cost matrix `[y, action]`. By default it is
            `loss`, or log loss in nats.
        n_folds: At least 2.
        time_limit: Seconds for the whole call. The fewest groups are tried however late it is,
            and those that there is no time for are `skipped`, with a warning.
        n_jobs: The number of joblib workers, over folds.

    The other arguments are those of `learn_grouping`.

    >>> counts = [[400, 100], [410, 90], [100, 400], [95, 405]]
    >>> held_out_risk(counts, range(1, 5), loss="log").chosen
    2
    """
    settings = Settings.read(solver, tol, time_limit, random_state, n_jobs, progress)
    sizes = n_groups if isinstance(n_groups, Iterable) else [n_groups]
    sizes = sorted({as_count(size, "n_groups") for size in sizes})
    if not sizes:
        raise InputError("n_groups is empty. Give at least one number of groups.")
    n_folds = as_count(n_folds, "n_folds", 2)
    sums = read_counts(joint, ordered, smoothing)
    table = _as_sample(sums.table, "Held-out risk")
    if (total := table.values.sum()) < n_folds:
        raise InputError(f"joint has {total:g} observations, too few for {n_folds} folds.")
    rows, sample = Sample.of_table(table, "counts")
    rows, sample = sample.in_cells(rows, len(table.values))
    layout = Layout(np.arange(len(table.values)), table.rows, sums.order)
    sums = Sums.of(layout, rows, sample, sample.deal(n_folds, settings.generator()))
    spec = Spec(sizes[-1], loss, smoothing=smoothing, scoring=scoring)
    return cross_validate(sums, spec, sizes, settings)


def cross_validate(sums: Sums, spec: Spec, sizes: Sequence[int], settings: Settings) -> HeldOutRisk:
    """`held_out_risk` of a column's sums, for increasing numbers of groups."""
    trials = Trials(sums, spec)
    tried = trials.run(sizes, settings, to_the_end=True)
    if skipped := tuple(sizes[len(tried) :]):
        warn(
            f"time_limit left no time to try {len(skipped)} of the numbers of groups, from "
            f"{skipped[0]} up. Allow more time, or try fewer."
        )
    risks = np.array([trials.risk(trials.paid[size]) for size in tried])
    return HeldOutRisk(
        n_groups=np.array(tried),
        risks=risks,
        errors=np.where(np.isinf(risks), np.inf, [trials.gain(size).error for size in tried]),
        training_risks=np.array([trials.paid[size].training for size in tried]),
        prior_risk=trials.risk(trials.blind),
        ungrouped_risk=trials.risk(trials.pay([_ungrouped(*fold) for fold in trials.folds])),
        chosen=trials.choose(tried),
        n_folds=len(trials.folds),
        skipped=skipped,
        finished=not settings.deadline.cut_short,
    )


def _ungrouped(fold: Sums, spec: Spec) -> Forecasts:
    counts = fold.table.values
    return Forecasts(np.arange(len(counts)), smooth(counts, spec.strength(fold, counts)))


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
    spec = Spec(as_count(n_groups, "n_groups"), loss, hard, smoothing=smoothing)
    sums = read_counts(joint, ordered, smoothing)
    return shuffled_floor(sums, spec, as_count(n_shuffles, "n_shuffles"), settings)


def shuffled_floor(sums: Sums, spec: Spec, count: int, settings: Settings) -> NoiseFloor:
    """`noise_floor` of checked arguments, over `count` shuffles."""
    sums = sums._replace(table=_as_sample(sums.table, "The noise floor"), observed=None)
    if sums.order is None:
        spec = replace(spec, smoothing=spec.strength(sums, sums.table.values))
    score = partial(_score_shuffle, sums, spec)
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
    """Whether `shuffle` can take this table."""
    return is_sample(counts) and bool(counts.sum() < 1e9)  # NumPy's limit for hypergeometric draws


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


def _score_shuffle(sums: Sums, spec: Spec, turn: int, settings: Settings) -> Draw:
    settings = settings.share(1.0)
    shuffled = sums.table._replace(values=shuffle(sums.table.values, settings.generator(turn)))
    # A search for a loss, or on smoothed rows, leaves the deficiency still to be found.
    certifies = spec.loss is None and not spec.smoothing
    fit = fit_table(sums._replace(table=shuffled), spec, settings.share(1.0 if certifies else 0.5))
    return Draw(observed_deficiency(shuffled, fit, settings).value, not settings.deadline.cut_short)
