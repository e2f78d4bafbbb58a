"""A fit whose share of unseen values below it is the level asked for.

The minimiser of the check loss has that share of its own cells below it. Its errors on other cells widen their
residuals, so there it falls short of both tails, and misses the median of skewed noise. Adding the quantile of
held-out residuals mends that.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rankfill.data.entries import MEASURED, Array
from rankfill.methods.base import Context
from rankfill.methods.published.nuclear.path import PenalisedProblem, Solution
from rankfill.methods.published.tuning import Search, Tuner
from rankfill.methods.validation import SHARE, Gain, Purpose

_ENOUGH = 5_000  # held-out residuals, which give a level to within 0.007 or better
_MOST_SPLITS = 10  # of a tenth each; more would hold out the same cells again


def fit_quantile(
    own: PenalisedProblem, median: PenalisedProblem, center: bool | None, context: Context
) -> tuple[PenalisedProblem, Solution]:
    """The problem that was solved, and its solution with the shift that brings it to the quantile of `own`.

    A far quantile's loss learns from the few cells beyond it, which may show nothing of the matrix. So the median
    is fitted, unless the quantile's own fit is clearly better, as it can be where the noise differs between cells.
    """
    tuner, quantile = Tuner.of(own.matrix, median.loss, context), own.loss.quantile
    assert quantile is not None

    def losses(search: Search) -> Array:
        residuals = tuner.holdout.residuals(search.best.linear)
        return own.loss.of(residuals - _best_shift(residuals, np.full(len(residuals), MEASURED), quantile))

    problem, search = median, median.choose(tuner, None, center, context, "choosing the penalty")
    if own.loss != median.loss:
        rival = own.choose(replace(tuner, loss=own.loss), None, center, context, "choosing the quantile's penalty")
        if Gain.of(losses(rival), losses(search)).is_clear():
            problem, search = own, rival
    shift = _best_shift(*_unseen_residuals(problem, search, context), quantile)
    return problem, replace(problem.refit(tuner, search, context), shift=shift)


def _unseen_residuals(problem: PenalisedProblem, search: Search, context: Context) -> tuple[Array, Array]:
    """The chosen settings' residuals on fresh splits, and which are of bounds: without those, a tail would be lost."""
    matrix, center = problem.matrix, search.best.offsets.ridges is not None
    found: list[Array] = [np.zeros((2, 0))]
    splits = min(math.ceil(_ENOUGH / (SHARE * matrix.size)), _MOST_SPLITS)
    for split in range(splits):
        context.progress("setting the level", split, splits)
        train, held = matrix.split(SHARE, context.seed + Purpose.TUNING + split)
        if train.size:
            fit = problem.attempt(train, search.between_steps(), center, context.seed).linear
            marks = np.zeros(len(held)) if held.censoring is None else held.censoring
            found.append(np.array([held.values - fit.predict(held.rows, held.cols), marks]))
    residuals, censoring = np.hstack(found)
    return residuals, censoring


def _best_shift(residuals: Array, censoring: Array, quantile: float) -> float:
    """The constant with the least check loss, which is one-sided at a bound. Without bounds it is their quantile."""
    if not len(residuals):
        return 0.0
    order = np.argsort(residuals)
    up, down = quantile * (censoring[order] >= 0), (1 - quantile) * (censoring[order] <= 0)  # each cell's pull
    return float(residuals[order[min(int(np.searchsorted(np.cumsum(up + down), up.sum())), len(order) - 1)]])
