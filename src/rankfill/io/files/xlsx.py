"""Change some cells of an .xlsx file, and copy every other byte.

Loading and saving a workbook with openpyxl would drop the results of its formulas, and its shapes and slicers.
"""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from html import escape, unescape
from typing import IO, Any
from xml.dom import minidom

Edits = Mapping[tuple[int, int], float | bool | str]  # by row and column, from 0

TINT = "FFFFF2CC"  # pale yellow
WORKBOOK = "xl/workbook.xml"

_RELATIONS = "xl/_rels/workbook.xml.rels"
_ROW = re.compile(r"<(\w+:|)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
_CELL = re.compile(r"<(\w+:|)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
_SHARED = re.compile(r"<(\w+:|)f\b([^>]*?\bsi=[^>]*?)(?:/>|>(.*?)</\1f>)", re.DOTALL)
_CALCULATION_CHAIN = re.compile(rb"<(?:\w+:)?(?:Override|Relationship)\b[^>]*calcChain[^>]*>")
_CALCULATION = re.compile(rb"""(<(?:\w+:)?calcPr\b)(?:([^>]*?)\sfullCalcOnLoad=["']\w+["'])?""")
_USED_CELL = re.compile(rb"""c r=["']([A-Z]+)(\d+)["'][^>/]*>""")
_ATTRIBUTES = {name: re.compile(rf"""\s{name}=["']([^"']*)""") for name in ("r", "s", "t", "si")}
_UNCALCULATED = re.compile(rb"""<c r="([A-Z]+)(\d+)"[^>]*><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>""")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_TEXT_FORMAT = "49"  # under this number format a number would turn into text once edited


def escaped(text: str) -> str:
    """Text with its control characters as Excel stores them, because XML has none."""
    return _CONTROL.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def sheet_extents(archive: zipfile.ZipFile) -> Iterator[tuple[int, int]]:
    """The last row and column that hold a value, in each sheet."""
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]*\.xml", name) and (used := _USED_CELL.findall(archive.read(name))):
            letters, rows = map(set, zip(*used, strict=True))
            yield max(map(int, rows)), 1 + max(_column(column.decode()) for column in letters)


def uncalculated(data: bytes, sheet: str) -> Iterator[tuple[int, int, str]]:
    """The row, column and text of each formula that has no stored result, as in a workbook that a program wrote."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        xml = archive.read(_parts(archive, sheet)[0])
    for found in _UNCALCULATED.finditer(xml) if b"<f>" in xml else ():
        if b't="str"' not in found[0]:  # whose result is an empty text
            yield int(found[2]) - 1, _column(found[1].decode()), f"={found[3].decode()}"


def write_filled(stream: IO[bytes], data: bytes, sheet: str, fills: Edits) -> None:
    """Copy a workbook, with these cells of one sheet set and tinted."""
    if not fills:
        stream.write(data)
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as copy:
        sheet_part, styles_part = _parts(archive, sheet)
        styles = _Styles(archive.read(styles_part) if styles_part else None)
        changed = {sheet_part: _SheetRewriter(fills, styles).filled(archive.read(sheet_part).decode()).encode()}
        if styles_part:
            changed[styles_part] = styles.document.toxml("utf-8")
        for name in ("[Content_Types].xml", _RELATIONS):  # the chain lists formulas that may be gone; Excel rebuilds it
            changed[name] = _CALCULATION_CHAIN.sub(b"", archive.read(name))
        changed[WORKBOOK] = _CALCULATION.sub(rb'\1\2 fullCalcOnLoad="1"', archive.read(WORKBOOK))  # results are stale
        for member in archive.infolist():
            if not member.filename.endswith("calcChain.xml"):
                copy.writestr(member, changed.get(member.filename) or archive.read(member))


def _parts(archive: zipfile.ZipFile, sheet: str) -> tuple[str, str | None]:
    """The names in the archive of a sheet, and of the styles."""
    relations = minidom.parseString(archive.read(_RELATIONS)).getElementsByTagNameNS("*", "Relationship")
    targets = {
        key: posixpath.normpath(posixpath.join("/xl", relation.getAttribute("Target")))[1:]
        for relation in relations
        for key in (relation.getAttribute("Id"), posixpath.basename(relation.getAttribute("Type")))
    }
    sheets = minidom.parseString(archive.read(WORKBOOK)).getElementsByTagNameNS("*", "sheet")
    (attributes,) = (dict(node.attributes.items()) for node in sheets if node.getAttribute("name") == sheet)
    return next(targets[value] for name, value in attributes.items() if name.endswith(":id")), targets.get("styles")


class _Styles:
    """A workbook's cell styles, to which tinted copies are added."""

    def __init__(self, xml: bytes | None) -> None:
        self.document: Any = minidom.parseString(xml or b"<none/>")
        self._tinted: dict[str, str] = {}
        self._fills, self._styles = (self.document.getElementsByTagNameNS("*", tag) for tag in ("fills", "cellXfs"))
        self._fill = self._add_fill() if self._fills and self._styles else None

    def tinted(self, style: str) -> str:
        """The number of a style that is like this one, but tinted."""
        if self._fill is not None and style not in self._tinted:
            copy: Any = self._styles[0].getElementsByTagNameNS("*", "xf")[int(style)].cloneNode(True)
            copy.setAttribute("fillId", self._fill)
            copy.setAttribute("applyFill", "1")
            if copy.getAttribute("numFmtId") == _TEXT_FORMAT:
                copy.setAttribute("numFmtId", "0")
            self._tinted[style] = self._append(self._styles[0], copy)
        return self._tinted.get(style, style)

    def _add_fill(self) -> str:
        prefix = self._fills[0].tagName.removesuffix("fills")
        fill, pattern, colour = (
            self.document.createElement(prefix + tag) for tag in ("fill", "patternFill", "fgColor")
        )
        pattern.setAttribute("patternType", "solid")
        colour.setAttribute("rgb", TINT)
        fill.appendChild(pattern).appendChild(colour)
        return self._append(self._fills[0], fill)

    @staticmethod
    def _append(parent: Any, child: Any) -> str:
        place = sum(node.nodeType == node.ELEMENT_NODE for node in parent.childNodes)
        parent.appendChild(child)
        parent.setAttribute("count", str(place + 1))
        return str(place)


class _SheetRewriter:
    """Rewrites the rows of a sheet's XML that have fills, from the top."""

    def __init__(self, fills: Edits, styles: _Styles) -> None:
        self._styles = styles
        self._fills: dict[int, dict[int, float | bool | str]] = defaultdict(dict)
        for (row, col), value in fills.items():
            self._fills[row + 1][col] = value
        self._row = 0
        self._latest: dict[int, str] = {}  # the attributes of each column's latest number, for an absent cell's style
        self._orphans: dict[str, tuple[str, str]] = {}  # shared formulas whose first cell was filled: text, cell

    def filled(self, xml: str) -> str:
        return _ROW.sub(self._next_row, xml)

    def _next_row(self, found: re.Match[str]) -> str:
        prefix, attributes, body = found.groups("")
        previous, self._row = self._row, int(_attribute(attributes, "r") or self._row + 1)
        absent = [row for row in range(previous + 1, self._row) if row in self._fills]
        rows = [f'<{prefix}row r="{row}">{self._cells(prefix, row, "")}</{prefix}row>' for row in absent]
        cells = self._cells(prefix, self._row, body)
        attributes = re.sub(r"""\sspans=["'][^"']*["']""", "", attributes)
        return "".join(rows) + f"<{prefix}row{attributes}>{cells}</{prefix}row>"

    def _cells(self, prefix: str, row: int, body: str) -> str:
        cells, styles, fills, col = {}, {}, self._fills.get(row, {}), -1
        for found in _CELL.finditer(body):
            name = _attribute(found[2], "r")
            col = _column(name.rstrip("0123456789")) if name else col + 1
            cells[col] = found[0]
            if col in fills:
                styles[col] = found[2]
            elif _attribute(found[2], "t") in ("", "n"):
                self._latest[col] = found[2]
            if (self._orphans or col in fills) and (shared := _SHARED.search(found[0])):
                cells[col] = self._unshared(found[0], shared, f"{_letters(col)}{row}", col in fills)
        for col, value in fills.items():
            style = self._styles.tinted(_attribute(styles.get(col) or self._latest.get(col, ""), "s") or "0")
            cells[col] = f'<{prefix}c r="{_letters(col)}{row}" s="{style}"{_content(prefix, value)}</{prefix}c>'
        return "".join(cells[col] for col in sorted(cells)) if fills or self._orphans else body

    def _unshared(self, cell: str, shared: re.Match[str], name: str, is_filled: bool) -> str:
        """Only the first cell of a shared formula holds its text. If that cell goes, the others need their own."""
        from openpyxl.formula.translate import Translator

        group = _attribute(shared[2], "si")
        if is_filled and shared[3]:
            self._orphans[group] = unescape(shared[3]), name
        if group not in self._orphans:
            return cell
        formula, origin = self._orphans[group]
        moved = Translator("=" + formula, origin).translate_formula(name)[1:]
        return cell.replace(shared[0], f"<{shared[1]}f>{escape(moved, quote=False)}</{shared[1]}f>")


def _content(prefix: str, value: float | bool | str) -> str:
    """A cell's type, the end of its opening tag, and its value."""
    if isinstance(value, str):
        return f' t="inlineStr"><{prefix}is><{prefix}t>{escape(escaped(value))}</{prefix}t></{prefix}is>'
    if isinstance(value, bool):
        return f' t="b"><{prefix}v>{value:d}</{prefix}v>'
    return f"><{prefix}v>{value!r}</{prefix}v>"


def _attribute(attributes: str, name: str) -> str:
    found = _ATTRIBUTES[name].search(attributes)
    return found[1] if found else ""


@cache
def _column(letters: str) -> int:
    """The position from 0 of a column such as "AB"."""
    return (26 * (_column(letters[:-1]) + 1) if letters[:-1] else 0) + ord(letters[-1]) - ord("A")


@cache
def _letters(col: int) -> str:
    return (_letters(col // 26 - 1) if col >= 26 else "") + chr(ord("A") + col % 26)
