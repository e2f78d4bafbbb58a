"""A wide table: one line a row, one column a variable, and perhaps columns of labels beside them."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.data.columns import is_id_column, is_time_name, numbered_times
from rankfill.data.entries import Array
from rankfill.data.labels import Labels
from rankfill.data.observations import Observations
from rankfill.errors import InputError
from rankfill.execution.threads import run_all, usable_cores
from rankfill.io.arrays import cells_where, dense_entries
from rankfill.io.container import Changes, Container
from rankfill.io.files import arrow
from rankfill.io.files.block import Block
from rankfill.io.files.cells import Parsed
from rankfill.io.files.codes import apply_missing
from rankfill.io.files.dates import is_clock, read_times
from rankfill.io.files.options import Options
from rankfill.io.files.table import Table

_DATE_NAMES = ("date", "datetime", "timestamp")  # such a column may hold serial numbers, which measure nothing
_THREADED_HEIGHT = 20_000  # rows; shorter columns are read before a thread has started
_LABEL_WIDTH = 10  # first columns, where labels are too common for reading in batches to pay
_LONG_WIDTH = 10  # a table with more columns is not taken for a long one
_REPEATING = 2 / 3  # at most so many distinct ids a line, in a long table's id columns
_DISTINCT_PAIRS, _NAMED_PAIRS = 0.98, 0.5  # of its lines: where ids are numbers, and where both are text
_SHORT_TABLE = 300  # lines
_LONG_NAME = re.compile(r"(?i)^([ij]|rows?|cols?|columns?|values?)$|user|item|movie|product|customer|rating")


class WideFile(Container):
    """The matrix in a wide table."""

    def __init__(self, block: Block, options: Options) -> None:
        measured, passed = _classify(block, options)
        if not (options.wide or options.columns or options.keep or options.transpose):
            _refuse_long(block, measured, passed)
        if not measured:
            raise InputError(
                f"{block.grid.name} has no column of numbers to fill ({block.grid.note}). If it was cut into columns "
                "wrongly, set --delimiter; to use columns that look like labels, list them with --columns."
            )
        self._cols = list(measured)
        table, self._censoring = _stacked(list(measured.values()))
        only = None
        if options.missing_in is not None:
            only = np.flatnonzero(np.isin(self._cols, block.choose(options.missing_in, "--missing-in"))).tolist()
        apply_missing(
            table, self._censoring, block.missing, block.grid.name, lambda place: block.title(self._cols[place]), only
        )
        if not passed:  # with no label to tell them apart, a line of empty cells is a row like any other
            block, table, self._censoring = _with_blank_rows(block, table, self._censoring)
        self._block, self._table = block, table
        names = Labels([block.name(col) for col in self._cols]) if block.layout.names else None
        entries = dense_entries(table, ~np.isnan(table), self._censoring)
        self.times, dated = _times(block, passed)
        self.observations = Observations.of(entries, _row_labels(block, passed, dated, options), names)
        self.passed_through = tuple(block.own_name(col) or f"column {col + 1}" for col in passed)
        self.notes = (block.note("a wide table" + " with its variables in the rows" * options.transpose),)

    def gaps(self) -> tuple[Array, Array]:
        return cells_where(np.isnan(self._table))

    def rebuild(self, changes: Changes) -> Table:
        return Table(self._block, self._cols, self._table, self._censoring, changes)


def _classify(block: Block, options: Options) -> tuple[dict[int, Parsed], list[int]]:
    """The columns of the matrix, read, and those that pass through. Empty columns at the side are neither."""
    kept = {*block.choose(options.keep, "--keep"), *block.choose(options.labels, "--labels"), *_stored_index(block)}
    chosen = set(block.choose(options.columns, "--columns"))
    used, names = block.used_columns(), block.layout.names
    if used and not names and not block.grid.turned:
        used = list(range(used[0], used[-1] + 1))
    if len(used) > 1 and names and not names[used[0]] and not chosen:  # pandas and R leave row labels unnamed
        kept.add(used[0])

    plain = block.plain_columns(used[_LABEL_WIDTH:])

    def read(col: int) -> Parsed | None:
        if col in kept or (col not in chosen and (chosen or block.name(col).lower() in _DATE_NAMES)):
            return None
        remedy = f", or leave the column alone with --keep {col + 1}"
        parsed = plain.get(col) or (block.numbers(col) if chosen else block.measure(col, remedy))
        may_be_id = not chosen and (names or not block.grid.typed)
        return None if parsed and may_be_id and is_id_column(block.name(col), parsed.values) else parsed

    columns = run_all(read, used, usable_cores() if block.height > _THREADED_HEIGHT else 1)
    measured = {col: parsed for col, parsed in zip(used, columns, strict=True) if parsed}
    return measured, [col for col in used if col not in measured]


def _stored_index(block: Block) -> list[int]:
    """The columns of a Parquet file that were a pandas frame's index."""
    schema = block.grid.origin
    described = (schema.pandas_metadata if isinstance(schema, pa.Schema) else None) or {}
    return [col for col, name in enumerate(block.grid.names or []) if name in described.get("index_columns", [])]


