"""Which lines of a grid are its title, its header, its data and its notes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rankfill.entries import Array
from rankfill.errors import InputError
from rankfill.files import arrow
from rankfill.files.cells import Kind, Missing, decimal_mark, read_number
from rankfill.files.delimited import Text
from rankfill.files.grid import Grid
from rankfill.files.options import Options

_HEAD, _SPREAD, _WIDTH = 100, 100, 100  # the guesses look at the first rows, some later ones, and the first columns
_MAX_NOTES = 30  # lines below a table
_NOTE = re.compile(r"(?i)#|\*|```|(notes?|sources?)\b")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")
_SURE_RUN = 6  # numbers in order, which a row of data shows by chance once in 360 times


@dataclass(frozen=True, eq=False)
class Layout:
    """The parts of a grid."""

    header: list[tuple[str, ...]]  # the cells of each line that names the columns
    rows: Array  # those that hold data, rising
    blank_rows: Array  # rows of bare delimiters among them
    decimal: str = "."
    notes: tuple[str, ...] = ()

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


class _Survey:
    """What the cells of some rows are. Its rows count from the first line that may be part of the table."""

    def __init__(self, grid: Grid, options: Options, missing: Missing) -> None:
        self.grid, self.top = grid, options.skip or 0
        height = grid.height - self.top
        self.rows = self.top + np.union1d(np.arange(min(height, _HEAD)), arrow.spaced(height, _SPREAD))
        self.cells = grid.texts(self.rows, _WIDTH)
        kinds = np.array([[missing.kind(cell).value for cell in row] for row in self.cells])
        self.is_number, self.is_text = kinds == Kind.NUMBER.value, kinds == Kind.TEXT.value
        self.is_used = np.array([list(map(bool, row)) for row in self.cells])
        below_a_number = np.maximum.accumulate(self.is_number)
        self.numeric = self.is_number.sum(0) >= np.maximum(1, (self.is_text & below_a_number).sum(0))
        self.numbers, self.texts = (cells[:_HEAD, self.numeric].sum(1) for cells in (self.is_number, self.is_text))
        self.filled = self.is_used[:_HEAD].sum(1)
        self.left = int(np.argmax(self.is_used.any(0)))  # the first column that is not empty
        is_title = (self.filled == 1) & self.is_used[:_HEAD, self.left] & (self.is_used.any(0).sum() > 1)
        self.texts[is_title] = 0

    def header(self, numbers_may_name: bool) -> range:
        """The rows that name the columns. If there are none, the range is empty and starts at the data."""
        first, names = self.first_full(), int(np.argmax(self.texts * (_WIDTH + 1) + self.filled))
        is_named = self.texts[names] > self.numbers[names] or self.texts[names] == self.numbers[names] > 0
        if is_named and not ((self.numbers[:names] > 0) & (self.filled[:names] >= self.filled[names])).any():
            return self._around(names)
        if numbers_may_name and self._numbers_name_columns(first):
            return self._around(first)
        is_data = (self.numbers > 0) & ~self._is_short()
        start = min(first, int(np.argmax(is_data))) if is_data.any() else first
        return range(start, start)

    def first_full(self) -> int:
        """The first row that spans the table."""
        is_full = (2 * self.filled > self.is_used.any(0).sum()) & ~self._is_short()
        return int(np.argmax(is_full if is_full.any() else self.filled > 0))

    def _is_short(self) -> Array:
        """Which rows end before the table does, by more than the one cell that R leaves out of a header."""
        if self.grid.widths is None:
            return np.zeros(len(self.filled), bool)
        widths = self.grid.widths[self.rows]
        return widths[:_HEAD] < np.median(widths[widths > 0]) - 1

    def _around(self, row: int) -> range:
        """A header with the group names above it, and the units below it."""
        is_words = (self.texts > 0) & (self.numbers == 0)
        start, stop, is_short = row, row + 1, self._is_short()
        while start > 0 and is_words[start - 1] and not is_short[start - 1] and self._is_groups(start - 1):
            start -= 1
        while stop < len(is_words) and self._is_units(stop):
            stop += 1
        return range(start, stop)

    def _is_units(self, row: int) -> bool:
        """Whether a row below the names has no number, and either several words or a blank in place of each label."""
        labelled = self.is_used[row + 1 :, ~self.numeric].any(0)
        lacks_labels = labelled.any() and not self.is_used[row, ~self.numeric].any() and self.filled[row] > 0
        return bool(self.numbers[row] == 0 and (self.texts[row] > 1 or lacks_labels))

    def _is_groups(self, row: int) -> bool:
        """A title starts at the left edge. Group names start further right, or there are several."""
        return bool(self.texts[row] > 1 or not self.is_used[row, self.left])

    def _numbers_name_columns(self, row: int) -> bool:
        """Whether a row of numbers is a header, as years, wavelengths and item ids are."""
        table = self._values(row)
        named = ~np.isnan(table[0])
        names, body = table[0, named], table[1:, named]
        if len(names) < 2 or len(set(names)) < len(names) or (self.numeric.sum() - len(names)) > 1 or not len(body):
            return False
        low, high = np.fmin.reduce(body), np.fmax.reduce(body)
        is_foreign = np.mean(np.maximum(low - names, names - high) > (high - low)) > 0.5 and len(body) > 2
        steps = np.diff(table[:, named])
        is_ordered = ((steps > 0).all(1) | (steps < 0).all(1)) & (len(names) > 2)
        is_even = is_ordered & (np.ptp(steps, axis=1) < 1e-9 * np.abs(steps[:, 0]))
        is_whole = (names % 1 == 0).all()
        stands_out = is_whole and np.mean(body % 1 > 0) > np.mean(body % 1 == 0)
        is_run = is_ordered[0] and not is_ordered[1:].any()
        if self._has_corner(row, is_whole or is_ordered[0]) or (is_even[0] and is_foreign):
            return True
        if is_run and (is_foreign or len(names) >= _SURE_RUN):
            return True
        if is_even[0] and not is_even[1:].any() and stands_out and len(body) > 2:
            return True
        if is_whole and len(names) > 2 and (is_foreign or (stands_out and len(names) >= _SURE_RUN and len(body) > 2)):
            raise InputError(
                f"{self.grid.name}, {self.grid.place(self.top + row)}: these numbers are unlike those below, and may "
                "name the columns. Say --header-rows 1 if they do, or --header-rows 0 if they are data."
            )
        return False

    def _has_corner(self, row: int, may_be_names: bool) -> bool:
        """Whether the first cell is empty above labels, or is a word above numbers."""
        first, below = self.left, self.is_used[row + 1 :].any(1)
        if self.is_text[row, first]:
            return bool(may_be_names and self.numeric[first]) and not any(map(str.isdigit, self.cells[row][first]))
        labels = [cells[first] for cells, used in zip(self.cells[row + 1 :], below, strict=True) if used]
        is_counting = len(labels) > 1 and labels[:3] in (["0", "1", "2"], ["1", "2", "3"])
        return not self.is_used[row, first] and all(labels) and (is_counting or not self.numeric[first])

    def _values(self, start: int) -> Array:
        """The numeric columns from a row on, roughly: the decimal mark is not yet known."""
        rows = (np.array(cells, object)[self.numeric] for cells in self.cells[start:])
        numbers = [[read_number(cell, ".") or read_number(cell, ",") for cell in cells] for cells in rows]
        return np.array([[number.value if number else np.nan for number in cells] for cells in numbers])

    def decimal(self, start: int) -> str:
        """The decimal mark of the data. A workbook's own numbers say nothing about those that it holds as text."""
        grid = self.grid
        typed_in = self.is_number & self.numeric & (self.rows >= start)[:, None]
        if grid.numbers is not None:
            typed_in &= np.isnan(grid.numbers[self.rows, :_WIDTH])
        delimiter = grid.origin.delimiter if isinstance(grid.origin, Text) else None
        cells = (self.cells[row][col] for row, col in np.argwhere(typed_in).tolist())
        return decimal_mark(cells, {",": ".,", ";": ""}.get(delimiter or "", "."), grid.name)


