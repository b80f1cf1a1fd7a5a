"""A table of text, laid out for a terminal or a notebook."""

from collections.abc import Collection, Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array

MOST_ROWS = 60
"""The rows of a table that a notebook shows."""


def heaviest(weights: Array, most: int) -> Array:
    """The places of the greatest weights, in their own order: what to show if not all will fit."""
    return np.sort(np.argsort(-weights, kind="stable")[:most])


def format_table(
    header: Sequence[Any], rows: Iterable[Sequence[Any]], left: Collection[int] = (0,)
) -> str:
    """Align columns: those in `left` to the left, the others to the right."""
    texts = (map(str, row) for row in (header, *rows))
    cells = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in texts]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    forms = [f"{'<' if j in left else '>'}{width}" for j, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, forms)).rstrip() for row in cells)


class Sheet(NamedTuple):
    """A table with a title and notes. The columns in `left` hold words, and the others numbers."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str] = ()
    left: Collection[int] = (0,)

    def text(self) -> str:
        """The table and its notes, without the title."""
        return "\n".join([format_table(self.header, self.rows, self.left), *self.notes])

    def html(self) -> str:
        """All of it is escaped, and the classes keep a notebook from reading `$` as mathematics."""
        body = "\n".join(self._row("td", row) for row in self.rows[:MOST_ROWS])
        cut = [f"The first {MOST_ROWS} of {len(self.rows):,} rows."] * (len(self.rows) > MOST_ROWS)
        notes = " ".join([*cut, *self.notes])
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">\n<p><b>{escape(self.title)}</b></p>\n'
            f'<table class="dataframe">\n<thead>{self._row("th", self.header)}</thead>\n'
            f"<tbody>\n{body}\n</tbody>\n</table>\n<p>{escape(notes)}</p>\n</div>"
        )

    def _row(self, tag: str, cells: Sequence[Any]) -> str:
        sides = ("left" if j in self.left else "right" for j in range(len(cells)))
        parts = (
            f'<{tag} style="text-align: {side}">{escape(str(cell))}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"
