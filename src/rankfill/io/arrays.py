"""Arrays with NaN, and masked arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from rankfill.data.entries import Array, Entries, censored
from rankfill.data.observations import Observations, checked_shape, real_numbers, working_values
from rankfill.errors import InputError
from rankfill.io.container import Changes, Container, cells_where

EXACT_INTEGERS = 2**53  # float64 holds every whole number up to here


def dense_entries(table: Array, observed: Array, censoring: Array | None = None) -> Entries:
    """The cells of a table where `observed` is true, row by row. `censoring` has the table's shape."""
    fields = censored(None if censoring is None else censoring[observed])
    values = working_values(table[observed])
    return Entries(*cells_where(observed), values, checked_shape(table.shape, len(values)), fields)


def needs_integers(observed: Array) -> bool:
    """Whether some of these are whole numbers that float64 would round."""
    return (
        observed.dtype.kind in "iu"
        and max(-int(observed.min(initial=0)), int(observed.max(initial=0))) > EXACT_INTEGERS
    )


def storable(values: Array, dtype: np.dtype[Any]) -> Array:
    """The nearest values that a type can hold. NaN must not be among them unless it is a float type."""
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        return (values if dtype.itemsize >= 8 else np.clip(values, -largest, largest)).astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    return np.clip(np.rint(values), limits.min, np.nextafter(float(limits.max), 0)).astype(dtype)


def with_fills(observed: Array) -> np.dtype[Any]:
    """The type that holds both these values and fills: floats stay as they are, and integers give way if they can."""
    return observed.dtype if observed.dtype.kind == "f" or needs_integers(observed) else np.dtype(float)


class Dense(Container):
    """A two-dimensional array whose gaps are NaN, or masked."""

    empty: Array

    def __init__(self, data: Any) -> None:
        if isinstance(data, tuple) and len(data) == 3 and any(hasattr(part, "to_frame") for part in data):
            raise InputError(
                "Three series would be read as the three rows of a matrix. For triplets, pass "
                "rankfill.Observations.from_labels(rows, cols, values); for rows, pass an array or a frame."
            )
        self._masked = isinstance(data, np.ma.MaskedArray)
        self._table = np.array(real_numbers(data, "The data"), order="C")
        if self._table.ndim != 2:
            raise InputError(
                f"The data must have rows and columns, but its shape is {self._table.shape}. Give a two-dimensional "
                "array with NaN in its gaps, a data frame, a sparse matrix, or rankfill.Observations."
            )
        self.empty = np.isnan(self._table) | (np.ma.getmaskarray(data) if self._masked else False)
        self.observations = Observations.of(dense_entries(self._table, ~self.empty)).check_finite()

    def rebuild(self, changes: Changes) -> Any:
        table = self._table
        if table.dtype.kind == "f" or len(changes.values) == 0:
            table = table.copy()
        else:
            table = table.astype(with_fills(table[~self.empty]))
        left_empty = np.isnan(changes.values)
        values = changes.values if table.dtype.kind == "f" else np.nan_to_num(changes.values)
        if len(values):
            table[changes.rows, changes.cols] = storable(values, table.dtype)
        if not self._masked:
            return table
        mask = np.zeros(table.shape, bool)
        mask[changes.rows[left_empty], changes.cols[left_empty]] = True
        return np.ma.MaskedArray(table, mask)