def find_layout(grid: Grid, options: Options, missing: Missing) -> Layout:
    """Find the parts of a grid, where the options do not give them."""
    if grid.typed:
        options.refuse(("skip", "header_rows", "footer", "delimiter", "encoding", "sheet"), "this kind of file")
        header = [] if grid.names is None else [tuple(grid.names)]
        return Layout(header, np.arange(grid.height), np.arange(0), options.decimal or ".")
    _require_data(grid, grid.height - (options.skip or 0))
    survey = _Survey(grid, options, missing)
    lines = _header_lines(survey, options)
    is_blank = _blank_rows(grid)
    rows = np.flatnonzero(~is_blank[lines.stop :]) + lines.stop
    footer = _footer(grid, rows, survey, missing) if options.footer is None else options.footer
    rows = _without_ragged(grid, rows[: max(0, len(rows) - footer)], lines)
    _require_data(grid, len(rows) if grid.height > 1 or survey.numeric.any() or options.header_rows == 0 else 0)
    blank = np.flatnonzero(is_blank[lines.stop : rows[-1]]) + lines.stop
    decimal = options.decimal or survey.decimal(lines.stop)
    counts = (np.count_nonzero(~is_blank[: lines.start]), "above"), (footer, "below")
    notes = ["decimal commas"] * (decimal == ",") + [f"header: {_span(grid, lines)}" if lines else "no header"]
    notes += [f"{count} line{'s' * int(count > 1)} {side} the table left alone" for count, side in counts if count]
    blank = blank if grid.widths is None else blank[grid.widths[blank] >= grid.widths[rows[0]]]
    return Layout(_header_cells(grid, lines, rows), rows, blank, decimal, tuple(notes))


