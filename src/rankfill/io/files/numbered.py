"""Whether a first row of numbers names the columns, as years, doses, wavelengths and item ids do."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array

_YEARS = (1800, 2200)
_SURE_RUN = 6  # numbers in order, which a row of data shows by chance once in 360 times
_SURE_COUNT = 4  # numbers that count from 0, as pandas names columns. One fewer will do above fractions
_FEWEST_ROWS = 3  # below the first, to say what the data is like


def are_names(first: Array, body: Array, is_flagged: bool) -> bool | None:
    """Compare distinct numbers with the rows below them. None if they are unlike those, but may still be data.

    `is_flagged` says that the cells beside them look like a header's.
    """
    body = body[~np.isnan(body).all(1)]
    steps = np.diff(np.vstack([first, body]))
    is_ordered = np.abs(np.sign(steps).sum(1)) == len(first) - 1
    is_whole = bool((first % 1 == 0).all())
    if is_flagged and (is_whole or (is_ordered[0] and len(first) > 2)):
        return True
    if is_ordered[0] and _are_years(first) and not _are_years(body):
        return True
    is_only_run = is_ordered[0] and not is_ordered[1:].any()
    is_even = is_ordered & (np.ptp(steps, axis=1) < 1e-9 * np.abs(steps[:, 0]))
    is_counting = np.array_equal(first, np.arange(len(first))) and 2 * is_even[1:].sum() < len(body)
    if is_counting and len(first) >= _SURE_COUNT - (body % 1 > 0).any():
        return True
    if is_only_run and len(body) and len(first) >= _SURE_RUN:
        return True
    if len(body) < _FEWEST_ROWS:
        return False
    stands_out = _is_rounder(first, body)
    if len(first) == 2:
        return bool(np.array_equal(first, (0, 1)) and stands_out)
    is_foreign = _is_foreign(first, body)
    if is_even[0] and (is_foreign or (stands_out and not is_even[1:].any())):
        return True
    if (is_whole or is_only_run) and is_foreign:
        return None
    return None if stands_out and (is_only_run or (is_whole and len(first) >= _SURE_RUN)) else False


def _are_years(values: Array) -> bool:
    """Whether most of these could be years; of one row, whether all could."""
    could = (values % 1 == 0) & (values >= _YEARS[0]) & (values <= _YEARS[1])
    return bool(could.all() if values.ndim == 1 else 2 * could.sum() > np.count_nonzero(~np.isnan(values)))


def _is_foreign(first: Array, body: Array) -> bool:
    """Whether most of the numbers lie further outside their columns than those are wide."""
    low, high = np.fmin.reduce(body), np.fmax.reduce(body)
    return bool(np.mean(np.maximum(low - first, first - high) > (high - low)) > 0.5)


def _is_rounder(first: Array, body: Array) -> bool:
    """Whether most of the body needs more decimals than any number in the first row."""
    places = next((places for places in range(3) if (first.round(places) == first).all()), None)
    values = body[~np.isnan(body)]
    return places is not None and bool(np.mean(values.round(places) != values) > 0.5)
