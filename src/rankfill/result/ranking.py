"""Each row's best unobserved columns, a block of rows at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rankfill.data.entries import COLS, ROWS, UNSEEN, Array
from rankfill.data.records import record
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.execution.threads import run_all, serial_blas
from rankfill.linalg.selection import blocks, select_best
from rankfill.methods.pipeline import Pipeline

_THREADED_ROWS = 64  # fewer are ranked sooner than threads start


class _Lists(NamedTuple):
    cols: Array
    scores: Array


class Top(_Lists):
    """`(cols, scores)`: one line for each asked for, best first. A short list ends in NaN, beside None or -1.

    Attributes:
        unknown: How many of those asked for have no observation. As rows, they got the list that suits anyone.
    """

    unknown: int = 0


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
        return Shard(ROWS, 0, self.pointers, self.cols, np.empty(0), shape)


@record
class Products:
    """Scores that are a row's vector times a column's."""

    rows: Array
    cols: Array

    def best(self, rows: Array, barred: Array, spans: tuple[Array, Array], skipped: Array, n: int) -> _Lists:
        """For a block of rows. See `select_best`."""
        own = self.rows[rows]
        scores = own @ self.cols.T
        scores[:, barred] = np.nan
        cols = select_best(scores, None, spans, skipped, n)
        # A block's product rounds by its shape, and these do not.
        scores = np.where(cols == UNSEEN, np.nan, np.einsum("rk,rnk->rn", own, self.cols[cols], dtype=float))
        order = np.arange(len(cols))[:, None], np.lexsort((cols, -scores))
        return _Lists(cols[order], scores[order])


@record
class Values:
    """Scores that are predicted values."""

    model: Pipeline

    def best(self, rows: Array, barred: Array, spans: tuple[Array, Array], skipped: Array, n: int) -> _Lists:
        """Limits make the best scores equal, as at the top of a rating scale. The linear fit then tells them apart."""
        scores, (left, right) = self.model.predict_rows(rows), self.model.linear.sides
        scores[:, barred] = np.nan
        cols = select_best(scores, (left[rows], right), spans, skipped, n)
        # These are the bits of `predict`, however the rows were cut into blocks.
        scores = self.model.predict(np.repeat(rows, n), cols.ravel()).reshape(cols.shape)
        return _Lists(cols, np.where(cols == UNSEEN, np.nan, scores))


def best_columns(
    scorer: Products | Values, seen: Matrix | Shard, rows: Array, barred: Array, n: int, threads: int
) -> Top:
    """The `n` best columns of these rows, all by position, that are neither seen nor barred."""
    wanted, places = np.unique(rows, return_inverse=True) if len(rows) != 1 else (rows, slice(None))
    with serial_blas():
        if isinstance(seen, Shard):
            shares = np.array_split(wanted, threads) if len(wanted) > _THREADED_ROWS else [wanted]
            parts = run_all(lambda share: _rank_shard(seen, scorer, share, barred, n), shares, threads)
        else:
            parts = seen.map(ROWS, _rank_shard, scorer, wanted, barred, n)
        if len(wanted) and wanted[0] == UNSEEN:
            nothing_seen = Shard(ROWS, UNSEEN, np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0), seen.shape)
            parts.insert(0, _rank_shard(nothing_seen, scorer, wanted, barred, n))
    return Top(*(np.concatenate(side)[places] for side in zip(*parts, strict=True)))


def _others(shard: Shard) -> Array:
    return shard.others.astype(np.min_scalar_type(shard.shape[COLS]))


def _rank_shard(shard: Shard, scorer: Products | Values, wanted: Array, barred: Array, n: int) -> _Lists:
    rows = wanted[wanted.searchsorted(shard.start) : wanted.searchsorted(shard.stop)]
    cols, scores = np.empty((len(rows), n), np.int32), np.empty((len(rows), n))
    for part in blocks(len(rows), shard.shape[COLS]):
        lines = rows[part] - shard.start
        observed = shard.pointers[lines], shard.pointers[lines + 1]
        cols[part], scores[part] = scorer.best(rows[part], barred, observed, shard.others, n)
    return _Lists(cols, scores)
