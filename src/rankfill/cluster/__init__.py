"""Fit and predict on a Dask cluster. Dask itself is imported only once a cluster is used."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from rankfill.cluster.connection import connect, open_session
from rankfill.cluster.predictions import Written, check_output, write_predictions
from rankfill.cluster.sources import Parquet

if TYPE_CHECKING:
    from rankfill.dataset import Dataset
    from rankfill.execution.local import LocalMatrix
    from rankfill.execution.matrix import Matrix

__all__ = [
    "Parquet",
    "Written",
    "check_output",
    "connect",
    "distribute",
    "is_distributed",
    "open_distributed",
    "released_on_error",
    "write_predictions",
]


def is_distributed(data: Any) -> bool:
    """Whether this is data for the workers to read: a Dask DataFrame, a folder, or `Parquet`."""
    if isinstance(data, str | os.PathLike):
        return os.path.isdir(data)
    frames = sys.modules.get("dask.dataframe")
    return isinstance(data, Parquet) or (frames is not None and isinstance(data, frames.DataFrame))


def open_distributed(data: Any, client: Any, threads: int) -> Dataset:
    """Have the workers read, check and shuffle observations in long form. Only labels and counts come here."""
    session = open_session(client)
    from rankfill.cluster.ingest import ingest

    with session.released_on_error():
        return ingest(data, session, threads)


def distribute(matrix: LocalMatrix, client: Any) -> Matrix:
    """The same shards, worked on by a cluster."""
    session = open_session(client)
    from rankfill.execution.cluster.matrix import DaskMatrix

    return DaskMatrix.of(matrix, session)


def released_on_error(matrix: Matrix) -> AbstractContextManager[None]:
    """A block whose failure drops the matrix's shards from its cluster, if it has one."""
    session = getattr(matrix, "session", None)
    return nullcontext() if session is None else session.released_on_error()
