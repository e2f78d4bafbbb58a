"""Everything that changes during a fit. It is a record, so a checkpoint can hold it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rankfill.entries import Array
from rankfill.methods.bayes.pattern import Pattern
from rankfill.methods.bayes.priors import first_prior
from rankfill.methods.bayes.problem import Problem
from rankfill.methods.bayes.side import Posterior, Side, Sides
from rankfill.methods.noise import Noise
from rankfill.records import record

_FIRST_LEVERAGE = 0.25  # before any fit, no residual is trusted to be small


@record
@dataclass(frozen=True, eq=False)
class State:
    """Both sides, the noise, and what the main loop remembers."""

    sides: Sides
    noise: Noise
    predicted: Array  # at the sample's cells
    inflation: float = 1.0  # the noise's true variances over those in `noise`, which sees only part of the leverage
    patterns: tuple[Pattern | None, Pattern | None] = (None, None)
    sweeps: int = 0
    change: float = np.inf  # the last sweep's mean squared change of predictions, over their posterior variance
    age: int = 0  # sweeps since factors were last added
    widest: int = 0  # the highest rank tried
    probed_noise: float = np.inf  # the noise variance when the residuals were last searched for more factors
    cleared_suspects: float = 0.0  # the share of suspect cells that held-out cells last found to be errors, or 1
    polishing: bool = False  # the rank is fixed, and lines keep their full covariances
    converged: bool = False

    @classmethod
    def first(cls, problem: Problem) -> State:
        """Offsets of zero, and no factor."""
        sides = []
        for lines in problem.lines:
            count, features = lines.features.shape
            zeros, notes = np.zeros((count, 1)), np.tile([_FIRST_LEVERAGE, 1.0], (count, 1))
            posterior = Posterior.of(zeros, zeros, notes, np.float32)
            sides.append(Side(posterior, first_prior(features), np.zeros(1), np.eye(1), np.eye(1)))
        noise = Noise.fit(problem.sample.values**2 + 2 * _FIRST_LEVERAGE, problem.grain)
        return cls((sides[0], sides[1]), noise, np.zeros(len(problem.sample)))

    @property
    def rank(self) -> int:
        return self.sides[0].posterior.width - 1

    @property
    def dtype(self) -> np.dtype:
        return self.sides[0].posterior.table.dtype

    def with_side(self, axis: int, side: Side) -> State:
        return replace(self, sides=(side, self.sides[1]) if axis == 0 else (self.sides[0], side))
