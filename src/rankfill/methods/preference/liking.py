"""From ratings, counts or clicks to what the preference view fits: a target and a weight for each observed cell."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard

_LOWEST = 1 / 3  # the target of the lowest value, where a gap has 0 and the highest 1: it was chosen, after all
_SAMPLE, _KNOTS = 20_000, 32


@record
class Liking:
    """A value counts by its rank among all the values, so stars, play counts and prices need no scale."""

    values: Array  # increasing
    targets: Array
    typical: float  # the total weight of the observations of a cell, on average

    @classmethod
    def of(cls, matrix: Matrix, seed: int) -> Liking:
        sample = matrix.sample(_SAMPLE, seed)
        weights = sample.having(["weights"]).fields["weights"].astype(float)
        values, places = np.unique(sample.values.astype(float), return_inverse=True)
        masses = np.bincount(places, weights)
        ranks = np.cumsum(masses) - masses / 2
        kept = np.unique(np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], _KNOTS)))
        targets = np.interp(ranks[kept], ranks[[0, -1]], (_LOWEST, 1.0))
        return cls(values[kept], targets, float(weights.sum()) / len(np.unique(sample.cell_numbers())))

    def target(self, values: Array) -> Array:
        return np.interp(values, self.values, self.targets)

    def gain(self, targets: Array) -> Array:
        """The worth of listing cells with these targets: nothing for the lowest value, and 1 for the highest."""
        return ((targets - _LOWEST) / (1 - _LOWEST)).round(3)

    def cells(self, shard: Shard) -> Shard:
        """Each cell once, with its mean target. Its weight grows as the logarithm of its repeats."""
        targets, weights = self.target(shard.values), shard.fields.get("weights")
        entries = shard.entries()
        numbers, masses = entries.cell_numbers(shard.axis), np.ones(1) if weights is None else weights
        if not np.diff(np.sort(numbers)).all():
            _, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
            masses = np.bincount(places, weights)
            targets = np.bincount(places, targets if weights is None else targets * weights) / masses
            shard = shard.take(
                firsts, np.searchsorted(entries.along(shard.axis)[0][firsts], np.arange(shard.start, shard.stop + 1))
            )
        weights = np.full(len(targets), np.log1p(masses / self.typical) / np.log(2), np.float32)
        return replace(shard, values=targets.astype(np.float32), fields={"weights": weights})
