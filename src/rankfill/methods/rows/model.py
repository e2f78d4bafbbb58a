"""The table refiner as a `Model`: local linear models of whole rows, blended with the factors."""

from __future__ import annotations

from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from rankfill.data.entries import ROWS, Array, Entries
from rankfill.data.records import record
from rankfill.methods.base import BaseModel, Model
from rankfill.methods.rows.mixture import Mixtures
from rankfill.methods.rows.screen import REAL_TAILS, Screen
from rankfill.methods.transforms.warp import Warp

_BLOCK = 50_000  # cells solved at once; their temporaries, one set for each nearby component, stay near the cache


@record
class SolvedRows:
    """Each array is (rows, cols). All but `expected` are warped, in float32."""

    kept: Array  # the values, with NaN for gaps and gross errors
    means: Array  # of each cell, given the rest of its row
    deviations: Array
    expected: Array

    @staticmethod
    def join(parts: list[SolvedRows]) -> SolvedRows:
        return SolvedRows(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(SolvedRows)))


@record
class RowModel:
    """The distribution of a row. Its size does not depend on the number of rows."""

    warp: Warp
    screen: Screen
    mixtures: Mixtures
    widening: float = 1.0  # of the standard deviations, as held-out cells call for

    def solve(self, table: Array, censoring: Array | None = None) -> SolvedRows:
        """Screen each row of a table with NaN for gaps, then predict each cell from the others."""
        step = max(1, _BLOCK // table.shape[1])
        blocks = [slice(start, start + step) for start in range(0, len(table), step)]
        return SolvedRows.join([self._solve(table[at], None if censoring is None else censoring[at]) for at in blocks])

    def _solve(self, table: Array, censoring: Array | None) -> SolvedRows:
        kept = self.screen.clean(self.warp.of_table(table), censoring).table
        means, variances = self.mixtures.predict(kept)
        deviations = self.widening * np.sqrt(variances)
        expected, _ = self.warp.moments(means, deviations)
        return SolvedRows(kept.astype(np.float32), means.astype(np.float32), deviations.astype(np.float32), expected)


@record
class RefinedTable:
    """A weighted mean of the row model's prediction and the factors'. It holds the table that it was fitted to."""

    inner: Model  # the factors
    row_model: RowModel
    weights: Array  # (cols + 1,): of the row model; 0 in a column that it knows too little of
    solved: SolvedRows  # with an empty last row, for position -1

    @property
    def base(self) -> BaseModel:
        return self.inner.base

    def without_rows(self) -> RefinedTable:
        return replace(self, solved=SolvedRows(*(part[:0] for part in vars(self.solved).values())))

    def predict(self, rows: Array, cols: Array) -> Array:
        return _blend(self.inner.predict(rows, cols), self.solved.expected[rows, cols], self.weights[cols])

    def predict_rows(self, rows: Array) -> Array:
        return _blend(self.inner.predict_rows(rows), self.solved.expected[rows], self.weights[:-1])

    def variance(self, rows: Array, cols: Array) -> Array:
        own = self.row_model.warp.moments(*self._warped(rows, cols), cols)[1]
        return _blend(self.inner.variance(rows, cols), own, self.weights[cols])

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        lines, places = np.unique(rows, return_inverse=True)
        scores = self.row_model.screen.draw_scores(self.solved.kept[lines].astype(float), rng)[places, cols]
        means, deviations = self._warped(rows, cols)
        drawn = self.row_model.warp.backward(means + deviations * scores, cols)
        drawn += self.predict(rows, cols) - self.solved.expected[rows, cols]
        if (unknown := self.weights[cols] == 0).any():
            drawn[unknown] = self.inner.draw(rows[unknown], cols[unknown], rng)
        return drawn

    def outlier_probability(self, entries: Entries) -> Array:
        cols = entries.cols
        means, deviations = self._warped(entries.rows, cols)
        values = self.row_model.warp.forward(entries.values, cols)
        found = self.row_model.screen.outlier_probability(values, means, deviations**2, cols, REAL_TAILS)
        unknown = self.weights[cols] == 0
        if entries.censoring is not None:
            unknown |= entries.censoring != 0
        found[unknown] = self.inner.outlier_probability(entries.take(unknown))
        return found

    def fold_in(self, entries: Entries, features: Array | None = None) -> RefinedTable:
        solved = self.row_model.solve(*as_table(entries, 0, entries.shape[ROWS] + 1, self._known))
        folded = replace(self, inner=self.inner.fold_in(entries, features), solved=solved)
        return folded if features is None else folded.with_row_features()

    def with_row_features(self) -> RefinedTable:
        """A row with no value has only its features to go on, and the factors alone know of those."""
        cold, expected = np.flatnonzero(np.isnan(self.solved.kept).all(1)), self.solved.expected.copy()
        expected[cold] = self.inner.predict_rows(cold)
        return replace(self, solved=replace(self.solved, expected=expected))

    @cached_property
    def _known(self) -> Array:
        return self.weights[:-1] > 0

    def _warped(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        return self.solved.means[rows, cols].astype(float), self.solved.deviations[rows, cols].astype(float)


def as_table(entries: Entries, start: int, stop: int, known: Array) -> tuple[Array, Array | None]:
    """Rows `start` to `stop` and their censoring as arrays. Repeats are averaged; gaps and unknown columns are NaN."""
    shape = stop - start, len(known)
    cells = (entries.rows - np.int64(start)) * len(known) + entries.cols

    def total(parts: Array | None) -> Array:
        return np.bincount(cells, parts, shape[0] * shape[1]).reshape(shape)

    counts = total(None)
    table = np.divide(total(entries.values), counts, out=np.full(shape, np.nan), where=(counts > 0) & known)
    return table, None if entries.censoring is None else np.trunc(total(entries.censoring) / counts.clip(1))


def _blend(first: Array, second: Array, weights: Array) -> Array:
    first += weights * (second - first)
    return first
