"""A file's table with its gaps filled, which can be written in any format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.entries import Array
from rankfill.errors import InputError
from rankfill.io.arrays import needs_integers, storable
from rankfill.io.atomic import refuse_input
from rankfill.io.container import Changes
from rankfill.io.files import arrow, output
from rankfill.io.files.arrow import Cells
from rankfill.io.files.block import Block
from rankfill.io.files.delimited import Text, joined_lines
from rankfill.io.files.fills import Style
from rankfill.io.files.grid import DenseMarket, Grid
from rankfill.io.files.source import MATRICES, PARQUET, ending_of
from rankfill.io.schemas import like_schema


class Table:
    """What `filled` gives for a file: `write` it, or take `to_frame()`, `to_arrow()` or `to_numpy()`."""

    def __init__(self, block: Block, cols: Sequence[int], observed: Array, censoring: Array | None, changes: Changes):
        """`observed` has the block's rows and the columns `cols`, and `changes` counts in it."""
        self._block, self._cols, self._observed, self._censoring = block, cols, observed, censoring
        self._grid = block.grid.turned[0] if block.grid.turned else block.grid
        made = np.flatnonzero(~np.isnan(changes.values))
        made = made[np.argsort(changes.cols[made], kind="stable")]
        parts = np.split(made, np.searchsorted(changes.cols[made], np.arange(1, len(cols))))
        self._fills = {
            place: (changes.rows[part], changes.values[part]) for place, part in enumerate(parts) if len(part)
        }
        self.n_changed = len(made)  # cells that were filled or replaced

    def __repr__(self) -> str:
        return f"<Table from {self._grid.name}: {self._block.height:,} rows, {self.n_changed:,} cells filled>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.to_numpy().astype(dtype or float, copy=False)

    def to_numpy(self) -> Array:
        """The numbers alone, as they lie in the file. A bound such as "<10" is its number."""
        matrix = self._observed.copy()
        for place, (rows, values) in self._fills.items():
            matrix[rows, place] = values
        return matrix.T if self._block.grid.turned else matrix

    def to_frame(self) -> Any:
        """`to_arrow` as a pandas frame."""
        return self.to_arrow().to_pandas()

    def to_arrow(self) -> Any:
        """The rows of data, with every column. A column that holds bounds is text, and has them as typed."""
        block = self._block
        if block.grid.turned:
            return _from_text_columns([cells.slice(block.grid.turned[1]) for cells in self._text_columns()])
        places = {col: place for place, col in enumerate(self._cols)}
        used = [col for col in range(block.width) if col in places or not block.is_spacer(col)]
        columns = [self._numbers(places[col]) if col in places else block.cells(col) for col in used]
        if isinstance(schema := self._grid.origin, pa.Schema):
            return like_schema(list(map(_encoded_like, columns, schema)), schema)
        return pa.Table.from_arrays(columns, [block.name(col) for col in used])

    def write(self, path: output.Target = None) -> None:
        """Write the table in the format of the name's ending, whole or not at all. With no name, print it."""
        ending, source = output.output_ending(path), self._grid.name
        if path is not None:
            refuse_input(path, source)
        own = ".xlsm" if ending_of(source) == ".xlsm" else ".xlsx"
        if ending in output.SHEETS and ending != own:
            raise InputError(f"{path}: Excel opens a workbook only if its ending fits its macros. End it in {own}.")
        with output.opened(path) as stream:
            if ending in MATRICES:
                output.write_matrix(stream, self._matrix(), ending, is_dense=isinstance(self._grid.origin, DenseMarket))
            elif ending in PARQUET:
                output.write_parquet(stream, self.to_arrow())
            elif ending in output.SHEETS:
                self._write_workbook(stream)
            else:
                stream.writelines(self._text(ending))

    def _matrix(self) -> Array:
        """`to_numpy` in the file's own type, if it has a single one that holds the fills."""
        if not self._block.grid.typed or self._censoring is not None:
            return self.to_numpy()
        columns = [self._numbers(place) for place in range(len(self._cols))]
        if len({cells.type for cells in columns}) > 1 or pa.types.is_decimal(columns[0].type):
            return self.to_numpy()
        return np.column_stack([arrow.to_numpy(cells) for cells in columns])

    def _numbers(self, place: int) -> Cells:
        """A column of the matrix with its fills, unrounded. It keeps a type of its own where that can hold them."""
        cells, values = self._block.cells(self._cols[place]), self._observed[:, place].copy()
        rows, fills = self._fills.get(place, (np.arange(0), np.empty(0)))
        if self._censoring is not None and self._censoring[:, place].any():
            return arrow.scatter(cells, rows, arrow.strings(self._style(place).texts(fills)))
        if not arrow.is_text(cells) and len(rows) == 0:
            return cells
        if pa.types.is_floating(cells.type):
            return arrow.scatter(cells, rows, arrow.from_numpy(storable(fills, np.dtype(cells.type.to_pandas_dtype()))))
        if pa.types.is_integer(cells.type) and needs_integers(known := arrow.to_numpy(cells.drop_null())):
            return arrow.scatter(cells, rows, arrow.from_numpy(storable(fills, known.dtype)))
        values[rows] = fills
        return arrow.from_numpy(values)

    def _style(self, place: int) -> Style:
        """A column with hardly a value has the style of the whole matrix."""
        block, column = self._block, self._observed[:, place]
        style = Style.of(column) if np.count_nonzero(~np.isnan(column)) > 1 else self._common_style
        return style.like(block.sample(self._cols[place]), block.layout.decimal)

    @cached_property
    def _common_style(self) -> Style:
        return Style.of(self._observed.ravel())

    def _in_file(self, rows: Array, place: int) -> tuple[Array, Array]:
        """Where some cells of a column of the matrix lie in the file's own grid."""
        rows, cols = self._block.layout.rows[rows], np.full(len(rows), self._cols[place])
        return (self._block.grid.turned[1] + cols, rows) if self._block.grid.turned else (rows, cols)

    def _edits(self, as_text: bool) -> tuple[Array, Array, Array]:
        """The row, column and rounded value of each changed cell in the file's own grid, row by row."""
        parts = [(np.arange(0), np.arange(0), np.empty(0, object if as_text else float))]
        for place, (rows, values) in self._fills.items():
            style = self._style(place)
            new = np.array(style.texts(values), object) if as_text else style.rounded(values)
            parts.append((*self._in_file(rows, place), new))
        rows, cols, new = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(rows, kind="stable")
        return rows[order], cols[order], new[order]

    def _text(self, ending: str) -> Iterator[bytes]:
        """A text file keeps its dialect, unless the ending asks for tabs, or for commas in place of them."""
        origin = self._grid.origin
        delimiter = "\t" if ending in output.TABBED else ","
        if isinstance(origin, Text):
            is_asked = ending in output.TABBED or (ending == ".csv" and origin.ending in output.TABBED)
            if not is_asked or origin.delimiter == delimiter or ending == origin.ending:
                rows, cols, texts = self._edits(as_text=True)
                return origin.changed(rows, cols, texts.tolist(), self._grid.lines)
        return joined_lines(self._text_columns(), delimiter)

    def _text_columns(self) -> list[Cells]:
        rows, cols, texts = self._edits(as_text=True)
        columns, order = list(self._grid.as_text().columns), np.argsort(cols, kind="stable")
        rows = rows + (self._grid.names is not None)
        for part in np.split(order, np.flatnonzero(np.diff(cols[order])) + 1) if len(order) else []:
            col = cols[part[0]]
            columns[col] = arrow.scatter(columns[col], rows[part], arrow.strings(texts[part].tolist()))
        return columns

    def _write_workbook(self, stream: IO[bytes]) -> None:
        from rankfill.io.files import workbook

        grid, (rows, cols, values) = self._grid, self._edits(as_text=False)
        rows = rows + (grid.names is not None)
        fills = dict(zip(zip(rows.tolist(), cols.tolist(), strict=True), values.tolist(), strict=True))
        if isinstance(grid.origin, workbook.Workbook):
            grid.origin.write(stream, fills)
        else:
            workbook.check_size(grid.height + (grid.names is not None), len(grid.columns))
            workbook.write_sheets(stream, {"Sheet1": self._values(grid)}, {"Sheet1": fills})

    def _values(self, grid: Grid) -> list[Sequence[Any]]:
        """The rows of a new sheet: numbers for the matrix's observed cells, and every other cell as it was."""
        cells = np.empty((grid.height, len(grid.columns)), object)
        for col, column in enumerate(grid.columns):
            cells[:, col] = np.fromiter(column.to_pylist(), object, len(column))
        for place, column in enumerate(() if grid.typed else self._observed.T):
            is_number = ~np.isnan(column) & (True if self._censoring is None else self._censoring[:, place] == 0)
            cells[self._in_file(np.flatnonzero(is_number), place)] = column[is_number]
        return [*([] if grid.names is None else [grid.names]), *cells.tolist()]


def _from_text_columns(columns: list[Cells]) -> Any:
    """A table named by its first row, with numbers wherever a column holds nothing else."""
    converted = []
    for cells in columns:
        try:
            converted.append(pc.cast(cells.slice(1), pa.float64()))
        except pa.ArrowInvalid:
            converted.append(cells.slice(1))
    return pa.Table.from_arrays(converted, [cells[0].as_py() for cells in columns])


def _encoded_like(cells: Cells, field: Any) -> Cells:
    """Categories are read as plain cells, and go back as categories."""
    return pc.dictionary_encode(cells) if pa.types.is_dictionary(field.type) else cells
