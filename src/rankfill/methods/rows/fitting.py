"""Fit the table refiner, if a trial on held-out cells shows that it adds to the factors."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.data.records import record
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard, sort_lines
from rankfill.execution.statistics import describe
from rankfill.methods.base import Context, Model
from rankfill.methods.rows.minority import minority_cells
from rankfill.methods.rows.mixture import fit_mixtures
from rankfill.methods.rows.model import RefinedTable, RowModel, SolvedRows, as_table
from rankfill.methods.rows.screen import fit_screen
from rankfill.methods.transforms.warp import Warp
from rankfill.methods.validation import blend_weight, sample_rows, trial

Refit = Callable[[Matrix, Context], Model]  # fits factors as the given ones were fitted

_MOST_COLUMNS = 256  # a row costs about the cube of this
_MOST_CELLS = 30_000_000  # the refiner keeps 20 bytes a cell
_FEWEST_ROWS, _FEWEST_VALUES, _LEAST_FILLED = 20, 5, 0.3  # in the table; in a column; as a share of the cells
_AMPLE = 3  # values in a column, for each column, with which a covariance is well determined
_MOST_WORK = 6000  # multiplications for each value, that are spent on a covariance which is not
_MOST_COMPONENTS = 48
_LEAK = 0.02  # a cell's mean leverage on its column, past which the factors are fitted again without the held-out cells
_FEWEST_REFITTED = 1500  # entries; with fewer, the trial is too rough to gain by that
_WINS = 0.32, 0.52  # the shares of cells at which the row model is the closer, for a prior weight of 0 and of 1
_WORTHWHILE = 0.25  # below this weight the gain does not pay for the time
_ALIKE = 0.01  # nor does it where the two models differ by this share of the squared misses
_OUTCLASSED = 3.0  # where its typical miss is this many times the factors', a row model can only seem to win on errors
_WIDENING_PRIOR = 50  # held-out cells that it takes to move the standard deviations halfway


@dataclass(frozen=True)
class _Effort:
    rows: int  # the most that are fitted
    cells: int  # and the most cells that they may hold
    screen_steps: int
    mixture_steps: int
    coarseness: tuple[int, ...]  # one mixture for each, with this many times fewer components than the rows allow

    def most_rows(self, matrix: Matrix) -> int:
        return min(self.rows, self.cells // matrix.shape[COLS])


_TRIAL, _FINAL = _Effort(4000, 100_000, 5, 1, (3,)), _Effort(20_000, 500_000, 10, 3, (1, 2, 4))


def refine_table(matrix: Matrix, factors: Model, refit: Refit, context: Context) -> RefinedTable | None:
    """The refined model, or None if the matrix is too sparse, too wide or too large, or the factors do as well."""
    if not _is_suited(matrix):
        return None
    rng = np.random.default_rng(context.seed)
    context.progress("Trying the table refiner", 0, None)
    weight, widening = _trial(matrix, factors, refit, context, rng)
    if weight < _WORTHWHILE:
        return None
    context.progress("Refining the table", 0, None)
    sample = _Sample.of(*sample_rows(matrix, _FINAL.most_rows(matrix), rng), factors)
    model = replace(sample.fit(_FINAL, rng), widening=widening)
    parts = matrix.map(ROWS, _solve_shard, model, sample.known)
    solved = SolvedRows.join([*parts, model.solve(np.full((1, matrix.shape[COLS]), np.nan))])
    refined = RefinedTable(factors, model, np.append(weight * sample.known, 0.0), solved)
    return refined if context.features[ROWS] is None else refined.with_row_features()


def _is_suited(matrix: Matrix) -> bool:
    n_rows, n_cols = matrix.shape
    if not 2 <= n_cols <= _MOST_COLUMNS or n_rows * n_cols > _MOST_CELLS:
        return False
    used_rows, used_cols = map(np.count_nonzero, matrix.counts)
    values = matrix.size / used_rows
    promising = matrix.size >= _AMPLE * used_cols**2 or (n_cols - values) ** 2 * n_cols <= _MOST_WORK * values
    return bool(used_rows >= _FEWEST_ROWS and values >= _LEAST_FILLED * used_cols and promising)


def _solve_shard(shard: Shard, model: RowModel, known: Array) -> SolvedRows:
    return model.solve(*as_table(shard.entries(), shard.start, shard.stop, known))


@record
class _Sample:
    """Rows to fit. They are ordered by their content, so that random choices among them ignore their positions."""

    places: Array  # of the given rows in `table`
    table: Array
    censoring: Array | None
    warp: Warp
    known: Array  # the columns that have enough varied values
    is_tied: Array

    @classmethod
    def of(cls, rows: Array, entries: Entries, factors: Model) -> _Sample:
        columns, measured = describe(sort_lines(entries, COLS)), entries.measured()
        predicted = factors.predict(rows[measured.rows].astype(np.int32), measured.cols)
        known = (columns.count >= _FEWEST_VALUES) & (columns.scale > 0)
        table, censoring = as_table(entries, 0, len(rows), known)
        warp = Warp.fit(columns, measured.cols, measured.values, predicted).straight_where_exact(table)
        order = np.argsort(np.nansum(np.abs(warp.of_table(table)), axis=1), kind="stable")
        censoring = None if censoring is None else censoring[order]
        return cls(np.argsort(order), table[order], censoring, warp, known, columns.is_tied)

    def fit(self, effort: _Effort, rng: np.random.Generator) -> RowModel:
        table = self.table
        warped = self.warp.of_table(table)
        real = minority_cells(self.warp.standard(table))
        screen, gap_covariance = fit_screen(warped, self.censoring, self.is_tied, real, effort.screen_steps)
        finest = min(_MOST_COMPONENTS, math.sqrt(len(table)) / 2)
        sizes = [math.ceil(finest / times) for times in effort.coarseness]
        mixtures = fit_mixtures(
            screen.clean(warped, self.censoring), screen, gap_covariance, sizes, effort.mixture_steps, rng
        )
        return RowModel(self.warp, screen, mixtures)


def _trial(
    matrix: Matrix, factors: Model, refit: Refit, context: Context, rng: np.random.Generator
) -> tuple[float, float]:
    """The row model's weight, and the factor on its standard deviations, from cells that a quick one has not seen."""
    holdout = trial(matrix, context, _TRIAL.most_rows(matrix))
    rest = holdout.train.entries()
    sample = _Sample.of(cast(Array, holdout.rows), rest, factors)
    held = holdout.held.take(sample.known[holdout.held.cols])
    if sample.known.sum() < 2 or not len(held):
        return 0.0, 1.0
    model, cells = sample.fit(_TRIAL, rng), (sample.places[held.rows], held.cols)
    solved = model.solve(sample.table, sample.censoring)
    means, deviations = solved.means[cells].astype(float), solved.deviations[cells].astype(float)
    warped = sample.warp.forward(held.values, held.cols)
    sound = model.screen.outlier_probability(warped, means, deviations**2, held.cols) < 0.5
    scores = ((warped - means) / deviations)[sound]
    widening = math.sqrt((scores @ scores + _WIDENING_PRIOR) / (len(scores) + _WIDENING_PRIOR))

    leverage = ((factors.base.linear.rank + 1) / matrix.counts[COLS][held.cols]).clip(max=0.5)
    if len(rest) + len(held) >= _FEWEST_REFITTED and leverage.mean() > _LEAK:
        unaware = refit(holdout.train, holdout.context)
        leverage[:] = 0
    else:
        unaware = factors.fold_in(rest, holdout.context.features[ROWS])
    trust = 1 - unaware.outlier_probability(held)
    # Column factors that were not refitted have seen the cells that they trust. Dividing by 1 - leverage undoes that.
    first = (held.values - unaware.predict(held.rows, held.cols)) / (1 - trust * leverage)
    second = held.values - solved.expected[cells]
    judged = sound | (trust > 0.5)  # to leave out what only one model calls wrong would hide that model's misses
    unit = np.median(sample.warp.scale[sample.known])  # one for all: a table's columns are standardised already
    weight = _best_weight(
        first[judged] / unit, second[judged] / unit, (len(rest) + len(held)) / sample.known.sum() ** 2
    )
    return weight, max(widening, 1.0)  # the quick model is the vaguer one


def _best_weight(first: Array, second: Array, support: float) -> float:
    """The prior counts wins, which a few gross errors cannot sway. It is lower where the covariance has little
    `support`, in values for each of its items.
    """
    is_alike = np.sum((first - second) ** 2) <= _ALIKE * (first @ first)
    if is_alike or np.median(np.abs(second)) > _OUTCLASSED * np.median(np.abs(first)):
        return 0.0
    wins = np.mean((np.abs(second) < np.abs(first))[first != second])
    return blend_weight(first, second, float(np.interp(wins, _WINS, (0, support / (1 + support)))))
