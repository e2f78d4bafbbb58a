"""Keep a long fit's state in a file, and resume from it."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from typing import Any

from rankfill._version import __version__
from rankfill.data.entries import Array
from rankfill.data.records import fields_of
from rankfill.errors import InputError
from rankfill.execution.digest import matrix_digest
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context
from rankfill.methods.pipeline import Method
from rankfill.store.archive import VERSION, flatten, read_archive, write_archive

_WORK_A_WRITE = 20  # work for this many times as long as the last write took, so that writing costs at most 5%


class FileCheckpoint:
    """The `Checkpoint` that one file holds. It refuses the file of any other fit."""

    def __init__(self, path: str | os.PathLike[str], identity: Mapping[str, str]) -> None:
        self._path, self._identity = path, identity
        self._states = self._read() if os.path.exists(path) else {}
        self._due, self._is_behind = 0.0, True
        self.flush()  # a place that cannot be written to is found before any work is done

    def load(self, stage: str) -> Any:
        """The state last saved for this stage, or None."""
        return self._states.get(stage)

    def save(self, stage: str, state: Any) -> None:
        """Take the state after an iteration, and write it if a write is due."""
        self._states[stage], self._is_behind = state, True
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        """Write the states now, unless the file has them."""
        if self._is_behind:
            start = time.monotonic()
            try:
                write_archive(self._path, {"identity": self._identity, "states": self._states}, _describe)
            except OSError as error:
                raise InputError(f"{self._path} cannot be written: {error.strerror}. Choose another place.") from None
            self._due, self._is_behind = start + (time.monotonic() - start) * (_WORK_A_WRITE + 1), False

    def _read(self) -> dict[str, Any]:
        remedy = "Delete it to start again, or give another name."
        try:
            found = read_archive(self._path, dict.fromkeys(range(1, VERSION + 1), _build))
        except InputError:
            found = None
        if not isinstance(found, dict) or "identity" not in found:
            raise InputError(f"{self._path} exists, and is damaged or is not a checkpoint. {remedy}")
        if differing := [name for name, value in self._identity.items() if found["identity"].get(name) != value]:
            raise InputError(f"{self._path} is the checkpoint of a fit with other {' and '.join(differing)}. {remedy}")
        return dict(found["states"])


@contextmanager
def resumable(
    path: str | os.PathLike[str] | None, matrix: Matrix, method: Method, context: Context
) -> Iterator[Context]:
    """The context with a checkpoint at `path`, if one is given. However the block ends, the latest state is written."""
    if path is None:
        yield context
        return
    checkpoint = FileCheckpoint(path, _identity(matrix, method, context))
    try:
        yield dataclasses.replace(context, checkpoint=checkpoint)
    finally:
        checkpoint.flush()


def _identity(matrix: Matrix, method: Method, context: Context) -> dict[str, str]:
    """All that a fit's states depend on. Threads and workers are not part of it."""
    times = context.times if context.panel is None else (context.panel.units, context.panel.times)
    return {
        "data": _hashed((matrix.shape, matrix_digest(matrix), context.features, times, context.symmetric)),
        "settings": _hashed((method.name, fields_of(method), context.seed, context.bounds, context.gaps)),
        **({"start": _hashed(context.start.model.linear.col_factors)} if context.start else {}),
        "rankfill version": __version__,
    }


def _describe(value: Any) -> tuple[str, dict[str, Any]]:
    """A state is stored under its class's name, since only the version that wrote it will use it."""
    fields = {"value": value.value} if isinstance(value, Enum) else fields_of(value)
    return f"{type(value).__module__}:{type(value).__name__}", fields


def _build(kind: str, fields: dict[str, Any]) -> Any:
    """Only the solvers' own records are built. Any other stays a mapping, as all do in a file of another version."""
    module, _, name = kind.partition(":")
    found: Any = getattr(sys.modules.get(module), name, None) if module.startswith("rankfill.methods.") else None
    is_ours = isinstance(found, type) and found.__module__ == module
    return found(**fields) if is_ours and (dataclasses.is_dataclass(found) or issubclass(found, Enum)) else fields


def _hashed(value: Any) -> str:
    arrays: dict[str, Array] = {}
    hashed = hashlib.sha256(json.dumps(flatten(value, _describe, arrays)).encode())
    for array in arrays.values():
        hashed.update(array.tobytes())
    return hashed.hexdigest()
