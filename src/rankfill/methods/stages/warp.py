"""A smooth, increasing change of each column that takes out its skew, and that no change of unit affects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.entries import Array
from rankfill.methods.stages.columns import Columns
from rankfill.methods.stages.units import FAR
from rankfill.records import record

_BENDS = np.linspace(-0.95, 0.95, 39)  # the candidates; -1 would be a logarithm of the upper side
_KNOT = 10.0  # scales from the centre. Further out the curve is a straight line, so it cannot explode
_SKEW_DOUBT = 40  # a column with this many values keeps half of its measured bend
_NODES, _WEIGHTS = np.sqrt(3.0) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6  # Gauss-Hermite quadrature


@record
@dataclass(frozen=True, eq=False)
class Warp:
    """Yeo and Johnson's transform with power `1 + bend`, of `(value - centre) / scale`. One item a column."""

    centre: Array
    scale: Array
    bend: Array

    @classmethod
    def fit(cls, columns: Columns) -> Warp:
        """Bend each column so that its `low` and `high` quantiles lie equally far from its centre."""
        scale = np.where(columns.scale > 0, columns.scale, 1.0)
        tails = np.array([columns.low - columns.centre, columns.high - columns.centre]) / scale
        imbalance = np.abs(_bent(tails[:, None], _BENDS[:, None]).sum(0))
        bend = _BENDS[imbalance.argmin(0)] * columns.count / (columns.count + _SKEW_DOUBT)
        return cls(columns.centre, scale, np.where(columns.lumpy, 0.0, bend))

    def forward(self, values: Array, cols: Array | slice = slice(None)) -> Array:
        with np.errstate(over="ignore"):
            return _bent(((values - self.centre[cols]) / self.scale[cols]).clip(-FAR, FAR), self.bend[cols])

    def of_table(self, table: Array) -> Array:
        """`forward`, rounded to float32 so that ties between rows survive a change of unit."""
        return self.forward(table).astype(np.float32).astype(float)

    def backward(self, warped: Array, cols: Array | slice = slice(None)) -> Array:
        power, size = 1 + np.sign(warped) * self.bend[cols], np.abs(warped)
        inner = np.minimum(size, ((1 + _KNOT) ** power - 1) / power)
        straight = (1 + power * inner) ** (1 / power) - 1 + (size - inner) * (1 + _KNOT) ** (1 - power)
        return self.centre[cols] + self.scale[cols] * np.copysign(straight, warped)

    def moments(self, mean: Array, deviation: Array, cols: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The mean and variance of a value whose warp is normal."""
        values = self.backward(mean + np.multiply.outer(_NODES, deviation), cols)
        weights = _WEIGHTS.reshape(-1, *[1] * mean.ndim)
        expected = (weights * values).sum(0)
        return expected, (weights * (values - expected) ** 2).sum(0)


def _bent(values: Array, bend: Array) -> Array:
    power, size = 1 + np.sign(values) * bend, np.abs(values)
    inner = np.minimum(size, _KNOT)
    rise = (1 + inner) ** power
    return np.copysign((rise - 1) / power + (size - inner) * rise / (1 + inner), values)
