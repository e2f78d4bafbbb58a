"""The estimates that the time view blends. In all of them the order runs down the rows, and a column is a series."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from rankfill.data.entries import COLS, Array, Entries
from rankfill.data.records import record
from rankfill.methods.base import Model
from rankfill.methods.time.seasons import course_at
from rankfill.methods.time.series import Series

_USUAL = 2.0  # times a column's mean variance at observed cells: what a noisier spell can explain
_WILDEST = 6.0  # standard deviations: outside an excursion, a larger residual reaches its neighbours at this size
_TINY = np.finfo(float).tiny


class Predictor(Protocol):
    def moments(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        """Each cell's mean and variance, given other cells."""

    def noise(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        """A joint draw of how far these cells lie from their means, in standard deviations."""


class Estimated(NamedTuple):
    """What the estimates say of some cells."""

    means: Array  # (estimates, cells)
    variances: Array
    cols: Array
    is_bare: Array  # whether no series has a value at the cell's time

    @classmethod
    def of(cls, estimates: Sequence[Predictor], is_bare: Array, rows: Array, cols: Array) -> Estimated:
        means, variances = zip(*(estimate.moments(rows, cols) for estimate in estimates), strict=True)
        return cls(np.array(means), np.array(variances), cols, is_bare[rows])


@record
class Oriented:
    """A model of a matrix whose order runs along `axis`, asked by time and series."""

    model: Model
    axis: int

    def moments(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        cells = (cols, rows) if self.axis == COLS else (rows, cols)
        return self.model.predict(*cells), self.model.variance(*cells)

    def noise(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        means, variances = self.moments(rows, cols)
        drawn = self.model.draw(*((cols, rows) if self.axis == COLS else (rows, cols)), rng)
        return (drawn - means) / np.sqrt(variances.clip(_TINY))


@record
class Across:
    """The unordered model, corrected by its residuals at nearby times. It serves when one sensor is off."""

    inner: Predictor
    times: Array
    residuals: Series  # in the inner model's standard deviations
    usual_variances: Array  # (cols,): of the inner model at observed cells, at most

    @classmethod
    def fit(cls, entries: Entries, times: Array, inner: Predictor) -> Across:
        """From entries by column, then row, with the field "is_excursion"."""
        predicted, variances = inner.moments(entries.rows, entries.cols)
        wildest, n_cols = np.where(entries.fields["is_excursion"], np.inf, _WILDEST), entries.shape[COLS]
        scores = ((entries.values - predicted) / np.sqrt(variances.clip(_TINY))).clip(-wildest, wildest)
        usual = np.bincount(entries.cols, variances, n_cols) / np.bincount(entries.cols, minlength=n_cols).clip(1)
        usual *= _USUAL * (n_cols > 1)  # a lone column's residuals are only what its row offsets left over
        return cls(inner, times, Series.fit(replace(entries, values=scores), times, has_means=False), usual)

    def moments(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        (means, variances), (score, left) = self.inner.moments(rows, cols), self.residuals.at(self.times, rows, cols)
        # Neighbours' residuals say nothing of the doubt that comes from this row having more gaps than theirs.
        carried = np.minimum(variances, self.usual_variances[cols])
        return means + score * np.sqrt(carried), variances - (1 - left) * carried

    def noise(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        return self.residuals.misses(self.times, rows, cols, self.inner.noise(rows, cols, rng))


@record
class Along:
    """Each series from its season and its own nearby values, at their exact times. It serves when all are off."""

    times: Array
    courses: Array  # (cols, period)
    levels: Series  # of the values, less their courses

    @classmethod
    def fit(cls, entries: Entries, times: Array, courses: Array) -> Along:
        levels = entries.values - course_at(courses, times[entries.rows], entries.cols)
        return cls(times, courses, Series.fit(replace(entries, values=levels), times))

    def moments(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        means, left = self.levels.at(self.times, rows, cols)
        return means + course_at(self.courses, self.times[rows], cols), self.levels.variances[cols] * left

    def noise(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        return self.levels.misses(self.times, rows, cols, rng.standard_normal(len(rows)))
