"""A panel's rows, in order of unit and time."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record

_ROWS, _UNITS = 40_000, 100  # that are enough, if they are so many units too


@record
class Visits:
    """One item a row, in that order. A row with no unit is a unit of its own, and one with no time comes last."""

    rows: Array  # where each lies in the matrix
    units: Array  # 0, 1, ... with none left out
    times: Array  # in typical steps, or infinite

    @classmethod
    def of(cls, units: Array, times: Array) -> Visits:
        units = np.where(units >= 0, units, units.max(initial=0) + np.cumsum(units < 0))
        times = np.where(np.isnan(times), np.inf, times)
        rows = np.lexsort((times, units))
        return cls(rows.astype(np.int32), np.cumsum(np.diff(units[rows], prepend=-1) > 0) - 1, times[rows])

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Array) -> Visits:
        """Some of the rows, in order."""
        units = np.cumsum(np.diff(self.units[index], prepend=-1) > 0) - 1
        return Visits(self.rows[index], units, self.times[index])

    @cached_property
    def firsts(self) -> Array:
        """Where each unit starts."""
        return np.flatnonzero(np.diff(self.units, prepend=-1))

    @cached_property
    def places(self) -> Array:
        """Where each row of the matrix is."""
        return np.argsort(self.rows)

    @cached_property
    def lags(self) -> Array:
        """As the filter takes them."""
        with np.errstate(invalid="ignore"):
            lags = np.nan_to_num(np.diff(self.times, prepend=0.0), nan=np.inf, posinf=np.inf)
        lags[self.firsts] = -1
        return lags

    def totals(self, parts: Array) -> Array:
        """For each row, the sum over its unit."""
        return np.add.reduceat(parts, self.firsts, dtype=float)[self.units]

    @cached_property
    def enough_units(self) -> Array:
        """The places of the rows of some whole units, which show what all have in common."""
        return self.sample(max(_ROWS, _UNITS * len(self) // len(self.firsts)), 0)

    def parts(self) -> list[Array]:
        """The places of all the rows, in runs of whole units whose temporary tables are small."""
        return np.split(np.arange(len(self)), self.firsts[1:][np.diff(self.firsts // _ROWS) > 0])

    def sample(self, size: int, seed: int, longest: int | None = None) -> Array:
        """The places of about `size` rows: whole units, or stretches of at most `longest` rows of them."""
        starts = (np.arange(len(self)) - self.firsts[self.units]) % (longest or len(self)) == 0
        stretches = np.cumsum(starts) - 1
        drawn = np.random.default_rng(seed).permutation(stretches[-1] + 1)
        enough = np.searchsorted(np.cumsum(np.bincount(stretches)[drawn]), size) + 1
        return np.flatnonzero(np.isin(stretches, drawn[:enough]))
