"""Which lines of a grid are its title, its header, its data and its notes."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import compress

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.data.wording import counted
from rankfill.errors import InputError
from rankfill.io import arrow
from rankfill.io.cells import CellType, Missing
from rankfill.io.files.grid import CellGrid
from rankfill.io.files.options import Options
from rankfill.io.files.preview import WIDTH, Preview

_MAX_NOTES = 30  # lines below a table
_ASIDE_SHARE = 0.25  # of the rows, that remarks beside a table fill at most
_STRAY_CELLS = 3  # beside a table with no header. More may be its own sparse columns
_MOST_TOTALS = 2  # lines with one such label
_NOTE = re.compile(r"(?i)#|\*|```|(notes?|sources?)\b|\(\d+ rows")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|avg|summe|gesamt|totale|totaal):?")
_STATISTIC = re.compile(r"(?i)(n|count|sd|se|sem|cv|std?\.? ?(dev)?|median|min|max):?")  # a label, unless below a total


@record
class TableLayout:
    """The parts of a grid."""

    header: list[tuple[str, ...]]  # the cells of each line that names the columns
    rows: Array  # those that hold data, rising
    blank_rows: Array  # rows of bare delimiters among them
    decimal: str = "."
    notes: tuple[str, ...] = ()
    asides: frozenset[int] = frozenset()  # columns of stray cells beside the table

    @cached_property
    def names(self) -> list[str] | None:
        """One name a column. A group's name in an upper line also stands for the empty cells to its right."""
        if not self.header:
            return None
        names = list(self.header[-1])
        for line in reversed(self.header[:-1]):
            group = ""
            for place, cell in enumerate(line):
                group = cell or (group if names[place] else "")
                names[place] = f"{group} {names[place]}".strip()
        return names


def find_layout(grid: CellGrid, options: Options, missing: Missing) -> TableLayout:
    """Find the parts of a grid, where the options do not give them."""
    if grid.typed:
        options.refuse(("skip", "header_rows", "footer", "delimiter", "encoding", "sheet"), "this kind of file")
        header = [] if grid.names is None else [tuple(grid.names)]
        return TableLayout(header, np.arange(grid.height), np.arange(0), options.decimal or ".")
    if grid.has_header:
        return TableLayout(grid.texts(np.arange(1)), np.arange(1, grid.height), np.arange(0))
    _require_data(grid, grid.height - (options.skip or 0))
    preview = Preview(grid, options, missing)
    lines = _header_lines(preview, options)
    asides = _asides(grid, lines)
    is_blank = _blank_rows(grid, asides)
    rows = np.flatnonzero(~is_blank)
    rows = rows[np.searchsorted(rows, lines.stop) :]
    footer = _footer(grid, rows, preview, missing) if options.footer is None else options.footer
    rows = _without_ragged(grid, rows[: max(0, len(rows) - footer)], lines)
    _require_data(grid, len(rows) if grid.height > 1 or preview.numeric.any() or options.header_rows == 0 else 0)
    blank = np.flatnonzero(is_blank[lines.stop : rows[-1]]) + lines.stop
    decimal = options.decimal or preview.decimal(lines.stop)
    counts = (np.count_nonzero(~is_blank[: lines.start]), "above"), (footer, "below")
    notes = ["decimal commas"] * (decimal == ",") + [f"header: {_span(grid, lines)}" if lines else "no header"]
    notes += [f"{counted(int(count), 'line')} {side} the table left alone" for count, side in counts if count]
    if grid.widths is not None and (bare := _count_bare_outside(grid.widths, is_blank, rows, lines)):
        notes.append(f"{counted(bare, 'line')} of bare separators around the data left alone")
    blank = blank if grid.widths is None else blank[grid.widths[blank] >= grid.widths[rows[0]]]
    return TableLayout(_header_cells(grid, lines, rows), rows, blank, decimal, tuple(notes), asides)


def transposed(grid: CellGrid, options: Options, missing: Missing) -> CellGrid:
    """The table without its title, with rows and columns exchanged."""
    grid = grid.as_text()
    _require_data(grid, grid.height - (options.skip or 0))
    preview = Preview(grid, options, missing)
    top = preview.top if options.skip is not None else min(preview.header(False).start, preview.first_full())
    _without_ragged(grid, np.flatnonzero(~_blank_rows(grid)[top:]) + top, range(0))
    return grid.transposed(top)


def _header_lines(preview: Preview, options: Options) -> range:
    if options.skip is not None and options.header_rows is not None:
        return range(preview.top, preview.top + options.header_rows)
    found = preview.header(numbers_may_name=options.long is None and options.header_rows is None)
    count = len(found) if options.header_rows is None else options.header_rows
    return range(preview.top + found.start, preview.top + found.start + count)


def _header_cells(grid: CellGrid, lines: range, rows: Array) -> list[tuple[str, ...]]:
    if not lines:
        return []
    header = [tuple(map(arrow.unguarded, line)) for line in grid.texts(np.array(lines))]
    if grid.widths is not None and grid.origin.delimiter == " ":  # a short line of units has no place to go by
        header = list(compress(header, grid.widths[lines] == grid.widths[lines].max()))
    return [("", *header[0][:-1])] if _lacks_corner(grid, lines, rows) else header


