"""The losses of the published methods, as functions of the residual: observed minus fitted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.data.entries import Array


@dataclass(frozen=True)
class Loss:
    """Half the square, or twice the check loss of a quantile, which for the median is the absolute value."""

    quantile: float | None = None

    @property
    def robust(self) -> bool:
        return self.quantile is not None

    def of(self, residuals: Array, censoring: Array | None = None) -> Array:
        """Each residual's loss. A bound that the fit meets costs nothing."""
        residuals = one_sided(residuals, censoring)
        if self.quantile is None:
            return residuals**2 / 2
        return 2 * residuals * (self.quantile - (residuals < 0))

    def error(self, residuals: Array) -> float:
        """The root mean square, or the mean loss: both are in the units of the data. Zero for no residuals."""
        mean = float(self.of(residuals).sum()) / max(len(residuals), 1)
        return mean if self.robust else (2 * mean) ** 0.5

    def ascend(self, slopes: Array, residuals: Array, step: float | Array, censoring: Array | None) -> Array:
        """ADMM's update of the dual, which is the loss's slope at each entry: the proximal step of its conjugate."""
        moved = slopes + step * residuals
        if self.quantile is None:
            return one_sided(moved / (1 + step), censoring)
        return one_sided(np.clip(moved, 2 * self.quantile - 2, 2 * self.quantile), censoring)


SQUARED, ABSOLUTE = Loss(), Loss(0.5)


def one_sided(residuals: Array, censoring: Array | None) -> Array:
    """Zero where the entry is a bound and the fit lies on its right side."""
    return residuals if censoring is None else np.where(censoring * residuals < 0, 0.0, residuals)
