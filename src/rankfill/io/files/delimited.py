"""Delimited text: from bytes to a grid, and back with some cells changed."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.io.files import arrow, dialect
from rankfill.io.files.arrow import Cells
from rankfill.io.files.dialect import DOUBLE_COLON
from rankfill.io.files.grid import Grid, check_shape
from rankfill.io.files.options import Options
from rankfill.io.files.source import Source

_HEAD = 100  # lines that may be titles, and so of any width
_BLOCK = 2**20  # bytes scanned at a time, so that the work stays in the cache
_BATCH = 100_000  # lines held as Python objects at a time


@record
class Text:
    """A text file as UTF-8, and how it was written."""

    data: bytes
    ending: str
    delimiter: str
    aligned: bool  # spaces after a delimiter are padding
    encoding: str
    mark: bytes  # the byte-order mark, if it had one

    def changed(self, rows: Array, cols: Array, texts: Sequence[str], lines: Array | None) -> Iterator[bytes]:
        """The file's own bytes, in pieces, with these cells replaced. `rows` must not fall."""
        yield self.mark
        for piece in self._spliced(rows, cols, texts, lines):
            piece = piece.replace(DOUBLE_COLON, "::") if self.delimiter == DOUBLE_COLON else piece
            yield piece.encode(self.encoding)

    def _spliced(self, rows: Array, cols: Array, texts: Sequence[str], lines: Array | None) -> Iterator[str]:
        starts = _line_starts(self.data)
        starts = starts if lines is None else np.append(starts[lines - 1], len(self.data))
        touched, firsts = np.unique(rows, return_index=True)
        places, edges, done = cols.tolist(), [*firsts.tolist(), len(rows)], 0
        spans = zip(starts[touched].tolist(), starts[touched + 1].tolist(), edges, edges[1:], strict=False)
        for start, stop, first, last in spans:
            line = self.data[start:stop].decode()
            body = line.rstrip("\r\n")
            cells = self._raw_cells(body)
            for col, new in zip(places[first:last], texts[first:last], strict=True):
                cells[col] = self._like(cells[col], new) if cells[col] or self.delimiter in new else new
            yield self.data[done:start].decode() + self.delimiter.join(cells) + line[len(body) :]
            done = stop
        yield self.data[done:].decode()

    def _raw_cells(self, line: str) -> list[str]:
        """A line's cells with their quotes and padding, so that joining them gives the line again."""
        if '"' not in line and not (self.aligned and self.delimiter == " "):
            return line.split(self.delimiter)
        delimiter, padding = re.escape(self.delimiter), " *" if self.aligned else ""
        return re.findall(rf'({padding}(?:"(?:[^"]|"")*")?[^{delimiter}]*){delimiter}?', line + self.delimiter)[:-1]

    def _like(self, old: str, new: str) -> str:
        """A new cell with the old one's padding and quotes."""
        bare = old.lstrip(" ")
        return old[: len(old) - len(bare)] + (f'"{new}"' if bare.startswith('"') or self.delimiter in new else new)


def read_text(source: Source, options: Options) -> Grid:
    """Decode a file, find its delimiter, and cut it into cells."""
    options.refuse(["sheet"], "a text file")
    data, encoding, mark = dialect.decoded(source, options.encoding)
    lines = dialect.sample_lines(data, _HEAD)
    delimiter = (options.separator or dialect.detected_delimiter(lines)).replace("::", DOUBLE_COLON)
    if delimiter == DOUBLE_COLON:
        data = data.replace(b"::", DOUBLE_COLON.encode())
    text = Text(data, source.ending, delimiter, delimiter != " " or dialect.is_aligned(lines), encoding, mark)
    columns, widths, first_lines = _regular_cells(text, source.name) or _any_cells(text, source.name)
    return Grid(source.name, columns, dialect.described(encoding, delimiter), text, widths=widths, lines=first_lines)


def joined_lines(columns: Sequence[Cells], delimiter: str) -> Iterator[bytes]:
    """Text columns as the lines of a new file, in pieces."""
    for start in range(0, len(columns[0]), _BATCH):
        cells = [_quoted(arrow.whole(column.slice(start, _BATCH)), delimiter) for column in columns]
        cells[-1] = pc.binary_join_element_wise(cells[-1], arrow.text(""), arrow.text("\n"))
        lines = pc.binary_join_element_wise(*cells, arrow.text(delimiter))
        yield lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes()


def _quoted(cells: Cells, delimiter: str) -> Cells:
    stored = bytes(cells.buffers()[2] or b"")
    if not any(character.encode() in stored for character in delimiter + '"\r\n'):
        return cells
    quote, escaped = arrow.text('"'), pc.replace_substring(cells, '"', '""')
    needs_quotes = pc.match_substring_regex(cells, f'[{delimiter}"\r\n]')
    return pc.if_else(needs_quotes, pc.binary_join_element_wise(quote, escaped, quote, arrow.text("")), cells)


