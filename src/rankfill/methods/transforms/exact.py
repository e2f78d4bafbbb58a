"""Values that must come back from the solver's units as they went in, to the last bit."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array, Entries
from rankfill.data.records import record
from rankfill.methods.transforms.units import Units


@record
class Exact:
    """The observed values of some columns, such as those that are constant within a unit."""

    cols: Array
    keys: Array  # complex and sorted: a column, and a value in the solver's units
    values: Array

    @classmethod
    def of(cls, cols: Array, entries: Entries, units: Units) -> Exact:
        return cls(cols, np.array([np.inf], complex), np.array([np.nan])).extended(entries, units)

    def extended(self, entries: Entries, units: Units) -> Exact:
        """With these values too."""
        own = entries.take(np.isin(entries.cols, self.cols))
        keys, first = np.unique(np.append(self.keys, own.cols + 1j * units.forward(own.values, own.cols)), True)
        return Exact(self.cols, keys, np.append(self.values, own.values)[first])

    def restored(self, outer: Array, inner: Array, cols: Array) -> Array:
        """`outer`, changed in place wherever the same cell in the solver's units is one of the values."""
        cols = np.broadcast_to(cols, inner.shape)
        cells = np.isin(cols, self.cols) & np.isfinite(inner)
        asked = cols[cells] + 1j * inner[cells]
        places = np.searchsorted(self.keys, asked)
        outer[cells] = np.where(self.keys[places] == asked, self.values[places], outer[cells])
        return outer
