"""A wide table: one line a row, one column a variable, and perhaps columns of labels beside them."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import Column, Role, TypedColumn, TypedTable, are_values, stacked
from rankfill.data.declarations import Declarations
from rankfill.data.entries import Array
from rankfill.data.labels import Labels
from rankfill.data.wording import listed
from rankfill.errors import InputError
from rankfill.execution.threads import usable_cores
from rankfill.io import arrow
from rankfill.io.container import Changes, Container
from rankfill.io.files.codes import apply_missing
from rankfill.io.files.options import Options, flag
from rankfill.io.files.region import DataRegion
from rankfill.io.files.table import FilledTable
from rankfill.io.long_form import long_columns
from rankfill.io.table import TableReader, read_ids

_THREADED_HEIGHT = 20_000  # rows; shorter columns are read before a thread has started
_MOST_NAMED = 50  # faulty columns in one remedy
_VALUE = Column(None, "value")
_VERY_WIDE = 1000  # columns, among which none of bare numbers is searched for a panel's units or times
_LABEL_WIDTH = 10  # first columns, where labels are too common for reading in batches to pay


class WideFile(Container):
    """The matrix in a wide table."""

    def __init__(self, region: DataRegion, options: Options, declarations: Declarations | None = None) -> None:
        self._given = region, options
        self.declarations = declarations or options.declarations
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
        _check_cells(region, self._values, table.matrix, options)
        measured = {col: column for col, column in self._values.items() if not column.levels}
        is_declared = self.declarations.given or declarations is not None or table.is_stacked
        if not (options.wide or options.columns or options.keep or options.transpose or is_declared):
            _refuse_long(region, used, self._values)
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
        passed = [col for col in used if col not in self._values]
        keys = [used[place] for place in table.layout.unit + table.layout.time if used[place] in passed]
        self._hold(table, _row_labels(region, passed, keys, options), names)
        shape = "a wide table" + " with its variables in the rows" * options.transpose
        if flagged := [region.name(col) for col, column in measured.items() if column.flagged is not None]:
            self.notes += (f"Letters and marks after numbers were taken for flags, and kept, in {listed(flagged)}.",)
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
    declared = {
        places[col]: _VALUE if role == "value" else Column(None, role) for col, role in roles.items() if col in places
    }
    names = [region.own_name(col) or f"column {col + 1}" for col in used]
    asked = declarations.asked(dict(enumerate(names)), find)
    for place, column in declarations.by_place(labels, len(used), find, asked).items():
        if roles.get(used[place], "value") == "value" or not declarations.fitted:
            declared[place] = column
    reader = TableReader(names, lambda place: (region.readable(used[place]), region.notation), declared, declarations)
    plain = {places[col]: column for col, column in region.plain_columns(used[_LABEL_WIDTH:]).items()}
    typed = reader.read(plain, usable_cores() if region.height > _THREADED_HEIGHT else 1)
    marked = used if options.missing_in is None else region.choose(options.missing_in, "--missing-in")
    for place, column in declared.items():  # before its values become its levels
        if column.kind and typed[place].holds == "numbers" and used[place] in marked:
            typed[place].values[np.isin(typed[place].values, region.notation.missing.numbers)] = np.nan

    def ids(place: int) -> tuple[Array, Array]:
        return read_ids(region.readable(used[place]), typed[place])

    bare = [place for place in plain if typed[place] is plain[place] and declared.get(place, _VALUE) is _VALUE]
    bare = bare if len(used) > _VERY_WIDE and bare else []
    settled = set(compress(bare, are_values([names[at] for at in bare], np.array([typed[at].values for at in bare]).T)))
    return TypedTable.of(names, typed, declared, asked, ids, **declarations.rules, settled=settled), reader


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
    if region.notation.missing.numbers:
        for column, own in zip(measured.values(), numbers.T, strict=True):
            column.values[:] = own
        table.matrix[:, np.isin(list(values), cols)] = numbers


def _row_labels(region: DataRegion, passed: list[int], keys: list[int], options: Options) -> Labels | None:
    """The first column that passes through and tells all rows apart; else the unit with the time; else the first."""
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
    if len(keys) > 1:
        parts = (arrow.as_text(arrow.plain(region.cells(col))) for col in keys)
        return Labels(arrow.label_values(pc.binary_join_element_wise(*parts, arrow.text(" "))))
    return Labels(texts[0]) if texts else None


def _refuse_long(region: DataRegion, used: list[int], values: dict[int, TypedColumn]) -> None:
    if found := long_columns(used, values, region.cells, region.layout.names):
        raise InputError(
            f"{region.grid.name} looks like a long table, with one line a cell: {region.title(found[0])} and "
            f"{region.title(found[1])} repeat, and together pick out a line. If so, say --long "
            f"{','.join(map(region.option, found))} (row, column, value); if not, say --wide."
        )


def _check_cells(region: DataRegion, values: dict[int, TypedColumn], matrix: Array, options: Options) -> None:
    """Stop at the first cell that can be no value, and name every column that has one."""
    faulty = [col for col, column in values.items() if column.unreadable is not None]
    for (col, column), infinities in zip(values.items(), np.isinf(matrix).sum(0).tolist(), strict=True):
        if column.unreadable is None and not (infinities or column.units):
            continue
        kept, remedy = faulty if column.unreadable is not None else [col], ""
        if not options.columns:
            places = ",".join(str(own + 1) for own in kept[:_MOST_NAMED])
            remedy = f", or leave the column{'s' * (len(kept) > 1)} alone with --keep {places}"
        if column.unreadable is not None:
            remedy += "; if it says that the question does not apply, use --not-applicable"
        if len(kept) > 1:
            remedy += f". There are such cells in {listed([region.name(own) for own in kept[1:]])} too"
        region.checked(column, col, remedy)
