"""Choose the units that the solver works in: one scale or one a column, and how far values are bent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rankfill.data.entries import COLS, Array
from rankfill.data.limits import Limits
from rankfill.data.records import record
from rankfill.data.schema import Schema
from rankfill.data.statistics import MOST_LEVELS, SHARES
from rankfill.data.support import Support
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.execution.statistics import column_statistics, read_schema
from rankfill.methods.base import Context, Model
from rankfill.methods.transforms.bends import Strengths
from rankfill.methods.transforms.units import Units
from rankfill.methods.transforms.warp import Warp
from rankfill.methods.validation import Holdout, sample_rows, trial

_TRIAL_ROWS = 400  # of a table: its bends are tried together, so few rows give many cells
_PROMISE = 10  # held-out cells that count as much as the gain that the values by themselves promise
_WORTH = 0.1  # nats a held-out cell, from which the bends are made in full
_SQUARES = 2.0  # nats that a bend forfeits for adding as much again to the squared error
_FREEDOM, _MOST_NATS = 4, 3.0  # of the Student distribution that scores a miss; what one cell may gain or lose by it
_ROOM = 1.5  # a curve goes on to at least this many times a column's greatest value
_PROBES, _SELDOM = 20_000, 0.01  # cells in which a fit is set against the limits; the share that may pass them
_PLAINLY = 20.0  # standard deviations: a fit that puts cells so far past a guessed limit knows better


@record
class Preparation:
    """The stages on either side of the solver."""

    is_table: bool
    units: Units | None
    limits: Limits | None
    support: Support | None

    @property
    def log(self) -> bool:
        return self.units is not None and (self.units.bend is not None or bool(self.units.floor.any()))

    def of_matrix(self, matrix: Matrix) -> Matrix:
        """What the solver is given: with no change of units, the matrix itself."""
        return matrix if self.units is None else self.units.of_matrix(matrix)

    def limits_beside(self, model: Model, inner: Matrix, seed: int) -> Limits | None:
        """The guessed limits, less those that the model plainly passes in the gaps, though not in observed cells."""
        if self.limits is None:
            return None
        rng, size = np.random.default_rng(seed), len(self.limits.low)
        anywhere = [rng.integers(length, size=_PROBES, dtype=np.int32) for length in inner.shape]
        if not (passed := self._passed(model, *anywhere)).any():
            return self.limits
        seen = inner.sample(_PROBES, seed)
        is_open = passed > _SELDOM + 2 * self._passed(model, seen.rows, seen.cols)
        low, high = np.where(is_open[:, :size], [[-np.inf], [np.inf]], [self.limits.low, self.limits.high])
        return Limits(low, high)

    def _passed(self, model: Model, rows: Array, cols: Array) -> Array:
        """For each lower and each upper limit, the share of these cells that lie plainly beyond it."""
        assert self.limits is not None
        size, predicted = len(self.limits.low), model.predict(rows, cols)
        at, shares = cols * (size > 1), []
        for side, ends in ((-1, self.limits.low[at]), (1, self.limits.high[at])):
            beyond = np.flatnonzero(np.isfinite(ends))
            inner = ends[beyond] if self.units is None else self.units.forward(ends[beyond], cols[beyond])
            excess = side * (predicted[beyond] - inner) / _PLAINLY
            beyond = beyond[excess > 0]
            if len(beyond):
                beyond = beyond[excess[excess > 0] > np.sqrt(model.variance(rows[beyond], cols[beyond]))]
            shares.append(np.bincount(at[beyond], minlength=size) / np.bincount(at, minlength=size).clip(1))
        return np.array(shares)


QuickFit = Callable[[Matrix, Context, bool], Model]  # a short fit, with noise by column or without


def prepare(
    matrix: Matrix, schema: Schema, log: bool | str, may_share: bool, context: Context, fit: QuickFit
) -> Preparation:
    """Settle `log` where it is "auto". If `may_share`, a table's columns may share a scale in their logarithms."""
    straight = Units.logarithms(np.zeros(matrix.shape[COLS] + 1))
    units = straight.standardised(schema.statistics) if schema.is_table else None
    plain = Preparation(schema.is_table, units, schema.limits, schema.support)
    if log == "auto" and schema.dilution and not schema.is_table:
        log = True  # the levels are equally spaced there
    if log != "auto":
        return _with_logarithms(matrix, schema, may_share) if log else plain
    strengths = _proposed(matrix, schema, context)
    if not strengths.is_bent.any():
        return plain
    holdout = trial(matrix, context, _TRIAL_ROWS if schema.is_table else None)
    bent = _bent(holdout.train, schema, plain, strengths, _ROOM**2)
    challenger, holder = (_Scores.of(each, schema, holdout, fit) for each in (bent, plain))
    gains = challenger.gains_over(holder, holdout.held.cols * schema.is_table)
    weight = _weight(gains, strengths.gain[strengths.is_bent].mean())
    # The more of the bent values a fit explains, the further beyond them its curve is trusted.
    room = max(_ROOM, challenger.explained ** (len(gains) / (len(gains) + _PROMISE)))
    return _bent(matrix, schema, plain, strengths.weakened(weight), room) if weight else plain


def _weight(gains: Array, promised: float) -> float:
    """0 for a plain loss and 1 for a plain gain. The less sure the trial, the gentler the slope between them."""
    gains = np.r_[gains, np.full(_PROMISE, promised)]
    error = gains.std() / np.sqrt(len(gains))
    return float(np.interp(gains.mean(), (-2 * error, _WORTH + 2 * error), (0, 1)))


