"""The default method: units, then the robust Bayesian factorisation, then refiners, then limits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

from rankfill.checks import is_count
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context, Fit
from rankfill.methods.bayes import fit_factors
from rankfill.methods.pipeline import Pipeline
from rankfill.methods.stages.limits import Limits
from rankfill.methods.stages.ordered import refine_order
from rankfill.methods.stages.preparation import prepare
from rankfill.methods.stages.table_fit import refine_table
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
            if value is not None and not is_count(value, least):
                raise InputError(f"{setting} is {value!r}. Give a whole number of at least {least}, or leave it out.")
        if self.scale not in ("auto", "shared", "columns"):
            raise InputError(f'scale is {self.scale!r}. Give "shared", "columns" or "auto".')
        if self.log not in (True, False, "auto"):
            raise InputError(f'log is {self.log!r}. Give True, False or "auto".')
        if self.refine not in (True, False):
            raise InputError(f"refine is {self.refine!r}. Give True or False.")

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        """Fit a matrix with at least one entry."""
        preparation = prepare(matrix, self.scale, self.log, context.seed)
        inner = preparation.of_matrix(matrix)
        solve = partial(fit_factors, column_noise=preparation.table, max_rank=self.max_rank, max_iter=self.max_iter)
        fit = solve(inner, context)
        model, refiners = fit.model, []
        if self.refine and (refined := refine_table(inner, model, solve, context)):
            model, refiners = refined, ["table"]
        if context.times is not None and (ordered := refine_order(inner, model, context.times)):
            model, refiners = ordered, [*refiners, "ordered rows"]
        limits = preparation.limits if context.bounds is None else Limits.between(*context.bounds)
        details = {
            **fit.details,
            "scale": "columns" if preparation.table else "shared",
            "log": preparation.log,
            "refiner": " and ".join(refiners) or "none",
        }
        return Fit(Pipeline(model, preparation.units, limits), fit.converged, fit.n_iter, details)
