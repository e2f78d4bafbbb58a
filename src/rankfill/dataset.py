"""A sharded matrix, its labels, and the way back to the container that it came in."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rankfill.containers.base import Container
from rankfill.entries import COLS, ROWS, Array
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.labels import Labels


@dataclass(frozen=True, eq=False)
class Dataset:
    """Observations ready to be fitted. There is no container where the data lives on a cluster only."""

    matrix: Matrix
    row_labels: Labels | None = None
    col_labels: Labels | None = None
    container: Container | None = None
    columns: Array | None = None  # for rows folded in: each of the container's columns in the matrix, or -1

    @property
    def labels(self) -> tuple[Labels | None, Labels | None]:
        """The labels of both axes."""
        return self.row_labels, self.col_labels

    def times(self, ordered: bool | None = None) -> Array | None:
        """Where each row lies, if the rows are ordered. By default they are where the data has sorted dates."""
        if ordered not in (None, True, False):
            raise InputError(f"ordered must be True, False or None (decide from the dates), not {ordered!r}.")
        dates = None if self.container is None else self.container.times
        if ordered is None or (ordered and dates is not None):
            return dates
        return np.arange(self.matrix.shape[ROWS], dtype=float) if ordered else None

    def lengthened(self, axis: int, length: int, labels: Labels | None) -> Dataset:
        """The dataset with empty lines added to the end of one axis. The container keeps its own shape."""
        if length == self.matrix.shape[axis]:
            return self
        matrix = self.matrix.derive(_lengthened, axis, length)
        if axis == ROWS:
            return replace(self, matrix=matrix, row_labels=labels)
        return replace(self, matrix=matrix, col_labels=labels)


def _lengthened(shard: Shard, axis: int, length: int) -> Shard:
    added = length - shard.stop if shard.axis == axis and shard.stop == shard.shape[axis] else 0
    shape = (length, shard.shape[COLS]) if axis == ROWS else (shard.shape[ROWS], length)
    return replace(shard, pointers=np.pad(shard.pointers, (0, added), "edge"), shape=shape)
