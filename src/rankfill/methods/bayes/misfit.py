"""Tell errors from misfit.

Real data is easier to fit in some places than in others. Left alone, the noise shrinks onto the easy cells and calls
the rest errors, and then nothing is learned from them. Errors fall anywhere, whereas misfit gathers in certain lines.
Where it does, only residuals as large as the data's own spread may count as errors, unless held-out cells object.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rankfill.entries import Array
from rankfill.methods.base import Context
from rankfill.methods.bayes import updates
from rankfill.methods.bayes.problem import Problem
from rankfill.methods.bayes.state import State
from rankfill.methods.noise import Noise
from rankfill.methods.trials import trial_split

_FEWEST_SUSPECTS = 0.005  # a smaller share of moderate residuals called errors does no harm
_GATHERED, _SIGNIFICANT = 0.01, 3.0  # suspects' correlation within lines must pass this, and so many standard errors
_GROWN = 1.5  # real errors keep their share, so the trial is held again if suspects grow by this factor
_TRIAL_SWEEPS = 30  # or as many as the fit has had
_CLEARLY, _MARGIN = 2.0, 0.01  # the strict noise must win by these standard errors, and this share of its error

Solve = Callable[[State, Problem, int], State]


def review(state: State, problem: Problem, solve: Solve) -> State:
    """Where suspects gather, try both kinds of noise. A state that turns lenient starts again at age 0."""
    sample, grain = problem.sample, problem.lenient_grain
    *_, squared = updates.residuals(state, sample)
    suspects = state.noise.suspicion(squared) * (squared < grain)
    share = float(suspects.mean())
    if share < max(_FEWEST_SUSPECTS, _GROWN * state.cleared_suspects):
        return state
    if not (_gather(suspects, sample.rows) or _gather(suspects, sample.cols)):
        return state
    if _strict_wins(problem, solve, min(state.sweeps, _TRIAL_SWEEPS)):
        return replace(state, cleared_suspects=share)
    noise = Noise.fit(squared, grain)
    return replace(state, noise=noise, cleared_suspects=1.0, probed_noise=np.inf, age=0, polishing=False)


def _strict_wins(problem: Problem, solve: Solve, sweeps: int) -> bool:
    """Fit some rows afresh in both ways, and compare their absolute errors on held-out cells."""
    rest, held = trial_split(problem.matrix, problem.seed)
    if not rest.size:
        return True
    trial = Problem.of(rest, Context(problem.seed), problem.column_noise, problem.max_rank)
    first, held = replace(State.first(trial), cleared_suspects=1.0), trial.standardised(held)

    def misses(grain: float) -> Array:
        fitted = solve(replace(first, noise=replace(first.noise, grain=grain)), trial, sweeps)
        return np.abs(held.values - updates.residuals(fitted, held)[0])

    strict = misses(trial.grain)
    gains = misses(trial.lenient_grain) - strict
    return bool(gains.sum() > _CLEARLY * np.linalg.norm(gains) + _MARGIN * strict.sum())


def _gather(suspects: Array, lines: Array) -> bool:
    """Whether two cells of one line are suspect together more often than chance would have it."""
    excess, counts = suspects - suspects.mean(), np.bincount(lines)
    pairs = np.bincount(lines, excess) ** 2 - np.bincount(lines, excess**2)
    pairs, counts = pairs[counts > 1], counts[counts > 1]
    least = max(_GATHERED * counts.sum(), _SIGNIFICANT * np.sqrt(np.sum(2 * counts / (counts - 1))))
    return bool(np.sum(pairs / (counts - 1)) > least * excess.var())
