"""From the solver's last state to the model."""

from __future__ import annotations

import numpy as np

from rankfill.entries import COLS, ROWS
from rankfill.methods.bayes.features import Lines
from rankfill.methods.bayes.model import Factors, RowPriors, with_cold_lines
from rankfill.methods.bayes.problem import Problem
from rankfill.methods.bayes.side import Posterior, Prior, Side
from rankfill.methods.bayes.state import State


def finish(state: State, problem: Problem) -> Factors:
    """Give empty lines their prior, and add one more such line to each side, for labels never seen."""
    posteriors, colds = [], []
    for side, lines in zip(state.sides, problem.lines, strict=True):
        colds.append(_cold_prior(side, lines))
        old = side.posterior
        longer = Posterior(
            np.vstack([old.table, old.table[:1]]), np.vstack([old.notes, old.notes[:1]]), old.width, old.full
        )
        features = np.vstack([lines.features, np.eye(1, lines.features.shape[1], dtype=np.float32)])
        posteriors.append(with_cold_lines(longer, np.r_[lines.counts == 0, True], features, colds[-1]))
    rows = state.sides[ROWS]
    row_priors = RowPriors(rows.prior, colds[ROWS], problem.given[ROWS], state.patterns[ROWS], rows.noise_dof)
    return Factors(
        posteriors[ROWS], posteriors[COLS], state.noise, state.inflation, problem.centre, problem.scale, row_priors
    )


def _cold_prior(side: Side, lines: Lines) -> Prior:
    """For a line with no entry, which has no pattern: the fitted lines' regression on the user's features alone."""
    count, ridges = len(lines.occupied), side.prior.ridges[: len(lines.gram)]
    cross = (lines.features * (lines.counts > 0)[:, None]).T @ side.posterior.means
    cross = np.vstack([count * side.mean, cross[1:]])
    coefficients = np.linalg.solve(lines.gram + np.diag(ridges), cross)
    explained = coefficients[1:].T @ cross[1:] / count
    return Prior(coefficients, side.scatter - explained + side.uncertainty, ridges)
