"""A column of any file or frame as numbers, levels, dates or text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import MOST_CODES, Column, TypedColumn, needs_numbers
from rankfill.io import arrow
from rankfill.io.arrow import Cells
from rankfill.io.cells import CellType, Missing, count_codes, mixed_units, parse_booleans, parse_numbers
from rankfill.io.dates import parse_dates, stored_dates
from rankfill.io.levels import has_bands

_FLAG = r"([\d:])(?: [bcdefnpruz]{1,3}| ?[*#]{1,3})\s*$"  # Eurostat's letters, and footnote marks
_LIST = r"^\s*-?[\d.]+(\s*[;|]\s*-?[\d.]+)+\s*$"
_BARE_SHARE = 0.25  # bare numbers for each flagged one, at least
_FEW_WORDS = 12  # different ones, that a sample of numbers may hold as slips or as marks of a gap


@dataclass(frozen=True)
class Notation:
    """How a source writes its cells."""

    has_types: bool = True  # so that what it stores as text is text on purpose
    decimal: str = "."
    missing: Missing = Missing()  # noqa: RUF009 (it is frozen)

    def read(
        self, cells: Cells, name: Any = None, declared: Column | None = None, is_first: bool = False
    ) -> TypedColumn:
        """A column's type and values. A few odd cells do not make numbers text, and no cell does if declared numbers.

        Text and categories are left unread, since their gaps depend on the other columns.
        """
        is_category, cells = pa.types.is_dictionary(cells.type), arrow.plain(cells)
        role, found = declared.role if declared else None, None
        is_measured = declared is not None and declared.has_numbers
        may_be_value = is_measured or (needs_numbers(name, role) and not is_category)
        if declared and declared.has_words:
            pass
        elif may_be_value and pa.types.is_boolean(cells.type):
            found = replace(self.parsed(cells), holds="levels", levels=(False, True))
        elif may_be_value and (arrow.is_numeric(cells) or pa.types.is_null(cells.type)):
            found = self.parsed(cells)
        elif is_measured:
            found = self._words(parse_booleans, cells) or self.parsed(arrow.as_text(cells))
        elif pa.types.is_temporal(cells.type) and not pa.types.is_interval(cells.type):
            found = _with_gaps(stored_dates, cells, pc.is_valid(cells))
        elif arrow.is_text(cells):
            found = (self._numbers(cells, is_first) or self._words(parse_booleans, cells)) if may_be_value else None
            if found and (self._are_bands(found, cells) or (role == "value" and not self._is_bare(found))):
                found = None
            elif role != "value":
                found = found or self._words(parse_dates, cells)
        found = found or TypedColumn(np.broadcast_to(np.nan, len(cells)), "text")
        return replace(found, is_quoted=self.has_types and arrow.is_text(cells))

    def parsed(self, cells: Cells) -> TypedColumn:
        """Every cell as a number. "12 p" and "12*" are 12 with a flag, if bare numbers show that it is no unit."""
        column = parse_numbers(cells, self.decimal, self.missing)
        odd = column.unreadable
        if self.has_types or odd is None or np.count_nonzero(~np.isnan(column.values)) < _BARE_SHARE * len(odd):
            return column
        bare = parse_numbers(pc.replace_substring_regex(cells, _FLAG, r"\1"), self.decimal, self.missing)
        flagged = odd[~np.isnan(bare.values[odd])]
        if self.missing.given:  # the user's own marks stand, flag and all
            bare.values[np.setdiff1d(np.flatnonzero(np.isnan(column.values)), odd)] = np.nan
        return replace(bare, flagged=flagged if len(flagged) else None)

    @staticmethod
    def _is_bare(column: TypedColumn) -> bool:
        return column.unreadable is None and column.censoring is None

    def _are_bands(self, column: TypedColumn, cells: Cells) -> bool:
        """Whether what seemed to be numbers with faults, or nothing but bounds, is levels such as "5+" or "<20"."""
        is_bounded = column.censoring is not None and column.censoring[~np.isnan(column.values)].all()
        if column.unreadable is None and not is_bounded:
            return False
        distinct = pc.unique(pc.utf8_trim_whitespace(arrow.as_text(cells)))
        distinct = distinct.filter(self.missing.is_present(distinct))
        odd = 0 if column.unreadable is None else pc.count_distinct(arrow.take(cells, column.unreadable)).as_py()
        return 1 < len(distinct) <= MOST_CODES and has_bands(distinct.to_pylist(), odd)

    def _numbers(self, cells: Cells, is_first: bool) -> TypedColumn | None:
        """A column of text as numbers, unless it is text after all."""
        if self._looks_like_text(arrow.sample_texts(cells), is_first):
            return None
        column = self.parsed(cells)
        if self.has_types and column.censoring is None and (column.unreadable is not None or mixed_units(column)):
            return None
        if column.unreadable is None:
            return column
        odd, numbers = arrow.take(cells, column.unreadable), column.values[~np.isnan(column.values)]
        if pc.all(pc.match_substring_regex(odd, _LIST)).as_py():
            return TypedColumn(np.where(arrow.is_blank(arrow.as_text(cells)), np.nan, 0), "lists")
        is_varied = self.has_types or pc.count_distinct(odd).as_py() >= len(np.unique(numbers))
        return None if len(odd) > len(numbers) and is_varied else column

    def _looks_like_text(self, sample: Cells, is_first: bool) -> bool:
        """Whether a sample shows codes with leading zeros, or many different words. It saves reading every cell."""
        codes = count_codes(sample)  # a single one is a slip, unless it is a label or is as long as all the others
        if codes > 1 or (codes and (is_first or len(pc.unique(pc.binary_length(sample))) == 1)):
            return True
        if not pc.any(pc.match_substring_regex(sample, r"[^\d\s.,+-]|\d[-.].*[-.]")).as_py():
            return False
        types = [self.missing.type_of(cell) for cell in pc.unique(sample).to_pylist()]
        return types.count(CellType.TEXT) > max(0 if self.has_types else _FEW_WORDS, 2 * types.count(CellType.NUMBER))

    def _words(self, parse: Callable[[Cells], TypedColumn | None], cells: Cells) -> TypedColumn | None:
        """What `parse` makes of the cells that are no gaps. Most columns already fail on the sample."""
        sample = arrow.sample_texts(cells)
        present = sample.filter(self.missing.is_present(sample))
        if len(present) and parse(present) is None:
            return None
        texts = pc.utf8_trim_whitespace(arrow.as_text(cells))
        return _with_gaps(parse, texts, self.missing.is_present(texts))


def _with_gaps(read: Callable[[Cells], TypedColumn | None], cells: Cells, is_present: Cells) -> TypedColumn | None:
    """Read the cells that are present, and put NaN in place of the others."""
    present = cells.filter(is_present)
    if len(present) == 0 or (column := read(present)) is None:
        return None
    values = np.full(len(cells), np.nan)
    values[arrow.to_numpy(is_present)] = column.values
    return replace(column, values=values)
