"""The one way in: any data becomes a `Dataset`."""

from __future__ import annotations

from typing import Any

from rankfill import cluster
from rankfill.checks import whole_number
from rankfill.containers import wrap
from rankfill.dataset import Dataset
from rankfill.entries import COLS, ROWS
from rankfill.errors import InputError
from rankfill.execution.local import LocalMatrix
from rankfill.execution.threads import usable_cores


def open_dataset(data: Any, threads: int | None = None, client: Any = None) -> Dataset:
    """Check the data and cut it into shards, here or on a Dask cluster. A `Dataset` passes as it is."""
    if isinstance(data, Dataset):
        return data
    threads = usable_cores() if threads is None else whole_number("threads", threads, least=1)
    if cluster.is_distributed(data):
        return cluster.open_distributed(data, client, threads)
    container = wrap(data)
    observations = container.observations
    if len(observations) == 0:
        raise InputError(
            f"The {observations.shape[ROWS]:,} x {observations.shape[COLS]:,} matrix has no observation, so there is "
            "nothing to fill it from. Check that its values are numbers, and that they are not all marked as missing."
        )
    matrix = LocalMatrix.of(observations.entries, threads)
    return Dataset(matrix if client is None else cluster.distribute(matrix, client), *observations.labels, container)
