"""Tell a minority of rows of another kind from gross errors.

Errors fall anywhere. Extremes that keep coming together, and at much the same place, are real.
"""

from __future__ import annotations

import numpy as np

from rankfill.data.entries import Array

_FEWEST_ROWS, _BY_CHANCE = 3, 0.01  # two extremes go together if so many rows show it, and a table seldom would
_NEAREST = 3.0  # of an extreme, in its column's scales
_FURTHEST = 1000.0  # rows further out would leave the covariance too ill-conditioned
_LOOSEST = 4.0  # the interquartile range of a minority's values. Rows in the wrong unit have more, and a code has none


def minority_cells(scores: Array) -> Array:
    """Which cells of a standardised table, with NaN for gaps, are the extremes that such rows share."""
    from scipy.special import bdtrc

    sides = np.hstack([scores, -scores])
    far, seen = ((sides > _NEAREST) & (sides < _FURTHEST)).astype(float), (~np.isnan(sides)).astype(float)
    for side in np.flatnonzero(far.any(0)):
        low, high = np.quantile(sides[far[:, side] > 0, side], [0.25, 0.75])
        far[:, side] *= 0 < high - low < min(_LOOSEST, low - _NEAREST)  # a mere tail crowds against its start
    together, chances = far.T @ far, far.T @ seen
    np.fill_diagonal(together, 0)
    pairs = np.nonzero((together >= _FEWEST_ROWS) & (2 * together >= chances))
    rates = far.sum(0) / seen.sum(0).clip(1)
    by_chance = bdtrc(together[pairs] - 1, chances[pairs].astype(int), rates[pairs[1]])
    linked = np.zeros_like(together)
    linked[pairs] = by_chance * scores.shape[1] ** 2 < _BY_CHANCE
    return np.logical_or(*np.hsplit(far * (far @ linked) > 0, 2))
