"""Each column as a series in time, with a correlation learned from its variogram."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rankfill.entries import Array
from rankfill.linalg.kriging import LENGTHS, correlations, krige
from rankfill.records import record

_LAGS = np.array([1, 2, 3, 4, 6, 9, 14, 24, 48, 96, 192])  # in values, at which the variogram is measured
_PAIRS = 4000  # of values, at each lag
_SIGNIFICANT = 3.0  # standard errors of correlation between successive values, below which a series is white noise
_LEAST_NOISE = 1e-6  # the share of white noise that keeps kriging well posed


@record
@dataclass(frozen=True, eq=False)
class Series:
    """Column j has entries `pointers[j]:pointers[j + 1]`, in order of row. A white-noise column has no shares."""

    pointers: Array
    rows: Array
    offsets: Array  # from the column's mean
    means: Array  # (cols,)
    variances: Array  # (cols,)
    shares: Array  # (cols, components) of the correlation

    @classmethod
    def fit(cls, pointers: Array, rows: Array, values: Array, times: Array) -> Series:
        counts = np.diff(pointers)
        cols = np.repeat(np.arange(len(counts)), counts)
        means = np.bincount(cols, values, len(counts)) / counts.clip(1)
        offsets = values - means[cols]
        variances = np.bincount(cols, offsets**2, len(counts)) / counts.clip(1)
        shares = np.zeros((len(counts), 2 * len(LENGTHS)))
        for col, (start, stop) in enumerate(pairwise(pointers.tolist())):
            part = offsets[start:stop]
            if part[1:] @ part[:-1] > _SIGNIFICANT * np.sqrt(len(part)) * variances[col] > 0:
                shares[col] = _fit_shares(times[rows[start:stop]], part / np.sqrt(variances[col]))
        return cls(pointers, rows, offsets, means, variances, shares)

    def at(self, times: Array, rows: Array, cols: Array) -> tuple[Array, Array]:
        """Each cell's offset from its column's mean as other rows predict it, and the share of variance left."""
        return krige(self.pointers, self.rows, self.offsets, self.shares, times, rows, cols)


def _fit_shares(times: Array, scores: Array) -> Array:
    """Match the variogram in relative terms, and best at short lags, with shares that are not negative."""
    from scipy.optimize import nnls

    lags, stride = _LAGS[len(scores) > 2 * _LAGS], 1 + len(scores) // _PAIRS
    measured = np.array([np.mean((scores[lag:] - scores[:-lag]) ** 2) / 2 for lag in lags])
    modelled = []
    for lag in lags:
        spans, counts = np.unique((times[lag:] - times[:-lag])[::stride], return_counts=True)
        modelled.append(1 - counts @ correlations(spans) / counts.sum())
    design = np.ones((len(lags) + 1, 2 * len(LENGTHS) + 1))  # a last line for the variance, a last column for noise
    design[:-1, :-1] = modelled
    target = np.append(measured, 1.0)
    weights = np.append(lags**-0.5, 1.0) / target.clip(_LEAST_NOISE)
    found = nnls(design * weights[:, None], target * weights, maxiter=1000)[0]
    return found[:-1] / found.sum() * (1 - _LEAST_NOISE)
