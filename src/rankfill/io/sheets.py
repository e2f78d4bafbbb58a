"""A frame of any library as numbered columns. Narwhals handles each column; only taking apart and joining differ."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from rankfill.data.entries import Array
from rankfill.data.labels import Labels
from rankfill.errors import InputError
from rankfill.io.arrays import storable
from rankfill.io.schemas import like_schema

Column = nw.Series[Any]


class Sheet:
    """A Polars frame or an Arrow table. Its rows have no labels."""

    row_labels: Labels | None = None
    floats: Array  # the columns that are read as one block
    plain: Array = np.empty(0, int)  # the columns that are also written as one block: all of those, or none

    def __init__(self, native: Any) -> None:
        self._schema = native.schema if hasattr(native, "rename_columns") else None
        self.col_labels = Labels(native.columns if self._schema is None else self._schema.names)
        if self._schema is not None:  # Arrow lets names repeat, and Narwhals does not
            native = native.rename_columns([str(place) for place in range(len(self._schema))])
        self._frame = nw.from_native(native, eager_only=True).clone()
        self._names, self.length = self._frame.columns, len(self._frame)
        self._dtypes = self._frame.schema.dtypes()
        self.floats = np.flatnonzero([dtype.is_float() for dtype in self._dtypes])

    def column(self, place: int) -> Column:
        """One column, by position."""
        return self._frame.get_column(self._names[place])

    def dates(self) -> Iterator[Column]:
        """Each column of dates or durations, after the index if that is one."""
        kinds = nw.Date, nw.Datetime, nw.Duration
        return (self.column(place) for place, dtype in enumerate(self._dtypes) if isinstance(dtype, kinds))

    def numbered_index(self) -> Iterator[tuple[object, Array]]:
        """The index's name and values, if there is one and it holds numbers."""
        return iter(())

    def block(self) -> Array:
        """The `floats` columns, as a new array."""
        if len(self.floats) == 0:
            return np.empty((self.length, 0))
        frame = self._frame if len(self.floats) == len(self._names) else self._frame[:, self.floats.tolist()]
        return np.array(frame.to_numpy(), float, order="C")

    def joined(self, block: Array, changed: dict[int, Column]) -> Any:
        """A new frame with this block for its `plain` columns, and these columns in place of its own."""
        native = self._frame.with_columns(*changed.values()).clone().to_native()
        return native if self._schema is None else like_schema(native.columns, self._schema)


class PandasSheet(Sheet):
    """A pandas frame. Column by column it is slow, so its NumPy floats go as one block."""

    def __init__(self, native: Any) -> None:
        self._native, self.length = native.copy(), len(native)
        self.row_labels, self.col_labels = Labels(self._native.index), Labels(self._native.columns)
        self._dtypes = native.dtypes.to_numpy()
        self.plain = np.flatnonzero([isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in self._dtypes])
        self.floats = self.plain

    def column(self, place: int) -> Column:
        series = self._native.iloc[:, place].reset_index(drop=True).rename(str(place))
        return nw.from_native(series.sparse.to_dense() if hasattr(series, "sparse") else series, series_only=True)

    def dates(self) -> Iterator[Column]:
        import pandas as pd

        others = np.delete(np.arange(len(self._dtypes)), self.plain)
        for held in (self._native.index, *(self._native.iloc[:, place] for place in others)):
            if isinstance(held.dtype, pd.PeriodDtype):
                held = held.array.to_timestamp()
            elif held.dtype == object and pd.api.types.infer_dtype(held) == "date":
                held = pd.to_datetime(held, errors="coerce", utc=True)
            if held.dtype.kind in "Mm":
                yield nw.from_native(pd.Series(held), series_only=True)

    def numbered_index(self) -> Iterator[tuple[object, Array]]:
        if (index := self._native.index).dtype.kind in "iuf":
            yield index.name, index.to_numpy(float, na_value=np.nan)

    def block(self) -> Array:
        floats = self._native if len(self.plain) == len(self._dtypes) else self._native.iloc[:, self.plain]
        return np.array(floats.to_numpy(float), order="C")

    def joined(self, block: Array, changed: dict[int, Column]) -> Any:
        import pandas as pd

        native, parts = self._native, []
        for dtype in set(self._dtypes[self.plain]):
            alike = np.flatnonzero(self._dtypes[self.plain] == dtype)
            parts.append(pd.DataFrame(storable(block[:, alike], dtype), columns=self.plain[alike], copy=False))
        parts += [column.to_native().to_frame(place) for place, column in changed.items()]
        kept = np.delete(np.arange(len(self._dtypes)), [*self.plain, *changed])
        if len(kept):
            parts.append(native.iloc[:, kept].reset_index(drop=True).set_axis(kept, axis=1).copy())
        frame = parts[0] if len(parts) == 1 else pd.concat(parts, axis=1).sort_index(axis=1)
        frame.index, frame.columns, frame.attrs = native.index.copy(), native.columns.copy(), native.attrs
        return frame


def sheet_of(native: Any) -> Sheet:
    """The sheet for a frame. A lazy or unknown one is an `InputError`."""
    if nw.dependencies.is_pandas_dataframe(native):
        return PandasSheet(native)
    if not nw.dependencies.is_into_dataframe(native):
        raise InputError(
            f"A {type(native).__name__} is not a table in memory. Collect it into a pandas or Polars frame, or an "
            "Arrow table."
        )
    return Sheet(native)
