"""Arrays with NaN, and masked arrays."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rankfill.data.columns import Column, TypedColumn, TypedTable
from rankfill.data.declarations import Declarations, finder
from rankfill.data.entries import Array
from rankfill.data.labels import Labels
from rankfill.data.observations import Observations, real_numbers
from rankfill.errors import InputError
from rankfill.io.container import Changes, Container, dense_entries

EXACT_INTEGERS = 2**53  # float64 holds every whole number up to here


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

    def declared(self, declarations: Declarations) -> Container:
        is_read_anew = declarations.not_applicable or any(
            c.shows_levels or c.role != "value" for c in declarations.fitted
        )
        return DeclaredArray(self, declarations) if declarations.given or is_read_anew else self

    def rebuild(self, changes: Changes) -> Any:
        table = self._table
        is_whole = table.dtype.kind in "iu" and changes.discrete.issuperset(np.unique(changes.cols).tolist())
        if table.dtype.kind == "f" or len(changes.values) == 0 or is_whole:
            table = table.copy()
        else:
            table = table.astype(with_fills(table[~self.empty]))
        left_empty = np.isnan(changes.values)
        values = changes.values if table.dtype.kind == "f" else np.nan_to_num(changes.values)
        if len(values):
            table[changes.rows, changes.cols] = storable(values, table.dtype)
        if not self._masked:
            return table
        mask = self.empty.copy()
        mask[changes.rows, changes.cols] = left_empty
        return np.ma.MaskedArray(table, mask)

    def numbers(self) -> Array:
        """The cells as floats, with NaN for a gap."""
        return np.where(self.empty, np.nan, self._table.astype(float))


class DeclaredArray(Container):
    """An array whose columns are declared by position. If some are kept, the others have theirs as labels."""

    def __init__(self, array: Dense, declarations: Declarations) -> None:
        self._array, self.declarations, numbers = array, declarations, array.numbers()
        if not all(isinstance(mark, int | float | np.number) for mark in declarations.not_applicable):
            raise InputError(f"not_applicable is {declarations.not_applicable!r}, but an array holds only numbers.")
        skipped, names = np.isin(numbers, declarations.not_applicable), range(numbers.shape[1])
        numbers[skipped] = np.nan
        typed = [TypedColumn(values, skipped=marks) for values, marks in zip(numbers.T, skipped.T, strict=True)]
        find = finder(by_place := dict(enumerate(names)))
        asked = declarations.asked(by_place, find)
        declared = dict.fromkeys(names, Column(None)) | declarations.by_place(None, len(names), find, asked)
        table = TypedTable.of(names, typed, declared, asked, **declarations.rules)
        self._values = table.values
        self._hold(table, None, None if len(table.values) == len(names) else Labels(list(table.values)))

    def declared(self, declarations: Declarations) -> Container:
        return self._array.declared(declarations.after(self.declarations))

    def rebuild(self, changes: Changes) -> Any:
        places, values = np.array(list(self._values)), changes.values.copy()
        for col, column in enumerate(self._values.values()):
            if column.levels:
                cells = (changes.cols == col) & ~np.isnan(values)
                values[cells] = np.array(column.levels)[np.rint(values[cells]).astype(int)]
        discrete = frozenset(places[list(changes.discrete)].tolist())
        return self._array.rebuild(replace(changes, cols=places[changes.cols], values=values, discrete=discrete))
