"""Any method, on a symmetric matrix: a cell and its mirror image get one answer, and the diagonal has its own rule."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np

from rankfill.data.entries import ROWS, Array, Entries
from rankfill.data.mirror import Mirror
from rankfill.data.records import record
from rankfill.data.statistics import MAD_TO_SD
from rankfill.execution.editing import without_cells
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.methods.base import BaseModel, Context, Model, cell_by_cell
from rankfill.methods.pipeline import Fit, Method, Pipeline

_LINE_CELLS = 500  # of the diagonal, to which its line is fitted; that costs their square


@record
class Symmetric:
    """The mean of a model's answers for a cell and its mirror image. On the diagonal, a straight line in those."""

    inner: Model
    mirror: Mirror
    intercept: float = 0.0
    slope: float = 1.0
    diagonal_variance: float | None = None  # about that line; None where no cell of the diagonal shows it

    @property
    def base(self) -> BaseModel:
        return self.inner.base

    def predict(self, rows: Array, cols: Array) -> Array:
        mean = self.inner.predict(rows, cols) / 2 + self.inner.predict(*self.mirror.of(rows, cols)) / 2
        return np.where(self.mirror.is_diagonal(rows, cols), self.intercept + self.slope * mean, mean)

    def predict_rows(self, rows: Array) -> Array:
        return cell_by_cell(self, rows)

    def variance(self, rows: Array, cols: Array) -> Array:
        """Both answers rest on the same observations, so their mean is no surer than either."""
        found = self.inner.variance(rows, cols) / 2 + self.inner.variance(*self.mirror.of(rows, cols)) / 2
        if self.diagonal_variance is not None:
            found[self.mirror.is_diagonal(rows, cols)] = self.diagonal_variance
        return found

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        _, firsts, places = np.unique(self.mirror.numbers(rows, cols), return_index=True, return_inverse=True)
        cells = rows[firsts], cols[firsts]
        departures = self.inner.draw(*cells, rng) - self.inner.predict(*cells)
        if self.diagonal_variance is not None:
            own = self.mirror.is_diagonal(*cells)
            departures[own] = rng.normal(0, self.diagonal_variance**0.5, np.count_nonzero(own))
        return (self.predict(*cells) + departures)[places]

    def level_probabilities(self, rows: Array, col: int, levels: Array) -> None:
        return None

    def outlier_probability(self, entries: Entries) -> Array:
        both = (self.inner.outlier_probability(each) for each in (entries, self.mirror.of_entries(entries)))
        return np.where(self.mirror.is_diagonal(entries.rows, entries.cols), 0.0, sum(both) / 2)

    def fold_in(self, entries: Entries, features: Array | None = None) -> Model:
        """A new row has no column, and so no mirror image."""
        return self.inner.fold_in(entries, features)

    def without_rows(self) -> Symmetric:
        return replace(self, inner=self.inner.without_rows())


@record
class _Symmetrically:
    """The diagonal is left out of the fit: distances have 0 there and correlations 1, whatever their factors say."""

    name: ClassVar[str] = "symmetric"

    method: Method
    mirror: Mirror

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        diagonal = Entries.join(matrix.map(ROWS, _diagonal, self.mirror))
        rest = without_cells(matrix, diagonal) if 0 < len(diagonal) < matrix.size else matrix
        fit = self.method.fit(rest, context)
        model = Symmetric(fit.model.core, self.mirror)
        if len(diagonal := diagonal.measured()):
            model = _with_line(model, diagonal if fit.model.units is None else fit.model.units.of_entries(diagonal))
        return replace(
            fit, model=replace(fit.model, core=model), settled=fit.settled and replace(self, method=fit.settled)
        )


def symmetrically(method: Method, context: Context) -> Method:
    """The method as it fits this matrix, which has each observation on both sides of its diagonal if symmetric."""
    return method if context.symmetric is None else _Symmetrically(method, context.symmetric)


def same_for_both(model: Pipeline, rows: Array, cols: Array) -> tuple[Array, Array]:
    """These cells, or in a symmetric model the one of each pair that answers for both."""
    return model.core.mirror.upper(rows, cols) if isinstance(model.core, Symmetric) else (rows, cols)


def _diagonal(shard: Shard, mirror: Mirror) -> Entries:
    entries = shard.entries()
    return entries.take(mirror.is_diagonal(entries.rows, entries.cols))


def _with_line(model: Symmetric, diagonal: Entries) -> Symmetric:
    """Theil and Sen's line, which is flat through a constant diagonal even if some of its cells are wrong."""
    diagonal = diagonal.take(slice(None, None, 1 + len(diagonal) // _LINE_CELLS))
    fitted, values = model.predict(diagonal.rows, diagonal.cols), diagonal.values.astype(float)
    runs, rises = np.subtract.outer(fitted, fitted), np.subtract.outer(values, values)
    slope = float(np.median(rises[runs > 0] / runs[runs > 0])) if runs.any() else 0.0
    intercept = float(np.median(values - slope * fitted))
    deviation = MAD_TO_SD * float(np.median(np.abs(values - slope * fitted - intercept)))
    return replace(model, intercept=intercept, slope=slope, diagonal_variance=deviation * deviation)
