"""Distributed median matrix completion: BLADMC, refined on pseudo data (Liu, Mao and Wong 2020)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context
from rankfill.methods.pipeline import Fit, Pipeline
from rankfill.methods.published.losses import ABSOLUTE, SQUARED
from rankfill.methods.published.nuclear.bladmc import block_counts, check_blocks
from rankfill.methods.published.nuclear.blocks import BlockGrid, BlockSettings
from rankfill.methods.published.nuclear.iterate import Iterate
from rankfill.methods.published.nuclear.ladmc import admm_problem, check_box
from rankfill.methods.published.nuclear.path import RATIO, PenalisedProblem, for_all_cells
from rankfill.methods.published.nuclear.pseudo import Density, pseudo_data
from rankfill.methods.published.nuclear.solver import PRECISE, LeastSquares
from rankfill.methods.published.point_model import PointModel
from rankfill.methods.published.products import most_repeats
from rankfill.methods.published.scaling import SAMPLE, divide, rescale
from rankfill.methods.published.settings import check_center, check_count, check_positive, check_schedule
from rankfill.methods.published.tuning import Tuner
from rankfill.methods.validation import Gain

_REFINEMENTS = 5  # as in the paper
_START_TOLERANCE = 1e-2  # the rounds forget a finer start
_START_ROOM = 0.25  # the blocks' ranks add up in the start, so each gets a share of the usual limit
_SWING = 1.02  # rounds swing about the optimum, so the objectives of equally sound ones differ by up to this factor


@dataclass(frozen=True)
class DLADMC:
    """Starts from `BLADMC`, and takes Newton steps on the absolute loss, each a soft-impute fit to pseudo data.

    blocks: of the start: how many there are down and across, or one number for both. 2 x 2 if unset.
    refinements: how many rounds to make. If unset, five are made and the best on held-out cells is kept.
    max_abs: a bound on the size of every cell of the fit, for matrices of up to 4 million cells.
    center: whether row and column offsets are fitted too. If unset, held-out cells decide.
    start: a `Completion` of the same matrix by any method, or its model, to refine. It has seen every cell, so
        the rounds from `BLADMC` are still made: they give f(0), and compete with it unless `refinements` is set.
    penalty: `SoftImpute`'s, on the pseudo data. If unset, each round chooses its own on held-out cells.
    bandwidth: of the kernel that estimates f(0), in the units of the data. If unset, it follows the residuals.

    `penalty` and `bandwidth` are each one number, or a list by round whose last number serves any later rounds.
    """

    name: ClassVar[str] = "dladmc"

    blocks: int | tuple[int, int] | None = None
    refinements: int | None = None
    max_abs: float | None = None
    center: bool | None = None
    start: Any = field(default=None, repr=False)
    penalty: float | Sequence[float] | None = None
    bandwidth: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_blocks(self)
        check_count(self, "refinements")
        check_positive(self, "max_abs")
        check_schedule(self, "penalty", "bandwidth")
        check_center(self)
        object.__setattr__(self, "start", getattr(self.start, "model", self.start))
        if self.start is not None and not hasattr(self.start, "linear"):
            raise InputError(f"DLADMC's start is a {type(self.start).__name__}. Give the result of rankfill.complete.")

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        """Fit the matrix. `details` has "start_error", "rounds", the "refinements" kept, "penalty" and "center"."""
        counts = block_counts(self, matrix.shape)
        check_box(self, matrix.shape)
        if self.start is not None and self.start.linear.shape != matrix.shape:
            shapes = f"shape {self.start.linear.shape}, and the data has {matrix.shape}"
            raise InputError(f"DLADMC's start has {shapes}. Start from a fit of the same rows and columns.")
        scaled, scale = rescale(matrix, context.seed, robust=True)
        tuner = Tuner.of(scaled, ABSOLUTE, context)
        schedules = (() if own is None else tuple(np.ravel(own) / scale) for own in (self.penalty, self.bandwidth))
        max_abs = self.max_abs and self.max_abs / scale
        refiner = _Refiner(tuner, most_repeats(matrix), max_abs, self.center, context, *schedules)
        run = self._run(refiner, counts, scale)
        kept, state = run.kept, refiner.repeat_on(scaled, run)
        # At a fixed point the pseudo residuals are signs over 2 f(0), so this is the penalty on the absolute loss.
        rule = state.rule(ABSOLUTE, weight=2 * kept.density.at_zero)
        held = tuner.holdout.held, tuner.holdout.residuals(kept.state.linear)
        model = PointModel.of(state.linear, scale, rule, scaled, held, self.max_abs)
        details: dict[str, Any] = {
            "start_error": run.start_error * scale,
            "refinements": kept.number,
            "penalty": state.penalty * scale,
            "center": rule.offset_ridge is not None,
            "rank_limited": kept.rank_limited,
            "rounds": tuple(_describe(scale, *found) for found in run.figures),
        }
        if self.start is not None:
            details["start_kept"] = run.is_given
        settled = replace(self, center=details["center"])  # the last round's penalty would not suit the first
        return Fit(Pipeline.plain(model, context), state.converged, state.sweeps, details, settled)

    def _run(self, refiner: _Refiner, counts: tuple[int, int], scale: float) -> _Run:
        """A given start's residuals are too small wherever it has seen the cell, so they say nothing of f(0)."""
        if self.start is None:
            return refiner.run(refiner.first(counts), self.refinements)
        usual = refiner.run(refiner.first(counts), None)
        density = refiner.density(usual.kept.state.linear, 1)
        given = refiner.run(_Scaled(self.start, scale), self.refinements, density)
        return given if self.refinements or refiner.beats(given.kept, usual.kept) else usual


