"""All the series at once, as a Gaussian field on a grid of cycles, phases and series."""

from __future__ import annotations

import math

import numpy as np

from rankfill.data.entries import COLS, Array, Entries
from rankfill.data.records import record
from rankfill.methods.time.field import Field

_FEW = np.array([3.0, 30.0])  # simulated misses that a prior is worth: at one depth, and in a series, where they run


@record
class Folding:
    """How entries, by time and series, become a standardised array of (cycles, phases, series)."""

    steps: Array  # each row's place in time
    shape: tuple[int, ...]
    centres: Array  # (cols,)
    scales: Array  # (cols,)

    @classmethod
    def of(cls, entries: Entries, steps: Array, cycle: tuple[int, ...], has_own_units: bool) -> Folding:
        """`cycle` is the shape of one cycle, such as (7, 24)."""
        n_cols = entries.shape[COLS]
        groups = np.arange(n_cols) * has_own_units
        own = groups[entries.cols]
        counts = np.bincount(own, minlength=n_cols).clip(1)
        centres = np.bincount(own, entries.values, n_cols) / counts
        scales = np.sqrt(np.bincount(own, (entries.values - centres[own]) ** 2, n_cols) / counts)
        shape = math.ceil((steps[-1] + 1) / math.prod(cycle)), *cycle, n_cols
        return cls(steps, shape, centres[groups], np.where(scales > 0, scales, 1.0)[groups])

    def places(self, rows: Array, cols: Array) -> Array:
        return self.steps[rows] * self.shape[-1] + cols

    def array(self, entries: Entries) -> Array:
        """With NaN in a gap. Several entries in one place count as their mean."""
        places = self.places(entries.rows, entries.cols)
        scores = (entries.values - self.centres[entries.cols]) / self.scales[entries.cols]
        sums, counts = (np.bincount(places, each, math.prod(self.shape)) for each in (scores, None))
        return np.divide(sums, counts, out=np.full(len(sums), np.nan, np.float32), where=counts > 0).reshape(self.shape)


@record
class Grid:
    """An estimate of each cell from all the others. The arrays have the layout's shape and units."""

    layout: Folding
    field: Field
    is_gap: Array
    means: Array
    variances: Array

    @classmethod
    def fit(cls, entries: Entries, layout: Folding, first: Field, rng: np.random.Generator) -> Grid:
        array = layout.array(entries)
        field, start = first.learned(array, rng)
        return cls._solved(array, layout, field, start, rng)

    def given(self, entries: Entries, rng: np.random.Generator) -> Grid:
        """The same field, told these entries."""
        return self._solved(self.layout.array(entries), self.layout, self.field, self.means, rng)

    @classmethod
    def _solved(cls, array: Array, layout: Folding, field: Field, start: Array, rng: np.random.Generator) -> Grid:
        """The misses in simulations give the variance of gaps that lie alike."""
        is_gap, least = np.isnan(array), np.broadcast_to(field.least_variances, array.shape)
        simulated = field.simulated(field.shocks(rng), is_gap)
        filled = field.filled(np.concatenate([np.where(is_gap, start, array)[None], simulated * ~is_gap]), is_gap)
        means = filled[0] - ~is_gap * least * field.pull(filled[:1])[0]  # an observed cell does not predict itself

        ratios = (np.square(simulated - filled[1:]) / least).mean(0)[is_gap]
        fitted, variances = np.ones(len(ratios)), least.copy()
        for kinds, few in zip((_depths(is_gap)[is_gap], np.nonzero(is_gap)[-1]), _FEW / len(simulated), strict=True):
            fitted *= ((np.bincount(kinds, ratios / fitted) + few) / (np.bincount(kinds) + few))[kinds]
        variances[is_gap] *= fitted.clip(1)
        return cls(layout, field, is_gap, means, variances)

    def moments(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        places, scales = self.layout.places(rows, cols), self.layout.scales[cols]
        return self.layout.centres[cols] + scales * self.means.take(places), scales**2 * self.variances.take(places)

    def noise(self, rows: Array, cols: Array, rng: np.random.Generator) -> Array:
        """What the field misses in a simulation with these cells, and all the gaps, hidden."""
        is_gap, places = self.is_gap.copy(), self.layout.places(rows, cols)
        is_gap.flat[places] = True
        simulated = self.field.simulated(rng.standard_normal((1, *is_gap.shape), np.float32), is_gap)
        misses = simulated - self.field.filled(simulated * ~is_gap, is_gap)
        return misses.take(places) / np.sqrt(self.variances.take(places))


def _depths(is_gap: Array) -> Array:
    """A number that cells share if they lie about as far from an observation, both in time and among the series."""
    table = is_gap.reshape(-1, is_gap.shape[-1])
    steps = np.arange(len(table), dtype=np.float32)[:, None]
    before = steps - np.maximum.accumulate(np.where(table, -np.inf, steps))
    after = np.minimum.accumulate(np.where(table, np.inf, steps)[::-1])[::-1] - steps
    # The variance of a random walk, between two known values or past the last.
    walk = 1 / (1 / before.clip(1) + 1 / after.clip(1) + 1 / len(table))
    depths = np.rint(2 * np.log2(3 * walk)).astype(np.int32)
    return (2 * depths + table.all(1, keepdims=True)).reshape(is_gap.shape)
