"""A large long table of nothing but plain numbers, read straight into arrays. Its text is not kept.

The first lines go through the usual reader, which finds the layout. A file with any other cell is left to it whole.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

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

LEAST_BYTES = 2**23  # in a smaller file there is little to gain
_HEAD, _PIECE = 2**16, 2**21  # bytes
_IN_LINES = b"0123456789.+-eE\r\n"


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
    start = len(head) - sum(map(len, head.splitlines(keepends=True)[-len(rows) :]))
    stop = len(data) - len(data[-_HEAD:]) + len(data[-_HEAD:].rstrip(b"\r\n"))
    edges = {start, stop, *(data.find(b"\n", place, stop) + 1 or stop for place in range(start, stop, _PIECE))}
    pieces = [slice(*ends) for ends in pairwise(sorted(edges))]
    parts = run_all(lambda piece: _read_piece(data[piece], delimiter, region.width, cols), pieces, usable_cores())
    if not all(parts):
        return None
    return PlainLines(region, list(map(np.concatenate, zip(*parts, strict=True))))


def _are_long(cols: list[int]) -> bool:
    return len(cols) in (2, 3) and len(set(cols)) == len(cols)


def _read_piece(text: bytes, delimiter: str, width: int, cols: list[int]) -> list[Array]:
    """The ids and any values of some whole lines. Nothing unless all are plain."""
    text = text.replace(b"::", delimiter.encode()) if delimiter == DOUBLE_COLON else text
    if text.translate(None, _IN_LINES + delimiter.encode()) or _has_leading_zero(text, delimiter):
        return []
    types = {str(col): pa.uint32() if col in cols[:2] else pa.float64() for col in range(width)}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[]),
        )
    except pa.ArrowInvalid:
        return []
    ids = [arrow.to_numpy(table[col]).view(np.int32) for col in cols[:2]]  # one past 31 bits turns negative
    values = [arrow.to_numpy(table[col]) for col in cols[2:]]
    is_sound = all(own.min() >= 0 for own in ids) and all(np.isfinite(own).all() for own in values)
    return [*ids, *values] if is_sound else []


def _has_leading_zero(text: bytes, delimiter: str) -> bool:
    """Whether some cell starts as "007" does, which Arrow would read as 7."""
    octets = np.frombuffer(b"\n" + text, np.uint8)
    is_first = (octets[:-2] == ord(delimiter)) | (octets[:-2] <= ord("\r"))
    return bool((is_first & (octets[1:-1] == ord("0")) & (octets[2:] - np.uint8(ord("0")) < 10)).any())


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
