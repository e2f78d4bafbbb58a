"""A file as a rectangle of cells, before anything is known about what they mean."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from rankfill.data.entries import MAX_DENSE_CELLS, Array
from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.io import arrow
from rankfill.io.arrow import Cells

DENSE_MARKET = "array"  # the origin of a grid from a Matrix Market file in that layout


class FlatColumns(Sequence[Cells]):
    """Columns that lie one after another in one array. An array each costs more than a short column's cells."""

    def __init__(self, flat: Cells, height: int) -> None:
        self.flat, self.height, self._starts = flat, height, range(0, len(flat), height)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, col: Any) -> Any:
        if isinstance(col, slice):
            return [self.flat.slice(start, self.height) for start in self._starts[col]]
        return self.flat.slice(self._starts[col], self.height)


@record
class CellGrid:
    """Columns of equal length. Those of a text file or a workbook are all text, with titles and headers among them."""

    name: str  # for messages
    columns: Sequence[Cells]
    note: str  # how the file was read, for the summary
    origin: Any = None  # what its format needs to write it back
    typed: bool = False  # the columns have types of their own, and hold nothing but data
    names: Sequence[str] | None = None  # of typed columns
    has_header: bool = False  # its format says that the first row is names, and all the others data
    index: Sequence[int] = ()  # the columns that were a pandas frame's index
    keys: Sequence[int] = ()  # the columns that come from the names of folders
    widths: Array | None = None  # the number of cells that each row really has, where they differ
    stored: Array | None = None  # (rows, columns): whether a workbook stores a cell as a number
    fixed: Array | None = None  # (rows, columns): cells that never change, as a formula or a merged range has them
    advice: str = ""  # what to add to any refusal
    lines: Array | None = None  # each row's line in the file, where that is not its position from 1
    turned: tuple[CellGrid, int] | None = None  # the grid that this is the transpose of, and the row it starts from

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.columns[0])

    def block(self, rows: Array, cols: Sequence[int]) -> Cells:
        """The cells of these rising rows, in one of these columns after another. The columns must have one type."""
        if isinstance(own := self.columns, FlatColumns):
            return own.flat.take(arrow.from_numpy(np.add.outer(np.array(cols, int) * own.height, rows).ravel()))
        return pa.concat_arrays([arrow.whole(arrow.take(own[col], rows)) for col in cols])

    def texts(self, rows: Array, width: int | None = None) -> list[tuple[str, ...]]:
        """The first `width` cells of a few rows, stripped."""
        cols = range(len(self.columns))[:width]
        parts = (arrow.take(self.columns[col], rows) for col in cols) if self.typed else [self.block(rows, cols)]
        cells = [cell.strip() for part in parts for cell in arrow.as_text(part).to_pylist()]
        return [tuple(cells[row :: len(rows)]) for row in range(len(rows))]

    def place(self, row: int) -> str:
        """Where a row lies in the file, as a message names it."""
        if self.turned:
            return f"column {row + 1}"
        line = row + 1 if self.lines is None else self.lines[row]
        return f"{'row' if self.typed or self.stored is not None else 'line'} {line}"

    def as_text(self) -> CellGrid:
        """The same cells as a text file would hold them, under a header if they have names."""
        if not self.typed:
            return self
        columns = [arrow.whole(arrow.as_text(cells)) for cells in self.columns]
        if self.names is not None:
            named = zip(self.names, columns, strict=True)
            columns = [pa.concat_arrays([arrow.strings([name]), cells]) for name, cells in named]
        return CellGrid(self.name, columns, self.note)

    def transposed(self, top: int) -> CellGrid:
        """The rows from `top` on, as columns."""
        height, width = self.height - top, len(self.columns)
        flat = self.block(np.arange(top, self.height), range(width))
        flat = flat.take(arrow.from_numpy(np.arange(height * width).reshape(width, height).T.ravel()))
        columns = FlatColumns(flat, width)
        stored, fixed = (None if marks is None else marks[top:].T for marks in (self.stored, self.fixed))
        return replace(self, columns=columns, widths=None, stored=stored, fixed=fixed, turned=(self, top))


def check_shape(name: str, height: int, width: int) -> None:
    """Refuse a rectangle that is too large to hold."""
    if height * width > MAX_DENSE_CELLS:
        raise InputError(
            f"{name} spans {height:,} x {width:,} cells, past the limit of {MAX_DENSE_CELLS:,}. Remove any stray cell "
            "far from the table, or list the observed cells as a long table and read it with --long."
        )
