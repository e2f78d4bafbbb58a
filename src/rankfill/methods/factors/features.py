"""The features on which a line's prior mean depends: a constant, the user's, and the pattern of observed cells."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record

_JUDGED = 1024  # lines by which a factor is judged
_FARTHEST = 50.0  # standard deviations at which a feature is cut, so that one wild value makes no wild prediction


@record
class Standardiser:
    """Standardises features, over the lines that have entries."""

    centre: Array
    spread: Array  # infinite for a feature that is the same on all those lines
    reach: float = _FARTHEST

    @classmethod
    def of(cls, features: Array | None, counts: Array) -> Standardiser:
        if features is None:
            return cls(np.empty(0), np.empty(0))
        seen = features[counts > 0]
        size = np.maximum(np.abs(seen).max(0), np.finfo(seen.dtype).tiny)
        spread = (seen / size).std(0, dtype=float)
        return cls(seen.mean(0, dtype=float), np.where(spread > 100 * np.finfo(seen.dtype).eps, spread * size, np.inf))

    def standardised(self, features: Array) -> Array:
        return np.clip((features - self.centre) / self.spread, -self.reach, self.reach)

    def design(self, features: Array | None, lines: int) -> Array:
        """The constant 1, then the standardised features. Lines past the end of `features` get average ones."""
        design = np.zeros((lines, 1 + len(self.centre)), np.float32)
        design[:, 0] = 1
        if features is not None and len(self.centre):
            design[: len(features), 1:] = self.standardised(features)
        return design


@record
class Lines:
    """What is known of a side's lines without reading a value."""

    counts: Array  # of entries, each as often as its weight says
    features: Array  # (lines, features), float32; the first is the constant 1

    def with_features(self, more: Array) -> Lines:
        return Lines(self.counts, np.concatenate([self.features, more], axis=1, dtype=np.float32))

    @cached_property
    def occupied(self) -> Array:
        return np.flatnonzero(self.counts)

    @cached_property
    def gram(self) -> Array:
        """`features.T @ features`, over the occupied lines."""
        features = self.features[self.occupied].astype(float)
        return features.T @ features

    @cached_property
    def some(self) -> Array:
        """Some occupied lines, spread evenly over the entries."""
        ends = np.cumsum(self.counts)
        return np.searchsorted(
            ends,
            np.linspace(0, ends[-1], min(_JUDGED, max(int(ends[-1]), len(self.occupied))), endpoint=False),
            side="right",
        )
