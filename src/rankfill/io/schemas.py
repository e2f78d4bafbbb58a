"""The schema of an Arrow table whose columns have been filled."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any


def like_schema(columns: Sequence[Any], schema: Any) -> Any:
    """A table of these columns, in their own types, with the schema's names and metadata.

    pandas keeps each column's type in the metadata, and unless that is changed it casts fills back to whole numbers.
    """
    import pyarrow as pa

    fields = [field.with_type(cells.type) for field, cells in zip(schema, columns, strict=True)]
    widened = {new.name for new, old in zip(fields, schema, strict=True) if new.type == pa.float64() != old.type}
    metadata = schema.metadata
    if widened and (described := schema.pandas_metadata):
        for column in described["columns"]:
            if column.get("field_name") in widened:
                column.update(pandas_type="float64", numpy_type="float64", metadata=None)
        metadata = {**metadata, b"pandas": json.dumps(described).encode()}
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, metadata))
