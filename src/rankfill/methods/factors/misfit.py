"""Tell errors from misfit.

Real data is easier to fit in some places than in others. Left alone, the noise shrinks onto the easy cells and calls
the rest errors, and then nothing is learned from them. Errors fall anywhere, whereas misfit gathers in certain lines.
Where it does, only residuals as large as the data's own spread may count as errors, unless held-out cells object.
A faulty source spoils a row or a column. Gross suspects that gather in both, as a picture's highlights do, are data.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from rankfill.data.entries import Array
from rankfill.execution.matrix import as_repeats
from rankfill.methods.factors import updates
from rankfill.methods.factors.problem import Problem
from rankfill.methods.factors.state import Phase, State
from rankfill.methods.noise import Noise
from rankfill.methods.validation import Gain, trial

_FEWEST_SUSPECTS = 0.005  # a smaller share of moderate residuals called errors does no harm
_GATHERED, _SIGNIFICANT = 0.01, 3.0  # suspects' correlation within lines must pass this, and so many standard errors
_CHEAP = 400  # entries; so few cannot show where suspects gather, and their trial costs next to nothing
_GROWN = 1.5  # real errors keep their share, so the trial is held again if suspects grow by this factor
_TRIAL_SWEEPS = 30  # or as many as the fit has had
_MARGIN = 0.01  # of the typical miss: what the strict noise must gain

Solve = Callable[[State, Problem, int], State]


def review(state: State, problem: Problem, solve: Solve) -> State:
    """Where suspects may be misfit, try wider dead zones. A state that takes one warms up again."""
    sample, lenient = problem.sample, problem.lenient_dead_zone
    suspects = state.noise.outlier_probability(state.squared)
    if (share := float(suspects.mean())) < _GROWN * state.confirmed_errors:
        return state

    moderate, gross = suspects * (state.squared < lenient), suspects * (state.squared >= lenient)
    axes = sample.rows, sample.cols
    doubts_moderate = moderate.mean() >= _FEWEST_SUSPECTS and (
        len(sample) < _CHEAP or any(_gather(moderate, lines) for lines in axes)
    )
    doubts_gross = not problem.column_noise and gross.mean() >= _FEWEST_SUSPECTS
    doubts_gross = doubts_gross and all(_gather(gross, lines) for lines in axes)
    if not (doubts_moderate or doubts_gross):
        return state
    misses, chosen = _trial(problem, solve, min(state.sweeps, _TRIAL_SWEEPS)), problem.ties
    if doubts_moderate and not _wins(misses(chosen), misses(lenient)):
        chosen = lenient
    trusting = float(np.ptp(sample.values)) ** 2
    if doubts_gross and not _wins(misses(chosen), misses(trusting), squares=2):
        chosen = trusting
    if chosen == problem.ties:
        return replace(state, confirmed_errors=share)
    state = replace(state, noise=Noise.fit(state.squared, chosen), is_noise_final=True, probed_noise=np.inf)
    return state.entering(Phase.WARMING)


def _trial(problem: Problem, solve: Solve, sweeps: int) -> Callable[[float], Array]:
    """For a dead zone, the absolute errors on held-out cells of a fresh fit to some rows."""
    # The matrix may itself be what a trial left, so this one takes another seed.
    holdout = trial(problem.matrix, replace(problem.context, seed=problem.context.seed + 1))
    small = Problem.of(holdout.train, holdout.context, problem.column_noise, problem.max_rank)
    first, held = replace(State.first(small), is_noise_final=True), small.standardised(holdout.held)
    if held.weights is not None:
        held = as_repeats(held, len(small.sample) / small.matrix.mass, problem.context.seed)

    @cache
    def misses(dead_zone: float) -> Array:
        noise = replace(first.noise, dead_zone=dead_zone * (problem.scale / small.scale) ** 2)
        return np.abs(held.values - updates.residuals(solve(replace(first, noise=noise), small, sweeps), held)[0])

    return misses


def _wins(challenger: Array, holder: Array, squares: float = 1) -> bool:
    """By the relative changes in mean absolute and in root mean square error, the second taken `squares` times.

    The first alone would favour a fit that settles on the commonest value, and the second one that errors pull along.
    """
    if not holder.any():
        return False
    losses = (each / holder.mean() + squares * each**2 / np.mean(holder**2) / 2 for each in (challenger, holder))
    return Gain.of(*losses).is_clear(_MARGIN)


def _gather(suspects: Array, lines: Array) -> bool:
    """Whether two cells of one line are suspect together more often than chance would have it."""
    excess, counts = suspects - suspects.mean(), np.bincount(lines)
    pairs = np.bincount(lines, excess) ** 2 - np.bincount(lines, excess**2)
    pairs, counts = pairs[counts > 1], counts[counts > 1]
    least = max(_GATHERED * counts.sum(), _SIGNIFICANT * np.sqrt(np.sum(2 * counts / (counts - 1))))
    return bool(np.sum(pairs / (counts - 1)) > least * excess.var())
