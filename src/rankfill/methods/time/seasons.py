"""A cycle that the columns share, such as a day or a week, and each column's mean course through it."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import COLS, Array, Entries
from rankfill.data.records import record

_FEWEST_CYCLES = 3  # a period must fit this many times into the series, and into a column's number of values
_LONGEST = 2016  # steps in a period: a week of five-minute readings
_PEAKS, _MULTIPLES = 3, (1, 7)  # the periods tried: the autocorrelation's highest peaks, as days and as weeks
_SEARCHED = 2**18  # columns x steps in which the period is sought
_SIGNIFICANT = 4.0  # standard errors by which a column's course must show


@record
class Seasons:
    """Without a cycle, the period is one step and the courses are zero."""

    courses: Array  # (cols, period)

    @classmethod
    def fit(cls, entries: Entries, times: Array) -> Seasons:
        """From entries in order of column and row. The period is the one that best predicts one cycle from the rest."""
        steps, n_cols = _steps(times[entries.rows]), entries.shape[COLS]
        counts = np.bincount(entries.cols, minlength=n_cols).clip(1)
        offsets = entries.values - (np.bincount(entries.cols, entries.values, n_cols) / counts)[entries.cols]
        spreads = np.sqrt(np.bincount(entries.cols, offsets**2, n_cols) / counts)
        scores = offsets / np.where(spreads > 0, spreads, 1.0)[entries.cols]
        series = entries.cols, steps, scores, n_cols
        found = [_courses(*series, period) for period in _periods(*series)]
        gain, courses = max(found, key=lambda pair: pair[0], default=(0.0, spreads))
        return cls(courses * spreads[:, None] if gain > 0 else np.zeros((n_cols, 1)))

    def at(self, times: Array, cols: Array) -> Array:
        """The course at these times, with straight lines between whole steps."""
        period = self.courses.shape[1]
        before, after = (self.courses[cols, (_steps(np.floor(times)) + step) % period] for step in (0, 1))
        return before + times % 1 * (after - before)


def _steps(times: Array) -> Array:
    return np.rint(times.clip(max=2.0**62)).astype(np.int64)


def _periods(cols: Array, steps: Array, scores: Array, n_cols: int) -> list[int]:
    """The lags at which the columns' autocorrelation has climbed furthest from an earlier trough."""
    length = min(int(steps.max(initial=0)) + 1, _SEARCHED)
    longest = min(_LONGEST, min(length, len(scores) // n_cols) // _FEWEST_CYCLES)
    grid = np.zeros((min(n_cols, _SEARCHED // length), length))
    used = (steps < length) & (cols < len(grid))
    grid[cols[used], steps[used]] = scores[used]
    power = (np.abs(np.fft.rfft(grid, 1 << (length + longest).bit_length())) ** 2).sum(0)
    correlation = np.fft.irfft(power)[: longest + 2]
    climb = correlation - np.minimum.accumulate(correlation)
    peaks = 1 + np.flatnonzero((climb[1:-1] > climb[:-2]) & (climb[1:-1] >= climb[2:]))
    # Every multiple of a period is a peak too, so the shortest of the tall ones is always tried.
    tried = [*peaks[np.argsort(-climb[peaks])[:_PEAKS]], *peaks[climb[peaks] > climb.max() / 2][:1]]
    return sorted({int(peak) * times for peak in tried for times in _MULTIPLES if peak * times <= longest})


def _courses(cols: Array, steps: Array, scores: Array, n_cols: int, period: int) -> tuple[float, Array]:
    """The squared error saved, and each column's mean at each phase, shrunk as far as the other cycles call for.

    Both are judged on changes from value to value, because a slow drift would pass for a cycle.
    """
    phases = cols * np.int64(period) + steps % period
    sums, counts = (np.bincount(phases, parts, n_cols * period) for parts in (scores, None))
    others = (sums[phases] - scores) / (counts[phases] - 1).clip(1)
    same = cols[1:] == cols[:-1]
    actual, predicted = ((part[1:] - part[:-1]) * same for part in (scores, others))
    cross, square, total = (
        np.bincount(cols[1:], parts, n_cols) for parts in (actual * predicted, predicted**2, actual**2)
    )
    shown = cross * np.sqrt(np.bincount(cols, minlength=n_cols)) > _SIGNIFICANT * np.sqrt(square * total)
    shrink = np.divide(cross, square, out=np.zeros(n_cols), where=shown).clip(max=1.0)
    gain = np.divide(shrink * (2 * cross - shrink * square), total, out=np.zeros(n_cols), where=shown).sum()
    courses, seen = (sums / counts.clip(1)).reshape(n_cols, period), counts.reshape(n_cols, period) > 0
    for col in np.flatnonzero(shown & ~seen.all(1)):  # a phase may never be observed, as when a sensor rests at night
        courses[col] = np.interp(np.arange(period), np.flatnonzero(seen[col]), courses[col, seen[col]], period=period)
    return float(gain), shrink[:, None] * courses
