"""Matrices that differ from another by some cells, wherever its shards live."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rankfill.data.entries import Array, Entries
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard, sort_lines


def with_entries(matrix: Matrix, added: Entries) -> Matrix:
    """The matrix with some more entries."""
    return matrix.derive(_joined, added) if len(added) else matrix


def _joined(shard: Shard, added: Entries) -> Shard:
    lines = added.along(shard.axis)[0]
    own = added.take(np.flatnonzero((lines >= shard.start) & (lines < shard.stop)))
    own = replace(own, values=own.values.astype(shard.values.dtype, copy=False))
    return sort_lines(Entries.join([shard.entries(), own]), shard.axis).lines(shard.start, shard.stop)


def without_cells(matrix: Matrix, cells: Entries) -> Matrix:
    """The matrix with no entry in these cells."""
    return matrix.derive(_outside, np.sort(cells.cell_numbers()))


def _outside(shard: Shard, numbers: Array) -> Shard:
    return shard.keep(find(shard.entries().cell_numbers(), numbers) < 0)


def find(wanted: Array, ordered: Array) -> Array:
    """The first place of each number among some sorted ones, or -1."""
    places = np.searchsorted(ordered, wanted)
    return np.where(np.append(ordered, np.iinfo(np.int64).max)[places] == wanted, places, -1)
