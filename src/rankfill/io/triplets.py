"""Data that lists its observed cells: `Observations`, and SciPy's sparse matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from rankfill.data.entries import COLS, MEASURED, Array, Entries
from rankfill.data.observations import Observations, checked_shape
from rankfill.errors import InputError
from rankfill.io.arrays import storable, with_fills
from rankfill.io.container import Changes, Container


def replaced_entries(entries: Entries, changes: Changes) -> tuple[Array, Array]:
    """The entries that these changes replace, and their new values. A cell's other observations stay."""
    chosen = np.flatnonzero(~np.isnan(changes.replaced))
    if len(chosen) == 0:
        return chosen, changes.values[chosen]

    def keys(rows: Array, cols: Array, values: Array) -> Array:  # complex numbers sort by cell, then by value
        return (rows.astype(np.int64) * entries.shape[COLS] + cols) + 1j * values.astype(float)

    wanted = keys(changes.rows[chosen], changes.cols[chosen], changes.replaced[chosen])
    order, held = np.argsort(wanted), keys(entries.rows, entries.cols, entries.values)
    nearest = order[np.searchsorted(wanted, held, sorter=order).clip(max=len(order) - 1)]
    found = np.flatnonzero(wanted[nearest] == held)
    return found, changes.values[chosen[nearest[found]]]


def _changed(entries: Entries, changes: Changes) -> Entries:
    """The entries in their own order, then the cells that were filled."""
    filled = np.isnan(changes.replaced) & ~np.isnan(changes.values)
    fills = Entries(changes.rows[filled], changes.cols[filled], changes.values[filled], entries.shape)
    joined = Entries.join([entries, fills])
    places, values = replaced_entries(entries, changes)
    joined.values[places] = values
    if joined.censoring is not None:
        joined.censoring[places] = MEASURED
    return joined


class Triplets(Container):
    """`Observations`. Filled, they are followed by one observation for each gap."""

    def __init__(self, observations: Observations) -> None:
        self.observations = observations

    def rebuild(self, changes: Changes) -> Observations:
        return Observations.of(_changed(self.observations.entries, changes), *self.observations.labels)


class Sparse(Container):
    """A SciPy sparse matrix. Its stored entries are the observed ones, zeros included, but a stored NaN is a gap."""

    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2:
            raise InputError(f"A sparse matrix must have rows and columns, but its shape is {matrix.shape}.")
        checked_shape(matrix.shape, matrix.nnz)
        self._kind = type(matrix)
        listed = matrix.tocoo(copy=False)
        rows, cols, values = listed.row, listed.col, listed.data
        if matrix.format == "dia" or (matrix.format == "bsr" and matrix.blocksize != (1, 1)):
            rows, cols, values = (array[values != 0] for array in (rows, cols, values))
            if len(values) < matrix.nnz:
                self.notes = (f"Zeros pad a {matrix.format.upper()} matrix, so they are gaps. CSR keeps real zeros.",)
        if values.dtype.kind == "f" and np.isnan(values.min(initial=0)):
            rows, cols, values = (array[~np.isnan(values)] for array in (rows, cols, values))
        self.observations = Observations(rows, cols, values, matrix.shape)
        self._dtype = with_fills(values)
        self._integers = values.copy() if self._dtype.kind != "f" else None

    def rebuild(self, changes: Changes) -> Any:
        """A cell that was observed several times holds their mean, because SciPy would add them up."""
        from scipy.sparse import csr_array

        entries = self.observations.entries
        changed = _changed(entries, changes)
        table = Observations.of(changed).toarray()
        stored = ~np.isnan(table)
        table = storable(np.nan_to_num(table, copy=False), self._dtype)
        if self._integers is not None:
            kept = table[entries.rows, entries.cols] == entries.values
            table[entries.rows[kept], entries.cols[kept]] = self._integers[kept]
        pointers = np.append(0, np.cumsum(stored.sum(1)))
        return self._kind(csr_array((table[stored], np.nonzero(stored)[COLS], pointers), entries.shape))
