"""Side information on rows or columns: matched by label, and encoded as standardised numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from rankfill.data.entries import UNSEEN, Array
from rankfill.data.labels import Labels, label_array, shown
from rankfill.data.records import record
from rankfill.errors import InputError
from rankfill.io.container import is_frame

MAX_LEVELS = 64  # of one categorical feature, most frequent first; each costs a column of the regression
_SEPARATOR = "|"  # between the levels in one cell, as MovieLens writes genres
_FAR = 5.0  # standard deviations; a feature counts up to here, so that a typing error cannot throw a prediction


@record
class Numeric:
    """A feature that is a number or a date. A missing one is the mean."""

    name: str
    mean: float
    spread: float
    reach: float = _FAR

    def encode(self, column: Any) -> Array:
        return np.clip(np.nan_to_num((_numbers(column) - self.mean) / self.spread), -self.reach, self.reach)[:, None]


@record
class Categorical:
    """A feature with one centred indicator for each level that recurs. A missing one is the mean of them all.

    A cell may hold several levels, as a list or as "Action|Comedy".
    """

    name: str
    levels: tuple[str, ...]
    shares: Array

    def encode(self, column: Any) -> Array:
        import pandas as pd

        levels = _levels(column)
        indicators = np.zeros((len(column), len(self.levels) + 1))  # the last is for any other level
        indicators[levels.index, pd.Index(self.levels, dtype=object).get_indexer(levels)] = 1
        centred = indicators[:, :-1] - self.shares
        return 2 * centred * column.notna().to_numpy()[:, None]  # an even split then has unit variance


@record
class Features:
    """How one axis's features are encoded, and their values. Zero stands for an average line."""

    option: str  # its name in `complete`, for messages
    encoders: tuple[Numeric | Categorical, ...]
    table: Array  # (lines, encoded features)
    labels: Labels | None

    def of_new_lines(self, given: Any, labels: Labels | None, length: int) -> Array:
        """The encoded features of new lines: those given, or else any that were given for their labels before."""
        if given is not None:
            frame, keys = _keyed(given, labels, length, self.option, [encoder.name for encoder in self.encoders])
            return _aligned(_encoded(frame, self.encoders, self.option), keys, labels, length)
        if labels is None or self.labels is None or labels.are_default:
            return np.zeros((length, self.table.shape[1]))
        return _aligned(self.table, self.labels, labels, length)


def read_features(given: Any, labels: Labels | None, length: int, option: str, extend: bool) -> Features:
    """Encode the features of one axis. With `extend`, lines that have only features are added after the others."""
    frame, keys = _keyed(given, labels, length, option, [])
    encoders = tuple(filter(None, (_encoder(name, frame[name], option) for name in frame.columns)))
    if extend and labels is not None and keys is not None:
        labels = labels.extended(keys.values[labels.find(keys.values) == UNSEEN])
        length = len(labels)
    elif extend and labels is None and keys is None:
        length = len(frame)
    return Features(option, encoders, _aligned(_encoded(frame, encoders, option), keys, labels, length), labels)


