"""Plain tables of categories and their groups, and looking categories up in any map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError, warn
from ..core.files import PathLike, original_cell, write_csv
from .categories import CROSS, split
from .grouper import Grouper
from .grouping import Grouping, groups_by_name
from .layout import note_titles, without_titles
from .options import FileOptions
from .scales import NUMBER, in_seconds, positions_of
from .sources import Rows, read_grid
from .spelling import any_number, choose_decimal, clean, parse_number

RANGES = ["at_least", "below"]


@dataclass(frozen=True, eq=False, repr=False)
class Lookup(Grouping):
    """A plain table of categories and their groups, which has no fallback and no posteriors."""

    names: Sequence[Any] = ()
    """What the table calls each group."""


def write_lookup(grouping: Grouping, path: PathLike) -> None:
    header = [CROSS.join(grouping.columns or ["category"]), "group"]
    groups = groups_by_name(grouping)
    added: list[Any] = [[]] * len(groups)
    if grouping.encoder is not None:
        header += [f"group_{z}" for z in range(grouping.encoder.shape[1])]
        added = grouping.encoder.tolist()
    elif grouping.edges is not None:
        header += RANGES
        ends, special = [-math.inf, *grouping._edge_values, math.inf], grouping.special
        pairs = zip(grouping._categories, groups.values(), strict=True)
        added = [["", ""] if name in special else ends[z : z + 2] for name, z in pairs]
    rows = zip(groups.items(), added, strict=True)
    write_csv(path, header, ([*pair, *more] for pair, more in rows))


def read_lookup(path: PathLike) -> Lookup:
    grid = read_grid(path, FileOptions())
    header, rows = _split_lookup([list(map(original_cell, row)) for row in grid.rows], path)
    return _as_lookup(header, rows, grid.sep, path)


def lookup_from_json(record: dict[str, Any], path: PathLike) -> Lookup:
    """An object from category to group, alone or under `groups` as in a report."""
    pairs = record["groups"] if isinstance(record.get("groups"), dict) else record
    if not pairs or any(isinstance(group, list | dict) for group in pairs.values()):
        raise InputError(f"{path} must give one group for each category.")
    return _as_lookup([], [list(map(clean, pair)) for pair in pairs.items()], ",", path)


def _as_lookup(header: list[str], rows: Rows, sep: str, path: PathLike) -> Lookup:
    places: dict[str, str] = {}
    for name, group, *_ in rows:
        if not group or places.setdefault(name, group) != group:
            order = "Each row has the category first, and then its group."
            raise InputError(f"{path} must give {name!r} exactly one group. {order}")
    encoder, edges, scale, names = None, None, NUMBER, list[str]()
    if header[2:] == [f"group_{z}" for z in range(max(len(header) - 2, 1))]:
        encoder = np.array([list(map(any_number, row[2:])) for row in rows], dtype=float)
    elif header[2:4] == RANGES:
        edges, scale, names = _read_ranges(rows, sep, path)
    names += sorted(set(places.values()) - set(names))
    numbers = {name: z for z, name in enumerate(names)}
    numbered = all(name.isdecimal() and name == str(int(name)) for name in names)
    return Lookup(
        groups=np.array([numbers[row[1]] for row in rows]),
        fallback=-1,
        posteriors=np.empty(0),
        masses=np.empty(0),
        smoothing=0.0,
        edges=edges,
        scale=scale,
        encoder=encoder,
        columns=tuple(header[0].split(CROSS)) if header and header[0] else None,
        x_labels=tuple(str(row[0]) for row in rows),
        untyped=True,
        names=list(map(int if numbered else str, names)),
    )


def _split_lookup(rows: Rows, path: PathLike) -> tuple[list[str], Rows]:
    """A lookup table's header, which may be empty, and its rows."""
    titles, rows = without_titles(rows)
    if len(rows[0]) < 2 or len(rows) < 2:
        raise InputError(f"{path} must list a category and then its group on each row.")
    first, second = rows[0], rows[0][1]
    if len(first) > 2 and second.casefold() != "group":
        raise InputError(
            f"{path} has {len(first)} columns ({', '.join(first[:5])}), but a map has the category "
            "and then its group. Delete the others, or put them after a second column named "
            f"'group'. Crossed categories share one column, as in 'JFK{CROSS}LAX'."
        )
    note_titles(titles, path)
    # A first row whose group is a number, or is used again below, is no header.
    is_data = any_number(second) is not None or any(row[1] == second for row in rows[1:])
    return ([], rows) if is_data else (first, rows[1:])


def _read_ranges(rows: Rows, sep: str, path: PathLike) -> tuple[Array, str, list[str]]:
    """The edges between a table's ranges, their scale, and the group of each range."""
    listed = [row[1:4] for row in rows if any(row[2:4])]
    decimal = choose_decimal([cell for row in listed for cell in row[1:]], sep, path)
    # The ranges of one interval have no ends, so it is the categories that tell their scale.
    scale = next((in_seconds(row[0])[0] for row in rows if any(row[2:4])), None) or NUMBER
    # A spreadsheet shows -inf as an error, so whatever is no number leaves that end open.
    ends = np.array([[parse_number(c, decimal) for c in row[1:]] for row in listed], dtype=float)
    if scale != NUMBER:
        ends = np.array([positions_of(row[1:], scale) for row in listed])
    ends = np.where(np.isnan(ends), [-math.inf, math.inf], ends) if listed else ends
    ranges = sorted({(*pair, row[0]) for pair, row in zip(ends.tolist(), listed, strict=True)})
    lows, highs = ([one[i] for one in ranges] for i in (0, 1))
    if [*lows, math.inf] != [-math.inf, *highs]:
        raise InputError(
            f"{path}: the ranges in {' and '.join(RANGES)} must run from -inf to inf with no gap "
            "or overlap, and each must have one group."
        )
    return np.array(lows[1:]), scale, [one[2] for one in ranges]


class Found(NamedTuple):
    """Each category's group, its row of a soft map's encoder, and whether the map lacks it."""

    groups: Array
    encoder: Array | None
    unseen: Array


def look_up(stored: Grouping, categories: Sequence[Any]) -> Found:
    """A `Lookup` has no fallback, and gives an unseen category the group None."""
    n_parts = len(stored.columns or ())
    parts = [split(name, n_parts) for name in categories] if n_parts > 1 else categories
    rows, groups = stored.place(parts)
    unseen, encoder = groups < 0, stored.encoder
    if isinstance(stored, Lookup):
        groups, default = np.array([*stored.names, None], dtype=object)[groups], np.array(np.nan)
    else:
        groups[unseen], default = stored.fallback, np.arange(len(stored.masses)) == stored.fallback
    if encoder is not None:
        encoder = np.where(unseen[:, None], default, encoder[rows])
    return Found(groups, encoder, unseen)


def encoder_for(stored: Grouping | Grouper, categories: Sequence[Any], where: object) -> Any:
    """The map as an `encoder` for a table with these rows."""
    if isinstance(stored, Grouper):
        if len(stored.outputs) > 1:
            raise InputError(f"{where} groups several columns. Give the map of one.")
        stored = stored.outputs[0].grouping
    groups, encoder, unseen = look_up(stored, categories)
    if unseen.any():
        lacks = f"{where} lacks {unseen.sum():,} of the table's rows, such as "
        lacks += repr(categories[int(unseen.argmax())])
        if isinstance(stored, Lookup) or unseen.all():
            raise InputError(f"{lacks}. Give each row a group.")
        warn(f"{lacks}. They join its fallback group, {stored.fallback}.", UserWarning)
    return groups.tolist() if encoder is None else encoder
