"""What a fit predicts of each unit at any time. It serves new rows, and needs no observation to do so."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.panel.process import Process
from rankfill.methods.panel.visits import Visits

_BEFORE, _AFTER = np.array([-1, -4, -50]), np.array([1, 2, 3, 6, 12, 50])  # steps from a unit's first and last row
_SKIPPED = 1.5  # steps: a longer lag has a knot in its middle
_UNTIMED = 1e300  # in place of infinity, with which nothing can be interpolated


@record
class Courses:
    """Predictions at some times of each unit, which are straight in between."""

    knots: Array  # complex, and so sorted by unit and then by time
    answers: Array  # (series, 3, knots), as `Process.smooth` gives them

    @classmethod
    def of(cls, visits: Visits, n_units: int, series: Iterable[tuple[Process, Array]]) -> Courses:
        """Of the first `n_units` units. The others are rows that have none."""
        timed = visits.take(is_timed := np.isfinite(visits.times) & (visits.units < n_units))
        units, times, firsts = visits.units[is_timed], timed.times, timed.firsts
        lasts, skips = np.append(firsts, len(times))[1:] - 1, np.flatnonzero(timed.lags > _SKIPPED)
        added = [(np.arange(n_units), np.full(n_units, np.inf)), (units[skips], times[skips] - timed.lags[skips] / 2)]
        added += [
            (units[ends], times[ends] + step) for ends, own in ((firsts, _BEFORE), (lasts, _AFTER)) for step in own
        ]
        longer = Visits.of(*map(np.concatenate, zip((visits.units, visits.times), *added, strict=True)))
        room = np.full(len(longer) - len(visits), np.nan)
        is_knot = np.append(is_timed, np.isnan(room))[longer.rows]
        answers = [
            np.array(process.smooth(longer, np.append(values, room)[longer.rows]), np.float32)[:, is_knot]
            for process, values in series
        ]
        return cls(
            _keys(longer.units, longer.times)[is_knot], np.array(answers, np.float32).reshape(-1, 3, int(is_knot.sum()))
        )

    def at(self, units: Array, times: Array) -> Array:
        """(series, 3, rows). The variance is infinite for an unknown unit."""
        asked = _keys(units.clip(0), times)
        after = np.searchsorted(self.knots, asked)  # a unit's last knot is at no time, so this is its own
        before = np.where((after > 0) & (self.knots[after - 1].real == asked.real), after - 1, after)
        start, span = self.knots[before].imag, (self.knots[after] - self.knots[before]).imag
        later = np.divide(asked.imag - start, span, out=np.zeros(len(span)), where=span > 0)
        found = self.answers[..., before] * (1 - later) + self.answers[..., after] * later
        found[:, 1, units < 0] = np.inf
        return found


def _keys(units: Array, times: Array) -> Array:
    return units + 1j * np.minimum(times, _UNTIMED)
