"""The best linear prediction of a series at some times, from a few of its values on each side."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array
from rankfill.linalg.compiled import kernel

LENGTHS = 2.0 * 3.0 ** np.arange(6)  # of the correlation's components, in typical steps between rows
Stencil = tuple[Array, Array]  # those lengths, and the places of the values that are used, counted from the cell
STENCIL = LENGTHS, np.array([-14, -6, -3, -2, -1, 1, 2, 3, 6, 14])  # the near ones give the shape, the far the level


def correlations(lags: Array) -> Array:
    """The components at each lag, along a new last axis: the rough ones, then the smooth. All are positive definite."""
    scaled = np.abs(lags)[..., None] / LENGTHS
    return np.concatenate([(1 + scaled) ** -2, (1 + scaled**2) ** -2], axis=-1)


def krige(
    pointers: Array,
    known_rows: Array,
    values: Array,
    shares: Array,
    times: Array,
    rows: Array,
    cols: Array,
    stencil: Stencil,
) -> tuple[Array, Array]:
    """Each cell's prediction, and the share of its variance that is left. A cell's own row is not used.

    Column j has `values[pointers[j]:pointers[j + 1]]`, of mean zero, at the increasing `known_rows`. Its correlation
    is `correlations(lag) @ shares[j]`; what the shares leave of 1 is white noise.
    """
    means, left, size = np.empty(len(rows)), np.empty(len(rows)), len(stencil[1])
    known = (np.require(part, kind, ["C", "W"]) for part, kind in ((pointers, np.int64), (known_rows, np.int32)))
    real = (np.require(part, np.float64, ["C", "W"]) for part in (values, shares, times))
    asked = (np.require(part, np.int32, ["C", "W"]) for part in (rows, cols))
    arguments = [*known, *real, *asked, 1 / stencil[0], stencil[1], np.empty((size + 3, size + 1)), means, left]
    _krige(*arguments)
    return means, left


@kernel
def _krige(
    pointers: Array,
    known_rows: Array,
    values: Array,
    shares: Array,
    times: Array,
    rows: Array,
    cols: Array,
    rates: Array,
    neighbours: Array,
    scratch: Array,
    means: Array,
    left: Array,
) -> None:
    # The cell comes last in a Cholesky factorisation, whose last line then holds the weights and the variance left.
    factor, at, whitened = scratch[:-2], scratch[-2], scratch[-1]
    for cell in range(len(rows)):
        start, stop, share = pointers[cols[cell]], pointers[cols[cell] + 1], shares[cols[cell]]
        before, after = start, stop
        while before < after:
            middle = (before + after) // 2
            before, after = (middle + 1, after) if known_rows[middle] < rows[cell] else (before, middle)
        while after < stop and known_rows[after] == rows[cell]:
            after += 1
        size = 0
        for offset in neighbours:
            place = before + offset if offset < 0 else after + offset - 1
            if start <= place < stop:
                at[size], whitened[size] = times[known_rows[place]], values[place]
                size += 1
        at[size], whitened[size] = times[rows[cell]], 0.0

        remaining = 1.0
        for a in range(size + 1):
            remaining = 1.0
            for b in range(a):
                total, lag = 0.0, abs(at[a] - at[b])
                for k in range(len(rates)):
                    rough, smooth = 1 + lag * rates[k], 1 + (lag * rates[k]) ** 2
                    total += share[k] / (rough * rough) + share[len(rates) + k] / (smooth * smooth)
                for c in range(b):
                    total -= factor[a, c] * factor[b, c]
                factor[a, b] = total / factor[b, b]
                remaining -= factor[a, b] ** 2
                whitened[a] -= factor[a, b] * whitened[b]
            factor[a, a] = np.sqrt(remaining)
            whitened[a] /= factor[a, a]
        means[cell], left[cell] = -whitened[size] * factor[size, size], remaining
