"""Small copies of a matrix, on which a choice can be tried at a cost that hardly grows with the whole."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rankfill.entries import COLS, ROWS, Array, Entries
from rankfill.execution.local import LocalMatrix
from rankfill.execution.matrix import Matrix, PerLine
from rankfill.execution.shard import Shard

_ENTRIES, _EACH_COLUMN = 50_000, 50  # a trial has about this many entries, or this many a column if that is more
_HELD_SHARE = 0.15


def trial_split(matrix: Matrix, seed: int) -> tuple[Matrix, Entries]:
    """Some rows' measured cells, on this machine: those to fit, and those held out. Either may be empty."""
    rows, cols = (int(np.count_nonzero(counts)) for counts in matrix.counts)
    size = rows * max(_ENTRIES, _EACH_COLUMN * cols) // matrix.size
    _, entries = sample_rows(matrix, size, np.random.default_rng(seed))
    # The matrix may itself be what a split with this seed left, so its size goes into the seed.
    return LocalMatrix.of(entries.measured(), matrix.threads).split(_HELD_SHARE, seed + matrix.size)


def sample_rows(matrix: Matrix, size: int, rng: np.random.Generator) -> tuple[Array, Entries]:
    """The positions of up to `size` rows that are not empty, and their entries as a matrix of its own."""
    rows = np.flatnonzero(matrix.counts[ROWS])
    if len(rows) > size:
        rows = np.sort(rng.choice(rows, size, replace=False))
    places = np.full(matrix.shape[ROWS], -1, np.int32)
    places[rows] = np.arange(len(rows))
    entries = Entries.join(matrix.map(ROWS, _placed, PerLine(places)))
    return rows, replace(entries, shape=(len(rows), matrix.shape[COLS]))


def _placed(shard: Shard, places: Array) -> Entries:
    entries = shard.keep(np.repeat(places >= 0, shard.counts())).entries()
    return replace(entries, rows=places[entries.rows - shard.start])
