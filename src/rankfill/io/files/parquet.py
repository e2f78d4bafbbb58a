"""A Parquet file, or a folder of them, as a grid."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rankfill.errors import InputError
from rankfill.io import arrow
from rankfill.io.files.grid import CellGrid
from rankfill.io.files.source import MAX_BYTES, check_unpacked_size, parsing
from rankfill.io.pandas_metadata import range_index, register_types, retyped, stored_index, with_index

_MAX_CELLS = MAX_BYTES // 8


def read_parquet(name: str, data: bytes | None) -> CellGrid:
    """A Parquet file's columns, or without `data` those of all the files in the folder `name`.

    An index that only the metadata holds becomes a last column, as any other index is.
    """
    with parsing(name, "Parquet"):
        table, keys, ranges = _read_folder(name) if data is None else _read_file(name, data)
        schema, columns, names, index = table.schema, table.columns, table.column_names, stored_index(table.schema)
    title, values = ranges[0][0], np.concatenate([np.arange(own.start, own.stop, own.step) for _, own in ranges])
    is_default = all(own == range(len(own)) for _, own in ranges) or np.array_equal(values, np.arange(len(values)))
    if title is not None or not is_default:
        field = "__index_level_0__" if title is None or str(title) in names else str(title)
        index, columns, names = [len(names)], [*columns, arrow.from_numpy(values)], [*names, field]
        if len(ranges) > 1:  # together they are no range
            schema = with_index(schema.append(pa.field(field, pa.int64())), field, title)
    return CellGrid(name, columns, "Parquet", schema, True, names, index=index, keys=list(map(names.index, keys)))


def open_file(name: str, data: bytes) -> Any:
    """A Parquet file that is within the limits on size, yet to be read."""
    register_types(pq.read_schema(pa.BufferReader(data)))
    file = pq.ParquetFile(pa.BufferReader(data))
    _check_shape(name, file.metadata.num_rows, file.metadata.num_columns)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_unpacked_size(name, sum(group.total_byte_size for group in groups), len(data))
    return file


def _read_file(name: str, data: bytes) -> tuple[Any, list[str], list[tuple[Any, range]]]:
    table = open_file(name, data).read()
    return table, [], [range_index(table.schema, len(table))]


def _read_folder(name: str) -> tuple[Any, list[str], list[tuple[Any, range]]]:
    from rankfill.execution.parquet import open_parquet

    folder, keys = open_parquet(name)
    if register_types(folder.schema):
        folder, keys = open_parquet(name)
    _check_shape(name, folder.count_rows(), len(folder.schema))
    files = list(folder.get_fragments())
    widened = [field.name for field in files[0].physical_schema if field.type != folder.schema.field(field.name).type]
    table = folder.to_table().replace_schema_metadata(retyped(folder.schema, widened).metadata)
    return table, keys, [range_index(file.physical_schema, file.metadata.num_rows) for file in files]


def _check_shape(name: str, height: int, width: int) -> None:
    if height * width == 0:
        raise InputError(f"{name} is empty: it holds no Parquet data. Export the table again.")
    if height * width > _MAX_CELLS:
        raise InputError(
            f"{name} has {height:,} x {width:,} cells, past the limit of {_MAX_CELLS:,} for one process. "
            "Have a cluster read it, with --long and --workers or --scheduler."
        )
