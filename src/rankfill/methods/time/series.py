"""Each column as a series in time, with a correlation learned from its roughness at several lags."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from rankfill.data.entries import Array, Entries
from rankfill.data.records import record
from rankfill.methods.time.kriging import LENGTHS, STENCIL, Stencil, correlations, krige

_LAGS = np.array([1, 2, 3, 4, 6, 9, 14, 24, 48, 96, 192])  # in values, at which a series' roughness is measured
_MISSES, _TRIPLES = 20_000, 300  # at each lag: the values that stand for all, and the times for their spacing
_WHOLE = 0.1  # the weight of the series' whole variance in the fit, where that of a lag is one over the lag
_SIGNIFICANT = 3.0  # standard errors of correlation between successive values, below which a series is white noise
_LEAST_NOISE = 1e-6  # the share of white noise that keeps kriging well posed
_LONGEST_RUN = 1024  # rows, beyond which a draw is no longer joint
_TINY = np.finfo(float).tiny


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
    def fit(cls, entries: Entries, times: Array, has_means: bool = True) -> Series:
        """From entries by column, then row. Series that are more than they are long share one correlation."""
        (n_rows, n_cols), cols = entries.shape, entries.cols
        counts = np.bincount(cols, minlength=n_cols)
        pointers = np.append(0, np.cumsum(counts))
        means = np.bincount(cols, entries.values, n_cols) / counts.clip(1)
        means *= has_means
        offsets = entries.values - means[cols]
        variances = np.bincount(cols, offsets**2, n_cols) / counts.clip(1)
        scores, shares = offsets / np.sqrt(variances.clip(_TINY))[cols], np.zeros((n_cols, 2 * len(LENGTHS)))
        for first, last in [(0, n_cols)] if n_cols > n_rows else pairwise(range(n_cols + 1)):
            own = slice(pointers[first], pointers[last])
            if neighbour_correlation(scores[own], np.diff(cols[own]) == 0):
                found = _fit_variances(cols[own], times[entries.rows[own]], scores[own])
                shares[first:last] = found[:-1] / found.sum()
                variances[first:last] *= found.sum()
        return cls(pointers, entries.rows, offsets, means, variances, shares)

    def at(self, times: Array, rows: Array, cols: Array) -> tuple[Array, Array]:
        """Each cell's value as other rows predict it, and the share of its column's variance that is left."""
        offsets, left = krige(self.pointers, self.rows, self.offsets, self.shares, times, rows, cols, self.stencil)
        return self.means[cols] + offsets, left

    def misses(self, times: Array, rows: Array, cols: Array, shocks: Array) -> Array:
        """A joint draw of what `at` misses in these cells, each of variance 1, made of such `shocks`.

        Every 2^k-th row is drawn before the rows between them, each given the cells that are known or drawn so far.
        """
        stride, stages = np.int64(len(times)), np.gcd(rows, _LONGEST_RUN)
        known = np.repeat(np.arange(len(self.means)), np.diff(self.pointers)) * stride + self.rows
        misses, found = np.zeros(len(known)), np.empty(len(rows))
        for stage in np.unique(stages)[::-1]:
            own = np.flatnonzero(stages == stage)
            own = own[np.lexsort((rows[own], cols[own]))]
            pointers = np.searchsorted(known, np.arange(len(self.pointers)) * stride)
            means, left = krige(
                pointers, known % stride, misses, self.shares, times, rows[own], cols[own], self.stencil
            )
            found[own], numbers = means + np.sqrt(left) * shocks[own], cols[own] * stride + rows[own]
            places = np.searchsorted(known, numbers)
            known, misses = np.insert(known, places, numbers), np.insert(misses, places, found[own])
        return found / np.sqrt(self.at(times, rows, cols)[1])


def neighbour_correlation(offsets: Array, is_pair: Array) -> float:
    """Of the successive values that are pairs, or 0 if chance could give as much. Six in a line are enough."""
    steps = np.diff(offsets)[is_pair]
    if not len(steps) or not offsets @ offsets > 0:
        return 0.0
    found = 1 - (steps @ steps) / (offsets @ offsets) * (len(offsets) - 1) / len(steps) / 2  # von Neumann's ratio
    return float(found) if found > np.tanh(_SIGNIFICANT / np.sqrt(len(steps) + 1)) else 0.0


def _fit_variances(cols: Array, times: Array, scores: Array) -> Array:
    """The variance of each component, and last of the white noise, that best explain the misses of interpolation.

    At each lag, a value is compared with the straight line between the values that far before and after it. Unlike the
    plain variogram, that shows how smooth the series is and how noisy, however steeply it moves.
    """
    from scipy.optimize import nnls

    lags = _LAGS[np.bincount(cols - cols[0]).max() > 3 * _LAGS]
    design, target = np.ones((len(lags) + 1, 2 * len(LENGTHS) + 1)), np.ones(len(lags) + 1)  # last, the whole variance
    for line, lag in enumerate(lags):
        middle = lag + np.flatnonzero(cols[: -2 * lag] == cols[2 * lag :])
        middle = middle[:: 1 + len(middle) // _MISSES]
        back, ahead = times[middle] - times[middle - lag], times[middle + lag] - times[middle]
        later = np.divide(back, back + ahead, out=np.full(len(back), 0.5), where=back + ahead > 0)
        target[line] = np.mean(
            (scores[middle] - (1 - later) * scores[middle - lag] - later * scores[middle + lag]) ** 2
        )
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
