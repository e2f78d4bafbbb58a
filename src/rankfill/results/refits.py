"""A fit made again without some of its cells, as like the first as can be."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

import numpy as np

from rankfill.entries import Array, Entries
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context, Fit, Method
from rankfill.methods.pipeline import Pipeline
from rankfill.methods.point_model import PointModel
from rankfill.methods.stages.units import Units

_SPARE_FACTORS = 2  # beyond the fit's rank, without which a refit may settle on worse ones
_COLLAPSED = 0.01  # a refit's standard deviation over the model's: with fewer cells it cannot be that much surer


def settled(method: Any, fit: Fit) -> Method:
    """The method with the choices that the fit made, so that a refit is like it, and spends no time on tuning."""
    rank, details = cast(Pipeline, fit.model).rank, fit.details
    chosen = {name: details[name] for name in ("penalty", "center", "scale") if name in details}
    chosen |= {"rank": rank or None, "max_rank": rank + _SPARE_FACTORS}
    unset = {name: value for name, value in chosen.items() if getattr(method, name, False) in (None, "auto")}
    if "log" in details:
        unset["log"] = False  # `refitted` takes the fit's own logarithms
    return cast(Method, replace(method, **unset))


def refitted(model: Pipeline, rest: Matrix, method: Method, context: Context) -> Pipeline:
    """A fit of `rest` with logarithms in the same columns: scores on one scale say nothing of the other."""
    if model.units is None or not model.units.floor.any():
        return cast(Pipeline, method.fit(rest, context).model)
    logarithms = Units.logarithms(model.units.floor)
    refit = cast(Pipeline, method.fit(logarithms.of_matrix(rest), context).model)
    return Pipeline(refit.core, replace(refit.units or logarithms, floor=logarithms.floor), model.limits)


def compared(refit: Pipeline, model: Pipeline, cells: Entries) -> tuple[float, Array]:
    """The factor that turns the refit's scores into the model's, and the cells at which that can be done.

    Error bars that are added to a point estimate afterwards differ in size between two fits that err alike. And a refit
    says nothing of a column that has lost all its values, or all that differ.
    """
    with np.errstate(all="ignore"):
        ratios = np.sqrt(refit.variance(cells.rows, cells.cols) / model.variance(cells.rows, cells.cols))
    proper = ratios[np.isfinite(ratios) & (ratios > 0)]
    factor = float(np.median(proper)) if isinstance(model.core, PointModel) and len(proper) else 1.0
    return factor, ~(ratios < _COLLAPSED * factor) & ~np.isin(cells.cols, refit.empty_columns)
