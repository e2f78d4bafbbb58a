"""What the positions of the observations say by themselves: how many cells are seen, and how they hang together."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from rankfill.data.entries import COLS, ROWS, Array
from rankfill.data.records import record
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard

EMPTY = -1  # the group of a line with no observation


@record
class Connectivity:
    """The observed cells, with each counted once however often it was observed."""

    counts: tuple[Array, Array]  # of each row, and of each column
    groups: tuple[Array, Array]  # lines that a chain of observations joins share a number; 0 has the most cells

    @classmethod
    def of(cls, matrix: Matrix) -> Connectivity:
        """One pass over the longer axis, so that each shard reports on the shorter."""
        axis = ROWS if matrix.shape[ROWS] >= matrix.shape[COLS] else COLS
        pieces = matrix.map(axis, _piece)
        own_counts = np.concatenate([piece.counts for piece in pieces])
        other_counts = np.zeros(matrix.shape[1 - axis], np.int64)
        for piece in pieces:
            other_counts[piece.others] += piece.other_counts
        own, other = _merged(pieces, len(other_counts))
        sizes = np.bincount(own, own_counts, minlength=other.max() + 1)
        by_size = np.where(sizes > 0, np.argsort(np.argsort(-sizes, kind="stable")), EMPTY)
        counts, groups = (own_counts, other_counts), (by_size[own], by_size[other])
        return cls(counts, groups) if axis == ROWS else cls(counts[::-1], groups[::-1])

    @property
    def cells(self) -> int:
        """The number of cells that are observed."""
        return int(self.counts[ROWS].sum())

    @property
    def n_groups(self) -> int:
        """The number of groups of rows and columns that share no observation. Empty lines form none."""
        return int(self.groups[ROWS].max()) + 1


@record
class _Piece:
    """One shard's lines and the lines of the other axis that they touch, with groups numbered within the shard."""

    counts: Array
    groups: Array
    others: Array
    other_counts: Array
    other_groups: Array


def _piece(shard: Shard) -> _Piece:
    lines, width = shard.stop - shard.start, shard.shape[1 - shard.axis]
    pointers = np.pad(shard.pointers, (width, 0))  # the other axis's lines are the graph's first nodes
    graph = csr_array((np.ones(len(shard.others)), shard.others, pointers), (width + lines, width + lines))
    graph = graph.tocsc()  # which sorts each line in linear time, so that repeats are neighbours
    graph.sum_duplicates()
    groups = connected_components(graph.T, directed=False)[1]
    other_counts = np.diff(graph.indptr[: width + 1])
    others = np.flatnonzero(other_counts)
    counts = np.bincount(graph.indices, minlength=width + lines)[width:]
    renumbered = np.empty(width + lines, np.int64)  # each group takes the number of one of the shard's lines in it
    renumbered[groups[width:]] = np.arange(lines)
    return _Piece(counts, renumbered[groups[width:]], others, other_counts[others], renumbered[groups[others]])


def _merged(pieces: list[_Piece], width: int) -> tuple[Array, Array]:
    """The groups of both axes, from a graph that joins each shard's groups to the other lines in them."""
    firsts = width + np.cumsum([0, *(len(piece.groups) for piece in pieces)])
    numbered = list(zip(firsts, pieces, strict=False))
    others = np.concatenate([piece.others for piece in pieces])
    joined = np.concatenate([first + piece.other_groups for first, piece in numbered])
    graph = coo_array((np.ones(len(others)), (others, joined)), (firsts[-1], firsts[-1]))
    groups = connected_components(graph, directed=False)[1]
    return np.concatenate([groups[first + piece.groups] for first, piece in numbered]), groups[:width]
