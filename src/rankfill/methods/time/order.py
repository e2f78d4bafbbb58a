"""Which axes of a matrix are in order, and where its lines lie along them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.methods.time.series import neighbour_correlation

_SPARSEST = 0.05  # the share of cells observed, below which a cell seldom has a neighbour
_LARGEST = 25_000_000  # entries: order brings them all to this machine, so beyond these it must be asked for
_SEARCHED_ENTRIES, _SEARCHED_LINES = 20_000, 8  # the least that is looked at, in lines spread over the matrix
_PROMISING = 0.15  # the correlation of neighbours from which an order that nobody declared is tried
_EMPTIEST = 4  # steps of a grid for each row: nights and weekends may have none


def ordered_axes(matrix: Matrix, times: tuple[Array | None, Array | None], may_seek: bool) -> tuple[int, ...]:
    """Those that have times, then any along which neighbours are alike; among equals, the most alike first."""
    given = [axis for axis in (ROWS, COLS) if times[axis] is not None]
    may_seek &= _SPARSEST * matrix.shape[ROWS] * matrix.shape[COLS] <= matrix.size <= _LARGEST
    if not may_seek and len(given) < 2:
        return tuple(given)
    likeness = [_likeness(matrix, axis) for axis in (ROWS, COLS)]
    found = (axis for axis in (ROWS, COLS) if axis in given or likeness[axis] > _PROMISING)
    return tuple(sorted(found, key=lambda axis: (not (axis in given and likeness[axis]), -likeness[axis])))


def _likeness(matrix: Matrix, axis: int) -> float:
    """The correlation of adjacent values along an axis, beyond their lines' means. Ranks resist gross errors."""
    stride = max(1, min(matrix.size // _SEARCHED_ENTRIES, matrix.shape[1 - axis] // _SEARCHED_LINES))
    entries = Entries.join(matrix.map(1 - axis, _every, stride))
    entries = entries.take(np.argsort(entries.cell_numbers(1 - axis), kind="stable"))
    (places, lines), ranked = entries.along(axis), np.sort(entries.values)
    values = ranked.searchsorted(entries.values) + ranked.searchsorted(entries.values, "right")
    offsets = values - (np.bincount(lines, values) / np.bincount(lines).clip(1))[lines]
    firsts = np.flatnonzero((np.diff(lines) == 0) & (np.diff(places) == 1))
    return neighbour_correlation(offsets[firsts[:, None] + [0, 1]].ravel(), np.arange(2 * len(firsts))[1:] % 2 == 1)


def _every(shard: Shard, stride: int) -> Entries:
    lines = range(shard.start + -shard.start % stride, shard.stop, stride)
    return Entries.join([shard.lines(line, line + 1).entries() for line in lines] or [shard.entries().take(slice(0))])


def in_steps(times: Array) -> Array:
    """From zero, in the mean of the ordinary steps: months differ in length, yet twelve of them must make a year."""
    steps = np.diff(np.unique(times))
    if not len(steps):
        return times - times[0]
    usual = np.quantile(steps, 0.5, method="lower")
    return (times - times[0]) / steps[np.abs(steps - usual) < usual / 2].mean()


def grid_steps(times: Array) -> Array:
    """A whole step for each of these times. Where they keep to no grid, the rows simply follow one another."""
    steps = np.rint(times)
    fits = steps[-1] < _EMPTIEST * len(steps) and np.count_nonzero(np.diff(steps) == 0) < len(steps) / 10
    return steps.astype(np.int64) if fits else np.arange(len(times))


def corner(entries: Entries, size: int) -> tuple[int, int]:
    """The shape of the leading part that holds about `size` entries, cut along the longer axis."""
    axis, shape = int(entries.shape[COLS] > entries.shape[ROWS]), list(entries.shape)
    counts = np.bincount(entries.along(axis)[0], minlength=shape[axis])
    shape[axis] = min(int(np.searchsorted(np.cumsum(counts), size)) + 1, shape[axis])
    return shape[ROWS], shape[COLS]


def leading(entries: Entries, shape: tuple[int, int]) -> Entries:
    """The entries in a corner of this shape."""
    return replace(entries.take((entries.rows < shape[ROWS]) & (entries.cols < shape[COLS])), shape=shape)
