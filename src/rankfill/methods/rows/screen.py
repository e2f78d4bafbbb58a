"""One normal distribution for a table's rows, fitted by EM, and the gross errors that it exposes."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankfill.data.entries import Array, within_bounds
from rankfill.data.records import record
from rankfill.methods.rows.gaussian import Conditionals, condition, invert

ROW_TAILS = 8.0  # degrees of freedom of a row's own scale: a row that is unusual throughout is no error
_ROW_FREEDOM = 20.0  # the same when judging one cell; higher, so that two errors in a row do not excuse each other
_WARY_TAILS = 16.0  # degrees of freedom of an ordinary cell's residual, when choosing which cells to predict from
REAL_TAILS = 6.0  # the same when calling a cell wrong: real tables have heavy tails, and extremes are no errors
_GROSS_SCALE, _BANDS = 4.0, 32  # gross errors start as Cauchy; the rate in each of its equal bands is then learned
_FAR_OUT = 3.0  # a value this far out in its column is set aside until its row vouches for it
_RAREST = 1e-4  # the least share of gross errors that is assumed
_DENSEST = 0.02  # the greatest density of gross errors: else a value that most cells share would pass for one
_PRIOR_ROWS = 20  # the prior on the covariance weighs as much as this many rows, plus one a column
_RIDGE = 1e-6  # keeps the covariance of duplicated columns invertible
_BOUND_ROUNDS = 2  # of moving bounds. Many more would let a row of bounds drift without end
_ROUNDS = 8  # of screening a row; each sets aside at most one more cell


class Screened(NamedTuple):
    """A table without its gross errors, and each cell's distribution given the rest of its row."""

    table: Array
    means: Array
    variances: Array


@record
class Screen:
    """A normal distribution of warped rows, with a share of cells that are gross errors."""

    centre: Array
    covariance: Array
    error_rates: Array  # for each band of values, the share of gross errors that would give its density of them
    slack: Array  # variance added when a cell is judged: 1 in a tied column, whose rare values are no errors
    evidence: float  # the number of complete rows that the fit is worth

    @cached_property
    def _precisions(self) -> Array:
        return invert(self.covariance[None])

    def condition(self, table: Array, weights: Array | None = None) -> Conditionals:
        """Each cell given the rest of its row."""
        rows = np.arange(len(table))
        return condition(table, rows, self.centre[None], self._precisions, np.zeros_like(rows), weights)

    def outlier_probability(
        self,
        values: Array,
        means: Array,
        variances: Array,
        cols: Array | slice = slice(None),
        tails: float = _WARY_TAILS,
    ) -> Array:
        """The probability that each value is a gross error, given its distribution if it is not."""
        variances = variances + self.slack[cols]
        peak = math.exp(math.lgamma((tails + 1) / 2) - math.lgamma(tails / 2)) / math.sqrt(tails * math.pi)
        density = peak * (1 + (values - means) ** 2 / (tails * variances)) ** (-(tails + 1) / 2)
        gross = self._gross_density(values)
        return gross / (gross + density / np.sqrt(variances))

    def clean(self, table: Array, censoring: Array | None = None) -> Screened:
        """Move each bound to where its row puts it, if that obeys the bound, and set aside the gross errors."""
        found = self._without_errors(table)
        for _ in range(0 if censoring is None else _BOUND_ROUNDS):
            found = self._without_errors(within_bounds(table, censoring, found.means))
        return found

    def _without_errors(self, table: Array) -> Screened:
        """Extremes that were set aside together cannot vouch for each other, so such rows also start from trust."""
        found = self._settle(table, _without_far(table))
        rows = np.flatnonzero((np.isnan(found.table) & ~np.isnan(table)).sum(1) > 1)
        if len(rows):
            stated = table[rows]
            trusting = self._settle(stated, stated.copy())
            better = self._log_density(stated, trusting.table) > self._log_density(stated, found.table[rows])
            for whole, part in zip(found, trusting, strict=True):
                whole[rows[better]] = part[better]
        return found

    def _log_density(self, table: Array, kept: Array) -> Array:
        """Of each row, up to a constant, if the values that are not kept are gross errors."""
        given, counts = self.condition(kept), (~np.isnan(kept)).sum(1)
        errors = np.nansum(np.log(self._gross_density(table)), axis=1, where=np.isnan(kept))
        volume = np.array([math.lgamma((ROW_TAILS + count) / 2) for count in counts])
        return errors + volume - counts * math.log(ROW_TAILS * math.pi) / 2 + log_t_kernel(given, counts)

    def _gross_density(self, values: Array) -> Array:
        cauchy = 1 / (np.pi * _GROSS_SCALE * (1 + (values / _GROSS_SCALE) ** 2))
        return np.minimum(self.error_rates[_band(values)] * cauchy, _DENSEST)

    def _settle(self, table: Array, start: Array) -> Screened:
        """Revise each row, a round at a time, until it stays as it is."""
        found = Screened(start, np.empty_like(table), np.empty_like(table))
        unsettled = np.arange(len(table))
        for remaining in reversed(range(_ROUNDS)):
            kept = found.table[unsettled]
            given = self.condition(kept)
            found.means[unsettled], found.variances[unsettled] = given.means, _row_scaled(kept, given)
            revised, _ = self._revise(table[unsettled], kept, given)
            changed = (np.isnan(revised) != np.isnan(kept)).any(1)
            if not (remaining and changed.any()):
                break
            unsettled = unsettled[changed]
            found.table[unsettled] = revised[changed]
        return found

    def draw_scores(self, table: Array, rng: np.random.Generator) -> Array:
        """One joint draw of each row's gaps, in standard deviations, under parameters drawn from their posterior."""
        n_cols, freedom = len(self.centre), self.evidence + len(self.centre) + 2
        bartlett = np.tril(rng.standard_normal((n_cols, n_cols)), -1)
        bartlett += np.diag(np.sqrt(rng.chisquare(freedom - np.arange(n_cols))))
        root = np.linalg.solve(bartlett, np.linalg.cholesky(self.covariance).T) * np.sqrt(freedom)
        shift = rng.standard_normal(n_cols) @ root / np.sqrt(self.evidence + 1)
        drawn = replace(self, centre=self.centre + shift, covariance=root.T @ root)
        # Noise less its own conditional mean has the conditional covariance.
        noise, given = rng.standard_normal(table.shape) @ root, self.condition(table)
        return (noise + drawn.condition(table - noise).means - given.means) / np.sqrt(given.variances)

    def _revise(self, table: Array, kept: Array, given: Conditionals) -> tuple[Array, Array]:
        """Take back the cells that now look right, and set aside each row's worst: one error taints its whole row."""
        outlier_probability = np.nan_to_num(self.outlier_probability(table, given.means, _row_scaled(kept, given)))
        is_suspect, aside = outlier_probability > 0.5, np.isnan(kept)
        scores = np.where(is_suspect & ~aside, (table - given.means) ** 2 / given.variances, 0.0)
        aside[np.arange(len(table)), scores.argmax(1)] = True
        return np.where(is_suspect & aside, np.nan, table), outlier_probability


