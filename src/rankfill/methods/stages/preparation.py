"""Choose the units that the solver works in: one scale or one a column, and values or their logarithms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.entries import COLS, Array, Entries
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context
from rankfill.methods.bayes import fit_factors
from rankfill.methods.pipeline import Pipeline
from rankfill.methods.stages.columns import TAIL, Columns
from rankfill.methods.stages.limits import Limits, column_limits, shared_limits
from rankfill.methods.stages.scale import is_table
from rankfill.methods.stages.survey import Survey
from rankfill.methods.stages.units import Units
from rankfill.methods.trials import trial_split

_BULK_SPAN, _FULL_SPAN = 8.0, 100.0  # values span decades if their middle 80%, and their extremes, have these ratios
_LONE_SPAN = 30.0  # the same middle ratio, for a column that would be logged among others that are not
_MANY = 1 / 3  # if this share of a table's columns span decades, all the positive ones are taken alike
_TRIAL_SWEEPS = 50  # of each fit in the trial of logarithms. Skewed values are slow to fit, and must get their chance


@dataclass(frozen=True, eq=False)
class Preparation:
    """The stages on either side of the solver."""

    table: bool
    units: Units | None
    limits: Limits | None

    @property
    def log(self) -> bool:
        return self.units is not None and bool(self.units.floor.any())

    def of_matrix(self, matrix: Matrix) -> Matrix:
        """What the solver is given: with no change of units, the matrix itself."""
        return matrix if self.units is None else self.units.of_matrix(matrix)


def prepare(matrix: Matrix, scale: str, log: bool | str, seed: int) -> Preparation:
    """Settle `scale` and `log` where they are "auto", and find the limits."""
    survey = Survey.of(matrix)
    table = _is_table(matrix, survey, scale)
    columns = survey.exact_columns(matrix) if table else survey.columns
    unlogged = Units.logarithms(np.zeros(matrix.shape[COLS] + 1))
    plain = Preparation(table, unlogged.standardised(columns) if table else None, _limits(table, columns, survey))
    if log == "auto":
        chosen = _spanning_columns(columns) if table else np.full(matrix.shape[COLS], _spans_decades(survey))
    else:
        chosen = np.full(matrix.shape[COLS], log)
    if not chosen.any():
        return plain
    logged = _with_logarithms(matrix, survey, columns, chosen, scale if table else "shared")
    return logged if log != "auto" or _is_better(matrix, logged, plain, seed) else plain


def _is_table(matrix: Matrix, survey: Survey, scale: str) -> bool:
    return is_table(matrix, survey) if scale == "auto" else scale == "columns"


def _limits(table: bool, columns: Columns, survey: Survey) -> Limits | None:
    return column_limits(columns) if table else shared_limits(columns, survey.ends, survey.dilution)


def _spans_decades(survey: Survey) -> bool:
    least, greatest = survey.columns.least.min(), survey.columns.greatest.max()
    if least <= 0:
        return False
    low, high = np.quantile(survey.pooled, [TAIL, 1 - TAIL])
    return bool(high / _BULK_SPAN >= low and greatest / _FULL_SPAN >= least)


def _spanning_columns(columns: Columns) -> Array:
    positive = columns.least > 0
    seen = positive & (columns.count > 0)
    if np.sum(seen & (columns.high / _BULK_SPAN >= columns.low)) >= _MANY * np.count_nonzero(columns.count):
        return positive
    return seen & (columns.high / _LONE_SPAN >= columns.low) & (columns.greatest / _FULL_SPAN >= columns.least)


def _with_logarithms(matrix: Matrix, survey: Survey, columns: Columns, chosen: Array, scale: str) -> Preparation:
    """Columns that differ a thousandfold may share a scale in their logarithms, so that is decided afresh."""
    if (columns.least[chosen] <= 0).any():
        col = np.flatnonzero(chosen & (columns.least <= 0))[0]
        raise InputError(
            f"Logarithms need positive values, but the column at position {col} (from 0) holds {columns.least[col]:g}. "
            'Mark such cells as empty or as bounds ("<0.1"), or leave the log setting at "auto".'
        )
    floor = np.append(np.where(chosen, columns.least, 0.0), np.inf)  # infinite in an empty column and at -1
    units = Units.logarithms(np.where(np.isinf(floor), columns.least[chosen].min(), floor))
    logged = units.of_matrix(matrix)
    of_logs = Survey.of(logged)
    table = not chosen.all() or _is_table(logged, of_logs, scale)
    if table:
        units, columns = units.standardised(of_logs.exact_columns(logged)), survey.exact_columns(matrix)
    return Preparation(table, units, _limits(table, columns, survey))


def _is_better(matrix: Matrix, logged: Preparation, plain: Preparation, seed: int) -> bool:
    """Whether a short fit of logarithms is clearly the closer one at held-out cells.

    Each cell votes from -1 to 1, by the ratio of its two misses. A mean error would be decided by the largest values.
    """
    rest, held = trial_split(matrix, seed)
    if not len(held) or not rest.size:
        return False
    first, second = (_misses(rest, held, each, seed) / 2 for each in (plain, logged))
    wins = np.divide(first - second, first + second, out=np.zeros(len(held)), where=first + second > 0)
    return bool(wins.sum() > np.linalg.norm(wins))


def _misses(rest: Matrix, held: Entries, preparation: Preparation, seed: int) -> Array:
    inner = preparation.of_matrix(rest)
    fit = fit_factors(inner, Context(seed), column_noise=preparation.table, max_iter=_TRIAL_SWEEPS)
    return np.abs(Pipeline(fit.model, preparation.units).predict(held.rows, held.cols) - held.values)
