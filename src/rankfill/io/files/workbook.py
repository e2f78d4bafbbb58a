"""Excel and ODS workbooks: one sheet as a grid, and new workbooks from values."""

from __future__ import annotations

import datetime
import io
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import IO, Any

import numpy as np
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.io import arrow
from rankfill.io.cells import CellType, Missing
from rankfill.io.files import xlsx
from rankfill.io.files.grid import CellGrid, check_shape
from rankfill.io.files.options import Options
from rankfill.io.files.source import FileBytes, open_archive, parsing

Rows = Sequence[Any]  # each a list of cells

_SHEET_SIZE = (1_048_576, 16_384)  # Excel's limits
_TABLE_NUMBERS = 4  # a sheet with fewer numbers in its first rows is a cover or notes
_FIRST_ROWS = 100


@record
class Workbook:
    """A workbook's bytes, and the sheet that was read."""

    source: FileBytes
    sheet: str
    is_xlsx: bool

    def write(self, stream: IO[bytes], fills: xlsx.Edits) -> None:
        """Write it as .xlsx with some cells changed. From another format, only the sheets' values are kept."""
        if self.is_xlsx:
            xlsx.write_filled(stream, self.source.data, self.sheet, fills)
            return
        book = _opened(self.source)
        write_sheets(stream, {name: _rows(book, name) for name in _worksheets(book)}, {self.sheet: fills})


def read_workbook(source: FileBytes, options: Options) -> CellGrid:
    """The sheet that the user chose, or else the first that holds numbers."""
    options.refuse(("delimiter", "encoding"), "a workbook")
    with parsing(source.name, "a workbook"):
        is_xlsx = source.data.startswith(b"PK") and _check_archive(source)
        book = _opened(source)
        sheet, rows = _chosen_sheet(book, options.sheet, source.name)
        for row, col, formula in xlsx.uncalculated(source.data, sheet) if is_xlsx else ():
            if row < len(rows) and col < len(rows[row]):
                rows[row][col] = formula  # it is no gap, and a fill must not take its place
    if not rows:
        raise InputError(f'{source.name}: the sheet "{sheet}" is empty. Choose another with --sheet.')
    stored = np.array([[type(cell) in (int, float) for cell in row] for row in rows])
    columns = [arrow.strings([_as_text(cell) for cell in cells]) for cells in zip(*rows, strict=True)]
    others = len(book.sheet_names) - 1
    note = f'sheet "{sheet}"' + (f" (--sheet chooses among {others + 1})" if others and options.sheet is None else "")
    return CellGrid(source.name, columns, note, Workbook(source, sheet, is_xlsx), stored=stored)


def _opened(source: FileBytes) -> Any:
    return CalamineWorkbook.from_filelike(io.BytesIO(source.data))


def _check_archive(source: FileBytes) -> bool:
    """Whether a zipped workbook is .xlsx. A sheet is read as a full rectangle, so one far cell can exhaust memory."""
    with open_archive(source) as archive:
        for height, width in xlsx.sheet_extents(archive):
            check_shape(source.name, height, width)
        return xlsx.WORKBOOK in archive.namelist()


def _chosen_sheet(book: Any, choice: str | int | None, name: str) -> tuple[str, Rows]:
    names = _worksheets(book)
    if choice is None:
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = ((sheet, _rows(book, sheet)) for sheet in names if sheet in shown)
        return next((found for found in sheets if _has_numbers(found[1])), None) or (names[0], _rows(book, names[0]))
    by_position = {str(place): sheet for place, sheet in enumerate(names, 1)}
    by_name = {sheet.casefold(): sheet for sheet in names} if isinstance(choice, str) else {}
    sheet = (by_position | by_name).get(str(choice).casefold())
    if sheet is None:
        listed = ", ".join(f'"{sheet}"' for sheet in names)
        raise InputError(f'{name} has no sheet "{choice}". Give --sheet a position from 1, or one of {listed}.')
    return sheet, _rows(book, sheet)


def _worksheets(book: Any) -> list[str]:
    return [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]


def _rows(book: Any, sheet: str) -> Rows:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)


def _has_numbers(rows: Rows) -> bool:
    cells = (_as_text(cell).strip() for row in rows[:_FIRST_ROWS] for cell in row[:_FIRST_ROWS])
    return sum(Missing().type_of(cell) is CellType.NUMBER for cell in cells) >= _TABLE_NUMBERS


def _as_text(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if type(cell) is float else str(cell)


def check_size(height: int, width: int) -> None:
    """Refuse a table that no sheet can hold."""
    if height > _SHEET_SIZE[0] or width > _SHEET_SIZE[1]:
        raise InputError(
            f"A sheet holds at most {_SHEET_SIZE[0]:,} x {_SHEET_SIZE[1]:,} cells, and this table has "
            f"{height:,} x {width:,}. End the output's name in .csv or .parquet."
        )


def write_sheets(stream: IO[bytes], sheets: Mapping[str, Rows], fills: Mapping[str, xlsx.Edits]) -> None:
    """Write a new workbook, with the fills tinted."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import PatternFill

    book, tint = openpyxl.Workbook(write_only=True), PatternFill("solid", fgColor=xlsx.TINT)
    for name, rows in sheets.items():
        check_size(len(rows), max(map(len, rows), default=0))
        sheet, own = book.create_sheet(name), fills.get(name, {})
        for row, values in enumerate(rows):
            cells: list[Any] = [own.get((row, col), _storable(value)) for col, value in enumerate(values)]
            for col, value in enumerate(cells):
                if isinstance(value, str):  # openpyxl would take "=1+1" for a formula, and "#N/A" for an error
                    cells[col] = WriteOnlyCell(sheet, xlsx.escaped(value))
                    cells[col].data_type = "s"
                elif (row, col) in own:
                    cells[col] = WriteOnlyCell(sheet, value)
                if (row, col) in own:
                    cells[col].fill = tint
            sheet.append(cells)
    book.save(stream)


def _storable(value: Any) -> Any:
    """A value as a sheet can hold it exactly, which for some is as text."""
    if value is None or value == "" or value != value:
        return None
    if isinstance(value, int):
        return value if abs(value) < 10**15 else str(value)
    is_plain = isinstance(value, float | Decimal | datetime.date | datetime.time | datetime.timedelta)
    return value if is_plain and getattr(value, "tzinfo", None) is None else str(value)
