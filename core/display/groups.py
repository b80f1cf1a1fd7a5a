"""What each group of a map holds and forecasts. Frames, reprs, reports and plots all read this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, Labels
from .names import counted, listing, names_of, ranges_between, shorten
from .sheet import Sheet, heaviest

if TYPE_CHECKING:
    import pandas as pd

MOST_LABELS = 20

_LEAST_SOFT_SHARE = 1e-6
_REPR_GROUPS, _REPR_ROOM, _SHEET_ROOM = 8, 24, 60


def weight_of_evidence(masses: Array, posteriors: Array, total: float | None) -> Array:
    """log P(group | class) / P(group | any other class), `[group, class]`.

    Half an observation stands in for none, so that an unsmoothed pure group's is finite.
    """
    counts = posteriors * masses[:, None] * (total if total and total >= 2 else 1e6)
    edge = np.zeros((len(counts), 1))
    # Summed from each side, as taking a class from the total would lose a tiny remainder.
    others = np.hstack([edge, counts[:, :-1].cumsum(axis=1)])
    others += np.hstack([edge, counts[:, :0:-1].cumsum(axis=1)])[:, ::-1]
    own, rest = (np.where(n > 0, n, 0.5) / _totals(n) for n in (counts, others))
    return np.asarray(np.log(own / rest))


def _totals(counts: Array) -> Array:
    return np.asarray(np.maximum(counts.sum(axis=0), 0.5))


def order_by_risk(masses: Array, posteriors: Array) -> Array:
    """Groups by the rate of the second of two labels, or else along their first mode."""
    scores = posteriors[:, -1]
    if posteriors.shape[1] > 2:
        # Correspondence analysis: the line along which the groups differ most.
        prior = masses @ posteriors
        scale = np.sqrt(np.where(prior > 0, prior, 1.0))
        deviations = (posteriors - prior) / scale
        _, sizes, modes = np.linalg.svd(deviations * np.sqrt(masses[:, None]), full_matrices=False)
        # The labels' order picks the sign, and one of any tied modes, which LAPACK leaves open.
        first = modes[sizes >= sizes[0] * (1 - 1e-9)]
        weights = first @ (scale * np.arange(len(scale)))
        if not weights.round(9).any():
            weights = first[:, np.linalg.norm(first, axis=0).round(9).argmax()]
        scores = deviations @ (weights @ first)
    return np.argsort((scores / (np.abs(scores).max() or 1.0)).round(12), kind="stable")


@dataclass(frozen=True, eq=False)
class GroupProfiles:
    """A map as a reader sees it. Most fields are as in `Grouping`.

    Attributes:
        column: The name of what was grouped, if known.
        sizes: `[x]`, each category's weight, so that the commonest are named first.
        in_order: `[x]`, if groups are runs, which categories lie in the order.
        edges: As numbers, times or durations.
    """

    groups: Array
    masses: Array
    posteriors: Array
    x_labels: Labels
    y_labels: Labels
    sizes: Array | None = None
    in_order: Array | None = None
    encoder: Array | None = None
    edges: Sequence[Any] | None = None
    counts: Array | None = None
    means: Array | None = None
    total: float | None = None
    column: str | None = None

    @cached_property
    def labels(self) -> list[str]:
        return names_of(self.y_labels or range(self.posteriors.shape[1]))

    @cached_property
    def prior(self) -> Array:
        return np.asarray(self.masses @ self.posteriors)

    @cached_property
    def order(self) -> Array:
        """The groups in use: runs as they lie, and others by their rate, mean or first mode."""
        used = np.flatnonzero(self.masses)
        if self.in_order is not None:
            return np.union1d(used, self.groups)
        forecasts = self.posteriors if self.means is None else self.means[:, None]
        return np.asarray(used[order_by_risk(self.masses[used], forecasts[used])])

    @cached_property
    def _counts(self) -> Array | None:
        """`[group]`, as observed or else from the masses."""
        if self.counts is not None:
            return np.asarray(self.counts.sum(axis=1))
        return None if self.total is None else self.masses * self.total

    @cached_property
    def _names(self) -> list[str]:
        return names_of(self.x_labels or range(len(self.groups)))

    @cached_property
    def _rows(self) -> list[Array]:
        """Each group's categories."""
        if self.encoder is not None:
            return [np.flatnonzero(shares > _LEAST_SOFT_SHARE) for shares in self.encoder.T]
        ends = np.bincount(self.groups, minlength=len(self.masses)).cumsum()
        return np.split(np.argsort(self.groups, kind="stable"), ends[:-1])

    def members(self, room: float = math.inf) -> list[str]:
        """Each group's range or categories, in `order`. The commonest get what room there is."""
        names = self._names if room == math.inf else shorten(self._names)
        ranges = [] if self.edges is None else ranges_between(self.edges)
        texts = []
        for group in self.order:
            rows, span = self._rows[group], ranges[group : group + 1]
            if self.in_order is not None:
                run, rows = rows[self.in_order[rows]], rows[~self.in_order[rows]]
                if self.edges is None and len(run):
                    span = [" to ".join(dict.fromkeys(names[x] for x in run[[0, -1]]))]
            shares = np.ones(len(rows)) if self.encoder is None else self.encoder[rows, group]
            listed = [
                names[x] if share > 1 - _LEAST_SOFT_SHARE else f"{names[x]} ({100 * share:.3g}%)"
                for x, share in zip(rows.tolist(), shares.tolist(), strict=True)
            ]
            if self.sizes is not None and len(", ".join(listed)) > room:
                listed = [listed[i] for i in np.argsort(-self.sizes[rows] * shares, kind="stable")]
            texts.append(", ".join(filter(None, [*span, listing(listed, room)])))
        return texts

    def frame(self) -> "pd.DataFrame":
        """The table that `Grouping.to_frame` describes."""
        import pandas as pd

        order = self.order
        columns: dict[str, Any] = {"members": self.members()}
        if self.edges is not None:
            is_numeric = all(isinstance(edge, float) for edge in self.edges)
            low, high = (-np.inf, np.inf) if is_numeric else (None, None)
            ends = list(pairwise([low, *self.edges, high]))
            ends += [(np.nan, np.nan) if is_numeric else (None, None)] * len(self.masses)
            columns["at_least"], columns["below"] = zip(*(ends[z] for z in order), strict=True)
        if self._counts is not None:
            columns["count"] = _whole_if_so(self._counts[order])
        if self.counts is not None and self.means is None:
            observed = zip(self.labels, _whole_if_so(self.counts[order]).T, strict=True)
            columns |= {f"count_{label}": own for label, own in observed}
        columns["share"] = self.masses[order]
        if self.means is not None:
            columns["mean"] = self.means[order]
        else:
            woe = weight_of_evidence(self.masses, self.posteriors, self.total)[order].T
            rates = zip(self.labels, self.posteriors[order].T, strict=True)
            columns |= {f"rate_{label}": rate for label, rate in rates}
            each = {f"woe_{label}": own for label, own in zip(self.labels, woe, strict=True)}
            columns |= {"woe": woe[1]} if len(woe) == 2 else each
        return pd.DataFrame(columns, pd.Index(order, name="group"))

    def sheet(self, title: str = "", room: int = _SHEET_ROOM, unit: float = 1.0) -> Sheet:
        """The groups and their total, rounded. Weights of evidence are divided by `unit`."""
        order, masses = self.order, np.r_[self.masses[self.order], 1.0]
        columns: list[tuple[str, list[Any]]] = [("group", [*order, "all"])]
        notes, labels = [], shorten(self.labels)
        counted_columns = [("count", self._counts)] if (self.total or 0) >= 2 else []
        if self.counts is not None and len(labels) == 2:
            counted_columns.append((f"of them {labels[1]}", self.counts[:, 1]))
        for name, counts in counted_columns:
            assert counts is not None
            columns.append((name, [f"{n:,.0f}" for n in (*counts[order], counts.sum())]))
        columns.append(("share", _percentages(masses)))
        if self.means is not None:
            means = np.r_[self.means[order], self.masses @ self.means]
            columns.append(("mean", aligned_decimals(means)))
        else:
            rates = np.vstack([self.posteriors[order], self.prior])
            shown = heaviest(self.prior, MOST_LABELS)
            columns += [(labels[y], _percentages(rates[:, y])) for y in shown]
            if len(shown) < len(labels):
                notes.append(f"These are the {len(shown)} commonest of {len(labels):,} labels.")
        if len(labels) == 2:
            woe = weight_of_evidence(self.masses, self.posteriors, self.total)[order, 1] / unit
            columns.append(("WoE", [*(f"{value:+z.3f}" for value in woe), ""]))
            notes.append(
                f"WoE, the weight of evidence, is log{'' if unit == 1 else '2'} "
                f"P(group | {labels[1]}) / P(group | {labels[0]})."
            )
        kind = "categories" if self.in_order is None else "range"
        columns.append((kind, [*self.members(room), ""]))
        header, cells = zip(*columns, strict=True)
        return Sheet(title, header, list(zip(*cells, strict=True)), notes, (0, len(header) - 1))

    def title(self) -> str:
        """As in "age in 4 groups"."""
        what = self.column or ("Values" if self.edges is not None else None)
        what = what or counted(len(self.groups), "category")
        return f"{what} in {counted(len(self.order), 'group')}"

    def brief(self) -> str:
        """The first groups' members on one line, for a `repr`."""
        pairs = list(zip(self.order, self.members(_REPR_ROOM), strict=True))
        parts = [f"{group}: {members}" for group, members in pairs[:_REPR_GROUPS]]
        if len(pairs) > _REPR_GROUPS:
            parts.append(counted(len(pairs) - _REPR_GROUPS, "more group"))
        return f"{{{'; '.join(parts)}}}"


def _whole_if_so(counts: Array) -> Array:
    is_whole = counts.max() < 2**53 and np.allclose(counts, counts.round(), 1e-12, 0)
    return counts.round().astype(int) if is_whole else counts


def _percentages(shares: Array) -> list[str]:
    """To a tenth of a per cent, or further where that would hide the differences."""
    places = _places(100 * np.minimum(shares, 1 - shares).max(), digits=2)
    return [f"{share:.{min(max(places, 1), 6)}%}" for share in shares]


def _places(size: float, digits: int) -> int:
    """The decimal places that give a number of this size so many digits."""
    return max(digits - 1 - math.floor(math.log10(size)), 0) if size > 0 else 0


def aligned_decimals(values: Array, digits: int = 4) -> list[str]:
    """Numbers to the same decimal place, which gives their spread this many digits."""
    finite = values[np.isfinite(values)]
    size = np.abs(finite).max(initial=0.0)
    if size and not 1e-6 < size < 1e15:
        return [f"{value:z.{digits}g}" for value in values]
    spread = np.ptp(finite) if size and np.ptp(finite) > 1e-9 * size else size
    return [f"{value:z,.{_places(spread, digits)}f}" for value in values]
