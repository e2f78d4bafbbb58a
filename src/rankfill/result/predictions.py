"""Predictions for a list of cells that is too long for one machine, written as Parquet by the workers."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rankfill.data.entries import ROWS, UNSEEN
from rankfill.errors import InputError
from rankfill.execution.dask.connection import open_session
from rankfill.execution.dask.graphs import add
from rankfill.execution.dask.numbering import LOOKUP_LOCK
from rankfill.execution.dask.parcel import Parcel
from rankfill.execution.dask.sources import Chunk, open_source
from rankfill.execution.threads import in_pieces, serial_blas
from rankfill.io.atomic import new_folder, replacing
from rankfill.result.fitted import Fitted

if TYPE_CHECKING:
    from rankfill.execution.dask.attempt import Attempt
    from rankfill.execution.dask.session import Session
    from rankfill.result.result import Result


@dataclass(frozen=True)
class Written:
    """How many cells were predicted, and how many of them have a label that the fit never saw."""

    cells: int
    unseen: int


def write_predictions(fit: Result, cells: Any, output: str | os.PathLike[str], client: Any = None) -> Written:
    """Have the workers predict some cells, and write them to a new folder of Parquet files.

    `cells` is a Dask DataFrame, a Parquet path or `Parquet`; its first two columns are the row and the column. The
    files hold those two and `prediction`, one line for each line asked for, and sort by name into the same order.
    The workers and the client must all see `output` at the same path. It appears whole or not at all.
    """
    check_output(output)
    session = open_session(client)

    with new_folder(Path(output)) as scratch:
        return Written(*_predict_into(scratch, fit.fitted, cells, session))


def check_output(folder: str | os.PathLike[str]) -> None:
    """Refuse a place for predictions that holds something already, or that lies in no folder."""
    path = Path(folder).resolve()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{folder} exists, and predictions go to a new or empty folder. Remove it, or choose another.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{folder} cannot be made, as {path.parent} is no folder to write to. Choose another place.")


def _predict_into(folder: Path, fitted: Fitted, cells: Any, session: Session) -> tuple[int, int]:
    """Write the files. Returns the number of cells, and of those with an unseen label."""
    source = open_source(cells, ("row", "column"), spare_columns=True)
    names, digits = [*map(str, source.names), "prediction"], max(5, len(str(len(source.parts))))
    paths = [folder / f"part-{number:0{digits}}.parquet" for number in range(len(source.parts))]

    def work(attempt: Attempt) -> list[tuple[int, int, int]]:
        models, graph = cycle(attempt.share(fitted, attempt.threads).values()), dict(source.graph)
        tasks = [
            (partial(_write, path, names), part, next(models)) for path, part in zip(paths, source.parts, strict=True)
        ]
        return attempt.gather(attempt.compute(graph, add(graph, "predict", tasks)))

    count, unseen, wholly_unseen = map(sum, zip(*session.run(work), strict=True))
    if count == 0:
        raise InputError("The list of cells to predict is empty. Give one line for each cell: its row and its column.")
    if wholly_unseen == count:
        fitted.require_known(np.array([UNSEEN]), np.array([UNSEEN]))
    return count, unseen


def _write(path: Path, names: list[str], chunks: Sequence[Chunk], model: Parcel) -> Parcel:
    """Write one part. Gives the number of its cells, of those with an unseen label, and of those with two."""
    import pyarrow.parquet as pq
    from pyarrow import concat_tables

    predicted = [_predict(chunk, names, model.value) for chunk in chunks if len(chunk.columns[ROWS])]
    if not predicted:
        return Parcel((0, 0, 0))
    tables, unseen = zip(*predicted, strict=True)
    try:
        with replacing(path) as scratch:
            pq.write_table(concat_tables(tables), scratch)
    except OSError as error:
        raise InputError(f"A worker cannot write to {path.parent} ({error}). Choose a place that all share.") from None
    tally = np.bincount(np.concatenate(unseen), minlength=3).tolist()
    return Parcel((sum(tally), tally[1] + tally[2], tally[2]))


def _predict(chunk: Chunk, names: list[str], fitted: Fitted) -> tuple[Any, Any]:
    """A chunk's cells with their predictions, and how many of each one's labels are unseen."""
    import pyarrow as pa

    from rankfill.io.files.long import read_labels

    asked = pa.table(list(chunk.columns), names[:2])
    try:
        if any(column.null_count for column in asked.columns):
            raise InputError("A cell to predict has an empty label. Give it one, or leave it out.")
        with LOOKUP_LOCK:
            ids = map(read_labels, chunk.columns[:2])
            rows, cols = (fitted.locate(axis, labels.values)[codes] for axis, (codes, labels) in enumerate(ids))
    except InputError as error:
        raise InputError(f"{chunk.place}: {error}") from None
    with serial_blas():
        values = in_pieces(fitted.model.predict, (rows, cols), 1)
    values = fitted.decoded(values, cols)
    if any(column.has_words for column in fitted.value_columns):  # every part must have the same type
        values = values.astype(str)
    return asked.append_column(names[2], pa.array(values)), (rows == UNSEEN).astype(np.int8) + (cols == UNSEEN)
