"""The default method: units, then the robust Bayesian factorisation, then refiners, then limits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

from rankfill.data.checks import is_count
from rankfill.data.entries import COLS, ROWS, Array
from rankfill.data.records import record
from rankfill.data.support import Support
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.execution.statistics import read_schema
from rankfill.methods.base import Context, Gaps, Model, Start
from rankfill.methods.detection import fitting as detection
from rankfill.methods.factors.solver import FactorFit, fit_factors, quick_fit
from rankfill.methods.panel.fitting import refine_units, told_the_time
from rankfill.methods.pipeline import Fit, Pipeline
from rankfill.methods.rows.fitting import fit_rows
from rankfill.methods.sorting import InTimeOrder, are_unsorted
from rankfill.methods.time.model import refine_order
from rankfill.methods.time.view import TimeView
from rankfill.methods.transforms.exact import Exact
from rankfill.methods.transforms.preparation import Preparation, prepare

_SPARE_FACTORS = 2  # beyond the fit's rank, without which a refit may settle on worse ones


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
        if are_unsorted(context.times):
            return InTimeOrder(self).fit(matrix, context)
        if context.gaps is not None:
            return self._with_gaps(matrix, context, context.gaps)
        schema = context.schema
        if schema is None or self.scale != "auto":
            is_table = None if self.scale == "auto" else self.scale == "columns"
            schema = read_schema(matrix, schema.columns if schema else (), is_table)
        preparation = prepare(matrix, schema, self.log, self.scale == "auto", context, _quickly)
        return _Prepared(self, preparation).fit(matrix, context, context.start)

    def _with_gaps(self, matrix: Matrix, context: Context, gaps: Gaps) -> Fit:
        """Only the factors take soft bounds."""
        preparation = detection.prepared(matrix, self.scale, self.log, context, _quickly)
        is_table = preparation.is_table
        full = partial(fit_factors, column_noise=is_table, max_rank=self.max_rank, max_iter=self.max_iter)
        short = partial(quick_fit, column_noise=is_table)
        return detection.WithGaps(gaps, preparation, short, full).fit(matrix, context)


@record
class _Prepared:
    """The default method once its units are chosen."""

    name: ClassVar[str] = RobustBayes.name

    settings: RobustBayes
    preparation: Preparation
    ordered: TimeView | None = None  # of the whole matrix, whose weights a refit keeps

    def fit(self, matrix: Matrix, context: Context, start: Start | None = None) -> Fit:
        settings, preparation = self.settings, self.preparation
        inner, support = preparation.of_matrix(matrix), preparation.support
        numbers, context = _without_labels(inner, support), told_the_time(context)
        factors, converged, sweeps, is_resumed = self._factors(inner, context, start)
        with_rows, exact = partial(self._with_rows, inner, context, factors), None
        if context.panel is None:
            model = with_rows()
            views = ["table"] * (model is not factors)
        else:
            model = panel = refine_units(inner, factors, preparation.units, support, context, with_rows, self._by_rows)
            views = ["table"] * (panel.inner is not factors) + ["units"]
            if preparation.units is not None and len(panel.rule.constant):
                exact = Exact.of(panel.rule.constant, matrix.entries(), preparation.units)
        most = factors.linear.rank + _SPARE_FACTORS if settings.max_rank is None else settings.max_rank
        again = replace(settings, max_rank=most, refine="table" in views)
        refit = partial(replace(self, settings=again)._of_part, inner, context)
        context = replace(context, seeks_order=context.seeks_order and settings.refine and (matrix.lightest or 1) >= 1)
        if ordered := refine_order(numbers, model, context.times, preparation.units, context, refit, self.ordered):
            model, views = ordered, [*views, ordered.name]
        limits = preparation.limits_beside(factors, inner, context.seed)
        limits = limits if context.bounds is None else context.bounds.over(limits)
        details: dict[str, object] = {
            "scale": "columns" if preparation.is_table else "shared",
            "log": preparation.log,
            "refiner": " and ".join(views) or "none",
        }
        if ordered:
            details["ordered"] = ordered.axes
        if start is not None:
            details |= {"resumed": is_resumed, "basis_entries": start.entries if is_resumed else matrix.size}
        if context.panel is not None:
            details["constant"] = tuple(panel.rule.constant.tolist())
        settled = replace(self, settings=replace(settings, max_rank=most), ordered=ordered)
        return Fit(Pipeline(model, preparation.units, limits, support, exact), converged, sweeps, details, settled)

    def _of_part(self, matrix: Matrix, context: Context, cut: Callable[[Matrix], Matrix]) -> Model:
        part = cut(matrix)
        return self._by_rows(part, context.of_rows(slice(part.shape[ROWS])))

    def _by_rows(self, matrix: Matrix, context: Context) -> Model:
        """The model that predicts each row by itself."""
        return self._with_rows(matrix, context, self._factors(matrix, context).model)

    def _factors(self, matrix: Matrix, context: Context, start: Start | None = None) -> FactorFit:
        settings, support = self.settings, self.preparation.support
        return fit_factors(
            _without_labels(matrix, support),
            context,
            column_noise=self.preparation.is_table,
            max_rank=settings.max_rank,
            max_iter=settings.max_iter,
            start=start,
        )

    def _with_rows(self, matrix: Matrix, context: Context, factors: Model) -> Model:
        if not self.settings.refine or (matrix.lightest or 1) < 1:  # whole rows take each cell in full, however light
            return factors
        return fit_rows(matrix, factors, self.preparation.units, self.preparation.support, context) or factors


def _quickly(matrix: Matrix, context: Context, preparation: Preparation) -> Model:
    """Units are tried with the order of the rows, which may change what suits them."""
    model = quick_fit(matrix, context, preparation.is_table)
    return refine_order(matrix, model, context.times, preparation.units, context) or model


def _without_labels(matrix: Matrix, support: Support | None) -> Matrix:
    """The codes of a nominal column are no quantities. Where there is nothing else, they count as zeros."""
    if support is None or not support.labels.any():
        return matrix
    return matrix.derive(_numbers, support.labels == 0, bool(matrix.counts[COLS][support.labels == 0].any()))


def _numbers(shard: Shard, is_number: Array, has_any: bool) -> Shard:
    return shard.keep(is_number[shard.entries().cols]) if has_any else replace(shard, values=0 * shard.values)
