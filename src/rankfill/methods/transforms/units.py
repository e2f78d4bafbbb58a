"""The change of units between the user's values and the solver's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rankfill.data.entries import Array, Entries
from rankfill.data.records import record
from rankfill.data.statistics import ColumnStatistics
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.methods.lowrank import LowRank

FAR = 1e9  # standard deviations. Anything further out is as plainly wrong, and its square would overflow float32
_LARGEST = np.finfo(float).max


@record
class Units:
    """`(value - centre) / scale` in each column, after a logarithm in some.

    Every array has one more item than the matrix has columns, for position -1.
    """

    centre: Array  # NaN where the unit is unknown
    scale: Array  # 0 in a constant column
    floor: Array  # positive where logarithms are taken: what a value of zero or less is read as

    @classmethod
    def logarithms(cls, floor: Array) -> Units:
        """Logarithms in the columns where `floor` is positive, and no other change."""
        return cls(np.zeros(len(floor)), np.ones(len(floor)), floor)

    def standardised(self, columns: ColumnStatistics) -> Units:
        """The same logarithms, then each column's own centre and scale. `columns` describes the logged values."""
        centre = np.where(columns.count > 0, columns.centre, np.nan)
        return Units(np.append(centre, np.nan), np.append(columns.scale, 0.0), self.floor)

    def forward(self, values: Array, cols: Array) -> Array:
        """From the user's units."""
        if self.floor.any():
            floor = self.floor[cols]
            values = np.log(np.where(values > 0, values, floor), out=values.astype(float), where=floor > 0)
        with np.errstate(over="ignore", divide="ignore"):
            offsets = values - self.centre[cols]
            return np.divide(offsets, self.scale[cols], out=offsets, where=offsets != 0).clip(-FAR, FAR, out=offsets)

    def backward(self, values: Array, cols: Array) -> Array:
        """To the user's units."""
        with np.errstate(over="ignore"):
            values = values.clip(-_LARGEST, _LARGEST) * self.scale[cols]
            values += self.centre[cols]
            if self.floor.any():
                np.exp(values, out=values, where=self.floor[cols] > 0)
        return values.clip(-_LARGEST, _LARGEST, out=values)

    def slope(self, values: Array, cols: Array) -> Array:
        """The derivative of `backward`."""
        with np.errstate(over="ignore"):
            found = self.backward(values, cols)
            return self.scale[cols] * np.where((self.floor[cols] > 0) | np.isnan(found), found, 1.0)

    def of_entries(self, entries: Entries) -> Entries:
        """The entries in the solver's units. In a column whose unit is unknown they are NaN."""
        return replace(entries, values=self.forward(entries.values, entries.cols))

    def of_matrix(self, matrix: Matrix) -> Matrix:
        """The matrix in the solver's units."""
        return matrix.derive(_converted, self)

    def restore(self, linear: LowRank) -> LowRank:
        """A linear fit with the centres and scales put back. Row offsets, scaled by column, become a factor."""
        col_offsets = linear.col_offsets * self.scale + np.nan_to_num(self.centre)
        if np.all(self.scale == 1):
            return replace(linear, col_offsets=col_offsets)
        return LowRank(
            np.column_stack([linear.row_factors, linear.row_offsets]),
            np.column_stack([linear.col_factors * self.scale[:, None], self.scale]),
            np.zeros_like(linear.row_offsets),
            col_offsets,
        )


def _converted(shard: Shard, units: Units) -> Shard:
    return replace(shard, values=units.forward(shard.values, shard.entries().cols))
