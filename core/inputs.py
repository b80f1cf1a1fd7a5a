"""Checks at the public boundary: users' tables, channels, priors and maps become clean arrays."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, Labels, one_hot
from .divergences import NAMED, Divergence
from .errors import InputError
from .labels import number_labels
from .limits import MAX_CELLS, check_size
from .pickles import stored
from .rounding import ARITHMETIC, ROUNDING, is_rounded
from .settings import refuse_class
from .user_divergence import UserDivergence, checked


@stored("labelled table")
class Labelled(NamedTuple):
    """A float array, which may share memory with the user's, and the names on its axes."""

    values: Array
    rows: Labels = None
    columns: Labels = None


@stored("counts")
class Counts(Labelled):
    """A table `[x, y]` that is known to be finite, non-negative and not all zero.

    It is not checked again, so make one directly only from the parts of another.
    """

    @classmethod
    def read(cls, joint: Any, name: str = "joint") -> "Counts":
        """Check counts or probabilities, and leave them unscaled."""
        if isinstance(joint, Counts):
            return joint
        table = as_weights(joint, name, 2)
        if not table.values.any():
            raise InputError(f"{name} is all zeros. It needs at least one positive count.")
        return cls(*table)

    def normalised(self) -> "Counts":
        """The joint distribution. Its sum cannot overflow on the way."""
        values = self.values / self.values.max()
        values /= values.sum()
        return self._replace(values=values)


def is_sparse(data: Any) -> bool:
    """Whether this is a SciPy sparse matrix, without importing SciPy to find out."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def widened(matrix: Any) -> Any:
    """A sparse matrix as a new CSR array. Repeated entries would overflow in a narrow type."""
    from scipy.sparse import csr_array

    if matrix.dtype == float:
        copy = csr_array(matrix, copy=True)
        copy.sum_duplicates()
        return copy
    entries = matrix.tocoo()
    wide = entries.data.astype(np.promote_types(entries.dtype, float))
    return csr_array((wide, entries.coords), shape=matrix.shape)


def labels_of(data: Any) -> tuple[Labels, Labels]:
    """The names of the rows and columns of a data frame, series, mapping or `Labelled`."""
    if isinstance(data, Labelled):
        return data.rows, data.columns
    if isinstance(data, Mapping):
        return tuple(data), None
    index, columns = getattr(data, "index", None), getattr(data, "columns", None)
    return (
        None if index is None or callable(index) else tuple(index),
        None if columns is None else tuple(columns),
    )


def refuse_masked(data: Any, name: str) -> None:
    """Catch a masked array, or a list of them, whose mask `np.asarray` would drop."""
    parts = data if isinstance(data, list | tuple) else [data]
    masked = (np.ma.is_masked(part) for part in parts if isinstance(part, np.ma.MaskedArray))
    if "numpy.ma" in sys.modules and any(masked):
        raise InputError(f"{name} has masked entries. Fill them in, or drop their rows.")


@contextmanager
def within_range(what: str) -> Iterator[None]:
    """Refuse an input if the block's arithmetic on it overflows. An infinite input does not."""
    try:
        with np.errstate(over="raise"):
            yield
    except (FloatingPointError, OverflowError):
        raise InputError(
            f"{what} overflows: floats end at 1.8e308. Divide the entries by a constant."
        ) from None


def rectangular(data: Any, name: str, dtype: Any = None) -> Array:
    """`np.asarray`, which refuses rows that do not fit together."""
    try:
        return np.asarray(data, dtype)
    except ValueError:
        raise InputError(
            f"{name} is ragged: its rows differ in length. Give every row one entry per column."
        ) from None


def count_axes(data: Any, name: str) -> int:
    """`np.ndim` of a user's argument, whatever it is."""
    return len(data.shape) if hasattr(data, "shape") else rectangular(data, name, object).ndim


def as_array(data: Any, name: str, ndim: int) -> Labelled:
    """Read a non-empty vector or matrix of real numbers. Its entries are not checked."""
    is_plain = type(data) is np.ndarray and data.dtype == float and data.ndim == ndim
    if is_plain and 0 < data.size <= MAX_CELLS:  # what follows would be most of a tiny call
        return Labelled(np.ascontiguousarray(data))
    rows, columns = labels_of(data)
    if isinstance(data, Labelled):
        data = data.values
    elif isinstance(data, Mapping):
        data = list(data.values())
    if len(getattr(data, "shape", ())) == ndim:
        check_size(name, *data.shape)
    if is_sparse(data):
        if data.ndim != ndim:
            raise InputError(f"{name} must have {ndim} axes; got shape {data.shape}.")
        data = widened(data.reshape(-1, data.shape[-1])).toarray().reshape(data.shape)
    refuse_masked(data, name)
    raw = rectangular(data, name)
    if raw.ndim != ndim:
        kind = {1: "a vector", 2: "a matrix (2-D)"}.get(ndim, f"an array with {ndim} axes")
        found = f"shape {raw.shape}" if raw.ndim else repr(data)
        raise InputError(f"{name} must be {kind}; got {found}.")
    if raw.size == 0:
        raise InputError(f"{name} is empty (shape {raw.shape}). Give at least one entry.")
    if raw.dtype.kind in "cmM":
        raise InputError(f"{name} must hold real numbers; got {raw.dtype}.")
    try:
        with within_range(f"An entry of {name}"):
            return Labelled(np.asarray(raw, dtype=float, order="C"), rows, columns)
    except InputError:
        raise
    except (TypeError, ValueError):
        bad = ~np.vectorize(_is_number, otypes=[bool])(raw)
        raise bad_entry(
            Labelled(raw, rows, columns), bad, name, "not a number", "Keep names in the index."
        ) from None


