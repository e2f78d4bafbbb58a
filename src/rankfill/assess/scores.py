"""The size of the errors on held-out cells, overall or column by column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.data.entries import Array, Entries
from rankfill.data.records import record
from rankfill.data.schema import Schema
from rankfill.data.statistics import MAD_TO_SD
from rankfill.methods.published.scaling import typical_size
from rankfill.methods.transforms.units import FAR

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


@record
class Predictions:
    """What one method made of the held-out cells."""

    predicted: Array
    covered: Array | None = None  # whether each cell's interval held it
    seconds: float | None = None


def overall(cells: Entries, guess: Predictions, yardstick: Yardstick) -> Score:
    """In the data's unit, or for a table in each column's spreads."""
    misses = _misses(cells, guess, yardstick.spreads[cells.cols] if yardstick.is_table else 1.0)
    rmse, mae, median = (float(measure[0]) for measure in _measures(np.sort(misses), np.array([len(misses)])))
    return Score(rmse, mae, median, None if guess.covered is None else float(guess.covered.mean()), guess.seconds)


def by_column(cells: Entries, guess: Predictions) -> list[Score]:
    """In each column's own unit, for the columns that have a held-out cell, in order."""
    misses = _misses(cells, guess, 1.0)
    _, places, counts = np.unique(cells.cols, return_inverse=True, return_counts=True)
    measures = _measures(misses[np.lexsort((misses, places))], counts)
    if guess.covered is not None:
        measures.append(np.bincount(places, guess.covered) / counts)
    return [Score(*line) for line in np.column_stack(measures).tolist()]


def _misses(cells: Entries, guess: Predictions, unit: Array | float) -> Array:
    with np.errstate(over="ignore"):
        return np.minimum(np.abs(cells.values - guess.predicted) / unit, _LARGEST)


def _measures(ordered: Array, counts: Array) -> list[Array]:
    """RMSE, MAE and median of each sorted run. Runs are divided by their largest item, so no square overflows."""
    ends = np.cumsum(counts)
    starts, largest = ends - counts, ordered[ends - 1]
    relative = ordered / np.repeat(np.where(largest > 0, largest, 1), counts)
    squares, sums = (np.add.reduceat(relative**power, starts) / counts for power in (2, 1))
    median = ordered[starts + (counts - 1) // 2] / 2 + ordered[starts + counts // 2] / 2
    return [largest * np.sqrt(squares), largest * sums, median]


@record
class Yardstick:
    """Each column's median and robust standard deviation. On a shared scale all columns have the same."""

    is_table: bool
    centres: Array
    spreads: Array  # above zero

    @classmethod
    def of(cls, schema: Schema) -> Yardstick:
        if schema.is_table:
            centres, spreads = schema.statistics.centre, schema.statistics.scale
        else:
            middle = schema.pooled[len(schema.pooled) // 2]
            spread = MAD_TO_SD * typical_size(schema.pooled - middle)
            centres, spreads = (np.full(len(schema.statistics.count), each) for each in (middle, spread))
        constant = np.where(centres != 0, np.abs(centres), 1.0)
        return cls(schema.is_table, centres, np.where(spreads > 0, spreads, constant))

    def standardise(self, values: Array, cols: Array) -> Array:
        """How many spreads each value lies from its column's centre."""
        own = cols if self.is_table else slice(1)
        with np.errstate(over="ignore"):
            return ((values - self.centres[own]) / self.spreads[own]).clip(-FAR, FAR)
