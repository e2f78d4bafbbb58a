"""Observed cells by position: what every layer below the public API works on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROWS, COLS = 0, 1  # the two axes; `1 - axis` is the other one
UNSEEN = -1  # the position of a label that the fit never saw
BELOW, MEASURED, ABOVE = -1, 0, 1  # the true value lies below the stated one ("<10"), at it, or above it


@dataclass(frozen=True, eq=False)
class Entries:
    """Checked observations in any order. A cell may occur more than once. The arrays are never written to."""

    rows: Array  # int32
    cols: Array  # int32
    values: Array  # finite; float64, or float32 where a very large input came so
    shape: tuple[int, int]
    censoring: Array | None = None  # int8: BELOW, MEASURED or ABOVE. None where every entry is measured

    def __len__(self) -> int:
        return len(self.values)

    def take(self, index: Array | slice) -> Entries:
        """The entries that a mask, a slice or an array of indices selects."""
        censoring = None if self.censoring is None else self.censoring[index]
        return Entries(self.rows[index], self.cols[index], self.values[index], self.shape, censoring)

    def measured(self) -> Entries:
        """The entries that are values and not bounds."""
        return self if self.censoring is None else self.take(self.censoring == MEASURED)

    def along(self, axis: int) -> tuple[Array, Array]:
        """Each entry's position on this axis, and on the other."""
        return (self.rows, self.cols) if axis == ROWS else (self.cols, self.rows)

    def cell_numbers(self, axis: int = ROWS) -> Array:
        """Each entry's cell as one int64, counting through one line of this axis after another."""
        lines, others = self.along(axis)
        return lines * np.int64(self.shape[1 - axis]) + others

    @staticmethod
    def join(parts: Sequence[Entries]) -> Entries:
        """The entries of several parts of one matrix, one part after another."""
        marks = [part.censoring for part in parts if part.censoring is not None]
        return Entries(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.cols for part in parts]),
            np.concatenate([part.values for part in parts]),
            parts[0].shape,
            np.concatenate(marks) if marks else None,
        )
