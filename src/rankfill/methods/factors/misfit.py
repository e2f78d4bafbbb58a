"""Tell errors from misfit.

Real data is easier to fit in some places than in others. Left alone, the noise shrinks onto the easy cells and calls
the rest errors, and then nothing is learned from them. Errors fall anywhere, whereas misfit gathers in certain lines.
Where it does, only residuals as large as the data's own spread may count as errors, unless held-out cells object.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rankfill.data.entries import Array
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
    """Where suspects may be misfit, try both kinds of noise. A state that turns lenient warms up again."""
    sample, dead_zone = problem.sample, problem.lenient_dead_zone
    suspects = state.noise.outlier_probability(state.squared) * (state.squared < dead_zone)
    share = float(suspects.mean())
    if share < max(_FEWEST_SUSPECTS, _GROWN * state.confirmed_errors):
        return state
    if not (len(sample) < _CHEAP or _gather(suspects, sample.rows) or _gather(suspects, sample.cols)):
        return state
    if _strict_wins(problem, solve, min(state.sweeps, _TRIAL_SWEEPS)):
        return replace(state, confirmed_errors=share)
    lenient = replace(state, noise=Noise.fit(state.squared, dead_zone), is_noise_final=True, probed_noise=np.inf)
    return lenient.entering(Phase.WARMING)


def _strict_wins(problem: Problem, solve: Solve, sweeps: int) -> bool:
    """Fit some rows afresh in both ways, and compare their absolute errors on held-out cells."""
    holdout = trial(problem.matrix, problem.context)
    small = Problem.of(holdout.train, holdout.context, problem.column_noise, problem.max_rank)
    first, held = replace(State.first(small), is_noise_final=True), small.standardised(holdout.held)

    def misses(dead_zone: float) -> Array:
        fitted = solve(replace(first, noise=replace(first.noise, dead_zone=dead_zone)), small, sweeps)
        return np.abs(held.values - updates.residuals(fitted, held)[0])

    return Gain.of(misses(small.ties), misses(small.lenient_dead_zone)).is_clear(_MARGIN)


def _gather(suspects: Array, lines: Array) -> bool:
    """Whether two cells of one line are suspect together more often than chance would have it."""
    excess, counts = suspects - suspects.mean(), np.bincount(lines)
    pairs = np.bincount(lines, excess) ** 2 - np.bincount(lines, excess**2)
    pairs, counts = pairs[counts > 1], counts[counts > 1]
    least = max(_GATHERED * counts.sum(), _SIGNIFICANT * np.sqrt(np.sum(2 * counts / (counts - 1))))
    return bool(np.sum(pairs / (counts - 1)) > least * excess.var())
