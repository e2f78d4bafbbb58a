"""Results that list cells, as columns to write. Where the data has no labels, positions count from 1."""

from __future__ import annotations

from typing import cast

import numpy as np

from rankfill.api import Completion
from rankfill.data.entries import COLS, ROWS, UNSEEN, Array
from rankfill.data.labels import Labels
from rankfill.data.observations import AXIS_NAMES, named
from rankfill.io.container import Container
from rankfill.io.dataset import Dataset
from rankfill.io.files.side import Wanted, typed_like

Columns = dict[str, Array]

_DIGITS = 4  # kept of an interval's width, or of an outlier's distance from its expected value


def predictions(fit: Completion, wanted: Wanted) -> tuple[Columns, int]:
    """One line for each line asked for, and the number of them with an unseen label."""
    cells = _asked(fit, wanted)
    rows, cols = fit.positions(*cells)
    names = wanted.names if wanted.names and len({*wanted.names, "prediction"}) == 3 else AXIS_NAMES
    columns = {name: labels.values[codes] for name, (codes, labels) in zip(names, wanted.ids, strict=True)}
    return columns | {"prediction": fit.predict(*cells)}, int(np.count_nonzero((rows == UNSEEN) | (cols == UNSEEN)))


def intervals(fit: Completion, wanted: Wanted | None, level: float) -> Columns:
    """The cells asked for, or else the gaps, each with its prediction and interval."""
    if wanted is None:
        rows, cols = _gaps(fit)
        columns, fit = _shown(fit, named(rows, fit.row_labels), named(cols, fit.col_labels)), fit.by_position()
    else:
        rows, cols = _asked(fit, wanted)
        columns = _shown(fit, rows, cols)
    predicted, (low, high) = fit.predict(rows, cols), fit.interval(rows, cols, level)
    ends = {"prediction": predicted, "low": low, "high": high}
    return columns | {name: _rounded(values, high - low) for name, values in ends.items()}


def outliers(fit: Completion, threshold: float) -> Columns:
    """The observed cells that look wrong, worst first."""
    found = fit.outliers(threshold)
    expected = _rounded(found.expected, np.minimum(np.abs(found.values - found.expected), np.abs(found.expected)))
    numbers = {"value": found.values, "expected": expected, "probability": found.probability.round(_DIGITS)}
    return _shown(fit, found.rows, found.cols) | numbers


def best(fit: Completion, count: int, chosen: list[str] | None) -> Columns:
    """The best unobserved columns of the chosen rows, or of all."""
    asked = _typed(fit, ROWS, np.array(chosen, object)) if chosen else None
    cols, scores = fit.top(asked, count)
    rows = named(np.arange(fit.shape[ROWS]), fit.row_labels) if asked is None else asked
    lines, places = np.nonzero(np.isfinite(scores))
    columns = _shown(fit, rows[lines], cols[lines, places])
    return columns | {"rank": places + 1, "score": scores[lines, places]}


def _gaps(fit: Completion) -> tuple[Array, Array]:
    """The positions in the model of the cells that `filled` fills, apart from those in columns that it never saw."""
    dataset = cast(Dataset, fit.dataset)
    rows, cols = cast(Container, dataset.container).gaps()
    cols = cols if dataset.fitted_cols is None else dataset.fitted_cols[cols]
    return rows[cols != UNSEEN], cols[cols != UNSEEN]


def _labels(fit: Completion, axis: int) -> Labels | None:
    return (fit.row_labels, fit.col_labels)[axis]


def _typed(fit: Completion, axis: int, asked: Array) -> Array:
    return typed_like(asked, _labels(fit, axis), fit.shape[axis], AXIS_NAMES[axis])


def _asked(fit: Completion, wanted: Wanted) -> tuple[Array, Array]:
    rows, cols = (_typed(fit, axis, labels.values)[codes] for axis, (codes, labels) in enumerate(wanted.ids))
    return rows, cols


def _shown(fit: Completion, rows: Array, cols: Array) -> Columns:
    sides = {ROWS: rows, COLS: cols}
    return {AXIS_NAMES[axis]: side + 1 if _labels(fit, axis) is None else side for axis, side in sides.items()}


def _rounded(values: Array, sizes: Array) -> Array:
    """Each value without the digits that are small beside its size."""
    with np.errstate(all="ignore"):
        scales = 10.0 ** np.maximum(0, _DIGITS - 1 - np.floor(np.log10(sizes)))
        rounded = np.rint(values * scales) / scales
    return np.where(np.isfinite(rounded), rounded, values)
