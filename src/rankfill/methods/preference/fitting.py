"""Fit the preference view: whether the pattern of gaps says anything, the penalty, and then the vectors."""

from __future__ import annotations

from functools import cache

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array
from rankfill.data.records import record
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context
from rankfill.methods.preference.als import ImplicitLoss, first_columns
from rankfill.methods.preference.judging import Judge
from rankfill.methods.preference.liking import Liking
from rankfill.methods.preference.model import Preference, popularity, served, solver_table, with_first
from rankfill.methods.validation import Gain, trial

_TRIAL_WORK, _EACH_COLUMN = 1_300_000, 30  # in entries: the size of the trial, unless a column would have fewer
_ROW_WORK = 60  # entries that cost as much as solving for one row
_TRIAL_SWEEPS, _SWEEPS, _WARM_SWEEPS = 2, 4, 1
_TELLING = 0.08  # of the area under the ROC curve, over a half. With less, predicted values make the better list
_STEP, _MOST_STEPS = 1.35, 6  # of the search for the penalty
_FEW_ROWS = 50  # judged; the usual penalty counts as much as their verdict
_CHANGED = 0.1  # of the entries since the last whole fit: up to here one more sweep keeps up with them
_NUDGE = 0.01  # of a vector's typical item. A factor that has died away could otherwise never come back


@record
class Earlier:
    """A view to go on from."""

    view: Preference
    cols: Array  # where each column of the new matrix lies in it, or -1


def fit_preference(matrix: Matrix, seed: int, earlier: Earlier | None = None) -> Preference | None:
    """None where held-out cells show that the gaps say nothing, unless the values say nothing either."""
    liking = Liking.of(matrix, seed)
    cells = matrix.derive(liking.cells)
    old = None if earlier is None else solver_table(np.pad(earlier.view.cols, ((0, 1), (0, 0)))[earlier.cols])
    if earlier and old is not None and abs(cells.size / earlier.view.entries - 1) < _CHANGED:
        strength, entries = earlier.view.strength, earlier.view.entries
        loss = ImplicitLoss.of(cells, strength)
        cols = loss.improved(cells, _nudged(old, cells.counts[COLS], seed), _WARM_SWEEPS)
    else:
        if (found := _strength(cells, liking, seed, always=earlier is not None or len(liking.values) == 1)) is None:
            return None
        strength, entries, loss = found, cells.size, ImplicitLoss.of(cells, found)
        cols = loss.improved(cells, first_columns(cells, seed), _SWEEPS)
        cols = cols if old is None else _turned_to(old, cols)
    shares = np.concatenate(cells.map(COLS, popularity, matrix.shape[ROWS]))
    return Preference(served(loss.side(cells, ROWS, cols)), with_first(cols, shares), liking, loss, strength, entries)


def _nudged(cols: Array, counts: Array, seed: int) -> Array:
    """New columns start at random, with short vectors: rows that have only those would otherwise stay at zero."""
    sizes = np.where(cols.any(1), _NUDGE, _NUDGE**0.5) * (counts > 0) * np.sqrt(np.mean(cols**2))
    return solver_table(cols + sizes[:, None] * np.random.default_rng(seed).standard_normal(cols.shape, np.float32))


def _turned_to(old: Array, cols: Array) -> Array:
    """The rotation of `cols` that is nearest to `old` (Procrustes). No rotation changes the loss or a score."""
    left, _, right = np.linalg.svd(cols[:, 1:].T.astype(float) @ old[:, 1:])
    return solver_table(np.pad(cols[:, 1:] @ (left @ right), ((0, 0), (1, 0))))


def _strength(cells: Matrix, liking: Liking, seed: int, always: bool) -> float | None:
    """Walk from the usual penalty while held-out lists improve, and take the top of a parabola through the best."""
    n_rows, n_cols = (int(np.count_nonzero(counts)) for counts in cells.counts)
    share = max(_TRIAL_WORK / (cells.size + _ROW_WORK * n_rows), _EACH_COLUMN * n_cols / cells.size)
    holdout = trial(cells, Context(seed), int(share * n_rows) + 1)
    if not len(held := holdout.held):
        return 1.0 if always else None
    train, judge = holdout.train, Judge.of(holdout.train, held, liking.gain(held.values), seed)
    first = first_columns(train, seed)

    @cache
    def vectors(steps: int) -> tuple[Array, Array]:
        loss = ImplicitLoss.of(train, _STEP**steps)
        cols = loss.improved(train, first, _TRIAL_SWEEPS)
        return loss.solve(judge.seen, cols, loss.precision(cols)), cols

    @cache
    def quality(steps: int) -> float:
        return float(judge.scores(judge.lists(*vectors(steps), 10))[0].sum())

    if not always:
        above = judge.shares_above(*vectors(0))
        if not Gain.of(above, np.full(len(above), 0.5)).is_clear(2 * _TELLING):
            return None
    best, way = 0, 1 if quality(1) > quality(0) else -1
    while quality(best + way) > quality(best) and abs(best + way) < _MOST_STEPS:
        best += way
    below, here, beyond = (quality(best + step) for step in (-1, 0, 1))
    shift = (beyond - below) / (2 * (2 * here - below - beyond)) if here > max(below, beyond) else 0.0
    return float(_STEP ** ((best + shift) * len(judge.rows) / (len(judge.rows) + _FEW_ROWS)))
