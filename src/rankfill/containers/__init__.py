"""Arrays, frames and sparse matrices to `Observations`, and back."""

from __future__ import annotations

import os
import sys
from typing import Any

from rankfill.containers.arrays import Dense
from rankfill.containers.base import Container
from rankfill.containers.triplets import Sparse, Triplets
from rankfill.errors import InputError
from rankfill.labels import Labels
from rankfill.observations import Observations


def wrap(data: Any, columns: Labels | None = None) -> Container:
    """The container for any kind of data. Given `columns`, exactly those columns of a frame form the matrix."""
    if isinstance(data, Container):
        return data
    if isinstance(data, Observations):
        return Triplets(data)
    if isinstance(data, str | os.PathLike):
        raise InputError(f"{os.fspath(data)!r} is a name and not data. To use a file, pass rankfill.read(path).")
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data):
        return Sparse(data)
    if is_frame(data):
        from rankfill.containers.frames import Frame

        return Frame(data, columns)
    return Dense(data)


def is_frame(data: Any) -> bool:
    """Whether this is a data frame or table of any library, found without importing one."""
    return hasattr(type(data), "columns")
