"""Values that stand out from their unit's course. A lasting change is none."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array, Entries
from rankfill.methods.base import Model
from rankfill.methods.panel.visits import Visits

_PLAIN, _ODD = 8.0, 3.0  # typical steps: of a spike, and of one that its row must explain
_TWIN = 0.4  # of the height of two neighbours that stand out together
_PRIOR_STEPS = 2.0  # that the column's typical step is worth to each unit
_SOFTENING = 0.1  # of the column's mean step, added to each: a unit that seldom moves is not therefore fixed
_TAIL, _USUAL = 0.9, 2.0  # in a column with tails, steps count as this many at that quantile


def suspects(
    visits: Visits, values: Array, departures: Array, inner: Model, col: int, is_far: Array | bool = False
) -> Array:
    """Which of a column's values inform no other row. They are judged by their `departures` from the trend.

    One that has no neighbour is suspect if it `is_far` from the fit.
    """
    heights = _prominences(visits, departures)
    found, odd = (heights > _PLAIN) | (np.isnan(heights) & is_far), np.flatnonzero(heights > _ODD)
    cells = Entries(visits.rows[odd], np.full(len(odd), col, np.int32), values[odd], inner.base.linear.shape)
    found[odd] |= inner.outlier_probability(cells) > 0.5
    return found


def _outside(values: Array, one: Array, other: Array) -> Array:
    return np.abs(values - values.clip(np.minimum(one, other), np.maximum(one, other)))


def _prominences(visits: Visits, values: Array) -> Array:
    """How far each value lies beyond both its neighbours, in its unit's typical steps. NaN if it has no neighbour."""
    seen, found = np.flatnonzero(~np.isnan(values)), np.full(len(values), np.nan)
    own, values = visits.take(seen), values[seen]
    has_before = own.lags >= 0
    if not has_before.any():
        return found
    has_after, at = np.roll(has_before, -1), np.arange(len(seen))
    rises = np.where(has_before, np.diff(values, prepend=0), np.nan)
    sizes = np.abs(rises[has_before])
    logs = np.log(np.abs(rises) + _SOFTENING * np.minimum(sizes, np.quantile(sizes, _TAIL)).mean() + 1e-12)
    typical, logs = logs[has_before].mean(), np.nan_to_num(logs)
    others = own.totals(has_before) - has_before - has_after
    steps = np.exp((own.totals(logs) - logs - np.roll(logs, -1) + _PRIOR_STEPS * typical) / (others + _PRIOR_STEPS))
    # At an end, the two nearest values are on one side.
    before = np.where(has_before, at - 1, at + has_after * (1 + np.roll(has_after, -1)))
    after = np.where(has_after, at + 1, at - has_before * (1 + np.roll(has_before, 1)))
    beyond = _outside(values, values[before], values[after]) / steps
    beyond /= (tail := max(np.quantile(beyond, _TAIL) / _USUAL, 1))
    twins = np.flatnonzero(has_before & has_after & np.roll(has_after, -1))  # errors that hide each other
    both = np.minimum(*(_outside(values[at], values[twins - 1], values[twins + 2]) for at in (twins, twins + 1)))
    for each in (twins, twins + 1):
        beyond[each] = np.maximum(beyond[each], _TWIN * both / steps[each] / tail)
    when = np.unique(own.times, return_inverse=True)[1]  # in a crisis, all units stand out
    capped, counts = np.minimum(beyond, _PLAIN), np.bincount(when)[when]
    beyond /= np.maximum((np.bincount(when, capped)[when] - capped) / (counts + _PRIOR_STEPS), 1)
    found[seen] = np.where(has_before | has_after, beyond, np.nan)
    return found
