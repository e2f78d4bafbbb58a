"""Fit and predict on a Dask cluster. Dask itself is imported only once a cluster is used."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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

    return ingest(data, session, threads)


def distribute(matrix: LocalMatrix, client: Any) -> Matrix:
    """The same shards, worked on by a cluster."""
    session = open_session(client)
    from rankfill.execution.cluster.matrix import DaskMatrix

    return DaskMatrix.of(matrix, session)


@contextmanager
def released_on_error(matrix: Matrix) -> Iterator[None]:
    """Drop a matrix's shards from its cluster if the block fails. A notebook's last traceback would keep them."""
    try:
        yield
    except BaseException:
        if (session := getattr(matrix, "session", None)) is not None:
            session.release()
        raise
