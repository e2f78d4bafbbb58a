"""The shape of a matrix's gaps, and observed cells chosen in that shape.

Scattered gaps are best stood for by scattered cells. A gap in a long run, or in columns that go missing together, has
less to be filled from, so its likeness is made by moving such gaps onto other rows.
"""

from __future__ import annotations

import math

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.execution.matrix import Matrix, PerLine
from rankfill.execution.shard import Shard

_SPARSE = 0.2  # observed. With less, a row that took on another's gaps would keep next to nothing
_SHORT_RUN, _RARE_RUN = 3, 1e-3  # a run of gaps is long past this many rows, if chance makes so few as long
_CHANCE = 3.0  # standard errors
_MOST_MOVES = 32  # of the gaps, where they are too few to cover enough cells at once
_LEAST, _MOST = 0.5, 3.0  # times the share that is asked for: what a column loses if its gaps are few, or many


def is_sparse(matrix: Matrix) -> bool:
    """Whether nearly every cell is a gap, so that the gaps have no shape, and no work may grow with their number."""
    return matrix.size < _SPARSE * matrix.shape[ROWS] * matrix.shape[COLS]


def gap_counts(matrix: Matrix) -> Array:
    """Of each column. Where cells repeat, it has at least so many."""
    return np.maximum(matrix.shape[ROWS] - matrix.counts[COLS], 0)


def long_runs(shard: Shard) -> tuple[Array, Array, Array]:
    """The runs of gaps that are too long to be chance, in columns that are not empty: column, first row and length."""
    entries, stride = shard.entries(), shard.shape[ROWS] + 1
    numbers = entries.cols * np.int64(stride) + entries.rows + 1
    cols, starts, lengths = _runs(numbers, shard.start, shard.stop, stride, _SHORT_RUN)
    missing = 1 - np.minimum(shard.counts() / shard.shape[ROWS], 1)
    is_long = missing[cols - shard.start] ** lengths < _RARE_RUN
    return cols[is_long], starts[is_long], lengths[is_long]


def _runs(numbers: Array, first: int, stop: int, stride: int, longer_than: int) -> tuple[Array, Array, Array]:
    """In columns `first` to `stop`, whose entries are numbered `col * stride + row + 1`."""
    marks = np.sort(np.concatenate([np.arange(first, stop + 1) * stride, numbers]))  # also before and after each column
    lengths = np.diff(marks) - 1
    return *np.divmod(marks[:-1][lengths > longer_than], stride), lengths[lengths > longer_than]


def share_in_runs(matrix: Matrix) -> Array:
    """Of each column's gaps, the share in long runs."""
    cols, _, lengths = map(np.concatenate, zip(*matrix.map(COLS, long_runs), strict=True))
    return np.minimum(np.bincount(cols, lengths, matrix.shape[COLS]) / np.maximum(gap_counts(matrix), 1), 1)


def togetherness(sample: Entries) -> Array:
    """How far each column's gaps come with others', from 0 to 1: the sum of their squared correlations, less chance."""
    is_gap = np.ones(sample.shape, np.float32)
    is_gap[sample.rows, sample.cols] = 0
    varies = is_gap.std(axis=0) > 0
    centred = is_gap[:, varies] - is_gap.mean(axis=0)[varies]
    unit, (n_rows, n_cols) = centred / np.linalg.norm(centred, axis=0), centred.shape
    squares = np.sum(unit * np.linalg.multi_dot([unit, unit.T, unit]), axis=0) - 1
    found = np.zeros(sample.shape[COLS])
    found[varies] = squares - (n_cols - 1 + _CHANCE * math.sqrt(2 * n_cols)) / max(n_rows - 1, 1)
    return found.clip(0, 1)


