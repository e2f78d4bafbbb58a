"""A solver's state from an earlier fit of much the same data, with its rank and its basis."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rankfill.data.entries import COLS, ROWS, Array
from rankfill.linalg.sweep import LEVERAGE
from rankfill.methods.base import Start
from rankfill.methods.factors import updates
from rankfill.methods.factors.features import Lines
from rankfill.methods.factors.model import Factors
from rankfill.methods.factors.pattern import find_patterns
from rankfill.methods.factors.priors import FLATTEST, first_prior, regressed_prior
from rankfill.methods.factors.problem import Problem
from rankfill.methods.factors.side import Posterior, Side
from rankfill.methods.factors.state import FIRST_LEVERAGE, Phase, State

_OUTGROWN = 2.0  # times the entries that the rank was chosen on: so many support more factors
_ASTRAY = 4.0  # noise variances. A median squared residual above it shows other data, or other units


def resume(start: Start, problem: Problem) -> tuple[State, Problem, list[Lines]] | None:
    """The state, the problem on the earlier scale, and the lines with their patterns. None if it cannot serve."""
    old = start.model
    if not isinstance(old, Factors) or old.rows.width > problem.max_rank + 1:
        return None
    if problem.matrix.size > _OUTGROWN * start.entries:
        return None
    problem = problem.rescaled(old.centre, old.scale)
    rows, cols = (
        _side(posterior.take(places), lines)
        for posterior, places, lines in zip((old.rows, old.cols), start.places, problem.lines, strict=True)
    )
    state = State((rows, cols), old.noise, np.empty(0), np.empty(0), Phase.RESUMED, inflation=old.inflation)
    predicted, _, precision, squared = updates.residuals(state, sample := problem.sample)
    is_old = (old.rows.scalars[start.places[ROWS][sample.rows], LEVERAGE] > 0) & (start.places[COLS][sample.cols] >= 0)
    misses = (precision * (sample.values - predicted) ** 2)[is_old]
    if len(misses) and np.median(misses) > _ASTRAY * old.noise.variance:
        return None
    state = replace(state, predicted=predicted, squared=squared)
    if not problem.column_noise:
        rng = np.random.default_rng(problem.context.seed)
        state = replace(state, patterns=find_patterns(problem.matrix, state.sides, rng))
    every = updates.lines_with_patterns(state, problem)
    for axis, lines in enumerate(every):
        state = state.with_side(axis, _with_prior(state.sides[axis], lines))
    return state, problem, every


def _side(posterior: Posterior, lines: Lines) -> Side:
    """A line that is new, or was empty, has the prior. None of its residuals is trusted to be small."""
    leverages = posterior.scalars[:, LEVERAGE]
    leverages[leverages == 0] = FIRST_LEVERAGE
    shares: Array = ((lines.counts > 0) / len(lines.occupied)).astype(posterior.table.dtype)
    mean = (shares @ posterior.means).astype(float)
    centred = posterior.means - mean.astype(shares.dtype)
    scatter = (centred.T * shares @ centred).astype(float)
    return Side(posterior, first_prior(1), mean, scatter, posterior.covariance(shares @ posterior.spread))


def _with_prior(side: Side, lines: Lines) -> Side:
    prior = regressed_prior(replace(side, prior=first_prior(lines.features.shape[1])), lines)
    floor = FLATTEST * np.trace(prior.covariance) * np.eye(len(prior.covariance))
    return replace(side, prior=replace(prior, covariance=prior.covariance + floor))
