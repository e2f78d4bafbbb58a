"""A wide table: one line a row, one column a variable, and perhaps columns of labels beside them."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import Column, Role, TypedColumn, TypedTable, stacked
from rankfill.data.declarations import Declarations
from rankfill.data.entries import Array
from rankfill.data.labels import Labels
from rankfill.errors import InputError
from rankfill.execution.threads import usable_cores
from rankfill.io import arrow
from rankfill.io.container import Changes, Container
from rankfill.io.files.codes import apply_missing
from rankfill.io.files.options import Options, flag
from rankfill.io.files.region import DataRegion
from rankfill.io.files.table import FilledTable
from rankfill.io.table import TableReader

_THREADED_HEIGHT = 20_000  # rows; shorter columns are read before a thread has started
_LABEL_WIDTH = 10  # first columns, where labels are too common for reading in batches to pay
_LONG_WIDTH = 10  # a table with more columns is not taken for a long one
_REPEATING = 2 / 3  # at most so many distinct ids a line, in a long table's id columns
_DISTINCT_PAIRS, _NAMED_PAIRS = 0.98, 0.5  # of its lines: where ids are numbers, and where both are text
_SHORT_TABLE = 300  # lines
_LONG_NAME = re.compile(r"(?i)^([ij]|rows?|cols?|columns?|values?)$|user|item|movie|product|customer|rating")


class WideFile(Container):
    """The matrix in a wide table."""

    def __init__(self, region: DataRegion, options: Options, declarations: Declarations | None = None) -> None:
        self._given = region, options
        self.declarations = declarations or Declarations.of(options.kinds, None, options.not_applicable)
        used = region.used_columns()
        inner = sorted(set(used).difference(region.layout.asides))
        if inner and not region.layout.names and not region.grid.turned:  # only those at the sides are no columns
            used = sorted({*used, *range(inner[0], inner[-1] + 1)})
        (table, reader), layout = _read(region, used, options, self.declarations), region.layout
        n_labels = sum(column.role != "value" or column.has_words for column in table.columns)
        if len(layout.blank_rows) and not n_labels:  # with no labels, they are rows like any other
            region = replace(region, layout=replace(layout, rows=np.union1d(layout.rows, layout.blank_rows)))
            table, reader = _read(region, used, options, self.declarations)
        self._region = region
        self._values = {used[place]: column for place, column in table.values.items()}
        for col, column in self._values.items():
            remedy = "; if it says that the question does not apply, use --not-applicable" * (
                column.unreadable is not None
            )
            region.checked(
                column, col, f", or leave the column alone with --keep {col + 1}" * (not options.columns) + remedy
            )
        measured = {col: column for col, column in self._values.items() if not column.levels}
        is_declared = self.declarations.given or declarations is not None
        if not (options.wide or options.columns or options.keep or options.transpose or is_declared):
            _refuse_long(region, measured, [col for col in used if col not in measured])
        if not self._values:
            raise InputError(
                f"{region.grid.name} has no column of numbers or levels to fill ({region.grid.note}). If it was cut "
                "into columns wrongly, set --delimiter; to use columns that look like labels, list them with --columns."
            )
        if measured:
            _apply_missing(region, table, self._values, options)
        if (fixed := region.fixed(list(self._values))).any():
            fixed = fixed & np.isnan(table.matrix)
            table = replace(table, skipped=fixed if table.skipped is None else fixed | table.skipped)
        names = Labels([region.name(col) for col in self._values]) if layout.names else None
        passed, timed = [col for col in used if col not in self._values], [used[place] for place in table.timed]
        self._hold(table, _row_labels(region, passed, timed, options), names)
        shape = "a wide table" + " with its variables in the rows" * options.transpose
        self.notes, self.gap_words = (region.note(shape), *self.notes, *reader.notes(table.columns)), reader.gap_words

    def declared(self, declarations: Declarations) -> Container:
        if self._is_read_as(declarations):
            return self
        container = WideFile(*self._given, declarations.after(self.declarations))
        container.path = self.path
        return container

    def rebuild(self, changes: Changes) -> FilledTable:
        return FilledTable(self._region, self._values, changes)


def _read(
    region: DataRegion, used: list[int], options: Options, declarations: Declarations
) -> tuple[TypedTable, TableReader]:
    places, roles = {col: place for place, col in enumerate(used)}, _declared_roles(region, used, options)

    def find(name: Any, option: str) -> list[int]:
        return [places[col] for col in region.choose(name, flag(option)) if col in places]

    labels = Labels([region.name(col) for col in used]) if region.layout.names else None
    declared = {places[col]: Column(None, role) for col, role in roles.items() if col in places}
    for place, column in declarations.by_place(labels, len(used), find).items():
        if roles.get(used[place], "value") == "value" or not declarations.fitted:
            declared[place] = column
    names = [region.own_name(col) or f"column {col + 1}" for col in used]
    reader = TableReader(names, lambda place: (region.readable(used[place]), region.notation), declared, declarations)
    plain = {places[col]: column for col, column in region.plain_columns(used[_LABEL_WIDTH:]).items()}
    typed = reader.read(plain, usable_cores() if region.height > _THREADED_HEIGHT else 1)
    marked = used if options.missing_in is None else region.choose(options.missing_in, "--missing-in")
    for place, column in declared.items():  # before its values become its levels
        if column.kind and typed[place].holds == "numbers" and used[place] in marked:
            typed[place].values[np.isin(typed[place].values, region.notation.missing.numbers)] = np.nan
    return TypedTable.of(names, typed, declared, **declarations.rules), reader


def _declared_roles(region: DataRegion, used: list[int], options: Options) -> dict[int, Role]:
    """The roles that the options and the format give. An array has no ids."""
    names, roles = region.layout.names, dict[int, Role]()
    if chosen := set(region.choose(options.columns, "--columns")):
        roles = {col: "value" if col in chosen else "kept" for col in used}
    elif region.grid.typed and not names:
        roles = dict.fromkeys(used, "value")
    elif len(used) > 1 and names and not names[used[0]]:  # pandas and R leave row labels unnamed
        roles = {used[0]: "label"}
    roles.update((col, "label") for col in region.grid.keys if col not in chosen)
    roles.update((col, "kept") for col in region.layout.asides if col not in chosen)
    roles.update((col, "kept") for col in region.choose(options.keep, "--keep"))
    roles.update((col, "label") for col in [*region.choose(options.labels, "--labels"), *region.grid.index])
    return roles


def _apply_missing(region: DataRegion, table: TypedTable, values: dict[int, TypedColumn], options: Options) -> None:
    """Empty the cells whose numbers mean missing. The codes of levels are no such numbers."""
    measured = {col: column for col, column in values.items() if not column.levels}
    cols, (numbers, censoring), only = list(measured), stacked(list(measured.values())), None
    if options.missing_in is not None:
        only = np.flatnonzero(np.isin(cols, region.choose(options.missing_in, "--missing-in"))).tolist()
    apply_missing(
        numbers, censoring, region.notation.missing, region.grid.name, lambda at: region.title(cols[at]), only
    )
    for column, own in zip(measured.values(), numbers.T, strict=True):
        column.values[:] = own
    table.matrix[:, np.isin(list(values), cols)] = numbers


def _row_labels(region: DataRegion, passed: list[int], dated: list[int], options: Options) -> Labels | None:
    """The first column that passes through and tells all rows apart; else a date with its time; else the first."""
    candidates = region.choose(options.labels, "--labels")[:1] or list(region.grid.index[:1])
    texts = []
    for col in candidates or [col for col in passed if col not in region.layout.asides]:
        if not pa.types.is_nested(region.cells(col).type):
            codes, labels = region.labels(col)
            if candidates or len(labels) == region.height:
                return Labels(labels[codes])
            texts += (
                [labels[codes]]
                if len(set(labels) - {""}) > 2 and col not in region.choose(options.keep, "--keep")
                else []
            )
    if len(dated) == 2:
        days, hours = (arrow.as_text(region.cells(col)) for col in dated)
        return Labels(arrow.label_values(pc.binary_join_element_wise(days, hours, arrow.text(" "))))
    return Labels(texts[0]) if texts else None


def _refuse_long(region: DataRegion, measured: dict[int, TypedColumn], passed: list[int]) -> None:
    """Stop at a narrow table in which two columns of repeating ids pick out each line."""
    if not 3 <= len(measured) + len(passed) <= _LONG_WIDTH:
        return
    has_gaps = {col for col, parsed in measured.items() if np.isnan(parsed.values).any()}
    whole = [col for col, parsed in measured.items() if (parsed.values % 1 == 0).all()]
    candidates = [col for col in sorted(passed + whole) if not pa.types.is_nested(region.cells(col).type)]
    coded = {col: region.labels(col) for col in candidates}
    ids = [col for col, (_, labels) in coded.items() if 1 < len(labels) <= _REPEATING * region.height]
    for pair in combinations(ids, 2):
        values = [col for col in measured if col not in pair]
        if not values or len(values) > 2 or (len(values) == 2 and len(has_gaps) == 2):
            continue
        keys = np.sort(coded[pair[0]][0].astype(np.int64) * region.height + coded[pair[1]][0])
        share = (1 + np.count_nonzero(np.diff(keys))) / region.height
        is_distinct = share >= (_NAMED_PAIRS if len(measured) == 1 else _DISTINCT_PAIRS)
        if is_distinct and not (set(pair) <= set(measured) and _are_measurements(region, pair, coded)):
            raise InputError(
                f"{region.grid.name} looks like a long table, with one line a cell: {region.title(pair[0])} and "
                f"{region.title(pair[1])} repeat, and together pick out a line. If so, say --long "
                f"{','.join(map(region.option, (*pair, values[0])))} (row, column, value); if not, say --wide."
            )


def _are_measurements(region: DataRegion, pair: tuple[int, int], coded: dict[int, tuple[Array, Array]]) -> bool:
    """In a short table, heights and weights pair up distinctly by chance. Ids come in runs, or are named as such."""
    names = region.layout.names
    if not names or region.height > _SHORT_TABLE or any(_LONG_NAME.search(name) for name in names):
        return False
    return all(np.count_nonzero(np.diff(coded[col][0])) >= len(coded[col][1]) for col in pair)
