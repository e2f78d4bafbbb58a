"""Bounds such as "<10" as values, for the stages that take only values."""

from __future__ import annotations

import numpy as np
from scipy.special import erfcx

from rankfill.entries import Entries
from rankfill.methods.base import Model


def settled(entries: Entries, model: Model | None) -> Entries:
    """Replace each bound by the value that the model expects beyond it: the mean of a truncated normal."""
    if entries.censoring is None or model is None:
        return entries
    at = np.flatnonzero(entries.censoring)
    bounds, side = entries.take(at), entries.censoring[at]
    mean = model.predict(bounds.rows, bounds.cols)
    deviation = np.sqrt(model.variance(bounds.rows, bounds.cols)).clip(np.finfo(np.float32).tiny)
    shortfall = side * (bounds.values - mean) / deviation
    values = entries.values.astype(float)
    values[at] = mean + side * deviation * np.sqrt(2 / np.pi) / erfcx(shortfall / np.sqrt(2))
    return Entries(entries.rows, entries.cols, values, entries.shape)
