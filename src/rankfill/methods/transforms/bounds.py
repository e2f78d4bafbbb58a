"""Bounds such as "<10", for the refiners, which work on values."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array


def within_bounds(stated: Array, censoring: Array | None, predicted: Array) -> Array:
    """The stated values, with each bound that the prediction obeys replaced by the prediction."""
    if censoring is None:
        return stated
    return np.where(censoring * (predicted - stated) > 0, predicted, stated)
