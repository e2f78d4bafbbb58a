"""A large long table of nothing but plain numbers, read straight into arrays. Its text is not kept.

The first lines go through the usual reader, which finds the layout. A file with any other cell is left to it whole.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.entries import Array
from rankfill.data.observations import working_values
from rankfill.errors import InputError
from rankfill.execution.threads import run_all, usable_cores
from rankfill.io import arrow
from rankfill.io.files.delimited import DOUBLE_COLON, read_text
from rankfill.io.files.grid import CellGrid
from rankfill.io.files.options import Options
from rankfill.io.files.region import DataRegion
from rankfill.io.files.source import FileBytes, parsing
from rankfill.io.pandas_metadata import range_index
from rankfill.linalg.compiled import kernel

LEAST_BYTES = 2**23  # a smaller file would not repay the kernel's compilation
_HEAD, _PIECE = 2**16, 2**21  # bytes
_VALUE, _UNUSED = 2, 3  # what a column holds, after the two ids
_MOST_DIGITS = 9  # of an id, so that it fits 32 bits
_ZERO, _NINE, _RETURN, _NEWLINE = b"09\r\n"
_IN_NUMBER = np.isin(np.arange(256), list(b"0123456789.+-eE"))


class PlainLines(NamedTuple):
    """The region of a file's first lines, and for all its lines the columns that --long chose."""

    head: DataRegion
    columns: list[Array]


def is_worth_trying(source: FileBytes, options: Options) -> bool:
    """Weights are left to the usual reader, which can name the line of a bad one."""
    return options.long is not None and options.weights is None and len(source.data) >= LEAST_BYTES


def plain_text(source: FileBytes, options: Options) -> PlainLines | None:
    """Delimited text in which every id is written as "42" is, and not as "042", which is another label."""
    data = source.data
    head = data[: data.rfind(b"\n", 0, _HEAD) + 1]
    if options.footer or options.encoding or not head.isascii():
        return None
    try:
        region = DataRegion.of(read_text(replace(source, data=head), options), options)
        cols = region.choose(options.long, "--long")
    except InputError:  # the whole file may settle what its head could not
        return None
    delimiter, rows = region.grid.origin.delimiter, region.layout.rows
    is_run = rows[0] + len(rows) == region.grid.height and region.grid.origin.encoding == "utf_8"
    # Between semicolons, any later line may show that the point in "1.234" groups thousands.
    if not (is_run and _are_long(cols)) or region.layout.decimal != "." or delimiter == ";":
        return None
    roles = np.full(region.width, _UNUSED)
    roles[cols] = range(len(cols))
    mark = np.array(list(delimiter.replace(DOUBLE_COLON, "::").encode()), np.uint8)
    start = len(head) - sum(map(len, head.splitlines(keepends=True)[-len(rows) :]))
    stop = len(data) - len(data[-_HEAD:]) + len(data[-_HEAD:].rstrip(b"\r\n"))
    edges = {start, stop, *(data.find(b"\n", place, stop) + 1 or stop for place in range(start, stop, _PIECE))}
    octets = np.frombuffer(data, np.uint8)
    pieces = [octets[first:last] for first, last in pairwise(sorted(edges))]
    parts = run_all(lambda piece: _read_piece(piece, mark, roles), pieces, usable_cores())
    if not all(parts):
        return None
    return PlainLines(region, list(map(np.concatenate, zip(*parts, strict=True))))


def _are_long(cols: list[int]) -> bool:
    return len(cols) in (2, 3) and len(set(cols)) == len(cols)


def _read_piece(octets: Array, mark: Array, roles: Array) -> list[Array]:
    """The ids and any values of some whole lines. Nothing unless all are plain."""
    most = len(octets) // (2 * len(roles)) + 1
    ids, offsets, text = np.empty((2, most), np.int32), np.zeros(most + 1, np.int32), np.empty_like(octets)
    count = _split(octets, mark, roles, ids, offsets, text)
    if not count or _VALUE not in roles:
        return [own[:count].copy() for own in ids if count]
    cells = pa.Array.from_buffers(pa.string(), count, [None, pa.py_buffer(offsets), pa.py_buffer(text)])
    try:
        values = arrow.to_numpy(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return []
    return [*ids[:, :count].copy(), values] if np.isfinite(values).all() else []


@kernel
def _split(octets: Array, mark: Array, roles: Array, ids: Array, offsets: Array, text: Array) -> int:
    """Read each line's ids, and copy its value's text. Returns the number of lines, or 0 if one is not plain."""
    one, size = np.uintp(1), np.uintp(len(octets))  # unsigned places need no test for counting from the end
    place, copied, line = np.uintp(0), np.uintp(0), 0
    while place < size:
        for col in range(len(roles)):
            for repeat in range(len(mark) if col else 0):
                if place == size or octets[place] != mark[repeat]:
                    return 0
                place += one
            role, first, number = roles[col], place, 0
            if role < _VALUE:
                while place < size and _ZERO <= octets[place] <= _NINE:
                    number = 10 * number + octets[place] - _ZERO
                    place += one
                if place - first > _MOST_DIGITS or (place - first > one and octets[first] == _ZERO):
                    return 0
            else:
                while place < size and _IN_NUMBER[octets[place]]:
                    text[copied] = octets[place]
                    copied += np.uintp(role == _VALUE)
                    place += one
            if place == first:
                return 0
            if role < _VALUE:
                ids[role, line] = number
        if place + one < size and octets[place] == _RETURN:
            place += one
        if place < size and octets[place] != _NEWLINE:
            return 0
        place += one
        line += 1
        offsets[line] = copied
    return line


def plain_parquet(source: FileBytes, options: Options) -> PlainLines | None:
    """Parquet with whole numbers for ids, numbers for values, and no null in those. Other columns stay unread."""
    from rankfill.io.files.parquet import open_file

    with parsing(source.name, "Parquet"):
        file = open_file(source.name, source.data)
        schema, height = file.schema_arrow, file.metadata.num_rows
        names = schema.names
        if range_index(schema, height) != (None, range(height)) or len(set(names)) < len(names):
            return None
        empty = [pa.nulls(0, field.type) for field in schema]
        region = DataRegion.of(CellGrid(source.name, empty, "Parquet", schema, True, names), options)
        cols = region.choose(options.long, "--long")
        types = [schema.types[col] for col in cols]
        is_number = [pa.types.is_signed_integer(own) or own in (pa.float32(), pa.float64()) for own in types]
        if not (_are_long(cols) and all(is_number) and all(map(pa.types.is_integer, types[:2]))):
            return None
        columns, done = [np.empty(height, own.to_pandas_dtype()) for own in types], 0
        for batch in file.iter_batches(_PIECE // 2, columns=[names[col] for col in cols]):
            for col, whole in zip(cols, columns, strict=True):
                if batch[names[col]].null_count:
                    return None
                whole[done : done + len(batch)] = np.from_dlpack(batch[names[col]])
            done += len(batch)
    if done != height or any(np.isinf(values).any() for values in columns[2:]):
        return None
    return PlainLines(region, [*columns[:2], *map(working_values, columns[2:])])
