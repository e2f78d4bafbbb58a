"""Keep a long fit's state in a file, and resume from it."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rankfill.archive import read_record, write_record
from rankfill.entries import Array
from rankfill.errors import InputError
from rankfill.execution.digest import matrix_digest
from rankfill.execution.matrix import Matrix
from rankfill.methods.base import Context, Method
from rankfill.records import fields_of, flatten, record
from rankfill.version import __version__

_WORK_A_WRITE = 20  # work for this many times as long as the last write took, so that writing costs at most 5%


@record
@dataclass(frozen=True, eq=False)
class CheckpointFile:
    """Which fit this is, and the latest state of each of its stages."""

    identity: Mapping[str, str]
    states: Mapping[str, Any]


class FileCheckpoint:
    """The `Checkpoint` that one file holds. It refuses the file of any other fit."""

    def __init__(self, path: str | os.PathLike[str], identity: Mapping[str, str]) -> None:
        self._path, self._identity = path, identity
        self._states = dict(self._read().states) if os.path.exists(path) else {}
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
                write_record(self._path, CheckpointFile(self._identity, self._states))
            except OSError as error:
                raise InputError(f"{self._path} cannot be written: {error.strerror}. Choose another place.") from None
            self._due, self._is_behind = start + (time.monotonic() - start) * (_WORK_A_WRITE + 1), False

    def _read(self) -> CheckpointFile:
        remedy = "Delete it to start again, or give another name."
        try:
            found = read_record(self._path)
        except InputError:
            found = None
        if not isinstance(found, CheckpointFile):
            raise InputError(f"{self._path} exists, and is damaged or is not a checkpoint. {remedy}")
        if differing := [name for name, value in self._identity.items() if found.identity.get(name) != value]:
            raise InputError(f"{self._path} is the checkpoint of a fit with other {' and '.join(differing)}. {remedy}")
        return found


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
    return {
        "data": _hashed((matrix.shape, matrix_digest(matrix), context.features, context.times)),
        "settings": _hashed((method.name, fields_of(method), context.seed, context.bounds)),
        "rankfill version": __version__,
    }


def _hashed(value: Any) -> str:
    arrays: dict[str, Array] = {}
    hashed = hashlib.sha256(json.dumps(flatten(value, arrays)).encode())
    for array in arrays.values():
        hashed.update(array.tobytes())
    return hashed.hexdigest()
