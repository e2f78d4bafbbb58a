"""The values that each column can hold."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record

_SLACK = 1e-9  # rounding error, which must not cost a whole step


@record
class Support:
    """Column j of a table has the kind `kinds[j]`, and if it has levels, `levels[pointers[j]:pointers[j + 1]]`."""

    kinds: Array  # of text
    pointers: Array
    levels: Array  # rising within a column: its own numbers, or the codes 0, 1, ... of a coded column

    def levels_of(self, col: int) -> Array:
        """Empty for a real column or a count."""
        return self.levels[self.pointers[col] : self.pointers[col + 1]]

    @cached_property
    def labels(self) -> Array:
        """The number of levels of each nominal column, and 0 for any other."""
        return np.diff(self.pointers) * (self.kinds == "nominal")

    def nearest(self, values: Array, cols: Array) -> Array:
        """The nearest value that each cell can hold. NaN stays."""
        found = np.where(np.append(self.kinds == "count", False)[cols], np.rint(values) + 0.0, values)
        for own, levels in self._with_levels(values, cols):
            found[own] = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, values[own])]
        return found

    def rounded(self, values: Array, cols: Array, up: bool) -> Array:
        """The next value that each cell can hold, upward or downward; past the last level, that level."""
        whole = np.ceil(values - _SLACK) if up else np.floor(values + _SLACK)
        found = np.where(np.append(self.kinds == "count", False)[cols], whole + 0.0, values)
        for own, levels in self._with_levels(values, cols):
            places = np.searchsorted(levels, values[own], "left" if up else "right") - (not up)
            found[own] = levels[places.clip(0, len(levels) - 1)]
        return found

    def _with_levels(self, values: Array, cols: Array) -> Iterator[tuple[Array, Array]]:
        """For each column that has levels, its cells that are not NaN, and those levels."""
        cells = np.flatnonzero(np.append(np.diff(self.pointers), 0)[cols] * ~np.isnan(values))
        cells = cells[np.argsort(cols[cells], kind="stable")]
        for own in np.split(cells, np.flatnonzero(np.diff(cols[cells])) + 1) if len(cells) else ():
            yield own, self.levels_of(cols[own[0]])
