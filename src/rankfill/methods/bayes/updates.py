"""The moves of the solver. Each takes a state and returns the next."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rankfill.entries import COLS, Array
from rankfill.execution.matrix import PerLine
from rankfill.linalg.sweep import LEVERAGE, PRECISION
from rankfill.linalg.vectors import LINE, aligned
from rankfill.methods.bayes import rank, steps
from rankfill.methods.bayes.features import Lines
from rankfill.methods.bayes.knobs import K
from rankfill.methods.bayes.pattern import find_patterns
from rankfill.methods.bayes.priors import learn_precisions, learn_prior, with_features
from rankfill.methods.bayes.problem import Problem
from rankfill.methods.bayes.side import Posterior, Side
from rankfill.methods.bayes.state import State
from rankfill.methods.bayes.subspace import Subspace, leading_vectors

LEAST_NOISE = 1e-13  # variance, standardised. On noiseless data it would run to zero, and the systems be singular
_SINGLE_PRECISION_NOISE = 1e-3  # below this variance, float32 would lose the prior beside the data
_RELAXATION = 1.3  # alternating steps creep along valleys; going past each saves sweeps
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 12  # of subspace iteration; the sweeps that follow do the rest
_LEAST_LEFT = 0.1  # of the noise, when new factors take their part
_DEPTH = 250  # rounds x entries a line: the thinner the lines, the nearer the factors lie to the noise


def likelihood(state: State, problem: Problem) -> steps.Likelihood:
    return steps.Likelihood(problem.centre, problem.scale, state.noise.curve(state.inflation, state.dtype))


def update_side(state: State, problem: Problem, lines: Lines, axis: int, fit: steps.Likelihood) -> State:
    """Solve for each line of one axis, then learn their prior and their noise levels."""
    old, count = state.sides[axis], len(lines.occupied)
    parts = problem.matrix.map(
        axis,
        steps.solve,
        PerLine(old.posterior.means),
        PerLine(old.posterior.notes),
        PerLine(lines.features),
        old.prior,
        state.sides[1 - axis].posterior,
        fit,
        state.polishing,
        K.get("relax", _RELAXATION) if state.age > 1 else 1.0,
    )
    table = aligned((len(lines.counts), parts[0].table.shape[1]), state.dtype, np.empty)
    np.concatenate([part.table for part in parts], out=table)
    notes, misfits = np.empty_like(old.posterior.notes), np.concatenate([part.misfits for part in parts])
    notes[:, LEVERAGE] = steps.LEVERAGE_SHARE * np.concatenate([part.leverages for part in parts])
    free = problem.column_noise and axis == COLS
    if free or not problem.grain:
        notes[:, PRECISION], noise_dof = learn_precisions(misfits, old.posterior.notes[:, PRECISION], lines, free)
    else:  # where most values tie, a line of nothing else would seem noiseless, and take all the weight
        notes[:, PRECISION], noise_dof = 1, np.inf

    cross, square, covariances = (sum(sums) for sums in zip(*(part.sums for part in parts), strict=True))
    prior = learn_prior(old.prior, lines, cross, square, covariances / count)
    before = old.prior.coefficients  # a mean is `features @ before` plus its departure
    feature_sums = lines.gram @ before + cross
    mean = feature_sums[0] / count
    scatter = (before.T @ feature_sums + cross.T @ before + square) / count - np.outer(mean, mean)
    posterior = Posterior(table, notes, old.posterior.width, state.polishing)
    return state.with_side(axis, Side(posterior, prior, mean, scatter, covariances / count, noise_dof))


def update_noise(state: State, problem: Problem) -> State:
    """Refit the noise to the sample's residuals, and measure how far its predictions moved."""
    sample, (rows, cols) = problem.sample, (side.posterior for side in state.sides)
    predicted, leverage, precision = steps.predict(rows, cols, sample.rows, sample.cols)
    noise = state.noise.refit(precision * (sample.values - predicted) ** 2 + leverage + LEAST_NOISE)
    freedom = sum(
        len(lines.occupied) * max(side.posterior.width - np.vdot(side.prior.precision, side.uncertainty), 0)
        for side, lines in zip(state.sides, problem.lines, strict=True)
    )
    inflation = 1 / (1 - (1 - steps.LEVERAGE_SHARE) * min(freedom / problem.matrix.size, 1))
    doubt = leverage.mean() / steps.LEVERAGE_SHARE + 1e-3 * noise.typical
    change = np.mean(precision * (predicted - state.predicted) ** 2) / doubt
    state = replace(state, noise=noise, inflation=float(inflation), predicted=predicted, change=float(change))
    if noise.typical / precision.max() < _SINGLE_PRECISION_NOISE and state.dtype == np.float32:
        rows, cols = (side.transformed(np.eye(state.rank + 1), dtype=np.float64) for side in state.sides)
        return replace(state, sides=(rows, cols))
    return state


