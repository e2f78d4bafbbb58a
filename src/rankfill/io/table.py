"""All the columns of a file or frame, read together: what marks a gap in one column bears on the others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import Column, TypedColumn, are_coded_labels, shows_bounds
from rankfill.data.declarations import Declarations
from rankfill.data.entries import UNSEEN, Array
from rankfill.data.panel import ids_of_numbers
from rankfill.data.wording import listed
from rankfill.execution.threads import run_all
from rankfill.io import arrow
from rankfill.io.arrays import EXACT_INTEGERS
from rankfill.io.arrow import Cells
from rankfill.io.cells import Missing
from rankfill.io.levels import read_levels
from rankfill.io.typed import Notation


class TableReader:
    """`source` gives a column's cells, and how they are written, by its place."""

    def __init__(
        self,
        names: Sequence[Any],
        source: Callable[[int], tuple[Cells, Notation]],
        declared: Mapping[int, Column],
        declarations: Declarations,
    ) -> None:
        self._names, self._source, self._declared, self._declarations = names, source, declared, declarations
        self._inapplicable = Missing.of(declarations.not_applicable, ".") if declarations.not_applicable else None
        self._numeric: list[int] = []
        self._marks_gaps = dict.fromkeys(("", *declarations.gap_words), True)
        self._words_as_levels: dict[int, list[str]] = {}

    def read(self, ready: Mapping[int, TypedColumn], threads: int = 1) -> list[TypedColumn]:
        """Every column. Those that are `ready` hold plain numbers, and need no reading."""
        typed = {} if self._inapplicable else dict(ready)
        for place, column in self._declared.items():
            if column.has_words:
                typed.pop(place, None)
        rest = [place for place in range(len(self._names)) if place not in typed]
        typed.update(zip(rest, run_all(self._numbers, rest, threads), strict=True))
        self._numeric = [place for place in rest if typed[place].holds == "numbers"] + list(ready)
        has_bounds = shows_bounds(typed.values())
        for place in rest:
            is_coded = place not in self._declared and are_coded_labels(self._names[place], typed[place], has_bounds)
            if typed[place].holds == "text" or is_coded:
                typed[place] = self._levels(place, typed[place])
        return [typed[place] for place in range(len(typed))]

    @property
    def gap_words(self) -> tuple[str, ...]:
        """The words that were taken for gaps in columns of text."""
        return tuple(word for word, is_gap in self._marks_gaps.items() if word and is_gap)

    def notes(self, columns: Sequence[Column]) -> tuple[str, ...]:
        """Where a word that often marks a gap was taken for a level."""
        found = {place: words for place, words in self._words_as_levels.items() if columns[place].role == "value"}
        if not found or self._declarations.fitted:
            return ()
        words = sorted({word for words in found.values() for word in words})
        return (
            f"Taken for a level, not a gap: {listed(words)} in {listed([str(self._names[place]) for place in found])}. "
            f'If it marks gaps, make those cells empty, or read the file with --missing "{words[0]}".',
        )

    def _numbers(self, place: int) -> TypedColumn:
        """A column as numbers or dates, or else as text that is still to be read."""
        (cells, notation), declared = self._source(place), self._declared.get(place)
        skipped = self._skipped(cells, notation)
        column = notation.read(_without(cells, skipped), self._names[place], declared, is_first=place == 0)
        return column if skipped is None else replace(column, skipped=skipped)

    def _levels(self, place: int, column: TypedColumn) -> TypedColumn:
        (cells, notation), declared = self._source(place), self._declared.get(place)
        cells, known = _without(cells, column.skipped), declared.levels if declared else ()
        if declared and declared.has_words and not arrow.is_text(arrow.plain(cells)):
            cells = arrow.plain(cells)
            cells = arrow.as_text(
                arrow.from_numpy(arrow.to_numpy(cells)) if pa.types.is_floating(cells.type) else cells
            )

        def is_gap(word: str) -> bool:
            if word in known:
                return False
            if word.lower() in notation.missing.certain or self._is_marked(word):
                return True
            self._words_as_levels.setdefault(place, []).append(word)
            return False

        found = read_levels(cells, notation.missing.with_numbers_as_text(), is_gap)
        return replace(found, is_quoted=column.is_quoted, skipped=column.skipped)

    def _is_marked(self, word: str) -> bool:
        """Whether some column of numbers has this very word for a gap."""
        if word not in self._marks_gaps:
            texts = filter(arrow.is_text, (self._source(place)[0] for place in self._numeric))
            found = (pc.any(pc.equal(pc.utf8_trim_whitespace(cells), arrow.text(word))).as_py() for cells in texts)
            self._marks_gaps[word] = any(found)
        return self._marks_gaps[word]

    def _skipped(self, cells: Cells, notation: Notation) -> Array | None:
        """Which cells say that their question does not apply."""
        if self._inapplicable is None:
            return None
        cells, marks = arrow.plain(cells), self._inapplicable
        found = np.zeros(len(cells), bool)
        if arrow.is_text(cells):
            texts = pc.utf8_lower(pc.utf8_trim_whitespace(arrow.as_text(cells)))
            found |= arrow.to_numpy(pc.is_in(texts, arrow.strings(list(marks.given))))
        if marks.numbers and (arrow.is_text(cells) or arrow.is_numeric(cells)):
            found |= np.isin(notation.parsed(cells).values, marks.numbers)
        return found if found.any() else None


def read_ids(cells: Cells, column: TypedColumn) -> tuple[Array, Array]:
    """A column as ids: codes, with -1 for a gap, and their texts in order. 7, 7.0 and "7" are one id."""
    if column.holds == "numbers" and column.unreadable is None and not (np.abs(column.values) > EXACT_INTEGERS).any():
        return ids_of_numbers(column.values)
    known, codes = ~np.isnan(column.values), np.full(len(cells), UNSEEN)
    if column.unreadable is not None:
        known[column.unreadable] = True
    own, labels = arrow.label_codes(arrow.plain(cells).filter(arrow.from_numpy(known)))
    texts, places = np.unique(np.array([str(label).removesuffix(".0") for label in labels], str), return_inverse=True)
    codes[known] = places[own]
    return codes, texts.astype(object)


def _without(cells: Cells, skipped: Array | None) -> Cells:
    """The column with these cells empty."""
    if skipped is None:
        return cells
    cells = cells if pa.types.is_dictionary(cells.type) else arrow.plain(cells)
    return cells.take(pc.cast(arrow.from_numpy(np.where(skipped, np.nan, np.arange(len(cells)))), pa.int64()))
