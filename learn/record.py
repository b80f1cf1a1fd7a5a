"""What a fitted `FeatureGrouper` keeps of each column's training sample, for `summary`.

Pickles hold it as it is, so it is a stored format: a change needs an upgrade in
`formats/upgrades.py`. It holds only arrays, numbers and the user's own arguments.
"""

from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from ..core.arrays import Array
from ..core.inputs import Counts
from ..formats.grouping import Grouping
from .fitting import ColumnFit
from .grouping import Fit, Spec
from .held_out import Gain
from .ordering import Order
from .sums import Split, Sums
from .targets import Target

_SETTINGS = ("loss", "smoothing", "min_share", "monotone")


class ColumnRecord(TypedDict):
    """The rows x are those of the column's `Grouping`, which has their names and their order.

    Attributes:
        counts: `[x, y]`. For a numeric target, the shares of its two ends of its span.
        posteriors: `[group, y]`, in the same terms.
        target: The fields of a `Target`.
        exact: Whether the counts are exact shares.
        bins: `[x, 2]`, the least and greatest position in each row of the order, if any.
        n_groups: The most groups that were asked for, or chosen.
        settings: The other arguments for this column.
        gain: The cross-validated gain and its standard error, if `fit` had to find them.
        folds: Otherwise, each fold's `train` and `test` counts in the `cells` that it changes,
            and for a numeric target the `overlap`, from which follows the spread in each row.
    """

    counts: Array
    posteriors: Array
    target: dict[str, Any]
    exact: bool
    bins: Array | None
    n_groups: int
    settings: dict[str, Any]
    gain: tuple[float, float] | None
    folds: list[dict[str, Any]]


def to_record(fit: ColumnFit) -> ColumnRecord:
    sums, gain = fit.sums, fit.known_gain
    return ColumnRecord(
        counts=sums.table.values,
        posteriors=fit.fit.grouping.posteriors,
        target=sums.target._asdict(),
        exact=sums.exact,
        bins=sums.order.spans if sums.order else None,
        n_groups=fit.spec.n_features,
        settings={name: getattr(fit.spec, name) for name in _SETTINGS},
        gain=None if gain is None else (gain.value, gain.error),
        folds=[split._asdict() for split in sums.splits] if gain is None else [],
    )


def from_record(record: ColumnRecord, grouping: Grouping) -> ColumnFit:
    target, inside, bins = Target(**record["target"]), grouping.in_order, record["bins"]
    table = Counts(record["counts"], grouping.x_labels, target.classes)
    scale = None if bins is None else grouping.scale
    order = None if inside is None else Order(inside, bins, scale)
    sums = Sums(table, order, target, [Split(**fold) for fold in record["folds"]], record["exact"])
    prior = None if grouping.prior is None else sums.prior
    grouping = replace(grouping, posteriors=record["posteriors"], prior=prior, means=None)
    return ColumnFit(
        sums=sums,
        spec=Spec(record["n_groups"], **record["settings"]),
        fit=Fit(grouping, None, finished=True),
        places=np.arange(len(table.values)),
        known_gain=None if record["gain"] is None else Gain(*record["gain"]),
    )