def _as_frame(given: Any, option: str) -> Any:
    import narwhals.stable.v2 as nw
    import pandas as pd

    try:
        if is_frame(given):
            frame = nw.from_native(given, eager_only=True).to_pandas()
        elif isinstance(given, dict):
            frame = pd.DataFrame.from_dict(given, orient="index")
        else:
            frame = pd.DataFrame(given.toarray() if hasattr(given, "toarray") else given)
    except (TypeError, ValueError) as error:
        raise InputError(f"{option} must be a data frame or an array, with one line a label ({error}).") from None
    if frame.empty:
        raise InputError(f"{option} holds no feature. Give at least one column, or leave the option out.")
    frame = frame.infer_objects().set_axis([str(name) for name in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f'{option} has several columns called "{repeated}". Give each a name of its own.')
    return frame


def _keyed(given: Any, labels: Labels | None, length: int, option: str, names: list[str]) -> tuple[Any, Labels | None]:
    """The features, and the label of each of their lines: the index, the first column, or None for "in order"."""
    frame = _as_frame(given, option)
    lines, index = labels or Labels(np.arange(length)), Labels(frame.index)
    if index.are_default:
        first = frame.iloc[:, 0]
        is_keyed = is_frame(given) and frame.shape[1] > 1 and first.name not in names and first.is_unique
        if is_keyed and 2 * _matches(label_array(first), lines) > min(len(frame), length):
            frame, index = frame.iloc[:, 1:], Labels(first.to_numpy())
        elif labels is None or not hasattr(given, "index") or isinstance(given, list | tuple):
            return _in_order(frame, labels, length, option), None
        elif _matches(index.values[:1], lines) == 0:
            raise InputError(
                f"{option} is indexed from 0, but the data has labels such as {shown(lines.values[0])}. "
                "Put the labels in its index or in its first column."
            )
    if index.positions(lines.values).max() == UNSEEN:
        raise InputError(
            f"No label of {option} is in the data: it has {shown(index.values[0])}, and the data has "
            f"{shown(lines.values[0])}. Put the data's labels in its index or in its first column."
        )
    return frame, index


def _matches(keys: Array, labels: Labels) -> int:
    return int(np.count_nonzero(labels.find(keys) != UNSEEN))


def _in_order(frame: Any, labels: Labels | None, length: int, option: str) -> Any:
    if len(frame) < length or (labels is not None and len(frame) > length):
        raise InputError(
            f"{option} has {len(frame):,} lines and no labels, but the data needs {length:,}. "
            "Give one line for each, in order, or a data frame with the labels in its index or first column."
        )
    return frame


def _aligned(table: Array, keys: Labels | None, labels: Labels | None, length: int) -> Array:
    if keys is None:
        return table[:length]
    places = keys.find(np.arange(length) if labels is None else labels.values)
    return np.where(places[:, None] == UNSEEN, 0.0, table[places])


def _encoder(name: str, column: Any, option: str) -> Numeric | Categorical | None:
    """How to encode a column, or None if it tells no line from another."""
    if column.dtype.kind in "biufMm" or _are_days(column):
        numbers = _numbers(column)
        if np.isinf(numbers).any():
            raise InputError(f'{option}, column "{name}": a value is infinite. Correct it, or leave it empty.')
        numbers = numbers[~np.isnan(numbers)]
        return Numeric(name, float(numbers.mean()), float(numbers.std())) if len(numbers) and np.ptp(numbers) else None
    counts = _levels(column).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    kept = counts[counts > 1].iloc[:MAX_LEVELS]
    is_telling = len(kept) > 0 and len(counts) > 1
    return Categorical(name, tuple(kept.index), kept.to_numpy(float) / column.count()) if is_telling else None


def _levels(column: Any) -> Any:
    """Each level in each cell as text, indexed by the cell's position."""
    listed = column.reset_index(drop=True).astype(object).explode().dropna()
    return listed.astype(str).str.split(_SEPARATOR, regex=False).explode()


def _are_days(column: Any) -> bool:
    """Whether these are Python's or Arrow's dates, which have no unit."""
    import pandas as pd

    return bool(pd.api.types.infer_dtype(column) == "date")


def _numbers(column: Any) -> Array:
    column = column.astype("datetime64[s]") if _are_days(column) else column
    if column.dtype.kind in "Mm":
        return np.where(column.isna(), np.nan, column.dt.as_unit("s").astype("int64"))
    return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))


def _encoded(frame: Any, encoders: tuple[Numeric | Categorical, ...], option: str) -> Array:
    parts = [np.empty((len(frame), 0))]
    for encoder in encoders:
        try:
            parts.append(encoder.encode(frame[encoder.name]))
        except (KeyError, TypeError, ValueError):
            raise InputError(f'{option} needs a column "{encoder.name}" like the one that was fitted.') from None
    return np.hstack(parts)