def _describe(scale: float, density: Density, penalty: float, rank: int, error: float) -> dict[str, float]:
    return {
        "density": density.at_zero / scale,
        "bandwidth": density.bandwidth * scale,
        "penalty": penalty * scale,
        "rank": rank,
        "error": error * scale,
    }


@record
class _Scaled:
    """The user's start, in the units of the scaled matrix."""

    model: Pipeline
    scale: float

    def predict(self, rows: Array, cols: Array) -> Array:
        return divide(self.model.predict(rows, cols), self.scale)


@record
class _Round:
    number: int
    density: Density
    state: Iterate
    rank_limited: bool


@record
class _Run:
    """The rounds from one start."""

    is_given: bool  # whether the start is the user's
    start_error: float
    figures: Sequence[tuple[Density, float, int, float]]  # of every round, with its penalty, rank and error
    kept: _Round
    before_kept: Any  # the fit that the kept round started from


@record
class _Refiner:
    """The rounds, all on one split of the scaled matrix."""

    tuner: Tuner
    repeats: int
    max_abs: float | None
    center: bool | None
    context: Context
    penalties: Sequence[float] = ()  # the user's, by round
    bandwidths: Sequence[float] = ()

    def first(self, counts: tuple[int, int]) -> Any:
        """BLADMC on the training cells."""
        center = self.center is None or bool(self.center)
        settings = BlockSettings(None, center, self.max_abs, _START_TOLERANCE, _START_ROOM)
        context = replace(self.context, seed=self.context.seed + 1)  # the blocks must hold out other cells
        return BlockGrid.fit(self.tuner.holdout.train, counts, settings, context).assemble()

    def run(self, previous: Any, refinements: int | None, given: Density | None = None) -> _Run:
        """Refine a start. `given` is the first round's density, for a start that has seen the held-out cells."""
        stage = "refinement" if given is None else "the start's refinement"
        start_error, figures = self.tuner.error(previous), []
        last = self._refine(previous, None, given or self.density(previous, 1), stage)
        kept, before_kept = last, previous
        while True:
            previous = last.state.linear
            figures.append((last.density, last.state.penalty, last.state.rank, self.tuner.error(previous)))
            if last.number == (refinements or _REFINEMENTS):
                return _Run(given is not None, start_error, figures, kept, before_kept)
            last = self._refine(previous, last, self.density(previous, last.number + 1), stage)
            if refinements or self.gain(last, kept).size > 0:
                kept, before_kept = last, previous

    def gain(self, challenger: _Round, holder: _Round) -> Gain:
        return self.tuner.gain(challenger.state.linear, holder.state.linear)

    def beats(self, challenger: _Round, holder: _Round) -> bool:
        """Held-out cells flatter a fit whose start saw them, so its objective on the others must be as low too."""
        train, penalty = self.tuner.holdout.train, 2 * holder.density.at_zero * holder.state.penalty
        cells = train.sample(SAMPLE)

        def objective(state: Iterate) -> float:
            residuals = cells.values - state.linear.predict(cells.rows, cells.cols)
            return train.size * ABSOLUTE.of(residuals, cells.censoring).mean() + penalty * state.singular.sum()

        is_sound = objective(challenger.state) <= _SWING * objective(holder.state)
        return is_sound and self.gain(challenger, holder).is_clear()

    def density(self, fit: Any, number: int) -> Density:
        """f(0) for this round, from a fit of the training cells."""
        holdout = self.tuner.holdout
        judges = holdout if len(holdout.held) else replace(holdout, held=holdout.train.sample(SAMPLE))
        return Density.of(judges.residuals(fit), _of_round(self.bandwidths, number))

    def repeat_on(self, matrix: Matrix, run: _Run) -> Iterate:
        """Make the kept round again with the held-out cells put back, and to full precision."""
        problem = self._problem(matrix, run.before_kept, run.kept.density)
        start = for_all_cells(run.kept.state, self.tuner.holdout.train, matrix)
        penalty = _of_round(self.penalties, run.kept.number) or start.penalty
        return problem.solver(problem.matrix).solve(start, penalty, PRECISE, self.context)

    def _refine(self, previous: Any, last: _Round | None, density: Density, stage: str) -> _Round:
        number = 1 if last is None else last.number + 1
        holdout, penalty, stage = self.tuner.holdout, _of_round(self.penalties, number), f"{stage} {number}"
        problem = self._problem(holdout.train, previous, density)
        tuner = replace(self.tuner, holdout=replace(holdout, train=problem.matrix))
        if last is None:
            search = problem.choose(tuner, penalty, self.center, self.context, stage)
        else:
            # The pseudo noise is 1 / (2 f(0)), so the last penalty carries over in proportion. Begin a little above it.
            first = last.state.penalty * last.density.at_zero / density.at_zero / RATIO
            penalties = [penalty] if penalty else problem.path_from(first)
            search = problem.follow(tuner, problem.solver(problem.matrix), last.state, penalties, self.context, stage)
        return _Round(number, density, search.best, search.limited)

    def _problem(self, matrix: Matrix, previous: Any, density: Density) -> PenalisedProblem:
        pseudo, seed = matrix.derive(pseudo_data, previous, density), self.context.seed
        slope = 1 / (2 * density.at_zero)  # the size of every pseudo residual
        if self.max_abs is not None:
            return replace(admm_problem(pseudo, SQUARED, self.max_abs, seed), slope=slope)
        return PenalisedProblem(pseudo, SQUARED, partial(LeastSquares, repeats=self.repeats, seed=seed), slope)


def _of_round(schedule: Sequence[float], number: int) -> float | None:
    return float(schedule[min(number, len(schedule)) - 1]) if schedule else None