def widen(state: State, problem: Problem, number: int) -> State:
    """Add factors, from the leading singular vectors of the weighted residuals: a robust spectral start."""
    found = _residual_subspace(state, problem, number)
    return _with_factors(state, problem, found, number, state.noise.typical / (2 * number))


def probe(state: State, problem: Problem, most: int) -> State:
    """Add factors for the directions, if any, in which the residuals are plainly more than noise."""
    found, noise = _residual_subspace(state, problem, most), state.noise.typical
    shares = found.standing_out(*(len(lines.occupied) - state.rank for lines in problem.lines))
    state = replace(state, probed_noise=noise)
    if not len(shares):
        return state
    # Their part of the noise is handed to the new factors at once, or in a small matrix it would smother them.
    quieter = replace(state.noise, variances=state.noise.variances * max(1 - shares.sum(), _LEAST_LEFT))
    return _with_factors(replace(state, noise=quieter), problem, found, len(shares), noise * shares.mean())


def _residual_subspace(state: State, problem: Problem, number: int) -> Subspace:
    fit = likelihood(state, problem)

    def product(axis: int, basis: Array) -> Array:
        own, other = state.sides[axis].posterior, state.sides[1 - axis].posterior
        lines = PerLine(own.means), PerLine(own.notes)
        return np.concatenate(problem.matrix.map(axis, steps.project_residuals, *lines, other, fit, basis))

    depth = problem.matrix.size / math.sqrt(math.prod(len(lines.occupied) for lines in problem.lines))
    most = min(_MOST_ROUNDS, _FEWEST_ROUNDS + min(problem.matrix.shape) // LINE)  # few lines are soon spanned
    rounds = min(max(int(_DEPTH / depth), _FEWEST_ROUNDS), most)
    rng = np.random.default_rng([problem.seed, state.sweeps])
    return leading_vectors(product, problem.matrix.counts, number, rounds, state.dtype, rng)


def _with_factors(state: State, problem: Problem, found: Subspace, number: int, variance: float) -> State:
    vectors = found.vectors[:, :number]
    vectors = vectors / np.sqrt(np.mean(vectors[problem.lines[found.axis].occupied] ** 2, 0))
    sides = rank.add_factors(state.sides, found.axis, vectors, variance)
    return replace(state, sides=sides, age=0, widest=max(state.widest, state.rank + number))


def add_patterns(state: State, problem: Problem) -> State:
    """Let the prior means depend on which cells are observed, where that says something."""
    patterns = find_patterns(problem.matrix, state.sides, np.random.default_rng(problem.seed))
    for axis, pattern in enumerate(patterns):
        if pattern is not None:
            side = state.sides[axis]
            state = state.with_side(axis, replace(side, prior=with_features(side.prior, len(pattern.given.centre))))
            state = replace(state, age=1)  # factors are judged only once the features have had their say
    return replace(state, patterns=patterns)
