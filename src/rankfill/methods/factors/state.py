"""Everything that changes during a fit. A checkpoint holds it."""

from __future__ import annotations

from dataclasses import replace
from enum import Enum, auto

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.factors.pattern import PatternFeatures
from rankfill.methods.factors.priors import first_prior
from rankfill.methods.factors.problem import Problem
from rankfill.methods.factors.side import Posterior, Side, Sides
from rankfill.methods.noise import Noise

FIRST_LEVERAGE = 0.25  # before any fit, no residual is trusted to be small


class Phase(Enum):
    """Where a fit stands. It goes down this list, and back to WARMING whenever its factors or its noise change."""

    OFFSETS = auto()  # the first sweep, with no factor
    WARMING = auto()  # new factors, features or noise settle in, and nothing is judged
    SEARCHING = auto()  # factors are dropped and added
    POLISHING = auto()  # the rank is fixed, and lines keep their full covariances
    CONVERGED = auto()
    RESUMED = auto()  # in place of all the others: an earlier fit goes on, with its rank, its basis and its covariances


@record
class State:
    """Both sides, the noise, and what the main loop remembers."""

    sides: Sides
    noise: Noise
    predicted: Array  # at the sample's cells
    squared: Array  # the residuals there, as they set the weights
    phase: Phase = Phase.OFFSETS
    phase_sweeps: int = 0  # made in this phase
    inflation: float = 1.0  # the noise's true variances over those in `noise`, which sees only part of the leverage
    patterns: tuple[PatternFeatures | None, PatternFeatures | None] = (None, None)
    sweeps: int = 0
    change: float = np.inf  # the last sweep's mean squared change of predictions, over their posterior variance
    widest: int = 0  # the highest rank tried
    probed_noise: float = np.inf  # the noise variance when the residuals were last searched for more factors
    sharpened_noise: float = np.inf  # a fresh start of the noise must lie below this variance, so that none recurs
    rescues: int = 0  # times that lost lines were refitted
    confirmed_errors: float = 0.0  # the share of suspect cells that held-out cells last found to be errors
    is_noise_final: bool = False  # whether the choice between strict and lenient noise is closed

    @classmethod
    def first(cls, problem: Problem) -> State:
        """Offsets of zero, and no factor."""
        sides = []
        for lines in problem.lines:
            count, features = lines.features.shape
            zeros, scalars = np.zeros((count, 1)), np.tile([FIRST_LEVERAGE, 1.0], (count, 1))
            posterior = Posterior.of(zeros, zeros, scalars, np.float32)
            sides.append(Side(posterior, first_prior(features), np.zeros(1), np.eye(1), np.eye(1)))
        noise = Noise.fit(problem.sample.values**2 + 2 * FIRST_LEVERAGE, problem.ties)
        return cls((sides[0], sides[1]), noise, np.zeros(len(problem.sample)), np.zeros(len(problem.sample)))

    @property
    def rank(self) -> int:
        return self.sides[0].posterior.width - 1

    @property
    def dtype(self) -> np.dtype:
        return self.sides[0].posterior.table.dtype

    def entering(self, phase: Phase) -> State:
        return replace(self, phase=phase, phase_sweeps=0)

    def with_side(self, axis: int, side: Side) -> State:
        return replace(self, sides=(side, self.sides[1]) if axis == 0 else (self.sides[0], side))
