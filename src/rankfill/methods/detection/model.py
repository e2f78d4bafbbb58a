"""Factors that know which cells went undetected, as a `Model`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries, Fields
from rankfill.data.records import record
from rankfill.execution.editing import find
from rankfill.methods.base import BaseModel, cell_by_cell
from rankfill.methods.detection.dropout import Cells, Dropout, hazard

_FOLD_IN_ROUNDS = 3
_MOST_OWN = 0.5  # of a fit's precision at a gap, that is taken to come from the gap's own bound
_RAREST = 1e-6  # chance that a gap lies beyond its limit
_SMALLEST = 1e-30  # variance


class Noisy(BaseModel, Protocol):
    """A linear fit that takes soft bounds."""

    def noise_variance(self, rows: Array, cols: Array) -> Array:
        """The part of `variance` that no number of other cells would remove."""

    def fold_in(self, entries: Entries, features: Array | None = None) -> Noisy: ...

    def fold_in_columns(self, entries: Entries, rows: Array, column_noise: bool) -> Noisy: ...


def as_bounds(
    places: tuple[Array, Array], shape: tuple[int, int], side: int, at: Any = 1, softness: Any = np.inf
) -> Entries:
    """Soft bounds at these cells. By default they say nothing, and stand for gaps whose limits are not yet known."""
    size = len(places[ROWS])
    fields: Fields = {"censoring": np.full(size, side, np.int8), "softness": np.full(size, softness, np.float32)}
    return Entries(*places, np.full(size, at, float), shape, fields)


def soft_bounds(dropout: Dropout, gaps: Cells, shape: tuple[int, int]) -> Entries:
    """A bound at each gap. The likelier that it is a gap by chance, the softer.

    The factors find a mode, which keeps an undetected protein near the limit. Their posterior mean lies further out,
    and errs more on real data, whose levels have a shorter tail there than a normal prior.
    """
    softness = (gaps.variances + dropout.softness**2) / dropout.chances(gaps).clip(_RAREST, 1) - gaps.variances
    return as_bounds(gaps.places, shape, dropout.side, dropout.limits(gaps), softness)


def unaware(model: Noisy, bounds: Entries) -> Cells:
    """What a fit would say of each of its soft bounds' cells without that bound: one Newton step back."""
    cells, sides = (bounds.rows, bounds.cols), bounds.fields["censoring"]
    means, noise = model.predict(*cells), model.noise_variance(*cells)
    own, deviations = np.maximum(model.variance(*cells) - noise, 0), np.sqrt(noise + bounds.fields["softness"])
    scores = sides * (means - bounds.values) / deviations
    pulls = hazard(scores)
    own = own / (1 - np.minimum(own * pulls * (pulls + scores) / deviations**2, _MOST_OWN))
    return Cells(cells, means - sides * own * pulls / deviations, np.maximum(noise + own, _SMALLEST))


def predicted(model: BaseModel, rows: Array, cols: Array) -> Cells:
    """What a fit with no bounds there says of these gaps."""
    return Cells((rows, cols), model.predict(rows, cols), np.maximum(model.variance(rows, cols), _SMALLEST))


def with_measured(gaps: Cells, measured: Entries) -> Cells:
    """All the cells that show where the limits lie."""
    places = np.append(gaps.places[ROWS], measured.rows), np.append(gaps.places[COLS], measured.cols)
    return Cells(places, np.append(gaps.means, measured.values), np.pad(gaps.variances, (0, len(measured))))


@record
class Undetected:
    """At a gap, the value given that it is a gap. At any other cell, even a held-out one, given that it is none."""

    inner: Noisy
    dropout: Dropout
    gaps: Cells  # by row, then by column

    @property
    def base(self) -> BaseModel:
        return self.inner.base

    def predict(self, rows: Array, cols: Array) -> Array:
        return self._moments(rows, cols)[0]

    def predict_rows(self, rows: Array) -> Array:
        return cell_by_cell(self, rows)

    def variance(self, rows: Array, cols: Array) -> Array:
        return np.maximum(self._moments(rows, cols)[1], _SMALLEST)

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        found, (is_gap, gaps) = self.inner.draw(rows, cols, rng), self.among(rows, cols)
        fitted = predicted(self.inner, *gaps.places)
        found[is_gap] = self.dropout.draw(gaps, (found[is_gap] - fitted.means) / np.sqrt(fitted.variances), rng)
        return found

    def level_probabilities(self, rows: Array, col: int, levels: Array) -> None:
        return None

    def outlier_probability(self, entries: Entries) -> Array:
        return self.inner.outlier_probability(entries)

    def fold_in(self, entries: Entries, features: Array | None = None) -> Undetected:
        return _folded(entries, ROWS, self.dropout, lambda own: self.inner.fold_in(own, features))

    def fold_in_columns(self, entries: Entries, rows: Array, column_noise: bool) -> Undetected:
        """As in a `BaseModel`."""
        dropout = self.dropout
        if dropout.axis == ROWS:
            dropout = replace(dropout, offsets=np.append(dropout.offsets, 0.0)[rows])
        return _folded(entries, COLS, dropout, lambda own: self.inner.fold_in_columns(own, rows, column_noise))

    def without_rows(self) -> Undetected:
        return self

    def _moments(self, rows: Array, cols: Array) -> Array:
        found, (is_gap, gaps) = np.empty((2, len(rows))), self.among(rows, cols)
        found[:, is_gap] = self.dropout.moments(gaps)
        found[:, ~is_gap] = self.dropout.opposite.moments(predicted(self.inner, rows[~is_gap], cols[~is_gap]))
        return found

    def among(self, rows: Array, cols: Array) -> tuple[Array, Cells]:
        """Which of these cells are gaps, and those gaps."""
        places = find(self._numbered(rows, cols), self._numbers)
        return places >= 0, self.gaps.take(places[places >= 0])

    @cached_property
    def _numbers(self) -> Array:
        return self._numbered(*self.gaps.places)

    def _numbered(self, rows: Array, cols: Array) -> Array:
        return rows * np.int64(self.base.linear.shape[COLS] + 1) + cols  # the spare column is position -1


def _folded(entries: Entries, axis: int, dropout: Dropout, solve: Callable[[Entries], Noisy]) -> Undetected:
    """New lines, whose gaps come among the entries as bounds that say nothing. A new sample gets its own limit."""
    is_gap = np.isinf(entries.having(["softness"]).fields["softness"])
    empty, entries = entries.take(is_gap), entries.take(~is_gap)
    empty, model = empty.take(np.argsort(empty.cell_numbers())), solve(entries)
    gaps = predicted(model, empty.rows, empty.cols)
    for _ in range(_FOLD_IN_ROUNDS):
        if dropout.axis == axis:
            dropout = dropout.with_limits(with_measured(gaps, entries.measured()), entries.shape[axis])
        bounds = soft_bounds(dropout, gaps, entries.shape)
        model = solve(Entries.join([entries, bounds]))
        gaps = unaware(model, bounds)
    return Undetected(model, dropout, gaps)
