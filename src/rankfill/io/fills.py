"""Fills in their column's own type, or written as its cells are."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import TypedColumn, stacked
from rankfill.data.entries import Array
from rankfill.io import arrow
from rankfill.io.arrays import needs_integers, storable
from rankfill.io.arrow import Cells, spaced
from rankfill.io.cells import BOUND_SIGNS, read_number
from rankfill.io.container import Changes
from rankfill.io.pandas_metadata import retyped

_SAMPLE = 2000
_TELLING = 8  # the shortest cells show whether zeros are trimmed, and the longest how thousands are grouped
_STEPS = 10  # rounding steps in a column's spread, at least: rounding then adds under 3% of the spread
_MOST_DIGITS = 14  # significant ones; beyond them a column shows the noise of floating point
_MOST_DECIMALS, _LARGEST = 20, 1e16  # past either, a number needs an exponent


class Fills:
    """A table's value columns, by their place in it, with some cells changed. A code is rounded to a level's."""

    def __init__(self, columns: Mapping[int, TypedColumn], changes: Changes, decimal: str = ".") -> None:
        self.columns, self._decimal, self._round_alike = columns, decimal, changes.round_alike
        self.matrix, _ = stacked(list(columns.values()))
        self.matrix[changes.rows, changes.cols] = changes.values
        self._discrete = {place for col, place in enumerate(columns) if col in changes.discrete}
        self._filled = dict(zip(columns, self.matrix.T, strict=True))
        for place, codes in self._filled.items():
            if levels := columns[place].levels:
                np.clip(np.floor(codes + 0.5), 0, len(levels) - 1, out=codes)

    def rows(self, place: int) -> Array:
        """The rows in which a column has changed."""
        return np.flatnonzero((self._filled[place] != self.columns[place].values) & ~np.isnan(self._filled[place]))

    def values(self, place: int, rows: Array) -> Array:
        """A column's numbers or levels, in rows that have one."""
        values, levels = self._filled[place][rows], self.columns[place].levels
        return (
            np.array(levels, object if isinstance(levels[0], str) else None)[values.astype(int)] if levels else values
        )

    def written(self, place: int, rows: Array, cells: Cells, as_text: bool = True) -> list[Any]:
        """`values`, rounded and spelled like the column's `cells`. One with hardly a number is like the matrix."""
        column, values = self.columns[place], self._filled[place][rows]
        if column.levels:
            spellings = column.spellings or arrow.as_text(arrow.from_numpy(np.array(column.levels))).to_pylist()
            return [(spellings if as_text else column.levels)[code] for code in values.astype(int).tolist()]
        is_shown = np.count_nonzero(~np.isnan(column.values)) > 1 and not self._round_alike
        if place in self._discrete:
            form = NumberFormat.of(np.unique(self._filled[place]), are_exact=True)
        else:
            form = NumberFormat.of(column.values) if is_shown else self._common_format
        form = form.like(arrow.sample_texts(cells).to_pylist(), self._decimal)
        if column.censoring is not None:  # an estimate must not be rounded onto its bound
            step = np.where(form.rounded(values) == column.values[rows], 10.0**-form.decimals, 0)
            values = values + column.censoring[rows] * step * (not form.has_exponent)
        return form.texts(values) if as_text else form.rounded(values).tolist()

    @cached_property
    def _common_format(self) -> NumberFormat:
        return NumberFormat.of(stacked(list(self.columns.values()))[0].ravel())

    def put_into(self, place: int, cells: Cells) -> Cells:
        """A column with its fills, in its own type where that can hold them. A text file's cells get a type."""
        column, rows, own = self.columns[place], self.rows(place), arrow.plain(cells)
        values = self.values(place, rows)
        has_words = values.dtype == object
        keeps_text = (
            column.skipped is not None
            or column.flagged is not None
            or (column.censoring is not None and np.delete(column.censoring, rows).any())
        )
        if arrow.is_text(own) and not (column.is_quoted or has_words or keeps_text):
            rows = np.flatnonzero(~np.isnan(self._filled[place]))
            new = arrow.from_numpy(self.values(place, rows))
            return arrow.scatter(pa.nulls(len(own), new.type), rows, new)
        if len(rows) == 0:
            return cells
        if (has_words and not arrow.is_text(own)) or (column.levels and pa.types.is_null(own.type)):
            cells = own = pc.cast(own, arrow.from_numpy(values).type)  # new rows, with no cell to give it a type
        if arrow.is_text(own):
            values = np.array(self.written(place, rows, own), object)
        elif pa.types.is_decimal(own.type):
            largest = (10.0**own.type.precision * (1 - 1e-15) - 1) / 10.0**own.type.scale
            values = values.clip(-largest, largest)
        elif pa.types.is_floating(own.type):
            values = storable(values, np.dtype(f"f{own.type.byte_width}"))
        elif pa.types.is_integer(own.type) and self._stays_whole(
            place, values, known := arrow.to_numpy(own.drop_null())
        ):
            values = storable(values, known.dtype)
        elif not column.levels:
            cells = own = pc.cast(own, pa.float64(), safe=False)
        return _like(arrow.scatter(own, rows, arrow.from_numpy(values)), cells)

    def _stays_whole(self, place: int, values: Array, known: Array) -> bool:
        return needs_integers(known) or (place in self._discrete and not (values % 1).any())


