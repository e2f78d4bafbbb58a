"""Parquet files as one table, for this process and for a cluster's workers alike."""

from __future__ import annotations

import os
import re
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from rankfill.errors import InputError


def open_parquet(path: str | os.PathLike[str]) -> tuple[Any, list[str]]:
    """An Arrow data set with every file's columns, in types that hold the values of all, and its Hive keys.

    Files come in the order of their numbers: part.2 before part.10. Only their footers are read.
    """
    try:
        found = ds.dataset(os.path.abspath(path), format="parquet", partitioning="hive")
        if not found.files:
            raise InputError(f"{path} is empty: it holds no Parquet file. Check the name.")
        stored = [file.physical_schema for file in _in_order(found)]
        schema = pa.unify_schemas(stored, promote_options="permissive")
        keys = [found.schema.field(name) for name in found.schema.names if name not in schema.names]
        keys = [_key_field(key, found.files) for key in keys]
        hive = ds.partitioning(pa.schema(keys), flavor="hive")
        files = _in_order(ds.dataset(os.path.abspath(path), format="parquet", partitioning=hive))
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{path} cannot be read as Parquet ({error}). Give a file, or a folder of files with the same columns."
        ) from None
    whole = pa.schema([*(field.with_nullable(True) for field in schema), *keys], schema.metadata)
    return ds.FileSystemDataset(files, whole, found.format, found.filesystem), [key.name for key in keys]


def _in_order(dataset: Any) -> list[Any]:
    def numbered(file: Any) -> tuple[list[Any], str]:
        parts = re.split(r"(\d+)", file.path)
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], file.path

    return sorted(dataset.get_fragments(), key=numbered)


def _key_field(key: Any, paths: list[str]) -> Any:
    """Arrow reads both "site=007" and "site=7" as 7. A key is a number only if that loses nothing."""
    odd = re.compile(rf"/{re.escape(key.name)}=(?!(?:0|-?[1-9]\d*|__HIVE_DEFAULT_PARTITION__)/)")
    return key.with_type(pa.string()) if any(map(odd.search, paths)) else key