def _proposed(matrix: Matrix, schema: Schema, context: Context) -> Strengths:
    """The bends that the values call for by themselves: one for each column of a table, or else one for all."""
    columns = schema.statistics
    if schema.support is None:
        quantiles = schema.pooled[None, (SHARES * len(schema.pooled)).astype(int)]
        found = Strengths.fit(quantiles, columns.least.min()[None], columns.greatest.max()[None])
        return found.weakened(schema.ends is None or len(np.unique(schema.pooled)) > MOST_LEVELS)
    found = Strengths.fit(columns.quantiles, columns.least, columns.greatest)
    found = found.weakened(np.diff(schema.support.pointers) == 0)
    if not found.is_bent.any():
        return found
    entries = sample_rows(matrix, _TRIAL_ROWS, np.random.default_rng(context.seed))[1]
    table = np.full(entries.shape, np.nan)
    table[entries.rows, entries.cols] = entries.values
    warp = Warp(columns.centre, np.where(columns.scale > 0, columns.scale, 1.0), np.ones(len(columns.scale)))
    adds_up = warp.straight_where_exact(table).bend == 0
    return found.weakened(~adds_up | (adds_up.sum() <= 2))  # two columns in proportion are bent alike, and stay so


def _bent(matrix: Matrix, schema: Schema, plain: Preparation, strengths: Strengths, room: float) -> Preparation:
    """A short column has not shown its greatest values, so its curve may go on as far as any that shares its bend."""
    columns = schema.statistics
    with np.errstate(over="ignore", invalid="ignore"):
        own = np.fmax(columns.greatest, strengths.bulk) * (1 + _PROMISE / matrix.counts[COLS].clip(1))
        tops = np.minimum(room * np.minimum(own, strengths.greatest), np.finfo(float).max / 4)
    units = Units.logarithms(np.zeros(matrix.shape[COLS] + 1), strengths.bend(tops))
    if plain.is_table:
        units = units.standardised(column_statistics(units.of_matrix(matrix)))
    return replace(plain, units=units)


@record
class _Scores:
    """How a short fit in some units does on each held-out cell."""

    log_likelihoods: Array  # in the user's unit, and but for a constant
    misses: Array  # in the user's unit
    explained: float  # the values' variance over that of their residuals, in the solver's units

    @classmethod
    def of(cls, preparation: Preparation, schema: Schema, holdout: Holdout, fit: QuickFit) -> _Scores:
        """A value stands for the step around it, so that no fit gains without end on values that tie."""
        held, units = holdout.held, preparation.units or Units.logarithms(np.zeros(holdout.train.shape[COLS] + 1))
        model = fit(preparation.of_matrix(holdout.train), holdout.context, preparation.is_table)
        steps = schema.statistics.step[held.cols] if schema.is_table else schema.statistics.step.min()
        values, predicted = units.forward(held.values, held.cols), model.predict(held.rows, held.cols)
        with np.errstate(all="ignore"):  # in a constant column, which has no say
            slopes = units.slope(values, held.cols)
            variances = model.variance(held.rows, held.cols) + (steps / slopes) ** 2 / 12
            variances = np.multiply.outer(2.0 ** np.arange(-4, 5), variances)  # a short fit misjudges its own error
            tails = (_FREEDOM + 1) * np.log1p((values - predicted) ** 2 / variances / _FREEDOM)
            fits = -(tails + np.log(variances)) / 2 - np.log(slopes)
            fits[:, ~np.isfinite(fits).all(0)] = 0
            misses = units.backward(predicted, held.cols).clip(held.values.min(initial=0)) / 2 - held.values / 2
            explained = np.abs(values - values.sum() / len(values)).sum() / np.abs(values - predicted).sum()
        return cls(fits[fits.sum(1).argmax()], np.nan_to_num(misses), float(np.nan_to_num(explained**2)))

    def gains_over(self, other: _Scores, groups: Array) -> Array:
        """In nats. Likelihood alone would trade wild fills in a long tail for a closer fit of the smallest values."""
        sizes, largest = np.abs([self.misses, other.misses]), np.full(groups.max(initial=0) + 1, np.finfo(float).tiny)
        np.maximum.at(largest, groups, sizes.max(0))
        ours, theirs = (sizes / largest[groups]) ** 2
        usual = np.bincount(groups, ours + theirs)[groups] / np.bincount(groups)[groups] / 2
        dearer = np.divide(ours - theirs, usual, out=np.zeros(len(usual)), where=usual > 0)
        return np.clip(self.log_likelihoods - other.log_likelihoods, -_MOST_NATS, _MOST_NATS) - _SQUARES * dearer


def _with_logarithms(matrix: Matrix, schema: Schema, may_share: bool) -> Preparation:
    """Columns that differ a thousandfold may share a scale in their logarithms, so that is decided afresh."""
    least = schema.statistics.least
    if (least <= 0).any():
        col = np.flatnonzero(least <= 0)[0]
        raise InputError(
            f"Logarithms need positive values, but the column at position {col} (from 0) holds {least[col]:g}. "
            'Mark such cells as empty or as bounds ("<0.1"), or leave the log setting at "auto".'
        )
    units = Units.logarithms(np.append(np.where(np.isinf(least), least.min(), least), least.min()))
    of_logs = read_schema(units.of_matrix(matrix), (), None if may_share and schema.is_table else schema.is_table)
    schema = replace(schema, is_table=of_logs.is_table)
    units = units.standardised(of_logs.statistics) if schema.is_table else units
    return Preparation(schema.is_table, units, schema.limits, schema.support)
