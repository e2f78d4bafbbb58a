"""The wrapping in which values travel between the client and the workers."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from rankfill.data.entries import Array
from rankfill.data.records import record

_CACHE_LINE = 64  # bytes


@record
class Parcel:
    """A value that Dask does not look inside, whose size it knows, and whose arrays arrive aligned.

    Dask unpacks arrays at any offset of one buffer, where a line of factors would straddle an extra cache line.
    """

    value: Any

    def __sizeof__(self) -> int:
        head, buffers = _pack(self.value)
        return len(head) + sum(len(buffer) for buffer in buffers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, _pack(self.value)


def _pack(value: Any) -> tuple[bytes, list[Array]]:
    """The value's pickle, and beside it the memory of its arrays, not copied."""
    import cloudpickle  # it comes with Dask, which is optional

    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return head, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]


def _unpack(head: bytes, buffers: Sequence[Array]) -> Parcel:
    return Parcel(pickle.loads(head, buffers=map(_aligned, buffers)))


def _aligned(given: Array) -> Array:
    room = np.empty(len(given) + _CACHE_LINE, np.uint8)
    copy = room[-room.ctypes.data % _CACHE_LINE :][: len(given)]
    copy[:] = given
    return copy
