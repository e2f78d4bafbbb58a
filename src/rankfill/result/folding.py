"""New rows against the columns of a fit, and new columns against its rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rankfill.data.declarations import Declarations
from rankfill.data.entries import COLS, ROWS, UNSEEN, Array, Entries
from rankfill.data.labels import Labels, shown
from rankfill.data.observations import AXIS_NAMES, Observations
from rankfill.data.panel import with_keys
from rankfill.data.records import fields_of
from rankfill.data.wording import counted
from rankfill.errors import InputError
from rankfill.execution.local import LocalMatrix
from rankfill.execution.shard import Shard
from rankfill.execution.statistics import column_statistics
from rankfill.execution.threads import serial_blas
from rankfill.io.container import Container, is_frame
from rankfill.io.dataset import Dataset, wrap
from rankfill.io.triplets import Triplets
from rankfill.methods.pipeline import Pipeline
from rankfill.methods.transforms.units import Bend, Units
from rankfill.result.fitted import Fitted
from rankfill.result.undetected import for_columns, with_gaps


class _SortedOnDemand(LocalMatrix):
    """Most rows are folded in only to be predicted, which needs no shards."""

    def __init__(self, entries: Entries, threads: int) -> None:
        self._entries, self.shape, self.threads = entries, entries.shape, threads

    @cached_property
    def shards(self) -> Sequence[list[Shard]]:  # type: ignore[override]
        return LocalMatrix.of(self._entries, self.threads).shards

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        rows, cols = (np.bincount(self._entries.along(axis)[0], minlength=self.shape[axis]) for axis in (ROWS, COLS))
        return rows, cols

    def entries(self) -> Entries:
        return self._entries


def fold_in(
    fitted: Fitted, new_rows: Any, row_features: Any, threads: int, apart: bool = False
) -> tuple[Fitted, Dataset]:
    """The fit of the new rows, and their data in the fitted columns' order. Those of one unit may be kept `apart`."""
    container = wrap(_as_rows(new_rows, fitted), fitted.declarations)
    if isinstance(container, Triplets):
        container = Triplets(_over_all(container.observations, fitted, COLS))
    observations = container.observations
    if observations.shape[ROWS] == 0:
        raise InputError("There is no row to fold in. Give at least one.")
    columns = _matched(observations, fitted, COLS)
    entries = _in_fitted_order(observations.entries, columns, fitted)
    features = _features(fitted, container, row_features)
    if fitted.keys is not None:
        features = with_keys(features, container.panel, fitted.keys, entries.shape[ROWS], apart)
    with serial_blas():
        model = fitted.model.fold_in(with_gaps(entries, container, columns, fitted), features)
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


def fold_in_columns(fitted: Fitted, new_cols: Any, threads: int) -> tuple[Fitted, Dataset, Array]:
    """The fit of the new columns, their data, and where each of its rows lies in the old fit, or -1."""
    container = wrap(_as_columns(new_cols), Declarations(models_labels=False))
    if isinstance(container, Triplets):
        container = Triplets(_transposed(_over_all(_transposed(container.observations), fitted, ROWS)))
    observations = container.observations
    if observations.shape[COLS] == 0:
        raise InputError("There is no column of numbers to fold in. Give at least one.")
    rows = _matched(observations, fitted, ROWS)
    if (own := observations.row_labels) and (known := fitted.labels[ROWS]):  # the rows not given are still answered for
        others = np.setdiff1d(np.arange(len(known), dtype=np.int32), rows)
        rows, shape = np.append(rows, others), (len(rows) + len(others), observations.shape[COLS])
        entries = replace(observations.entries, shape=shape)
        observations = Observations.of(entries, own.extended(known[others]), observations.col_labels)
    matrix = _SortedOnDemand(observations.entries, threads)
    old, is_table, alike = fitted.model, _is_table(fitted), np.full(observations.shape[COLS] + 1, UNSEEN)
    units = old.units and _units_at(old.units, alike)
    if is_table:
        units = Units.logarithms(np.zeros(len(alike))).standardised(column_statistics(matrix))
    limits = None if old.limits is None or len(old.limits.low) > 1 else old.limits
    entries = with_gaps(observations.entries, container, np.arange(len(alike) - 1, dtype=np.int32), fitted)
    with serial_blas():
        entries = entries if units is None else units.of_entries(entries)
        model = Pipeline(for_columns(old).fold_in_columns(entries, rows, is_table), units, limits)
    fit = replace(fitted.fit, model=model, settled=None)
    folded = Fitted(
        fit,
        fitted.method,
        fitted.settings,
        observations.labels,
        fitted.row_features,
        container.passed_through,
        container.notes,
    )
    return folded, Dataset(matrix, *observations.labels, container, np.arange(len(alike) - 1, dtype=np.int32)), rows