def _lacks_corner(grid: CellGrid, lines: range, rows: Array) -> bool:
    """R writes no name above the row labels, so its header is one cell short of every other line."""
    if grid.widths is None or len(lines) != 1 or grid.widths[lines.start] != len(grid.columns) - 1:
        return False
    return bool((grid.widths[rows] == len(grid.columns)).all() and not arrow.is_blank(grid.columns[-1]).all())


def _asides(grid: CellGrid, header: range) -> frozenset[int]:
    """The last columns, if they have no name and few cells. With no header, an empty column must set them off."""
    if not header and grid.stored is None:
        return frozenset()

    def count(col: int) -> int:
        return int(np.count_nonzero(~arrow.is_blank(grid.columns[col].slice(header.stop))))

    found: dict[int, int] = {}
    for col in range(len(grid.columns) - 1, 0, -1):
        is_named = not arrow.is_blank(grid.columns[col].slice(header.start, len(header))).all()
        if is_named or (own := count(col)) > (grid.height - header.stop) * _ASIDE_SHARE:
            break
        found[col] = own
    is_apart = header or (found and found[min(found)] == 0 and sum(found.values()) <= _STRAY_CELLS)
    return frozenset(col for col, own in found.items() if own and is_apart)


def _blank_rows(grid: CellGrid, asides: frozenset[int] = frozenset()) -> Array:
    is_blank = arrow.is_blank(grid.columns[0])
    for cells in (cells for col, cells in enumerate(grid.columns) if col and col not in asides):
        rows = np.flatnonzero(is_blank)
        if len(rows) == 0:
            break
        is_blank[rows] = arrow.is_blank(arrow.take(cells, rows))
    return is_blank


def _count_bare_outside(widths: Array, is_blank: Array, rows: Array, header: range) -> int:
    """Lines such as ",,," around the data. Spreadsheets leave them, but they could be rows with no observation."""
    outside = np.r_[: header.start, rows[-1] + 1 : len(widths)]
    return int(np.count_nonzero(is_blank[outside] & (widths[outside] > 1)))


def _footer(grid: CellGrid, rows: Array, preview: Preview, missing: Missing) -> int:
    """The number of last rows that are notes or totals. Notes hold no number, and are set apart or say so."""
    tail = rows[-_MAX_NOTES:]
    if len(tail) < 2:
        return 0
    lines, start = grid.texts(tail, WIDTH), len(tail)
    for place in range(len(tail) - 1, 0, -1):
        first = next(filter(None, lines[place]), "")
        if _TOTAL.fullmatch(first) and not _is_level(first, preview):
            start = place
        elif _STATISTIC.fullmatch(first):
            continue
        elif any(missing.type_of(cell) is CellType.NUMBER for cell in np.array(lines[place], object)[preview.numeric]):
            break
        elif missing.type_of(first) is CellType.TEXT and (tail[place] > tail[place - 1] + 1 or _NOTE.match(first)):
            start = place if preview.numeric.any() else start
    return len(tail) - start


def _is_level(word: str, preview: Preview) -> bool:
    """Whether a word such as "average" also stands in other rows' first cells, and so is an answer and no total."""
    return (
        word.lower() in ("average", "mean")
        and sum(cells[preview.left] == word for cells in preview.cells) > _MOST_TOTALS
    )


def _without_ragged(grid: CellGrid, rows: Array, header: range) -> Array:
    """The rows less any comments. A line with too few cells, or with cells past the others' end, is an error."""
    if grid.widths is None or len(rows) == 0:
        return rows
    widths = grid.widths[rows]
    named = int(grid.widths[header].max()) if header else int(widths[0])
    if widths.min() == widths.max() == named or _lacks_corner(grid, header, rows):
        return rows
    usual = named if header else int(np.argmax(np.bincount(widths)))
    is_used = [not arrow.is_blank(cells.slice(header.start if header else rows[0])).all() for cells in grid.columns]
    is_ragged = widths <= max(place for place in range(usual) if is_used[place] or place == 0)
    for cells in grid.columns[usual:]:
        is_ragged |= ~arrow.is_blank(arrow.take(cells, rows))
    for row in rows[is_ragged].tolist():
        if not grid.columns[0][row].as_py().lstrip().startswith(("#", "```")):
            cause = "The file may be truncated. " if row == rows[-1] and grid.widths[row] < usual else ""
            raise InputError(
                f"{grid.name}, {grid.place(row)} is ragged: it has {grid.widths[row]} cells where the table has "
                f"{usual}. {cause}Give every line the same number of cells, or set --delimiter, --skip or --footer."
            )
    return rows[~is_ragged]


def _require_data(grid: CellGrid, rows: int) -> None:
    if rows <= 0:
        raise InputError(
            f"{grid.name} has no line of data, so its table is empty. Check the export, and --skip or --header-rows."
        )


def _span(grid: CellGrid, lines: range) -> str:
    return grid.place(lines[0]) + (f" to {grid.place(lines[-1]).split()[1]}" if len(lines) > 1 else "")
