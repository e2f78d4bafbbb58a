"""A first look at a matrix, at a cost that hardly grows with its size."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rankfill.entries import COLS, Array
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.methods.stages.columns import Columns
from rankfill.methods.stages.limits import rating_scale

_DESCRIBED, _EACH_AT_LEAST = 200_000, 24  # entries that describe the columns: in all, and of each
_FEWEST_STEPS, _STEP_TOLERANCE = 4, 0.1  # in a series of dilutions; how far its rounded steps may differ
_POOLED = 50_000  # values that describe the matrix as a whole


@dataclass(frozen=True, eq=False)
class Survey:
    """What the choices of scale, logarithms and limits rest on."""

    columns: Columns  # in a large matrix, from some of each column's entries
    pooled: Array  # some of the values, sorted
    ends: tuple[float, float] | None  # of the rating scale, if the values lie on one

    @classmethod
    def of(cls, matrix: Matrix) -> Survey:
        each = None if matrix.size <= _DESCRIBED else max(_EACH_AT_LEAST, _DESCRIBED // matrix.shape[COLS])
        columns = Columns.of(matrix, each)
        pooled = np.sort(np.concatenate(matrix.map(COLS, _every, 1 + matrix.size // _POOLED)))
        return cls(columns, pooled, rating_scale(pooled, columns.least.min(), columns.greatest.max()))

    @cached_property
    def dilution(self) -> float | None:
        """The ratio of successive levels, if every value belongs to one series of dilutions such as 10, 20, 40."""
        if self.ends is None or self.pooled[0] <= 0:
            return None
        steps = np.diff(np.log(np.unique(self.pooled)))
        regular = len(steps) >= _FEWEST_STEPS and np.ptp(steps) < _STEP_TOLERANCE * steps.min()
        return float(np.exp(steps.mean())) if regular else None

    def exact_columns(self, matrix: Matrix) -> Columns:
        """The columns' statistics from all their entries."""
        return self.columns if self.columns.count.sum() == matrix.size else Columns.of(matrix)


def _every(shard: Shard, stride: int) -> Array:
    return shard.values[::stride].astype(float)
