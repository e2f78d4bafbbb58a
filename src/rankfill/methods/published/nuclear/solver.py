"""The loop round the sweeps: lowering the penalty by stages, making room for the rank, and stopping."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context
from rankfill.methods.published.nuclear.iterate import Iterate
from rankfill.methods.published.nuclear.sweep import sweep

ROUGH, PRECISE = 1e-3, 1e-5  # relative excess of the objective: for a trial of a penalty, and for a result
LEAST_PENALTY = 1e-6  # on a path; reached where the offsets leave nothing to fit
_CALM = 2  # settled sweeps in a row end a solve, as a spare column takes a sweep to find its way
_DESCENT = 0.6  # the most that the penalty falls in a sweep; a sudden fall lets in components that must then die out
_PROBES = 4  # sweeps of subspace iteration, to find the penalty at which the first component enters
_TRIAL_SWEEPS = 60  # a rough fit that needs more is at a hopeless setting


class Solver(ABC):
    """Minimises a loss on one matrix plus a penalty times the nuclear norm."""

    max_sweeps: int

    def __init__(self, seed: int) -> None:
        self.seed = seed

    @abstractmethod
    def advance(self, state: Iterate, penalty: float) -> tuple[Iterate, float]:
        """One iteration, and an estimate of the relative excess of the objective over its least."""

    def probe(self, state: Iterate) -> Iterate:
        """From a start of rank 0, find about the least penalty that keeps it so, and make that its penalty."""
        for _ in range(_PROBES):
            state, _ = self.advance(state, np.inf)
        return replace(state, penalty=max(state.ceiling, LEAST_PENALTY))

    def solve(
        self,
        state: Iterate,
        penalty: float,
        tolerance: float,
        context: Context | None = None,
        stage: str = "solving",
        most_rank: float = np.inf,
    ) -> Iterate:
        """Iterate from `state`. It stops once the rank passes `most_rank`. A context gets progress and checkpoints."""
        context = context or Context()
        state = self.probe(state) if np.isinf(state.penalty) else state
        state, done, calm = context.checkpoint.load(stage) or (state, 0, 0)
        most = self.max_sweeps if tolerance < ROUGH else _TRIAL_SWEEPS
        while calm < _CALM and done < most and state.rank <= most_rank:
            swept, excess = self.advance(state, max(penalty, _DESCENT * state.penalty))
            state, done = swept.resized(self.seed), done + 1
            settled = excess <= tolerance and state.penalty == penalty and len(state.singular) <= len(swept.singular)
            calm = calm + 1 if settled else 0
            context.checkpoint.save(stage, (state, done, calm))
            context.progress(stage, done, None)
        return replace(state, converged=calm == _CALM)


class LeastSquares(Solver):
    """Half the sum of squared residuals, wherever the shards are."""

    max_sweeps = 1000
    _SLOWNESS = 10  # the excess is taken to be this many times one sweep's gain

    def __init__(self, matrix: Matrix, repeats: int, seed: int) -> None:
        super().__init__(seed)
        self.matrix, self.step = matrix, 1 / repeats

    def advance(self, state: Iterate, penalty: float) -> tuple[Iterate, float]:
        state, gain = sweep(self.matrix, state, penalty, self.step)
        return state, self._SLOWNESS * gain.residual / max(gain.objective, 1e-300)
