"""Distributed median matrix completion: BLADMC, refined on pseudo data (Liu, Mao and Wong 2020)."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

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
from rankfill.methods.published.settings import check_center, check_count, check_positive, settled
from rankfill.methods.published.tuning import Tuner

_REFINEMENTS = 5  # as in the paper
_START_TOLERANCE = 1e-2  # the rounds forget a finer start
_START_ROOM = 0.25  # the blocks' ranks add up in the start, so each gets a share of the usual limit


@dataclass(frozen=True)
class DLADMC:
    """Starts from `BLADMC`, and takes Newton steps on the absolute loss, each a soft-impute fit to pseudo data.

    blocks: of the start: how many there are down and across, or one number for both. 2 x 2 if unset.
    refinements: how many rounds to make. If unset, five are made and the best on held-out cells is kept.
    max_abs: a bound on the size of every cell of the fit, for matrices of up to 4 million cells.
    center: whether row and column offsets are fitted too. If unset, held-out cells decide.
    start: a `Completion` of the same matrix by any method, or its model, to refine in place of `BLADMC`.
    """

    name: ClassVar[str] = "dladmc"

    blocks: int | tuple[int, int] | None = None
    refinements: int | None = None
    max_abs: float | None = None
    center: bool | None = None
    start: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_blocks(self)
        check_count(self, "refinements")
        check_positive(self, "max_abs")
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
        refiner = _Refiner(tuner, most_repeats(matrix), self.max_abs and self.max_abs / scale, context)
        start = _Scaled(self.start, scale) if self.start is not None else refiner.first(counts, self.center)
        details: dict[str, Any] = {"start_error": tuner.error(start) * scale}
        rounds, kept, previous = refiner.run(start, self.refinements, self.center)
        del start
        state = refiner.repeat_on(scaled, previous, kept)
        # At a fixed point the pseudo residuals are signs over 2 f(0), so this is the penalty on the absolute loss.
        rule = state.rule(ABSOLUTE, weight=2 * kept.density.at_zero)
        held = tuner.holdout.held, tuner.holdout.residuals(kept.state.linear)
        model = PointModel.of(state.linear, scale, rule, scaled, held, self.max_abs)
        details |= {
            "refinements": kept.number,
            "penalty": state.penalty * scale,
            "center": rule.offset_ridge is not None,
        }
        details["rounds"] = tuple(_describe(scale, *found) for found in rounds)
        return Fit(Pipeline.plain(model, context), state.converged, state.sweeps, details, settled(self, details))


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


@record
class _Refiner:
    """The rounds, all on one split of the scaled matrix."""

    tuner: Tuner
    repeats: int
    max_abs: float | None
    context: Context

    def first(self, counts: tuple[int, int], center: bool | None) -> Any:
        """BLADMC on the training cells."""
        settings = BlockSettings(None, center is None or bool(center), self.max_abs, _START_TOLERANCE, _START_ROOM)
        context = replace(self.context, seed=self.context.seed + 1)  # the blocks must hold out other cells
        return BlockGrid.fit(self.tuner.holdout.train, counts, settings, context).assemble()

    def run(self, previous: Any, refinements: int | None, center: bool | None) -> tuple[list[Any], _Round, Any]:
        """The figures of every round, the round to keep, and the fit that it started from."""
        figures, last = [], self._refine(previous, None, center)
        kept, before_kept = last, previous
        while True:
            previous = last.state.linear
            figures.append((last.density, last.state.penalty, last.state.rank, self.tuner.error(previous)))
            if last.number == (refinements or _REFINEMENTS):
                return figures, kept, before_kept
            last = self._refine(previous, last, center)
            if refinements or self.tuner.gain(last.state.linear, kept.state.linear).size > 0:
                kept, before_kept = last, previous

    def repeat_on(self, matrix: Matrix, previous: Any, kept: _Round) -> Iterate:
        """Make a round again with the held-out cells put back, and to full precision."""
        problem = self._problem(matrix, previous, kept.density)
        start = for_all_cells(kept.state, self.tuner.holdout.train, matrix)
        return problem.solver(problem.matrix).solve(start, start.penalty, PRECISE, self.context)

    def _refine(self, previous: Any, last: _Round | None, center: bool | None) -> _Round:
        number = 1 if last is None else last.number + 1
        holdout = self.tuner.holdout
        judges = holdout if len(holdout.held) else replace(holdout, held=holdout.train.sample(SAMPLE))
        density, stage = Density.of(judges.residuals(previous)), f"refinement {number}"
        problem = self._problem(holdout.train, previous, density)
        tuner = replace(self.tuner, holdout=replace(holdout, train=problem.matrix))
        if last is None:
            return _Round(number, density, problem.choose(tuner, None, center, self.context, stage).best)
        # The pseudo noise is 1 / (2 f(0)), so the last penalty carries over in proportion. Begin a little above it.
        first = last.state.penalty * last.density.at_zero / density.at_zero / RATIO
        solver = problem.solver(problem.matrix)
        search = problem.follow(tuner, solver, last.state, problem.path_from(first), self.context, stage)
        return _Round(number, density, search.best)

    def _problem(self, matrix: Matrix, previous: Any, density: Density) -> PenalisedProblem:
        pseudo, seed = matrix.derive(pseudo_data, previous, density), self.context.seed
        slope = 1 / (2 * density.at_zero)  # the size of every pseudo residual
        if self.max_abs is not None:
            return replace(admm_problem(pseudo, SQUARED, self.max_abs, seed), slope=slope)
        return PenalisedProblem(pseudo, SQUARED, partial(LeastSquares, repeats=self.repeats, seed=seed), slope)
