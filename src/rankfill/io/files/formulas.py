"""Where the formulas of an .xls, .xlsb or .ods sheet lie. Calamine gives only results, and an empty one is no gap."""

from __future__ import annotations

import posixpath
import struct
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

import numpy as np

from rankfill.io.files.source import FileBytes, open_archive
from rankfill.io.files.xlsx import Span

Formulas = Iterator[tuple[Span, bool]]  # the cells that each fills, and whether its stored result can be believed

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_NUMBER = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_XLSB_ROW, _XLSB_FORMULAS, _XLSB_SHEET = 0, range(8, 12), 156  # the types of records in [MS-XLSB]
_XLS_FORMULA, _XLS_END, _XLS_SHEET, _XLS_START = 0x6, 0xA, 0x85, 0x809  # and in [MS-XLS]
_NO_SECTOR, _MINI_SECTOR, _MINI_BELOW, _ENTRY = 0xFFFFFFFA, 64, 4096, 128  # of a compound file, in [MS-CFB]


def find_formulas(source: FileBytes, name: str, sheet: int) -> Formulas:
    """Those of the sheet with this name, which has this position among all the workbook's."""
    if not source.data.startswith(b"PK"):
        return _of_xls(_workbook_stream(source.data), sheet)
    archive = open_archive(source)
    return _of_ods(archive, name) if "content.xml" in archive.namelist() else _of_xlsb(archive, sheet)


def _of_ods(archive: zipfile.ZipFile, sheet: str) -> Formulas:
    def count(element: ElementTree.Element, name: str) -> int:
        return int(element.get(f"{_TABLE}number-{name}", 1))

    tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_TABLE}table")
    (table, *_), row = (each for each in tables if each.get(f"{_TABLE}name") == sheet), 0
    for line in table.iter(f"{_TABLE}table-row"):
        col, height = 0, count(line, "rows-repeated")
        for cell in line:
            width = count(cell, "columns-repeated")
            if f"{_TABLE}formula" in cell.attrib:
                down, across = count(cell, "matrix-rows-spanned"), count(cell, "matrix-columns-spanned")
                is_placeholder = cell.get(_CALC_TYPE) == "error" and _NUMBER in cell.attrib
                yield ((row, col), (row + max(height, down) - 1, col + max(width, across) - 1)), not is_placeholder
            col += width
        row += height


def _of_xlsb(archive: zipfile.ZipFile, sheet: int) -> Formulas:
    entry = [body for kind, body in _xlsb_records(archive.read("xl/workbook.bin")) if kind == _XLSB_SHEET][sheet]
    relation = entry[12 : 12 + 2 * struct.unpack_from("<I", entry, 8)[0]].decode("utf-16-le")
    targets = {each.get("Id"): each for each in ElementTree.fromstring(archive.read("xl/_rels/workbook.bin.rels"))}
    row, part = 0, posixpath.join("/xl", targets[relation].attrib["Target"])[1:]
    for kind, body in _xlsb_records(archive.read(part)):
        if kind == _XLSB_ROW:
            (row,) = struct.unpack_from("<I", body)
        elif kind in _XLSB_FORMULAS:
            cell = row, struct.unpack_from("<I", body)[0]
            yield (cell, cell), True


def _xlsb_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """A record's type and size come seven bits a byte."""
    place = 0
    while place < len(data):
        head = [0, 0]
        for field in range(2):
            for shift in range(0, 28, 7):
                head[field], place = head[field] | (data[place] & 0x7F) << shift, place + 1
                if data[place - 1] < 0x80:
                    break
        yield head[0], data[place : place + head[1]]
        place += head[1]


def _of_xls(stream: bytes, sheet: int) -> Formulas:
    starts = [struct.unpack_from("<I", body)[0] for kind, body in _xls_records(stream, 0) if kind == _XLS_SHEET]
    for kind, body in _xls_records(stream, starts[sheet]):
        if kind == _XLS_FORMULA:
            cell = struct.unpack_from("<HH", body)
            yield (cell, cell), True


def _xls_records(stream: bytes, place: int) -> Iterator[tuple[int, bytes]]:
    """Those from one start to its end. A chart has a start and an end of its own within them."""
    depth = 0
    while place + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, place)
        yield kind, stream[place + 4 : place + 4 + size]
        place, depth = place + 4 + size, depth + (kind == _XLS_START) - (kind == _XLS_END)
        if depth <= 0:
            return


def _workbook_stream(data: bytes) -> bytes:
    """An .xls file is a small file system, whose streams are chains of sectors."""
    size = 1 << struct.unpack_from("<H", data, 30)[0]
    directory, mini_table, more = (struct.unpack_from("<I", data, place)[0] for place in (48, 60, 68))
    body, table_sectors = data[size:], _numbers(data[76:512])
    for _ in range(len(body) // size):
        if more >= _NO_SECTOR:
            break
        *sectors, more = _numbers(body[more * size : (more + 1) * size])
        table_sectors += sectors
    table = _numbers(b"".join(body[at * size : (at + 1) * size] for at in dict.fromkeys(table_sectors)))
    listing, streams = _chain(body, size, table, directory), dict[str, tuple[int, int]]()
    for place in range(0, len(listing), _ENTRY):
        name = listing[place : place + 64].decode("utf-16-le", "replace").partition("\0")[0].lower()
        streams.setdefault(name, struct.unpack_from("<II", listing, place + 116))
    first, length = streams.get("workbook") or streams["book"]
    if length >= _MINI_BELOW:
        return _chain(body, size, table, first)[:length]
    small = _chain(body, size, table, next(iter(streams.values()))[0])  # the root holds all the short streams
    return _chain(small, _MINI_SECTOR, _numbers(_chain(body, size, table, mini_table)), first)[:length]


def _numbers(data: bytes) -> list[int]:
    return np.frombuffer(data, "<u4", len(data) // 4).tolist()


def _chain(body: bytes, size: int, table: list[int], sector: int) -> bytes:
    pieces: dict[int, bytes] = {}
    while sector < len(table) and sector not in pieces:
        pieces[sector], sector = body[sector * size : (sector + 1) * size], table[sector]
    return b"".join(pieces.values())
