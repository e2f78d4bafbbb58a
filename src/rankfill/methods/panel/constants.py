"""Columns that are constant within a unit, such as a country's continent or a patient's year of birth."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array
from rankfill.methods.panel.visits import Visits

_LASTING, _ISOLATED = 0.02, 0.1  # of the departures that chance would give: those in runs, and slips of one cell
_EVIDENCE = 2.0  # such departures, at least


def middles(units: Array, values: Array) -> Array:
    """Each unit's middle value, which is the majority's if there is one. The units are in order."""
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    return values[np.lexsort((values, units))[starts + np.diff(starts, append=len(units)) // 2]]


def unit_values(visits: Visits, values: Array, has_levels: bool) -> Array:
    """Each unit's one value, slips aside. It is NaN if the unit has none, or several."""
    seen, found = np.flatnonzero(~np.isnan(values)), np.full(len(visits.firsts), np.nan)
    if not len(seen):
        return found
    units, values = visits.units[seen], values[seen]
    present, starts, counts = np.unique(units, return_index=True, return_counts=True)
    found[present] = middles(units, values)
    departs = values != found[units]
    is_change = np.append(False, departs[1:] & (values[1:] == values[:-1]) & (units[1:] == units[:-1]))
    if has_levels:  # another level at the first or last time may be a change too
        ends = np.append(starts, starts + counts - 1)
        is_change[ends] |= departs[ends] & np.isfinite(visits.times[seen[ends]])
    found[units[is_change]] = found[present[2 * np.add.reduceat(departs, starts, dtype=int) >= counts]] = np.nan
    return found


def is_constant(visits: Visits, values: Array, has_levels: bool) -> bool:
    """Whether a column departs from its units' values far less often than it would by chance."""
    some = visits.enough_units
    some = some[~np.isnan(values[some])]
    visits, values = visits.take(some), values[some]
    if not len(some):
        return False
    departs = values != middles(visits.units, values)[visits.units]
    lasting = np.count_nonzero(departs & np.isnan(unit_values(visits, values, has_levels))[visits.units])
    by_chance = (len(values) - len(visits.firsts)) * (1 - np.unique(values, return_counts=True)[1].max() / len(values))
    return bool(by_chance >= _EVIDENCE and lasting <= _LASTING * by_chance and departs.sum() <= _ISOLATED * by_chance)
