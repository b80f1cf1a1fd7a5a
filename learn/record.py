"""What a fitted `FeatureGrouper` keeps of each column's training sample, for `summary`.

Pickles hold it as it is, so it is a stored format: a change needs an upgrade in
`formats/upgrades.py`. It holds only arrays, numbers and the user's own arguments.
"""

from dataclasses import replace
from typing import Any, TypedDict

from ..core.arrays import Array
from ..core.inputs import Counts
from ..formats.grouping import Grouping
from .cross_fitting import Candidate
from .grouping import Spec
from .ordering import Order
from .sample import PackedSplit
from .selection import ColumnFit

_SETTINGS = ("loss", "smoothing", "min_share", "monotone", "variance")


class ColumnRecord(TypedDict):
    """The rows x are those of the column's `Grouping`, which has their names and their order.

    Attributes:
        counts: `[x, y]`. For a numeric target, the shares of its least and greatest value.
        posteriors: `[group, y]`, in the same terms.
        target_range: Those two values. None for classes.
        bins: `[x, 2]`, the least and greatest number in each row of the order, if it is of numbers.
        n_groups: The most groups that were asked for, or chosen.
        settings: The other arguments for this column, and a numeric target's scaled `variance`.
        gain: The cross-validated gain and its standard error, if `fit` had to find them.
        folds: Otherwise, each fold's `train` and `test` counts in the `cells` that it changes,
            and for a numeric target the `overlap`, from which follows the spread in each row.
    """

    counts: Array
    posteriors: Array
    target_range: tuple[float, float] | None
    bins: Array | None
    n_groups: int
    settings: dict[str, Any]
    gain: tuple[float, float] | None
    folds: list[dict[str, Any]]


def to_record(fit: ColumnFit) -> ColumnRecord:
    candidate, evidence = fit.candidate, fit.evidence
    return ColumnRecord(
        counts=candidate.table.values,
        posteriors=candidate.grouping.posteriors,
        target_range=fit.span,
        bins=candidate.order.spans if candidate.order else None,
        n_groups=candidate.spec.n_features,
        settings={name: getattr(candidate.spec, name) for name in _SETTINGS},
        gain=None if isinstance(evidence, list) else evidence,
        folds=[split._asdict() for split in evidence] if isinstance(evidence, list) else [],
    )


def from_record(record: ColumnRecord, grouping: Grouping) -> ColumnFit:
    classes = None if record["target_range"] else grouping.y_labels
    candidate = Candidate(
        table=Counts(record["counts"], grouping.x_labels, classes),
        order=None if grouping.in_order is None else Order(grouping.in_order, record["bins"]),
        spec=Spec(record["n_groups"], **record["settings"]),
        grouping=replace(grouping, posteriors=record["posteriors"], means=None, y_labels=classes),
    )
    evidence = record["gain"] or [PackedSplit(**fold) for fold in record["folds"]]
    return ColumnFit(candidate, record["target_range"], evidence)
