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
from ..core.inputs import as_finite, refuse_masked
from ..core.labels import number_labels
from ..core.settings import Settings, as_count
from ..formats.categories import warn_of_lookalikes
from ..formats.grouper import columns_of
from ..formats.upgrades import estimator_state
from .options import Sources, read_sources
from .sample import (
    DEFAULT_FOLDS,
    Fold,
    Sample,
    read_weights,
    warn_if_flattened,
    warn_if_quantity,
    warn_if_survey_weights,
)

_FOR_NUMBERS = 'FeatureGrouper the loss "squared"'


class Data(NamedTuple):
    """The arguments of `fit`, checked. All but `used` leave out the rows of weight 0."""

    columns: list[pd.Series]
    sample: Sample
    folds: list[Fold]
    used: Array
    given_weight: float


class ColumnEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A supervised transformer with a block of outputs for each column and each crossing."""

    cv: Any
    cross: Any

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

    def _read(
        self, X: Any, y: Any, weights: Any, groups: Any, settings: Settings, numeric: bool = False
    ) -> Data:
        columns = self._columns(X, reset=True)
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        refuse_masked(y, "y")
        if not (_is_real_array(y, 1) and len(y) == len(columns[0])):
            y = column_or_1d(y, warn=True)
            check_consistent_length(columns[0], y)
        weights, given = read_weights(weights, len(y))
        used = weights > 0
        warn_if_survey_weights(weights[used])
        if numeric:
            self.__dict__.pop("classes_", None)
            sample = Sample.of_numbers(_as_numbers(y)[used], weights[used])
        else:
            self.classes_, labels = _number_classes(y)
            sample = Sample(labels[used], weights[used], tuple(self.classes_.tolist()))
        if self.cv is None or isinstance(self.cv, Integral):
            if groups is not None:
                raise InputError("groups is for a splitter that uses it. Give cv=GroupKFold().")
            n_folds = DEFAULT_FOLDS if self.cv is None else as_count(self.cv, "cv", 2)
            folds = sample.deal(n_folds, settings.generator())
        else:
            folds = sample.folds_from(check_cv(self.cv).split(X, y, groups), used)
        columns = columns if used.all() else [column[used] for column in columns]
        self._crossings = read_sources(self.cross, columns)[len(columns) :]
        return Data(columns, sample, folds, used, given_weight=given)

    def _warn(self, data: Data, categories: Sequence[Any], flattened: Sequence[bool]) -> None:
        """Warn from the caller's process, as a worker's warnings are lost."""
        names = self._names()
        for name, own in zip(names, categories, strict=True):
            warn_of_lookalikes(own, f"Column {name!r}: the categories")
        warn_if_flattened(data.sample, data.given_weight, dict(zip(names, flattened, strict=True)))


def _is_real_array(data: Any, ndim: int) -> bool:
    """Whether this needs none of scikit-learn's checks, which take as long as a small fit."""
    plain = type(data) is np.ndarray and data.dtype.kind in "biuf"
    return plain and data.ndim == ndim and data.size > 0


def _as_numbers(y: Array) -> Array:
    numbers = y
    if y.dtype.kind in "OUS":
        numbers = np.asarray(pd.to_numeric(y.astype(object), errors="coerce"), dtype=float)
    for row in np.flatnonzero(~np.isfinite(numbers))[:1]:
        raise InputError(
            f'The loss "squared" needs finite numbers, but y[{row}] is {y[row]}. Drop rows with '
            "no value, or give another loss for classes."
        )
    return as_finite(numbers, "y", 1).values


def _number_classes(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    y = y.astype(y.dtype.newbyteorder("="), copy=False)  # pandas takes no other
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
