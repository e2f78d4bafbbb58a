"""New rows against the columns of a fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rankfill.data.entries import COLS, ROWS, UNSEEN, Array, Entries
from rankfill.data.labels import Labels, shown
from rankfill.data.observations import Observations
from rankfill.data.wording import counted
from rankfill.errors import InputError
from rankfill.execution.local import LocalMatrix
from rankfill.execution.shard import Shard
from rankfill.execution.threads import serial_blas
from rankfill.io.container import Container, is_frame
from rankfill.io.dataset import Dataset, wrap
from rankfill.io.triplets import Triplets
from rankfill.result.fitted import Fitted


class _SortedOnDemand(LocalMatrix):
    """Most rows are folded in only to be predicted, which needs no shards."""

    def __init__(self, entries: Entries, threads: int) -> None:
        self._entries, self.shape, self.threads = entries, entries.shape, threads

    @cached_property
    def shards(self) -> Sequence[list[Shard]]:  # type: ignore[override]
        return LocalMatrix.of(self._entries, self.threads).shards


def fold_in(fitted: Fitted, new_rows: Any, row_features: Any, threads: int) -> tuple[Fitted, Dataset]:
    """The fit of the new rows, and their data in the fitted columns' order."""
    container = wrap(_as_rows(new_rows, fitted), fitted.declarations)
    if isinstance(container, Triplets):
        container = Triplets(_over_all_columns(container.observations, fitted))
    observations = container.observations
    if observations.shape[ROWS] == 0:
        raise InputError("There is no row to fold in. Give at least one.")
    columns = _match_columns(observations, fitted)
    entries = _in_fitted_order(observations.entries, columns, fitted)
    features = _features(fitted, container, row_features)
    with serial_blas():
        model = fitted.model.fold_in(entries, features)
    unused = len(observations) - len(entries)
    notes = (f"Not used: {counted(unused, 'observation')} in columns that the fit never saw.",) if unused else ()
    folded = replace(
        fitted,
        fit=replace(fitted.fit, model=model, settled=None),
        labels=(observations.row_labels, fitted.labels[COLS]),
        passed_through=container.passed_through,
        notes=container.notes + notes,
    )
    return folded, Dataset(_SortedOnDemand(entries, threads), *folded.labels, container, columns)


def _as_rows(data: Any, fitted: Fitted) -> Any:
    """One row may come flat, as a pandas Series, or as a mapping from columns to values."""
    if isinstance(data, Mapping) and not hasattr(data, "ndim"):  # one of SciPy's sparse formats is a dict too
        given = {col: value for col, value in data.items() if value is not None and value == value}
        if fitted.coded and (known := fitted.labels[COLS]) is not None:  # triplets hold only numbers
            import pandas as pd

            _require_overlap(known.positions(list(given)), Labels(list(given)), fitted)
            return pd.DataFrame([dict.fromkeys(known) | given])
        return Observations.from_labels([0] * len(given), list(given), list(given.values()))
    if hasattr(type(data), "to_frame") and hasattr(type(data), "index") and not is_frame(data):
        return data.to_frame().T
    if getattr(data, "ndim", None) == 1:
        return data.reshape(1, -1)
    return [data] if isinstance(data, list | tuple) and data and np.ndim(data[0]) == 0 else data


def _over_all_columns(observations: Observations, fitted: Fitted) -> Observations:
    """Triplets mention only some columns. Give them all the fitted ones, followed by any that are new."""
    entries, own, known = observations.entries, observations.col_labels, fitted.labels[COLS]
    if own is None:
        shape = entries.shape[ROWS], max(entries.shape[COLS], fitted.shape[COLS])
        return Observations.of(replace(entries, shape=shape), observations.row_labels)
    places = fitted.locate(COLS, own.values).copy()
    _require_overlap(places, own, fitted)
    new = places == UNSEEN
    places[new] = fitted.shape[COLS] + np.arange(np.count_nonzero(new))
    labels = None if known is None else known.extended(own.values[new])
    shape = entries.shape[ROWS], fitted.shape[COLS] + int(np.count_nonzero(new))
    return Observations.of(replace(entries, cols=places[entries.cols], shape=shape), observations.row_labels, labels)


def _match_columns(observations: Observations, fitted: Fitted) -> Array:
    """Each new column's position in the fit, or -1. They match by label where both have labels."""
    own, known = observations.col_labels, fitted.labels[COLS]
    if own is not None and known is not None and not own.same_as(known):
        columns = known.positions(own.values)
        _require_overlap(columns, own, fitted)
        return columns
    if observations.shape[COLS] != fitted.shape[COLS]:
        raise InputError(
            f"The new rows have {counted(observations.shape[COLS], 'column')}, but the fit has {fitted.shape[COLS]:,}. "
            "Without labels on both, columns match by position: give every one, with NaN for a gap."
        )
    return np.arange(fitted.shape[COLS], dtype=np.int32)


def _require_overlap(columns: Array, own: Labels, fitted: Fitted) -> None:
    known = fitted.labels[COLS]
    if known is not None and columns.max(initial=UNSEEN) == UNSEEN:
        raise InputError(
            f"None of the new rows' columns is known: they have {', '.join(map(shown, own.values[:3])) or 'none'}, and "
            f"the fit has columns such as {', '.join(map(shown, known.values[:3]))}. Give them the fitted labels."
        )


def _in_fitted_order(entries: Entries, columns: Array, fitted: Fitted) -> Entries:
    moved = replace(entries, cols=columns[entries.cols], shape=(entries.shape[ROWS], fitted.shape[COLS]))
    return moved.take(moved.cols != UNSEEN) if columns.min(initial=0) == UNSEEN else moved


def _features(fitted: Fitted, container: Container, given: Any) -> Array | None:
    observations = container.observations
    if fitted.row_features is not None:
        return fitted.row_features.of_new_lines(given, observations.row_labels, observations.shape[ROWS])
    if given is not None:
        raise InputError("The fit was made without row_features, so it cannot use any. Pass them to complete too.")
    return None
