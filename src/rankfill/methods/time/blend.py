"""The weights of the time view's estimates at each cell, which follow their variances as held-out cells advise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.methods.time.estimates import Estimated

_PRIOR_CELLS = 10.0  # that the estimates' own variances are worth
_POOLING = 30.0  # runs of cells, that all the series together are worth to each
_WILD = 20.0  # times a large squared miss, from which a cell counts for less than its square
_SCORING_STEPS = 8  # of the regression of squared misses on variances, each half of Fisher's
_REACH = 9.0  # of an offset: an estimate that falls so far behind has no weight left
_TINY = 1e-100


@record
class Blend:
    """An estimate's variance v counts as `scale * v ** growth`. Its weight is `exp(offset)` over a power of that."""

    scales: Array  # (estimates, series)
    growths: Array  # (estimates, 1): an estimate may be too sure deep in a gap, and yet right beside an observation
    offsets: Array  # (estimates, 2, series): at a time with a value, and without. Minus infinity where one is no use
    power: float = 1.0
    inflation: float = 1.0  # of the weighted mean of the variances

    @classmethod
    def plain(cls, serves: Array) -> Blend:
        """By their precisions, among the estimates that serve each series."""
        offsets = np.where(serves, 0.0, -np.inf)[:, None].repeat(2, 1)
        return cls(np.ones(serves.shape), np.ones((len(serves), 1)), offsets)

    def weights(self, cells: Estimated) -> Array:
        """(estimates, cells)."""
        offsets = self.offsets[:, cells.is_bare.astype(int), cells.cols]
        logits = offsets - self.power * np.log(self._corrected(cells))
        weights = np.exp(logits - logits.max(0))
        return weights / weights.sum(0)

    def moments(self, cells: Estimated) -> tuple[Array, Array]:
        weights = self.weights(cells)
        return (weights * cells.means).sum(0), self.inflation * (weights * self._corrected(cells)).sum(0)

    def fitted(self, held: Estimated, values: Array, runs: Array) -> Blend:
        """The blend that comes nearest to the values of held-out cells. `runs` numbers the run that each lies in."""
        n_cols, trust = self.scales.shape[1], len(values) / (len(values) + _PRIOR_CELLS)
        variances = held.variances.clip(_TINY)
        scores, centres = _capped(np.square(held.means - values) / variances), np.log(variances).mean(1, keepdims=True)
        slopes = _slopes(scores, logs := np.log(variances) - centres)
        scores, units = scores * np.exp(-slopes * logs), np.exp(-slopes * centres)
        pooled = scores.mean(1, keepdims=True) ** trust

        # The weights come before each series' own scales, which would tell them the winner at each held-out run.
        found = replace(self, scales=pooled * units * np.ones(n_cols), growths=1 + slopes)._weighted(held, values)
        mean, variance = found.moments(held)
        parts = 1 / np.bincount(runs)[runs]  # the cells of a run err alike, and count as one
        sums = np.array([np.bincount(held.cols, parts * each, n_cols) for each in scores])
        scales = units * (sums + _POOLING * pooled) / (np.bincount(held.cols, parts, n_cols) + _POOLING)
        return replace(found, scales=scales, inflation=float(_capped((mean - values) ** 2 / variance).mean() ** trust))

    def _corrected(self, cells: Estimated) -> Array:
        return self.scales[:, cells.cols] * cells.variances.clip(_TINY, 1 / _TINY) ** self.growths

    def _weighted(self, held: Estimated, values: Array) -> Blend:
        """With the offsets and the power that do best. A miss counts beside those at times of its own kind."""
        from scipy.optimize import minimize

        def moved(change: Array) -> Blend:
            offsets = self.offsets + change[1:].reshape(-1, 2, 1).cumsum(1)
            return replace(self, offsets=offsets, power=self.power * np.exp(change[0]))

        def loss(change: Array) -> float:
            squares = np.square(moved(change).moments(held)[0] - values)
            losses = (len(kind) * np.log(_capped(squares[kind]).mean()) for kind in kinds if len(kind))
            return float(sum(losses) + change @ change) / len(values)

        kinds, start = (np.flatnonzero(held.is_bare), np.flatnonzero(~held.is_bare)), np.zeros(2 * len(held.means) + 1)
        return moved(minimize(loss, start, method="L-BFGS-B", bounds=[(-_REACH, _REACH)], tol=1e-6).x)


def _slopes(scores: Array, logs: Array) -> Array:
    """Of the logarithm of each estimate's mean squared score, on the centred logarithm of its variance."""
    slopes, information = np.zeros((len(scores), 1)), np.square(logs).sum(1, keepdims=True) + _PRIOR_CELLS
    for _ in range(_SCORING_STEPS):
        left = scores * np.exp(-slopes * logs)
        gradient = (logs * left / left.mean(1, keepdims=True)).sum(1, keepdims=True) - _PRIOR_CELLS * slopes
        slopes = (slopes + gradient / information / 2).clip(-0.5, 0.5)
    return slopes


def _capped(squares: Array) -> Array:
    return squares.clip(_TINY, _WILD * np.quantile(squares, 0.9, axis=-1, keepdims=True) + _TINY)
