"""Frozen dataclasses to and from plain arrays and JSON, so that saving is written once and needs no pickle."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from rankfill.entries import Array

T = TypeVar("T", bound=type)

_KINDS: dict[str, type] = {}


def record(kind: T) -> T:
    """Let a dataclass be stored. Its name and the names of its fields become part of the file format.

    Its module does not, so it may move. The stored models in the tests fail if one of theirs is renamed.
    Fields may hold numbers, text, None, numeric arrays, other records, and tuples or str-keyed dicts of these.
    """
    if _KINDS.setdefault(kind.__name__, kind).__module__ != kind.__module__:
        raise TypeError(f"Two records are called {kind.__name__}, and a file could not tell them apart")
    _KINDS[kind.__name__] = kind
    # A pickle, as sent to a worker, leaves out the cached tables.
    kind.__getstate__ = fields_of  # type: ignore[method-assign, assignment]
    return kind


def fields_of(value: Any) -> dict[str, Any]:
    """A dataclass's fields by name. Unlike `dataclasses.asdict`, it copies nothing."""
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def flatten(value: Any, arrays: dict[str, Array]) -> Any:
    """Describe `value` in JSON's types, and move its arrays into `arrays`."""
    if isinstance(value, np.ndarray):
        name = next((name for name, known in arrays.items() if known is value), f"array{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple | list):
        return [flatten(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"dict": {key: flatten(item, arrays) for key, item in value.items()}}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if _KINDS.get(type(value).__name__) is not type(value):
        raise TypeError(f"{type(value).__name__} is not a record")
    fields = {name: flatten(item, arrays) for name, item in fields_of(value).items()}
    return {"record": type(value).__name__, "fields": fields}


def restore(described: Any, arrays: Mapping[str, Array]) -> Any:
    """The inverse of `flatten`. It builds registered records only, and raises KeyError or TypeError on any other."""
    if isinstance(described, list):
        return tuple(restore(item, arrays) for item in described)
    if not isinstance(described, dict):
        return described
    if "array" in described:
        return arrays[described["array"]]
    if "dict" in described:
        return {key: restore(item, arrays) for key, item in described["dict"].items()}
    return _KINDS[described["record"]](**{key: restore(item, arrays) for key, item in described["fields"].items()})
