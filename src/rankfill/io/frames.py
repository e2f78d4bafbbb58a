"""pandas and Polars frames, and Arrow tables: which columns are the matrix, and how fills go back into them."""

from __future__ import annotations

from itertools import chain

import numpy as np

from rankfill.data.columns import id_columns, is_time_name, numbered_times
from rankfill.data.entries import UNSEEN, Array
from rankfill.data.labels import Labels, shown
from rankfill.data.observations import Observations
from rankfill.errors import InputError
from rankfill.io.arrays import cells_where, dense_entries
from rankfill.io.container import Changes, Container
from rankfill.io.series import Reading, read_column, read_times, write_column
from rankfill.io.sheets import sheet_of


class Frame(Container):
    """A frame whose numeric columns are the matrix. Text, dates and plain ids pass through.

    Given `columns`, as for new rows, the matrix is the columns that bear those labels.
    """

    def __init__(self, native: object, columns: Labels | None = None) -> None:
        self._sheet = sheet = sheet_of(native)
        names = sheet.col_labels
        others = np.delete(np.arange(len(names)), sheet.floats).tolist()
        readings = {place: reading for place in others if (reading := read_column(sheet.column(place)))}
        table = self._table(readings)
        self._places = self._guess(table, readings) if columns is None else self._match(columns, readings)
        self.times = self._times(table)
        is_whole = len(self._places) == len(names)
        table = table if is_whole else table[:, self._places]
        self._empty = np.isnan(table)
        entries = dense_entries(table, ~self._empty, self._marks(readings))
        labels = names if is_whole else Labels(names.values[self._places])
        self.observations = Observations.of(entries, sheet.row_labels, labels).check_finite()
        self.passed_through = tuple(map(str, np.delete(names.values, self._places)))

    def gaps(self) -> tuple[Array, Array]:
        return cells_where(self._empty)

    def rebuild(self, changes: Changes) -> object:
        sheet = self._sheet
        slots = np.full(len(sheet.col_labels), UNSEEN, np.int32)
        slots[sheet.plain] = np.arange(len(sheet.plain))
        slots = slots[self._places][changes.cols]
        block, in_block = sheet.block() if len(sheet.plain) else np.empty((sheet.length, 0)), slots != UNSEEN
        block[changes.rows[in_block], slots[in_block]] = changes.values[in_block]
        rest = np.flatnonzero(~in_block & ~np.isnan(changes.values))
        rest = rest[np.lexsort((changes.rows[rest], changes.cols[rest]))]
        cols, starts = np.unique(changes.cols[rest], return_index=True)
        changed = {
            place: write_column(sheet.column(place), changes.rows[cells], changes.values[cells])
            for place, cells in zip(self._places[cols].tolist(), np.split(rest, starts)[1:], strict=True)
        }
        return sheet.joined(block, changed)

    def _table(self, readings: dict[int, Reading]) -> Array:
        """Every column as floats, with NaN all down those that hold no number."""
        sheet = self._sheet
        if len(sheet.floats) == len(sheet.col_labels):
            return sheet.block()
        table = np.full((sheet.length, len(sheet.col_labels)), np.nan, order="F")
        table[:, sheet.floats] = sheet.block()
        for place, reading in readings.items():
            table[:, place] = reading.values
        return table

    def _times(self, table: Array) -> Array | None:
        """From the first dates that are in order, or else from numbers outside the matrix, such as years."""
        sheet = self._sheet
        passed = np.delete(np.arange(table.shape[1]), self._places)
        numbers = [*sheet.numbered_index(), *((sheet.col_labels.values[place], table[:, place]) for place in passed)]
        found = chain(
            map(read_times, sheet.dates()), (numbered_times(values) for name, values in numbers if is_time_name(name))
        )
        return next((times for times in found if times is not None), None)

    def _guess(self, table: Array, readings: dict[int, Reading]) -> Array:
        """Numbers typed as text may be codes. They count only where bounds, such as "<10", show why they are text."""
        names = self._sheet.col_labels.values
        has_bounds = any(reading.marks is not None and not reading.unreadable for reading in readings.values())
        numeric = self._sheet.floats.tolist()
        for place, reading in readings.items():
            if reading.marks is not None or not reading.is_text:
                self._refuse_unreadable(place, reading)
            if not reading.is_text or (has_bounds and not reading.unreadable):
                numeric.append(place)
        if not numeric:
            raise InputError(
                f"None of the frame's {len(names)} columns is numeric, so there is nothing to fill. "
                "Convert those that hold numbers to a numeric type, or read the file with rankfill.read."
            )
        return np.setdiff1d(numeric, id_columns(names.tolist(), table))

    def _match(self, columns: Labels, readings: dict[int, Reading]) -> Array:
        names = self._sheet.col_labels
        places = (
            np.arange(len(names)) if names.same_as(columns) else np.flatnonzero(columns.positions(names.values) >= 0)
        )
        for place in sorted(set(places.tolist()).difference(self._sheet.floats.tolist())):
            if place not in readings:
                raise InputError(f"The column {shown(names.values[place])} was fitted as numbers, and now holds none.")
            self._refuse_unreadable(place, readings[place])
        return places

    def _refuse_unreadable(self, place: int, reading: Reading) -> None:
        if reading.unreadable:
            (row, text), sheet = reading.unreadable, self._sheet
            label = row if sheet.row_labels is None else sheet.row_labels.values[row]
            raise InputError(
                f'Row {shown(label)}, column {shown(sheet.col_labels.values[place])}: "{text}" is not a number or a '
                "bound. Correct the cell, make it empty, or drop the column."
            )

    def _marks(self, readings: dict[int, Reading]) -> Array | None:
        if all(reading.marks is None for reading in readings.values()):
            return None
        marks = np.zeros((self._sheet.length, len(self._sheet.col_labels)), np.int8)
        for place, reading in readings.items():
            marks[:, place] = 0 if reading.marks is None else reading.marks
        return marks[:, self._places]
