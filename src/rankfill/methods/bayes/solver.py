"""The main loop: sweep, then decide on the rank and on stopping."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rankfill.execution.matrix import Matrix
from rankfill.linalg.vectors import padded
from rankfill.methods.base import Context, Fit
from rankfill.methods.bayes import growth, misfit, rank, updates
from rankfill.methods.bayes.finish import finish
from rankfill.methods.bayes.problem import Problem
from rankfill.methods.bayes.state import State

MAX_SWEEPS = 500
_FIRST_RANK = 15  # with the offset, one cache line
_PATTERN_SWEEP = 4  # pattern features come in after this sweep, when there are factors for them to predict
_TOLERANCE = 2e-4  # of `State.change`
_PATIENCE = 25  # sweeps after which it loosens: a fit that still moves then is creeping, far within its own doubt
_ROUGHLY_SETTLED = 0.05  # the change below which the spectrum can be extrapolated
_RESTLESS = 16  # sweeps after which the noise is reviewed even if the fit has not settled
_WORTH = 0.002  # of the noise variance: what more factors must be expected to explain
_PROBE = 8  # the most factors that one search of the residuals adds
_QUIETER = 0.8  # the residuals are searched again when the noise variance has fallen to this share
_POLISH_WORK = 2.5e9  # entries x width²: past this, full covariances cost more than they gain
_POLISH_ITEMS = 1e8  # lines x width²: and past this, too much memory


def fit_factors(
    matrix: Matrix,
    context: Context,
    *,
    column_noise: bool = False,
    max_rank: int | None = None,
    max_iter: int | None = None,
) -> Fit:
    """Fit `Factors`. With `column_noise`, as in a table, each column has a noise level of its own."""
    problem = Problem.of(matrix, context, column_noise, max_rank)
    state: State = context.checkpoint.load("factors") or State.first(problem)
    state = _solve(state, problem, max_iter or MAX_SWEEPS, context)
    return Fit(finish(state, problem), state.converged, state.sweeps)


def _solve(state: State, problem: Problem, most_sweeps: int, context: Context | None = None) -> State:
    lines = updates.lines_with_patterns(state, problem)
    while not state.converged and state.sweeps < most_sweeps:
        state = updates.sweep(state, problem, lines)
        if state.sweeps == _PATTERN_SWEEP < most_sweeps and not problem.column_noise:
            state = updates.add_patterns(state, problem)
            lines = updates.lines_with_patterns(state, problem)
        reviewed = _review(state, problem)
        state = state if reviewed.age == 0 and state.sweeps == most_sweeps else reviewed  # no factor goes unfitted
        if context:
            context.checkpoint.save("factors", state)
            context.progress("Fitting", state.sweeps, None)
    return state


def _thrift(problem: Problem) -> float:
    """1 up to 100,000 entries, and 16 from 10 million: the dearer a sweep, the more it must gain."""
    return float(np.clip((problem.matrix.size / 1e5) ** 0.6, 1, 16))


def _tolerance(state: State, problem: Problem) -> float:
    """The change at which a fit has settled. A table's fit is refined afterwards, and needs less."""
    return _TOLERANCE * max(_thrift(problem), 10 * problem.column_noise, (state.sweeps / _PATIENCE) ** 2)


def _review(state: State, problem: Problem) -> State:
    """After a sweep: drop the factors that the data does not support, add those it asks for, or finish."""
    if state.sweeps == 1 and problem.max_rank:
        return growth.widen(state, problem, min(_FIRST_RANK, problem.max_rank))
    if state.age < updates.MATURE:
        return state
    tolerance = _tolerance(state, problem)
    kept = rank.Spectrum.of(state.sides, problem.lines).supported(settled=state.change < 10 * tolerance)
    if not kept.all():
        return replace(state, sides=rank.keep_factors(state.sides, kept), change=max(state.change, 3 * tolerance))
    if state.cleared_suspects < 1 and (state.change < _ROUGHLY_SETTLED or state.sweeps >= _RESTLESS):
        state = misfit.review(state, problem, _solve)
        if state.age == 0:
            return state
    if state.polishing:
        return replace(state, converged=state.change < tolerance)
    if state.change < _ROUGHLY_SETTLED and state.rank < problem.max_rank:
        state = _grow(state, problem)
    squares = (state.rank + 1) ** 2
    polish = problem.matrix.size * squares < _POLISH_WORK and sum(problem.matrix.shape) * squares < _POLISH_ITEMS
    polish = polish and state.rank > 0
    if state.age == 0 or state.change >= tolerance * (3 if polish else 1):
        return state
    return replace(state, polishing=polish, converged=not polish)


def _grow(state: State, problem: Problem) -> State:
    """Widen by half while nearly every factor survives and more would pay. Otherwise look for any that were lost."""
    room, noise = problem.max_rank - state.rank, state.noise.typical
    if state.rank >= max(state.widest - 2, 1) and state.widest < problem.max_rank:
        if rank.Spectrum.of(state.sides, problem.lines).tail() > noise * _WORTH * _thrift(problem) ** 0.6:
            width = state.widest + 1
            return growth.widen(state, problem, min(padded(width + width // 2) - 1 - state.rank, room))
        if state.rank == state.widest:
            return state
    if 100 * updates.LEAST_NOISE < noise < state.probed_noise * _QUIETER:
        return growth.probe(state, problem, min(_PROBE, room))
    return state
