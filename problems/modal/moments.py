"""The covariance and class means of labelled samples, gathered a block at a time.

Each column is measured from an origin among its own entries, in a unit that is a power of two.
So a shift costs no digits, no square underflows, and a constant column is exactly constant.
"""

import sys
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError, warn
from ...core.inputs import (
    Labelled,
    align,
    as_array,
    as_finite,
    bad_entry,
    count_axes,
    is_sparse,
    widened,
)
from ...core.labels import number_labels
from ...core.limits import check_size
from ...core.parallel import track
from ...core.pickles import stored
from .whitening import LARGEST, principal_axes

BLOCK_ROWS = 8192
"""Enough rows for the product with the transpose to outweigh the merging of its result."""

MOST_GRADES = 20
"""Labels with fractions are taken for a quantity if there are more than this many."""

NO_SPREAD = -1100
"""The exponent of a column that is constant so far: below that of any float."""


@stored("moments")
class Moments(NamedTuple):
    """Sums over samples of `z = (features - origin) / 2 ** exponents`. Never changed once made.

    Attributes:
        classes: The labels, in order of appearance.
        counts: `[class]`.
        sums: `[class, k]`, of z.
        scatter: `[k, k]`, of the outer products of z about its mean. If `factored`, it is a
            matrix F `[row, k]` with fewer rows than columns, and those products sum to `F.T @ F`.
    """

    classes: tuple[Hashable, ...]
    counts: Array
    origin: Array
    exponents: Array
    sums: Array
    scatter: Array
    factored: bool = False

    @property
    def n_samples(self) -> int:
        return int(self.counts.sum())

    @property
    def mean(self) -> Array:
        return np.asarray(self.sums.sum(axis=0) / self.n_samples)

    def merged(self, other: "Moments") -> "Moments":
        """The moments of both sets of samples (Chan, Golub and LeVeque's update)."""
        places = {label: i for i, label in enumerate(self.classes)}
        rows = [places.setdefault(label, len(places)) for label in other.classes]
        _check_class_count(len(places), len(self.origin))
        step = other.origin - self.origin
        exponents = np.maximum.reduce([self.exponents, other.exponents, _exponents(step)])
        ours, theirs = (np.ldexp(1.0, part.exponents - exponents) for part in (self, other))
        step = np.ldexp(step, -exponents)

        counts = np.pad(self.counts, (0, len(places) - len(self.classes)))
        counts[rows] += other.counts
        sums = np.zeros((len(places), len(step)))
        sums[: len(self.classes)] = self.sums * ours
        sums[rows] += other.sums * theirs + np.outer(other.counts, step)
        gap = other.mean * theirs + step - self.mean * ours
        gap *= np.sqrt(self.n_samples * other.n_samples / counts.sum())
        parts, width = ((self, ours), (other, theirs)), len(gap)
        rank = 1 + sum(len(part.scatter) for part, _ in parts)
        _check_scatter_size(rank, width)
        if rank < width:
            scatter = np.vstack([gap, *(part.scatter * factors for part, factors in parts)])
        else:
            scatter = np.outer(gap, gap)
            for part, factors in parts:
                square = part.scatter.T @ part.scatter if part.factored else part.scatter
                scatter += square * factors * factors[:, None]
        return Moments(tuple(places), counts, self.origin, exponents, sums, scatter, rank < width)

    def principal_axes(self) -> tuple[Array, Array]:
        """`whitening.principal_axes` of the covariance of z."""
        size = np.sqrt(self.n_samples) if self.factored else self.n_samples
        return principal_axes(self.scatter / size, self.factored)

    def scatter_along(self, vectors: Array) -> Array:
        """For each row v, the sum of the squares of `z @ v` about its mean."""
        images = vectors @ self.scatter.T
        return np.asarray((images * (images if self.factored else vectors)).sum(axis=1))


def _check_scatter_size(n_rows: int, width: int) -> None:
    remedy = "It must be indexed [sample, feature]; pool or project very wide features."
    check_size("The covariance of features", min(n_rows, width), width, remedy=remedy)


def _exponents(sizes: Array) -> Array:
    return np.where(sizes == 0, NO_SPREAD, np.frexp(sizes)[1]).astype(np.intc)


def _check_class_count(n_classes: int, width: int) -> None:
    remedy = "labels must name classes; put continuous values into bins."
    check_size("The class means", n_classes, width, remedy=remedy)


