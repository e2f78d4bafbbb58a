"""Each row's best unobserved columns, a block of rows at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rankfill.data.entries import COLS, ROWS, UNSEEN, Array
from rankfill.data.records import record
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.execution.threads import run_all, serial_blas
from rankfill.linalg.selection import select_best
from rankfill.methods.pipeline import Pipeline

_BLOCK = 1 << 17  # scores at a time: 1 MB, which stays in the cache
_FEWEST_ROWS = 8  # at a time, however wide: each block reads every column's factors


class Top(NamedTuple):
    """One line for each row asked for, best first. A row with too few gaps ends in NaN, beside None or -1."""

    cols: Array
    scores: Array


@record
class Seen:
    """Which cells were observed, without their values: what a saved model keeps for `top`."""

    pointers: Array
    cols: Array

    @classmethod
    def of(cls, matrix: Matrix) -> Seen:
        """The observed cells of a matrix."""
        return cls(np.append(0, np.cumsum(matrix.counts[ROWS])), np.concatenate(matrix.map(ROWS, _others)))

    def shard(self, shape: tuple[int, int]) -> Shard:
        """The cells as one shard of rows, whose values are all zero."""
        return Shard(ROWS, 0, self.pointers, self.cols, np.broadcast_to(0.0, len(self.cols)), shape)


def best_columns(model: Pipeline, seen: Matrix | Seen, rows: Array, n: int, threads: int, coded: list[int]) -> Top:
    """The `n` best unobserved columns of these rows, all by position. `coded` columns hold labels, and have no rank."""
    wanted, places = np.unique(rows, return_inverse=True)
    shape = model.linear.shape
    with serial_blas():
        if isinstance(seen, Seen):
            shard, shares = seen.shard(shape), np.array_split(wanted, max(1, min(threads, len(wanted))))
            parts = run_all(lambda share: _rank_shard(shard, model, share, n, coded), shares, threads)
        else:
            parts = seen.map(ROWS, _rank_shard, model, wanted, n, coded)
        nothing_seen = Shard(ROWS, UNSEEN, np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0), shape)
        parts.insert(0, _rank_shard(nothing_seen, model, wanted, n, coded))
    return Top(*(np.concatenate(side)[places] for side in zip(*parts, strict=True)))


def _others(shard: Shard) -> Array:
    return shard.others.astype(np.min_scalar_type(shard.shape[COLS]))


def _rank_shard(shard: Shard, model: Pipeline, wanted: Array, n: int, coded: list[int]) -> Top:
    """Limits make the best scores equal, as at the top of a rating scale. The linear fit then tells them apart."""
    rows = wanted[slice(*np.searchsorted(wanted, [shard.start, shard.stop]))]
    cols = np.empty((len(rows), n), np.int32)
    (left, right), step = model.linear.sides, max(_FEWEST_ROWS, _BLOCK // shard.shape[COLS])
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        lines = rows[part] - shard.start
        observed = shard.pointers[lines], shard.pointers[lines + 1]
        scores = model.predict_rows(rows[part])
        scores[:, coded] = np.nan
        cols[part] = select_best(scores, (left[rows[part]], right), observed, shard.others, n)
    # A block's product rounds by its shape. These are the bits of `predict`, however the rows were cut into blocks.
    scores = model.predict(np.repeat(rows, n), cols.ravel()).reshape(cols.shape)
    return Top(cols, np.where(cols == UNSEEN, np.nan, scores))
