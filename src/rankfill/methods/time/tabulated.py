"""The time view's answers as a table. It predicts from the observations themselves, and is saved so without them."""

from __future__ import annotations

import math
from typing import NoReturn

import numpy as np

from rankfill.data.entries import MAX_DENSE_CELLS, Array, Entries
from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.methods.base import BaseModel, Model


@record
class Tabulated:
    """Each table has one more row and column than the matrix, for position -1."""

    means: Array
    variances: Array
    is_timed: Array  # by column
    inner: Model  # for new rows

    @classmethod
    def of(cls, model: Model, is_timed: Array, inner: Model) -> Tabulated:
        shape = model.base.linear.shape
        if math.prod(shape) > MAX_DENSE_CELLS:
            raise InputError(
                f"A saved model of ordered rows holds a prediction for every cell, and {shape[0]:,} x {shape[1]:,} is "
                f"past the limit of {MAX_DENSE_CELLS:,}. Fit with ordered=False, or keep the predictions that you need."
            )
        lines = (np.append(np.arange(length), -1).astype(np.int32) for length in shape)
        rows, cols = np.meshgrid(*lines, indexing="ij")
        answers = (answer(rows.ravel(), cols.ravel()).reshape(rows.shape) for answer in (model.predict, model.variance))
        return cls(next(answers), next(answers), is_timed, inner)

    @property
    def base(self) -> BaseModel:
        return self.inner.base

    def predict(self, rows: Array, cols: Array) -> Array:
        return self.means[rows, cols]

    def predict_rows(self, rows: Array) -> Array:
        return self.means[rows, :-1]

    def variance(self, rows: Array, cols: Array) -> Array:
        return self.variances[rows, cols]

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> NoReturn:
        raise TypeError("A draw needs the observations")

    def outlier_probability(self, entries: Entries) -> NoReturn:
        raise TypeError("A saved model has no observation to judge")

    def fold_in(self, entries: Entries, features: Array | None = None) -> Model:
        return self.inner.fold_in(entries, features)

    def level_probabilities(self, rows: Array, col: int, levels: Array) -> Array | None:
        """Only a column that time says nothing of has them from the inner model."""
        return None if self.is_timed[col] else self.inner.level_probabilities(rows, col, levels)

    def without_rows(self) -> Tabulated:
        return self
