"""Pseudo data: the values on which one least-squares fit is a Newton step for the absolute loss."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rankfill.data.entries import Array
from rankfill.execution.shard import Shard
from rankfill.methods.published.losses import one_sided
from rankfill.methods.published.scaling import typical_size

_BANDWIDTH = 5.0  # in typical residuals, times n^(-1/9): the rate for a kernel of order four
_LEAST_SIZE = 1e-5  # in scales, for a fit with no residual

# A residual within half this share of 1 / f(0) of zero, as one in twenty is by chance, is a tie. An absolute-loss fit
# passes through many cells, and only rounding would say which way each of them is pushed by a whole step.
_TIE = 0.05

# f(0) times the median absolute residual is 0.27 for normal noise, 0.32 for Cauchy, and at least 0.25 for any noise
# whose mode is zero. The kernel's estimate can be far lower, which makes a step overshoot, and values on a few
# levels put a spike at zero.
_DENSITY_RANGE = 0.25, 0.6


@dataclass(frozen=True)
class Density:
    """The kernel estimate of the noise's density at zero, f(0), and its bandwidth."""

    at_zero: float
    bandwidth: float

    @classmethod
    def of(cls, residuals: Array, bandwidth: float | None = None) -> Density:
        """Use residuals that the fit has not seen: it passes through many of its own cells."""
        size = max(typical_size(residuals), _LEAST_SIZE)
        bandwidth = bandwidth or _BANDWIDTH * size * len(residuals) ** (-1 / 9)
        squares = (np.minimum(np.abs(residuals), bandwidth) / bandwidth) ** 2
        estimate = np.mean(105 / 64 * (1 - squares) ** 2 * (1 - 3 * squares)) / bandwidth
        return cls(float(np.clip(estimate * size, *_DENSITY_RANGE)) / size, bandwidth)


def pseudo_data(shard: Shard, previous: Any, density: Density) -> Shard:
    """A step for `Matrix.derive`: `fit - (1[value <= fit] - 1/2) / f(0)`.

    The indicator passes linearly through ties, and a bound that the fit meets does not pull.
    """
    entries = shard.entries()
    fitted = previous.predict(entries.rows, entries.cols)
    pulls = one_sided(np.clip((entries.values - fitted) * density.at_zero / _TIE, -0.5, 0.5), entries.censoring)
    return replace(shard, values=fitted + pulls / density.at_zero, fields={})
