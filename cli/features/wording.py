"""The phrases and tables that the reports of `lecam features` share."""

import argparse
import math
import re
import textwrap

from ...core.display.names import counted, name_of
from ...formats.categories import spell
from ...formats.grouping import Grouping
from ...learn.columns import Column
from ...learn.fitting import ColumnFit

CUT_SHORT = "The time limit cut the search short. This is the best map found by then."

WIDTH = 100
_LEAST_ROOM, _REST = 16, len(" and 100 more")


def paragraph(*sentences: str) -> str:
    return textwrap.fill(" ".join(sentences), WIDTH, break_on_hyphens=False, break_long_words=False)


def loss_unit(loss: str | None, unit: float) -> tuple[float, str]:
    """What to divide a loss by, and the name that follows it. Only log loss has a unit."""
    if (loss or "").lower() != "log":
        return 1.0, ""
    return unit, " nats" if unit == 1 else " bits"


def loss_name(loss: str) -> str:
    """As in "log loss", for a name, a file or typed costs."""
    return f"{loss} loss" if re.fullmatch(r"[A-Za-z-]+", loss) else f"the loss {loss}"


def names_in(grouping: Grouping, args: argparse.Namespace) -> tuple[str, str]:
    """What a sentence calls the grouped column, and the target."""
    column = " with ".join(map(name_of, filter(None, grouping.columns or ())))
    return column or "the category", target_name(args) or "the label"


def target_name(args: argparse.Namespace) -> str | None:
    if args.y is None:
        return None
    return f"column {args.y}" if args.y.isdecimal() else name_of(args.y)


def named_groups(column: Column, fit: ColumnFit) -> dict[str, int]:
    """Each value as the file spells it, with its group. A map lists only one value for each bin."""
    return dict(
        zip(map(spell, column.values), fit.grouping.groups[fit.places].tolist(), strict=True)
    )


def groups_keep(n_groups: int, share: float) -> str:
    """As in "4 groups keep 93%". Only all is 100%."""
    percent = f"{math.floor(100 * share + 1e-7)}%" if not 1e-9 < share < 0.01 else "under 1%"
    return f"{counted(n_groups, 'group')} keep{'s' * (n_groups == 1)} {percent}"


def groups_table(grouping: Grouping, unit: float = 1.0) -> str:
    """The groups, with as many of their members as the line has room for."""
    profiles = grouping._profiles()
    taken = profiles.sheet(room=0).text().partition("\n")[0].rindex(" ") + 1
    return profiles.sheet(room=max(WIDTH - taken - _REST, _LEAST_ROOM), unit=unit).text()
