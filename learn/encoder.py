"""What the scikit-learn transformers share: reading X as columns, y as a target, and cv."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.inputs import as_weights, refuse_masked
from ..core.labels import number_labels
from ..core.settings import Settings, as_choice, as_count
from ..formats.categories import warn_of_lookalikes
from ..formats.grouper import columns_of
from ..formats.upgrades import estimator_state
from .options import Sources, read_sources
from .sample import DEFAULT_FOLDS, WEIGHTINGS, Fold, Sample, is_table, settle_weighting
from .targets import Target, check_numbers, warn_if_quantity

_FOR_NUMBERS = 'FeatureGrouper the loss "squared", "poisson" or "gamma"'


class Data(NamedTuple):
    """The arguments of `fit`, checked. All but `used` leave out the rows of weight 0.

    Attributes:
        splits: The folds of a splitter, if `cv` is one.
    """

    columns: list[pd.Series]
    sample: Sample
    splits: list[Fold] | None
    n_folds: int
    used: Array

    def folds(self, settings: Settings) -> list[Fold]:
        """The folds by which all the columns are cross-fitted."""
        return self.splits or self.sample.deal(self.n_folds, settings.generator())


class ColumnEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A supervised transformer with a block of outputs for each column and each crossing."""

    cv: Any
    cross: Any
    weighting: str

    def __getstate__(self) -> dict[str, Any]:
        record = dict(vars(self))
        parameters = {name: record.pop(name) for name in self._get_param_names() if name in record}
        return {"parameters": parameters, "record": record}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle gets its default."""
        state = estimator_state(state, self._get_param_names())
        type(self).__init__(self, **state["parameters"])
        self.__dict__.update(state["record"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    @property
    def _sources(self) -> list[Sources]:
        return [*((j,) for j in range(self.n_features_in_)), *self._crossings]

    def _names(self, input_features: Any = None) -> list[str]:
        """A name for each column and each crossing."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        found = list(map(str, names))
        for places in self._crossings:
            name = "_x_".join(found[j] for j in places)
            while name in found:
                name += "_"
            found.append(name)
        return found

    def _columns(self, X: Any, reset: bool) -> list[pd.Series]:
        """Each column with its own dtype, which one array for them all would lose."""
        refuse_masked(X, "X")
        if not (_is_real_array(X, 2) or (hasattr(X, "columns") and min(X.shape))):
            kind = object if isinstance(X, list | tuple) else None
            X = check_array(X, dtype=kind, ensure_all_finite=False, estimator=self, input_name="X")
        validate_data(self, X, skip_check_array=True, reset=reset)
        names = getattr(self, "feature_names_in_", [None] * self.n_features_in_)
        pairs = zip(columns_of(X), names, strict=True)
        return [column if column.name == name else column.rename(name) for column, name in pairs]

    def _read(self, X: Any, y: Any, weights: Any, groups: Any, family: str | None = None) -> Data:
        columns = self._columns(X, reset=True)
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        y = as_target(y, columns[0])
        weights, weighting = self._weights(weights, columns, y)
        used = weights > 0
        if family:
            self.__dict__.pop("classes_", None)
            numbers = as_quantity(y, family)[used]
            target = Target.of_numbers(numbers, family)
            labels = target.fractions(numbers)
        else:
            self.classes_, labels = _number_classes(y)
            target, labels = Target(tuple(self.classes_.tolist())), labels[used]
        sample = Sample.weighed(target, labels, weights[used], weighting)
        splits, n_folds = None, DEFAULT_FOLDS
        if not (self.cv is None or isinstance(self.cv, Integral)):
            splits = sample.folds_from(check_cv(self.cv).split(X, y, groups), used)
        elif groups is not None:
            raise InputError("groups is for a splitter that uses it. Give cv=GroupKFold().")
        elif self.cv is not None:
            n_folds = as_count(self.cv, "cv", 2)
        columns = columns if used.all() else [column[used] for column in columns]
        self._crossings = read_sources(self.cross, columns)[len(columns) :]
        return Data(columns, sample, splits, n_folds, used)

    def _weights(self, given: Any, columns: Sequence[pd.Series], y: Array) -> tuple[Array, str]:
        """`sample_weight`, checked, and what it means."""
        weighting = as_choice(self.weighting, "weighting", WEIGHTINGS)
        if given is None:
            return np.ones(len(y)), "counts"
        given = np.full(len(y), given) if np.isscalar(given) else given
        weights = as_weights(given, "sample_weight", 1).values
        if len(weights) != len(y):
            raise InputError(f"sample_weight has {len(weights)} entries for {len(y)} rows.")
        if not weights.any():
            raise InputError("sample_weight is all zero. Some weight must be positive.")
        tabular = weighting == "auto" and _is_table(columns, y)
        return weights, settle_weighting(weighting, weights, tabular)

    def _warn_of_lookalikes(self, categories: Sequence[Any]) -> None:
        """Warn from the caller's process, as a worker's warnings are lost."""
        for name, own in zip(self._names(), categories, strict=True):
            warn_of_lookalikes(own, f"Column {name!r}: the categories")


def _is_table(columns: Sequence[pd.Series], y: Array) -> bool:
    values = np.zeros(len(y), dtype=int)
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        values = pd.factorize(values * len(distinct) + codes)[0]
    labels, classes = pd.factorize(y, use_na_sentinel=False)
    n_cells = len(pd.unique(values * len(classes) + labels))
    return is_table(len(y), n_cells, values.max() + 1, len(classes))


def as_target(y: Any, column: pd.Series) -> Array:
    """y as a vector as long as a column of X, in the byte order that pandas takes."""
    refuse_masked(y, "y")
    if not (_is_real_array(y, 1) and len(y) == len(column)):
        y = column_or_1d(y, warn=True)
        check_consistent_length(column, y)
    return np.asarray(y.astype(y.dtype.newbyteorder("="), copy=False))


def _is_real_array(data: Any, ndim: int) -> bool:
    """Whether this needs none of scikit-learn's checks, which take as long as a small fit."""
    plain = type(data) is np.ndarray and data.dtype.kind in "biuf"
    return plain and data.ndim == ndim and data.size > 0


def as_quantity(y: Array, family: str) -> Array:
    is_text = y.dtype.kind in "OUS"
    numbers = np.asarray(pd.to_numeric(y.astype(object), "coerce") if is_text else y, dtype=float)
    check_numbers(numbers, family, y)
    return numbers


def _number_classes(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    if y.dtype.kind in "biu":
        places, classes = pd.factorize(y, sort=True)
        warn_if_quantity(classes, "y", _FOR_NUMBERS)
        return classes, places
    codes, distinct = number_labels(pd.Series(y, dtype=y.dtype if y.dtype.kind == "O" else None))
    if None in distinct:
        raise InputError("y has missing values (NaN). Drop those rows, or name them a class.")
    firsts = np.empty(len(distinct), dtype=int)
    firsts[codes] = np.arange(len(codes))
    if y.dtype.kind == "f" and np.isfinite(y).all() and (y % 1).any():
        raise InputError(
            f"Unknown label type: y is continuous, with {len(distinct):,} different numbers. For a "
            f"numeric target, give {_FOR_NUMBERS}."
        )
    check_classification_targets(np.tile(y[firsts], 3))
    classes, places = np.unique(y[firsts], return_inverse=True)
    if y.dtype.kind == "f":
        warn_if_quantity(distinct, "y", _FOR_NUMBERS)
    return classes, places[codes]
