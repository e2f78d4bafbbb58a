"""A shard: all the entries of a run of rows, or of columns. Either is called a line."""

from __future__ import annotations

import math
from dataclasses import field, replace

import numpy as np

from rankfill.data.entries import FIELD_DEFAULTS, ROWS, Array, Entries, Fields, taken
from rankfill.data.records import record
from rankfill.execution.threads import run_all
from rankfill.linalg.cells import count_lines, scatter

LINE_COST = 16  # solving for one line costs about as much as reading this many entries
_ONE_SHARD_WORK = 8192  # in entries; the number of shards doubles each time the work grows fourfold from here
_THREADED_SORT = 200_000  # entries; below this, starting threads costs more than it saves
_NO_FIELDS = {name: np.full(0, default) for name, default in FIELD_DEFAULTS.items()}


@record
class Shard:
    """Lines `start` to `stop` of one axis in compressed form. Within a line the order is arbitrary but repeatable."""

    axis: int
    start: int
    pointers: Array  # int64, from 0: line `start + i` owns entries `pointers[i]:pointers[i + 1]`
    others: Array  # int32: each entry's position on the other axis
    values: Array
    shape: tuple[int, int]  # of the whole matrix
    fields: Fields = field(default_factory=dict)

    @property
    def stop(self) -> int:
        return self.start + len(self.pointers) - 1

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array, Array]:
        """As the compiled sweep reads them. A field that the entries lack is empty."""
        censoring, weights, softness = (self.fields.get(name, empty) for name, empty in _NO_FIELDS.items())
        return self.pointers, self.others, self.values, censoring, weights, softness

    def counts(self) -> Array:
        """The number of entries in each line."""
        return np.diff(self.pointers)

    def masses(self) -> Array:
        """The total weight of each line."""
        if "weights" not in self.fields:
            return self.counts()
        lines = np.arange(self.stop - self.start)
        return np.bincount(np.repeat(lines, self.counts()), self.fields["weights"], len(lines))

    def entries(self) -> Entries:
        """The shard's entries, by their positions in the whole matrix."""
        lines = np.repeat(np.arange(self.start, self.stop, dtype=np.int32), self.counts())
        rows, cols = (lines, self.others) if self.axis == ROWS else (self.others, lines)
        return Entries(rows, cols, self.values, self.shape, self.fields)

    def take(self, places: Array | slice, pointers: Array) -> Shard:
        """The entries at these places, which `pointers` parts into lines."""
        others, values, fields = self.others[places], self.values[places], taken(self.fields, places)
        return Shard(self.axis, self.start, pointers, others, values, self.shape, fields)

    def keep(self, mask: Array) -> Shard:
        """The same lines with only the entries where `mask` is true."""
        kept = np.flatnonzero(mask)
        return self.take(kept, np.searchsorted(kept, self.pointers))

    def lines(self, start: int, stop: int) -> Shard:
        """A view of some of the lines, by their positions in the whole matrix."""
        pointers = self.pointers[start - self.start : stop - self.start + 1]
        return replace(self.take(slice(pointers[0], pointers[-1]), pointers - pointers[0]), start=start)


def cut(counts: Array) -> list[int]:
    """The edges of shards of equal work. They depend on the data alone, so the thread count changes no sum."""
    work = np.cumsum(counts + LINE_COST)
    shards = 2 ** max(0, round(math.log2(work[-1] / _ONE_SHARD_WORK) / 2))  # 4 for 100,000 entries, 32 for 10 million
    inner = np.searchsorted(work, work[-1] * np.arange(1, shards) / shards, side="right")
    return sorted({0, *inner.tolist(), len(counts)})


def sort_lines(entries: Entries, axis: int, threads: int = 1) -> Shard:
    """All the entries as one shard, by a stable counting sort."""
    lines, others = entries.along(axis)
    pieces = threads if len(entries) > max(_THREADED_SORT, threads * entries.shape[axis]) else 1
    parts = [slice(len(entries) * i // pieces, len(entries) * (i + 1) // pieces) for i in range(pieces)]
    counts = np.zeros((pieces, entries.shape[axis]), np.int64)
    run_all(lambda i: count_lines(lines[parts[i]], counts[i]), range(pieces), threads)
    pointers = np.concatenate([[0], np.cumsum(counts.sum(0))])
    sorted_others = np.empty_like(others)

    def move(values: Array) -> Array:
        cursors, moved = pointers[:-1] + np.cumsum(counts, 0) - counts, np.empty_like(values)

        def move_part(i: int) -> None:
            scatter(lines[parts[i]], others[parts[i]], values[parts[i]], cursors[i], sorted_others, moved)

        run_all(move_part, range(pieces), threads)
        return moved

    fields = {name: move(values) for name, values in entries.fields.items()}
    return Shard(axis, 0, pointers, sorted_others, move(entries.values), entries.shape, fields)