def _records(text: Text, data: bytes, name: str) -> Iterator[tuple[list[str], int]]:
    """Each record's cells, and its first line."""
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader, line = csv.reader(stream, delimiter=text.delimiter, skipinitialspace=text.aligned, strict=True), 1
    try:
        for cells in reader:
            yield cells, line
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: a quoted cell is not closed properly ({error}). The file may be truncated, or "
            "not be text. Fix the quotes, or name the separator with --delimiter."
        ) from None


def _any_cells(text: Text, name: str, height: int | None = None) -> tuple[list[Any], Array, Array]:
    """The columns, padded to the widest record, with each record's width and line."""
    records, batches, widths, lines = islice(_records(text, text.data, name), height), [], [], []
    while batch := list(islice(records, _BATCH)):
        rows, firsts = zip(*batch, strict=True)
        widths.append(np.fromiter(map(len, rows), np.int32, len(rows)))
        lines.append(np.array(firsts))
        check_shape(name, sum(map(len, widths)), max(int(part.max()) for part in widths))
        batches.append([arrow.strings(cells) for cells in zip_longest(*rows, fillvalue="")])
    width = max(1, *map(len, batches))
    padded = [_padded(batch, len(part), width) for batch, part in zip(batches, widths, strict=True)]
    columns = [pa.chunked_array(pieces, pa.string()) for pieces in zip(*padded, strict=True)]
    return columns, np.concatenate(widths), np.concatenate(lines)


def _padded(columns: list[Any], height: int, width: int) -> list[Any]:
    return columns + [pa.repeat(arrow.text(""), height)] * (width - len(columns))


def _regular_cells(text: Text, name: str) -> tuple[list[Any], Array, None] | None:
    """`_any_cells` through Arrow, which is many times faster. None unless each later line is one full record."""
    head, head_widths, lines = _any_cells(text, name, _HEAD + 1)
    data, width = text.data, int(head_widths[-1])
    if len(lines) <= _HEAD or lines[-1] != _HEAD + 1 or width < len(head) or _has_padding(text):
        return None
    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(skip_rows=_HEAD, column_names=names, block_size=max(_BLOCK, 2**12 * width)),
            pyarrow.csv.ParseOptions(delimiter=text.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    height = _HEAD + len(table)
    if b'"' in data and (_count_quotes(data) % 2 or sum(map(np.count_nonzero, _line_ends(data))) != height):
        return None
    widths = np.full(height, width, np.int32)
    widths[:_HEAD] = head_widths[:_HEAD]
    widths[_HEAD:][_empty_lines(data, table.columns)] = 0
    pairs = zip(head, table.columns, strict=True)
    return [pa.chunked_array([*top.slice(0, _HEAD).chunks, *rest.chunks]) for top, rest in pairs], widths, None


def _empty_lines(data: bytes, columns: list[Any]) -> Array:
    """Arrow reads an empty line as a row of empty cells, but only a row of bare delimiters is one."""
    candidates = np.flatnonzero(arrow.to_numpy(pc.equal(columns[0], arrow.text(""))))
    if len(candidates) == 0:
        return candidates
    firsts = np.frombuffer(data, np.uint8)[_line_starts(data)[_HEAD + candidates]]
    return candidates[np.isin(firsts, list(b"\r\n"))]


def _has_padding(text: Text) -> bool:
    """Whether spaces stand where Arrow would not skip them."""
    if text.delimiter == " ":
        return text.aligned and any(run in text.data for run in (b"  ", b"\n ", b"\r "))
    has_both = b" " in text.data and b'"' in text.data  # single bytes are found thirty times as fast
    return has_both and (text.delimiter.encode() + b' "' in text.data or b'  "' in text.data)


def _blocks(data: bytes) -> list[Array]:
    return np.split(np.frombuffer(data, np.uint8), range(_BLOCK, len(data), _BLOCK))


def _count_quotes(data: bytes) -> int:
    return sum(int(np.count_nonzero(block == ord('"'))) for block in _blocks(data))


def _line_ends(data: bytes) -> Iterator[Array]:
    """Which bytes are the last of their line, a block at a time."""
    has_returns, done = b"\r" in data, 0
    for block in _blocks(data):
        ends, done = block == ord("\n"), done + len(block)
        if has_returns:
            ends |= (block == ord("\r")) & ~np.append(ends[1:], data.startswith(b"\n", done))
        ends[-1] |= done == len(data)
        yield ends


def _line_starts(data: bytes) -> Array:
    """Where each line begins, and where the last one ends."""
    starts = (np.flatnonzero(ends) + (1 + place * _BLOCK) for place, ends in enumerate(_line_ends(data)))
    return np.concatenate([[0], *starts])
