"""Columns that are constant within a unit, such as a country's continent or a patient's year of birth."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array
from rankfill.methods.panel.visits import Visits

_LASTING, _ISOLATED = 0.02, 0.1  # of the departures that chance would give: those in runs, and slips of one cell
_EVIDENCE = 4.0  # such departures, at least


def middles(units: Array, values: Array) -> Array:
    """Each unit's middle value, which is the majority's if there is one. The units are in order."""
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    return values[np.lexsort((values, units))[starts + np.diff(starts, append=len(units)) // 2]]


def unit_values(visits: Visits, values: Array) -> tuple[Array, bool]:
    """Each unit's one value, slips aside, or NaN if it has none or several; and whether the column is made of such."""
    seen, found = np.flatnonzero(~np.isnan(values)), np.full(len(visits.firsts), np.nan)
    units, values = visits.units[seen], values[seen]
    if not len(seen):
        return found, False
    starts, counts = np.unique(units, return_index=True, return_counts=True)[1:]
    found[units[starts]] = middles(units, values)
    departs = values != found[units]
    has_run = departs[1:] & (values[1:] == values[:-1]) & (units[1:] == units[:-1])
    is_mixed = np.zeros(len(found), bool)
    is_mixed[units[1:][has_run]] = True
    is_mixed[units[starts]] |= 2 * np.add.reduceat(departs, starts, dtype=int) >= counts
    found[is_mixed] = np.nan
    shares = np.unique(values, return_counts=True)[1] / len(values)
    by_chance = (len(values) - len(starts)) * (1 - shares.max())
    lasting = np.count_nonzero(departs & is_mixed[units])
    return found, bool(
        by_chance >= _EVIDENCE and lasting <= _LASTING * by_chance and departs.sum() <= _ISOLATED * by_chance
    )
