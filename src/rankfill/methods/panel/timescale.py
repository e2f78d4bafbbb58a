"""A panel's times in typical steps, and as a feature for the inner model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.panel import Panel
from rankfill.methods.panel.visits import Visits

_FARTHEST = 3.0  # deviations from the mean time, that the inner model is told at most


@dataclass(frozen=True)
class Timescale:
    """With no `spread`, the inner model is not told the time: there is none, or it is a column of the matrix."""

    origin: float = 0.0
    step: float = 1.0  # the typical time between a unit's rows
    mean: float = 0.0
    spread: float = 0.0

    @classmethod
    def of(cls, panel: Panel) -> Timescale:
        known = panel.times[~np.isnan(panel.times)]
        if not len(known):
            return cls()
        lags = Visits.of(panel.units, panel.times).lags
        lags = lags[(lags > 0) & np.isfinite(lags)]
        step = float(np.median(lags)) if len(lags) else 1.0
        return cls(known.min(), step, known.mean(), 0.0 if panel.time_cols else known.std())

    def visits(self, units: Array, times: Array) -> Visits:
        return Visits.of(units, (times - self.origin) / self.step)

    def among(self, features: Array | None, times: Array) -> Array | None:
        """The rows' features, with their time as the first."""
        if not self.spread:
            return features
        standard = np.nan_to_num((times - self.mean) / self.spread).clip(-_FARTHEST, _FARTHEST)[:, None]
        return standard if features is None else np.hstack([standard, features])
