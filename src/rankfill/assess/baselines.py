"""Simple ways to fill a gap, which a completion has to beat."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rankfill.assess.scores import Yardstick
from rankfill.data.entries import COLS, ROWS, Array, Entries
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard
from rankfill.execution.statistics import column_statistics, read_schema
from rankfill.methods.published.nuclear.offsets import fit_offsets

Baseline = Callable[[Matrix, Entries], Array]  # from the cells to learn from, a value for each of some others


def baselines_for(is_table: bool, times: Array | None) -> dict[str, Baseline]:
    """The baselines that suit this data, by name."""
    found: dict[str, Baseline] = {"column median": column_median, "offsets only": partial(offsets, is_table=is_table)}
    return found if times is None else {**found, "interpolation": partial(interpolation, times=times)}


def column_median(matrix: Matrix, cells: Entries) -> Array:
    """Each column's median. An empty column takes the median of the others'."""
    columns = column_statistics(matrix)
    seen = columns.count > 0
    return np.where(seen, columns.centre, np.quantile(columns.centre[seen], 0.5, method="lower"))[cells.cols]


def offsets(matrix: Matrix, cells: Entries, is_table: bool) -> Array:
    """A level for each row plus one for each column, fitted robustly and shrunk. A table is standardised first."""
    yardstick = Yardstick.of(read_schema(matrix, (), is_table))
    fitted = fit_offsets(matrix.derive(_standardised, yardstick), seed=0, robust=True)
    levels = fitted.centre + fitted.lines[ROWS][cells.rows] + fitted.lines[COLS][cells.cols]
    return yardstick.centres[cells.cols] + yardstick.spreads[cells.cols] * levels


def _standardised(shard: Shard, yardstick: Yardstick) -> Shard:
    values = yardstick.standardise(shard.values, shard.entries().cols)
    return replace(shard, values=values.astype(shard.values.dtype, copy=False))


def interpolation(matrix: Matrix, cells: Entries, times: Array) -> Array:
    """A straight line between the column's neighbouring observations, and the nearest one beyond its ends."""
    order = np.argsort(cells.cols, kind="stable")
    found = np.empty(len(cells))
    found[order] = np.concatenate(matrix.map(COLS, _interpolate, cells.cols[order], times[cells.rows[order]], times))
    empty = np.isnan(found)
    return np.where(empty, column_median(matrix, cells), found) if empty.any() else found


def _interpolate(shard: Shard, cols: Array, asked: Array, times: Array) -> Array:
    """The values at the times `asked` in this shard's columns, with NaN in an empty one. `cols` is sorted."""
    edges = np.searchsorted(cols, np.arange(shard.start, shard.stop + 1))
    asked, edges = asked[edges[0] : edges[-1]], edges - edges[0]
    found = np.full(len(asked), np.nan)
    for line in np.flatnonzero((np.diff(edges) > 0) & (shard.counts() > 0)):
        own, wanted = slice(*shard.pointers[line : line + 2]), slice(*edges[line : line + 2])
        order = np.argsort(shard.others[own], kind="stable")
        found[wanted] = np.interp(asked[wanted], times[shard.others[own][order]], shard.values[own][order])
    return found