def sample_blocks(features: Any, labels: Any, progress: bool) -> Iterator[Moments]:
    """Check a user's samples, and give the moments of each block without copying more than it."""
    if not hasattr(features, "shape"):
        depth = count_axes(features, "features")
        features = as_array(features, "features", min(max(depth, 1), 2)).values
    shape = tuple(features.shape)
    if len(shape) not in (1, 2) or 0 in shape:
        raise InputError(
            f"features must be a non-empty matrix [sample, feature]; got shape {shape}. "
            "Pool or flatten any further axes."
        )
    width = shape[1] if len(shape) == 2 else 1
    _check_scatter_size(shape[0], width)
    labels = _as_labels(labels, features)
    source = widened(features) if is_sparse(features) else getattr(features, "iloc", features)
    size = max(BLOCK_ROWS, 500_000 // max(width, 16))
    scratch = np.empty((min(size, shape[0]), width))
    for start in track(range(0, shape[0], size), "blocks of samples", progress):
        part = source[start : start + size]
        # Plain numbers go unconverted, since the subtraction of the origin converts them.
        plain = isinstance(part, np.ndarray) and part.dtype.kind in "biuf" and part.itemsize <= 8
        if plain and not np.ma.is_masked(part):
            block = Labelled(np.asarray(part))
        else:
            block = as_array(part, "features", len(shape))
        rows: Any = block.rows or range(start, start + len(block.values))
        block = Labelled(block.values.reshape(-1, width), rows, block.columns)
        yield _block_moments(block, *_number(labels[start : start + size], start), scratch)


def _as_labels(labels: Any, features: Any) -> Any:
    """Something with one label for each sample, that can be sliced by position."""
    index, wanted = (getattr(data, "index", None) for data in (labels, features))
    if hasattr(labels, "shape") and not is_sparse(labels):
        labels = labels.array if hasattr(labels, "array") else labels
        if len(labels.shape) == 2 and labels.shape[1] == 1:
            labels = np.asarray(labels)[:, 0]
        found = f"shape {tuple(labels.shape)}" if len(labels.shape) != 1 else ""
    else:
        found = "" if isinstance(labels, list | tuple | range) else f"a {type(labels).__name__}"
    if found:
        raise InputError(
            f"labels must be a vector with the class of each sample; got {found}. "
            "For one-hot rows, pass their argmax."
        )
    if len(labels) != features.shape[0]:
        hint = " features may be transposed." if features.shape[1:] == (len(labels),) else ""
        raise InputError(
            f"labels has {len(labels)} entries, but must have one for each of the "
            f"{features.shape[0]} rows of features.{hint}"
        )
    if _is_index(index) and _is_index(wanted) and not index.equals(wanted):
        named = Labelled(np.asarray(labels), tuple(index))
        aligned = align(named, "labels", len(labels), tuple(wanted), "rows of features").values
        if aligned is not named.values:
            warn(
                "labels and features have their indexes in different orders, so each label was "
                "matched to its row by index. If they go by position, pass labels.to_numpy().",
                UserWarning,
            )
        return aligned
    return labels


def _is_index(index: Any) -> TypeGuard[Any]:
    return "pandas" in sys.modules and isinstance(index, sys.modules["pandas"].Index)


def _number(labels: Any, start: int) -> tuple[tuple[Hashable, ...], Array]:
    """The distinct labels of a block, and the place of each sample's label among them."""
    try:
        codes, classes = number_labels(labels)
    except TypeError as error:
        raise InputError(f"labels must hold one class for each sample; found an {error}.") from None
    if None in classes:
        raise InputError(
            f"labels[{start + int((codes == classes.index(None)).argmax())}] is missing or NaN. "
            "Give every sample a class, or drop those that have none."
        )
    if len(classes) > MOST_GRADES:
        refuse_continuous(classes)
    return tuple(classes), codes


def refuse_continuous(classes: Sequence[Hashable]) -> None:
    """For classes that are too many to be grades, such as half stars."""
    if any(isinstance(label, float) and not label.is_integer() for label in classes):
        raise InputError(
            f"labels is continuous, with {len(classes):,} different numbers or more. An H-score is "
            "for classes: put the numbers into bins, as pandas.qcut does."
        )


def _block_moments(
    block: Labelled, classes: tuple[Hashable, ...], codes: Array, scratch: Array
) -> Moments:
    from scipy.sparse import csc_array

    size, width = block.values.shape
    _check_class_count(len(classes), width)
    sample = np.sort(block.values[:: size // 9 + 1].astype(float), axis=0)
    origin = sample[len(sample) // 2].copy()
    offsets, factored = scratch[:size], size < width

    def multiply() -> tuple[Array, Array]:
        """The scatter about the origin, and its diagonal."""
        if factored:
            return offsets, np.einsum("ik,ik->k", offsets, offsets)
        products = offsets.T @ offsets
        return products, products.diagonal()

    with np.errstate(over="ignore", invalid="ignore"):
        np.subtract(block.values, origin, out=offsets)
        scatter, squares = multiply()
    # The diagonal shows NaN, overflow and underflow, which saves ordinary blocks three passes.
    doubtful = ~((squares > 1e-200) & (squares < 1e200))
    exponents = np.zeros(width, np.intc)
    if offsets[:, doubtful].any() or np.abs(origin).max() > LARGEST:
        block = as_finite(block, "features", 2)
        if (huge := np.abs(block.values) > LARGEST).any():
            raise bad_entry(block, huge, "features", "too large", "Scale its column down.")
        exponents = _exponents(np.abs(offsets).max(axis=0))
        np.ldexp(offsets, -exponents, out=offsets)
        scatter, squares = multiply()

    members = csc_array((np.ones(size), codes, np.arange(size + 1)), shape=(len(classes), size))
    sums = members @ offsets
    spreads = np.sqrt(squares / size)
    further = np.where(spreads > 0, np.frexp(spreads)[1], 0).astype(np.intc)
    factors = np.ldexp(1.0, -further)
    total = sums.sum(axis=0)
    if factored:
        scatter = scatter - total / size
    else:
        scatter -= np.outer(total / size, total)
        scatter *= factors[:, None]
    scatter *= factors
    exponents = np.where(spreads > 0, exponents + further, NO_SPREAD).astype(np.intc)
    return Moments(
        classes, np.bincount(codes), origin, exponents, sums * factors, scatter, factored
    )
