"""Groupings on disk: a versioned JSON file, and a CSV lookup table."""

import json
import re
from collections import Counter, UserString
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.files import PathLike, as_text_cell, atomic_path, write_csv
from ..core.inputs import as_channel, as_weights
from .grouping import Grouping
from .observations import CROSS
from .sources import existing_file, suffix_of
from .spelling import clean

FORMAT, VERSION = "lecam-grouping", 1

_PLAIN_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def spreadsheet_cell(cell: Any) -> Any:
    """A cell for a CSV writer: formulas are made text, and a signed number is left a number."""
    if isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell):
        return UserString(cell)
    return as_text_cell(cell)


def original_cell(cell: str) -> str:
    """Undo `spreadsheet_cell`."""
    return cell[1:] if cell.startswith("'") and as_text_cell(cell[1:]) == cell else cell


def category_names(grouping: Grouping) -> list[str]:
    """The categories as a file spells them; missing is the empty name."""
    names = [_spell(name) for name in grouping.x_labels or range(len(grouping.groups))]
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise InputError(
                f"Two categories are both spelt {name!r} in a file, as 7 and '7' are. Convert the "
                "column to stripped text before fitting."
            )
    return names


def _spell(name: Any) -> str:
    if not isinstance(name, tuple):
        return clean(name)
    return CROSS.join(clean(part).replace("\\", "\\\\").replace("|", r"\|") for part in name)


def save_grouping(grouping: Grouping, path: PathLike) -> None:
    """Write a grouping atomically: all of it to `.json`, or a lookup table to `.csv`.

    Args:
        grouping: From `learn_grouping`, or one of a `FeatureGrouper`'s `groupings_`.
        path: The file. `lecam apply` reads either kind, and `load_grouping` the first.
    """
    suffix, names = suffix_of(path), category_names(grouping)
    if suffix not in (".json", ".csv"):
        remedy = "End its name with .json for the whole map, or .csv for a lookup table."
        raise InputError(f"Cannot write a grouping to {path}. {remedy}")
    encoder = [[]] * len(names) if grouping.encoder is None else grouping.encoder.tolist()
    if suffix == ".csv":
        title = CROSS.join(grouping.columns or ["category"])
        header = [title, "group", *(f"group_{z}" for z in range(len(encoder[0])))]
        cells = (c if isinstance(c := spreadsheet_cell(n), UserString) else n for n in names)
        rows = zip(cells, grouping.groups.tolist(), encoder, strict=True)
        write_csv(path, header, ([name, group, *shares] for name, group, shares in rows))
        return
    labels = grouping.y_labels or range(grouping.posteriors.shape[1])
    record = {
        "format": FORMAT,
        "version": VERSION,
        "columns": grouping.columns,
        "labels": [clean(label) for label in labels],
        "smoothing": grouping.smoothing,
        "fallback": grouping.fallback,
        "masses": grouping.masses.tolist(),
        "posteriors": grouping.posteriors.tolist(),
        "edges": None if grouping.edges is None else np.nan_to_num(grouping.edges).tolist(),
        "groups": dict(zip(names, grouping.groups.tolist(), strict=True)),
        "encoder": None if grouping.encoder is None else encoder,
    }
    with atomic_path(path) as scratch:
        text = json.dumps(record, indent=1, ensure_ascii=False, allow_nan=False)
        scratch.write_text(text + "\n", encoding="utf-8")


def read_json(path: PathLike) -> Any:
    data = existing_file(path).read_bytes()
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def load_grouping(path: PathLike) -> Grouping:
    """Read the JSON file that `save_grouping` or `lecam features --out` wrote.

    Categories and labels come back as text. `assign` still finds the number 7 under "7".
    """
    record = read_json(path)
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{path} is not a stored grouping. Write one with --out MAP.json.")
    if record.get("version") != VERSION:
        raise InputError(
            f"{path} has format version {record.get('version')!r}, and this lecam reads version "
            f"{VERSION}. Upgrade lecam, or learn the map again."
        )
    try:
        return _from_record(record)
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}. Write it again.") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _from_record(record: dict[str, Any]) -> Grouping:
    as_channel(record["posteriors"], "posteriors")
    posteriors = np.array(record["posteriors"], dtype=float)
    masses = as_weights(record["masses"], "masses", 1).values
    count, groups = len(posteriors), list(record["groups"].values())
    for group in (record["fallback"], *groups):
        if type(group) is not int or not 0 <= group < count:
            raise ValueError(f"{group!r} is not one of its {count} groups, numbered from 0.")
    if not groups or (len(masses), len(record["labels"])) != posteriors.shape:
        raise ValueError("its groups, masses, labels and posteriors do not fit together.")
    edges, encoder, columns = record["edges"], record["encoder"], record["columns"]
    if edges is not None:
        edges = np.array(edges, dtype=float)
        if edges.ndim != 1 or len(edges) >= count or not (edges > np.r_[-np.inf, edges][:-1]).all():
            raise ValueError("its edges must increase, and be fewer than its groups.")
    if encoder is not None:
        encoder = as_channel(encoder, "encoder").values
        if encoder.shape != (len(groups), count):
            raise ValueError("its encoder must have a row per category and a column per group.")
    columns = None if columns is None else tuple(map(str, columns))
    names = columns, tuple(record["groups"]), tuple(record["labels"])
    fitted = posteriors, masses, float(record["smoothing"]), edges, encoder
    return Grouping(np.array(groups), record["fallback"], *fitted, *names)
