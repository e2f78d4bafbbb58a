"""The tasks that turn labels into positions when no machine has all the observations.

Each chunk is checked and numbered on its own. The chunks' labels are merged into those of the whole, and each chunk
is then renumbered by them.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from rankfill.cluster.sources import Chunk
from rankfill.entries import COLS, MEASURED, ROWS, UNSEEN, Array, Entries
from rankfill.errors import InputError
from rankfill.execution.cluster.parcel import Parcel
from rankfill.execution.digest import combined, digest
from rankfill.files.arrow import is_text
from rankfill.files.cells import Missing, parse_column
from rankfill.labels import Labels, encode
from rankfill.observations import LARGE, Observations, real_numbers

LOOKUP_LOCK = threading.Lock()  # pandas builds an index's hash table on first use, and not safely for threads


@dataclass(frozen=True, eq=False)
class Numbered:
    """A chunk's entries, by its own labels. The values are float32 if they came so."""

    entries: Entries
    labels: tuple[Labels, Labels]
    digest: int


@dataclass(frozen=True, eq=False)
class Tally:
    """What some parts hold."""

    labels: tuple[Labels, Labels]
    counts: tuple[Array, Array]  # of each label's entries
    is_float32: bool
    has_bounds: bool
    digests: tuple[int, ...] = ()  # one for each part


def check(missing: Missing, chunks: Sequence[Chunk]) -> Parcel:
    """A part's chunks, each checked and numbered. A line with an empty value gives labels and no entry."""
    return Parcel([_number(chunk, missing) for chunk in chunks if len(chunk.columns[ROWS])])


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
        own, marks = chunk.entries, chunk.entries.censoring
        if marks is None and total.has_bounds:
            marks = np.full(len(own), MEASURED, np.int8)
        pieces.append(Entries(rows[own.rows], cols[own.cols], own.values.astype(kind, copy=False), shape, marks))
    nothing = Entries(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, kind), shape)
    entries = pieces[0] if len(pieces) == 1 else Entries.join([nothing, *pieces])
    if _digest(part.value) != expected or UNSEEN in (entries.rows.min(initial=0), entries.cols.min(initial=0)):
        raise InputError(
            "The data had to be read again, and it has changed since the fit began. Leave the files alone during "
            "a fit. Write a Dask DataFrame that differs from one computation to the next to Parquet first."
        )
    return Parcel(entries)


def _number(chunk: Chunk, missing: Missing) -> Numbered:
    try:
        (rows, row_labels), (cols, col_labels) = encode(chunk.columns[ROWS]), encode(chunk.columns[COLS])
        values, censoring = _values(chunk.columns[2], missing)
        entries = Entries(rows, cols, values, (len(row_labels), len(col_labels)), censoring)
        entries = entries.take(~np.isnan(values) & ~np.isin(values, missing.numbers))
        Observations.of(entries, row_labels, col_labels).check_finite()
    except InputError as error:
        raise InputError(f"{chunk.place}: {error}") from None
    return Numbered(entries, (row_labels, col_labels), digest(entries))


def _values(column: Any, missing: Missing) -> tuple[Array, Array | None]:
    """A column's numbers, with NaN for a gap, and its bounds. Text in Parquet is read as in any file."""
    if isinstance(column, pa.ChunkedArray) and is_text(column):
        parsed = parse_column(column, ".", missing)
        if parsed.unreadable is not None:
            cell = column[int(parsed.unreadable[0])]
            raise InputError(f'"{cell}" is not a number. Fix the cell, or mark it as empty with --missing "{cell}".')
        return parsed.values, parsed.censoring
    values = real_numbers(column, "The values")
    return values if values.dtype == np.float32 else values.astype(np.float64), None


def _digest(chunks: Sequence[Numbered]) -> int:
    return combined(chunk.digest for chunk in chunks)


def _of_chunk(chunk: Numbered) -> Tally:
    entries = chunk.entries
    rows, cols = (
        np.bincount(lines, minlength=n) for lines, n in zip((entries.rows, entries.cols), entries.shape, strict=True)
    )
    return Tally(chunk.labels, (rows, cols), entries.values.dtype == np.float32, entries.censoring is not None)


def _merged(tallies: Sequence[Tally]) -> Tally:
    (row_labels, rows), (col_labels, cols) = _merged_axis(tallies, ROWS), _merged_axis(tallies, COLS)
    return Tally(
        (row_labels, col_labels),
        (rows, cols),
        all(tally.is_float32 for tally in tallies),
        any(tally.has_bounds for tally in tallies),
        tuple(digest for tally in tallies for digest in tally.digests),
    )


def _merged_axis(tallies: Sequence[Tally], axis: int) -> tuple[Labels, Array]:
    named = [tally for tally in tallies if len(tally.labels[axis])]
    if not named:
        return Labels([]), np.zeros(0, np.int64)
    every = functools.reduce(Labels.extended, [tally.labels[axis].values for tally in named[1:]], named[0].labels[axis])
    codes, labels = encode(every.values)
    return labels, np.bincount(codes, np.concatenate([tally.counts[axis] for tally in named])).astype(np.int64)
