"""Columns in Arrow. Conversions go through buffers: PyArrow's own import pandas, which is slower than a small fit."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.entries import Array

Cells = Any  # a column: `pa.Array` or `pa.ChunkedArray`

_SAMPLE = 200  # cells that say whether a column is text, and how its numbers are written
_GOLDEN = (5**0.5 - 1) / 2


def strings(texts: Sequence[str]) -> Cells:
    """A column of these texts."""
    joined = "".join(texts)
    lengths = map(len, texts if joined.isascii() else map(str.encode, texts))
    offsets = np.zeros(len(texts) + 1, np.int32)
    np.cumsum(np.fromiter(lengths, np.int32, len(texts)), out=offsets[1:])
    return pa.Array.from_buffers(pa.string(), len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(joined.encode())])


@cache
def text(value: str) -> Any:
    """A text as an argument of Arrow's functions."""
    return strings([value])[0]


def from_numpy(array: Array) -> Cells:
    """An array as a column. NaN becomes null, and objects become text."""
    if array.dtype == bool:
        return pa.Array.from_buffers(pa.bool_(), len(array), [None, _bits(array)])
    if array.dtype.kind not in "iuf":
        return (
            pa.array(array)
            if array.dtype.kind in "Mm"
            else strings(["" if cell != cell else str(cell) for cell in array.tolist()])
        )
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    valid = _bits(~np.isnan(array)) if array.dtype.kind == "f" else None
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [valid, pa.py_buffer(array)])


def to_numpy(cells: Cells) -> Array:
    """A new array of a column of numbers or booleans. Only floats may have nulls, which become NaN."""
    if pa.types.is_boolean(cells.type):
        return to_numpy(pc.cast(cells, pa.uint8())).view(bool)
    if cells.null_count:
        cells = pc.fill_null(cells, pc.cast(text("nan"), cells.type))
    chunks = [chunk for chunk in getattr(cells, "chunks", [cells]) if len(chunk)]  # an empty one has no buffer
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks] or [np.empty(0, cells.type.to_pandas_dtype())])


def whole(cells: Cells) -> Cells:
    """A column in one piece."""
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return pa.concat_arrays(cells.chunks or [pa.nulls(0, cells.type)])


def take(cells: Cells, rows: Array) -> Cells:
    """The cells in these rows, which rise. A run of rows is not copied."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
        return cells.slice(int(rows[0]), len(rows))
    return cells.take(from_numpy(rows))


def sample_texts(cells: Cells) -> Cells:
    """Some cells from all over a column, as stripped text."""
    return pc.utf8_trim_whitespace(as_text(take(cells, spaced(len(cells), _SAMPLE))))


def spaced(length: int, count: int) -> Array:
    """At most `count` positions spread over `range(length)`, at steps that follow no period in the data."""
    if length <= count:
        return np.arange(length)
    return np.unique((np.arange(count) * _GOLDEN % 1 * length).astype(int))


def scatter(cells: Cells, rows: Array, new: Cells) -> Cells:
    """The column with new cells in these rows."""
    sources = np.arange(len(cells))
    sources[rows] = len(cells) + np.arange(len(rows))
    return pa.concat_arrays([whole(cells), pc.cast(new, cells.type)]).take(from_numpy(sources))


def plain(cells: Cells) -> Cells:
    """Categories and views of text as ordinary cells, which every function of Arrow takes."""
    if pa.types.is_dictionary(cells.type):
        cells = whole(cells)
        return plain(cells.dictionary).take(cells.indices)
    return pc.cast(cells, pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def is_text(cells: Cells) -> bool:
    """Whether a column holds text."""
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_numeric(cells: Cells) -> bool:
    """Whether a column's type is a number's."""
    return any(test(cells.type) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal))


def as_text(cells: Cells) -> Cells:
    """Any column as text, empty where it is null."""
    try:
        cells = pc.cast(cells, pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        cells = strings(["" if cell is None else str(cell) for cell in cells.to_pylist()])
    return pc.fill_null(cells, text("")) if cells.null_count else cells


def label_values(cells: Cells) -> Array:
    """Labels in their own type, with text stripped, accents composed and spaces plain. A missing one is ""."""
    if cells.null_count == 0 and pa.types.is_temporal(cells.type):
        return np.asarray(cells)
    if cells.null_count == 0 and (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        values = to_numpy(cells)
        return values.astype(np.int64) if values.dtype.kind == "f" and (values % 1 == 0).all() else values
    texts = pc.utf8_trim_whitespace(as_text(cells)).to_pylist()
    return np.fromiter(
        (unicodedata.normalize("NFC", label).replace("\u00a0", " ") for label in texts), object, len(texts)
    )


def is_blank(cells: Cells) -> Array:
    """Which cells of a text column hold white space at most."""
    return to_numpy(pc.or_(pc.equal(cells, text("")), pc.utf8_is_space(cells)))


def _bits(mask: Array) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))
