"""Fitting the blocks of a grid apart, and putting their fits together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.data.records import record
from rankfill.execution.local import LocalMatrix
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context
from rankfill.methods.lowrank import LowRank
from rankfill.methods.published.folding import Regression
from rankfill.methods.published.losses import ABSOLUTE
from rankfill.methods.published.nuclear.ladmc import admm_problem
from rankfill.methods.published.nuclear.solver import ROUGH
from rankfill.methods.published.scaling import SAMPLE


@dataclass(frozen=True)
class BlockSettings:
    """What every block is asked to do, in the units of the scaled matrix."""

    penalty: float | None
    center: bool
    max_abs: float | None
    tolerance: float
    room: float = 1.0  # see `PenalisedProblem`
    judged: bool = False  # whether held-out residuals are wanted even if the penalty is given


@record
class BlockFit:
    """The fit to one block that has entries."""

    linear: LowRank
    counts: tuple[Array, Array]
    rule: Regression
    held: tuple[Array, Array, Array]  # rows, columns and residuals of some held-out cells
    sweeps: int
    converged: bool
    rank_limited: bool


@record
class BlockGrid:
    """The fitted blocks that have entries, each with its rows and columns."""

    shape: tuple[int, int]
    blocks: Sequence[tuple[tuple[slice, slice], BlockFit]]

    @classmethod
    def fit(cls, matrix: Matrix, counts: tuple[int, int], settings: BlockSettings, context: Context) -> BlockGrid:
        """Cut the matrix into `counts` blocks of nearly equal shape, and fit them in parallel."""
        rows, cols = ([size * i // n for i in range(n + 1)] for size, n in zip(matrix.shape, counts, strict=True))
        stage = f"{'trying' if settings.tolerance >= ROUGH else 'fitting'} blocks{' with offsets' * settings.center}"
        context.progress(stage, 0, 1)
        fits = context.checkpoint.load(stage)
        if fits is None:
            most_held = SAMPLE // (counts[ROWS] * counts[COLS]) + 1
            fits = tuple(matrix.map_blocks((rows, cols), _fit_block, settings, most_held, context.seed))
            context.checkpoint.save(stage, fits)
        context.progress(stage, 1, 1)
        places = [(slice(*down), slice(*across)) for down, across in product(pairwise(rows), pairwise(cols))]
        return cls(matrix.shape, [(place, fit) for place, fit in zip(places, fits, strict=True) if fit is not None])

    def held(self) -> tuple[Entries, Array]:
        """Cells that the blocks held out while tuning, and their residuals."""
        rows, cols = (
            np.concatenate([block.held[axis] + place[axis].start for place, block in self.blocks])
            for axis in (ROWS, COLS)
        )
        residuals = np.concatenate([block.held[2] for _, block in self.blocks])
        return Entries(rows, cols, residuals, self.shape), residuals

    def assemble(self) -> LowRank:
        """One fit that equals each block's. A line with no entry in a block has its mean offset in the others."""
        offsets = self._mean_offsets(ROWS), self._mean_offsets(COLS)
        sides: tuple[list[Array], list[Array]] = [], []
        for place, block in self.blocks:
            for axis, part in enumerate(_factors(block, [offsets[axis][place[axis]] for axis in (ROWS, COLS)])):
                sides[axis].append(np.pad(part, ((place[axis].start, self.shape[axis] + 1 - place[axis].stop), (0, 0))))
            if sum(part.shape[1] for part in sides[ROWS]) > 2 * min(self.shape):  # a fine grid
                merged = compact(LowRank(np.hstack(sides[ROWS]), np.hstack(sides[COLS]), *offsets))
                sides = [merged.row_factors], [merged.col_factors]
        return LowRank(np.hstack(sides[ROWS]), np.hstack(sides[COLS]), *offsets)

    def _mean_offsets(self, axis: int) -> Array:
        totals, counts = np.zeros((2, self.shape[axis] + 1))
        for place, block in self.blocks:
            totals[place[axis]] += block.counts[axis] * _offsets(block, axis)
            counts[place[axis]] += block.counts[axis]
        prior = np.median(totals[counts > 0] / counts[counts > 0]) if axis == COLS else 0.0
        return np.where(counts > 0, totals / np.maximum(counts, 1), prior)


def compact(fit: LowRank) -> LowRank:
    """The same fit with as few factors as its rank, and the root of each singular value on either side."""
    if fit.rank == 0:
        return fit
    left, singular, right = replace(fit, row_offsets=0 * fit.row_offsets, col_offsets=0 * fit.col_offsets).svd()
    rows, cols = (np.pad(side * np.sqrt(singular), ((0, 1), (0, 0))) for side in (left, right))
    return replace(fit, row_factors=rows, col_factors=cols)


def _offsets(block: BlockFit, axis: int) -> Array:
    return (block.linear.row_offsets, block.linear.col_offsets)[axis][:-1]


def _factors(block: BlockFit, shared: Sequence[Array]) -> tuple[Array, Array]:
    """The block's fit less the shared offsets, as two tables of factors."""
    left, right = block.linear.row_factors[:-1], block.linear.col_factors[:-1]
    if block.rule.offset_ridge is None:
        return left, right
    rows, cols = ((_offsets(block, axis) - shared[axis]) * (block.counts[axis] > 0) for axis in (ROWS, COLS))
    return np.column_stack([left, rows, np.ones(len(left))]), np.column_stack([right, np.ones(len(right)), cols])


def _fit_block(entries: Entries, settings: BlockSettings, most_held: int, seed: int) -> BlockFit | None:
    if not len(entries):
        return None
    problem = admm_problem(LocalMatrix.of(entries), ABSOLUTE, settings.max_abs, seed)
    problem = replace(problem, room=settings.room, rough=max(settings.tolerance, ROUGH))
    if settings.judged or settings.penalty is None:
        solution = problem.tune(settings.penalty, settings.center, settings.tolerance, Context(seed))
    else:
        solution = problem.solve(settings.penalty, settings.center, Context(seed))
    state, (cells, residuals) = solution.state, solution.held or (entries.take(slice(0)), np.zeros(0))
    some = slice(None, None, len(cells) // most_held + 1)
    held = cells.rows[some], cells.cols[some], residuals[some]
    status = state.sweeps, state.converged, solution.rank_limited
    return BlockFit(state.linear, problem.matrix.counts, state.rule(ABSOLUTE), held, *status)
