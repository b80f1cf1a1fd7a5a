"""scikit-learn transformers for columns of categories."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.inputs import as_weights
from ..core.labels import number_labels
from ..core.limits import check_size
from ..core.parallel import parallel_map
from ..core.pickles import public
from ..core.settings import DEFAULT_TOL, Settings, as_count
from ..formats.grouping import find_rows
from ..solvers import Backend
from .columns import Sample, column_modes, group_column, is_measurement
from .grouping import Recipe


class _ColumnEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """What the transformers share: reading X as columns, and y as classes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _columns(self, X: Any, reset: bool) -> list[pd.Series]:
        """Each column with its own dtype, which one array for them all would lose."""
        if isinstance(X, pd.DataFrame) and X.size:
            columns = [X.iloc[:, j] for j in range(X.shape[1])]
        elif hasattr(X, "get_columns") and min(X.shape):  # Polars
            columns = [
                pd.Series(c.to_list(), dtype=object) if c.null_count() else pd.Series(c.to_numpy())
                for c in X.get_columns()
            ]
        else:
            kind = object if isinstance(X, list | tuple) else None
            X = check_array(X, dtype=kind, ensure_all_finite=False, estimator=self, input_name="X")
            columns = [pd.Series(c, dtype=object if X.dtype.kind == "O" else None) for c in X.T]
        validate_data(self, X, skip_check_array=True, reset=reset)
        names = getattr(self, "feature_names_in_", [None] * len(columns))
        return [c.rename(name) for c, name in zip(columns, names, strict=True)]

    def _sample(self, X: Any, y: Any, sample_weight: Any) -> tuple[list[pd.Series], Sample]:
        columns = self._columns(X, reset=True)
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        check_consistent_length(columns[0], y)
        if pd.isna(y).any():
            raise InputError("y has missing values (NaN). Drop those rows, or name them a class.")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = np.ones(len(y))
        if sample_weight is not None:
            given = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
            weights = as_weights(given, "sample_weight", 1).values
            if len(weights) != len(y):
                raise InputError(f"sample_weight has {len(weights)} entries for {len(y)} rows.")
            if not weights.any():
                raise InputError("sample_weight is all zero. Some weight must be positive.")
            if (weights % 1).any():
                # Such weights do not say how much data there is; Kish's effective size does.
                weights = weights / weights.max()
                weights = weights * (weights.sum() / (weights @ weights))
        used = weights > 0
        sample = Sample(labels[used], weights[used], tuple(self.classes_.tolist()))
        return columns if used.all() else [column[used] for column in columns], sample


