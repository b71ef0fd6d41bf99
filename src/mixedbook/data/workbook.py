"""A sheet of an Excel or OpenDocument workbook to a grid of text."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from mixedbook.data.cells import how_to_set, label_of
from mixedbook.data.grid import TOP_ROWS, Cells, Grid, find_header, table_below
from mixedbook.data.options import Options
from mixedbook.data.values import DOUBTFUL_POINT
from mixedbook.errors import InputError, unknown_name

_is_doubtful = re.compile(DOUBTFUL_POINT).fullmatch


def read_workbook(path: Path, options: Options) -> Grid:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        name = _choose_sheet(book, options.sheet)
        knows_merges = path.suffix.lower() != ".ods"
        sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
        notes = [f"The sheet {name!r} was read."] * (len(book.sheet_names) > 1)
        rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    position = find_header(rows[: TOP_ROWS + (options.header or 0)], options)
    for (top, left), (bottom, _) in (knows_merges and sheet.merged_cell_ranges) or ():
        if top > position and left < len(rows[0]):  # one id shown beside several rows
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    body = rows[position + 1 :]
    columns = [
        Cells.of(pa.array([None if row[k] == "NA" else row[k] for row in body], pa.string()))
        for k in range(len(rows[0]))
    ]
    grid = table_below(rows[position], columns, position + 1, options)
    grid.notes = notes + grid.notes
    return grid


def _text(cell: Any) -> str:
    text = label_of(cell)
    # A further zero says that the stored number 1.234 is not a thousand and more.
    return text + "0" if isinstance(cell, float) and _is_doubtful(text) else text


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        if wanted in names:
            return wanted
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise unknown_name("sheet", wanted, names)
    if len(names) == 1:
        return names[0]
    shown = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    used = [sheet for sheet in shown if sheet.height]
    tables = [sheet for sheet in used if sheet.width > 1 and sheet.height > 2] or used
    if len(tables) > 1:
        raise InputError(
            f"several sheets hold a table: {', '.join(repr(sheet.name) for sheet in tables)}. "
            f"Choose one with --sheet or {how_to_set('sheet', tables[0].name)}."
        )
    if not tables:
        raise InputError("the workbook is empty.")
    return tables[0].name
