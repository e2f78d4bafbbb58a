"""A long table: one line a cell, with its row, its column and, unless it is a click, its value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import Column, TypedColumn
from rankfill.data.entries import Array, Entries, Fields, censored
from rankfill.data.labels import Labels, encode
from rankfill.data.observations import Observations, has_weight, real_numbers, weighted
from rankfill.errors import InputError
from rankfill.execution.threads import run_all
from rankfill.io import arrow
from rankfill.io.arrow import Cells
from rankfill.io.cells import Missing, first_fault, parse_numbers
from rankfill.io.container import Changes, Container
from rankfill.io.files.codes import apply_missing
from rankfill.io.files.grid import CellGrid
from rankfill.io.files.options import Options
from rankfill.io.files.region import DataRegion
from rankfill.io.files.table import FilledTable
from rankfill.io.triplets import replaced_entries

_ROLES = ("rows", "columns", "values")


class LongFile(Container):
    """The matrix in a long table. Its gaps are the lines with an empty value."""

    def __init__(self, region: DataRegion, options: Options, plain: list[Array] | None = None) -> None:
        """With the `plain` columns of the whole file, which are used up, the region need hold only its head."""
        cols = region.choose(options.long, "--long")
        if len(cols) not in (2, 3) or len(set(cols)) != len(cols):
            raise InputError(
                "--long takes three different columns, ROW,COL,VALUE, or for clicks two: by name or by position from 1."
            )
        *parsed, (rows, row_labels), (others, col_labels) = (
            _read_columns(region, cols) if plain is None else _take_plain(plain, region.grid.typed)
        )
        values, marks = (parsed[0].values, parsed[0].censoring) if parsed else (np.ones(len(rows)), None)
        if parsed:
            apply_missing(values[:, None], marks, region.notation.missing, region.grid.name, str)
        self.region, self.chosen, self._values = region, cols, dict(zip(cols[2:], parsed, strict=True))
        self._lines = Entries(rows, others, values, (len(row_labels), len(col_labels)), censored(marks))
        is_empty = np.isnan(values)
        self._is_gap = is_empty & ~region.fixed(cols[2:])[:, 0] if parsed and plain is None else is_empty
        roles, entries, self._is_observed = dict(zip(_ROLES, cols, strict=False)), self._lines, ~is_empty
        if options.weights is not None:
            col = roles["weights"] = _weights_column(region, options.weights, cols)
            weights = _read_numbers(region, col).values
            entries = weighted(entries, weights, lambda line: region.where(line, col))
            self._is_observed &= has_weight(weights)
        entries = entries.take(~np.isnan(entries.values)) if is_empty.any() else entries
        self.observations = Observations.of(entries, row_labels, col_labels)
        named = ", ".join(f"{role} in {region.title(col)}" for role, col in roles.items())
        self.notes = (region.note(f"a long table ({named}{'' if parsed else ', each line a click'})"),)

    def forget_text(self) -> None:
        """Keep the observations and the columns' names alone. The table can then no longer be rebuilt."""
        region = self.region
        grid = CellGrid(region.grid.name, [arrow.strings([])] * region.width, region.grid.note)
        self.region = replace(region, grid=grid, layout=replace(region.layout, rows=np.arange(0)))
        self._is_gap = np.flatnonzero(self._is_gap)  # as places, they take no room where there are none
        del region, self._is_observed
        pa.default_memory_pool().release_unused()

    def gaps(self) -> tuple[Array, Array]:
        if not self._values:
            raise InputError(
                "Clicks have no value to fill. Ask for each row's list with top or --top, or save the model."
            )
        return self._lines.rows[self._is_gap], self._lines.cols[self._is_gap]

    def rebuild(self, changes: Changes) -> FilledTable:
        """The fills must come in the order of `gaps`, because a cell may be asked for on several lines."""
        places, replacements = replaced_entries(self.observations.entries, changes)
        lines = np.flatnonzero(self._is_gap)
        if len(places):
            lines = np.append(lines, np.flatnonzero(self._is_observed)[places])
        values = np.append(changes.values[np.isnan(changes.replaced)], replacements)
        by_line = Changes(lines, np.zeros(len(lines), np.int32), values, self._lines.values[lines])
        return FilledTable(self.region, self._values, by_line)