@public("lecam.learn")
class FeatureGrouper(OneToOneFeatureMixin, _ColumnEncoder):  # type: ignore[misc]
    """Merge each column's categories into a few groups that keep what they say about the class.

    Each column is counted against y and passed to `learn_grouping`. Missing values are a category
    of their own. A category not seen in `fit` joins the group whose posterior is nearest the
    prior. `fit_transform` is `fit` followed by `transform`.

    Args:
        n_groups: The most groups for each column.
        loss: A loss to minimise: a name, a cost matrix `[class, action]` or a loss object. None
            minimises the deficiency, which bounds the gap of every bounded loss.
        smoothing: Pseudo-counts per category, `"auto"` for empirical Bayes, or None for none.
        intervals: The columns to cut into intervals: a list of names or positions, True for all,
            False for none, or `"auto"` for those with numbers that are not whole.
        max_bins: Cuts fall between at most this many bins of about equal weight.
        time_limit: Seconds for all the columns together.
        n_jobs: The number of joblib workers: over columns, or over restarts if there is one.

    Attributes:
        classes_: The classes, sorted.
        groupings_: A `Grouping` for each column, which `save_grouping` can write.
        posteriors_: For each column, `[group, class]`, after smoothing.
        smoothing_: `[column]`, the pseudo-counts that were used.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if they had any.

    >>> X = [["a"], ["a"], ["b"], ["b"], ["c"], ["c"]]
    >>> FeatureGrouper(2).fit(X, [0, 0, 1, 1, 0, 0]).transform([["a"], ["b"], ["c"]]).tolist()
    [[0], [1], [0]]
    """

    def __init__(
        self,
        n_groups: int = 8,
        loss: Any = None,
        smoothing: Any = "auto",
        *,
        intervals: Any = "auto",
        max_bins: int = 256,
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
        self.solver = solver
        self.tol = tol
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []  # group numbers are integers
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "FeatureGrouper":
        """Learn each column's groups.

        Whole weights are counts of repeated rows. Others are scaled to sum to their effective
        sample size, `sum(w)^2 / sum(w^2)`.
        """
        settings = Settings.read(
            self.solver, self.tol, self.time_limit, self.random_state, self.n_jobs
        )
        recipe = Recipe(as_count(self.n_groups, "n_groups"), self.loss, self.smoothing)
        columns, sample = self._sample(X, y, sample_weight)
        task = partial(group_column, sample, recipe, as_count(self.max_bins, "max_bins", 2))
        jobs = list(zip(columns, self._cut(columns), strict=True))
        self.groupings_ = parallel_map(
            task, jobs, settings, "columns", at_least=len(jobs), divide_time=True
        )
        self.posteriors_ = [grouping.posteriors for grouping in self.groupings_]
        self.smoothing_ = np.array([grouping.smoothing for grouping in self.groupings_])
        return self

    def transform(self, X: Any) -> Array:
        """The group number of each cell, `[row, column]`."""
        check_is_fitted(self, "groupings_")
        pairs = zip(self.groupings_, self._columns(X, reset=False), strict=True)
        return np.column_stack([grouping.assign(column) for grouping, column in pairs])

    def _cut(self, columns: list[pd.Series]) -> list[bool]:
        wanted, names = self.intervals, [column.name for column in columns]
        if isinstance(wanted, str) and wanted == "auto":
            return [is_measurement(column) for column in columns]
        if isinstance(wanted, bool):
            return [wanted] * len(columns)
        if isinstance(wanted, str) or not np.iterable(wanted):
            raise InputError(
                f"intervals must be 'auto', True, False or a list of columns; got {wanted!r}."
            )
        known = {*names, *range(len(names))}
        for key in (keys := list(wanted)):
            if isinstance(key, bool) or not isinstance(key, str | Integral) or key not in known:
                raise InputError(f"intervals names {key!r}, which is not a column of X.")
        return [j in keys or name in keys for j, name in enumerate(names)]


@public("lecam.learn")
class ModalFeatures(_ColumnEncoder):
    """Replace each category by its leading modal features: the functions most correlated with y.

    Each column is counted against y, smoothed, and passed to `modes`. Its features have mean 0
    and variance 1 on the training data, and are uncorrelated. Missing values are a category of
    their own, and an unseen category gets 0. So does every category in a mode that the table
    lacks: it has fewer modes than it has categories or classes.

    Args:
        n_modes: The features for each column. None gives one fewer than the classes.
        smoothing: Pseudo-counts per category, `"auto"` for empirical Bayes, or None for none.
            Smoothing draws the features of rare categories toward 0.
        n_jobs: The number of joblib workers, over columns.

    Attributes:
        classes_: The classes, sorted.
        categories_: For each column, its categories; missing is None.
        features_: For each column, `[category, mode]`.
        correlations_: `[column, mode]`, those of the smoothed tables.
        smoothing_: `[column]`, the pseudo-counts that were used.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if they had any.

    >>> X = [["a"], ["a"], ["b"], ["b"]]
    >>> ModalFeatures().fit(X, [0, 0, 1, 1]).transform([["a"], ["b"], ["new"]]).round(6).tolist()
    [[1.0], [-1.0], [0.0]]
    """

    def __init__(
        self, n_modes: int | None = None, smoothing: Any = "auto", *, n_jobs: int | None = None
    ) -> None:
        self.n_modes = n_modes
        self.smoothing = smoothing
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "ModalFeatures":
        """Find each column's modes. Weights count as in `FeatureGrouper.fit`."""
        columns, sample = self._sample(X, y, sample_weight)
        most = max(len(self.classes_) - 1, 1)
        n_modes = most if self.n_modes is None else as_count(self.n_modes, "n_modes")
        task = partial(column_modes, sample, n_modes, self.smoothing)
        found = parallel_map(task, columns, Settings.read(n_jobs=self.n_jobs), "columns")
        categories, features, correlations, strengths = zip(*found, strict=True)
        self.categories_, self.features_ = list(categories), list(features)
        self.correlations_, self.smoothing_ = np.array(correlations), np.array(strengths)
        return self

    def transform(self, X: Any) -> Array:
        """The features of each cell, `[row, column * mode]`."""
        check_is_fitted(self, "features_")
        columns, blocks = self._columns(X, reset=False), []
        check_size("The features", len(columns[0]), self.correlations_.size, limit=10**9)
        for column, known, features in zip(columns, self.categories_, self.features_, strict=True):
            codes, distinct = number_labels(column)
            rows = find_rows(distinct, known)
            blocks.append(np.where(rows[:, None] < 0, 0.0, features[rows])[codes])
        return np.hstack(blocks)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """`<column>_mode0`, `<column>_mode1` and so on."""
        check_is_fitted(self, "features_")
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        modes = range(self.correlations_.shape[1])
        return np.array([f"{name}_mode{i}" for name in names for i in modes], dtype=object)
