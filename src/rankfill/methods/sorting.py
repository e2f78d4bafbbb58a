"""Rows whose times are out of order are fitted in order, and answered for in their own."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, cast

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.data.records import record
from rankfill.execution.local import LocalMatrix
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context, Model
from rankfill.methods.factors.model import Factors
from rankfill.methods.pipeline import Fit, Method


def are_unsorted(times: Array | None) -> bool:
    return times is not None and bool((np.diff(times) < 0).any())


@record
class InTimeOrder:
    """A method, given the rows in order of time."""

    name: ClassVar[str] = "in time order"

    method: Method

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        assert context.times is not None
        order, features = np.argsort(context.times, kind="stable"), context.features[ROWS]
        places, entries = np.append(np.argsort(order), -1).astype(np.int32), matrix.entries()
        ordered = LocalMatrix.of(replace(entries, rows=places[entries.rows]), matrix.threads)
        both = None if features is None else features[order], context.features[COLS]
        start = context.start and replace(
            context.start, places=(context.start.places[ROWS][order], context.start.places[COLS])
        )
        fit = self.method.fit(ordered, replace(context, times=context.times[order], features=both, start=start))
        model = replace(fit.model, core=Sorted(fit.model.core, places))
        return replace(fit, model=model, settled=fit.settled and InTimeOrder(fit.settled))


@record
class Sorted:
    """A model whose rows lie in another order."""

    inner: Model
    places: Array  # of each row in the inner model, and last -1

    @cached_property
    def base(self) -> Factors:
        factors = cast(Factors, self.inner.base)
        return replace(factors, rows=factors.rows.take(self.places))

    def predict(self, rows: Array, cols: Array) -> Array:
        return self.inner.predict(self.places[rows], cols)

    def predict_rows(self, rows: Array) -> Array:
        return self.inner.predict_rows(self.places[rows])

    def variance(self, rows: Array, cols: Array) -> Array:
        return self.inner.variance(self.places[rows], cols)

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        return self.inner.draw(self.places[rows], cols, rng)

    def level_probabilities(self, rows: Array, col: int, levels: Array) -> Array | None:
        return self.inner.level_probabilities(self.places[rows], col, levels)

    def outlier_probability(self, entries: Entries) -> Array:
        return self.inner.outlier_probability(replace(entries, rows=self.places[entries.rows]))

    def fold_in(self, entries: Entries, features: Array | None = None) -> Model:
        return self.inner.fold_in(entries, features)

    def without_rows(self) -> Sorted:
        return replace(self, inner=self.inner.without_rows())
