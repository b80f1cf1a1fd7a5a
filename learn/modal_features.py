"""The scikit-learn transformer from categories to their modal features."""

from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Array, normalise_rows
from ..core.labels import number_crossings
from ..core.limits import check_size
from ..core.parallel import parallel_map
from ..core.pickles import stored
from ..core.settings import Settings, as_count
from ..formats.categories import find_rows
from ..problems.modal.modes import modes
from .columns import read_column
from .encoder import ColumnEncoder
from .grouping import Spec
from .sample import DEFAULT_FOLDS, Fold, Sample
from .smoothing import smooth
from .sums import Sums

_MOST_FEATURES = 10**9


@stored()
class ModalFeatures(ColumnEncoder):
    """Replace each category by its leading modal features: the functions most correlated with y.

    Each column is counted against y, smoothed, and passed to `modes`. Its features have mean 0
    and variance 1 on the training data, and are uncorrelated. Missing values are a category of
    their own, and an unseen category gets 0. So does every category in a mode that the table
    lacks: it has fewer modes than it has categories or classes.

    Args:
        n_modes: The features for each column. None gives one fewer than the classes.
        smoothing: Pseudo-counts per category, `"auto"` for empirical Bayes, or None for none.
            Smoothing draws the features of rare categories toward 0.
        cv: As for `FeatureGrouper`, like `cross` and `weighting`.
        random_state: The seed of the folds.
        n_jobs: The number of joblib workers, over columns.

    Attributes:
        classes_: The classes, sorted.
        categories_: For each column and then each crossing, its categories; missing is None.
        features_: For each, `[category, mode]`.
        correlations_: `[column, mode]`, those of the smoothed tables.
        smoothing_: `[column]`, the pseudo-counts that were used.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if they had any.

    >>> X = [["a"], ["a"], ["b"], ["b"]]
    >>> ModalFeatures().fit(X, [0, 0, 1, 1]).transform([["a"], ["b"], ["new"]]).round(6).tolist()
    [[1.0], [-1.0], [0.0]]
    """

    def __init__(
        self,
        n_modes: int | None = None,
        smoothing: Any = "auto",
        *,
        cv: Any = DEFAULT_FOLDS,
        cross: Any = (),
        weighting: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_modes = n_modes
        self.smoothing = smoothing
        self.cv = cv
        self.cross = cross
        self.weighting = weighting
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "ModalFeatures":
        """Find each column's modes. The arguments are those of `FeatureGrouper.fit`."""
        self._fit(X, y, sample_weight, groups, cross_fit=False)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Array:
        """Fit, and give each row the features of its category's counts outside its fold."""
        used, blocks = self._fit(X, y, sample_weight, groups, cross_fit=self.cv is not None)
        if self.cv is not None and used.all():
            return np.hstack(blocks)
        features = self._features(X)
        if self.cv is not None:
            features[used] = np.hstack(blocks)
        return features

    def transform(self, X: Any) -> Array:
        """The features of each cell, `[row, column * mode]`."""
        check_is_fitted(self, "features_")
        return self._features(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """`<column>_mode0`, `<column>_mode1` and so on."""
        check_is_fitted(self, "features_")
        names, modes = self._names(input_features), range(self.correlations_.shape[1])
        return np.array([f"{name}_mode{i}" for name in names for i in modes], dtype=object)

    def _fit(
        self, X: Any, y: Any, weights: Any, groups: Any, cross_fit: bool
    ) -> tuple[Array, list[Array]]:
        settings = Settings.read(random_state=self.random_state, n_jobs=self.n_jobs)
        data = self._read(X, y, weights, groups)
        most = max(len(self.classes_) - 1, 1)
        n_modes = most if self.n_modes is None else as_count(self.n_modes, "n_modes")
        jobs = [[data.columns[j] for j in places] for places in self._sources]
        check_size(
            "The features", len(data.used) * cross_fit, len(jobs) * n_modes, limit=_MOST_FEATURES
        )
        folds = data.folds(settings) if cross_fit else []
        task = partial(_column_modes, data.sample, folds, n_modes, self.smoothing)
        found = parallel_map(task, jobs, settings, "columns")
        self.categories_ = [one.categories for one in found]
        self.features_ = [one.features for one in found]
        self.correlations_ = np.array([one.correlations for one in found])
        self.smoothing_ = np.array([one.strength for one in found])
        self._warn_of_lookalikes(self.categories_)
        return data.used, [one.cross_fitted for one in found]

    def _features(self, X: Any) -> Array:
        columns, blocks = self._columns(X, reset=False), []
        check_size("The features", len(columns[0]), self.correlations_.size, limit=_MOST_FEATURES)
        fitted = zip(self._sources, self.categories_, self.features_, strict=True)
        for places, known, features in fitted:
            codes, distinct = number_crossings([columns[j] for j in places])
            rows = find_rows(distinct, known)
            blocks.append(np.where(rows[:, None] < 0, 0.0, features[rows])[codes])
        return np.hstack(blocks)


class _ColumnModes(NamedTuple):
    categories: tuple[Hashable, ...]
    features: Array
    correlations: Array
    strength: float
    cross_fitted: Array


def _column_modes(
    sample: Sample,
    folds: list[Fold],
    n_modes: int,
    smoothing: Any,
    parts: list[pd.Series],
    _: Settings,
) -> _ColumnModes:
    """One column's modes, padded with zeros to `n_modes`."""
    column = read_column(parts)
    sums, codes = Sums.of(column.as_categories(), column.codes, sample, folds), column.codes
    counts, prior = sums.table.values, sums.prior
    check_size("The modal features", len(counts), n_modes)
    strength = Spec(n_modes, smoothing=smoothing).strength(sums, counts)
    found = modes(smooth(counts, strength))
    count = min(n_modes, int((found.correlations > 1e-12).sum()))
    features, correlations = np.zeros((len(counts), n_modes)), np.zeros(n_modes)
    features[:, :count] = found.x_features[:, :count]
    correlations[:count] = found.correlations[:count]
    # A feature is E[g(Y) | x] / correlation, so it is linear in the category's posterior.
    projection = found.y_features[:, :count] / correlations[:count]
    cross_fitted = np.zeros((len(codes) if folds else 0, n_modes))
    for fold, split in zip(folds, sums.splits, strict=True):
        train = sums.training(split).table.values
        rows = normalise_rows(train + strength * prior) @ projection
        rows[~train.any(axis=1)] = 0.0
        cross_fitted[fold.rows, :count] = rows[codes[fold.rows]]
    return _ColumnModes(tuple(column.values), features, correlations, strength, cross_fitted)
