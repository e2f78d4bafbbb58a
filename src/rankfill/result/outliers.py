"""The observed cells that are probably wrong."""

from __future__ import annotations

from typing import Any

import numpy as np

from rankfill.data.entries import ROWS, Array
from rankfill.data.records import record
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.execution.threads import serial_blas
from rankfill.methods.pipeline import Pipeline

LIKELY = 0.5  # the probability from which a cell is called an outlier, unless the caller gives another
_DECIMALS = 6  # of a probability; the rest is rounding error, which must not decide which certain cell is worst


@record
class Outliers:
    """Suspect observations, worst first. Rows and columns are labels where the data has them."""

    rows: Array
    cols: Array
    values: Array  # as observed
    expected: Array  # the model's value
    probability: Array  # that the observation is a gross error

    def __len__(self) -> int:
        return len(self.values)

    def to_frame(self) -> Any:
        """A pandas frame with the columns row, col, value, expected and probability."""
        import pandas as pd

        names = ("row", "col", "value", "expected", "probability")
        return pd.DataFrame(dict(zip(names, vars(self).values(), strict=True)))


def find_outliers(model: Pipeline, matrix: Matrix, threshold: float) -> Outliers:
    """The measured entries that are gross errors with at least this probability, by position."""
    with serial_blas():
        parts = matrix.map(ROWS, _suspects, model, threshold)
    rows, cols, values, expected, probability, distance = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((-distance, -probability))  # the worst are all certain, and differ only in how far out they lie
    return Outliers(rows[order], cols[order], values[order].astype(float), expected[order], probability[order])


def _suspects(shard: Shard, model: Pipeline, threshold: float) -> tuple[Array, ...]:
    entries = shard.entries().measured()
    probability = model.outlier_probability(entries).round(_DECIMALS)
    chosen = np.flatnonzero(probability >= threshold)
    found = entries.take(chosen)
    expected, distance = model.predict(found.rows, found.cols), np.abs(model.standard_scores(found))
    return found.rows, found.cols, found.values, expected, probability[chosen], distance
