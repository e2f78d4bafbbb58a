"""The size of the errors on held-out cells, overall or column by column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.entries import Array, Entries
from rankfill.evaluation.yardstick import Yardstick

_LARGEST = np.finfo(float).max


@dataclass(frozen=True)
class Score:
    """One method's errors on some held-out cells.

    Attributes:
        rmse: The root mean squared error.
        mae: The mean absolute error.
        median_error: Half the cells are missed by no more. Unlike the other two, it ignores wrong cells.
        coverage: The share of the cells inside their intervals. None for a baseline.
        seconds: To fit and predict. None within a column.
    """

    rmse: float
    mae: float
    median_error: float
    coverage: float | None = None
    seconds: float | None = None


@dataclass(frozen=True, eq=False)
class Attempt:
    """What one method made of the held-out cells."""

    predicted: Array
    covered: Array | None = None  # whether each cell's interval held it
    seconds: float | None = None


def overall(cells: Entries, attempt: Attempt, yardstick: Yardstick) -> Score:
    """In the data's unit, or for a table in each column's spreads."""
    misses = _misses(cells, attempt, yardstick.spreads[cells.cols] if yardstick.is_table else 1.0)
    rmse, mae, median = (float(measure[0]) for measure in _measures(np.sort(misses), np.array([len(misses)])))
    return Score(rmse, mae, median, None if attempt.covered is None else float(attempt.covered.mean()), attempt.seconds)


def by_column(cells: Entries, attempt: Attempt) -> list[Score]:
    """In each column's own unit, for the columns that have a held-out cell, in order."""
    misses = _misses(cells, attempt, 1.0)
    _, places, counts = np.unique(cells.cols, return_inverse=True, return_counts=True)
    measures = _measures(misses[np.lexsort((misses, places))], counts)
    if attempt.covered is not None:
        measures.append(np.bincount(places, attempt.covered) / counts)
    return [Score(*line) for line in np.column_stack(measures).tolist()]


def _misses(cells: Entries, attempt: Attempt, unit: Array | float) -> Array:
    with np.errstate(over="ignore"):
        return np.minimum(np.abs(cells.values - attempt.predicted) / unit, _LARGEST)


def _measures(ordered: Array, counts: Array) -> list[Array]:
    """RMSE, MAE and median of each sorted run. Runs are divided by their largest item, so no square overflows."""
    ends = np.cumsum(counts)
    starts, largest = ends - counts, ordered[ends - 1]
    relative = ordered / np.repeat(np.where(largest > 0, largest, 1), counts)
    squares, sums = (np.add.reduceat(relative**power, starts) / counts for power in (2, 1))
    median = ordered[starts + (counts - 1) // 2] / 2 + ordered[starts + counts // 2] / 2
    return [largest * np.sqrt(squares), largest * sums, median]
