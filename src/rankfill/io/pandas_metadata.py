"""What pandas keeps in an Arrow schema's metadata: its index, and its own types."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any


def register_types(schema: Any) -> bool:
    """Teach Arrow pandas' own types, if a file has one that it does not know. It would read periods as integers."""
    if not any((field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas.") for field in schema):
        return False
    import pandas as pd
    import pyarrow as pa

    pa.array(pd.array(["2000"], "period[Y]"))  # pandas registers them all at the first use of one
    return True


def stored_index(schema: Any) -> list[int]:
    """The columns that were a frame's index."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [col for col, name in enumerate(schema.names) if name in index]


def range_index(schema: Any, height: int) -> tuple[Any, range]:
    """The name and values of an index that only the metadata holds. As in pandas, one of another length is ignored."""
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and len(values := range(index["start"], index["stop"], index["step"])) == height:
            return index["name"], values
    return None, range(height)


def with_index(schema: Any, field: str, name: Any) -> Any:
    """The schema, with this column of integers as the index."""
    described = schema.pandas_metadata or {"columns": []}
    column = {"name": name, "field_name": field, "pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    return _described(schema, described | {"index_columns": [field], "columns": [*described["columns"], column]})


def retyped(schema: Any, names: Collection[str]) -> Any:
    """The schema without pandas' types for these columns, to which it would cast them back."""
    if not names or not (described := schema.pandas_metadata):
        return schema
    for column in described["columns"]:
        if column.get("field_name") in names:
            column.update(pandas_type="object", numpy_type="object", metadata=None)
    return _described(schema, described)


def _described(schema: Any, described: dict[str, Any]) -> Any:
    return schema.with_metadata({**(schema.metadata or {}), b"pandas": json.dumps(described).encode()})
