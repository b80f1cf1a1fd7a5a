"""The values in a sheet of an Excel workbook, which calamine parses."""

import posixpath
import re
import zipfile
from typing import Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
    load_workbook,
)

from ..core.errors import InputError, warn
from ..core.files import PathLike


def sheet_values(path: PathLike, wanted: str | None) -> list[list[Any]]:
    """The values in a sheet, in rows of one length. An error such as #N/A is its text."""
    try:
        sheet = _choose_sheet(path, wanted)
        _refuse_uncalculated(path, sheet.name)
    except (CalamineError, KeyError, ElementTree.ParseError) as error:
        raise InputError(f"Cannot read {path} as an Excel workbook: {error}.") from None
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    rows = [[c.value if isinstance(c, CellError) else c for c in row] for row in cells]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        block, across = rows[top : bottom + 1], slice(left, right + 1)
        # A merged cell with nothing beside it is a title, and stays one cell.
        if sum(value is not None for row in block for value in row) > 1:
            for row in block:
                row[across] = block[0][across][:1] * len(row[across])
    return rows


def _choose_sheet(path: PathLike, wanted: str | None) -> CalamineSheet:
    with load_workbook(path) as book:
        listed = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        sheets = [book.get_sheet_by_name(s.name, load_merged_cells=True) for s in listed]
    filled = {sheet.name: sheet for sheet in sheets if sheet.height}
    names = ", ".join(map(repr, filled))
    if wanted is not None:
        if wanted not in filled:
            raise InputError(f"{path} has no sheet {wanted!r} with cells in it. It has {names}.")
        return filled[wanted]
    visible = {s.name for s in listed if s.visible == SheetVisibleEnum.Visible}
    if not (shown := [sheet for name, sheet in filled.items() if name in visible]):
        raise InputError(f"{path} is empty. Save or export it again.")
    # A cover sheet of notes has one cell to a row.
    wide = (s for s in shown if any(len(row) - row.count("") > 1 for row in s.iter_rows()))
    sheet = next(wide, shown[0])
    if len(filled) > 1:
        chosen = f"read the sheet {sheet.name!r} of {names}"
        warn(f"{path}: {chosen}. --sheet picks another.", UserWarning)
    return sheet


def _refuse_uncalculated(path: PathLike, name: str) -> None:
    """calamine does not tell of formulas, whose saved value may be absent or a placeholder."""
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        entry = next(s for s in book.iterfind("{*}sheets/{*}sheet") if s.get("name") == name)
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        key = next(value for attribute, value in entry.items() if attribute.endswith("}id"))
        part = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        sheet = archive.read(posixpath.join("/xl", part)[1:])
    if not re.search(rb"[<:]f[ >]", sheet):
        return
    # XlsxWriter saves 0 for every formula, and asks the next program to calculate them.
    is_stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
    for cell in ElementTree.fromstring(sheet).iterfind("{*}sheetData/*/*/{*}f/.."):
        value = cell.findtext("{*}v")
        if (not value and cell.get("t") != "str") or (is_stale and value == "0"):
            fault = f"the formula in {cell.get('r', 'a cell')} has no saved value"
            remedy = "Open the workbook in a spreadsheet program, recalculate it and save it."
            raise InputError(f"{path}: {fault}. {remedy}")
