"""The data rows of a grid, by column: finding a column, and reading it as numbers or as labels."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import is_id_column
from rankfill.data.entries import Array
from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.io.files import arrow
from rankfill.io.files.arrow import Cells
from rankfill.io.files.cells import Kind, Missing, Parsed, parse_column
from rankfill.io.files.grid import Grid
from rankfill.io.files.layout import Layout, find_layout, transposed
from rankfill.io.files.options import Choice, Options, as_list

_SAMPLE = 200  # cells that say whether a column is text, and how its numbers are written
_RANGE = re.compile(r"(\d+)-(\d*)")
_BATCH, _BATCH_CELLS = 100, 100_000  # columns that are read as one, and the most cells that they may have
_INFINITE = ("inf", "infinity")
_FEW_WORDS = 12  # different ones, that a sample of numbers may hold as slips or as marks of a gap
_SHOWN = 12  # names in a message


@record
class Block:
    """A grid with its layout. Its rows count from the first row of data."""

    grid: Grid
    layout: Layout
    missing: Missing

    @staticmethod
    def of(grid: Grid, options: Options) -> Block:
        """Find the table in a grid."""
        missing = Missing.of(options)
        if options.transpose:
            grid, options = transposed(grid, options, missing), replace(options, skip=None, delimiter=None)
        return Block(grid, find_layout(grid, options, missing), missing)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.grid.columns)

    @property
    def height(self) -> int:
        """The number of rows of data."""
        return len(self.layout.rows)

    def cells(self, col: int) -> Cells:
        """A column's cells, as the file has them."""
        return arrow.take(self.grid.columns[col], self.layout.rows)

    def own_name(self, col: int) -> str:
        """A column's name in the header, which may be empty."""
        return self.layout.names[col] if self.layout.names else ""

    def name(self, col: int) -> str:
        """A column's name, or its position from 1 if it has none."""
        return self.own_name(col) or str(col + 1)

    def title(self, col: int) -> str:
        """A column as a message names it."""
        word = "row" if self.grid.turned else "column"
        return f'{word} "{self.name(col)}"' if self.own_name(col) else f"{word} {col + 1}"

    def option(self, col: int) -> str:
        """A column as an option would choose it."""
        name = self.name(col)
        return name if name.isidentifier() and len(self._named(name)) == 1 else str(col + 1)

    def where(self, row: int, col: int) -> str:
        """A cell as a message names it."""
        return f"{self.grid.name}, {self.grid.place(int(self.layout.rows[row]))}, {self.title(col)}"

    def note(self, shape: str) -> str:
        """How the file was read."""
        return f"Read as {shape}: {'; '.join([self.grid.note, *self.layout.notes])}."

    def choose(self, choice: Choice, flag: str) -> list[int]:
        """The columns that an option names. An item is a name if the table has it, and else positions from 1."""
        chosen = []
        for item in as_list(choice):
            parts = [item] if not isinstance(item, str) or self._named(item) else item.split(",")
            for part in parts:
                chosen += self._find(part, flag)
        return chosen

    def _find(self, item: str | int, flag: str) -> list[int]:
        text = str(item).strip()
        named = self._named(text) if isinstance(item, str) else []
        if len(named) > 1:
            places = " and ".join(str(col + 1) for col in named[:_SHOWN])
            raise InputError(f'{flag}: "{text}" names columns {places} of {self.grid.name}. Give a position instead.')
        if text.isdecimal() and named not in ([], [int(text) - 1]) and 0 < int(text) <= self.width:
            raise InputError(
                f"{flag}: {text} is both a position and the name of column {named[0] + 1}. "
                f"Give a position as a range: {text}-{text} or {named[0] + 1}-{named[0] + 1}."
            )
        if named:
            return named
        if span := _RANGE.fullmatch(f"{text}-{text}" if text.isdecimal() else text):
            first, last = int(span[1]), int(span[2] or self.width)
            if 0 < first <= last <= self.width:
                return list(range(first - 1, last))
        names = ", ".join(f'"{name}"' for name in (self.layout.names or [])[:_SHOWN])
        raise InputError(
            f'{flag}: {self.grid.name} has no column "{text}". Give a position from 1 to {self.width}'
            + (f", or a name such as {names}." if names else "; it has no header.")
        )

    def _named(self, name: str) -> list[int]:
        """The columns with this name in the whole header or in one of its lines. Letter case only breaks a tie."""
        lines = [self.layout.names or [], *self.layout.header]
        for fold in (str, str.casefold):
            for line in lines:
                if found := [col for col, cell in enumerate(line) if cell and fold(cell) == fold(name.strip())]:
                    return found
        return []

    @cached_property
    def _sampled(self) -> Array:
        return self.layout.rows[arrow.spaced(self.height, _SAMPLE)]

    def _sampled_cells(self, col: int) -> Cells:
        return arrow.as_text(arrow.sample(self.grid.columns[col], self._sampled))

    def sample(self, col: int) -> list[str]:
        """Some of a column's cells, stripped."""
        return [cell.strip() for cell in self._sampled_cells(col).to_pylist()]

    def used_columns(self) -> list[int]:
        """All but the spacers."""
        return [col for col in range(self.width) if not self.is_spacer(col)]

    def is_spacer(self, col: int) -> bool:
        """Whether a column has neither a name nor a cell."""
        if self.grid.typed or self.own_name(col):
            return False
        return bool(arrow.is_blank(self.cells(col)).all())

    def measure(self, col: int, other_remedy: str = "") -> Parsed | None:
        """A column's numbers, or None if it is text. A few odd cells do not make it text, and are an error."""
        cells = self.cells(col)
        if not arrow.is_text(cells):
            return self.numbers(col) if arrow.is_numeric(cells) else None
        if self._is_text(col):
            return None
        parsed = self.parse(col)
        if self.grid.typed and parsed.censoring is None:  # it was stored as text on purpose
            return None
        if parsed.unreadable is not None:
            if is_id_column(self.name(col), parsed.values):
                return None
            odd, numbers = arrow.take(cells, parsed.unreadable), parsed.values[~np.isnan(parsed.values)]
            if len(odd) > len(numbers) and pc.count_distinct(odd).as_py() >= len(np.unique(numbers)):
                return None
        return self._checked(parsed, col, other_remedy)

    def plain_columns(self, cols: list[int]) -> dict[int, Parsed]:
        """Some columns that hold only bare numbers and gaps. Short columns are far quicker to read many at a time."""
        found: dict[int, Parsed] = {}
        if self.grid.typed or self.grid.numbers is not None or self.height > _BATCH_CELLS // _BATCH:
            return found
        for start in range(0, len(cols), _BATCH):
            batch = cols[start : start + _BATCH]
            cells = pa.concat_arrays([arrow.whole(self.cells(col)) for col in batch])
            parsed = parse_column(cells, self.layout.decimal, self.missing)
            is_bare = parsed.unreadable is None and parsed.censoring is None and parsed.units <= {""}
            if is_bare and not np.isinf(parsed.values).any() and not _count_codes(cells):
                found |= zip(batch, map(Parsed, parsed.values.reshape(len(batch), -1)), strict=True)
        return found

    def _is_text(self, col: int) -> bool:
        """Whether a sample shows codes with leading zeros, or many different words. It saves reading every cell."""
        cells = self._sampled_cells(col)
        codes = _count_codes(cells)  # a single one is a slip, unless it is a label or is as long as all the others
        if codes > 1 or (codes and (col == 0 or len(pc.unique(pc.binary_length(cells))) == 1)):
            return True
        if not pc.any(pc.match_substring_regex(cells, r"[^\d\s.,+-]|\d[-.].*[-.]")).as_py():
            return False
        kinds = [self.missing.kind(cell.strip()) for cell in pc.unique(cells).to_pylist()]
        return kinds.count(Kind.TEXT) > max(_FEW_WORDS, 2 * kinds.count(Kind.NUMBER))

    def numbers(self, col: int) -> Parsed:
        """The numbers of a column that must hold nothing else."""
        cells = self.grid.columns[col]
        if not arrow.is_text(cells) and not arrow.is_numeric(cells) and str(cells.type) not in ("bool", "null"):
            raise InputError(f"{self.grid.name}, {self.title(col)} holds {cells.type}, not numbers. Choose another.")
        return self._checked(self.parse(col), col, "")

    def parse(self, col: int) -> Parsed:
        """A column of text or numbers as numbers, with no complaint about the cells that are none."""
        if self.grid.numbers is None:
            return parse_column(self.cells(col), self.layout.decimal, self.missing)
        stored = self.grid.numbers[self.layout.rows, col]
        typed_in = pc.if_else(arrow.from_numpy(np.isnan(stored)), self.cells(col), arrow.text(""))
        parsed = parse_column(typed_in, self.layout.decimal, self.missing)
        units = parsed.units | {""} if np.nan_to_num(stored).any() else parsed.units
        return replace(parsed, values=np.where(np.isnan(stored), parsed.values, stored), units=units)

    def _checked(self, parsed: Parsed, col: int, other_remedy: str) -> Parsed:
        wrong = np.flatnonzero(np.isinf(parsed.values)) if parsed.unreadable is None else parsed.unreadable
        if len(wrong):
            cell = self._text(wrong[0], col)
            more = f" (nor are {len(wrong) - 1:,} more cells of this column)" if len(wrong) > 1 else ""
            mark = ", or name the decimal mark with --decimal" if self.missing.kind(cell) is Kind.NUMBER else ""
            number = (
                "finite number" if parsed.unreadable is None or cell.lower().lstrip("+-") in _INFINITE else "number"
            )
            raise InputError(
                f'{self.where(wrong[0], col)}: "{cell[:80]}" is not a {number}{more}. '
                f'Fix the cell, or mark it as empty with --missing "{cell[:80]}"{mark}{other_remedy}.'
            )
        if len(parsed.units - {""}) > 1 or {"%", ""} <= parsed.units:
            units = " and ".join(f'"{unit}"' if unit else "bare numbers" for unit in sorted(parsed.units))
            raise InputError(f"{self.grid.name}, {self.title(col)} mixes {units}. Write them alike{other_remedy}.")
        return parsed

    def _text(self, row: int, col: int) -> str:
        return str(self.cells(col)[int(row)].as_py()).strip()

    def labels(self, col: int) -> tuple[Array, Array]:
        """Each row's code, and the label that a code stands for. Cells of a text file stay text, less any padding."""
        encoded = pc.dictionary_encode(self.cells(col), null_encoding="encode")
        encoded = encoded.combine_chunks() if hasattr(encoded, "chunks") else encoded
        return arrow.to_numpy(encoded.indices), arrow.label_values(encoded.dictionary)


def _count_codes(cells: Cells) -> int:
    """The number of cells such as "007", which are codes and not quantities."""
    return int(pc.sum(pc.match_substring_regex(cells, r"^\s*0\d+\s*$"), min_count=0).as_py())
