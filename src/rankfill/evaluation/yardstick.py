"""A common unit for the errors of every method, and of every column of a table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rankfill.entries import COLS, Array
from rankfill.execution.matrix import Matrix
from rankfill.methods.scaling import typical_size
from rankfill.methods.stages import scale
from rankfill.methods.stages.columns import MAD_TO_SD
from rankfill.methods.stages.survey import Survey
from rankfill.methods.stages.units import FAR


@dataclass(frozen=True, eq=False)
class Yardstick:
    """Each column's median and robust standard deviation. On a shared scale all columns have the same."""

    is_table: bool
    centres: Array
    spreads: Array  # above zero

    @classmethod
    def of(cls, matrix: Matrix, is_table: bool | None = None) -> Yardstick:
        """Measure a matrix. By default its observations decide whether it is a table."""
        survey = Survey.of(matrix)
        is_table = scale.is_table(matrix, survey) if is_table is None else is_table
        if is_table:
            centres, spreads = survey.columns.centre, survey.columns.scale
        else:
            middle = survey.pooled[len(survey.pooled) // 2]
            spread = MAD_TO_SD * typical_size(survey.pooled - middle)
            centres, spreads = np.full(matrix.shape[COLS], middle), np.full(matrix.shape[COLS], spread)
        constant = np.where(centres != 0, np.abs(centres), 1.0)
        return cls(is_table, centres, np.where(spreads > 0, spreads, constant))

    def standardise(self, values: Array, cols: Array) -> Array:
        """How many spreads each value lies from its column's centre."""
        own = cols if self.is_table else slice(1)
        with np.errstate(over="ignore"):
            return ((values - self.centres[own]) / self.spreads[own]).clip(-FAR, FAR)