def _is_number(entry: Any) -> bool:
    try:
        float(entry)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def bad_entry(table: Labelled, bad: Array, name: str, fault: str, remedy: str) -> InputError:
    """The error that points at the first entry marked in `bad`."""
    index = tuple(int(i) for i in np.argwhere(bad)[0])
    axes = zip(index, (table.rows, table.columns, None), strict=False)
    place = ", ".join(str(i) if labels is None else repr(labels[i]) for i, labels in axes)
    return InputError(f"{name}[{place}] is {fault} ({table.values[index]}). {remedy}")


def as_finite(data: Any, name: str, ndim: int) -> Labelled:
    """Read finite numbers."""
    table = as_array(data, name, ndim)
    if not np.isfinite(table.values).all():
        missing = np.isnan(table.values)
        if missing.any():
            raise bad_entry(table, missing, name, "NaN", "Fill in or drop missing entries.")
        raise bad_entry(table, np.isinf(table.values), name, "infinite", "It must be finite.")
    return table


def as_weights(data: Any, name: str, ndim: int) -> Labelled:
    """Read finite, non-negative numbers."""
    table = as_array(data, name, ndim)
    if not (table.values.min() >= 0 and table.values.max() < np.inf):
        as_finite(table, name, ndim)
        raise bad_entry(table, table.values < 0, name, "negative", "Entries must be 0 or more.")
    return table


def as_joint(joint: Any, name: str = "joint") -> Labelled:
    """Read counts or probabilities `[x, y]`, and scale them to sum to 1."""
    return Counts.read(joint, name).normalised()


def as_channel(channel: Any, name: str = "channel") -> Labelled:
    """Read a matrix `[input, output]` whose rows sum to 1, up to rounding."""
    table = as_weights(channel, name, 2)
    return table._replace(values=table.values / row_sums(table, name)[:, None])


def row_sums(channel: Labelled, name: str) -> Array:
    """The sums of a dense or CSR channel's rows, if each is 1 but for rounding."""
    values: Any = channel.values
    with np.errstate(over="ignore"):
        sums: Array = values.sum(axis=1)
        errors = np.abs(sums - 1)
        if errors.max() <= ARITHMETIC:
            return sums
        column_error = np.abs(values.sum(axis=0) - 1).max()
        if (errors.max() > ROUNDING >= column_error) or (
            errors.max() > 1e-3 and column_error < 1e-9
        ):
            raise InputError(
                f"{name} looks transposed: its columns sum to 1 and its rows do not. "
                "Pass its transpose, indexed [input, output]."
            )
        doubtful = np.flatnonzero(errors > ARITHMETIC)
        for row in doubtful[np.argsort(-errors[doubtful], kind="stable")].tolist():
            entries = values[[row]].data if is_sparse(values) else values[row]
            if not is_rounded(entries, values.shape[1]):
                raise _unnormalised(
                    name, row if channel.rows is None else channel.rows[row], sums[row]
                )
    return sums


def _unnormalised(name: str, label: Any, total: float) -> InputError:
    remedy = "Divide counts by their row's sum, and drop empty or totals rows."
    if abs(total - 1) <= ROUNDING:
        remedy = (
            "Rounding to the digits given does not explain that. If a tail was cut off, add an "
            "output that holds it; or divide each row by its sum."
        )
    return InputError(
        f"{name} must have rows that sum to 1, but row {label!r} sums to {total:.7g}. {remedy}"
    )


def as_prior(prior: Any, name: str = "prior") -> Labelled:
    """Read probabilities that sum to 1 up to rounding, or whole counts."""
    table = as_weights(prior, name, 1)
    if table.values.max() == 0:
        raise InputError(f"{name} is all zeros. Give probabilities that sum to 1.")
    counts = (table.values == np.round(table.values)).all()
    with np.errstate(over="ignore"):
        total = table.values.sum()
        is_doubtful = not counts and abs(total - 1) > ARITHMETIC
        if is_doubtful and not is_rounded(table.values, len(table.values)):
            raise InputError(
                f"{name} must sum to 1, or hold whole counts, but sums to {total:.7g}, which "
                "rounding to the digits given does not explain. Divide it by its sum."
            )
    values = table.values / table.values.max()
    return table._replace(values=values / values.sum())


