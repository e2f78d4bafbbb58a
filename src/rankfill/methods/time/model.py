"""The refiner for ordered rows: a cell is also informed by its own column, just before and just after it."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from rankfill.data.entries import COLS, Array, Entries, within_bounds
from rankfill.data.records import record
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import sort_lines
from rankfill.methods.base import BaseModel, Model
from rankfill.methods.time.seasons import Seasons
from rankfill.methods.time.series import Series
from rankfill.methods.time.tabulated import Tabulated
from rankfill.methods.transforms.units import Units

_SHARPNESS = 2  # the two estimates' errors are correlated, so the surer one gets more than its precision's share
_USUAL = 2.0  # times a column's mean variance at observed cells: what a noisier spell can explain
_SPIKE = 0.4  # a spike lies this far from its neighbours' mean, as a share of its distance from its row's prediction
_GRADUAL = 0.5  # no step of an excursion is this share of its height
_WILDEST = 6.0  # standard deviations: outside an excursion, a larger residual reaches its neighbours at this size
_TINY = np.finfo(float).tiny


@record
class TimeView:
    """Blends the inner model, corrected by its residuals at nearby times, with the column's own nearby values.

    The first serves where the rest of the row is there, as when one sensor is off; the second where it is not.
    """

    inner: Model
    times: Array  # of the rows, in typical steps
    residuals: Series  # of the inner model, in its standard deviations
    usual_variances: Array  # (cols,): of the inner model at observed cells, at most
    seasons: Seasons
    levels: Series  # of the values, less their seasons
    sharpness: float = _SHARPNESS

    @property
    def base(self) -> BaseModel:
        return self.inner.base

    def level_probabilities(self, rows: Array, col: int, levels: Array) -> Array | None:
        """Only a column that time says nothing of has them from the inner model."""
        return None if self._is_timed[col] else self.inner.level_probabilities(rows, col, levels)

    def without_rows(self) -> Model:
        return Tabulated.of(self, self._is_timed, self.inner.without_rows())

    def predict(self, rows: Array, cols: Array) -> Array:
        return self._moments(rows, cols)[0]

    def predict_rows(self, rows: Array) -> Array:
        cols = np.arange(self.base.linear.shape[COLS], dtype=np.int32)
        return self.predict(np.repeat(rows, len(cols)), np.tile(cols, len(rows))).reshape(len(rows), len(cols))

    def variance(self, rows: Array, cols: Array) -> Array:
        return self._moments(rows, cols)[1]

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        """The inner model's draw, moved and narrowed. Its noise is joint within a row, but not along time."""
        means, variances = self._moments(rows, cols)
        noise = self.inner.draw(rows, cols, rng) - self.inner.predict(rows, cols)
        return means + noise * np.sqrt(variances / self.inner.variance(rows, cols).clip(_TINY))

    def outlier_probability(self, entries: Entries) -> Array:
        return self.inner.outlier_probability(entries)

    def fold_in(self, entries: Entries, features: Array | None = None) -> Model:
        """New rows have no place in time, so only the inner model serves them."""
        return self.inner.fold_in(entries, features)

    @cached_property
    def _informative(self) -> Array:
        """Whether a column's own values say anything about each other."""
        return np.logical_or(self.levels.shares.any(1), self.seasons.courses.any(1))

    @cached_property
    def _is_timed(self) -> Array:
        return self._informative | self.residuals.shares.any(1)

    def _moments(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        means, variances = self.inner.predict(rows, cols), self.inner.variance(rows, cols)
        placed = (rows >= 0) & (cols >= 0)
        rows, cols = rows[placed], cols[placed]
        score, left = self.residuals.at(self.times, rows, cols)
        # Neighbours' residuals say nothing of the doubt that comes from this row having more gaps than theirs.
        carried = np.minimum(variances[placed], self.usual_variances[cols])
        across, across_variance = means[placed] + score * np.sqrt(carried), variances[placed] - (1 - left) * carried
        level, left = self.levels.at(self.times, rows, cols)
        along, along_variance = level + self.seasons.at(self.times[rows], cols), self.levels.variances[cols] * left
        with np.errstate(over="ignore"):
            weight = self._informative[cols] / (1 + (along_variance / across_variance.clip(_TINY)) ** self.sharpness)
        means[placed] = across + weight * (along - across)
        variances[placed] = across_variance + weight * (along_variance - across_variance)
        return means, variances


def _trusted(entries: Entries, inner: Model, units: Units | None) -> tuple[Array, Array]:
    """Which of these entries, in order of column and row, may inform their neighbours, and which are real excursions.

    A value that its row cannot explain is still trusted if it is no spike, and either lies near its column's range or
    is part of an excursion: a run that climbs out of that range by degrees, where a burst of errors jumps out.
    Sizes are in the user's unit, since a logarithm brings every error near.
    """
    cols, sound = entries.cols, inner.outlier_probability(entries) < 0.5
    values, predicted = entries.values, inner.predict(entries.rows, cols)
    if units is not None:
        values, predicted = (units.backward(each, cols) / 4 for each in (values, predicted))  # sums must not overflow
    least, greatest = np.full(entries.shape[COLS], np.inf), np.full(entries.shape[COLS], -np.inf)
    np.minimum.at(least, cols[sound], values[sound])
    np.maximum.at(greatest, cols[sound], values[sound])
    is_near = (values > (2 * least - greatest)[cols]) & (values < (2 * greatest - least)[cols])
    misses = np.abs(values - predicted)
    is_smooth = np.abs(values - np.convolve(values, [0.5, 0, 0.5])[1:-1]) < _SPIKE * misses

    is_far = ~sound & ~is_near
    is_first = np.diff(cols, prepend=-1) != 0
    runs = np.cumsum(~is_far | is_first)  # each run of far values, with the value before it
    steps = np.abs(np.diff(values, prepend=0.0)) * ~is_first
    heights, jumps = np.zeros((2, len(values) + 1))
    np.maximum.at(heights, runs, misses * is_far)
    np.maximum.at(jumps, runs, np.maximum(steps, np.roll(steps, -1)) * is_far)
    is_excursion = is_far & (jumps < _GRADUAL * heights)[runs]
    return sound | (is_smooth & is_near) | is_excursion, is_excursion


def refine_order(matrix: Matrix, inner: Model, times: Array, units: Units | None) -> TimeView | None:
    """The refined model, or None if no column is correlated in time. Gross errors inform no neighbour."""
    times = _in_steps(times)
    by_column = sort_lines(matrix.entries(), COLS, matrix.threads)
    trusted, is_excursion = _trusted(by_column.entries(), inner, units)
    by_column, wildest = by_column.keep(trusted), np.where(is_excursion[trusted], np.inf, _WILDEST)
    entries = by_column.entries()
    deviations = np.sqrt(inner.variance(entries.rows, entries.cols).clip(_TINY))
    predicted = inner.predict(entries.rows, entries.cols)
    values = within_bounds(entries.values, entries.censoring, predicted)
    scores = ((values - predicted) / deviations).clip(-wildest, wildest)
    seasons = Seasons.fit(replace(entries, values=values), times)
    values = values - seasons.at(times[entries.rows], entries.cols)
    residuals, levels = (Series.fit(by_column.pointers, entries.rows, part, times) for part in (scores, values))
    if not (residuals.shares.any() or levels.shares.any() or seasons.courses.any()):
        return None
    usual = np.bincount(entries.cols, deviations**2, matrix.shape[COLS]) / by_column.counts().clip(1)
    usual *= _USUAL * (matrix.shape[COLS] > 1)  # a lone column's residuals are only what its row offsets left over
    return TimeView(inner, times, residuals, usual, seasons, levels)


def _in_steps(times: Array) -> Array:
    """From zero, in the mean of the ordinary steps: months differ in length, yet twelve of them must make a year."""
    steps = np.diff(np.unique(times))
    if not len(steps):
        return times - times[0]
    usual = np.quantile(steps, 0.5, method="lower")
    return (times - times[0]) / steps[np.abs(steps - usual) < usual / 2].mean()
