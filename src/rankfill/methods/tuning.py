"""Choosing a rank or a penalty on held-out cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from rankfill.entries import Array, Entries
from rankfill.execution.matrix import TUNING_SEED, Matrix
from rankfill.methods.base import Context
from rankfill.methods.losses import Loss
from rankfill.methods.lowrank import LowRank
from rankfill.records import record

_SHARE, _SMALL_SHARE = 0.1, 0.2  # of the cells; a small matrix must spare more to tell settings apart
_SMALL, _MOST_HELD = 2_000, 200_000  # entries. The held-out ones come to this machine
_DECISIVE = 2_000  # held-out cells; with so many, a loss is no accident, and counts twice against going on
_GAIN = 2e-3  # of the typical loss; less is no reason to try still higher ranks


class Candidate(Protocol):
    """A record that holds a trial fit."""

    @property
    def linear(self) -> LowRank: ...


@record
@dataclass(frozen=True)
class Trial:
    """One setting, and how it did on the held-out cells."""

    setting: float
    rank: int
    error: float


@record
@dataclass(frozen=True, eq=False)
class Search:
    """The trials so far, the best of them, and the fits of the best and of the last."""

    trials: tuple[Trial, ...]
    choice: int
    best: Any
    last: Any
    idle: int = 0  # trials since the last gain that was worth going on for

    @property
    def chosen(self) -> Trial:
        return self.trials[self.choice]

    def between_steps(self) -> float:
        """On a geometric grid, the lowest point of the parabola through the best trial and its two neighbours."""
        if not 0 < self.choice < len(self.trials) - 1:
            return self.chosen.setting
        before, best, after = self.trials[self.choice - 1 : self.choice + 2]
        bend = before.error + after.error - 2 * best.error
        steps = float(np.clip((before.error - after.error) / bend / 2, -0.5, 0.5)) if bend > 0 else 0.0
        return best.setting * (after.setting / best.setting) ** steps


@dataclass(frozen=True, eq=False)
class Holdout:
    """Training cells, and the measured cells that judge a fit to them."""

    train: Matrix
    held: Entries
    loss: Loss

    @classmethod
    def of(cls, matrix: Matrix, loss: Loss, seed: int) -> Holdout:
        """Split a matrix. If it is too small to split, nothing is held out and every fit scores zero."""
        share = _SMALL_SHARE if matrix.size < _SMALL else min(_SHARE, _MOST_HELD / matrix.size)
        train, held = matrix.split(share, seed + TUNING_SEED)
        return cls(train, held.measured(), loss) if train.size else cls(matrix, held.take(slice(0)), loss)

    def residuals(self, model: Any) -> Array:
        """Of anything that can `predict`, on the held-out cells."""
        return self.held.values - model.predict(self.held.rows, self.held.cols)

    def error(self, model: Any) -> float:
        """The held-out error of anything that can `predict`."""
        return self.loss.error(self.residuals(model))

    def search(
        self,
        settings: Sequence[float],
        fit: Callable[[float, Any], Candidate | None],
        start: Any,
        context: Context,
        stage: str,
        patience: int = 2,
    ) -> Search:
        """Try settings from the simplest model on, each by `fit(setting, last_fit)`, until `patience` bring no gain.

        `fit` may return None, for any setting but the first, to end the search.
        """
        search = context.checkpoint.load(stage) or Search((), 0, start, start)
        for setting in settings[len(search.trials) :]:
            if search.idle >= patience or (last := fit(setting, search.last)) is None:
                break
            linear = last.linear
            trials = (*search.trials, Trial(setting, linear.rank, self.error(linear)))
            gain = self.gain(linear, search.best.linear) if search.trials else np.inf
            choice, best = (len(trials) - 1, last) if gain > 0 else (search.choice, search.best)
            past_best = gain < -_GAIN and len(self.held) >= _DECISIVE
            search = Search(trials, choice, best, last, 0 if gain > _GAIN else search.idle + 1 + past_best)
            context.checkpoint.save(stage, search)
            context.progress(stage, len(trials), None)
        return search

    def gain(self, challenger: Any, holder: Any) -> float:
        """How much less the first model loses than the second, in typical losses, which a wild cell cannot inflate."""
        before, after = (self.loss.of(self.residuals(model)) for model in (holder, challenger))
        return float(np.mean(before - after)) / max(float(np.median(before)), 1e-30) if len(before) else 0.0
