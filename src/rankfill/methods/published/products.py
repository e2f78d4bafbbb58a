"""A `Matrix` as a sparse operator, with zero in every unobserved cell."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rankfill.data.entries import ROWS, Array
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.linalg.svd import SingularTriplets, truncated_svd


def matrix_svd(
    matrix: Matrix, rank: int, *, seed: int = 0, tolerance: float = 1e-3
) -> tuple[SingularTriplets, int, bool]:
    """`truncated_svd` of the observed values. Repeats of a cell add up, so see `average_repeats`."""

    def multiply(axis: int, block: Array) -> Array:
        return np.concatenate(matrix.map(axis, _multiply, np.ascontiguousarray(block)))

    return truncated_svd(multiply, matrix.shape, rank, seed=seed, tolerance=tolerance)


def average_repeats(shard: Shard) -> Shard:
    """A step for `Matrix.derive`: one entry a cell, with the mean of its values. Bounds count as values."""
    totals, counts = _sparse(shard, shard.values), _sparse(shard, np.ones(len(shard.values)))
    totals, counts = totals.copy(), counts.copy()  # summing sorts in place
    totals.sum_duplicates()
    counts.sum_duplicates()
    pointers, others = totals.indptr.astype(np.int64), totals.indices.astype(np.int32)
    return replace(shard, pointers=pointers, others=others, values=totals.data / counts.data, fields={})


def most_repeats(matrix: Matrix) -> int:
    """The largest number of observations of one cell."""
    return max(matrix.map(ROWS, _most_repeats))


def _most_repeats(shard: Shard) -> int:
    cells = np.sort(shard.entries().cell_numbers())
    run_edges = np.flatnonzero(np.diff(cells, prepend=-1, append=-1))
    return int(np.diff(run_edges).max(initial=1))


def _multiply(shard: Shard, block: Array) -> Array:
    return _sparse(shard, shard.values) @ block


def _sparse(shard: Shard, values: Array) -> Any:
    from scipy.sparse import csr_matrix  # keeps 32-bit positions, which `csr_array` would copy to 64

    shape = (shard.stop - shard.start, shard.shape[1 - shard.axis])
    return csr_matrix((values, shard.others, shard.pointers), shape)