def fit_screen(table: Array, censoring: Array | None, is_tied: Array, real: Array, steps: int) -> tuple[Screen, Array]:
    """EM, with the gross errors revised at each step. Also returns a row's mean covariance of gaps.

    Extremes start as errors, except in the cells that are marked as `real`.
    """
    n_rows, n_cols = table.shape
    kept, n_values = np.where(real, table, _without_far(table)), np.count_nonzero(~np.isnan(table))
    start = np.nan_to_num(kept)
    covariance = (start.T @ start + np.diag(np.isnan(kept).sum(0) + _PRIOR_ROWS)) / (n_rows + _PRIOR_ROWS)
    screen = Screen(
        np.zeros(n_cols),
        covariance,
        np.full(_BANDS, 0.01),
        is_tied.astype(float),
        n_rows * (n_values / table.size) ** 2,
    )
    bands = _band(table).ravel()
    for _ in range(steps):
        given = screen.condition(kept, np.ones(n_rows))
        filled = np.where(np.isnan(kept), given.means, kept)
        kept, outlier_probability = screen._revise(within_bounds(table, censoring, given.means), kept, given)
        centre = filled.mean(0)
        filled -= centre
        covariance = _shrunk(filled.T @ filled + given.gap_covariances[0], n_rows, 1 / np.diag(screen._precisions[0]))
        rates = np.bincount(bands, outlier_probability.ravel(), _BANDS) * _BANDS / n_values
        screen = replace(screen, centre=centre, covariance=covariance, error_rates=rates + _RAREST)
    return screen, given.gap_covariances[0] / n_rows


def log_t_kernel(given: Conditionals, counts: Array) -> Array:
    """The terms of a row's multivariate t log density that depend on the distribution's fit to it."""
    return -(given.log_determinants + (ROW_TAILS + counts) * np.log1p(given.distances.clip(0) / ROW_TAILS)) / 2


def row_scale(distances: Array, counts: Array, freedom: float) -> Array:
    """The factor on a row's variances, from the squared distance of `counts` of its values."""
    return (freedom + distances.clip(0)) / (freedom + counts)


def _row_scaled(kept: Array, given: Conditionals) -> Array:
    """The variances times the row's scale, to which no cell contributes its own residual."""
    seen = ~np.isnan(kept)
    own = np.where(seen, (kept - given.means) ** 2 / given.variances, 0.0)
    return given.variances * row_scale(given.distances[:, None] - own, seen.sum(1, keepdims=True) - seen, _ROW_FREEDOM)


def _band(values: Array) -> Array:
    """Which band of the gross errors' distribution each value lies in. A gap gets the first."""
    place = np.fmax(np.arctan(values / _GROSS_SCALE) / np.pi + 0.5, 0.0)
    return (place * _BANDS).astype(np.intp).clip(max=_BANDS - 1)


def _without_far(table: Array) -> Array:
    return np.where(np.abs(table) > _FAR_OUT, np.nan, table)


def _shrunk(scatter: Array, n_rows: int, unexplained: Array) -> Array:
    """Add to each column a share of the variance that the others leave unexplained. Exact relations stay sharp."""
    prior_rows = _PRIOR_ROWS + len(scatter)
    return scatter / n_rows + np.diag(prior_rows / (n_rows + prior_rows) * unexplained + _RIDGE)
