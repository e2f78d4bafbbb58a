"""The time view as a `Model`: estimates from a cell's neighbours in order, blended."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import ROWS, Array, Entries
from rankfill.data.records import record
from rankfill.methods.base import BaseModel, Model, cell_by_cell
from rankfill.methods.time.blend import Blend
from rankfill.methods.time.estimates import Estimated, Predictor
from rankfill.methods.time.tabulated import Tabulated

_UNEXPLAINED = 5.0  # standard deviations from its neighbours, at which a value is as likely wrong as a mark


@record
class TimeView:
    """The estimates and their blend go by time and series, which are columns and rows if `axes[0]` is COLS."""

    inner: Model
    axes: tuple[int, ...]  # those that are ordered; first, the one that counts as time
    estimates: tuple[Predictor, ...]
    blend: Blend
    is_bare: Array  # by time: whether no series has a value
    is_timed: Array  # by column: whether order says anything of it
    has_marks: bool = False  # whether values that the inner model calls wrong are mostly part of a picture

    @property
    def name(self) -> str:
        return "ordered " + " and ".join(("rows", "columns")[axis] for axis in sorted(self.axes))

    @property
    def base(self) -> BaseModel:
        return self.inner.base

    def level_probabilities(self, rows: Array, col: int, levels: Array) -> Array | None:
        """Only a column that time says nothing of has them from the inner model."""
        return None if self.is_timed[col] else self.inner.level_probabilities(rows, col, levels)

    def without_rows(self) -> Model:
        return Tabulated.of(self, self.is_timed, self.inner.without_rows())

    def predict(self, rows: Array, cols: Array) -> Array:
        return self._moments(rows, cols)[0]

    def predict_rows(self, rows: Array) -> Array:
        return cell_by_cell(self, rows)

    def variance(self, rows: Array, cols: Array) -> Array:
        return self._moments(rows, cols)[1]

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        """Each estimate's own joint noise makes up its share of the variance."""
        drawn, (is_timed, steps, series) = np.empty(len(rows)), self._timed(rows, cols)
        if not is_timed.all():
            drawn[~is_timed] = self.inner.draw(rows[~is_timed], cols[~is_timed], rng)
        if is_timed.any():
            cells = Estimated.of(self.estimates, self.is_bare, steps, series)
            noises = np.array([estimate.noise(steps, series, rng) for estimate in self.estimates])
            mean, variance = self.blend.moments(cells)
            drawn[is_timed] = mean + (np.sqrt(self.blend.weights(cells) * variance) * noises).sum(0)
        return drawn

    def outlier_probability(self, entries: Entries) -> Array:
        """Where there are marks, a value is wrong only if its neighbours cannot explain it either."""
        from scipy.special import expit

        found = self.inner.outlier_probability(entries)
        if not self.has_marks:
            return found
        means, variances = self._moments(entries.rows, entries.cols)
        return found * expit(((entries.values - means) ** 2 / variances - _UNEXPLAINED**2) / 2)

    def fold_in(self, entries: Entries, features: Array | None = None) -> Model:
        """New rows have no place in time, so only the inner model serves them."""
        return self.inner.fold_in(entries, features)

    def _timed(self, rows: Array, cols: Array) -> tuple[Array, Array, Array]:
        """Which cells order says anything of, and their times and series."""
        is_timed = (rows >= 0) & (cols >= 0) & self.is_timed[cols]
        steps, series = (rows, cols) if self.axes[0] == ROWS else (cols, rows)
        return is_timed, steps[is_timed], series[is_timed]

    def _moments(self, rows: Array, cols: Array) -> Array:
        found, (is_timed, steps, series) = np.empty((2, len(rows))), self._timed(rows, cols)
        rows, cols = rows[~is_timed], cols[~is_timed]
        found[:, ~is_timed] = self.inner.predict(rows, cols), self.inner.variance(rows, cols)
        found[:, is_timed] = self.blend.moments(Estimated.of(self.estimates, self.is_bare, steps, series))
        return found
