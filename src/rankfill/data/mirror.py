"""Which cells of a symmetric matrix are one."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from rankfill.data.entries import UNSEEN, Array, Entries
from rankfill.data.records import record


@record
class Mirror:
    """Rows and columns name the same things, though perhaps in another order."""

    col_of_row: Array  # int32, a permutation

    def of(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        """The mirror image of each cell. An unseen label stays one."""
        col_of_row, row_of_col = self._lookups
        return row_of_col[cols], col_of_row[rows]

    def of_entries(self, entries: Entries) -> Entries:
        """The same observations, on the other side of the diagonal."""
        rows, cols = self.of(entries.rows, entries.cols)
        return replace(entries, rows=rows, cols=cols)

    def upper(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        """Of each cell and its mirror image, the one in the earlier row."""
        down, across = self.of(rows, cols)
        return np.minimum(rows, down), np.where(down < rows, across, cols)

    def is_diagonal(self, rows: Array, cols: Array) -> Array:
        """Whether each cell is its own mirror image."""
        return (self._lookups[0][rows] == cols) & (cols != UNSEEN)

    def numbers(self, rows: Array, cols: Array) -> Array:
        """One int64 for each cell, which it shares with its mirror image alone."""
        rows, cols = self.upper(rows, cols)
        return rows * np.int64(len(self.col_of_row) + 1) + cols

    @cached_property
    def _lookups(self) -> tuple[Array, Array]:
        both = self.col_of_row, np.argsort(self.col_of_row)
        col_of_row, row_of_col = (np.append(each, UNSEEN).astype(np.int32) for each in both)
        return col_of_row, row_of_col
