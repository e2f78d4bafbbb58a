"""Each column as a series in time, with a correlation learned from its roughness at several lags."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.time.kriging import LENGTHS, STENCIL, Stencil, correlations, krige

_LAGS = np.array([1, 2, 3, 4, 6, 9, 14, 24, 48, 96, 192])  # in values, at which a series' roughness is measured
_TRIPLES = 300  # of times, at each lag, that stand for the spacing of all
_WHOLE = 0.1  # the weight of the series' whole variance in the fit, where that of a lag is one over the lag
_SIGNIFICANT = 3.0  # standard errors of correlation between successive values, below which a series is white noise
_LEAST_NOISE = 1e-6  # the share of white noise that keeps kriging well posed


@record
class Series:
    """Column j has entries `pointers[j]:pointers[j + 1]`, in order of row. A white-noise column has no shares."""

    pointers: Array
    rows: Array
    offsets: Array  # from the column's mean
    means: Array  # (cols,)
    variances: Array  # (cols,)
    shares: Array  # (cols, components) of the correlation
    stencil: Stencil = STENCIL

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
            if _is_correlated(part):
                found = _fit_variances(times[rows[start:stop]], part / np.sqrt(variances[col]))
                shares[col], variances[col] = found[:-1] / found.sum(), variances[col] * found.sum()
        return cls(pointers, rows, offsets, means, variances, shares)

    def at(self, times: Array, rows: Array, cols: Array) -> tuple[Array, Array]:
        """Each cell's value as other rows predict it, and the share of its column's variance that is left."""
        offsets, left = krige(self.pointers, self.rows, self.offsets, self.shares, times, rows, cols, self.stencil)
        return self.means[cols] + offsets, left


def _is_correlated(offsets: Array) -> bool:
    """By von Neumann's ratio, on Fisher's scale: half a dozen values in a line are enough."""
    least = np.tanh(_SIGNIFICANT / np.sqrt(max(len(offsets), 1)))
    return bool(np.sum(np.diff(offsets) ** 2) < 2 * (1 - least) * (offsets @ offsets))


def _fit_variances(times: Array, scores: Array) -> Array:
    """The variance of each component, and last of the white noise, that best explain the misses of interpolation.

    At each lag, a value is compared with the straight line between the values that far before and after it. Unlike the
    plain variogram, that shows how smooth the series is and how noisy, however steeply it moves.
    """
    from scipy.optimize import nnls

    lags = _LAGS[len(scores) > 3 * _LAGS]
    design, target = np.ones((len(lags) + 1, 2 * len(LENGTHS) + 1)), np.ones(len(lags) + 1)  # last, the whole variance
    for line, lag in enumerate(lags):
        back, ahead = times[lag:-lag] - times[: -2 * lag], times[2 * lag :] - times[lag:-lag]
        later = np.divide(back, back + ahead, out=np.full(len(back), 0.5), where=back + ahead > 0)
        target[line] = np.mean((scores[lag:-lag] - (1 - later) * scores[: -2 * lag] - later * scores[2 * lag :]) ** 2)
        back, ahead, later = (part[:: 1 + len(back) // _TRIPLES] for part in (back, ahead, later))
        weights = 2 * np.concatenate([1 - later, later, later * (later - 1)]) / len(later)
        design[line] = weights.sum()
        design[line, :-1] -= weights @ correlations(np.concatenate([back, ahead, back + ahead]))
    # A straight line is smoother than any component, and would be explained best by none at all.
    target = np.maximum(target, design[:, -2])
    trust = np.append(1 / lags, _WHOLE) ** 0.5 / target.clip(_LEAST_NOISE)
    found = nnls(design * trust[:, None], target * trust, maxiter=1000)[0]
    found[-1] += _LEAST_NOISE * (1 + found.sum())
    return found