def _like(filled: Cells, cells: Cells) -> Cells:
    """In the type of these cells. Categories keep their order, and any new ones follow."""
    if not pa.types.is_dictionary(cells.type):
        return filled.cast(cells.type)
    categories = pc.unique(pa.concat_arrays([arrow.plain(arrow.whole(cells).dictionary), filled.drop_null()]))
    codes = pc.index_in(filled, categories).cast(cells.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, categories.cast(cells.type.value_type), ordered=cells.type.ordered)


def like_schema(columns: Sequence[Cells], schema: Any) -> Any:
    """A table of these columns, in their own types, with the schema's names and metadata."""
    fields = [field.with_type(cells.type) for field, cells in zip(schema, columns, strict=True)]
    widened = {new.name for new, old in zip(fields, schema, strict=True) if new.type != old.type}
    return pa.Table.from_arrays(columns, schema=retyped(pa.schema(fields, schema.metadata), widened))


@dataclass(frozen=True)
class NumberFormat:
    """How to round and dress a column's fills. Rounding follows the values alone, so every format rounds alike."""

    decimals: int
    has_exponent: bool = False
    shown: int | None = None  # the decimals that every cell is padded to, if they all have as many
    prefix: str = ""
    suffix: str = ""
    grouping: str = ""
    mark: str = "."

    @staticmethod
    def of(values: Array, are_exact: bool = False) -> NumberFormat:
        """As precise as these values, and enough to tell them apart: a fill among whole ratings has decimals."""
        values = values[~np.isnan(values)]
        values = values[spaced(len(values), _SAMPLE)]
        if not values.any():
            return NumberFormat(0)
        size = float(np.median(np.abs(values[values != 0])))
        most = _MOST_DIGITS - 1 - math.floor(math.log10(size))
        if not 10.0**-_MOST_DECIMALS < size < _LARGEST:
            return NumberFormat(_MOST_DIGITS - 1, has_exponent=True)
        low, high = np.quantile(values, (0.16, 0.84))
        spread = (high - low) / 2 or float(np.std(np.clip(values, -_LARGEST, _LARGEST)))
        least = max(0, math.ceil(math.log10(_STEPS / spread))) if spread and not are_exact else 0
        values = values[np.abs(values) < _LARGEST]
        noise = 10.0**-_MOST_DIGITS * np.abs(values)
        fits = (places for places in range(least, most) if (np.abs(values.round(places) - values) <= noise).all())
        return NumberFormat(next(fits, max(most, 0)))

    def like(self, cells: Iterable[str], mark: str) -> NumberFormat:
        """With the signs, separators and padding of these typed cells."""
        cells = sorted({cell for cell in cells if cell[:1] not in BOUND_SIGNS}, key=lambda cell: (len(cell), cell))
        cells = cells[:_TELLING] + cells[_TELLING:][-_TELLING:]
        numbers = [number for cell in cells if (number := read_number(cell, mark))]
        if not numbers:
            return replace(self, mark=mark)
        prefix, suffix = mode((number.prefix, number.suffix) for number in numbers)
        grouping = max(number.grouping for number in numbers)
        places = {number.decimals for number in numbers}
        style = replace(self, prefix=prefix, suffix=suffix, grouping=grouping, mark=mark)
        if all(number.has_exponent for number in numbers):
            return replace(style, decimals=max(*places, 2), has_exponent=True)
        return replace(style, shown=max(*places, self.decimals) if len(places) == 1 and max(places) else None)

    def rounded(self, values: Array) -> Array:
        """The values as they will be written. Adding zero turns -0.0 into 0.0."""
        return values if self.has_exponent else values.round(self.decimals) + 0.0

    def texts(self, values: Array) -> list[str]:
        """The values as cells."""
        places = self.decimals if self.shown is None else self.shown
        form = f"{',' * bool(self.grouping)}.{places}{'e' if self.has_exponent else 'f'}"
        texts = [format(value, form) for value in self.rounded(values).tolist()]
        if self.shown is None and self.decimals and not self.has_exponent:
            texts = [text.rstrip("0").rstrip(".") for text in texts]
        if self.grouping or self.mark != ".":
            marks = str.maketrans({",": self.grouping, ".": self.mark})
            texts = [text.translate(marks) for text in texts]
        if self.prefix or self.suffix:
            texts = ["-" * (text[0] == "-") + self.prefix + text.lstrip("-") + self.suffix for text in texts]
        return texts
