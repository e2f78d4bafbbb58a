"""Each row's best unobserved columns, a block of rows at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankfill.entries import COLS, ROWS, UNSEEN, Array
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.execution.threads import run_all, serial_blas
from rankfill.methods.base import Model
from rankfill.records import record

_BLOCK = 1 << 19  # scores at a time: 4 MB, which stays near the cache


class Top(NamedTuple):
    """One line for each row asked for, best first. A row with too few gaps ends in NaN, beside None or -1."""

    cols: Array
    scores: Array


@record
@dataclass(frozen=True, eq=False)
class Seen:
    """Which cells were observed, without their values: what a saved model keeps for `top`."""

    pointers: Array
    cols: Array

    @classmethod
    def of(cls, matrix: Matrix) -> Seen:
        """The observed cells of a matrix."""
        cols = np.concatenate(matrix.map(ROWS, _others), dtype=np.min_scalar_type(matrix.shape[COLS]), casting="unsafe")
        return cls(np.append(0, np.cumsum(matrix.counts[ROWS])), cols)

    def shard(self, shape: tuple[int, int]) -> Shard:
        """The cells as one shard of rows, whose values are all zero."""
        return Shard(ROWS, 0, self.pointers, self.cols, np.broadcast_to(0.0, len(self.cols)), shape)


def best_columns(model: Model, seen: Matrix | Seen, rows: Array, n: int, threads: int) -> Top:
    """The `n` best unobserved columns of these rows, all by position."""
    wanted, places = np.unique(rows, return_inverse=True)
    shape = model.linear.shape
    with serial_blas():
        if isinstance(seen, Seen):
            shard, shares = seen.shard(shape), np.array_split(wanted, max(1, min(threads, len(wanted))))
            parts = run_all(lambda share: _rank_shard(shard, model, share, n), shares, threads)
        else:
            parts = seen.map(ROWS, _rank_shard, model, wanted, n)
        nothing_seen = Shard(ROWS, UNSEEN, np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0), shape)
        parts.insert(0, _rank_shard(nothing_seen, model, wanted, n))
    return Top(*(np.concatenate(side)[places] for side in zip(*parts, strict=True)))


def _others(shard: Shard) -> Array:
    return shard.others


def _rank_shard(shard: Shard, model: Model, wanted: Array, n: int) -> Top:
    rows = wanted[slice(*np.searchsorted(wanted, [shard.start, shard.stop]))]
    top = Top(np.empty((len(rows), n), np.int32), np.empty((len(rows), n)))
    step = max(1, _BLOCK // shard.shape[COLS])
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        scores = model.predict_rows(rows[part])
        np.fmax(scores, -np.inf, out=scores)  # NaN, for an empty column of a table, would sort as the best
        scores[_observed(shard, rows[part])] = -np.inf
        top.cols[part], top.scores[part] = _best(scores, model, rows[part], n)
    lacking = top.scores == -np.inf
    top.cols[lacking], top.scores[lacking] = UNSEEN, np.nan
    return top


def _observed(shard: Shard, rows: Array) -> tuple[Array, Array]:
    """The observed cells of these rows, with the rows numbered from 0."""
    starts = shard.pointers[rows - shard.start]
    counts = shard.pointers[rows - shard.start + 1] - starts
    entries = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return np.repeat(np.arange(len(rows)), counts), shard.others[entries]


def _best(scores: Array, model: Model, rows: Array, n: int) -> tuple[Array, Array]:
    """Limits make the best scores equal, as at the top of a rating scale. The linear fit then tells them apart."""
    cols = _largest(scores, min(n + 1, scores.shape[1]))
    best = np.take_along_axis(scores, cols, 1)
    tied = np.flatnonzero((best[:, :1] == best[:, 1:2]).any(1) & (best[:, 0] > -np.inf))
    if len(tied):
        linear, highest = model.linear.predict_rows(rows[tied]), best[tied, :1]
        lifted = np.where(scores[tied] == highest, highest + (linear - linear.min(1, keepdims=True)), scores[tied])
        cols[tied] = _largest(lifted, cols.shape[1])
    return cols[:, :n], best[:, :n]


def _largest(scores: Array, n: int) -> Array:
    cols = np.argpartition(scores, -n, axis=1)[:, -n:]
    return np.take_along_axis(cols, np.lexsort((cols, -np.take_along_axis(scores, cols, 1))), 1)
