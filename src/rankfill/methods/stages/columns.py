"""Robust statistics of each column, from steps over column shards."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from rankfill.entries import ABOVE, BELOW, COLS, Array
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard

MAD_TO_SD = 1.4826  # a normal distribution's standard deviation, in median absolute deviations
TAIL = 0.1  # the share on each side that `low` and `high` leave out, so that a few errors do not move them
_LONE_AMONG = 4  # one odd value among this many equal ones is no evidence of a spread
_PADDING = 2  # how much larger than its entries a table of padded lines may be
_LARGEST = np.finfo(float).max / 4  # differences of values up to this size cannot overflow


@dataclass(frozen=True, eq=False)
class Columns:
    """One item a column. A bound counts at its stated value; an empty column has no meaningful values."""

    count: Array
    centre: Array  # the median
    scale: Array  # from the median distance to the centre of the values that differ from it; 0 if constant
    low: Array
    high: Array
    levels: Array  # the number of distinct values
    least: Array  # this and the rest come from every entry, even where the others come from a sample
    greatest: Array
    open_below: Array  # whether there is a bound such as "<10"
    open_above: Array

    @property
    def lumpy(self) -> Array:
        """Whether so many values equal the centre that a tail is missing, as in a 0/1 or mostly-zero column."""
        return (self.low == self.centre) | (self.high == self.centre)

    @classmethod
    def of(cls, matrix: Matrix, at_most: int | None = None) -> Columns:
        """Describe every column, from `at_most` evenly spaced entries of each if that is given."""
        parts = matrix.map(COLS, describe, at_most)
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def describe(shard: Shard, at_most: int | None = None) -> Columns:
    """The statistics of a shard's lines."""
    extremes = _extremes(shard)
    if at_most is not None:
        shard = _thinned(shard, at_most)
    count, first = shard.counts(), shard.pointers[:-1]
    values = _sort_each(np.clip(shard.values.astype(float), -_LARGEST, _LARGEST), shard.pointers)
    centre, low, high = (_quantile(values, first, count, share) for share in (0.5, TAIL, 1 - TAIL))

    distances = _sort_each(np.abs(values - np.repeat(centre, count)), shard.pointers)
    differing = _count_each(distances > 0, shard.pointers)
    differing[(differing == 1) & (count >= _LONE_AMONG)] = 0
    scale = MAD_TO_SD * _quantile(distances, first + count - differing, differing, 0.5)

    is_new = np.diff(values, prepend=np.nan) != 0
    is_new[first[count > 0]] = True
    return Columns(count, centre, scale, low, high, _count_each(is_new, shard.pointers), *extremes)


def _extremes(shard: Shard) -> tuple[Array, Array, Array, Array]:
    counts = shard.counts()
    filled, ends, is_open = counts > 0, np.tile([[np.inf], [-np.inf]], len(counts)), np.zeros((2, len(counts)), bool)
    first = shard.pointers[:-1][filled]
    ends[:, filled] = np.minimum.reduceat(shard.values, first), np.maximum.reduceat(shard.values, first)
    if shard.censoring is not None:
        is_open[:, filled] = [np.logical_or.reduceat(shard.censoring == side, first) for side in (BELOW, ABOVE)]
    return ends[0], ends[1], is_open[0], is_open[1]


def _thinned(shard: Shard, at_most: int) -> Shard:
    counts = shard.counts()
    kept = np.minimum(counts, at_most)
    pointers = np.concatenate([[0], np.cumsum(kept)])
    places = np.arange(pointers[-1]) - np.repeat(pointers[:-1], kept)
    chosen = np.repeat(shard.pointers[:-1], kept) + (places * np.repeat(counts / kept.clip(1), kept)).astype(np.int64)
    return replace(shard, pointers=pointers, others=shard.others[:0], values=shard.values[chosen], censoring=None)


def _sort_each(values: Array, pointers: Array) -> Array:
    """Each line sorted. The values are given up."""
    counts = np.diff(pointers)
    if len(counts) * counts.max() <= _PADDING * len(values):  # lines of much the same length sort as one table
        places = np.arange(counts.max()) < counts[:, None]
        table = np.full(places.shape, np.inf)
        table[places] = values
        table.sort()
        return table[places]
    several = np.flatnonzero(counts > 1)
    for start, stop in zip(pointers[several].tolist(), pointers[several + 1].tolist(), strict=True):
        values[start:stop].sort()
    return values


def _count_each(mask: Array, pointers: Array) -> Array:
    return np.diff(np.searchsorted(np.flatnonzero(mask), pointers))


def _quantile(ordered: Array, first: Array, count: Array, share: float) -> Array:
    """Of each sorted run, with linear interpolation; 0 for an empty run."""
    found, filled = np.zeros(len(count)), count > 0
    place = share * (count[filled] - 1)
    below, above = (ordered[first[filled] + side(place).astype(np.int64)] for side in (np.floor, np.ceil))
    found[filled] = below + (place % 1) * (above - below)
    return found
