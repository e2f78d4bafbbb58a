"""The tasks that predict a list of cells, one file for each part of it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rankfill.atomic import replacing
from rankfill.cluster.numbering import LOOKUP_LOCK
from rankfill.cluster.sources import Chunk, open_source
from rankfill.entries import COLS, ROWS, UNSEEN
from rankfill.errors import InputError
from rankfill.execution.cluster.attempt import Attempt
from rankfill.execution.cluster.graphs import add
from rankfill.execution.cluster.parcel import Parcel
from rankfill.execution.cluster.session import Session
from rankfill.execution.threads import serial_blas
from rankfill.results.cells import in_pieces
from rankfill.results.fitted import Fitted


def predict_into(folder: Path, fitted: Fitted, cells: Any, session: Session) -> tuple[int, int]:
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
    predicted = [_predict(chunk, names, model.value) for chunk in chunks if len(chunk.columns[ROWS])]
    if not predicted:
        return Parcel((0, 0, 0))
    tables, unseen = zip(*predicted, strict=True)
    try:
        with replacing(path) as scratch:
            pq.write_table(pa.concat_tables(tables), scratch)
    except OSError as error:
        raise InputError(f"A worker cannot write to {path.parent} ({error}). Choose a place that all share.") from None
    tally = np.bincount(np.concatenate(unseen), minlength=3).tolist()
    return Parcel((sum(tally), tally[1] + tally[2], tally[2]))


def _predict(chunk: Chunk, names: list[str], fitted: Fitted) -> tuple[Any, Any]:
    """A chunk's cells with their predictions, and how many of each one's labels are unseen."""
    asked = pa.table(list(chunk.columns), names[:2])
    try:
        if any(column.null_count for column in asked.columns):
            raise InputError("A cell to predict has an empty label. Give it one, or leave it out.")
        with LOOKUP_LOCK:
            rows, cols = (fitted.locate(axis, chunk.columns[axis]) for axis in (ROWS, COLS))
    except InputError as error:
        raise InputError(f"{chunk.place}: {error}") from None
    with serial_blas():
        values = in_pieces(fitted.model.predict, (rows, cols), 1)
    return asked.append_column(names[2], pa.array(values)), (rows == UNSEEN).astype(np.int8) + (cols == UNSEEN)
