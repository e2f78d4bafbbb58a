"""Data in long form as tasks that read it, part by part, on the workers."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.execution.dask.graphs import Graph, Key, add

_PART_LINES = 4_000_000  # about 100 MB while it is checked; the shuffle's tasks grow with the number of parts


@dataclass(frozen=True)
class Parquet:
    """A Parquet file, or a folder of them, for the workers to read. They must all see it at the same path.

    `columns` chooses the row, column and value columns by name, or by position from 1. `missing` gives further numbers
    or texts that mark a gap, as in `rankfill.read`. Two columns are clicks. `weights` chooses a column of weights.
    """

    path: str | os.PathLike[str]
    columns: Sequence[str | int] | None = None
    missing: Any = None
    weights: str | int | None = None


@record
class Chunk:
    """Some lines of the chosen columns, and where they come from, as a message names it."""

    place: str
    columns: Sequence[Any]  # Arrow arrays, or pandas series


@record
class Partitions:
    """A Dask graph. Each of its tasks `parts` gives some chunks, and in order they are the whole."""

    graph: Graph
    parts: list[Key]
    names: list[Any]  # of the chosen columns
    has_weights: bool  # in the last of them


def open_source(data: Any, roles: Sequence[str], *, spare_columns: bool = False) -> Partitions:
    """The columns that play these roles. With `spare_columns`, they may be the first of more."""
    if isinstance(data, str | os.PathLike):
        data = Parquet(data)
    if isinstance(data, Parquet):
        dataset = _open_parquet(data.path)
        names, weights = _with_weights(dataset.schema.names, data.columns, data.weights, roles, spare_columns)
        graph: Graph = {}
        reads: list[Any] = [(partial(_read_slices, dataset.schema, names, part),) for part in _parts(dataset)]
    else:
        named = "weight" if "weight" in data.columns[3:] else None
        names, weights = _with_weights(list(data.columns), None, named, roles, spare_columns)
        frame = data[names].optimize()
        graph = dict(frame.__dask_graph__())
        reads = [(partial(_read_partition, number), key) for number, key in enumerate(frame.__dask_keys__())]
    return Partitions(graph, add(graph, "read", reads), names, weights)


def _with_weights(
    names: list[Any], chosen: Sequence[str | int] | None, weights: str | int | None, roles: Sequence[str], spare: bool
) -> tuple[list[Any], bool]:
    """The columns for the roles, of which clicks have only two, and then any for weights."""
    last = [] if weights is None else _choose(names, [weights], ["weight"], False)
    chosen = [name for name in names if name not in last] if last and chosen is None else chosen
    found = _choose(names, chosen, roles[:2] if len(chosen or names) == 2 else roles, spare)
    return _choose(names, found + last, [*roles[: len(found)], "weight"], False) if last else found, bool(last)


def _choose(names: list[Any], chosen: Sequence[str | int] | None, roles: Sequence[str], spare: bool) -> list[Any]:
    listed = ", ".join(map(str, names))
    if chosen is None and (len(names) == len(roles) or (spare and len(names) > len(roles))):
        return names[: len(roles)]
    if chosen is None or len(chosen) != len(roles):
        raise InputError(
            f"On a cluster the data is in long form, with the columns {', '.join(roles)}, but this has: {listed}. "
            "Choose them with frame[[...]], rankfill.cluster.Parquet(path, columns) or --long."
        )
    by_name = {str(position): name for position, name in enumerate(names, 1)} | {name: name for name in names}
    for item in chosen:
        if str(item) not in by_name:
            raise InputError(f'There is no column "{item}". Give a position from 1, or one of: {listed}.')
    found = [by_name[str(item)] for item in chosen]
    if len(set(found)) < len(found):
        raise InputError(f"The columns {', '.join(roles)} must differ, but those chosen are {', '.join(found)}.")
    return found


def _open_parquet(path: str | os.PathLike[str]) -> Any:
    """The files as one Arrow data set, without any unnamed index."""
    import pyarrow as pa

    from rankfill.execution.parquet import open_parquet

    dataset, _ = open_parquet(path)
    unnamed = ("__index_level_", "__null_dask_index__")
    return dataset.replace_schema(pa.schema([field for field in dataset.schema if not field.name.startswith(unnamed)]))


@record
class _Slice:
    """Neighbouring row groups of one file."""

    file: Any
    groups: list[int]
    start: int  # the lines of the file before them
    lines: int


def _slices(file: Any) -> Iterator[_Slice]:
    start = 0
    for run in _runs([group.num_rows for group in file.row_groups]):
        lines = sum(file.row_groups[group].num_rows for group in run)
        yield _Slice(file, run, start, lines)
        start += lines


def _parts(dataset: Any) -> list[list[_Slice]]:
    """Large files cut up, and small ones put together."""
    slices = [piece for file in dataset.get_fragments() for piece in _slices(file)]
    return [[slices[index] for index in run] for run in _runs([piece.lines for piece in slices])] or [[]]


def _runs(sizes: Sequence[int]) -> list[list[int]]:
    """The indices of these sizes, in runs of at most a part's lines, or of one item."""
    runs: list[list[int]] = []
    total = 0
    for index, size in enumerate(sizes):
        if not runs or total + size > _PART_LINES:
            runs.append([])
            total = 0
        runs[-1].append(index)
        total += size
    return runs


def _read_slices(schema: Any, names: list[str], slices: Sequence[_Slice]) -> list[Chunk]:
    import pyarrow as pa

    chunks = []
    for piece in slices:
        place = piece.file.path + (f", after line {piece.start:,}" if piece.start else "")
        try:
            table = piece.file.subset(row_group_ids=piece.groups).to_table(schema, names, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"A worker cannot read {place} ({error}). Check that the file is whole, and that every worker "
                "sees it at this path."
            ) from None
        chunks.append(Chunk(place, table.columns))
    return chunks


def _read_partition(number: int, frame: Any) -> list[Chunk]:
    return [Chunk(f"Partition {number}", [column for _, column in frame.items()])]


def is_distributed(data: Any) -> bool:
    """Whether this is data for the workers to read: a Dask DataFrame, a folder, or `Parquet`."""
    if isinstance(data, str | os.PathLike):
        return os.path.isdir(data)
    frames = sys.modules.get("dask.dataframe")
    return isinstance(data, Parquet) or (frames is not None and isinstance(data, frames.DataFrame))
