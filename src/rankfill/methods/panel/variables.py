"""A table's variables over time: one for a column of numbers, and one for each common level of a nominal column."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array, Entries, within_bounds
from rankfill.data.records import record
from rankfill.methods.base import Model
from rankfill.methods.panel.power import Power
from rankfill.methods.panel.visits import Visits
from rankfill.methods.transforms.units import Units

_MOST_LEVELS = 16  # of a nominal column, that are variables
_BLOCK = 2_000_000  # probabilities at once
_LEAST_VARIANCE, _LEAST_DOUBT = 1e-14, 0.02  # of a number, and of a level's indicator


@record
class Variables:
    """One item a variable. Tables are (variables, rows), with the rows in order of unit and time."""

    cols: Array
    codes: Array  # of the level that it indicates, or -1 for a number
    levels: tuple[Array, ...]  # by column, in the solver's units. A measure has none
    powers: tuple[Power | None, ...]

    @classmethod
    def of(
        cls,
        visits: Visits,
        table: Array,
        cols: list[int],
        is_nominal: Array,
        levels: tuple[Array, ...],
        units: Units | None,
    ) -> Variables:
        """For those of these columns that vary."""
        found = []
        for col in cols:
            seen = table[col, ~np.isnan(table[col])]
            if seen.min() < seen.max() and is_nominal[col]:
                counts = np.bincount(codes_of(seen, levels[col]))
                found += [(col, code) for code in np.argsort(-counts, kind="stable")[:_MOST_LEVELS] if counts[code]]
            elif seen.min() < seen.max():
                found.append((col, -1))
        own, codes = np.array(found, np.int32).reshape(-1, 2).T
        powers = (None if len(levels[col]) else Power.fit(visits, table[col], units, col) for col in own.tolist())
        return cls(own, codes, levels, tuple(powers))

    def __len__(self) -> int:
        return len(self.cols)

    @property
    def are_discrete(self) -> Array:
        return np.array([len(self.levels[col]) > 0 for col in self.cols], bool)

    def of_table(self, table: Array) -> Array:
        """From (cols, rows). A gap is NaN in both."""
        found = table[self.cols]
        for place in np.flatnonzero(self.codes >= 0):
            own, levels = found[place], self.levels[self.cols[place]]
            own[:] = np.where(np.isnan(own), np.nan, codes_of(own, levels) == self.codes[place])
        return found

    def evened(self, values: Array, place: int) -> Array:
        """A variable's values on the scale of its own process."""
        power = self.powers[place]
        return values if power is None else power.forward(values)

    def expected(self, model: Model, rows: Array, place: int) -> tuple[Array, Array]:
        """A variable's mean and deviation in these rows, by another model."""
        col, code = int(self.cols[place]), self.codes[place]
        if code < 0:
            cols = np.full(len(rows), col, np.int32)
            return model.predict(rows, cols), np.sqrt(model.variance(rows, cols).clip(_LEAST_VARIANCE))
        parts = [probabilities(model, own, col, self.levels[col])[:, code] for own in blocks(rows, self.levels[col])]
        shares = np.concatenate(parts)
        return shares, np.sqrt(shares * (1 - shares) + _LEAST_DOUBT)


def table_of(entries: Entries, visits: Visits, inner: Model) -> Array:
    """(cols, rows), with NaN for a gap. A bound counts as the inner model's prediction, if that obeys it."""
    table, values = np.full(entries.shape[::-1], np.nan), entries.values
    if entries.censoring is not None:
        values = within_bounds(values, entries.censoring, inner.predict(entries.rows, entries.cols))
    table[entries.cols, visits.places.astype(np.int32)[entries.rows]] = values
    return table


def codes_of(values: Array, levels: Array) -> Array:
    """The place of the level that is nearest to each value."""
    return np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, values)


def probabilities(model: Model, rows: Array, col: int, levels: Array) -> Array:
    """Of a nominal column's levels. They are even where the model has none."""
    found = model.level_probabilities(rows, col, levels)
    return np.full((len(rows), len(levels)), 1 / len(levels)) if found is None else found


def blocks(rows: Array, levels: Array) -> list[Array]:
    """The rows, in parts whose probabilities take little memory."""
    return np.array_split(rows, 1 + len(rows) * len(levels) // _BLOCK)
