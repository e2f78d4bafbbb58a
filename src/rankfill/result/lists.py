"""A fit's lists, by label: each row's best columns, each column's likes, and the vectors behind both."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from rankfill.data.checks import whole_number
from rankfill.data.entries import COLS, ROWS, UNSEEN, Array
from rankfill.data.labels import shown
from rankfill.data.observations import named
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.execution.threads import serial_blas
from rankfill.io.dataset import Dataset
from rankfill.methods.gaps import is_sparse
from rankfill.methods.preference.fitting import Earlier, fit_preference
from rankfill.methods.preference.model import Preference
from rankfill.result.fitted import Fitted, Saved
from rankfill.result.ranking import Products, Top, Values, best_columns


class Taste:
    """The preference view, fitted on first use, or None where lists go by value. It then lets go of what made it."""

    def __init__(self, make: Callable[[], Preference | None] | None, view: Preference | None = None) -> None:
        self._make, self._view = make, view

    @classmethod
    def of(cls, source: Dataset | Saved, seed: int) -> Taste:
        return cls(None, source.preference) if isinstance(source, Saved) else cls(partial(_fitted, source, seed))

    @property
    def view(self) -> Preference | None:
        if (make := self._make) is not None:
            with serial_blas():
                self._view = make()
            self._make = None
        return self._view

    @property
    def ranks_by(self) -> str | None:
        """What `top` goes by, once that is known."""
        return None if self._make is not None else "value" if self._view is None else "preference"

    def folded(self, matrix: Matrix, rows: Array | None = None) -> Taste:
        """That of new rows, or of new columns whose rows lie at `rows` here."""
        return Taste(partial(self._folded, matrix, rows))

    def _folded(self, matrix: Matrix, rows: Array | None) -> Preference | None:
        if (view := self.view) is None:
            return None
        return view.fold_in(matrix.entries()) if rows is None else view.fold_in_columns(matrix.entries(), rows)

    def continued(self, dataset: Dataset, seed: int, cols: Array) -> Taste:
        """That of more data, whose columns lie at `cols` here. Of fits that never ranked, only the first is kept."""
        if isinstance(make := self._make, partial) and make.func is _continued:
            _, _, root, earlier_cols = make.args
            return root.continued(dataset, seed, np.append(earlier_cols, UNSEEN)[cols])
        return Taste(partial(_continued, dataset, seed, self, cols))


def _fitted(dataset: Dataset, seed: int) -> Preference | None:
    """The gaps of a well-filled table are no choices. Where all values are one, they are clicks."""
    is_table = not is_sparse(dataset.matrix) and dataset.schema.is_table and len(np.unique(dataset.schema.pooled)) > 1
    return None if is_table else fit_preference(dataset.matrix, seed)


def _continued(dataset: Dataset, seed: int, taste: Taste, cols: Array) -> Preference | None:
    if taste.view is None:
        return _fitted(dataset, seed)
    return fit_preference(dataset.matrix, seed, Earlier(taste.view, cols))


class Lists:
    """`Result.top`, `similar` and `embeddings`."""

    def __init__(self, fitted: Fitted, source: Dataset | Saved, taste: Taste, threads: int) -> None:
        self._fitted, self._taste, self._threads = fitted, taste, threads
        self._seen = source.matrix if isinstance(source, Dataset) else source.seen.shard(fitted.shape)

    def top(self, rows: Any, n: int, by: str, among: Any, exclude: Any) -> Top:
        fitted, n = self._fitted, min(whole_number("n", n, least=1), self._fitted.shape[COLS])
        asked = np.arange(fitted.shape[ROWS], dtype=np.int32) if rows is None else fitted.locate(ROWS, rows)
        barred, view = self._barred(among, exclude), self._view(by)
        scorer = Values(fitted.model) if view is None else Products(view.rows, view.cols)
        found = best_columns(scorer, self._seen, asked.ravel(), barred, n, self._threads)
        return self._named(found, asked.shape, self._is_empty[asked])

    def similar(self, cols: Any, n: int, by: str, among: Any, exclude: Any) -> Top:
        count, n = self._fitted.shape[COLS], min(whole_number("n", n, least=1), self._fitted.shape[COLS])
        asked = np.arange(count, dtype=np.int32) if cols is None else self._known("cols", cols)
        directions, is_blank = self._tastes if self._view(by) else self._traits
        itself = Shard(ROWS, 0, np.arange(count + 1), np.arange(count, dtype=np.int32), np.empty(0), (count, count))
        barred = np.append(self._barred(among, exclude), np.flatnonzero(is_blank[:-1]))
        found = best_columns(Products(directions, directions[:-1]), itself, asked.ravel(), barred, n, self._threads)
        found.cols[is_blank[asked.ravel()]], found.scores[is_blank[asked.ravel()]] = UNSEEN, np.nan
        return self._named(Top(found.cols, found.scores.clip(-1, 1)), asked.shape, is_blank[asked])

    def embeddings(self, by: str) -> tuple[Array, Array]:
        if view := self._view(by):
            return view.rows[:-1].copy(), view.cols.copy()
        rows, cols = self._fitted.model.linear.sides
        return rows[:-1].copy(), cols[:-1].copy()

    def _view(self, by: str) -> Preference | None:
        if by not in ("auto", "value"):
            raise InputError(f'by is {by!r}. Give "value" to go by predicted values, or leave it out.')
        return self._taste.view if by == "auto" else None

    def _barred(self, among: Any, exclude: Any) -> Array:
        """The columns that no list may hold. Those of labels have no rank, and one that the fit never saw no score."""
        if among is None and exclude is None:
            return self._coded
        is_barred = np.full(self._fitted.shape[COLS] + 1, among is not None)
        if among is not None:
            is_barred[self._known("among", among)] = False
        if exclude is not None:
            is_barred[self._fitted.locate(COLS, exclude)] = True
        return np.append(np.flatnonzero(is_barred[:-1]), self._coded)

    def _known(self, option: str, cols: Any) -> Array:
        found, labels = self._fitted.locate(COLS, cols), self._fitted.labels[COLS]
        if labels is not None and found.size and found.max() == UNSEEN:
            raise InputError(
                f"None of the labels in {option} is a column. The data has columns such as "
                f"{', '.join(map(shown, labels.values[:3]))}. New ones enter through fold_in or start."
            )
        return found

    def _named(self, found: Top, shape: tuple[int, ...], is_unknown: Array) -> Top:
        labels, shape = self._fitted.labels[COLS], (*shape, found.cols.shape[1])
        cols = named(found.cols, labels)
        if labels is not None and found.cols.min(initial=0) == UNSEEN:
            cols = np.where(found.cols == UNSEEN, np.array(None), cols)
        top = Top(cols.reshape(shape), found.scores.reshape(shape))
        top.unknown = int(np.count_nonzero(is_unknown))
        return top

    @cached_property
    def _coded(self) -> Array:
        return np.array(list(self._fitted.coded), np.intp)

    @cached_property
    def _is_empty(self) -> Array:
        counts = self._seen.counts() if isinstance(self._seen, Shard) else self._seen.counts[ROWS]
        return np.append(counts == 0, True)

    @cached_property
    def _tastes(self) -> tuple[Array, Array]:
        assert self._taste.view is not None
        return _directions(self._taste.view.cols[:, 1:])

    @cached_property
    def _traits(self) -> tuple[Array, Array]:
        factors = self._fitted.model.base.linear.col_factors
        return _directions(factors[:-1] * (factors[:-1] != factors[-1]).any(1, keepdims=True))  # the prior is no trait


def _directions(vectors: Array) -> tuple[Array, Array]:
    """Unit vectors, and which of them have no direction. One more, with none, stands for an unseen label."""
    vectors = np.pad(vectors.astype(float), ((0, 1), (0, 0)))
    lengths = np.linalg.norm(vectors, axis=1)
    return vectors / np.where(lengths > 0, lengths, 1)[:, None], lengths == 0
