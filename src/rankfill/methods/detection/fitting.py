"""Learn the limits and the factors in turn: the limits give each gap a bound, and the factors say what it hides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np

from rankfill.data.entries import BELOW, COLS, ROWS, Array, Entries
from rankfill.data.limits import has_levels
from rankfill.data.records import record
from rankfill.data.statistics import ColumnStatistics
from rankfill.errors import InputError
from rankfill.execution.editing import with_entries
from rankfill.execution.matrix import Matrix
from rankfill.execution.statistics import read_schema
from rankfill.methods.base import Context, Gaps, NoCheckpoint
from rankfill.methods.detection.dropout import Dropout
from rankfill.methods.detection.model import Noisy, Undetected, as_bounds, soft_bounds, unaware, with_measured
from rankfill.methods.pipeline import Fit, Pipeline
from rankfill.methods.transforms.preparation import Preparation, QuickFit, prepare

_ROUNDS = 3  # of a short fit and new limits; a fourth moves the limits by a hundredth of their softness
_SKEWED = 1.1  # Box and Cox's ratio of deviations. Values that are logarithms already, cut off below, stay under it
_WIDER = 100.0  # times another's spread, from which a column has a unit of its own
_STEPS = 3  # of learning the limits in each round, which cost little beside the fit


def prepared(matrix: Matrix, scale: str, log: bool | str, context: Context, fit: QuickFit) -> Preparation:
    """Raw intensities are fitted as logarithms. No guessed limit but zero holds on the side of the gaps.

    Held-out cells cannot choose the logarithm here: it matters most beyond the limit, where none of them lies.
    """
    assert context.gaps is not None
    schema = read_schema(matrix, (), scale == "columns")
    if log == "auto" and schema.statistics.least.min() > 0 and _prefer_logarithms(schema.pooled):
        log = True
    if scale == "auto" and log is not True and _have_own_units(schema.statistics, matrix.shape[ROWS]):
        schema = read_schema(matrix, (), True)
    found = prepare(matrix, schema, log, False, context, fit)
    if (limits := found.limits) is None:
        return found
    if context.gaps.side == BELOW:
        return replace(found, limits=replace(limits, low=np.where(limits.low >= 0, 0.0, -np.inf)))
    return replace(found, limits=replace(limits, high=np.full_like(limits.high, np.inf)))


def _have_own_units(columns: ColumnStatistics, n_rows: int) -> bool:
    """Only where that is plain: a mostly undetected column can be placed by no scale but that of the others."""
    scales = columns.scale[(columns.count >= np.median(columns.count)) & (columns.scale > 0)]
    differ = has_levels(columns).any() or scales.max(initial=0) > _WIDER * scales.min(initial=np.inf)
    return bool(differ) and n_rows >= len(columns.count)


def _prefer_logarithms(values: Array) -> bool:
    """By Box and Cox's likelihood."""
    logs = np.log(values)
    with np.errstate(over="ignore", invalid="ignore"):
        return not np.std(np.exp(logs - logs.mean())) <= _SKEWED * logs.std()


def _sample_axes(measured: Entries) -> tuple[int, ...]:
    """Those whose lines may be samples. Lines that are both more and differ more in level are what is measured.

    The gaps alone cannot tell: proteins differ in how easily they are found, which looks like a limit for each.
    """
    lines = measured.rows, measured.cols
    counts = [np.bincount(each) for each in lines]
    levels = [np.bincount(each, measured.values)[each] / n[each] for each, n in zip(lines, counts, strict=True)]
    longer = int(np.count_nonzero(counts[COLS]) > np.count_nonzero(counts[ROWS]))
    return (1 - longer,) if levels[longer].var() > levels[1 - longer].var() else (1 - longer, longer)


@record
class WithGaps:
    """The factors of a matrix with a soft bound in each gap. A refit keeps the bounds."""

    name: ClassVar[str] = "with gaps"

    gaps: Gaps
    preparation: Preparation
    short_fit: Callable[[Matrix, Context], Noisy]
    full_fit: Callable[[Matrix, Context], tuple[Noisy, bool, int, bool]]  # then whether it converged, and its sweeps
    learned: tuple[Dropout, Entries] | None = None

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        preparation, units = self.preparation, self.preparation.units
        inner = preparation.of_matrix(matrix)
        dropout, bounds = self.learned or self._learn(inner, replace(context, checkpoint=NoCheckpoint()))
        factors, converged, sweeps, _ = self.full_fit(with_entries(inner, bounds), context)
        model = Undetected(factors, dropout, unaware(factors, bounds))
        found, samples = dropout.centre + dropout.offsets, np.arange(len(dropout.offsets))
        details = {
            "scale": "columns" if preparation.is_table else "shared",
            "log": preparation.log,
            "refiner": "none",
            "samples": ("rows", "columns")[dropout.axis],
            "detection_limits": tuple(
                (found if units is None else units.backward(found, samples * (dropout.axis == COLS))).tolist()
            ),
            "random_gaps": float(np.sum(1 - dropout.chances(model.gaps))) / max(len(bounds), 1),
        }
        limits = preparation.limits if context.bounds is None else context.bounds.over(preparation.limits)
        settled = replace(self, learned=(dropout, bounds))
        return Fit(Pipeline(model, units, limits, preparation.support), converged, sweeps, details, settled)

    def _learn(self, matrix: Matrix, context: Context) -> tuple[Dropout, Entries]:
        """The limits, along the axis that explains the gaps better, and the bound that they put on each gap."""
        measured, gaps, counts = matrix.entries().measured(), self.gaps, matrix.counts
        if not len(measured):
            raise InputError("Every observation is a bound, so none shows where the limits lie. Leave gaps out.")
        is_telling = (counts[ROWS][gaps.rows] > 0) & (counts[COLS][gaps.cols] > 0)  # an empty line may be anything
        axes = (COLS,) if self.preparation.is_table else _sample_axes(measured)  # no limit holds across units
        rivals = [Dropout.first(gaps.side, axis, measured) for axis in axes]
        # At first every gap is taken to lie at the limit. From a fit that ignores them, most would seem random.
        bounds = as_bounds((gaps.rows, gaps.cols), matrix.shape, gaps.side, rivals[0].centre, rivals[0].softness ** 2)
        for _ in range(_ROUNDS):
            hidden = unaware(self.short_fit(with_entries(matrix, bounds), context), bounds)
            cells = with_measured(hidden.take(is_telling), measured)
            for _ in range(_STEPS):
                rivals = [each.learned(cells) for each in rivals]
            dropout = max(rivals, key=lambda each: each.evidence(cells))
            bounds = soft_bounds(dropout, hidden, matrix.shape)
        return dropout, bounds