def transposed(grid: Grid, options: Options, missing: Missing) -> Grid:
    """The table without its title, with rows and columns exchanged."""
    grid = grid.as_text()
    _require_data(grid, grid.height - (options.skip or 0))
    survey = _Survey(grid, options, missing)
    top = survey.top if options.skip is not None else min(survey.header(False).start, survey.first_full())
    _without_ragged(grid, np.flatnonzero(~_blank_rows(grid)[top:]) + top, range(0))
    return grid.transposed(top)


def _header_lines(survey: _Survey, options: Options) -> range:
    if options.skip is not None and options.header_rows is not None:
        return range(survey.top, survey.top + options.header_rows)
    found = survey.header(numbers_may_name=options.long is None and options.header_rows is None)
    count = len(found) if options.header_rows is None else options.header_rows
    return range(survey.top + found.start, survey.top + found.start + count)


def _header_cells(grid: Grid, lines: range, rows: Array) -> list[tuple[str, ...]]:
    if not lines:
        return []
    header = grid.texts(np.array(lines))
    return [("", *header[0][:-1])] if _lacks_corner(grid, lines, rows) else header


def _lacks_corner(grid: Grid, lines: range, rows: Array) -> bool:
    """R writes no name above the row labels, so its header is one cell short of every other line."""
    if grid.widths is None or len(lines) != 1 or grid.widths[lines.start] != len(grid.columns) - 1:
        return False
    return bool((grid.widths[rows] == len(grid.columns)).all() and not arrow.is_blank(grid.columns[-1]).all())


def _blank_rows(grid: Grid) -> Array:
    is_blank = arrow.is_blank(grid.columns[0])
    for cells in grid.columns[1:]:
        rows = np.flatnonzero(is_blank)
        if len(rows) == 0:
            break
        is_blank[rows] = arrow.is_blank(arrow.take(cells, rows))
    return is_blank


def _footer(grid: Grid, rows: Array, survey: _Survey, missing: Missing) -> int:
    """The number of last rows that are notes or totals. Notes hold no number, and are set apart or say so."""
    tail = rows[-_MAX_NOTES:]
    if len(tail) < 2:
        return 0
    lines, start = grid.texts(tail, _WIDTH), len(tail)
    for place in range(len(tail) - 1, 0, -1):
        first = next(filter(None, lines[place]), "")
        if _TOTAL.fullmatch(first):
            start = place
        elif any(missing.kind(cell) is Kind.NUMBER for cell in np.array(lines[place], object)[survey.numeric]):
            break
        elif missing.kind(first) is Kind.TEXT and (tail[place] > tail[place - 1] + 1 or _NOTE.match(first)):
            start = place if survey.numeric.any() else start
    return len(tail) - start


def _without_ragged(grid: Grid, rows: Array, header: range) -> Array:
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
        if not grid.columns[0][row].as_py().lstrip().startswith("#"):
            cause = "The file may be truncated. " if row == rows[-1] and grid.widths[row] < usual else ""
            raise InputError(
                f"{grid.name}, {grid.place(row)} is ragged: it has {grid.widths[row]} cells where the table has "
                f"{usual}. {cause}Give every line the same number of cells, or set --delimiter, --skip or --footer."
            )
    return rows[~is_ragged]


def _require_data(grid: Grid, rows: int) -> None:
    if rows <= 0:
        raise InputError(
            f"{grid.name} has no line of data, so its table is empty. Check the export, and --skip or --header-rows."
        )


def _span(grid: Grid, lines: range) -> str:
    return grid.place(lines[0]) + (f" to {grid.place(lines[-1]).split()[1]}" if len(lines) > 1 else "")
