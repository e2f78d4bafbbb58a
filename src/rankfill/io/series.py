"""One column of a frame as numbers, and new numbers back into that column."""

from __future__ import annotations

import math
import re
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from rankfill.data.columns import NUMBER, elapsed, parse_bound
from rankfill.data.entries import MEASURED, Array
from rankfill.io.arrays import EXACT_INTEGERS, storable
from rankfill.io.sheets import Column

_NUMBER = re.compile(rf"\s*(?![-+]?0\d){NUMBER}\s*")  # with a leading zero, as in "007", it is a code
_GLANCE = 50  # cells; a column with none that can be read among its first few is text, and is read no further
_DIGITS = 6  # significant, of a fill that is written as text


class Reading(NamedTuple):
    """A column's cells as numbers."""

    values: Array  # NaN for a gap
    marks: Array | None = None  # where some cells are bounds
    is_text: bool = False  # whether all its numbers are typed as text
    unreadable: tuple[int, str] | None = None  # the first cell that is neither a number nor a bound


def read_column(column: Column) -> Reading | None:
    """The column's numbers, or None if it plainly holds something else."""
    dtype = column.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Reading(_floats(column))
    if dtype in (nw.String, nw.Object, nw.Unknown):
        present = column.drop_nulls()
        if len(present) == 0:
            return Reading(np.full(len(column), np.nan), is_text=dtype == nw.String and not _holds_objects(column))
        if any(map(_read_cell, present.head(_GLANCE).to_list())):
            return _read_cells(column)
    return None


def read_times(column: Column) -> Array | None:
    """Seconds from the first row, if these dates are in rising or falling order."""
    if len(column) < 2 or column.null_count():
        return None
    if column.dtype != nw.Duration:
        column = (column.cast(nw.Datetime("ms")) if column.dtype == nw.Date else column).dt.timestamp("us")
    ticks = column.to_numpy()
    second = np.timedelta64(1, "s") if ticks.dtype.kind == "m" else 1e6
    return elapsed((ticks - ticks[0]) / second)


def write_column(column: Column, rows: Array, values: Array) -> Column:
    """The column with these values in these rows. It keeps its type, but whole numbers become floats if they can."""
    dtype, cells = column.dtype, values
    if dtype == nw.Boolean:
        cells = values >= 0.5
    elif isinstance(dtype, nw.Decimal):
        return _scattered(column, rows, [round(Decimal(value), dtype.scale) for value in values])
    elif dtype.is_integer() and max(-int(column.min() or 0), int(column.max() or 0)) > EXACT_INTEGERS:
        cells = storable(values, np.dtype(np.uint64 if dtype.is_unsigned_integer() else np.int64))
    elif dtype == nw.Float32:
        cells = storable(values, np.dtype(np.float32))
    elif _holds_objects(column):
        native = column.to_native().copy()
        is_boolean = native.dropna().infer_objects().dtype == bool
        native.iloc[rows] = values >= 0.5 if is_boolean else values
        return nw.from_native(native, series_only=True)
    elif dtype == nw.String:
        return _scattered(column, rows, [_as_text(value) for value in values])
    elif not dtype.is_float():
        column = column.cast(nw.Float64)
    return _scattered(column, rows, cells)


def _scattered(column: Column, rows: Array, cells: Any) -> Column:
    new = nw.new_series(column.name, cells, backend=column.implementation)
    if column.implementation.is_pandas():  # Narwhals' types do not tell NumPy's from nullable ones and Arrow's
        native = column.to_native().copy()
        native.iloc[rows] = new.to_native().astype(native.dtype).array
        return nw.from_native(native, series_only=True)
    if column.implementation.is_pyarrow():
        new = nw.from_native(new.to_native().cast(column.to_native().type), series_only=True)
    else:
        new = new.cast(column.dtype)
    order = np.arange(len(column))  # by gathering, because scattering fails on Arrow's booleans and Polars' decimals
    order[rows] = len(column) + np.arange(len(rows))
    return nw.concat([column.to_frame(), new.alias(column.name).to_frame()])[column.name][order]


def _holds_objects(column: Column) -> bool:
    return column.implementation.is_pandas() and column.to_native().dtype == object


def _floats(column: Column) -> Array:
    if column.implementation.is_pandas():
        return np.asarray(column.to_native().to_numpy(float, na_value=np.nan))
    return np.asarray((column.cast(nw.Float64) if column.dtype == nw.Boolean else column).to_numpy(), float)


def _read_cell(cell: Any) -> tuple[float, int] | None:
    if not isinstance(cell, str):
        return (float(cell), MEASURED) if isinstance(cell, Real | Decimal | np.bool_) else None
    if not cell.strip():
        return math.nan, MEASURED
    return (float(cell), MEASURED) if _NUMBER.fullmatch(cell) else parse_bound(cell)


def _read_cells(column: Column) -> Reading | None:
    rows, cells = np.flatnonzero(~column.is_null().to_numpy()), column.drop_nulls().to_list()
    values, marks, unreadable = np.full(len(column), np.nan), np.zeros(len(column), np.int8), []
    for row, cell in zip(rows.tolist(), cells, strict=True):
        if found := _read_cell(cell):
            values[row], marks[row] = found
        else:
            unreadable.append((row, str(cell)))
    if len(unreadable) > np.count_nonzero(~np.isnan(values)):
        return None
    is_text = all(isinstance(cell, str) for cell in cells)
    return Reading(values, marks if marks.any() else None, is_text, unreadable[0] if unreadable else None)


def _as_text(value: float) -> str:
    return np.format_float_positional(value, _DIGITS, fractional=bool(abs(value) >= 10**_DIGITS), trim="-")
