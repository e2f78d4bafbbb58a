"""What every method takes and gives. All positions are int32, and -1 is a label that the fit never saw."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from rankfill.entries import Array, Entries
from rankfill.execution.matrix import Matrix
from rankfill.methods.lowrank import LowRank
from rankfill.records import record


class Model(Protocol):
    """One stage of a fit: an immutable record, which may wrap another. Its results are new float64 arrays."""

    @property
    def linear(self) -> LowRank:
        """The linear fit, before any refining or clipping."""

    def predict(self, rows: Array, cols: Array) -> Array:
        """The value at each cell."""

    def predict_rows(self, rows: Array) -> Array:
        """`predict` for every column of these rows: (len(rows), cols)."""

    def variance(self, rows: Array, cols: Array) -> Array:
        """Of what an unobserved cell would show, about `predict`: the fit's own plus that of the ordinary noise."""

    def draw(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        """One joint draw of what these unobserved cells would show, gross errors aside."""

    def suspicion(self, entries: Entries) -> Array:
        """The probability that each of these fitted observations is a gross error."""

    def fold_in(self, entries: Entries, features: Array | None = None) -> Model:
        """The model of new rows against the same columns. No row's result depends on the others."""


@record
@dataclass(frozen=True, eq=False)
class Fit:
    """A model, and how the solver got there."""

    model: Model
    converged: bool
    n_iter: int
    details: Mapping[str, Any] = field(default_factory=dict)  # what the fit chose: scale, penalty, rounds


class Checkpoint(Protocol):
    """Where a long fit keeps its state. A stage is a name that is unique within the fit; a state is a record."""

    def load(self, stage: str) -> Any:
        """The state last saved for this stage of this same fit, or None."""

    def save(self, stage: str, state: Any) -> None:
        """Offer the state after an iteration. The checkpoint decides how often to write."""


class NoCheckpoint:
    """Keeps nothing."""

    def load(self, stage: str) -> Any:
        return None

    def save(self, stage: str, state: Any) -> None:
        return None


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Tell nobody."""


@dataclass(frozen=True, eq=False)
class Context:
    """All that a method is told beside the observations and its own settings."""

    seed: int = 0
    bounds: tuple[float, float] | None = None  # the user's; either may be infinite
    features: tuple[Array | None, Array | None] = (None, None)  # (lines, features) for rows and columns; finite
    times: Array | None = None  # float64, not decreasing: where each row lies, if the rows are ordered
    progress: Callable[[str, int, int | None], None] = no_progress  # the stage, steps done, steps in all if known
    checkpoint: Checkpoint = field(default_factory=NoCheckpoint)


class Method(Protocol):
    """A frozen dataclass of settings, all optional. An impossible setting is an `InputError`."""

    name: ClassVar[str]

    def fit(self, matrix: Matrix, context: Context) -> Fit:
        """Fit a matrix with at least one entry. The model is a `Pipeline`."""