def _stacked(columns: list[Parsed]) -> tuple[Array, Array | None]:
    table = np.column_stack([parsed.values for parsed in columns])
    if all(parsed.censoring is None for parsed in columns):
        return table, None
    measured = np.zeros(len(table), np.int8)
    return table, np.column_stack([measured if parsed.censoring is None else parsed.censoring for parsed in columns])


def _with_blank_rows(block: Block, table: Array, censoring: Array | None) -> tuple[Block, Array, Array | None]:
    layout = block.layout
    if len(layout.blank_rows) == 0:
        return block, table, censoring
    places = np.searchsorted(layout.rows, layout.blank_rows)
    block = replace(block, layout=replace(layout, rows=np.insert(layout.rows, places, layout.blank_rows)))
    return block, np.insert(table, places, np.nan, 0), None if censoring is None else np.insert(censoring, places, 0, 0)


def _row_labels(block: Block, passed: list[int], dated: list[int], options: Options) -> Labels | None:
    """The first column that passes through and tells all rows apart; else a date with its time; else the first."""
    candidates = block.choose(options.labels, "--labels")[:1] or _stored_index(block)[:1]
    texts = []
    for col in candidates or passed:
        if not pa.types.is_nested(block.cells(col).type):
            codes, labels = block.labels(col)
            if candidates or len(labels) == block.height:
                return Labels(labels[codes])
            texts += [labels[codes]] if col not in block.choose(options.keep, "--keep") else []
    if len(dated) == 2:
        days, hours = (arrow.as_text(block.cells(col)) for col in dated)
        return Labels(arrow.label_values(pc.binary_join_element_wise(days, hours, arrow.text(" "))))
    return Labels(texts[0]) if texts else None


def _times(block: Block, passed: list[int]) -> tuple[Array | None, list[int]]:
    """Where each row lies in time, and the columns that say so: a date, perhaps with a time of day, or a year."""
    for col in passed:
        cols = [col, col + 1] if col + 1 in passed and is_clock(block.cells(col + 1)) else [col]
        if (times := read_times(*map(block.cells, cols))) is not None:
            return times, cols
    for col in passed:
        has_numbers = arrow.is_text(block.cells(col)) or arrow.is_numeric(block.cells(col))
        if (
            has_numbers
            and is_time_name(block.name(col))
            and (times := numbered_times(block.parse(col).values)) is not None
        ):
            return times, [col]
    return None, []


def _refuse_long(block: Block, measured: dict[int, Parsed], passed: list[int]) -> None:
    """Stop at a narrow table in which two columns of repeating ids pick out each line."""
    if not 3 <= len(measured) + len(passed) <= _LONG_WIDTH:
        return
    has_gaps = {col for col, parsed in measured.items() if np.isnan(parsed.values).any()}
    whole = [col for col, parsed in measured.items() if (parsed.values % 1 == 0).all()]
    candidates = [col for col in sorted(passed + whole) if not pa.types.is_nested(block.cells(col).type)]
    coded = {col: block.labels(col) for col in candidates}
    ids = [col for col, (_, labels) in coded.items() if 1 < len(labels) <= _REPEATING * block.height]
    for pair in combinations(ids, 2):
        values = [col for col in measured if col not in pair]
        if not values or len(values) > 2 or (len(values) == 2 and len(has_gaps) == 2):
            continue
        keys = np.sort(coded[pair[0]][0].astype(np.int64) * block.height + coded[pair[1]][0])
        share = (1 + np.count_nonzero(np.diff(keys))) / block.height
        is_distinct = share >= (_NAMED_PAIRS if len(measured) == 1 else _DISTINCT_PAIRS)
        if is_distinct and not (set(pair) <= set(measured) and _are_measurements(block, pair, coded)):
            raise InputError(
                f"{block.grid.name} looks like a long table, with one line a cell: {block.title(pair[0])} and "
                f"{block.title(pair[1])} repeat, and together pick out a line. If so, say --long "
                f"{','.join(map(block.option, (*pair, values[0])))} (row, column, value); if not, say --wide."
            )


def _are_measurements(block: Block, pair: tuple[int, int], coded: dict[int, tuple[Array, Array]]) -> bool:
    """In a short table, heights and weights pair up distinctly by chance. Ids come in runs, or are named as such."""
    names = block.layout.names
    if not names or block.height > _SHORT_TABLE or any(_LONG_NAME.search(name) for name in names):
        return False
    return all(np.count_nonzero(np.diff(coded[col][0])) >= len(coded[col][1]) for col in pair)
