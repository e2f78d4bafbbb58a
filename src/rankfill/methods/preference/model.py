"""The fitted preference view."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from rankfill.data.entries import COLS, ROWS, UNSEEN, Array, Entries
from rankfill.data.records import record
from rankfill.execution.shard import Shard, sort_lines
from rankfill.linalg.sweep import as_basis
from rankfill.methods.preference.als import ImplicitLoss
from rankfill.methods.preference.liking import Liking

_TIE_BREAK = 1e-3  # of popularity in the scores of a row with entries: it orders what the factors cannot tell apart


@record
class Preference:
    """A cell's score is its row's vector times its column's, and is higher the likelier it is to be chosen and liked.

    Slot 0 of a column is its popularity. A row with no entry has 1 there and nothing else: it gets the popular list.
    """

    rows: Array  # (rows + 1, width), float32. The last stands for an unseen label
    cols: Array  # (cols, width)
    liking: Liking
    loss: ImplicitLoss
    strength: float  # of the penalty over the usual one, as held-out cells chose it
    entries: int  # when it was last fitted from scratch

    def fold_in(self, entries: Entries) -> Preference:
        """The view of new rows against the same columns."""
        return replace(
            self, rows=served(self.loss.solve(self.liking.cells(sort_lines(entries, ROWS)), *self._fixed_cols))
        )

    def fold_in_columns(self, entries: Entries, rows: Array) -> Preference:
        """The view of new columns. `rows` says where each row of the entries lies here, or -1."""
        cells, table = self.liking.cells(sort_lines(entries, COLS)), solver_table(self.rows)
        solved = self.loss.solve(cells, solver_table(table[rows]), self.loss.precision(table))
        cols = with_first(solved, popularity(cells, len(self.rows) - 1))
        return replace(self, rows=self.rows[np.append(rows, UNSEEN)], cols=cols)

    @cached_property
    def _fixed_cols(self) -> tuple[Array, Array]:
        table = solver_table(self.cols)
        return table, self.loss.precision(table)


def popularity(cells: Shard, n_rows: int) -> Array:
    """For a shard of columns, the share of the rows that chose each, by how much they liked it."""
    lines = cells.entries().cols - cells.start
    return np.bincount(lines, cells.values * cells.fields["weights"], cells.stop - cells.start) / n_rows


def solver_table(vectors: Array) -> Array:
    """Vectors without their popularity, as the sweep reads them."""
    return with_first(vectors, 0.0)


def served(rows: Array) -> Array:
    """The solver's rows, with their share of popularity, and one more for an unseen label."""
    rows = np.vstack([rows, np.zeros_like(rows[:1])])
    rows[:, 0] = np.where(rows.any(1), _TIE_BREAK, 1)
    return rows


def with_first(vectors: Array, first: Array | float) -> Array:
    """A copy with another slot 0."""
    table = as_basis(vectors, np.float32)
    table[:, 0] = first
    return table
