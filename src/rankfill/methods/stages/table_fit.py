"""Fit the table refiner, if a trial on held-out cells shows that it adds to the factors."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rankfill.entries import COLS, ROWS, Array, Entries
from rankfill.execution.local import LocalMatrix
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard, sort_lines
from rankfill.methods.base import Context, Fit, Model
from rankfill.methods.stages.columns import describe
from rankfill.methods.stages.minority import minority_cells
from rankfill.methods.stages.mixture import fit_mixtures
from rankfill.methods.stages.screen import fit_screen
from rankfill.methods.stages.table import RefinedTable, RowModel, SolvedRows, as_table
from rankfill.methods.stages.warp import Warp
from rankfill.methods.trials import sample_rows

Refit = Callable[[Matrix, Context], Fit]  # fits factors as the given ones were fitted

_MOST_COLUMNS = 256  # a row costs about the cube of this
_MOST_CELLS = 30_000_000  # the refiner keeps 20 bytes a cell
_FEWEST_ROWS, _FEWEST_VALUES, _LEAST_FILLED = 20, 5, 0.3  # in the table; in a column; as a share of the cells
_AMPLE = 3  # values in a column, for each column, with which a covariance is well determined
_MOST_WORK = 6000  # multiplications for each value, that are spent on a covariance which is not
_MOST_COMPONENTS = 48
_HELD_SHARE = 0.15
_LEAK = 0.02  # a cell's mean leverage on its column, past which the factors are fitted again without the held-out cells
_FEWEST_REFITTED = 1500  # entries; with fewer, the trial is too rough to gain by that
_WINS = 0.32, 0.52  # the shares of cells at which the row model is the closer, for a prior weight of 0 and of 1
_PRIOR_DOUBT = 0.25  # the spread of that prior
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


_TRIAL, _FINAL = _Effort(4000, 100_000, 5, 1, (3,)), _Effort(20_000, 500_000, 10, 3, (1, 2, 4))


def refine_table(matrix: Matrix, factors: Model, refit: Refit, context: Context) -> RefinedTable | None:
    """The refined model, or None if the matrix is too sparse, too wide or too large, or the factors do as well."""
    if not _is_suited(matrix):
        return None
    rng = np.random.default_rng(context.seed)
    context.progress("Trying the table refiner", 0, None)
    weight, widening = _trial(_Sample.of(matrix, factors, _TRIAL, rng), matrix, factors, refit, context, rng)
    if weight < _WORTHWHILE:
        return None
    context.progress("Refining the table", 0, None)
    sample = _Sample.of(matrix, factors, _FINAL, rng)
    model = replace(sample.fit(sample.table, _FINAL, rng), widening=widening)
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


@dataclass(frozen=True, eq=False)
class _Sample:
    """Rows to fit. They are ordered by their content, so that random choices among them ignore their positions."""

    rows: Array  # in the matrix
    entries: Entries
    table: Array
    censoring: Array | None
    warp: Warp
    known: Array  # the columns that have enough varied values
    lumpy: Array

    @classmethod
    def of(cls, matrix: Matrix, factors: Model, effort: _Effort, rng: np.random.Generator) -> _Sample:
        rows, entries = sample_rows(matrix, min(effort.rows, effort.cells // matrix.shape[COLS]), rng)
        columns, measured = describe(sort_lines(entries, COLS)), entries.measured()
        predicted = factors.predict(rows[measured.rows].astype(np.int32), measured.cols)
        known = (columns.count >= _FEWEST_VALUES) & (columns.scale > 0)
        table, censoring = as_table(entries, 0, len(rows), known)
        warp = Warp.fit(columns, measured.cols, measured.values, predicted).straight_where_exact(table)
        order = np.argsort(np.nansum(np.abs(warp.of_table(table)), axis=1), kind="stable")
        entries = replace(entries, rows=np.argsort(order).astype(np.int32)[entries.rows])
        censoring = None if censoring is None else censoring[order]
        return cls(rows[order], entries, table[order], censoring, warp, known, columns.lumpy)

    def fit(self, table: Array, effort: _Effort, rng: np.random.Generator) -> RowModel:
        warped = self.warp.of_table(table)
        real = minority_cells(self.warp.standard(table))
        screen, gap_covariance = fit_screen(warped, self.censoring, self.lumpy, real, effort.screen_steps)
        finest = min(_MOST_COMPONENTS, math.sqrt(len(table)) / 2)
        sizes = [math.ceil(finest / times) for times in effort.coarseness]
        mixtures = fit_mixtures(
            screen.clean(warped, self.censoring), screen, gap_covariance, sizes, effort.mixture_steps, rng
        )
        return RowModel(self.warp, screen, mixtures)


def _trial(
    sample: _Sample, matrix: Matrix, factors: Model, refit: Refit, context: Context, rng: np.random.Generator
) -> tuple[float, float]:
    """The row model's weight, and the factor on its standard deviations, from cells that a quick one has not seen."""
    entries = sample.entries
    hidden = (rng.random(entries.shape) < _HELD_SHARE) & sample.known
    is_held = hidden[entries.rows, entries.cols]
    held, rest = entries.take(is_held).measured(), entries.take(~is_held)
    if sample.known.sum() < 2 or not len(held) or not len(rest):
        return 0.0, 1.0
    table, cells = np.where(hidden, np.nan, sample.table), (held.rows, held.cols)
    model = sample.fit(table, _TRIAL, rng)
    solved = model.solve(table, sample.censoring)
    means, deviations = solved.means[cells].astype(float), solved.deviations[cells].astype(float)
    warped = sample.warp.forward(held.values, held.cols)
    sound = model.screen.suspicion(warped, means, deviations**2, held.cols) < 0.5
    scores = ((warped - means) / deviations)[sound]
    widening = math.sqrt((scores @ scores + _WIDENING_PRIOR) / (len(scores) + _WIDENING_PRIOR))

    row_features, col_features = context.features
    row_features = None if row_features is None else row_features[sample.rows]
    leverage = ((factors.linear.rank + 1) / matrix.counts[COLS][held.cols]).clip(max=0.5)
    if len(entries) >= _FEWEST_REFITTED and leverage.mean() > _LEAK:
        unaware = refit(LocalMatrix.of(rest), Context(context.seed, features=(row_features, col_features))).model
        leverage[:] = 0
    else:
        unaware = factors.fold_in(rest, row_features)
    trust = 1 - unaware.suspicion(held)
    # Column factors that were not refitted have seen the cells that they trust. Dividing by 1 - leverage undoes that.
    first = (held.values - unaware.predict(*cells)) / (1 - trust * leverage)
    second = held.values - solved.expected[cells]
    judged = sound | (trust > 0.5)  # to leave out what only one model calls wrong would hide that model's misses
    unit = np.median(sample.warp.scale[sample.known])  # one for all: a table's columns are standardised already
    weight = _best_weight(first[judged] / unit, second[judged] / unit, len(entries) / sample.known.sum() ** 2)
    return weight, max(widening, 1.0)  # the quick model is the vaguer one


def _best_weight(first: Array, second: Array, support: float) -> float:
    """The weight on the second of two models that minimises the squared misses, drawn to a prior by its own error.

    The prior counts wins, which a few gross errors cannot sway. It is lower where the covariance has little
    `support`, in values for each of its items.
    """
    gain = first - second
    evidence = gain @ gain
    if evidence <= _ALIKE * (first @ first) or np.median(np.abs(second)) > _OUTCLASSED * np.median(np.abs(first)):
        return 0.0
    best = first @ gain / evidence
    doubt = np.sum((gain * (first - best * gain) / evidence) ** 2)
    prior = np.interp(np.mean((np.abs(second) < np.abs(first))[gain != 0]), _WINS, (0, support / (1 + support)))
    return float(np.clip((best * _PRIOR_DOUBT**2 + prior * doubt) / (_PRIOR_DOUBT**2 + doubt), 0, 1))
