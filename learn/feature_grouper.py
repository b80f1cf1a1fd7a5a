"""The scikit-learn transformer from categories and numbers to groups."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Array
from ..core.errors import InputError, warn
from ..core.losses import NAMED
from ..core.parallel import parallel_map
from ..core.pickles import stored
from ..core.settings import DEFAULT_TOL, Settings, as_choice, as_count
from ..formats.grouper import Grouper, Output
from ..solvers import Backend
from .columns import MAX_BINS
from .cross_fitting import cross_fit
from .encoder import ColumnEncoder, Data, as_target
from .fitting import ColumnFit, fit_column
from .grouping import DEFAULT_GROUPS, Spec
from .options import Plan, make_plans
from .record import from_record, to_record
from .sample import DEFAULT_FOLDS, Fold, Sample
from .summary import rank_columns, read_new_sample, score_columns
from .targets import FAMILIES

OUTPUTS = ("group", "posterior", "woe")


@stored()
class FeatureGrouper(ColumnEncoder):
    """Merge each column's categories into a few groups that keep what they say about the target.

    Each column is counted against y and grouped as by `learn_grouping`. Missing values are a
    category of their own. A category not seen in `fit` gets the prior, a weight of evidence of 0,
    or the number of the group nearest the prior. `fit_transform` cross-fits, so it differs
    from `fit` followed by `transform`.

    `n_groups`, `min_share`, `monotone` and `special` also take `{column: value}`, where a column
    is a name, a position or a tuple in `cross`. The columns left out get the default.

    Args:
        n_groups: The most groups for each column, or `"auto"` to choose by held-out risk.
        loss: A loss to minimise: a name, a cost matrix `[class, action]` or a loss object. None
            aims at the deficiency, which bounds the gap of every bounded loss. `"squared"`,
            `"poisson"` and `"gamma"` take y for a number: any, a frequency, and an amount.
        smoothing: Pseudo-counts per category, `"auto"` for empirical Bayes, or None for none.
        intervals: The columns to cut into intervals: a list of names or positions, True for all
            or False for none. `"auto"` cuts numbers, times, durations and ordered Categoricals,
            except whole numbers that do clearly better as codes on held-out rows.
        max_bins: Cuts fall between at most this many bins of about equal weight.
        cv: The number of folds, a scikit-learn splitter, or None for no cross-fitting.
        cross: Tuples of columns. The combinations of each are grouped, after the columns.
        output: `"group"` for its number, `"posterior"` for its class rates or its mean, or `"woe"`
            for its weight of evidence, log P(group | class) / P(group | any other class). These
            have a column for each class; with two classes, only for the second.
        min_share: The least share of the observations in any group.
        monotone: `"increasing"`, `"decreasing"` or `"auto"`: the trend over intervals in the rate
            of the second of two classes, or in the mean.
        special: Codes, such as -9 for "not asked", that stand outside the order of intervals.
        weighting: What `sample_weight` means. With `"rows"`, each row is one observation, and the
            scale of the weights plays no part. With `"counts"`, a weight is a number of
            observations. `"auto"` is rows, unless X and y are evidently a table with one row for
            each value and label: whole weights are then counts, and others are exact shares.
        solver: The back end of the search.
        tol: Its tolerance.
        time_limit: Seconds for all the columns together.
        random_state: The seed of the folds and the search.
        n_jobs: The number of joblib workers: over columns, or over restarts if there is one.

    Attributes:
        classes_: The classes, sorted, unless y is a number.
        groupings_: A `Grouping` for each column, and then for each crossing.
        posteriors_: For each, `[group, class]`, after smoothing. For a numeric target see the
            groupings' `means`.
        smoothing_: For each, the pseudo-counts that were used.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if they had any.

    >>> X = [["a"], ["a"], ["b"], ["b"], ["c"], ["c"]]
    >>> FeatureGrouper(2).fit(X, [0, 0, 1, 1, 0, 0]).transform([["a"], ["b"], ["c"]]).tolist()
    [[0], [1], [0]]
    """

    def __init__(
        self,
        n_groups: Any = DEFAULT_GROUPS,
        loss: Any = None,
        smoothing: Any = "auto",
        *,
        intervals: Any = "auto",
        max_bins: int = MAX_BINS,
        cv: Any = DEFAULT_FOLDS,
        cross: Any = (),
        output: str = "group",
        min_share: Any = 0,
        monotone: Any = None,
        special: Any = (),
        weighting: str = "auto",
        solver: str | Backend = "auto",
        tol: float = DEFAULT_TOL,
        time_limit: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_groups = n_groups
        self.loss = loss
        self.smoothing = smoothing
        self.intervals = intervals
        self.max_bins = max_bins
        self.cv = cv
        self.cross = cross
        self.output = output
        self.min_share = min_share
        self.monotone = monotone
        self.special = special
        self.weighting = weighting
        self.solver = solver
        self.tol = tol
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = [] if self.output == "group" else ["float64"]
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> "FeatureGrouper":
        """Learn each column's groups. `groups` is for a `cv` such as `GroupKFold`."""
        self._fit(X, y, sample_weight, groups, cross_fits=False)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Array:
        """Fit, and give each row the output for what the other folds say of its value.

        So a later step cannot learn a row's own label from it. Groups are those of `transform`,
        with the same numbers.
        """
        used, blocks = self._fit(X, y, sample_weight, groups, cross_fits=self.cv is not None)
        if self.cv is not None and used.all():
            return np.hstack(blocks)
        outputs = self._grouper()._encode(self._columns(X, reset=False))
        if self.cv is not None:
            outputs[used] = np.hstack(blocks)
        return outputs

    def transform(self, X: Any) -> Array:
        """The `output` of each cell and each crossing, `[row, output]`."""
        return self._grouper()._encode(self._columns(X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The columns' names, `<a>_x_<b>` for a crossing, and `_<class>` if each class has one."""
        return self._grouper(input_features).get_feature_names_out()

    def to_sql(self, table: str | Sequence[str], *, dialect: str | None = None) -> str:
        """One SELECT of this table's columns, followed by the outputs of `transform`.

        The `dialect` is `"duckdb"`, `"sqlite"`, `"postgres"` or `"mysql"`, which is also for
        MariaDB. None gives a query for any of the first three, under their default collations.
        """
        return self._grouper().to_sql(table, dialect=dialect)

    def summary(self, X: Any = None, y: Any = None, *, sample_weight: Any = None) -> pd.DataFrame:
        """A row for each column and crossing, ranked by its `gain` over using no feature.

        The gain is the fall in mean loss when each column is used alone: in nats for log loss or
        the deficiency, and in mean deviance for a numeric target. Without data it is
        cross-validated.

        With X and y that `fit` never saw, it is measured on them. The frame then also has `loss`,
        which is what the groups cost beside the ungrouped column, smoothed alike; 95%
        intervals `gain_lower`, `gain_upper`, `loss_lower` and `loss_upper`; and the share of the
        observations whose value is `unseen`. Rows must be independent. `sample_weight` is read as
        in `fit`.
        """
        check_is_fitted(self, "groupings_")
        if not (fits := self._fits):
            raise InputError(
                "summary needs the training counts, which the version of lecam that fitted this "
                "grouper did not keep. Fit it again. For its groups, see groupings_[i].to_frame()."
            )
        if X is None and y is None and sample_weight is None:
            gains = [fit.gain().value for fit in fits]
            return rank_columns(self._names(), fits, {"gain": gains})
        if X is None or y is None:
            raise InputError("summary takes both X and y, or neither.")
        columns = self._columns(X, reset=False)
        y = as_target(y, columns[0])
        weights, weighting = self._weights(sample_weight, columns, y)
        used = weights > 0
        test = read_new_sample(fits[0].sums.target, y[used], weights[used], weighting)
        parts = [[columns[j][used] for j in places] for places in self._sources]
        return rank_columns(self._names(), fits, score_columns(fits, parts, test))

    @property
    def _fits(self) -> list[ColumnFit]:
        return list(map(from_record, self._training, self.groupings_))

    def _fit(
        self, X: Any, y: Any, weights: Any, groups: Any, cross_fits: bool
    ) -> tuple[Array, list[Any]]:
        settings = Settings.read(
            self.solver, self.tol, self.time_limit, self.random_state, self.n_jobs
        )
        max_bins = as_count(self.max_bins, "max_bins", 2)
        named = isinstance(self.loss, str) and as_choice(self.loss, "loss", (*NAMED, *FAMILIES))
        family = self.loss if named in FAMILIES else None
        self._check_output(family is not None)
        data = self._read(X, y, weights, groups, family)
        spec = Spec(DEFAULT_GROUPS, self.loss, smoothing=self.smoothing, max_bins=max_bins)
        plans = make_plans(self, replace(spec, n_folds=data.n_folds), data.columns, self._sources)
        folds = data.folds(settings) if cross_fits else None
        task = partial(_fit_plan, data.sample, data.splits, folds, self.output)
        found = parallel_map(
            task, plans, settings, "columns", at_least=len(plans), divide_time=True
        )
        self._keep([fit for fit, _ in found], data)
        if settings.deadline.cut_short and any(plan.spec.choices for plan in plans):
            warn("time_limit cut the choice of n_groups short, so larger numbers may do better.")
        return data.used, [block for _, block in found]

    def _keep(self, fits: Sequence[ColumnFit], data: Data) -> None:
        names = [tuple(data.columns[j].name for j in places) for places in self._sources]
        self._training = [to_record(fit) for fit in fits]
        self.groupings_ = [
            replace(fit.grouping, columns=None if None in own else own)
            for fit, own in zip(fits, names, strict=True)
        ]
        self.posteriors_ = [grouping.posteriors for grouping in self.groupings_]
        self.smoothing_ = np.array([grouping.smoothing for grouping in self.groupings_])
        self._warn_of_lookalikes([grouping.x_labels or () for grouping in self.groupings_])

    def _check_output(self, numeric: bool) -> None:
        if as_choice(self.output, "output", OUTPUTS) == "woe" and numeric:
            raise InputError("output='woe' is for classes. A number's mean is output='posterior'.")

    def _grouper(self, input_features: Any = None) -> Grouper:
        """The fitted map as a plain record, which needs no scikit-learn."""
        check_is_fitted(self, "groupings_")
        self._check_output(self.groupings_[0].means is not None)
        names, outputs = self._names(input_features), []
        for places, name, grouping in zip(self._sources, names, self.groupings_, strict=True):
            output, titles = Output.of(grouping, self.output), [name]
            if output.values is not None and output.values.shape[1] > 1:
                titles = [f"{name}_{label}" for label in self.classes_]
            outputs.append(output._replace(sources=places, names=tuple(titles)))
        columns = tuple(names[: self.n_features_in_])
        return Grouper(columns, hasattr(self, "feature_names_in_"), tuple(outputs), self.output)


def _fit_plan(
    sample: Sample,
    splits: list[Fold] | None,
    folds: list[Fold] | None,
    output: str,
    plan: Plan,
    settings: Settings,
) -> tuple[ColumnFit, Array | None]:
    """The fit and, given `folds`, the rows' outputs. Each has half of the time."""
    fit = fit_column(plan.column, sample, plan.spec, settings.share(0.5 if folds else 1.0), splits)
    if folds is None:
        return fit, None
    return fit, cross_fit(fit, plan.column.codes, sample, folds, output, settings)