def borrow(matrix: Matrix, together: Array, shaped: Array, share: float, seed: int) -> Entries:
    """The observed cells under the gaps of other rows. `shaped` is the share of each column's gaps that is moved."""
    missing = gap_counts(matrix) / matrix.shape[ROWS]
    # All columns take the same moves, so a row gets all of another's gaps. A typical column then loses `share`.
    moves = min(share / np.average(missing, weights=missing * shaped), _MOST_MOVES)
    least, most = (np.ceil(limit * share * shaped * matrix.counts[COLS]) for limit in (_LEAST, _MOST))
    limits = np.minimum(np.column_stack([least, most]), matrix.counts[COLS][:, None] // 2)
    return Entries.join(matrix.map(COLS, _borrowed, PerLine(together), PerLine(limits), moves, seed))


def _borrowed(shard: Shard, together: Array, limits: Array, moves: float, seed: int) -> Entries:
    entries, n_rows, rng = shard.entries(), shard.shape[ROWS], np.random.default_rng(seed)
    lines = entries.cols - shard.start
    # The row whose ticket decides when a gap moves: its own, or the first of its run. Other cells have none.
    owners = np.where(rng.random(n_rows) < together[:, None], np.arange(n_rows, dtype=np.int32), np.int32(-1))
    owners[lines, entries.rows] = -1
    for col, start, length in zip(*long_runs(shard), strict=True):
        owners[col - shard.start, start : start + length] = start
    turns = np.full(len(entries), np.inf)
    for move in range(math.ceil(moves) + 1):  # one to spare, since gaps may fall on gaps
        tickets, shift = np.append(move + rng.random(n_rows), np.inf), rng.integers(1, n_rows)
        turns = np.minimum(turns, tickets[owners[lines, (entries.rows + shift) % n_rows]])
    wanted = np.bincount(lines[turns < moves], minlength=len(limits)).clip(*limits.T)
    covered = np.flatnonzero(turns < np.inf)
    order = covered[np.lexsort((entries.rows[covered], turns[covered], lines[covered]))]
    places = np.arange(len(order)) - np.searchsorted(lines[order], lines[order])
    return entries.take(order[places < wanted[lines[order]]])


def under_moved_runs(entries: Entries, share: float, rng: np.random.Generator) -> Array:
    """Which entries, by column and then row, lie under runs of gaps that are moved until about `share` of them do.

    Runs that empty a row move together. A run at an end of its column has values on one side only, so it stays at
    that end and moves to another column. Some lone cells are taken too, in case there is no gap.
    """
    (n_rows, n_cols), stride = entries.shape, entries.shape[ROWS] + 1
    numbers, is_lone = entries.cols * np.int64(stride) + entries.rows + 1, rng.random(len(entries)) < share / 5
    cols, starts, lengths = _runs(numbers, 0, n_cols, stride, 0)
    is_kept = lengths < n_rows
    cols, starts, lengths = cols[is_kept], starts[is_kept], lengths[is_kept]
    is_shared = np.bincount(entries.rows, minlength=n_rows)[starts] == 0
    owners = np.where(is_shared, starts, n_rows + np.arange(len(cols)))
    is_end = ((starts == 0) | (starts + lengths == n_rows)) & ~is_shared
    moves = min(share * n_rows * n_cols / max(lengths.sum(), 1), _MOST_MOVES)
    sizes, edges = np.minimum(lengths, n_rows // 2), np.zeros(len(entries) + 1, int)
    for move in range(math.ceil(moves)):
        tickets, places = rng.random((2, n_rows + len(cols)))[:, owners]
        firsts = np.where(is_end, (places * n_cols).astype(int), cols) * stride + 1
        firsts += (np.where(is_end, starts > 0, places) * (n_rows - sizes)).astype(int)
        for ends, sign in ((firsts, 1), (firsts + sizes, -1)):
            np.add.at(edges, np.searchsorted(numbers, ends[move + tickets - tickets.min(initial=1) < moves]), sign)
    return is_lone | (np.cumsum(edges[:-1]) > 0)
