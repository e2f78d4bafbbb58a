"""Labels as plain arrays, for a file that may hold no pickle."""

from __future__ import annotations

import datetime
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.labels import Labels, label_array
from rankfill.errors import InputError


def _pandas() -> Any:
    import pandas

    return pandas


def _with_zone(moment: datetime.datetime) -> Any:
    """An offset alone would lose the zone's summer time."""
    import pyarrow

    return str(moment) if moment.tzinfo is None else [str(moment), pyarrow.timestamp("s", moment.tzinfo).tz]


def _moment(stored: str | list[str]) -> Any:
    return _pandas().Timestamp(stored) if isinstance(stored, str) else _moment(stored[0]).tz_convert(stored[1])


# For each type that JSON lacks, by name: its plain form, and the way back.
_FORMS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes.hex, bytes.fromhex),
    "date": (str, datetime.date.fromisoformat),
    "datetime": (_with_zone, lambda stored: _moment(stored).to_pydatetime()),
    "time": (str, datetime.time.fromisoformat),
    "Decimal": (str, Decimal),
    "UUID": (str, UUID),
    "Timestamp": (_with_zone, _moment),
    "Timedelta": (str, lambda text: _pandas().Timedelta(text)),
    "Period": (lambda period: [str(period), period.freqstr], lambda parts: _pandas().Period(*parts)),
    "Interval": (lambda span: [span.left, span.right, span.closed], lambda parts: _pandas().Interval(*parts)),
    "NAType": (str, lambda _: _pandas().NA),
    "NaTType": (str, lambda _: _pandas().NaT),
}


def pack_labels(labels: Labels) -> dict[str, Any]:
    """Numbers and dates as they are; any other labels as the bytes of a JSON list."""
    if labels.values.dtype != object:
        return {"data": labels.values, "is_json": False}
    text = json.dumps(labels.values.tolist(), default=_plain)
    return {"data": np.frombuffer(text.encode(), np.uint8), "is_json": True}


def unpack_labels(data: Array, is_json: bool) -> Labels:
    """The labels that were stored."""
    if not is_json:
        return Labels(data)
    items = json.loads(data.tobytes(), object_hook=lambda form: _FORMS[form["type"]][1](form["value"]))
    return Labels(label_array(map(_hashable, items)))


def _plain(label: Any) -> Any:
    if isinstance(label, np.generic):
        return label.item()
    kind = type(label).__name__
    if kind not in _FORMS:
        raise InputError(f"A label of type {kind} cannot be saved. Use text, numbers, dates, or tuples of these.")
    return {"type": kind, "value": _FORMS[kind][0](label)}


def _hashable(item: Any) -> Any:
    return tuple(map(_hashable, item)) if isinstance(item, list) else item