def _read_columns(region: DataRegion, cols: list[int]) -> list[Any]:
    """Any values, and then both ids."""
    jobs = [(_read_numbers, col) for col in cols[2:]] + [(read_ids, col) for col in cols[:2]]
    return run_all(lambda job: job[0](region, job[1]), jobs, len(jobs))


def _take_plain(columns: list[Array], is_typed: bool) -> list[Any]:
    """The same from numbers. Each column of ids is freed as soon as it has been encoded."""
    ids = [(encode if is_typed else _spelled)(columns.pop(0)) for _ in range(2)]
    return [*map(TypedColumn, columns), *ids]


def _read_numbers(region: DataRegion, col: int) -> Any:
    parsed = region.read(col, Column(None))
    region.checked(parsed, col)
    return parsed


def _weights_column(region: DataRegion, choice: str | int, others: list[int]) -> int:
    found = region.choose(choice, "--weights")
    if len(found) != 1 or found[0] in others:
        raise InputError("--weights takes one column that --long does not have, by name or by position from 1.")
    return found[0]


def read_ids(region: DataRegion, col: int) -> tuple[Array, Labels]:
    """Each line's position among the distinct ids of a column."""
    return encode_ids(region.cells(col), lambda line: region.where(line, col))


def encode_ids(cells: Cells, where: Callable[[int], str] = lambda line: f"line {line + 1:,}") -> tuple[Array, Labels]:
    """`read_ids` for a column of a file, here or on a worker."""
    if (numbered := _numbered_ids(arrow.plain(cells))) is not None:
        return numbered
    codes, distinct = arrow.label_codes(cells)
    if distinct.dtype == object and (empty := np.flatnonzero(distinct == "")).size:
        raise InputError(
            f"{where(int(np.argmax(codes == empty[0])))}: the label is empty. Give the line one, or remove it."
        )
    positions, labels = encode(distinct)
    return positions.take(codes), labels


def read_labels(column: Any) -> tuple[Array, Labels]:
    """A part of a column of ids, on a worker. A file's are read as in any file, and a frame's are taken as they are."""
    return encode_ids(column) if isinstance(column, pa.ChunkedArray) else encode(column)


def _numbered_ids(cells: Cells) -> tuple[Array, Labels] | None:
    """`read_ids` for text such as "42" but not "042". Numbers are told apart twice as fast as text."""
    if not arrow.is_text(cells) or cells.null_count:
        return None
    try:
        pc.cast(cells.slice(0, 1), pa.int32())  # Arrow is slow to fail on a long column
        numbers = arrow.to_numpy(pc.cast(cells, pa.int32()))
    except pa.ArrowInvalid:
        return None
    before_one = cells.filter(pc.less(cells, arrow.text("1")))  # these start with a zero or a sign
    if pc.unique(before_one).to_pylist() not in ([], ["0"]):
        return None
    return _spelled(numbers)


def _spelled(numbers: Array) -> tuple[Array, Labels]:
    """Ids that a text file holds are text, however they were parsed."""
    positions, labels = encode(numbers)
    return positions, Labels(labels.values.astype(str))


def read_values(missing: Missing, column: Any) -> tuple[Array, Fields]:
    """A part of a value column, on a worker: its numbers, with NaN for a gap. Text is read as in any file."""
    if isinstance(column, pa.ChunkedArray) and arrow.is_text(column):
        parsed = parse_numbers(column, ".", missing)
        if fault := first_fault(parsed, column):
            raise InputError(f'{fault[2]}. Fix the cell, or mark it as empty with --missing "{fault[1]}".')
        values, fields = parsed.values, censored(parsed.censoring)
    else:
        values, fields = real_numbers(column, "The values"), {}
        values = values if values.dtype == np.float32 else values.astype(np.float64)
    return np.where(np.isin(values, missing.numbers), np.nan, values), fields
