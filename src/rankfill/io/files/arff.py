"""Weka's ARFF: declarations, and then comma-separated cells with quotes and escapes of their own."""

from __future__ import annotations

import re

import numpy as np

from rankfill.errors import InputError
from rankfill.io import arrow
from rankfill.io.files.delimited import TextFile
from rankfill.io.files.grid import CellGrid
from rankfill.io.files.options import Options
from rankfill.io.files.source import FileBytes, decoded

_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*{quote}" for quote in "'\"")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)")
_CELL = re.compile(rf"(\s*(?:{_QUOTED})?[^,]*),")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPED = str.maketrans({"\\": "\\\\", "'": "\\'"} | {own: f"\\{letter}" for letter, own in _ESCAPES.items()})


class ArffFile(TextFile):
    """Its gaps are filled in place, as those of any text file are."""

    def _record(self, lines: str) -> str:
        return re.split(r"[\r\n]", lines)[0]  # comments may follow

    def _raw_cells(self, line: str) -> list[str]:
        return _CELL.findall(line + ",")

    def _like(self, old: str, new: str, needs_quotes: bool) -> str:
        new = f"'{new.translate(_ESCAPED)}'" if re.search(r"""[\s,'"%{}\\]""", new) else new
        return old.replace(old.strip(), new, 1)


def read_arff(source: FileBytes, options: Options) -> CellGrid:
    """The attributes' names, and below them the data."""
    options.refuse(("sheet", "delimiter", "skip", "header_rows", "footer"), "an ARFF file")
    data, encoding, mark = decoded(source, options.encoding)
    text, names = ArffFile(data, source.ending, ",", False, encoding, mark), list[str]()
    rows, lines = list[list[str]](), list[int]()
    for number, line in enumerate((line.decode().strip() for line in data.splitlines()), 1):
        if not rows and (attribute := _ATTRIBUTE.match(line)):
            names.append(_unquoted(attribute[1]))
        elif (rows and line[:1] not in ("", "%")) or line.lower().startswith("@data"):
            rows.append(list(map(_unquoted, text._raw_cells(line))) if rows else names)
            lines.append(number)
            if line[0] == "{" or len(rows[-1]) != len(names):
                raise InputError(
                    f"{source.name}, line {number} does not have one cell for each of {len(names)} attributes. "
                    "Correct it, or if the file is sparse, save it as dense ARFF or as CSV."
                )
    if len(rows) < 2 or not names:
        raise InputError(f"{source.name} has no @attribute, or no line below @data. Export it again.")
    columns = [arrow.strings(cells) for cells in zip(*rows, strict=True)]
    return CellGrid(source.name, columns, "ARFF", text, lines=np.array(lines), has_header=True)


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if re.fullmatch(_QUOTED, cell):
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])
    return "" if cell == "?" else cell