def as_divergence(f: Any) -> Divergence:
    """Read the argument `f`: a name, a divergence or a convex function."""
    if isinstance(f, Divergence):
        return f if type(f).__module__.partition(".")[0] == "lecam" else checked(f)
    if isinstance(f, str) and f in NAMED:
        return NAMED[f]
    refuse_class(f, "f")
    if callable(f):
        return UserDivergence(f)
    raise InputError(
        f"f must be one of {', '.join(map(repr, NAMED))}, an Alpha(b) or a convex function with "
        f"f(1) = 0; got {f!r}."
    )


def align(table: Labelled, name: str, size: int, labels: Labels, other: str) -> Labelled:
    """Match the rows of `table` to an axis of another input: by label if both have labels.

    `other` describes that axis, as in "rows of joint". The result carries whichever labels exist.
    """
    own = table.rows
    if own is not None and labels is not None and own != labels:
        places = {label: i for i, label in enumerate(own)}
        wanted = set(labels)
        if places.keys() == wanted and len(own) == len(places) == size:
            return Labelled(
                table.values[[places[label] for label in labels]], labels, table.columns
            )
        # pandas numbers the axes that have no names, and such numbers go by position.
        if tuple(range(len(own))) != own and tuple(range(size)) != labels:
            missing = [label for label in labels if label not in places]
            extra = [label for label in own if label not in wanted]
            cause = "a label is repeated"
            if missing or extra:
                cause = f"it lacks {missing[0]!r}" if missing else f"only it has {extra[0]!r}"
            raise InputError(
                f"The labels of {name} do not match the {other}: {cause}. Use the same labels, "
                "once each, or pass plain arrays to match by position."
            )
    if len(table.values) != size:
        hint = " It may be transposed." if table.values.shape[1:] == (size,) else ""
        unit = "rows" if table.values.ndim == 2 else "entries"
        raise InputError(
            f"{name} has {len(table.values)} {unit} (shape {table.values.shape}), but must have "
            f"one for each of the {size} {other}.{hint}"
        )
    return table._replace(rows=own if labels is None else labels)


def as_encoder(
    encoder: Any, size: int, labels: Labels, other: str = "rows of joint", name: str = "encoder"
) -> Labelled:
    """`as_map`, with groups made into a channel."""
    found = as_map(encoder, size, labels, other, name)
    if found.values.ndim == 2:
        return found
    n_groups = int(found.values.max()) + 1
    check_size(name, size, n_groups)
    return found._replace(values=one_hot(found.values, n_groups))


def as_map(
    encoder: Any, size: int, labels: Labels, other: str = "rows of joint", name: str = "encoder"
) -> Labelled:
    """Read a channel `[x, z]`, or one group for each x, aligned with `labels`.

    Small non-negative whole numbers are their own columns. Any other group names are sorted, and
    become the column labels.
    """
    rows, _ = labels_of(encoder)
    entries: Any = encoder.values if isinstance(encoder, Labelled) else encoder
    entries = list(entries.values()) if isinstance(entries, Mapping) else entries
    refuse_masked(entries, name)
    if not hasattr(entries, "shape"):
        entries = rectangular(entries, name, object)
    elif is_sparse(entries) and entries.ndim == 1:
        entries = as_array(entries, name, 1).values
    if len(entries.shape) != 1 or not entries.shape[0] or count_axes(np.asarray(entries)[0], name):
        return align(as_channel(encoder, name), name, size, labels, other)
    named = align(Labelled(np.asarray(entries), rows), name, size, labels, other)
    groups, names = _number_groups(named, name)
    return Labelled(groups, named.rows, names)


def _number_groups(named: Labelled, name: str) -> tuple[Array, Labels]:
    entries = named.values
    if entries.dtype == object:
        codes, distinct = number_labels(entries)
        if None in distinct:
            absent = codes == distinct.index(None)
            raise bad_entry(named, absent, name, "missing or NaN", "Give every row a group.")
        entries = np.array(entries.tolist())
    if entries.dtype.kind in "biuf":
        numbers = as_finite(named._replace(values=entries), name, 1).values
        if (numbers % 1).any():
            remedy = "Give one group for each row, or a matrix [x, z]."
            raise bad_entry(named, numbers % 1 != 0, name, "not a whole number", remedy)
        if numbers.min() < 0:
            raise bad_entry(named, numbers < 0, name, "negative", "Number groups from 0.")
        if numbers.max() < max(len(entries), 1024):
            return numbers.astype(int), None
    names, groups = np.unique(entries, return_inverse=True)
    return groups, tuple(names.tolist())
