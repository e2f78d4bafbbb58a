"""A guessed limit gives way to a fit that knows better."""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.limits import Limits
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Model
from rankfill.methods.transforms.units import Units

_PROBES, _SELDOM = 20_000, 0.01  # cells in which a fit is set against the limits; the share that may pass them
_PLAINLY = 20.0  # standard deviations past a limit: only a fit that the observed cells bear out closely gets so far


def not_overruled(limits: Limits, units: Units | None, model: Model, inner: Matrix, seed: int) -> Limits:
    """Open each limit that the model plainly passes in the gaps. If observed cells pass it too, they saturate."""
    size, ends = len(limits.low), np.array([limits.low, limits.high])
    sides = np.array([[-1], [1]])

    def share_past(rows: Array, cols: Array) -> Array:
        at, predicted = cols * (size > 1), model.predict(rows, cols)
        inner_ends = [own if units is None else units.forward(np.nan_to_num(own), cols) for own in ends[:, at]]
        excess = np.where(np.isfinite(ends[:, at]), sides * (predicted - inner_ends), 0)

        def share(is_past: Array) -> Array:
            return np.array([np.bincount(at, own, size) for own in is_past]) / np.bincount(at, minlength=size).clip(1)

        if (
            share(excess > np.abs(predicted - np.median(predicted)).mean() / 2) <= _SELDOM
        ).all():  # variances are dear in a large fit
            return np.zeros((2, size))
        return share(excess > _PLAINLY * np.sqrt(model.variance(rows, cols)))

    rng = np.random.default_rng(seed)
    anywhere = share_past(*(rng.integers(length, size=_PROBES, dtype=np.int32) for length in inner.shape))
    if not anywhere.any():
        return limits
    seen = inner.sample(_PROBES, seed)
    return Limits(*np.where(anywhere > _SELDOM + 2 * share_past(seen.rows, seen.cols), sides * np.inf, ends))
