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
from html import escape
from typing import IO, Any
from xml.dom import minidom

Edits = Mapping[tuple[int, int], float | bool | str]  # by row and column, from 0
Span = tuple[tuple[int, int], tuple[int, int]]  # the first and the last cell of a range

TINT = "FFFFF2CC"  # pale yellow
WORKBOOK = "xl/workbook.xml"

_RELATIONS = "xl/_rels/workbook.xml.rels"
_ROW = re.compile(r"<(\w+:|)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
_CELL = re.compile(r"<(\w+:|)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
_FORMULA = re.compile(r"<(?:\w+:)?f(\s[^>]*|/|)>")
_RESULT = re.compile(r"<(?:\w+:)?v(?:\s[^>]*)?>([^<]+)")
_CALCULATION = re.compile(rb"""(<(?:\w+:)?calcPr\b)(?:([^>]*?)\sfullCalcOnLoad=["']\w+["'])?""")
_BEFORE_CALCULATION = re.compile(rb"(?s).*</(\w+:|)(?:sheets|functionGroups|externalReferences|definedNames)>")
_IS_STALE = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")
_USED_CELL = re.compile(r"""(c\s(?:[^<>]*?\s)?r=["'])([A-Z]+)(\d+)(["'][^>/]*>)""")
_ATTRIBUTES = {name: re.compile(rf"""\s{name}=["']([^"']*)""") for name in ("r", "s", "t", "ref")}
_UNSTORABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_TEXT_FORMAT = "49"  # under this number format a number would turn into text once edited


def escaped(text: str) -> str:
    """Text as Excel stores it: "_x0007_" for a character that XML lacks, and so "_x005F_" to start that very text."""
    return _UNSTORABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


class Sheet:
    """What a sheet's XML says beside its values."""

    def __init__(self, data: bytes, name: str) -> None:
        self._data = data
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            self._part = _parts(archive, name)[0]
            self._xml = archive.read(self._part).decode()
            self.is_stale = bool(_IS_STALE.search(archive.read(WORKBOOK)))  # it asks to be calculated when opened

    def used(self) -> tuple[list[int], list[int], int]:
        """The rows and the columns that hold something, from 0, and the number of such cells."""
        cells = _USED_CELL.findall(self._xml)
        rows, cols = {cell[2] for cell in cells}, {cell[1] for cell in cells}
        return sorted(int(row) - 1 for row in rows), sorted(map(_column, cols)), len(cells)

    def moved(self, rows: Mapping[int, int], cols: Mapping[int, int]) -> bytes:
        """The workbook with this sheet's cells in other rows and columns. It is fit only to read their values from."""
        xml = _USED_CELL.sub(
            lambda cell: f"{cell[1]}{_letters(cols[_column(cell[2])])}{rows[int(cell[3]) - 1] + 1}{cell[4]}", self._xml
        )
        stream = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(self._data)) as archive:
            _copy(archive, stream, {self._part: xml.encode()})
        return stream.getvalue()

    def formulas(self) -> Iterator[tuple[Span, bool]]:
        """The cells that each formula fills, and whether it has a stored result. That of a text may be empty."""
        row = 0
        for line in _ROW.finditer(self._xml) if _FORMULA.search(self._xml) else ():
            row = int(_attribute(line[2], "r") or row + 1)
            for col, cell in _cells_of(line[3] or ""):
                if formula := _FORMULA.search(cell[3] or ""):
                    is_range = _attribute(formula[1], "t") in ("array", "dataTable") and _attribute(formula[1], "ref")
                    corners = _attribute(formula[1], "ref").split(":") if is_range else [f"{_letters(col)}{row}"]
                    has_result = _attribute(cell[2], "t") == "str" or bool(_RESULT.search(cell[3]))
                    yield (_place(corners[0]), _place(corners[-1])), has_result


def write_filled(stream: IO[bytes], data: bytes, sheet: str, fills: Edits) -> None:
    """Copy a workbook, with these cells of one sheet set and tinted."""
    if not fills:
        stream.write(data)
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheet_part, styles_part = _parts(archive, sheet)
        styles = _Styles(archive.read(styles_part) if styles_part else None)
        changed = {sheet_part: _SheetRewriter(fills, styles).filled(archive.read(sheet_part).decode()).encode()}
        if styles_part:
            changed[styles_part] = styles.document.toxml("utf-8")
        _copy(archive, stream, changed | {WORKBOOK: _recalculated(archive.read(WORKBOOK))})


def _copy(archive: zipfile.ZipFile, stream: IO[bytes], changed: Mapping[str, bytes]) -> None:
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as copy:
        for member in archive.infolist():
            copy.writestr(member, changed.get(member.filename) or archive.read(member))


def _recalculated(workbook: bytes) -> bytes:
    """The fills make the formulas' stored results stale. The schema fixes where the setting stands."""
    if not _CALCULATION.search(workbook):
        workbook = _BEFORE_CALCULATION.sub(rb"\g<0><\1calcPr/>", workbook, count=1)
    return _CALCULATION.sub(rb'\1\2 fullCalcOnLoad="1"', workbook)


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
        cells, styles, fills = {}, {}, self._fills.get(row, {})
        for col, found in _cells_of(body):
            cells[col] = found[0]
            if col in fills:
                styles[col] = found[2]
            elif _attribute(found[2], "t") in ("", "n"):
                self._latest[col] = found[2]
        for col, value in fills.items():
            style = self._styles.tinted(_attribute(styles.get(col) or self._latest.get(col, ""), "s") or "0")
            cells[col] = f'<{prefix}c r="{_letters(col)}{row}" s="{style}"{_content(prefix, value)}</{prefix}c>'
        return "".join(cells[col] for col in sorted(cells)) if fills else body


def _cells_of(row: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Each cell in a row's XML, with its column. A cell with no name follows the one before."""
    col = -1
    for found in _CELL.finditer(row):
        name = _attribute(found[2], "r")
        col = _place(name)[1] if name else col + 1
        yield col, found


def _place(name: str) -> tuple[int, int]:
    """The row and column, from 0, of a cell such as "AB12"."""
    letters = name.rstrip("0123456789")
    return int(name[len(letters) :]) - 1, _column(letters.replace("$", ""))


def _content(prefix: str, value: float | bool | str) -> str:
    """A cell's type, the end of its opening tag, and its value."""
    if isinstance(value, str):
        text = f'<{prefix}t xml:space="preserve">{escape(escaped(value))}</{prefix}t>'
        return f' t="inlineStr"><{prefix}is>{text}</{prefix}is>'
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
