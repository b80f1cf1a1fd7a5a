"""The report on all the columns of a file."""

from typing import Any

import numpy as np

from ...core.display.groups import aligned_decimals
from ...core.display.names import counted, name_of, names_of, shorten
from ...core.display.sheet import format_table
from ...formats.lookup import RANGES
from ...formats.scales import NUMBER
from ...formats.spelling import clean
from .ranking import Ranked, Ranking
from .wording import groups_table, loss_name, loss_unit, paragraph, target_name

_NAME_ROOM = 32

_LEAK = 0.99
"""A column that removes this share of the loss may be the target under another name."""


def as_fields(ranking: Ranking, unit: float) -> dict[str, Any]:
    """The ranking as JSON fields, with the best column first."""
    scale, name = loss_unit(ranking.args.loss, unit)
    first = ranking.columns[0]
    return {
        "target": ranking.args.y,
        "loss": ranking.args.loss,
        "unit": name.strip() or None,
        "total": first.grouping.total,
        "prior_risk": ranking.blind_risk / scale,
        "finished": ranking.finished,
        "columns": [_column_fields(column, scale) for column in ranking.best_first],
    }


def _column_fields(column: Ranked, scale: float) -> dict[str, Any]:
    frame = column.grouping.to_frame().reset_index()
    if column.grouping.scale != NUMBER:
        frame[RANGES] = frame[RANGES].map(clean).replace("", None)
    return {
        "column": column.name,
        "kind": column.kind,
        "n_values": column.n_values,
        "n_groups": len(frame),
        "gain": column.gain.value / scale,
        "helps": column.gain.is_clear,
        "groups": frame.astype(object).where(frame.notna(), None).to_dict("records"),
    }


def as_text(ranking: Ranking, unit: float) -> str:
    """The ranking for a person, and the groups of the best column."""
    best = ranking.best_first[0]
    sections = [_answer(ranking, best), _table(ranking, unit), _method(ranking, unit)]
    if best.gain.is_clear:
        title = f"The groups of {name_of(best.name)} (--json has those of every column):"
        sections.append(f"{title}\n{groups_table(best.grouping, unit)}")
    if not ranking.finished:
        sections.append("The time limit cut the search short, so other groups may do better.")
    return "\n\n".join(sections)


def _answer(ranking: Ranking, best: Ranked) -> str:
    useful = sum(column.gain.is_clear for column in ranking.columns)
    target = target_name(ranking.args)
    if not useful:
        return paragraph(f"No column alone clearly helps to forecast {target} on new data.")
    gain = f"{best.share:.0%}" if 0.1 <= best.share <= _LEAK else f"{best.share:.1%}"
    sentences = [
        f"{useful:,} of {counted(len(ranking.columns), 'column')} clearly",
        f"help{'s' * (useful == 1)} to forecast {target}. The best is {name_of(best.name)}: in",
        f"{counted(len(best.grouping.masses), 'group')} it cuts the loss on new data by {gain}.",
    ]
    if len(ranking.columns) == 1:
        sentences = [f"{name_of(best.name)} helps to forecast {target}: in", sentences[-1]]
    if best.share > _LEAK:
        sentences.append("Check that it is known before the target is.")
    return paragraph(*sentences)


def _table(ranking: Ranking, unit: float) -> str:
    columns, scale = ranking.best_first, loss_unit(ranking.args.loss, unit)[0]
    names = shorten(names_of(column.name for column in columns), _NAME_ROOM)
    gains = aligned_decimals(np.array([column.gain.value / scale for column in columns]), 3)
    rows = [
        [
            *(name, column.kind, f"{column.n_values:,}", len(column.grouping.masses)),
            *(gain, f"{column.share:z.1%}", "" if column.gain.is_clear else "no clear gain"),
        ]
        for name, column, gain in zip(names, columns, gains, strict=True)
    ]
    return format_table(["column", "as", "values", "groups", "gain", "of loss", ""], rows, (0, 1))


def _method(ranking: Ranking, unit: float) -> str:
    (scale, name), first = loss_unit(ranking.args.loss, unit), ranking.columns[0]
    return paragraph(
        f"With no feature, {loss_name(ranking.args.loss)} averages",
        f"{ranking.blind_risk / scale:.4g}{name}",
        f"over {counted(first.grouping.total or 0, 'observation')}. A gain is the cross-validated",
        "fall in it when that column is used alone, so gains do not add up.",
    )
