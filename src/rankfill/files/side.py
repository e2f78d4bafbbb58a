"""Files that speak of a matrix's rows and columns: the cells to predict, and features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rankfill.entries import Array
from rankfill.errors import InputError
from rankfill.files import arrow
from rankfill.files.block import Block
from rankfill.files.delimited import Text
from rankfill.files.grid import Grid
from rankfill.files.long import LongFile, read_ids
from rankfill.files.options import Choice, Options
from rankfill.files.reading import read_grid
from rankfill.labels import Labels

_BY_LABEL = Options(long=(1, 2), footer=0)  # as in a long table, a line of numbers is data, and so is every last line


@dataclass(frozen=True, eq=False)
class Wanted:
    """The cells that a file lists, one a line."""

    ids: tuple[tuple[Array, Labels], ...]  # for rows and for columns: each line's code, and what the codes stand for
    names: list[str] | None  # from its header
    delimiter: str


def read_wanted(path: str, choice: Choice, known: Sequence[Labels | None], data: object = None) -> Wanted:
    """Read a list of cells. Unless chosen, its columns are those of the long table `data`, or else the first two."""
    grid = read_grid(path, Options())
    block = _keyed_block(grid, known)
    cols = block.choose(choice, "--at-columns")[:2] or _like(block, data) or [0, 1]
    if len(set(cols)) < 2 or max(cols) >= block.width:
        raise InputError(f"{grid.name} must give a row and a column on each line. Name both with --at-columns.")
    names = [block.name(col) for col in cols] if block.layout.names else None
    delimiter = grid.origin.delimiter if isinstance(grid.origin, Text) and grid.origin.delimiter in ",;" else "\t"
    return Wanted(tuple(read_ids(block, col) for col in cols), names, delimiter)


def _like(block: Block, data: object) -> list[int]:
    if not isinstance(data, LongFile):
        return []
    names, own = [data.block.name(col) for col in data.columns[:2]], block.layout.names or []
    if data.block.layout.names and set(names) <= set(own):
        return [own.index(name) for name in names]
    return data.columns[:2] if block.width == data.block.width else []


def _keyed_block(grid: Grid, known: Sequence[Labels | None]) -> Block:
    """A first line with a label of the data is no header. One that has neither such a label nor a digit is."""
    if grid.typed:
        return Block.of(grid, Options())
    first = grid.texts(np.arange(1))[0]
    is_data = any(not set(first[:2]).isdisjoint(map(str, labels.values.tolist())) for labels in known if labels)
    is_words = all(first) and len(first) == len(grid.columns) > 1 and not any(map(str.isdigit, "".join(first)))
    rows = 0 if is_data and not _names_over_numbers(grid) else 1 if is_words and grid.height > 1 else None
    rows = rows if grid.height > 1 else 0
    return Block.of(grid, replace(_BY_LABEL, header_rows=rows))


def _names_over_numbers(grid: Grid) -> bool:
    """Whether there is a header with no number in it, though one of its names is also a label."""
    header = Block.of(grid, _BY_LABEL).layout.header if grid.height > 1 else []
    return bool(header) and not any(map(str.isdigit, "".join(header[0])))


def typed_like(asked: Array, known: Labels | None, length: int, what: str) -> Array:
    """Labels from a file as a model takes them. Where it has none, they are positions from 1 to `length`."""
    if known is not None and known.values.dtype == object:
        spelled = {str(label): label for label in known.values.tolist()}
        return np.fromiter((spelled.get(text, text) for text in map(str, asked.tolist())), object, len(asked))
    if known is not None and (asked.dtype != object or known.values.dtype.kind in "Mm"):
        return asked
    numbers = np.fromiter(map(_as_number, asked.tolist()), object, len(asked))
    if known is not None:
        return numbers
    for number in numbers:
        if not isinstance(number, int) or not 1 <= number <= length:
            raise InputError(f'"{number}" is no {what}: these have no labels, so give positions from 1 to {length:,}.')
    return numbers.astype(np.int64) - 1


def _as_number(label: Any) -> Any:
    for kind in (int, float) if isinstance(label, str) else ():
        try:
            return kind(label) if str(kind(label)) == label else label
        except ValueError:
            continue
    return label


def read_features(path: str, known: Labels | None) -> Any:
    """A pandas frame of features, by the labels in the file's first column. Without `known`, its lines are in order."""
    import pandas as pd

    block = _keyed_block(read_grid(path, Options()), [known])
    columns = {}
    for col in range(known is not None, block.width):
        parsed = block.measure(col)
        texts = [] if parsed else [cell.strip() for cell in arrow.as_text(block.cells(col)).to_pylist()]
        name = block.name(col) if block.name(col) not in columns else f"{block.name(col)} ({col + 1})"
        columns[name] = parsed.values if parsed else [cell or None for cell in texts]
    if known is None:
        return pd.DataFrame(columns)
    codes, labels = read_ids(block, 0)
    return pd.DataFrame(columns, index=typed_like(labels.values, known, len(known), "line")[codes])
