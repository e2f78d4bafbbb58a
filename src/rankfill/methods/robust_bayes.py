"""The default method: units, then the robust Bayesian factorisation, then refiners, then limits."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar, Literal

import numpy as np

from rankfill.entries import COLS
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context, Fit
from rankfill.methods.pipeline import Pipeline
from rankfill.methods.stages.columns import Columns
from rankfill.methods.stages.limits import Limits, column_limits, rating_scale, shared_limits
from rankfill.methods.stages.scale import is_table
from rankfill.methods.stages.units import Units
from rankfill.records import record


@record
@dataclass(frozen=True)
class RobustBayes:
    """Robust Bayesian factorisation, which learns its rank, its penalties and the shape of the noise.

    Attributes:
        max_rank: The most factors to use. By default, as many as the data supports.
        max_iter: The most sweeps in all.
        scale: "shared" if all cells are on one scale, "columns" if each column has its own unit, or "auto".
        log: Whether to fit logarithms. "auto" does so where positive values span decades and held-out cells favour it.
        refine: Whether a well-filled matrix may be refined beyond its factors, where held-out cells favour that.
    """

    name: ClassVar[str] = "robust-bayes"

    max_rank: int | None = None
    max_iter: int | None = None
    scale: Literal["auto", "shared", "columns"] = "auto"
    log: bool | Literal["auto"] = "auto"
    refine: bool = True

    def __post_init__(self) -> None:
        for setting, least in (("max_rank", 0), ("max_iter", 1)):
            value = getattr(self, setting)
            if value is not None and (isinstance(value, bool) or not isinstance(value, Integral) or value < least):
                raise InputError(f"{setting} is {value!r}. Give a whole number of at least {least}, or leave it out.")
        if self.scale not in ("auto", "shared", "columns"):
            raise InputError(f'scale is {self.scale!r}. Give "shared", "columns" or "auto".')
        if self.log not in (True, False, "auto"):
            raise InputError(f'log is {self.log!r}. Give True, False or "auto".')
        if self.refine not in (True, False):
            raise InputError(f"refine is {self.refine!r}. Give True or False.")

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        """Fit a matrix with at least one entry."""
        from rankfill.methods.bayes import fit_factors

        columns, sample = Columns.of(matrix), np.sort(matrix.sample(50_000).values).astype(float)
        table = self.scale == "columns" or (
            self.scale == "auto" and is_table(matrix, columns, rating_scale(sample, sample[0], sample[-1]))
        )
        limits = column_limits(matrix, columns) if table else shared_limits(matrix, sample)
        if context.bounds is not None:
            limits = Limits.between(*context.bounds)
        units = Units.logarithms(np.zeros(matrix.shape[COLS] + 1)).standardised(columns) if table else None
        inner = matrix if units is None else units.of_matrix(matrix)
        fit = fit_factors(inner, context, column_noise=table, max_rank=self.max_rank, max_iter=self.max_iter)
        details = {**fit.details, "scale": "columns" if table else "shared", "log": False, "refiner": "none"}
        return Fit(Pipeline(fit.model, units, limits), fit.converged, fit.n_iter, details)
