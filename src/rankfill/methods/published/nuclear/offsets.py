"""Row and column offsets: their first values, and the ridge that holds a thin line's offset near zero."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.data.records import record
from rankfill.execution.matrix import Matrix, PerLine
from rankfill.execution.shard import Shard
from rankfill.methods.published.scaling import SAMPLE, typical_size

_ROUNDS = 3
_CLIP = 4.0  # typical residuals; about 2.7 deviations of normal noise
_ENOUGH_FOR_MEDIAN = 5  # entries in a column; the median of fewer is too easily wild
_STIFFEST = 1e4  # a ridge worth this many entries, where the lines do not differ


@record
class Offsets:
    """`centre + lines[0][i] + lines[1][j]`. The objective gains `ridge / 2 * |lines[axis]|^2` for each axis."""

    centre: float
    lines: tuple[Array, Array]
    ridges: tuple[float, float] | None = None  # None holds the offsets still

    @classmethod
    def none(cls, shape: tuple[int, int]) -> Offsets:
        """The papers' model."""
        return cls(0.0, (np.zeros(shape[ROWS]), np.zeros(shape[COLS])))


def fit_offsets(matrix: Matrix, seed: int, *, robust: bool) -> Offsets:
    """Offsets alone, with each ridge by empirical Bayes. For `robust`, in the units of the absolute loss."""
    sample = matrix.sample(SAMPLE, seed)
    centre = float(np.median(sample.values))
    lines, ridges, variance = [np.zeros(matrix.shape[ROWS]), _column_medians(sample, centre)], [0.0, 0.0], 0.0
    for axis in (COLS, ROWS) * _ROUNDS:
        residuals = sample.values - centre - lines[ROWS][sample.rows] - lines[COLS][sample.cols]
        limit = _CLIP * min(typical_size(residuals), 1e3) if robust else np.inf
        parts = matrix.map(axis, _residual_sums, PerLine(lines[axis]), lines[1 - axis] + centre, limit)
        counts, totals = matrix.counts[axis], np.concatenate([totals for totals, _ in parts])
        seen, shifts = counts > 0, totals / np.maximum(counts, 1)
        within = sum(squares for _, squares in parts) - shifts @ totals
        variance = float(max(within, 0) / max(matrix.size - int(seen.sum()), 1))  # a checkpoint gives back plain floats
        means = lines[axis] + shifts
        ridges[axis] = _ridge(means[seen], counts[seen], variance)
        trust = counts / np.maximum(counts + ridges[axis], 1)
        middle = float(np.average(means, weights=trust))
        centre, lines[axis] = centre + middle, trust * (means - middle)
    unit = max(variance**0.5, 1e-3) if robust else 1.0  # absolute loss curves by about 1 / deviation an entry
    return Offsets(centre, (lines[ROWS], lines[COLS]), (ridges[ROWS] / unit, ridges[COLS] / unit))


def _ridge(means: Array, counts: Array, variance: float) -> float:
    """The noise's variance over that of the true offsets, which is the means' less the noise in them."""
    weights = np.minimum(counts, np.median(counts))  # a thin line's mean is mostly noise
    between = np.average((means - np.average(means, weights=weights)) ** 2 - variance / counts, weights=weights)
    if counts.max() == 1 or between * _STIFFEST <= variance:
        return _STIFFEST
    return max(float(variance / between), 1e-30)


def _column_medians(sample: Entries, centre: float) -> Array:
    counts = np.bincount(sample.cols, minlength=sample.shape[COLS])
    ordered = sample.values[np.lexsort((sample.values, sample.cols))]
    middles = np.minimum(np.cumsum(counts) - (counts + 1) // 2, len(ordered) - 1)
    return np.where(counts >= _ENOUGH_FOR_MEDIAN, ordered[middles] - centre, 0.0)


def without_offsets(shard: Shard, own: Array, others: Array) -> Array:
    """The shard's values less the offsets of its own lines, and of the other axis."""
    return shard.values - np.repeat(own, shard.counts()) - others[shard.others]


def _residual_sums(shard: Shard, own: Array, others: Array, limit: float) -> tuple[Array, float]:
    residuals = np.clip(without_offsets(shard, own, others), -limit, limit)
    lines = np.repeat(np.arange(len(own)), shard.counts())
    return np.bincount(lines, residuals, len(own)), float(residuals @ residuals)
