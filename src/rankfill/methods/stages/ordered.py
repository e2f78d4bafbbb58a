"""The refiner for ordered rows: a cell is also informed by its own column, just before and just after it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.entries import COLS, Array, Entries
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import sort_lines
from rankfill.methods.base import Model
from rankfill.methods.lowrank import LowRank
from rankfill.methods.stages.censoring import within_bounds
from rankfill.methods.stages.series import Series
from rankfill.records import record

_SHARPNESS = 3  # the two estimates' errors are correlated, so the surer one gets more than its precision's share
_WILDEST = 6.0  # standard deviations: a larger residual is passed on to its neighbours at this size
_TINY = np.finfo(float).tiny


@record
@dataclass(frozen=True, eq=False)
class OrderedRows:
    """Blends the inner model, corrected by its residuals at nearby times, with the column's own nearby values.

    The first serves where the rest of the row is there, as when one sensor is off; the second where it is not.
    """

    inner: Model
    times: Array  # of the rows, in typical steps
    residuals: Series  # of the inner model, in its standard deviations
    levels: Series

    @property
    def linear(self) -> LowRank:
        return self.inner.linear

    def predict(self, rows: Array, cols: Array) -> Array:
        return self._moments(rows, cols)[0]

    def predict_rows(self, rows: Array) -> Array:
        cols = np.arange(self.linear.shape[COLS], dtype=np.int32)
        return self.predict(np.repeat(rows, len(cols)), np.tile(cols, len(rows))).reshape(len(rows), len(cols))

    def variance(self, rows: Array, cols: Array) -> Array:
        return self._moments(rows, cols)[1]

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        """The inner model's draw, moved and narrowed. Its noise is joint within a row, but not along time."""
        means, variances = self._moments(rows, cols)
        noise = self.inner.draw(rows, cols, rng) - self.inner.predict(rows, cols)
        return means + noise * np.sqrt(variances / self.inner.variance(rows, cols).clip(_TINY))

    def suspicion(self, entries: Entries) -> Array:
        return self.inner.suspicion(entries)

    def fold_in(self, entries: Entries, features: Array | None = None) -> Model:
        """New rows have no place in time, so only the inner model serves them."""
        return self.inner.fold_in(entries, features)

    def _moments(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        means, variances = self.inner.predict(rows, cols), self.inner.variance(rows, cols)
        placed = (rows >= 0) & (cols >= 0)
        rows, cols = rows[placed], cols[placed]
        score, left = self.residuals.at(self.times, rows, cols)
        across, across_variance = means[placed] + score * np.sqrt(variances[placed]), variances[placed] * left
        offset, left = self.levels.at(self.times, rows, cols)
        along, along_variance = self.levels.means[cols] + offset, self.levels.variances[cols] * left
        with np.errstate(over="ignore"):  # a column that is white noise has 1 left, and no weight
            weight = (1 - left) / (1 - left + (along_variance / across_variance.clip(_TINY)) ** _SHARPNESS).clip(_TINY)
        means[placed] = across + weight * (along - across)
        variances[placed] = across_variance + weight * (along_variance - across_variance)
        return means, variances


def refine_order(matrix: Matrix, inner: Model, times: Array) -> OrderedRows | None:
    """The refined model, or None if no column is correlated in time. Gross errors inform no neighbour."""
    steps = np.diff(times)
    times = (times - times[0]) / (np.median(steps[steps > 0]) if steps.any() else 1.0)
    entries = matrix.entries()
    by_column = sort_lines(entries.take(inner.suspicion(entries) < 0.5), COLS, matrix.threads)
    entries = by_column.entries()
    deviations = np.sqrt(inner.variance(entries.rows, entries.cols).clip(_TINY))
    predicted = inner.predict(entries.rows, entries.cols)
    values = within_bounds(entries.values, entries.censoring, predicted)
    scores = ((values - predicted) / deviations).clip(-_WILDEST, _WILDEST)
    residuals, levels = (Series.fit(by_column.pointers, entries.rows, part, times) for part in (scores, values))
    return OrderedRows(inner, times, residuals, levels) if residuals.shares.any() or levels.shares.any() else None
