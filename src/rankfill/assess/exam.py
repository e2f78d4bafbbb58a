"""Held-out cells, and how many of the real gaps each stands for."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from rankfill.assess.scores import Yardstick
from rankfill.data.entries import COLS, Array, Entries
from rankfill.data.labels import Labels
from rankfill.data.records import record
from rankfill.io.dataset import Dataset
from rankfill.methods.gaps import is_sparse
from rankfill.methods.validation import Holdout
from rankfill.result.by_column import CellCounts

_MOST_ODDS = 9.0  # gaps for each observation; past this, a cell or two of a nearly empty column would decide everything


@record
class Exam:
    """The cells on which fills are judged."""

    cells: Entries
    shapes: Array  # each cell's weight within its column, by how like that column's gaps it lies
    gaps: Array | None  # of each column. None in a sparse matrix on one scale, whose observed cells all count alike
    observed: Array
    yardstick: Yardstick
    col_labels: Labels | None

    @classmethod
    def of(cls, dataset: Dataset, yardstick: Yardstick, cells: Entries, shapes: Array) -> Exam:
        matrix = dataset.matrix
        gaps = CellCounts.of(dataset).gaps if yardstick.is_table or not is_sparse(matrix) else None
        shapes = shapes if cells.weights is None else shapes * cells.weights / cells.weights.mean()
        return cls(cells, shapes, gaps, matrix.counts[COLS], yardstick, dataset.col_labels)

    def take(self, index: Array) -> Exam:
        """With only some of the cells."""
        return replace(self, cells=self.cells.take(index), shapes=self.shapes[index])

    @cached_property
    def weights(self) -> Array:
        """Among all the cells. Where there is no gap to fill, all columns count."""
        if self.gaps is None or not self.gaps[self.observed > 0].any():
            return self.shapes
        return self.shapes * np.minimum(self.gaps[self.cells.cols] / self.observed[self.cells.cols], _MOST_ODDS)


def shapes_of(holdout: Holdout) -> Array:
    """The weight of each held cell within its column."""
    return np.ones(len(holdout.held)) if holdout.weights is None else holdout.weights
