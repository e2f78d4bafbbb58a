"""The tasks that turn labels into positions when no machine has all the observations.

Each chunk is checked and numbered on its own. The chunks' labels are merged into those of the whole, and each chunk
is then renumbered by them.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rankfill.data.entries import COLS, ROWS, UNSEEN, Array, Entries, Fields
from rankfill.data.labels import Labels, encode
from rankfill.data.observations import LARGE, Observations, weighted
from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.execution.dask.parcel import Parcel
from rankfill.execution.dask.sources import Chunk
from rankfill.execution.digest import combined, digest

ValueReader = Callable[[Any], tuple[Array, Fields]]  # from a column to its numbers, with NaN for a gap
LabelReader = Callable[[Any], tuple[Array, Labels]]  # from a column to its codes, and what they stand for
LOOKUP_LOCK = threading.Lock()  # pandas builds an index's hash table on first use, and not safely for threads


@record
class Numbered:
    """A chunk's entries, by its own labels. The values are float32 if they came so."""

    entries: Entries
    labels: tuple[Labels, Labels]
    digest: int


@record
class Tally:
    """What some parts hold."""

    labels: tuple[Labels, Labels]
    counts: tuple[Array, Array]  # of each label's entries
    is_float32: bool
    fields: frozenset[str]
    digests: tuple[int, ...] = ()  # one for each part


def check(
    read_labels: LabelReader, read_values: ValueReader, chunks: Sequence[Chunk], has_weights: bool = False
) -> Parcel:
    """A part's chunks, each checked and numbered. A line with an empty value gives labels and no entry."""
    return Parcel(
        [_number(chunk, read_labels, read_values, has_weights) for chunk in chunks if len(chunk.columns[ROWS])]
    )


def tally(part: Parcel) -> Parcel:
    """The tally of one checked part."""
    merged = _merged([_of_chunk(chunk) for chunk in part.value])
    return Parcel(replace(merged, digests=(_digest(part.value),)))


def merge(tallies: Sequence[Parcel]) -> Parcel:
    """The tally of several parts together."""
    return Parcel(_merged([parcel.value for parcel in tallies]))


def renumber(expected: int, part: Parcel, whole: Parcel) -> Parcel:
    """A part's entries by their positions in the whole matrix. It may have been read again since it was tallied."""
    total, pieces = whole.value, []
    shape = len(total.labels[ROWS]), len(total.labels[COLS])
    kind = np.float32 if total.is_float32 and total.counts[ROWS].sum() >= LARGE else np.float64
    for chunk in part.value:
        with LOOKUP_LOCK:
            rows, cols = (total.labels[axis].find(chunk.labels[axis].values) for axis in (ROWS, COLS))
        own = chunk.entries
        pieces.append(Entries(rows[own.rows], cols[own.cols], own.values.astype(kind, copy=False), shape, own.fields))
    nothing = Entries(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, kind), shape)
    entries = pieces[0] if len(pieces) == 1 else Entries.join([nothing, *pieces])
    if _digest(part.value) != expected or UNSEEN in (entries.rows.min(initial=0), entries.cols.min(initial=0)):
        raise InputError(
            "The data had to be read again, and it has changed since the fit began. Leave the files alone during "
            "a fit. Write a Dask DataFrame that differs from one computation to the next to Parquet first."
        )
    return Parcel(entries.having(total.fields))


def _number(chunk: Chunk, read_labels: LabelReader, read_values: ValueReader, has_weights: bool) -> Numbered:
    try:
        (rows, row_labels), (cols, col_labels) = map(read_labels, chunk.columns[:2])
        is_clicks = len(chunk.columns) - has_weights == 2
        values, fields = (np.ones(len(rows)), {}) if is_clicks else read_values(chunk.columns[2])
        entries = Entries(rows, cols, values, (len(row_labels), len(col_labels)), fields)
        entries = weighted(entries, chunk.columns[-1] if has_weights else None)
        entries = entries.take(~np.isnan(entries.values))
        Observations.of(entries, row_labels, col_labels).check_finite()
    except InputError as error:
        raise InputError(f"{chunk.place}: {error}") from None
    return Numbered(entries, (row_labels, col_labels), digest(entries))


def _digest(chunks: Sequence[Numbered]) -> int:
    return combined(chunk.digest for chunk in chunks)


def _of_chunk(chunk: Numbered) -> Tally:
    entries = chunk.entries
    rows, cols = (
        np.bincount(lines, minlength=n) for lines, n in zip((entries.rows, entries.cols), entries.shape, strict=True)
    )
    return Tally(chunk.labels, (rows, cols), entries.values.dtype == np.float32, frozenset(entries.fields))


def _merged(tallies: Sequence[Tally]) -> Tally:
    (row_labels, rows), (col_labels, cols) = _merged_axis(tallies, ROWS), _merged_axis(tallies, COLS)
    return Tally(
        (row_labels, col_labels),
        (rows, cols),
        all(tally.is_float32 for tally in tallies),
        frozenset().union(*(tally.fields for tally in tallies)),
        tuple(digest for tally in tallies for digest in tally.digests),
    )


def _merged_axis(tallies: Sequence[Tally], axis: int) -> tuple[Labels, Array]:
    named = [tally for tally in tallies if len(tally.labels[axis])]
    if not named:
        return Labels([]), np.zeros(0, np.int64)
    every = functools.reduce(Labels.extended, [tally.labels[axis].values for tally in named[1:]], named[0].labels[axis])
    codes, labels = encode(every.values)
    return labels, np.bincount(codes, np.concatenate([tally.counts[axis] for tally in named])).astype(np.int64)
