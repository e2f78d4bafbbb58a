"""Choose the units that the solver works in: one scale or one a column, and values or their logarithms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rankfill.data.entries import COLS, Array
from rankfill.data.limits import Limits
from rankfill.data.records import record
from rankfill.data.schema import Schema
from rankfill.data.statistics import TAIL, ColumnStatistics
from rankfill.data.support import Support
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.execution.statistics import read_schema
from rankfill.methods.base import Context
from rankfill.methods.transforms.units import Units
from rankfill.methods.validation import Gain, Holdout, trial

_BULK_SPAN, _FULL_SPAN = 8.0, 100.0  # values span decades if their middle 80%, and their extremes, have these ratios
_LONE_SPAN = 30.0  # the same middle ratio, for a column that would be logged among others that are not
_MANY = 1 / 3  # if this share of a table's columns span decades, all the positive ones are taken alike


@record
class Preparation:
    """The stages on either side of the solver."""

    is_table: bool
    units: Units | None
    limits: Limits | None
    support: Support | None

    @property
    def log(self) -> bool:
        return self.units is not None and bool(self.units.floor.any())

    def of_matrix(self, matrix: Matrix) -> Matrix:
        """What the solver is given: with no change of units, the matrix itself."""
        return matrix if self.units is None else self.units.of_matrix(matrix)


Misses = Callable[[Preparation, Holdout], Array]  # the held-out residuals of a short fit in these units


def prepare(
    matrix: Matrix, schema: Schema, log: bool | str, may_share: bool, context: Context, misses: Misses
) -> Preparation:
    """Settle `log` where it is "auto". If `may_share`, a table's columns may share a scale in their logarithms."""
    columns, unlogged = schema.statistics, Units.logarithms(np.zeros(matrix.shape[COLS] + 1))
    plain = Preparation(
        schema.is_table, unlogged.standardised(columns) if schema.is_table else None, schema.limits, schema.support
    )
    if log == "auto" and schema.is_table:
        chosen = _spanning_columns(columns)
    else:
        chosen = np.full(matrix.shape[COLS], _spans_decades(schema) if log == "auto" else log)
    if not chosen.any():
        return plain
    logged = _with_logarithms(matrix, schema, chosen, may_share)
    return logged if log != "auto" or _is_better(logged, plain, trial(matrix, context), misses) else plain


def _spans_decades(schema: Schema) -> bool:
    least, greatest = schema.statistics.least.min(), schema.statistics.greatest.max()
    if least <= 0:
        return False
    low, high = np.quantile(schema.pooled, [TAIL, 1 - TAIL])
    return bool(high / _BULK_SPAN >= low and greatest / _FULL_SPAN >= least)


def _spanning_columns(columns: ColumnStatistics) -> Array:
    positive = columns.least > 0
    seen = positive & (columns.count > 0)
    if np.sum(seen & (columns.high / _BULK_SPAN >= columns.low)) >= _MANY * np.count_nonzero(columns.count):
        return positive
    return seen & (columns.high / _LONE_SPAN >= columns.low) & (columns.greatest / _FULL_SPAN >= columns.least)


def _with_logarithms(matrix: Matrix, schema: Schema, chosen: Array, may_share: bool) -> Preparation:
    """Columns that differ a thousandfold may share a scale in their logarithms, so that is decided afresh."""
    columns = schema.statistics
    if (columns.least[chosen] <= 0).any():
        col = np.flatnonzero(chosen & (columns.least <= 0))[0]
        raise InputError(
            f"Logarithms need positive values, but the column at position {col} (from 0) holds {columns.least[col]:g}. "
            'Mark such cells as empty or as bounds ("<0.1"), or leave the log setting at "auto".'
        )
    floor = np.append(np.where(chosen, columns.least, 0.0), np.inf)  # infinite in an empty column and at -1
    units = Units.logarithms(np.where(np.isinf(floor), columns.least[chosen].min(), floor))
    is_open = may_share and schema.is_table and chosen.all()
    of_logs = read_schema(units.of_matrix(matrix), (), None if is_open else schema.is_table)
    schema = replace(schema, is_table=of_logs.is_table)
    return Preparation(
        of_logs.is_table,
        units.standardised(of_logs.statistics) if of_logs.is_table else units,
        schema.limits,
        schema.support,
    )


def _is_better(logged: Preparation, plain: Preparation, holdout: Holdout, misses: Misses) -> bool:
    """A cell's loss is its share of the two misses there. A mean error would be decided by the largest values."""
    sizes = np.abs([misses(each, holdout) / 2 for each in (logged, plain)])
    return Gain.of(*np.divide(sizes, sizes.sum(0), out=np.full(sizes.shape, 0.5), where=sizes.any(0))).is_clear()