def _units_at(units: Units, cols: Array) -> Units:
    bend = units.bend and Bend(*(values[cols] for values in fields_of(units.bend).values()))
    return Units(units.centre[cols], units.scale[cols], units.floor[cols], bend)


def _is_table(fitted: Fitted) -> bool:
    return fitted.fit.details.get("scale") == "columns"


def _transposed(observations: Observations) -> Observations:
    return Observations.of(observations.entries.transposed(), observations.col_labels, observations.row_labels)


def _as_columns(data: Any) -> Any:
    """One column may come flat, as a Series, or as a mapping from rows to values."""
    if isinstance(data, Mapping) and not hasattr(data, "ndim"):
        given = {row: value for row, value in data.items() if value is not None and value == value}
        return Observations.from_labels(list(given), [0] * len(given), list(given.values()))
    if hasattr(type(data), "to_frame") and not is_frame(data) and not isinstance(data, Observations):
        return data.to_frame()
    if getattr(data, "ndim", None) == 1:
        return data.reshape(-1, 1)
    return [[each] for each in data] if isinstance(data, list | tuple) and data and np.ndim(data[0]) == 0 else data


def _as_rows(data: Any, fitted: Fitted) -> Any:
    """One row may come flat, as a pandas Series, or as a mapping from columns to values."""
    if isinstance(data, Mapping) and not hasattr(data, "ndim"):  # one of SciPy's sparse formats is a dict too
        given = {col: value for col, value in data.items() if value is not None and value == value}
        if (fitted.coded or fitted.keys) and (known := fitted.labels[COLS]) is not None:  # triplets hold only numbers
            import pandas as pd

            if fitted.keys is None:
                _require_overlap(known.positions(list(given)), Labels(list(given)), fitted, COLS)
            return pd.DataFrame([dict.fromkeys(known) | given])
        if not given:
            return Observations([], [], [], (1, fitted.shape[COLS]))
        return Observations.from_labels([0] * len(given), list(given), list(given.values()))
    if hasattr(type(data), "to_frame") and hasattr(type(data), "index") and not is_frame(data):
        return data.to_frame().T
    if getattr(data, "ndim", None) == 1:
        return data.reshape(1, -1)
    return [data] if isinstance(data, list | tuple) and data and np.ndim(data[0]) == 0 else data


def _over_all(observations: Observations, fitted: Fitted, axis: int) -> Observations:
    """Triplets mention only some columns. Give them all the fit's lines of `axis`, followed by any that are new."""
    entries, own, known = observations.entries, observations.col_labels, fitted.labels[axis]
    if own is None:
        shape = entries.shape[ROWS], max(entries.shape[COLS], fitted.shape[axis])
        return Observations.of(replace(entries, shape=shape), observations.row_labels)
    places = fitted.locate(axis, own.values).copy()
    if _is_table(fitted):  # a user may have only new items, but a record with only new fields is a slip
        _require_overlap(places, own, fitted, axis)
    new = places == UNSEEN
    places[new] = fitted.shape[axis] + np.arange(np.count_nonzero(new))
    labels = None if known is None else known.extended(own.values[new])
    shape = entries.shape[ROWS], fitted.shape[axis] + int(np.count_nonzero(new))
    return Observations.of(replace(entries, cols=places[entries.cols], shape=shape), observations.row_labels, labels)


def _matched(observations: Observations, fitted: Fitted, axis: int) -> Array:
    """Where each line of the axis that stays lies in the fit, or -1. They match by label where both have labels."""
    own, known = observations.labels[axis], fitted.labels[axis]
    if own is not None and known is not None and not own.same_as(known):
        places = known.positions(own.values)
        _require_overlap(places, own, fitted, axis)
        return places
    if observations.shape[axis] != fitted.shape[axis]:
        new, line = AXIS_NAMES[1 - axis], AXIS_NAMES[axis]
        raise InputError(
            f"The new {new}s have {counted(observations.shape[axis], line)}, but the fit has {fitted.shape[axis]:,}. "
            f"Without labels on both, {line}s match by position: give every one, with NaN for a gap."
        )
    return np.arange(fitted.shape[axis], dtype=np.int32)


def _require_overlap(places: Array, own: Labels, fitted: Fitted, axis: int) -> None:
    known, new, line = fitted.labels[axis], AXIS_NAMES[1 - axis], AXIS_NAMES[axis]
    if known is not None and places.max(initial=UNSEEN) == UNSEEN:
        raise InputError(
            f"None of the new {new}s' {line}s is known: they have {', '.join(map(shown, own.values[:3])) or 'none'}, "
            f"and the fit has {line}s such as {', '.join(map(shown, known.values[:3]))}. Give them the fitted labels."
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
