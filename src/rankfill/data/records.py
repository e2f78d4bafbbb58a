"""The immutable value that most of the package is made of."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,), frozen_default=True)
def record(kind: type[T]) -> type[T]:
    """A frozen dataclass that may hold arrays. Its pickle, as sent to a worker, leaves out any cached tables."""
    kind.__getstate__ = fields_of  # type: ignore[method-assign, assignment]
    return dataclasses.dataclass(frozen=True, eq=False)(kind)


def fields_of(value: Any) -> dict[str, Any]:
    """A dataclass's fields by name. Unlike `dataclasses.asdict`, it copies nothing."""
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
