"""The cycle that the series share, such as a day or a week."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import COLS, Array, Entries

_FEWEST_CYCLES = 3  # a period must fit this many times into the series
_LONGEST = 2016  # steps in a period: a week of five-minute readings
_PEAKS, _WEEK = 3, 7  # the periods tried: the autocorrelation's highest peaks, as days and as weeks
_SEARCHED = 2**18  # columns x steps in which the period is sought
_SIGNIFICANT = 2.0  # standard errors by which a cycle must show, and more where many are tried
_AS_GOOD = 0.9  # of a period's gain: chance alone may put a multiple of the true period so far ahead
_DEPENDENCE = 3**0.5  # on a standard error: successive changes share a value, and two cycles predict each other


def find_cycle(entries: Entries, steps: Array) -> tuple[tuple[int, ...], Array]:
    """The shape of a cycle, as (), (24,) or (7, 24), and which columns follow it. Entries are by column, then row.

    The period is the one that best predicts each cycle from the rest.
    """
    cols, n_cols = entries.cols, entries.shape[COLS]
    counts = np.bincount(cols, minlength=n_cols).clip(1)
    offsets = entries.values - (np.bincount(cols, entries.values, n_cols) / counts)[cols]
    spreads = np.sqrt(np.bincount(cols, offsets**2, n_cols) / counts)
    series = cols, steps[entries.rows], offsets / np.where(spreads > 0, spreads, 1.0)[cols], n_cols
    periods = _periods(*series)
    least = _DEPENDENCE * np.sqrt(_SIGNIFICANT**2 + 2 * np.log(max(len(periods), 1) * n_cols))
    gains = {period: _gains(*series, period, least) for period in periods}
    best = max(gains, key=lambda period: gains[period].sum(), default=0)
    if not best or not gains[best].any():
        return (), np.zeros(n_cols, bool)
    if best % _WEEK == 0 and best // _WEEK in gains and gains[best // _WEEK].any():
        return (_WEEK, best // _WEEK), gains[best] > 0
    alike = (period for period in periods if best % period == 0 and gains[period].sum() > _AS_GOOD * gains[best].sum())
    return (min(alike),), gains[best] > 0


def mean_courses(entries: Entries, steps: Array, period: int, follows: Array) -> Array:
    """Each column's course through a cycle, (cols, period), about zero. It is flat where a column follows none."""
    entries, n_cols = entries.take(follows[entries.cols]), entries.shape[COLS]
    cols, phases = entries.cols, entries.cols * np.int64(period) + steps[entries.rows] % period
    offsets = entries.values - (np.bincount(cols, entries.values) / np.bincount(cols).clip(1))[cols]
    sums, counts = (np.bincount(phases, parts, n_cols * period).reshape(n_cols, period) for parts in (offsets, None))
    courses, seen = sums / counts.clip(1), counts > 0
    for col in np.flatnonzero(seen.any(1) & ~seen.all(1)):  # as when a sensor rests at night
        courses[col] = np.interp(np.arange(period), np.flatnonzero(seen[col]), courses[col, seen[col]], period=period)
    return courses


def course_at(courses: Array, times: Array, cols: Array) -> Array:
    """With straight lines between whole steps."""
    steps, parts = np.divmod(times, 1)
    before, after = (courses[cols, ((steps + step) % courses.shape[1]).astype(int)] for step in (0, 1))
    return before + parts * (after - before)


def _periods(cols: Array, steps: Array, scores: Array, n_cols: int) -> list[int]:
    """The lags at which the columns' autocorrelation has climbed furthest from an earlier trough."""
    length = min(int(steps.max(initial=0)) + 1, _SEARCHED)
    longest = min(_LONGEST, length // _FEWEST_CYCLES)
    grid = np.zeros((2, min(n_cols, _SEARCHED // length), length))
    used = (steps < length) & (cols < grid.shape[1])
    grid[0, cols[used], steps[used]], grid[1, cols[used], steps[used]] = scores[used], 1
    power = (np.abs(np.fft.rfft(grid, 1 << (length + longest).bit_length())) ** 2).sum(1)
    products, pairs = np.fft.irfft(power)[:, : longest + 2]
    correlation = products / (pairs + pairs.mean() + 1)  # a lag with few pairs of values counts for less
    climb = correlation - np.minimum.accumulate(correlation)
    peaks = 1 + np.flatnonzero((climb[1:-1] > climb[:-2]) & (climb[1:-1] >= climb[2:]))
    # Every multiple of a period is a peak too, so the shortest of the tall ones is always tried.
    tried = [*peaks[np.argsort(-climb[peaks])[:_PEAKS]], *peaks[climb[peaks] > climb.max() / 2][:1]]
    near = {int(peak) + shift for peak in tried for shift in (-1, 0, 1)}  # gaps can move a blunt peak
    near |= {peak // part for peak in tried for part in (2, 3, _WEEK) if peak % part == 0}
    return sorted({int(day) * days for day in near for days in (1, _WEEK) if 1 < day <= longest / days})


def _gains(cols: Array, steps: Array, scores: Array, n_cols: int, period: int, least: float) -> Array:
    """The share of each column's squared error that its mean at the same phase of other cycles saves, beyond chance.

    It is judged on changes from value to value, because a slow drift would pass for a cycle.
    """
    phases = cols * np.int64(period) + steps % period
    sums, counts = (np.bincount(phases, parts)[phases] for parts in (scores, None))
    others = (sums - scores) / (counts - 1).clip(1)
    is_judged = (cols[1:] == cols[:-1]) & (counts[1:] > 1) & (counts[:-1] > 1)
    actual, predicted = (np.diff(part) * is_judged for part in (scores, others))
    cross, square, total, count = (
        np.bincount(cols[1:], parts, n_cols) for parts in (actual * predicted, predicted**2, actual**2, is_judged)
    )
    is_shown = cross * np.sqrt(count) > least * np.sqrt(square * total)
    shrink = np.divide(cross, square, out=np.zeros(n_cols), where=is_shown).clip(max=1.0)
    return np.divide(shrink * (2 * cross - shrink * square), total, out=np.zeros(n_cols), where=is_shown)
